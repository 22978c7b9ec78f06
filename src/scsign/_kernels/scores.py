"""Ranks, signs and presence of a feature's ratios to the frame, in expectation over the thinning."""

import numpy as np

from scsign._kernels.jit import kernel
from scsign._kernels.sorting import sort, sort_key
from scsign._kernels.thinning import thin
from scsign._types import Floats, Ints

# The rows of `cells`, which has a column for each non-zero value of one feature.
READS, KEEP, WEIGHT, PER_DEPTH, RISE, SQUARE = range(6)
CELL_ROWS = 6
RANKS, SIGNS, PRESENCE = range(3)


@kernel
def expected_scores(
    starts: Ints,
    rows: Ints,
    values: Floats,
    keep: Floats,
    weight: Floats,
    offsets: Floats,
    floors: Ints,
    per_depth: Floats,
    kind: int,
    cells: Floats,
    floats: Floats,
    integers: Ints,
    out: Floats,
    spreads: Floats,
) -> None:
    """For each column of a CSC block, write a row of `out` with a score for each sample, and its `score_spreads`.

    `offsets` is empty, or has a row for each feature with each sample's further chance to keep a read.
    """
    n = out.shape[1]
    total_weight = lost = 0.0
    for feature in range(out.shape[0]):
        if feature == 0 or len(offsets):
            total_weight = lost = 0.0
            for row in range(n):
                further = offsets[feature, row] if len(offsets) else 1.0
                total_weight, lost = total_weight + weight[row] / further, lost + 1.0 - keep[row] * further
        start, count = np.uint64(starts[feature]), np.uint64(starts[feature + 1] - starts[feature])
        for cell in range(count):
            row = np.uint32(rows[start + cell])
            further = offsets[feature, row] if len(offsets) else 1.0
            cells[READS, cell], cells[PER_DEPTH, cell] = values[start + cell], per_depth[row]
            cells[KEEP, cell], cells[WEIGHT, cell] = keep[row] * further, weight[row] / further
        zero_score, mean = score_cells(cells, count, n, floors[feature], kind, floats, integers)
        for row in range(n):
            out[feature, row] = zero_score
        for cell in range(count):
            out[feature, np.uint32(rows[start + cell])] += cells[RISE, cell]
        found = score_spreads(cells, count, n, mean, total_weight, lost)
        spreads[0, feature], spreads[1, feature], spreads[2, feature] = found


@kernel
def score_cells(
    cells: Floats, count: int, n: int, floor: int, kind: int, floats: Floats, integers: Ints
) -> tuple[float, float]:
    """Return the score of a zero and the mean rise above it, and write each cell's expected `RISE` and its `SQUARE`.

    A cell's ratio is its `READS`, thinned by `KEEP` (see `thin`), times `PER_DEPTH`. Its score is its midrank among
    `n` samples on a scale from -1/2 to 1/2, the chance that it lies above the median, or the chance that it is not
    zero, by `kind`. Zeros form one tied block, so only the other values are sorted. `floats` and `integers` are room.
    """
    points, masses = floats[0], floats[1]
    keys, order, owners, work = integers[0], integers[1], integers[2], integers[3:]
    size = 0
    positive = negative = 0.0
    for cell in range(count):
        reads = cells[READS, cell]
        if cells[KEEP, cell] < 1.0 or floor > 1:
            end = thin(reads, cells[KEEP, cell], floor, points, masses, size)
        else:
            points[size], masses[size], end = reads, 1.0, size + 1
        for point in range(np.uint64(size), np.uint64(end)):
            keys[point], owners[point] = sort_key(points[point] * cells[PER_DEPTH, cell]), cell
            positive += masses[point]
        negative += reads < 0
        cells[RISE, cell], cells[SQUARE, cell], size = 0.0, 0.0, end
    if kind == PRESENCE:
        for point in range(size):
            cells[RISE, owners[point]] += masses[point]
            cells[SQUARE, owners[point]] += masses[point]
        return 0.0, positive / n
    zeros, signs = n - positive, kind == SIGNS
    sort(keys, order, size, work)

    zero_score = (negative + 0.5 * zeros) / n - 0.5
    if signs:
        zero_score = 0.0 if negative == 0 else _share_above(negative, zeros, n)
    first, below, total, per_sample = 0, 0.0, 0.0, 1.0 / n
    while first < size:
        last, mass = first + 1, masses[np.uint64(order[first])]
        while last < size and keys[last] <= keys[first] + 1:  # rounding may part a tie by one step
            mass += masses[np.uint64(order[last])]
            last += 1
        under = below + zeros if keys[first] >= 0 else below
        rise = (_share_above(under, mass, n) if signs else (under + 0.5 * mass) * per_sample - 0.5) - zero_score
        for at in range(np.uint64(first), np.uint64(last)):
            point = np.uint64(order[at])
            owner = np.uint64(owners[point])
            cells[RISE, owner] += masses[point] * rise
            cells[SQUARE, owner] += masses[point] * rise * rise
        first, below, total = last, below + mass, total + mass * rise
    return zero_score, total * per_sample


@kernel
def score_spreads(
    cells: Floats, count: int, n: int, mean: float, total_weight: float, lost: float
) -> tuple[float, float, float]:
    """The `counting`, `null_variance` and `pooled_variance` of `Scores`.

    They follow from the mean square that scores from one random thinning would have, summed over samples with the
    weights 1, `WEIGHT` and 1 - `KEEP`. The last two add up to `total_weight` and `lost`.
    """
    plain, deep, thinned, noise = n * mean * mean, total_weight * mean * mean, lost * mean * mean, 0.0
    for cell in range(count):
        square = cells[SQUARE, cell] - 2.0 * mean * cells[RISE, cell]
        plain += square
        deep += square * cells[WEIGHT, cell]
        thinned += square * (1.0 - cells[KEEP, cell])
        noise += cells[SQUARE, cell] - cells[RISE, cell] * cells[RISE, cell]
    counting = min(1.0, max(0.0, (noise + 1e-12) / (max(thinned, 0.0) + 1e-12)))
    return counting, (1.0 - counting) * plain / n + counting * deep / total_weight, (plain - noise) / n


@kernel
def _share_above(under: float, mass: float, n: int) -> float:
    """How much of a tied block lies above the median."""
    return min(1.0, max(0.0, (under + mass - 0.5 * n) / max(mass, 1e-12)))
