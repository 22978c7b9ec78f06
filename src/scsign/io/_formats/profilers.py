"""What the profilers' tables need beyond the facts of a `Layout`: a signature of their own, or their taxa."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from scsign._messages import listing, warn
from scsign._taxonomy.lineage import RANKS, rank_headings, split_lineage
from scsign._text import MISSING, plain
from scsign.io._clades import RANK_OF_CODE
from scsign.io._formats.layout import Layout
from scsign.io._grid import Grid
from scsign.io._header import grid_from, grid_under, to_grid
from scsign.io._names import describes_features
from scsign.io._numbers import is_number
from scsign.io._rows import TOP, Sheet
from scsign.io._sample_names import stem
from scsign.io._source import Source, headed
from scsign.io._table import HEADING, NAME, Table, ids_only, taxa

_Taxa = tuple[pd.DataFrame, str | None]
"""`var`, and the rank that the file was written for."""
_ABUNDANCES = ("Relative Abundance (%)", "Read Count", "Trimmed Mean", "Mean", "TPM", "RPKM", "Reads per base")
_METHODS = (*_ABUNDANCES, "Covered Fraction", "Covered Bases", "Variance", "Length", "ANIr")
_COMMON_METHODS = {"Read Count", "Mean", "TPM", "RPKM", "Variance", "Length"}
_ENDS_IN_METHOD = re.compile(rf"\w({'|'.join(map(plain, _METHODS))})(percent)?\b")
COVERM = Layout(ids=("Genome", "Contig"), measures=[f"{{}} {method}" for method in _METHODS], defaults=_ABUNDANCES)
COVERM_LONG = replace(COVERM, sample_column="sample", measures=_METHODS)
_UPWARDS = "|".join(" ".join(reversed(RANKS[1:lowest])) for lowest in range(2, len(RANKS) + 1))
_EMU_COPY = rf"([-._ ][Tt]hreshold[-._ ](?:[01][._]\d+|[\d.]+e[-._]\d+))?(-(?:superkingdom|{'|'.join(RANKS)}))?"


def find_metaphlan_2(sheet: Sheet) -> Grid | None:
    """A profile starts with #SampleID. The merged table repeats that line under a header of its own."""
    for index, row in enumerate(sheet.rows[:TOP]):
        below = sheet.rows[index + 1 : index + 3]
        single = row.extent == 2 and any(re.match(r"[a-z]__|unclassified$", other.first) for other in below)
        if row.first == "#SampleID" and (single or re.fullmatch("Metaphlan2?_Analysis", row.cell(1))):
            merged = index > 0 and plain(sheet.rows[index - 1].first) == "id"
            rows = sheet.rows[:index] + sheet.rows[index + 1 :] if merged else sheet.rows
            return grid_under(replace(sheet, rows=rows), index - merged)
    return None


def find_kraken_style(sheet: Sheet) -> Grid | None:
    """Kraken's own report in MetaPhlAn's style has no header, and combine_mpa.py adds one."""
    for index, row in enumerate(sheet.rows[:TOP]):
        if row.first == "#Classification":
            return grid_under(sheet, index)
        if not row.first.startswith("#"):
            bare = row.extent == 2 and re.fullmatch(r"[dk]__[^|;]+", row.first) and is_number(row.cell(1))
            return grid_from(sheet, index) if bare else None
    return None


def find_coverm(sheet: Sheet) -> Grid | None:
    """Under its own first heading, all samples' columns name a method. Otherwise two do, and one is CoverM's alone."""
    for index, start in enumerate(sheet.starts):
        if _ENDS_IN_METHOD.search(start):
            methods = COVERM.columns(sheet.rows[index].texts())
            if len(methods) > 1 and not _COMMON_METHODS.issuperset(methods):
                return grid_under(sheet, index)
            if methods and re.match(r"(genome|contig) ", start):
                grid, own = grid_under(sheet, index), {0}.union(*methods.values())
                others = (i for i, name in enumerate(grid.header) if i not in own and not describes_features(name))
                return None if any(map(grid.holds_numbers, others)) else grid
    return None


def find_bracken(sheet: Sheet) -> Grid | None:
    """The table of combine_bracken_outputs.py."""
    grid = headed("name", r"\w+num", r"taxonomylvl|\w+frac")(sheet)
    return grid if grid and any(name.lower().endswith("_num") for name in grid.header) else None


def find_emu(sheet: Sheet) -> Grid | None:
    """The ranks run upwards to the superkingdom. With --split-tables only the file's name tells."""
    if re.match(r"emu-combined-(?!taxonomy)", sheet.name):
        return to_grid(sheet)
    upwards = headed(rf"^(taxid )?({_UPWARDS}) (clade )?superkingdom")
    own = headed("taxid", "abundance", "species|genus|lineage"), headed("abundance", "estimatedcounts"), upwards
    return next(filter(None, (find(sheet) for find in own)), None)


def _emu_taxa(grid: Grid) -> _Taxa:
    """Each row is called by its lowest name. Newer versions sum the reads without a taxon in a row without any."""
    headings = rank_headings(grid.header)
    ranks = {rank: grid.text(grid.header.index(str(headings[rank]))) for rank in RANKS if rank in headings}
    if not ranks and (column := grid.find("lineage")) is not None:
        ranks = {"lineage": grid.text(column)}
    paths = list(zip(*ranks.values(), strict=True)) or [()] * len(grid.rows)
    taxid = grid.find("taxid")
    keys = [";".join(filter(None, path)) for path in paths] if taxid is None else grid.text(taxid)
    keys = [key or "unassigned" for key in keys]
    lowest = (next(filter(None, reversed(path)), None) for path in paths)
    names = [name and "unclassified " * (not path[-1]) + name for name, path in zip(lowest, paths, strict=True)]
    first = {"taxonomy_id" if taxid is not None else "taxon_path": keys}
    var = {**first, NAME: [name or key for name, key in zip(names, keys, strict=True)], **ranks}
    return pd.DataFrame(var, index=pd.Index(keys), dtype=object), "taxid" if taxid is not None else [None, *ranks][-1]


_EMU = Layout(
    ignored=("tax_id", "lineage", "clade", "subspecies", "species subgroup", "species group"),
    features=_emu_taxa,
    measures=("abundance", "estimated counts"),
    defaults=("estimated counts", "abundance"),
)


def read_emu(grid: Grid, source: Source) -> Table:
    """In the table of combine-outputs, an absent taxon has an empty cell."""
    table = _EMU(grid, source)
    names = [re.sub(rf"[/\\._-]*rel-abundance{_EMU_COPY}(\.\w+)*$", r"\1", name) for name in table.obs.index]
    values = table.values if "measure" in table.basis else np.nan_to_num(table.values)
    return replace(table, values=values, obs=table.obs.set_axis(names))


def without_emu_copies(table: Table) -> Table:
    """Beside a sample's table, EMU writes one without its rarest taxa, and on request one for a higher rank."""
    names = table.obs.index.to_series()
    samples = names.str.replace(f"{_EMU_COPY}$", "", regex=True)
    # Once the table was edited, only a sample beside its thresholded copy shows where it came from.
    if (
        table.format != "emu"
        and not (samples.isin(names) & (names != samples) & names.str.contains("threshold", case=False)).any()
    ):
        return table
    copies = (names.str.len() > names.str.len().groupby(samples.to_numpy()).transform("min")).to_numpy()
    if copies.any():
        left, kept = (listing(map(stem, own[copies].unique())) for own in (names, samples))
        warn(f"Left out {left}, which repeat {kept} with fewer taxa.")
    table = table if HEADING in table.obs else table.under(names.tolist())
    return replace(table, obs=table.obs.set_axis(samples.tolist())).transposed().features(~copies).transposed()


def bracken_taxa(grid: Grid) -> _Taxa:
    """A file is written for one level."""
    names, rank = grid.ids(grid.column("name")), None
    if (level := grid.find("taxonomylvl")) is not None:
        code = _only_rank({code.upper() for code in grid.text(level)})
        rank = "domain" if code == "K" else RANK_OF_CODE.get(code, code)
    ranks, taxid = {rank: names} if rank in RANKS else {}, grid.find("taxonomyid")
    return ids_only(names).assign(**ranks) if taxid is None else taxa(grid.ids(taxid), names, ranks), rank


def kaiju_taxa(grid: Grid) -> _Taxa:
    """Rows without a taxon close each sample, and tell the rank."""
    taxid = grid.column("taxonid")
    named = [i for i in range(len(grid.header)) if plain(grid.header[i]) not in ("file", "percent", "reads", "taxonid")]
    named = named if (column := grid.find("taxonname")) is None else [column]
    paths = [split_lineage(";".join(cells)) for cells in zip(*map(grid.text, named or [taxid]), strict=True)]
    names = [path[-1] for path in paths]
    ids = [name if id_ in MISSING or id_ == "0" else id_ for id_, name in zip(grid.text(taxid), names, strict=True)]
    rests = (re.match(r"(?:cannot be assigned|belong) to a (?:\(non-viral\) )?(\w+)", name) for name in set(names))
    if (rank := _only_rank({found[1] for found in rests if found})) in RANKS[1:]:
        ids = ["viruses" if name == "Viruses" else id_ for id_, name in zip(ids, names, strict=True)]
    ranks: dict[str, Any] = {rank: names} if rank in RANKS else {}
    # A path gives the higher ranks only if it has one name for each.
    if ranks and {len(path) for path in paths} - {1} == {RANKS.index(rank) + 1}:
        higher = RANKS[: RANKS.index(rank)]
        ranks |= {own: [path[i] if path[1:] else None for path in paths] for i, own in enumerate(higher)}
    return taxa(ids, names, ranks), rank


def sylph_genomes(grid: Grid) -> _Taxa:
    """One file of viruses holds many genomes, each a contig."""
    files = grid.ids(grid.column("genomefile"))
    contigs = files if (column := grid.find("contigname")) is None else grid.text(column)
    names = {file: stem(file) for file in set(files)}
    keys = pd.Index([f"{names[file]} {contig}" for file, contig in zip(files, contigs, strict=True)])
    return pd.DataFrame({"contig": contigs, NAME: [names[file] for file in files]}, index=keys, dtype=object), None


def _only_rank(ranks: set[str]) -> str:
    if len(ranks) > 1:
        raise ValueError(f"The ranks {listing(sorted(ranks))} are mixed, which counts reads twice. Keep one of them.")
    return next(iter(ranks), "")
