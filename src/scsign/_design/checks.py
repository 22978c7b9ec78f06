"""Refusing a design that cannot be fitted."""

from dataclasses import replace

import numpy as np

from scsign._design.columns import Columns, labels
from scsign._design.contrasts import Contrast
from scsign._design.design import Design
from scsign._design.hypotheses import Hypothesis
from scsign._design.kinds import REST
from scsign._design.question import Question
from scsign._messages import NotEstimableError, counted, listing, named, option

MIN_GROUP_SIZE = 2


class TooFewError(NotEstimableError):
    """Levels are so small that none of the `contrasts` can be tested."""

    contrasts: list[Contrast]


def answerable(question: Question, columns: Columns, asked: Question | None = None) -> Question:
    """Without the contrasts that need a level which is too small in these samples. It may be a part of one `asked`."""
    levels, subjects = labels(columns.exposure), columns.subjects
    sizes = labels(subjects[0]).groupby(levels.to_numpy()).nunique() if subjects else levels.value_counts()
    small = {level: size for level in question.levels or () if (size := sizes.get(level, 0)) < MIN_GROUP_SIZE}
    if (narrowed := question.without(set(small)) if small else question) is None:
        needed = (level for own in question.contrasts for level in own.weights if level in small)
        level = next(needed, next(iter(small)))
        error = TooFewError(_too_small(level, str(columns.exposure.name), small[level], repeated=bool(subjects)))
        error.contrasts = (asked or question).contrasts
        raise error
    if question.kind == REST:  # a small level is still part of the others' rest
        return replace(narrowed, levels=tuple(level for level in question.levels or () if level in sizes))
    return narrowed


def check_sizes(design: Design, name: str) -> None:
    """Refuse a level with too few independent samples to show any variation."""
    repeated = design.subjects is not None
    for code, level in enumerate(design.levels):
        if (size := len(np.unique(design.unit_codes[design.codes == code]))) < MIN_GROUP_SIZE:
            remedy = _cell_remedy(name, design.covariate_terms[1], followed=repeated) if design.n_main_effects else ""
            raise NotEstimableError(_too_small(level, name, size, repeated=repeated, remedy=remedy))


def _too_small(level: str, name: str, size: int, *, repeated: bool, remedy: str = "") -> str:
    remedy = remedy or "Compare other levels, or merge it with another."
    return (
        f"The group {level!r} of {name!r} has {counted(size, 'usable subject' if repeated else 'usable sample')}, and "
        f"a test needs at least {MIN_GROUP_SIZE}. {remedy}"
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
    terms = list(dict.fromkeys(design.covariate_terms[design.fixed_effects.shape[1] :]))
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
