"""Where several tests agree."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from scsign._data.container import modality
from scsign._types import Container
from scsign.get._concordance import Comparison, comparisons
from scsign.pl._canvas import (
    DOWN,
    INK,
    LITERAL,
    MUTED,
    PALETTE,
    UP,
    Target,
    caption,
    colour,
    drawn,
    legend_below,
    name_rows,
    panels,
)
from scsign.pl._contrasts import level_names
from scsign.pl._names import clip, feature_names, shorten

_DASHES = ("-", "--", "-.", ":")
_GROUNDS = ("#F3F3F3", "none"), ("#FCE9A8", "#FDF2CB")


def concordance(
    data: Container,
    keys: Sequence[str] | None = None,
    *,
    mod: str | Sequence[str] | None = None,
    group: str | float | None = None,
    n_features: int = 25,
    top: int = 50,
    label_by: str | None = None,
    ax: Target = None,
) -> Axes | Figure:
    """Which tests call each feature, and in which direction, beside their concordance-at-the-top curves.

    Features that two tests call in opposite directions come first, on a yellow ground. A curve gives the share of two
    tests' strongest features that both have, as the lists grow longer. :func:`scsign.get.concordance` has the numbers.
    The lists go by p-value, so where hundreds of features separate the groups fully, a rank test's top is arbitrary.

    Parameters
    ----------
    data
        The AnnData or MuData that was tested.
    keys
        The tests' `key_added`; by default all stored tests.
    mod
        The modality of a MuData. By default, all that hold two of the tests.
    group
        The level whose contrast is drawn. By default, each gets a row of two panels.
    n_features
        The most features to list: those called in opposite directions, and then those that most tests call.
    top
        The longest list that the curves reach.
    label_by
        A `var` column to name features by.
    ax
        Where to draw: two Axes for each contrast, or one to divide.

    Returns
    -------
    The Figure.

    Examples
    --------
    >>> import scsign as ss
    >>> adata = ss.datasets.example()
    >>> ss.tl.sign_test(adata, "group", reference="ctrl", groups=["high"])
    >>> ss.tl.ancombc(adata, "group", reference="ctrl", groups=["high"])
    >>> figure = ss.pl.concordance(adata)
    """
    for argument, value in (("n_features", n_features), ("top", top)):
        if not isinstance(value, Integral) or value < 1:
            raise ValueError(f"{argument} must be a positive whole number, not {value!r}.")
    found = comparisons(data, keys, mod, group)
    tables = [comparison.agreement() for comparison in found]
    # Without hits, the features that rank best show what came closest.
    shown = [table.head(min(n_features, (table["n_significant"] > 0).sum() or 10)) for table in tables]
    names = [
        feature_names(modality(data, comparison.mod), table["feature"].tolist(), label_by)
        for comparison, table in zip(found, shown, strict=True)
    ]
    n_tests = max(len(comparison.results) for comparison in found)
    height = max(4.4 + 0.045 * n_tests**2, 2.7 + 0.19 * max(map(len, shown)))  # the legend has a line for each pair
    axes = panels(ax, 2 * len(found), (max(5.4, 3 + 0.4 * n_tests), height), columns=2)
    several = len({comparison.mod for comparison in found}) > 1
    for index, (comparison, table) in enumerate(zip(found, tables, strict=True)):
        levels = level_names(comparison.groupby, [comparison.group, comparison.reference])
        _calls(
            axes[2 * index], shown[index].iloc[:, -len(comparison.results) :], names[index], levels, comparison.crossed
        )
        called, agreed = (table["n_significant"] > 0).sum(), (table["agreement"] == "all").sum()
        note = f"{called:,} called by any test, {agreed:,} by all" if called else "no test calls any feature"
        note += f"; first {n_features} shown" * int(called > n_features)
        if opposed := (table["agreement"] == "conflict").sum():
            note += f"\n{opposed:,} called in opposite directions"
        plain = comparison.contrast == f"{comparison.group} vs {comparison.reference}"
        title = " vs ".join(levels) if plain else clip(comparison.contrast, 100)
        caption(axes[2 * index], f"{clip(str(comparison.mod))}: " * several + title, note)
        _curves(axes[2 * index + 1], comparison, top)
    return drawn(axes)


def _calls(ax: Axes, calls: pd.DataFrame, names: list[str], levels: list[str], crossed: bool) -> None:
    values, words = calls.to_numpy(), "more rise" if crossed else "higher"
    kinds = [
        (f"{words} in {levels[0]}", values > 0, "^", UP, 55),
        (f"{words} in {levels[1]}", values < 0, "v", DOWN, 55),
        ("not significant", values == 0, "o", MUTED, 12),
        ("not tested", np.isnan(values), "x", MUTED, 16),
    ]
    handles: dict[str, Artist] = {}
    for name, flags, marker, shade, size in kinds:
        if flags.any():
            rows, columns = np.nonzero(flags)
            handles[name] = ax.scatter(columns, rows, s=size, color=shade, marker=marker, linewidths=0.8)
    for row, opposed in enumerate((values > 0).any(axis=1) & (values < 0).any(axis=1)):
        ground = ax.axhspan(row - 0.5, row + 0.5, color=_GROUNDS[int(opposed)][row % 2], linewidth=0, zorder=0)
        if opposed:
            handles.setdefault("opposite calls", ground)
    keys = shorten(list(calls.columns), 18)
    ax.set_xticks(range(len(keys)), keys, rotation=30, ha="right", rotation_mode="anchor", **LITERAL)
    name_rows(ax, range(len(names)), names, fontsize="small")
    ax.set(xlim=(-0.6, len(keys) - 0.4), ylim=(max(len(names), 6) - 0.4, -0.6))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    legend_below(ax, list(handles.values()), list(handles), under=2.4 + 0.33 * max(map(len, keys)), columns=1)


def _curves(ax: Axes, comparison: Comparison, top: int) -> None:
    curves = comparison.curves()
    curves = curves[curves["top"] <= top]
    short = dict(zip(comparison.results, shorten(list(comparison.results), 18), strict=True))
    handles, names = [], []
    for index, ((first, second), curve) in enumerate(curves.groupby(["first", "second"], sort=False)):
        dashes = _DASHES[index // len(PALETTE) % len(_DASHES)]
        handles += ax.plot(curve["top"], curve["concordance"], color=colour(index), linestyle=dashes, linewidth=1.4)
        names.append(f"{short[first]} & {short[second]}")
    handles += ax.plot(curves.groupby("top")["chance"].mean(), linestyle=":", color=INK, linewidth=1.2)
    legend_below(ax, handles, [*names, "chance"], under=4)
    ax.set(xlabel="length of the top lists", ylabel="share of features in both", xlim=(0, None), ylim=(-0.02, 1.02))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    caption(ax, "Concordance at the top", "among the features that both tested")
