"""The corrections for multiple testing, for many families of tests at once."""

import numpy as np

from scsign._types import Floats, Ints

CORRECTIONS = ("benjamini-hochberg", "benjamini-yekutieli", "holm", "bonferroni")


def multipliers(n_tests: int, correction: str) -> Floats:
    """What the smallest p-value, the second smallest and so on are multiplied by."""
    rank = np.arange(1.0, n_tests + 1)
    return {
        "benjamini-hochberg": n_tests / rank,
        "benjamini-yekutieli": n_tests / rank * (1 / rank).sum(),
        "holm": n_tests - rank + 1,
        "bonferroni": np.full(n_tests, float(n_tests)),
    }[correction]


def adjust_rows(pvalues: Floats, correction: str) -> Floats:
    """Correct along the last axis, which holds no NaN."""
    order = np.argsort(pvalues, axis=-1)
    scaled = np.take_along_axis(pvalues, order, axis=-1) * multipliers(pvalues.shape[-1], correction)
    if correction == "holm":
        scaled = np.maximum.accumulate(scaled, axis=-1)
    else:
        scaled = np.minimum.accumulate(scaled[..., ::-1], axis=-1)[..., ::-1]
    adjusted = np.empty_like(scaled)
    np.put_along_axis(adjusted, order, np.minimum(scaled, 1), axis=-1)
    return adjusted


def adjust(pvalues: Floats, correction: str) -> Floats:
    """Correct for all of them together. NaN stays NaN and does not count."""
    known, qvalues = ~np.isnan(pvalues), np.full(pvalues.shape, np.nan)
    qvalues[known] = adjust_rows(pvalues[known], correction)
    return qvalues


def count_rejections(statistics: Floats, critical: Floats, correction: str) -> Ints:
    """The number of rejections along the last axis, given the value that the largest, the next and so on must beat."""
    passes = np.sort(statistics, axis=-1)[..., ::-1] > critical
    if correction == "holm":
        return np.where(passes.all(axis=-1), len(critical), passes.argmin(axis=-1))
    return np.where(passes.any(axis=-1), len(critical) - passes[..., ::-1].argmax(axis=-1), 0)


def simes(pvalues: Floats) -> Floats:
    """By column: the p-value for any effect among its rows, which may be positively correlated. NaN is no test."""
    known = ~np.isnan(pvalues)
    scaled = np.sort(pvalues, axis=0) * known.sum(axis=0) / np.arange(1, len(pvalues) + 1)[:, None]
    return np.fmin.reduce(scaled, axis=0)


def smallest_of(pvalues: Floats, n_tests: int) -> Floats:
    """The chance that one of `n_tests` independent tests gives so small a p-value (Šidák)."""
    with np.errstate(divide="ignore"):
        return -np.expm1(n_tests * np.log1p(-pvalues))
