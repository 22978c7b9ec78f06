"""The loading and the missing values of a table of intensities."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from scsign._counts.blocks import SCAN_CELLS
from scsign._counts.scales import INTENSITY
from scsign._counts.table import Table, columns_of
from scsign._data.default_key import chosen_key
from scsign._data.stored import StoredTest
from scsign._types import Container, Floats, Ints
from scsign.pl._canvas import GUIDE, LITERAL, Target, caption, colour, drawn, legend, panels
from scsign.pl._names import clip, shorten
from scsign.pl._samples import Grouping
from scsign.pl._values import sample_loading

_MOST_NAMES, _MOST_BINS = 48, 15


def detection(data: Container, key: str | None = None, *, mod: str | None = None, ax: Target = None) -> Axes | Figure:
    """After a test of intensities: each sample's loading and missing values, and the intensities that go missing.

    The loading is what the test divided a sample by, against the average sample. Missing values are counted among the
    features that any tested sample has. The last panel shows, for each group, how the share of missing values falls
    with a feature's mean intensity. A steep fall is a detection limit, and a flat line shows gaps at random.

    Parameters
    ----------
    data
        The AnnData or MuData that was tested.
    key
        The test's `key_added`. By default the only stored result, or else ``"sign_test"``.
    mod
        The modality of a MuData.
    ax
        Where to draw: an Axes, or one for each of the three panels.

    Returns
    -------
    The Figure.

    Examples
    --------
    >>> import scsign as ss
    >>> adata = ss.datasets.example()
    >>> ss.tl.moderated_test(adata, "group", reference="ctrl", scale="intensity")
    >>> figure = ss.pl.detection(adata)
    """
    key = chosen_key(data, key, mod)
    test = StoredTest.find(data, key, mod, 0)
    if test.entry["scale"] != INTENSITY:
        raise ValueError(f"pl.detection is for intensities, and {key!r} tested {test.entry['scale']}.")
    grouping = Grouping(test.exposure.dropna(), test.levels)
    known = test.exposure.notna().to_numpy()
    table, loading = test.table().take(samples=known), np.log2(sample_loading(test)[known])
    by_sample, by_group, levels = _sightings(table, grouping.codes)

    order, names = np.argsort(grouping.codes, kind="stable"), test.adata.obs_names[test.rows[known]]
    axes = panels(ax, 3, (float(np.clip(2.5 + 0.16 * len(order), 6.4, 10)), 2.9), columns=1)
    heights = loading - loading.mean(), 100 * (1 - by_sample / len(levels))
    for each, values, quantity in zip(axes, heights, ("log2 against the average", "% of the features"), strict=False):
        each.bar(range(len(order)), values[order], color=[colour(code) for code in grouping.codes[order]], linewidth=0)
        shown = shorten(names[order].tolist(), 18) if len(order) <= _MOST_NAMES else []
        each.set_xticks(range(len(shown)), shown, rotation=90, fontsize="x-small", **LITERAL)
        each.set(ylabel=quantity, xlabel="" if shown else f"{len(order):,} samples", xlim=(-0.7, len(order) - 0.3))
    axes[0].axhline(0, **GUIDE)
    handles = [Patch(color=colour(code)) for code in range(len(grouping.names))]
    legend(axes[0], handles, [clip(name, 24) for name in grouping.names], loc="upper left", bbox_to_anchor=(1, 1))
    caption(axes[0], "Loading", "1 means twice as much as the average sample")
    caption(axes[1], "Not detected", f"among the {len(levels):,} features that were seen at all")
    _draw_curves(axes[2], levels, by_group / np.maximum(np.bincount(grouping.codes), 1)[:, None])
    return drawn(axes)


def _sightings(table: Table, codes: Ints) -> tuple[Ints, Ints, Floats]:
    """How many values each sample has. Then, of the features that have any: how many by group, and their mean."""
    by_sample, by_group, sums = np.zeros(table.shape[0], dtype=int), [], []
    for block in table.blocks(SCAN_CELLS):
        by_sample += np.bincount(block.indices, minlength=len(by_sample))
        by_group.append(np.zeros((codes.max() + 1, block.shape[1]), dtype=int))
        np.add.at(by_group[-1], (codes[block.indices], columns_of(block)), 1)
        sums.append(np.bincount(columns_of(block), np.log(block.data), block.shape[1]))
    counts = np.hstack(by_group)
    seen = counts.any(axis=0)
    return by_sample, counts[:, seen], np.exp(np.concatenate(sums)[seen] / counts.sum(axis=0)[seen])


def _draw_curves(ax: Axes, levels: Floats, prevalences: Floats) -> None:
    bins = (pd.Series(levels).rank(method="first") - 1) * np.clip(len(levels) // 20, 2, _MOST_BINS) // len(levels)
    middles = pd.Series(levels).groupby(bins).median()
    for code, own in enumerate(prevalences):
        ax.plot(middles, 100 * (1 - pd.Series(own).groupby(bins).mean()), color=colour(code), marker="o", markersize=3)
    ax.set(xscale="log", xlabel="the feature's mean intensity where it was detected", ylabel="% of the values")
    ax.set_ylim(bottom=0)
    caption(ax, "Not detected, by intensity", "a steep fall shows a detection limit")
