"""Keeping a test's rows with the entry that labels them.

`anndata.concat` joins `varm` by row and merges `uns` by field, so the two can come from different tests. Each row
therefore carries a number that stands for what was asked, and the entry lists its own fields.
"""

from collections.abc import Iterator, Mapping
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd

from scsign._types import Entry

STAMP = "stamp"
# Stamps are whole numbers that a float holds exactly, and their leading bits tell them from other data.
_LEAD, _BITS = 0x5C5, 40
_MEANING = ("method", "groups", "references", "levels", "visits", "followed_to", "exposures", "log_shares", "stack")


def stamp_of(entry: Entry) -> int:
    """The same for tests whose rows read alike."""
    params = {name: value for name, value in entry["params"].items() if name != "layer"}
    cohorts = [entry.get("cohorts", {}).get(name) for name in ("names", "contrasts")]
    digest = sha256(repr([params, cohorts, *map(entry.get, _MEANING)]).encode()).digest()
    return _LEAD << _BITS | int.from_bytes(digest[: _BITS // 8])


def stamped(values: Any, stamp: int, entry: Entry) -> Any:
    """With a last column in a data frame, or in each block of a stack."""
    if isinstance(values, pd.DataFrame):
        return pd.concat([values, pd.Series(stamp, values.index, name=STAMP)], axis=1)
    blocks = values.reshape(len(values), -1, len(entry["stack"]["columns"]) - 1)
    return np.pad(blocks, [(0, 0), (0, 0), (0, 1)], constant_values=stamp).reshape(len(values), -1)


def _stamps_in(values: Any) -> np.ndarray:
    """NaN where there is none."""
    if hasattr(values, "columns"):
        if STAMP in values.columns:
            return pd.to_numeric(np.asarray(values[STAMP]), errors="coerce").astype(float)
    elif len(values.shape) == 2 and values.shape[1] and values.dtype == np.float64 and not hasattr(values, "format"):
        return np.asarray(values[:, -1])
    return np.full(values.shape[0], np.nan)


def bears_stamps(values: Any) -> bool:
    """Whether some test wrote rows of this."""
    return bool((np.nan_to_num(_stamps_in(values), posinf=0, neginf=0) // 2**_BITS == _LEAD).any())


def check_rows(values: Any, key: str, entry: Entry) -> None:
    """Refuse rows that this entry does not describe. Those without stamps show that only by their number."""
    unstamped = entry[STAMP] is None
    if values.shape[0] > entry["n_vars"] if unstamped else (_stamps_in(values) != entry[STAMP]).any():
        raise mixed_up(key)


def fields_of(entry: Mapping[str, Any], above: str = "") -> Iterator[str]:
    """The path of each value, however deep."""
    for name, value in entry.items():
        yield from fields_of(value, f"{above}{name}/") if isinstance(value, Mapping) else [f"{above}{name}"]


def own_fields(entry: Mapping[str, Any], fields: set[str], above: str = "") -> Entry:
    """Without what a merge has added from another test."""
    kept: Entry = {}
    for name, value in entry.items():
        if not isinstance(value, Mapping):
            kept |= {name: value} if f"{above}{name}" in fields else {}
        elif (inner := own_fields(value, fields, f"{above}{name}/")) or not value:
            kept[name] = inner
    return kept


def mixed_up(key: str) -> ValueError:
    return ValueError(
        f"What is stored under {key!r} is not one whole test, as after anndata.concat of objects that were tested "
        "apart, so its results cannot be labelled. Run the test again, or read each object's results before joining."
    )
