"""Sequencing depth by group."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from scsign._counts.scales import COUNTS, FRACTIONAL
from scsign._data.stored import StoredTest
from scsign._design.cohorts import COHORT
from scsign._design.columns import halves
from scsign._design.words import is_screen
from scsign._report.answer import level_name
from scsign._report.layouts import Axis, layout_of
from scsign._types import Floats
from scsign.pl._values import sample_totals


@dataclass(frozen=True)
class Depth:
    """`cells` has the `name`, `size`, `median`, `min` and `max` of each group."""

    reads: Floats
    cells: pd.DataFrame
    ratio: float
    """The largest between the medians of groups that are compared."""


def depth_of(test: StoredTest) -> Depth | None:
    """None if the table holds no reads. A screen's samples have no one grouping."""
    reads = sample_totals(test, (COUNTS, FRACTIONAL))
    if np.isnan(reads).all():
        return None
    keys = {"all": pd.Categorical(["all samples"] * len(reads))}
    if not is_screen(test.entry):
        keys = {role: _groups(axis) for role, axis in layout_of(test).axes.items()}
    cells = pd.DataFrame({**keys, "reads": reads}).dropna().groupby(list(keys), observed=True)["reads"]
    cells = cells.agg(["size", "median", "min", "max"]).reset_index()
    cells["name"] = [", ".join(names) for names in zip(*(cells[role] for role in keys), strict=True)]
    # Cohorts are never compared with one another.
    medians = cells.groupby(cells.get(COHORT, np.zeros(len(cells))), observed=True)["median"]
    return Depth(reads, cells, float((medians.max() / medians.min().where(medians.min() > 0)).fillna(1).max()))


def _groups(axis: Axis) -> pd.Categorical:
    if axis.levels is None:
        names = [f"lower {axis.name}", f"higher {axis.name}"]
        return pd.Categorical.from_codes(halves(pd.Series(axis.values)), pd.Index(names))
    return pd.Categorical.from_codes(axis.values, pd.Index([level_name(axis.name, level) for level in axis.levels]))
