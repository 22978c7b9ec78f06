"""What kind of numbers a table holds, and what one read is worth in it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csc_array

from scsign._counts.blocks import SCAN_CELLS, map_blocks
from scsign._counts.cells import CellPicker, Cells, candidates
from scsign._counts.depth import Reads
from scsign._counts.scales import BINARY, COUNTS, FRACTIONAL, LOGGED, RELATIVE, SIGNED
from scsign._counts.table import Table
from scsign._types import Floats, Ints

_LARGEST_LOG = 30  # log2 of a billion
_LARGEST_NARROW_LOG, _NARROW = 64, 16  # log2 intensities go higher, but unlike amounts they span a narrow range
_PERCENT = 100.5
_NEARLY_ALL = 0.95
_SMALL_COUNTS = 100
_SOFT_FLOOR = 10
_MOST_CENSORED = 0.1
_LEAST_READS = np.arange(1, 11)  # what a sample's smallest value may stand for


class MissingValuesError(ValueError):
    """The table holds NaN or infinity."""


@dataclass(frozen=True)
class Profile:
    """What a pass or a few over a table show."""

    scale: str
    row_sums: Floats
    reads: Reads
    seen: Ints
    """By feature: the number of samples with a non-zero value."""
    cells: Cells
    example: str
    """A cell that shows the scale, for messages."""
    could_be_logs: bool
    """True for small fractions that are not shares of a whole, whatever `scale` takes them for."""
    compositional: bool
    """Whether the values are plainly reads or shares of a whole, and not such things as concentrations."""


def profile_table(table: Table, samples: pd.Index, features: pd.Index, *, n_jobs: int | None = None) -> Profile:
    """Sum the samples, count each feature's sightings, and name the scale. Empty samples change none of it."""
    row_sums, tally, parts, start = np.zeros(table.shape[0]), np.zeros(_SMALL_COUNTS + 1), [], 0
    examples: dict[str, str] = {}
    picker = CellPicker(table.shape[0])
    for part in map_blocks(_scan, table, n_jobs=n_jobs, cells=SCAN_CELLS):
        for kind, (row, column, value) in part["examples"].items():
            examples.setdefault(kind, f"sample {samples[row]!r} has {value:g} for {features[start + column]!r}")
        row_sums += part["row_sums"]
        tally += part["tally"]
        parts.append(part["seen"])
        picker.add(start, part["cells"])
        start += len(part["seen"])
    if "missing" in examples:
        raise MissingValuesError(
            f"The table has missing or infinite values: {examples['missing']}. Fill them in or drop them."
        )

    filled, seen = row_sums[row_sums > 0], np.concatenate(parts)
    tally[0] = len(filled) * np.count_nonzero(seen) - seen.sum()  # features that are never seen take no part
    scale, reads = COUNTS, Reads(np.ones(len(row_sums)), _detection_floor(tally))
    could_be_logs = False
    if "negative" in examples:
        scale = SIGNED
    elif "fraction" in examples:
        scale, reads = _fractional_scale(table, row_sums, tally[0], n_jobs)
        could_be_logs = not tally[_LARGEST_LOG:].any() and not _closed(row_sums)
    elif tally[1] and not tally[2:].any():
        scale = BINARY
    elif len(filled) and 0 < np.ptp(filled) <= 1e-3 * filled.max() and tally[0] and tally[1] < len(filled) / 2:
        scale, reads = _fractional_scale(table, row_sums, tally[0], n_jobs)  # such as counts per million, rounded
    if scale == RELATIVE:
        compositional = reads.exact or _closed(row_sums) or _NEARLY_ALL * _PERCENT < row_sums.max() <= _PERCENT
    else:  # whole numbers that are all large are intensities
        compositional = scale in (COUNTS, FRACTIONAL) and tally[1:-1].any()
    example = next((examples[kind] for kind in ("negative", "fraction", "any") if kind in examples), "")
    return Profile(scale, row_sums, reads, seen, picker.picked(), example, could_be_logs, bool(compositional))


def is_logged(found: Profile, uns: Mapping[str, Any], layer: str | None) -> bool:
    """Whether scanpy has noted that it took logs of these values."""
    return layer is None and "log1p" in uns and found.scale in (FRACTIONAL, RELATIVE)


def sum_rows(table: Table) -> Floats:
    """Each sample's total."""
    return sum(map_blocks(partial(csc_array.sum, axis=1), table, n_jobs=1, cells=SCAN_CELLS), np.zeros(table.shape[0]))


def _scan(block: csc_array) -> dict[str, Any]:
    data, examples = block.data, {}
    kinds = {"missing": ~np.isfinite(data), "negative": data < 0, "fraction": data != np.rint(data), "any": data != 0}
    for kind, flags in kinds.items():
        if flags.any():
            at = flags.argmax()
            examples[kind] = block.indices[at], np.searchsorted(block.indptr, at, side="right") - 1, data[at]
    tally = np.zeros(_SMALL_COUNTS + 1) if "missing" in examples else _tally(block)
    return {
        "row_sums": block @ np.ones(block.shape[1]),
        "seen": np.diff(block.indptr).astype(np.int64),
        "tally": tally,
        "examples": examples,
        "cells": candidates(block),
    }


def _tally(block: csc_array, *, unit: Floats | None = None) -> Floats:
    """How many cells hold each small count but zero, with all larger ones last."""
    reads = block.data if unit is None else np.rint(block.data / unit[block.indices])
    return np.bincount(np.clip(reads, 1, _SMALL_COUNTS).astype(int), minlength=_SMALL_COUNTS + 1).astype(float)


def _detection_floor(tally: Floats) -> int:
    """The smallest count that the table reports in full. Denoisers and filters turn smaller ones into zeros.

    Where zero is the commonest count, sampling makes 1 the next, and each larger one rarer. A gap shows a floor, and
    a slow rise a soft one, which is followed only as far as it costs little data.
    """
    small = tally[1:-1]
    most = small.max()
    if tally[0] < most:
        return 1
    peak = np.argmax(small + 3 * np.sqrt(most) >= most)
    affordable = np.sum(small.cumsum() <= _MOST_CENSORED * tally[1:].sum())
    lowest = np.argmax(small > 0)
    return 1 + int(min(peak, max(lowest, min(affordable, _SOFT_FLOOR - 1))))


def _fractional_scale(table: Table, row_sums: Floats, n_zeros: float, n_jobs: int | None) -> tuple[str, Reads]:
    """Tell proportions, estimated counts and logs apart.

    Dividing counts by a sample's depth leaves them whole multiples of one read, which can then be recovered. If they
    were divided by gene or genome length too, the smallest value is only a rough guide.
    """
    smallest, largest = np.full(len(row_sums), np.inf), 0.0
    for low, high in map_blocks(_extremes, table, n_jobs=n_jobs, cells=SCAN_CELLS):
        smallest, largest = np.minimum(smallest, low), max(largest, high)
    filled = row_sums > 0
    small_values = largest < max(_LARGEST_LOG, min(_LARGEST_NARROW_LOG, _NARROW * smallest.min()))
    smallest[~filled] = 1.0
    misses = partial(_lattice_misses, smallest=smallest, unlog=small_values)
    totals = sum(map_blocks(misses, table, n_jobs=n_jobs, cells=SCAN_CELLS), np.zeros((1, len(row_sums))))
    stored, fractions, off_log_lattice, off_lattice = totals[0], totals[1], totals[2], totals[3:]
    on_lattice = (off_lattice == 0).any(axis=0)
    exact = on_lattice[filled].mean() >= 0.5
    unit = smallest / np.where(on_lattice & exact, _LEAST_READS[(off_lattice == 0).argmax(axis=0)], 1)
    closed = _closed(row_sums)

    if small_values and not exact:
        logged_counts = (off_log_lattice[filled] == 0).mean() > 0.5
        if row_sums.max() > _PERCENT or (logged_counts and not closed):
            return LOGGED, Reads(unit)
    relative = closed or row_sums.max() <= _PERCENT or fractions.sum() > 0.9 * stored.sum()
    if not exact:
        return (RELATIVE, Reads(unit, exact=False)) if relative else (FRACTIONAL, Reads(np.ones(len(unit))))
    tallies = map_blocks(partial(_tally, unit=unit), table, n_jobs=n_jobs, cells=SCAN_CELLS)
    tally = np.append(n_zeros, sum(tallies, np.zeros(1))[1:])
    return RELATIVE if relative else FRACTIONAL, Reads(unit, _detection_floor(tally))


def _closed(row_sums: Floats) -> bool:
    """Whether the samples sum to a constant, or to at most 1."""
    return bool(np.ptp(row_sums[row_sums > 0]) <= 1e-3 * row_sums.max() or row_sums.max() <= _PERCENT / 100)


def _extremes(block: csc_array) -> tuple[Floats, float]:
    smallest = np.full(block.shape[0], np.inf)
    np.minimum.at(smallest, block.indices, block.data)
    return smallest, block.data.max(initial=0.0)


def _lattice_misses(block: csc_array, *, smallest: Floats, unlog: bool) -> Floats:
    """By sample: its non-zeros, and those that are not whole, not whole once unlogged, and not whole in each unit."""

    def count(rows: Ints, flags: Any = None) -> Floats:
        return np.bincount(rows, flags, minlength=block.shape[0]).astype(float)

    def misses(multiples: Floats) -> Any:
        return np.abs(multiples - np.rint(multiples)) > 0.05

    multiples = block.data / smallest[block.indices]
    near = multiples < _SMALL_COUNTS  # further out, the rounding of the smallest value would blur the lattice
    rows, multiples = block.indices[near], multiples[near]
    unlogged = np.expm1(block.data[near]) / np.expm1(smallest[rows]) if unlog else multiples
    return np.array(
        [
            count(block.indices),
            count(block.indices, block.data != np.rint(block.data)),
            count(rows, misses(unlogged) & (unlogged < _SMALL_COUNTS)),
            *(count(rows, misses(reads * multiples)) for reads in _LEAST_READS),
        ]
    )
