"""Telling the user where the counts are, when the table at hand holds something else."""

from typing import Any

import numpy as np
from anndata import AnnData
from scipy import sparse

from scsign._counts.matrices import in_dask, tile_slices, unmasked
from scsign._counts.sums import flaws_of
from scsign._data.views import behind
from scsign._messages import either, listing, option


def counts_remedy(adata: AnnData) -> str:
    """Point at the layers, and at `.raw` if it holds counts."""
    layers = [name for name in adata.layers if name is not None]
    known = f"there are {listing(layers)}" if layers else "there are no layers"
    return f"Name the raw counts with {option('layer')} ({known}).{raw_remedy(adata)}"


def raw_remedy(adata: AnnData) -> str:
    """A sentence to append, or nothing. `.raw` often holds logs, so one tile of it is looked at."""
    raw = behind(adata)[0].raw
    if raw is None or raw.X is None or 0 in raw.shape:
        return ""
    values = raw.X
    if in_dask(values):
        from dask import delayed

        counted = delayed(_are_counts)(values.to_delayed()[0, 0]).compute()
    else:
        rows, columns = tile_slices(values)
        counted = _are_counts(values[rows[0], columns[0]])
    if not counted:
        return ""
    in_memory = isinstance(values, np.ndarray) or sparse.issparse(values)
    # to_adata copies, which a matrix on disk cannot.
    code = "adata.raw.to_adata()" if in_memory else "anndata.AnnData(adata.raw.X, obs=adata.obs, var=adata.raw.var)"
    return " Counts are in .raw: " + either(f"use {code} in place of adata.", f"in Python, save {code} as a new file.")


def _are_counts(tile: Any) -> bool:
    data = tile.data if sparse.issparse(tile) else np.asarray(unmasked(tile))
    return data.dtype.kind in "iuf" and not flaws_of(data) and bool((data > 1).any())
