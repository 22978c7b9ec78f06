"""The profile of one of an AnnData's matrices, with what the object says of its logs."""

import numpy as np
from anndata import AnnData

from scsign._counts.logarithms import Logarithm
from scsign._counts.matrices import open_table
from scsign._counts.profile import Profile, profile_table
from scsign._counts.table import Table
from scsign._data.views import behind


def profile_of(adata: AnnData, table: Table, declared: str | None = None, n_jobs: int | None = None) -> Profile:
    """Of some samples of one of its matrices."""
    names, noted = adata.obs_names[table.rows], Logarithm.noted_in(adata.uns)
    if noted is not None and _has_smaller_twin(adata, table):
        noted = None
    return profile_table(table, names, adata.var_names, noted=noted, declared=declared, n_jobs=n_jobs)


def _has_smaller_twin(adata: AnnData, table: Table) -> bool:
    """Whether another matrix is likelier the one that scanpy logged: its first sample has smaller fractions."""
    parent, rows, columns = behind(adata)
    row, tops = int(rows[table.rows[0]]), []
    for values in (parent.X, *parent.layers.values()):
        if values is not None and np.dtype(values.dtype).kind == "f":
            first = open_table(values[row : row + 1]).read()[:, columns].data
            first = first[np.isfinite(first)]
            tops += [first.max()] if (first % 1).any() and first.min() > 0 and first.sum() > 1.01 else []
    return bool(tops) and min(tops) < 0.99 * np.nanmax(table.take(samples=np.array([0])).read().data, initial=0)
