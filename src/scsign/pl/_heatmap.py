"""Many features at once."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.cluster.hierarchy import leaves_list, linkage

from scsign._data.default_key import chosen_key
from scsign._messages import check_choice
from scsign._types import Container, Floats, Ints
from scsign.pl._canvas import DIVERGING, LETTER, LITERAL, caption, name_rows, panels
from scsign.pl._grid import Grid, grid_of
from scsign.pl._names import shorten
from scsign.pl._sample_grid import LINE, SampleGrid, draw_strips, headroom, sample_grid_of

_CELL, _WIDEST = 0.2, 6.5  # inches
_Z_REACH = 2.5
_IN_SCALE = 0.98  # so that a few huge effects do not wash out all others


def heatmap(
    data: Container,
    key: str | None = None,
    *,
    by: str = "contrast",
    mod: str | Sequence[str] | None = None,
    group: str | float | None = None,
    features: int | Sequence[str] = 30,
    exposures: int | Sequence[str] = 30,
    cluster: bool = True,
    label_by: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The effects of the strongest features, by contrast, cohort, cell type or exposure; or their values by sample.

    The columns are a test's contrasts in each modality, a meta-analysis's cohorts beside the pooled effect, or a
    screen's exposures. The effect is `log2fc`, or `estimate` if a column has no fold change. In a screen it is per two
    standard deviations of a number, which is like the step between two groups. The scale is centred on zero and covers
    all but the largest 2% of effects. Grey cells were not tested. A dot marks a hit, in a cohort by its
    own q-values.

    With ``by="sample"`` the columns are the tested samples, ordered by group or along a number, and then by visit or
    cohort, as the strips above them show. They are named if there are at most 48. A row holds z-scores of the logs of
    what :func:`feature` shows, with a zero counted as half of the row's smallest value. Values that are not
    abundances, such as logs, are not logged again. Grey cells are missing. Nothing is adjusted for covariates.

    Parameters
    ----------
    data
        The AnnData or MuData that was tested.
    key
        The test's `key_added`. By default the only stored result, or else ``"sign_test"``.
    by
        ``"contrast"`` for effects, or ``"sample"``.
    mod
        The modality of a MuData, or several, such as cell types. By default, all that hold `key`. Samples are drawn
        for one.
    group
        The level whose contrasts are drawn, or one `contrast`. By default, all. Of a screen by sample, an exposure;
        by default the one with the most hits.
    features
        How many features to show: the hits whose interval is farthest from zero, or in a screen those with the
        most hits, and then the smallest p-values. Or a list of features.
    exposures
        Of a screen: how many exposures to show, those with the most hits among these features first, or a list.
    cluster
        Put like rows together, by average linkage, and like cohorts, cell types or exposures. Contrasts and samples
        keep their order.
    label_by
        A `var` column to name features by.
    ax
        Where to draw.

    Returns
    -------
    The Axes.

    Examples
    --------
    >>> import scsign as ss
    >>> adata = ss.datasets.example()
    >>> ss.tl.sign_test(adata, "group", pairwise=True)
    >>> ax = ss.pl.heatmap(adata, features=15)
    >>> ax = ss.pl.heatmap(adata, by="sample", features=15)
    """
    key = chosen_key(data, key, mod)
    check_choice("by", by, ("contrast", "sample"))
    if by == "sample":
        return _draw_samples(sample_grid_of(data, key, mod, group, features, label_by), ax, cluster=cluster)
    return _draw_effects(grid_of(data, key, mod, group, features, exposures, label_by), ax, cluster=cluster)


def _draw_effects(grid: Grid, ax: Axes | None, *, cluster: bool) -> Axes:
    rows, columns = np.arange(len(grid.rows)), np.arange(len(grid.columns))
    if cluster:
        rows[:], columns[: grid.n_free] = _clustered(grid.effects), _clustered(grid.effects[:, : grid.n_free].T)
    effects, hits = grid.effects[np.ix_(rows, columns)], grid.hits[np.ix_(rows, columns)]
    row_names, column_names = [grid.rows[row] for row in rows], [grid.columns[column] for column in columns]

    width, height = max(_CELL * len(columns), 2.6), max(_CELL * len(rows), 1.2)
    room = int(0.85 * width / len(columns) / LETTER)
    upright = room >= min(16, max(map(len, column_names)))
    if width / len(columns) >= 2 * _CELL:
        column_names = [textwrap.fill(name, room if upright else 40) for name in column_names]
    margins = [LETTER * max(map(len, "\n".join(names).splitlines())) for names in (row_names, column_names)]
    (ax,) = panels(ax, 1, (width + margins[0] + 1.7, height + (0.4 if upright else margins[1]) + 1.0))
    sizes = np.abs(effects[np.isfinite(effects)])
    reach = float(np.quantile(sizes, _IN_SCALE, method="higher")) if sizes.any() else 1.0
    _paint(ax, effects, row_names, grid.quantity, (width, height), reach)
    y, x = np.nonzero(hits)
    ax.scatter(x, y, s=9, c=np.where(np.abs(effects[y, x]) > 0.55 * reach, "white", "black").tolist(), linewidths=0)
    for edge in grid.dividers:
        ax.axvline(edge - 0.5, color="black", linewidth=0.8)
    ax.set_xticks(range(len(columns)), column_names, fontsize="small", rotation=0 if upright else 90, **LITERAL)
    caption(ax, grid.title, grid.rule + "; grey: not tested" * bool(np.isnan(effects).any()))
    return ax


def _draw_samples(grid: SampleGrid, target: Axes | None, *, cluster: bool) -> Axes:
    rows = _clustered(grid.scores) if cluster else np.arange(len(grid.rows))
    count, strips = len(grid.samples), grid.strips
    names = shorten(grid.samples, 24) if count * LINE <= _WIDEST else []
    width = max(min(_CELL * count, _WIDEST), 2.6, LINE * len(strips[0].keys))
    height, below = max(_CELL * len(rows), 1.2), LETTER * max(map(len, names), default=2)
    left = LETTER * max(map(len, [*grid.rows, *(strip.name for strip in strips)]))
    (ax,) = panels(target, 1, (width + left + 1.3, height + headroom(strips, width) + below + 0.3 * len(strips) + 0.4))
    if target is not None:
        width, height = ax.bbox.width / ax.figure.dpi, ax.bbox.height / ax.figure.dpi
        names, height = names * bool(count * LINE <= width), max(height - headroom(strips, width), height / 2)
    _paint(ax, grid.scores[rows], [grid.rows[row] for row in rows], grid.quantity, (width, height), _Z_REACH)
    ax.images[0].set_interpolation("none")  # a PDF then keeps every sample, however many
    hits = np.flatnonzero(grid.hits[rows])
    dots: dict[str, Any] = {"s": 9, "color": "black", "linewidths": 0, "clip_on": False}
    ax.scatter(np.full(len(hits), -0.06 / width), hits, transform=ax.get_yaxis_transform(), **dots)
    ax.set_xticks(range(len(names)), names, fontsize="small", rotation=90, **LITERAL)
    ax.set_xlabel("" if names else f"{count:,} samples", fontsize="small")
    draw_strips(ax, strips, len(rows), (width, height), under=1 + below / 0.115)
    ax.tick_params(axis="y", which="both", length=0, pad=9)
    caption(ax, grid.title, grid.rule + f"; grey: {grid.gaps}" * bool(np.isnan(grid.scores).any()))
    return ax


def _paint(
    ax: Axes, values: Floats, row_names: list[str], quantity: list[str], size: tuple[float, float], reach: float
) -> None:
    """The cells, in a map of `size` inches, and their scale, which ends at `reach`."""
    width, height = size
    image = ax.imshow(values, cmap=DIVERGING, vmin=-reach, vmax=reach, aspect="auto", interpolation="nearest")
    name_rows(ax, range(len(values)), row_names, fontsize="small")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    tall = min(1.0, 2.2 / height)
    place = ax.inset_axes((1 + 0.15 / width, (1 - tall) / 2, 0.13 / width, tall))
    bar = ax.figure.colorbar(image, cax=place, extend="both" if (np.abs(values) > reach).any() else "neither")
    bar.set_label("\n".join(textwrap.fill(line, 38) for line in quantity), fontsize="small", **LITERAL)
    bar.ax.tick_params(labelsize="small")


def _clustered(values: Floats) -> Ints:
    """An order of the rows. What was not tested counts as no effect."""
    if len(values) < 3:
        return np.arange(len(values))
    return np.asarray(leaves_list(linkage(np.nan_to_num(values), "average", optimal_ordering=len(values) <= 200)))
