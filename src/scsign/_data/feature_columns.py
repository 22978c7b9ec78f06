"""Features of some modality, as exposures or covariates."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from scsign._counts.matrices import open_table
from scsign._counts.profile import MissingValuesError
from scsign._data.container import matrix
from scsign._data.library_sizes import library_totals
from scsign._data.profiles import profile_of
from scsign._design.words import LOG_SHARE
from scsign._messages import listing

ENTERS_AS = "scsign_enters_as"
"""The key in such a column's `attrs`."""
VALUE = "value"


def feature_column(adata: AnnData, name: str) -> pd.Series:
    """One of `feature_columns`, which must have reads."""
    (column,) = feature_columns(adata, [name], adata.obs_names)
    if column.attrs[ENTERS_AS] == LOG_SHARE and column.isna().all():
        raise ValueError(f"{name!r} has no reads in any sample, so it cannot be tested or adjusted for.")
    return column


def feature_columns(adata: AnnData, names: Sequence[str], samples: pd.Index) -> list[pd.Series]:
    """The log2 of each feature's share if the table is compositional, since a count would mostly stand for depth.

    A zero takes half of the feature's smallest share, in every sample alike. Other values enter as they are. The
    columns come in the order of `var`, with NaN for any of `samples` that the modality lacks.
    """
    if adata.X is None:
        raise ValueError(f"{listing(names, 1)} is read from its modality's X, which is empty. Fill that, or use obs.")
    table, chosen = open_table(matrix(adata, None)), adata.var_names.isin(names)
    values, kind = table.take(features=chosen).dense(), VALUE
    try:
        profile = profile_of(adata, table)
    except MissingValuesError:  # reads are never missing, but a metabolite may be
        profile = None
    if profile is not None and profile.compositional:
        filled = profile.row_sums > 0
        totals = library_totals(adata, None, table.take(samples=filled), profile.row_sums[filled], profile.scale)
        shares, values, kind = values[filled] / totals[:, None], np.full(values.shape, np.nan), LOG_SHARE
        shares[shares == 0] = np.nan
        values[filled] = np.log2(np.where(shares > 0, shares, np.fmin.reduce(shares) / 2))
    if not samples.equals(adata.obs_names):
        values = pd.DataFrame(values, index=adata.obs_names).reindex(samples).to_numpy()
    return [
        entering_as(kind, pd.Series(own, index=samples, name=name))
        for name, own in zip(adata.var_names[chosen], values.T, strict=True)
    ]


def entering_as(kind: str, column: pd.Series) -> pd.Series:
    """Mark a column as a feature's."""
    column.attrs[ENTERS_AS] = kind
    return column
