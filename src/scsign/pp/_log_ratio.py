"""The log-ratio transforms."""

from collections.abc import Sequence
from numbers import Real

import numpy as np
from anndata import AnnData
from numpy.typing import ArrayLike

from scsign._counts import scales
from scsign._counts.counts import flag_features
from scsign._counts.matrices import open_table
from scsign._counts.scales import ABUNDANCES
from scsign._data.container import matrix, modality
from scsign._data.opening import check_scale
from scsign._data.profiles import profile_of
from scsign._data.sample_columns import sample_column
from scsign._data.storage import all_keys
from scsign._data.views import detach
from scsign._design.columns import labels
from scsign._messages import check_choice, listing
from scsign._methods.aldex2.denominators import interquartile
from scsign._types import Container, Flags, Floats, as_list


def log_ratio(
    data: Container,
    method: str = "clr",
    *,
    pseudocount: float | None = None,
    denominator: str | Sequence[str] | None = None,
    groupby: str | None = None,
    basis: ArrayLike | None = None,
    layer: str | None = None,
    mod: str | None = None,
    key_added: str | None = None,
) -> None:
    """Write natural-log ratios of counts or proportions, for ordination and plots. The tests take the counts.

    Parameters
    ----------
    data
        Samples in `obs`, features in `var`.
    method
        What each feature is divided by: the geometric mean of all features (`"clr"`), of those in `denominator`
        (`"alr"`), or of those whose clr variance lies between the quartiles (`"iqlr"`). `"ilr"` gives the coordinates
        of the clr in an orthonormal basis.
    pseudocount
        Added to every value, in the table's own units; 0 refuses a table with zeros. By default counts get 1. In
        proportions, which 1 would swamp, only zeros change: they become half of their sample's smallest value.
    denominator
        For `"alr"`: a feature, whose own column becomes 0, or several.
    groupby
        For `"iqlr"`: an `obs` column. A feature's variance must then be middling within each level too.
    basis
        For `"ilr"`: orthonormal rows that each sum to 0, with a column for each feature. By default, coordinate i
        sets the first i features against the next.
    layer
        The layer that holds the counts, if not `X`.
    mod
        The modality of a MuData.
    key_added
        The name of the result; by default, `method`.

    Notes
    -----
    Writes a dense `layers[key_added]`, or `obsm[key_added]` for `"ilr"`. `"alr"` and `"iqlr"` flag their denominator
    in `var[f"{key_added}_frame"]`. `uns["log_ratio"][key_added]` records the method and how zeros were treated.

    Examples
    --------
    >>> import scsign as ss
    >>> adata = ss.datasets.example()
    >>> ss.pp.log_ratio(adata, "clr")
    >>> adata.layers["clr"].shape
    (72, 60)
    """
    check_choice("method", method, ("alr", "clr", "ilr", "iqlr"))
    for argument, value, owner in (
        ("denominator", denominator, "alr"),
        ("groupby", groupby, "iqlr"),
        ("basis", basis, "ilr"),
    ):
        if value is not None and method != owner:
            raise ValueError(f"{argument} belongs to method={owner!r}, not {method!r}. Leave it out.")
    if pseudocount is not None and not (isinstance(pseudocount, Real) and 0 <= pseudocount < np.inf):
        raise ValueError(f"pseudocount must be a number, 0 or more, not {pseudocount!r}.")
    adata, key = modality(data, mod), method if key_added is None else key_added
    _check_target(adata, key, layer, "obsm" if method == "ilr" else "layers")
    frame = flag_features(as_list(denominator), adata.var_names, "denominator") if method == "alr" else None

    values, zeros = _logs(adata, layer, pseudocount)
    values -= values.mean(axis=1, keepdims=True)
    if method == "iqlr":
        frame = _middling(values, [] if groupby is None else _groups(data, mod, groupby))
    if frame is not None:
        values -= values[:, frame].mean(axis=1, keepdims=True)

    detach(adata)
    if method == "ilr":
        adata.obsm[key] = _coordinates(values, basis)
    else:
        adata.layers[key] = values
    if frame is not None:
        adata.var[f"{key}_frame"] = frame
    elif key in adata.uns.get("log_ratio", {}) and f"{key}_frame" in adata.var.columns:
        del adata.var[f"{key}_frame"]
    record = {"method": method, "layer": layer, "groupby": groupby, "zeros": zeros}
    adata.uns["log_ratio"] = {**adata.uns.get("log_ratio", {}), key: record}


def _check_target(adata: AnnData, key: str, layer: str | None, slot: str) -> None:
    if adata.n_vars < 2 or not adata.n_obs:
        raise ValueError(f"Log ratios need a sample and 2 features, and the table has the shape {adata.shape}.")
    if not isinstance(key, str) or not key.strip(".") or "/" in key or "\\" in key:
        raise ValueError(f"key_added={key!r} cannot be saved. Use text without a slash.")
    foreign = key in getattr(adata, slot) and key not in adata.uns.get("log_ratio", {})
    if foreign or key in (layer, "reference", *all_keys(adata)):
        raise ValueError(f"{key!r} already names something that log_ratio did not write. Choose another key_added.")


def _logs(adata: AnnData, layer: str | None, pseudocount: float | None) -> tuple[Floats, str]:
    """The logs of the table, and in words what was done about zeros."""
    table = open_table(matrix(adata, layer))
    profile = profile_of(adata, table)
    check_scale(profile, ABUNDANCES, adata, layer)
    if not profile.row_sums.all():
        raise ValueError(f"The samples {listing(adata.obs_names[profile.row_sums == 0])} have no counts. Drop them.")
    values = table.dense()
    if pseudocount is None and profile.scale == scales.RELATIVE:
        np.maximum(values, np.where(values > 0, values, np.inf).min(axis=1, keepdims=True) / 2, out=values)
        return np.log(values, out=values), "replaced by half of the sample's smallest value"
    added = 1 if pseudocount is None else pseudocount
    values += added
    if not values.all():
        row, column = np.unravel_index(values.argmin(), values.shape)
        raise ValueError(
            f"Sample {adata.obs_names[row]!r} has 0 for {adata.var_names[column]!r}, which has no log. "
            "Give a pseudocount above 0."
        )
    return np.log(values, out=values), f"{added:g} added to every value"


def _groups(data: Container, mod: str | None, groupby: str) -> list[Flags]:
    levels = labels(sample_column(data, mod, groupby, "groupby"))
    sizes = levels.value_counts()
    if (sizes < 2).any():
        raise ValueError(f"groupby: the levels {listing(sizes.index[sizes < 2])} have one sample, and so no variance.")
    return [(levels == level).to_numpy() for level in sizes.index]


def _middling(clr: Floats, groups: list[Flags]) -> Flags:
    frame = interquartile(np.column_stack([clr.var(axis=0), *(clr[rows].var(axis=0) for rows in groups)]))
    if not frame.any():
        raise ValueError("No feature has a variance strictly between the quartiles. Use method='clr'.")
    return frame


def _coordinates(clr: Floats, basis: ArrayLike | None) -> Floats:
    if basis is None:
        # Running means stand in for the basis, which would have a row and a column for each feature.
        size = np.arange(1, clr.shape[1])
        return (clr[:, :-1].cumsum(axis=1) / size - clr[:, 1:]) * np.sqrt(size / (size + 1))
    rows = np.atleast_2d(np.asarray(basis, dtype=float))
    if rows.shape[1] != clr.shape[1]:
        raise ValueError(f"basis needs a column for each of the {clr.shape[1]} features, and has {rows.shape[1]}.")
    if not np.allclose(rows @ rows.T, np.eye(len(rows)), atol=1e-6) or not np.allclose(rows.sum(axis=1), 0, atol=1e-6):
        raise ValueError("The rows of basis must be orthonormal and each sum to 0.")
    return clr @ rows.T
