"""Least squares of each feature's logs on one tested column."""

from dataclasses import replace

import numpy as np

from scsign._design.design import Design
from scsign._infer.variance.score_test import Adjustment, ScoreTest
from scsign._infer.variance.units import units_of
from scsign._methods.moderated.logs import Logs
from scsign._types import Floats


class LinearModel:
    """Ready to be called on the logs of a block of features. Slopes are per step of the design's position.

    Each subject is one row, so the rows are independent.
    """

    def __init__(self, design: Design) -> None:
        self._adjustment = adjustment = Adjustment.of(units_of(design), design.covariates)
        test = ScoreTest(adjustment, design.position)
        self._direction, self._length = test.direction, float(test.length)
        weights = test.sample_weights
        # Noise counts where it lies, and at least in the pooled variance, since the other samples still have theirs.
        self._noise_weights = np.column_stack([weights**2, np.full(len(weights), np.mean(weights**2))])
        sides = np.maximum(np.column_stack([weights, -weights]), 0)
        self._sides, self._gap = sides / sides.sum(axis=0), self._length / sides[:, 0].sum()

        basis = test.direction_and_basis
        leverage = np.vecdot(basis, basis)
        self._robust = robust = test.direction**2 / np.maximum(1 - leverage, 1e-8)
        # Bell and McCaffrey's degrees of freedom: all of them in balanced groups, and else nearer the smaller group's.
        spread = robust**2 @ (1 - 2 * leverage) + np.square(basis.T @ (robust[:, None] * basis)).sum()
        self._df = float(adjustment.df - 1)
        self._robust_df = float(np.clip(1 / max(spread, 1e-12), 1, self._df))

    def __call__(self, logs: Logs) -> dict[str, Floats]:
        """Each feature's slope, and the variance of a row: pooled, and where it bears on the slope (HC2)."""
        ones = np.ones(len(logs.values))
        residuals = self._adjustment.residuals(logs.values)
        along = residuals @ self._direction
        residuals -= np.outer(along, self._direction)
        squares = np.square(residuals, out=residuals)
        columns = {
            "slope": along / self._length,
            "mean": logs.values.mean(axis=1),
            "variance": squares.sum(axis=1) / self._df,
            "robust_variance": squares @ self._robust,
            "noise": (logs.noise.T @ self._noise_weights).max(axis=1),
            "df": self._df * ones,
            "robust_df": self._robust_df * ones,
            "length": self._length * ones,
        }
        if logs.counted is not None:
            means, slopes = (cells.T @ self._sides for cells in logs.counted)
            columns |= {"side_means": means, "side_slopes": slopes, "gap": self._gap * ones}
        return columns


def one_column(design: Design, column: int) -> Design:
    """The design that tests one of the tested columns, given the others."""
    if design.n_tested == 1:
        return design
    others = np.delete(design.exposure, column, axis=1)
    return replace(design, exposure=design.exposure[:, [column]]).adjusted(others, ("",) * others.shape[1])
