"""Refusing a design that cannot be fitted."""

import numpy as np

from scsign._design.design import Design
from scsign._design.hypotheses import Hypothesis
from scsign._messages import NotEstimableError, counted, listing, named, option

MIN_GROUP_SIZE = 2


def check_sizes(design: Design, name: str) -> None:
    """Refuse a level with too few independent samples to show any variation."""
    for code, level in enumerate(design.levels):
        members = design.codes == code
        size = members.sum() if design.subjects is None else len(np.unique(design.subjects[members]))
        if size < MIN_GROUP_SIZE:
            kind = "sample" if design.subjects is None else "subject"
            remedy = f"Leave it out with {option('groups')}, or merge it with another."
            if design.n_main_effects:
                remedy = _cell_remedy(name, design.covariate_terms[1], followed=design.subjects is not None)
            raise NotEstimableError(
                f"The group {level!r} of {name!r} has {counted(size, 'usable ' + kind)}, and a test needs "
                f"at least {MIN_GROUP_SIZE}. {remedy}"
            )


def _cell_remedy(name: str, visit: str, *, followed: bool) -> str:
    return (
        "Only subjects that show a change count. "
        * followed
        + f"Drop that level of {visit!r} from all groups, or merge it with another. If {visit!r} holds dates or times, "
        f"turn it into numbers. If {name!r} itself starts at some visit, test the assigned arm in its place."
    )


def check_estimable(hypothesis: Hypothesis, name: str) -> None:
    """Refuse covariates that use up the samples, or that the exposure cannot be told apart from."""
    design = hypothesis.design
    terms = list(dict.fromkeys(design.covariate_terms[design.n_main_effects :]))
    if design.n_samples < design.covariates.shape[1] + 4 and terms:
        raise NotEstimableError(
            f"The covariates {listing(terms)} take {design.covariates.shape[1]} columns, too many for the "
            f"{design.n_samples} samples of {listing(design.levels)}. Drop some, or merge their levels."
        )

    if design.hidden_by(design.covariates):
        owner = np.array(design.covariate_terms)
        culprits = [term for term in terms if design.hidden_by(design.covariates[:, owner == term])] or terms
        raise NotEstimableError(
            f"The covariate {listing(culprits)} is confounded with {name!r}: it fully determines "
            f"{hypothesis.title}, so their effects cannot be told apart. Drop it from "
            f"{named('covariates')}; if it names subjects with repeated samples, pass it as {option('subject')}."
        )
