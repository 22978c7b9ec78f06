"""One test of several columns: Kruskal-Wallis for levels, or a curve, with covariates and subjects."""

from typing import Any

import numpy as np
from scipy.sparse import csc_array
from scipy.special import chdtrc, logit

from scsign._design.linear import independent_columns, membership, residualize
from scsign._infer.scores import Scorer
from scsign._infer.shift.stable_frame import Frame
from scsign._infer.study import Comparison
from scsign._infer.variance.score_test import FLAT, ScoreTest
from scsign._infer.variance.slopes import shown_directions
from scsign._infer.variance.spread import N_COLUMNS, log_spreads, spread_widening
from scsign._types import Flags, Floats


class JointTest:
    """Ready to be called on a block of features."""

    def __init__(self, comparison: Comparison, ratios: Scorer, *, sign: str) -> None:
        design, units, self._ratios, self._sign = comparison.design, comparison.units, ratios, sign
        shown = np.flatnonzero(shown_directions(design, units))
        self._tests = {code: ScoreTest(design.directions[:, code], design.covariates, units) for code in shown}
        self._weights = (
            1 - design.sizes / design.n_samples if design.grouped and design.n_tested > 1 else np.ones(design.n_tested)
        )
        self._first = self._tests[shown[0]]
        levels = residualize(units.rows(design.directions), self._first.nuisance)
        scale = np.linalg.norm(design.directions, axis=0)
        self._directions = np.linalg.qr(levels[:, independent_columns(levels, scale=scale)])[0]
        self._loadings = self._directions.T @ levels
        repeated = len(np.unique(units.owners)) < len(units.owners)
        self._owners = membership(units.owners).T.tocsr() if repeated else None

    def __call__(self, block: csc_array) -> dict[str, Any]:
        """What `allow_for_shift` needs, and as `effect` the share of the scores' variance that the columns explain."""
        scores = self._ratios.scores(block, sign=self._sign)
        residuals = residualize(self._first.rows(scores.values.T), self._first.nuisance).T
        along = residuals @ self._directions
        total = np.vecdot(residuals, residuals)
        explained = np.vecdot(along, along) / np.where(total > FLAT * residuals.shape[1], total, np.nan)

        # The statistic is a weighted sum of the z^2 along each direction, so it takes on their corrections.
        z, plain, inflation = np.zeros((3, len(total), len(self._weights)))
        spreads = np.zeros((*z.shape, N_COLUMNS))
        spreads[:, list(self._tests)] = log_spreads(block, self._ratios, list(self._tests.values()), self._sign)
        for code, test in self._tests.items():
            slopes = test(scores.values, scores)
            z[:, code], plain[:, code], inflation[:, code] = slopes.z, slopes.plain_z, slopes.inflation
        factor = (self._first.residual_df + 1) * explained / (plain**2 @ self._weights + 1e-12)
        sphericity = 1.0 if self._owners is None else self._sphericity(residuals - along @ self._directions.T)
        return {
            "z": z,
            "inflation": inflation,
            "spreads": spreads,
            "weights": np.outer(factor, self._weights),
            "df": np.full(len(z), self._directions.shape[1]),
            "sphericity": np.broadcast_to(sphericity, len(z)),
            **self._summary(scores.values, along, explained),
        }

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

    def __init__(self, comparison: Comparison, ratios: Scorer, values: Floats, *, sign: str) -> None:
        super().__init__(comparison, ratios, sign=sign)
        self._values, examples = np.unique(values, return_index=True)
        self._curves = np.linalg.pinv(self._loadings).T @ comparison.design.directions[examples].T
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


def allow_for_shift(found: dict[str, Any], frame: Frame, features: Flags, measured: Flags) -> dict[str, Any]:
    """From what a joint test gave to the result's columns."""
    z, weights, df, sphericity = (found.pop(name) for name in ("z", "weights", "df", "sphericity"))
    z = z / spread_widening(found.pop("spreads"), found.pop("inflation"), measured[features])
    widening = np.column_stack([frame.widening(own, features, direction) for direction, own in enumerate(z.T)])
    statistic = np.vecdot(weights, np.square(z / widening))
    return {"statistic": statistic, "pvalue": chdtrc(df * sphericity, statistic * sphericity), **found}
