"""Sequencing depth by group."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from scsign._counts.scales import COUNTS, FRACTIONAL
from scsign._data.stored import StoredTest
from scsign._design.cohorts import COHORT
from scsign._design.words import has_several_columns
from scsign._report.answer import level_name
from scsign._report.layouts import Axis, Layout, layout_of
from scsign._types import Floats
from scsign.pl._values import sample_totals


@dataclass(frozen=True)
class Depth:
    """`cells` has the `name`, `size`, `median`, `min` and `max` of each group."""

    reads: Floats
    cells: pd.DataFrame
    ratio: float
    """The largest between the medians of groups that are compared."""
    extremes: str
    """Those two groups."""


def depth_of(test: StoredTest, contrasts: list[int]) -> Depth | None:
    """None if the table holds no reads. Of several columns, it goes by those of these contrasts."""
    reads = sample_totals(test, (COUNTS, FRACTIONAL))
    if np.isnan(reads).all():
        return None
    screened = has_several_columns(test.entry)
    layouts = [layout_of(test.of_contrast(index)) for index in contrasts] if screened else [layout_of(test)]
    cells = pd.concat([_cells(reads, layout, named=screened) for layout in layouts]).drop_duplicates("name")
    cells = cells.reset_index(drop=True)
    medians = cells[cells["median"] > 0].groupby("family", sort=False)["median"]
    ratios = medians.max() / medians.min()
    extremes = cells["name"][[medians.idxmax()[ratios.idxmax()], medians.idxmin()[ratios.idxmax()]]]
    return Depth(reads, cells, float(ratios.max()), " and ".join(extremes))


def _cells(reads: Floats, layout: Layout, *, named: bool) -> pd.DataFrame:
    """Groups are compared within a `family`: one exposure, or one cohort."""
    keys = {role: _groups(axis, named) for role, axis in layout.axes.items()}
    cells = pd.DataFrame({**keys, "reads": reads}).dropna().groupby(list(keys), observed=True)["reads"]
    table = cells.agg(["size", "median", "min", "max"]).reset_index()
    names = [
        first + "".join(f" ({own})" for own in others)
        for first, *others in zip(*(table[role] for role in keys), strict=True)
    ]
    return table.assign(name=names, family=table[COHORT].astype(str) if COHORT in keys else layout.axes["tested"].name)


def _groups(axis: Axis, named: bool) -> pd.Categorical:
    if axis.levels is not None:
        names = [f"{axis.name} {level}" if named else level_name(axis.name, level) for level in axis.levels]
        return pd.Categorical.from_codes(axis.values, pd.Index(names))
    return pd.Categorical.from_codes(axis.as_levels().values, pd.Index([f"lower {axis.name}", f"higher {axis.name}"]))
