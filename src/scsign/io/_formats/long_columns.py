"""The columns of a long table: labels as categories, and the values on request."""

from collections.abc import Callable, Sequence
from functools import cache
from io import BytesIO

import numpy as np
import pandas as pd

from scsign._text import MISSING
from scsign.io._grid import EXACT_DECIMALS, Grid
from scsign.io._names import TOTAL

_Columns = tuple[dict[str, pd.Categorical], Callable[[str], np.ndarray]]


def from_grid(grid: Grid, keys: Sequence[str], decimal: str | None) -> _Columns:
    """For any table. What is wrong with it is reported by line."""
    labels = {name: _labels(grid.text(grid.header.index(name))) for name in keys}
    return labels, cache(lambda name: grid.numbers([grid.header.index(name)], decimal).ravel())


def from_text(
    text: str, top: Grid, keys: Sequence[str], measures: Sequence[str], decimal: str | None
) -> _Columns | None:
    """Many times faster, for a file that is regular throughout and whose top reads as it does in the grid."""
    position, separator, n = top.header.index, str(top.dialect.separator), len(top.rows)
    try:
        frame = pd.read_csv(
            BytesIO(text.encode()),
            sep=separator,
            header=None,
            skiprows=top.rows[0].line - 1,
            dtype={position(name): "category" for name in keys} | {position(name): float for name in measures},
            na_values={position(name): MISSING for name in measures},
            keep_default_na=False,
            decimal=decimal or ".",
            low_memory=False,
            **(EXACT_DECIMALS if decimal else {}),
        )
        labels = {name: _labels(frame[position(name)]) for name in keys}
        values = {name: frame[position(name)].to_numpy() for name in measures}
        expected, numbers = from_grid(top, keys, decimal)
        regular = (
            frame.shape[1] == len(top.header)
            and text.count(separator) >= frame.size - len(frame)
            and all(labels[name][:n].tolist() == expected[name].tolist() for name in keys)
            and all(np.array_equal(values[name][:n], numbers(name), equal_nan=True) for name in measures)
            # Without a decimal mark at the top, 1.234 further down could stand for 1234.
            and not any(np.isinf(own).any() or (not decimal and (np.floor(own) < own).any()) for own in values.values())
            and not any("\n" in "".join(own.categories) for own in labels.values())
            and not any(name.startswith("# ") or TOTAL.fullmatch(name) for name in labels[keys[0]].categories)
        )
    except (ValueError, LookupError):
        return None
    return (labels, values.__getitem__) if regular and measures else None


def _labels(texts: Sequence[str] | pd.Series) -> pd.Categorical:
    """Sorted, and without stray spaces."""
    found = pd.Categorical(texts)
    codes, names = pd.factorize(found.categories.astype(str).str.strip(), sort=True)
    return pd.Categorical.from_codes(codes.astype(found.codes.dtype)[found.codes], names, validate=False)
