"""The six tests of Kodalci and Thas (2023), as published."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csc_array
from scipy.special import logit, ndtr
from scipy.stats import rankdata

from scsign._design.design import Design
from scsign._design.linear import independent_columns, orthonormal_basis, residualize
from scsign._infer.scores import Ratios
from scsign._infer.variance.regression import Z_95
from scsign._methods.sign.models import Fit, IndexModel, LogisticModel
from scsign._types import Floats

_TOLERANCE = 1e-8


@dataclass(frozen=True)
class PublishedTest:
    """One contrast, ready to be called on a block of features."""

    model: IndexModel | LogisticModel
    exposure: Floats
    level: Floats
    imputation: bool
    n_bootstrap: int
    seed: int

    @classmethod
    def prepare(
        cls,
        design: Design,
        level: Floats,
        library_size: Floats | None,
        *,
        sign: str,
        estimator: str,
        n_bootstrap: int,
        seed: int,
    ) -> "PublishedTest":
        """The conditional and imputation estimators adjust for library size, unless it adds nothing."""
        columns = np.column_stack([design.covariates, design.exposure])
        if estimator != "marginal" and library_size is not None:
            with_size = np.column_stack([design.matrix, library_size])
            if independent_columns(with_size)[-1]:
                columns = np.column_stack([library_size, columns])
        model = IndexModel(columns) if sign == "r" else LogisticModel(columns, firth=True)
        return cls(model, design.exposure[:, 0], level, estimator == "ri", n_bootstrap, seed)

    def __call__(self, block: csc_array) -> dict[str, Any]:
        """The columns of the result, and flags for the features that cannot be fitted."""
        if isinstance(self.model, IndexModel):
            outcome = Ratios.plain(self.level).scores(block).values
            estimate, se, statistic = self._rank_test(self.model, outcome)
        else:
            outcome = s_signs(block.toarray().T, self.level)
            estimate, se = self._sign_test(self.model, outcome)
            statistic = estimate / se
        return {
            "estimate": estimate,
            "se": se,
            "ci_low": estimate - Z_95 * se,
            "ci_high": estimate + Z_95 * se,
            "statistic": statistic,
            "pvalue": 2 * ndtr(-np.abs(statistic)),
            # The S-sign of a constant feature still has Firth's estimate, and the paper reports it.
            "constant": (np.ptp(outcome, axis=1) == 0) & isinstance(self.model, IndexModel),
        }

    def _sign_test(self, model: LogisticModel, signs: Floats) -> tuple[Floats, Floats]:
        fit = model.fit(signs, tolerance=_TOLERANCE)
        if not self.imputation:
            estimate, se = model.effect(fit), model.se(fit)
        else:
            estimate = model.marginal_effect(fit)
            se = self._bootstrap_se(model, signs) if self.n_bootstrap else self._influence_se(model, fit, signs)
        return estimate, np.where(fit.converged & (se > 0), se, np.nan)

    def _influence_se(self, model: LogisticModel, fit: Fit, signs: Floats) -> Floats:
        curves = []
        for chances, member in zip(model.imputed(fit), (1 - self.exposure, self.exposure), strict=True):
            mean = chances.mean(axis=1, keepdims=True)
            curves.append((member / member.mean() * (signs - chances) + chances - mean) / (mean * (1 - mean)))
        return np.linalg.norm(curves[1] - curves[0], axis=1) / len(self.exposure)

    def _bootstrap_se(self, model: LogisticModel, signs: Floats) -> Floats:
        """Samples are drawn within groups, so that no draw lacks one. All features share the draws."""
        rng = np.random.default_rng(self.seed)
        order = np.lexsort([*self.model.matrix.T.round(9), self.level])  # so that the rows' order does not matter
        groups = [order[self.exposure[order] == code] for code in (0, 1)]
        estimates = []
        for _ in range(self.n_bootstrap):
            drawn = np.concatenate([rng.choice(group, len(group)) for group in groups])
            repeats = np.bincount(drawn, minlength=len(self.exposure))
            estimates.append(model.marginal_effect(model.fit(signs, tolerance=1e-6, repeats=repeats), repeats))
        return np.std(estimates, axis=0, ddof=1)

    def _rank_test(self, model: IndexModel, ranks: Floats) -> tuple[Floats, Floats, Floats]:
        fit = model.fit(ranks, tolerance=_TOLERANCE)
        separated = ~fit.converged
        if separated.any():
            # One more pair, split evenly between the two orders, keeps the solution finite.
            pairs = max(np.sum(self.exposure == self.exposure.min()) * np.sum(self.exposure > self.exposure.min()), 1)
            refit = model.fit(ranks[separated] * pairs / (pairs + 1), tolerance=_TOLERANCE)
            fit.coefficients[separated] = refit.coefficients
        if self.imputation:
            index, index_se = self._imputed_index(model, fit, ranks)
            estimate, statistic = logit(index), (index - 0.5) / index_se
            se: Floats = index_se / (index * (1 - index))
        else:
            estimate, se = model.effect(fit), model.sandwich_se(fit, ranks)
            statistic = estimate / se
        # Under separation the sandwich collapses, so the test falls back on the variance under the null.
        degenerate = separated | ~(se > 0)
        statistic[degenerate] = _rank_score(model.matrix, ranks[degenerate])
        se[degenerate] = np.abs(estimate[degenerate] / np.where(statistic == 0, np.nan, statistic)[degenerate])
        return estimate, se, statistic

    def _imputed_index(self, model: IndexModel, fit: Fit, ranks: Floats) -> tuple[Floats, Floats]:
        group, n = self.exposure, len(self.exposure)
        share, effect = group.mean(), model.effect(fit)
        as_group, as_reference = model.chances_to_win(fit, effect), 1 - model.chances_to_win(fit, -effect)
        index = np.clip(as_group.mean(axis=1), 1e-12, 1 - 1e-12)
        # A sample's rank among all, less its rank in its own group, counts the other group's samples below it.
        below = n * (ranks + 0.5)
        for member in (group == 0, group == 1):
            below[:, member] -= rankdata(ranks[:, member], axis=1) - 0.5
        concordant = np.where(group == 1, below, group.sum() - below)
        curve = concordant / ((n - 1) * share * (1 - share)) - 2 * index[:, None]
        curve += (group - share) * (as_reference / (1 - share) - as_group / share)
        se = np.linalg.norm(curve, axis=1) / n
        return index, np.where(se > 0, se, np.nan)


def s_signs(values: Floats, level: Floats) -> Floats:
    """1 where a feature is above the frame once their medians are made equal, 1/2 at a tie, else 0.

    The paper counts the samples below, so its coefficients have the opposite sign.
    """
    centre = np.median(values, axis=1)
    smallest = np.where(values > 0, values, np.inf).min(axis=1)
    centre = np.where((centre == 0) & np.isfinite(smallest), smallest, centre)
    feature, frame = values * np.median(level), level * centre[:, None]
    return np.where(np.isclose(feature, frame, rtol=1e-11, atol=0), 0.5, feature > frame)


def _rank_score(matrix: Floats, ranks: Floats) -> Floats:
    """The Wilcoxon statistic, after covariates."""
    basis = orthonormal_basis(np.column_stack([np.ones(len(matrix)), matrix[:, :-1]]))
    exposure, residuals = residualize(matrix[:, -1], basis), residualize(ranks.T, basis)
    scale = np.linalg.norm(exposure) * np.linalg.norm(residuals, axis=0) / np.sqrt(len(matrix) - basis.shape[1])
    return exposure @ residuals / np.where(scale > 1e-9, scale, np.inf)
