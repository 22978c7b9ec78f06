"""The detection limit: how a feature's chance to go undetected falls with its intensity, learnt from all features.

docs/intensities.md gives the model. Arrays are by feature, and by side with the reference first.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, gammaln, ndtr, ndtri, softmax

from scsign._types import Floats, Ints

_DEVIATES = np.linspace(-4, 4, 17)  # of how easily a feature is detected
_CHANCES = softmax(-2.5 * np.log1p(_DEVIATES**2 / 4))  # t on 4 df: real proteins scatter with heavier tails than normal
# A few replicates cannot show the rare proteins that come and go far above the limit. So a feature has at least this
# chance of having any rate of gaps, times the square of the share of features that lie higher.
_ERRATIC, _ANY_RATE = 0.1, np.arange(0.5, 8) / 8
_N_LEVELS, _MOST_SAMPLES = 48, 12  # the fit sees levels on a grid, and larger groups as if they had this size
# For the limit's curve and then the scattered gaps': both sides' logits at the mean level, then the logs of the fall
# per standard deviation of the levels, and of the scatter between features.
_PRIOR_MEANS = np.array([[-4, -4, 1, 0], [-6, -6, -0.7, 0.3]])
_PRIOR_SDS = np.array([[20, 20, 1.5, 0.5], [3, 3, 1, 0.7]])
_STEP = 1e-6


@dataclass(frozen=True)
class Sides:
    """What was seen of each feature in the reference and in the group."""

    seen: Floats
    size: Floats
    level: Floats
    """The mean of the logs that were seen, as they were measured."""
    loading: Floats
    """The mean log size factor."""

    @property
    def gap_rates(self) -> Floats:
        return 1 - self.seen / np.maximum(self.size, 1)

    @property
    def null_levels(self) -> Floats:
        """Where each side would lie if the feature were unchanged."""
        pooled = np.vecdot(self.seen, self.level - self.loading) / np.maximum(self.seen.sum(axis=1), 1)
        return pooled[:, None] + self.loading


@dataclass(frozen=True)
class Detection:
    """A value is lost to either of two logistic curves in its level: a steep one at the limit, and a flat one.

    Features scatter about both, so that some are hard to detect at any level.
    """

    parameters: Floats
    """As in `_PRIOR_MEANS`."""
    centre: float
    spread: float
    """The mean and the standard deviation of the features' levels."""
    lowest: Floats

    @classmethod
    def of(cls, sides: Sides) -> "Detection":
        """By penalised likelihood. A side that lacks a feature takes no part, since the feature may be off there."""
        used = sides.seen > 0
        centre, spread = float(sides.level[used].mean()), float(sides.level[used].std() or 1)
        lowest = sides.level.min(axis=0, where=used, initial=centre)
        grid, counts, sizes = _histogram((sides.level - centre) / spread, sides)
        order = [0, 1] if counts[0].tolist() <= counts[1].tolist() else [1, 0]  # the same search for either reference
        return cls(_fit(grid, counts[order], sizes[order])[:, [*order, 2, 3]], centre, spread, lowest)

    def gap_chances(self, levels: Floats) -> Floats:
        """For each of a feature's possible deviates, on a last axis."""
        return _chances(self.parameters, ((levels - self.centre) / self.spread).T).swapaxes(0, 1)

    def deficits(self, sides: Sides, variance: Floats) -> tuple[Floats, Floats]:
        """How far a group's observed mean lies too high per share of its values that is missing, and how far at most.

        For normal logs that is their observed `variance` times the curve's slope in logits, whatever selects them. It
        is greatest if the gaps are exactly the lowest values, which gives Heckman's correction.
        """
        levels, step = np.where(sides.seen > 0, sides.level, sides.null_levels), 1e-3 * self.spread
        chances = self.gap_chances(levels)
        gaps, seen = ((sides.size - sides.seen)[..., None], sides.seen[..., None])
        posterior = softmax((gaps * np.log(chances) + seen * np.log1p(-chances)).sum(axis=1) + np.log(_CHANCES), axis=1)
        falls = (chances - self.gap_chances(levels + step)) / step
        slope = np.vecdot(falls.sum(axis=1), posterior) / np.vecdot((chances * (1 - chances)).sum(axis=1), posterior)
        rates = np.sort(sides.gap_rates, axis=1).clip([0, 0.05], [0.9, 0.95])
        rates[:, 1] = np.maximum(rates[:, 1], rates[:, 0] + 0.05)
        cuts = ndtri(np.maximum(rates, 1e-12))
        mills = np.exp(-(cuts**2) / 2) / np.sqrt(2 * np.pi) / (1 - rates)
        kept = np.average(1 + cuts * mills - mills**2, weights=1 - rates, axis=1)
        most = np.ptp(mills, axis=1) / np.ptp(rates, axis=1) * np.sqrt(variance / kept)
        return np.minimum(slope * variance, most), most

    def depth(self, sides: Sides) -> Floats:
        """How far each feature lies above each side's limit. It falls smoothly to 0 for those that lie under it."""
        grid = self.centre + self.spread * np.linspace(-4, 4, 81)
        curves = self.gap_chances(np.column_stack([grid, grid])) @ _CHANCES
        halfway = [np.interp(-0.5, -curve, grid) for curve in curves.T]
        softness = self.spread * min(np.exp(-self.parameters[:, 2].max()), 0.5)
        return softness * np.logaddexp(0, (sides.null_levels - np.maximum(halfway, self.lowest)) / softness)

    def pvalues(self, levels: Floats, sizes: Ints, excess: Floats) -> Floats:
        """The chance that an unchanged feature's shares of gaps differ so much, given that it was seen at all.

        `sizes` counts the independent units. A side is never expected to have fewer gaps than the one that it exceeds.
        """
        order = np.column_stack([excess < 0, excess >= 0]).astype(int)
        chances = np.take_along_axis(self.gap_chances(levels), order[..., None], axis=1)
        chances, sizes = np.maximum.accumulate(chances, axis=1), np.take_along_axis(sizes, order, axis=1)
        seen = 1 - np.prod(chances ** sizes[..., None], axis=1) @ _CHANCES
        chances = np.concatenate([chances, np.broadcast_to(_ANY_RATE, (*sizes.shape, len(_ANY_RATE)))], axis=2)
        gaps = np.arange(sizes.max() + 2)
        laws = [_binomial(gaps, sizes[:, side, None, None], chances[:, side, :, None]) for side in (0, 1)]
        tails = np.zeros(chances.shape[::2])
        for fewer, more in (0, 1), (1, 0):
            needed = np.ceil(sizes[:, [more]] * (gaps / sizes[:, [fewer]] + np.abs(excess)[:, None]) - 1e-6)
            beyond = laws[more][..., ::-1].cumsum(axis=2)[..., ::-1]
            places = needed.clip(0, gaps[-1]).astype(int)[:, None]
            tails += np.vecdot(laws[fewer], np.take_along_axis(beyond, places, axis=2))
        usual, erratic = np.split(tails, [len(_CHANCES)], axis=1)
        higher = ndtr((self.centre - levels.mean(axis=1)) / self.spread)
        return np.clip(usual @ _CHANCES / np.maximum(seen, 1e-12), _ERRATIC * higher**2 * erratic.mean(axis=1), 1)


def _chances(parameters: Floats, levels: Floats) -> Floats:
    """Sides by levels by deviates, after any leading axes of the parameters."""
    fall, scatter = (np.exp(parameters[..., index, None, None, None]) for index in (2, 3))
    logits = parameters[..., :2, None, None] - fall * levels[..., None] + scatter * _DEVIATES
    return (1 - expit(-logits).prod(axis=-4)).clip(1e-12, 1 - 1e-9)


def _binomial(counts: Ints, sizes: Ints, chances: Floats) -> Floats:
    rest = np.maximum(sizes - counts, 0)
    ways = np.where(counts <= sizes, gammaln(sizes + 1) - gammaln(counts + 1) - gammaln(rest + 1), -np.inf)
    return np.exp(ways + counts * np.log(chances) + rest * np.log1p(-chances))


def _histogram(levels: Floats, sides: Sides) -> tuple[Floats, Floats, Floats]:
    """The grid, then by side: the number of features at each level with each number of gaps, and the group's size."""
    used = sides.seen > 0
    grid = np.linspace(levels[used].min() - 1e-6, levels[used].max() + 1e-6, _N_LEVELS).round(7)
    sizes = np.maximum(sides.size.max(axis=0), 1)
    counts = np.zeros((2, _N_LEVELS + 1, _MOST_SAMPLES + 2))
    # Each feature is shared among its neighbours on the grid, so that the fit follows the data without jumps.
    row, down = np.divmod(np.interp(levels[used], grid, np.arange(_N_LEVELS)), 1)
    column, across = np.divmod((sides.gap_rates * np.minimum(sizes, _MOST_SAMPLES))[used].round(9), 1)
    for step, weight in enumerate([(1 - down) * (1 - across), (1 - down) * across, down * (1 - across), down * across]):
        np.add.at(counts, (np.nonzero(used)[1], row.astype(int) + step // 2, column.astype(int) + step % 2), weight)
    return grid, counts[:, :-1, : int(min(sizes.max(), _MOST_SAMPLES)) + 1].round(5), sizes


def _fit(grid: Floats, counts: Floats, sizes: Floats) -> Floats:
    """Limits are searched as levels, in which a steep curve's parameters depend far less on one another."""
    sides, levels, gaps = np.nonzero(counts)
    counts, rest = counts[sides, levels, gaps], np.maximum(np.minimum(sizes, _MOST_SAMPLES)[sides] - gaps, 0)
    steps = _STEP * np.vstack([np.zeros(8), np.eye(8)])

    def in_logits(searched: Floats) -> Floats:
        parameters = searched.reshape(-1, 2, 4).copy()
        parameters[:, 0, :2] *= np.exp(parameters[:, 0, 2:3])
        return parameters

    def misfit(searched: Floats) -> tuple[float, Floats]:
        chances = _chances(parameters := in_logits(searched + steps), grid)
        lost, kept = np.log(chances), np.log1p(-chances)
        likelihoods = np.exp(gaps[:, None] * lost[:, sides, levels] + rest[:, None] * kept[:, sides, levels]) @ _CHANCES
        seen = -np.expm1(sizes[:, None, None] * lost) @ _CHANCES
        penalties = np.square((parameters - _PRIOR_MEANS) / _PRIOR_SDS).sum(axis=(1, 2)) / 2
        found = (penalties - np.log(likelihoods / seen[:, sides, levels] + 1e-300) @ counts) / np.sqrt(counts.sum())
        return found[0], (found[1:] - found[0]) / _STEP

    bounds = [(-20, 20), (-20, 20), (-3, 4), (-2, 1.5), (-20, 5), (-20, 5), (-5, 1.5), (-3, 1.5)]
    start = [-1, -1, 1, 0, -4, -4, -0.7, 0.3]
    return in_logits(minimize(misfit, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-10).x)[0]
