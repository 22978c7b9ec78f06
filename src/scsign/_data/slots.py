"""The names that a test's key claims in an AnnData, and telling a test's leftovers there from the user's data."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scsign._data.container import in_memory
from scsign._data.stamps import bears_stamps
from scsign._infer.result import STATISTICS
from scsign._many import ANALYSES

_SUFFIXES = {
    "varm": ("", "_cohorts"),
    "var": ("_frame",),
    "obs": ("_frame_level", "_sampling_fraction", "_exposure"),
    "obsm": ("_exposures",),
    "layers": ("",),
}
_TELLING = ("_frame_level", "_sampling_fraction")  # ours even once `uns` is gone, as after `anndata.concat`


def is_entry(value: object) -> bool:
    """Whether this is a test's entry in `uns`, or what a merge has left of one."""
    return isinstance(value, Mapping) and "format_version" in value and ("method" in value or "written" in value)


def foreign_slots(adata: AnnData, key: str) -> list[str]:
    """Those that the key claims, and that hold something which no test wrote."""
    found = [("uns", key)] if key in adata.uns and not is_entry(adata.uns[key]) else []
    found += [(place, name) for place, name in _filled(adata, key) if not _is_ours(adata, key, place, name)]
    return [f"{place}[{name!r}]" for place, name in found]


def written_obs(adata: AnnData) -> list[str]:
    """The columns that tests have written, under any key."""
    return [
        name
        for name in adata.obs.columns
        if is_community_slot(adata, "obs", name)
        or any(
            str(name).endswith(end) and _is_ours(adata, name.removesuffix(end), "obs", name) for end in _SUFFIXES["obs"]
        )
    ]


def is_community_slot(adata: AnnData, place: str, name: str) -> bool:
    """Whether a stored test of the community wrote this, and it still holds none but that test's values."""
    for entry in adata.uns.values():
        if is_entry(entry) and "samples" in entry and name in list(entry.get("written", {}).get(place, ())):
            values = np.asarray(getattr(adata, place)[name])
            stored = in_memory(entry["samples"]).select_dtypes(float).to_numpy()
            if values.dtype == float and np.isin(values[~np.isnan(values)], stored).all():
                return True
    return False


def replace_slots(adata: AnnData, key: str, slots: Mapping[str, Mapping[str, Any]]) -> None:
    """Empty all that the key claims, none of which may be foreign, and fill these."""
    for place, name in list(_filled(adata, key)):
        holder = getattr(adata, place)
        if name not in slots[place] and (place not in ("obs", "var") or isinstance(holder, pd.DataFrame)):
            del holder[name]  # lazily read columns cannot be deleted
    for place, own in slots.items():
        for name, values in own.items():
            getattr(adata, place)[name] = values


def _filled(adata: AnnData, key: str) -> Iterator[tuple[str, str]]:
    for place, ends in _SUFFIXES.items():
        names = getattr(adata, place).columns if place in ("obs", "var") else getattr(adata, place)
        yield from ((place, key + end) for end in ends if key + end in names)


def _is_ours(adata: AnnData, key: str, place: str, name: str) -> bool:
    values, entry = getattr(adata, place)[name], adata.uns.get(key)
    if place == "varm":
        if hasattr(values, "columns"):
            return name == key and _holds_results(values)
        return bears_stamps(values) or (is_entry(entry) and "stamp" not in entry and "stack" in entry)
    if place == "var":  # an outer join leaves gaps among the flags
        if pd.api.types.infer_dtype(np.asarray(values), skipna=True) != "boolean":
            return False
    elif getattr(getattr(values, "dtype", None), "kind", "") != "f":
        return False
    if place == "obs" and name.endswith(_TELLING):
        return True
    if is_entry(entry) and "written" in entry:
        listed = entry["written"].get({"var": "frame", "layers": "layer"}.get(place, place), ())
        return bool(np.any(listed)) if place in ("var", "layers") else name in np.asarray(listed).tolist()
    # Without its entry, the test's other leftovers vouch for it.
    others = [own for own in _filled(adata, key) if own[0] == "varm" or own[1].endswith(_TELLING)]
    return key in ANALYSES or any(_is_ours(adata, key, *own) for own in others if own != (place, name))


def _holds_results(table: Any) -> bool:
    """As stored in any format, and not as `get.results` gives them, which only the user can have put there."""
    names = {str(name).removesuffix("_0") for name in table.columns}
    stored = bears_stamps(table) or names >= {*STATISTICS, "status", "prevalence_group"}
    return stored and "higher_in" not in names
