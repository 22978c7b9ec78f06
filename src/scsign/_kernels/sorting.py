"""A sort in linear time on typical data, which also compiles faster than numba's own."""

import numpy as np

from scsign._kernels.jit import kernel
from scsign._types import Ints

_SHORT = 16
WORK_ROWS = 4


@kernel
def sort_key(value: float) -> int:
    """An integer in the order of the floats. Values that agree to 11 digits get the same one, or neighbours."""
    size = (np.float64(abs(value)).view(np.int64) + 2**15) >> 16
    return size if value >= 0 else -size


@kernel
def sort(keys: Ints, order: Ints, size: int, work: Ints) -> None:
    """Sort `keys[:size]` in place, and write to `order` where each came from.

    Keys are dealt into as many buckets as there are keys, and crowded buckets again, until an insertion
    sort has little left to do. `work` has `WORK_ROWS` rows of at least `size + 2` entries.
    """
    spare_keys, spare_order, ends, stack = work[0], work[1], work[2], work[3]
    for i in range(size):
        order[i] = i
    stack[0], stack[1] = 0, size
    depth = 2 if size > _SHORT else 0
    while depth > 0:
        depth -= 2
        start, stop = np.uint64(stack[depth]), np.uint64(stack[depth + 1])
        low = high = keys[start]
        for i in range(start, stop):
            low, high = min(low, keys[i]), max(high, keys[i])
        if low == high:
            continue
        buckets = stack[depth + 1] - stack[depth]
        scale = (buckets - 0.5) / (high - low)
        for bucket in range(buckets):
            ends[bucket] = 0
        for i in range(start, stop):
            spare_keys[i], spare_order[i] = keys[i], order[i]
            ends[np.uint32((keys[i] - low) * scale)] += 1
        at = stack[depth]
        for bucket in range(buckets):
            count = ends[bucket]
            ends[bucket] = at
            if count > _SHORT:
                stack[depth], stack[depth + 1] = at, at + count
                depth += 2
            at += count
        for i in range(start, stop):
            bucket = np.uint32((spare_keys[i] - low) * scale)
            to = np.uint64(ends[bucket])
            keys[to], order[to] = spare_keys[i], spare_order[i]
            ends[bucket] += 1
    for i in range(1, size):
        key = keys[i]
        if key < keys[i - 1]:
            origin, to = order[i], i
            while to > 0 and keys[to - 1] > key:
                keys[to], order[to] = keys[to - 1], order[to - 1]
                to -= 1
            keys[to], order[to] = key, origin
