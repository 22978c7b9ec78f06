"""What kind of numbers a table holds, and what one read is worth in it."""

from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csc_array

from scsign._counts.blocks import SCAN_CELLS, map_blocks
from scsign._counts.cells import CellPicker, Cells, candidates
from scsign._counts.depth import Reads
from scsign._counts.floors import SMALL_COUNTS, Floor, count_bins
from scsign._counts.logarithms import LARGEST_LOG, VERY_WIDE, Logarithm, scale_by_spread
from scsign._counts.scales import BINARY, COUNTS, FRACTIONAL, LOG_BASES, LOGGED, READS, RELATIVE, SIGNED
from scsign._counts.table import Table
from scsign._messages import option
from scsign._types import Flags, Floats, Ints

_PERCENT = 100.5
_NEARLY_ALL = 0.95
_FEW_READS = 10
_LEAST_READS = np.arange(1, 11)  # what a sample's smallest value may stand for


class MissingValuesError(ValueError):
    """The table holds NaN or infinity."""


@dataclass(frozen=True)
class Profile:
    """What a pass or a few over a table show."""

    scale: str
    unframed_scale: str
    """The same if the values are not taken as shares, so that their sums are no guide."""
    logarithm: Logarithm | None
    """If it holds logs to a known base."""
    row_sums: Floats
    reads: Reads
    seen: Ints
    """By feature: the number of samples with a non-zero value."""
    cells: Cells
    example: str
    """A cell that shows the scale, for messages."""
    compositional: bool
    """Whether the values are plainly reads or shares of a whole, and not such things as concentrations."""
    has_pseudocount: bool
    whole: bool
    counted: bool
    """Whether the values, or the amounts of declared logs, are plainly multiples of one read."""


@dataclass(frozen=True)
class _Reading:
    scale: str
    unframed_scale: str
    reads: Reads
    piled: tuple[float, float] = (0, 0)
    """The number of cells at the smallest value, and one read above it."""


def profile_table(
    table: Table,
    samples: pd.Index,
    features: pd.Index,
    *,
    noted: Logarithm | None = None,
    declared: str | None = None,
    n_jobs: int | None = None,
) -> Profile:
    """Sum the samples, count each feature's sightings, and name the scale. Empty samples change none of it.

    `noted` may be of this table or of another layer. `declared` is the user's word, which settles the scale.
    """
    row_sums, histogram, parts, start = np.zeros(table.shape[0]), np.zeros(SMALL_COUNTS + 1), [], 0
    examples: dict[str, str] = {}
    picker = CellPicker(table.shape[0])
    for part in map_blocks(_scan, table, n_jobs=n_jobs, cells=SCAN_CELLS):
        for kind, (row, column, value) in part["examples"].items():
            examples.setdefault(kind, f"sample {samples[row]!r} has {value:g} for {features[start + column]!r}")
        row_sums += part["row_sums"]
        histogram += part["histogram"]
        parts.append(part["seen"])
        picker.add(start, part["cells"])
        start += len(part["seen"])
    if "missing" in examples:
        raise MissingValuesError(
            f"The table has missing or infinite values: {examples['missing']}. Fill them in or drop them."
        )
    if "negative" in examples and declared not in (None, *LOG_BASES):
        raise ValueError(f"With {option('scale', declared)} no value can be negative, but {examples['negative']}.")

    filled, seen, cells = row_sums[row_sums > 0], np.concatenate(parts), picker.picked()
    histogram[0] = len(filled) * np.count_nonzero(seen) - seen.sum()  # features that are never seen take no part
    whole, ones = "fraction" not in examples, Reads(np.ones(len(row_sums)))
    # Such as counts per million, rounded.
    rounded = len(filled) and 0 < np.ptp(filled) <= 1e-3 * filled.max() and histogram[0] > 0
    if "negative" in examples or declared in LOG_BASES:
        scale = SIGNED if "negative" in examples else LOGGED
        found = _Reading(scale, scale, ones)
    elif declared is None and whole and histogram[1] and not histogram[2:].any():
        found = _Reading(BINARY, BINARY, ones)
    elif declared == "counts" or (declared is None and whole and not (rounded and histogram[1] < len(filled) / 2)):
        scale, least = COUNTS if whole else FRACTIONAL, np.argmax(histogram[1:] > 0) + 1
        piled = tuple(histogram[least : least + 2]) if least < SMALL_COUNTS - 1 else (0, 0)
        # Whole numbers that are all large are intensities.
        unframed = scale if declared or histogram[1:-1].any() else RELATIVE
        found = _Reading(scale, unframed, Reads(ones.unit, Floor.of(histogram) if whole else Floor()), piled)
    else:
        found = _fractions(table, row_sums, histogram[0], declared, n_jobs)
        if declared is None:
            found = _unless_logs(found, table, row_sums, cells[2], row_sums.sum() / seen.sum(), noted, n_jobs)

    # Large whole numbers may be reads times a load.
    large = whole and histogram[0] > 0 and (found.scale, found.unframed_scale) == (COUNTS, RELATIVE)
    scaled = _fractions(table, row_sums, histogram[0], None, n_jobs) if large else found
    counted = scaled.reads.exact and scaled.piled[0] > 0
    if declared in LOG_BASES and found.scale == LOGGED and histogram[0]:
        counted = _unlog_to_counts(cells[2]) or _unlogs_to_reads(table, n_jobs)
    logarithm = noted if found.unframed_scale == LOGGED else None
    if declared in LOG_BASES and (logarithm is None or logarithm.base != LOG_BASES[declared]):
        logarithm = Logarithm(LOG_BASES[declared])
    if found.scale == RELATIVE:
        percent = _NEARLY_ALL * _PERCENT < row_sums.max() <= _PERCENT
        compositional = found.reads.exact or is_constant(row_sums) or row_sums.max() <= _PERCENT / 100 or percent
    else:
        compositional = found.scale in READS and histogram[1:-1].any()
    return Profile(
        scale=found.scale,
        unframed_scale=found.unframed_scale,
        logarithm=logarithm,
        row_sums=row_sums,
        reads=found.reads,
        seen=seen,
        cells=cells,
        example=next((examples[kind] for kind in ("negative", "fraction", "any") if kind in examples), ""),
        compositional=bool(compositional),
        has_pseudocount=declared is None and _lacks_zeros(histogram[0], *found.piled, n_features=len(seen)),
        whole=whole,
        counted=bool(counted),
    )


def _lacks_zeros(n_zeros: float, least: float, next_least: float, *, n_features: int) -> bool:
    """Sampling that gives many ones also gives zeros, at least as many as Chao's bound.

    Dropping the features that have a zero removes about one for each that is left, and cannot make ones the commonest.
    """
    expected = min(least**2 / (2 * next_least + 2), least)
    piled = least - next_least > 3 * np.sqrt(max(least + next_least, 1))
    return bool(n_zeros < expected / 20 and (piled or expected > 1.5 * n_features))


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
    histogram = np.zeros(SMALL_COUNTS + 1) if "missing" in examples else _histogram(block)
    return {
        "row_sums": block @ np.ones(block.shape[1]),
        "seen": np.diff(block.indptr).astype(np.int64),
        "histogram": histogram,
        "examples": examples,
        "cells": candidates(block),
    }


def _histogram(block: csc_array, *, unit: Floats | None = None) -> Floats:
    """How many cells hold each small count but zero, with all larger ones last."""
    reads = block.data if unit is None else block.data / unit[block.indices]
    return np.bincount(count_bins(reads), minlength=SMALL_COUNTS + 1).astype(float)


def _fractions(table: Table, row_sums: Floats, n_zeros: float, declared: str | None, n_jobs: int | None) -> _Reading:
    """Tell proportions from estimated counts.

    Dividing counts by a sample's depth leaves them whole multiples of one read, which can then be recovered. If they
    were divided by gene or genome length too, the smallest value is only a rough guide.
    """
    filled, smallest = row_sums > 0, _smallest(table, n_jobs)
    misses = map_blocks(partial(_lattice_misses, smallest=smallest), table, n_jobs=n_jobs, cells=SCAN_CELLS)
    totals = sum(misses, np.zeros((1, len(row_sums))))
    stored, whole, small, small_whole, at_smallest, at_twice = totals[:6].sum(axis=1)
    on_lattice = totals[6:] == 0
    exact = on_lattice.any(axis=0)[filled].mean() >= 0.5 and declared != "intensity"
    unit = smallest / np.where(on_lattice.any(axis=0) & exact, _LEAST_READS[on_lattice.argmax(axis=0)], 1)
    relative = declared or is_constant(row_sums) or row_sums.max() <= _PERCENT or whole < 0.1 * stored
    scale, reads = (RELATIVE, Reads(unit, exact=False)) if relative else (FRACTIONAL, Reads(np.ones(len(unit))))
    if exact:
        histograms = map_blocks(partial(_histogram, unit=unit), table, n_jobs=n_jobs, cells=SCAN_CELLS)
        reads = Reads(unit, Floor.of(np.append(n_zeros, sum(histograms, np.zeros(1))[1:])))
    # Rounding makes large values whole, and a tenth of the small ones. Only reads make many of the small ones so.
    unframed = scale if small_whole > small / 4 else RELATIVE
    return _Reading(scale, unframed, reads, (at_smallest - filled.sum(), at_twice + stored / 100))


def _unless_logs(
    found: _Reading,
    table: Table,
    row_sums: Floats,
    examples: Floats,
    mean: float,
    noted: Logarithm | None,
    n_jobs: int | None,
) -> _Reading:
    """The reading of some fractions as amounts, or else as logs. `examples` hold the largest, and `mean` no zeros."""
    logs, very_wide = _Reading(LOGGED, LOGGED, found.reads), examples.max() > VERY_WIDE * mean
    if noted is not None and is_constant(sum_rows(table.mapped(noted.undo))):
        return found if is_constant(row_sums, 1e-6) else logs
    if is_constant(row_sums) or (very_wide and noted is None):
        return found
    recovered = found.scale == RELATIVE and found.reads.exact and not is_constant(found.reads.unit[row_sums > 0])
    if _unlog_to_counts(examples) or (not recovered and _unlogs_to_reads(table, n_jobs)):
        return logs
    if very_wide or (scale := scale_by_spread(table, n_jobs)) == RELATIVE:
        return found
    if noted is not None and not recovered and examples.max() < LARGEST_LOG:
        return logs
    shares = (
        recovered
        or row_sums.max() <= (_PERCENT / 100 if scale == LOGGED else _PERCENT)
        or examples.max() >= LARGEST_LOG
    )
    return _Reading(found.scale if shares else scale, scale, found.reads)


def _unlog_to_counts(examples: Floats) -> bool:
    """Whether, to some usual base and less one, they become whole numbers."""
    examples = examples[_off_lattice(examples, 1e-3)]  # a whole power is whole anyway
    for base in LOG_BASES.values():
        counts = base ** examples[base ** np.minimum(examples, 10) < 1000] - 1
        if len(np.unique(counts.round())) > 3 and np.allclose(counts, counts.round(), rtol=0, atol=0.01):
            return True
    return False


def _unlogs_to_reads(table: Table, n_jobs: int | None) -> bool:
    """The same for counts that were normalised first: most samples' values become multiples of their smallest."""
    multiples = partial(_unlogged_multiples, smallest=_smallest(table, n_jobs))
    hits, misses = sum(map_blocks(multiples, table, n_jobs=n_jobs, cells=SCAN_CELLS), np.zeros((2, 1, 1)))
    return bool((((misses == 0) & (hits > 3)).sum(axis=1) > np.count_nonzero(hits + misses, axis=1) / 2).any())


def is_constant(values: Floats, tolerance: float = 1e-3) -> bool:
    """Zeros aside."""
    return bool(np.isfinite(values).all() and np.ptp(values[values > 0]) <= tolerance * values.max())


def _smallest(table: Table, n_jobs: int | None) -> Floats:
    """Each sample's smallest value but zero, or 1 if it has none."""
    smallest = reduce(np.minimum, map_blocks(_smallest_in, table, n_jobs=n_jobs, cells=SCAN_CELLS))
    return np.where(np.isfinite(smallest), smallest, 1)


def _smallest_in(block: csc_array) -> Floats:
    smallest = np.full(block.shape[0], np.inf)
    np.minimum.at(smallest, block.indices, block.data)
    return smallest


def _off_lattice(multiples: Floats, tolerance: float = 0.05) -> Flags:
    return np.abs(multiples - np.rint(multiples)) > tolerance


def _lattice_misses(block: csc_array, *, smallest: Floats) -> Floats:
    """Numbers of cells by sample: those that `_fractions` names, and then those that are not whole in each unit."""
    count = partial(np.bincount, minlength=block.shape[0])
    whole, small = block.data == np.rint(block.data), block.data < _FEW_READS
    multiples = block.data / smallest[block.indices]
    near = multiples < SMALL_COUNTS  # further out, the rounding of the smallest value would blur the lattice
    rows, multiples = block.indices[near], multiples[near]
    return np.array(
        [
            *(count(block.indices[flags]) for flags in (slice(None), whole, small, small & whole)),
            *(count(rows[np.abs(multiples - reads) < 1e-4]) for reads in (1, 2)),
            *(count(rows, _off_lattice(reads * multiples)) for reads in _LEAST_READS),
        ],
        dtype=float,
    )


def _unlogged_multiples(block: csc_array, *, smallest: Floats) -> Floats:
    """By base and sample: the values that become small multiples of the smallest, and the small ones that do not."""
    count, found = partial(np.bincount, minlength=block.shape[0]), []
    for log_base in np.log(list(LOG_BASES.values())):
        with np.errstate(over="ignore", invalid="ignore"):
            multiples = np.expm1(block.data * log_base) / np.expm1(smallest * log_base)[block.indices]
        near = (multiples > 1.05) & (multiples < SMALL_COUNTS) & _off_lattice(block.data, 1e-3)
        rows, off = block.indices[near], _off_lattice(multiples[near])
        found.append([count(rows[~off]), count(rows[off])])
    return np.array(found, dtype=float).swapaxes(0, 1)
