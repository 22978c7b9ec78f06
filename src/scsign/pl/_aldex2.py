"""ALDEx2's MA and MW plots."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scsign._types import Container
from scsign.pl._canvas import GUIDE, LITERAL, Target, drawn, panels
from scsign.pl._contrasts import Contrast, check_labels, contrasts, label_features, scatter_features, symmetric

_X_LABELS = {
    "rab_all": "median log2 abundance, relative to the denominator",
    "diff_win": "median log2 difference within groups",
}


def effect(
    data: Container,
    key: str = "aldex2",
    *,
    mod: str | Sequence[str] | None = None,
    group: str | float | None = None,
    labels: int | Sequence[str] = 10,
    label_by: str | None = None,
    ax: Target = None,
) -> Axes | Figure:
    """ALDEx2's effect (MW) plot: the difference between groups (`diff_btw`) against that within them (`diff_win`).

    Beyond the dashed lines the first exceeds the second, which is an effect size of about 1 or more.

    Parameters
    ----------
    data
        The AnnData or MuData that was tested.
    key
        The `key_added` of :func:`scsign.tl.aldex2`.
    mod
        The modality of a MuData, or several. By default, all that hold `key`.
    group
        The level whose contrasts are drawn, or one `contrast`. By default, each gets a panel.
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
    >>> ss.tl.aldex2(adata, "group", reference="ctrl", groups=["high"])
    >>> ax = ss.pl.effect(adata)
    """
    found = contrasts(data, key, mod, group)
    for contrast in found:
        if "diff_win" not in contrast.results:
            raise ValueError(
                f"This plot needs the 'diff_win' that tl.aldex2 gives for groups, which the {contrast.entry['method']} "
                f"under {key!r} lacks. Use pl.ma, pl.volcano or pl.forest."
            )
    return draw_differences("diff_win", found, labels, label_by, ax)


def draw_differences(
    column: str, found: list[Contrast], labels: int | Sequence[str], label_by: str | None, target: Target
) -> Axes | Figure:
    """The difference between groups against this column."""
    wanted = check_labels(found, labels)
    axes = panels(target, len(found), (5.4, 4.6))
    for ax, contrast in zip(axes, found, strict=True):
        x, y = contrast.results[column].to_numpy(), contrast.results["diff_btw"].to_numpy()
        scatter_features(ax, contrast, x, y)
        ax.axhline(0, **GUIDE)
        ax.margins(x=0.08)
        if column == "diff_win":
            ax.set_xlim(0, symmetric(x, 1.08)[1])
            for slope in (1, -1):
                ax.axline((0, 0), slope=slope, linestyle="--", **GUIDE)
        ax.set(xlim=ax.get_xlim(), ylim=symmetric(y), xlabel=_X_LABELS[column])
        ax.set_ylabel(contrast.effect_label("median log2 difference between groups"), **LITERAL)
        label_features(ax, contrast, x, y, wanted, label_by)
    return drawn(axes)
