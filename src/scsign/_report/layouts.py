"""How a design arranges its samples in a plot."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsign._data.stored import StoredTest
from scsign._design.cohorts import COHORT
from scsign._design.columns import exposure_codes, halves, is_missing, levels_of, numbers
from scsign._design.words import exposure_name
from scsign._report.packing import packed_numbers
from scsign.pl._names import short_exposure


@dataclass(frozen=True)
class Axis:
    """A number for each sample, or its position in `levels`. NaN or -1 if it has none."""

    name: str
    levels: list[str] | None
    values: NDArray[Any]

    @classmethod
    def of(cls, name: str, column: pd.Series, levels: Sequence[str] | None) -> "Axis":
        if levels is not None:
            return cls(name, list(levels), exposure_codes(column, tuple(levels)))
        values, known = np.full(len(column), np.nan), ~is_missing(column)
        values[known] = numbers(column[known])
        return cls(name + " (days)" * (column.dtype.kind in "mM"), None, values)

    def as_levels(self) -> "Axis":
        """A number is split at its median."""
        if self.levels is not None:
            return self
        codes, known = np.full(len(self.values), -1), ~np.isnan(self.values)
        codes[known] = halves(pd.Series(self.values[known]))
        return Axis(self.name, ["lower half", "upper half"], codes)

    def packed(self) -> dict[str, Any]:
        return {"name": self.name, "levels": self.levels, "values": packed_numbers(self.values)}


@dataclass(frozen=True)
class Layout:
    """The tested column, and that of an interaction or the cohorts."""

    axes: dict[str, Axis]

    def packed(self) -> dict[str, Any]:
        """One column runs along x, and any other gives the colours."""
        tested, visit, cohort = self.axes["tested"], self.axes.get("visit"), self.axes.get(COHORT)
        x, colour = tested, cohort
        if visit is not None:
            x, colour = visit, tested.as_levels()
        elif cohort is not None and tested.levels:
            x, colour = cohort, tested
        return {"x": x.packed(), "colour": colour and colour.packed(), "joined": visit is not None}


def layout_of(test: StoredTest) -> Layout:
    """Of a screen, that of one contrast."""
    entry, params = test.entry, test.params
    axes = {"tested": Axis.of(short_exposure(entry, exposure_name(entry)), test.exposure, test.levels)}
    if (name := params["interaction"]) is not None:
        axes["visit"] = Axis.of(name, test.column(name, "interaction"), entry["visits"])
    elif COHORT in params:
        column = test.column(params[COHORT], COHORT)
        axes[COHORT] = Axis.of(params[COHORT], column, levels_of(column))
    return Layout(axes)
