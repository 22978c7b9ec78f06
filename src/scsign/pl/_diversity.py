"""Diversity by group."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scsign._many.community import DISPERSION, RICHNESS, SHANNON
from scsign._messages import check_choice
from scsign._types import Container, as_list
from scsign.pl._canvas import Target, caption, drawn, panels
from scsign.pl._community import Community
from scsign.pl._samples import Grouping, draw_samples

_WORDS = {
    RICHNESS: ("Richness", "features expected in {:,} reads"),
    SHANNON: ("Shannon diversity", "Shannon's index at {:,} reads"),
    DISPERSION: ("Dispersion", "distance to the group's centroid"),
}


def diversity(
    data: Container,
    key: str | None = None,
    *,
    mod: str | None = None,
    measures: str | Sequence[str] = (RICHNESS, SHANNON),
    ax: Target = None,
) -> Axes | Figure:
    """Each sample's richness and Shannon's index, by group or along a number, after :func:`scsign.tl.community_test`.

    Boxes show the median and quartiles, and grey lines join a subject's samples. The values are not adjusted for
    covariates, but the p-values above them are.

    Parameters
    ----------
    data
        The AnnData or MuData that was tested.
    key
        The test's `key_added`, if several tests of the community are stored.
    mod
        The modality of a MuData.
    measures
        One or several of ``"richness"``, ``"shannon"`` and ``"dispersion"``. Each gets a panel.
    ax
        Where to draw: an Axes, or one for each panel.

    Returns
    -------
    The Axes, or the Figure if there are several panels.

    Examples
    --------
    >>> import scsign as ss
    >>> adata = ss.datasets.example()
    >>> ss.tl.community_test(adata, "group", reference="ctrl")
    >>> figure = ss.pl.diversity(adata)
    """
    for name in as_list(measures) or [""]:
        check_choice("measures", name, _WORDS)
    test, names = Community.find(data, key, mod), as_list(measures)
    whole = test.grouping
    width = 4.4 if whole.levels is None else min(max(1.2 + 0.9 * len(whole.levels), 3.6), 10)
    axes = panels(ax, len(names), (width, 4.3), columns=3 if width < 6 else 1)
    for each, name in zip(axes, names, strict=True):
        known = test.samples[name].notna()
        subjects = None if whole.subjects is None else whole.subjects[known]
        grouping = Grouping(whole.exposure[known], whole.levels, subjects)
        draw_samples(each, test.samples[name][known].to_numpy(), grouping, log=False, zero="")
        title, quantity = _WORDS[name]
        if name == SHANNON and not test.entry["reads_known"]:
            quantity = "Shannon's index"
        each.set_ylabel(quantity.format(test.entry["depth"]))
        caption(each, title, test.verdicts(name))
    return drawn(axes)
