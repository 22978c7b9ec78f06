"""Relabelling samples at random, while keeping their subjects and the exposure's link to the covariates."""

from typing import Any

import numpy as np
import pandas as pd

from scsign._design.design import Design
from scsign._design.linear import differs, orthonormal_basis, unit_means
from scsign._infer.variance.slopes import SlopeModel
from scsign._infer.variance.units import units_of
from scsign._kernels.shuffles import shuffle_rows
from scsign._types import Flags, Floats, Ints

# Chance imbalance in a stratum carries a little of the real labels into every permutation, so strata stay large.
_LEAST_STRATUM = 8
_LEAST_PEERS = 4
_DECIMALS = 9


class Permutations:
    """Draws new exposures for a design: level codes, or values if it is continuous.

    Without subjects, every sample is a subject of its own. A draw first swaps exposures between whole subjects, and
    then reorders them within each. `categorical` flags the covariate columns that code levels.
    """

    def __init__(self, design: Design, categorical: Flags) -> None:
        self.observed = design.codes if design.grouped else design.exposure[:, 0]
        self._subjects = design.unit_codes
        self._sizes = np.bincount(self._subjects)
        self._members: list[Ints] = np.split(np.argsort(self._subjects, kind="stable"), self._sizes.cumsum()[:-1])
        self._has_covariates = bool(design.covariates.shape[1])

        first = [rows[0] for rows in self._members]
        exposure = unit_means(design.exposure, self._subjects)[first]
        covariates = unit_means(design.covariates, self._subjects)[first]
        changes = design.exposure - exposure[self._subjects]
        # An exposure that merely drifts, such as age over a few visits, belongs to the subject.
        drifts = not design.grouped and units_of(design).kind == "between"
        self._drift = changes[:, 0] if drifts and differs(changes, design.exposure).any() else None
        self._level = self.observed[first] if self._drift is None else exposure[:, 0]
        self._varies = (np.bincount(self._subjects, differs(changes, design.exposure).any(axis=1)) > 0) & (not drifts)

        shifts = design.covariates - covariates[self._subjects]
        shifting = differs(shifts, design.covariates).any(axis=0)
        self._propensity = _fitted(changes, shifts[:, shifting])
        self._inner_strata = np.zeros(design.n_samples, dtype=int)
        self._peers: list[Any] = []
        if shifting.any():
            self._follow_shifting_covariates(design, categorical)

        # Subjects with one exposure can swap it with any other such; the rest need as many samples as they have.
        kinds = np.where(self._varies, self._sizes, 0)
        self._strata = np.empty(len(kinds), dtype=int)
        for index, kind in enumerate(np.unique(kinds)):
            own = kinds == kind
            found = strata(exposure[own], covariates[own], categorical & ~shifting)
            self._strata[own] = index * len(kinds) + found

    def describe(self, covariates: str) -> str:
        """The scheme, in words that follow "permuted"."""
        profiles = {tuple(np.sort(self.observed[rows])) for rows in self._members}
        if self._sizes.max() == 1:
            scheme = "between samples"
        elif not self._varies.any():
            scheme = "between whole subjects"
        elif len(profiles) == 1:
            scheme = "within subjects"
        else:
            scheme = "within subjects and between whole subjects"
        return scheme + f", keeping its link to {covariates}" * self._has_covariates

    def draw(self, rng: np.random.Generator) -> Floats | Ints:
        """One exposure for each sample."""
        donors = _shuffle_within(self._strata, rng)
        exposure: Any = self._level[donors][self._subjects]
        if self._drift is not None:
            return exposure + self._drift
        for subject in np.flatnonzero(self._varies):
            rows = self._members[subject]
            own = self.observed[rows][_shuffle_within(self._inner_strata[rows], rng)]
            exposure[rows] = self._arranged(self.observed[self._members[donors[subject]]], own, rng)
        for peers in self._peers:
            for rows, model in zip(peers, rng.permutation(peers), strict=True):
                rows, model = self._by_propensity(rows, rng), self._by_propensity(model, rng)
                exposure[rows] = self._arranged(exposure[rows], self.observed[model], rng)
        return exposure

    def _follow_shifting_covariates(self, design: Design, categorical: Flags) -> None:
        """Keep the link to covariates that change within subjects, such as the period of a crossover.

        A subject with many samples has strata of its own. One with few takes the order of a peer's exposures.
        """
        for size in np.unique(self._sizes[self._varies]):
            peers = np.array([self._members[index] for index in np.flatnonzero(self._varies & (self._sizes == size))])
            if size < 2 * _LEAST_STRATUM and len(peers) >= _LEAST_PEERS:
                self._peers.append(peers)
            elif size >= _LEAST_STRATUM:
                for rows in peers:
                    self._inner_strata[rows] = strata(design.exposure[rows], design.covariates[rows], categorical)

    def _by_propensity(self, rows: Ints, rng: np.random.Generator) -> Ints:
        return rows[np.lexsort((rng.random(len(rows)), *self._propensity[rows].T))]

    @staticmethod
    def _arranged(values: Floats | Ints, like: Floats | Ints, rng: np.random.Generator) -> Any:
        """`values`, in the rank order of `like`."""
        return np.sort(values)[np.lexsort((rng.random(len(like)), like)).argsort()]


def permuted_directions(
    model: SlopeModel, design: Design, keys: Floats, count: int, rng: np.random.Generator
) -> Floats:
    """The model's `direction` over the rows of its units, and below it `count` draws of it, in single precision.

    A subject's contrast changes its sign. The other rows change places with those of their kind and of their stratum
    of the covariates. Draws follow the order of the rows' `keys`, so that the order of the table does not matter.
    """
    units, direction = model.units, model.direction
    order = np.lexsort([np.abs(direction).round(_DECIMALS), (keys / np.abs(keys).max(initial=1e-300)).round(_DECIMALS)])
    codes = units.within.astype(int)
    if (covariates := design.covariates[:, design.fixed_effects.shape[1] :]).size:
        samples = np.unique(design.unit_codes, return_index=True)[1][units.owners]
        means = unit_means(covariates, design.unit_codes)[samples]
        exposure = unit_means(design.exposure, design.unit_codes)[samples]
        codes += 2 * strata(exposure, means, np.array([len(np.unique(own)) <= 2 for own in means.T]))
    draws = np.tile(direction.astype(np.float32), (count + 1, 1))
    codes = np.where(units.reversible, -1, codes)[order]
    for code in pd.unique(codes):
        rows = order[codes == code]
        uniforms = rng.random((count, len(rows)))
        if code < 0:
            draws[1:, rows] *= np.copysign(1, uniforms - 0.5)
        else:
            shuffle_rows(draws[1:], rows, uniforms)
    nuisance = model.nuisance.astype(np.float32)
    draws -= np.dot(draws @ nuisance, nuisance.T)
    draws /= np.maximum(np.sqrt(np.vecdot(draws, draws)), 1e-4)[:, None]
    return draws


def strata(exposure: Floats, covariates: Floats, categorical: Flags) -> Ints:
    """Codes for rows that share their categories and have a like propensity.

    Categories whose combinations would leave only a few rows each count through the propensity instead.
    """
    n_rows = len(exposure)
    cells = np.unique(covariates[:, categorical], axis=0, return_inverse=True)[1].ravel()
    if cells.max() >= max(n_rows / _LEAST_STRATUM, categorical.sum() + 1):
        cells = np.zeros(n_rows, dtype=int)
    propensity, size = _fitted(exposure, covariates), max(_LEAST_STRATUM, int(n_rows**0.5))
    codes, code = np.empty(n_rows, dtype=int), 0
    for cell in range(cells.max() + 1):
        rows = np.flatnonzero(cells == cell)
        for part in _split(rows, propensity, len(rows) // size):
            codes[part], code = code, code + 1
    return codes


def _split(rows: Ints, propensity: Floats, parts: int) -> list[Ints]:
    """Cut along the column that varies most, again and again, without parting equal rows."""
    spread = np.ptp(propensity[rows], axis=0)
    if parts < 2 or not spread.any():
        return [rows]
    values = propensity[rows, spread.argmax()]
    cut = np.sort(values)[len(rows) * (parts // 2) // parts]
    low = values < cut if cut > values.min() else values == cut
    share = int(np.clip(round(parts * low.mean()), 1, parts - 1))
    return _split(rows[low], propensity, share) + _split(rows[~low], propensity, parts - share)


def _fitted(exposure: Floats, covariates: Floats) -> Floats:
    """The linear propensity, in standard deviations of the exposure and rounded so that equal rows tie."""
    centred = covariates - covariates.mean(axis=0)
    basis = orthonormal_basis(centred[:, differs(centred, covariates).any(axis=0)])
    deviations = exposure - exposure.mean(axis=0)
    return np.round(basis @ (basis.T @ deviations) / (deviations.std() or 1), _DECIMALS)


def _shuffle_within(codes: Ints, rng: np.random.Generator) -> Ints:
    """Positions that move each row only among those with its code."""
    order = np.empty(len(codes), dtype=int)
    order[np.argsort(codes, kind="stable")] = np.lexsort((rng.random(len(codes)), codes))
    return order
