"""Opening a matrix as a `Table`: dense or sparse, in memory, on disk or in Dask."""

import pickle
import tempfile
import weakref
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import pairwise, product
from typing import Any

import numpy as np
from scipy import sparse

from scsign._counts.blocks import progress
from scsign._counts.table import Table, rows_of
from scsign._types import Ints

_RECENT = 4
TILE_CELLS = 2**22  # how much of a stored matrix is in memory at once


def open_table(values: Any) -> Table:
    """Give any matrix that an AnnData can hold cheap access by feature."""
    check_numbers(values)
    n_samples, n_features = values.shape
    if sparse.issparse(values):
        source: Any = _Sparse(values).read
    elif isinstance(values, np.ndarray):
        source = partial(_read_dense, values if np.ma.isMaskedArray(values) else np.asarray(values))
    else:
        source = _Transposed(values).read
    return Table(source, np.arange(n_samples), np.arange(n_features))


def in_memory_table(table: Table) -> Table:
    """A copy that is quick to read and can be sent to a cluster. Its rows are numbered anew."""
    held = _Held(sparse.csc_array(sparse.hstack(list(table.blocks(TILE_CELLS)), format="csc")))
    return Table(held.read, np.arange(table.shape[0]), np.arange(table.shape[1]))


class _Held:
    """A matrix in the form of `Table.read`, which therefore leaves its blocks as they are.

    It keeps the last few, since in a small table slicing them again for each exposure is much of the work.
    """

    def __init__(self, values: sparse.csc_array) -> None:
        self._values = values
        self._recent: dict[bytes, sparse.csc_array] = {}

    def read(self, rows: Ints, columns: Ints) -> sparse.csc_array:
        if (block := self._recent.get(key := columns.tobytes())) is None:
            block = self._values[:, columns]
            self._recent = dict([*self._recent.items(), (key, block)][-_RECENT:])
        return rows_of(block, rows)


def check_numbers(values: Any) -> None:
    """Refuse a matrix of text or objects."""
    if np.dtype(values.dtype).kind not in "biuf":
        raise TypeError(
            f"The table holds {values.dtype} values, not numbers. Convert it, as in "
            "pandas.DataFrame(X).astype('Float64').to_numpy(float, na_value=numpy.nan)."
        )


def unmasked(values: Any) -> Any:
    """With NaN for any masked cells, whose mask NumPy and SciPy would drop in silence."""
    if not np.ma.isMaskedArray(values):
        return values
    return np.ma.filled(values.astype(np.float64), np.nan) if np.ma.is_masked(values) else values.data


class _Sparse:
    """Cut along the axis that leaves less, or each of many small groups would cost a pass over all samples."""

    def __init__(self, values: Any) -> None:
        self._values, self._by_feature = values, sparse.csc_array(values)

    @cached_property
    def _by_sample(self) -> sparse.csr_array:
        return sparse.csr_array(self._values)

    def read(self, rows: Ints, columns: Ints) -> sparse.csc_array:
        n_samples, n_features = self._values.shape
        if 4 * len(rows) * n_features < len(columns) * n_samples:
            return self._by_sample[rows].tocsc()[:, columns]
        return rows_of(self._by_feature[:, columns], rows)


def _read_dense(values: np.ndarray, rows: Ints, columns: Ints) -> sparse.csc_array:
    chosen = values[:, columns] if len(rows) == len(values) else values[np.ix_(rows, columns)]
    block = np.ascontiguousarray(unmasked(chosen).T, dtype=np.float64)
    stored = block != 0
    starts = np.concatenate([[0], stored.sum(axis=1).cumsum()])
    cells = np.flatnonzero(stored)
    return sparse.csc_array((block.take(cells), cells % len(rows), starts), shape=block.T.shape)


class _Transposed:
    """A stored matrix, read once along its own chunks and spilled to a temporary file in slabs of features.

    Reading features straight from a file that is chunked by sample would cost a whole pass for each block.
    """

    def __init__(self, values: Any) -> None:
        self._n_samples, n_features = values.shape
        self._width = max(1, TILE_CELLS // max(1, self._n_samples))
        self._pieces: list[list[int]] = [[] for _ in range(0, n_features, self._width)]
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._current: tuple[int, sparse.csc_array] | None = None
        for row, column, tile in _tiles(values):
            self._spill(row, column, sparse.csc_array(unmasked(tile)))

    def read(self, rows: Ints, columns: Ints) -> sparse.csc_array:
        slabs = columns // self._width
        parts = [self._slab(slab)[:, columns[slabs == slab] % self._width] for slab in np.unique(slabs)]
        return rows_of(sparse.csc_array(sparse.hstack(parts, format="csc") if parts else (self._n_samples, 0)), rows)

    def _spill(self, row: int, column: int, tile: sparse.csc_array) -> None:
        for slab in range(column // self._width, -(-(column + tile.shape[1]) // self._width)):
            start = slab * self._width - column
            piece = tile[:, max(start, 0) : start + self._width]
            self._pieces[slab].append(self._file.tell())
            pickle.dump((row, max(-start, 0), piece.indptr, piece.indices, piece.data), self._file)

    def _slab(self, slab: int) -> sparse.csc_array:
        if self._current is None or self._current[0] != slab:
            entries = []
            for offset in self._pieces[slab]:
                self._file.seek(offset)
                row, column, starts, rows, data = pickle.load(self._file)
                columns = np.arange(column, column + len(starts) - 1, dtype=np.int32)
                entries.append((data, rows + row, np.repeat(columns, np.diff(starts))))
            data, rows, columns = map(np.concatenate, zip(*entries, strict=True))
            self._current = slab, sparse.csc_array((data, (rows, columns)), shape=(self._n_samples, self._width))
        return self._current[1]


def in_dask(values: Any) -> bool:
    """Tell a Dask array without importing Dask."""
    return hasattr(values, "to_delayed")


def tile_slices(values: Any) -> tuple[list[slice], list[slice]]:
    """The bands of rows and of columns that cut a matrix into tiles, along its own chunks."""
    n_samples, n_features = values.shape
    if in_dask(values):
        rows, columns = (np.cumsum([0, *sizes]).tolist() for sizes in values.chunks)
    elif hasattr(values, "format"):
        starts = np.asarray(values.indptr if sparse.issparse(values) else values.group["indptr"])
        edges = [0, *(np.flatnonzero(np.diff(starts[:-1] // TILE_CELLS)) + 1).tolist(), len(starts) - 1]
        rows, columns = (edges, [0, n_features]) if values.format == "csr" else ([0, n_samples], edges)
    else:
        height, width = getattr(values, "chunks", None) or (1, max(1, n_features))
        width = min(max(1, n_features), width * max(1, TILE_CELLS // (height * width)))
        height *= max(1, TILE_CELLS // (height * width))
        rows, columns = [*range(0, n_samples, height), n_samples], [*range(0, n_features, width), n_features]
    return [slice(*ends) for ends in pairwise(rows)], [slice(*ends) for ends in pairwise(columns)]


def _tiles(values: Any) -> Iterator[tuple[int, int, Any]]:
    """Each tile's first row, first column and values."""
    rows, columns = tile_slices(values)
    chunks = values.to_delayed() if in_dask(values) else None
    with progress(len(rows) * len(columns), "chunks") as bar:
        for (i, row), (j, column) in product(enumerate(rows), enumerate(columns)):
            yield row.start, column.start, values[row, column] if chunks is None else chunks[i, j].compute()
            bar.update()
