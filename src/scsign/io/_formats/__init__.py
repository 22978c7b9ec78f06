"""The table of formats. Each is known by its signature and has one small reader."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path

import anndata as ad
import h5py
import numpy as np
from scipy import sparse

from scsign._messages import either, option
from scsign._text import plain
from scsign.io._clades import select_clades
from scsign.io._files import HDF5_SIGNATURE, decode, read_bytes, reporting_damage
from scsign.io._formats import (
    biom,
    coverm,
    emu,
    genes,
    humann,
    kraken,
    lefse,
    metabolon,
    metaphlan,
    mothur,
    phyloseq,
    profilers,
)
from scsign.io._formats.mass_spectrometry import TOOLS
from scsign.io._formats.plain import read_plain
from scsign.io._grid import Grid
from scsign.io._header import to_grid
from scsign.io._names import check_unique
from scsign.io._non_features import without_totals, without_unassigned
from scsign.io._rows import TOP, Sheet, read_sheet
from scsign.io._source import Signature, Source, headed
from scsign.io._table import Table, row_sums

_Reader = Callable[[Grid, Source], Table]


@dataclass(frozen=True)
class Format:
    """A format that has rows and cells."""

    name: str
    signature: Signature
    read: _Reader


def _refusal(message: str) -> _Reader:
    """For a file that is known, and is no table of abundances."""

    def refuse(grid: Grid, source: Source) -> Table:
        raise ValueError(message.format(metadata=option("metadata"), taxonomy=option("taxonomy")))

    return refuse


def _with_types_row(sheet: Sheet) -> Grid | None:
    """QIIME 2 also writes tables of features so."""
    typed = [i for i, row in enumerate(sheet.rows[:TOP]) if i and row.first == "#q2:types"]
    return to_grid(sheet) if typed and plain(sheet.rows[typed[0] - 1].first) not in ("id", "featureid") else None


_TAXONOMY = _refusal("This is a taxonomy. Pass it as {taxonomy}, beside the table of counts.")
_METADATA = _refusal("This is QIIME 2 metadata. Pass it as {metadata}, beside the table of counts.")
_TAX_SUMMARY = _refusal("mothur's tax.summary counts each read at every rank. Use the shared file and its taxonomy.")
_KREPORTS = _refusal("This is from combine_kreports.py, which drops the samples' names. Pass the reports themselves.")
_SYLPH_QUERY = _refusal("This is from sylph query, which estimates no abundances. Run sylph profile.")
_DIANN_MATRICES = "pass a matrix that DIA-NN writes beside it with --matrices, such as report.pg_matrix.tsv."
_DIANN_REPORT = _refusal(
    f"This is DIA-NN's main report, with a row for each precursor in each run. Instead, {_DIANN_MATRICES}"
)
_FRAGPIPE_OTHER = _refusal("This is FragPipe's table of peptides or of one experiment. Pass combined_protein.tsv.")
_MAXQUANT_SUMS = _refusal(
    "This is MaxQuant's proteinGroups.txt, but no column is headed like 'LFQ intensity S1' or 'Intensity S1'. "
    "Keep those headings. MaxQuant writes them if the raw files are assigned to experiments."
)

FORMATS = (
    Format("mothur", mothur.find_shared, mothur.read_shared),
    Format("star", genes.find_star, genes.read_star),
    Format("htseq", genes.find_htseq, genes.read_htseq),
    Format("featurecounts", headed("^geneid chr start end strand length"), genes.read_featurecounts),
    Format("salmon", headed("name", "tpm", "numreads"), genes.read_quantified),
    Format("kallisto", headed("targetid", "estcounts"), genes.read_quantified),
    Format("rsem", headed("^geneid|^transcriptid", "expectedcount"), genes.read_quantified),
    Format("metaphlan", headed("cladename|^motus2clade"), metaphlan.read_clades),
    Format("metaphlan", metaphlan.find_version_2, metaphlan.read_clades),
    Format("kraken", metaphlan.find_kraken_style, metaphlan.read_clades),
    Format("kraken", headed("totall", "lvltype"), _KREPORTS),
    Format("kraken", headed("taxreads", "taxid", "rank", "taxname"), kraken.read_report),
    Format("kraken", kraken.find_report, kraken.read_report),
    Format("bracken", kraken.find_bracken, kraken.read_bracken),
    Format("kaiju", headed("file", "percent", "reads", "taxonid"), profilers.read_kaiju),
    Format("sylph", headed("samplefile", "genomefile", "taxonomicabundance"), profilers.read_sylph),
    Format("sylph", headed("samplefile", "genomefile", "adjustedani"), _SYLPH_QUERY),
    Format("motus", headed("^consensustaxonomy|^motu (consensus)?taxonomy"), profilers.read_motus),
    Format("emu", headed("taxid", "abundance", "species|genus|lineage"), emu.read_single),
    Format("emu", emu.find_combined, emu.read_combined),
    Format("coverm", coverm.find_long, coverm.read_long),
    Format("coverm", coverm.find_wide, coverm.read_wide),
    Format("humann", humann.find_table, humann.read_table),
    Format("diann", headed("run|filename", "precursorid|proteingroup", "precursorquantity|pgmaxlfq"), _DIANN_REPORT),
    Format("fragpipe", headed("protein proteinid", "razorpeptides|peptidesequence|peptidelength"), _FRAGPIPE_OTHER),
    *(Format(tool.name, tool.find, tool.read) for tool in TOOLS),
    Format("maxquant", headed("majorityproteinids", "peptidecountsall"), _MAXQUANT_SUMS),
    Format("metabolon", metabolon.find_current, metabolon.read_current),
    Format("metabolon", metabolon.find_older, metabolon.read_older),
    Format("taxonomy", headed(r"^otu size taxonomy|^featureid taxon( confidence| consensus)?$"), _TAXONOMY),
    Format("mothur", headed("^taxlevel rankid"), _TAX_SUMMARY),
    Format("metadata", _with_types_row, _METADATA),
    Format("lefse", lefse.find_input, lefse.read_input),
    Format("table", to_grid, read_plain),
)
_OF_ANY_ORIGIN = ("table", "lefse", "biom", "phyloseq")


def read_any(source: Source) -> Table | ad.AnnData:
    """Read a file of any known format, and keep what is not a feature apart."""
    table = _read(source)
    if not isinstance(table, Table):
        return table
    if of_any_origin := table.format in _OF_ANY_ORIGIN:
        table = humann.without_other_level(table, source)
    before = row_sums(table.values)
    table = without_unassigned(table, of_any_origin=of_any_origin)
    unassigned = np.nan_to_num(before - row_sums(table.values))
    check_unique(table.obs.index, "sample ids")
    check_unique(table.var.index, "feature ids")
    if of_any_origin or table.stacked:
        table = select_clades(table, source, profiled=table.stacked)
    return table if sparse.issparse(table.values) else without_totals(table, source, unassigned)


def _read(source: Source) -> Table | ad.AnnData:
    # An h5ad file can be large, so it is not loaded twice.
    if source.path.is_file() and h5py.is_hdf5(source.path):
        return _read_hdf5(source.path)
    content = read_bytes(source.path)
    if content.startswith(HDF5_SIGNATURE):
        return _read_hdf5(BytesIO(content))
    if phyloseq.SIGNATURE.match(content):
        return phyloseq.read_rds(content)
    if content.startswith(b"PAR1") and content.endswith(b"PAR1"):
        raise ValueError(f"Parquet files are not read. If this is DIA-NN's main report, {_DIANN_MATRICES}")
    if re.match(rb"[\s\0\xbb\xbf\xef\xfe\xff]*\{", content):
        return biom.read_biom_json(decode(content))
    sheet = read_sheet(content, source.path.name, source.sheet, usual=metabolon.RAW_SHEETS)
    known, grid = next((known, grid) for known in FORMATS if (grid := known.signature(sheet)))
    return replace(known.read(grid, source), format=known.name)


def _read_hdf5(source: Path | BytesIO) -> Table | ad.AnnData:
    with reporting_damage("HDF5 file", OSError, KeyError), h5py.File(source, "r") as file:
        if "observation" in file and "sample" in file:
            return biom.read_biom_hdf5(file)
        if "mod" in file:
            raise ValueError(
                "This is a MuData. " + either("Read it with mudata.read_h5mu.", "Give its name the ending .h5mu.")
            )
        if "obs" not in file or "var" not in file:
            raise ValueError("This HDF5 file is neither BIOM nor h5ad.")
        return ad.read_h5ad(source) if isinstance(source, Path) else ad.io.read_elem(file)
