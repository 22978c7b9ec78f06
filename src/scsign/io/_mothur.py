"""mothur's shared file."""

from scsign._messages import check_choice, listing, option
from scsign.io._grid import Grid
from scsign.io._names import plain
from scsign.io._rows import Row, Sheet
from scsign.io._table import Table, ids_only


def is_shared_header(row: Row) -> bool:
    """Whether a row starts with label, Group and numOtus (or numASVs, numPhylos)."""
    if row.extent < 3 or plain(row.first) != "label":
        return False
    return plain(row.cell(1)) == "group" and plain(row.cell(2)).startswith("num")


def read_shared(sheet: Sheet, label: str | None, decimal: str | None) -> Table:
    """Read the samples of one label. Each label is its own clustering, with its own number of OTUs."""
    blocks: dict[str, tuple[list[str], list[Row]]] = {}
    header: list[str] = []
    for row in sheet.rows:
        if is_shared_header(row):
            header = row.texts()
        elif header and not row.first.startswith("#"):
            if row.extent < 4 or not row.cell(1):
                raise ValueError(f"Line {row.line} is truncated, or is not a sample's row.")
            blocks.setdefault(row.first, (header, []))[1].append(row)
    if not blocks:
        raise ValueError("There are no rows of data under the header.")
    if label is None:
        if len(blocks) > 1:
            raise ValueError(
                f"The file holds several labels: {listing(blocks, 20)}. "
                f"Choose the one that the taxonomy belongs to, for example {option('label', list(blocks)[-1])}."
            )
        label = next(iter(blocks))
    check_choice("label", label, blocks)
    header, rows = blocks[label]
    if len(blocks) > 1 and all(row.cell(2) == str(row.extent - 3) for row in rows):
        header = header[: rows[0].extent]
    grid = Grid(header, rows, sheet.separator)
    otus = range(3, len(header))
    grid.check_named(otus)
    return Table("mothur", grid.numbers(otus, decimal), ids_only(grid.ids(1)), ids_only(header[3:]))
