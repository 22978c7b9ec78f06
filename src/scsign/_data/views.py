"""What lies behind a view. Asking a view of a stored matrix for its `X` would read all of that into memory."""

import numpy as np
from anndata import AnnData

from scsign._types import Ints


def behind(adata: AnnData) -> tuple[AnnData, Ints, Ints]:
    """The object that holds the values, and the positions of these samples and features in it."""
    if not adata.is_view:
        return adata, np.arange(adata.n_obs), np.arange(adata.n_vars)
    parent = adata._adata_ref  # anndata has no public way to it
    return parent, np.ravel(np.arange(parent.n_obs)[adata._oidx]), np.ravel(np.arange(parent.n_vars)[adata._vidx])
