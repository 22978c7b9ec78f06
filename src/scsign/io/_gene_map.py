"""Sum transcripts to genes."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from scsign._counts.lengths import pooled_lengths
from scsign._messages import listing, warn
from scsign._text import MISSING, plain
from scsign.io._files import FilePath, as_path, naming_file, read_bytes
from scsign.io._header import grid_from, grid_under, header_index
from scsign.io._r.serialization import R_SIGNATURE
from scsign.io._r.studies import r_frame
from scsign.io._rows import Sheet, as_text, read_sheet
from scsign.io._table import Table, ids_only, row_sums

GeneMap: TypeAlias = FilePath | pd.DataFrame | Mapping[str, str]

# As they are, without GENCODE's further fields, and without the version too.
_SPELLINGS: tuple[Callable[[str], str], ...] = (
    str,
    lambda name: name.partition("|")[0],
    lambda name: re.sub(r"\.\d+(?=$|_PAR_Y)", "", name.partition("|")[0]),
)
_GENE_HEADINGS = (r"\w*gene(stable)?id(version)?", r"\D*(gene|name|symbol)s?")


def load_gene_map(source: GeneMap) -> list[list[str]]:
    """Its columns, each with its heading on top if there is a header."""
    if isinstance(source, Mapping | pd.Series):
        source = pd.DataFrame(list(source.items()), columns=["transcript", "gene"])
    if not isinstance(source, pd.DataFrame):
        with naming_file((path := as_path(source, "gene_map")).name):
            if not R_SIGNATURE.match(content := read_bytes(path)):
                return _columns(read_sheet(content, path.name))
            source = r_frame(content, None, None)
    frame = source.reset_index(drop=source.index.dtype.kind == "i").astype(object)
    return [[str(name), *map(as_text, column.where(column.notna(), ""))] for name, column in frame.items()]


def _columns(sheet: Sheet) -> list[list[str]]:
    index = header_index(sheet)
    # R's write.table has no heading over its row numbers.
    if sheet.rows[index].length < sheet.rows[-1].length:
        grid = grid_under(sheet, index)
        return [[heading, *grid.text(column)] for column, heading in enumerate(grid.header)]
    grid = grid_from(sheet, index)
    return [grid.text(column) for column in range(len(grid.header))]


def sum_to_genes(table: Table, columns: list[list[str]]) -> Table:
    """A transcript that the map lacks stays a feature of its own, so that no read is lost."""
    ids = table.var.index.tolist()
    spell, own = _transcript_column(ids, columns)
    gene_of: dict[str, str] = {}
    for transcript, gene in zip(map(spell, own), _gene_column(own, columns), strict=True):
        if gene not in MISSING and transcript and gene_of.setdefault(transcript, gene) != gene:
            raise ValueError(f"The gene map gives {transcript!r} to both {gene_of[transcript]!r} and {gene!r}.")
    if lacking := [name for name in ids if spell(name) not in gene_of]:
        warn(f"{len(lacking)} of {len(ids)} transcripts are not in the gene map: {listing(lacking)}. They were kept.")
    if (incomplete := np.isnan(row_sums(table.values))).any():
        sample = table.obs.index[incomplete][0]
        raise ValueError(f"The sample {sample!r} has missing values, so its genes' sums are unknown. Fill them in.")
    codes, genes = pd.factorize(pd.Index([gene_of.get(spell(name), name) for name in ids]))
    members = sparse.csr_matrix((np.ones(len(ids)), (np.arange(len(ids)), codes)))
    var = ids_only(genes).assign(n_transcripts=np.bincount(codes))
    lengths = None if table.lengths is None else pooled_lengths(table.values, table.lengths, lambda own: own @ members)
    return replace(table, values=table.values @ members, var=var, lengths=lengths)


def _gene_column(transcripts: list[str], columns: list[list[str]]) -> list[str]:
    """The one that is headed so, or else the first that is not the row's number, the transcript again or a biotype."""
    bare = list(map(_SPELLINGS[-1], transcripts[1:]))

    def could_be(column: list[str]) -> bool:
        numbered = not column[0] and all(text.isdecimal() for text in column[1:])
        again = list(map(_SPELLINGS[-1], column[1:])) == bare and bool(bare)
        return column is not transcripts and not (numbered or again or re.search("type$|^transcript", plain(column[0])))

    if not (others := list(filter(could_be, columns))):
        raise ValueError("The gene map has no column of genes beside its transcripts.")
    patterns = () if re.search(r"\d", transcripts[0]) else _GENE_HEADINGS  # a first row with an id is no header
    headed = (column for pattern in patterns for column in others if re.fullmatch(pattern, plain(column[0])))
    return next(headed, others[0])


def _transcript_column(ids: list[str], columns: list[list[str]]) -> tuple[Callable[[str], str], list[str]]:
    most, best = 0, None
    for spell in _SPELLINGS if columns[1:] else ():
        wanted = list(map(spell, ids))
        for column in columns:
            listed = set(map(spell, column))
            if (hits := sum(name in listed for name in wanted)) > most:
                most, best = hits, (spell, column)
        if most == len(ids):
            break
    if best is None:
        raise ValueError(
            f"No transcript of the table ({listing(ids, 3)}) is in the gene map. It needs a column of transcript ids "
            "and a column of genes; a GTF file is not read."
        )
    return best
