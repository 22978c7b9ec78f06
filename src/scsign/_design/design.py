"""What is compared, and what is adjusted for, as arrays."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from scsign._design.curvature import curves
from scsign._design.linear import independent_columns
from scsign._types import Flags, Floats, Ints

_SPARE_UNITS = 12


@dataclass(frozen=True)
class Design:
    """One row a sample."""

    levels: tuple[str, ...]
    """The reference first. A continuous exposure has two, its lower and its upper half."""
    codes: Ints
    """Each sample's position in `levels`."""
    values: Floats | None
    """The exposure, if it is continuous."""
    covariates: Floats
    """Treatment-coded and linearly independent, without an intercept."""
    covariate_terms: tuple[str, ...]
    """The covariate that each of those columns belongs to."""
    subjects: Ints | None
    """Codes from 0, if samples are paired or repeated."""
    curved_terms: tuple[str, ...] = ()
    """The covariates that were given a curve as well as a line."""
    straight: "Design | None" = None
    """The design before curves were considered, so that each pair of levels can get its own."""

    @property
    def n_samples(self) -> int:
        return len(self.codes)

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self.levels))

    @property
    def flags(self) -> Floats:
        """Samples by levels, the reference included."""
        return (self.codes[:, None] == np.arange(len(self.levels))).astype(float)

    @property
    def exposure(self) -> Floats:
        """The tested columns: the values, or a flag for each level but the reference."""
        if self.values is not None:
            return self.values[:, None]
        return (self.codes[:, None] == np.arange(1, len(self.levels))).astype(float)

    @property
    def span(self) -> float:
        """The step in the exposure that is like that between two equal groups: two standard deviations of a number."""
        return 1.0 if self.values is None else 2 * float(self.values.std())

    @property
    def position(self) -> Floats:
        """The one tested column, in such steps. A shift between the groups acts along it."""
        return self.exposure[:, 0] if self.values is None else (self.values - self.values.mean()) / self.span

    @property
    def matrix(self) -> Floats:
        """Intercept, exposure, covariates."""
        return np.column_stack([np.ones(self.n_samples), self.exposure, self.covariates])

    def take(self, samples: Flags) -> "Design":
        """The design of some samples, less the levels and covariate columns that they do not need."""
        present, codes = np.unique(self.codes[samples], return_inverse=True)
        covariates = self.covariates[samples]
        needed = independent_columns(covariates - covariates.mean(axis=0), scale=np.linalg.norm(covariates, axis=0))
        return replace(
            self,
            levels=tuple(self.levels[code] for code in present),
            codes=codes,
            values=None if self.values is None else self.values[samples],
            covariates=covariates[:, needed],
            covariate_terms=tuple(term for term, keep in zip(self.covariate_terms, needed, strict=True) if keep),
            subjects=None if self.subjects is None else np.unique(self.subjects[samples], return_inverse=True)[1],
            straight=None,
        )

    def curved(self) -> "Design":
        """With the curves that the covariates need, as far as the units can pay for them."""
        units = self.n_samples if self.subjects is None else self.subjects.max() + 1
        design = self
        for term, powers in curves(
            self.covariates, self.covariate_terms, self.flags if self.values is None else self.exposure
        ):
            added = powers[:, : max(0, units - _SPARE_UNITS - design.matrix.shape[1])]
            if added.size:
                design = replace(
                    design,
                    covariates=np.column_stack([design.covariates, added]),
                    covariate_terms=design.covariate_terms + (term,) * added.shape[1],
                    curved_terms=tuple(dict.fromkeys([*design.curved_terms, term])),
                )
        return replace(design.take(np.ones(self.n_samples, dtype=bool)), straight=self)

    def pair(self, low: int, high: int) -> tuple[Flags, "Design"]:
        """The samples of two levels, and the design that they would have without the others. `low` < `high`."""
        samples = (self.codes == low) | (self.codes == high)
        if len(self.levels) == 2:
            return samples, self
        return samples, self.take(samples) if self.straight is None else self.straight.take(samples).curved()

    def contrasts(self) -> Iterator[tuple[Flags, "Design"]]:
        """The pair of the reference with each other level."""
        return (self.pair(0, code) for code in range(1, len(self.levels)))


def level_effects(differences: Mapping[tuple[int, int], float], sizes: Ints) -> Floats:
    """A value for each level, by least squares on the second less the first of every pair, weighted by their sizes."""
    effects = np.zeros(len(sizes))
    for (low, high), difference in differences.items():
        effects[[low, high]] += -difference * sizes[high], difference * sizes[low]
    return effects / sizes.sum()


def split_trend(values: Floats, design: Design) -> tuple[Floats, Floats]:
    """The parts of `values` that least squares gives to the exposure and to the covariates, each with mean zero."""
    matrix = design.matrix[:, 1:]
    matrix -= matrix.mean(axis=0)
    matrix /= np.linalg.norm(matrix, axis=0)
    slopes = np.linalg.lstsq(matrix, values - values.mean(), rcond=None)[0]
    tested = len(design.levels) - 1
    return matrix[:, :tested] @ slopes[:tested], matrix[:, tested:] @ slopes[tested:]
