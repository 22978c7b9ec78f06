"""Falling cubic splines through a few knots, which continue as straight lines."""

from scsign._kernels.jit import kernel
from scsign._types import Floats, Ints

AT, VALUE, SLOPE = range(3)
MAX_KNOTS = 20
REACH = 16.0  # in natural logs; a curve that has come this far stays level


@kernel
def set_slopes(curve: Floats, size: int) -> None:
    """Weighted harmonic means of the secants, which keep the spline monotone (Fritsch and Butland 1984)."""
    last_width = last_secant = 0.0
    for at in range(size - 1):
        width = curve[AT, at + 1] - curve[AT, at]
        secant = (curve[VALUE, at + 1] - curve[VALUE, at]) / width
        curve[SLOPE, at] = secant if at == 0 else 0.0
        if secant < 0 and last_secant < 0:
            before, after = 2 * width + last_width, width + 2 * last_width
            curve[SLOPE, at] = (before + after) / (before / last_secant + after / secant)
        last_width, last_secant = width, secant
    curve[SLOPE, size - 1] = last_secant if curve[AT, size - 1] < REACH else 0.0
    if curve[AT, 0] <= -REACH:
        curve[SLOPE, 0] = 0.0


@kernel
def set_all_slopes(knots: Floats, sizes: Ints) -> None:
    """The same for each spline."""
    for feature in range(len(sizes)):
        set_slopes(knots[feature], sizes[feature])


@kernel
def evaluate(curve: Floats, size: int, points: Floats, origin: float, smooth: bool, out: Floats) -> None:
    """The spline at `origin` plus each of the ascending points. If not `smooth`, straight lines join the knots."""
    index, count = 0, len(points)
    while index < count and origin + points[index] <= curve[AT, 0]:
        out[index] = curve[VALUE, 0] + curve[SLOPE, 0] * (origin + points[index] - curve[AT, 0])
        index += 1
    for at in range(size - 1):
        if index < count and origin + points[index] <= curve[AT, at + 1]:
            per_width, left = 1.0 / (curve[AT, at + 1] - curve[AT, at]), curve[SLOPE, at]
            secant = (curve[VALUE, at + 1] - curve[VALUE, at]) * per_width
            bend = (left + curve[SLOPE, at + 1] - 2 * secant) * per_width
            square, cube = (secant - left) * per_width - bend, bend * per_width
            if not smooth:
                left, square, cube = secant, 0.0, 0.0
            while index < count and origin + points[index] <= curve[AT, at + 1]:
                step = origin + points[index] - curve[AT, at]
                out[index] = curve[VALUE, at] + step * (left + step * (square + step * cube))
                index += 1
    end = size - 1
    for rest in range(index, count):
        out[rest] = curve[VALUE, end] + curve[SLOPE, end] * (origin + points[rest] - curve[AT, end])


@kernel
def evaluate_all(knots: Floats, sizes: Ints, points: Floats, out: Floats) -> None:
    """A row of `out` for each spline."""
    for feature in range(len(sizes)):
        evaluate(knots[feature], sizes[feature], points, 0.0, True, out[feature])
