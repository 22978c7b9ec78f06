"""One value a sample, drawn by group or along a continuous exposure."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.dates import ConciseDateFormatter

from scsign._counts.profile import sum_rows
from scsign._counts.table import Table
from scsign._data.library_sizes import library_totals
from scsign._design.columns import exposure_codes, halves, is_number, labels, levels_of
from scsign._types import Floats, Ints
from scsign.pl._canvas import DOWN, INK, LITERAL, MANY_POINTS, MUTED, colour
from scsign.pl._contrasts import level_names
from scsign.pl._names import clip
from scsign.pl._ticks import level_ticks

_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Grouping:
    """`levels` is None for a continuous exposure."""

    exposure: pd.Series
    levels: tuple[str, ...] | None
    subjects: pd.Series | None = None

    @classmethod
    def of(cls, column: pd.Series) -> "Grouping":
        """Group by a column that no test has given a reference."""
        if is_number(column) and column.nunique() > 2:
            return cls(column, None)
        return cls(column, tuple(levels_of(column)))

    @property
    def codes(self) -> Ints:
        """Positions in `names`."""
        return halves(self.exposure) if self.levels is None else exposure_codes(self.exposure, self.levels)

    @property
    def names(self) -> list[str]:
        """The levels as shown. A continuous exposure has its two halves."""
        name = str(self.exposure.name)
        if self.levels is None:
            return [f"lower {clip(name, 14)}", f"higher {clip(name, 14)}"]
        return level_names(name, self.levels)


def library_sizes(adata: Any, layer: str | None, table: Table, kind: str) -> Floats:
    """What each sample's values are shares of, which may predate filtering. `kind` is the table's scale."""
    sums = sum_rows(table)
    if (filled := sums > 0).any():
        sums[filled] = library_totals(adata, layer, table.take(samples=filled), sums[filled], kind)
    return sums


def draw_samples(ax: Axes, values: Floats, grouping: Grouping, *, log: bool, zero: str = "zero") -> None:
    """Points with a box for each group, or with a running mean. On a log axis, zeros get a band of their own."""
    log = log and bool((values > 0).any())
    size = float(np.interp(np.log10(len(values)), [1.5, 4], [24, 4]))
    style = {"s": size, "alpha": 0.6, "linewidths": 0, "rasterized": len(values) > MANY_POINTS}
    if grouping.levels is None:
        _along(ax, values, grouping.exposure, style)
    else:
        _by_group(ax, values, grouping, style, zero=zero * bool(values.min() == 0))
    if log:
        log_axis(ax, values, zero)


def _by_group(ax: Axes, values: Floats, grouping: Grouping, style: dict[str, Any], *, zero: str) -> None:
    codes, x, details = grouping.codes, np.zeros(len(values)), []
    line = {"color": INK, "linewidth": 0.9}
    for code in range(len(grouping.names)):
        rows = np.flatnonzero(codes == code)
        rows = rows[np.argsort(values[rows], kind="stable")]
        # Steps of the golden ratio spread neighbouring values evenly, with no random draw.
        x[rows] = code + 0.5 * ((0.5 + _GOLDEN * np.arange(len(rows))) % 1 - 0.5)
        ax.scatter(x[rows], values[rows], color=colour(code), **style)
        details.append([f"n = {len(rows)}"])
        if len(rows):
            box: dict[str, Any] = {"boxprops": line, "medianprops": line | {"linewidth": 2}, "whis": 0, "widths": 0.62}
            ax.boxplot(values[rows], positions=[code], showfliers=False, showcaps=False, manage_ticks=False, **box)
            zeros = values[rows] == 0
            details[-1] += [f"{zeros.mean():.0%} zero" if zero == "zero" else f"{np.sum(~zeros)} detected"] * bool(zero)
    if grouping.subjects is not None:
        points = pd.DataFrame({"x": x, "y": values}).groupby([labels(grouping.subjects).to_numpy(), codes]).median()
        paths = [path.to_numpy() for _, path in points.groupby(level=0) if len(path) > 1]
        ax.add_collection(LineCollection(paths, colors=MUTED, linewidths=0.6, alpha=0.7, zorder=0.8))
    level_ticks(ax, grouping.names, details)
    ax.set_xlim(-0.6, len(details) - 0.4)


def _along(ax: Axes, values: Floats, exposure: pd.Series, style: dict[str, Any]) -> None:
    if pd.api.types.is_timedelta64_dtype(exposure):
        exposure = exposure / pd.Timedelta(days=1)
    ax.scatter(exposure, values, color=DOWN, **style)
    if pd.api.types.is_datetime64_any_dtype(exposure):
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    points = pd.DataFrame({"x": exposure, "y": values})
    bins = (exposure.rank(method="min") - 1) * np.clip(len(values) // 12, 2, 8) // len(values)
    means = points.groupby(bins).mean()  # the median of a rare feature is zero throughout
    ax.plot(means["x"], means["y"], color=INK, linewidth=1.5)
    ax.set_xlabel(clip(str(exposure.name), 52), **LITERAL)


def log_axis(ax: Axes, values: Floats, zero: str) -> None:
    """With a band of their own for any zeros."""
    least, most = values[values > 0].min(), values.max()
    if values.min() > 0:
        if most > 10 * least:
            ax.set_yscale("log")
        return
    floor = 10 ** np.floor(np.log10(least))
    decades = max(np.log10(most / floor), 1)
    ax.set_yscale("symlog", linthresh=floor, linscale=0.12 * decades)
    ax.set_ylim(-0.45 * floor, floor * 10 ** (1.06 * decades))
    ax.set_yticks([0, *floor * 10.0 ** np.arange(0, 1.06 * decades, np.ceil(decades / 8))])
    if zero != "zero":
        ticks = ax.get_yticks()
        ax.set_yticks(ticks, [zero.replace(" ", "\n"), *ax.yaxis.get_major_formatter().format_ticks(list(ticks))[1:]])
    ax.axhspan(-0.45 * floor, 0.45 * floor, color="#F0F0F0", linewidth=0, zorder=0)
