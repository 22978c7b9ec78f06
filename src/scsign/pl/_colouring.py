"""Hits in the colours of their taxa, or of another column of `var`."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from scsign._data.container import in_memory
from scsign._design.columns import is_number, labels
from scsign._messages import listing
from scsign._taxonomy.lineage import rank_headings
from scsign._taxonomy.taxa import checked_rank, shown_taxonomy
from scsign.pl._canvas import INK, LETTER, PALETTE, legend_beside
from scsign.pl._contrasts import Contrast
from scsign.pl._names import clip, full_species, shorten, taxon_name

# More cannot be told apart in small points. Black would pass for the ink of the others.
_SHADES = [shade for shade in PALETTE if shade != "#000000"][:8]


@dataclass(frozen=True)
class Colouring:
    """`shades` holds each panel's colours by feature, and `key` the legend's names and colours."""

    title: str
    shades: list[pd.Series]
    key: list[tuple[str, str]]

    @classmethod
    def of(cls, found: Sequence[Contrast], shown: Sequence[pd.DataFrame], color_by: str) -> "Colouring":
        """The levels with the most hits among the `shown` results, which are indexed by feature, get a colour."""
        columns, ranks = zip(*(_levels(contrast.adata, color_by) for contrast in found), strict=True)
        levels = [column.loc[table.index] for column, table in zip(columns, shown, strict=True)]
        hits = pd.concat([own[table["significant"].isin([True])] for own, table in zip(levels, shown, strict=True)])
        counts = hits[hits != "other"].value_counts().sort_index().sort_values(ascending=False, kind="stable")
        shades, rank = dict(zip(counts.index, _SHADES, strict=False)), ranks[0]
        names = [taxon_name(str(level), rank) for level in shades] if rank else shorten(list(map(str, shades)))
        key, rest = list(zip(names, shades.values(), strict=True)), hits[~hits.isin(shades)]
        if len(rest):
            words = ["other"] * bool(rest.notna().any()) + ["unassigned"] * bool(rest.isna().any())
            key.append((" or ".join(words), INK))
        return cls(rank or clip(color_by), [own.map(lambda level: shades.get(level, INK)) for own in levels], key)

    def explain(self, axes: Sequence[Axes], *, gap: float, widen: bool) -> None:
        """One legend for all panels, `gap` font sizes to their right. `widen` adds its room to the figure."""
        if not self.key:
            return
        ax = max(axes, key=lambda each: tuple(each.get_position().get_points()[1].round(3)))
        names = [name for name, _ in self.key]
        handles = [Line2D([], [], marker="o", markersize=5, linestyle="", color=shade) for _, shade in self.key]
        legend_beside(ax, handles, names, self.title, gap=gap)
        if widen and (figure := ax.get_figure(root=True)) is not None:
            figure.set_figwidth(figure.get_figwidth() + 0.5 + LETTER * max(map(len, [*names, self.title])))


def _levels(adata: AnnData, color_by: str) -> tuple[pd.Series, str | None]:
    """Each feature's level, and the rank if those are taxa."""
    var = in_memory(adata.var)
    taxonomy = shown_taxonomy(var)
    if taxonomy is not None and rank_headings([color_by]):
        rank = checked_rank(taxonomy, color_by, "color_by=")
        return labels(full_species(taxonomy) if rank == "species" else taxonomy[rank]), rank
    if color_by not in var.columns:
        problem = "a column of var, which has no taxonomy" if taxonomy is None else "a rank or a column of var"
        raise KeyError(f"color_by={color_by!r} is not {problem}. Its columns are {listing(var.columns, 20) or 'none'}.")
    if is_number(var[color_by]):
        raise ValueError(f"color_by={color_by!r} holds numbers. If they are levels, use .astype('category').")
    return labels(var[color_by]), None
