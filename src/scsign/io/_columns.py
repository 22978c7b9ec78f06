"""Give annotation columns their types, in forms that h5ad and zarr can store."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from scsign._data.container import storable_name
from scsign._messages import listing, warn
from scsign._text import MISSING
from scsign.io._names import check_unique
from scsign.io._numbers import Dialect, is_number

# Leading zeros, or more digits than a float holds, mark a label.
_CODE = re.compile(r"0\d+|\d{16,}")


def infer_types(
    texts: pd.DataFrame,
    *,
    declared: Mapping[str, str] | None = None,
    decimal: str | None = None,
    dialect: Dialect | None = None,
) -> pd.DataFrame:
    """Turn columns of text into numbers where every value is one, and into categories otherwise."""
    declared, dialect = declared or {}, dialect or Dialect()
    values = {name: [text for text in texts[name].unique() if text not in MISSING] for name in texts}
    numeric = [name for name in texts if _is_numeric(name, values[name], declared.get(name))]
    fallback = dialect.evident_decimal([text for name in numeric for text in values[name]]) or decimal
    columns = {}
    for name, column in texts.items():
        if name in numeric:
            parsed = dialect.parse(values[name], fallback, ";", partial("Column {!r}".format, name))
            numbers = dict(zip(values[name], parsed, strict=True))
            if None not in parsed and (name in declared or not _merges_labels(numbers)):
                columns[name] = whole_if_possible(np.array([numbers.get(text, np.nan) for text in column], float))
                continue
        missing = {""} if declared.get(name) == "categorical" else MISSING
        columns[name] = pd.Categorical([None if text in missing else text for text in column])
    return pd.DataFrame(columns, index=texts.index)


def descriptions(
    columns: Mapping[str, Sequence[str]],
    ids: Sequence[str],
    labels: Collection[str],
    decimal: str | None,
    dialect: Dialect,
) -> pd.DataFrame:
    """The columns that hold anything, with their types. The `labels` stay text even if they look like numbers."""
    filled = {name: ["" if text in MISSING else text for text in texts] for name, texts in columns.items()}
    frame = pd.DataFrame({name: texts for name, texts in filled.items() if any(texts)}, pd.Index(ids), dtype=object)
    return infer_types(frame, declared=dict.fromkeys(labels, "categorical"), decimal=decimal, dialect=dialect)


def _merges_labels(numbers: Mapping[str, float | None]) -> bool:
    """Whether one number has spellings that could be different labels, as 1.1 and 1.10 could, unlike 7 and 7.0."""
    # Of a whole number, only a form such as 1E2 could be a label.
    spellings = {
        (value, "" if value % 1 == 0 and "e" not in text.lower() else text.lstrip("+0"))
        for text, value in numbers.items()
        if value is not None
    }
    return len(spellings) > len(set(numbers.values()))


def whole_if_possible(values: np.ndarray) -> np.ndarray:
    """Integers, if that loses nothing."""
    whole = (np.abs(values) < 2**53).all() and (np.rint(values) == values).all()
    return values.astype(np.int64) if whole else values


def warn_of_near_levels(frame: pd.DataFrame) -> None:
    """Point out levels such as `Control` and `control`, which would be tested as two groups."""
    for name, column in frame.select_dtypes("category").items():
        levels = column.cat.categories
        folded = pd.Index([unicodedata.normalize("NFKC", str(level)).casefold().rstrip(".") for level in levels])
        if folded.has_duplicates:
            warn(
                f"Column {name!r} has levels that differ only in case or form: "
                f"{listing(levels[folded.duplicated(keep=False)])}. They were kept apart."
            )


def storable(frame: pd.DataFrame) -> pd.DataFrame:
    """The same columns, with names and types that survive h5ad and zarr."""
    names = {name: storable_name(str(name)) for name in frame.columns}
    check_unique(map(names.__getitem__, frame.columns), "column names")
    if changed := [f"{old!r} to {new!r}" for old, new in names.items() if str(old) != new]:
        warn(f"Renamed columns whose names h5ad and zarr cannot store: {', '.join(changed)}.")
    return pd.DataFrame({new: _storable_column(frame[old]) for old, new in names.items()}, index=frame.index)


def _is_numeric(name: str, values: list[str], declared: str | None) -> bool:
    if declared == "numeric":
        if bad := [text for text in values if not is_number(text)]:
            raise ValueError(f"Column {name!r} is declared numeric, but holds {listing(bad)}.")
        return True
    return declared != "categorical" and all(is_number(text) and not _CODE.fullmatch(text) for text in values)


def _storable_column(column: pd.Series) -> pd.Series:
    kind = pd.api.types.infer_dtype(column, skipna=True)
    if kind == "boolean":
        return column.astype("boolean" if column.hasnans else bool)
    if kind == "integer" and not column.hasnans:
        return column.astype(np.int64)
    if kind in ("integer", "floating", "mixed-integer-float", "decimal"):
        return pd.Series(pd.to_numeric(column).to_numpy(float, na_value=np.nan), index=column.index)
    if kind == "categorical":
        levels = column.cat.categories
        if levels.dtype.kind in "iufb":
            return column
        return column.cat.rename_categories([str(level) for level in levels])
    texts = [None if gap else str(value) for value, gap in zip(column, column.isna(), strict=True)]
    return pd.Series(pd.Categorical(texts), index=column.index)
