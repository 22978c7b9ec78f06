"""Many effects at once."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from scipy.cluster.hierarchy import leaves_list, linkage

from scsign._types import Container, Floats, Ints
from scsign.pl._canvas import DOWN, LITERAL, UP, caption, panels
from scsign.pl._grid import grid_of

_COLOURS = LinearSegmentedColormap.from_list("scsign", ["#003A5C", DOWN, "white", UP, "#6E3000"]).with_extremes(
    bad="#D9D9D9"
)
_CELL, _LETTER = 0.2, 0.068  # inches
_IN_SCALE = 0.98  # so that a few huge effects do not wash out all others


def heatmap(
    data: Container,
    key: str = "sign_test",
    *,
    mod: str | Sequence[str] | None = None,
    group: str | float | None = None,
    features: int | Sequence[str] = 30,
    exposures: int | Sequence[str] = 30,
    cluster: bool = True,
    label_by: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The effects of the strongest features, by contrast, cohort, cell type or exposure. A dot marks a hit.

    The columns are a test's contrasts in each modality, a meta-analysis's cohorts beside the pooled effect, or a
    screen's exposures. The effect is `log2fc`, or `estimate` if a column has no fold change. In a screen it is per two
    standard deviations of a number, which is like the step between two groups. The scale is centred on zero and covers
    all but the largest 2% of effects. Grey cells were not tested. A cohort's dots show its own q-values.

    Parameters
    ----------
    data
        The AnnData or MuData that was tested.
    key
        The test's `key_added`.
    mod
        The modality of a MuData, or several, such as cell types. By default, all that hold `key`.
    group
        The level whose contrasts are drawn, or one `contrast`. By default, all.
    features
        How many features to show: the hits whose interval is farthest from zero, or in a screen those with the
        most hits, and then the smallest p-values. Or a list of features.
    exposures
        Of a screen: how many exposures to show, those with the most hits among these features first, or a list.
    cluster
        Put like rows together, by average linkage, and like cohorts, cell types or exposures. Contrasts keep their
        order.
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
    """
    grid = grid_of(data, key, mod, group, features, exposures, label_by)
    rows, columns = np.arange(len(grid.rows)), np.arange(len(grid.columns))
    if cluster:
        rows[:], columns[: grid.n_free] = _clustered(grid.effects), _clustered(grid.effects[:, : grid.n_free].T)
    effects, hits = (values[np.ix_(rows, columns)] for values in (grid.effects, grid.hits))
    row_names, column_names = [grid.rows[row] for row in rows], [grid.columns[column] for column in columns]

    width, height = max(_CELL * len(columns), 2.6), max(_CELL * len(rows), 1.2)
    room = int(0.85 * width / len(columns) / _LETTER)
    upright = room >= min(16, max(map(len, column_names)))
    if width / len(columns) >= 2 * _CELL:
        column_names = [textwrap.fill(name, room if upright else 40) for name in column_names]
    margins = [_LETTER * max(map(len, "\n".join(names).splitlines())) for names in (row_names, column_names)]
    (ax,) = panels(ax, 1, (width + margins[0] + 1.7, height + (0.4 if upright else margins[1]) + 1.0))
    sizes = np.abs(effects[np.isfinite(effects)])
    reach = float(np.quantile(sizes, _IN_SCALE, method="higher")) if sizes.any() else 1.0
    image = ax.imshow(effects, cmap=_COLOURS, vmin=-reach, vmax=reach, aspect="auto", interpolation="nearest")
    y, x = np.nonzero(hits)
    ax.scatter(x, y, s=9, c=np.where(np.abs(effects[y, x]) > 0.55 * reach, "white", "black").tolist(), linewidths=0)
    for edge in grid.dividers:
        ax.axvline(edge - 0.5, color="black", linewidth=0.8)
    ax.set_yticks(range(len(rows)), row_names, fontsize="small", **LITERAL)
    ax.set_xticks(range(len(columns)), column_names, fontsize="small", rotation=0 if upright else 90, **LITERAL)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    caption(ax, grid.title, grid.rule + "; grey: not tested" * bool(np.isnan(effects).any()))

    tall = min(1.0, 2.2 / height)
    place = ax.inset_axes((1 + 0.15 / width, (1 - tall) / 2, 0.13 / width, tall))
    bar = ax.figure.colorbar(image, cax=place, extend="both" if sizes.max(initial=0) > reach else "neither")
    bar.set_label("\n".join(textwrap.fill(line, 38) for line in grid.quantity), fontsize="small", **LITERAL)
    bar.ax.tick_params(labelsize="small")
    return ax


def _clustered(values: Floats) -> Ints:
    """An order of the rows. What was not tested counts as no effect."""
    if len(values) < 3:
        return np.arange(len(values))
    return np.asarray(leaves_list(linkage(np.nan_to_num(values), "average", optimal_ordering=len(values) <= 200)))
