"""`obs["library_size"]`: reading it, and keeping a copy that scsign wrote from outliving its counts."""

from dataclasses import asdict

import numpy as np
import pandas as pd
from anndata import AnnData

from scsign._counts import scales
from scsign._counts.counts import Counts
from scsign._counts.table import Table
from scsign._data.container import in_memory
from scsign._data.fingerprints import Fingerprint
from scsign._data.views import detach
from scsign._design.columns import is_number
from scsign._messages import either, listing, warn
from scsign._types import Floats, Ints

_COLUMN, _RECORD = "library_size", "library_size_source"


def write_library_size(
    adata: AnnData, sizes: Floats, layer: str | None, fingerprint: Fingerprint, n_summed: int
) -> None:
    """Store the sums of `n_summed` features, and what it takes to know them and their counts again."""
    detach(adata)
    adata.obs[_COLUMN] = sizes
    # Unlike uns, obsm follows the samples through anndata.concat.
    adata.obsm[_RECORD] = np.column_stack([sizes, np.full(len(sizes), n_summed)]).astype(float)
    adata.uns[_RECORD] = {"layer": layer or "", "witnesses": asdict(fingerprint)}


def features_summed(adata: AnnData) -> int | None:
    """Over how many features scsign took the column, or None if it is the user's own."""
    if _COLUMN not in adata.obs.columns or not is_number(column := in_memory(adata.obs)[_COLUMN]):
        return None
    if _RECORD in adata.obsm:
        sizes, n_summed = np.asarray(adata.obsm[_RECORD]).T
        return int(n_summed.max()) if np.array_equal(column, sizes) else None
    record = adata.uns.get(_RECORD, {})  # format version 1 kept only the sum, which dropping samples lowers
    return int(record["n_vars"]) if "total" in record and column.sum() <= record["total"] * (1 + 1e-9) else None


def stored_library_size(adata: AnnData, layer: str | None, table: Table) -> pd.Series | None:
    """The column for the table's samples, unless scsign wrote it and the table's row sums are the better guide.

    They are, unless features were dropped since and the counts are still the same.
    """
    n_summed = features_summed(adata)
    if _COLUMN not in adata.obs.columns or n_summed == adata.n_vars:
        return None
    column = in_memory(adata.obs)[_COLUMN].iloc[table.rows]
    if n_summed is None:  # joining tables leaves the column empty for those that lacked it
        return None if column.isna().all() else column
    seen = Fingerprint.saved_in(adata.uns.get(_RECORD, {})).sightings(adata, table)
    return column if (seen.agree if len(seen.rows) else _same_place(adata, layer)) else None


def warn_of_doubtful_depth(adata: AnnData, counts: Counts, codes: Ints) -> None:
    """Speak up where a depth from before filtering was given up, or cannot be checked and bears on the comparison."""
    if features_summed(adata) in (None, adata.n_vars):
        return
    table, sizes, row_sums = counts.table, counts.library_size, counts.row_sums
    if sizes is row_sums:
        warn(
            "obs['library_size'] is from before features were dropped, but not from these counts, so their row sums "
            "are used. To keep that depth, delete obsm['library_size_source']."
        )
        return
    kept = np.bincount(codes, np.log(row_sums / sizes)) / np.bincount(codes)
    fingerprint = Fingerprint.saved_in(adata.uns.get(_RECORD, {}))
    if np.ptp(kept) > np.log(1.5) and not len(fingerprint.sightings(adata, table).rows):
        warn(
            f"The groups' counts make up {np.exp(kept.min()):.0%} and {np.exp(kept.max()):.0%} of obs['library_size'], "
            "and since names have changed or objects were joined, scsign cannot check that it belongs to them. If the "
            "counts have changed, renew it with pp.library_size."
        )


def checked_library_size(adata: AnnData, layer: str | None, table: Table, row_sums: Floats, kind: str) -> Floats:
    """The library sizes of the table's samples. Beside proportions they may be in reads, and so in other units."""
    column = stored_library_size(adata, layer, table)
    if column is None:
        return row_sums
    place = either("obs['library_size']", "The column 'library_size'")
    remedy = "Correct the column, or delete it to use the row sums."
    if not is_number(column):
        raise ValueError(f"{place} must hold numbers, not {listing(column.unique(), 3)}. {remedy}")
    sizes = column.to_numpy(dtype=float, na_value=np.nan)
    short = sizes < row_sums * (1 - 1e-5) - 0.5  # estimated counts may have had their total rounded
    if short.any() and features_summed(adata) is not None:
        return row_sums
    if not (valid := np.isfinite(sizes) & (sizes > 0)).all():
        raise ValueError(f"{place} is not a positive number for {listing(column.index[~valid])}. {remedy}")
    if short.any() and kind != scales.RELATIVE:
        raise ValueError(
            f"{place} is below the row sums for {listing(column.index[short])}, so it cannot be the total "
            f"of these counts. {remedy}"
        )
    return sizes


def totals(sizes: Floats, row_sums: Floats, kind: str) -> Floats:
    """What a feature's share is a share of, in the table's own units."""
    if kind != scales.RELATIVE:
        return sizes
    # A constant is what the proportions summed to before filtering, unless it counts rarefied reads.
    if np.ptp(sizes) > 1e-3 * sizes.max():
        return row_sums
    return sizes if 1 - 1e-3 < sizes.max() / row_sums.max() < 10 else sizes * row_sums.max() / sizes.max()


def library_totals(adata: AnnData, layer: str | None, table: Table, row_sums: Floats, kind: str) -> Floats:
    """The `totals` of a table's samples, none of which is empty."""
    return totals(checked_library_size(adata, layer, table, row_sums, kind), row_sums, kind)


def _same_place(adata: AnnData, layer: str | None) -> bool:
    return str(adata.uns.get(_RECORD, {}).get("layer", "")) == (layer or "")
