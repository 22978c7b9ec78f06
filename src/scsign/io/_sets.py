"""Sets of features in the forms that users have them."""

import re
from collections.abc import Iterable, Mapping
from itertools import chain
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csc_array

from scsign._design.columns import label
from scsign._messages import listing
from scsign._types import as_list
from scsign.io._files import as_path, decode, naming_file, read_bytes
from scsign.io._names import check_unique

_GMT = re.compile(r"\.gmt(\.\w+)?$", re.IGNORECASE)


def read_sets(sets: Any) -> tuple[pd.Index, pd.Index, csc_array] | None:
    """The sets' names, the members' ids, and the weights of the ones by the others. None for a column's name."""
    if isinstance(sets, PathLike) or (isinstance(sets, str) and _GMT.search(sets)):
        path = as_path(sets, "sets")
        with naming_file(path.name):
            sets = _read_gmt(decode(read_bytes(path)))
    if isinstance(sets, str):
        return None
    if isinstance(sets, Mapping):
        if any(isinstance(own, Mapping) for own in sets.values()):
            raise TypeError(
                "sets: a dict takes lists of members. For weights, give a data frame with a column 'weight'."
            )
        members = [own if isinstance(own, list) else as_list(own) for own in sets.values()]
        check_unique(names := list(map(label, sets)), "sets")
        sources = pd.Categorical.from_codes(np.repeat(np.arange(len(names)), list(map(len, members))), names)
        found = {"source": sources, "target": _ids(chain.from_iterable(members)), "weight": 1.0}
    elif isinstance(sets, pd.DataFrame):
        if not {"source", "target"} <= {*sets.columns}:
            raise ValueError(f"sets needs the columns 'source' and 'target', and has {listing(sets.columns, 20)}.")
        weights = pd.to_numeric(sets["weight"], errors="coerce").to_numpy(float) if "weight" in sets else 1.0
        if not np.isfinite(weights).all():
            raise ValueError("sets: the column 'weight' must hold a number in every row. Drop it for equal weights.")
        found = {"source": _ids(sets["source"]), "target": _ids(sets["target"]), "weight": weights}
    else:
        raise TypeError(f"sets takes a column of var, a dict, a GMT file or a data frame, not {type(sets).__name__}.")
    if (table := pd.DataFrame(found).dropna()).empty:
        raise ValueError("sets holds no set with any member.")
    sources, targets = table["source"].cat, table["target"].cat
    shape = len(sources.categories), len(targets.categories)
    # The imaginary part counts how often a member is listed, so that it counts once, with its mean weight.
    matrix = csc_array((table["weight"].to_numpy() + 1j, (sources.codes, targets.codes)), shape=shape)
    matrix.data = matrix.data.real / matrix.data.imag
    return sources.categories, targets.categories, matrix


def _ids(values: Iterable[object]) -> pd.Categorical:
    """As text, in the order of their first use, so that 7157 and 7157.0 name the same gene."""
    codes, distinct = pd.factorize(np.fromiter(values, dtype=object))
    merged, names = pd.factorize(np.array([*map(label, distinct), None], dtype=object))
    return pd.Categorical.from_codes(merged[codes], names)


def _read_gmt(text: str) -> dict[str, list[str]]:
    """Each line has a set's name, a description and the members, with tabs between them."""
    lines = [
        (number, [cell.strip(' "') for cell in line.split("\t")]) for number, line in enumerate(text.splitlines(), 1)
    ]
    lines = [(number, cells) for number, cells in lines if any(cells) and not cells[0].startswith("#")]
    for number, cells in lines:
        if len(cells) < 2 or not cells[0]:
            raise ValueError(f"Line {number} is not a set's name, its description and its members, with tabs between.")
    check_unique((cells[0] for _, cells in lines), "sets")
    return {cells[0]: list(filter(None, cells[2:])) for _, cells in lines}
