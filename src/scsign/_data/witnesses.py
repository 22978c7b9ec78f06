"""A few cells of a table, kept by name, that later show whether it still holds the same values.

Sums would not do, since they also change when samples or features are dropped.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csc_array

from scsign._counts.blocks import SCAN_CELLS
from scsign._counts.table import Table
from scsign._data.container import name_keys
from scsign._types import Floats, Ints

_TOLERANCE = 1e-4  # covers a round trip through float32 logs


@dataclass(frozen=True)
class Sightings:
    """The witnesses that a table still has: their rows in it, what they held, and what they hold."""

    rows: Ints
    then: Floats
    now: Floats

    @property
    def agree(self) -> bool:
        return bool(np.allclose(self.now, self.then, rtol=_TOLERANCE, atol=0))


@dataclass(frozen=True)
class Witnesses:
    """One non-zero cell of each feature, and each sample's largest."""

    samples: Ints
    features: Ints
    """Both as `name_keys`."""
    values: Floats

    @classmethod
    def of(cls, adata: AnnData, table: Table) -> "Witnesses":
        """`table` is some of the samples and features of a matrix of `adata`."""
        largest, owner, parts, start = np.zeros(table.shape[0]), np.zeros(table.shape[0], dtype=int), [], 0
        for block in table.blocks(SCAN_CELLS):
            (rows, columns, values), (most, where) = _one_of_each_feature(block), _largest_of_each_sample(block)
            parts.append((rows, start + columns, values))
            owner, largest = np.where(most > largest, start + where, owner), np.maximum(most, largest)
            start += block.shape[1]
        filled = np.flatnonzero(largest)
        rows, columns, values = map(np.concatenate, zip(*parts, (filled, owner[filled], largest[filled]), strict=True))
        return cls(
            name_keys(adata.obs_names)[table.rows[rows]], name_keys(adata.var_names)[table.columns[columns]], values
        )

    @classmethod
    def saved_in(cls, record: Mapping[str, Any]) -> "Witnesses":
        """Those of an entry in `uns`. Format version 1 has none."""
        saved = record.get("witnesses", {})
        return cls(*(np.asarray(saved.get(field.name, [])) for field in fields(cls)))

    def sightings(self, adata: AnnData, table: Table) -> Sightings:
        rows = _positions(self.samples, adata.obs_names[table.rows])
        columns = _positions(self.features, adata.var_names[table.columns])
        found = np.flatnonzero((rows >= 0) & (columns >= 0))
        found = found[columns[found].argsort()]
        rows, (needed, columns) = rows[found], np.unique(columns[found], return_inverse=True)
        now, start = np.empty(len(found)), 0
        for block in table.take(features=needed).blocks(SCAN_CELLS):
            own = slice(*np.searchsorted(columns, [start, start + block.shape[1]]))
            now[own] = np.ravel(block[rows[own], columns[own] - start])
            start += block.shape[1]
        return Sightings(rows, self.values[found], now)


def _one_of_each_feature(block: csc_array) -> tuple[Ints, Ints, Floats]:
    sizes = np.diff(block.indptr)
    columns = np.flatnonzero(sizes)
    cells = block.indptr[columns] + columns * 7919 % sizes[columns]  # a prime, to spread them over the samples
    return block.indices[cells], columns, block.data[cells]


def _largest_of_each_sample(block: csc_array) -> tuple[Floats, Ints]:
    most, where = np.zeros(block.shape[0]), np.zeros(block.shape[0], dtype=int)
    np.maximum.at(most, block.indices, block.data)
    tops = np.flatnonzero(block.data == most[block.indices])
    where[block.indices[tops]] = np.searchsorted(block.indptr, tops, side="right") - 1
    return most, where


def _positions(keys: Ints, names: pd.Index) -> Ints:
    """Where each key is among the names, or -1. A name that is repeated is nobody's."""
    own = pd.Series(np.arange(len(names)), index=name_keys(names))
    return own[~own.index.duplicated(keep=False)].reindex(keys, fill_value=-1).to_numpy()
