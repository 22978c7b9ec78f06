"""The expression filter of Chen, Lun and Smyth (2016), with edgeR's defaults."""

from functools import partial

import numpy as np
from scipy.sparse import csc_array

from scsign._counts.blocks import SCAN_CELLS, map_blocks
from scsign._counts.table import Table, columns_of
from scsign._types import Flags, Floats

LEAST_COUNT, LEAST_TOTAL = 10, 15
_LARGE_GROUP, _SHARE_BEYOND = 10, 0.7


def expressed(table: Table, depths: Floats, min_count: float, smallest_group: int) -> Flags:
    """Flag the features with the share that `min_count` is of the median depth, in about a group's worth of samples."""
    needed = min(smallest_group, _LARGE_GROUP + _SHARE_BEYOND * (smallest_group - _LARGE_GROUP))
    reaching = partial(_samples_reaching, cutoffs=min_count * depths / np.median(depths))
    samples = np.concatenate(list(map_blocks(reaching, table, n_jobs=1, cells=SCAN_CELLS)))
    return (samples >= round(needed, 6)) | (min_count == 0)


def _samples_reaching(block: csc_array, *, cutoffs: Floats) -> Floats:
    return np.bincount(columns_of(block), block.data >= cutoffs[block.indices], block.shape[1]).astype(float)
