"""Effect against evidence."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from scsign._data.default_key import chosen_key
from scsign._types import Container, Floats
from scsign.pl._canvas import GUIDE, LITERAL, Target, drawn, panels
from scsign.pl._colouring import Colouring
from scsign.pl._contrasts import (
    Contrast,
    check_labels,
    contrasts,
    in_same_unit,
    label_features,
    scatter_features,
    symmetric,
)
from scsign.pl._ticks import round_ticks


def volcano(
    data: Container,
    key: str | None = None,
    *,
    mod: str | Sequence[str] | None = None,
    group: str | float | None = None,
    labels: int | Sequence[str] = 10,
    label_by: str | None = None,
    color_by: str | None = None,
    ax: Target = None,
) -> Axes | Figure:
    """Each tested feature's effect against its p-value, or against W for ANCOM.

    The effect is `log2fc`, or `estimate` for a test that gives no fold change. Hits are coloured by their direction,
    and a dashed line parts them from the rest. A p-value of 0 is a triangle above all other points. All panels have
    the same axes, except that effects in different units each get their own.

    Parameters
    ----------
    data
        The AnnData or MuData that was tested.
    key
        The test's `key_added`. By default the only stored result, or else ``"sign_test"``.
    mod
        The modality of a MuData, or several. By default, all that hold `key`.
    group
        The level whose contrasts are drawn, or one `contrast`. By default, each gets a panel. Of a screen, an
        exposure; by default the four with the most hits.
    labels
        How many hits to name, those whose interval is farthest from zero first, or a list of features. A label that
        finds no room is left out.
    label_by
        A `var` column to name features by, such as ``"genus"``. By default taxa have their lowest named rank and their
        id.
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
    >>> ax = ss.pl.volcano(adata, group="high")
    """
    key = chosen_key(data, key, mod)
    found = contrasts(data, key, mod, group)
    wanted = check_labels(found, labels)
    shown = [contrast.results.set_index("feature") for contrast in found]
    colouring = None if color_by is None else Colouring.of(found, shown, color_by)
    axes = panels(ax, len(found), (5.2, 4.6))
    effects = [contrast.results[contrast.effect_columns[0]].to_numpy() for contrast in found]
    heights = _heights(found)
    thresholds = [_threshold(contrast, y) for contrast, y in zip(found, heights, strict=True)]
    top = max(np.hstack(heights).max(initial=2), *(threshold or 0 for threshold in thresholds))
    # Hits that tie at the top need room above them for their labels.
    crowded = any(np.sum(y[own.results["significant"]] > 0.95 * top) > 4 for own, y in zip(found, heights, strict=True))
    for index, (each, contrast, x, y) in enumerate(zip(axes, found, effects, heights, strict=True)):
        each.set_xlim(symmetric(in_same_unit(contrast, found, effects), 1.45 if crowded else 1.2))
        each.set_ylim(-0.03 * top, (1.35 if crowded else 1.12) * top)
        shades = colouring.shades[index].to_numpy() if colouring else None
        scatter_features(each, contrast, x, y, off_scale=(contrast.results["pvalue"] == 0).to_numpy(), shades=shades)
        _guides(each, contrast, thresholds[index])
        label_features(each, contrast, x, y, wanted, label_by)
    if colouring:
        colouring.explain(axes, gap=0.5, widen=ax is None)
    return drawn(axes)


def _heights(found: list[Contrast]) -> list[Floats]:
    if not found[0].has_pvalues:
        return [contrast.results["statistic"].to_numpy() for contrast in found]
    with np.errstate(divide="ignore"):
        heights = [-np.log10(contrast.results["pvalue"].to_numpy()) for contrast in found]
    beyond = 1.1 * max(y[np.isfinite(y)].max(initial=3) for y in heights)
    return [np.minimum(y, beyond) for y in heights]


def _threshold(contrast: Contrast, y: Floats) -> float | None:
    """Averaged or declared q-values need not follow the p-values, and then no line parts the hits."""
    if not contrast.has_pvalues:
        return float(contrast.entry["cutoff"][contrast.index])
    hit = contrast.results["significant"].to_numpy()
    weakest, strongest = y[hit].min(initial=np.inf), y[~hit].max(initial=0)
    return (weakest + strongest) / 2 if strongest < weakest < np.inf else None


def _guides(ax: Axes, contrast: Contrast, threshold: float | None) -> None:
    ax.axvline(0, **GUIDE)
    if threshold is not None:
        ax.axhline(threshold, linestyle="--", **GUIDE)
    if not contrast.directed:
        ax.set_xlim(left=0)
    round_ticks(ax)
    ax.set_xlabel(contrast.effect_label(), **LITERAL)
    ax.set_ylabel("−log₁₀ p" if contrast.has_pvalues else "W (ratios that differ)")
    if not contrast.has_pvalues:
        ax.yaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
