"""Metabolon's workbooks: the current ones with a sheet for each part, and the older ones with all on one sheet."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from scsign._text import plain
from scsign.io._columns import descriptions
from scsign.io._files import naming_file, read_bytes
from scsign.io._grid import Grid
from scsign.io._header import grid_from, grid_under
from scsign.io._names import check_unique
from scsign.io._rows import Row, Sheet, read_sheet, sheet_names
from scsign.io._source import Source, headed
from scsign.io._table import Table

_Axis = tuple[Mapping[str, Sequence[str]], Sequence[str]]
"""The columns that describe samples or features, and their ids."""
RAW_SHEETS = "peakareadata|origscale"
"""The others hold values that were scaled, filled in or logged."""
_CHEM_ID = re.compile(r"X?(\d+)")  # R puts an X before a number
_SAMPLE_IDS = ("samplename", "parentsamplename", "sampleid", "parentsampleid", "clientidentifier")
_CLIENT_IDS = ("clientidentifier", "clientsampleid", "clientid")
# Numbers that are codes, and may be lists such as 5280,5281.
_CODES = re.compile(r"\w*id|pubchem|chemspider|cas|kegg|hmdb")


def find_current(sheet: Sheet) -> Grid | None:
    """A row for each sample, under the chemicals' numbers."""
    for index, (start, row) in enumerate(zip(sheet.starts, sheet.rows, strict=False)):
        if "parentsamplename" in start.split() and 2 * len(list(filter(_CHEM_ID.fullmatch, row.texts()))) > row.extent:
            return grid_under(sheet, index)
    return None


def read_current(grid: Grid, source: Source) -> Table:
    """Read a sheet of values, with what the workbook's other sheets say of its samples and chemicals."""
    chemicals = {i: match[1] for i, heading in enumerate(grid.header) if (match := _CHEM_ID.fullmatch(heading))}
    samples, features = grid.ids(id_column := grid.column("parentsamplename")), list(chemicals.values())
    grid.check_named(range(id_column, len(grid.header)))
    obs = {name: grid.text(i) for i, name in enumerate(grid.header) if name and i != id_column and i not in chemicals}
    var: dict[str, list[str]] = {}
    if grid.dialect.separator is None:
        content = read_bytes(source.path)
        obs = _described(content, "samplemetadata", "parentsamplename", samples) | obs
        var = _described(content, "chemicalannotation", "chemid", features)
    return _table(grid.numbers(list(chemicals), source.decimal), (obs, samples), (var, features), grid, source)


def _described(content: bytes, title: str, key: str, ids: Sequence[str]) -> dict[str, list[str]]:
    """The columns of a sheet of annotations, in the order of these ids."""
    if (name := next((name for name in sheet_names(content) if plain(name).startswith(title)), None)) is None:
        return {}
    with naming_file(f"Sheet {name!r}"):
        if (grid := headed(key)(read_sheet(content, name, name))) is None:
            raise ValueError(f"The column {key!r} is missing. Read the workbook as Metabolon wrote it.")
        own = grid.column(key)
        grid = grid.where(grid.text(own))
        check_unique(grid.text(own), "ids")
        check_unique(filter(None, grid.header), "column names")
    frame = grid.frame([i for i, heading in enumerate(grid.header) if heading and i != own], grid.text(own))
    return {str(heading): column.tolist() for heading, column in frame.reindex(ids, fill_value="").items()}


def find_older(sheet: Sheet) -> Grid | None:
    """The samples are described in rows above the header, whose last cells may be blank."""
    for index, start in enumerate(sheet.starts):
        if re.search(r"\bbiochemical(name)?\b", start) and (ids := _rows_of_ids(sheet.rows[:index])):
            header = sheet.rows[index].texts()
            header += [""] * (ids[0][0].extent - len(header))
            return replace(grid_from(sheet, index + 1), header=header, above=sheet.rows[:index])
    return None


def read_older(grid: Grid, source: Source) -> Table:
    """One column labels the rows above, and its heading names both its own values and the header's, as "Group HMDB"."""
    names, corner = _rows_of_ids(grid.above)[0]
    columns = range(corner + 1, len(grid.header))
    samples = [names.cell(column) for column in columns]
    if "" in samples:
        raise ValueError(f"Line {names.line} has no sample's name in column {columns[samples.index('')] + 1}.")
    of_samples, of_features = re.split(r"\W*(?=HMDB|\Z)|\s{2,}", grid.header[corner], maxsplit=1)
    obs = {row.cell(corner): [row.cell(i) for i in columns] for row in grid.above if row.cell(corner) and row != names}
    obs[of_samples or "Group"] = grid.header[corner + 1 :]
    headings = [*grid.header[:corner], of_features or of_samples]
    var = {heading: grid.text(column) for column, heading in enumerate(headings) if heading}
    if (own := grid.find("compid")) is None or "" in grid.text(own):
        own = grid.column("biochemical", "biochemicalname")
    grid = replace(grid, header=[*headings, *samples])  # so that an error names the sample
    return _table(grid.numbers(columns, source.decimal).T, (obs, samples), (var, grid.ids(own)), grid, source)


def _rows_of_ids(rows: Sequence[Row]) -> list[tuple[Row, int]]:
    """The rows that name the samples, the best first, each with the column of its label."""
    labels = {plain(text): (row, i) for row in rows for i, text in enumerate(row.texts()[:40]) if i}
    return [labels[name] for name in _SAMPLE_IDS if name in labels]


def _table(values: np.ndarray, samples: _Axis, features: _Axis, grid: Grid, source: Source) -> Table:
    codes = [name for name in features[0] if _CODES.fullmatch(plain(name))]
    obs = descriptions(*samples, (), source.decimal, grid.dialect)
    var = descriptions(*features, codes, source.decimal or ".", grid.dialect)
    table = Table(values, obs, var, gaps_expected=True)
    # A study's own metadata knows the samples by the names that it gave them.
    given = [ids for name, ids in samples[0].items() if plain(name) in _CLIENT_IDS and len({"", *ids}) > len(ids)]
    return table.under(max(given, key=source.metadata.n_known)) if given else table
