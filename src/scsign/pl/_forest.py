"""Effects with their intervals."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from scsign._data.default_key import chosen_key
from scsign._data.ranking import strongest
from scsign._infer.result import TESTED
from scsign._types import Container
from scsign.pl._canvas import DOWN, GUIDE, INK, LITERAL, UP, Target, caption, drawn, name_rows, panels
from scsign.pl._colouring import Colouring
from scsign.pl._contrasts import Contrast, check_features, contrasts, evidence, in_same_unit, symmetric
from scsign.pl._names import feature_names, shorten
from scsign.pl._ticks import round_ticks


def forest(
    data: Container,
    key: str | None = None,
    *,
    mod: str | Sequence[str] | None = None,
    group: str | float | None = None,
    features: int | Sequence[str] = 15,
    label_by: str | None = None,
    color_by: str | None = None,
    ax: Target = None,
) -> Axes | Figure:
    """The effects of the strongest features, with 95% intervals and q-values. Hits are filled and coloured.

    The effect is `log2fc`, or `estimate` for a test that gives no fold change. An arrow marks a side that the data do
    not bound. The intervals are not corrected for the number of features, so one may exclude zero without being a hit.

    For one feature of a meta-analysis, the rows are its cohorts, each with its own q-value, over the pooled effect.

    Parameters
    ----------
    data
        The AnnData or MuData that was tested.
    key
        The test's `key_added`. By default the only stored result, or else ``"sign_test"``.
    mod
        The modality of a MuData, or several. By default, all that hold `key`.
    group
        The level whose contrasts are drawn, or one `contrast`. By default, each gets a panel, with the same features
        in the same rows. Of a screen, an exposure; by default the four with the most hits.
    features
        How many features to show, sorted by their effect: the hits whose interval is farthest from zero, and then
        the smallest p-values. Or one feature, or a list in its own order.
    label_by
        A `var` column to name features by. By default taxa have their lowest named rank and their id.
    color_by
        A rank such as ``"phylum"``, or another categorical `var` column, to colour the hits by. The eight levels with
        the most hits get a colour, the same in all panels, and the rest are joined as "other".
    ax
        Where to draw: an Axes, or one for each panel.

    Returns
    -------
    The Axes, or the Figure if there are several panels.

    Examples
    --------
    >>> import scsign as ss
    >>> adata = ss.datasets.example()
    >>> ss.tl.sign_test(adata, "group", reference="ctrl")
    >>> figure = ss.pl.forest(adata, features=10)
    """
    key = chosen_key(data, key, mod)
    found = contrasts(data, key, mod, group)
    rows = {
        name: _rows([each for each in found if each.mod == name], found, features) for name in {c.mod for c in found}
    }
    found = [contrast for contrast in found if rows[contrast.mod]]
    if not found:
        raise ValueError(f"features must be a positive number or name tested features, not {features!r}.")
    names = [feature_names(contrast.adata, rows[contrast.mod], label_by) for contrast in found]
    tables = [contrast.results.set_index("feature").reindex(rows[contrast.mod]) for contrast in found]
    colouring = None if color_by is None else Colouring.of(found, tables, color_by)
    captions = [(contrast.title, contrast.outcome) for contrast in found]
    by_cohort = all("cohorts" in contrast.entry and len(rows[contrast.mod]) == 1 for contrast in found)
    for index, contrast in enumerate(found if by_cohort else ()):
        captions[index] = names[index][0], f"{contrast.title}{_heterogeneity(tables[index].iloc[0])}"
        names[index], tables[index] = _cohort_rows(contrast, key, tables[index])
    width = 4.4 + 0.075 * max(len(name) for own in names for name in own)
    axes = panels(ax, len(found), (width, 1.5 + 0.24 * max(map(len, names))), columns=2)
    effects = [
        table[contrast.effect_columns].to_numpy(dtype=float) for contrast, table in zip(found, tables, strict=True)
    ]
    for index, (each, contrast, table, own) in enumerate(zip(axes, found, tables, names, strict=True)):
        limits = symmetric(in_same_unit(contrast, found, effects), 1.1)
        each.set(xlim=limits if contrast.directed else (-0.02 * limits[1], limits[1]), ylim=(len(own) - 0.4, -0.6))
        shades = colouring.shades[index] if colouring else np.where(table["estimate"] > 0, UP, DOWN)
        _draw(each, contrast, table, shades, pooled=by_cohort)
        caption(each, *captions[index])
        name_rows(each, range(len(own)), own)
    for left, right, first, second in zip(axes[::2], axes[1::2], names[::2], names[1::2], strict=False):
        if first == second and left.get_position().y0 == right.get_position().y0:
            right.tick_params(labelleft=False)
    if colouring:
        colouring.explain(axes, gap=8.5, widen=ax is None)
    return drawn(axes)


def _rows(own: list[Contrast], found: list[Contrast], features: int | Sequence[str]) -> list[str]:
    if not isinstance(features, Integral):
        names = check_features(found, features, "features")  # type: ignore[arg-type]
        return [name for name in names if name in own[0].adata.var_names]
    best = strongest([contrast.results for contrast in own], max(int(features), 0))
    return best.sort_values(own[0].effect_columns[0], ascending=False, kind="stable")["feature"].tolist()


def _cohort_rows(contrast: Contrast, key: str, pooled: pd.DataFrame) -> tuple[list[str], pd.DataFrame]:
    """The names and the results of a feature's cohorts, and then its `pooled` row."""
    cohorts = contrast.cohorts(key)
    cohorts = cohorts[cohorts["feature"] == pooled.index[0]]
    table = pd.concat([cohorts.assign(status=cohorts["status"].where(cohorts["status"] == TESTED)), pooled])
    sizes = [f" ({size:,.0f})" if size > 0 else "" for size in table["n_group"] + table["n_reference"]]
    return [name + size for name, size in zip([*shorten(list(cohorts["cohort"])), "pooled"], sizes, strict=True)], table


def _heterogeneity(pooled: pd.Series) -> str:
    return "" if np.isnan(pooled["i2"]) else f"; I² = {pooled['i2']:.0%}; samples in brackets"


def _draw(ax: Axes, contrast: Contrast, table: pd.DataFrame, shades: ArrayLike, *, pooled: bool) -> None:
    """Hits get their `shades`. If `pooled`, the last row sums up the others."""
    y, tested = np.arange(len(table)), table["status"].notna().to_numpy()
    hit = table["significant"].isin([True]).to_numpy()
    colours = np.where(hit, shades, "#808080")
    effect, *bounds = table.loc[tested, contrast.effect_columns].to_numpy(dtype=float).T
    ends = np.clip(bounds, *0.97 * np.array(ax.get_xlim()))
    ax.hlines(y[tested], ends[0], ends[1], colors=list(colours[tested]), linewidth=1.4)
    for end, open_end, arrow in zip(ends, np.isinf(bounds), "<>", strict=True):
        for x, row in zip(end[open_end], y[tested][open_end], strict=True):
            ax.plot(x, row, marker=arrow, markersize=4.5, color=colours[row])
    faces = np.where(hit, colours, "white")[tested]
    sums_up = pooled & (y[tested] == y[-1])
    for own, marker, size in ((~sums_up, "o", 28), (sums_up, "D", 50)):
        if own.any():
            style: dict[str, Any] = {"facecolors": faces[own], "edgecolors": colours[tested][own], "zorder": 3}
            ax.scatter(effect[own], y[tested][own], s=size, marker=marker, **style)
    if pooled:
        ax.axhline(y[-1] - 0.5, **GUIDE)
    ax.axvline(0, **GUIDE)
    for row in range(len(table)):
        text = evidence(table.iloc[row]) if tested[row] else "not tested"
        ax.text(1.02, row, text, transform=ax.get_yaxis_transform(), va="center", fontsize="small", color=INK)
        if row % 2 == 0:
            ax.axhspan(row - 0.5, row + 0.5, color="#F3F3F3", linewidth=0, zorder=0)
    round_ticks(ax)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.set_xlabel(contrast.effect_label().replace("\n←", " (95% CI)\n←", 1), **LITERAL)
