"""What each pair of samples has in common, in expectation over the thinning."""

import numpy as np

from scsign._kernels.jit import kernel
from scsign._kernels.sorting import sort, sort_key
from scsign._kernels.thinning import thin
from scsign._types import Floats, Ints

TILE = 128  # samples, whose sums with all others stay in cache


@kernel
def thinned_points(
    starts: Ints,
    rows: Ints,
    reads: Floats,
    worth: Floats,
    keep: Floats,
    floors: Ints,
    binary: bool,
    floats: Floats,
    integers: Ints,
    ends: Ints,
    owners: Ints,
    outcomes: Floats,
) -> None:
    """For each column of a CSC block, list the outcomes of `thin` for all its cells, from the largest to the least.

    A column's stop at its entry of `ends`. Each has its row in `owners`, and in `outcomes` its chance and its value:
    the reads times the cell's `worth`, or 1 if `binary`. `floats` and `integers` are room.
    """
    points, masses = floats[0], floats[1]
    keys, order, sources, work = integers[0], integers[1], integers[2], integers[3:]
    at = 0
    for feature in range(len(ends)):
        size = 0
        for cell in range(starts[feature], starts[feature + 1]):
            end = thin(reads[cell], keep[rows[cell]], floors[feature], points, masses, size)
            for point in range(size, end):
                points[point] = 1.0 if binary else points[point] * worth[cell]
                keys[point], sources[point] = -sort_key(points[point]), rows[cell]
            size = end
        sort(keys, order, size, work)
        for point in order[:size]:
            owners[at], outcomes[0, at], outcomes[1, at] = sources[point], masses[point], points[point]
            at += 1
        ends[feature] = at


@kernel
def add_minima(ends: Ints, owners: Ints, outcomes: Floats, above: Floats, out: Floats) -> None:
    """Add to `out[j // TILE, i, j % TILE]` the value of sample i, times the chance that it is less than that of j.

    With its transpose, that is the expected minimum of the two, summed over features. `above` is room for one tile.
    """
    for tile in range(len(out)):
        start = 0
        for end in ends:
            for column in range(TILE):
                above[column] = 0.0
            for point in range(np.uint64(start), np.uint64(end)):
                owner, weight = np.uint64(owners[point]), outcomes[0, point] * outcomes[1, point]
                for column in range(TILE):
                    out[tile, owner, column] += weight * above[column]
                if owners[point] // TILE == tile:
                    above[owners[point] % TILE] += outcomes[0, point]
            start = end
