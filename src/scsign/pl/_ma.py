"""Effect against abundance."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scsign._counts.scales import AMOUNTS
from scsign._data.default_key import chosen_key
from scsign._types import Container, Floats
from scsign.pl._aldex2 import draw_differences
from scsign.pl._canvas import GUIDE, LITERAL, Target, drawn, panels
from scsign.pl._contrasts import (
    Contrast,
    check_labels,
    contrasts,
    in_same_unit,
    label_features,
    scatter_features,
    symmetric,
)
from scsign.pl._values import holds_genes, plain_quantity, share_unit

_SHRUNK = "log2fc_shrunk"


def ma(
    data: Container,
    key: str | None = None,
    *,
    mod: str | Sequence[str] | None = None,
    group: str | float | None = None,
    shrunk: bool = False,
    labels: int | Sequence[str] = 10,
    label_by: str | None = None,
    ax: Target = None,
) -> Axes | Figure:
    """The MA plot: each tested feature's effect against its mean abundance in the compared samples.

    The effect is `log2fc`, or `estimate` for a test that gives no fold change. Hits are coloured by their direction.
    The abundance is the mean share of the library, in percent or, for a table of genes, in counts per million (see
    :func:`feature`). With ``frame="none"`` it is the mean value.

    For groups that :func:`scsign.tl.aldex2` compared, this is ALDEx2's own MA plot, of `diff_btw` against `rab_all`.

    Parameters
    ----------
    data
        The AnnData or MuData that was tested.
    key
        The test's `key_added`. By default the only stored result, or else ``"aldex2"``, or else ``"sign_test"``.
    mod
        The modality of a MuData, or several. By default, all that hold `key`.
    group
        The level whose contrasts are drawn, or one `contrast`. By default, each gets a panel. Of a screen, an
        exposure; by default the four with the most hits.
    shrunk
        Draw `log2fc_shrunk`, the posterior mean, which pulls uncertain fold changes toward zero.
    labels
        How many of the strongest hits to name, or a list of features.
    label_by
        A `var` column to name features by.
    ax
        Where to draw: an Axes, or one for each panel.

    Returns
    -------
    The Axes, or the Figure if there are several panels.

    Examples
    --------
    >>> import scsign as ss
    >>> adata = ss.datasets.example()
    >>> ss.tl.moderated_test(adata, "group", reference="ctrl", groups=["high"])
    >>> ax = ss.pl.ma(adata)
    """
    key = chosen_key(data, key, mod, ("aldex2", "sign_test"))
    found = contrasts(data, key, mod, group)
    if not shrunk and all("rab_all" in contrast.results for contrast in found):
        return draw_differences("rab_all", found, labels, label_by, ax)
    wanted = check_labels(found, labels)
    effects = [_effects(contrast, key, shrunk=shrunk) for contrast in found]
    means = [_means(contrast, key) for contrast in found]
    axes = panels(ax, len(found), (5.4, 4.6))
    for each, contrast, (x, quantity), y in zip(axes, found, means, effects, strict=True):
        if contrast.entry["scale"] in AMOUNTS and len(x) and x.min() > 0 and x.max() > 10 * x.min():
            each.set_xscale("log")
        scatter_features(each, contrast, x, y)
        each.axhline(0, **GUIDE)
        each.margins(x=0.08)
        low, high = symmetric(in_same_unit(contrast, found, effects), 1.2)
        each.set(xlim=each.get_xlim(), ylim=(low if contrast.directed else 0, high), xlabel=f"mean {quantity}")
        each.set_ylabel("shrunken " * bool(shrunk) + contrast.effect_label(), **LITERAL)
        label_features(each, contrast, x, y, wanted, label_by)
    return drawn(axes)


def _effects(contrast: Contrast, key: str, *, shrunk: bool) -> Floats:
    effects = contrast.results.reindex(columns=[_SHRUNK if shrunk else contrast.effect_columns[0]]).iloc[:, 0]
    if shrunk and len(effects) and effects.isna().all():
        raise ValueError(
            f"shrunk=True draws the column {_SHRUNK!r}, which {key!r} lacks. A test gives it with its fold changes, "
            "unless it ran with published=True. Run the test again, or leave shrunk out."
        )
    return effects.to_numpy(dtype=float)


def _means(contrast: Contrast, key: str) -> tuple[Floats, str]:
    """Over both sides, and what they are means of."""
    entry, results = contrast.entry, contrast.results
    means = results[["mean_share_group", "mean_share_reference"]].to_numpy(dtype=float)
    sizes = results[["n_group", "n_reference"]].to_numpy(dtype=float) * ~np.isnan(means)
    if len(results) and not np.nansum(sizes):
        raise ValueError(f"{key!r} was saved without mean abundances. Run the test again, or use pl.volcano.")
    if entry["params"].get("frame") == "none":
        factor, quantity = 1.0, plain_quantity(entry)
    else:
        factor, quantity = share_unit(entry, per_million=holds_genes(contrast.adata, entry))
    return factor * np.nansum(means * sizes, axis=1) / sizes.sum(axis=1), quantity
