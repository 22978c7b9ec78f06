"""From the covariates' columns to a matrix."""

from itertools import combinations

import numpy as np
import pandas as pd

from scsign._design.columns import Columns, exposure_codes, is_number, levels_of, numbers, refuse_numbers_as_text
from scsign._messages import NotEstimableError, named, option
from scsign._types import Flags, Floats, Ints

_FEW_VALUES = 12, 24  # the root of the number of samples, within these limits
_MOST_BATCHES = 50  # for whole numbers that count up from the start


def code_covariates(columns: Columns) -> tuple[Floats, tuple[str, ...]]:
    """Treatment-coded columns without an intercept, and the covariate that each belongs to."""
    name = str(columns.exposure.name)
    blocks = {term: _term_matrix(term, own, name) for term, own in columns.terms.items()}
    matrix = np.column_stack([np.empty((len(columns.exposure), 0)), *blocks.values()])
    return matrix, tuple(term for term, block in blocks.items() for _ in block.T)


def level_columns(columns: Columns, samples: Flags, units: Ints) -> dict[str, Floats]:
    """Flags for each numeric covariate whose few values may be labels, since several units share nearly each.

    Levels contain the straight line, so they are right for batches and for doses alike.
    """
    found: dict[str, Floats] = {}
    most = np.clip(np.sqrt(len(units)), *_FEW_VALUES)
    for term, column in ((term, column) for term, own in columns.terms.items() for column in own if is_number(column)):
        values, codes = np.unique(numbers(column)[samples], return_inverse=True)
        holders = np.bincount(np.unique(codes * len(units) + units) // len(units))
        numbered = values[0] in (0, 1) and values[-1] < _MOST_BATCHES and not (values % 1).any() and holders.mean() >= 4
        if (
            2 < len(values) <= (_MOST_BATCHES if numbered else most)
            and holders.mean() >= 2
            and np.mean(holders == 1) <= 1 / 3
        ):
            flags = (codes[:, None] == np.arange(1, len(values))).astype(float)
            found[term] = np.column_stack([found[term], flags]) if term in found else flags
    return found


def _term_matrix(term: str, columns: list[pd.Series], exposure: str) -> Floats:
    """A covariate's columns. An interaction brings its main effects and every product of them."""
    if any(column.name == exposure for column in columns):
        raise NotEstimableError(
            f"{named('covariates')}: {term!r} holds the tested column {exposure!r}. Drop it. To see how the effect "
            f"varies with another column, name that in {option('interaction')}."
        )
    coded = [_coded(column) for column in columns]
    products = []
    for size in range(1, len(coded) + 1):
        for first, *others in combinations(coded, size):
            for other in others:
                first = np.einsum("ia,ib->iab", first, other).reshape(len(first), -1)
            products.append(first)
    return np.column_stack(products)


def _coded(column: pd.Series) -> Floats:
    if is_number(column):
        return numbers(column)[:, None]
    refuse_numbers_as_text(column)
    levels = tuple(levels_of(column))
    if len(levels) > max(3, 0.75 * len(column)):
        raise NotEstimableError(
            f"{column.name!r} has {len(levels)} levels for {len(column)} samples. Merge them or drop it."
        )
    return (exposure_codes(column, levels)[:, None] == np.arange(1, len(levels))).astype(float)
