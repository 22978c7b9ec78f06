"""The log of a winsorized mean, as pseudo-values for a linear model."""

import math

import numpy as np

from scsign._kernels.jit import kernel
from scsign._kernels.sorting import sort, sort_key
from scsign._types import Flags, Floats, Ints

TOP = 0.067
_ROUNDING = 1e-9


@kernel
def log_mean_pseudovalues(
    starts: Ints,
    rows: Ints,
    values: Floats,
    per_size: Floats,
    cells: Ints,
    weights: Floats,
    least: Floats,
    sums: Floats,
    integers: Ints,
    out: Floats,
    empty: Flags,
) -> None:
    """For each column of a CSC block, write each sample's cell's log mean plus that sample's influence on it.

    The mean is of `values * per_size`, with `weights` that sum to 1 in each of the `cells`. Its largest share `top` of
    the samples is given the mean of the next such share. A cell with no value gets `least`, by feature and cell, and is
    flagged as `empty`. `sums` has six rows of room for each cell, and `integers` is room for sorting.
    """
    top, above, upper, lower, mean, centre = sums[0], sums[1], sums[2], sums[3], sums[4], sums[5]
    keys, order = integers[0], integers[1]
    for feature in range(len(out)):
        start, count = np.uint64(starts[feature]), starts[feature + 1] - starts[feature]
        seen, amounts, pseudo = rows[start:], values[start:], out[feature]
        for cell in range(len(top)):
            top[cell] = above[cell] = upper[cell] = lower[cell] = centre[cell] = 0.0
        for at in range(count):
            row = np.uint32(seen[at])
            keys[at] = sort_key(amounts[at] * per_size[row])
            top[cells[row]] += weights[row]
        sort(keys, order, count, integers[2:])
        for cell in range(len(top)):
            # A share of all samples is right if zeros are missed reads, and a share of the carriers if they are real.
            empty[feature, cell], top[cell] = top[cell] == 0, min(TOP * math.sqrt(top[cell]), top[cell] / 3)
        for rank in range(count - 1, -1, -1):
            at = np.uint64(order[rank])
            row = np.uint32(seen[at])
            cell = cells[row]
            if above[cell] < 2 * top[cell] - _ROUNDING:
                lower[cell] = amounts[at] * per_size[row]
                if above[cell] < top[cell] - _ROUNDING:
                    upper[cell] = lower[cell]
                above[cell] += weights[row]
        for at in range(count):
            row = np.uint32(seen[at])
            cell, value = cells[row], amounts[at] * per_size[row]
            centre[cell] += weights[row] * (2 * min(value, upper[cell]) - min(value, lower[cell]))
        for cell in range(len(top)):
            mean[cell] = max(centre[cell] - 2 * top[cell] * (upper[cell] - lower[cell]), least[feature, cell])
            centre[cell] = math.log(mean[cell]) - centre[cell] / mean[cell]
        for row in range(len(pseudo)):
            pseudo[row] = centre[cells[row]]
        for at in range(count):
            row = np.uint32(seen[at])
            cell, value = cells[row], amounts[at] * per_size[row]
            pseudo[row] += (2 * min(value, upper[cell]) - min(value, lower[cell])) / mean[cell]
