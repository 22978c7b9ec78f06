"""The profiles of Kaiju, sylph and mOTUs."""

import re
from typing import Any

import pandas as pd

from scsign._messages import listing
from scsign._taxonomy.lineage import RANKS, split_lineage
from scsign._text import MISSING, plain
from scsign.io._grid import Grid
from scsign.io._sample_names import stem, without_ending
from scsign.io._source import Source
from scsign.io._table import HIGHER_RANKS, NAME, Table, from_long, profile, taxa, unit_of

_KAIJU_REST = re.compile(r"(cannot be assigned|belong) to a (?:\(non-viral\) )?(\w+)")


def read_kaiju(grid: Grid, source: Source) -> Table:
    """Read the reads in the table of kaiju2table. Rows without a taxon close each sample."""
    taxid = grid.column("taxonid")
    named = [i for i in range(len(grid.header)) if plain(grid.header[i]) not in ("file", "percent", "reads", "taxonid")]
    named = named if (column := grid.find("taxonname")) is None else [column]
    paths = [split_lineage(";".join(cells)) for cells in zip(*map(grid.text, named or [taxid]), strict=True)]
    names = [path[-1] for path in paths]
    ids = [name if id_ in MISSING or id_ == "0" else id_ for id_, name in zip(grid.text(taxid), names, strict=True)]
    rank, *others = sorted({found[2] for name in set(names) if (found := _KAIJU_REST.match(name))}) or [""]
    if others:
        raise ValueError(f"The ranks {listing([rank, *others])} are mixed, which counts reads twice. Keep one of them.")
    ranks: dict[str, Any] = {rank: names} if rank in RANKS else {}
    # A path gives the higher ranks only if it has one name for each.
    if ranks and {len(path) for path in paths} - {1} == {RANKS.index(rank) + 1}:
        ranks |= {
            own: [path[i] if path[1:] else None for path in paths] for i, own in enumerate(RANKS[: RANKS.index(rank)])
        }
    samples = [without_ending(name, "out") for name in grid.ids(grid.column("file"))]
    table = from_long(grid.numbers([grid.column("reads")], source.decimal), samples, taxa(ids, names, ranks), rank=rank)
    return table.moving_to_obs([_kaiju_rest(name, rank) for name in table.var[NAME]])


def _kaiju_rest(name: str, rank: str) -> str | None:
    if found := _KAIJU_REST.match(name):
        return "rare_taxa" if found[1] == "belong" else HIGHER_RANKS
    return "viruses" if name == "Viruses" and rank in RANKS[1:] else None


def read_sylph(grid: Grid, source: Source) -> Table:
    """Read the percentages of sylph profile. One file of viruses holds many genomes, each a contig."""
    measures = [heading for heading in grid.header if plain(heading).endswith("abundance")]
    values = grid.numbers([grid.header.index(source.measure(measures, "taxonomicabundance"))], source.decimal or ".")
    files = grid.ids(grid.column("genomefile"))
    contigs = files if (column := grid.find("contigname")) is None else grid.text(column)
    names = {file: stem(file) for file in set(files)}
    keys = pd.Index([f"{names[file]} {contig}" for file, contig in zip(files, contigs, strict=True)])
    var = pd.DataFrame({"contig": contigs, NAME: [names[file] for file in files]}, index=keys, dtype=object)
    return from_long(values, grid.ids(grid.column("samplefile")), var)


def read_motus(grid: Grid, source: Source) -> Table:
    """Read one profile or a merged one, of versions 2 to 4."""
    described = [
        i for i in range(1, len(grid.header)) if re.fullmatch(r"(consensus)?taxonomy|ncbitaxid", plain(grid.header[i]))
    ]
    columns = [column for column in range(1, len(grid.header)) if column not in described]
    samples = [grid.header[column] for column in columns]
    if samples == ["unnamed sample"]:
        samples = [str(source.path)]
    grid.check_named(columns)
    values = grid.numbers(columns, source.decimal)
    ids = [re.sub(r"^mOTUv[\d.]+_unassigned$", "unassigned", name) for name in grid.ids(0)]
    return profile(
        values,
        samples,
        grid.frame(described, ids),
        database=grid.remark(r"(?:gene database: nr|database_version=)(\S+)") or grid.remark(r"motus version (\S+)"),
        rank=grid.remark(r"calc_motu \S+ -k (\w+)"),
        unit=unit_of(values),
    )
