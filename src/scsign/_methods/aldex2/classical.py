"""The classical tests that ALDEx2 runs in each instance, and how it pools them.

Values have their samples on the last axis. A signed p-value is a two-sided one that carries the sign of the effect.
"""

from functools import lru_cache

import numpy as np
from scipy import special

from scsign._infer.corrections import adjust_rows
from scsign._infer.variance.regression import MIN_VARIANCE, sum_of_squares, t_pvalue
from scsign._types import Floats, Ints

_EXACT_BELOW = 50
_POOLED_CELLS = 2**20


def welch(group: Floats, reference: Floats) -> tuple[Floats, Floats, Floats]:
    """The difference of the means, its variance, and the degrees of freedom."""
    (high, a), (low, b) = _mean_and_variance(group), _mean_and_variance(reference)
    return high - low, a + b, (a + b) ** 2 / (a**2 / (group.shape[-1] - 1) + b**2 / (reference.shape[-1] - 1))


def paired_t(differences: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean difference, its variance, and the degrees of freedom."""
    mean, variance = _mean_and_variance(differences)
    return mean, variance, np.full(mean.shape, differences.shape[-1] - 1.0)


def signed_t(estimate: Floats, variance: Floats, df: Floats | float) -> Floats:
    """The signed p-value of a t-test."""
    return np.copysign(t_pvalue(estimate / np.sqrt(variance), df), estimate)


def rank_sum(first: Floats, second: Floats) -> Floats:
    """Wilcoxon's signed p-value, positive if `second` is higher."""
    n_first, n_second = first.shape[-1], second.shape[-1]
    u = _rank_total(np.concatenate([first, second], axis=-1), np.arange(n_first + n_second) >= n_first)
    u -= n_second * (n_second + 1) / 2
    most = n_first * n_second
    if max(n_first, n_second) < _EXACT_BELOW:
        return _exact(u, _rank_sum_cdf(n_first, n_second))
    return _normal(u - most / 2, most * (n_first + n_second + 1) / 12)


def signed_rank(differences: Floats) -> Floats:
    """The signed p-value of Wilcoxon's test for pairs."""
    n = differences.shape[-1]
    total = _rank_total(np.abs(differences), differences > 0)
    if n < _EXACT_BELOW:
        return _exact(total, _signed_rank_cdf(n))
    return _normal(total - n * (n + 1) / 4, n * (n + 1) * (2 * n + 1) / 24)


def kruskal_wallis(values: Floats, codes: Ints) -> tuple[Floats, Floats]:
    """The statistic and its p-value."""
    n, sizes = len(codes), np.bincount(codes)
    ranked, ranks = codes[np.argsort(values, axis=-1)], np.arange(n) - (n - 1) / 2
    totals = np.stack([(ranked == code) @ ranks for code in range(len(sizes))], axis=-1)
    statistic = 12 / (n * (n + 1)) * (totals**2 @ (1 / sizes))
    return statistic, special.chdtrc(len(sizes) - 1, statistic)


def pool(signed: Floats, correction: str, *, directional: bool) -> tuple[Floats, Floats]:
    """The expected p-value and the expected corrected p-value of each feature (row) over its instances.

    If `directional`, each direction is corrected and averaged apart and the better one counts, so an instance in
    which the effect points the other way counts as p = 1.
    """
    n_features, n_instances = signed.shape
    totals, step = np.zeros((2, 1 + directional, n_features)), max(1, _POOLED_CELLS // n_features)
    for start in range(0, n_instances, step):
        part = np.ascontiguousarray(signed[:, start : start + step].T)
        sides = [np.signbit(part), ~np.signbit(part)] if directional else [np.ones(part.shape, dtype=bool)]
        for index, side in enumerate(sides):
            pvalues = np.where(side, np.abs(part), 1.0)
            totals[:, index] += pvalues.sum(axis=0), adjust_rows(pvalues, correction).sum(axis=0)
    pvalue, qvalue = totals.min(axis=1) / n_instances
    return pvalue, qvalue


def _mean_and_variance(values: Floats) -> tuple[Floats, Floats]:
    """The mean, and the variance of that mean."""
    n = values.shape[-1]
    mean = values @ np.full(n, 1 / n, dtype=values.dtype)
    return mean.astype(float), (sum_of_squares(values - mean[..., None]).astype(float) / (n - 1) + MIN_VARIANCE) / n


def _rank_total(values: Floats, flags: np.ndarray) -> Floats:
    """The sum of the flagged values' ranks. It overwrites `values`, which are continuous and so have no ties.

    The flag rides in each value's last bit, since sorting is several times faster than `argsort`.
    """
    bits = values.view(f"i{values.itemsize}")
    bits &= -2
    bits |= flags
    values.sort(axis=-1)
    bits &= 1
    return np.einsum("...s,s->...", bits, np.arange(1, bits.shape[-1] + 1), dtype=np.int64).astype(float)


def _normal(gap: Floats, variance: float) -> Floats:
    return np.copysign(2 * special.ndtr(-np.abs(gap) / np.sqrt(variance)), gap)


def _exact(statistic: Floats, cdf: Floats) -> Floats:
    """Twice the smaller tail of a symmetric law. Both tails include the observed value."""
    most = len(cdf) - 1
    return np.copysign(
        np.minimum(2 * cdf[np.minimum(statistic, most - statistic).astype(int)], 1), 2 * statistic - most
    )


@lru_cache
def _rank_sum_cdf(n_first: int, n_second: int) -> Floats:
    """Count the orderings by U: the largest value is either the first group's, or beats all of the first group."""
    ways = np.zeros((n_first + 1, n_first * n_second + 1))
    ways[:, 0] = 1
    for _ in range(n_second):
        for size in range(1, n_first + 1):
            ways[size, size:] = ways[size, :-size] + ways[size - 1, size:]
            ways[size, :size] = ways[size - 1, :size]
    return ways[-1].cumsum() / ways[-1].sum()


@lru_cache
def _signed_rank_cdf(n: int) -> Floats:
    ways = np.zeros(n * (n + 1) // 2 + 1)
    ways[0] = 1
    for rank in range(1, n + 1):
        ways[rank:] = ways[rank:] + ways[:-rank]
    return ways.cumsum() / ways.sum()
