"""The columns of a long table: labels as categories, and the values on request."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from io import BytesIO, StringIO
from itertools import islice

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from scsign._text import MISSING
from scsign.io._grid import Grid
from scsign.io._names import TOTAL
from scsign.io._numbers import is_number

_BLOCK, _THREADS = 2**25, 2
_WORD = "\1"
_Columns = tuple[dict[str, pd.Categorical], Callable[[str], np.ndarray]]


def from_grid(grid: Grid, keys: Sequence[str], decimal: str | None) -> _Columns:
    """For any table. What is wrong with it is reported by line."""
    labels = {name: _labels(grid.text(grid.header.index(name))) for name in keys}
    return labels, cache(lambda name: grid.numbers([grid.header.index(name)], decimal).ravel())


def from_text(
    text: str, top: Grid, keys: Sequence[str], measures: Sequence[str], decimal: str | None
) -> _Columns | None:
    """Many times faster, for a file that is regular throughout and whose top reads as it does in the grid."""
    if not measures:
        return None
    position, separator, n = top.header.index, str(top.dialect.separator), len(top.rows)
    first = sum(map(len, islice(StringIO(text[: 2**18], newline=""), top.rows[0].line - 1)))
    starts = [
        first,
        *(text.find("\n", at) + 1 for at in range(first + _BLOCK, len(text) - _BLOCK // 2, _BLOCK)),
        len(text),
    ]
    # A first row of words keeps pandas from making the number 7 of the label 007.
    words = separator.join(_WORD if name in keys else "0" for name in top.header)

    def parse(start: int, end: int) -> pd.DataFrame:
        frame = pd.read_csv(
            BytesIO(block := f"{words}\n{text[start:end]}".encode()),
            sep=separator,
            header=None,
            dtype={position(name): "category" for name in keys} | {position(name): float for name in measures},
            na_values={position(name): MISSING for name in measures},
            keep_default_na=False,
            decimal=decimal or ".",
            low_memory=False,
        )
        gaps = any(frame[position(name)].hasnans for name in measures)
        if gaps and block.count(separator.encode()) != frame.size - len(frame):
            raise ValueError("A gap may come from a short line.")
        return frame[1:]

    try:
        with ThreadPoolExecutor(_THREADS) as pool:
            frames = list(pool.map(parse, starts, starts[1:]))
        joined = {name: union_categoricals([own[position(name)] for own in frames]) for name in keys}
        labels = {name: _labels(own.remove_categories([_WORD])) for name, own in joined.items()}
        values = {name: np.concatenate([own[position(name)] for own in frames]) for name in measures}
        expected, numbers = from_grid(top, keys, decimal)
        regular = (
            all(labels[name][:n].tolist() == expected[name].tolist() for name in keys)
            # The last digits may differ, since asking pandas for them all would triple the time.
            and all(np.allclose(values[name][:n], numbers(name), 1e-12, 0, equal_nan=True) for name in measures)
            # A column that starts empty may yet hold the values.
            and not any(
                MISSING.issuperset(expected[name]) and any(map(is_number, own.categories))
                for name, own in labels.items()
            )
            # Without a decimal mark at the top, 1.234 further down could stand for 1234.
            and not any(np.isinf(own).any() or (not decimal and (np.floor(own) < own).any()) for own in values.values())
            and not any("\n" in "".join(own.categories.tolist()) for own in labels.values())
            and not any(name.startswith("# ") or TOTAL.fullmatch(name) for name in labels[keys[0]].categories)
        )
    except (ValueError, LookupError):
        return None
    return (labels, values.__getitem__) if regular else None


def _labels(texts: Sequence[str] | pd.Categorical) -> pd.Categorical:
    """Sorted, and without stray spaces."""
    found = pd.Categorical(texts)
    codes, names = pd.factorize(found.categories.astype(str).str.strip(), sort=True)
    return pd.Categorical.from_codes(codes.astype(found.codes.dtype)[found.codes], names, validate=False)
