"""Choosing the features whose geometric mean the others are divided by."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csc_array

from scsign._counts.blocks import map_blocks, map_features
from scsign._counts.table import Table
from scsign._messages import option
from scsign._types import Flags, Floats, Ints

PRIOR = 0.5
_FEWEST = 6


def interquartile(variances: Floats) -> Flags:
    """Flag the features (rows) whose variance lies strictly between the quartiles in every column."""
    low, high = np.quantile(variances, [0.25, 0.75], axis=0)
    return ((variances > low) & (variances < high)).all(axis=1)


def iqlr_features(table: Table, codes: Ints, *, prior: float, n_jobs: int | None) -> Flags:
    """Features of middling clr variance, in each group and over all samples."""
    variances = _clr_moments(partial(_prior_logs, prior=prior), table, codes, n_jobs)["variance"]
    return _enough(interquartile(variances), "iqlr")


def lvha_features(table: Table, codes: Ints, *, n_jobs: int | None) -> Flags:
    """Features of low clr variance and high mean clr, in each group."""
    totals = np.maximum(sum(map_blocks(partial(csc_array.sum, axis=1), table, n_jobs=n_jobs)), 1)
    filled: Any = sum(map_blocks(partial(_sum_fillings, totals=totals), table, n_jobs=n_jobs))
    if filled.max() >= 1:
        raise ValueError(
            f"{option('denominator', 'lvha')} cannot replace the zeros of so shallow a sample. Choose another."
        )
    moments = _clr_moments(partial(_filled_logs, totals=totals, filled=filled), table, codes, n_jobs)
    mean, variance = moments["mean"][:, :-1], moments["variance"][:, :-1]
    chosen = (variance < np.quantile(variance, 0.25, axis=0)) & (mean > np.quantile(mean, 0.75, axis=0))
    return _enough(np.logical_and.reduce(chosen, axis=1), "lvha")


def _enough(chosen: Flags, rule: str) -> Flags:
    if chosen.sum() < _FEWEST:
        raise ValueError(
            f"{option('denominator', rule)} finds {chosen.sum()} of {len(chosen)} features, and needs {_FEWEST}. "
            "Choose another rule, or list the features."
        )
    return chosen


def _clr_moments(
    logs: Callable[[csc_array], Floats], table: Table, codes: Ints, n_jobs: int | None
) -> dict[str, Floats]:
    """Each feature's mean and variance, with a column for each group and a last one for all samples."""
    centre: Any = sum(map_blocks(partial(_sum_logs, logs=logs), table, n_jobs=n_jobs)) / table.shape[1]
    return map_features(partial(_moments, logs=logs, centre=centre, codes=codes), table, n_jobs=n_jobs)


def _sum_logs(block: csc_array, *, logs: Callable[[csc_array], Floats]) -> Floats:
    return logs(block).sum(axis=0)


def _moments(
    block: csc_array, *, logs: Callable[[csc_array], Floats], centre: Floats, codes: Ints
) -> dict[str, Floats]:
    clr = logs(block) - centre
    groups = [*(clr[:, codes == code] for code in range(codes.max() + 1)), clr]
    return {
        "mean": np.column_stack([group.mean(axis=1) for group in groups]),
        "variance": np.column_stack([group.var(axis=1, ddof=1) for group in groups]),
    }


def _prior_logs(block: csc_array, *, prior: float) -> Floats:
    return np.log(block.T.toarray() + prior)


def _fillings(block: csc_array, totals: Floats) -> tuple[Floats, Floats]:
    """Proportions, and what replaces each zero: a part of a read, but less than the feature ever showed."""
    shares = block.T.toarray() / totals
    smallest, filling = np.where(shares > 0, shares, np.inf).min(axis=1, keepdims=True), 0.65 * PRIOR / totals
    return shares, np.where(shares > 0, 0, np.where(filling > smallest, 0.65 * smallest, filling))


def _sum_fillings(block: csc_array, *, totals: Floats) -> Floats:
    return _fillings(block, totals)[1].sum(axis=0)


def _filled_logs(block: csc_array, *, totals: Floats, filled: Floats) -> Floats:
    shares, fillings = _fillings(block, totals)
    return np.log(shares * (1 - filled) + fillings)
