"""Spans and residuals of a few columns."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from scsign._types import Flags, Floats, Ints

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


def stacked_bases(
    columns: Sequence[Floats], *, beyond: Floats | None = None, trace: float = 1e-7, scales: Sequence[Floats] = ()
) -> tuple[Floats, Floats]:
    """For many sets at once, from columns that are sets by rows: orthonormal ones, and the lengths they had left.

    The first are sets by columns by rows, and orthogonal to those `beyond`. A column of which no more than a `trace` of
    its scale is left becomes zero.
    """
    n_sets, n_rows = columns[0].shape
    basis, lengths = np.zeros((n_sets, len(columns), n_rows)), np.zeros((n_sets, len(columns)))
    for index, column in enumerate(columns):
        left = without(column if beyond is None else without(column, beyond), basis[:, :index])
        length = np.sqrt(np.vecdot(left, left))
        kept = length > trace * (scales[index] if scales else np.sqrt(np.vecdot(column, column)))
        basis[:, index], lengths[:, index] = left / np.where(kept, length, np.inf)[:, None], length * kept
    return basis, lengths


def without(rows: Floats, bases: Floats) -> Floats:
    """What each set's own basis leaves of its rows."""
    return rows - np.einsum("mc,mcr->mr", np.einsum("mcr,mr->mc", bases, rows), bases)


def count_by(flags: Flags, codes: Ints) -> Ints:
    """For each row of flags: how many are set among the columns that have each code."""
    n_codes = codes.max() + 1
    cells = n_codes * np.arange(len(flags))[:, None] + codes
    return np.bincount(cells[flags], minlength=len(flags) * n_codes).reshape(-1, n_codes)


def distinct_rows(matrix: Floats) -> tuple[Floats, Ints, Ints]:
    """The rows in order, each row's place among them, and their counts. `numpy.unique` is far slower along an axis."""
    order = np.lexsort(matrix.T[::-1])
    new = np.ones(len(matrix), dtype=bool)
    new[1:] = (matrix[order[1:]] != matrix[order[:-1]]).any(axis=1)
    places = np.empty(len(matrix), dtype=np.int64)
    places[order] = new.cumsum() - 1
    return matrix[order[new]], places, np.bincount(places)


def membership(units: Ints) -> csr_array:
    """Units by rows: 1 where a row belongs to a unit."""
    return csr_array((np.ones(len(units)), (units, np.arange(len(units)))))


def lies_within(inner: Ints, outer: Ints) -> bool:
    """Whether all rows with the same inner code, which may be -1, have the same outer one."""
    example = np.empty(inner.max(initial=0) + 2, dtype=outer.dtype)
    example[inner] = outer
    return bool((example[inner] == outer).all())


def unit_means(values: Floats, units: Ints) -> Floats:
    """For each row of a matrix, the mean over the rows of its unit."""
    sums = np.zeros((units.max() + 1, values.shape[1]))
    np.add.at(sums, units, values)
    return sums[units] / np.bincount(units)[units, None]


def differs(gaps: Floats, values: Floats) -> Flags:
    """Flag the gaps between values that are more than rounding."""
    return np.abs(gaps) > 1e-12 * np.abs(values).max(axis=0)


def deviations(values: Floats, units: Ints) -> Floats:
    """Each row less its unit's mean, and exactly 0 where that is rounding."""
    found = values - unit_means(values, units)
    return np.where(differs(found, values), found, 0.0)


def residualize(values: Floats, basis: Floats) -> Floats:
    """What an orthonormal basis leaves unexplained of each column."""
    return values - basis @ (basis.T @ values)
