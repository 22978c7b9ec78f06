"""Whether to believe a reference frame."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scsign._data.container import is_mudata, modality
from scsign._data.default_key import chosen_key
from scsign._data.storage import load_entry, result_keys
from scsign._types import Container
from scsign.pl._canvas import Target, drawn
from scsign.pl._contrasts import contrasts
from scsign.pl._frame_members import draw_members
from scsign.pl._frame_shift import draw_shift


def reference_frame(
    data: Container,
    key: str | None = None,
    *,
    mod: str | None = None,
    group: str | float | None = None,
    groupby: str | None = None,
    label_by: str | None = None,
    ax: Target = None,
) -> Axes | Figure:
    """Three panels that show how far the direction of the results can be trusted.

    For the default frame they share one axis: the shift, or how the unchanged features' share of the library moved.

    1. The shift at which each candidate would be unchanged. A tight majority fixes it; a spread does not.
    2. The shift's prior and its estimate, whose doubt the results allow for. A dotted line marks a rival reading.
    3. How many features would be higher and lower, at p < 0.05, at each shift. If these change little over the
       shifts that you find plausible, the directions are safe.

    A test of presence gives no fold changes, and so lacks the first. For a curve, the members are drawn as below.

    A frame that is fixed has no shift: one that you name, RioNorm2's, or any as published. Its members are drawn.

    1. The members among the candidates, by abundance and by how much their ratio to the frame varies over samples. A
       zero counts as half of the feature's smallest ratio.
    2. The chance that a member's ratio to the frame is higher in a sample of the group than in one of the reference,
       at matched depth, with 95% intervals that ignore covariates and subjects. Without groups, the middle half and 90%
       of its log ratio. This exposes a member that differs from the others, but not a change that they all share.
    3. The frame's share of the library. A gap between the groups means that the other features changed on balance,
       or that the whole frame did, which counts alone cannot tell apart.

    Parameters
    ----------
    data
        An AnnData or MuData, after a sign or moderated test, or :func:`scsign.tl.reference_frame`.
    key
        The test's `key_added`, or ``"reference_frame"`` for the frame in `var["reference_frame"]`. By default
        ``"sign_test"``, or else that frame, or else the only stored result.
    mod
        The modality of a MuData, if several have a frame.
    group
        The level whose shift is drawn, or one `contrast`. By default, each has a colour.
    groupby
        Draw the members by this `obs` column, in place of the test's.
    label_by
        A `var` column to name features by. They are named only if they are few.
    ax
        Where to draw: three Axes, or one to divide.

    Returns
    -------
    The Figure.

    Examples
    --------
    >>> import scsign as ss
    >>> adata = ss.datasets.example()
    >>> ss.tl.sign_test(adata, "group", reference="ctrl")
    >>> figure = ss.pl.reference_frame(adata)
    """
    adatas = data.mod.values() if mod is None and is_mudata(data) else [modality(data, mod)]
    if key is None and any("reference_frame" in adata.var.columns for adata in adatas):
        key = "sign_test"  # without which the fixed frame is drawn
    key = chosen_key(data, key, mod)
    mod = _modality_with_frame(data, key) if mod is None and is_mudata(data) else mod
    adata = modality(data, mod)
    entry = load_entry(adata, key) if key in result_keys(adata) else {}
    if "shift" in entry and groupby in (None, entry["params"]["groupby"]):
        return drawn(draw_shift(contrasts(data, key, mod, group), label_by, ax))
    if group is not None:
        raise ValueError("group= picks one level's shift, and this frame is drawn by its members. Leave it out.")
    return drawn(draw_members(data, key, mod, groupby, label_by, ax))


def _modality_with_frame(data: Any, key: str) -> str | None:
    """The only modality with something to draw, if there is just one."""
    flags = [f"{key}_frame", "reference_frame"] if key == "sign_test" else [f"{key}_frame", key]
    for column in flags:
        holders = [name for name, adata in data.mod.items() if column in adata.var.columns]
        holders = [name for name in holders if data.mod[name].var[column].any()] or holders
        if holders:
            return holders[0] if len(holders) == 1 else None
    return None
