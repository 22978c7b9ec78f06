"""HUMAnN's gene families, reactions and pathways."""

import re
from dataclasses import replace

from scsign._messages import listing, option
from scsign.io._formats.layout import Layout
from scsign.io._grid import Grid
from scsign.io._header import grid_under, to_grid
from scsign.io._non_features import unassigned_name
from scsign.io._rows import TOP, Sheet
from scsign.io._source import Source
from scsign.io._table import Table

_HEADER = re.compile(r"# ?(Gene Family|Pathway|Reaction)( HUMAnN .*)?", re.IGNORECASE)
# Up to version 3 a stratum is a genus and a species, and from version 4 a species and its genome bin.
_STRATUM = re.compile(r"((?:(?!__)[^|])+)[|.](g__[^|]+\.s__[^|]*|(?:s__[^|]+|unclassified)\.t__[^|]*)")
_SUFFIX = re.compile(
    r"([_ ](abundance|coverage)|(_[234])?_(genefamilies|pathabundance|reactions))?([-. ](rpks|cpm|relab))*$",
    re.IGNORECASE,
)


def find_table(sheet: Sheet) -> Grid | None:
    """Known by its first cell or, once that was edited, by its strata."""
    for index, row in enumerate(sheet.rows[:TOP]):
        if row.extent > 1 and _HEADER.fullmatch(row.first):
            return grid_under(sheet, index)
    names = [row.first for row in sheet.rows[:TOP]]
    return to_grid(sheet) if "UNINTEGRATED" in names or _has_strata(names) else None


def _has_strata(names: list[str]) -> bool:
    """A dot may as well part the levels of a lineage, so it counts only beside the function's own row."""
    strata, listed = (_STRATUM.fullmatch(name) for name in names if "__" in name), set(names)
    return any(found and ("|" in found[0] or found[1] in listed) for found in strata)


def read_table(grid: Grid, source: Source) -> Table:
    """Read the rows of the whole community, or on request those of its taxa."""
    ids, lack = _one_level(grid.ids(0), source)
    table = _with_ids(Layout()(grid.where(ids), source), ids, lack, source)
    samples = [_SUFFIX.sub("", heading, count=1) for heading in table.obs.index]
    units = sorted({heading[len(name) :] for heading, name in zip(table.obs.index, samples, strict=True)})
    if any("coverage" in unit.lower() for unit in units):
        raise ValueError("Pathway coverage is a confidence, not an abundance. Read the pathabundance file.")
    if units[1:]:
        raise ValueError(f"The samples are in different units: {listing(units)}. Normalise them alike.")
    database = next((found[0] for name in table.var.index[:TOP] if (found := re.match(r"UniRef\d+", name))), None)
    stated = {"content": grid.header[0], "normalisation": units[0], "database": database}
    basis = {what: value for what, value in stated.items() if value} | dict(table.basis)
    return replace(table, obs=table.obs.set_axis(samples), basis=basis)


def without_other_level(table: Table, source: Source) -> Table:
    """The same choice of rows, once the table was transposed or converted."""
    names = table.var.index.tolist()
    if not _has_strata(names):
        return table
    ids, lack = _one_level(names, source)
    return _with_ids(table.features([name is not None for name in ids]), ids, lack, source)


def _with_ids(table: Table, ids: list[str | None], lack: str, source: Source) -> Table:
    var = table.var.set_axis(list(filter(None, ids)))
    if source.take("strata"):
        functions, strata = zip(*map(_split, var.index), strict=True)
        var = var.assign(function=functions, stratum=strata)
    return replace(table, var=var, if_empty=lack)


def _split(name: str) -> tuple[str, str]:
    """The function and its stratum. R turns the bar between them into a dot."""
    found = None if "|" in name else _STRATUM.fullmatch(name) or re.fullmatch(r"(.+)\.(unclassified)", name)
    return (found[1], found[2]) if found else name.partition("|")[::2]


def _one_level(names: list[str], source: Source) -> tuple[list[str | None], str]:
    """None for each row to skip, and what to say if no feature remains."""
    strata, ids, lack = bool(source.take("strata")), [], Table.if_empty
    other_level = "The table has no strata." if strata else f"The table has only strata. Pass {option('strata', True)}."
    for name in names:
        function, bar = _split(name)
        special = code if unassigned_name(code := function.partition(":")[0]) else None
        wanted = not bar if special else bool(bar) == strata
        ids.append((special or name) if wanted else None)
        lack = lack if wanted or special else other_level
    if not any(ids):
        raise ValueError(lack)
    return ids, lack
