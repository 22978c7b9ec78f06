"""A test of scores against the exposure that keeps its level in small, unequal and sparse groups."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtr

from scsign._design.linear import independent_columns, residualize
from scsign._infer.scores import Scores
from scsign._infer.variance.regression import t_to_z
from scsign._infer.variance.units import Units
from scsign._messages import option
from scsign._types import Floats

FLAT = 1e-14  # mean square of scores that vary only by rounding


@dataclass(frozen=True)
class Slopes:
    """One entry a feature."""

    slope: Floats
    z: Floats
    """Standard normal under the null."""
    se: Floats
    """`slope / z`, which stays finite at 0."""
    plain_z: Floats
    """Before the corrections for unequal variance and shape."""


@dataclass(frozen=True)
class Adjustment:
    """What is removed from scores before they are tested, on the rows of the units."""

    units: Units
    basis: Floats
    """Orthonormal columns."""

    @classmethod
    def of(cls, units: Units, covariates: Floats) -> "Adjustment":
        """An intercept and the covariates, less any that the units leave no trace of."""
        columns = np.column_stack([np.ones(len(covariates)), covariates - covariates.mean(axis=0)])
        rows = units.rows(columns)
        return cls(units, np.linalg.qr(rows[:, independent_columns(rows, scale=np.linalg.norm(columns, axis=0))])[0])

    def with_column(self, column: Floats) -> "Adjustment":
        """The same with one more covariate, unless the others explain it."""
        centred = column - column.mean()
        new = residualize(self.units.rows(centred), self.basis)
        if (length := np.linalg.norm(new)) <= 1e-6 * max(float(np.linalg.norm(centred)), 1.0):
            return self
        return Adjustment(self.units, np.column_stack([self.basis, new / length]))

    @property
    def df(self) -> int:
        return self.basis.shape[0] - self.basis.shape[1]

    def residuals(self, scores: Floats) -> Floats:
        """From features by samples to features by rows."""
        rows = self.units.rows(scores.T).T
        explained = (rows @ self.basis) @ self.basis.T
        return np.subtract(rows, explained, out=explained)


class ScoreTest:
    """Least squares of the scores on one exposure, referred to its distribution under permutation of the units."""

    def __init__(self, adjustment: Adjustment, exposure: Floats) -> None:
        self.adjustment = adjustment
        centred = exposure - exposure.mean()
        direction = residualize(adjustment.units.rows(centred), adjustment.basis)
        self.length = np.linalg.norm(direction)
        if adjustment.df < 2 or self.length < 1e-9 * np.linalg.norm(centred):
            raise ValueError(
                "Once each subject's samples are taken together, too few subjects are left free to show an effect. "
                "A test needs at least 3, and one more for each covariate; none of these may mirror the tested column. "
                f"If that column starts at some visit in one arm, test the arm, with "
                f"the visit as {option('interaction')}."
            )
        self.direction = direction = direction / self.length
        self.direction_and_basis = np.column_stack([direction, adjustment.basis])
        weights = adjustment.units.weights
        self.sample_weights = direction if weights is None else weights.T @ direction
        leverage = direction**2 + np.square(adjustment.basis).sum(axis=1)
        self._robust = direction**2 / np.maximum(1 - leverage, 0.01)
        # A subject's contrast is as likely to be reversed, so it brings no skewness.
        self._skewed = (
            np.flatnonzero(~adjustment.units.reversible) if adjustment.units.reversible.any() else slice(None)
        )
        self._third = np.sum(direction[self._skewed] ** 3)
        self._fourth = np.sum(direction**4)
        self._robust_df = max(direction**2 @ (1 - leverage) / self._fourth, 1.0)
        self.largest_z = -ndtri(adjustment.units.smallest_pvalue / 2)

    def __call__(self, residuals: Floats, scores: Scores, extra_variance: Floats | float = 0.0) -> Slopes:
        """Test residuals from `Adjustment.residuals`. A feature whose scores do not vary gets NaN."""
        n, df, direction = residuals.shape[1], self.adjustment.df, self.direction
        squares = residuals * residuals
        score, cross = (residuals @ np.column_stack([direction, self._robust * direction])).T
        second, robust = (squares @ np.column_stack([np.ones(n), self._robust])).T
        third, fourth = np.vecdot(squares[:, self._skewed], residuals[:, self._skewed]), np.vecdot(squares, squares)
        second = np.where(second > FLAT * n, second, np.nan)

        # The HC2 variance, less the part that comes from a sparse feature's variance rising with its mean.
        sandwich = robust - 2 * score * cross + score**2 * (self._robust @ direction**2)
        robust = sandwich - third / second * score * self._third
        pooled = second / df
        unequal = np.maximum(robust - (second - score**2) / (df - 1), 0)
        unequal += score**2 * self._fourth * np.minimum(unequal / pooled, 1)  # it rests on few rows, as Welch's does
        unequal = np.maximum(
            unequal, self.adjustment.units.modelled_variance(direction, scores.values, pooled) - pooled
        )
        excess = np.maximum(unequal, scores.missed_variance(self.sample_weights))
        variance = (
            pooled + excess + (self._spread_variance(scores.values) if scores.sign == "r" else 0) + extra_variance
        )

        skewness = self._third * third / second**1.5 * n * np.sqrt(n - 1) / (n - 2) if n > 2 else np.zeros(len(score))
        z = score / np.sqrt(variance)
        skewness = np.where(z < 0, -skewness, skewness)
        if self.adjustment.units.weights is not None:  # subjects with more samples are less skewed than the pool says
            skewness = np.maximum(skewness, 0)
        kurtosis = _permutation_kurtosis(n * self._fourth, n * fourth / second**2, n)
        # Within one standard error the correction is held at its value there, so z keeps the sign of the slope.
        size = np.maximum(np.abs(z), 1)
        stretch = _normal_deviate(size, skewness, kurtosis, df) / size
        if self.adjustment.units.compared is not None:
            # Ranks can differ only so much in spread, but their changes without limit, so Welch's test must agree.
            welch = size * np.sqrt(variance / np.maximum(sandwich, FLAT))
            stretch = np.minimum(stretch, -ndtri(stdtr(self._robust_df, -welch)) / size)
        stretch = np.minimum(stretch, self.largest_z / np.maximum(np.abs(z), 1e-12))
        se = np.sqrt(variance) / (stretch * self.length)
        return Slopes(score / self.length, z * stretch, se, score / np.sqrt(pooled))

    def _spread_variance(self, ranks: Floats) -> Floats:
        """What a difference in spread between the groups adds, since the ranks then depend on who is where.

        This is the leading Legendre term of that part of the Hajek projection, less what chance alone gives it.
        """
        curvature = ranks * ranks
        lean = np.vecdot(curvature, ranks) / np.maximum(np.vecdot(ranks, ranks), FLAT)
        curvature -= lean[:, None] * ranks
        rows = self.adjustment.units.rows(curvature.T).T
        along = rows @ self.direction_and_basis
        by_chance = (np.vecdot(rows, rows) - np.square(along[:, 1:]).sum(axis=1)) / self.adjustment.df
        return 60 / 7 * np.maximum(along[:, 0] ** 2 - by_chance, 0) / rows.shape[1]


def _permutation_kurtosis(of_exposure: float, of_scores: Floats, n: int) -> Floats:
    """The excess kurtosis of a correlation under permutation, from that of its two variables (Pitman 1937)."""
    if n < 4:
        return np.zeros(len(of_scores))
    exposure, scores = (n + 1) * (of_exposure - 3) + 6, (n + 1) * (of_scores - 3) + 6
    return (exposure * scores * (n - 1) / (n * (n - 2) * (n - 3)) - 6) / (n + 1)


def _normal_deviate(z: Floats, skewness: Floats, kurtosis: Floats, df: int) -> Floats:
    """The normal deviate with the upper tail area that `z` has in a distribution of this shape."""
    # Wilson and Hilferty's cube root removes the skewness, and with it a gamma distribution's kurtosis.
    skewness = np.clip(skewness, -1 / z, 3)
    root = np.cbrt(1 + skewness * z / 2)
    z = np.maximum(3 * z / (1 + root + root**2) + skewness / 6, 0.1)
    kurtosis = kurtosis - 1.5 * skewness**2
    # What is left is that of a correlation coefficient, never lighter in the tails than a t test, or of Student's t.
    light = kurtosis < 0
    size = 6 / np.maximum(np.abs(kurtosis), 1e-9)
    nu = np.where(light, np.maximum(size - 3, df - 1), size + 4)
    t_squared = z**2 * nu / np.where(light, np.maximum(nu + 1 - z**2, 1e-6 * nu), nu - 2)
    deviate = t_to_z(np.sqrt(t_squared), nu)
    return np.where(light, deviate, np.minimum(deviate, z))
