"""From a user's files to an AnnData."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import anndata as ad
import pandas as pd

from scsign._messages import check_choice, listing, named, option
from scsign._taxonomy.lineage import RANKS, rank_headings
from scsign._types import as_list
from scsign.io._annotations import load_annotations
from scsign.io._assemble import to_anndata
from scsign.io._clades import EVERY_ROW, PROFILE_RANKS
from scsign.io._files import FilePath, as_path, naming_file
from scsign.io._formats import read_any
from scsign.io._formats.genes import STRANDS
from scsign.io._formats.mass_spectrometry import LABELS
from scsign.io._formats.profilers import without_emu_copies
from scsign.io._gene_map import GeneMap, load_gene_map, sum_to_genes
from scsign.io._join import join_metadata, join_taxonomy, without_metadata_columns
from scsign.io._source import Source
from scsign.io._stack import check_one_taxonomy, stack
from scsign.io._table import Table


def read(
    path: FilePath | Sequence[FilePath],
    *,
    metadata: FilePath | pd.DataFrame | None = None,
    metadata_sheet: str | None = None,
    id_column: str | None = None,
    taxonomy: FilePath | pd.DataFrame | None = None,
    lineage_ranks: Sequence[str] | None = None,
    gene_map: GeneMap | None = None,
    samples_in: str | None = None,
    rank: str | None = None,
    label: str | None = None,
    strata: bool = False,
    strand: str | None = None,
    measure: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    r_object: str | None = None,
    long_columns: Sequence[str] | None = None,
    unlisted: str | None = None,
) -> ad.AnnData:
    """Read a table of abundances, telling its format from its content.

    The formats are BIOM, QIIME 2, mothur, DADA2, phyloseq, EMU, MetaPhlAn, Kraken, Bracken, Kaiju, mOTUs, sylph,
    CoverM, HUMAnN, LEfSe, featureCounts, HTSeq, STAR, Salmon, kallisto, RSEM, MaxQuant, DIA-NN, FragPipe, MZmine, GNPS,
    Metabolon, h5ad, R's `.rds` and `.RData`, and wide or long tables in CSV, TSV or xlsx. Any of them may be
    compressed, and may unpack to 2 GiB at most. What a file leaves open is asked for, not guessed.

    Parameters
    ----------
    path
        The table, or a list of files that each hold some of the samples.
    metadata
        A file or data frame that describes the samples. It is joined by the column that holds their ids. Ids that only
        one side has are named in a warning, and no sample is dropped.
    metadata_sheet
        The sheet of the metadata's workbook, or its object in an R workspace. By default the one that holds the
        samples' ids.
    id_column
        The column of the metadata that holds the samples' ids. By default the one that matches the table.
    taxonomy
        A file, QIIME 2 artifact or data frame with the features' ids and either lineages or one column for each rank.
    lineage_ranks
        The rank of each level, for lineages without prefixes that are not the seven from domain to species. Levels
        with another name, such as `"supergroup"`, are skipped.
    gene_map
        A file, data frame or dict that gives each transcript's gene. The transcripts are summed to genes.
    samples_in
        `"rows"` or `"columns"`. Needed only for a plain table whose content and metadata leave it open.
    rank
        The rank to read from a table that lists several: `"domain"` to `"species"`, `"strain"`, or `"all"` for every
        row. By default the species of a profiler's table, and the leaves of any other.
    label
        The label to read from a mothur shared file that holds several, such as `"0.03"`.
    strata
        Read HUMAnN's rows for single taxa, in place of those for the whole community.
    strand
        The column to read from STAR's counts: `"unstranded"`, `"forward"` or `"reverse"`.
    measure
        The values to read from a file with several for each sample, as its header calls them, such as `"TPM"` or
        `"iBAQ"`, or the assay of a SummarizedExperiment.
    sheet
        The sheet of the table's workbook. By default Metabolon's peak areas, or else the first that holds a table.
    decimal
        `"."` or `","`. Needed only if numbers such as `1,234` could be read both ways.
    r_object
        The name of the object to read from an R workspace or list. By default its only study or table.
    long_columns
        The columns of the samples, the features and the values, in a table with a row for each pair of sample and
        feature. Needed only if neither the headings nor the metadata show them.
    unlisted
        `"zero"` or `"missing"`: what the pairs are that such a table does not list. By default they are zero among
        counts without any zero and among shares that sum to the whole, and otherwise NaN, with a warning.

    Returns
    -------
    Samples in `obs` and features in `var`. `X` holds integers if every value is whole. It is sparse for BIOM, for R's
    sparse matrices, for large long tables, and for large profiles that are mostly zeros. What is no feature, such as
    unmapped reads, is in `obs`. Taxonomy becomes the columns `domain`, `phylum`, `class`, `order`, `family`, `genus`
    and `species` of `var`, missing where unassigned.
    `uns["read"]` holds the format, the metadata's id column and the unmatched ids. Beside the estimated reads of
    Salmon, kallisto and RSEM, `layers["effective_length"]` holds each feature's effective length in each sample. Tests
    correct the reads for it, as tximport does, unless you delete that layer. In a table of proteins, an intensity of
    zero becomes NaN. Decoys, contaminants and proteins that were only identified by site are left out, and
    `uns["read"]["left_out"]` counts them by reason. Plots and the report name proteins and metabolites by the
    column of `var` in `uns["read"]["label"]`.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import scsign as ss
    >>> file = pathlib.Path(tempfile.mkdtemp(), "otus.csv")
    >>> _ = file.write_text('''OTU,s1,s2,taxonomy
    ... otu1,5,0,k__Bacteria; p__Firmicutes
    ... otu2,1,7,k__Bacteria; p__Bacteroidetes''')
    >>> adata = ss.io.read(file)
    >>> adata.obs_names.tolist(), adata.var["phylum"].tolist()
    (['s1', 's2'], ['Firmicutes', 'Bacteroidetes'])
    """
    for argument, value, choices in (
        ("samples_in", samples_in, ("rows", "columns")),
        ("rank", rank, (*PROFILE_RANKS, EVERY_ROW)),
        ("strand", strand, STRANDS),
        ("decimal", decimal, (".", ",")),
        ("unlisted", unlisted, ("zero", "missing")),
    ):
        if value is not None:
            check_choice(argument, value, choices)
    levels = None if lineage_ranks is None else as_list(lineage_ranks)
    if levels is not None and not rank_headings(levels):
        raise ValueError(
            f"{named('lineage_ranks')} lists the levels of a lineage, by names such as {listing(RANKS, 7)}."
        )
    columns = None if long_columns is None else as_list(long_columns)
    if columns is not None and not len(columns) == len(set(columns)) == 3:
        raise ValueError(f"{named('long_columns')} takes three columns: the samples, the features and the values.")
    if metadata is None and (id_column is not None or metadata_sheet is not None):
        raise ValueError(f"{option('id_column')} and {option('metadata_sheet')} need {option('metadata')}.")
    paths = [as_path(file, "path") for file in (path if isinstance(path, list | tuple) else [path])]
    if not paths:
        raise ValueError("path is an empty list. Name at least one file.")
    place = paths[0], sheet or r_object
    samples = load_annotations(metadata, "metadata", place, sheet=metadata_sheet, id_column=id_column, decimal=decimal)
    features = load_annotations(taxonomy, "taxonomy", place, decimal=".")
    genes = None if gene_map is None else load_gene_map(gene_map)
    options = {
        "rank": rank,
        "label": label,
        "strata": strata or None,
        "strand": strand,
        "measure": measure,
        "r_object": r_object,
        "long_columns": columns,
        "unlisted": unlisted,
    }
    given = {name: value for name, value in options.items() if value is not None}
    source = Source(paths[0], samples, features, samples_in, sheet, decimal, given)

    table = stack(_tables(paths, source)) if paths[1:] else _read_file(source)
    record: dict[str, Any] = (
        {"format": table.format, **table.record} if isinstance(table, Table) else {"format": "h5ad"}
    )
    if isinstance(table, Table):
        with naming_file(paths[0].name + " and the other files" * bool(paths[1:])):
            table = without_emu_copies(table)
            if rank != EVERY_ROW:
                check_one_taxonomy(table)
            adata = to_anndata(table if genes is None else sum_to_genes(table, genes), source, levels)
    elif genes is not None:
        raise ValueError(f"An h5ad file is read as it is, without {option('gene_map')}.")
    else:
        adata = table
    if isinstance(table, Table) and table.gaps_expected and (labels := adata.var.columns.intersection(LABELS).tolist()):
        record["label"] = min(labels, key=LABELS.index)
    if samples:
        record |= join_metadata(adata, samples)
        adata = without_metadata_columns(adata) if record["format"] in ("table", "lefse") else adata
    if features:
        record |= join_taxonomy(adata, features, levels)
    adata.uns["read"] = record
    return adata


def _read_file(source: Source) -> Table | ad.AnnData:
    with naming_file(source.path.name):
        table = read_any(source)
        source.check_all_taken()
        return table


def _tables(paths: list[Path], source: Source) -> Iterator[tuple[str, Table]]:
    alike = len({path.name for path in paths}) < len(paths)
    for path in paths:
        name = str(path) if alike else path.name
        with naming_file(name):
            table = read_any(replace(source, path=path))
            if not isinstance(table, Table):
                raise ValueError("An h5ad file cannot be read together with others. Join them with anndata.concat.")
        yield name, table
    source.check_all_taken()
