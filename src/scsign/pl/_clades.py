"""The taxonomy as a tree, coloured by change."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from scsign._data.default_key import key_of_method
from scsign._many.clades import CladeTest
from scsign._taxonomy.lineage import RANKS
from scsign._taxonomy.taxa import Lineage, lineages_of
from scsign._types import Container, Floats
from scsign.pl._canvas import DIVERGING, INK, LITERAL, MUTED, Target, caption, drawn, panels
from scsign.pl._contrasts import Contrast, contrasts
from scsign.pl._italics import styled
from scsign.pl._names import taxon_name

_ROW, _LETTER, _NODE = 0.2, 0.062, 0.34  # inches
_LEAST_WIDTH = 3.6  # of the caption


def clades(
    data: Container,
    key: str | None = None,
    *,
    mod: str | None = None,
    group: str | float | None = None,
    n_tips: int = 30,
    ax: Target = None,
) -> Axes | Figure:
    """The results of :func:`scsign.tl.clade_test` as a tree, with a column for each rank.

    Hits are coloured by their change and the other clades are grey. A larger point is a more abundant clade. The tree
    has the strongest hits with all their ancestors, and any room that is left goes to the most abundant clades.

    Parameters
    ----------
    data
        The AnnData or MuData that was tested.
    key
        The test's `key_added`, if several tests of clades are stored.
    mod
        The modality of a MuData. By default, all that hold the test.
    group
        Show only this level, or one `contrast`. By default each contrast has a panel.
    n_tips
        The most tips that a tree may have.
    ax
        Where to draw: an Axes, or one for each panel.

    Returns
    -------
    The Axes, or the Figure if there are several panels.

    Examples
    --------
    >>> import scsign as ss
    >>> adata = ss.datasets.example()
    >>> adata.var["phylum"] = ["Firmicutes", "Bacteroidota", "Proteobacteria"] * 20
    >>> ss.tl.clade_test(adata, "group", reference="ctrl", groups=["high"])
    >>> ax = ss.pl.clades(adata)
    """
    if not isinstance(n_tips, Integral) or n_tips < 1:
        raise ValueError(f"n_tips must be a positive whole number, not {n_tips!r}.")
    found = contrasts(data, key_of_method(data, key, mod, CladeTest.name), mod, group)
    trees = [_tree(contrast, n_tips) for contrast in found]
    nodes = pd.concat(trees)
    size = max(nodes["x"].max(), _LEAST_WIDTH) + 1.4, _ROW * max(nodes["y"].max(), 9) + 1.5
    axes = panels(ax, len(found), size, columns=1 if len(found) <= 3 else 3)
    reach = np.nan_to_num(nodes.query("significant")["effect"].abs().quantile(0.95)) or 1.0
    for each, contrast, tree in zip(axes, found, trees, strict=True):
        _draw(each, contrast, tree, reach)
    return drawn(axes)


def _tree(contrast: Contrast, n_tips: int) -> pd.DataFrame:
    """The clades to draw, parents first: their `name`, `x` in inches, `y` in rows and their parent's row, or -1."""
    var, results = contrast.adata.var, contrast.results.set_index("feature")
    ranks = list(var["rank"].unique())
    # A clade's path is its lineage down to each tested rank, so that a parent's path starts its children's.
    depths = [RANKS.index(rank) + 1 for rank in ranks]
    paths = {
        name: tuple(lineage[:depth] for depth in depths[: ranks.index(rank) + 1])
        for name, rank, lineage in zip(var.index, var["rank"], lineages_of(var.reindex(columns=RANKS)), strict=True)
    }
    results = results.assign(share=results.filter(like="mean_share").mean(axis=1))
    others = results[~results["significant"]].sort_values("share", ascending=False, kind="stable")
    wanted = [paths[name] for name in [*results.index[results["significant"]], *others.index]]
    shown, names = _chosen(wanted, n_tips), {path: name for name, path in paths.items()}

    tree = results.reindex([names[path] for path in shown])
    tree = tree.assign(significant=tree["significant"].isin([True]), effect=tree[contrast.effect_columns[0]])
    tree["rank"] = [ranks[len(path) - 1] for path in shown]
    tree["name"] = pd.Series([_name(path[-1]) for path in shown], tree.index, dtype=object)
    tree["parent"] = [shown.index(path[:-1]) if path[1:] else -1 for path in shown]
    widths = _NODE + _LETTER * tree["name"].map(len).groupby(tree["rank"], sort=False).max().clip(6)
    return tree.assign(x=tree["rank"].map(widths.cumsum()), y=_rows(tree["parent"].to_numpy()))


def _chosen(wanted: list[tuple[Lineage, ...]], n_tips: int) -> list[tuple[Lineage, ...]]:
    """As many as fit, with their ancestors, in the order of the tree. Unclassified clades come after their sisters."""
    shown: set[tuple[Lineage, ...]] = set()
    for path in wanted:
        if path[1:] and not path[-1][-1] and not path[-2][-1]:  # it repeats its unclassified parent
            continue
        grown = shown | {path[:end] for end in range(1, len(path) + 1)}
        if len(grown - {own[:-1] for own in grown}) <= n_tips:
            shown = grown
    return sorted(shown, key=lambda path: [(not name, name) for name in path[-1]])


def _name(lineage: Lineage) -> str:
    name, rank = lineage[-1], RANKS[len(lineage) - 1]
    if rank == "species" and name[:1].islower():  # only the epithet
        name = f"{lineage[-2]} {name}".strip()
    return taxon_name(name, rank) if name else "unclassified"


def _rows(parents: np.ndarray) -> Floats:
    """Tips take a row each, and a parent stands midway between its outer children."""
    tips = ~np.isin(np.arange(len(parents)), parents)
    rows = np.cumsum(tips) - 1.0
    for node in np.flatnonzero(~tips)[::-1]:
        rows[node] = rows[parents == node][[0, -1]].mean()
    return rows


def _draw(ax: Axes, contrast: Contrast, tree: pd.DataFrame, reach: float) -> None:
    points, parents, hit = tree[["x", "y"]].to_numpy(), tree["parent"].to_numpy(), tree["significant"].to_numpy()
    starts = np.where(parents[:, None] < 0, [0, points[parents < 0, 1].mean()], points[parents])
    elbows = np.stack([starts, np.column_stack([starts[:, 0], points[:, 1]]), points], axis=1)
    ax.add_collection(LineCollection(list(elbows), colors=MUTED, linewidths=0.8, zorder=1))
    areas = np.interp(np.log10(tree["share"].fillna(0) + 1e-9), [-4, 0], [22, 130])
    ax.scatter(points[~hit, 0], points[~hit, 1], s=areas[~hit], color="#D9D9D9", linewidths=0)
    colours = {"c": tree["effect"][hit], "cmap": DIVERGING, "norm": Normalize(-reach, reach)}
    dots = ax.scatter(points[hit, 0], points[hit, 1], s=areas[hit], edgecolors="black", linewidths=0.7, **colours)
    for point, name, is_hit in zip(points, tree["name"], hit, strict=True):
        look: dict[str, Any] = {
            "ha": "right",
            "va": "bottom",
            "fontsize": 7.5,
            "color": "black" if is_hit else "#707070",
        }
        ax.annotate(xy=tuple(point), xytext=(-7, 0.5), textcoords="offset points", **look, **styled(name))

    columns = tree.groupby("rank", sort=False)["x"].first()
    ax.set(xlim=(-0.02, columns.max() + 0.15), ylim=(max(points[:, 1].max(), 3) + 0.7, -1), yticks=[])
    ax.set_xticks(columns, columns.index, ha="right", color=INK)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    hidden = contrast.results["significant"].sum() - hit.sum()
    caption(ax, contrast.title, contrast.outcome + f"; {hit.sum()} of those are shown" * bool(hidden))
    if hit.any():
        extend = "both" if (tree["effect"][hit].abs() > reach).any() else "neither"
        bar = ax.figure.colorbar(dots, ax=ax, shrink=min(1, 14 / ax.get_ylim()[0]), pad=0.02, extend=extend)
        bar.set_label(contrast.effect_label(), fontsize="small", **LITERAL)
