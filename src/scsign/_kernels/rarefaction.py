"""Richness and Shannon's index of a fixed number of reads, in expectation over their draw without replacement."""

import math

from scsign._kernels.jit import kernel
from scsign._types import Floats, Ints

_MANY = 30.0  # reads to expect, beyond which a series in the moments is exact to 1e-7 for each read
_NEGLIGIBLE = 1e-12


@kernel
def add_rarefied(
    starts: Ints, rows: Ints, reads: Floats, depths: Floats, depth: float, floors: Ints, out: Floats
) -> None:
    """Add each cell of a CSC block to its row's column of `out`: the chance that it is seen, E[k] and E[k ln k].

    k is its part of `depth` reads that are drawn from the row's `depths`, and counts as 0 under the column's floor.
    """
    for feature in range(len(floors)):
        floor = floors[feature]
        for cell in range(starts[feature], starts[feature + 1]):
            row, count = rows[cell], reads[cell]
            total = depths[row]
            mean, rest = count * depth / total, total - count
            if total <= depth or mean > _MANY + 3.0 * floor:
                seen, first = 1.0 * (count >= floor), min(mean, count) * (count >= floor)
                spread = max(rest * (total - depth), 0.0) / (total * max(total - 1.0, 1.0))  # variance over mean
                skew = (rest - count) * (total - 2.0 * depth) / (total * max(total - 2.0, 1.0))
                entropy = (
                    first * math.log(max(first, 1.0))
                    + spread / 2.0
                    + spread * (3.0 * spread - 2.0 * skew) / (12.0 * mean)
                )
            else:
                k = max(0.0, depth - rest)  # the least there can be, at which most factorials of its chance cancel
                one, other = (count, depth) if k else (rest, total - depth)
                above = math.lgamma(one + 1.0) + math.lgamma(other + 1.0)
                chance = math.exp(above - math.lgamma(abs(rest - depth) + 1.0) - math.lgamma(total + 1.0))
                seen = first = entropy = 0.0
                while k <= min(count, depth) and (k <= mean + 1.0 or chance > _NEGLIGIBLE):
                    if k >= floor:
                        seen, first, entropy = seen + chance, first + chance * k, entropy + chance * k * math.log(k)
                    chance *= (count - k) * (depth - k) / ((k + 1.0) * (rest - depth + k + 1.0))
                    k += 1.0
            out[0, row] += seen
            out[1, row] += first
            out[2, row] += entropy
