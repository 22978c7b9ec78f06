"""How a feature's statistic falls as a change is undone by thinning.

The mean ln(count + 1) of an abundant feature falls in full, and that of a rare one hardly. So each side of the contrast
is taken to be zeros and Poisson counts, in the mix that has its mean and that mean's slope against log depth.
"""

from dataclasses import dataclass

import numpy as np

from scsign._kernels.response import BEND, TINY, poisson, shifted_statistics
from scsign._kernels.splines import REACH
from scsign._types import Floats

_RATES = np.geomspace(1e-2, 1e15, 400)


@dataclass(frozen=True)
class Response:
    """Of a block of features."""

    sides: Floats
    """The mean log, its slope and the rate, each as features by sides. A positive shift thins the first side."""
    gap: Floats
    """The distance in position between the sides."""
    variance: Floats
    """That of one log, before any further thinning."""

    @classmethod
    def of(cls, means: Floats, slopes: Floats, gap: Floats, variance: Floats) -> "Response":
        logs = np.interp(means / np.maximum(slopes, TINY), np.divide(*poisson(_RATES)), np.log(_RATES))
        return cls(np.array([means, slopes, np.exp(logs)]), np.ascontiguousarray(gap), variance)

    def take(self, own: slice) -> "Response":
        return Response(self.sides[:, own].copy(), self.gap[own], self.variance[own])

    def statistics(self, t: Floats, se: Floats, shifts: Floats) -> Floats:
        """Features by shifts, which they may share."""
        out = np.empty((len(t), shifts.shape[-1]))
        shifted_statistics(t, se, self.gap, self.variance, self.sides, np.broadcast_to(shifts, out.shape), out)
        return out

    def shifts(self, falls: Floats) -> Floats:
        """The shifts that take so much off the slope, as far as curves reach."""
        (means, _, rates), gap = self.sides, self.gap[:, None]
        parts = rates, means, poisson(rates.ravel())[0].reshape(rates.shape)
        rate, mean, whole = (np.where(falls > 0, own[:, :1], own[:, 1:]) for own in parts)
        grown = np.expm1(2 * whole * np.maximum(1 - np.abs(falls) * gap / np.maximum(mean, TINY), 0))
        left = grown / (np.sqrt(grown + BEND**2 / 4) + BEND / 2)
        return np.sign(falls) * np.minimum(np.log(rate / np.maximum(left, TINY * rate)) / gap, REACH)
