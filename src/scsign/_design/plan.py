"""The hypotheses that answer a question on some samples."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from scsign._design.checks import check_estimable, check_sizes
from scsign._design.columns import Columns, exposure_codes, fenced, halves, numbers, subject_codes
from scsign._design.covariates import code_covariates
from scsign._design.design import Design
from scsign._design.question import Question
from scsign._types import Flags, Ints


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """That the tested columns of `design` have no effect in some samples."""

    samples: Flags
    """Over the study. The design has a row for each that is flagged."""
    design: Design
    group: str
    reference: str
    sides: Ints
    """For each cell of the design: 1 if it counts to `group`, 0 to `reference`."""
    pair: tuple[int, int] | None = None
    """The codes of the two levels, if it compares no more than those."""

    @property
    def sizes(self) -> Ints:
        """The number of samples in the reference and in the group."""
        return np.array([self.design.sizes[self.sides == side].sum() for side in (0, 1)])


class Plan:
    """`columns` hold only complete samples.

    `guarded` adds the defaults' protection against skewed covariates and outlying exposures.
    """

    def __init__(self, question: Question, columns: Columns, *, guarded: bool) -> None:
        self.question, self.columns = question, columns
        self._guarded, self._name = guarded, str(columns.exposure.name)
        self._covariates, self._terms = code_covariates(columns)
        self._subjects = subject_codes(columns.subjects)
        self._bare = _exposure_design(columns.exposure, question.levels, guarded=guarded)
        check_sizes(replace(self._bare, subjects=self._subjects), self._name)
        self.contrasts = [self.pair(0, code, checked=True) for code in range(1, len(self._bare.levels))]
        """One for each block of rows in the result."""

    def on(self, columns: Columns) -> "Plan":
        """The same question, put to other samples or labels."""
        return Plan(self.question, columns, guarded=self._guarded)

    @property
    def joint(self) -> bool:
        """Whether the levels are also tested all at once."""
        return self._bare.n_tested > 1

    @cached_property
    def whole(self) -> Hypothesis:
        """All levels at once."""
        if not self.joint:
            return self.contrasts[0]
        everyone, levels = np.ones(self._bare.n_samples, dtype=bool), self._bare.levels
        return Hypothesis(everyone, self._complete(self._bare, everyone), "", levels[0], np.arange(len(levels)))

    def pair(self, low: int, high: int, *, checked: bool = False) -> Hypothesis:
        """Two levels, as if there were no others."""
        bare = self._bare
        samples = (bare.codes == low) | (bare.codes == high)
        if self.joint:
            bare = Design.of_levels((bare.levels[low], bare.levels[high]), (bare.codes[samples] == high).astype(int))
        design = self._complete(bare, samples, checked=checked)
        return Hypothesis(samples, design, bare.levels[1], bare.levels[0], np.arange(2), (low, high))

    def _complete(self, bare: Design, samples: Flags, *, checked: bool = False) -> Design:
        """Add the subjects and the covariates of some samples to their tested columns."""
        subjects = None if self._subjects is None else np.unique(self._subjects[samples], return_inverse=True)[1]
        straight = replace(bare, subjects=subjects).adjusted(self._covariates[samples], self._terms)
        if checked:
            check_estimable(straight, self._name)
        design = straight.curved() if self._guarded and self._terms else straight
        if checked and design is not straight:
            check_estimable(design, self._name)
        return design


def _exposure_design(exposure: pd.Series, levels: tuple[str, ...] | None, *, guarded: bool) -> Design:
    if levels is not None:
        return Design.of_levels(levels, exposure_codes(exposure, levels))
    values = fenced(exposure) if guarded else numbers(exposure)
    design = Design.of_levels((f"lower {exposure.name}", f"higher {exposure.name}"), halves(exposure))
    return replace(design, exposure=values[:, None], span=2 * float(values.std()))
