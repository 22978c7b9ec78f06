"""From the covariates' columns to a matrix."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from scsign._design.columns import Columns, exposure_codes, is_number, levels_of, numbers, refuse_numbers_as_text
from scsign._design.linear import count_by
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
    """Flags for each numeric covariate that may hold labels.

    Levels contain the straight line, so they are right for batches and for doses alike.
    """
    found: dict[str, Floats] = {}
    for term, values in numeric_covariates(columns, samples):
        if may_be_labels(values, units, np.ones((1, len(units)), dtype=bool))[0]:
            flags = (values[:, None] == np.unique(values)[1:]).astype(float)
            found[term] = np.column_stack([found[term], flags]) if term in found else flags
    return found


def numeric_covariates(columns: Columns, samples: Flags) -> Iterator[tuple[str, Floats]]:
    """Each one's term, and its values in these samples."""
    return ((term, numbers(own)[samples]) for term, parts in columns.terms.items() for own in parts if is_number(own))


def may_be_labels(values: Floats, units: Ints, known: Flags) -> Flags:
    """For each set of `known` samples: whether its values are few, and several units share nearly each."""
    distinct, codes = np.unique(values, return_inverse=True)
    cells, places = np.unique(codes * len(units) + units, return_inverse=True)
    holders = count_by(count_by(known, places) > 0, cells // len(units))
    held, total = holders > 0, holders.sum(axis=1)
    count, odd = held.sum(axis=1), (distinct % 1 != 0) | (distinct >= _MOST_BATCHES)
    numbered = np.isin(distinct[held.argmax(axis=1)], (0, 1)) & ~(held @ odd) & (total >= 4 * count)
    most = np.where(numbered, _MOST_BATCHES, np.clip(np.sqrt(known.sum(axis=1)), *_FEW_VALUES))
    return (count > 2) & (count <= most) & (total >= 2 * count) & (3 * (holders == 1).sum(axis=1) <= count)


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
