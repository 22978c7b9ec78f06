"""ALDEx2's Dirichlet instances, drawn a few features at a time.

A Dirichlet vector is a set of independent gamma draws over their sum, and the sum cancels in a log ratio. So each
feature has its own stream, seeded by its counts, and can be drawn again instead of being kept.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from pandas.util import hash_array
from scipy.sparse import csc_array

from scsign._counts.blocks import SCAN_CELLS, map_tasks
from scsign._counts.log_counts import Thinning
from scsign._counts.table import Table, columns_of
from scsign._design.design import Design
from scsign._methods.aldex2.denominators import PRIOR
from scsign._types import Flags, Floats, Ints

_BLOCK_CELLS = 2**18
_KEPT_CELLS = 2**25  # up to this many draws, 128 MB, are kept between the two passes
_SMALLEST = 1e-30


@dataclass(frozen=True)
class Sampler:
    """Draws for the samples in a fixed order, so that the order of the table's rows does not matter."""

    order: Ints
    thinning: Thinning
    n_instances: int
    seed: int

    def draw(self, counts: csc_array, keys: Ints) -> Floats:
        """Features by instances by samples: log2 of unnormalized Dirichlet draws."""
        n_samples = len(self.order)
        chances, floors = self.thinning.by_feature(counts)[:, self.order], self.thinning.floor.by_feature(counts)
        logs = np.empty((len(keys), self.n_instances, n_samples), dtype=np.float32)
        draws = np.empty((n_samples, self.n_instances), dtype=np.float32)
        columns = counts.T.toarray()[:, self.order]
        for out, column, key, keep, floor in zip(logs, columns, keys.tolist(), chances, floors, strict=True):
            rng, seen = np.random.Generator(np.random.SFC64([key, self.seed])), column >= floor
            whole, thin = seen & (keep >= 1), seen & (keep < 1)
            shapes = (column[whole, None] + PRIOR).astype(np.float32)
            draws[whole] = rng.standard_gamma(shapes, (len(shapes), self.n_instances), dtype=np.float32)
            reads = rng.binomial(column[thin, None].astype(int), keep[thin, None], (thin.sum(), self.n_instances))
            reads[reads < floor] = 0
            draws[thin] = rng.standard_gamma(np.add(reads, PRIOR, dtype=np.float32), dtype=np.float32)
            draws[~seen] = _half_gammas(rng, n_samples - seen.sum(), self.n_instances)
            draws += _SMALLEST
            out[:] = np.log2(draws, out=draws).T
        return logs


@dataclass(frozen=True)
class _Block:
    features: slice
    counts: csc_array
    keys: Ints
    logs: Floats | None = None


def content_keys(table: Table) -> tuple[Ints, Ints]:
    """A number for each sample and for each feature, from their counts alone: names and order do not matter."""
    samples, features = np.zeros(table.shape[0], dtype=np.uint64), []
    for block in table.blocks(SCAN_CELLS):
        totals = block.sum(axis=0).astype(np.uint64)[columns_of(block)]
        np.add.at(samples, block.indices, hash_array(hash_array(block.data) + totals))
    for block in table.blocks(SCAN_CELLS):
        features.append(np.zeros(block.shape[1], dtype=np.uint64))
        np.add.at(features[-1], columns_of(block), hash_array(hash_array(block.data) + samples[block.indices]))
    return samples, np.concatenate(features)


def drawing_order(keys: Ints, design: Design) -> Ints:
    """Samples by key within each level, and the levels by their first key: neither row order nor labels matter."""
    by_key = np.lexsort((design.exposure[:, 0], keys))
    if not design.grouped:
        return by_key
    codes = design.codes[by_key]
    return by_key[np.argsort(np.unique(codes, return_index=True)[1][codes], kind="stable")]


def map_instances(
    function: Callable[[Floats], Any],
    table: Table,
    keys: Ints,
    sampler: Sampler,
    *,
    denominators: Flags,
    set_of_sample: Ints,
    shifts: Floats,
    n_jobs: int | None,
) -> Iterator[tuple[slice, Any]]:
    """Yield each block's features and `function` of its log ratios, as features by instances by samples.

    `denominators` has a row of flags for each set of features, and `set_of_sample` says which a sample is divided by.
    `shifts`, instances by samples, is subtracted too.
    """
    n_samples, n_features = table.shape
    width = max(1, _BLOCK_CELLS // (n_samples * sampler.n_instances))
    spans = [slice(at, min(at + width, n_features)) for at in range(0, n_features, width)]

    def blocks() -> Iterator[_Block]:
        for span in spans:
            yield _Block(span, table.take(features=np.arange(span.start, span.stop)).read(), keys[span])

    small = n_features * n_samples * sampler.n_instances <= _KEPT_CELLS
    first = partial(_sum_denominators, sampler=sampler, flags=denominators, sets=set_of_sample, keep_draws=small)
    totals, kept = np.zeros((sampler.n_instances, n_samples)), []
    for total, block in map_tasks(first, blocks(), total=len(spans), n_jobs=n_jobs):
        totals += total
        kept += [block] * small
    offsets = (totals / denominators.sum(axis=1)[set_of_sample] + shifts).astype(np.float32)
    second = partial(_apply, function=function, sampler=sampler, offsets=offsets)
    return zip(spans, map_tasks(second, kept or blocks(), total=len(spans), n_jobs=n_jobs), strict=True)


def scale_shifts(design: Design, gamma: float, sampler: Sampler, *, published: bool) -> Floats:
    """Instances by samples, in log2 units: a random change of scale along each column of the design."""
    terms = design.matrix[:, 1:]
    if design.n_tested > 1 and not published:  # every level moves, so that none is special
        levels = np.sort(np.unique(design.codes, return_index=True)[1])
        terms = np.column_stack([design.codes[:, None] == design.codes[levels], design.covariates])
    binary = ((terms == terms.min(axis=0)) | (terms == terms.max(axis=0))).all(axis=0)
    terms = np.where(binary, terms == terms.max(axis=0), (terms - terms.mean(axis=0)) / terms.std(axis=0, ddof=1))
    # A column's sign is set by the first sample, so that swapping the labels meets the same draws.
    signs = np.where(terms[0] > terms.mean(axis=0), -1, 1)
    if not published:
        terms = terms - terms.mean(axis=0)
        if design.n_tested > 1:
            terms[:, : len(design.levels)] /= np.sqrt(2)
    errors = np.random.default_rng(sampler.seed).normal(0, gamma, (sampler.n_instances, terms.shape[1]))
    return errors @ (terms * signs).T / np.log(2)


def _half_gammas(rng: np.random.Generator, n_rows: int, n_columns: int) -> Floats:
    """Gamma draws of shape one half, which zeros need. An exponential split at a random angle gives two, and fast."""
    shape = -(-n_rows // 2), n_columns
    lengths, angles = rng.standard_exponential(shape, dtype=np.float32), rng.random(shape, dtype=np.float32)
    angles *= np.pi / 2
    return np.vstack([lengths * np.square(np.sin(angles)), lengths * np.square(np.cos(angles))])[:n_rows]


def _sum_denominators(
    block: _Block, *, sampler: Sampler, flags: Flags, sets: Ints, keep_draws: bool
) -> tuple[Floats, _Block | None]:
    flags = flags[:, block.features]
    drawn = flags.any(axis=0) | keep_draws
    logs = sampler.draw(block.counts if drawn.all() else block.counts[:, drawn], block.keys[drawn])
    total = np.zeros(logs.shape[1:])
    for feature, members in zip(logs, flags[:, drawn].T, strict=True):
        if members.any():
            total += feature if members.all() else feature * members[sets]
    return total, _Block(block.features, block.counts, block.keys, logs) if keep_draws else None


def _apply(block: _Block, *, function: Callable[[Floats], Any], sampler: Sampler, offsets: Floats) -> Any:
    logs = sampler.draw(block.counts, block.keys) if block.logs is None else block.logs
    return function(np.subtract(logs, offsets, out=logs if logs.flags.writeable else None))
