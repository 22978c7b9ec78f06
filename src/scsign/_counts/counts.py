"""A table together with all that is known of its reads and totals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csc_array

from scsign._counts.blocks import SCAN_CELLS, map_blocks
from scsign._counts.depth import Reads
from scsign._counts.table import Table, columns_of
from scsign._messages import listing, named
from scsign._types import Flags, Floats, Ints, as_list


@dataclass(frozen=True)
class Tally:
    """Cells of samples by features."""

    seen: Ints
    """The number of samples with a non-zero value."""
    usable: Ints
    """The same, less the counts under the detection floor if the method takes those for zeros."""
    shares: Floats
    """The sum of the shares of the library."""
    known: Ints
    """The number of samples whose value is not missing."""

    def merged(self, codes: Ints, count: int) -> "Tally":
        """Sum the cells that have each of `count` codes."""
        parts: list[Any] = [self.seen, self.usable, self.shares, self.known]
        return Tally(*(np.array([part[codes == code].sum(axis=0) for code in range(count)]) for part in parts))


@dataclass(frozen=True)
class Counts:
    """Some samples, with every feature."""

    table: Table
    samples: pd.Index
    var: pd.DataFrame
    scale: str
    may_be_logs: bool
    row_sums: Floats
    library_size: Floats
    """`obs["library_size"]` if it holds for these counts, else the row sums."""
    totals: Floats
    """What a feature's share is a share of; 1 for values that are not compositional."""
    reads: Reads
    incomplete: Table | None = None
    """If values are missing: the table with its NaN, which `table` has as zeros."""

    @property
    def features(self) -> pd.Index:
        return self.var.index

    def take(self, samples: Flags) -> "Counts":
        if samples.all():
            return self
        return replace(
            self,
            table=self.table.take(samples=samples),
            incomplete=self.incomplete and self.incomplete.take(samples=samples),
            samples=self.samples[samples],
            row_sums=self.row_sums[samples],
            library_size=self.library_size[samples],
            totals=self.totals[samples],
            reads=self.reads.take(samples),
        )

    def tally(self, cells: Ints, *, floored: bool, n_jobs: int | None) -> Tally:
        """One pass gives what every comparison of these cells needs."""
        least = self.reads.unit * (self.reads.floor - 0.5) if floored and self.reads.floor > 1 else None
        count = partial(_tally, cells=cells, totals=self.totals, least=least)
        parts = map_blocks(count, self.incomplete or self.table, n_jobs=n_jobs, cells=SCAN_CELLS)
        seen, usable, shares, gaps = np.concatenate(list(parts), -1)
        known = np.bincount(cells)[:, None] - gaps
        return Tally(seen.astype(np.int64), usable.astype(np.int64), shares.copy(), known.astype(np.int64))


def name_keys(names: pd.Index) -> Ints:
    """A number for each id that is the same in every table and on every machine."""
    return pd.util.hash_array(names.to_numpy(dtype=object), categorize=False)


def flag_features(names: str | Sequence[str], features: pd.Index, argument: str) -> Flags:
    """Flag the features that an argument names."""
    wanted = [str(name) for name in as_list(names)]
    if not wanted:
        raise ValueError(f"{named(argument)} must name at least one feature.")
    if unknown := [name for name in wanted if name not in features]:
        raise KeyError(
            f"{named(argument)}: {listing(unknown)} not among var_names, which start {listing(features, 3)}."
        )
    return features.isin(wanted)


def _tally(block: csc_array, *, cells: Ints, totals: Floats, least: Floats | None) -> Floats:
    shape = cells.max() + 1, block.shape[1]
    places = cells[block.indices] * shape[1] + columns_of(block)
    count = partial(np.bincount, places, minlength=shape[0] * shape[1])
    shares, gaps = block.data / totals[block.indices], np.zeros(shape[0] * shape[1])
    if (missing := np.isnan(block.data)).any():
        shares[missing], gaps = 0, count(missing)
    seen = count() - gaps
    usable = seen if least is None else count(block.data > least[block.indices])
    return np.array([seen, usable, count(shares), gaps], dtype=float).reshape(4, *shape)
