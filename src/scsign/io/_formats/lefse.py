"""LEfSe's input: rows of class, subclass and subject above the features, each with a cell for every sample."""

import re
from dataclasses import replace
from itertools import takewhile

import pandas as pd

from scsign._text import MISSING, plain
from scsign.io._columns import infer_types
from scsign.io._grid import Grid
from scsign.io._header import grid_from, header_index
from scsign.io._names import SAMPLE_HEADING, SAMPLE_VARIABLE, check_unique
from scsign.io._numbers import is_number
from scsign.io._rows import TOP, Row, Sheet
from scsign.io._source import Source
from scsign.io._table import Table, ids_only


def find_input(sheet: Sheet) -> Grid | None:
    """One row must sort the samples into classes. If it is the only one, it could be a header with repeated names."""
    index = header_index(sheet)
    rows = sheet.rows[index : index + TOP]
    labels = list(takewhile(_describes_samples, rows))
    features = rows[len(labels) :]
    if not features or not all(is_number(text) or text in MISSING for text in features[0].texts()[1:]):
        return None
    classes = any(1 < len(set(row.texts()[1:])) < row.extent - 1 for row in labels)
    worded = [row for row in labels if not all(map(is_number, row.texts()[1:]))]
    named = any("|" in row.first for row in features) or any(plain(row.first) == "class" for row in labels)
    if not classes or not (named or worded[1:]) or any(row.length != features[0].length for row in labels):
        return None
    grid = grid_from(sheet, index + len(labels))
    return replace(grid, header=[""] * max(row.extent for row in labels), above=labels)


def read_input(grid: Grid, source: Source) -> Table:
    """The samples are named by a row without repeats, or else numbered."""
    n_samples = len(grid.header) - 1
    check_unique([row.first for row in grid.above], "row names")
    labels = {row.first: (row.texts()[1:] + [""] * n_samples)[:n_samples] for row in grid.above}
    unique = [name for name, texts in labels.items() if len(set(texts) - {""}) == n_samples]
    unique = [name for name in unique if _names_samples(name) or not all(map(is_number, labels[name]))]
    column = max(unique, key=lambda name: bool(SAMPLE_HEADING.fullmatch(plain(name))), default=None)
    ids = [f"sample_{i + 1}" for i in range(n_samples)] if column is None else labels.pop(column)
    # A subject is a label, even if it is a number.
    declared = {name: "categorical" for name in labels if _names_samples(name)}
    texts = pd.DataFrame(labels, index=pd.Index(ids), dtype=object)
    obs = infer_types(texts, declared=declared, decimal=source.decimal, dialect=grid.dialect)
    return Table(grid.numbers(range(1, len(grid.header)), source.decimal).T, obs, ids_only(grid.ids(0)))


def _names_samples(heading: str) -> bool:
    return bool(re.fullmatch(r"(subject|sample|patient|donor)s?(id|name)?|id", plain(heading)))


def _describes_samples(row: Row) -> bool:
    name, texts = plain(row.first), [text for text in row.texts()[1:] if text not in MISSING]
    if _names_samples(name) or name in ("class", "subclass") or SAMPLE_VARIABLE.fullmatch(name):
        return True
    return bool(name) and len(set(texts)) > 1 and 2 * sum(map(is_number, texts)) < len(texts)
