"""Variation that features share, such as community type, taken out of their scores to gain power."""

from functools import partial

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csc_array
from scipy.special import betaincc, chdtrc, chdtri

from scsign._counts.blocks import map_blocks
from scsign._counts.table import Table
from scsign._design.linear import residualize
from scsign._infer.variance.score_test import FLAT, ScoreTest
from scsign._types import Floats

_ROWS_PER_FACTOR = 12
_FEATURES_PER_FACTOR = 8
_MAX_FACTORS = 10
_CHANGED_T = 2.2
_BALANCED = 0.05
_ROUNDS = 2
# Removing 2/3 of a factor takes 8/9 of its variance, and spares a third of any real effect that lies along it.
_FACTOR_SHARE = 2 / 3
_POOL_SIZES = ((1300, 4000, 10_000, 40_000), (300, 100, 100, 40))  # by number of samples, to bound the cost


def factor_pool(candidates: Table, level: Floats) -> csc_array:
    """The counts of the frame's candidates or, if they are many, of some that are spread evenly over abundance."""
    n_samples, count = candidates.shape
    size = int(np.interp(n_samples, *_POOL_SIZES))
    if size < count:
        abundance = np.concatenate(list(map_blocks(partial(_abundance, level=level), candidates, n_jobs=1)))
        candidates = candidates.take(features=np.sort(abundance.argsort()[np.linspace(0, count - 1, size).astype(int)]))
    return candidates.read()


def _abundance(block: csc_array, *, level: Floats) -> Floats:
    """Square roots, which seldom tie, so that the order of the features does not decide the pool."""
    return block.sqrt().T @ level**-0.5


class SharedNoise:
    """The leading principal components of a pool's residual ranks; none without a pool."""

    def __init__(self, test: ScoreTest, pool: Floats | None) -> None:
        self._df, exposure = test.adjustment.df, test.direction
        self.factors = np.empty((len(exposure), 0)) if pool is None else _factors(pool, exposure, self._df)
        self._overlap = (exposure @ self.factors) ** 2

    def remove(self, residuals: Floats) -> tuple[Floats | float, Floats | float]:
        """Subtract the noise in place. Return the share of each effect that survives, and a variance to add back.

        The exposure takes no part in the fit, so the residuals stay exchangeable under the null. A loading is shrunk
        by its own uncertainty, so that a feature that shares nothing pays almost nothing.
        """
        count = self.factors.shape[1]
        if not count:
            return 1.0, 0.0
        loadings = residuals @ self.factors
        squares = loadings**2
        error = (np.vecdot(residuals, residuals) - squares.sum(axis=1)) / (self._df - count)
        trust = _FACTOR_SHARE * np.clip(1 - 0.5 * error[:, None] / np.maximum(squares, FLAT), 0, 1)
        removed = trust * loadings
        residuals -= removed @ self.factors.T
        # The price of `_balanced`: a factor's largest chance imbalances are taken for effects, and stay in.
        escaping = chdtrc(count + 2, chdtri(count, _BALANCED))
        return 1 - trust @ self._overlap, escaping * np.vecdot(removed, removed) / self._df


def _factors(pool: Floats, exposure: Floats, df: int) -> Floats:
    """Features that look changed are kept out, judged in the second round after the first round's factors."""
    lengths = np.linalg.norm(pool, axis=1)
    pool = pool[lengths > 1e-6] / lengths[lengths > 1e-6, None]
    count = min(df // _ROWS_PER_FACTOR, len(pool) // _FEATURES_PER_FACTOR, _MAX_FACTORS)
    factors: Floats = np.empty((len(exposure), 0))
    for _ in range(_ROUNDS if count else 0):
        rest = residualize(exposure, factors)
        unexplained = np.maximum(1 - np.square(pool @ factors).sum(axis=1), FLAT)
        r_squared = np.minimum((pool @ rest) ** 2 / (unexplained * (rest @ rest)), 1 - 1e-12)
        t_squared = r_squared / (1 - r_squared) * (df - 2 - factors.shape[1])
        unchanged = t_squared <= max(_CHANGED_T**2, np.median(t_squared)) * (1 + 1e-9)
        factors = _balanced(_components(pool[unchanged], count), exposure, df)
    return factors


def _components(pool: Floats, count: int) -> Floats:
    wide = len(pool) < pool.shape[1]
    gram = pool @ pool.T if wide else pool.T @ pool
    sizes, vectors = eigh(gram, subset_by_index=[len(gram) - count, len(gram) - 1], check_finite=False)
    real = sizes > 1e-8
    return pool.T @ (vectors[:, real] / np.sqrt(sizes[real])) if wide else vectors[:, real]


def _balanced(factors: Floats, exposure: Floats, df: int) -> Floats:
    """Drop factors until the rest differ between the groups no more than by chance.

    A factor that the exposure moves is part of the effect, and removing it would hide real changes.
    """
    while factors.shape[1]:
        overlap = (exposure @ factors) ** 2
        if betaincc(len(overlap) / 2, (df - len(overlap)) / 2, min(overlap.sum(), 1.0)) > _BALANCED:
            break
        factors = np.delete(factors, overlap.argmax(), axis=1)
    return factors
