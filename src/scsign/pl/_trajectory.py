"""One feature over the visits."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from scsign._counts.scales import AMOUNTS
from scsign._data.default_key import chosen_key
from scsign._data.stored import StoredTest
from scsign._design.columns import exposure_codes, is_missing, is_number, numbers
from scsign._design.kinds import TREND
from scsign._design.levels import in_time_order
from scsign._types import Container, Floats
from scsign.pl._canvas import LITERAL, MANY_POINTS, caption, colour, legend, panels
from scsign.pl._contrasts import Contrast
from scsign.pl._names import clip, feature_names, shorten
from scsign.pl._samples import Grouping, log_axis
from scsign.pl._ticks import level_ticks
from scsign.pl._values import feature_values, find_test, shown_levels, verdicts, zero_word

_MOST_STOPS = 8


def trajectory(
    data: Container,
    feature: str,
    *,
    key: str | None = None,
    mod: str | None = None,
    over: str | None = None,
    group: str | float | None = None,
    relative_to: str | None = None,
    label_by: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """One feature over the visits, by group.

    Thin lines follow each subject. Thick ones join a group's medians, with bars to its quartiles; a number with many
    values is cut into stretches for them. Zeros lie in a shaded band below the log axis, on which equal fold changes
    are parallel. The values are not adjusted for covariates or depth.

    Parameters
    ----------
    data
        The AnnData or MuData that was tested.
    feature
        A name in `var_names`.
    key
        The test's `key_added`. By default the only stored result, or else ``"sign_test"``.
    mod
        The modality of a MuData. By default, the one that has the feature.
    over
        The `obs` column along the axis. By default the test's `interaction`, or else the tested column itself.
    group
        Show only this level, or one `contrast`, beside what it was compared with.
    relative_to
        ``"frame"``, ``"library"`` or ``"cpm"``, as in :func:`feature`.
    label_by
        A `var` column to name the feature by.
    ax
        Where to draw.

    Returns
    -------
    The Axes.

    Examples
    --------
    >>> import scsign as ss
    >>> adata = ss.datasets.example()
    >>> ss.tl.sign_test(adata, "group", reference="ctrl", groups=["high"], interaction="age")
    >>> ax = ss.pl.trajectory(adata, "t28")
    """
    key = chosen_key(data, key, mod)
    test, found = find_test(data, feature, key, mod, group)
    return draw_trajectory(test, feature, found, over, relative_to, label_by, ax)


def draw_trajectory(
    test: StoredTest,
    feature: str,
    found: list[Contrast],
    over: str | None,
    relative_to: str | None,
    label_by: str | None,
    target: Axes | None,
) -> Axes:
    """What `pl.trajectory` describes, for the levels of some contrasts."""
    values, quantity = feature_values(test, feature, relative_to)
    over, (levels, shown) = over or test.params["interaction"] or test.params["groupby"], shown_levels(test, found)
    alone = over == test.params["groupby"]
    visit = test.exposure if alone else test.column(over, "over")
    shown = shown & ~is_missing(visit) & ~np.isnan(values)
    grouping, subjects = Grouping(test.exposure[shown], levels), test.subjects()
    order = test.entry["visits"] if over == test.params["interaction"] else None
    if alone and test.entry["design"] == TREND:
        order = levels
    x, ticks = _places(visit[shown], order)
    points = pd.DataFrame({"x": x, "y": values[shown], "group": 0 if alone else grouping.codes})
    points["stop"] = x if ticks else _stops(x)
    points["subject"] = np.arange(len(points)) if subjects is None else subjects[shown].to_numpy()
    title = feature_names(test.adata, [feature], label_by, 40)[0]

    beside = 0 if alone else 0.07 * max(map(len, grouping.names))
    (ax,) = panels(target, 1, (5.6 + beside + 0.1 * len(ticks), 4.5))
    count, width = points["group"].max() + 1, np.ptp(x) / max(points["stop"].nunique() - 1, 1)
    dodge = np.linspace(-1, 1, count) * width * min(0.03 * (count - 1), 0.2)
    handles = {code: _draw_group(ax, own, colour(code), dodge[code]) for code, own in points.groupby("group")}
    if not alone:
        legend(
            ax,
            list(handles.values()),
            [grouping.names[code] for code in handles],
            loc="upper left",
            bbox_to_anchor=(1, 1),
        )
    if test.entry["scale"] in AMOUNTS and (points["y"] > 0).any():
        log_axis(ax, points["y"].to_numpy(), zero_word(test.entry))
    if ticks:
        level_ticks(ax, ticks, taken=beside)
        ax.set_xlim(-0.3, len(ticks) - 0.7)
    ax.set_xlabel(clip(over) + " (days)" * (visit.dtype.kind in "mM" and not ticks), **LITERAL)
    ax.set_ylabel(quantity, **LITERAL)
    caption(ax, title, verdicts(test, feature, found))
    return ax


def _places(visit: pd.Series, order: Sequence[str] | None) -> tuple[Floats, list[str]]:
    """Each sample's place on the axis, and the names of the places if they are levels."""
    if is_number(visit) and (order is None or visit.dtype.kind in "iuf"):
        return numbers(visit), []
    order = tuple(order or in_time_order(visit)[0])
    return exposure_codes(visit, order).astype(float), shorten(order, 32)


def _stops(x: Floats) -> Floats:
    """The place at which each sample is summarized."""
    if len(np.unique(x)) <= _MOST_STOPS:
        return x
    places = pd.Series(x)
    stretches = (places.rank(method="min") - 1) * np.clip(len(x) // 20, 2, _MOST_STOPS) // len(x)
    return places.groupby(stretches).transform("median").to_numpy()


def _draw_group(ax: Axes, points: pd.DataFrame, shade: str, dodge: float) -> Any:
    points = points.assign(x=points["x"] + dodge).sort_values("x")
    faint: dict[str, Any] = {"alpha": 0.3, "rasterized": len(points) > MANY_POINTS}
    paths = [own[["x", "y"]].to_numpy() for _, own in points.groupby("subject") if len(own) > 1]
    ax.add_collection(LineCollection(paths, colors=shade, linewidths=0.6, **faint))
    ax.scatter(points["x"], points["y"], s=9, color=shade, linewidths=0, **faint)
    quartiles = points.groupby("stop")["y"].quantile(np.array([0.25, 0.5, 0.75])).unstack()
    stops, (low, middle, high) = quartiles.index + dodge, quartiles.to_numpy().T
    ax.vlines(stops, low, high, color=shade, linewidth=2, zorder=3)
    return ax.plot(stops, middle, color=shade, linewidth=2.4, marker="o", markersize=6, zorder=4)[0]
