"""What all plots share: panels, colours, and text that is never read as a formula."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.legend import Legend

from scsign.pl._italics import LITERAL, Latin, styled

Target: TypeAlias = Axes | Sequence[Axes] | np.ndarray | None

# Okabe and Ito's seven colours, which stay apart with any kind of colour blindness, and then six of Paul Tol's.
PALETTE: tuple[str, ...] = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
PALETTE += ("#882255", "#999933", "#332288", "#44AA99", "#DDCC77", "#AA4499")
DOWN, UP = PALETTE[:2]
DIVERGING = LinearSegmentedColormap.from_list("scsign", ["#003A5C", DOWN, "white", UP, "#6E3000"]).with_extremes(
    bad="#D9D9D9"
)
MUTED, INK = "#B0B0B0", "#404040"
GUIDE: dict[str, Any] = {"color": "#808080", "linewidth": 0.7, "zorder": 0.5}
LETTER = 0.068  # inches, of small text
MANY_POINTS = 5000  # more are drawn as an image, or a PDF would take minutes to open


def panels(ax: Target, count: int, size: tuple[float, float], *, columns: int = 3) -> list[Axes]:
    """The user's Axes, or new ones of `size` inches each. A single Axes makes way for as many as are needed."""
    columns = 2 if count == 4 else min(count, columns)
    rows = -(-count // columns)
    if ax is None:
        figure = plt.figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
        axes = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    elif isinstance(ax, Axes) and count > 1 and (place := ax.get_subplotspec()) is not None:
        gap = None if _root(ax).get_constrained_layout() else 0.5
        grid = place.subgridspec(rows, columns, wspace=gap, hspace=gap)
        axes = [ax.figure.add_subplot(grid[index]) for index in range(count)]
        ax.remove()
    else:
        axes = list(np.ravel(np.array(ax, dtype=object)))
        if len(axes) != count or not all(isinstance(each, Axes) for each in axes):
            raise ValueError(f"ax must hold {count} matplotlib Axes, one for each panel of this plot.")
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
    return axes


def drawn(axes: Sequence[Axes]) -> Axes | Figure:
    """What a plot returns."""
    return axes[0] if len(axes) == 1 else _root(axes[0])


def caption(ax: Axes, title: str, note: str) -> None:
    """A title, over a smaller note."""
    heading = ax.set_title("", fontsize="medium", fontweight="bold", pad=8 + 11 * len(note.splitlines()))
    heading.set(**styled(title if isinstance(title, Latin) else textwrap.fill(title, 52), bold=True))
    place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points", "ha": "center", "va": "bottom"}
    ax.annotate(note, (0.5, 1), (0, 4), fontsize="small", color=INK, gid="note", **place, **LITERAL)


def legend(ax: Axes, handles: Sequence[Any], names: Sequence[str], **options: Any) -> Legend:
    """Names are set afterwards, since matplotlib drops those that start with an underscore."""
    box = ax.legend(handles, ["name"] * len(names), frameon=False, fontsize="small", handletextpad=0.4, **options)
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set(**styled(name))
    return box


def legend_beside(ax: Axes, handles: Sequence[Any], names: Sequence[str], title: str, *, gap: float = 0.5) -> None:
    """A legend with a title, `gap` font sizes to the panel's right."""
    box = legend(ax, handles, names, loc="center left", bbox_to_anchor=(1, 0.5), borderaxespad=gap, alignment="left")
    box.set_title(title)
    box.get_title().set(fontsize="small", fontweight="bold", **LITERAL)


def name_rows(ax: Axes, rows: Iterable[float], names: Sequence[str], **options: Any) -> None:
    """Names as the ticks of the y axis."""
    styles = [styled(name) for name in names]
    ax.set_yticks(list(rows), [style["text"] for style in styles], **options)
    for text, style in zip(ax.get_yticklabels(), styles, strict=False):
        text.set(**style)


def legend_below(ax: Axes, handles: Sequence[Any], names: Sequence[str], *, under: float, columns: int = 2) -> None:
    """A legend that leaves the panel its width, `under` so many lines of the axis's labels."""
    legend(ax, handles, names, loc="upper center", bbox_to_anchor=(0.5, 0), borderaxespad=under, ncols=columns)


def colour(index: int) -> str:
    """The colour of a level, the reference being 0."""
    return PALETTE[index % len(PALETTE)]


def _root(ax: Axes) -> Figure:
    figure: Any = ax.figure
    return figure.figure  # of a subfigure, too
