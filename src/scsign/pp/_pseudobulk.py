"""Sum cells into samples."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse

from scsign._design.checks import MIN_GROUP_SIZE
from scsign._messages import import_extra, listing, warn
from scsign.io._mudata import new_mudata
from scsign.pp._summing import layer_advice, matrix_to_sum, stored_values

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
        Cells by genes, with raw counts.
    sample
        The `obs` column that names each cell's sample. Give several, such as `["donor", "condition"]`, if a sample is
        their combination.
    cell_type
        The `obs` column of cell types, to sum each type apart.
    groupby
        With `cell_type`, the column of groups that will be compared. Cell types with too few samples in some group to
        be tested are left out, with a warning.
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
    is constant within each sample, except `library_size`. `uns["pseudobulk"]` holds the parameters and what was left
    out. In a MuData each modality has its own `obs`, with the samples' names as its index. Its key is the cell type,
    with `_` for any slash.

    Examples
    --------
    >>> import anndata as ad, numpy as np, pandas as pd
    >>> import scsign as ss
    >>> obs = pd.DataFrame({"donor": list("aabb"), "condition": ["ctrl", "ctrl", "stim", "stim"]}, index=list("wxyz"))
    >>> bulk = ss.pp.pseudobulk(ad.AnnData(np.array([[1], [2], [3], [4]]), obs=obs), "donor", min_cells=2)
    >>> bulk.X.tolist(), bulk.obs["condition"].tolist()
    ([[3], [7]], ['ctrl', 'stim'])
    """
    counts = matrix_to_sum(adata, layer)
    sample_keys = [sample] if isinstance(sample, str) else list(sample)
    keys = sample_keys if cell_type is None else [*sample_keys, cell_type]
    _check_keys(adata.obs, sample_keys, keys)
    _check_counts(counts, adata, layer)
    as_mudata = cell_type is not None and split
    if as_mudata:
        try:
            import_extra("mudata", "mudata")
        except ImportError as error:
            raise ImportError(f"{error} Or pass split=False for one AnnData.") from error

    labelled = adata.obs[keys].notna().all(axis=1).to_numpy()
    if not labelled.any():
        raise ValueError(f"No cell has a value in {listing(keys)}.")
    if not labelled.all():
        warn(f"Left out {(~labelled).sum()} of {adata.n_obs} cells that have no value in {listing(keys)}.")
        counts = counts[labelled]
    cells = adata.obs[labelled]
    groups = cells.groupby([cells[key] for key in keys], observed=True).ngroup().to_numpy()
    first_cells = np.unique(groups, return_index=True)[1]
    obs = cells.iloc[first_cells][_sample_columns(cells, sample_keys, keys)].assign(n_cells=np.bincount(groups))
    obs.index = _row_names(obs, keys)

    enough = (obs["n_cells"] >= min_cells).to_numpy()
    if not enough.any():
        raise ValueError(f"No sum has min_cells={min_cells} cells; the largest has {obs['n_cells'].max()}.")
    left_out = obs.index[~enough].tolist()
    if left_out:
        warn(f"Left out {len(left_out)} of {len(obs)} sums of fewer than {min_cells} cells: {listing(left_out)}.")
    if groupby is not None:
        enough = enough & _testable(obs, enough, cell_type, groupby)
        left_out = obs.index[~enough].tolist()
    bulk = ad.AnnData(_sums(counts, groups), obs=obs, var=adata.var.copy())[enough].copy()
    bulk.uns["pseudobulk"] = {
        "sample": sample_keys,
        "cell_type": cell_type,
        "layer": layer,
        "min_cells": min_cells,
        "left_out": left_out,
    }
    return _by_cell_type(bulk, sample_keys, keys[-1]) if as_mudata else bulk


def _check_keys(obs: pd.DataFrame, sample_keys: list[str], keys: list[str]) -> None:
    if absent := [key for key in keys if key not in obs.columns]:
        raise KeyError(f"obs has no column {listing(absent)}. Its columns are {listing(obs.columns, 20)}.")
    if not sample_keys or len(set(keys)) < len(keys):
        raise ValueError("sample must name at least one column, and sample and cell_type no column twice.")


def _check_counts(counts: Any, adata: ad.AnnData, layer: str | None) -> None:
    values = stored_values(counts)
    # In blocks, since a copy of all the cells may not fit in memory.
    for block in np.array_split(values, values.size // 2**22 + 1):
        whole = block.dtype.kind != "f" or (np.isfinite(block).all() and (np.rint(block) == block).all())
        if not whole or (block < 0).any():
            raise ValueError(
                f"{'X' if layer is None else f'Layer {layer!r}'} holds fractional, negative or missing values, as "
                f"after log-normalising or scaling, and only counts can be summed. {layer_advice(adata)} "
                "Round estimated counts first."
            )


def _sample_columns(cells: pd.DataFrame, sample_keys: list[str], keys: list[str]) -> list[str]:
    """The columns that describe samples. A cell's library size is not its sample's, even if all cells share it."""
    samples = cells.groupby([cells[key] for key in sample_keys], observed=True).ngroup().to_numpy()
    first_of_sample = np.unique(samples, return_index=True)[1][samples]

    def is_constant(name: str) -> bool:
        codes = pd.factorize(cells[name])[0]
        return bool((codes == codes[first_of_sample]).all())

    return [name for name in cells.columns if name in keys or (name != "library_size" and is_constant(name))]


def _testable(obs: pd.DataFrame, enough: np.ndarray, cell_type: str | None, groupby: str) -> np.ndarray:
    """Flag the sums of those cell types that keep enough samples in every group."""
    if cell_type is None:
        raise ValueError("groupby chooses among cell types, so it needs cell_type.")
    if groupby not in obs.columns:
        raise KeyError(f"groupby={groupby!r} is not among the columns with one value a sample: {listing(obs, 20)}.")
    sizes = obs.assign(n_cells=enough).groupby([cell_type, groupby], observed=True)["n_cells"].sum()
    smallest = sizes.unstack(fill_value=0).min(axis=1)
    scarce = smallest.index[smallest < MIN_GROUP_SIZE]
    if len(scarce) == len(smallest):
        raise ValueError(f"No cell type has {MIN_GROUP_SIZE} samples in every group of {groupby!r}.")
    if len(scarce):
        warn(f"Left out {listing(scarce, 20)}, with fewer than {MIN_GROUP_SIZE} samples in a group of {groupby!r}.")
    return obs[cell_type].isin(smallest.index.difference(scarce)).to_numpy()


def _row_names(obs: pd.DataFrame, keys: list[str]) -> pd.Index:
    names = pd.Index(["_".join(map(str, labels)) for labels in zip(*(obs[key] for key in keys), strict=True)])
    if names.has_duplicates:
        repeated = listing(names[names.duplicated()])
        raise ValueError(f"Different labels in {listing(keys)} join to the same name, {repeated}. Rename one.")
    return names


def _sums(counts: Any, groups: np.ndarray) -> np.ndarray:
    import scanpy as sc

    # Numbered groups keep scanpy from joining and reordering the user's labels.
    obs = pd.DataFrame({"group": pd.Categorical(groups)}, index=np.arange(len(groups)).astype(str))
    summed = sc.get.aggregate(ad.AnnData(counts, obs=obs), "group", "sum")
    sums = summed.layers["sum"]
    sums = sums.toarray() if sparse.issparse(sums) else np.asarray(sums)
    return sums[np.argsort(summed.obs["group"].astype(int).to_numpy())].astype(np.int64)


def _by_cell_type(bulk: ad.AnnData, sample_keys: list[str], cell_type: str) -> "MuData":
    modalities = {}
    labels = bulk.obs[cell_type].drop_duplicates().sort_values()
    taken = set(map(str, labels))
    for label in labels:
        modality = bulk[(bulk.obs[cell_type] == label).to_numpy()].copy()
        modality.obs_names = _row_names(modality.obs, sample_keys)
        key = re.sub(r"[/\\]|^\.*$", "_", str(label))
        while key != str(label) and (key in taken or key in modalities):
            key += "_"
        modalities[key] = modality
    # Axis -1 says that modalities share both samples and genes, so the genes keep their names.
    return new_mudata(modalities, axis=-1)
