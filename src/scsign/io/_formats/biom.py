"""BIOM 1 (JSON) and BIOM 2 (HDF5)."""

import json
from typing import Any

import h5py
import pandas as pd
from scipy import sparse

from scsign._messages import import_extra
from scsign.io._columns import infer_types
from scsign.io._files import reporting_damage
from scsign.io._names import NO_NAME
from scsign.io._rows import as_text
from scsign.io._source import Source
from scsign.io._table import Table

_BROKEN = (KeyError, TypeError, ValueError, IndexError, OSError, AttributeError)


def read_biom_json(text: str, source: Source) -> Table:
    """Read BIOM 1."""
    biom = import_extra("biom", "biom")
    with reporting_damage("JSON file", json.JSONDecodeError, RecursionError):
        document = json.loads(text)
    if not {"rows", "columns", "data"} <= document.keys():
        raise ValueError("This JSON file is not a BIOM table.")
    with reporting_damage("BIOM file", biom.exception.TableException, *_BROKEN):
        for row in document["rows"]:
            # R's biomformat writes a bare list of ranks.
            if isinstance(row["metadata"], list):
                row["metadata"] = {"taxonomy": row["metadata"]}
        for column in document["columns"]:
            if isinstance(column["metadata"], list):
                column["metadata"] = {f"column {i}": value for i, value in enumerate(column["metadata"], 1)}
        table = biom.Table.from_json(document)
    return _convert(table, source)


def read_biom_hdf5(file: h5py.File, source: Source) -> Table:
    """Read BIOM 2."""
    biom = import_extra("biom", "biom")
    with reporting_damage("BIOM file", biom.exception.TableException, *_BROKEN):
        table = biom.Table.from_hdf5(file)
    return _convert(table, source)


def _convert(table: Any, source: Source) -> Table:
    """MetaPhlAn lists only what it found, and leaves its sample unnamed unless it is told a name."""
    values, obs = sparse.csr_matrix(table.matrix_data.T), _axis(table, "sample")
    profiled = "metaphlan" in f"{table.generated_by} {table.table_id}".lower()
    if unnamed := profiled and len(obs) < 2 and all(map(NO_NAME.fullmatch, obs.index)):
        obs = obs.reset_index(drop=True).reindex([0]).set_axis([str(source.own_path)])
        values.resize(1, values.shape[1])
    var = _axis(table, "observation")
    return Table(values, obs, var, "biom", named_after_files=unnamed, lists_found_only=profiled, stays_sparse=True)


def _axis(table: Any, axis: str) -> pd.DataFrame:
    ids = pd.Index([as_text(name).strip() for name in table.ids(axis)])
    records = [{key: _cell(value) for key, value in (entry or {}).items()} for entry in table.metadata(axis=axis) or ()]
    keys = dict.fromkeys(key for record in records for key in record)
    texts = pd.DataFrame({key: [record.get(key, "") for record in records] for key in keys}, index=ids, dtype=object)
    return infer_types(texts, decimal=".")


def _cell(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ";".join(map(_cell, value))
    return "" if value is None else as_text(value).strip()
