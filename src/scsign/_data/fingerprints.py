"""A few cells of a table, kept by name, that later show whether it still holds the same values.

Sums would not do, since they also change when samples or features are dropped.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scsign._counts.blocks import SCAN_CELLS
from scsign._counts.cells import CellPicker, Cells, candidates
from scsign._counts.counts import name_keys
from scsign._counts.table import Table
from scsign._types import Floats, Ints

_TOLERANCE = 1e-4  # covers a round trip through float32 logs


@dataclass(frozen=True)
class Sightings:
    """The cells of a fingerprint that a table still has: their rows in it, what they held, and what they hold."""

    rows: Ints
    then: Floats
    now: Floats

    @property
    def agree(self) -> bool:
        return bool(np.allclose(self.now, self.then, rtol=_TOLERANCE, atol=0))


@dataclass(frozen=True)
class Fingerprint:
    """One non-zero cell of each feature, and each sample's largest."""

    samples: Ints
    features: Ints
    """Both as `name_keys`."""
    values: Floats

    @classmethod
    def of(cls, adata: AnnData, table: Table) -> "Fingerprint":
        """`table` is some of the samples and features of a matrix of `adata`."""
        picker, width = CellPicker(table.shape[0]), table.block_width(SCAN_CELLS)
        for index, block in enumerate(table.blocks(SCAN_CELLS)):
            picker.add(index * width, candidates(block))
        return cls.named(adata, table, picker.picked())

    @classmethod
    def named(cls, adata: AnnData, table: Table, cells: Cells) -> "Fingerprint":
        """The same from the cells that the table's profile has picked."""
        rows, columns, values = cells
        return cls(
            name_keys(adata.obs_names)[table.rows[rows]], name_keys(adata.var_names)[table.columns[columns]], values
        )

    @classmethod
    def saved_in(cls, record: Mapping[str, Any]) -> "Fingerprint":
        """Those of an entry in `uns`. Format version 1 has none."""
        saved = record.get("witnesses", {})
        return cls(*(np.asarray(saved.get(field.name, [])) for field in fields(cls)))

    def sightings(self, adata: AnnData, table: Table) -> Sightings:
        rows = positions_of(self.samples, adata.obs_names[table.rows])
        columns = positions_of(self.features, adata.var_names[table.columns])
        found = np.flatnonzero((rows >= 0) & (columns >= 0))
        found = found[columns[found].argsort()]
        rows, (needed, columns) = rows[found], np.unique(columns[found], return_inverse=True)
        now, start = np.empty(len(found)), 0
        for block in table.take(features=needed).blocks(SCAN_CELLS):
            own = slice(*np.searchsorted(columns, [start, start + block.shape[1]]))
            now[own] = np.ravel(block[rows[own], columns[own] - start])
            start += block.shape[1]
        return Sightings(rows, self.values[found], now)


def positions_of(keys: Ints, names: pd.Index) -> Ints:
    """Where each key is among the names, or -1. A name that is repeated is nobody's."""
    own = pd.Series(np.arange(len(names)), index=name_keys(names))
    return own[~own.index.duplicated(keep=False)].reindex(keys, fill_value=-1).to_numpy()
