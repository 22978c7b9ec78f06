"""A test of scores against the exposure that keeps its level in small, unequal and sparse groups."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtr

from scsign._infer.scores import Scores
from scsign._infer.variance.regression import t_to_z
from scsign._infer.variance.slopes import SlopeModel
from scsign._infer.variance.units import Units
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
    inflation: Floats
    """The variance that `z` allows for, over the pooled one."""
    residual_length: Floats


class ScoreTest(SlopeModel):
    """The slope of scores on one exposure, referred to its distribution under permutation of the units."""

    def __init__(self, exposure: Floats, covariates: Floats, units: Units) -> None:
        super().__init__(exposure, covariates, units)
        self._third = np.sum(self.direction[~units.reversible] ** 3)
        self._fourth = np.sum(self.direction**4)
        self.largest_z = -ndtri(units.smallest_pvalue / 2)

    def __call__(self, values: Floats, scores: Scores) -> Slopes:
        """Test the scores' values, or what a model of the covariates leaves of them. Constant ones get NaN."""
        n, df, direction = len(self.direction), self.residual_df + 1, self.direction
        score, cross, second, robust, third, fourth = self.moments(values, self.nuisance)
        second = np.where(second > FLAT * n, second, np.nan)

        # The HC2 variance, less the part that comes from a sparse feature's variance rising with its mean.
        sandwich = robust - 2 * score * cross + score**2 * (self._robust @ direction**2)
        robust = sandwich - third / second * score * self._third
        pooled = second / df
        unequal = np.maximum(robust - (second - score**2) / (df - 1), 0)
        unequal += score**2 * self._fourth * np.minimum(unequal / pooled, 1)  # it rests on few rows, as Welch's does
        unequal = np.maximum(unequal, self.units.modelled_variance(direction, scores.values, pooled) - pooled)
        excess = np.maximum(unequal, scores.missed_variance(self.sample_weights))
        variance = pooled + excess + (self._spread_variance(scores) if scores.sign == "r" else 0)

        skewness = self._third * third / second**1.5 * n * np.sqrt(n - 1) / (n - 2) if n > 2 else np.zeros(len(score))
        z = score / np.sqrt(variance)
        skewness = np.where(z < 0, -skewness, skewness)
        if self.units.weights is not None:  # subjects with more samples are less skewed than the pool says
            skewness = np.maximum(skewness, 0)
        kurtosis = _permutation_kurtosis(n * self._fourth, n * fourth / second**2, n)
        # Within one standard error the correction is held at its value there, so z keeps the sign of the slope.
        size = np.maximum(np.abs(z), 1)
        stretch = _normal_deviate(size, skewness, kurtosis, df) / size
        if self.units.compared is not None:
            # Ranks can differ only so much in spread, but their changes without limit, so Welch's test must agree.
            welch = size * np.sqrt(variance / np.maximum(sandwich, FLAT))
            stretch = np.minimum(stretch, -ndtri(stdtr(self.df[0], -welch)) / size)
        stretch = np.minimum(stretch, self.largest_z / np.maximum(np.abs(z), 1e-12))
        se = np.sqrt(variance) / (stretch * self.length)
        return Slopes(
            score / self.length,
            z * stretch,
            se,
            score / np.sqrt(pooled),
            variance / pooled,
            np.sqrt(np.abs(second - score**2)),
        )

    def _spread_variance(self, ranks: Scores) -> Floats:
        """What a difference in spread between the groups adds, since the ranks then depend on who is where.

        This is the leading Legendre term of that part of the Hajek projection, less what chance alone gives it.
        """
        along, _, total, _, _, _ = self.moments(ranks.curvature, self.nuisance)
        return 60 / 7 * np.maximum(along**2 - total / (self.residual_df + 1), 0) / len(self.direction)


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
