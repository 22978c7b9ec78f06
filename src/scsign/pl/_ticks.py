"""Tick labels that do not run into each other."""

import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator

from scsign.pl._canvas import LITERAL

_LINE = 1.25  # of the font's size


def level_ticks(
    ax: Axes, names: Sequence[str], details: Sequence[Sequence[str]] | None = None, *, taken: float = 0
) -> None:
    """Name the places 0, 1, 2 and so on: upright if there is room, else aslant, and with `details` while they fit.

    `taken` is the inches of the panel's width that a legend or other labels will take once it is laid out.
    """
    details = details or [[]] * len(names)
    room = 0.9 * max(ax.bbox.width / ax.figure.dpi - taken, 0.5) * 72 / (len(names) + 0.2)
    font = FontProperties(size=mpl.rcParams["xtick.labelsize"])
    size = font.get_size_in_points()
    letters = max(int(room / (0.6 * size)), 1)
    upright = [
        [*textwrap.wrap(name, letters, break_long_words=False), *own] for name, own in zip(names, details, strict=True)
    ]
    widths = [text_to_path.get_text_width_height_descent(line, font, False)[0] for own in upright for line in own]
    if max(widths, default=0) <= room:
        ax.set_xticks(range(len(names)), ["\n".join(own) for own in upright], **LITERAL)
        return
    size, gap = 0.85 * size, room * 0.5**0.5
    if gap > 2 * _LINE * size:
        names = ["\n".join(filter(None, [name, ", ".join(own)])) for name, own in zip(names, details, strict=True)]
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor", "fontsize": size}
    if gap < _LINE * size:
        slant = {"rotation": 90, "fontsize": min(size, room / _LINE)}
    ax.set_xticks(range(len(names)), names, **slant, **LITERAL)


def round_ticks(ax: Axes) -> None:
    """Few and short numbers along x. matplotlib's own steps of 2.5 crowd a narrow panel."""
    ax.xaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
