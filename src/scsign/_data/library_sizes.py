"""`obs["library_size"]`: reading it, and keeping a copy that scsign wrote from outliving its counts."""

from dataclasses import asdict

import numpy as np
import pandas as pd
from anndata import AnnData

from scsign._data import scale
from scsign._data.container import in_memory
from scsign._data.designs import is_number
from scsign._data.witnesses import Witnesses
from scsign._messages import listing
from scsign._stats.table import Table
from scsign._types import Floats

_COLUMN, _RECORD = "library_size", "library_size_source"


def write_library_size(
    adata: AnnData, sizes: Floats, layer: str | None, witnesses: Witnesses, *, filtered: bool = False
) -> None:
    """Store the sizes, and what it takes to know them and their counts again. `filtered` if they predate a filter."""
    adata.obs[_COLUMN] = sizes
    adata.uns[_RECORD] = {
        "layer": layer or "",
        "n_vars": adata.n_vars,
        "filtered": filtered,
        "sizes": np.unique(sizes),
        "witnesses": asdict(witnesses),
    }


def is_ours(adata: AnnData) -> bool:
    """Whether the column is still the one that scsign wrote, or a part of it."""
    if _COLUMN not in adata.obs.columns or _RECORD not in adata.uns:
        return False
    column, record = in_memory(adata.obs)[_COLUMN], adata.uns[_RECORD]
    if not is_number(column):
        return False
    if "sizes" not in record:  # format version 1 kept only their sum
        return bool(column.sum() <= float(record["total"]) * (1 + 1e-9))
    return bool(column.isin(np.asarray(record["sizes"])).all())


def needs_writing(adata: AnnData, layer: str | None, table: Table, row_sums: Floats) -> bool:
    """Whether the column is missing, or was written from earlier counts in the place of these."""
    if _COLUMN not in adata.obs.columns:
        return True
    if not is_ours(adata) or str(adata.uns[_RECORD]["layer"]) != (layer or "") or _lost_features(adata):
        return False
    return not np.array_equal(in_memory(adata.obs)[_COLUMN].iloc[table.rows], row_sums)


def stored_library_size(adata: AnnData, layer: str | None, table: Table) -> pd.Series | None:
    """The column for the table's samples, unless scsign wrote it and the table's row sums are the better guide.

    They are, unless features were dropped since and the counts are still the same.
    """
    if _COLUMN not in adata.obs.columns:
        return None
    column = in_memory(adata.obs)[_COLUMN].iloc[table.rows]
    if not is_ours(adata):
        return column
    if not _lost_features(adata):
        return None
    record = adata.uns[_RECORD]
    seen = Witnesses.saved_in(record).sightings(adata, table)
    return column if (seen.agree if len(seen.rows) else str(record["layer"]) == (layer or "")) else None


def checked_library_size(adata: AnnData, layer: str | None, table: Table, row_sums: Floats, kind: str) -> Floats:
    """The library sizes of the table's samples. Beside proportions they may be in reads, and so in other units."""
    column = stored_library_size(adata, layer, table)
    if column is None:
        return row_sums
    remedy = "Correct the column, or delete it to use the row sums."
    if not is_number(column):
        raise ValueError(f"obs['library_size'] must hold numbers, not {listing(column.unique(), 3)}. {remedy}")
    sizes = column.to_numpy(dtype=float, na_value=np.nan)
    short = sizes < row_sums * (1 - 1e-5) - 0.5  # estimated counts may have had their total rounded
    if short.any() and is_ours(adata):
        return row_sums
    if not (valid := np.isfinite(sizes) & (sizes > 0)).all():
        raise ValueError(f"obs['library_size'] is not a positive number for {listing(column.index[~valid])}. {remedy}")
    if short.any() and kind != scale.RELATIVE:
        raise ValueError(
            f"obs['library_size'] is below the row sums for {listing(column.index[short])}, so it cannot be the total "
            f"of these counts. {remedy}"
        )
    return sizes


def totals(sizes: Floats, row_sums: Floats, kind: str) -> Floats:
    """What a feature's share is a share of, in the table's own units."""
    if kind != scale.RELATIVE:
        return sizes
    # A constant is what the proportions summed to before filtering, unless it counts rarefied reads.
    if np.ptp(sizes) > 1e-3 * sizes.max():
        return row_sums
    return sizes if 1 - 1e-3 < sizes.max() / row_sums.max() < 10 else sizes * row_sums.max() / sizes.max()


def library_totals(adata: AnnData, layer: str | None, table: Table, row_sums: Floats, kind: str) -> Floats:
    """The `totals` of a table's samples, none of which is empty."""
    return totals(checked_library_size(adata, layer, table, row_sums, kind), row_sums, kind)


def _lost_features(adata: AnnData) -> bool:
    record = adata.uns[_RECORD]
    return bool(record.get("filtered", False)) or int(record["n_vars"]) != adata.n_vars
