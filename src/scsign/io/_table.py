"""What every reader returns, and the ways in which several of them build it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from scsign.io._columns import whole_if_possible

NAME = "__name"
"""A column of `var` whose index is a code. It becomes the id, with the first column added where two names are alike."""
HEADING = "__heading"
"""A column of `obs` with the whole heading that a sample's name was cut from, since metadata may use that."""
HIGHER_RANKS = "higher_ranks"
"""The column of `obs` for what was classified, but not as far down as the features."""
MOST_DENSE_CELLS = 10**6


@dataclass(frozen=True)
class Table:
    """Values with samples in rows, and what the file says of both axes."""

    values: Any
    obs: pd.DataFrame
    var: pd.DataFrame
    format: str = ""
    named_after_files: bool = False
    lists_found_only: bool = False
    """Whether a feature that the file lacks is zero. Otherwise it may not have been measured."""
    stacked: bool = False
    """Whether the format says that its clades include those below them."""
    basis: Mapping[str, str] = field(default_factory=dict)
    """What files must agree in to be merged, such as the database."""
    if_empty: str = "The table has no features."
    lengths: np.ndarray | None = None
    """The effective length behind each value, if those are estimated reads."""
    gaps_expected: bool = False
    """Whether the format has no value for what was not detected, so that missing values are no news."""
    stays_sparse: bool = False
    """Whether sparse values are kept so, however few or full they are."""
    record: Mapping[str, Any] = field(default_factory=dict)
    """For `uns["read"]`."""

    def transposed(self) -> Self:
        """The same table with the axes swapped."""
        lengths = None if self.lengths is None else self.lengths.T
        return replace(self, values=self.values.T, obs=self.var, var=self.obs, lengths=lengths)

    def under(self, headings: Sequence[str]) -> Self:
        """Keep the samples' whole headings."""
        return replace(self, obs=self.obs.assign(**{HEADING: list(headings)}))

    def features(self, keep: Any) -> Self:
        """Some of the features."""
        lengths = None if self.lengths is None else self.lengths[:, keep]
        return replace(self, values=self.values[:, keep], var=self.var[keep], lengths=lengths)

    def moving_to_obs(self, names: Sequence[str | None]) -> Self:
        """Make a column of `obs` of each feature that has a name here. Those with the same name are added up."""
        labels = np.array(names, dtype=object)
        if not (moved := dict.fromkeys(filter(None, names))):
            return self
        sums = {name: whole_if_possible(row_sums(self.values[:, labels == name])) for name in moved}
        return replace(self.features(~labels.astype(bool)), obs=self.obs.assign(**sums))


def row_sums(values: Any) -> np.ndarray:
    """Of a dense or sparse matrix."""
    return np.asarray(values.sum(axis=1), dtype=float).ravel()


def ids_only(ids: Any) -> pd.DataFrame:
    """An axis without annotations."""
    return pd.DataFrame(index=pd.Index(ids))


def pivoted(values: np.ndarray, samples: pd.Categorical, features: pd.Categorical, remedy: str) -> sparse.csr_matrix:
    """From a value for each pair of sample and feature."""
    shape = len(samples.categories), len(features.categories)
    matrix = sparse.csr_matrix((values, (samples.codes, features.codes)), shape=shape)
    matrix.sum_duplicates()
    if matrix.nnz < len(values):
        first = int(pd.Index(samples.codes.astype(np.int64) * shape[1] + features.codes).duplicated().argmax())
        raise ValueError(f"The sample {samples[first]!r} lists {features[first]!r} twice. {remedy}")
    matrix.eliminate_zeros()
    return matrix


def taxa(ids: Sequence[str], names: Sequence[str], ranks: Mapping[str, Any]) -> pd.DataFrame:
    """`var` for taxa that have an id in a taxonomy."""
    columns = {"taxonomy_id": ids, NAME: names, "domain": None, **ranks}
    return pd.DataFrame(columns, index=pd.Index(ids), dtype=object)
