"""Kraken's reports, which Bracken also writes."""

import re
from dataclasses import replace

import numpy as np

from scsign._messages import option
from scsign._taxonomy.lineage import RANKS
from scsign.io._clades import EVERY_ROW, RANK_OF_CODE, one_rank, with_rest
from scsign.io._grid import Grid
from scsign.io._header import grid_from
from scsign.io._rows import JOINT, TOP, Sheet
from scsign.io._source import Source
from scsign.io._table import Table, ids_only, taxa

_REPORT = ["percent", "reads", "taxreads", "rank", "taxid", "taxname"]
_REPORT_ROW = re.compile(r"[\d.,]+%?\t([-URDKPCOFGS]\d*)?\t[\d.]+\t.*[A-Za-z].*")
_TOPS = (("0", "unclassified"), ("1", "root"))
_DOMAINS = ("2", "2157", "2759", "10239")  # since 2025, NCBI's taxonomy gives them no code in a report


def find_report(sheet: Sheet) -> Grid | None:
    """A report has no header, and starts with the unclassified reads or the root. Minimizers add two columns."""
    rows = {i: row.texts() for i, row in enumerate(sheet.rows[:TOP]) if row.extent in (6, 8)}
    coded = {i: cells for i, cells in rows.items() if _REPORT_ROW.fullmatch("\t".join([cells[0], *cells[-3:]]))}
    tops = [cells for cells in coded.values() if (cells[-2].partition(".")[0], cells[-1]) in _TOPS]
    # A report that was filtered has lost its top, but then nothing stands above it.
    if not tops and 0 not in coded:
        return None
    grid = grid_from(sheet, min(coded))
    return replace(grid, header=[*_REPORT[:3], *["minimizers"] * (len(coded[min(coded)]) - 6), *_REPORT[3:]])


def read_report(grid: Grid, source: Source) -> Table:
    """Read the reads of the clades of one rank."""
    if (rank := source.take("rank")) == EVERY_ROW:
        raise ValueError(f"A Kraken report counts each read at every rank. Leave out {option('rank', rank)}.")
    reads, direct = grid.numbers([grid.column("reads"), grid.column("taxreads")], source.decimal).T
    ids = [taxid.removesuffix(".0") for taxid in grid.ids(grid.column("taxid"))]
    names = grid.ids(grid.column("taxname"))
    codes = zip(ids, grid.text(grid.column("rank")), strict=True)
    ranks = np.array(
        ["domain" if id_ in _DOMAINS else RANK_OF_CODE.get(code.upper(), "") for id_, code in codes], object
    )
    lineages = _lineages(grid, names, ranks)
    # SILVA nests a rank within itself.
    ranks[
        [bool(own) and lineage[own][1] != i for i, (own, lineage) in enumerate(zip(ranks, lineages, strict=True))]
    ] = ""
    var = taxa(ids, names, {own: [lineage.get(own, (None,))[0] for lineage in lineages] for own in RANKS})
    unclassified = np.array(ids) == "0"
    # Bracken's own report has no unclassified reads, and all others at the rank that it was run for.
    ends = set(ranks[direct > 0])
    tool = "Kraken" if len(ends) > 1 else f"Bracken at {ends.pop()} level" if ends - {""} else None
    obs, basis = ids_only([str(source.path)]), {"tool": tool} if tool else {}
    table = Table(reads[None, :], obs, var, named_after_files=True, lists_found_only=True, basis=basis)
    table = table.moving_to_obs(["unclassified" if flag else None for flag in unclassified])
    classified = reads[~unclassified].max(initial=0)
    return with_rest(one_rank(table, ranks[~unclassified], rank), np.array([classified]))


def _lineages(grid: Grid, names: list[str], ranks: np.ndarray) -> list[dict[str, tuple[str, int]]]:
    """For each row, the name and the row of its outermost clade of each rank. The indentation gives the tree."""
    column, lineages = grid.column("taxname"), []
    ancestors: list[tuple[int, dict[str, tuple[str, int]]]] = [(-1, {})]
    for i, (row, name, rank) in enumerate(zip(grid.rows, names, ranks, strict=True)):
        cell = row.joined.split(JOINT)[column]
        depth = len(cell) - len(cell.lstrip())
        while ancestors[-1][0] >= depth:
            ancestors.pop()
        lineages.append({rank: (name, i)} | ancestors[-1][1])
        ancestors.append((depth, lineages[-1]))
    return lineages
