"""Finding the modality, the matrix and the columns that a call names."""

import re
from typing import Any

import pandas as pd
from anndata import AnnData

from scsign._data.summed_cells import SummedCells
from scsign._design.columns import combined, labels
from scsign._messages import either, listing, named, option
from scsign._types import Container, Modalities, as_list


def is_mudata(data: object) -> bool:
    """Tell a MuData without importing mudata."""
    return not isinstance(data, AnnData) and hasattr(data, "mod")


def modality(data: Container, mod: str | None) -> AnnData:
    """The AnnData that holds the features."""
    if isinstance(data, AnnData):
        if mod is not None:
            raise ValueError(
                f"{option('mod', mod)} picks a modality of a MuData, but this is an AnnData. Leave it out."
            )
        return data
    if not is_mudata(data):
        raise TypeError(f"Expected an AnnData or a MuData, not a {type(data).__name__}. scsign.io.read makes one.")
    if mod is not None and not isinstance(mod, str):
        raise TypeError(f"mod takes the name of one modality here, not a {type(mod).__name__}.")
    if mod is None and len(data.mod) == 1:
        return next(iter(data.mod.values()))
    if mod is None:
        raise ValueError(
            f"Pick one of the modalities {listing(data.mod, 20)}, as in {option('mod', next(iter(data.mod)))}."
        )
    if mod not in data.mod:
        raise KeyError(f"{option('mod', mod)} is not among the modalities {listing(data.mod, 20)}.")
    return data.mod[mod]


def modality_names(data: Container, mod: Modalities) -> list[str | None]:
    """One or several, all of which exist. Of the cell types that `pp.pseudobulk` made, the default is all."""
    if mod is None and is_mudata(data) and _holds_cell_types(data):
        return list(data.mod)
    names = [None] if mod is None else list(dict.fromkeys(as_list(mod)))
    if not names:
        raise ValueError(f"{named('mod')} must name at least one modality.")
    for name in names:
        modality(data, name)
    return names


def _holds_cell_types(data: Container) -> bool:
    found: list[str] = []
    for adata in data.mod.values():
        record = SummedCells.of(adata)
        column = None if record is None or record.cell_type is None else _obs_column(adata, record.cell_type)
        if column is None or column.nunique() != 1:
            return False
        found.append(str(column.iloc[0]))
    return len(set(found)) == len(found) > 0


def matrix(adata: AnnData, layer: str | None) -> Any:
    """`X` or a layer, in whatever storage it has."""
    layers = [name for name in adata.layers if name is not None]
    if layer is not None and layer not in layers:
        raise KeyError(f"{option('layer', layer)} does not exist. The layers are: {listing(layers, 20) or 'none'}.")
    values = adata.X if layer is None else adata.layers[layer]
    if values is None:
        raise ValueError(
            f"X is empty. Name the counts with {option('layer')}; the layers are: {listing(layers, 20) or 'none'}."
        )
    return values


def in_memory(frame: Any) -> pd.DataFrame:
    """`obs` or `var` as a DataFrame, also when it was read lazily."""
    return frame if isinstance(frame, pd.DataFrame) else frame.to_memory()


def check_unique_names(adata: AnnData) -> None:
    """Refuse ids that could not be told apart in a result."""
    for names, kind, axis in ((adata.obs_names, "Sample", "obs"), (adata.var_names, "Feature", "var")):
        if not names.is_unique:
            raise ValueError(
                f"{kind} ids must be unique, but these are duplicated: {listing(names[names.duplicated()].unique())}. "
                f"Merge or drop the duplicates, or call {axis}_names_make_unique()."
            )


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
    found = {"obs": _obs_column(adata, name)}
    if is_mudata(data):
        prefix, _, rest = name.partition(":")
        if prefix in data.mod and (column := _modality_column(data.mod[prefix], rest)) is not None:
            found = {prefix: column}
        else:
            found["the shared obs"] = _obs_column(data, name)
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


def storable_name(name: str) -> str:
    """What the readers call a column, since h5ad and zarr cannot store every name."""
    name = re.sub(r"[/\\]|^\.+$", "_", name)
    return name.lstrip("_") or "column" if re.match("__|_index$", name) else name


def _obs_column(data: Container, name: str) -> pd.Series | None:
    if name not in data.obs.columns and (name := storable_name(name)) not in data.obs.columns:
        return None
    column = in_memory(data.obs)[name]
    if isinstance(column, pd.DataFrame):
        raise ValueError(f"obs has several columns named {name!r}. Rename all but one.")
    return column.dt.to_timestamp() if isinstance(column.dtype, pd.PeriodDtype) else column


def _modality_column(adata: AnnData, name: str) -> pd.Series | None:
    """A column of a modality's obs, or the values of one of its features."""
    column = _obs_column(adata, name)
    if column is None and name in adata.var_names:
        from scsign._data.feature_columns import feature_column

        column = feature_column(adata, name)
    if column is not None:
        check_unique_names(adata)
    return column
