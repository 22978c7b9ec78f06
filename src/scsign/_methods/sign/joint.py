"""One test of several columns: Kruskal-Wallis for levels, or a curve, with covariates and subjects."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import csc_array
from scipy.special import chdtrc, logit

from scsign._design.design import Design
from scsign._design.linear import independent_columns, membership, residualize
from scsign._infer.scores import Ratios
from scsign._infer.shift.curves import Tracer, Uncertainty
from scsign._infer.variance.score_test import FLAT, Adjustment, ScoreTest
from scsign._infer.variance.units import Units
from scsign._types import Floats


class JointTest:
    """Ready to be called on a block of features. `shifts` has the uncertainty along each of the directions."""

    def __init__(
        self, design: Design, units: Units, ratios: Ratios, shifts: Sequence[Uncertainty] | None, *, sign: str
    ) -> None:
        self._ratios, self._sign = ratios, sign
        self._adjustment = adjustment = Adjustment.of(units, design.covariates)
        flags = design.directions
        levels = residualize(units.rows(flags - flags.mean(axis=0)), adjustment.basis)
        scale = np.linalg.norm(flags, axis=0)
        self._directions = np.linalg.qr(levels[:, independent_columns(levels, scale=scale)])[0]
        self._loadings = self._directions.T @ levels
        shown = np.flatnonzero(np.linalg.norm(levels, axis=0) > 1e-9 * scale)
        self._parts = []
        for code in shown.tolist():
            position, weight = flags[:, code] / design.span, 1 - flags[:, code].mean()
            test = ScoreTest(adjustment, position)
            shifted = None
            if shifts is not None:
                # A curve thins nearly every sample at every shift, so it is traced no further than it must be.
                enough = np.inf if design.grouped else float(np.abs(shifts[code].offsets).max())
                shifted = Tracer(test, ratios, design, position, sign=sign, enough=enough), shifts[code]
            self._parts.append((weight, test, shifted))
        repeated = len(np.unique(units.owners)) < len(units.owners)
        self._owners = membership(units.owners).T.tocsr() if repeated else None

    def __call__(self, block: csc_array) -> dict[str, Any]:
        """The statistic, its p-value, and as `effect` the share of the scores' variance that the columns explain."""
        scores = self._ratios.scores(block, sign=self._sign)
        residuals = self._adjustment.residuals(scores.values)
        along = residuals @ self._directions
        total = np.vecdot(residuals, residuals)
        explained = np.vecdot(along, along) / np.where(total > FLAT * residuals.shape[1], total, np.nan)

        # The statistic is a weighted sum of the z^2 along each direction, so it takes on their corrections.
        corrected, plain = np.full((2, len(total)), 1e-12)
        for weight, test, shifted in self._parts:
            slopes = test(residuals, scores)
            z = slopes.z
            if shifted is not None:
                z = shifted[0].trace(block, anchor=slopes).statistics(z, shifted[1])[0]
            corrected, plain = corrected + weight * z**2, plain + weight * slopes.plain_z**2
        statistic = self._adjustment.df * explained * corrected / plain
        df = self._directions.shape[1]
        sphericity = 1.0 if self._owners is None else self._sphericity(residuals - along @ self._directions.T)
        pvalue = chdtrc(df * sphericity, statistic * sphericity)
        return {"statistic": statistic, "pvalue": pvalue, **self._summary(scores.values, along, explained)}

    def _summary(self, scores: Floats, along: Floats, explained: Floats) -> dict[str, Floats]:
        return {"effect": explained}

    def _sphericity(self, residuals: Floats) -> Floats:
        """Huynh and Feldt's factor, for contrasts within a subject that are correlated or differ in variance."""
        assert self._owners is not None
        shares = np.stack([(residuals * direction) @ self._owners for direction in self._directions.T], axis=1)
        covariance = shares @ shares.mT
        df, subjects = shares.shape[1], self._owners.shape[1]
        box = np.trace(covariance, axis1=1, axis2=2) ** 2 / np.maximum(np.square(covariance).sum(axis=(1, 2)), 1e-300)
        return np.clip((subjects * box - 2) / np.maximum(subjects - 1 - box, 1e-9), 1, df) / df


class CurveTest(JointTest):
    """The same for polynomials in `values`, with the curve's extremes in place of that share."""

    def __init__(
        self,
        design: Design,
        units: Units,
        ratios: Ratios,
        shifts: Sequence[Uncertainty] | None,
        values: Floats,
        *,
        sign: str,
    ) -> None:
        super().__init__(design, units, ratios, shifts, sign=sign)
        self._values, examples = np.unique(values, return_index=True)
        self._curves = np.linalg.pinv(self._loadings).T @ design.exposure[examples].T
        self._least = 1 / (len(values) + 2)

    def _summary(self, scores: Floats, along: Floats, explained: Floats) -> dict[str, Floats]:
        """The estimate is the log odds ratio, at the peak against the trough, of a score's chance."""
        curves, mean = along @ self._curves, 0.5 if self._sign == "r" else scores.mean(axis=1)
        chances = mean + np.array([curves.min(axis=1), curves.max(axis=1)])
        trough, peak = logit(np.clip(chances, self._least, 1 - self._least))
        return {
            "estimate": peak - trough,
            "peak_at": self._values[curves.argmax(axis=1)],
            "trough_at": self._values[curves.argmin(axis=1)],
            "constant": np.isnan(explained),
        }
