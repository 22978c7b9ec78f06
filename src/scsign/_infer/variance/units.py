"""The independent units of a design: samples, or one summary for each subject."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from scsign._design.design import Design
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

    @property
    def kind(self) -> str:
        if self.weights is None:
            return "independent"
        return "within" if self.within.all() else "mixed" if self.within.any() else "between"

    @property
    def smallest_pvalue(self) -> float:
        """No rank test of two groups can show more than that the labels are in the most extreme order."""
        return min(1.0, 2 * math.exp(-self.log_arrangements))

    def rows(self, values: Floats) -> Floats:
        """Map an array whose first axis is samples."""
        return values if self.weights is None else self.weights @ values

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

    Rows are scaled to equal variance for a correlation of 1/2 within subjects. `modelled_variance` allows for any.
    """
    exposure, n = design.exposure, design.n_samples
    if design.subjects is None or design.subjects.max() + 1 == n:
        return Units(None, np.zeros(n, dtype=bool), np.arange(n), _log_arrangements(exposure))

    members = np.split(np.argsort(design.subjects, kind="stable"), np.bincount(design.subjects).cumsum()[:-1])
    means = np.array([exposure[samples].mean(axis=0) for samples in members])
    deviations = exposure - means[design.subjects]
    if not design.grouped and deviations.var() < _MOSTLY_BETWEEN * exposure.var():
        deviations[:] = 0
    contrasts = [_contrasts(deviations[samples], exposure.std()) for samples in members]
    constant = np.array([not len(rows) for rows in contrasts])
    # Subjects that stay at one and the same level have nobody to be compared with.
    use_means = len(np.unique(means[constant], axis=0)) > 1

    blocks = [
        np.full((int(use_means), len(samples)), 1 / math.sqrt(len(samples) * (len(samples) + 1))) if flat else rows
        for samples, rows, flat in zip(members, contrasts, constant, strict=True)
    ]
    owners = np.repeat(np.arange(len(blocks)), [len(block) for block in blocks])
    weights = sparse.csr_array(
        sparse.block_diag([sparse.coo_array(block) for block in blocks], format="csc")[
            :, np.argsort(np.concatenate(members))
        ]
    )
    arrangements = (~constant).sum() * math.log(2) + (_log_arrangements(means[constant]) if use_means else 0)
    membership = sparse.csr_array((np.ones(n), (np.arange(n), design.subjects)))
    return Units(weights, ~constant[owners], owners, arrangements, membership)


def _contrasts(deviations: Floats, scale: float) -> Floats:
    """Orthonormal rows that span a subject's changes of exposure."""
    _, sizes, rows = np.linalg.svd(deviations.T, full_matrices=False)
    return rows[sizes > 1e-9 * scale]


def _log_arrangements(exposure: Floats) -> float:
    ties = np.unique(exposure, axis=0, return_counts=True)[1]
    return math.lgamma(len(exposure) + 1) - sum(math.lgamma(count + 1) for count in ties.tolist())
