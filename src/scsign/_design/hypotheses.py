"""The tested columns of each design, before covariates and subjects are added."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from scsign._design.columns import exposure_codes, halves, numbers, winsorized
from scsign._design.curvature import rank_powers
from scsign._design.design import Design
from scsign._design.kinds import CURVE, GROUPS, NUMBER, PAIRWISE, REST, TREND
from scsign._design.linear import orthonormal_basis
from scsign._design.question import Question
from scsign._types import Flags, Ints


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """That the tested columns of `design` have no effect in some samples."""

    samples: Flags
    """Over the study. The design has a row for each that is flagged."""
    design: Design
    group: str
    reference: str
    sides: Ints
    """For each cell of the design: 1 if it counts to `group`, 0 to `reference`, and -1 to neither."""
    pair: tuple[int, int] | None = None
    """The codes of the two levels, if it compares no more than those."""
    visit: str = ""
    """In an interaction with levels: the one that is compared with the baseline."""

    @property
    def sizes(self) -> Ints:
        """The number of samples in the reference and in the group."""
        return np.array([self.design.sizes[self.sides == side].sum() for side in (0, 1)])

    @property
    def title(self) -> str:
        """For messages."""
        return f"{self.group!r} against {self.reference!r}" + f" at {self.visit!r}" * bool(self.visit)


def column_design(column: pd.Series, levels: tuple[str, ...] | None, units: Ints | None = None) -> Design:
    """A flag for each level but the first, or a number, whose far outliers among any `units` are pulled in."""
    if levels is not None:
        return Design.of_levels(levels, exposure_codes(column, levels))
    values = numbers(column) if units is None else winsorized(column, units)
    design = Design.of_levels((f"lower {column.name}", f"higher {column.name}"), halves(column))
    return replace(design, exposure=values[:, None], span=2 * float(values.std()))


def on_all_samples(design: Design) -> Hypothesis:
    """The last cell is the group, and the first the reference."""
    sides = np.array([0, *[-1] * (len(design.levels) - 2), 1])
    return Hypothesis(np.ones(design.n_samples, dtype=bool), design, design.levels[-1], design.levels[0], sides)


def pair(design: Design, low: int, high: int) -> Hypothesis:
    """Two levels, as if there were no others."""
    samples = (design.codes == low) | (design.codes == high)
    if len(design.levels) > 2:
        design = Design.of_levels(
            (design.levels[low], design.levels[high]), (design.codes[samples] == high).astype(int)
        )
    return replace(on_all_samples(design), samples=samples, pair=(low, high))


def against_first(design: Design, question: Question | None = None) -> list[Hypothesis]:
    """A number has one such hypothesis."""
    return [pair(design, 0, code) for code in range(1, len(design.levels))]


def _pairwise(design: Design, question: Question) -> list[Hypothesis]:
    return [pair(design, *codes) for codes in combinations(range(len(design.levels)), 2)]


def _rest(design: Design, question: Question) -> list[Hypothesis]:
    return [
        on_all_samples(Design.of_levels((REST, level), (design.codes == design.levels.index(level)).astype(int)))
        for level in question.params["groups"]
    ]


def _trend(design: Design, question: Question) -> list[Hypothesis]:
    """The levels are equal steps apart, and stay the cells between which depth is matched."""
    steps = design.codes.astype(float)
    span = 1.0 if len(design.levels) == 2 else 2 * float(steps.std())
    return [on_all_samples(replace(design, exposure=steps[:, None], span=span))]


def _curve(design: Design, question: Question) -> list[Hypothesis]:
    """Orthogonal polynomials in the ranks, so that neither skew nor outliers matter."""
    basis = orthonormal_basis(rank_powers(design.exposure[:, 0]))[:, 1:]
    return [on_all_samples(replace(design, exposure=basis / basis.std(axis=0), span=2.0))]


BUILDERS = {
    GROUPS: against_first,
    NUMBER: against_first,
    PAIRWISE: _pairwise,
    REST: _rest,
    TREND: _trend,
    CURVE: _curve,
}
