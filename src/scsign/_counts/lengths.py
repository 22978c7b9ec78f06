"""Effective lengths: a longer transcript gives more reads for each molecule (Soneson, Love and Robinson 2015)."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.sparse import csc_array

from scsign._counts.blocks import SCAN_CELLS
from scsign._counts.table import Table, columns_of, rows_of
from scsign._types import Floats, Ints

LENGTHS = "effective_length"
"""The layer that holds them."""


def pooled_lengths(reads: Floats, lengths: Floats, summed: Callable[[Floats], Floats]) -> Floats:
    """The mean length of the molecules in each sum of samples or of features."""
    lengths = _known(lengths)
    known = ~np.isnan(lengths)
    pooled = _ratio(summed(np.where(known, reads, 0)), summed(np.where(known, reads / lengths, 0)))
    plain = _ratio(summed(np.nan_to_num(lengths)).sum(axis=0), summed(known.astype(float)).sum(axis=0))
    return without_gaps(pooled, plain)


def without_gaps(lengths: Floats, otherwise: Floats | float = np.nan) -> Floats:
    """An unknown length becomes the feature's geometric mean in the other samples, if they have one."""
    lengths = _known(lengths)
    usual = np.exp(_mean(np.log(lengths)))
    return np.where(np.isnan(lengths), np.where(np.isnan(usual), otherwise, usual), lengths)


def at_mean_lengths(table: Table, lengths: Table, factors: Floats, *, whole: bool) -> Table:
    """The reads that each feature would have given at its mean length in these samples, times each one's factor.

    `lengths` has all the samples and features of the table's matrix. `whole` counts stay whole, as some methods need.
    """
    source = partial(_scaled_columns, table, lengths.take(samples=table.rows), factors, whole)
    return replace(table, source=source)


def total_keeping_factors(table: Table, lengths: Table, totals: Floats) -> Floats:
    """Those with which each sample keeps its total. Any of it that the table lacks is taken to need no correction."""
    gained, scaled = np.zeros(len(totals)), at_mean_lengths(table, lengths, np.ones(len(totals)), whole=False)
    for before, after in zip(table.blocks(SCAN_CELLS), scaled.blocks(SCAN_CELLS), strict=True):
        gained += (after - before).sum(axis=1)
    return totals / (totals + gained)


def _scaled_columns(table: Table, lengths: Table, factors: Floats, whole: bool, rows: Ints, columns: Ints) -> csc_array:
    block, own = replace(table, columns=columns).read(), _known(replace(lengths, columns=columns).dense())
    least = np.fmin.reduce(own)  # taken off first, so that equal lengths are exactly their mean
    ratios = (least + _mean(own - least))[columns_of(block)] / own[block.indices, columns_of(block)]
    data = block.data * np.nan_to_num(ratios, nan=1) * factors[block.indices]
    scaled = csc_array((np.rint(data) if whole else data, block.indices, block.indptr), shape=block.shape)
    return rows_of(scaled, np.searchsorted(table.rows, rows))


def _known(lengths: Floats) -> Floats:
    """RSEM gives a length of zero to what is shorter than the fragments."""
    return np.where(np.isfinite(lengths) & (lengths > 0), lengths, np.nan)


def _mean(values: Floats) -> Floats:
    """Over the samples that have a value."""
    return _ratio(np.nansum(values, axis=0), np.sum(~np.isnan(values), axis=0))


def _ratio(above: Floats, below: Floats) -> Floats:
    return above / np.where(below > 0, below, np.nan)
