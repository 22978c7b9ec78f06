"""A feature's score statistic as a function of a log shift between the groups, traced with a few knots."""

import math
from typing import NamedTuple

import numpy as np

from scsign._kernels.jit import kernel
from scsign._kernels.scores import KEEP, PER_DEPTH, READS, RISE, SAY, SQUARE, score_cells, score_spreads
from scsign._kernels.splines import AT, MAX_KNOTS, REACH, VALUE, set_slopes
from scsign._types import Floats, Ints

_FAR_ENOUGH = 2.2  # past both bounds of an interval; a straight line continues from there
_AIM = 2.6
_SHORT_STEP = 1.6
_LONG_STEP = 3.1
_STRAIGHT = 0.15  # times the root of a feature's samples: a change in z over which the curve hardly bends
_SLACK = 1.15  # how far a step may overshoot before a knot goes in between
_GROWTH = 4.0
_FLAT = 1e-12

# The columns of `Problem.samples`. Three are pairs, for the two ends of the exposure: see `Peers`.
PER_UNIT, POSITION, SHALLOWEST, PEERS, PER_MATCHED = 0, 1, 2, 4, 6
MAIN_EFFECTS = 8  # two more, in an interaction
# The rows of `Problem.sums`: a grid of shifts, and at each some sums over all samples.
SHIFT, LOST, WEIGHTED_LOST, LOG_SAY = range(4)


class Problem(NamedTuple):
    """What all features of a comparison share."""

    samples: Floats
    low: float
    high: float
    """The ends of `POSITION`. A sample is thinned to match whichever is shallower."""
    sums: Floats
    weights: Floats
    """Samples by the tested direction and the basis of the adjustment."""
    unit_starts: Ints
    unit_rows: Ints
    unit_weights: Floats
    """`Units.weights` as CSC; empty if every sample is its own row."""
    df: float
    weight: float
    """The sum of squares of the first column of `weights`."""
    spread: float
    """The standard deviation of `POSITION`."""
    largest_z: float
    enough: float
    """If finite, curves are traced only towards their root and no further than this, which serves for a p-value."""
    counted: bool
    """Whether values are thinned as reads. If not they are scaled, and fall to zero below the least that was seen."""
    kind: int
    """Of score."""


class Work(NamedTuple):
    """Room for one feature at a time."""

    cells: Floats
    floats: Floats
    integers: Ints
    owners: Ints
    along: Floats
    rows: Floats
    effects: Floats
    """Empty, or its row of `Undone.effects`."""


@kernel
def trace_curves(
    starts: Ints,
    rows: Ints,
    values: Floats,
    floor: int,
    problem: Problem,
    work: Work,
    effects: Floats,
    anchors: Floats,
    knots: Floats,
    sizes: Ints,
) -> None:
    """Write a falling spline for each column of a CSC block.

    `anchors` holds the full test's z at no shift and the standard deviation of its score, or NaN. The curve then passes
    through that z, and is flatter where the full test found more variance.
    """
    for feature in range(len(sizes)):
        own = slice(starts[feature], starts[feature + 1])
        samples, amounts, curve = rows[own], values[own], knots[feature]
        for at in range(len(work.effects)):
            work.effects[at] = effects[feature, at]
        least, first_step = _scales(samples, amounts, problem)
        plain, deviation = _statistic(0.0, samples, amounts, least, floor, problem, work)
        start, scale = min(problem.largest_z, max(-problem.largest_z, plain)), 1.0
        if not math.isnan(anchors[0, feature]):
            start, scale = anchors[0, feature], min(1.0, deviation / anchors[1, feature])
        curve[AT, 0], curve[VALUE, 0], size = 0.0, start, 1
        # The curve's shape matters to the shift, and to the p-value of what may be a hit. The others take long steps.
        step = _LONG_STEP if abs(anchors[0, feature]) < _FAR_ENOUGH else _SHORT_STEP
        step = max(step, _STRAIGHT * math.sqrt(len(samples)))
        # In a small study z soon levels off, below the root of its degrees of freedom.
        stride = min(step, max(1.0, 0.5 * math.sqrt(problem.df)))
        while size < MAX_KNOTS:
            place, shift = _next_knot(curve, size, 1 if start > 0 else -1, first_step, stride)
            traced = curve[AT, size - 1] - curve[AT, 0]
            needless = (shift > 0) != (start > 0) or abs(shift) > traced >= problem.enough
            if place < 0 or (needless and math.isfinite(problem.enough)):
                break
            fall = curve[VALUE, 0] - curve[VALUE, size - 1]
            if stride > _LONG_STEP and size == 2 and shift * start < 0 and 0 < fall < _SLACK * stride:
                # With this many samples the curve is straight, so the side of the root tells of the other.
                z = start - shift * fall / (curve[AT, 1] - curve[AT, 0])
            else:
                z = _statistic(shift, samples, amounts, least, floor, problem, work)[0]
                # What else the full test adds, for covariates and for the tail's shape, fades towards the root.
                z = scale * z + (start - scale * plain) * min(1.0, (1.0 + z * z) / (1.0 + plain * plain)) ** 1.5
            for at in range(size, place, -1):
                curve[AT, at], curve[VALUE, at] = curve[AT, at - 1], curve[VALUE, at - 1]
            curve[AT, place], curve[VALUE, place] = shift, min(problem.largest_z, max(-problem.largest_z, z))
            size += 1
            _make_falling(curve, size)
        set_slopes(curve, size)
        sizes[feature] = size


@kernel
def fill_sums(samples: Floats, weights: Floats, low: float, high: float, sums: Floats) -> None:
    """Complete `Problem.sums` from its row of shifts. The other arguments are the fields of that name."""
    for at in range(sums.shape[1]):
        shift = sums[SHIFT, at]
        at_low, at_high = math.exp(shift * low), math.exp(shift * high)
        lost, weighted_lost, total_say = _summed_matching(samples, weights, shift, False, 0.0, 0.0, at_low, at_high)
        sums[LOST, at], sums[WEIGHTED_LOST, at], sums[LOG_SAY, at] = lost, weighted_lost, math.log(total_say)


@kernel
def _scales(samples: Ints, amounts: Floats, problem: Problem) -> tuple[float, float]:
    """The least value that stays above zero, and a guess at the shift that moves z by `_AIM`."""
    least, total, squares, count = math.inf, 0.0, 0.0, max(len(samples), 1)
    for cell in range(len(samples)):
        row = np.uint32(samples[cell])
        log = math.log(amounts[cell] * problem.samples[row, PER_UNIT] * _per_depth(problem, row))
        least, total, squares = min(least, amounts[cell]), total + log, squares + log * log
    absent = 1.0 - count / len(problem.samples)
    variance = max(squares / count - (total / count) ** 2, 0.0) + absent + 1e-4
    return least if absent > 0 else 0.0, 1.3 * _AIM * math.sqrt(variance / count) / problem.spread


@kernel
def _per_depth(problem: Problem, row: int) -> float:
    return max(problem.samples[row, PER_MATCHED], problem.samples[row, PER_MATCHED + 1])


@kernel
def _next_knot(curve: Floats, size: int, first_side: int, first_step: float, stride: float) -> tuple[int, float]:
    """Where in the order the next knot goes, or -1, and its shift: outwards to each side, and then into wide gaps."""
    for side in (first_side, -first_side):
        end = size - 1 if side > 0 else 0
        at, z = side * curve[AT, end], side * curve[VALUE, end]
        if z > -_FAR_ENOUGH and at < REACH:
            drop = max(z - 2 * _AIM, min(z + _AIM, stride))
            step = first_step * min(drop, stride) / _AIM
            if at > 0:
                last = at - side * curve[AT, end - side]
                fall = side * curve[VALUE, end - side] - z
                step = last * drop / max(fall, drop / _GROWTH)
            return end + (side > 0), side * min(at + step, REACH)
    place, widest = -1, _SLACK * stride
    for at in range(1, size):
        above, below = curve[VALUE, at - 1], curve[VALUE, at]
        if above - below > widest and above > -_FAR_ENOUGH and below < _FAR_ENOUGH:
            place, widest = at, above - below
    if place < 0:
        return -1, 0.0
    above, below = curve[VALUE, place - 1], curve[VALUE, place]
    middle = 0.5 * (min(above, 2 * _AIM) + max(below, -2 * _AIM))
    share = min(0.8, max(0.2, (above - middle) / widest))
    return place, curve[AT, place - 1] + share * (curve[AT, place] - curve[AT, place - 1])


@kernel
def _make_falling(curve: Floats, size: int) -> None:
    """Far out, thinning leaves no reads and z returns to zero. That is no evidence, so the curve keeps its extreme."""
    for at in range(1, size):
        if curve[AT, at] > 0:
            curve[VALUE, at] = min(curve[VALUE, at], curve[VALUE, at - 1])
    for at in range(size - 2, -1, -1):
        if curve[AT, at] < 0:
            curve[VALUE, at] = max(curve[VALUE, at], curve[VALUE, at + 1])


@kernel
def _statistic(
    shift: float, samples: Ints, amounts: Floats, least: float, floor: int, problem: Problem, work: Work
) -> tuple[float, float]:
    """The score over its standard deviation, and that deviation, from the non-zero values alone.

    The variance is the pooled one of `ScoreTest`, with `Scores.missed_variance`.
    """
    table, cells, owners, along = problem.samples, work.cells, work.owners, work.along
    n, count = len(table), np.uint64(0)
    first = second = 0.0
    aligned = len(work.effects) > 0
    if aligned:
        first, second = work.effects[0] + shift * work.effects[2], work.effects[1] + shift * work.effects[3]
    # Each end of a product has two corners, of which the lower counts.
    at_low = math.exp(shift * problem.low - 0.5 * abs(first - second))
    at_high = math.exp(shift * problem.high - 0.5 * abs(first + second))
    tilt = math.sqrt(at_high / at_low)
    for cell in range(len(samples)):
        row = np.uint32(samples[cell])
        own = first * table[row, MAIN_EFFECTS] + second * table[row, MAIN_EFFECTS + 1] if aligned else 0.0
        keep, say = _matching(table, row, shift, own, at_low, at_high)
        per_depth = max(table[row, PER_MATCHED] * tilt, table[row, PER_MATCHED + 1] / tilt)  # up to a common factor
        if keep > 1.0 + _FLAT:  # a corner of an interaction that no sample is in
            per_depth *= keep
        reads, keep = amounts[cell] * table[row, PER_UNIT], keep if keep < 1.0 - _FLAT else 1.0
        if not problem.counted:
            reads, keep, per_depth = reads * keep, 1.0, 1.0
        if problem.counted or reads >= least:
            cells[READS, count], cells[KEEP, count], cells[PER_DEPTH, count] = reads, keep, per_depth
            cells[SAY, count], owners[count] = say, row
            count += np.uint64(1)
    mean = score_cells(cells, count, n, floor, problem.kind, work.floats, work.integers)[1]

    # A zero's score is common to all samples, so the intercept takes it.
    squares = noise = 0.0
    for column in range(len(along)):
        along[column] = 0.0
    for cell in range(count):
        squares += cells[RISE, cell] ** 2
        noise += (cells[SQUARE, cell] - cells[RISE, cell] ** 2) * problem.weights[np.uint32(owners[cell]), 0] ** 2
        for column in range(len(along)):
            along[column] += cells[RISE, cell] * problem.weights[np.uint32(owners[cell]), column]
    if len(problem.unit_rows):
        squares = _squares_by_unit(count, problem, work)
    for column in range(1, len(along)):
        squares -= along[column] ** 2

    if aligned:
        sums = _summed_matching(table, problem.weights, shift, aligned, first, second, at_low, at_high)
    else:
        sums = _sums_at(problem.sums, shift)
    lost, weighted_lost, total_say = sums
    counting, null_variance, pooled = score_spreads(cells, count, n, mean, total_say, lost)
    missed = null_variance * (problem.weight - counting * weighted_lost) - pooled * problem.weight
    variance = squares / problem.df + (max(missed, 0.0) if problem.counted else 0.0)
    # The samples that kept their reads have the counting noise that the thinned ones show, even where the units' rows
    # do not: otherwise a few pairs would stay as sure of a difference however little of it was left.
    variance = max(variance, noise * min(1.0, (problem.weight - weighted_lost) / max(weighted_lost, _FLAT)))
    deviation = math.sqrt(max(variance, _FLAT))
    return along[0] / deviation if variance > _FLAT else 0.0, deviation


@kernel
def _matching(table: Floats, row: int, shift: float, own: float, at_low: float, at_high: float) -> tuple[float, float]:
    """A sample's `Peers.keep` and `Peers.say` at a shift, given its `own` main effects."""
    per_own = math.exp(-own - shift * table[row, POSITION])
    keep = per_own * min(table[row, SHALLOWEST] * at_low, table[row, SHALLOWEST + 1] * at_high)
    return keep, 1.0 / (per_own * (table[row, PEERS] * at_low + table[row, PEERS + 1] * at_high))


@kernel
def _summed_matching(
    table: Floats,
    weights: Floats,
    shift: float,
    aligned: bool,
    first: float,
    second: float,
    at_low: float,
    at_high: float,
) -> tuple[float, float, float]:
    """Over all samples: the share of reads that is lost, the same by the squared tested direction, and the say."""
    lost = weighted_lost = total_say = 0.0
    for row in range(len(table)):
        own = first * table[row, MAIN_EFFECTS] + second * table[row, MAIN_EFFECTS + 1] if aligned else 0.0
        keep, say = _matching(table, np.uint32(row), shift, own, at_low, at_high)
        lost, total_say = lost + max(1.0 - keep, 0.0), total_say + say
        weighted_lost += max(1.0 - keep, 0.0) * weights[row, 0] ** 2
    return lost, weighted_lost, total_say


@kernel
def _squares_by_unit(count: int, problem: Problem, work: Work) -> float:
    rows, squares = work.rows, 0.0
    for cell in range(count):
        sample = work.owners[cell]
        for at in range(problem.unit_starts[sample], problem.unit_starts[sample + 1]):
            rows[problem.unit_rows[at]] += problem.unit_weights[at] * work.cells[RISE, cell]
    for row in range(len(rows)):
        squares += rows[row] ** 2
        rows[row] = 0.0
    return squares


@kernel
def _sums_at(sums: Floats, shift: float) -> tuple[float, float, float]:
    at = 1
    while at < sums.shape[1] - 1 and sums[SHIFT, at] < shift:
        at += 1
    share = (sums[SHIFT, at] - shift) / (sums[SHIFT, at] - sums[SHIFT, at - 1])
    return (
        sums[LOST, at] + share * (sums[LOST, at - 1] - sums[LOST, at]),
        sums[WEIGHTED_LOST, at] + share * (sums[WEIGHTED_LOST, at - 1] - sums[WEIGHTED_LOST, at]),
        math.exp(sums[LOG_SAY, at] + share * (sums[LOG_SAY, at - 1] - sums[LOG_SAY, at])),
    )
