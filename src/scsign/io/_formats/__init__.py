"""From a file of any known format to a `Table`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from scsign._messages import either, holding_warnings, noting_warnings
from scsign.io._clades import select_clades
from scsign.io._files import HDF5_SIGNATURE, ZIP_SIGNATURE, decode, read_bytes, reporting_damage
from scsign.io._formats import biom, humann, long, metabolon
from scsign.io._formats.catalogue import DIANN_MATRICES, FORMATS, LONG, Format
from scsign.io._grid import Grid
from scsign.io._names import check_unique, names_ids
from scsign.io._non_features import without_totals, without_unassigned
from scsign.io._r.serialization import R_SIGNATURE
from scsign.io._r.studies import R_FORMATS, read_r
from scsign.io._rows import Sheet, as_text, read_sheet, split_text
from scsign.io._source import Source
from scsign.io._table import Table, row_sums

_OF_ANY_ORIGIN = ("table", "long", "lefse", "biom", *R_FORMATS)
_TOP_CHARACTERS = 2**18


def read_any(source: Source) -> Table | ad.AnnData:
    """Read a file of any known format, and keep what is not a feature apart."""
    table = _read(source)
    if not isinstance(table, Table):
        return table
    if of_any_origin := table.format in _OF_ANY_ORIGIN:
        table = humann.without_other_level(table, source)
    if np.isinf(table.values.data if sparse.issparse(table.values) else table.values).any():
        raise ValueError("Some values are infinite, as the log of zero is. Pass the table from before that step.")
    before = row_sums(table.values)
    table = without_unassigned(table, of_any_origin=of_any_origin)
    unassigned = np.nan_to_num(before - row_sums(table.values))
    check_unique(table.obs.index, "sample ids")
    check_unique(table.var.index, "feature ids")
    if of_any_origin or table.stacked:
        table = select_clades(table, source)
    return without_totals(table, source, unassigned)


def _read(source: Source) -> Table | ad.AnnData:
    # An h5ad file can be large, so it is not loaded twice.
    if source.path.is_file() and h5py.is_hdf5(source.path):
        return _read_hdf5(source.path, source)
    content = read_bytes(source.path)
    if content.startswith(HDF5_SIGNATURE):
        return _read_hdf5(BytesIO(content), source)
    if R_SIGNATURE.match(content):
        found = read_r(content, source)
        return found if isinstance(found, Table) else _read_frame(found, source)
    if content.startswith(b"PAR1") and content.endswith(b"PAR1"):
        raise ValueError(f"Parquet files are not read. If this is DIA-NN's main report, {DIANN_MATRICES}")
    if re.match(rb"[\s\0\xbb\xbf\xef\xfe\xff]*\{", content):
        return biom.read_biom_json(decode(content), source)
    if content.startswith(ZIP_SIGNATURE) or source.sheet is not None:
        return _read_sheet(read_sheet(content, source.path.name, source.sheet, usual=metabolon.RAW_SHEETS), source)
    return _read_text(decode(content), source)


def _read_text(text: str, source: Source, separator: str | None = None) -> Table:
    """A large long table is known by its top, and never split into rows."""
    grid = None
    if len(text) > _TOP_CHARACTERS:
        with suppress(ValueError), holding_warnings():  # the whole sheet will show what is wrong
            top = split_text(text[: text.rfind("\n", 0, _TOP_CHARACTERS) + 1], source.path.name, separator)
            if "long_columns" in source.options or long.find_long(top):
                grid = next(grid if known.name == "long" else None for known, grid in _fitting(top, source))
    table = grid and long.read_long(grid, source, text)
    return table or _read_sheet(split_text(text, source.path.name, separator), source)


def _read_sheet(sheet: Sheet, source: Source) -> Table:
    tables = (known.apply(grid, source) for known, grid in _fitting(sheet, source))
    with noting_warnings([]):  # each once, though several formats look at the rows
        return next(filter(None, tables))


def _fitting(sheet: Sheet, source: Source) -> Iterator[tuple[Format, Grid]]:
    if (named := source.options.get("long_columns")) is None:
        return ((known, grid) for known in FORMATS if (grid := known.signature(sheet)))
    return iter([(LONG, long.find_named(sheet, named))])


def _read_frame(frame: pd.DataFrame, source: Source) -> Table:
    """As if R had written it to a file, except that factors stay factors. Row numbers are the last resort for ids."""
    texts, factors = frame.select_dtypes(exclude="number"), frame.select_dtypes("category")
    headed, numbered = any(map(names_ids, frame.columns)), frame.index.dtype.kind == "i"
    if (automatic := isinstance(frame.index, pd.RangeIndex)) and not (headed or texts.size):
        raise ValueError("The data frame has only numbers. Give it row names, or call its column of ids 'id'.")
    own_ids = headed or automatic or (frame.columns[0] in texts and frame.iloc[:, 0].is_unique)
    table = _read_text(frame.to_csv(index=not (numbered and own_ids)), source, ",")
    for _ in "features", "samples":
        table = table.moving_to_obs([name if name in factors else None for name in table.var.index]).transposed()
    for name, factor in factors.items():
        own = table.obs[name].astype(object).map(as_text, "ignore") if name in table.obs else None
        if own is not None and own.dropna().isin(factor).all():
            table.obs[name] = pd.Categorical(own, dtype=factor.dtype)
    return table


def _read_hdf5(file: Path | BytesIO, source: Source) -> Table | ad.AnnData:
    with reporting_damage("HDF5 file", OSError, KeyError), h5py.File(file, "r") as root:
        if "observation" in root and "sample" in root:
            return biom.read_biom_hdf5(root, source)
        if "mod" in root:
            raise ValueError(
                "This is a MuData. " + either("Read it with mudata.read_h5mu.", "Give its name the ending .h5mu.")
            )
        if "obs" not in root or "var" not in root:
            raise ValueError("This HDF5 file is neither BIOM nor h5ad.")
        return ad.read_h5ad(file) if isinstance(file, Path) else ad.io.read_elem(root)
