"""How much of each sample was loaded, from the intensities of its most complete features."""

import numpy as np

from scsign._counts.blocks import SCAN_CELLS, feature_totals
from scsign._counts.table import Table
from scsign._types import Flags, Floats, Ints

_LEAST_POOL, _MOST_FEATURES = 40, 500
_ROUNDS = 3


def loading_of(table: Table) -> Floats:
    """Of a table of amounts. A sample that has none of those features counts as the fullest."""
    seen = np.concatenate([np.diff(block.indptr) for block in table.blocks(SCAN_CELLS)])
    loading = median_loading(table.take(features=most_complete(seen, feature_totals(table))))
    return np.where(loading > 0, loading, loading.max())


def most_complete(seen: Ints, amounts: Floats) -> Ints:
    """The positions of a few hundred candidates, by how often they were `seen` and then by their amounts."""
    count = min(int(np.count_nonzero(completeness(seen))), _MOST_FEATURES)
    return np.sort(np.lexsort([amounts, seen])[-count:])


def median_loading(table: Table) -> Floats:
    """Each sample's typical intensity of these features, by median polish of their logs. 0 if it has none of them."""
    values = table.dense()
    seen = values > 0
    logs = np.log(np.where(seen, values, 1))
    loading: Floats = np.zeros(len(logs))
    for _ in range(_ROUNDS):
        means = ((logs - loading[:, None]) * seen).sum(axis=0) / np.maximum(seen.sum(axis=0), 1)
        loading = _medians(logs - means, seen)
    return np.exp(loading + means.sum() / max(seen.any(axis=0).sum(), 1)) * seen.any(axis=1)


def _medians(values: Floats, known: Flags) -> Floats:
    """Of each row, and 0 if none of it is known. `numpy.nanmedian` is many times slower."""
    counts, ordered = known.sum(axis=1, keepdims=True), np.sort(np.where(known, values, np.inf), axis=1)
    middle = np.take_along_axis(ordered, np.hstack([counts - 1, counts]).clip(0) // 2, axis=1)
    return np.where(counts > 0, middle, 0).mean(axis=1)


def completeness(seen: Ints) -> Floats:
    """Features near the limit lose their lower values, so only those count that are nearly as complete as the best."""
    least = min(_LEAST_POOL, int(np.count_nonzero(seen)))
    return np.clip(4 * seen / np.partition(seen, -least)[-least] - 3, 0, 1)
