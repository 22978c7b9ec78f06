"""Samples on two principal coordinates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Ellipse
from scipy.stats import chi2

from scsign._data.sample_columns import sample_column
from scsign._design.columns import exposure_codes, numbers
from scsign._many.community import COMPOSITION, DISTANCES
from scsign._types import Container, Floats
from scsign.pl._canvas import LETTER, LITERAL, MUTED, PALETTE, caption, colour, legend_beside, panels
from scsign.pl._community import Community
from scsign.pl._names import clip
from scsign.pl._samples import Grouping

_MARKERS = "o^sDvPX"  # so that groups can be told apart in grey print too
_MOST_ELLIPSES, _LEAST_FOR_ELLIPSE = 8, 4


def ordination(
    data: Container,
    key: str | None = None,
    *,
    mod: str | None = None,
    color_by: str | None = None,
    components: Sequence[int] = (1, 2),
    ellipses: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """The samples on two principal coordinates of their distances, after :func:`scsign.tl.community_test`.

    Each axis gives its share of the total variance. Above the plot stands the p-value of the test of composition,
    with PERMANOVA's R² and p-value in brackets. The test uses more than these two axes, so groups that overlap
    here may still differ. The positions are not adjusted for covariates.

    Parameters
    ----------
    data
        The AnnData or MuData that was tested.
    key
        The test's `key_added`, if several tests of the community are stored.
    mod
        The modality of a MuData.
    color_by
        A column of `obs` to colour by, such as a batch. By default, the tested one.
    components
        Two of the first three coordinates.
    ellipses
        Whether to draw, for up to eight groups, the ellipse that would hold 95% of a group's samples if they were
        normally distributed.
    ax
        Where to draw.

    Returns
    -------
    The Axes.

    Examples
    --------
    >>> import scsign as ss
    >>> adata = ss.datasets.example()
    >>> ss.tl.community_test(adata, "group", reference="ctrl")
    >>> ax = ss.pl.ordination(adata)
    """
    test = Community.find(data, key, mod)
    explained, chosen = dict(enumerate(test.entry["explained"], start=1)), np.ravel(components).tolist()
    if len(chosen) != 2 or not set(chosen) <= explained.keys():
        raise ValueError(f"components takes two numbers from 1 to {len(explained)}, not {components!r}.")
    points, grouping = test.samples[[f"pcoa{own:.0f}" for own in chosen]].to_numpy(), test.grouping
    note = test.verdicts(COMPOSITION)
    if color_by is not None:
        column = sample_column(data, test.mod, color_by, "color_by").reindex(test.samples.index)
        if column.isna().all():
            raise ValueError(f"color_by: no tested sample has a value of {color_by!r}. Were the samples renamed?")
        grouping, note = Grouping.of(column), f"The test is of {clip(str(test.groups.name))}\n{note}"
    if len(grouping.levels or ()) > 2 * len(PALETTE):
        raise ValueError(f"{grouping.exposure.name!r} has too many levels to tell apart. Choose another color_by.")

    beside = 1.0 if grouping.levels is None else 1.2 + LETTER * max(map(len, grouping.names))
    (ax,) = panels(ax, 1, (4.6 + beside, 4.8))
    style: dict[str, Any] = {"s": np.interp(np.log10(len(points)), [1.3, 3.7], [38, 5]), "linewidths": 0, "alpha": 0.75}
    if grouping.levels is None:
        _by_number(ax, points, grouping.exposure, style)
    else:
        _by_level(ax, points, grouping, style, ellipses=ellipses and len(grouping.levels) <= _MOST_ELLIPSES)
    ax.set_aspect("equal", adjustable="datalim")  # or distances would be distorted
    for axis, own in zip((ax.xaxis, ax.yaxis), chosen, strict=True):
        axis.set_label_text(f"PCo{own:.0f} ({explained[own]:.1%})")
    distance = test.entry["params"]["distance"]
    caption(ax, f"{DISTANCES.get(distance, clip(distance))} distances", note)
    return ax


def _by_number(ax: Axes, points: Floats, column: pd.Series, style: dict[str, Any]) -> None:
    known = column.notna().to_numpy()
    ax.scatter(*points[~known].T, color=MUTED, **style)
    dots = ax.scatter(points[known, 0], points[known, 1], c=numbers(column[known]), cmap="viridis", **style)
    unit = "" if pd.api.types.is_numeric_dtype(column) else ", days from the first"
    ax.figure.colorbar(dots, ax=ax, shrink=0.6).set_label(clip(str(column.name), 40) + unit, **LITERAL)


def _by_level(ax: Axes, points: Floats, grouping: Grouping, style: dict[str, Any], *, ellipses: bool) -> None:
    codes, handles, names = exposure_codes(grouping.exposure, grouping.levels or ()), [], []
    for code, name in [*enumerate(grouping.names), (-1, "missing")]:
        if not len(own := points[codes == code]):
            continue
        shade = colour(code) if code >= 0 else MUTED
        handles.append(ax.scatter(*own.T, color=shade, marker=_MARKERS[code % len(_MARKERS)], **style))
        names.append(f"{name} (n = {len(own)})")
        if ellipses and code >= 0 and len(own) >= _LEAST_FOR_ELLIPSE:
            variances, directions = np.linalg.eigh(np.cov(own.T))
            width, height = 2 * np.sqrt(chi2.ppf(0.95, 2) * variances.clip(0))
            angle = np.degrees(np.arctan2(directions[1, 0], directions[0, 0]))
            ax.add_patch(Ellipse(tuple(own.mean(axis=0)), width, height, angle=angle, fill=False, color=shade))
    legend_beside(ax, handles, names, clip(str(grouping.exposure.name), 24))
