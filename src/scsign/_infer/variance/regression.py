"""The variance engine: least squares for many features on one design, valid in small and unequal groups.

Values have their samples on the last axis.
"""

from itertools import combinations

import numpy as np
from scipy import special
from scipy.sparse import csr_array

from scsign._design.design import Design
from scsign._design.linear import deviations, independent_columns, membership, residualize
from scsign._infer.variance.units import Units
from scsign._messages import NotEstimableError, option
from scsign._types import Floats, Ints

Z_95 = 1.959963984540054
MIN_VARIANCE = 1e-20  # of a value on the log scale; less is rounding
_NO_FREEDOM = 1e-8


class Regression:
    """The tested columns, and then the differences between them, given the covariates.

    It is fitted to the rows of `units`, or else to the samples, which `clusters` may tie together.

    The bias-reduced sandwich (HC2, or CR2 with clusters) allows unequal spread, but is near zero when a small group
    happens to hold only zeros. The pooled variance covers that case, so callers take the larger of the two. The
    sandwich has the degrees of freedom of Bell and McCaffrey.
    """

    def __init__(
        self, tested: Floats, covariates: Floats, units: Units | None = None, clusters: Ints | None = None
    ) -> None:
        self.rows = np.asarray if units is None else units.rows
        self.nuisance = nuisance_basis(covariates, units)
        centred = tested - tested.mean(axis=0)
        directions, triangle = np.linalg.qr(residualize(self.rows(centred), self.nuisance))
        self.directions, self.lengths = directions * np.sign(triangle.diagonal()), np.abs(triangle.diagonal())
        self.basis = np.column_stack([self.nuisance, self.directions])
        self.n_effects, self.residual_df = tested.shape[1], len(self.basis) - self.basis.shape[1]
        if self.residual_df < 1 or (self.lengths < 1e-9 * np.linalg.norm(centred, axis=0)).any():
            if len(self.basis) == len(tested):
                raise NotEstimableError(
                    f"The groups and covariates use up all {len(tested)} samples. Drop some covariates."
                )
            raise NotEstimableError(
                "Once each subject's samples are taken together, too few subjects are left free to show an effect. "
                "A test needs at least 3, and one more for each covariate; none of these may mirror the tested column. "
                f"If that column starts at some visit in one arm, test the arm, with "
                f"the visit as {option('interaction')}."
            )
        self.weights = with_pairs(np.linalg.solve(triangle, directions.T).T).T
        self.unit_variance = sum_of_squares(self.weights)
        self._clusters, self._members = clusters, None if clusters is None else membership(clusters)
        self.adjusted_weights = self._reduce_bias()
        self.df = np.array([self._degrees_of_freedom(row) for row in self.adjusted_weights])

    def effects(self, values: Floats) -> Floats:
        """The estimate of each contrast, on a new last axis."""
        return self._on_rows(values) @ self.weights.T.astype(values.dtype)

    def residuals(self, values: Floats) -> Floats:
        rows, basis = self._on_rows(values), self.basis.astype(values.dtype)
        fitted = (rows @ basis) @ basis.T
        return np.subtract(rows, fitted, out=fitted)

    def _on_rows(self, values: Floats) -> Floats:
        return self.rows(values.T).T

    def _reduce_bias(self) -> Floats:
        """Multiply each cluster's weights by (I - H)^(-1/2), which undoes how the fit shrinks its residuals."""
        adjusted = self.weights * _inverse_root(1 - sum_of_squares(self.basis))
        for cluster in () if self._clusters is None else np.flatnonzero(np.bincount(self._clusters) > 1):
            rows = self._clusters == cluster
            axes, lengths, _ = np.linalg.svd(self.basis[rows], full_matrices=False)
            weights = self.weights[:, rows]
            adjusted[:, rows] = weights + (weights @ axes * (_inverse_root(1 - lengths**2) - 1)) @ axes.T
        return adjusted

    def _degrees_of_freedom(self, adjusted: Floats) -> float:
        """Satterthwaite's, for the sandwich under equal and independent errors."""
        own, fitted = _summed(self._members, adjusted**2), _summed(self._members, self.basis.T * adjusted).T
        explained = sum_of_squares(fitted)
        spread = own @ (own - 2 * explained) + ((fitted.T @ fitted) ** 2).sum()
        return max((own - explained).sum() ** 2 / spread, 1.0) if spread > 0 else 1.0


class SampleRegression(Regression):
    """All levels of a design on its samples, with the subjects as clusters. The log-ratio methods use it."""

    def __init__(self, design: Design) -> None:
        n = design.n_samples
        repeated = design.subjects is not None and design.subjects.max() + 1 < n
        super().__init__(design.exposure, design.covariates, clusters=design.subjects if repeated else None)
        # The pooled variance is taken at the level where contrasts are formed, and the sandwich at the outermost.
        varying = [codes for codes in design.nesting if deviations(design.exposure, codes).any()]
        self._pooling = pooling = [np.arange(n), *design.nesting[:1], *varying][-1]
        self._sizes, self._pools = np.bincount(pooling), membership(pooling)

        # It has a part between subjects and a part within them, each with its own share of freedom.
        totals = self._pools @ self.weights.T
        between_df = len(self._sizes) - ((self._pools @ self.basis) ** 2).sum(axis=1) @ (1 / self._sizes)
        within_df = self.residual_df - between_df
        inside = self.weights.T - (totals / self._sizes[:, None])[pooling]
        self._between = totals.T @ totals * (1 / between_df if between_df > _NO_FREEDOM else 0)
        self._within = inside.T @ inside * (1 / within_df if within_df > _NO_FREEDOM else 0)

    def scores(self, residuals: Floats, contrast: int) -> tuple[Floats, Floats]:
        """Linear maps of the residuals, whose sums of squares are the sandwich and the pooled variance."""
        sandwich = _summed(self._members, residuals * self.adjusted_weights[contrast])
        between, within = np.sqrt([self._between[contrast, contrast], self._within[contrast, contrast]])
        if self._members is None:
            return sandwich, residuals * between
        means, inside = self._split(residuals)
        return sandwich, np.concatenate([means * between, inside * within], axis=-1)

    def variances(self, residuals: Floats, noise: Floats | float = 0.0) -> Floats:
        """The variance of each contrast, on a new last axis.

        `noise` is the variance that averaging over thinnings took out of a value. The pooled variance gets it back,
        since the samples that were not thinned still have theirs.
        """
        if self._members is None:
            factors = np.vstack([self.adjusted_weights**2, np.ones(residuals.shape[-1])])
            sums = np.square(residuals) @ factors.T.astype(residuals.dtype)
            sandwich, pooled = sums[..., :-1], sums[..., -1:] * self._between.diagonal()
        else:
            parts = [[sum_of_squares(part) for part in self.scores(residuals, k)] for k in range(len(self.df))]
            sandwich, pooled = np.stack(parts, axis=-1)
        return np.maximum(sandwich, pooled + np.multiply.outer(noise + MIN_VARIANCE, self.unit_variance))

    def covariances(self, residuals: Floats, noise: Floats | float = 0.0) -> Floats:
        """The sandwich and the pooled covariance of the levels' effects, stacked on a new first axis."""
        own = slice(self.n_effects)
        scores = np.stack([_summed(self._members, residuals * row) for row in self.adjusted_weights[own]], axis=-2)
        between, within = map(sum_of_squares, self._split(residuals))
        unit, outer = self.weights[own] @ self.weights[own].T, np.multiply.outer
        pooled = outer(between, self._between[own, own]) + outer(within, self._within[own, own])
        return np.stack([scores @ scores.swapaxes(-1, -2), pooled + outer(noise, unit)]) + MIN_VARIANCE * unit

    def joint_test(self, effects: Floats, covariances: Floats) -> tuple[Floats, Floats]:
        """The smaller of the two Wald statistics for all levels, and its p-value as Hotelling's T²."""
        wald = wald_statistic(effects[..., : self.n_effects], covariances).min(axis=0)
        df = max(self.df.min() - self.n_effects + 1, 1)
        return wald, special.fdtrc(self.n_effects, df, wald * df / (self.n_effects * (df + self.n_effects - 1)))

    def _split(self, residuals: Floats) -> tuple[Floats, Floats]:
        """Each subject's mean, and each sample's distance from it."""
        if self._members is None:
            return residuals, residuals[..., :0]
        means = _summed(self._pools, residuals) / self._sizes
        return means, residuals - means[..., self._pooling]


def nuisance_basis(covariates: Floats, units: Units | None = None) -> Floats:
    """Orthonormal columns for an intercept and the covariates, less any that the units leave no trace of."""
    columns = np.column_stack([np.ones(len(covariates)), covariates - covariates.mean(axis=0)])
    rows = columns if units is None else units.rows(columns)
    return np.linalg.qr(rows[:, independent_columns(rows, scale=np.linalg.norm(columns, axis=0))])[0]


def with_pairs(effects: Floats) -> Floats:
    """Append, on the last axis, the difference between each pair of levels other than the reference."""
    pairs = [effects[..., [high]] - effects[..., [low]] for low, high in combinations(range(effects.shape[-1]), 2)]
    return np.concatenate([effects, *pairs], axis=-1)


def sum_of_squares(values: Floats) -> Floats:
    """Along the last axis."""
    return np.vecdot(values, values)


def wald_statistic(effects: Floats, covariance: Floats) -> Floats:
    """The squared length of the effects in the metric of their covariance."""
    return np.einsum("...a,...ab,...b->...", effects, np.linalg.pinv(covariance, hermitian=True), effects)


def t_pvalue(statistic: Floats, df: Floats | float) -> Floats:
    """Two-sided. Infinite `df` gives the normal law."""
    return 2 * special.stdtr(df, -np.abs(statistic))


def t_to_z(t: Floats, df: Floats) -> Floats:
    """The normal deviate with nearly the same tail area (Bailey 1980)."""
    return np.copysign((8 * df + 1) / (8 * df + 9) * np.sqrt((df + 19 / 12) * np.log1p(t * t / (df + 1 / 12))), t)


def t_reach(se: Floats, df: Floats | float) -> Floats:
    """Half of a 95% interval. Features mostly share their degrees of freedom, and a quantile is slow to find."""
    distinct, places = np.unique(df, return_inverse=True)
    return special.stdtrit(distinct, 0.975)[places].reshape(np.shape(df)) * se


def interval(estimate: Floats, se: Floats, df: Floats | float) -> dict[str, Floats]:
    """The result columns for an estimate and its 95% interval."""
    reach = t_reach(se, df)
    return {"estimate": estimate, "se": se, "ci_low": estimate - reach, "ci_high": estimate + reach}


def _summed(members: csr_array | None, values: Floats) -> Floats:
    if members is None:
        return values
    return (members @ values.reshape(-1, values.shape[-1]).T).T.reshape(*values.shape[:-1], -1)


def _inverse_root(values: Floats) -> Floats:
    return np.where(values > _NO_FREEDOM, np.maximum(values, _NO_FREEDOM) ** -0.5, 0.0)
