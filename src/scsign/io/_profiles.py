"""Shotgun profiles: MetaPhlAn and Bracken."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from scsign._messages import listing, option
from scsign.io._grid import Grid
from scsign.io._lineage import RANKS, are_lineages, prefix_rank, ranks_from_lineages, split_lineage
from scsign.io._table import Table, ids_only

PROFILE_RANKS = (*RANKS, "strain")
_BRACKEN_RANKS = {rank[0].upper(): rank for rank in RANKS} | {"K": "domain"}


def read_metaphlan(grid: Grid, path: Path, decimal: str | None) -> Table:
    """Read a merged table or one sample's profile, with all its ranks."""
    clades = grid.find("cladename") or 0
    grid = grid.without_totals(clades)
    single = grid.find("relativeabundance")
    if single is not None:
        columns, samples = [single], [str(path)]
    else:
        taxids = grid.find("ncbitaxid", "cladetaxid")
        columns = [column for column in range(len(grid.header)) if column not in (clades, taxids)]
        grid.check_named(columns)
        samples = [grid.header[column] for column in columns]
    values = grid.numbers(columns, decimal or ".").T
    return Table("metaphlan", values, ids_only(samples), ids_only(grid.ids(clades)), named_after_files=True)


def has_stacked_ranks(table: Table) -> bool:
    """Whether clades are listed beside the clades that contain them, as MetaPhlAn and its imitators do."""
    clades = table.var.index.tolist()
    if table.format == "metaphlan" and any(map(prefix_rank, clades)):
        return True
    return not {clade.rpartition("|")[0] for clade in clades}.isdisjoint(clades) and are_lineages(clades)


def _rank_of(clade: str) -> str:
    levels = split_lineage(clade)
    return prefix_rank(levels[-1]) or dict(enumerate(PROFILE_RANKS, 1)).get(len(levels), "")


def select_rank(table: Table, rank: str | None) -> Table:
    """Keep the clades of one rank. The share that was not classified goes to `obs`."""
    clades = table.var.index
    unclassified = clades.str.upper().isin(["UNCLASSIFIED", "UNKNOWN"])
    ranks = np.where(unclassified, "", [_rank_of(clade) for clade in clades])
    present = [name for name in PROFILE_RANKS if name in ranks]
    rank = rank or (present[0] if len(present) == 1 else "species")
    if rank not in present:
        raise ValueError(f"No clade has the rank {rank!r}. Pass {option('rank')} with one of {listing(present, 8)}.")
    obs = table.obs.copy()
    if unclassified.any():
        obs["unclassified"] = np.asarray(table.values[:, unclassified].sum(axis=1)).ravel()
    keep = ranks == rank
    var = ranks_from_lineages(clades[keep], clades[keep])
    return replace(table, format="metaphlan", values=table.values[:, keep], obs=obs, var=var)


def is_bracken(grid: Grid) -> bool:
    """Whether the header is Bracken's."""
    suffixes = {heading.lower().rpartition("_")[2] for heading in grid.header}
    counts = "num" in suffixes and ("frac" in suffixes or grid.find("taxonomylvl") is not None)
    return grid.find("name") is not None and (counts or grid.find("newestreads") is not None)


def read_bracken(grid: Grid, path: Path, decimal: str | None) -> Table:
    """Read the estimated reads of one sample, or of the table from combine_bracken_outputs.py."""
    name_column = grid.find("name") or 0
    grid = grid.without_totals(name_column)
    single = grid.find("newestreads")
    if single is not None:
        columns, samples = [single], [str(path)]
    else:
        columns = [i for i, heading in enumerate(grid.header) if heading.lower().endswith("_num")]
        samples = [grid.header[column][: -len("_num")] for column in columns]
    values = grid.numbers(columns, decimal).T
    names = grid.ids(name_column)
    var = ids_only(names)
    if (taxid_column := grid.find("taxonomyid")) is not None:
        var["taxonomy_id"] = grid.text(taxid_column)
        var.index = var.index.where(~var.index.duplicated(keep=False), [f"{n} ({i})" for n, i in var.itertuples()])
    if (level_column := grid.find("taxonomylvl")) is not None:
        levels = sorted({level.upper() for level in grid.text(level_column)})
        if len(levels) > 1:
            raise ValueError(f"The levels {listing(levels)} are mixed, which counts reads twice. Keep one of them.")
        if levels[0] in _BRACKEN_RANKS:
            var[_BRACKEN_RANKS[levels[0]]] = names
    return Table("bracken", values, ids_only(samples), var, named_after_files=True)
