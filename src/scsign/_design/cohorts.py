"""One question, put to each cohort alone."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from scsign._design.columns import Columns, is_missing, labels, levels_of
from scsign._design.hypotheses import Hypothesis
from scsign._design.kinds import BETWEEN_LEVELS, GROUPS, NUMBER, REST, TREND
from scsign._design.plan import Plan
from scsign._design.question import Question
from scsign._messages import NotEstimableError, holding_warnings, listing, named, warn
from scsign._types import Flags

COHORT = "cohort"
"""The argument, and its key in `Columns.extra`."""


@dataclass(frozen=True)
class Part:
    """One contrast in one cohort."""

    cohort: str
    contrast: int
    samples: Flags
    plan: Plan | None
    """None if the cohort cannot show it."""
    remarks: list[str]
    """Why not, or else what a test of this cohort alone would warn of."""


def cohort_flags(cohort: pd.Series) -> dict[str, Flags]:
    """The samples of each cohort that has any."""
    names = labels(cohort).to_numpy()
    return {name: names == name for name in levels_of(cohort)}


def completed_by_cohort(columns: Columns, concerned: Flags) -> Columns:
    """A covariate that a whole cohort lacks becomes constant there, so that it costs no sample."""
    cohort = columns.extra[COHORT]
    if cohort.name == columns.exposure.name:
        raise ValueError(f"{named(COHORT)} must name the column that tells the studies apart, not the tested one.")
    members = [flags & concerned for flags in cohort_flags(cohort).values()]

    def completed(column: pd.Series) -> pd.Series:
        known = column[~is_missing(column) & concerned]
        return column.mask(_lacking(column, members), known.iloc[0]) if len(known) else column

    terms = {term: [completed(column) for column in own] for term, own in columns.terms.items()}
    if columns.subjects:
        _warn_of_subjects(columns.subjects[0], cohort, members)
    return replace(columns, terms=terms, subjects=subjects_by_cohort(columns.subjects, cohort, concerned))


def subjects_by_cohort(subjects: list[pd.Series], cohort: pd.Series, concerned: Flags) -> list[pd.Series]:
    """Each cohort has its own units. Where it names none, each of the units inside them stands alone."""
    members = [flags & concerned for flags in cohort_flags(cohort).values()]
    found = [cohort.index.to_series().astype(object)]
    for column in reversed(subjects):
        names = labels(column).mask(_lacking(column, members), found[0])
        found.insert(0, labels(cohort).str.cat(names, sep=": ").rename(column.name))
    return found[:-1]


def warn_of_absent_cohorts(columns: Columns, samples: Flags) -> None:
    """Name the cohorts that have none of these samples, as when they spell the levels otherwise."""
    exposure = columns.exposure
    for name, flags in cohort_flags(columns.extra[COHORT]).items():
        if not samples[flags].any():
            lacking = [column.name for column in columns if is_missing(column)[flags].all()]
            why = (
                f"It lacks {listing(lacking)}"
                if lacking
                else f"Its {exposure.name!r} holds {listing(levels_of(exposure[flags]))}"
            )
            warn(f"The cohort {name!r} takes no part, since it has no complete sample of what is compared. {why}.")


def parts_of(plan: Plan) -> list[Part]:
    """Each contrast as a test of each cohort alone would plan it."""
    parts, cohorts = [], cohort_flags(plan.columns.extra[COHORT])
    for index, hypothesis in enumerate(plan.contrasts):
        for name, flags in cohorts.items():
            samples, own = flags & hypothesis.samples, None
            columns = plan.columns.take(samples)
            with holding_warnings() as remarks:
                try:
                    _check_levels(plan.question, hypothesis, plan.columns.take(flags))
                    own = Plan(_narrowed(plan.question, hypothesis, columns), columns, guarded=True)
                except NotEstimableError as refusal:
                    remarks[:] = [str(refusal)]
            parts.append(Part(name, index, samples, own, remarks))
    return parts


def _check_levels(question: Question, hypothesis: Hypothesis, columns: Columns) -> None:
    """`columns` are those of one cohort."""
    sides = {REST: [hypothesis.group], TREND: question.levels, NUMBER: []}
    needed = [(columns.exposure, sides.get(question.kind, [hypothesis.reference, hypothesis.group]))]
    if columns.visit is not None:
        needed.append((columns.visit, [question.visits[0], hypothesis.visit] if question.visits else []))
    for column, levels in needed:
        if lacking := [level for level in levels or () if level not in levels_of(column)]:
            raise NotEstimableError(f"It has no usable samples whose {column.name!r} is {listing(lacking)}.")
        if column.nunique() < 2:
            raise NotEstimableError(f"Its {column.name!r} does not vary.")


def _narrowed(question: Question, hypothesis: Hypothesis, columns: Columns) -> Question:
    """The question that has just this contrast, since a cohort may lack the levels of the others."""
    if question.kind in BETWEEN_LEVELS:
        question = replace(question, kind=GROUPS, levels=(hypothesis.reference, hypothesis.group))
    if question.kind == REST:
        params = question.params | {"groups": [hypothesis.group]}
        question = replace(question, levels=tuple(levels_of(columns.exposure)), params=params)
    return question if question.visits is None else replace(question, visits=(question.visits[0], hypothesis.visit))


def _lacking(column: pd.Series, members: list[Flags]) -> Flags:
    """Flag the samples of the cohorts that have no value at all."""
    missing = is_missing(column)
    return np.any([np.zeros_like(missing), *(own for own in members if missing[own].all())], axis=0)


def _warn_of_subjects(subject: pd.Series, cohort: pd.Series, members: list[Flags]) -> None:
    if (unnamed := _lacking(subject, members)).any():
        warn(
            f"{subject.name!r} is missing throughout the cohort {listing(levels_of(cohort[unnamed]))}, whose samples "
            "are taken as independent."
        )
    used = np.any([np.zeros_like(unnamed), *members], axis=0)
    spread = labels(cohort)[used].groupby(labels(subject)[used]).nunique()
    if len(shared := spread.index[spread > 1]):
        warn(
            f"{subject.name!r} has the values {listing(shared)} in several cohorts, and they are taken for different "
            "subjects. If they are the same, the cohorts are not independent, and pooling them can give false hits."
        )
