"""What a call asks, once its arguments have met the columns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from math import inf
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from scsign._design.columns import Columns, exposure_codes, is_missing, levels_of
from scsign._design.contrasts import Contrast, as_rows, read_contrasts
from scsign._design.kinds import (
    CONTRASTS,
    CURVE,
    GROUPS,
    INTERACTION,
    NUMBER,
    PAIRWISE,
    REST,
    THRESHOLD,
    TREND,
    WEIGHTED,
)
from scsign._design.levels import CHOOSERS, choose_contrasts, choose_visits
from scsign._messages import joined, named, option
from scsign._types import Flags, as_list


@dataclass(frozen=True)
class Question:
    """It holds no sample, so it can be put to permuted labels, or to a part of the study."""

    kind: str
    levels: tuple[str, ...] | None
    """Those that take part, the reference first. None for a number."""
    visits: tuple[str, ...] | None
    """Those of an interaction, the baseline first. None for a number."""
    params: dict[str, Any]
    """The arguments that ask it again."""

    @property
    def crossed(self) -> bool:
        return self.params["interaction"] is not None

    @property
    def min_log2fc(self) -> float:
        return float(self.params[THRESHOLD] or 0)

    @property
    def contrasts(self) -> list[Contrast]:
        """The levels that it compares. For a trend, these are its two ends."""
        if self.kind == CONTRASTS:
            return read_contrasts(self.params[CONTRASTS])
        levels = self.levels or ()
        if self.kind == REST:
            return [Contrast.of_pair(level, REST) for level in self.params["groups"]]
        if self.kind == PAIRWISE:
            return [Contrast.of_pair(high, low) for low, high in combinations(levels, 2)]
        return [Contrast.of_pair(level, levels[0]) for level in (levels[-1:] if self.kind == TREND else levels[1:])]

    @property
    def needs(self) -> dict[str, str]:
        """The designs that a method must take, each with the argument that asked for it."""
        asked = {
            GROUPS: option("reference"),
            NUMBER: "a number",
            REST: option("reference", "rest"),
            **{kind: option(kind) for kind in (CONTRASTS, INTERACTION, THRESHOLD)},
            WEIGHTED: f"weights in {option(CONTRASTS)}",
        }
        weighted = self.kind == CONTRASTS and not all(own.is_pair for own in self.contrasts)
        kinds = {self.kind: True, INTERACTION: self.crossed, THRESHOLD: self.min_log2fc, WEIGHTED: weighted}
        return {kind: asked.get(kind) or option(kind, True) for kind, needed in kinds.items() if needed}

    def without(self, dropped: set[str]) -> "Question | None":
        """What can still be asked without some levels, if anything."""
        levels = tuple(level for level in self.levels or () if level not in dropped)
        kept = [own for own in self.contrasts if dropped.isdisjoint(own.weights)]
        if not kept or len(levels) < 2 or self.kind == TREND:
            return None
        params = self.params | {"groups": [level for level in self.params["groups"] if level not in dropped]}
        params |= {CONTRASTS: as_rows(kept)} if self.kind == CONTRASTS else {}
        return replace(self, levels=levels, params=params)

    def concerns(self, columns: Columns) -> Flags:
        """Flag the samples that take part, and those that might but for a missing value."""
        if self.levels is None:
            return np.ones(len(columns.exposure), dtype=bool)
        return (exposure_codes(columns.exposure, self.levels) >= 0) | is_missing(columns.exposure)


def ask(columns: Columns, arguments: Mapping[str, Any], all_levels: pd.Series | None = None) -> Question:
    """Check the arguments that say what is compared, and fill in their defaults.

    `all_levels` is the tested column of a larger study, which these samples may hold only some levels of.
    """
    exposure, reference = columns.exposure if all_levels is None else all_levels, arguments["reference"]
    if isinstance(reference, Mapping):
        raise TypeError("reference is a dict only if groupby is a list of columns.")
    groups = None if arguments["groups"] is None else as_list(arguments["groups"])
    for kind in PAIRWISE, TREND, CURVE:
        if arguments[kind] not in (True, False):
            raise ValueError(f"{kind} is True or False, not {arguments[kind]!r}. It applies to the column in groupby.")
    asked = {kind: option(kind, True) for kind in (PAIRWISE, TREND, CURVE) if arguments[kind]}
    if isinstance(reference, str) and reference == REST and REST not in levels_of(exposure):
        asked[REST], reference = option("reference", REST), None
    if arguments[CONTRASTS] is not None:
        asked[CONTRASTS] = option(CONTRASTS)
    if len(asked) > 1:
        raise ValueError(f"{joined(list(asked.values()))} ask different questions. Run them one at a time.")
    kind = next(iter(asked), GROUPS)
    if kind == CONTRASTS:
        levels, settled = choose_contrasts(exposure, reference, groups, read_contrasts(arguments[CONTRASTS]))
    else:
        levels, settled = CHOOSERS[kind](exposure, reference, groups)
    params = dict.fromkeys(("reference", "groups", CONTRASTS, INTERACTION, "baseline")) | settled
    params |= {name: name == kind for name in (TREND, PAIRWISE, CURVE)} | {THRESHOLD: _threshold(arguments, kind)}
    question = Question(NUMBER if kind == GROUPS and levels is None else kind, levels, None, params)

    if columns.visit is None:
        if arguments["baseline"] is not None:
            raise ValueError(f"{named('baseline')} is a level of the column in {option('interaction')}. Name that too.")
        return question
    if WEIGHTED in question.needs:
        raise ValueError(
            f"Weights in {option(CONTRASTS)} cannot go with {option('interaction')}. Test the combined column "
            f"'{exposure.name}:{columns.visit.name}', and give the weights to its levels."
        )
    if kind == CURVE:
        raise ValueError(f"{option(CURVE, True)} cannot go with {option('interaction')}. Cut the number into levels.")
    if columns.visit.name == exposure.name:
        raise ValueError(f"{named('interaction')} must name a second column, such as the visit, not {exposure.name!r}.")
    followed = any(columns.visit.groupby(own, observed=True).nunique().max() > 1 for own in columns.subjects)
    visits = choose_visits(columns.visit[question.concerns(columns)], arguments["baseline"], followed=followed)
    crossing = {"interaction": arguments["interaction"], "baseline": visits and visits[0]}
    return replace(question, visits=visits, params=params | crossing)


def _threshold(arguments: Mapping[str, Any], kind: str) -> float | None:
    size = arguments[THRESHOLD]
    if size is not None and (isinstance(size, bool) or not isinstance(size, Real) or not 0 <= float(size) < inf):
        raise ValueError(f"{named(THRESHOLD)} must be 0 or a positive number, such as 1 for twofold, not {size!r}.")
    if size and kind == CURVE:
        raise ValueError(f"A curve has no fold change, so {option(CURVE, True)} takes no {option(THRESHOLD)}.")
    return float(size) if size else None
