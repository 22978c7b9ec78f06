"""One test of whether a feature differs among several levels: Kruskal-Wallis, with covariates and subjects."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csc_array
from scipy.special import chdtrc

from scsign._design.design import Design
from scsign._design.linear import independent_columns, residualize
from scsign._infer.scores import Ratios
from scsign._infer.shift.curves import Tracer, Uncertainty
from scsign._infer.variance.score_test import FLAT, Adjustment, ScoreTest
from scsign._infer.variance.units import Units
from scsign._types import Floats


class OmnibusTest:
    """Ready to be called on a block of features. `shifts` has the uncertainty of each level's against the others."""

    def __init__(
        self, design: Design, units: Units, ratios: Ratios, shifts: Sequence[Uncertainty] | None, *, sign: str
    ) -> None:
        self._ratios, self._signs = ratios, sign == "s"
        self._adjustment = adjustment = Adjustment.of(units, design.covariates)
        flags = design.flags
        levels = residualize(units.rows(flags - flags.mean(axis=0)), adjustment.basis)
        scale = np.linalg.norm(flags, axis=0)
        self._directions = np.linalg.qr(levels[:, independent_columns(levels, scale=scale)])[0]
        shown = np.flatnonzero(np.linalg.norm(levels, axis=0) > 1e-9 * scale)
        self._against_rest = []
        for code in shown.tolist():
            test, flag = ScoreTest(adjustment, flags[:, code]), flags[:, code]
            shifted = None if shifts is None else (Tracer(test, ratios, design, flag, signs=self._signs), shifts[code])
            self._against_rest.append((1 - flag.mean(), test, shifted))
        self._owners = None
        if len(np.unique(units.owners)) < len(units.owners):
            rows = np.arange(len(units.owners))
            self._owners = sparse.csr_array((np.ones(len(rows)), (rows, units.owners)))

    def __call__(self, block: csc_array) -> dict[str, Any]:
        """The statistic, its p-value, and the share of the scores' variance that the levels explain."""
        scores = self._ratios.scores(block, signs=self._signs)
        residuals = self._adjustment.residuals(scores.values)
        along = residuals @ self._directions
        total = np.vecdot(residuals, residuals)
        explained = np.vecdot(along, along) / np.where(total > FLAT * residuals.shape[1], total, np.nan)

        # The statistic is a weighted sum of each level's z^2 against the rest, so it takes on their corrections.
        corrected, plain = np.full((2, len(total)), 1e-12)
        for weight, test, shifted in self._against_rest:
            slopes = test(residuals, scores)
            z = slopes.z if shifted is None else shifted[0](block, slopes).statistics(slopes.z, shifted[1])[0]
            corrected, plain = corrected + weight * z**2, plain + weight * slopes.plain_z**2
        statistic = self._adjustment.df * explained * corrected / plain
        df = self._directions.shape[1]
        sphericity = 1.0 if self._owners is None else self._sphericity(residuals - along @ self._directions.T)
        return {"statistic": statistic, "pvalue": chdtrc(df * sphericity, statistic * sphericity), "effect": explained}

    def _sphericity(self, residuals: Floats) -> Floats:
        """Huynh and Feldt's factor, for contrasts within a subject that are correlated or differ in variance."""
        assert self._owners is not None
        shares = np.stack([(residuals * direction) @ self._owners for direction in self._directions.T], axis=1)
        covariance = shares @ shares.mT
        df, subjects = shares.shape[1], self._owners.shape[1]
        box = np.trace(covariance, axis1=1, axis2=2) ** 2 / np.maximum(np.square(covariance).sum(axis=(1, 2)), 1e-300)
        return np.clip((subjects * box - 2) / np.maximum(subjects - 1 - box, 1e-9), 1, df) / df
