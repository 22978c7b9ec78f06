"""What the command does to the metadata: --subset and --categorical."""

from collections import defaultdict
from collections.abc import Sequence

import pandas as pd

from scsign._data.container import is_mudata, obs_column, storable_name
from scsign._data.sample_columns import sample_column
from scsign._design.columns import is_number, label, labels, levels_of
from scsign._messages import listing
from scsign._types import Container


def subset(data: Container, mods: Sequence[str | None], conditions: Sequence[str]) -> Container:
    """A sample must have one of the levels that are named for each column, and none of those that are ruled out."""
    kept = [name for mod in mods for name in _kept(data, mod, conditions)]
    if not kept:
        raise ValueError(f"--subset: no sample has {' and '.join(conditions)}.")
    return data[data.obs_names.isin(kept)].copy()


def make_categorical(data: Container, name: str) -> None:
    """Wherever the column is. Numerals that were read as text, such as 01, become the numbers that they spell."""
    holders = [
        own for own in (data, *(data.mod.values() if is_mudata(data) else ())) if obs_column(own, name) is not None
    ]
    if not holders:
        raise KeyError(f"--categorical: {name!r} is not among the columns {listing(data.obs.columns, 30)}.")
    for own in holders:
        column = own.obs[name if name in own.obs else storable_name(name)]
        numbers = pd.to_numeric(labels(column), errors="coerce")
        spelled = not is_number(column) and numbers.nunique() == labels(column).nunique()
        own.obs[column.name] = (numbers if spelled else column).astype("category")


def _kept(data: Container, mod: str | None, conditions: Sequence[str]) -> pd.Index:
    named: dict[tuple[str, bool], list[str]] = defaultdict(list)
    for condition in conditions:
        name, _, text = condition.partition("=")
        named[name.removesuffix("!").strip(), name.endswith("!")].append(text.strip())
    flags = []
    for (name, ruled_out), texts in named.items():
        column = sample_column(data, mod, name, "subset")
        levels = [level for text in texts for level in _levels(column, text)]
        flags.append(labels(column).isin(levels) != ruled_out)
    keep = pd.concat(flags, axis=1).all(axis=1)
    return keep.index[keep]


def _levels(column: pd.Series, text: str) -> list[str]:
    """A level may itself hold a comma."""
    present = levels_of(column)
    wanted = [text] if text in present else [part.strip() for part in text.split(",")]
    if is_number(column):
        wanted = [name if pd.isna(value := pd.to_numeric(name, "coerce")) else label(value) for name in wanted]
    if absent := [name for name in wanted if name not in present]:
        raise ValueError(
            f"--subset: {column.name!r} has no level {absent[0]!r}. Its levels are {listing(present, 20)}."
        )
    return wanted
