"""Fitting each feature on the samples that have it."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csc_array

from scsign._counts.blocks import BLOCK_CELLS, joined_columns, progress
from scsign._counts.table import Table, rows_of
from scsign._design.checks import MIN_GROUP_SIZE
from scsign._design.columns import Columns, subject_codes
from scsign._design.linear import distinct_rows
from scsign._infer.study import Comparison, Study
from scsign._messages import NotEstimableError, holding_warnings, option
from scsign._types import Flags, Floats, Ints

Fitter = Callable[[Comparison, Table], dict[str, Any]]
_Parts = list[tuple[Ints, dict[str, Any]]]
"""The positions of some features, and their columns."""


@dataclass(frozen=True)
class Fitted:
    """Columns with an entry for each feature that is flagged."""

    columns: dict[str, Any]
    features: Flags
    too_few: Flags


def fit_patterns(
    fit: Fitter,
    study: Study,
    comparison: Comparison,
    features: Flags,
    *,
    by_feature: bool = False,
    size_factors: Floats | None = None,
) -> Fitted:
    """Call `fit` once or, if missing values are omitted, once for each design that the features' own samples make.

    A fit that works `by_feature` leaves out NaN itself, and gets each value in its own sample's row. Any other
    gets values that may have changed places, and that are already divided by the comparison's `size_factors`.
    """
    counts, incomplete = comparison.counts, study.counts.incomplete
    if incomplete is None or not study.omits_missing:
        table = (counts.incomplete or counts.table).take(features=features)
        return Fitted(fit(comparison, table), features, np.zeros(len(features), dtype=bool))

    samples, left = comparison.hypothesis.samples, features
    parts: _Parts = []
    if by_feature and _has_fixed_units(comparison):
        parts, left = _fit_at_once(fit, study, comparison, incomplete.take(samples=samples), features)
    if left.any():
        divisors = np.ones(len(samples))
        divisors[samples] = 1 if size_factors is None else size_factors
        arrange = partial(_known_first, alike=[] if by_feature else _alike(study.columns), divisors=divisors)
        each, refusal = _fit_each(fit, study, comparison, incomplete.take(features=left).mapped(arrange))
        parts += [(np.flatnonzero(left)[places], columns) for places, columns in each]
        if not parts:
            raise NotEstimableError(
                f"With {option('missing', 'omit')}, no feature can be tested. For one of them: {refusal}"
            )
    positions, fitted = np.concatenate([own for own, _ in parts]), np.zeros(len(features), dtype=bool)
    fitted[positions] = True
    columns = {name: values[positions.argsort()] for name, values in joined_columns(own for _, own in parts).items()}
    return Fitted(columns, fitted, (features & ~fitted) | (comparison.tally.known.sum(axis=0) == 0))


def _has_fixed_units(comparison: Comparison) -> bool:
    """Whether fewer samples would get the same tested column and units. Subjects other than pairs are coded anew."""
    design = comparison.design
    pairs = not design.inner and len(design.levels) == 2 and len(comparison.units.within) == design.n_units
    pairs &= len(np.unique(2 * design.unit_codes + design.codes)) == design.n_samples
    return design.grouped and (design.subjects is None or pairs) and not comparison.censors


def _fit_at_once(
    fit: Fitter, study: Study, comparison: Comparison, table: Table, features: Flags
) -> tuple[_Parts, Flags]:
    """Also flags the features that still need a design of their own."""
    hypothesis, design = comparison.hypothesis, comparison.design
    enough = features & (comparison.tally.known[hypothesis.own_cells].min(axis=0) >= MIN_GROUP_SIZE)
    chosen = np.flatnonzero(enough)
    if len(chosen) and study.columns.terms:
        same = [study.plan.has_same_levels(hypothesis, own) for own in _known(table.take(features=chosen))]
        chosen = chosen[np.concatenate(same)]
    if not len(chosen):
        return [], features
    columns = fit(comparison, table.take(features=chosen))
    # Where a number's levels would hide the groups, it stays a line.
    enough[chosen] = hidden = (columns["length"][:, 0] == 0) & bool(design.level_terms)
    kept = (columns["df"][:, 0] > (design.subjects is None)) & ~hidden
    return [(chosen[kept], {name: values[kept] for name, values in columns.items()})], enough


def _alike(columns: Columns) -> list[Ints]:
    """Units by their samples, for each set of units that agree in every column, and so can stand in for one another."""
    units, *inner = subject_codes(columns.subjects) or [np.arange(len(columns.exposure))]
    codes = [pd.factorize(column)[0] for column in [*columns.modelled, *columns.extra.values()]]
    kinds = distinct_rows(np.column_stack([*codes, *inner]))[1]
    found = defaultdict(list)
    for samples in np.split(np.lexsort([kinds, units]), np.bincount(units).cumsum()[:-1]):
        found[tuple(kinds[samples])].append(samples)
    return [np.array(own) for own in found.values() if len(own) > 1]


def _known(table: Table) -> Iterator[Flags]:
    """Features by samples, a block at a time."""
    return (~np.isnan(block.T.toarray()) for block in table.blocks(BLOCK_CELLS))


def _fit_each(fit: Fitter, study: Study, comparison: Comparison, table: Table) -> tuple[_Parts, str]:
    """A part for each set of features that the same rows have, and the reason for the last that could not be tested."""
    bits = np.vstack([np.packbits(known, axis=1) for known in _known(table)])
    patterns, codes, _ = distinct_rows(bits.astype(float))
    parts: _Parts = []
    refusal = ""
    with holding_warnings(), progress(len(patterns), "patterns") as bar:  # the whole study has had its warnings
        for code, pattern in enumerate(patterns):
            known = np.unpackbits(pattern.astype(np.uint8), count=table.shape[0]).astype(bool)
            try:
                hypothesis = study.plan.on_some(comparison.hypothesis, known)
                part = replace(comparison, hypothesis=hypothesis, counts=study.counts.take(hypothesis.samples))
                own = table.take(samples=hypothesis.samples, features=codes == code)
                own = _held(own) if np.prod(own.shape) <= BLOCK_CELLS else own
                parts.append((np.flatnonzero(codes == code), fit(part, own)))
            except NotEstimableError as error:  # too few samples are left, or a covariate now determines the group
                refusal = str(error)
            bar.update()
    return parts, refusal


def _held(table: Table) -> Table:
    """One block, which a fit may then read several times at no cost."""
    block = table.read()

    def source(rows: Ints, columns: Ints) -> csc_array:
        return rows_of(block if len(columns) == block.shape[1] else block[:, columns], rows)

    return Table(source, np.arange(block.shape[0]), np.arange(block.shape[1]))


def _known_first(block: csc_array, *, alike: list[Ints], divisors: Floats) -> csc_array:
    """Each feature's units are sorted by their gaps among those that are `alike`, so that features share designs."""
    values = block.toarray() / divisors[:, None]
    for samples in alike:
        order = np.lexsort(np.isnan(values[samples]).swapaxes(0, 1), axis=0)
        values[samples] = np.take_along_axis(values[samples], order[:, None], axis=0)
    return csc_array(values)
