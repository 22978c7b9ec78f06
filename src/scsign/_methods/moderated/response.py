"""How a feature's slope falls as a change is undone by thinning.

The mean ln(count + 1) of an abundant feature falls in full, and that of a rare one hardly. So each side of the contrast
is taken to be zeros and Poisson counts, in the mix that has its mean and that mean's slope against log depth.
"""

from dataclasses import dataclass

import numpy as np

from scsign._kernels.splines import REACH
from scsign._types import Floats

_BEND = np.sqrt(2)
_TINY = 1e-12


def _mean_log(rate: Floats) -> Floats:
    """Close to the mean ln(count + 1) of a Poisson count, and easy to invert."""
    return np.log1p(rate * (_BEND + rate)) / 2


def _rate(mean_log: Floats) -> Floats:
    grown = np.expm1(2 * mean_log)
    return grown / (np.sqrt(grown + _BEND**2 / 4) + _BEND / 2)


_RATES = np.geomspace(1e-2, 1e15, 400)
_MEAN_OVER_SLOPE = _mean_log(_RATES) * (1 + _RATES * (_BEND + _RATES)) / (_RATES * (_BEND / 2 + _RATES))


@dataclass(frozen=True)
class Response:
    """Features by sides: the upper, which a positive shift thins, and the lower."""

    means: Floats
    rates: Floats
    gap: Floats
    """The distance in position between the sides, as a column."""

    @classmethod
    def of(cls, means: Floats, slopes: Floats, gap: Floats) -> "Response":
        rates = np.exp(np.interp(means / np.maximum(slopes, _TINY), _MEAN_OVER_SLOPE, np.log(_RATES)))
        return cls(means, rates, gap[:, None])

    def fall(self, shifts: Floats) -> Floats:
        """Features by shifts: what each takes off the slope."""
        mean, rate, whole = self._sides(shifts)
        left = _mean_log(rate * np.exp(-np.abs(shifts) * self.gap)) / whole
        return np.sign(shifts) * mean * (1 - left) / self.gap

    def shifts(self, falls: Floats) -> Floats:
        """The inverse, as far as curves reach."""
        mean, rate, whole = self._sides(falls)
        left = np.maximum(1 - np.abs(falls) * self.gap / np.maximum(mean, _TINY), 0)
        thinning = np.log(rate / np.maximum(_rate(left * whole), _TINY * rate))
        return np.sign(falls) * np.minimum(thinning / self.gap, REACH)

    def _sides(self, signs: Floats) -> list[Floats]:
        return [np.where(signs > 0, own[:, :1], own[:, 1:]) for own in (self.means, self.rates, _mean_log(self.rates))]
