"""A few cells that stand for a table: one non-zero cell of each feature, and each sample's largest."""

import numpy as np
from scipy.sparse import csc_array

from scsign._types import Floats, Ints

Cells = tuple[Ints, Ints, Floats]
"""Rows, columns and values."""


class CellPicker:
    """Is shown what `candidates` finds in each block of features, in order."""

    def __init__(self, n_samples: int) -> None:
        self._largest, self._owner = np.zeros(n_samples), np.zeros(n_samples, dtype=int)
        self._parts: list[Cells] = []

    def add(self, start: int, found: tuple[Cells, tuple[Floats, Ints]]) -> None:
        (rows, columns, values), (most, where) = found
        self._parts.append((rows, start + columns, values))
        self._owner = np.where(most > self._largest, start + where, self._owner)
        self._largest = np.fmax(most, self._largest)

    def picked(self) -> Cells:
        filled = np.flatnonzero(self._largest)
        largest = filled, self._owner[filled], self._largest[filled]
        rows, columns, values = map(np.concatenate, zip(*self._parts, largest, strict=True))
        return rows, columns, values


def candidates(block: csc_array) -> tuple[Cells, tuple[Floats, Ints]]:
    """A block's cell of each feature, and the value and column of each sample's largest."""
    return _one_of_each_feature(block), _largest_of_each_sample(block)


def _one_of_each_feature(block: csc_array) -> Cells:
    sizes = np.diff(block.indptr)
    columns = np.flatnonzero(sizes)
    cells = block.indptr[columns] + columns * 7919 % sizes[columns]  # a prime, to spread them over the samples
    return block.indices[cells], columns, block.data[cells]


def _largest_of_each_sample(block: csc_array) -> tuple[Floats, Ints]:
    most, where = np.zeros(block.shape[0]), np.zeros(block.shape[0], dtype=int)
    np.fmax.at(most, block.indices, block.data)
    tops = np.flatnonzero(block.data == most[block.indices])
    where[block.indices[tops]] = np.searchsorted(block.indptr, tops, side="right") - 1
    return most, where
