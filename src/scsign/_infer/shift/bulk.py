"""From the common features' own log shifts to the one that the unchanged features share.

docs/statistics.md gives the model, and the reason for each constant.
"""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import expit, softmax

from scsign._kernels.bulk import fit_bulk
from scsign._types import Floats

_MODELS = np.array(list(product(np.append(0, np.geomspace(0.05, 3.2, 10)), (-0.9, 0, 0.9))))  # scatter and skew
_EFFECTIVE_FEATURES = 60  # features are not independent
_LEAST_SCATTER = 0.1  # so that a narrow prior overrules any bulk
_MAJORITY = 0.52
# In units of `shift_sd`: the scatter that is trusted half, the doubt without trust, and the reach of a plausible shift.
_TIGHT, _DOUBT, _REACH = 0.9, 0.5, 3


@dataclass(frozen=True)
class Shift:
    """The natural log change in the unchanged features' share of the library, and how far off that may be."""

    estimate: float
    sd_below: float
    sd_above: float
    centre: float = 0.0
    """Where most features lie: in the bulk as far as it is trusted, and otherwise at their median."""
    centre_se: float = 0.0
    scatter: float = 0.0
    trust: float = 0.0
    shared_error: float = 0.0
    """The part of the doubt that comes from features moving together from sample to sample."""
    drift: float = 0.0
    """The standard deviation by which each unchanged feature strays from the shift on its own."""

    @classmethod
    def normal(cls, estimate: float, sd: float) -> "Shift":
        return cls(estimate, sd, sd, estimate, sd)

    @property
    def variance(self) -> float:
        return (self.sd_below**2 + self.sd_above**2) / 2

    def doubt(self, statistics: Floats) -> Floats:
        """The standard deviation on the side that would explain each statistic away. It passes over smoothly at 0."""
        shared = self.sd_below + (self.sd_above - self.sd_below) * np.clip(statistics + 0.5, 0, 1)
        return np.hypot(shared, self.drift)

    def widening(self, statistics: Floats, sensitivity: Floats, related: Floats | float) -> Floats:
        """The factor by which the doubt about the shift raises each standard error.

        `related` is each feature's correlation with the bulk. One that moves with the bulk shares its sampling error,
        which then cancels. For one that moves against it, the errors add up.
        """
        shared = self.shared_error * sensitivity
        return np.sqrt(1 + (self.doubt(statistics) * sensitivity) ** 2 - shared * np.minimum(2 * related, shared))


KNOWN = Shift.normal(0, 0)


def estimate_shift(
    changes: Floats, errors: Floats, weights: Floats, shift_sd: float, shared_error: float, rough: Shift | None
) -> Shift:
    """The centre of the bulk is trusted if the bulk is tight and a majority. If not, the shift stays at 0, in doubt.

    A shift rescales the unchanged features, so the `rough` one from their means must agree with that from their logs.
    """
    median = weighted_median(changes, weights)
    weights = weights * min(_EFFECTIVE_FEATURES / weights.sum(), 1)
    centres, precisions, shares, likelihoods = np.transpose(
        [fit_bulk(changes, errors, weights, median, *model) for model in _MODELS]
    )
    support = softmax(likelihoods)
    centre, precision, scatter, share = (np.array([centres, precisions, _MODELS[:, 0], shares]) @ support).tolist()
    gap = 0 if rough is None else (centre - rough.centre) / (1 + abs(rough.centre))
    looseness = math.hypot(scatter, gap, _LEAST_SCATTER) / (_TIGHT * shift_sd)
    trust = _step(1 / looseness, 6) * _step(share / _MAJORITY, 40)

    sd = np.sqrt(trust * 0.25 / precision + (trust * shared_error) ** 2 + ((1 - trust) * _DOUBT * shift_sd) ** 2)
    # Another reading may be right: any model's centre, or the median if it lies within reach of the prior.
    chances = np.append(trust * support, (1 - trust) * np.exp(-((median / (_REACH * shift_sd)) ** 2)))
    gaps = np.append(centres, median) - trust * centre
    below, above = np.sqrt(sd**2 + np.maximum([-gaps, gaps], 0) ** 2 @ chances)
    most = trust * centre + (1 - trust) * median
    return Shift(
        trust * centre, float(below), float(above), most, precision**-0.5, scatter, trust, trust * shared_error
    )


def weighted_median(values: Floats, weights: Floats) -> float:
    """Interpolated, so that it moves smoothly with the weights."""
    order = np.argsort(values)
    return float(np.interp(weights.sum() / 2, weights[order].cumsum() - weights[order] / 2, values[order]))


def _step(ratio: float, steepness: int) -> float:
    """Rises smoothly from 0 to 1, through 1/2 at a ratio of 1."""
    return float(expit(steepness * np.log(max(ratio, 1e-300))))
