"""One feature, sample by sample."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from scsign._counts import scales
from scsign._counts.scales import ABUNDANCES
from scsign._data.container import modality
from scsign._data.storage import load_results
from scsign._data.stored import StoredTest, tested_modalities
from scsign._design.columns import label
from scsign._design.words import exposure_name
from scsign._infer.result import TESTED
from scsign._messages import check_choice, listing
from scsign._types import Container, Floats
from scsign.pl._canvas import LITERAL, caption, panels
from scsign.pl._contrasts import evidence
from scsign.pl._names import clip, feature_names
from scsign.pl._samples import Grouping, draw_samples, library_sizes


def feature(
    data: Container,
    feature: str,
    *,
    key: str = "sign_test",
    mod: str | None = None,
    group: str | float | None = None,
    relative_to: str | None = None,
    label_by: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """One feature in the samples that were tested, by group or along a continuous exposure.

    Boxes show the median and quartiles, zeros included; for a continuous exposure a line joins running means. Zeros
    lie in a shaded band below the log axis. Grey lines join a subject's samples across groups. The values are not
    adjusted for covariates or depth.

    Parameters
    ----------
    data
        The AnnData or MuData that was tested.
    feature
        A name in `var_names`.
    key
        The test's `key_added`.
    mod
        The modality of a MuData. By default, the one that has the feature.
    group
        Show only this level beside the reference. By default, all tested levels.
    relative_to
        ``"frame"``, the default after a sign test, or ``"library"`` for percentages, the default otherwise. Values that
        were tested with ``frame="none"`` are by default shown as they are.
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
    test = _test_of(data, feature, key, mod)
    values, quantity = _values(test, feature, relative_to)
    results = load_results(test.adata, key)
    results = results[results["feature"] == feature]
    levels, shown = test.levels, np.ones(len(values), dtype=bool)
    if group is not None:
        if levels is None or label(group) not in levels[1:]:
            raise ValueError(
                f"group={group!r} is not among the groups of {key!r}: {listing(test.entry['groups'], 20)}."
            )
        levels, results = (levels[0], label(group)), results[results["group"] == label(group)]
        shown = Grouping(test.exposure, levels).codes >= 0
    subject = test.params["subject"]
    grouping = Grouping(
        test.exposure[shown].rename(exposure_name(test.entry)),
        levels,
        None if subject is None else test.column(subject, "subject")[shown],
    )
    title = feature_names(test.adata, [feature], label_by, 40)[0]

    (ax,) = panels(ax, 1, (4.8 if levels is None else min(1.8 + 1.1 * len(levels), 12), 4.3))
    draw_samples(ax, values[shown], grouping, log=test.entry["scale"] in ABUNDANCES)
    ax.set_ylabel(quantity, **LITERAL)
    caption(ax, title, _note(results, grouping))
    return ax


def _test_of(data: Container, feature: str, key: str, mod: str | None) -> StoredTest:
    if not isinstance(feature, str):
        raise TypeError(f"feature takes one name from var_names, not a {type(feature).__name__}.")
    names = tested_modalities(data, key, mod)
    holders = [name for name in names if feature in modality(data, name).var_names]
    if not holders:
        known = [name for each in names for name in modality(data, each).var_names]
        alike = [name for name in known if feature.casefold() in name.casefold()]
        hint = f"These contain it: {listing(alike)}" if alike else f"They begin {listing(known, 3)}"
        raise KeyError(f"feature: {feature!r} is not among the tested var_names. {hint}.")
    return StoredTest.find(data, key, holders[0] if len(holders) == 1 else mod)


def _values(test: StoredTest, feature: str, relative_to: str | None) -> tuple[Floats, str]:
    if relative_to is not None:
        check_choice("relative_to", relative_to, ("frame", "library"))
    table, level = test.table(), test.frame_level()
    values = table.take(features=test.adata.var_names == feature).dense()[:, 0]
    frame = test.entry.get("frame", {}).get("method")
    if frame == "none" and relative_to is None:
        return values, "count" if test.entry["scale"] == scales.COUNTS else "value"
    if level is None and relative_to == "frame":
        raise ValueError(f"relative_to='frame' needs a sign test with a frame, and {test.key!r} is none.")
    if test.entry["scale"] not in ABUNDANCES:
        raise ValueError(f"relative_to='library' needs abundances, but the table holds {test.entry['scale']}.")
    if level is None or relative_to == "library":
        sizes = library_sizes(test.adata, test.params["layer"], table, test.entry["scale"])
        return 100 * values / np.where(sizes > 0, sizes, 1), "share of the library (%)"
    if test.params["load"] is not None:
        return values / level, f"share of the library × {clip(test.params['load'], 20)}"
    if frame == "total":
        return 100 * values / level, "share of the library (%)"
    return values / level, "abundance relative to the frame"


def _note(results: pd.DataFrame, grouping: Grouping) -> str:
    verdicts = [
        evidence(row) if row["status"] == TESTED else f"not tested ({row['status']})" for _, row in results.iterrows()
    ]
    if len(verdicts) == 1:
        return verdicts[0]
    reference, *groups = grouping.names
    if len(groups) > 4:
        return f"{results['significant'].sum()} of {len(groups)} groups differ from {reference}"
    return "\n".join(f"{group} vs {reference}: {verdict}" for group, verdict in zip(groups, verdicts, strict=True))
