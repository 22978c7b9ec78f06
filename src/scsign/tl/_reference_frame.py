"""Fixing the reference frame ahead of the tests."""

from collections.abc import Mapping, Sequence

from anndata import AnnData

from scsign._counts.counts import flag_features
from scsign._counts.matrices import open_table
from scsign._counts.scales import ABUNDANCES
from scsign._data.container import check_unique_names, matrix, modality
from scsign._data.opening import check_scale
from scsign._data.profiles import profile_of
from scsign._data.storage import plain
from scsign._data.stored import fixed_frame
from scsign._data.views import detach
from scsign._infer.frames import GIVEN
from scsign._infer.rionorm2 import rionorm2
from scsign._messages import warn
from scsign._types import Container


def reference_frame(
    data: Container, features: Sequence[str] | None = None, *, layer: str | None = None, mod: str | None = None
) -> None:
    """Flag the features that later sign tests take as their frame.

    Without `features`, RioNorm2 (Ma, Luo and Jiang 2020) finds a clique of common features whose ratios vary least
    over all samples, whatever their group. This is the paper's frame. :func:`sign_test` does not need this step: by
    default it chooses a wider frame itself, which is safer when many features change.

    Writes `var["reference_frame"]` and `uns["reference_frame"]`. It replaces a frame that it fixed earlier, and refuses
    to replace one of your own.

    Parameters
    ----------
    data
        Samples in `obs`, features in `var`.
    features
        Features known not to change, such as spike-ins.
    layer
        The layer that holds the counts, if not `X`.
    mod
        The modality of a MuData.

    Examples
    --------
    >>> import scsign as ss
    >>> adata = ss.datasets.example()
    >>> ss.tl.reference_frame(adata)
    >>> members = adata.var_names[adata.var["reference_frame"]]
    """
    adata = modality(data, mod)
    check_unique_names(adata)
    _check_target(adata)
    values = matrix(adata, layer)
    if features is None:
        table = open_table(values)
        profile = profile_of(adata, table)
        check_scale(profile, ABUNDANCES, adata, layer)
        filled = profile.row_sums > 0
        clique = rionorm2(table.take(samples=filled), profile.seen / max(filled.sum(), 1), profile.reads.unit[filled])
        for note in clique.notes:
            warn(f"RioNorm2: {note}.")
        members, candidates = list(adata.var_names[clique.members]), list(adata.var_names[clique.pool])
    else:
        members = candidates = list(adata.var_names[flag_features(features, adata.var_names, "features")])
    detach(adata)
    adata.var["reference_frame"] = adata.var_names.isin(members)
    method = "rionorm2" if features is None else GIVEN
    adata.uns["reference_frame"] = {"method": method, "candidates": candidates, "layer": layer}


def _check_target(adata: AnnData) -> None:
    record, frame = plain(adata.uns.get("reference_frame")), fixed_frame(adata)
    if record is not None and not (isinstance(record, Mapping) and "candidates" in record):
        raise ValueError("uns['reference_frame'] holds something that tl.reference_frame did not write. Rename it.")
    if frame is not None and (record is None or not adata.var_names[frame.members].isin(record["candidates"]).all()):
        raise ValueError(
            "var['reference_frame'] is not known to come from tl.reference_frame, which would overwrite it. Rename it, "
            "or delete it with del adata.var['reference_frame']."
        )
