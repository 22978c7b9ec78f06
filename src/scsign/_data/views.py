"""What lies behind a view. Asking a view of a stored matrix for its `X` would read all of that into memory."""

from typing import Any

import numpy as np
from anndata import AnnData

from scsign._types import Flags, Ints


def behind(adata: AnnData) -> tuple[AnnData, Ints, Ints]:
    """The object that holds the values, and the positions of these samples and features in it."""
    if not adata.is_view:
        return adata, np.arange(adata.n_obs), np.arange(adata.n_vars)
    parent = adata._adata_ref  # anndata has no public way to it
    return parent, np.ravel(np.arange(parent.n_obs)[adata._oidx]), np.ravel(np.arange(parent.n_vars)[adata._vidx])


def masked_values(adata: AnnData, layer: str | None) -> Any:
    """A view's part of a masked matrix, which anndata gives without the mask. Otherwise None."""
    if not adata.is_view:
        return None
    parent, rows, columns = behind(adata)
    values = parent.X if layer is None else parent.layers[layer]
    return values[np.ix_(rows, columns)] if np.ma.isMaskedArray(values) else None


def detach(adata: AnnData) -> None:
    """Make a view an object of its own, as writing to it would, but keep its layers' masks."""
    for name, values in _masked_layers(adata).items():
        adata.layers[name] = values


def copy_of_features(adata: AnnData, keep: Flags) -> AnnData:
    """With its layers' masks."""
    view = adata[:, keep]
    copy = view.to_memory() if adata.isbacked else view.copy()
    copy.layers.update(_masked_layers(view))
    return copy


def _masked_layers(adata: AnnData) -> dict[Any, Any]:
    """From anndata 0.13 on, `X` is the layer None, and loses its mask as the others do."""
    found = {name: masked_values(adata, name) for name in adata.layers}
    return {name: values for name, values in found.items() if values is not None}
