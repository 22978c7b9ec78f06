"""The posterior of the log shift that unchanged features share, against the library total.

docs/statistics.md gives the formula, and the reason for each of its terms.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from scsign._infer.shift import DEFAULT_SD
from scsign._infer.shift.curves import Curves, Uncertainty
from scsign._types import Floats

_WIDE_SD, _WIDE_HEIGHT, _WIDE_LIMIT = 4.0, 1e-6, 0.01
_UNCHANGED = 0.4  # the share of features that makes a crowd
_SPREAD = 6.0  # the range, in natural logs, over which the others' own shifts lie
_MOST_VOICES = 60  # features are not independent
_PEAK_WIDTH, _RIVALRY = 0.2, 0.8
_SIDES, _LEAST_SIDE = 1 / 8, 0.003

_OUTSIDE_SDS = 3
_RIVAL_ODDS, _RIVAL_DISTANCE = 10, np.log(1.5)
_REACH = 12.0
_CELLS = (48, 48, 96)  # each grid is drawn in on the peaks that the one before found
_BINS = np.concatenate([[0], ndtr(np.linspace(-5.6, 5.6, 25)), [1]])


@dataclass(frozen=True)
class Posterior:
    """A histogram of the shift."""

    edges: Floats
    mass: Floats
    support: Floats
    """The log weight that the features give to each cell, before the prior."""

    def quantiles(self, chances: Floats | float) -> Floats:
        return np.asarray(np.interp(chances, np.append(0, self.mass.cumsum()), self.edges))

    def chance_below(self, shift: float) -> float:
        return float(np.interp(shift, self.edges, np.append(0, self.mass.cumsum())))

    @cached_property
    def median(self) -> float:
        return float(self.quantiles(0.5))

    @property
    def landmarks(self) -> Floats:
        """Some of the edges, which are still close together where the peaks are."""
        return self.edges[::2]

    @property
    def as_depth(self) -> float:
        """The part that the log-ratio methods count as depth: all of a takeover, and little within the prior."""
        return -self.median * np.expm1(-0.5 * (self.median / DEFAULT_SD) ** 2)

    @property
    def depth_variance(self) -> float:
        """The posterior's variance, and that of the part that is not counted, were it as likely real as not."""
        around = self.around(self.median)
        return float(around.weights @ around.offsets**2) + (self.median - self.as_depth) ** 2 / 2

    def around(self, centre: float) -> Uncertainty:
        """A few points that stand for the posterior, far into both tails."""
        weights = np.diff(_BINS)
        inner = _BINS[:-1, None] + np.outer(weights, (np.arange(8) + 0.5) / 8)
        return Uncertainty(self.quantiles(inner).mean(axis=1) - centre, weights)

    def rival(self, sd: float) -> float:
        """Another reading of the counts than the median, or NaN.

        That is no shift, if the median lies far outside the prior. Otherwise it is a clear peak of the features'
        support that is not much lower than theirs for the median.
        """
        if abs(self.median) > max(_OUTSIDE_SDS * sd, _RIVAL_DISTANCE):
            return 0.0
        centres, odds = _centres(self.edges), np.log(_RIVAL_ODDS)
        start = int(np.abs(centres - self.median).argmin())
        before, after = self.support[start::-1], self.support[start:]
        valleys = np.concatenate([np.minimum.accumulate(before)[:0:-1], np.minimum.accumulate(after)])
        rivals = (self.support > np.maximum(valleys + odds, self.support[start] - odds)) & (
            np.abs(centres - self.median) > _RIVAL_DISTANCE
        )
        return float(centres[rivals][self.support[rivals].argmax()]) if rivals.any() else np.nan


def prior(sd: float) -> Posterior:
    """What is known of the shift without any feature."""
    edges = _even_edges(sd, _CELLS[-1])
    return _with_prior(edges, *np.zeros((2, len(edges) - 1)), sd=sd)


def posterior(curves: Curves, weights: Floats, sd: float) -> Posterior:
    """Weigh each shift by how well the candidates, whose curves these are, agree on it."""
    edges = _even_edges(sd, _CELLS[0])
    for cells in _CELLS[1:]:
        coarse, even = _with_prior(edges, *_evidence(curves, weights, edges), sd=sd), np.diff(_stretch(edges, sd))
        # Cube roots reach into the tails and the lesser peaks, which set the small p-values.
        needs = [np.cbrt(coarse.mass * even**2), even * np.exp((coarse.support - coarse.support.max()) / 3), even]
        need = np.append(0, np.sum([part / part.sum() for part in needs], axis=0).cumsum())
        edges = np.interp(np.linspace(0, need[-1], cells + 1), need, edges)
    return _with_prior(edges, *_evidence(curves, weights, edges), sd=sd)


def _evidence(curves: Curves, weights: Floats, edges: Floats) -> tuple[Floats, Floats]:
    """For each cell, the `support`, and the log Bayes factor for a crowd of unchanged features there against none."""
    voices = min(weights.sum(), _MOST_VOICES)
    agreement, above, below = curves.agreement(weights / weights.sum(), edges, (1 - _UNCHANGED) / _UNCHANGED / _SPREAD)
    agreement, centres = voices * agreement, _centres(edges)
    # A peak keeps its shape, but beats a rival only mildly: features that changed can agree too.
    height = (agreement - 0.5 * (np.subtract.outer(centres, centres) / _PEAK_WIDTH) ** 2).max(axis=1)
    # Some features should lie on each side.
    sides = above * below / np.maximum(above + below, 1e-12)
    support = agreement - _RIVALRY * height + voices * _SIDES * np.log(sides + _LEAST_SIDE)
    return support, agreement + voices * np.log(1 - _UNCHANGED)


def _with_prior(edges: Floats, support: Floats, crowd: Floats, *, sd: float) -> Posterior:
    """Beyond its normal law, the prior has a faint wide part that only a crowd can bring into play."""
    centres = _centres(edges)
    wide = np.minimum(np.log(_WIDE_HEIGHT) + crowd, np.log(_WIDE_LIMIT)) - 0.5 * (centres / _WIDE_SD) ** 2
    log_mass = support + np.logaddexp(-0.5 * (centres / sd) ** 2, wide) + np.log(np.diff(edges))
    mass = np.exp(log_mass - log_mass.max())
    return Posterior(edges, mass / mass.sum(), support)


def _stretch(shifts: Floats | float, sd: float) -> Floats:
    """A scale on which even steps are fine within the prior and coarse far out."""
    return np.arcsinh(shifts / min(2 * sd, 1))


def _even_edges(sd: float, cells: int) -> Floats:
    return min(2 * sd, 1) * np.sinh(np.linspace(-1, 1, cells + 1) * _stretch(_REACH, sd))


def _centres(edges: Floats) -> Floats:
    return (edges[1:] + edges[:-1]) / 2
