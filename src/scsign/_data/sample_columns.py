"""Finding the columns that a call names: in `obs`, in a MuData's shared `obs`, or among another modality's features."""

import re

import pandas as pd
from anndata import AnnData

from scsign._data.container import check_unique_names, is_mudata, modality, obs_column
from scsign._data.feature_columns import feature_column
from scsign._data.summed_cells import SummedCells
from scsign._design.columns import combined, labels
from scsign._messages import either, listing, named
from scsign._types import Container


def term_columns(data: Container, mod: str | None, term: str, argument: str) -> list[pd.Series]:
    """The column that `term` names, or each column of an interaction such as ``"age * sex"``."""
    if not isinstance(term, str):
        raise TypeError(f"{argument} takes the name of an obs column, not a {type(term).__name__}.")
    column = _find_column(data, mod, term)
    if column is not None:
        return [column]
    for separator in "*:":
        parts = [_find_column(data, mod, part) for part in re.split(rf"\s*\{separator}\s*", term)]
        if all(part is not None for part in parts):
            return [part for part in parts if part is not None]
    if (record := SummedCells.of(modality(data, mod))) is not None:
        record.refuse_varying([term, *re.split(r"\s*[*:]\s*", term)], argument)
    known = list(modality(data, mod).obs.columns) + (list(data.obs.columns) if is_mudata(data) else [])
    raise KeyError(
        f"{named(argument)}: {term!r} is not a column of {either('obs', 'the metadata')}. Its columns are "
        f"{listing(dict.fromkeys(known), 30)}."
    )


def sample_column(data: Container, mod: str | None, name: str, argument: str) -> pd.Series:
    """One value for each sample of the modality. An interaction gives the combinations of its columns' levels."""
    columns = term_columns(data, mod, name, argument)
    return combined(columns, name) if columns[1:] else columns[0]


def _find_column(data: Container, mod: str | None, name: str) -> pd.Series | None:
    adata = modality(data, mod)
    found = {"obs": obs_column(adata, name)}
    if is_mudata(data):
        prefix, _, rest = name.partition(":")
        if prefix in data.mod and (column := _modality_column(data.mod[prefix], rest)) is not None:
            found = {prefix: column}
        else:
            found["the shared obs"] = obs_column(data, name)
            if all(column is None for column in found.values()):
                found = {key: _modality_column(other, name) for key, other in data.mod.items() if other is not adata}
    aligned = {
        place: column.reindex(adata.obs_names).rename(name) for place, column in found.items() if column is not None
    }
    return _agreed(aligned, name) if aligned else None


def _agreed(columns: dict[str, pd.Series], name: str) -> pd.Series:
    """Merge the copies of a column, which may each lack samples but must not contradict one another."""
    (first_place, merged), *others = columns.items()
    for place, column in others:
        differs = merged.notna() & column.notna() & (labels(merged) != labels(column))
        if differs.any():
            raise ValueError(
                f"{name!r} differs between {first_place} and {place} for the samples {listing(merged.index[differs])}. "
                f"Name the modality to take it from, as in 'modality:{name}'."
            )
        if (merged.isna() & column.notna()).any():
            merged = merged.astype(object).where(merged.notna(), column.astype(object)).infer_objects()
    return merged


def _modality_column(adata: AnnData, name: str) -> pd.Series | None:
    """A column of a modality's obs, or the values of one of its features."""
    column = obs_column(adata, name)
    if column is None and name in adata.var_names:
        column = feature_column(adata, name)
    if column is not None:
        check_unique_names(adata)
    return column
