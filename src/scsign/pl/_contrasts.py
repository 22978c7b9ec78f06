"""The contrasts of a stored test, one for each panel, and the scatter that several plots make of one."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from scsign._counts.scales import INTENSITY
from scsign._data.container import modality
from scsign._data.ranking import by_evidence, by_hits
from scsign._data.storage import holder
from scsign._data.stored import tested_modalities
from scsign._data.tables import checked_entry, cohort_results, contrast_results, load_stack, untested_contrasts
from scsign._design.columns import label
from scsign._design.kinds import CONTRASTS, CURVE, NUMBER, REST, TREND, VARIABLES
from scsign._design.words import (
    as_single,
    chosen_contrast,
    contrast_name,
    effect_units,
    has_several_columns,
    is_directed,
    is_screen,
    tested_columns,
)
from scsign._infer.result import FOLD_CHANGES
from scsign._many import ANALYSES
from scsign._messages import listing
from scsign._types import Container, Flags, Floats, Modalities, as_list
from scsign.pl._canvas import DOWN, MANY_POINTS, MUTED, UP, caption
from scsign.pl._labels import PointLabels
from scsign.pl._names import WIDTH, clip, exposure_names, feature_names, short_exposure, shorten

_LEVEL_WIDTH = 32
_MOST_EXPOSURES = 4


@dataclass(frozen=True)
class Contrast:
    """`results` holds the tested features, strongest first. `mod` is set if the plot shows several modalities."""

    adata: AnnData
    mod: str | None
    entry: dict[str, Any]
    index: int
    results: pd.DataFrame

    @property
    def title(self) -> str:
        return self.comparison if self.mod is None else f"{clip(self.mod, _LEVEL_WIDTH)}: {self.comparison}"

    @property
    def comparison(self) -> str:
        entry, name = self.entry, self._exposure(WIDTH)
        title = {CURVE: f"curve over {name}", NUMBER: name, TREND: f"trend over {name}"}.get(entry["design"])
        if (chosen := chosen_contrast(entry, self.index)) and not chosen.is_plain:
            title = clip(chosen.name, WIDTH)
        column = f"{name}: " * (has_several_columns(entry) and not self._levels()[0].startswith(clip(name, 14)))
        return ", ".join(filter(None, [title or column + " vs ".join(self._levels()), self._change()]))

    @property
    def column(self) -> str:
        return str(self.entry["params"]["groupby"])

    @property
    def levels(self) -> list[str]:
        """Those that it compares."""
        chosen = chosen_contrast(self.entry, self.index)
        return list(chosen.weights) if chosen else [self.entry[side][self.index] for side in ("references", "groups")]

    @property
    def directed(self) -> bool:
        return is_directed(self.entry)

    @property
    def has_pvalues(self) -> bool:
        """Without them, the statistic is W and the entry holds its cutoff."""
        return ANALYSES[self.entry["method"]].has_pvalues

    @property
    def rule(self) -> str:
        """What makes a hit."""
        if not self.has_pvalues:
            return f"W ≥ {np.ceil(self.entry['cutoff'][self.index]):.0f}"
        return f"q < {self.entry['params']['alpha']:g}"

    @property
    def outcome(self) -> str:
        """How many hits there are, and by what rule."""
        hits, tested = self.results["significant"].sum(), ANALYSES[self.entry["method"]].tested
        return f"{f'{hits:,}' if hits else 'none'} of {len(self.results):,} {tested} at {self.rule}"

    @property
    def effect_columns(self) -> list[str]:
        """What plots show, with its bounds: the fold change if there is one."""
        return list(FOLD_CHANGES) if self.results["log2fc"].notna().any() else ["estimate", "ci_low", "ci_high"]

    @property
    def effect_name(self) -> str:
        return "log2 fold change" if self.effect_columns[0] == "log2fc" else self.entry["effect"]

    @property
    def unit(self) -> str:
        """Panels that agree in it share the effect's axis."""
        return self.effect_name + self.per

    def effect_label(self, quantity: str | None = None) -> str:
        """An axis label with the direction in words, for the effect or for another `quantity`."""
        if not self.directed:
            return f"{self.effect_name} from the curve's trough to its peak"
        crossed = self.entry["params"]["interaction"] is not None
        quantity, (lower, higher) = (
            quantity or f"{'difference in ' * crossed}{self.effect_name}{self.per}",
            self.directions,
        )
        gap = "\n" if len(lower + higher) > 44 else " " * 6
        return f"{textwrap.fill(quantity, 60)}\n← {lower}{gap}{higher} →"

    @property
    def per(self) -> str:
        """The units of an effect that is a slope, with a space before."""
        return "".join(f" {clip(short_exposure(self.entry, unit), 60)}" for unit in effect_units(self.entry))

    @property
    def directions(self) -> tuple[str, str]:
        """What a negative effect means, and a positive one."""
        name, crossed = self._exposure(_LEVEL_WIDTH), self.entry["params"]["interaction"]
        if self.entry["continuous"] and not crossed:
            return f"falls with {name}", f"rises with {name}"
        group, reference = self._levels()
        words = "more rise in" if crossed else "higher in"
        return f"{words} {reference}", f"{words} {group}"

    def cohorts(self, key: str) -> pd.DataFrame:
        """Of a meta-analysis: every feature's results in each cohort."""
        return cohort_results(self.adata, key, self.entry, self.index)

    def _exposure(self, width: int) -> str:
        return exposure_names(self.entry, [self.column], width)[0]

    def _levels(self) -> tuple[str, str]:
        entry, known = self.entry, self.entry["levels"] or self.levels
        names = dict(zip(known, level_names(self.column, known), strict=True))
        if chosen := chosen_contrast(entry, self.index):
            group, reference = (clip(" + ".join(map(names.__getitem__, chosen.side(sign))), WIDTH) for sign in (1, -1))
            return group, reference
        return names[entry["groups"][self.index]], names.get(entry["references"][self.index], REST)

    def _change(self) -> str:
        name, visits = self.entry["params"]["interaction"], self.entry["visits"]
        if name is None or visits is None:
            return f"slope over {clip(name, _LEVEL_WIDTH)}" if name else ""
        first, later = shorten([visits[0], self.entry["followed_to"][self.index]], _LEVEL_WIDTH)
        return f"{clip(name, 14)} {first} to {later}"


def is_bare(level: str) -> bool:
    """Levels such as 0 and 1, or yes and no, mean nothing without their column."""
    return level.lower() in ("true", "false", "yes", "no") or level.lstrip("-").replace(".", "", 1).isdigit()


def level_names(groupby: str, levels: Sequence[str]) -> list[str]:
    """Short names, with their column if all are bare."""
    bare = all(map(is_bare, levels))
    return [f"{clip(groupby, 14)} {name}" if bare else name for name in shorten(levels, _LEVEL_WIDTH)]


def contrasts(data: Container, key: str, mod: Modalities, group: object, feature: str | None = None) -> list[Contrast]:
    """The contrasts of a `group`, or the one of that name, or else all; by default in every tested modality.

    Of several tested columns, `group` may name one. A screen's default is the few with the most hits, or the best for
    `feature`.
    """
    known: list[str] = []
    names, found = tested_modalities(data, key, mod), []
    for name in names:
        adata = holder(modality(data, name), key)
        entry = checked_entry(adata, key)
        if "samples" in entry:
            raise ValueError(f"{key!r} is a test of the whole community. Draw it with pl.ordination or pl.diversity.")
        handles = tested_columns(entry) or entry["groups"]
        known += (
            [contrast_name(entry, index) for index in range(len(handles))] if entry["design"] == CONTRASTS else handles
        )
        chosen = [
            index
            for index, level in enumerate(entry["groups"])
            if group is None or label(group) in (level, handles[index], contrast_name(entry, index))
        ]
        if is_screen(entry) and group is None:
            chosen = _strongest(adata, key, entry, feature)
        if not chosen:
            continue
        results = contrast_results(adata, key, entry, chosen)
        for block, index in enumerate(chosen):
            ranked = by_evidence(results.iloc[block * adata.n_vars : (block + 1) * adata.n_vars])
            found.append(Contrast(adata, name if len(names) > 1 else None, as_single(entry, index), index, ranked))
    if not found:
        if any(label(group) in own.values() for own in untested_contrasts(adata, key)):
            raise ValueError(f"group={group!r} has too few samples and was not tested, so there is nothing to draw.")
        kind = "exposures" if is_screen(entry) else VARIABLES if VARIABLES in entry else "groups"
        raise ValueError(f"group={group!r} is not among the {kind} of {key!r}: {listing(dict.fromkeys(known), 20)}.")
    return found


def _strongest(adata: AnnData, key: str, entry: dict[str, Any], feature: str | None) -> list[int]:
    stack = load_stack(adata, key, entry)
    if feature is None:
        return by_hits(stack["significant"].T, stack["pvalue"].T)[:_MOST_EXPOSURES].tolist()
    return [int(np.nan_to_num(stack["pvalue"][adata.var_names.get_loc(feature)], nan=2).argmin())]


def check_features(found: Sequence[Contrast], features: Sequence[str], argument: str) -> list[str]:
    """Refuse names that no panel knows."""
    names = list(dict.fromkeys(as_list(features)))
    if unknown := [name for name in names if not any(name in each.adata.var_names for each in found)]:
        examples = listing(found[0].adata.var_names, 3)
        raise KeyError(f"{argument}: {listing(unknown)} not found in var_names, which begin {examples}.")
    return names


def check_labels(found: Sequence[Contrast], labels: int | Sequence[str]) -> int | list[str]:
    """A number of hits, or the features to label."""
    if not isinstance(labels, Integral):
        return check_features(found, labels, "labels")  # type: ignore[arg-type]
    if labels < 0:
        raise ValueError(f"labels is a number of hits or a list of features, not {labels!r}.")
    return int(labels)


def scatter_features(
    ax: Axes,
    contrast: Contrast,
    x: Floats,
    y: Floats,
    *,
    off_scale: Flags | None = None,
    shades: np.ndarray | None = None,
) -> None:
    """One point a feature, with the hits in their `shades`, or else coloured by their direction."""
    hit, up = contrast.results["significant"].to_numpy(), contrast.results["estimate"].to_numpy() > 0
    off_scale = np.zeros(len(x), dtype=bool) if off_scale is None else off_scale
    size = float(np.interp(np.log10(max(len(x), 1)), [2, 5], [20, 3]))
    bounds = contrast.results[["log2fc_low", "log2fc_high"]].to_numpy(dtype=float)
    lacking = np.isinf(bounds).any(axis=1) & (contrast.entry["scale"] == INTENSITY)
    shades = np.where(up, UP, DOWN) if shades is None else shades
    # The rarest colour comes last, so that it is not buried.
    layers = [(hit & (shades == shade), shade, size + 5) for shade, _ in Counter(shades[hit].tolist()).most_common()]
    for flags, colour, area in [(~hit, MUTED, size), *layers]:
        solid, hollow = {"color": colour, "linewidths": 0}, {"color": "none", "edgecolors": colour, "linewidths": 0.8}
        kinds = [(~off_scale & ~lacking, "o", solid), (off_scale, "^", solid), (~off_scale & lacking, "o", hollow)]
        for kind, marker, look in kinds:
            if (shown := flags & kind).any():
                style: dict[str, Any] = {"alpha": 0.85, "rasterized": shown.sum() > MANY_POINTS, **look}
                ax.scatter(x[shown], y[shown], s=area, marker=marker, **style)
    notes = "; ▲ p = 0, off the scale" * bool(off_scale.any()) + "\n○ not detected on one side" * bool(lacking.any())
    caption(ax, contrast.title, contrast.outcome + notes)


def label_features(
    ax: Axes, contrast: Contrast, x: Floats, y: Floats, labels: int | list[str], label_by: str | None
) -> None:
    """Name the strongest hits, or the given features. The limits must be set by now."""
    features, hit = contrast.results["feature"], contrast.results["significant"].to_numpy()
    points = np.column_stack([x, y])
    finite = np.isfinite(points).all(axis=1)
    if isinstance(labels, int):
        chosen = np.flatnonzero(hit & finite)[:labels]
    else:
        chosen = np.flatnonzero(features.isin(labels) & finite)
    names = feature_names(contrast.adata, features.iloc[chosen].tolist(), label_by)
    if names:
        PointLabels(ax, points[chosen], names, points[finite], np.where(hit, 3.0, 1.0)[finite])


def symmetric(values: Floats, room: float = 1.15) -> tuple[float, float]:
    """Limits with zero in the middle, where the words for the two directions part."""
    reach = room * (np.abs(values[np.isfinite(values)]).max(initial=0) or 1)
    return -reach, reach


def in_same_unit(contrast: Contrast, found: Sequence[Contrast], effects: Sequence[Floats]) -> Floats:
    """The effects of all panels that share their axis with this one."""
    return np.concatenate([own for other, own in zip(found, effects, strict=True) if other.unit == contrast.unit])


def evidence(result: pd.Series) -> str:
    """A tested feature's q-value, or its W."""
    return f"W = {result['statistic']:.0f}" if np.isnan(result["qvalue"]) else f"q = {result['qvalue']:.2g}"
