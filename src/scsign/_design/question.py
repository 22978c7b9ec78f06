"""What a call asks, once its arguments have met the columns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from scsign._design.columns import Columns, exposure_codes, is_missing, levels_of
from scsign._design.kinds import CURVE, GROUPS, INTERACTION, NUMBER, PAIRWISE, REST, TREND
from scsign._design.levels import CHOOSERS, choose_visits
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
    def needs(self) -> dict[str, str]:
        """The designs that a method must take, each with the argument that asked for it."""
        asked = {GROUPS: option("reference"), NUMBER: "a number", REST: option("reference", "rest")}
        needs = {self.kind: asked.get(self.kind) or option(self.kind, True)}
        return needs | ({INTERACTION: option("interaction")} if self.crossed else {})

    def concerns(self, columns: Columns) -> Flags:
        """Flag the samples that take part, and those that might but for a missing value."""
        if self.levels is None:
            return np.ones(len(columns.exposure), dtype=bool)
        return (exposure_codes(columns.exposure, self.levels) >= 0) | is_missing(columns.exposure)


def ask(columns: Columns, arguments: Mapping[str, Any]) -> Question:
    """Check the arguments that say what is compared, and fill in their defaults."""
    exposure, reference = columns.exposure, arguments["reference"]
    groups = None if arguments["groups"] is None else as_list(arguments["groups"])
    for kind in PAIRWISE, TREND, CURVE:
        if arguments[kind] not in (True, False):
            raise ValueError(f"{kind} is True or False, not {arguments[kind]!r}. It applies to the column in groupby.")
    asked = {kind: option(kind, True) for kind in (PAIRWISE, TREND, CURVE) if arguments[kind]}
    if isinstance(reference, str) and reference == REST and REST not in levels_of(exposure):
        asked[REST], reference = option("reference", REST), None
    if len(asked) > 1:
        raise ValueError(f"{joined(list(asked.values()))} ask different questions. Run them one at a time.")
    kind = next(iter(asked), GROUPS)
    levels, settled = CHOOSERS[kind](exposure, reference, groups)
    params = {"reference": None, "groups": None} | settled | {name: name == kind for name in (TREND, PAIRWISE, CURVE)}
    question = Question(NUMBER if kind == GROUPS and levels is None else kind, levels, None, params)

    if columns.visit is None:
        if arguments["baseline"] is not None:
            raise ValueError(f"{named('baseline')} is a level of the column in {option('interaction')}. Name that too.")
        return replace(question, params=params | {"interaction": None, "baseline": None})
    if kind == CURVE:
        raise ValueError(f"{option(CURVE, True)} cannot go with {option('interaction')}. Cut the number into levels.")
    if columns.visit.name == exposure.name:
        raise ValueError(f"{named('interaction')} must name a second column, such as the visit, not {exposure.name!r}.")
    followed = any(columns.visit.groupby(own, observed=True).nunique().max() > 1 for own in columns.subjects)
    visits = choose_visits(columns.visit[question.concerns(columns)], arguments["baseline"], followed=followed)
    crossing = {"interaction": arguments["interaction"], "baseline": visits and visits[0]}
    return replace(question, visits=visits, params=params | crossing)
