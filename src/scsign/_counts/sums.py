"""Summing a matrix's rows or columns by group, in one pass and in bounded memory, wherever it lives."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import product, starmap
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from scsign._counts.blocks import cluster_threads, progress
from scsign._counts.matrices import in_dask, tile_slices, unmasked

_BASE = 2.0**30  # eight million digits still sum exactly
_CHUNKS_A_ROUND, _CHUNKS_A_THREAD, _ROUNDS_A_TOTAL = 16, 4, 6
_Place = tuple[int, int]


@dataclass(frozen=True)
class Groups:
    """Each has a row for every row or column of the matrix, with a 1 under each sum that it enters."""

    rows: csr_array
    columns: csr_array
    mask: csr_array | None = None
    """If given, only these cells of the matrix count."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.shape[1], self.columns.shape[1]

    def within(self, rows: slice, columns: slice) -> "Groups":
        return Groups(self.rows[rows], self.columns[columns], None if self.mask is None else self.mask[rows, columns])


@dataclass
class Sums:
    """Sums that no order of adding can change, and what kinds of values went into them.

    Fractions are split into digits, which are whole numbers and so add without rounding.
    """

    digits: list[Any]
    """The sums of the whole parts, dense or sparse, and then those of each place after the point."""
    flaws: set[str] = field(default_factory=set)

    @property
    def negative(self) -> bool:
        return "negative" in self.flaws

    @property
    def fractional(self) -> bool:
        return "fractional" in self.flaws

    @property
    def of_counts(self) -> bool:
        return not self.flaws

    @property
    def values(self) -> Any:
        total = self.digits[-1]
        for digit in reversed(self.digits[:-1]):
            total = digit + total / _BASE
        return total

    def add(self, other: "Sums") -> None:
        self.flaws |= other.flaws
        for place, digit in enumerate(other.digits):
            if place == len(self.digits):
                self.digits.append(digit)
            elif isinstance(digit, np.ndarray):
                self.digits[place] += digit
            elif isinstance(self.digits[place], np.ndarray):
                entries = digit.tocoo()
                self.digits[place][entries.coords] += entries.data
            else:
                self.digits[place] = self.digits[place] + digit


def sum_groups(values: Any, groups: Groups, *, dense: bool = False, only_counts: bool = False) -> Sums:
    """Tiles that enter no sum are not read. With `only_counts`, the pass ends at the first other value."""
    rows, columns = tile_slices(values)
    places = list(product(_in_use(rows, groups.rows), _in_use(columns, groups.columns)))
    total = _zeros(groups.shape, values.dtype, dense)
    with progress(len(places), "chunks") as bar:
        if in_dask(values):
            parts = _sums_in_dask(values, groups, places, bar, dense=dense, only_counts=only_counts)
        else:
            own = ((rows[i], columns[j]) for i, j in _counted(places, bar))
            parts = (_sum_tile(values[place], groups.within(*place), only_counts) for place in own)
        for part in parts:
            total.add(part)
            del part  # may be as large as the total
            if only_counts and total.flaws:
                break
    return total


def _sums_in_dask(
    values: Any, groups: Groups, places: list[_Place], bar: Any, *, dense: bool, only_counts: bool
) -> Iterator[Sums]:
    """Workers keep a running total. They get a few chunks at a time, or the chunks' sums would pile up.

    The total is handed over every few rounds, since Dask would redo all the rounds of a lost one at once.
    """
    from dask import delayed, optimize

    (rows, columns), chunks = tile_slices(values), values.to_delayed()
    by_row, by_column = [delayed(groups.rows[i]) for i in rows], [delayed(groups.columns[j]) for j in columns]

    def summed(i: int, j: int) -> Any:
        mask = None if groups.mask is None else groups.mask[rows[i], columns[j]]
        return delayed(_sum_chunk)(chunks[i, j], delayed(Groups)(by_row[i], by_column[j], mask), only_counts)

    with cluster_threads() as threads:
        for rounds in _batches(_batches(places, max(_CHUNKS_A_ROUND, _CHUNKS_A_THREAD * threads)), _ROUNDS_A_TOTAL):
            total = delayed(_zeros, pure=False)(groups.shape, values.dtype, dense)
            for own in rounds:
                # Optimising here sends the scheduler these chunks' tasks, not the whole array's.
                total = optimize(delayed(_added)(total, *starmap(summed, own)))[0].persist()
                flaws = total.flaws.compute()  # also waits for the round
                bar.update(len(own))
                if only_counts and flaws:
                    break
            yield total.compute()


def _batches(items: list[Any], size: int) -> list[list[Any]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _counted(places: list[_Place], bar: Any) -> Iterator[_Place]:
    for place in places:
        yield place
        bar.update()


def _in_use(bands: list[slice], membership: csr_array) -> list[int]:
    return [i for i, band in enumerate(bands) if membership.indptr[band.stop] > membership.indptr[band.start]]


def _zeros(shape: tuple[int, int], dtype: Any, dense: bool) -> Sums:
    return Sums([(np.zeros if dense else csr_array)(shape, dtype=_wide(dtype))])


def _wide(dtype: Any) -> type:
    return np.float64 if np.dtype(dtype).kind == "f" else np.int64


def _added(total: Sums, *parts: Sums) -> Sums:
    """A task may be run again, so it must not change its input."""
    total = replace(total, digits=[digit.copy() for digit in total.digits], flaws=set(total.flaws))
    for part in parts:
        total.add(part)
    return total


def _sum_chunk(chunk: Any, groups: Groups, only_counts: bool) -> Sums:
    """A chunk may be far larger than a tile."""
    chunk = chunk.tocsr() if getattr(chunk, "format", "csr") not in ("csr", "csc") else chunk
    total = _zeros(groups.shape, chunk.dtype, dense=False)
    for rows, columns in product(*tile_slices(chunk)):
        total.add(_sum_tile(chunk[rows, columns], groups.within(rows, columns), only_counts))
    return total


def _sum_tile(tile: Any, groups: Groups, only_counts: bool) -> Sums:
    wide = _wide(tile.dtype)
    tile = csr_array(unmasked(tile.astype(wide)))
    if groups.mask is not None:
        tile = csr_array(tile.multiply(groups.mask))
    rows, columns = groups.rows, groups.columns
    if not (used := np.diff(rows.indptr) > 0).all():
        tile, rows = tile[used], rows[used]
    if not (used := np.diff(columns.indptr) > 0).all():
        tile, columns = tile[:, used], columns[used]
    flaws = flaws_of(tile.data)
    if only_counts and flaws:
        return Sums([], flaws)
    if "missing" not in flaws:  # whole numbers may have been masked only in cells that enter no sum
        tile = tile.astype(wide, copy=False)
    rows = rows.T.tocsr()
    digits = _digits(tile) if "fractional" in flaws else [tile]
    return Sums([rows @ digit @ columns for digit in digits], flaws)


def flaws_of(data: np.ndarray) -> set[str]:
    """The ways in which some values are not counts."""
    found: dict[str, Any] = {"negative": (data < 0).any()}
    if data.dtype.kind == "f":
        found |= {"missing": not np.isfinite(data).all(), "fractional": (np.floor(data) < data).any()}
    return {flaw for flaw, present in found.items() if present}


def _digits(tile: csr_array) -> Iterator[csr_array]:
    rest = tile.data
    while rest.any():
        rest, whole = np.modf(rest)
        yield csr_array((whole, tile.indices, tile.indptr), shape=tile.shape)
        rest = np.nan_to_num(rest) * _BASE
