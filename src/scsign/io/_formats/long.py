"""Tables with a row for each pair of sample and feature, as from psmelt, melt or pivot_longer."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from natsort import natsorted

from scsign._messages import check_choice, listing, option, warn
from scsign._text import plain
from scsign.io._columns import infer_types, whole_if_possible
from scsign.io._files import check_size
from scsign.io._formats.long_columns import from_grid, from_text
from scsign.io._grid import Grid
from scsign.io._header import grid_under, header_index
from scsign.io._names import MEASURE, SAMPLE_HEADING, check_unique, describes_features
from scsign.io._non_features import without_sample_variables
from scsign.io._numbers import is_number
from scsign.io._orientation import KEY, long_axes, names_axis
from scsign.io._rows import TOP, Sheet
from scsign.io._source import Source
from scsign.io._table import MOST_DENSE_CELLS, Table, pivoted, row_sums

_VALUE = re.compile(rf"(?i)value|n|freq|expr(ession)?|(\w+[ _.])?(intensity|area|concentration)|{MEASURE.pattern}")
_ROW_NAMES = re.compile(r"x?1?|index|row(name|id)?s?|unnamed0|v1")
_LEAST_COUNT = 100  # some count is smaller than this, unlike any intensity
_Axes = tuple[pd.Categorical, pd.Categorical]
"""Each row's sample and feature."""


def find_long(sheet: Sheet) -> Grid | None:
    """A wide table starts with ids that do not repeat. Only the whole table shows whether this one is long."""
    header, *rows = sheet.rows[(index := header_index(sheet)) :]
    if not rows or header.extent < 3:
        return None
    names = [""] * (shifted := _has_row_names(sheet, index)) + header.texts()[:40]
    first = int(bool(_ROW_NAMES.fullmatch(plain(names[0]))) and rows[0].first.isdecimal())
    narrow = len(names) - first == 3 and not any(map(is_number, names))
    keys = [i for i, name in enumerate(names) if i == first or KEY.fullmatch(plain(name))]
    likely = narrow or any(_VALUE.fullmatch(name) or SAMPLE_HEADING.fullmatch(plain(name)) for name in names)
    repeats = likely and any(len({row.cell(i) for row in rows}) < len(rows) for i in keys)
    return grid_under(sheet, index, row_names=shifted) if repeats else None


def find_named(sheet: Sheet, named: Sequence[str]) -> Grid:
    """The table under the columns that the caller names."""
    headers = (index for index, row in enumerate(sheet.rows[:TOP]) if set(named) <= set(row.texts()))
    grid = grid_under(sheet, index := next(headers, header_index(sheet)), row_names=_has_row_names(sheet, index))
    for name in named:
        check_choice("long_columns", name, grid.header)
    return grid


def _has_row_names(sheet: Sheet, index: int) -> bool:
    """R's write.table numbers the rows, and gives those numbers no heading."""
    header, *below = sheet.rows[index : index + 2]
    return any(row.length == header.length + 1 and row.first.isdecimal() for row in below)


def read_long(grid: Grid, source: Source, text: str | None = None) -> Table | None:
    """None if the table is wide after all. With the file's `text`, the grid need only be its top."""
    named, asked, header = source.options.get("long_columns", []), source.options.get("measure"), grid.header
    numbered = bool(_ROW_NAMES.fullmatch(plain(header[0]))) and grid.holds_numbers(0) and header[0] not in named
    used = [name for i, name in enumerate(header) if i >= numbered and (name or i == 0)]
    numeric = [name for name in used if not names_axis(name) and grid.holds_numbers(header.index(name))]
    valued = [name for name in numeric if _VALUE.fullmatch(name) or not numeric[1:] or plain(name) == plain(asked)]
    measures = named[2:] or valued
    keys, decimal = [name for name in used if name not in measures], source.decimal or grid.evident_decimal()
    if not keys or not (numeric or named):
        return None
    columns = from_grid(grid, keys, decimal) if text is None else from_text(text, grid, keys, measures, decimal)
    if columns is None:
        return None
    labels, numbers = columns
    names = source.take("long_columns") or long_axes(labels, source, valued=bool(measures), lone=not numeric[1:])
    if not names:
        return None
    check_unique(used, "column names")
    if any("" in labels[name].categories and grid.ids(header.index(name)) for name in names[:2]):
        return None  # the line without an id lies beyond the top
    samples, features = labels.pop(names[0]), labels.pop(names[1])
    axes = samples.reorder_categories(natsorted(samples.categories)), features
    # A column that is constant within samples or features describes them, even under a heading such as total_reads.
    texts, varying = _descriptions({name: own.codes for name, own in labels.items()}, axes)
    totals, choices = _descriptions({name: numbers(name) for name in measures if numeric[1:] and not named}, axes)
    choices = named[2:] or [name for name in numeric if name in choices or name in varying] or measures or numeric
    if not (named or asked or describes_features(names[1])) and len({*choices}.difference(measures)) > 1:
        return None  # without a heading for the features, those columns are more likely features themselves
    if choices[1:] and not asked:
        raise ValueError(
            f"If each row is one pair of a sample ({names[0]!r}) and a feature ({names[1]!r}), choose the values among "
            f"{listing(choices, 12)} with {option('measure')}. If those columns are samples or features themselves, "
            "give each row an id of its own."
        )
    if (measure := source.measure(choices, *choices)) not in measures and not asked:
        return read_long(grid, replace(source, options={**source.options, "measure": measure}), text)
    if varying := [name for name in varying if name not in choices]:
        warn(f"Left out {listing(varying)}, whose values differ both within a sample and within a feature.")
    obs, var = (
        infer_types(_frame(axis, codes, labels), decimal=decimal or ".", dialect=grid.dialect).assign(
            **{name: whole_if_possible(own) for name, own in constants.items() if name not in choices}
        )
        for axis, codes, constants in zip(axes, texts, totals, strict=True)
    )
    table = Table(None, obs, var, "long", basis={"measure": measure})
    return without_sample_variables(_filled(table, numbers(measure), axes, source))


def _frame(axis: pd.Categorical, codes: Mapping[str, np.ndarray], labels: Mapping[str, pd.Categorical]) -> pd.DataFrame:
    texts = {name: labels[name].categories.to_numpy(object)[own] for name, own in codes.items()}
    return pd.DataFrame(texts, axis.categories, dtype=object)


def _descriptions(columns: Mapping[str, np.ndarray], axes: _Axes) -> tuple[list[dict[str, Any]], list[str]]:
    """For each axis, the columns that have one value for each of its ids. Then the names of the others."""
    found: list[dict[str, Any]] = [{}, {}]
    for name, column in columns.items():
        for side in (1, 0) if describes_features(name) else (0, 1):
            own = np.empty(len(axes[side].categories), column.dtype)
            own[axes[side].codes] = column
            if np.array_equal(own[axes[side].codes], column, equal_nan=True):
                found[side][name] = own
                break
    return found, [name for name in columns if name not in found[0] and name not in found[1]]


def _filled(table: Table, values: np.ndarray, axes: _Axes, source: Source) -> Table:
    """A pair that is not listed is zero if the zeros were dropped from counts, or from shares of a whole."""
    other = f"If other columns name the samples or the features, pass {option('long_columns')}."
    matrix = pivoted(values, *axes, f"Keep one row for each pair. {other}")
    n_cells, stated = len(table.obs) * len(table.var), source.take("unlisted")
    sums = row_sums(matrix)
    whole = any(np.allclose(sums, total, rtol=0.01) for total in (1, 100, 1e6))
    counts = 0 < values.min() < _LEAST_COUNT and np.array_equal(np.rint(values), values)
    zero, remedy = stated == "zero" if stated else whole or counts, f"pass {option('unlisted', 'zero')}."
    if zero or len(values) == n_cells:
        return replace(table, values=matrix, lists_found_only=bool(zero), stays_sparse=n_cells > MOST_DENSE_CELLS)
    check_size(8 * n_cells, f"If the pairs of sample and feature that it does not list are zero, {remedy}")
    if stated is None:
        reason = "the values are not counts" if values.min() > 0 else "the table does list other zeros or gaps"
        warn(
            f"{n_cells - len(values):,} of {n_cells:,} pairs of sample and feature are not listed. They were read as "
            f"NaN, since {reason}. If they are zero, {remedy}"
        )
    dense = np.full(matrix.shape, np.nan)
    dense[axes[0].codes, axes[1].codes] = values
    return replace(table, values=dense, gaps_expected=True)
