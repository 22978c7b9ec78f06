"""The two regression models, fitted to a block of features that share a design."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from scsign._design.linear import distinct_rows
from scsign._kernels import pair_sums
from scsign._kernels.logistic import fit_logistic
from scsign._kernels.pim import fit_pim
from scsign._kernels.pim_variance import sandwich_variance
from scsign._kernels.sorting import WORK_ROWS
from scsign._types import Flags, Floats, Ints

_SEPARATED = 1e-7  # share of its starting information below which a direction has none left


@dataclass(frozen=True)
class Fit:
    """One row a feature, on the scale of the standardised design."""

    coefficients: Floats
    factors: Floats
    """Cholesky factors of the information."""
    converged: Flags


class _Model:
    """Standardises a design whose last column is the exposure, and pools its equal rows."""

    def __init__(self, matrix: Floats, *, intercept: bool) -> None:
        # Medians, since an outlier would otherwise shrink every other sample's difference to rounding error.
        centred = matrix - np.median(matrix, axis=0)
        spreads = np.array([np.median(np.abs(column[column != 0])) for column in centred.T])
        self.spread = spreads[-1]
        self.matrix = np.column_stack([np.ones((len(matrix), int(intercept))), centred / spreads])
        rows, pooled, counts = distinct_rows(self.matrix)
        self.rows, self.pooled, self.counts = np.ascontiguousarray(rows.T), pooled, counts.astype(float)

    def effect(self, fit: Fit) -> Floats:
        """The exposure's coefficient, in its own units."""
        return fit.coefficients[:, -1] / self.spread

    def _empty_fit(self, start: Floats) -> Fit:
        m, p = start.shape
        return Fit(np.ascontiguousarray(start), np.zeros((m, p, p)), np.zeros(m, dtype=bool))


class IndexModel(_Model):
    """The probabilistic index model. Outcomes are midranks on a scale from -1/2 to 1/2."""

    def __init__(self, matrix: Floats) -> None:
        super().__init__(matrix, intercept=False)
        self.weights = self.counts / len(matrix)
        centred = self.matrix - self.matrix.mean(axis=0)
        at_zero = centred.T @ centred / (4 * len(matrix))
        pivots = np.diag(np.linalg.cholesky(at_zero))
        self._least_pivots = np.sqrt(_SEPARATED) * np.minimum(pivots, 0.25)
        self._first_step = np.linalg.inv(at_zero)

    def fit(self, ranks: Floats, *, tolerance: float | None = None) -> Fit:
        """Newton's error is about the square of `tolerance`; its first step is least squares on the ranks.

        By default, that error is under a hundredth of a standard error.
        """
        tolerance = tolerance or 0.2 / ranks.shape[1] ** 0.25
        targets = ranks @ self.matrix / ranks.shape[1]
        fit = self._empty_fit(targets @ self._first_step)
        p, n = self.rows.shape
        floats, moments, integers = _pair_work(n, rows=p + 4, moments=p + 2)
        problem = self.rows, self.weights, targets, tolerance, self._least_pivots
        work = pair_sums.series(), floats, moments, integers, np.zeros((2, p))
        fit_pim(*problem, *work, fit.coefficients, fit.factors, fit.converged)
        return fit

    def fitted(self, fit: Fit) -> Floats:
        """Each sample's expected rank."""
        return _mean_wins(fit.coefficients @ self.rows, self.weights).take(self.pooled, axis=1)

    def chances_to_win(self, fit: Fit, effect: Floats) -> Floats:
        """For each sample, its mean chance to rank above the others, were its exposure ahead by `effect`."""
        predictor = fit.coefficients[:, :-1] @ self.rows[:-1]
        both = np.hstack([predictor, predictor + effect[:, None]])
        wins = _mean_wins(both, np.concatenate([self.weights, np.zeros_like(self.weights)]))
        n = len(self.pooled)
        against_itself = expit(effect)[:, None]
        return (n * (0.5 + wins.take(len(self.weights) + self.pooled, axis=1)) - against_itself) / (n - 1)

    def marginal_effect(self, fit: Fit) -> Floats:
        """The log odds of the probabilistic index, averaged over the covariates of all pairs."""
        return logit(np.clip(self.chances_to_win(fit, self.effect(fit)).mean(axis=1), 1e-12, 1 - 1e-12))

    def sandwich_se(self, fit: Fit, ranks: Floats) -> Floats:
        """The exposure's standard error, where the fit converged and the sandwich is positive."""
        n, p = self.matrix.shape
        floats, _, integers = _pair_work(n, rows=3, moments=0)
        variances = np.full(len(ranks), np.nan)
        good = np.flatnonzero(fit.converged)
        factors = fit.factors[good]
        last_rows = np.linalg.solve(factors @ factors.mT, np.eye(p)[-1]) / n**2
        samples = fit.coefficients[good] @ self.matrix.T, last_rows @ self.matrix.T, ranks[good], ranks[good].argsort()
        for feature, *arrays in zip(good, *samples, strict=True):
            variances[feature] = sandwich_variance(*arrays, pair_sums.series(), floats, integers)
        return np.sqrt(np.where(variances > 0, variances, np.nan)) / self.spread


class LogisticModel(_Model):
    """Logistic regression. Outcomes lie between 0 and 1."""

    def __init__(self, matrix: Floats, *, firth: bool = False) -> None:
        super().__init__(matrix, intercept=True)
        self.firth = firth

    def fit(self, signs: Floats, *, tolerance: float = 1e-4, repeats: Ints | None = None) -> Fit:
        """`repeats` says how often a bootstrap drew each sample."""
        p, n = self.rows.shape
        weights = self.counts if repeats is None else np.bincount(self.pooled, repeats, minlength=n)
        targets = signs @ (self.matrix if repeats is None else self.matrix * repeats[:, None])
        start = np.zeros((len(signs), p))
        start[:, 0] = logit((targets[:, 0] + 0.5) / (weights.sum() + 1))
        fit = self._empty_fit(start)
        work = np.empty((5, n)), np.zeros((3, p))
        fit_logistic(self.rows, weights, targets, tolerance, self.firth, *work, start, fit.factors, fit.converged)
        return fit

    def fitted(self, fit: Fit) -> Floats:
        """Each sample's chance of a 1."""
        return expit(fit.coefficients @ self.matrix.T)

    def imputed(self, fit: Fit) -> tuple[Floats, Floats]:
        """Each sample's chance of a 1, were it in the reference level and were it in the group."""
        predictor = fit.coefficients[:, :-1] @ self.matrix[:, :-1].T
        low, high = np.quantile(self.matrix[:, -1], [0, 1])
        slope = fit.coefficients[:, -1:]
        return expit(predictor + slope * low), expit(predictor + slope * high)

    def marginal_effect(self, fit: Fit, repeats: Ints | None = None) -> Floats:
        """The log odds ratio of those two chances, each averaged over the samples."""
        reference, group = (np.average(chances, axis=1, weights=repeats) for chances in self.imputed(fit))
        return logit(group) - logit(reference)

    def se(self, fit: Fit) -> Floats:
        """The exposure's standard error from the information."""
        pivot = fit.factors[:, -1, -1]
        return 1 / (self.spread * np.where(pivot > 0, pivot, np.nan))


def _mean_wins(predictors: Floats, weights: Floats) -> Floats:
    out = np.empty(predictors.shape)
    pair_sums.mean_wins(predictors, weights, pair_sums.series(), *_pair_work(len(weights), rows=2, moments=2), out)
    return out


def _pair_work(n: int, *, rows: int, moments: int) -> tuple[Floats, Floats, Ints]:
    # There is room for a panel a sample, but only the pages of the panels in use are ever touched.
    return (
        np.empty((pair_sums.MAX_TERMS + rows, n)),
        np.zeros((moments, n, pair_sums.MAX_TERMS)),
        np.empty((3 + WORK_ROWS, n + 2), dtype=np.int64),
    )
