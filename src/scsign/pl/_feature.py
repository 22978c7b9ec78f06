"""One feature, sample by sample."""

import numpy as np
from matplotlib.axes import Axes

from scsign._counts.scales import AMOUNTS
from scsign._data.default_key import chosen_key
from scsign._design.words import exposure_name
from scsign._types import Container
from scsign.pl._canvas import LITERAL, caption, panels
from scsign.pl._names import feature_names, short_exposure
from scsign.pl._samples import Grouping, draw_samples
from scsign.pl._trajectory import draw_trajectory
from scsign.pl._values import feature_values, find_test, shown_levels, verdicts, zero_word


def feature(
    data: Container,
    feature: str,
    *,
    key: str | None = None,
    mod: str | None = None,
    group: str | float | None = None,
    relative_to: str | None = None,
    label_by: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """One feature in the samples that were tested, by group or along a continuous exposure.

    Boxes show the median and quartiles, zeros included; for a continuous exposure a line joins running means. Zeros,
    and intensities that were not detected, lie in a shaded band below the log axis.
    Grey lines join a subject's samples across groups. The values are not
    adjusted for covariates or depth. A test of an interaction is drawn as by :func:`trajectory`.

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
    group
        Show only this level, or one `contrast`, beside what it was compared with. By default, all tested levels.
        Of a screen, an exposure; by default the feature's strongest.
    relative_to
        ``"frame"``, the default after a sign or moderated test, or ``"library"`` for percentages, the default
        otherwise. ``"cpm"`` gives counts per million, normalised by the test's frame if it has one. That is the default
        for a table of genes, which is taken to be any table of counts without a taxonomy that has at least 2,000
        features or comes from :func:`scsign.pp.pseudobulk`. Values that were tested with ``frame="none"`` are by
        default shown as they are.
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
    >>> ss.tl.sign_test(adata, "group", reference="ctrl")
    >>> ax = ss.pl.feature(adata, "t40")
    """
    key = chosen_key(data, key, mod)
    test, found = find_test(data, feature, key, mod, group)
    if test.params["interaction"] is not None:
        return draw_trajectory(test, feature, found, None, relative_to, label_by, ax)
    values, quantity = feature_values(test, feature, relative_to)
    levels, shown = shown_levels(test, found)
    shown = shown & ~np.isnan(values)
    grouping = Grouping(
        test.exposure[shown].rename(short_exposure(test.entry, exposure_name(test.entry))),
        levels,
        None if (subjects := test.subjects()) is None else subjects[shown],
    )
    title = feature_names(test.adata, [feature], label_by, 40)[0]

    height = 4.3 + 0.04 * max(map(len, grouping.names)) * (len(grouping.names) > 6)
    (ax,) = panels(ax, 1, (4.8 if levels is None else min(2.2 + 1.1 * len(levels), 12), height))
    draw_samples(ax, values[shown], grouping, log=test.entry["scale"] in AMOUNTS, zero=zero_word(test.entry))
    ax.set_ylabel(quantity, **LITERAL)
    caption(ax, title, verdicts(test, feature, found))
    return ax
