"""Tables with missing values."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.sparse import csc_array

from scsign._counts.blocks import SCAN_CELLS
from scsign._counts.table import Table, columns_of, rows_of
from scsign._types import Floats, Ints


def with_values(table: Table, change: Callable[[Floats], Floats]) -> Table:
    """With `change` applied to the values other than zero."""

    def source(rows: Ints, columns: Ints) -> csc_array:
        block = table.source(rows, columns)
        return csc_array((change(block.data), block.indices, block.indptr), block.shape)

    return replace(table, source=source)


def missing_as_zeros(table: Table) -> Table:
    """For all that only sums or counts the values."""
    return with_values(table, lambda values: np.where(np.isnan(values), 0, values))


def unreported_as_zeros(table: Table) -> Table:
    """Only the features that all of its samples lack, as after an outer join with other tables."""

    def source(rows: Ints, columns: Ints) -> csc_array:
        block = csc_array(table.source(table.rows, columns))
        missing, owners = np.isnan(block.data), columns_of(block)
        n_missing = np.bincount(owners[missing], minlength=len(columns))
        data = np.where(missing & (n_missing == len(table.rows))[owners], 0, block.data)
        return rows_of(csc_array((data, block.indices, block.indptr), block.shape), np.searchsorted(table.rows, rows))

    return replace(table, source=source)


def missing_by_sample(table: Table) -> Ints:
    """How many values each sample lacks."""
    rows = (block.indices[np.isnan(block.data)] for block in table.blocks(SCAN_CELLS))
    return np.sum([np.bincount(own, minlength=table.shape[0]) for own in rows], axis=0)


def ranked_lowest(block: csc_array, *, logged: bool) -> csc_array:
    """Put missing values under all others. Among amounts they become the zeros, and any zeros move up."""
    values = block.T.toarray()
    incomplete = np.unique(columns_of(block)[np.isnan(block.data)])
    own = values[incomplete]
    if logged:
        values[incomplete] = _below_the_least(own)
    else:
        least = own.min(axis=1, keepdims=True, where=own > 0, initial=np.nanmax(own, initial=1))
        values[incomplete] = np.nan_to_num(np.where(own == 0, least / 2, own))
    return csc_array(values.T)


def _below_the_least(logs: Floats) -> Floats:
    known = np.ma.masked_invalid(logs)
    spread = np.where(known.ptp(axis=1).filled(0) > 0, known.std(axis=1).filled(0), 1)
    return np.where(np.isnan(logs), (known.min(axis=1).filled(0) - 2 * spread)[:, None], logs)
