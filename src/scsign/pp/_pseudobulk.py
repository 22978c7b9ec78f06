"""Sum cells into samples."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import anndata as ad
import numpy as np
import pandas as pd

from scsign._counts.lengths import LENGTHS
from scsign._data.container import in_memory
from scsign._data.raw_counts import counts_remedy
from scsign._design.checks import MIN_GROUP_SIZE
from scsign._messages import either, import_extra, listing, named, option, warn
from scsign.io._mudata import new_mudata
from scsign.pp._samples import Samples, row_names, without_unused_levels
from scsign.pp._summing import Summable

if TYPE_CHECKING:
    from mudata import MuData


def pseudobulk(
    adata: ad.AnnData,
    sample: str | Sequence[str],
    *,
    cell_type: str | None = None,
    groupby: str | None = None,
    layer: str | None = None,
    min_cells: int = 10,
    split: bool = True,
) -> "ad.AnnData | MuData":
    """Sum the counts of each sample's cells, so that samples, not cells, are the replicates of a test.

    Parameters
    ----------
    adata
        Cells by genes, with raw counts. A table on disk or in Dask is read once, a chunk at a time.
    sample
        The `obs` column that names each cell's sample. Give several, such as `["donor", "condition"]`, if a sample is
        their combination.
    cell_type
        The `obs` column of cell types, to sum each type apart.
    groupby
        The column of groups that will be compared. A sample with cells in several groups is split, into sums named as
        in `donor_condition`. Cell types that have enough samples in fewer than two groups are left out, with a warning.
    layer
        The layer of raw counts, if they are not in `X`.
    min_cells
        Sums of fewer cells are left out, with a warning.
    split
        With `cell_type`, `True` gives a MuData with one modality for each cell type, and needs the extra `mudata`.
        `False` gives one AnnData with a row for each sample and cell type.

    Returns
    -------
    A new object with the sums in `X` and a copy of `var`. `obs` holds `n_cells`, the cell type, and every column that
    is constant within each sample, except `library_size`. `uns["pseudobulk"]` holds the parameters, what was left out,
    and the columns that varied. In a MuData each modality has its own `obs`, with the samples' names as its index. Its
    key is the cell type, with `_` for any slash. A layer `"effective_length"` becomes the mean length of each sum's
    molecules.

    Examples
    --------
    >>> import anndata as ad, numpy as np, pandas as pd
    >>> import scsign as ss
    >>> obs = pd.DataFrame({"donor": list("aabb"), "condition": ["ctrl", "ctrl", "stim", "stim"]}, index=list("wxyz"))
    >>> bulk = ss.pp.pseudobulk(ad.AnnData(np.array([[1], [2], [3], [4]]), obs=obs), "donor", min_cells=2)
    >>> bulk.X.tolist(), bulk.obs["condition"].tolist()
    ([[3], [7]], ['ctrl', 'stim'])
    """
    counts = Summable.of(adata, layer)
    if cell_type is not None and split:
        try:
            import_extra("mudata", "mudata")
        except ImportError as error:
            raise ImportError(f"{error}{either(' Or pass split=False for one AnnData.', '')}") from error

    samples = Samples.of(adata, sample, cell_type, groupby)
    groups, obs = samples.grouped(cell_type)

    enough = (obs["n_cells"] >= min_cells).to_numpy()
    if not enough.any():
        raise ValueError(f"No sum has {option('min_cells', min_cells)} cells; the largest has {obs['n_cells'].max()}.")
    left_out = obs.index[~enough].tolist()
    if left_out:
        warn(f"Left out {len(left_out)} of {len(obs)} sums of fewer than {min_cells} cells: {listing(left_out)}.")
    if groupby is not None and cell_type is not None:
        enough = enough & _testable(obs, enough, cell_type, groupby)

    rows = np.full(adata.n_obs, -1)
    rows[samples.positions] = np.where(enough, enough.cumsum() - 1, -1)[groups]
    sums = counts.sum_cells(rows)
    if not sums.of_counts:
        raise ValueError(
            f"{'X' if layer is None else f'Layer {layer!r}'} holds fractional, negative or missing values, as after "
            "log-normalising or scaling, and only counts can be summed. Round estimated counts first. "
            f"{counts_remedy(adata)}"
        )
    bulk = ad.AnnData(
        sums.values.astype(np.int64, copy=False),
        obs=without_unused_levels(obs[enough]),
        var=in_memory(adata.var).copy(),
    )
    if LENGTHS in adata.layers:
        bulk.layers[LENGTHS] = counts.lengths_of_sums(rows)
    bulk.uns["pseudobulk"] = samples.record | {
        "cell_type": cell_type,
        "layer": layer,
        "min_cells": min_cells,
        "left_out": obs.index[~enough].tolist(),
    }
    return _by_cell_type(bulk, samples.keys, cell_type) if cell_type is not None and split else bulk


def _testable(obs: pd.DataFrame, enough: np.ndarray, cell_type: str, groupby: str) -> np.ndarray:
    """Flag the sums of those cell types that keep enough samples in two groups."""
    sizes = obs.assign(n_cells=enough).groupby([cell_type, groupby], observed=True)["n_cells"].sum()
    n_groups = (sizes.unstack(fill_value=0) >= MIN_GROUP_SIZE).sum(axis=1)
    scarce = n_groups.index[n_groups < 2]
    if len(scarce) == len(n_groups):
        raise ValueError(
            f"No cell type has {MIN_GROUP_SIZE} samples in each of two groups of {groupby!r}. Lower "
            f"{named('min_cells')}, or, for a number, {either('leave out groupby', 'add it to --pseudobulk')}."
        )
    if len(scarce):
        warn(f"Left out {listing(scarce, 20)}, without {MIN_GROUP_SIZE} samples in each of two groups of {groupby!r}.")
    return obs[cell_type].isin(n_groups.index.difference(scarce)).to_numpy()


def _by_cell_type(bulk: ad.AnnData, sample_keys: list[str], cell_type: str) -> "MuData":
    modalities = {}
    labels = bulk.obs[cell_type].drop_duplicates().sort_values()
    taken = set(map(str, labels))
    for label in labels:
        modality = bulk[(bulk.obs[cell_type] == label).to_numpy()].copy()
        modality.obs_names = row_names(modality.obs, sample_keys)
        key = re.sub(r"[/\\]|^\.*$", "_", str(label))
        while key != str(label) and (key in taken or key in modalities):
            key += "_"
        modalities[key] = modality
    # Axis -1 says that modalities share both samples and genes, so the genes keep their names.
    return new_mudata(modalities, axis=-1)
