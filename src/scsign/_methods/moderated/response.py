"""How a feature's slope and its variance fall as a change is undone by thinning.

The mean ln(count + 1) of an abundant feature falls in full, and that of a rare one hardly. So each side of the contrast
is taken to be zeros and Poisson counts, in the mix that has its mean and that mean's slope against log depth. Its
variance goes with that slope, so it vanishes with the last reads. Before that, it gains the noise of counting few.
"""

from dataclasses import dataclass

import numpy as np

from scsign._kernels.splines import REACH
from scsign._types import Floats

_BEND = np.sqrt(2)
_TINY = 1e-12


def _poisson(rate: Floats) -> tuple[Floats, Floats]:
    """Close to the mean ln(count + 1) of a Poisson count and easy to invert, and its slope against the log rate."""
    grown = rate * (_BEND + rate)
    return np.log1p(grown) / 2, (grown - rate * (_BEND / 2)) / (1 + grown)


def _rate(mean_log: Floats) -> Floats:
    grown = np.expm1(2 * mean_log)
    return grown / (np.sqrt(grown + _BEND**2 / 4) + _BEND / 2)


_RATES = np.geomspace(1e-2, 1e15, 400)
_MEAN_OVER_SLOPE = np.divide(*_poisson(_RATES))


@dataclass(frozen=True)
class Response:
    """Features by sides: the upper, which a positive shift thins, and the lower."""

    means: Floats
    slopes: Floats
    gap: Floats
    """By feature: the distance in position between the sides."""
    variance: Floats
    """By feature: that of one log, before any further thinning."""

    def take(self, own: slice) -> "Response":
        return Response(self.means[own], self.slopes[own], self.gap[own], self.variance[own])

    def at(self, shifts: Floats) -> tuple[Floats, Floats]:
        """Features by shifts: what each takes off the slope, and the factor by which it changes the variance."""
        rates, gap = self._rates(), self.gap[:, None]
        mean, slope = _poisson(rates)
        parts = rates, self.means / mean, self.means, self.slopes / slope, self.slopes[:, ::-1], slope / rates
        rate, per_mean, whole, per_slope, other, noise = (np.where(shifts > 0, own[:, :1], own[:, 1:]) for own in parts)
        rate *= np.exp(-np.minimum(np.abs(shifts) * gap, 2 * REACH))
        mean, slope = _poisson(rate)
        factor = (per_slope * slope + other + _TINY) / (self.slopes.sum(axis=1, keepdims=True) + _TINY)
        # By the delta method, counting gives a log the variance slope² / rate. Half the samples are on this side.
        factor += per_slope * slope * np.maximum(slope / rate - noise, 0) / (2 * self.variance[:, None])
        return np.sign(shifts) * (whole - per_mean * mean) / gap, factor

    def shifts(self, falls: Floats) -> Floats:
        """The shifts that take so much off the slope, as far as curves reach."""
        rates, gap = self._rates(), self.gap[:, None]
        parts = rates, self.means, _poisson(rates)[0]
        rate, mean, whole = (np.where(falls > 0, own[:, :1], own[:, 1:]) for own in parts)
        left = np.maximum(1 - np.abs(falls) * gap / np.maximum(mean, _TINY), 0)
        thinning = np.log(rate / np.maximum(_rate(left * whole), _TINY * rate))
        return np.sign(falls) * np.minimum(thinning / gap, REACH)

    def _rates(self) -> Floats:
        return np.exp(np.interp(self.means / np.maximum(self.slopes, _TINY), _MEAN_OVER_SLOPE, np.log(_RATES)))
