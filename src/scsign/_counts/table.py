"""A samples by features table that is read a few features at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csc_array, csr_array, hstack

from scsign._types import Flags, Floats, Ints


def columns_of(block: csc_array) -> Ints:
    """The column of each stored value, as `indices` has its row."""
    return np.repeat(np.arange(block.shape[1]), np.diff(block.indptr))


def rows_of(block: csc_array, rows: Ints) -> csc_array:
    """By ascending position."""
    return block if block.shape[0] == len(rows) else block[rows]


@dataclass(frozen=True)
class Table:
    """Some rows and columns of a matrix, wherever that matrix lives."""

    source: Callable[[Ints, Ints], csc_array]
    """Gives some rows and columns, by ascending position."""
    rows: Ints
    columns: Ints

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    def take(self, *, samples: Ints | Flags | None = None, features: Ints | Flags | None = None) -> "Table":
        """Narrow the table by flags or ascending positions, without reading it."""
        rows = self.rows if samples is None else self.rows[samples]
        return replace(self, rows=rows, columns=self.columns if features is None else self.columns[features])

    def mapped(self, function: Callable[[csc_array], csc_array]) -> "Table":
        """A table of `function` of each block, whose rows are numbered anew."""

        def source(rows: Ints, columns: Ints) -> csc_array:
            return rows_of(function(replace(self, columns=columns).read()), rows)

        return Table(source, np.arange(len(self.rows)), self.columns)

    def with_sums(self, members: csr_array, cells: int) -> "Table":
        """With its product by `members` as further columns, which are held in memory. Rows are numbered anew."""
        count, width = self.shape[1], self.block_width(cells)
        parts = zip(self.blocks(cells), range(0, count, width), strict=True)
        sums = csc_array(sum(block @ members[start : start + width] for block, start in parts))

        def source(rows: Ints, columns: Ints) -> csc_array:
            own, further = columns[columns < count], rows_of(sums[:, columns[columns >= count] - count], rows)
            return (
                hstack([self.take(samples=rows, features=own).read(), further], format="csc") if len(own) else further
            )

        return Table(source, np.arange(self.shape[0]), np.arange(count + members.shape[1]))

    def read(self) -> csc_array:
        """The values, in the one form that kernels are compiled for: sorted, float64, no stored zero."""
        block = csc_array(self.source(self.rows, self.columns), dtype=np.float64)
        block.sum_duplicates()
        if not block.data.all():
            block.eliminate_zeros()
        block.indices = block.indices.astype(np.int32, copy=False)
        block.indptr = block.indptr.astype(np.int32, copy=False)
        return block

    def blocks(self, cells: int) -> Iterator[csc_array]:
        """Read about that many cells at a time. Blocks depend on the table's shape alone."""
        width = self.block_width(cells)
        for start in range(0, self.shape[1], width):
            yield replace(self, columns=self.columns[start : start + width]).read()

    def block_width(self, cells: int) -> int:
        return max(4, cells // self.shape[0])

    def dense(self) -> Floats:
        """The values as an array. For a bounded set of features."""
        return self.read().toarray()
