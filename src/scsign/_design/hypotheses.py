"""The tested columns of each design, before covariates and subjects are added."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.linalg import null_space

from scsign._design.columns import exposure_codes, halves, numbers, winsorized
from scsign._design.contrasts import Contrast
from scsign._design.curvature import rank_powers
from scsign._design.design import Design
from scsign._design.kinds import BETWEEN_LEVELS, CURVE, NUMBER, REST, TREND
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
    contrast: Contrast | None = None
    """The levels and their weights, if that is what it compares."""
    n_lenders: int = 0
    """So many of the last cells are other levels, which only help to estimate the covariates' effects."""
    bridged: bool = False
    """Whether it could not be tested without those."""

    @property
    def own_cells(self) -> slice:
        return slice(len(self.sides) - self.n_lenders)

    @property
    def sums_differences(self) -> bool:
        """Whether it can be true although levels differ. Ranks, and logs of few reads, would not show that as zero."""
        return self.bridged or (self.contrast is not None and len(self.contrast.weights) > 2)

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


def between(design: Design, contrast: Contrast, lenders: Sequence[int] = ()) -> Hypothesis:
    """The contrast's own levels and the `lenders`, as if there were no others. The slope is the weighted sum."""
    names = [*contrast.side(-1), *contrast.side(1)]
    weights, codes = np.array([contrast.weights[name] for name in names]), [*map(design.levels.index, names), *lenders]
    places = np.full(len(design.levels), -1)
    places[codes] = range(len(codes))
    samples = places[design.codes] >= 0
    own = Design.of_levels(tuple(design.levels[code] for code in codes), places[design.codes[samples]])
    if lenders or not contrast.is_pair:
        tested = np.pad(weights / (weights @ weights), (0, len(lenders)))
        others = null_space(np.array([np.ones(len(codes)), tested]))
        own = replace(
            own,
            exposure=tested[own.codes, None],
            covariates=others[own.codes],
            covariate_terms=("",) * others.shape[1],
            span=2 / np.abs(weights).sum(),
            n_level_effects=others.shape[1],
        )
    sides = np.append(weights > 0, [-1] * len(lenders)).astype(int)
    pair = (codes[0], codes[1]) if contrast.is_pair else None
    return Hypothesis(samples, own, contrast.group, contrast.reference, sides, pair, "", contrast, len(lenders))


def against_first(design: Design, question: Question | None = None) -> list[Hypothesis]:
    """A number has one such hypothesis."""
    if len(design.levels) == 2:
        return [replace(on_all_samples(design), pair=(0, 1))]
    return [between(design, Contrast.of_pair(level, design.levels[0])) for level in design.levels[1:]]


def _between_levels(design: Design, question: Question) -> list[Hypothesis]:
    return [between(design, contrast) for contrast in question.contrasts]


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
    ones = np.ones((1, design.n_samples), dtype=bool)
    basis = orthonormal_basis(np.vstack([ones, *rank_powers(design.exposure[:, 0], ones)]).T)[:, 1:]
    return [on_all_samples(replace(design, exposure=basis / basis.std(axis=0), span=2.0))]


BUILDERS = {
    **dict.fromkeys(BETWEEN_LEVELS, _between_levels),
    NUMBER: against_first,
    REST: _rest,
    TREND: _trend,
    CURVE: _curve,
}
