"""Find the header among a file's rows, under titles and comments."""

from itertools import pairwise

import numpy as np

from scsign._messages import warn
from scsign._text import plain
from scsign.io._grid import Grid
from scsign.io._names import TOTAL, names_ids
from scsign.io._numbers import is_number
from scsign.io._rows import TOP, Row, Sheet

# A row that starts with one of these is the header, whatever stands above it.
_HEADER_STARTS = ("sampleid", "featureid", "otuid", "geneid")


def header_index(sheet: Sheet) -> int:
    """The first row that is part of the table."""
    extents = [row.extent for row in sheet.rows if not row.joined.startswith("#")]
    if not extents:
        raise ValueError("There are no rows of data.")
    width, top = int(np.quantile(extents, 0.75, method="lower")), sheet.rows[:TOP]
    for index, row in enumerate(top):
        if plain(row.first) in _HEADER_STARTS:
            return index
    spaced = sheet.dialect.separator == " "  # where a comment's words fill cells
    above = ((spaced and row.first == "#") or _is_above_header(row, below, width) for row, below in pairwise(top))
    return next((index for index, skip in enumerate(above) if not skip), len(top) - 1)


def to_grid(sheet: Sheet) -> Grid:
    """The table in a file that has a header."""
    return grid_under(sheet, header_index(sheet))


def grid_under(sheet: Sheet, index: int, *, row_names: bool = False) -> Grid:
    """The table whose header is this row. With `row_names`, the header is known to start in the second column."""
    header, body = sheet.rows[index], _body(sheet.rows[index + 1 :])
    names = header.texts()
    # One overlong row is a mistake in that row, not R's convention.
    all_longer = all(row.length > header.length for row in body)
    if body and all_longer and (row_names or _lacks_corner(header, max(body, key=lambda row: row.extent))):
        names = ["", *names]
    return Grid(names, body, sheet.dialect, sheet.rows[:index])


def grid_from(sheet: Sheet, index: int) -> Grid:
    """The table without a header that starts in this row."""
    body = _body(sheet.rows[index:])
    return Grid([""] * max((row.extent for row in body), default=0), body, sheet.dialect, sheet.rows[:index])


def _body(rows: list[Row]) -> list[Row]:
    """Without comments, and without totals that are labelled so, which need not fill their row."""
    kept = []
    for row in rows:
        if TOTAL.fullmatch(first := row.first):
            warn(f"Left out the row of totals on line {row.line}.")
        elif not (first.startswith("# ") or (first.startswith("#") and row.extent == 1)):
            kept.append(row)
    return kept


def _lacks_corner(header: Row, row: Row) -> bool:
    """R's write.table gives the column of row names no heading."""
    one_short = row.length == header.length + 1 and row.extent == header.extent + 1
    return one_short and not names_ids(header.first)


def _is_above_header(row: Row, below: Row, width: int) -> bool:
    header_below = names_ids(below.first) or not any(is_number(text) for text in below.texts()[1:])
    if row.first.startswith("#"):
        # A header may start with a hash too, but then with a word or two and not with a sentence.
        sentence = row.first.startswith("# ") or row.first.count(" ") > 1
        remark = names_ids(below.first) or (sentence and (header_below or below.first.startswith("#")))
        return row.extent < width or (remark and not names_ids(row.first))
    if row.extent == 2 and row.first.endswith(":"):
        return True
    texts = row.texts()
    filled = sum(map(bool, texts))
    if row.extent >= width or filled > 2:
        # Group names, each above several columns. The corner alone may be blank in a header.
        gaps = "" in texts[1:] or row.extent < width - 1
        return gaps and 2 * filled <= width + 1 and header_below and below.extent >= width
    # What remains is a title, a detail of the export, or the header of a very narrow table.
    if below.line > row.line + 1 or names_ids(below.first):
        return True
    if _lacks_corner(row, below):
        return row.extent == 1 and (" " in row.first or row.first.startswith("sep="))
    return row.extent == 1 or not names_ids(row.first)
