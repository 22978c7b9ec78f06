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
    columns = [
        i for i, name in enumerate(grid.header) if i and (grid.holds_numbers(i) or (name and not any(grid.text(i))))
    ]
    grid.check_named(columns)
    samples = [_SUFFIX.sub("", grid.header[column], count=1) for column in columns]
    units = sorted({grid.header[column][len(name) :] for column, name in zip(columns, samples, strict=True)})
    if any("coverage" in unit.lower() for unit in units):
        raise ValueError("Pathway coverage is a confidence, not an abundance. Read the pathabundance file.")
    if units[1:]:
        raise ValueError(f"The samples are in different units: {listing(units)}. Normalise them alike.")
    ids, lack = _one_level(grid.ids(0), source)
    values = grid.where(ids).numbers(columns, source.decimal)
    var = ids_only(list(filter(None, ids)))
    if source.take("strata"):
        functions, _, strata = zip(*(name.partition("|") for name in var.index), strict=True)
        var = var.assign(function=functions, stratum=strata)
    database = next((found[0] for name in var.index[:TOP] if (found := re.match(r"UniRef\d+", name))), None)
    table = profile(
        values, samples, var, content=grid.header[0], unit=units[0], scale=unit_of(values), database=database
    )
    return replace(table.under([grid.header[column] for column in columns]), if_empty=lack)


def without_other_level(table: Table, source: Source) -> Table:
    """The same choice of rows, once the table was transposed or converted."""
    if not any("|" in name and _OWN_ROW.fullmatch(name) for name in table.var.index):
        return table
    ids, lack = _one_level(table.var.index.tolist(), source)
    table = table.features([name is not None for name in ids])
    return replace(table, var=table.var.set_axis(list(filter(None, ids))), if_empty=lack)


def _one_level(names: list[str], source: Source) -> tuple[list[str | None], str]:
    """None for each row to skip, and what to say if no feature remains."""
    strata, ids, lack = bool(source.take("strata")), [], Table.if_empty
    other_level = "The table has no strata." if strata else f"The table has only strata. Pass {option('strata', True)}."
    for name in names:
        function, bar, _ = name.partition("|")
        special = code if unassigned_name(code := function.partition(":")[0]) else None
        wanted = not bar if special else bool(bar) == strata
        ids.append((special or name) if wanted else None)
        lack = lack if wanted or special else other_level
    if not any(ids):
        raise ValueError(lack)
    return ids, lack
