"""From a user's files to an AnnData."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse

from scsign._messages import check_choice, either, listing, option, warn
from scsign.io._annotations import Annotations, load_annotations
from scsign.io._columns import storable, whole_if_possible
from scsign.io._files import FilePath, as_path, naming_file
from scsign.io._formats import Hints, read_any
from scsign.io._join import join_metadata, join_taxonomy
from scsign.io._lineage import rank_headings, with_ranks
from scsign.io._names import check_unique
from scsign.io._profiles import PROFILE_RANKS, has_stacked_ranks, select_rank
from scsign.io._sample_names import from_paths, spellings
from scsign.io._table import Table


def read(
    path: FilePath | Sequence[FilePath],
    *,
    metadata: FilePath | pd.DataFrame | None = None,
    taxonomy: FilePath | pd.DataFrame | None = None,
    samples_in: str | None = None,
    rank: str | None = None,
    label: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> ad.AnnData:
    """Read a table of abundances, telling its format from its content.

    The formats are BIOM (JSON, HDF5 and classic), QIIME 2 artifacts, mothur, MetaPhlAn, Bracken, DADA2, featureCounts,
    HTSeq, h5ad, and plain CSV, TSV or xlsx. Any of them may be gzipped. An archive may unpack to 2 GiB at most.

    Parameters
    ----------
    path
        The table, or a list of files that each hold some of the samples.
    metadata
        A file or data frame that describes the samples. It is joined by the column that holds their ids. Ids that only
        one side has are named in a warning, and no sample is dropped.
    taxonomy
        A file, QIIME 2 artifact or data frame with the features' ids and either lineages or one column for each rank.
    samples_in
        `"rows"` or `"columns"`. Needed only for a plain table whose content and metadata leave it open.
    rank
        The rank to read from a MetaPhlAn profile: `"domain"` to `"species"` (the default), or `"strain"` for `t__`.
    label
        The label to read from a mothur shared file that holds several, such as `"0.03"`.
    sheet
        The sheet of a workbook. By default the first that holds a table.
    decimal
        `"."` or `","`. Needed only if numbers such as `1,234` could be read both ways.

    Returns
    -------
    Samples in `obs` and features in `var`. `X` holds integers if every value is whole, and is sparse for BIOM. Taxonomy
    becomes the columns `domain`, `phylum`, `class`, `order`, `family`, `genus` and `species` of `var`, missing where
    unassigned. `uns["read"]` holds the format and the unmatched ids.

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
        ("rank", rank, PROFILE_RANKS),
        ("decimal", decimal, (".", ",")),
    ):
        if value is not None:
            check_choice(argument, value, choices)
    paths = [as_path(file, "path") for file in (path if isinstance(path, list | tuple) else [path])]
    if not paths:
        raise ValueError("path is an empty list. Name at least one file.")
    hints = Hints(
        metadata=None if metadata is None else load_annotations(metadata, "metadata", decimal=decimal),
        taxonomy=None if taxonomy is None else load_annotations(taxonomy, "taxonomy", decimal="."),
        samples_in=samples_in,
        label=None if label is None else str(label),
        sheet=sheet,
        decimal=decimal,
    )
    parts = [_read_file(file, hints, rank) for file in paths]
    table = parts[0] if len(parts) == 1 else _stack(parts, paths)
    adata = _to_anndata(table, hints.metadata) if isinstance(table, Table) else table
    record: dict[str, object] = {"format": table.format if isinstance(table, Table) else "h5ad"}
    if hints.metadata is not None:
        record |= join_metadata(adata, hints.metadata)
    if hints.taxonomy is not None:
        record |= join_taxonomy(adata, hints.taxonomy)
    adata.uns["read"] = record
    return adata


def _read_file(path: Path, hints: Hints, rank: str | None) -> Table | ad.AnnData:
    with naming_file(path):
        table = read_any(path, hints)
        if isinstance(table, Table):
            if 0 in table.values.shape:
                raise ValueError("The table has no samples or no features.")
            check_unique(table.obs.index, "sample ids")
            check_unique(table.var.index, "feature ids")
        if isinstance(table, Table) and has_stacked_ranks(table):
            table = select_rank(table, rank)
        elif rank is not None:
            raise ValueError(
                f"{option('rank')} applies only to MetaPhlAn profiles. Sum other tables with "
                f"{either('pp.aggregate_taxa', '--aggregate')}."
            )
        if hints.label is not None and not (isinstance(table, Table) and table.format == "mothur"):
            raise ValueError(f"{option('label')} applies only to mothur shared files.")
        return table


def _stack(parts: list[Table | ad.AnnData], paths: list[Path]) -> Table:
    """One table from files that hold different samples."""
    tables = [part for part in parts if isinstance(part, Table)]
    if len(tables) < len(parts) or len({table.format for table in tables}) > 1:
        raise ValueError(f"The files {listing(path.name for path in paths)} must share one format, other than h5ad.")
    var = pd.concat([table.var for table in tables])
    var = var[~var.index.duplicated()]
    blocks = []
    for table, path in zip(tables, paths, strict=True):
        # Profilers list only what they found. Elsewhere a missing feature may not have been measured.
        if len(table.var) < len(var) and table.format not in ("metaphlan", "bracken"):
            lacking = listing(var.index.difference(table.var.index))
            raise ValueError(f"{path.name} lacks features that other files have: {lacking}. Merge the tables first.")
        block = np.zeros((len(table.obs), len(var)))
        values = table.values.toarray() if sparse.issparse(table.values) else table.values
        block[:, var.index.get_indexer(table.var.index)] = values
        blocks.append(block)
    obs = pd.concat([table.obs for table in tables])
    check_unique(obs.index, "sample ids")
    if tables[0].format == "metaphlan":
        obs = obs.fillna(0)
    return replace(tables[0], values=np.vstack(blocks), obs=obs, var=var)


def _to_anndata(table: Table, metadata: Annotations | None) -> ad.AnnData:
    obs = table.obs.set_axis(pd.Index(_sample_ids(table, metadata)))
    # Metabolites have a class and genes a family, so one such column alone is no taxonomy.
    lone = table.format != "bracken" and list(rank_headings(table.var)) in (["class"], ["order"], ["family"])
    ranks = None if lone else with_ranks(table.var)
    var = table.var if ranks is None else ranks
    if sparse.issparse(table.values):
        values = table.values
        values.data = whole_if_possible(values.data)
    else:
        values = np.ascontiguousarray(whole_if_possible(table.values))
        if values.dtype.kind == "f" and (gaps := np.isnan(values)).any():
            sample, feature = np.unravel_index(gaps.argmax(), gaps.shape)
            warn(
                f"{gaps.sum()} of {gaps.size} values are missing, the first for sample {obs.index[sample]!r} and "
                f"feature {var.index[feature]!r}. They were read as NaN, not as zero."
            )
    return ad.AnnData(values, obs=storable(obs), var=storable(var))


def _sample_ids(table: Table, metadata: Annotations | None) -> list[str]:
    ids = table.obs.index.tolist()
    if not table.named_after_files:
        return ids
    if metadata is None:
        return from_paths(ids)
    return max(spellings(ids), key=lambda names: len(metadata.known_ids(names).intersection(names)))
