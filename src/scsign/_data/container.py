"""Finding the modality and the matrix that a call names."""

import re
from typing import Any

import pandas as pd
from anndata import AnnData

from scsign._data.summed_cells import SummedCells
from scsign._data.views import masked_values
from scsign._messages import either, listing, named, option
from scsign._types import Container, Modalities, as_list


def is_mudata(data: object) -> bool:
    """Tell a MuData without importing mudata."""
    return not isinstance(data, AnnData) and hasattr(data, "mod")


def modality(data: Container, mod: str | None) -> AnnData:
    """The AnnData that holds the features."""
    adata = _modality(data, mod)
    check_names_loaded(adata)
    return adata


def check_names_loaded(adata: AnnData) -> None:
    """Refuse an object whose `obs_names` or `var_names` only number its rows, while its tables have the real ones."""
    for frame in adata.obs, adata.var:
        if not isinstance(frame, pd.DataFrame) and frame.index_dim != frame.true_index_dim:
            raise ValueError(
                "This object was read with load_annotation_index=False, so positions stand in for the names of its "
                "samples and features. Read it with load_annotation_index=True, or call .to_memory() on it."
            )


def _modality(data: Container, mod: str | None) -> AnnData:
    if isinstance(data, AnnData):
        if mod is not None:
            picks = either(
                "a modality of a MuData, but this is an AnnData",
                "a modality of an h5mu or a type of --cell-type, but there is neither",
            )
            raise ValueError(f"{option('mod', mod)} picks {picks}. Leave it out.")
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
    if mod is None and holds_cell_types(data):
        return list(data.mod)
    names = [None] if mod is None else list(dict.fromkeys(as_list(mod)))
    if not names:
        raise ValueError(f"{named('mod')} must name at least one modality.")
    for name in names:
        modality(data, name)
    return names


def holds_cell_types(data: Container) -> bool:
    """Whether the modalities are those that `pp.pseudobulk` made."""
    found: list[str] = []
    for adata in data.mod.values() if is_mudata(data) else ():
        record = SummedCells.of(adata)
        column = None if record is None or record.cell_type is None else obs_column(adata, record.cell_type)
        if column is None or column.nunique() != 1:
            return False
        found.append(str(column.iloc[0]))
    return len(set(found)) == len(found) > 0


def matrix(adata: AnnData, layer: str | None) -> Any:
    """`X` or a layer, in whatever storage it has."""
    layers = [name for name in adata.layers if name is not None]
    if layer is not None and layer not in layers:
        raise KeyError(f"{option('layer', layer)} does not exist. The layers are: {listing(layers, 20) or 'none'}.")
    if (masked := masked_values(adata, layer)) is not None:
        return masked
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
    check_names_loaded(adata)
    for names, kind, axis in ((adata.obs_names, "Sample", "obs"), (adata.var_names, "Feature", "var")):
        if not names.is_unique:
            raise ValueError(
                f"{kind} ids must be unique, but these are duplicated: {listing(names[names.duplicated()].unique())}. "
                f"Merge or drop the duplicates, or call {axis}_names_make_unique()."
            )


def storable_name(name: str) -> str:
    """What the readers call a column, since h5ad and zarr cannot store every name."""
    name = re.sub(r"[/\\]|^\.+$", "_", name)
    return name.lstrip("_") or "column" if re.match("__|_index$", name) else name


def obs_column(data: Container, name: str) -> pd.Series | None:
    """A column of this object's own `obs`, if it has one of that name."""
    if name not in data.obs.columns and (name := storable_name(name)) not in data.obs.columns:
        return None
    column = in_memory(data.obs)[name]
    if isinstance(column, pd.DataFrame):
        raise ValueError(f"obs has several columns named {name!r}. Rename all but one.")
    return column.dt.to_timestamp() if isinstance(column.dtype, pd.PeriodDtype) else column
