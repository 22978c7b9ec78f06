"""mothur's shared file."""

import re
from dataclasses import replace

from scsign._messages import check_choice, listing, option
from scsign._text import plain
from scsign.io._grid import Grid
from scsign.io._header import grid_from
from scsign.io._rows import Row, Sheet
from scsign.io._source import Source
from scsign.io._table import Table, ids_only


def find_shared(sheet: Sheet) -> Grid | None:
    """The header is label, Group and numOtus (or numASVs, numPhylos). It stays a row, since each label may have one."""
    headers = (index for index, start in enumerate(sheet.starts) if re.match("label group num", start))
    return next((grid_from(sheet, index) for index in headers), None)


def read_shared(grid: Grid, source: Source) -> Table:
    """Read the samples of one label. Each label is its own clustering, with its own number of OTUs."""
    blocks: dict[str, tuple[list[str], list[Row]]] = {}
    header: list[str] = []
    for row in grid.rows:
        if plain(row.first) == "label":
            header = row.texts()
        elif row.extent < 4 or not row.cell(1):
            raise ValueError(f"Line {row.line} is truncated, or is not a sample's row.")
        else:
            blocks.setdefault(row.first, (header, []))[1].append(row)
    if not blocks:
        raise ValueError("There are no rows of data under the header.")
    if (label := source.take("label")) is None and len(blocks) > 1:
        raise ValueError(
            f"The file holds several labels: {listing(blocks, 20)}. "
            f"Choose the one that the taxonomy belongs to, for example {option('label', list(blocks)[-1])}."
        )
    label = next(iter(blocks)) if label is None else str(label)
    check_choice("label", label, blocks)
    header, rows = blocks[label]
    if len(blocks) > 1 and all(row.cell(2) == str(row.extent - 3) for row in rows):
        header = header[: rows[0].extent]
    grid, otus = replace(grid, header=header, rows=rows), range(3, len(header))
    grid.check_named(otus)
    return Table(grid.numbers(otus, source.decimal), ids_only(grid.ids(1)), ids_only(header[3:]))
