"""Fitting each feature on the samples that have it."""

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
from scsign._design.linear import distinct_rows
from scsign._infer.study import Comparison, Study
from scsign._messages import NotEstimableError, holding_warnings, option
from scsign._types import Flags, Floats, Ints

Fitter = Callable[[Comparison, Table], dict[str, Any]]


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

    known = comparison.tally.known
    enough = features & (known[comparison.hypothesis.own_cells].min(axis=0) >= MIN_GROUP_SIZE)
    if by_feature and enough.any() and _has_fixed_columns(comparison):
        columns = fit(comparison, incomplete.take(samples=comparison.hypothesis.samples, features=enough))
        kept = columns["df"][:, 0] > (comparison.design.subjects is None)
        parts = [(np.flatnonzero(enough)[kept], {name: values[kept] for name, values in columns.items()})]
    else:
        kinds, divisors = np.arange(incomplete.shape[0]) if by_feature else _kinds(study), np.ones(incomplete.shape[0])
        divisors[comparison.hypothesis.samples] = 1 if size_factors is None else size_factors
        arrange = partial(_known_first, kinds=kinds, divisors=divisors)
        each = _fit_each(fit, study, comparison, incomplete.take(features=features).mapped(arrange))
        parts = [(np.flatnonzero(features)[places], columns) for places, columns in each]
    positions, fitted = np.concatenate([own for own, _ in parts]), np.zeros(len(features), dtype=bool)
    fitted[positions] = True
    columns = {name: values[positions.argsort()] for name, values in joined_columns(own for _, own in parts).items()}
    return Fitted(columns, fitted, (features & ~fitted) | (known.sum(axis=0) == 0))


def _has_fixed_columns(comparison: Comparison) -> bool:
    """Whether fewer samples would get the same model. Numbers, and subjects other than pairs, are coded anew."""
    design = comparison.design
    numbers = design.covariates[:, design.fixed_effects.shape[1] :]
    # A number can become levels if its values repeat, or get a curve if there are samples to spare.
    straight = design.n_samples if design.spare_units <= 0 and not design.curved_terms else 2
    flags = all(len(np.unique(column)) in (2, straight) for column in numbers.T)
    pairs = not design.inner and len(design.levels) == 2 and len(comparison.units.within) == design.n_units
    pairs &= len(np.unique(2 * design.unit_codes + design.codes)) == design.n_samples
    return design.grouped and (design.subjects is None or pairs) and flags and not comparison.censors


def _kinds(study: Study) -> Ints:
    """Samples that agree in every column of the model can stand in for one another."""
    if study.columns.subjects:
        return np.arange(len(study.counts.samples))
    return distinct_rows(np.column_stack([pd.factorize(column)[0] for column in study.columns]))[1]


def _fit_each(fit: Fitter, study: Study, comparison: Comparison, table: Table) -> Iterator[tuple[Ints, dict[str, Any]]]:
    """The positions and the columns of each set of features that the same rows have."""
    bits = np.vstack([np.packbits(~np.isnan(block.T.toarray()), axis=1) for block in table.blocks(BLOCK_CELLS)])
    patterns, codes, _ = distinct_rows(bits.astype(float))
    refusal, found = None, False
    with holding_warnings(), progress(len(patterns), "patterns") as bar:  # the whole study has had its warnings
        for code, pattern in enumerate(patterns):
            known = np.unpackbits(pattern.astype(np.uint8), count=table.shape[0]).astype(bool)
            try:
                hypothesis = study.plan.on_some(comparison.hypothesis, known)
                part = replace(comparison, hypothesis=hypothesis, counts=study.counts.take(hypothesis.samples))
                own = table.take(samples=hypothesis.samples, features=codes == code)
                own = _held(own) if np.prod(own.shape) <= BLOCK_CELLS else own
                yield np.flatnonzero(codes == code), fit(part, own)
                found = True
            except NotEstimableError as error:  # too few samples are left, or a covariate now determines the group
                refusal = error
            bar.update()
    if not found:
        raise NotEstimableError(
            f"With {option('missing', 'omit')}, no feature can be tested. For one of them: {refusal}"
        )


def _held(table: Table) -> Table:
    """One block, which a fit may then read several times at no cost."""
    block = table.read()

    def source(rows: Ints, columns: Ints) -> csc_array:
        return rows_of(block if len(columns) == block.shape[1] else block[:, columns], rows)

    return Table(source, np.arange(block.shape[0]), np.arange(block.shape[1]))


def _known_first(block: csc_array, *, kinds: Ints, divisors: Floats) -> csc_array:
    """Each feature's values move to the first samples of their kinds, so that many features share one design."""
    values = block.toarray() / divisors[:, None]
    order = np.argsort(2 * kinds[:, None] + np.isnan(values), axis=0, kind="stable")
    values[np.argsort(kinds, kind="stable")] = np.take_along_axis(values, order, axis=0)
    return csc_array(values)
