"""Effect against evidence."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from scsign._types import Container
from scsign.pl._canvas import GUIDE, LITERAL, Target, drawn, panels
from scsign.pl._contrasts import Contrast, check_labels, contrasts, label_features, scatter_features, symmetric


def volcano(
    data: Container,
    key: str = "sign_test",
    *,
    mod: str | Sequence[str] | None = None,
    group: str | float | None = None,
    labels: int | Sequence[str] = 10,
    label_by: str | None = None,
    ax: Target = None,
) -> Axes | Figure:
    """Each tested feature's effect against its p-value, or against W for ANCOM.

    The effect is `log2fc`, or `estimate` for a test that gives no fold change. Hits are coloured by their direction,
    and a dashed line parts them from the rest. A p-value of 0 is a triangle above all other points.

    Parameters
    ----------
    data
        The AnnData or MuData that was tested.
    key
        The test's `key_added`.
    mod
        The modality of a MuData, or several. By default, all that hold `key`.
    group
        The level whose contrasts are drawn, or one `contrast`. By default, each gets a panel. Of a screen, an
        exposure; by default the four with the most hits.
    labels
        How many hits to name, those with the largest sure change first, or a list of features. A label that finds no
        room is left out.
    label_by
        A `var` column to name features by, such as ``"genus"``.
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
    found = contrasts(data, key, mod, group)
    wanted = check_labels(found, labels)
    axes = panels(ax, len(found), (5.2, 4.6))
    for each, contrast in zip(axes, found, strict=True):
        _draw(each, contrast, wanted, label_by)
    return drawn(axes)


def _draw(ax: Axes, contrast: Contrast, labels: int | list[str], label_by: str | None) -> None:
    results = contrast.results
    x, hit = results[contrast.effect_columns[0]].to_numpy(), results["significant"].to_numpy()
    zero = (results["pvalue"] == 0).to_numpy()
    if not contrast.has_pvalues:
        y, threshold = results["statistic"].to_numpy(), contrast.entry["cutoff"][contrast.index]
        ax.set_ylabel("W (ratios that differ)")
        ax.yaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    else:
        y = -np.log10(np.where(zero, 1, results["pvalue"]))
        y[zero] = 1.1 * y.max(initial=3)
        # Averaged or declared q-values need not follow the p-values, and then no line parts the hits.
        weakest, strongest = y[hit].min(initial=np.inf), y[~hit].max(initial=0)
        threshold = (weakest + strongest) / 2 if strongest < weakest < np.inf else None
        ax.set_ylabel("−log₁₀ p")
    scatter_features(ax, contrast, x, y, off_scale=zero)
    ax.axvline(0, **GUIDE)
    if threshold is not None:
        ax.axhline(threshold, linestyle="--", **GUIDE)
    top = max(y.max(initial=2), threshold or 0)
    crowded = np.sum(y[hit] > 0.95 * top) > 4  # hits that tie at the top need room above them for their labels
    ax.set(xlim=symmetric(x, 1.45 if crowded else 1.2), ylim=(-0.03 * top, (1.35 if crowded else 1.12) * top))
    if not contrast.directed:
        ax.set_xlim(left=0)
    ax.set_xlabel(contrast.effect_label(), **LITERAL)
    label_features(ax, contrast, x, y, labels, label_by)
