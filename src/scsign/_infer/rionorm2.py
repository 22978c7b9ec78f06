"""RioNorm2 (Ma, Luo and Jiang 2020): a clique of common features whose ratios vary least."""

from dataclasses import dataclass

import numpy as np

from scsign._counts.blocks import feature_totals
from scsign._counts.table import Table
from scsign._messages import NotEstimableError
from scsign._types import Flags, Floats, Ints

_PREVALENCES = (0.8, 0.6)
_MIN_MEAN = 5
_QUANTILES = np.arange(10, 101, 5) / 1000
_MIN_MEMBERS = 3
_MAX_POOL = 2000
_MAX_POOL_CELLS = 2 * 10**7
_MAX_STEPS = 5_000_000


@dataclass(frozen=True)
class Clique:
    """Positions in the table."""

    pool: Ints
    members: Ints
    notes: tuple[str, ...]
    """Where the published rule gave no answer, and what was done instead."""


def rionorm2(table: Table, prevalence: Floats, unit: Floats) -> Clique:
    """Choose the frame among the features seen in 80% of samples, or in 60% if that gives none."""
    candidates = np.flatnonzero(prevalence >= min(_PREVALENCES))
    limit = min(_MAX_POOL, max(200, _MAX_POOL_CELLS // table.shape[0]))
    notes = []
    if len(candidates) > limit:
        totals = feature_totals(table.take(features=candidates))
        candidates = np.sort(candidates[np.lexsort((-totals, -prevalence[candidates]))[:limit]])
        notes.append(f"only the {limit} most common features were candidates")
    counts = table.take(features=candidates).dense() / unit[:, None]
    for least in _PREVALENCES:
        pool = (prevalence[candidates] >= least) & (counts.mean(axis=0) >= _MIN_MEAN)
        if pool.sum() < _MIN_MEMBERS:
            continue
        search = _Search()
        members = search.grow(log_ratio_variances(counts[:, pool]))
        if members.any():
            if search.steps > _MAX_STEPS:
                notes.append("the search for cliques was cut short, so a larger one may exist")
            return Clique(candidates[pool], candidates[pool][members], tuple(notes))
    raise NotEstimableError(
        f"RioNorm2 finds no {_MIN_MEMBERS} features with stable ratios among the {pool.sum()} that are seen in "
        f"{least:.0%} of samples with a mean count of {_MIN_MEAN}. Use frame='stable', or name the frame's features."
    )


def log_ratio_variances(counts: Floats) -> Floats:
    """For each pair of features, the variance of their log ratio over the samples that have both."""
    seen = (counts > 0).astype(float)
    logs = np.log(np.where(counts > 0, counts, 1))
    both, sums, squares = seen.T @ seen, logs.T @ seen, (logs**2).T @ seen
    spread = squares + squares.T - 2 * logs.T @ logs - (sums - sums.T) ** 2 / np.maximum(both, 1)
    return np.where(both > 1, np.maximum(spread, 0) / np.maximum(both - 1, 1), np.inf)


class _Search:
    """Largest cliques by branch and bound, with sets of features as bits, within a budget of steps."""

    def __init__(self) -> None:
        self.steps = 0

    def grow(self, distances: Floats) -> Flags:
        """Loosen the graph until its largest cliques stop growing from the ones before; flag their union."""
        upper = np.triu(np.ones(distances.shape, dtype=bool), 1)
        kept: list[int] = []
        for cutoff in np.quantile(np.nan_to_num(distances[upper]), _QUANTILES):
            joined = upper & (distances < cutoff)
            cliques = self._largest(joined | joined.T)
            if not kept:
                kept = cliques
            else:
                grown = [new for new in cliques if any(new & old == old for old in kept)]
                if not grown or grown[0].bit_count() == kept[0].bit_count():
                    break
                kept = grown
            if kept and self.steps > _MAX_STEPS:
                break
        return np.array([any(clique >> feature & 1 for clique in kept) for feature in range(len(distances))])

    def _largest(self, joined: Flags) -> list[int]:
        neighbours = [int.from_bytes(np.packbits(row, bitorder="little").tobytes(), "little") for row in joined]
        best: list[int] = []
        size = _MIN_MEMBERS
        stack = [(0, (1 << len(joined)) - 1, 0)]
        while stack and not (best and self.steps > _MAX_STEPS):
            clique, candidates, bound = stack.pop()
            if clique and bound < size:
                continue
            if not candidates and clique.bit_count() >= size:
                best = [*best, clique] if clique.bit_count() == size else [clique]
                size = clique.bit_count()
            # A clique holds at most one feature of each colour, which bounds every branch.
            earlier, colour = 0, clique.bit_count()
            while candidates:
                free, colour = candidates, colour + 1
                while free:
                    bit = free & -free
                    adjacent = neighbours[bit.bit_length() - 1]
                    if colour >= size:
                        stack.append((clique | bit, earlier & adjacent, colour))
                    earlier, candidates, free = earlier | bit, candidates ^ bit, free & ~adjacent & ~bit
                    self.steps += 1
        return best
