"""Which sample each cell belongs to, and which of the cells' columns describe samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import anndata as ad
import numpy as np
import pandas as pd

from scsign._data.container import in_memory
from scsign._design.columns import is_missing, is_number
from scsign._design.linear import lies_within
from scsign._messages import either, listing, option, warn
from scsign._types import Ints, as_list

# More values than these within one sample describe its cells, not conditions.
_MOST_NUMBERS, _MOST_LABELS = 12, 50


@dataclass(frozen=True)
class Samples:
    """The cells that have all their labels."""

    cells: pd.DataFrame
    positions: Ints
    """Of those cells among all."""
    sample: list[str]
    split_by: str | None
    varying: list[str]

    @classmethod
    def of(
        cls, adata: ad.AnnData, sample: str | Sequence[str], cell_type: str | None, groupby: str | None
    ) -> "Samples":
        """A sample is split if `groupby` varies within it."""
        obs, sample = in_memory(adata.obs), as_list(sample)
        _check_names(obs, sample, cell_type, groupby)
        needed = [*sample, *as_list(cell_type)]
        labelled = ~np.any([is_missing(obs[name]) for name in needed], axis=0)
        if groupby is not None and _varies(obs.loc[labelled, groupby], _codes(obs.loc[labelled, sample], sample)):
            needed, labelled = [*needed, groupby], labelled & ~is_missing(obs[groupby])
        if not labelled.any():
            raise ValueError(f"No cell has a value in {listing(needed)}.")
        cells = obs if labelled.all() else obs[labelled]
        codes, split_by = _codes(cells, sample), None
        if groupby is not None and _varies(cells[groupby], codes):
            _refuse_measure_of_cells(cells[groupby], codes, sample)
            codes, split_by = _codes(cells, [*sample, groupby]), groupby
        if not labelled.all():
            warn(f"Left out {(~labelled).sum()} of {len(obs)} cells that have no value in {listing(needed)}.")
        varying = [name for name in cells.columns if _varies(cells[name], codes)]
        return cls(cells, np.flatnonzero(labelled), sample, split_by, varying)

    @property
    def keys(self) -> list[str]:
        """The columns that together name a sample."""
        return [*self.sample, *as_list(self.split_by)]

    @property
    def record(self) -> dict[str, Any]:
        """What `SummedCells` reads back."""
        return {"sample": self.sample, "split_by": self.split_by, "varying": [str(name) for name in self.varying]}

    def grouped(self, cell_type: str | None = None) -> tuple[Ints, pd.DataFrame]:
        """Each cell's row, and the `obs` of a row for each sample, or for each sample and cell type."""
        keys = [*self.keys, *as_list(cell_type)]
        codes = _codes(self.cells, keys)
        # A cell's library size is not its sample's, even if all cells share it.
        kept = [name for name in self.cells.columns if name in keys or name not in (*self.varying, "library_size")]
        obs = self.cells.iloc[np.unique(codes, return_index=True)[1]][kept].assign(n_cells=np.bincount(codes))
        return codes, obs.set_axis(row_names(obs, keys))


def row_names(obs: pd.DataFrame, keys: list[str]) -> pd.Index:
    """Join each row's labels."""
    names = pd.Index(["_".join(map(str, labels)) for labels in zip(*(obs[key] for key in keys), strict=True)])
    if names.has_duplicates:
        repeated = listing(names[names.duplicated()])
        raise ValueError(f"Different labels in {listing(keys)} join to the same name, {repeated}. Rename one.")
    return names


def without_unused_levels(obs: pd.DataFrame) -> pd.DataFrame:
    """A copy, as subsetting an AnnData would leave it."""
    obs = obs.copy()
    for name in obs.select_dtypes("category"):
        obs[name] = obs[name].cat.remove_unused_categories()
    return obs


def _check_names(obs: pd.DataFrame, sample: list[str], cell_type: str | None, groupby: str | None) -> None:
    for argument, name in ("cell_type", cell_type), ("groupby", groupby):
        if len(as_list(name)) > 1 or isinstance(name, list):
            raise TypeError(f"{argument} takes the name of one obs column, not a {type(name).__name__}.")
    keys = [*sample, *as_list(cell_type)]
    if absent := [key for key in (*keys, *as_list(groupby)) if key not in obs.columns]:
        raise KeyError(f"obs has no column {listing(absent)}. Its columns are {listing(obs.columns, 20)}.")
    if not sample or len(set(keys)) < len(keys):
        raise ValueError(
            either(
                "sample must name at least one column, and sample and cell_type no column twice.",
                "--pseudobulk and --cell-type must name different columns.",
            )
        )
    if groupby is not None and groupby == cell_type:
        remedy = either(f"leave out groupby={groupby!r}", "to compare them, leave out --cell-type")
        raise ValueError(f"Cell types are kept apart already, so {remedy}.")


def _codes(cells: pd.DataFrame, keys: list[str]) -> Ints:
    return cells.groupby([cells[key] for key in keys], observed=True).ngroup().to_numpy()


def _varies(column: pd.Series, samples: Ints) -> bool:
    """A missing value counts as one more value."""
    try:
        codes = pd.factorize(column)[0]
    except TypeError:  # such as a column of lists
        return True
    return not lies_within(samples, codes)


def _refuse_measure_of_cells(column: pd.Series, samples: Ints, sample: list[str]) -> None:
    most = column.groupby(samples).nunique().max()
    if most > (_MOST_NUMBERS if is_number(column) else _MOST_LABELS) or column.nunique() > len(column) / 2:
        raise KeyError(
            f"{option('groupby', column.name)} has not one value a sample, or a few, but up to {most}, so it describes "
            "cells. Cut it into a few levels, or, if each value does mark a sample, pass "
            f"{option(either('sample', 'pseudobulk'), [*sample, column.name])}."
        )
