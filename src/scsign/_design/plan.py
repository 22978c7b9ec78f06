"""The hypotheses that answer a question on some samples."""

from collections.abc import Iterable
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np

from scsign._design.checks import check_estimable, check_sizes
from scsign._design.columns import Columns, subject_codes
from scsign._design.contrasts import Contrast
from scsign._design.covariates import code_covariates, level_columns, may_be_labels, numeric_covariates
from scsign._design.design import Design
from scsign._design.hypotheses import BUILDERS, Hypothesis, against_first, between, column_design, on_all_samples
from scsign._design.interaction import cross, effects_on_change
from scsign._design.kinds import BETWEEN_LEVELS, CURVE, GROUPS, PAIRWISE, REST
from scsign._design.lending import SHALLOW, Lenders
from scsign._design.linear import lies_within
from scsign._design.question import Question
from scsign._messages import NotEstimableError
from scsign._types import Flags, Floats


class Plan:
    """`columns` hold only complete samples.

    `guarded` adds the defaults' protection against skewed covariates and outlying exposures. `pooled` asks for
    one model of all levels, where there are several.
    """

    def __init__(self, question: Question, columns: Columns, *, guarded: bool, pooled: bool = False) -> None:
        self.question, self._guarded, self._name = question, guarded, str(columns.exposure.name)
        self._code(columns)
        several = question.kind in BETWEEN_LEVELS and self._bare.n_tested > 1 and not self._visits
        self.pooled = pooled and several
        self.joint = several and question.kind in (GROUPS, PAIRWISE)
        """Whether the levels are also tested all at once."""
        if question.kind != REST:
            check_sizes(self._bare.within(self._nesting), self._name)
        self.contrasts = [self._tested(own) for own in self._crossed(BUILDERS[question.kind](self._bare, question))]
        """One for each block of rows in the result."""

    def on(self, columns: Columns, question: Question | None = None) -> "Plan":
        """The same question, or a part of it, put to other samples or labels."""
        return Plan(question or self.question, columns, guarded=self._guarded, pooled=self.pooled)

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
        if self.contrasts[0].pair == (0, 1) and len(self._bare.levels) == 2:
            return self.contrasts[0]
        return self._complete(on_all_samples(self._bare))

    @cached_property
    def depths(self) -> Floats:
        """Each level's median number of reads, or else 1."""
        depth, bare = self.columns.depth, self._bare
        return np.array(
            [1 if depth is None else np.median(depth[bare.codes == code]) for code in range(len(bare.levels))]
        )

    @property
    def shallow_levels(self) -> set[str]:
        """Those, such as blanks, that have far fewer reads than most."""
        least = SHALLOW * np.quantile(self.depths, 0.5, method="higher")
        return {level for level, depth in zip(self._bare.levels, self.depths, strict=True) if depth < least}

    def pair(self, low: int, high: int) -> Hypothesis:
        """Two levels, whether or not they can be compared."""
        return self._complete(self._pair(low, high))

    def of_pairs(self, pairs: Iterable[tuple[int, int]]) -> "Plan":
        """With contrasts between these levels in place of its own, as far as they can be tested."""
        plan = copy(self)
        plan.contrasts, plan.whole, plan.joint = [], self.whole, False
        for hypothesis in self._crossed([self._pair(*codes) for codes in pairs]):
            with suppress(NotEstimableError):  # they may be too small, or confounded
                plan.contrasts.append(self._tested(hypothesis))
        return plan

    def on_some(self, hypothesis: Hypothesis, samples: Flags) -> Hypothesis:
        """One of its hypotheses as it would be in a study of just these samples, whatever became of the others."""
        if samples.all():
            return hypothesis
        plan, flags = copy(self), samples.copy()
        plan._code(self.columns.take(samples))
        if self.joint and hypothesis is self.whole:
            found = plan._complete(on_all_samples(plan._bare), checked=True)
        else:
            sides, contrast = (hypothesis.group, hypothesis.reference), hypothesis.contrast
            arms = (
                [between(plan._bare, contrast)] if contrast else BUILDERS[self.question.kind](plan._bare, self.question)
            )
            arms = [own for own in arms if (own.group, own.reference) == sides]
            bare = next(own for own in plan._crossed(arms) if hypothesis.visit in ("", own.visit))
            sizes = plan._bare.sizes
            lenders = map(plan._bare.levels.index, hypothesis.design.levels[hypothesis.own_cells.stop :])
            found = plan._with_lenders(bare, [[code for code in lenders if sizes[code] > 1]])
        if found.design.n_tested < hypothesis.design.n_tested:
            raise NotEstimableError(f"{self._name!r} has too few different values for a curve.")
        flags[samples] = found.samples
        return replace(found, samples=flags)

    def has_same_levels(self, hypothesis: Hypothesis, known: Flags) -> Flags:
        """Flag each set of its samples in which just the same numeric covariates could enter as levels."""
        design, units = hypothesis.design, hypothesis.design.unit_codes
        same = (design.count_units(known) >= design.matrix.shape[1] + 2) | (not design.level_terms)
        for term, values in numeric_covariates(self.columns, hypothesis.samples):
            same &= may_be_labels(values, units, known) == (term in design.level_terms)
        return same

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

    def _pair(self, low: int, high: int) -> Hypothesis:
        return between(self._bare, Contrast.of_pair(self._bare.levels[high], self._bare.levels[low]))

    @cached_property
    def _lenders(self) -> Lenders | None:
        """Subjects that have several levels are blocks of their own, which borrow nothing."""
        if not self.pooled or not self._terms or not all(lies_within(own, self._bare.codes) for own in self._nesting):
            return None
        return Lenders(self._complete(on_all_samples(self._bare)).design, self.depths)

    def _tested(self, bare: Hypothesis) -> Hypothesis:
        """Checked, and in a pooled plan with the levels that it borrows from."""
        return self._with_lenders(bare, self._lenders.choices(bare) if self._lenders else [])

    def _with_lenders(self, bare: Hypothesis, choices: list[list[int]]) -> Hypothesis:
        """The first choice that can be tested. The later ones are only for a contrast that cannot stand alone."""
        try:
            alone: Hypothesis | NotEstimableError = self._complete(bare, checked=True)
        except NotEstimableError as refusal:
            alone = refusal
        for lenders in filter(None, choices[:1] if isinstance(alone, Hypothesis) else choices):
            assert bare.contrast is not None
            with suppress(NotEstimableError):
                found = self._complete(between(self._bare, bare.contrast, lenders), checked=True)
                return replace(found, bridged=not isinstance(alone, Hypothesis))
        if isinstance(alone, NotEstimableError):
            raise alone
        return alone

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
