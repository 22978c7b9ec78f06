"""A table together with all that is known of its reads and totals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csc_array, csr_array

from scsign._counts.blocks import SCAN_CELLS, map_blocks
from scsign._counts.depth import Reads
from scsign._counts.floors import SMALL_COUNTS, Floor, count_bins
from scsign._counts.logarithms import Logarithm
from scsign._counts.scales import AMOUNTS, INTENSITY
from scsign._counts.table import Table, columns_of
from scsign._messages import listing, named
from scsign._types import Flags, Floats, Ints, as_list


@dataclass(frozen=True)
class Tally:
    """Cells of samples by features."""

    seen: Ints
    """The number of samples with a non-zero value."""
    largest: Floats
    """The largest number of reads, if a floor is in force."""
    shares: Floats
    """The sum of the shares of the library."""
    known: Ints
    """The number of samples whose value is not missing."""
    histogram: Floats
    """By small counts, in place of features: the number of values with that count, but for zero."""

    def merged(self, codes: Ints, count: int) -> "Tally":
        """Join the cells that have each of `count` codes."""

        def joined(part: Any, how: Any = np.sum) -> Any:
            return np.array([how(part[codes == code], axis=0, initial=0) for code in range(count)])

        largest = joined(self.largest, np.max)
        return Tally(joined(self.seen), largest, joined(self.shares), joined(self.known), joined(self.histogram))

    def floors(self, features: Flags) -> list[Floor]:
        """Each cell's own, since groups may have been filtered differently. The histogram is of these features."""
        zeros = (self.known - self.seen)[:, self.seen.any(axis=0) & features].sum(axis=1)
        return [Floor.of(row) for row in np.column_stack([zeros, self.histogram[:, 1:]])]


@dataclass(frozen=True)
class Counts:
    """Some samples, with every feature."""

    table: Table
    samples: pd.Index
    var: pd.DataFrame
    scale: str
    logarithm: Logarithm | None
    """If it holds logs to a known base."""
    row_sums: Floats
    library_size: Floats
    """`obs["library_size"]` if it holds for these counts, else the row sums."""
    totals: Floats
    """What a feature's share is a share of; 1 for values that are not compositional."""
    reads: Reads
    incomplete: Table | None = None
    """If values are missing: the table with its NaN, which `table` has as zeros."""
    length_factors: Floats | None = None
    """If `table` is corrected for effective lengths: what then brought each sample back to its total."""
    least_intensity: float = 0.0
    """If intensities have gaps that count as censored: the smallest that was detected."""
    n_sums: int = 0
    """So many of the last features are sums of the others."""

    @property
    def measured(self) -> Flags:
        """Flag the features that are no sums. Whatever is learnt from all features together comes from these."""
        return np.arange(len(self.var)) < len(self.var) - self.n_sums

    @property
    def features(self) -> pd.Index:
        return self.var.index

    @property
    def logged(self) -> bool:
        """Whether the values are compared by their differences, and not by their ratios."""
        return self.scale not in AMOUNTS

    @property
    def of_intensities(self) -> bool:
        """Then `table` has amounts even if the user's has their logs, and zeros where nothing was detected."""
        return self.scale == INTENSITY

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
            length_factors=None if self.length_factors is None else self.length_factors[samples],
        )

    def with_sums(self, members: csr_array) -> "Counts":
        """With a further feature for each column of `members`, which flags the features that it is the sum of."""
        var = pd.DataFrame(index=self.features.append(pd.Index([""] * members.shape[1])))
        return replace(self, table=self.table.with_sums(members, SCAN_CELLS), var=var, n_sums=members.shape[1])

    def tally(self, cells: Ints, *, floored: bool, n_jobs: int | None) -> Tally:
        """One pass gives what every comparison of these cells needs."""
        unit = self.reads.unit if floored and self.reads.exact else None
        count = partial(_tally, cells=cells, totals=self.totals, unit=unit)
        table, scan = self.incomplete or self.table, partial(map_blocks, count, n_jobs=n_jobs, cells=SCAN_CELLS)
        parts, histograms = zip(*scan(table.take(features=self.measured)), strict=True)
        if self.n_sums:
            parts += tuple(part for part, _ in scan(table.take(features=~self.measured)))
        seen, largest, shares, gaps = np.concatenate(parts, -1)
        known = (np.bincount(cells)[:, None] - gaps).astype(np.int64)
        return Tally(seen.astype(np.int64), largest.copy(), shares.copy(), known, np.sum(histograms, axis=0))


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


def _tally(block: csc_array, *, cells: Ints, totals: Floats, unit: Floats | None) -> tuple[Floats, Floats]:
    shape = cells.max() + 1, block.shape[1]
    places = cells[block.indices] * shape[1] + columns_of(block)
    count = partial(np.bincount, places, minlength=shape[0] * shape[1])
    shares, gaps = block.data / totals[block.indices], np.zeros(shape[0] * shape[1])
    if (missing := np.isnan(block.data)).any():
        shares[missing], gaps = 0, count(missing)
    largest, histogram = np.full(len(gaps), np.inf if unit is None else 0.0), np.zeros(shape[0] * (SMALL_COUNTS + 1))
    if unit is not None:
        bins = count_bins(block.data / unit[block.indices])
        np.maximum.at(largest, places, bins.astype(float))
        histogram += np.bincount(cells[block.indices] * (SMALL_COUNTS + 1) + bins, minlength=len(histogram))
    found = np.array([count() - gaps, largest, count(shares), gaps], dtype=float)
    return found.reshape(4, *shape), histogram.reshape(shape[0], -1)
