"""The hypotheses that answer a question on some samples."""

from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import combinations

import numpy as np

from scsign._design.checks import check_estimable, check_sizes
from scsign._design.columns import Columns, subject_codes
from scsign._design.covariates import code_covariates, level_columns
from scsign._design.design import Design
from scsign._design.hypotheses import BUILDERS, Hypothesis, against_first, column_design, on_all_samples, pair
from scsign._design.interaction import cross, effects_on_change
from scsign._design.kinds import CURVE, GROUPS, PAIRWISE, REST
from scsign._design.question import Question
from scsign._messages import NotEstimableError
from scsign._types import Flags, Floats


class Plan:
    """`columns` hold only complete samples.

    `guarded` adds the defaults' protection against skewed covariates and outlying exposures.
    """

    def __init__(self, question: Question, columns: Columns, *, guarded: bool) -> None:
        self.question, self._guarded, self._name = question, guarded, str(columns.exposure.name)
        self._code(columns)
        if question.kind != REST:
            check_sizes(self._bare.within(self._nesting), self._name)
        hypotheses = self._crossed(BUILDERS[question.kind](self._bare, question))
        self.contrasts = [self._complete(own, checked=True) for own in hypotheses]
        """One for each block of rows in the result."""
        self.joint = question.kind in (GROUPS, PAIRWISE) and self._bare.n_tested > 1 and not self._visits
        """Whether the levels are also tested all at once."""

    def on(self, columns: Columns) -> "Plan":
        """The same question, put to other samples or labels."""
        return Plan(self.question, columns, guarded=self._guarded)

    @property
    def families(self) -> list[list[int]]:
        """The contrasts that are corrected together."""
        indices = list(range(len(self.contrasts)))
        return [indices] if self.question.kind == PAIRWISE else [[index] for index in indices]

    @property
    def idle_covariates(self) -> list[str]:
        """Those that are constant, or repeat the others."""
        return [term for term in self.columns.terms if term not in self.whole.design.covariate_terms]

    @cached_property
    def whole(self) -> Hypothesis:
        """All samples by the levels of the tested column, or along its values."""
        if self.contrasts[0].pair is not None and len(self._bare.levels) == 2:
            return self.contrasts[0]
        return self._complete(on_all_samples(self._bare))

    def pair(self, low: int, high: int) -> Hypothesis:
        """Two levels, whether or not they can be compared."""
        return self._complete(pair(self._bare, low, high))

    def without_reference(self) -> list["Plan"]:
        """A plan for each contrast between two levels that are both compared only with the reference."""
        plans = []
        for codes in combinations(range(1, len(self._bare.levels)) if self.question.kind == GROUPS else (), 2):
            for hypothesis in self._crossed([pair(self._bare, *codes)]):
                with suppress(NotEstimableError):  # they may be too small, or confounded
                    plan = copy(self)
                    plan.contrasts, plan.whole = [self._complete(hypothesis, checked=True)], self.whole
                    plan.joint = False
                    plans.append(plan)
        return plans

    def on_some(self, hypothesis: Hypothesis, samples: Flags) -> Hypothesis:
        """One of its hypotheses as it would be in a study of just these samples, whatever became of the others."""
        if samples.all():
            return hypothesis
        plan, kind = copy(self), PAIRWISE if self.question.kind == GROUPS else self.question.kind
        plan._code(self.columns.take(samples))
        if self.joint and hypothesis is self.whole:
            bare = on_all_samples(plan._bare)
        else:
            sides = hypothesis.group, hypothesis.reference
            arms = [own for own in BUILDERS[kind](plan._bare, self.question) if (own.group, own.reference) == sides]
            bare = next(own for own in plan._crossed(arms) if hypothesis.visit in ("", own.visit))
        found, flags = plan._complete(bare, checked=True), samples.copy()
        if found.design.n_tested < hypothesis.design.n_tested:
            raise NotEstimableError(f"{self._name!r} has too few different values for a curve.")
        flags[samples] = found.samples
        return replace(found, samples=flags)

    def _code(self, columns: Columns) -> None:
        question, guarded, self.columns = self.question, self._guarded, columns
        self._covariates, self._terms = code_covariates(columns)
        self._nesting = subject_codes(columns.subjects)
        units = None if not guarded else self._nesting[-1] if self._nesting else np.arange(len(columns.exposure))
        self._bare = column_design(columns.exposure, question.levels, None if question.kind == CURVE else units)
        self._visits = []
        if columns.visit is not None:
            # A late visit is no outlier: within subjects it gives none of them more weight than another.
            self._visits = against_first(
                column_design(columns.visit, question.visits, None if self._nesting else units)
            )

    def _crossed(self, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
        if self.columns.visit is None:
            return hypotheses
        names = self._name, str(self.columns.visit.name)
        return [cross(arms, visits, names, self._nesting) for arms in hypotheses for visits in self._visits]

    def _complete(self, bare: Hypothesis, *, checked: bool = False) -> Hypothesis:
        """Add the subjects and the covariates."""
        design = bare.design.within([codes[bare.samples] for codes in self._nesting])
        if checked:
            check_sizes(design, self._name)
        straight = _adjusted(design, self._covariates[bare.samples], self._terms)
        if checked:
            check_estimable(replace(bare, design=straight), self._name)
        design = straight
        if self._guarded and straight.covariates.size:
            design = _with_levels(design, level_columns(self.columns, bare.samples, design.unit_codes)).curved()
        if checked and design is not straight:
            check_estimable(replace(bare, design=design), self._name)
        return replace(bare, design=design)


def _adjusted(design: Design, covariates: Floats, terms: tuple[str, ...]) -> Design:
    adjusted = design.adjusted(covariates, terms)
    return adjusted.adjusted(effects_on_change(design, covariates), terms) if design.n_main_effects else adjusted


def _with_levels(design: Design, levels: dict[str, Floats]) -> Design:
    """A covariate stays a line if its levels would determine the exposure, or use up the units. The fewest go first."""
    for term, flags in sorted(levels.items(), key=lambda item: item[1].shape[1]):
        wider = _adjusted(design, flags, (term,) * flags.shape[1])
        if wider.n_units >= wider.matrix.shape[1] + 2 and not wider.hidden_by(wider.covariates):
            design = replace(wider, level_terms=(*design.level_terms, term))
    return design
