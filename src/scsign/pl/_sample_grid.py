"""The cells of a heat map by sample, and the strips that say which samples they are."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Patch

from scsign._counts.scales import AMOUNTS, INTENSITY
from scsign._data.stored import tested_modalities
from scsign._design.cohorts import COHORT
from scsign._design.columns import levels_of, numbers
from scsign._design.words import exposure_name
from scsign._messages import listing
from scsign._types import Container, Flags, Floats, Ints, Modalities
from scsign.pl._canvas import INK, LETTER, LITERAL, PALETTE, legend_below
from scsign.pl._contrasts import contrasts
from scsign.pl._grid import choice_of, top_features
from scsign.pl._names import clip, feature_names, short_exposure
from scsign.pl._samples import Grouping
from scsign.pl._values import sample_divisors, shown_levels, shown_test

LINE = 0.135  # inches, of small text
_STRIP, _GAP, _LEADER = 0.13, 0.04, 0.09
_MOST_KEYS = 12
_LEVELS = [PALETTE[index] for index in (2, 3, 8, 9, 11, 7)]  # none of the cells' blues and oranges


@dataclass(frozen=True)
class Strip:
    """A column of obs, in the order of the map's samples."""

    name: str
    places: Floats
    """Each sample's number, or the position of its level."""
    keys: dict[int, str]
    """The middle sample of each level, or a few along a number, and what to call them."""
    continuous: bool

    @classmethod
    def of(cls, grouping: Grouping, order: Ints) -> "Strip":
        column, places = grouping.exposure.iloc[order], _places(grouping)[order]
        ranked = places.argsort(kind="stable")
        if grouping.levels is None:
            marked = ranked[np.linspace(0, len(places) - 1, 5).round().astype(int)]
            keys = {at: name for name, at in {_number(column.iloc[at]): int(at) for at in marked}.items()}
        else:
            codes, starts, sizes = np.unique(places[ranked].astype(int), return_index=True, return_counts=True)
            keys = dict(zip(ranked[starts + sizes // 2].tolist(), np.array(grouping.names)[codes], strict=True))
        return cls(clip(str(column.name)), places, keys, grouping.levels is None)

    def colours(self, shades: str | None = None) -> Floats:
        """Levels have distinct colours, unless `shades` names a colour map."""
        if shades is None and not self.continuous:
            return to_rgba_array([_LEVELS[int(place) % len(_LEVELS)] for place in self.places])
        return np.asarray(
            colormaps[shades or "Greens"](0.25 + 0.7 * (self.places - self.places.min()) / (np.ptp(self.places) or 1))
        )


@dataclass(frozen=True)
class SampleGrid:
    """`scores` is features by samples. The first strip is the tested column, and a second the visit or the cohort."""

    rows: list[str]
    samples: list[str]
    scores: Floats
    hits: Flags
    strips: list[Strip]
    title: str
    rule: str
    gaps: str
    """What a NaN stands for."""
    quantity: list[str]


def sample_grid_of(
    data: Container, key: str, mod: Modalities, group: object, features: Any, label_by: str | None
) -> SampleGrid:
    """Take the arguments of `heatmap`."""
    wanted, (mod, *others) = choice_of("features", features), tested_modalities(data, key, mod)
    if others:
        raise ValueError(f"by='sample' draws one modality, not {listing([mod, *others])}. Pick one, as in mod={mod!r}.")
    test, found = shown_test(data, key, mod, contrasts(data, key, mod, group))
    features, (levels, shown) = top_features(found, wanted), shown_levels(test, found)
    name = short_exposure(test.entry, exposure_name(test.entry))
    groupings = [Grouping(test.exposure[shown].rename(name), levels)]
    if (visit := test.params["interaction"]) is not None:
        visits = test.entry["visits"]
        groupings.append(Grouping(test.column(visit, "interaction")[shown], visits and tuple(visits)))
    elif COHORT in test.params:
        cohorts = test.column(test.params[COHORT], COHORT)[shown]
        groupings.append(Grouping(cohorts, tuple(levels_of(cohorts))))
    order = np.lexsort([_places(grouping) for grouping in reversed(groupings)])
    rows = np.flatnonzero(shown)[order]

    positions, (divisors, quantity) = test.adata.var_names.get_indexer(features), sample_divisors(test, None)
    values = test.table().take(features=np.sort(positions)).dense()[:, positions.argsort().argsort()]
    logged, undetected = test.entry["scale"] in AMOUNTS, test.entry["scale"] == INTENSITY
    scores = _z_scores(pd.DataFrame((values / divisors[:, None])[rows]), log=logged)
    hits = pd.Index(features).isin(pd.concat([own.results.query("significant")["feature"] for own in found]))
    rule = f"a hit at {found[0].rule}" if found[0].has_pvalues else "a hit"
    return SampleGrid(
        rows=feature_names(test.adata, features, label_by),
        samples=test.adata.obs_names[test.rows[rows]].tolist(),
        scores=np.where(undetected & (values[rows] == 0), np.nan, scores).T,
        hits=hits,
        strips=[Strip.of(grouping, order) for grouping in groupings],
        title=found[0].comparison if len(found) == 1 else clip(name),
        rule=f"● {rule}{' in some contrast' * (len(found) > 1)}" if hits.any() else f"none is {rule}",
        gaps="not detected" if undetected else "missing",
        quantity=["z-score" + " of the log of" * logged, quantity.removesuffix(" (%)") * logged],
    )


def _z_scores(values: pd.DataFrame, *, log: bool) -> Floats:
    """Of each column. Zeros are replaced after normalising, since a pseudocount would colour them by depth."""
    if log:
        values = np.log(values.mask(values == 0, values[values > 0].min().fillna(1) / 2, axis=1))
    spread = values.std().where(values.max() - values.min() > 1e-12 * values.abs().max(), np.inf)
    return ((values - values.mean()) / spread).to_numpy()


def _places(grouping: Grouping) -> Floats:
    return numbers(grouping.exposure) if grouping.levels is None else grouping.codes.astype(float)


def _number(value: Any) -> str:
    if isinstance(value, pd.Timedelta):
        return f"{value / pd.Timedelta(days=1):.4g} days"
    return str(value.date()) if isinstance(value, pd.Timestamp) else f"{value:.4g}"


def headroom(strips: list[Strip], width: float) -> float:
    """The inches that the strips and their names take above a map of this width."""
    longest = LETTER * max(map(len, strips[0].keys.values()))
    return len(strips) * (_STRIP + _GAP) + _LEADER + (LINE if _upright(strips[0], width) else longest) + _GAP


def _upright(strip: Strip, width: float) -> bool:
    return len(strip.keys) * LETTER * (max(map(len, strip.keys.values())) + 2) <= width


def draw_strips(ax: Axes, strips: list[Strip], n_rows: int, size: tuple[float, float], *, under: float) -> None:
    """Above a map of `size` inches. The second strip has a legend, `under` so many lines of labels."""
    first, count, inch = strips[0], len(strips[0].places), n_rows / size[1]
    bottoms = -0.5 - inch * (_GAP + (_STRIP + _GAP) * np.arange(len(strips))[::-1])
    for strip, bottom, shades in zip(strips, bottoms, (None, "Purples"), strict=False):
        colours, extent = strip.colours(shades), (-0.5, count - 0.5, bottom, bottom - inch * _STRIP)
        ax.imshow(colours[None], extent=extent, aspect="auto", interpolation="none")
        if strip is not first:
            keys = list(strip.keys)[:: -(-len(strip.keys) // _MOST_KEYS)]
            names = [strip.keys[at] for at in keys]
            columns = int(np.clip(size[0] // (0.6 + LETTER * max(map(len, names))), 1, len(names)))
            legend_below(ax, [Patch(color=colours[at]) for at in keys], names, under=under, columns=columns)
    ax.set_yticks(bottoms - inch * _STRIP / 2, [own.name for own in strips], minor=True, fontsize="small", **LITERAL)
    ax.set(xlim=(-0.5, count - 0.5), ylim=(n_rows - 0.5, -0.5 - inch * headroom(strips, size[0])))

    top, upright = bottoms[0] - inch * _STRIP, _upright(first, size[0])
    middles = np.array(list(first.keys), dtype=float)
    if not first.continuous:
        edges = np.flatnonzero(np.diff(first.places)) + 0.5
        ax.vlines(edges, top, n_rows - 0.5, color="black", linewidth=0.8 if upright else 0.3)
        middles = (np.append(-0.5, edges) + np.append(edges, count - 0.5)) / 2
    room = LETTER * (max(map(len, first.keys.values())) + 2) if upright else LINE
    places = _spread(middles + 0.5, min(room / size[0], 1 / len(middles)) * count, count) - 0.5
    ax.plot([middles, places], [top, top - 0.8 * inch * _LEADER], color=INK, linewidth=0.5)
    style: dict[str, Any] = {"ha": "center", "va": "bottom", "fontsize": "small", "rotation": 0 if upright else 90}
    for place, name in zip(places, first.keys.values(), strict=True):
        ax.text(place, top - inch * _LEADER, name, gid="level", **style, **LITERAL)


def _spread(places: Floats, gap: float, end: float) -> Floats:
    """Move ascending places apart until each has a stretch of `gap` to itself between 0 and `end`."""
    taken = gap * (np.arange(len(places)) + 0.5)
    slack = places - taken
    slack = (np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]) / 2
    return taken + slack.clip(0, end - gap * len(places))
