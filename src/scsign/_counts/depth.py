"""Depth matching: how far to thin each sample so that depth no longer tracks the exposure."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import rankdata

from scsign._design.design import Design, split_trend
from scsign._types import Flags, Floats, Ints

_DECIMALS = 9  # depths that differ only by rounding are equal


@dataclass(frozen=True)
class Reads:
    """How a table's values stand for reads."""

    unit: Floats
    """The value of one read in each sample: 1 for counts."""
    floor: int = 1
    """Fewer reads than this are not reliably reported, so they count as none, before thinning and after it."""
    exact: bool = True
    """False if the value of a read also differs by feature, as in TPM."""

    def take(self, samples: Flags | Ints) -> "Reads":
        return replace(self, unit=self.unit[samples])


@dataclass(frozen=True)
class Peers:
    """The depths of each sample's peers over its own: a row for the lower end of the exposure, and one for the upper.

    Its peers are the samples of every group at its own quantile of depth.
    """

    shallowest: Floats
    mean: Floats
    """Each row is weighted by its share of the samples, so their sum is the mean over all peers."""

    @property
    def keep(self) -> Floats:
        """The chance with which each sample keeps each of its reads."""
        return self.shallowest.min(axis=0, initial=1)

    @property
    def say(self) -> Floats:
        """Each sample's share of its peers' reads, around 1."""
        return 1 / self.mean.sum(axis=0)


def keep_rates(depth: Floats, design: Design) -> Floats:
    """The chance with which each sample keeps each of its reads."""
    return peers(depth, design).keep


def peers(depth: Floats, design: Design, position: Floats | None = None) -> Peers:
    """A shallow sample has more zeros, which no division by its depth undoes.

    So each sample is thinned to its shallowest peer, which matches the groups' spread as well as their centre. For a
    continuous exposure the trend of log depth is removed. What covariates explain is left alone. The ends are those of
    `position`, by default the tested column. What lies between them counts as a peer at both.
    """
    log_depth, position = np.log(depth), design.position if position is None else position
    trend, explained = split_trend(log_depth, design)
    if not design.grouped:
        ends = _ratios(trend[[position.argmin(), position.argmax()], None] - trend)
        straight = design.n_tested == 1 and not design.n_aligned
        return Peers(ends if straight else np.tile(_ratios(trend.min() - trend), (2, 1)), ends / 2)

    log_depth = log_depth - explained
    groups = [design.codes == code for code in range(len(design.levels))]
    quantile = np.empty(design.n_samples)
    for group in groups:
        quantile[group] = (rankdata(log_depth[group].round(_DECIMALS)) - 0.5) / group.sum()
    found = Peers(np.full((2, design.n_samples), np.inf), np.zeros((2, design.n_samples)))
    for group in groups:
        upper = (position[group][0] - position.min()) / np.ptp(position)
        relative = _ratios(_quantiles(log_depth[group], quantile) - log_depth)
        for end, share in enumerate((1 - upper, upper)):
            if share > 0:
                found.shallowest[end] = np.minimum(found.shallowest[end], relative)
                found.mean[end] += share * group.mean() * relative
    return found


def _ratios(logs: Floats) -> Floats:
    """Exactly 1 for rounding error, and otherwise unrounded, so that equal counts at a matched depth tie."""
    return np.exp(np.where(np.abs(logs) < 10.0**-_DECIMALS, 0, logs))


def _quantiles(values: Floats, at: Floats) -> Floats:
    return np.interp(at, (np.arange(len(values)) + 0.5) / len(values), np.sort(values))
