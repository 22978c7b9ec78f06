"""Fingerprints of the columns that a test compared, so that edited labels are not shown as if they had been tested."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from scsign._counts.counts import name_keys
from scsign._data.fingerprints import positions_of
from scsign._design.columns import labels
from scsign._types import Entry, Ints


class RelabelledError(ValueError):
    """A column is not what it was when it was tested."""


def record_labels(columns: list[tuple[pd.Series, bool]]) -> Entry:
    """Of columns in the samples that they share, each with whether it was tested as a number."""
    if not columns:
        return {}
    shared = reduce(pd.Index.intersection, (column.index for column, _ in columns))
    columns = [(column if len(column) == len(shared) else column[shared], numeric) for column, numeric in columns]
    return {
        "samples": name_keys(columns[0][0].index),
        "names": [str(column.name) for column, _ in columns],
        "numeric": [numeric for _, numeric in columns],
        "fingerprints": np.array([_fingerprints(column, numeric) for column, numeric in columns]),
    }


def as_tested(entry: Mapping[str, Any], key: str, column: pd.Series) -> pd.Series:
    """The column, unless a sample that can still be found by name has another level or its number another rank."""
    record = entry.get("witnesses", {}).get("labels", {})
    if column.name not in (names := list(np.asarray(record.get("names", [])))):
        return column
    index, rows = names.index(column.name), positions_of(np.asarray(record["samples"]), column.index)
    numeric, then = bool(record["numeric"][index]), np.asarray(record["fingerprints"])[index, rows >= 0]
    now = _fingerprints(column.iloc[rows[rows >= 0]], numeric)
    if numeric:  # dropping samples leaves gaps in the ranks
        then, now = (np.unique(own, return_inverse=True)[1] for own in (then, now))
    if not np.array_equal(then, now):
        raise RelabelledError(
            f"In {column.name!r}, the labels have changed since {key!r} was computed. Run the test again."
        )
    return column


def _fingerprints(column: pd.Series, numeric: bool) -> Ints:
    """A number keeps only its order, so that a change of unit is no change."""
    if numeric:
        return (pd.factorize(column.astype(object), sort=True)[0] + 1).astype(np.uint64)
    return name_keys(pd.Index(labels(column).fillna("")))
