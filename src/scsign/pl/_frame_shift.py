"""The shift between the groups: what suggests it, how sure it is, and what hangs on it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from scsign._counts.scales import INTENSITY
from scsign._design.words import step_of
from scsign._types import Floats
from scsign.pl._canvas import DOWN, INK, LITERAL, UP, Target, caption, colour, legend, legend_below, name_rows, panels
from scsign.pl._contrasts import Contrast
from scsign.pl._names import feature_names
from scsign.pl._ticks import round_ticks

_MOST_NAMES = 20
_LN2 = np.log(2)
_BESIDE = {"loc": "upper left", "bbox_to_anchor": (1, 1)}


@dataclass(frozen=True)
class _Shift:
    """One contrast's record. Shifts are in log2 units, like the fold changes of the other plots."""

    contrast: Contrast
    shade: str

    def stored(self, name: str) -> Floats:
        return np.array(self.contrast.entry["shift"][name][self.contrast.index], dtype=float)

    def log2(self, name: str) -> Floats:
        return self.stored(name) / _LN2

    @property
    def candidates(self) -> pd.DataFrame:
        results = self.contrast.results.set_index("feature")
        return results[results.index.isin(self.contrast.entry["frame"]["candidates"])]

    @property
    def own(self) -> pd.Series:
        """The shift at which each candidate would be unchanged."""
        return self.candidates["log2fc"] * step_of(self.contrast.entry, self.contrast.index) + self.log2("median")


def draw_shift(found: list[Contrast], label_by: str | None, target: Target) -> list[Axes]:
    """The three panels that `pl.reference_frame` describes."""
    shifts = [_Shift(contrast, colour(contrast.index + 1) if found[1:] else INK) for contrast in found]
    own = pd.DataFrame({index: shift.own for index, shift in enumerate(shifts)}).dropna(how="all")
    sd = found[0].entry["params"]["shift_sd"]
    marks = np.hstack([[shift.log2(name) for name in ("low", "high", "rival")] for shift in shifts])
    marks = np.hstack([marks, own.quantile([0.02, 0.98]).to_numpy().ravel(), np.array([-2.5, 2.5]) * min(sd, 4) / _LN2])
    limits = np.array([np.nanmin(marks), np.nanmax(marks)])
    limits += np.array([-0.06, 0.06]) * np.ptp(limits)

    axes = panels(target, 2 if own.empty else 3, (7.2, 2.7 + 0.08 * len(found[1:])), columns=1)
    if len(own) > _MOST_NAMES:
        _histogram(axes[0], len(own), shifts, limits)
    elif not own.empty:
        _named_candidates(axes[0], own.clip(*limits), shifts, label_by)
    _beliefs(axes[-2], shifts, sd, limits)
    _tallies(axes[-1], shifts)
    faint = 0.1 / len(shifts) ** 0.5
    for ax in axes:
        ax.set_xlim(*limits)
        round_ticks(ax)
        for shift in shifts:
            ax.axvspan(float(shift.log2("low")), float(shift.log2("high")), color=shift.shade, alpha=faint, linewidth=0)
            if np.isfinite(rival := float(shift.log2("rival"))):
                ax.axvline(rival, color=shift.shade, linestyle=":", linewidth=1.2)
    scope = "for each contrast" if found[1:] else found[0].title
    steps = {step_of(own.entry, own.index) for own in found}
    if steps != {1}:
        scope += (
            f"; for {steps.pop():.3g} of its units" if len(steps) == 1 else "; for two standard deviations of a number"
        )
    whole = "total intensity" if found[0].entry["scale"] == INTENSITY else "library"
    axes[-1].set_xlabel(f"shift: log2 change in the unchanged features' share of the {whole}\n{scope}", **LITERAL)
    return axes


def _histogram(ax: Axes, count: int, shifts: list[_Shift], limits: Floats) -> None:
    edges = np.linspace(limits[0], limits[1], int(np.clip(3 * np.sqrt(count), 20, 100)))
    if shifts[1:]:
        for shift in shifts:
            ax.stairs(np.histogram(shift.own, edges)[0], edges, color=shift.shade, linewidth=1.3)
    else:
        own = shifts[0].own
        bounded = np.isfinite(shifts[0].candidates[["log2fc_low", "log2fc_high"]]).all(axis=1)
        layers = {"open on one side": (own, "#D8D8D8"), "bounded": (own[bounded], "#808080")}
        handles = [ax.stairs(np.histogram(x, edges)[0], edges, fill=True, color=shade) for x, shade in layers.values()]
        if not bounded.all():
            legend(ax, handles, list(layers), **_BESIDE)
    ax.set_ylabel("candidates")
    ax.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    caption(
        ax,
        "Where each candidate would be unchanged",
        f"{count:,} common features: the more that agree, the surer the shift",
    )


def _named_candidates(ax: Axes, own: pd.DataFrame, shifts: list[_Shift], label_by: str | None) -> None:
    own = own.loc[own.mean(axis=1).sort_values().index]
    for index, shift in enumerate(shifts):
        ax.scatter(own[index], range(len(own)), s=18, color=shift.shade, linewidths=0, clip_on=False)
    names = feature_names(shifts[0].contrast.adata, list(own.index), label_by)
    name_rows(ax, range(len(own)), names, fontsize="small" if len(own) <= 12 else "xx-small")
    ax.set_ylim(-0.7, len(own) - 0.3)
    caption(
        ax, "Where each candidate would be unchanged", f"{len(own)} features: the more that agree, the surer the shift"
    )


def _beliefs(ax: Axes, shifts: list[_Shift], sd: float, limits: Floats) -> None:
    x = np.linspace(limits[0], limits[1], 600)
    # The prior of intensities is centred on their median feature, which lies by the bulk.
    centre = shifts[0].log2("centre") if shifts[0].contrast.entry["scale"] == INTENSITY else 0
    prior = ax.plot(x, np.exp(-0.5 * ((x - centre) * _LN2 / sd) ** 2), color="#808080", linestyle="--", linewidth=1.1)
    for shift in shifts:
        edges = shift.log2("edges")
        density = shift.stored("posterior") / np.diff(edges)
        ax.plot((edges[1:] + edges[:-1]) / 2, density / density.max(), color=shift.shade, linewidth=1.6)
    posterior = Line2D([], [], color=INK, linewidth=1.6)
    legend(ax, [*prior, posterior], [f"prior (shift_sd = {sd:g})", "estimate"], **_BESIDE)
    ax.set(ylim=(0, 1.08), yticks=[], ylabel="density, scaled to its peak")
    note = "shaded: its 95% interval"
    if len(shifts) == 1:
        note += f", {shifts[0].log2('low'):+.2f} to {shifts[0].log2('high'):+.2f}"
    rivals = any(np.isfinite(shift.stored("rival")) for shift in shifts)
    caption(ax, "How sure the shift is", note + "; dotted: a rival reading" * rivals)


def _tallies(ax: Axes, shifts: list[_Shift]) -> None:
    for shift in shifts:
        handles = []
        for name, shade, style in ("n_higher", UP, "-"), ("n_lower", DOWN, "--"):
            line: dict[str, Any] = {"color": shift.shade if shifts[1:] else shade, "linestyle": style, "linewidth": 1.5}
            handles += ax.plot(shift.log2("counted_at"), shift.stored(name), **line)
    names = ["rising", "falling"] if all(own.contrast.entry["continuous"] for own in shifts) else ["higher", "lower"]
    if shifts[1:]:
        handles = [Line2D([], [], color=INK, linestyle=style) for style in ("-", "--")]
        handles += [Line2D([], [], color=shift.shade, linewidth=4) for shift in shifts]
        names += [shift.contrast.title for shift in shifts]
        legend_below(ax, handles, names, under=5.6, columns=2 if max(map(len, names)) < 36 else 1)
    else:
        legend(ax, handles, names, **_BESIDE)
    ax.set_ylim(bottom=0)
    ax.set_ylabel("features")
    ax.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    caption(ax, "What hangs on it", "features at p < 0.05, uncorrected, were that the shift")
