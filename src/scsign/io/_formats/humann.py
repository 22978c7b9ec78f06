"""HUMAnN's gene families, reactions and pathways."""

import re
from dataclasses import replace

from scsign._messages import listing, option
from scsign.io._grid import Grid
from scsign.io._header import grid_under, to_grid
from scsign.io._non_features import unassigned_name
from scsign.io._rows import TOP, Sheet
from scsign.io._source import Source
from scsign.io._table import Table, ids_only, profile, unit_of

_HEADER = re.compile(r"# ?(Gene Family|Pathway|Reaction)( HUMAnN .*)?", re.IGNORECASE)
_OWN_ROW = re.compile(r"[^|]+\|g__[^|]+\.s__.*|UNINTEGRATED(\|.*)?")
_SUFFIX = re.compile(
    r"([_ ](abundance|coverage)|(_[234])?_(genefamilies|pathabundance|reactions))?([-. ](rpks|cpm|relab))*$",
    re.IGNORECASE,
)


def find_table(sheet: Sheet) -> Grid | None:
    """Known by its first cell or, once that was edited, by its strata."""
    for index, row in enumerate(sheet.rows[:TOP]):
        if row.extent > 1 and _HEADER.fullmatch(row.first):
            return grid_under(sheet, index)
    return to_grid(sheet) if any(_OWN_ROW.fullmatch(row.first) for row in sheet.rows[:TOP]) else None


def read_table(grid: Grid, source: Source) -> Table:
    """Read the rows of the whole community, or on request those of its taxa."""
    columns = [column for column in range(1, len(grid.header)) if grid.holds_numbers(column)]
    grid.check_named(columns)
    samples = [_SUFFIX.sub("", grid.header[column], count=1) for column in columns]
    units = sorted({grid.header[column][len(name) :] for column, name in zip(columns, samples, strict=True)})
    if any("coverage" in unit.lower() for unit in units):
        raise ValueError("Pathway coverage is a confidence, not an abundance. Read the pathabundance file.")
    if units[1:]:
        raise ValueError(f"The samples are in different units: {listing(units)}. Normalise them alike.")
    strata, ids, skipped = bool(source.take("strata")), [], False
    for name in grid.ids(0):
        function, bar, _ = name.partition("|")
        special = function.partition(":")[0] if unassigned_name(function.partition(":")[0]) else None
        wanted = not bar if special else bool(bar) == strata
        ids.append((special or name) if wanted else None)
        skipped |= not (wanted or special)
    lack = f"The table has only strata. Pass {option('strata', True)}." if not strata else "The table has no strata."
    if not any(ids):
        raise ValueError(lack)
    values = grid.where(ids).numbers(columns, source.decimal)
    var = ids_only(list(filter(None, ids)))
    if strata:
        var = var.assign(function=[name.partition("|")[0] for name in var.index])
        var = var.assign(stratum=[name.partition("|")[2] for name in var.index])
    database = next((found[0] for name in var.index[:TOP] if (found := re.match(r"UniRef\d+", name))), None)
    table = profile(
        values, samples, var, content=grid.header[0], unit=units[0], scale=unit_of(values), database=database
    )
    return replace(table, if_empty=lack if skipped else table.if_empty)
