"""The independent units of a design: samples, or one summary for each subject."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from scsign._design.design import Design
from scsign._design.linear import deviations, distinct_rows, membership, orthonormal_basis, residualize, unit_means
from scsign._types import Flags, Floats, Ints

_MOSTLY_BETWEEN = 0.1  # share of a continuous exposure's variance within subjects, below which that part is ignored


@dataclass(frozen=True)
class Units:
    """A linear map from samples to rows, such that different subjects never share a row."""

    weights: sparse.csr_array | None
    """Rows by samples; None if every sample is its own row."""
    within: Flags
    """Which rows are contrasts within a subject. The others are means."""
    owners: Ints
    """Each row's subject."""
    log_arrangements: float
    """The log of the number of equally likely ways to label the units."""
    membership: sparse.csr_array | None = None
    """Samples by subjects."""
    compared: Flags | None = None
    """In an interaction: the contrasts that are compared between subjects, as a change is between arms."""

    @property
    def reversible(self) -> Flags:
        """The rows that are as likely to have the other sign if there is no effect."""
        return self.within if self.compared is None else self.within & ~self.compared

    @property
    def kind(self) -> str:
        if self.weights is None:
            return "independent"
        if self.compared is not None and self.within.all():
            return "changes"
        return "within" if self.within.all() else "mixed" if self.within.any() else "between"

    @property
    def smallest_pvalue(self) -> float:
        """No rank test of two groups can show more than that the labels are in the most extreme order."""
        return min(1.0, 2 * math.exp(-self.log_arrangements))

    def rows(self, values: Floats) -> Floats:
        """Map an array whose first axis is samples."""
        return values if self.weights is None else self.weights @ values

    def on_samples(self, weights: Floats) -> Floats:
        """The samples' weights in a weighted sum of rows."""
        return weights if self.weights is None else self.weights.T @ weights

    def modelled_variance(self, direction: Floats, scores: Floats, pooled: Floats) -> Floats:
        """The variance of a weighted sum of rows, from each feature's variance within and between subjects."""
        if self.weights is None or self.membership is None or self.within.all():
            return pooled
        shared, own = self.weights.sum(axis=1) ** 2, self.weights.power(2).sum(axis=1)
        sums, (n, n_subjects) = scores @ self.membership, self.membership.shape
        inside = (np.vecdot(scores, scores) - sums**2 @ (1 / self.membership.sum(axis=0))) / (n - n_subjects)
        inside = np.clip(inside, 0, pooled / own.mean())
        return inside * (direction**2 @ own) + (pooled - inside * own.mean()) * (direction**2 @ shared) / shared.mean()


def units_of(design: Design) -> Units:
    """A subject whose exposure varies gives its contrast, and any other its mean.

    With nested units, a subject is an outermost one, and its contrast comes from the innermost level at which its
    exposure varies. Rows are scaled to equal variance for a correlation of 1/2. `modelled_variance` allows for any.
    """
    n, subjects = design.n_samples, design.subjects
    if subjects is None or subjects.max() + 1 == n:
        return units_of_samples(design)

    terms, sizes = np.column_stack([design.exposure, design.main_effects]), np.bincount(subjects)
    changes = _innermost_changes(terms, design)
    constant = np.bincount(subjects, changes.any(axis=1)) == 0
    means = unit_means(terms, subjects)[np.unique(subjects, return_index=True)[1]]
    # Subjects that stay at one and the same level have nobody to be compared with.
    use_means = len(np.unique(means[constant], axis=0)) > 1
    arrangements = _log_arrangements(means[constant, : design.n_tested]) if use_means else 0.0
    compared = np.zeros(len(sizes), dtype=bool)
    if design.n_main_effects:
        changes, along = _interaction_contrasts(changes, subjects)
        compared = ~constant & (along >= 0)
        arrangements += _log_arrangements(
            np.column_stack([along, np.where(along, means[:, 1], means[:, 2])])[compared].round(9)
        )
    arrangements += (~constant & ~compared).sum() * math.log(2)

    contrasts = _orthonormal_rows(changes, subjects)
    if design.inner:  # the units within a subject share part of their change
        contrasts /= np.sqrt(0.5 + np.bincount(subjects, changes.any(axis=1)) / 4)[subjects, None]
    contrasts[:, 0] += (use_means * constant / np.sqrt(sizes * (sizes + 1.0)))[subjects]
    samples, axes = np.nonzero(contrasts)
    used, rows = np.unique(subjects[samples] * contrasts.shape[1] + axes, return_inverse=True)
    weights = sparse.csr_array((contrasts[samples, axes], (rows, samples)), shape=(len(used), n))
    owners, members = used // contrasts.shape[1], membership(subjects).T.tocsr()
    return Units(
        weights, ~constant[owners], owners, arrangements, members, compared[owners] if design.n_main_effects else None
    )


def units_of_samples(design: Design) -> Units:
    """Each sample is its own row."""
    n = design.n_samples
    return Units(None, np.zeros(n, dtype=bool), np.arange(n), _log_arrangements(design.exposure))


def _innermost_changes(terms: Floats, design: Design) -> Floats:
    """How the terms vary at the innermost level of each subject at which they do."""
    found, settled = np.zeros_like(terms), np.zeros(len(terms), dtype=bool)
    subjects, spread = design.nesting[0], terms.var()
    for codes in reversed(design.nesting):
        changes = deviations(terms, codes)
        if design.grouped or design.n_main_effects or changes.var() >= _MOSTLY_BETWEEN * spread:
            found[~settled] = changes[~settled]
            settled = np.bincount(subjects, found.any(axis=1))[subjects] > 0
        terms = unit_means(terms, codes)
    return found


def _interaction_contrasts(changes: Floats, subjects: Ints) -> tuple[Floats, Ints]:
    """A subject gives its own interaction if it has one, as a cage with both arms does, and else its rise.

    Also returns the main effect that each subject's rise is along, or -1.
    """
    sums = partial(np.bincount, subjects)
    along = (sums(changes[:, 2] ** 2) >= sums(changes[:, 1] ** 2)).astype(int)
    own = changes[:, [1, 2, 0]]
    for done in range(2):
        axis = own[:, done] * (sums(own[:, done] ** 2) > 1e-18)[subjects]
        axis /= np.sqrt(np.maximum(sums(axis**2), 1e-18))[subjects]
        for later in range(done + 1, 3):
            own[:, later] -= axis * sums(axis * own[:, later])[subjects]
    in_all = sums(residualize(changes[:, 0], orthonormal_basis(changes[:, 1:])) ** 2)
    along[sums(own[:, 2] ** 2) > _MOSTLY_BETWEEN * in_all + 1e-18 * np.square(changes[:, 0]).sum()] = -1
    return np.choose(along[subjects] + 1, [own[:, 2], changes[:, 1], changes[:, 2]])[:, None], along


def _orthonormal_rows(changes: Floats, subjects: Ints) -> Floats:
    """Within each subject, orthonormal columns that span its changes, and then zeros."""
    if changes.shape[1] == 1:
        lengths = np.sqrt(np.bincount(subjects, changes[:, 0] ** 2))
        return changes / np.where(lengths > 0, lengths, 1)[subjects, None]
    found, least = np.zeros_like(changes), 1e-9 * np.abs(changes).max()
    for samples in np.split(np.argsort(subjects, kind="stable"), np.bincount(subjects).cumsum()[:-1]):
        _, sizes, rows = np.linalg.svd(changes[samples].T, full_matrices=False)
        found[samples, : np.sum(sizes > least)] = rows[sizes > least].T
    return found


def _log_arrangements(exposure: Floats) -> float:
    ties = distinct_rows(exposure)[2]
    return math.lgamma(len(exposure) + 1) - sum(math.lgamma(count + 1) for count in ties[ties > 1].tolist())
