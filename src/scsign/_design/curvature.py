"""Curved terms for numeric covariates, where a straight line would leave confounding behind.

`known` is sets by samples. Each set gets what a study of just its samples would, and zeros for the other samples.
"""

import numpy as np
from scipy.special import betaincc

from scsign._design.linear import count_by, orthonormal_basis, stacked_bases
from scsign._types import Flags, Floats, Ints

_DEGREE = 3
_RELATED = 0.2  # lenient: a needless term costs a degree of freedom, a missing one false hits
_SPARE_UNITS = 12
_TRACE = 1e-5  # of a power's length


def rank_powers(values: Floats, known: Flags) -> list[Floats]:
    """The ranks, which run from -1 to 1, their squares and their cubes."""
    codes = np.unique(values, return_inverse=True)[1]
    ties = count_by(known, codes)
    ranks = known * ((2 * ties.cumsum(axis=1) - ties) / known.sum(axis=1, keepdims=True) - 1)[:, codes]
    return [ranks, ranks * ranks, ranks * ranks * ranks]


def curves(
    covariates: Floats, candidates: list[int], exposure: Floats, known: Flags, free_units: Ints
) -> list[tuple[Ints, Floats]]:
    """A cubic in each candidate's ranks that predicts the exposure better than the covariates alone, the surest first.

    A test stays valid if the adjustment fits either the feature or the exposure. Only the second can be had for all
    features at once. A skewed covariate, such as a laboratory value, is the usual case.

    Gives a column at a time, as far as the units can pay: each set's covariate, and a power of its ranks.
    """
    columns = orthonormal_basis(np.column_stack([np.ones(len(covariates)), covariates - covariates.mean(axis=0)]))
    linear, lengths = stacked_bases([known * column for column in columns.T])
    n_linear = np.count_nonzero(lengths, axis=1)
    directions = np.hstack([stacked_bases([known * column], beyond=linear)[0] for column in exposure.T])

    powers, pvalues = [], []
    for column in covariates.T[candidates]:
        powers += rank_powers(column, known)
        new, lengths = stacked_bases(powers[-_DEGREE:], beyond=linear, trace=_TRACE)
        explained = np.minimum(np.square(new @ directions.mT).sum(axis=1).max(axis=1), 1)
        added = np.count_nonzero(lengths, axis=1)
        left = known.sum(axis=1) - n_linear - added
        pvalue = betaincc(np.maximum(added, 1) / 2, np.maximum(left, 1) / 2, explained)
        pvalues.append(np.where(lengths > 0, pvalue[:, None], 1))

    order = np.argsort(np.hstack(pvalues), axis=1, kind="stable")
    counts = np.minimum((np.hstack(pvalues) < _RELATED).sum(axis=1), free_units - n_linear - _SPARE_UNITS)
    stacked, sets = np.array(powers), np.arange(len(known))
    return [
        (np.array(candidates)[own // _DEGREE], stacked[own, sets] * (place < counts)[:, None])
        for place, own in enumerate(order.T[: max(counts.max(), 0)])
    ]
