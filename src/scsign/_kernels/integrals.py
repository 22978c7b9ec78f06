"""Tail areas and fold changes of traced statistics, averaged over an uncertain shift.

The shift takes the ascending values `offsets` with the chances `weights`. `z` is room for a value at each.
"""

import math

import numpy as np

from scsign._kernels.jit import kernel
from scsign._kernels.splines import AT, REACH, VALUE, evaluate
from scsign._types import Floats, Ints

Z_95 = 1.959963984540054
TABLE_REACH = 8.0  # tables hold a function of z at even steps, over plus and minus this
_UNDERFLOW = 30.0
_TOLERANCE = 0.01  # in log odds of a tail area, and so a few thousandths of a standard error
_AS_GOOD = 0.6745  # a fit this near the best is as likely as not to arise by chance
_MAX_STEPS = 40


@kernel
def sum_agreement(
    knots: Floats, sizes: Ints, weights: Floats, edges: Floats, changed: float, tables: Floats, z: Floats, out: Floats
) -> None:
    """Add up, for each cell between `edges`, how far the features agree with that shift, lie above it and lie below.

    A feature agrees by the log of 1 plus its confidence density over `changed`. `tables` holds the normal distribution
    function and the lean of a statistic to its side.
    """
    normal, leans = tables[0], tables[1]
    for feature in range(len(sizes)):
        # A spline is flatter at a knot than beside it, and all have one at 0, which would dent the sum there.
        evaluate(knots[feature], sizes[feature], edges, 0.0, False, z)
        weight, last = weights[feature], _look_up(normal, z[0])
        for cell in range(len(edges) - 1):
            chance, lean = _look_up(normal, z[cell + 1]), _look_up(leans, 0.5 * (z[cell] + z[cell + 1]))
            odds = max(last - chance, 0.0) / (changed * (edges[cell + 1] - edges[cell]))
            out[0, cell] += weight * (math.log(1.0 + odds) if odds > 1e-3 else odds)
            out[1, cell] += weight * max(lean, 0.0)
            out[2, cell] += weight * max(-lean, 0.0)
            last = chance


@kernel
def mean_tails(
    knots: Floats, sizes: Ints, sides: Floats, offsets: Floats, weights: Floats, z: Floats, out: Floats
) -> None:
    """Write the log of the mean tail area beyond z on each feature's side, and how much the shift widens z."""
    for feature in range(len(sizes)):
        evaluate(knots[feature], sizes[feature], offsets[:1], -offsets[0], True, z)
        side, start = sides[feature], z[0]
        evaluate(knots[feature], sizes[feature], offsets, 0.0, True, z)
        least, tail, overlap = min(side * z[0], side * z[-1]), 0.0, 0.0
        for at in range(len(z)):
            overlap += weights[at] * math.exp(-0.5 * (z[at] - start) ** 2)
            if least < _UNDERFLOW:
                tail += weights[at] * 0.5 * math.erfc(side * z[at] * math.sqrt(0.5))
            else:
                tail += weights[at] * math.exp(0.5 * (least**2 - z[at] ** 2)) / (abs(z[at]) * math.sqrt(2 * math.pi))
        out[0, feature] = math.log(tail) - (0.0 if least < _UNDERFLOW else 0.5 * least**2)
        out[1, feature] = 1.0 / overlap


@kernel
def fold_changes(
    knots: Floats,
    sizes: Ints,
    statistics: Floats,
    offsets: Floats,
    weights: Floats,
    normal: Floats,
    z: Floats,
    out: Floats,
) -> None:
    """Write the changes at which the test's statistic would be 0, 1.96 and -1.96: the estimate and its bounds.

    If the statistic hardly gets past 0, as when one group lacks the feature, no change fits best. The estimate is then
    the least that fits about as well as any.
    """
    for feature in range(len(sizes)):
        curve, size, statistic = knots[feature], sizes[feature], statistics[feature]
        side = 1.0 if statistic > 0 else -1.0
        best = side * curve[VALUE, size - 1 if side > 0 else 0]
        aim = side * max(0.0, best + min(_AS_GOOD, 0.5 * (side * statistic - best)))
        for row, target in enumerate((aim, Z_95, -Z_95)):
            out[row, feature] = _solve(curve, size, statistic, target, offsets, weights, normal, z)
        low, high = min(out[1, feature], REACH), max(out[2, feature], -REACH)
        estimate = out[0, feature] if math.isfinite(out[0, feature]) and side * out[0, feature] >= 0 else 0.0
        out[0, feature], out[1, feature], out[2, feature] = min(high, max(low, estimate)), low, high


@kernel
def _solve(
    curve: Floats,
    size: int,
    statistic: float,
    target: float,
    offsets: Floats,
    weights: Floats,
    normal: Floats,
    z: Floats,
) -> float:
    """The secant method, inside a bracket that starts at no change, so that a bound's sign agrees with the test."""
    if statistic == target:
        return 0.0
    side = 1.0 if statistic > target else -1.0
    guess = side * _crossing(curve, size, target, side)
    if math.isinf(guess):
        return side * math.inf
    goal = _log_odds(_look_up(normal, target))
    near, far = 0.0, math.inf
    last, last_gap = 0.0, side * (_log_odds(_look_up(normal, statistic)) - goal)
    at = max(guess, 1e-3 * (curve[AT, size - 1] - curve[AT, 0]))
    for _ in range(_MAX_STEPS):
        evaluate(curve, size, offsets, side * at, True, z)
        chance = 0.0
        for index in range(len(z)):
            chance += weights[index] * _look_up(normal, z[index])
        gap = side * (_log_odds(chance) - goal)
        near, far = (at, far) if gap > 0 else (near, at)
        if near >= 2 * REACH:
            return side * math.inf
        following = at - gap * (at - last) / (gap - last_gap)
        inside = near < following < min(far, 4 * at + 1)
        if abs(gap) < _TOLERANCE:
            return side * (following if inside else at)
        last, last_gap, at = at, gap, following if inside else 0.5 * (near + min(far, 7 * at))
    return side * at


@kernel
def _crossing(curve: Floats, size: int, target: float, side: float) -> float:
    """Roughly where the curve meets the target, or infinity if it ends short of it on this side."""
    if side * (curve[VALUE, size - 1 if side > 0 else 0] - target) >= 0:
        return side * math.inf
    for at in range(1, size):
        above, below = curve[VALUE, at - 1], curve[VALUE, at]
        if above >= target > below:
            return curve[AT, at - 1] + (curve[AT, at] - curve[AT, at - 1]) * (above - target) / (above - below)
    return 0.0


@kernel
def _look_up(table: Floats, z: float) -> float:
    place = (min(max(z, -TABLE_REACH), TABLE_REACH - 1e-9) + TABLE_REACH) * ((len(table) - 1) / (2 * TABLE_REACH))
    index = np.uint32(place)
    return table[index] + (place - index) * (table[index + np.uint32(1)] - table[index])


@kernel
def _log_odds(chance: float) -> float:
    chance = min(max(chance, 1e-6), 1 - 1e-6)
    return math.log(chance / (1 - chance))
