"""Depth matching: how far to thin each sample so that depth no longer tracks the exposure."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.stats import rankdata

from scsign._counts.floors import Floor
from scsign._design.design import Design, split_trend
from scsign._types import Flags, Floats, Ints

_DECIMALS = 9  # depths that differ only by rounding are equal


@dataclass(frozen=True)
class Reads:
    """How a table's values stand for reads."""

    unit: Floats
    """The value of one read in each sample: 1 for counts."""
    floor: Floor = field(default_factory=Floor)
    exact: bool = True
    """False if the value of a read also differs by feature, as in TPM."""

    def take(self, samples: Flags | Ints) -> "Reads":
        return replace(self, unit=self.unit[samples])


@dataclass(frozen=True)
class DepthMatching:
    """Each sample against those of every group at its own quantile of depth."""

    keep: Floats
    """The chance with which it keeps each of its reads, to match the shallowest of them."""
    weight: Floats
    """Its depth over their mean."""


def match_depths(depth: Floats, design: Design) -> DepthMatching:
    """A shallow sample has more zeros, which no division by its depth undoes.

    Matching quantiles equalises the groups' spread of depth as well as their centre. For a continuous exposure the
    trend of log depth is removed. What covariates explain is left alone.
    """
    log_depth = np.log(depth)
    trend, explained = split_trend(log_depth, design, design.n_level_effects)
    if not design.grouped:
        ends = _ratios(trend[[design.position.argmin(), design.position.argmax()], None] - trend)
        return DepthMatching(_ratios(trend.min() - trend), 1 / ends.mean(axis=0))

    log_depth = log_depth - explained
    groups = [design.codes == code for code in range(len(design.levels))]
    quantile = np.empty(design.n_samples)
    for group in groups:
        quantile[group] = (rankdata(log_depth[group].round(_DECIMALS)) - 0.5) / group.sum()
    matched = _ratios(np.array([_quantiles(log_depth[group], quantile) for group in groups]) - log_depth)
    return DepthMatching(matched.min(axis=0, initial=1), design.n_samples / (design.sizes @ matched))


def _ratios(logs: Floats) -> Floats:
    """Exactly 1 for rounding error, and otherwise unrounded, so that equal counts at a matched depth tie."""
    return np.exp(np.where(np.abs(logs) < 10.0**-_DECIMALS, 0, logs))


def _quantiles(values: Floats, at: Floats) -> Floats:
    return np.interp(at, (np.arange(len(values)) + 0.5) / len(values), np.sort(values))
