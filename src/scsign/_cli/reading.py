"""The command's input files."""

from argparse import Namespace
from pathlib import Path

import pandas as pd
from anndata import AnnData

from scsign import io
from scsign._cli import UsageError
from scsign._cli.arguments import READER, given
from scsign._data.container import modality, obs_column
from scsign._design.columns import labels
from scsign._messages import holding_warnings, import_extra, warn
from scsign._types import Container
from scsign.io._annotations import load_annotations
from scsign.io._files import as_path
from scsign.io._join import join_metadata
from scsign.io._mudata import new_mudata
from scsign.io._non_features import unassigned_name
from scsign.io._table import HIGHER_RANKS

_FEATURES, _EXPOSURES = "features", "exposures"
_OF_METADATA = ("metadata", "metadata_sheet", "id_column")


def is_h5mu(options: Namespace) -> bool:
    """Whether the input has modalities."""
    return any(Path(name).suffix.lower() == ".h5mu" for name in options.table)


def read(options: Namespace) -> Container:
    """The table with its metadata. Cells that are to be summed come as one AnnData."""
    if is_h5mu(options):
        return _read_h5mu(options)
    if options.pseudobulk and "metadata" in options and Path(options.table[0]).suffix.lower() == ".h5ad":
        cells = io.read(options.table, **given(options, READER.keys() - _OF_METADATA))
        _describe_cells(options, cells)
        return cells
    adata = io.read(options.table, **given(options, READER))
    described = [name for name in adata.obs if name != HIGHER_RANKS and not unassigned_name(name)]
    if "metadata" not in options and not described and options.exposure_table is None:
        raise ValueError("The table does not describe its samples. Name a file that does with --metadata.")
    return adata


def with_exposures(options: Namespace, adata: AnnData) -> Container:
    """Pair the table with that of --exposure-table, whose way round the first one's samples tell."""
    samples = adata.obs_names.to_frame(name="id")
    with holding_warnings() as held:
        exposures = io.read(options.exposure_table, metadata=samples, **given(options, ["decimal"]))
    for message in held:
        warn(f"In --exposure-table, whose metadata is the first table's samples: {message}")
    exposures.obs = exposures.obs.drop(columns="id", errors="ignore")
    options.exposures = _EXPOSURES
    return new_mudata({_FEATURES: adata, _EXPOSURES: exposures})


def _read_h5mu(options: Namespace) -> Container:
    if options.table[1:] or given(options, READER) or options.aggregate or options.exposure_table:
        raise UsageError("An h5mu file is read as it is, without other tables, options for reading or --aggregate.")
    if options.pseudobulk and getattr(options, "mod", [])[1:]:
        raise UsageError("--pseudobulk sums one modality of an h5mu, which --mod names. Pick cell types with --subset.")
    data = import_extra("mudata", "mudata").read_h5mu(as_path(options.table[0], "path"))
    if not options.pseudobulk:
        return data
    cells = modality(data, vars(options).pop("mod", [None])[0])
    for name in data.obs.columns.difference(cells.obs.columns):
        cells.obs[name] = data.obs[name]
    return cells


def _describe_cells(options: Namespace, cells: AnnData) -> None:
    """Join metadata that has a row for each label in the first column of --pseudobulk, or else for each cell."""
    sheet, id_column, decimal = (getattr(options, name, None) for name in ("metadata_sheet", "id_column", "decimal"))
    place = as_path(options.table[0], "path"), None
    metadata = load_annotations(options.metadata, "metadata", place, sheet=sheet, id_column=id_column, decimal=decimal)
    if (column := obs_column(cells, options.pseudobulk[0])) is None:
        join_metadata(cells, metadata)
        return
    ids = labels(column)
    samples = AnnData(obs=pd.DataFrame(index=ids.dropna().unique()))
    try:
        join_metadata(samples, metadata)
    except ValueError as by_sample:
        try:
            join_metadata(cells, metadata)
        except ValueError as by_cell:
            raise ValueError(
                f"--metadata needs one row for each {column.name!r} or for each cell. By {column.name!r}: {by_sample} "
                f"By cell: {by_cell}"
            ) from by_cell
    for name in samples.obs.columns.drop(column.name, errors="ignore"):
        cells.obs[name] = samples.obs[name].reindex(ids).array
