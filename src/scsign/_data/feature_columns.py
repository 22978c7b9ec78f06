"""A feature of some modality, as an exposure or a covariate."""

import numpy as np
import pandas as pd
from anndata import AnnData

from scsign._counts.matrices import open_table
from scsign._counts.profile import MissingValuesError, is_logged, profile_table
from scsign._data.library_sizes import library_totals
from scsign._design.words import LOG_SHARE

ENTERS_AS = "scsign_enters_as"
"""The key in such a column's `attrs`."""
VALUE = "value"


def feature_column(adata: AnnData, name: str) -> pd.Series:
    """The log2 of the feature's share if the table is compositional, since a count would mostly stand for depth.

    A zero takes half of the feature's smallest share, in every sample alike. Other values enter as they are.
    """
    if adata.X is None:
        raise ValueError(f"{name!r} is read from its modality's X, which is empty. Fill that, or put it in obs.")
    table = open_table(adata.X)
    values, kind = table.take(features=adata.var_names == name).dense()[:, 0], VALUE
    try:
        profile = profile_table(table, adata.obs_names, adata.var_names)
    except MissingValuesError:  # reads are never missing, but a metabolite may be
        profile = None
    if profile is not None and profile.compositional and not is_logged(profile, adata.uns, None):
        if not values.any():
            raise ValueError(f"{name!r} has no reads in any sample, so it cannot be tested or adjusted for.")
        filled = profile.row_sums > 0
        totals = library_totals(adata, None, table.take(samples=filled), profile.row_sums[filled], profile.scale)
        shares, values, kind = values[filled] / totals, np.full(len(values), np.nan), LOG_SHARE
        values[filled] = np.log2(np.where(shares > 0, shares, shares[shares > 0].min() / 2))
    column = pd.Series(values, index=adata.obs_names)
    column.attrs[ENTERS_AS] = kind
    return column
