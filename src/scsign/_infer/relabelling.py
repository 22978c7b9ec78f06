"""Permuted copies of a study's tested column."""

from dataclasses import replace

import numpy as np
import pandas as pd

from scsign._design.cohorts import COHORT, cohort_flags
from scsign._design.columns import Columns, is_number, subject_codes
from scsign._design.covariates import code_covariates
from scsign._design.design import Design
from scsign._design.hypotheses import column_design
from scsign._design.linear import deviations, unit_means
from scsign._design.question import Question
from scsign._infer.permutations import Permutations
from scsign._messages import listing, within
from scsign._types import Flags, Floats, Ints


class Relabelling:
    """`subjects` steer the permutations, and need not be the test's own. An interaction's visits stay put."""

    def __init__(self, question: Question, columns: Columns, subjects: list[pd.Series]) -> None:
        self._levels, self._exposure = question.levels, columns.exposure
        design, categorical = _design(question, columns)
        nesting, names = subject_codes(subjects), [column.name for column in subjects]
        self._units: Ints = np.arange(design.n_samples)
        self._together = None
        constant = [depth for depth, codes in enumerate(nesting) if not deviations(design.exposure, codes).any()]
        if constant and constant[0] > 0:  # such as mice that are treated one by one, within cages
            self._units = nesting[constant[0]]
            design = _collapsed(design, self._units, nesting[constant[0] - 1])
        else:
            design = design.within(nesting[:1] if constant else nesting[-1:])
            if nesting[1:] and not constant and not deviations(design.covariates, nesting[-1]).any():
                self._together = nesting[0]
        self._permutations = Permutations(design, categorical)
        self._observed = self._permutations.observed[self._units]

        self.scheme = self._permutations.describe(", ".join(dict.fromkeys(design.covariate_terms)))
        if self._together is not None:
            self.scheme = f"within subjects, alike throughout each {names[0]}"
        elif nesting[1:] and constant:
            self.scheme = f"between whole units of {names[constant[0]]}"
            self.scheme += f" within {names[constant[0] - 1]}" * (constant[0] > 0)
        trial = np.random.default_rng(0)
        if all(np.array_equal(self._draw(trial), self._observed) for _ in range(50)):
            raise ValueError(
                f"{columns.exposure.name!r} cannot be permuted: no samples that are alike in "
                f"{listing([*columns.terms, *names])} differ in it, so its effect is hard to tell from theirs."
            )

    def draw(self, rng: np.random.Generator) -> pd.Series:
        drawn = self._draw(rng)
        values = drawn if self._levels is None else np.array(self._levels, dtype=object)[drawn.astype(int)]
        return pd.Series(values, index=self._exposure.index, name=self._exposure.name)

    def _draw(self, rng: np.random.Generator) -> Floats | Ints:
        if self._together is None:
            return self._permutations.draw(rng)[self._units]
        # Cage mates share their changes, so they must also share the new order of their visits.
        drawn = self._observed.copy()
        for unit in range(self._together.max() + 1):
            values, codes = np.unique(drawn[self._together == unit], return_inverse=True)
            drawn[self._together == unit] = rng.permutation(values)[codes]
        return drawn


class CohortRelabelling:
    """Labels move only within cohorts."""

    def __init__(self, question: Question, columns: Columns, subjects: list[pd.Series]) -> None:
        self._samples, self._parts = columns.exposure.index, []
        for name, flags in cohort_flags(columns.extra[COHORT]).items():
            with within(f"the cohort {name!r}"):
                self._parts.append(Relabelling(question, columns.take(flags), [own[flags] for own in subjects]))
        self.scheme = f"within cohorts, {' or '.join(dict.fromkeys(part.scheme for part in self._parts))}"

    def draw(self, rng: np.random.Generator) -> pd.Series:
        return pd.concat([part.draw(rng) for part in self._parts]).reindex(self._samples)


def _design(question: Question, columns: Columns) -> tuple[Design, Flags]:
    """The tested column with all that it must stay linked to, and flags for the covariates that code levels."""
    design = column_design(columns.exposure, question.levels).adjusted(*code_covariates(columns))
    coded = {
        term: all(not is_number(own) or own.nunique() <= 2 for own in each) for term, each in columns.terms.items()
    }
    if columns.visit is not None:
        visits, name = column_design(columns.visit, question.visits), str(columns.visit.name)
        design, coded[name] = design.adjusted(visits.exposure, (name,) * visits.n_tested), question.visits is not None
    return design, np.array([coded[term] for term in design.covariate_terms], dtype=bool)


def _collapsed(design: Design, units: Ints, subjects: Ints) -> Design:
    """One row for each unit, in which the exposure is constant."""
    first = np.unique(units, return_index=True)[1]
    return replace(design, covariates=unit_means(design.covariates, units)).within([subjects]).reordered(first)
