"""The default sign and rank tests: depth-matched scores, a score test, and an interval that agrees with it."""

from typing import Any

import numpy as np
from scipy.sparse import csc_array
from scipy.special import logit, ndtr

from scsign._design.linear import residualize
from scsign._infer.scores import Scorer
from scsign._infer.shift.stable_frame import Frame
from scsign._infer.study import Comparison
from scsign._infer.variance.regression import Z_95, nuisance_basis
from scsign._infer.variance.score_test import ScoreTest, Slopes
from scsign._infer.variance.spread import log_spreads, spread_widening
from scsign._methods.sign.models import IndexModel, LogisticModel
from scsign._types import Flags, Floats

_ROWS_FOR_DEPTH = 12


class DefaultTest:
    """One contrast, ready to be called on a block of features. Without `effects`, `se` is not on the scale of odds."""

    def __init__(
        self, contrast: Comparison, frame: Frame, ratios: Scorer, *, sign: str, estimator: str, effects: bool
    ) -> None:
        # Adjusting for the composition would take its noise out of the variance, and leave it in the shift.
        design, units, log_depth = contrast.design, contrast.units, np.log(ratios.depth) - frame.composition
        self._ratios, self._sign, self._signs, self._standardize = ratios, sign, sign != "r", estimator == "ri"
        exposure, covariates = design.exposure[:, 0], design.covariates
        n_rows, n_columns = nuisance_basis(covariates, units).shape
        by_depth = estimator != "marginal" and n_rows - n_columns >= _ROWS_FOR_DEPTH and log_depth.std() > 1e-6
        self.test = ScoreTest(exposure, np.column_stack([covariates, log_depth]) if by_depth else covariates, units)
        bulk = self.test.residuals(np.zeros(design.n_samples) if frame.bulk_logs is None else frame.bulk_logs)
        self._bulk = units.on_samples(bulk / (np.linalg.norm(bulk) + 1e-9))
        self._effects, self._scale = effects, (4 if self._signs else 2) / design.span

        model = LogisticModel if self._signs else IndexModel
        self._null = model(covariates) if covariates.shape[1] else None
        two_groups = self._null is None and design.grouped and len(design.levels) == 2
        self._full = None if two_groups else model(np.column_stack([covariates, exposure]))
        self._exposure = residualize(exposure - exposure.mean(), nuisance_basis(covariates))
        self._share = exposure.mean()
        # Pseudo-observations without an effect keep estimates finite: one pair for ranks, two samples for signs.
        pairs = (len(exposure) ** 2 - np.square(design.sizes, dtype=float).sum()) / 2
        self._shrink = 2 / (len(exposure) + 2) if self._signs else 1 / (pairs + 1)

    def __call__(self, block: csc_array) -> dict[str, Any]:
        """The test as if the shift were known, and flags for the features whose scores do not vary."""
        scores = self._ratios.scores(block, sign=self._sign)
        outcome = unexplained = scores.values
        if self._full is not None:
            outcome = unexplained = outcome * (1 - self._shrink)
            outcome += self._shrink * scores.values.mean(axis=1, keepdims=True)
        if self._null is not None:
            unexplained = outcome - self._null.fitted(self._null.fit(outcome))
        slopes = self.test(unexplained, scores)

        constant = np.isnan(slopes.z) | (scores.pooled_variance < 1e-12)
        se = np.where(constant, 1.0, slopes.se)
        if self._effects:
            slope = unexplained @ self._exposure / (self._exposure @ self._exposure)
            least = 1e-3 if self._full is None else 0.05  # in standard errors, and well above the error of a fit
            se *= np.abs(self._log_odds_per_slope(outcome, slope, least * np.where(constant, 0, se)))
        return {
            "z": slopes.z,
            "se": se,
            "scale": np.full(len(se), self._scale),
            "constant": constant,
            "related": self.related(unexplained, slopes),
            "inflation": slopes.inflation,
            "spreads": log_spreads(block, self._ratios, [self.test], self._sign)[:, 0],
        }

    def related(self, values: Floats, slopes: Slopes) -> Floats:
        """The correlation of the values' residuals with those of the frame's bulk."""
        return values @ self._bulk / (slopes.residual_length + 1e-9)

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


def allow_for_shift(found: dict[str, Any], frame: Frame, features: Flags, measured: Flags) -> dict[str, Any]:
    """From what `DefaultTest` gave to the result's columns."""
    z, se, scale = found.pop("z"), found.pop("se"), found.pop("scale")
    estimate, widening = se * z, spread_widening(found.pop("spreads"), found.pop("inflation"), measured[features])
    widening *= frame.widening(z / widening, features, related=found.pop("related"))
    z, se = z / widening, se * widening
    # Wilson's score interval on the log odds scale, which excludes 0 exactly when p < 0.05.
    size = np.clip(np.abs(estimate) / scale, 1e-9, 300)
    margin = scale * np.arcsinh(Z_95 * se / scale * np.sinh(size) / size)
    interval = {"estimate": estimate, "se": se, "ci_low": estimate - margin, "ci_high": estimate + margin}
    return interval | {"statistic": z, "pvalue": 2 * ndtr(-np.abs(z))} | found
