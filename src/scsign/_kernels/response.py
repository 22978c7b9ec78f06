"""A t-statistic of log counts once one side of its contrast is thinned, if that side is zeros and Poisson counts."""

import math

import numpy as np

from scsign._kernels.jit import kernel
from scsign._kernels.splines import REACH
from scsign._types import Floats

BEND = math.sqrt(2)
TINY = 1e-12


@kernel
def poisson(rate: Floats) -> tuple[Floats, Floats]:
    """Close to the mean ln(count + 1) of a Poisson count and easy to invert, and its slope against the log rate."""
    grown = rate * (BEND + rate)
    return np.log(1 + grown) / 2, (grown - rate * (BEND / 2)) / (1 + grown)


@kernel
def shifted_statistics(
    t: Floats, se: Floats, gaps: Floats, variances: Floats, sides: Floats, shifts: Floats, out: Floats
) -> None:
    """Features by shifts. `sides` holds the mean log, its slope and the rate, each as features by sides.

    A side's variance goes with its slope, so it vanishes with the last reads. Before that, it gains the noise of
    counting few: by the delta method, slope² / rate, in half of the samples.
    """
    for feature in range(len(t)):
        gap, both = gaps[feature], sides[1, feature, 0] + sides[1, feature, 1] + TINY
        for side in range(2):
            whole, rate, other = sides[0, feature, side], sides[2, feature, side], sides[1, feature, 1 - side]
            mean, slope = poisson(rate)
            per_mean, per_slope, noise = whole / mean, sides[1, feature, side] / slope, slope / rate
            per_fall, per_variance = (1 - 2 * side) / (gap * se[feature]), 0.5 / variances[feature]
            for at in range(shifts.shape[1]):
                if (shifts[feature, at] < 0) == side:
                    left = rate * math.exp(-min(abs(shifts[feature, at]) * gap, 2 * REACH))
                    mean, slope = poisson(left)
                    factor = (per_slope * slope + other + TINY) / both
                    factor += per_slope * slope * max(slope / left - noise, 0.0) * per_variance
                    out[feature, at] = (t[feature] - (whole - per_mean * mean) * per_fall) / math.sqrt(factor)
