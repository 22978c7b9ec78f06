"""From delimited text or a workbook to rows of text cells."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO, StringIO
from itertools import islice
from typing import Any, NamedTuple

from scsign._messages import import_extra, listing, option, warn
from scsign._text import plain
from scsign.io._files import HDF5_SIGNATURE, ZIP_SIGNATURE, as_it_looks, decode, reporting_damage
from scsign.io._numbers import Dialect, is_number

JOINT = "\0"  # `decode` refuses text that holds it
TOP = 100  # a header stands within this many rows
_LINE = re.compile(r"[^\r\n]+")


class Row(NamedTuple):
    """A row that is not blank. Its cells are kept joined, since a string for each would take gigabytes."""

    line: int
    joined: str  # the cells up to the last one that holds something
    extent: int  # how many those are
    length: int  # how many cells the file has, with empty ones at the end

    def texts(self) -> list[str]:
        """The cells without stray spaces or the empty ones at the end."""
        return [cell.strip() for cell in self.joined.split(JOINT)]

    def cell(self, column: int) -> str:
        """One cell, without stray spaces."""
        if column >= self.extent:
            return ""
        if 2 * column < self.extent:
            return self.joined.split(JOINT, column + 1)[column].strip()
        return self.joined.rsplit(JOINT, self.extent - column)[column - self.extent].strip()

    @property
    def first(self) -> str:
        """The first cell."""
        return self.cell(0)


@dataclass(frozen=True)
class Sheet:
    """The rows of a text file, or of one sheet of a workbook."""

    rows: list[Row]
    dialect: Dialect
    name: str
    """The file's."""

    @cached_property
    def starts(self) -> list[str]:
        """How each row that could be the header begins, as plain words."""
        cells = (row.joined.split(JOINT, 40)[:40] for row in self.rows[:TOP])
        return [" ".join(plain(cell[:200]) for cell in first) for first in cells]

    @cached_property
    def first_words(self) -> str:
        """The whole first row in the same way, for tables whose ids may follow the samples."""
        return " ".join(plain(cell[:200]) for row in self.rows[:1] for cell in row.texts())


def read_sheet(
    content: bytes, name: str, sheet: str | None = None, argument: str = "sheet", usual: str | None = None
) -> Sheet:
    """Split a file into cells, interpreting none of them.

    `argument` is what chooses its sheet. Without it, a sheet whose plain name holds the pattern `usual` comes first.
    """
    if content.startswith(HDF5_SIGNATURE):
        raise ValueError("This holds a feature table, where a CSV, TSV or xlsx file was expected.")
    if not content.startswith(ZIP_SIGNATURE):
        if sheet is not None:
            raise ValueError(f"{option(argument)} applies only to xlsx workbooks.")
        return split_text(decode(content), name)
    if sheet is None:
        preferred = [title for title in sheet_names(content) if usual and re.search(usual, plain(title))]
        sheet, *others = preferred or table_sheets(content)
        if others:
            warn(f"Read the sheet {sheet!r}. To read {listing(others)} instead, pass {option(argument)}.")
    with _workbook(content) as workbook:
        if sheet not in workbook.sheet_names:
            raise ValueError(f"There is no sheet {sheet!r}. Choose from {listing(workbook.sheet_names, 20)}.")
        values = workbook.get_sheet_by_name(sheet, load_merged_cells=False).to_python(skip_empty_area=False)
    texts = {as_text(value).strip() for row in values for value in row if isinstance(value, str)}
    typed = frozenset(text for text in texts if ("." in text or "," in text) and is_number(text))
    rows = _rows((line, [as_text(value) for value in row]) for line, row in enumerate(values, 1))
    return Sheet(rows, Dialect(None, typed), name)


def sheet_names(content: bytes) -> list[str]:
    """All sheets of a workbook."""
    with _workbook(content) as workbook:
        return list(workbook.sheet_names)


def table_sheets(content: bytes) -> list[str]:
    """The sheets of a workbook that have room for a table, or else the first."""
    with _workbook(content) as workbook:
        sheets = {name: workbook.get_sheet_by_name(name, load_merged_cells=False) for name in workbook.sheet_names}
    return [name for name, sheet in sheets.items() if min(sheet.height, sheet.width) > 1] or [next(iter(sheets), "")]


@contextmanager
def _workbook(content: bytes) -> Iterator[Any]:
    calamine = import_extra("python_calamine", "xlsx")
    with reporting_damage("workbook", calamine.CalamineError):
        yield calamine.CalamineWorkbook.from_filelike(BytesIO(content))


def split_text(text: str, name: str, separator: str | None = None) -> Sheet:
    """The rows of a text."""
    if text.lstrip().startswith(("<!", "<?xml", "<html", "version https://git-lfs")):
        raise ValueError("This is a web page or a Git LFS pointer, not a table. Download the file itself.")
    separator = separator or _separator(text)
    # featureCounts writes its whole command, and every exon of a gene, into single cells.
    usual_limit = csv.field_size_limit(2**31 - 1)
    try:
        rows = _rows(_records(text, separator))
    finally:
        csv.field_size_limit(usual_limit)
    if len(rows) > 2 and text[-1] not in "\r\n" and not rows[-1].first.startswith("#"):
        usual = min(row.length for row in rows[len(rows) // 2 : -1])
        if rows[-1].length < usual:
            raise ValueError(
                f"Line {rows[-1].line} has {rows[-1].length} of {usual} cells and no line end. "
                "The file seems truncated. If it is whole, end it with a line break."
            )
    return Sheet(rows, Dialect(separator), name)


def _separator(text: str) -> str:
    from clevercsv import Detector

    lines = (line for match in _LINE.finditer(text) if (line := match.group()).strip() and line[0] != "#")
    sample = [re.sub(r'(?<![^\t,; ])"[^"]*"?', "x", line[:1000]) for line in islice(lines, 40)]
    common = [mark for mark in "\t,;" if 2 * sum(mark in line for line in sample) >= len(sample)]
    # Lineages and names are full of semicolons, commas and spaces, but never of tabs.
    if "\t" in common:
        return "\t"
    if len(common) == 2:
        # For the same reason, a lineage must count as one word.
        words = "\n".join(re.sub(r"(?<=[^\d;]{3}); ?(?=\w+__)|\(\d+\);", "", line) for line in sample)
        dialect = Detector().detect(words, delimiters=common)
        if dialect is None or not dialect.delimiter:
            raise ValueError("Commas and semicolons could both be the separator. Save the table with tabs.")
        return dialect.delimiter
    return common[0] if common else " " if all(" " in line.strip() for line in sample[1:]) else "\t"


def _records(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    # Spaces stay where they can, since they are all that shows the tree in a Kraken report.
    padded = separator == " " or f'{separator} "' in text
    reader = csv.reader(StringIO(text, newline=None), delimiter=separator, skipinitialspace=padded)
    line, width = 1, 2
    for cells in reader:
        # A cell may span lines, but one that holds whole rows comes from a stray quote.
        if reader.line_num > line and any(
            "\n" in cell and separator != " " and cell.count(separator) >= max(width, len(cells)) - 1 for cell in cells
        ):
            raise ValueError(f"A quotation mark on line {line} is not closed on that line. Remove or close it.")
        yield line, cells
        line, width = reader.line_num + 1, max(width, len(cells))


def _rows(records: Iterable[tuple[int, list[str]]]) -> list[Row]:
    rows = []
    for line, cells in records:
        extent = len(cells)
        while extent and not cells[extent - 1].strip():
            extent -= 1
        if extent and not cells[0].startswith("```"):
            rows.append(Row(line, JOINT.join(cells[:extent]), extent, len(cells)))
    if rows and not any(row.first for row in rows):
        margin = min(next(i for i, text in enumerate(row.texts()) if text) for row in rows)
        return [Row(line, text.split(JOINT, margin)[-1], n - margin, m - margin) for line, text, n, m in rows]
    return rows


def as_text(value: Any) -> str:
    """A typed value as a spreadsheet shows it, so that the id 101 does not become 101.0."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return as_it_looks(str(value))
