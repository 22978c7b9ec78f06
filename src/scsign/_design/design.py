"""What is compared, and what is adjusted for, as arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from scsign._design.curvature import curves
from scsign._design.linear import independent_columns
from scsign._types import Floats, Ints

_SPARE_UNITS = 12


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
    """Codes from 0, if samples are paired or repeated."""
    span: float = 1.0
    """The step in the exposure that is like that between two equal groups: two standard deviations of a number."""
    curved_terms: tuple[str, ...] = ()
    """The covariates that were given a curve as well as a line."""

    @classmethod
    def of_levels(cls, levels: tuple[str, ...], codes: Ints) -> "Design":
        """Each level against the first, with nothing to adjust for."""
        return cls(
            levels, codes, (codes[:, None] == np.arange(1, len(levels))).astype(float), np.empty((len(codes), 0))
        )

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
        """Columns that span the tested ones and favour no level."""
        return self.flags if self.grouped and self.n_tested > 1 else self.exposure

    @property
    def position(self) -> Floats:
        """The one tested column, centred and in steps of `span`. A shift between the groups acts along it."""
        return (self.exposure[:, 0] - self.exposure[:, 0].mean()) / self.span

    @property
    def matrix(self) -> Floats:
        """Intercept, exposure, covariates."""
        return np.column_stack([np.ones(self.n_samples), self.exposure, self.covariates])

    def reordered(self, order: Ints) -> "Design":
        """The same design with its samples in another order."""
        arrays: dict[str, Any] = {name: getattr(self, name) for name in ("codes", "exposure", "covariates", "subjects")}
        return replace(self, **{name: values[order] for name, values in arrays.items() if values is not None})

    def adjusted(self, covariates: Floats, terms: tuple[str, ...]) -> "Design":
        """With more nuisance columns, less those that are constant or repeat others."""
        covariates, terms = np.column_stack([self.covariates, covariates]), self.covariate_terms + terms
        needed = independent_columns(covariates - covariates.mean(axis=0), scale=np.linalg.norm(covariates, axis=0))
        return replace(self, covariates=covariates[:, needed], covariate_terms=tuple(compress(terms, needed)))

    def curved(self) -> "Design":
        """With the curves that the covariates need, as far as the units can pay for them."""
        units = self.n_samples if self.subjects is None else self.subjects.max() + 1
        spare, design = units - _SPARE_UNITS - self.matrix.shape[1], self
        for term, powers in curves(self.covariates, self.covariate_terms, self.directions):
            added = powers[:, : max(0, spare)]
            if added.size:
                spare -= added.shape[1]
                design = design.adjusted(added, (term,) * added.shape[1])
                design = replace(design, curved_terms=tuple(dict.fromkeys([*design.curved_terms, term])))
        return design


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
    tested = design.n_tested
    return matrix[:, :tested] @ slopes[:tested], matrix[:, tested:] @ slopes[tested:]
