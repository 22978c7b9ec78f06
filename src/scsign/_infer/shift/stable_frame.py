"""The default frame: a level from all common features, and what they say of the shift between the groups."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.sparse import csc_array

from scsign._counts.blocks import map_blocks
from scsign._design.design import level_effects, split_trend
from scsign._infer.scores import Ratios
from scsign._infer.shift.curves import Curves, Tracer, Uncertainty
from scsign._infer.shift.posterior import Posterior, posterior
from scsign._infer.study import Comparison
from scsign._infer.variance.score_test import Adjustment, ScoreTest
from scsign._types import Floats, Ints

_COMMON = 0.6
_LEAST_POOL = 40
_RAMP = 0.5  # a candidate's weight rises from 0 to 1 within this share of the common prevalence
_STABLE_Z = 1.5
_CAP = 0.9
_FEW_READS = 5
_TRACED_CELLS = 2**16  # candidates are few and dense, so small blocks share them among threads


@dataclass(frozen=True)
class Pool:
    """The candidates of some samples, and their level when the shift is zero."""

    candidates: Ints
    """Positions in the table."""
    weights: Floats
    level: Floats


Trace = Callable[[Comparison, Pool, int, int | None], Curves]
"""Gives the candidates' statistics over the shift along one tested column. The last argument is `n_jobs`."""


@dataclass(frozen=True)
class StableFrame:
    """The frame along one tested column."""

    pool: Pool
    shift: Posterior
    level: Floats
    """At the posterior's median."""
    distances: Floats
    """Each candidate's absolute statistic there."""

    @property
    def members(self) -> Ints:
        """The candidates that agree with that shift, and at least the closest third."""
        limit = max(_STABLE_Z, float(np.quantile(self.distances, 1 / 3, method="higher")))
        return self.pool.candidates[self.distances <= limit + 1e-9]


def common_pool(comparison: Comparison, n_jobs: int | None) -> Pool:
    """The candidates set the level within groups. Between groups it follows the library's total."""
    pool = candidates_pool(comparison, n_jobs)
    return replace(pool, level=pool.level * np.exp(-pool_trend(pool.level, comparison)))


def pool_trend(level: Floats, comparison: Comparison) -> Floats:
    """How the log of a level's share of the library moves with the exposure."""
    return split_trend(np.log(level / comparison.counts.totals), comparison.design)[0]


def candidates_pool(comparison: Comparison, n_jobs: int | None) -> Pool:
    """With the level that the candidates themselves have, between groups too."""
    design, seen = comparison.design, comparison.tally.seen
    table, totals, reads = comparison.counts.table, comparison.counts.totals, comparison.counts.reads
    candidates, weights = weighted_candidates(comparison)
    weighted, share, says, start = np.zeros(design.n_samples), 0.0, 0.0, 0
    depth = np.median(totals / reads.unit)
    for shares in map_blocks(partial(_capped_shares, totals=totals), table.take(features=candidates), n_jobs=n_jobs):
        own, means = weights[start : start + shares.shape[1]], shares.sum(axis=0) / design.n_samples
        say = own / (1 + _FEW_READS / (means * depth))  # the counting noise of few reads differs with depth
        weighted, share, says = weighted + shares @ (say / means), share + own @ means, says + say.sum()
        start += len(own)
    # The library counts as a few candidates, more if the real ones are sparse, so that no level is zero.
    guess = 2 * np.average(design.n_samples / seen[:, candidates].sum(axis=0), weights=weights)
    relative = share * (weighted / says * weights.sum() + guess) / (weights.sum() + guess)
    return Pool(candidates, weights, totals * relative)


def rank_curves(comparison: Comparison, pool: Pool, column: int, n_jobs: int | None) -> Curves:
    """The `Trace` of a rank test."""
    design, counts, position = comparison.design, comparison.counts, comparison.design.positions[:, column]
    test = ScoreTest(Adjustment.of(comparison.units, design.covariates), position)
    tracer = Tracer(test, Ratios.matched(pool.level, counts.reads, design), design, position, sign="r")
    parts = map_blocks(tracer, counts.table.take(features=pool.candidates), n_jobs=n_jobs, cells=_TRACED_CELLS)
    return Curves.joined(parts, len(pool.candidates))


def stable_frame(comparison: Comparison, shift_sd: float, trace: Trace, n_jobs: int | None) -> StableFrame:
    """The frame of a hypothesis that tests one column."""
    return frame_along(0, comparison, common_pool(comparison, n_jobs), shift_sd, trace, n_jobs)


def frame_along(
    column: int, comparison: Comparison, pool: Pool, shift_sd: float, trace: Trace, n_jobs: int | None
) -> StableFrame:
    """Weigh each shift along a tested column by how many candidates would be unchanged under it."""
    curves = trace(comparison, pool, column, n_jobs)
    shift = posterior(curves, pool.weights, shift_sd)
    level = pool.level * np.exp(shift.median * comparison.design.positions[:, column])
    return StableFrame(pool, shift, level, np.abs(curves.at(np.array([shift.median]))[:, 0]))


def joint_shifts(pairs: Mapping[tuple[int, int], Posterior], sizes: Ints) -> tuple[Floats, list[Uncertainty]]:
    """Each level's shift, by least squares on those of all pairs, and its uncertainty against the other levels.

    That is the mixture of its pairs' posteriors about the fit, so it also widens where the pairs disagree.
    """
    centres = level_effects({pair: shift.median for pair, shift in pairs.items()}, sizes)
    parts: list[list[Floats]] = [[] for _ in sizes]
    for (low, high), shift in pairs.items():
        around = shift.around(centres[high] - centres[low])
        parts[high].append(np.array([around.offsets, around.weights * sizes[low]]))
        parts[low].append(np.array([-around.offsets, around.weights * sizes[high]]))
    mixtures = [np.hstack(own) for own in parts]
    ordered = [mixture[:, mixture[0].argsort()] for mixture in mixtures]
    return centres, [Uncertainty(offsets.copy(), weights / weights.sum()) for offsets, weights in ordered]


def weighted_candidates(comparison: Comparison) -> tuple[Ints, Floats]:
    """A feature counts in full or in part by its prevalence, so that no one sample can change the frame much.

    Its best level decides, or features that rose would count for more than those that fell. One standard error is
    taken off that level's prevalence, or the candidates would be picked for differing.
    """
    seen, sizes = comparison.tally.seen, comparison.design.sizes
    pooled, by_level = seen.sum(axis=0) / sizes.sum(), seen / sizes[:, None]
    chance = np.sqrt(np.outer(1 / sizes - 1 / sizes.sum(), pooled * (1 - pooled)))
    best = np.maximum(pooled, (by_level - chance).max(axis=0))
    least = min(_LEAST_POOL, int(np.count_nonzero(pooled)))
    relative = np.maximum(best / _COMMON, pooled / np.partition(pooled, -least)[-least])
    weights = np.clip((relative - 1 + _RAMP) / (2 * _RAMP), 0, 1)
    return np.flatnonzero(weights > 1e-9), weights[weights > 1e-9]


def _capped_shares(block: csc_array, *, totals: Floats) -> csc_array:
    """Shares of the library, with none above its feature's 90th percentile, so that no bloom moves the level."""
    shares = csc_array((block.data / totals[block.indices], block.indices, block.indptr), shape=block.shape)
    below, fraction = divmod(_CAP * (block.shape[0] - 1), 1)
    cap = np.sort(shares.T.toarray())[:, [int(below), int(below) + 1]] @ [1 - fraction, fraction]
    np.minimum(shares.data, np.repeat(np.where(cap > 0, cap, np.inf), np.diff(block.indptr)), out=shares.data)
    return shares
