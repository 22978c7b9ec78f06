"""Putting one question to each cell type, when some lack a group."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import pandas as pd

from scsign._data.container import holds_cell_types
from scsign._data.sample_columns import sample_column
from scsign._design.checks import MIN_GROUP_SIZE
from scsign._design.columns import Columns, labels
from scsign._design.kinds import PAIRWISE, REST, TREND
from scsign._design.question import ask
from scsign._types import Container

Untested = list[tuple[str, str]]
"""The group and the reference of some contrasts."""


def for_cell_type(
    data: Container, mod: str | None, arguments: Mapping[str, Any]
) -> tuple[dict[str, Any] | None, Untested]:
    """The arguments that ask for the contrasts which this type can show, or None if it can show none; and the rest."""
    if mod is None or not holds_cell_types(data):
        return dict(arguments), []
    columns = {}
    for name in dict.fromkeys([mod, *data.mod]):
        try:
            columns[name] = sample_column(data, name, arguments["groupby"], "groupby")
        except KeyError:  # a column of this type alone, or of none
            return dict(arguments), []
    # One type's column keeps the order of the categories, which joining them would lose.
    everything = pd.concat(columns.values(), ignore_index=True)
    exposure = max([*columns.values(), everything], key=pd.Series.nunique)
    question = ask(Columns(exposure, {}, [], None, {}), {**arguments, "interaction": None, "baseline": None})
    sizes, levels = labels(columns[mod]).value_counts(), question.levels or ()
    present = [level for level in levels if sizes.get(level, 0) >= MIN_GROUP_SIZE]
    if len(present) == len(levels):
        return dict(arguments), []

    reference, groups = question.params["reference"], question.params["groups"]
    if question.kind == PAIRWISE:
        asked = [(high, low) for low, high in combinations(levels, 2)]
    else:
        asked = [(group, reference) for group in (groups[-1:] if question.kind == TREND else groups)]
    usable = {*present, REST} if question.kind == REST else set() if question.kind == TREND else set(present)
    untested = [pair for pair in asked if len(present) < 2 or not set(pair) <= usable]
    narrowed = {**arguments, "reference": reference, "groups": [group for group in groups if group in present]}
    return None if untested == asked else narrowed, untested
