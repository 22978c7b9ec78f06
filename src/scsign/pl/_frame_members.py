"""The members of a fixed frame: whether they move together, and their share of the library."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from scsign._counts.depth import Reads
from scsign._counts.matrices import open_table
from scsign._counts.table import Table
from scsign._data.container import matrix, modality
from scsign._data.profiles import profile_of
from scsign._data.sample_columns import sample_column
from scsign._data.storage import plain, result_keys
from scsign._data.stored import StoredFrame, StoredTest, fixed_frame, frame_of_test
from scsign._data.tested_values import tested_totals
from scsign._design.columns import is_missing
from scsign._design.design import Design
from scsign._design.kinds import VARIABLES
from scsign._infer.scores import Ratios
from scsign._infer.variance.regression import Z_95
from scsign._many import ANALYSES
from scsign._types import Container, Flags, Floats, Ints
from scsign.pl._canvas import (
    DOWN,
    GUIDE,
    LITERAL,
    MUTED,
    Target,
    caption,
    colour,
    legend,
    legend_below,
    name_rows,
    panels,
)
from scsign.pl._contrasts import symmetric
from scsign.pl._names import feature_names
from scsign.pl._samples import Grouping, draw_samples, library_sizes

_MOST_NAMES = 40
_ORIGINS = {"stable": "chosen as stable", "rionorm2": "chosen by RioNorm2"}


@dataclass(frozen=True)
class _Source:
    adata: AnnData
    frame: StoredFrame
    layer: str | None
    table: Table
    grouping: Grouping | None
    level: Floats | None
    """The stable frame's, which weighs its members. Any other frame is taken as their sum."""


def draw_members(
    data: Container, key: str, mod: str | None, groupby: str | None, label_by: str | None, ax: Target
) -> list[Axes]:
    """The three panels that `pl.reference_frame` describes."""
    source = _source(data, key, mod, groupby)
    frame, grouping = source.frame, source.grouping
    counts, members = source.table.take(features=frame.candidates).dense(), frame.members[frame.candidates]
    profile = profile_of(source.adata, source.table)
    sizes = tested_totals(source.adata, key, source.table.rows) if key in result_keys(source.adata) else None
    if sizes is None:
        sizes = library_sizes(source.adata, source.layer, source.table, profile.scale)
    shares = 100 * counts / np.where(sizes > 0, sizes, 1)[:, None]
    ratios = _log_ratios(shares, members)
    names = feature_names(source.adata, list(source.adata.var_names[frame.members]), label_by)
    named = len(names) if len(names) <= _MOST_NAMES else 0

    n_groups = 0 if grouping is None else len(grouping.names) - 1
    axes = panels(ax, 3, (4.4 + 0.1 * n_groups, max(4.2, 1.6 + 0.13 * named) + 0.1 * n_groups))
    _candidates(axes[0], shares, ratios, members, frame.method)
    if grouping is None:
        _spreads(axes[1], ratios.loc[:, members], names)
    else:
        _shifts(axes[1], *_indices(source, grouping, sizes, profile.reads), grouping, names)
    total = shares[:, members].sum(axis=1)
    everyone = Grouping(pd.Series("all samples", index=range(len(total))), ("all samples",))
    draw_samples(axes[2], total, grouping or everyone, log=np.quantile(total, 0.25) < 0.05 * total.max())
    axes[2].set_ylabel("frame's share of the library (%)")
    caption(axes[2], "Share of the library", f"median {np.median(total):.3g}%")
    return axes


def _source(data: Container, key: str, mod: str | None, groupby: str | None) -> _Source:
    adata = modality(data, mod)
    frame, grouping, level = fixed_frame(adata), None, None
    if frame is not None and key in ("sign_test", "reference_frame") and key not in result_keys(adata):
        layer = plain(adata.uns.get("reference_frame", {})).get("layer")
        table = open_table(matrix(adata, layer))
    else:
        test = StoredTest.find(data, key, mod, 0 if key in result_keys(adata) and VARIABLES in adata.uns[key] else None)
        if "reference_frame" not in ANALYSES[test.entry["method"]].plots:
            raise ValueError(f"{key!r} holds {test.entry['method']}, which has no one reference frame.")
        frame, table, grouping = frame_of_test(adata, key), test.table(), Grouping(test.exposure, test.levels)
        layer = test.params["layer"]
        level = test.frame_level() if frame.method == "stable" and not test.params["published"] else None
    if not frame.members.any():
        cause = f"{key!r} used frame={frame.method!r}, which" if frame.method in ("total", "none") else "The frame"
        raise ValueError(f"{cause} has no member features to draw. Use frame='stable', 'rionorm2' or a list.")
    if groupby is not None and (grouping is None or groupby != grouping.exposure.name):
        column = sample_column(data, mod, groupby, "groupby").iloc[table.rows]
        known = ~is_missing(column)
        if column[known].nunique() < 2:
            raise ValueError(f"groupby: {groupby!r} has nothing to compare in these samples.")
        table, grouping = table.take(samples=known), Grouping.of(column[known])
        level = None if level is None else level[known]
    return _Source(adata, frame, layer, table, grouping, level)


def _log_ratios(shares: Floats, members: Flags) -> pd.DataFrame:
    """Samples by candidates: log2 of the ratio to the other members, each of which has the same weight."""
    means = shares.mean(axis=0)
    scaled = shares / np.where(means > 0, means, 1)
    weights = np.minimum(scaled, np.maximum(np.quantile(scaled, 0.9, axis=0), 1)) * members  # no member may spike
    rest = weights.sum(axis=1, keepdims=True) - weights if members.sum() > 1 else np.ones((len(shares), 1))
    ratios = pd.DataFrame(scaled / np.where(rest > 1e-12, rest, np.nan))
    return np.log2(ratios.mask(ratios == 0, ratios[ratios > 0].min() / 2, axis=1))


def _indices(source: _Source, grouping: Grouping, sizes: Floats, reads: Reads) -> tuple[Floats, Floats]:
    """Contrasts by members: the chance of a higher ratio in the group, less 1/2, and the margin of its interval.

    These are the test's own depth-matched ranks. Fold changes would follow outliers, and zeros that are due to depth.
    """
    counts, table = source.table.take(features=source.frame.members).read(), source.table
    level = source.level if source.level is not None else counts.sum(axis=1) if counts.shape[1] > 1 else sizes
    shifts, margins = np.full((2, len(grouping.names) - 1, counts.shape[1]), np.nan)
    for code in range(1, len(grouping.names)):
        rows = np.flatnonzero(np.isin(grouping.codes, [0, code]) & (level > 0))
        in_group = grouping.codes[rows] == code
        if min(in_group.sum(), (~in_group).sum()) > 1:
            design = Design.of_levels(("reference", "group"), in_group.astype(int))
            block = table.take(samples=rows, features=source.frame.members).read()
            ranks = Ratios.matched(level[rows], reads.take(rows), design).scores(block).values
            shifts[code - 1] = ranks[:, in_group].mean(axis=1) - ranks[:, ~in_group].mean(axis=1)
            margins[code - 1] = Z_95 * ranks.std(axis=1, ddof=1) * np.sqrt(np.sum(1 / design.sizes))
    return shifts, margins


def _candidates(ax: Axes, shares: Floats, ratios: pd.DataFrame, members: Flags, method: str) -> None:
    x, y = shares.mean(axis=0), ratios.std().to_numpy()
    kinds = {"member": (members, DOWN), "other candidate": (~members, MUTED)}
    handles = {
        name: ax.scatter(x[flags], y[flags], s=22, color=shade, linewidths=0, alpha=0.85, zorder=2 + (shade == DOWN))
        for name, (flags, shade) in kinds.items()
        if flags.any()
    }
    ax.set(xscale="log" if x.max() > 10 * x.min() > 0 else "linear", ylim=(0, symmetric(y, 1.25)[1]))
    ax.set(xlabel="mean share of the library (%)", ylabel="SD of log2 ratio to the frame")
    if len(handles) > 1:
        legend(ax, list(handles.values()), list(handles), loc="upper center", ncols=2)
    note = f"{members.sum()} of {len(members)} {_ORIGINS[method]}" if method in _ORIGINS else f"{members.sum()} given"
    caption(ax, "Members among the candidates", note)


def _spreads(ax: Axes, logs: pd.DataFrame, names: list[str]) -> None:
    low, lower, upper, high = (logs - logs.median()).quantile([0.05, 0.25, 0.75, 0.95]).to_numpy()
    rows, width = np.argsort(np.argsort(upper - lower)), _line_width(names)
    ax.hlines(rows, low, high, color=DOWN, linewidth=0.6 * width, alpha=0.6)
    ax.hlines(rows, lower, upper, color=DOWN, linewidth=3 * width)
    ax.axvline(0, **GUIDE)
    against = "the rest of the frame" if len(names) > 1 else "the library"
    ax.set(xlim=symmetric(np.array([low, high]), 1.05), xlabel=f"log2 ratio to {against},\nless its median")
    _member_rows(ax, rows, names, "middle half and 90% of samples")


def _shifts(ax: Axes, shifts: Floats, margins: Floats, grouping: Grouping, names: list[str]) -> None:
    reference, *groups = grouping.names
    rows, width, handles = np.argsort(np.argsort(-np.nan_to_num(shifts).mean(axis=0))), _line_width(names), []
    for index, (chance, margin) in enumerate(zip(0.5 + shifts, margins, strict=True)):
        y, shade = rows + 0.7 * ((index + 0.5) / len(groups) - 0.5), colour(index + 1) if groups[1:] else DOWN
        ax.hlines(y, *np.clip([chance - margin, chance + margin], 0, 1), color=shade, linewidth=width, alpha=0.5)
        handles.append(ax.scatter(chance, y, s=13 * width, color=shade, linewidths=0, zorder=3))
    if groups[1:]:
        legend_below(ax, handles, groups, under=5.6)
    ax.axvline(0.5, **GUIDE)
    ax.set_xlim(0, 1)
    against, group = "frame" if len(names) > 1 else "library", "the group" if groups[1:] else groups[0]
    ax.set_xlabel(f"chance of a higher ratio to the {against}\nin {group} than in {reference}", **LITERAL)
    _member_rows(ax, rows, names, "0.5 is no change; with 95% CI")


def _line_width(names: list[str]) -> float:
    return 1.2 if len(names) <= _MOST_NAMES else 0.5


def _member_rows(ax: Axes, rows: Ints, names: list[str], note: str) -> None:
    count = len(names)
    ax.set_ylim(count - 0.4 + 0.01 * count, -0.6 - 0.01 * count)
    if count <= _MOST_NAMES:
        name_rows(ax, rows, names, fontsize="small" if count <= 25 else "x-small")
    else:
        ax.set(yticks=[], ylabel=f"{count} members, sorted")
    caption(ax, "Stability of each member", note)
