"""Tables with a row for each pair of sample and feature, as from psmelt, melt or pivot_longer."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from natsort import natsorted

from scsign._messages import check_choice, listing, option, warn
from scsign._taxonomy.lineage import rank_headings
from scsign._text import plain
from scsign.io._columns import infer_types, whole_if_possible
from scsign.io._files import check_size
from scsign.io._formats.long_columns import from_grid, from_text
from scsign.io._grid import Grid
from scsign.io._header import grid_under, header_index
from scsign.io._names import FEATURE_HEADING, MEASURE, SAMPLE_HEADING, check_unique, describes_features
from scsign.io._non_features import without_sample_variables
from scsign.io._numbers import is_number
from scsign.io._orientation import are_features
from scsign.io._rows import TOP, Sheet
from scsign.io._source import Source
from scsign.io._table import MOST_DENSE_CELLS, Table, pivoted, row_sums

_VALUE = re.compile(rf"(?i)value|n|freq|expr(ession)?|(\w+[ _.])?(intensity|area|concentration)|{MEASURE.pattern}")
_KEY = re.compile(rf"name|variable|key|var\d|{SAMPLE_HEADING.pattern}")  # as pivot_longer, melt and gather call it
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
    keys = [i for i, name in enumerate(names) if i == first or _KEY.fullmatch(plain(name))]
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
    numeric = [name for name in used if not _names_axis(name) and grid.holds_numbers(header.index(name))]
    valued = [name for name in numeric if _VALUE.fullmatch(name) or not numeric[1:] or plain(name) == plain(asked)]
    measures = named[2:] or valued
    keys, decimal = [name for name in used if name not in measures], source.decimal or grid.evident_decimal()
    columns = from_grid(grid, keys, decimal) if text is None else from_text(text, grid, keys, measures, decimal)
    if columns is None or not keys or not (numeric or named):
        return None
    labels, numbers = columns
    if not (names := source.take("long_columns") or _axes(labels, source, valued=bool(measures), lone=not numeric[1:])):
        return None
    check_unique(used, "column names")
    if any("" in labels[name].categories and grid.ids(header.index(name)) for name in names[:2]):
        return None  # the line without an id lies beyond the top
    samples, features = labels.pop(names[0]), labels.pop(names[1])
    axes = samples.reorder_categories(natsorted(samples.categories)), features
    texts, varying = _descriptions({name: own.codes for name, own in labels.items()}, axes)
    totals, choices = _descriptions({name: numbers(name) for name in measures if numeric[1:] and not named}, axes)
    choices = named[2:] or [name for name in numeric if name in choices or name in varying] or measures or numeric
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
    frames = []
    for axis, codes, sums in zip(axes, texts, totals, strict=True):
        frame = pd.DataFrame({name: labels[name].categories[own] for name, own in codes.items()}, dtype=object)
        frame = frame.reindex(range(len(axis.categories))).set_axis(axis.categories)
        further = {name: whole_if_possible(own) for name, own in sums.items() if name not in choices}
        frames.append(infer_types(frame, decimal=decimal or ".", dialect=grid.dialect).assign(**further))
    table = Table(None, frames[0], frames[1], "long", basis={"measure": measure})
    return without_sample_variables(_filled(table, numbers(measure), axes, source))


def _names_axis(heading: str) -> bool:
    return bool(_KEY.fullmatch(plain(heading)) or FEATURE_HEADING.fullmatch(plain(heading)))


def _axes(labels: Mapping[str, pd.Categorical], source: Source, *, valued: bool, lone: bool) -> list[str]:
    """The columns of samples and of features. One must show what it is, and the other tells its rows apart."""
    ids, n = {name: own.categories.tolist() for name, own in labels.items()}, len(next(iter(labels.values())))
    worded = [name for name in labels if len(labels) == 2 or _names_axis(name) or not all(map(is_number, ids[name]))]

    def as_sample(name: str) -> tuple[bool, ...]:
        listed = not describes_features(name) and 2 * source.metadata.n_known(ids[name]) > len(ids[name])
        return bool(SAMPLE_HEADING.fullmatch(plain(name))), listed

    def as_feature(name: str) -> tuple[bool, ...]:
        listed = not describes_features(name) and bool(source.taxonomy) and source.taxonomy.n_known(ids[name]) > 0
        return bool(FEATURE_HEADING.fullmatch(plain(name))), listed or are_features(ids[name]), describes_features(name)

    samples, features = ({name: signs(name) for name in worded} for signs in (as_sample, as_feature))
    signs, other_signs = (samples, features) if any(map(any, samples.values())) else (features, samples)
    if (known := max(worded, key=lambda name: (signs[name], len(ids[name])), default=None)) is None:
        return []
    rest = [name for name in worded if name != known and (signs is samples or not describes_features(name))]
    if not rest or not any(signs[known]):
        return []

    def fit(name: str) -> tuple[Any, ...]:
        pairs = rest[1:] and len(pd.unique(labels[known].codes.astype(np.int64) * len(ids[name]) + labels[name].codes))
        return len(ids[name]) < n, pairs, other_signs[name], _names_axis(name)

    other = max(rest, key=fit if ids[known][1:] else lambda name: fit(name)[1:])
    sample, feature = (known, other) if signs is samples else (other, known)
    headed = samples[sample][0] and (features[feature][0] or bool(rank_headings([feature])))
    if headed and lone:
        return [sample, feature] if len(ids[sample]) < n else []
    # A column without repeats could be the ids of a wide table, and so could one with a few, by mistake.
    repeated = 2 * max(len(ids[sample]), len(ids[feature])) <= n or (headed and valued and 2 * len(ids[sample]) <= n)
    return [sample, feature] if repeated and (headed or valued) and all(len(ids[name]) < n for name in worded) else []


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
    whole = any(np.allclose(row_sums(matrix), total, rtol=0.01) for total in (1, 100, 1e6))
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
