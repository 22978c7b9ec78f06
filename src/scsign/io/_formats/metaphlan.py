"""MetaPhlAn's profiles, and those that other tools write in its style."""

import re
from dataclasses import replace

from scsign._text import plain
from scsign.io._grid import Grid
from scsign.io._header import grid_from, grid_under
from scsign.io._numbers import is_number
from scsign.io._rows import TOP, Sheet
from scsign.io._source import Source
from scsign.io._table import Table, ids_only, profile

_NO_NAME = re.compile(r"Metaphlan2?_Analysis|unnamed sample|")
_TOP_CLADE = re.compile(r"[dk]__[^|;]+")
_MEASURES = ("relativeabundance", "sequenceabundance", "estimatednumberofreadsfromtheclade")


def find_version_2(sheet: Sheet) -> Grid | None:
    """A profile starts with #SampleID. The merged table repeats that line under a header of its own."""
    for index, row in enumerate(sheet.rows[:TOP]):
        below = sheet.rows[index + 1 : index + 3]
        single = row.extent == 2 and any(re.match(r"[a-z]__|unclassified$", other.first) for other in below)
        if row.first == "#SampleID" and (single or (row.extent > 1 and _NO_NAME.fullmatch(row.cell(1)))):
            if index and plain(sheet.rows[index - 1].first) == "id":
                return grid_under(replace(sheet, rows=sheet.rows[:index] + sheet.rows[index + 1 :]), index - 1)
            return grid_under(sheet, index)
    return None


def find_kraken_style(sheet: Sheet) -> Grid | None:
    """Kraken's own report in this style has no header, and combine_mpa.py adds one."""
    for index, row in enumerate(sheet.rows[:TOP]):
        if row.first == "#Classification":
            return grid_under(sheet, index)
        if not row.first.startswith("#"):
            bare = row.extent == 2 and _TOP_CLADE.fullmatch(row.first) and is_number(row.cell(1))
            return grid_from(sheet, index) if bare else None
    return None


def read_clades(grid: Grid, source: Source) -> Table:
    """Read a merged table or one sample's profile, with all its ranks."""
    clades = grid.find("cladename") or 0
    if measures := [heading for heading in grid.header if plain(heading) in _MEASURES]:
        columns, samples = [grid.header.index(source.measure(measures, _MEASURES[0]))], [str(source.path)]
    else:
        taxids = grid.find("ncbitaxid", "cladetaxid")
        columns = [column for column in range(len(grid.header)) if column not in (clades, taxids)]
        samples = [grid.header[column] for column in columns]
        if len(columns) == 1 and _NO_NAME.fullmatch(samples[0]):
            samples = [str(source.path)]
        else:
            grid.check_named(columns)
    # A profile of a single rank ends with the rest, and may spell its clades without their lineages.
    ids = [re.sub(r"^[a-z]__unclassified$", "unclassified", name) for name in grid.ids(clades)]
    lower = [name for name in ids if re.search("[pcofgst]__", name)]
    counted = grid.header[0] in ("", "#Classification")
    table = profile(
        grid.numbers(columns, source.decimal or (None if counted else ".")),
        samples,
        ids_only(ids),
        database=grid.remark(r"#(mpa_\S+( r\d+)?)") or "MetaPhlAn 2" * (grid.header[0] == "#SampleID"),
        naming=None if not lower else "whole lineages" if re.search("[|;]", lower[0]) else "last names only",
    )
    return replace(table, stacked=True)
