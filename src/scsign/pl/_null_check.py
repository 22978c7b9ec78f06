"""What a test finds under permuted labels."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from scsign._data.default_key import chosen_key
from scsign._design.words import is_screen
from scsign._types import Container
from scsign.pl._canvas import MUTED, UP, Target, caption, drawn, legend, panels
from scsign.pl._contrasts import Contrast, contrasts

_MOST_BARS = 40


def null_check(
    data: Container,
    key: str | None = None,
    *,
    mod: str | Sequence[str] | None = None,
    group: str | float | None = None,
    ax: Target = None,
) -> Axes | Figure:
    """The number of hits under permuted labels, and their p-values, beside those of the real labels.

    About `alpha` of the permutations, or fewer, should have any hit, and their p-values should not pile up near
    zero. ANCOM has no p-values, and gets only the first panel.

    Parameters
    ----------
    data
        An AnnData or MuData, after :func:`scsign.tl.null_check`.
    key
        The test's `key_added`. By default the only stored result, or else ``"sign_test"``.
    mod
        The modality of a MuData, or several. By default, all that were checked.
    group
        The level whose contrasts are drawn, or one `contrast`. By default, each gets a row of panels. A screen has
        one row for all its exposures.
    ax
        Where to draw: one Axes for each panel, or one to divide.

    Returns
    -------
    The Figure, or the Axes if there is only one panel.

    Examples
    --------
    >>> import scsign as ss
    >>> adata = ss.datasets.example()
    >>> ss.tl.sign_test(adata, "group", reference="ctrl", groups=["high"])
    >>> ss.tl.null_check(adata, n_permutations=10)
    >>> figure = ss.pl.null_check(adata)
    """
    key = chosen_key(data, key, mod)
    found = [contrast for contrast in contrasts(data, key, mod, group) if "null_check" in contrast.entry]
    if not found:
        raise KeyError(f"{key!r} has no null check, or was run again since. Call tl.null_check(data, {key!r}) first.")
    # A screen's pairs are all one family.
    found = [own for own in found if not is_screen(own.entry)] + list(
        {own.mod: replace(own, index=0) for own in found if is_screen(own.entry)}.values()
    )
    drawings = [
        (draw, contrast) for contrast in found for draw in ([_hits, _pvalues] if contrast.has_pvalues else [_hits])
    ]
    axes = panels(ax, len(drawings), (4.8, 3.9), columns=2)
    for each, (draw, contrast) in zip(axes, drawings, strict=True):
        draw(each, contrast, contrast.entry["null_check"])
    return drawn(axes)


def _hits(ax: Axes, contrast: Contrast, check: dict[str, Any]) -> None:
    hits, observed = np.array(check["hits"])[:, contrast.index], check["observed_hits"][contrast.index]
    reach = max(hits.max(), observed, 5)
    step = -(-reach // _MOST_BARS)
    # Runs without a hit keep a bar to themselves, however wide the others are.
    heights = np.bincount(-(-hits // step))
    centres = np.arange(len(heights)) * step - (step - 1) / 2
    centres[0] = min(0, 1 - step) / 4
    bars = ax.bar(centres, heights, width=np.where(centres > 0, 0.85 * step, 0.85 * (step + 1) / 2), color=MUTED)
    line = ax.axvline(observed, ymax=0.85, color=UP, linewidth=2)
    legend(ax, [bars, line], ["permuted labels", f"real labels ({observed:,})"], loc="upper center", ncols=2)
    ax.set(xlabel="hits in a run", ylabel="permutations", xlim=(centres[0] - 0.8 * step, 1.04 * reach + step / 2))
    ax.set_ylim(0, 1.2 * heights.max())
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    expected = f"the level allows about {contrast.entry['params']['alpha'] * len(hits):g}"
    title = ": ".join(filter(None, [contrast.mod, "all exposures"])) if is_screen(contrast.entry) else contrast.title
    caption(ax, title, f"{(hits > 0).sum()} of {len(hits)} permutations had a hit; {expected}")


def _pvalues(ax: Axes, contrast: Contrast, check: dict[str, Any]) -> None:
    permuted, observed = (np.array(check[name][contrast.index]) for name in ("pvalue_histogram", "observed_histogram"))
    permuted, observed = (counts * len(counts) / max(counts.sum(), 1) for counts in (permuted, observed))
    edges = np.linspace(0, 1, len(permuted) + 1)
    handles = [
        ax.stairs(permuted, edges, fill=True, color=MUTED),
        ax.stairs(observed, edges, color=UP, linewidth=1.5, baseline=None),
        ax.axhline(1, linestyle="--", color="black", linewidth=0.7),
    ]
    legend(ax, handles, ["permuted labels", "real labels", "uniform"], loc="upper center", ncols=3, columnspacing=1)
    ax.set(xlabel="p-value", ylabel="density", xlim=(0, 1), ylim=(0, 1.2 * max(permuted.max(), observed.max(), 1)))
    caption(ax, "P-values", textwrap.fill(f"permuted {check['scheme']}", 60, max_lines=2, placeholder="…"))
