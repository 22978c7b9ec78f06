"""Spans and residuals of a few columns."""

import numpy as np

from scsign._types import Flags, Floats

_COLLINEAR = 1e-9


def independent_columns(matrix: Floats, *, scale: Floats | None = None) -> Flags:
    """Flag each column that the columns before it do not explain, to within rounding of its `scale`."""
    scale = np.linalg.norm(matrix, axis=0) if scale is None else scale
    basis = np.zeros(matrix.shape[::-1])
    keep = np.zeros(matrix.shape[1], dtype=bool)
    for index, column in enumerate(matrix.T):
        for _ in range(2):  # the second pass removes what rounding left
            column = column - (basis[:index] @ column) @ basis[:index]
        length = np.linalg.norm(column)
        if length > _COLLINEAR * scale[index]:
            keep[index], basis[index] = True, column / length
    return keep


def orthonormal_basis(matrix: Floats) -> Floats:
    """Orthonormal columns with the same span."""
    return np.linalg.qr(matrix[:, independent_columns(matrix)])[0]


def residualize(values: Floats, basis: Floats) -> Floats:
    """What an orthonormal basis leaves unexplained of each column."""
    return values - basis @ (basis.T @ values)
