"""Sums over each feature's residuals, in one pass while its row is in cache."""

from scsign._kernels.jit import kernel
from scsign._types import Floats


@kernel
def residual_moments(values: Floats, basis: Floats, weights: Floats, residuals: Floats, out: Floats) -> None:
    """For each row of `values`, take off its fit on the orthonormal rows of `basis`, and sum powers of what is left.

    The rows of `out` are the sums of: the residuals by `weights[0]` and by `weights[1]`, their squares plain and by
    `weights[2]`, their cubes by `weights[3]`, and their fourth powers. `residuals` is room for one row.
    """
    n = len(residuals)
    for feature in range(len(values)):
        row = values[feature]
        for i in range(n):
            residuals[i] = row[i]
        for column in range(len(basis)):
            along = 0.0
            for i in range(n):
                along += row[i] * basis[column, i]
            for i in range(n):
                residuals[i] -= along * basis[column, i]
        first = cross = second = weighted = third = fourth = 0.0
        for i in range(n):
            square = residuals[i] * residuals[i]
            first += residuals[i] * weights[0, i]
            cross += residuals[i] * weights[1, i]
            second += square
            weighted += square * weights[2, i]
            third += square * residuals[i] * weights[3, i]
            fourth += square * square
        out[0, feature], out[1, feature], out[2, feature] = first, cross, second
        out[3, feature], out[4, feature], out[5, feature] = weighted, third, fourth


@kernel
def curvature(ranks: Floats, out: Floats) -> None:
    """For each row: its squares, less the part of them that follows the row itself."""
    for feature in range(len(ranks)):
        row, second, third = ranks[feature], 0.0, 0.0
        for i in range(len(row)):
            second += row[i] * row[i]
            third += row[i] * row[i] * row[i]
        lean = third / max(second, 1e-14)
        for i in range(len(row)):
            out[feature, i] = row[i] * (row[i] - lean)
