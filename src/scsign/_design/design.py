"""What is compared, and what is adjusted for, as arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from scsign._design.curvature import curves
from scsign._design.linear import count_by, independent_columns
from scsign._types import Flags, Floats, Ints


@dataclass(frozen=True)
class Design:
    """One row a sample."""

    levels: tuple[str, ...]
    """The names of its cells: the levels, the reference first, or the lower and the upper half of a number."""
    codes: Ints
    """Each sample's position in `levels`."""
    exposure: Floats
    """The tested columns, such as a flag for each level but the reference."""
    covariates: Floats
    """The nuisance columns: linearly independent, and without an intercept."""
    covariate_terms: tuple[str, ...] = ()
    """The covariate that each of those belongs to."""
    subjects: Ints | None = None
    """Codes from 0, if samples are paired or repeated. These units are independent."""
    inner: tuple[Ints, ...] = ()
    """The codes of any units that are nested in those, outermost first."""
    span: float = 1.0
    """The step in the exposure that is like that between two equal groups: two standard deviations of a number."""
    n_curves: int = 0
    """So many of the last covariates are powers of another one's ranks."""
    level_terms: tuple[str, ...] = ()
    """The numeric covariates that entered as levels."""
    n_main_effects: int = 0
    """So many of the first covariates are main effects, whose product is tested. Each runs from -1/2 to 1/2.

    Neither ranks nor logs of counts are linear in them, so they are matched like depth, and not only adjusted for.
    """

    n_level_effects: int = 0
    """Or so many are the levels' other differences, beside the tested one. Depth is matched across those too."""

    @classmethod
    def of_levels(cls, levels: tuple[str, ...], codes: Ints) -> "Design":
        """Each level against the first, with nothing to adjust for."""
        return cls(
            levels, codes, (codes[:, None] == np.arange(1, len(levels))).astype(float), np.empty((len(codes), 0))
        )

    @property
    def n_samples(self) -> int:
        return len(self.codes)

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self.levels))

    @property
    def flags(self) -> Floats:
        """Samples by levels, the reference included."""
        return (self.codes[:, None] == np.arange(len(self.levels))).astype(float)

    @property
    def n_tested(self) -> int:
        return self.exposure.shape[1]

    @cached_property
    def grouped(self) -> bool:
        """Whether all samples of a cell have the same exposure."""
        typical = np.empty((len(self.levels), self.n_tested))
        typical[self.codes] = self.exposure
        return np.array_equal(typical[self.codes], self.exposure)

    @property
    def directions(self) -> Floats:
        """The `positions`, or with several levels each one's centred flag, so that none is favoured."""
        return self.flags - self.sizes / self.n_samples if self.grouped and self.n_tested > 1 else self.positions

    @property
    def main_effects(self) -> Floats:
        return self.covariates[:, : self.n_main_effects]

    @property
    def fixed_effects(self) -> Floats:
        """The covariates that come from the question: main effects, or the levels' other differences."""
        return self.covariates[:, : self.n_main_effects + self.n_level_effects]

    @property
    def nesting(self) -> list[Ints]:
        """The codes of all units, outermost first."""
        return [] if self.subjects is None else [self.subjects, *self.inner]

    @cached_property
    def positions(self) -> Floats:
        """The tested columns, centred and in steps of `span`. A shift acts along one of these."""
        return (self.exposure - self.exposure.mean(axis=0)) / self.span

    @property
    def position(self) -> Floats:
        """The same, if one column is tested."""
        return self.positions[:, 0]

    @property
    def matrix(self) -> Floats:
        """Intercept, exposure, covariates."""
        return np.column_stack([np.ones(self.n_samples), self.exposure, self.covariates])

    @cached_property
    def least_squares(self) -> tuple[Floats, Floats]:
        """The centred columns of `matrix`, and the map from values to their slopes."""
        columns = self.matrix[:, 1:]
        columns -= columns.mean(axis=0)
        columns /= np.linalg.norm(columns, axis=0)
        return columns, np.linalg.pinv(columns, rcond=np.finfo(float).eps * max(columns.shape))

    def reordered(self, order: Ints) -> "Design":
        """The same design with its samples in another order."""
        moved = replace(self, codes=self.codes[order], exposure=self.exposure[order], covariates=self.covariates[order])
        return moved.within([codes[order] for codes in self.nesting])

    def within(self, nesting: Sequence[Ints]) -> "Design":
        """With these units, outermost first. Their codes may have gaps."""
        dense = [np.unique(codes, return_inverse=True)[1] for codes in nesting]
        return replace(self, subjects=dense[0] if dense else None, inner=tuple(dense[1:]))

    def adjusted(self, covariates: Floats, terms: tuple[str, ...]) -> "Design":
        """With more nuisance columns, less those that are constant or repeat others."""
        covariates, terms = np.column_stack([self.covariates, covariates]), self.covariate_terms + terms
        needed = independent_columns(covariates - covariates.mean(axis=0), scale=np.linalg.norm(covariates, axis=0))
        return replace(self, covariates=covariates[:, needed], covariate_terms=tuple(compress(terms, needed)))

    @property
    def unit_codes(self) -> Ints:
        """Each sample's subject, or its own row if there are no subjects."""
        return np.arange(self.n_samples) if self.subjects is None else self.subjects

    @property
    def n_units(self) -> int:
        return self.n_samples if self.subjects is None else int(self.subjects.max()) + 1

    def count_units(self, known: Flags) -> Ints:
        """In each set of its samples."""
        return np.count_nonzero(count_by(known, self.unit_codes), axis=1)

    def hidden_by(self, columns: Floats) -> bool:
        """Whether these columns determine a tested one."""
        both = np.column_stack([columns, self.exposure])
        return not independent_columns(both - both.mean(axis=0))[-self.n_tested :].all()

    @property
    def curved_terms(self) -> tuple[str, ...]:
        """The covariates that were given a curve as well as a line."""
        return tuple(dict.fromkeys(self.covariate_terms[self.straight.shape[1] :]))

    @property
    def straight(self) -> Floats:
        """The covariates without their curves."""
        return self.covariates[:, : self.covariates.shape[1] - self.n_curves]

    def curves(self, known: Flags) -> list[tuple[Ints, Floats]]:
        """Those that the covariates need in each set of `known` samples."""
        numbers = [
            index
            for index, column in enumerate(self.straight.T)
            if index >= self.n_level_effects and len(np.unique(column)) > 2
        ]
        numbers.sort(key=self.covariate_terms.__getitem__)  # so that their order cannot break a tie
        if not numbers:
            return []
        return curves(self.straight, numbers, self.directions, known, self.count_units(known) - self.n_tested)

    def curved(self) -> "Design":
        """With the curves that all its samples need."""
        design = self
        for owner, power in self.curves(np.ones((1, self.n_samples), dtype=bool)):
            design = design.adjusted(power.T, (self.covariate_terms[owner[0]],))
        added = design.covariates.shape[1] - self.covariates.shape[1]
        return replace(design, n_curves=added) if added else self


def level_effects(differences: Mapping[tuple[int, int], float], sizes: Ints) -> Floats:
    """A value for each level, by least squares on the second less the first of every pair, weighted by their sizes."""
    effects = np.zeros(len(sizes))
    for (low, high), difference in differences.items():
        effects[[low, high]] += -difference * sizes[high], difference * sizes[low]
    return effects / sizes.sum()


def split_trend(values: Floats, design: Design, n_further: int = 0) -> tuple[Floats, Floats]:
    """The parts of `values` that least squares gives to the exposure with any main effects, and to the covariates.

    `n_further` of the covariates count to the first part.
    """
    matrix, solver = design.least_squares
    slopes = solver @ (values - values.mean())
    tested = design.n_tested + design.n_main_effects + n_further
    return matrix[:, :tested] @ slopes[:tested], matrix[:, tested:] @ slopes[tested:]
