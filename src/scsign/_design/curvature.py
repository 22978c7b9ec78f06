"""Curved terms for numeric covariates, where a straight line would leave confounding behind."""

import numpy as np
from scipy.special import betaincc
from scipy.stats import rankdata

from scsign._design.linear import independent_columns, orthonormal_basis, residualize
from scsign._types import Floats

_DEGREE = 3
_RELATED = 0.2  # lenient: a needless term costs a degree of freedom, a missing one false hits


def rank_powers(values: Floats) -> Floats:
    """The columns of a cubic in the ranks, which run from -1 to 1. The first is the constant."""
    return ((2 * rankdata(values) - 1) / len(values) - 1)[:, None] ** np.arange(_DEGREE + 1)


def curves(covariates: Floats, terms: tuple[str, ...], exposure: Floats, first: int) -> list[tuple[str, Floats]]:
    """A cubic in each covariate's ranks that predicts the exposure better than the covariate alone, the surest first.

    A test stays valid if the adjustment fits either the feature or the exposure. Only the second can be had for all
    features at once. A skewed covariate, such as a laboratory value, is the usual case. Columns before the
    `first` get none.
    """
    n = len(covariates)
    linear = orthonormal_basis(np.column_stack([np.ones(n), covariates - covariates.mean(axis=0)]))
    exposure = residualize(exposure - exposure.mean(axis=0), linear)
    exposure /= np.maximum(np.linalg.norm(exposure, axis=0), np.finfo(float).tiny)

    candidates = []
    for term, column in zip(terms[first:], covariates.T[first:], strict=True):
        powers = rank_powers(column)[:, 1:]
        new = residualize(powers, linear)
        useful = independent_columns(new, scale=1e4 * np.linalg.norm(powers, axis=0))
        spare = n - linear.shape[1] - useful.sum()
        if not useful.any() or spare < 1:
            continue
        explained = min(np.square(orthonormal_basis(new[:, useful]).T @ exposure).sum(axis=0).max(), 1.0)
        if (pvalue := betaincc(useful.sum() / 2, spare / 2, explained)) < _RELATED:
            candidates.append((pvalue, term, powers[:, useful]))
    return [(term, powers) for _, term, powers in sorted(candidates, key=lambda candidate: candidate[:2])]
