"""The default sign and rank tests: depth-matched scores, a score test, and an interval that agrees with it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csc_array
from scipy.special import logit, ndtr

from scsign._counts.alignment import NOTHING_UNDONE, Undone
from scsign._design.design import Design
from scsign._design.linear import orthonormal_basis, residualize
from scsign._infer.result import FOLD_CHANGES
from scsign._infer.scores import Ratios
from scsign._infer.shift.curves import KNOWN, Curves, Tracer, Uncertainty
from scsign._infer.shift.posterior import Posterior
from scsign._infer.variance.score_test import Adjustment, ScoreTest, Slopes
from scsign._infer.variance.units import Units
from scsign._kernels.integrals import Z_95
from scsign._methods.sign.models import IndexModel, LogisticModel
from scsign._methods.sign.shared_noise import SharedNoise
from scsign._types import Flags, Floats

_ROWS_FOR_DEPTH = 12
_NEAR_ZERO = 0.5


@dataclass(frozen=True)
class Measured:
    """A block's test at one level of the frame."""

    slopes: Slopes
    se: Floats
    """On the scale of log odds."""
    constant: Flags
    null_variance: Floats


class DefaultTest:
    """One contrast, ready to be called on a block of features.

    `ratios` hold at the median of `shift`, which is None if the frame fixes it. `pool` holds the counts that latent
    factors come from.
    """

    def __init__(
        self,
        design: Design,
        units: Units,
        ratios: Ratios,
        shift: Posterior | None,
        pool: csc_array | None,
        *,
        sign: str,
        estimator: str,
        fold_changes: bool,
    ) -> None:
        self._shift = KNOWN if shift is None else shift.around(shift.median)
        self._landmarks = np.empty(0) if shift is None else shift.landmarks - shift.median
        self._ratios, self._sign, self._signs, self._standardize = ratios, sign, sign != "r", estimator == "ri"
        exposure, covariates = design.exposure[:, 0], design.covariates
        adjustment = Adjustment.of(units, covariates)
        if estimator != "marginal" and adjustment.df >= _ROWS_FOR_DEPTH:
            adjustment = adjustment.with_column(np.log(ratios.depth))
        self.test = ScoreTest(adjustment, exposure)
        self.noise = SharedNoise(self.test, None if pool is None else adjustment.residuals(ratios.scores(pool).values))
        self._design, self._fold_changes = design, fold_changes

        model = LogisticModel if self._signs else IndexModel
        self._null = model(covariates) if covariates.shape[1] else None
        two_groups = self._null is None and design.grouped and len(design.levels) == 2
        self._full = None if two_groups else model(np.column_stack([covariates, exposure]))
        nuisance = np.column_stack([np.ones(len(exposure)), covariates - covariates.mean(axis=0)])
        self._exposure = residualize(exposure - exposure.mean(), orthonormal_basis(nuisance))
        self._share = exposure.mean()
        # Pseudo-observations without an effect keep estimates finite: one pair for ranks, two samples for signs.
        pairs = (len(exposure) ** 2 - np.square(design.sizes, dtype=float).sum()) / 2
        self._shrink = 2 / (len(exposure) + 2) if self._signs else 1 / (pairs + 1)

    def __call__(self, block: csc_array) -> dict[str, Any]:
        """The columns of the result, flags for the features whose scores do not vary, and the block's tally."""
        block, undone = self._ratios.aligned(block)
        found = self.measure(block, undone)
        if self._shift.known and not self._fold_changes:
            return self._columns(found.slopes.z, found.se, found.constant)
        curves = self.tracer.trace(block, undone, found.slopes)
        tally = {} if self._shift.known else {"tally": curves.tally(self._landmarks)[None]}
        return self.averaged(found.slopes.z, found.se, found.constant, curves, self._shift) | tally

    @cached_property
    def tracer(self) -> Tracer:
        return Tracer(self.test, self._ratios, self._design, self._design.position, sign=self._sign)

    def measure(self, block: csc_array, undone: Undone = NOTHING_UNDONE) -> Measured:
        """Test an aligned block as if the shift were known."""
        scores = self._ratios.scores(block, undone, sign=self._sign)
        outcome = unexplained = scores.values
        if self._full is not None:
            outcome = unexplained = outcome + self._shrink * (outcome.mean(axis=1, keepdims=True) - outcome)
        if self._null is not None:
            unexplained = outcome - self._null.fitted(self._null.fit(outcome))
        residuals = self.test.adjustment.residuals(unexplained)
        surviving, escaped = self.noise.remove(residuals)
        slopes = self.test(residuals, scores, escaped)

        constant = np.isnan(slopes.z) | (scores.pooled_variance < 1e-12)
        se = np.where(constant, 1.0, slopes.se)
        slope = unexplained @ self._exposure / (self._exposure @ self._exposure)
        per_slope = self._log_odds_per_slope(outcome, slope, 1e-3 * np.where(constant, 0, se)) / surviving
        return Measured(slopes, np.abs(per_slope) * se, constant, scores.null_variance)

    def averaged(self, z: Floats, se: Floats, constant: Flags, curves: Curves, shift: Uncertainty) -> dict[str, Any]:
        """The columns over an uncertain shift, from curves that pass through `z` at its median."""
        mean, widening = curves.statistics(z, shift)
        mean = np.clip(mean, -self.test.largest_z, self.test.largest_z)
        # The estimate must vanish with the averaged z. Away from there, this leaves it as the model gave it.
        columns = self._columns(mean, se * (np.hypot(z, _NEAR_ZERO * widening) / np.hypot(mean, _NEAR_ZERO)), constant)
        if self._fold_changes:
            columns |= zip(FOLD_CHANGES, curves.changes(mean, shift) / (np.log(2) * self._design.span), strict=True)
        return columns

    def _columns(self, z: Floats, se: Floats, constant: Flags) -> dict[str, Any]:
        estimate = se * z
        margin = self._margin(estimate, se)
        return {
            "estimate": estimate,
            "se": se,
            "ci_low": estimate - margin,
            "ci_high": estimate + margin,
            "statistic": z,
            "pvalue": 2 * ndtr(-np.abs(z)),
            "constant": constant,
        }

    def _log_odds_per_slope(self, outcome: Floats, slope: Floats, least: Floats) -> Floats:
        """The model's estimate over the plain slope of the scores, which converts the tested slope to log odds.

        Both are zero together, so a slope nearer to zero than `least` is first moved there.
        """
        moved = np.where(np.abs(slope) < least, np.copysign(least, slope), slope)
        if self._full is not None:
            near = np.flatnonzero(moved != slope)
            outcome[near] += np.outer((moved - slope)[near], self._exposure)
            fit = self._full.fit(outcome)
            adjusted = self._standardize and self._null is not None
            estimate = self._full.marginal_effect(fit) if adjusted else self._full.effect(fit)
        elif self._signs:
            mean, gap = outcome.mean(axis=1), (1 - self._shrink) * moved
            rates = np.clip([mean - gap * self._share, mean + gap * (1 - self._share)], 1e-12, 1 - 1e-12)
            estimate = logit(rates[1]) - logit(rates[0])
        else:
            estimate = logit(np.clip(0.5 + moved, self._shrink / 2, 1 - self._shrink / 2))
        return estimate / np.where(least > 0, moved, np.nan)

    def _margin(self, estimate: Floats, se_at_null: Floats) -> Floats:
        """Half of Wilson's score interval on the log odds scale. It excludes 0 exactly when p < 0.05."""
        scale = (4 if self._signs else 2) / self._design.span
        size = np.clip(np.abs(estimate) / scale, 1e-9, 300)
        return scale * np.arcsinh(Z_95 * se_at_null / scale * np.sinh(size) / size)
