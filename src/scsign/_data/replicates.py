"""Catching rows that a test would count as replicates although they come from one donor.

A column's name says nothing. What counts is how far ignoring the column would raise the variance of the statistics.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csc_array

from scsign._counts.blocks import map_blocks
from scsign._counts.counts import Counts
from scsign._data.container import in_memory, is_mudata
from scsign._data.slots import written_obs
from scsign._data.summed_cells import SummedCells
from scsign._design.columns import is_number, subject_codes
from scsign._design.design import Design
from scsign._design.linear import lies_within, membership, orthonormal_basis, residualize
from scsign._design.plan import Plan
from scsign._infer.scores import Ratios
from scsign._infer.variance.regression import nuisance_basis
from scsign._infer.variance.units import Units, units_of
from scsign._messages import either, listing, option, use_default, warn
from scsign._types import Container, Floats, Ints

_AS_FEW_AS_VISITS, _AS_MANY_AS_CELLS = 12, 100
_LARGEST_SHARE = 1 / 3  # of the rows, in one label
# Subtypes and cohorts have few labels, and batches cross the groups. So a unit has many, and holds one exposure.
_MANY, _SEVERAL, _LEAST = 10, 6, 4
_NESTED, _PARTLY_NESTED = 0.7, 0.3  # the exposure's correlation within a label
# At the first design effect, a p-value of 0.0001 is six times too small, and at the second twice.
_VOID, _DOUBTFUL = 1.3, 1.1
_ALIKE = 0.1  # people of one age are a little alike too
_INDEPENDENT_FEATURES = 10


@dataclass(frozen=True, order=True)
class _Finding:
    """The gravest sorts last."""

    void: bool
    design_effect: float
    is_text: bool
    column: str
    exposure: str
    n_labels: int
    n_units: int


def check_replicates(
    data: Container, adata: AnnData, tests: Sequence[tuple[Plan, Counts]], *, published: bool = False
) -> None:
    """Refuse what is counted twice, and warn of what may be. Each test comes with the counts of its samples."""
    obs, record, (plan, counts) = in_memory(adata.obs), SummedCells.of(adata), tests[0]
    message = None if record is None else _recorded_repeats(record, obs.loc[counts.samples], plan)
    frames = [obs.drop(columns=written_obs(adata))]
    frames += [data.obs.reindex(adata.obs_names)] if is_mudata(data) and data.obs_names.is_unique else []
    if findings := list(_findings(list(_candidates(frames)), adata.obs_names, tests)):
        worst = max(findings)
        message = _described(worst, [str(column.name) for column in plan.columns.subjects])
        if worst.void and not published:
            raise ValueError(message)
    if message is not None:
        warn(message + f" The published forms mostly take no subjects. {use_default()}" * published)


def _described(found: _Finding, subjects: list[str]) -> str:
    remedy = option("subject", [found.column, *subjects] if subjects else found.column)
    # With subjects there is no way to vouch for them, but to take the column away.
    override = f"drop {found.column!r}" if subjects else f"pass {option('subject', [])}"
    summing = either("pp.pseudobulk", option("pseudobulk", found.column))
    return (
        f"The {found.n_units} {'subjects' if subjects else 'samples'} share {found.n_labels} values of "
        f"{found.column!r}, and those that also agree in {found.exposure!r} have features that are alike. Taking "
        f"them as independent makes the variances about {found.design_effect:.1f} times too small, which "
        f"{'gives' if found.void else 'can give'} false hits. If {found.column!r} names donors, cages or the like, "
        f"pass {remedy}. If the rows are single cells, first sum them with {summing}. If "
        f"they are independent all the same, {override}."
    )


def _candidates(frames: list[pd.DataFrame]) -> Iterator[tuple[pd.Series, Ints]]:
    """The columns that could name units, with their codes. A missing label is one of its own."""
    for name, column in (pair for frame in frames for pair in frame.items()):
        if column.dtype.kind in "mMc" or (column.dtype.kind == "f" and (column.dropna() % 1).any()):
            continue
        with suppress(TypeError):  # such as a column of lists
            codes = _codes(column)
            if _LEAST <= codes.max() + 1 < np.count_nonzero(codes >= 0):
                yield column.rename(name), np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)


def _findings(
    candidates: list[tuple[pd.Series, Ints]], samples: pd.Index, tests: Sequence[tuple[Plan, Counts]]
) -> Iterator[_Finding]:
    likeness: dict[tuple[bytes, bytes], tuple[float, float]] = {}  # a screen's exposures share it
    for plan, counts in tests if candidates else ():
        rows, tested = samples.get_indexer(counts.samples), plan.columns.exposure
        for hypothesis in plan.contrasts:
            design, units, own = hypothesis.design, units_of(hypothesis.design), rows[hypothesis.samples]
            exposure = residualize(units.rows(design.positions), nuisance_basis(design.covariates, units)).T
            for column, codes in candidates:
                found = None if column.name == tested.name else _labels(codes[own], design, units, exposure)
                if found is None or _is_transform(column, tested):
                    continue
                labels, nested, blocks = found
                if (key := (labels.tobytes(), own.tobytes())) not in likeness:
                    likeness[key] = _likeness(counts.take(hypothesis.samples), design, units, labels, blocks)
                (alike, error), sizes = likeness[key], np.bincount(labels)
                # Kish's design effect is 1 + alike times this.
                per_row = nested * float(sizes @ (sizes - 1)) / len(labels)
                if 1 + (alike - error) * per_row > _DOUBTFUL:
                    sure = len(sizes) >= _MANY and nested > _NESTED and alike > _ALIKE and not blocks.size
                    yield _Finding(
                        void=sure and 1 + (alike - 2 * error) * per_row > _VOID,
                        design_effect=round(1 + alike * per_row, 6),
                        is_text=not is_number(column),
                        column=str(column.name),
                        exposure=str(tested.name),
                        n_labels=blocks.shape[1] or len(sizes),
                        n_units=len(np.unique(units.owners)),
                    )


def _labels(codes: Ints, design: Design, units: Units, exposure: Floats) -> tuple[Ints, float, Floats] | None:
    """If the codes may name units: each row's, the exposure's correlation within them, and columns to adjust for.

    A donor who has cells in each group is a block, and the units are its cells of one group.
    """
    owners = design.unit_codes
    if not lies_within(owners, codes):
        return None
    labels = pd.factorize(codes[np.unique(owners, return_index=True)[1]])[0][units.owners]
    sizes = np.bincount(labels)
    if _may_be_units(sizes, nested := _correlation(_products(exposure, labels), sizes)):
        return labels, nested, np.empty((len(labels), 0))
    if design.subjects is None and design.grouped and len(sizes) >= _LEAST:
        crossed = pd.factorize(labels * len(design.levels) + design.codes)[0]
        if np.median(np.bincount(crossed)) >= _AS_MANY_AS_CELLS and nested < _PARTLY_NESTED:
            return crossed, 1.0, membership(labels).T.toarray()
    return None


def _may_be_units(sizes: Ints, nested: float) -> bool:
    if not 1 < sizes.max() <= _LARGEST_SHARE * sizes.sum():
        return False
    if len(sizes) >= _MANY:
        return nested > _PARTLY_NESTED
    size = float(np.median(sizes))
    return nested > _NESTED and (size >= _AS_MANY_AS_CELLS or (len(sizes) >= _SEVERAL and size <= _AS_FEW_AS_VISITS))


def _is_transform(column: pd.Series, exposure: pd.Series) -> bool:
    """Whether two numbers rank the samples alike, as a dose and its logarithm do."""
    return is_number(column) and is_number(exposure) and column[exposure.index].rank().equals(exposure.rank())


def _likeness(counts: Counts, design: Design, units: Units, labels: Ints, blocks: Floats) -> tuple[float, float]:
    """The correlation within a label of what the design leaves of the features' ranks, and its standard error."""
    sizes, basis = np.bincount(labels), orthonormal_basis(np.column_stack([units.rows(design.matrix), blocks]))
    products = partial(_rank_products, ratios=Ratios.plain(counts.totals), units=units, basis=basis, labels=labels)
    found = np.hstack(list(map_blocks(products, counts.table, n_jobs=None)))
    n_features = np.clip(np.count_nonzero(found[1] > 1e-12), 1, _INDEPENDENT_FEATURES)
    return _correlation(found, sizes), float(np.sqrt(2 / (sizes @ (sizes - 1)) / n_features))


def _rank_products(block: csc_array, *, ratios: Ratios, units: Units, basis: Floats, labels: Ints) -> Floats:
    return _products(residualize(units.rows(ratios.scores(block).values.T), basis).T, labels)


def _products(residuals: Floats, labels: Ints) -> Floats:
    """For each row: the sum of the products of two entries with one label, and the sum of squares."""
    squares = np.vecdot(residuals, residuals)
    return np.array([np.square(membership(labels) @ residuals.T).sum(axis=0) - squares, squares])


def _correlation(sums: Floats, sizes: Ints) -> float:
    """Pooled over the rows that `_products` was given."""
    products, squares = sums.sum(axis=1)
    return float(products * sizes.sum() / (sizes @ (sizes - 1) * squares + 1e-300))


def _recorded_repeats(record: SummedCells, obs: pd.DataFrame, plan: Plan) -> str | None:
    """What is known from the summing of cells. Ignored pairs only cost power, so they would not be found otherwise."""
    keys = [*record.sample, *filter(None, [record.split_by])]
    if not set(keys) <= set(obs.columns):
        return None
    units = next(iter(subject_codes(plan.columns.subjects[:1])), np.arange(len(obs)))
    tested = {column.name for column in (plan.columns.exposure, plan.columns.visit) if column is not None}
    codes = {key: _codes(obs[key]) for key in record.sample}
    # Of several columns that name a sample, the donor is one that lies within the groups, or else has the most labels.
    donors = [key for key in codes if key not in tested and codes[key].max() > 0]
    donors.sort(key=lambda key: (not lies_within(codes[key], _codes(plan.columns.exposure)), -codes[key].max()))
    subject = option("subject", (donors or record.sample)[0])

    if record.cell_type in obs.columns:
        samples = obs.groupby([obs[key] for key in keys], observed=True, dropna=False).ngroup().to_numpy()
        if not lies_within(samples, _codes(obs[record.cell_type])) and not lies_within(samples, units):
            how = either("as pp.pseudobulk arranges with split=True", "with --subset")
            raise ValueError(
                f"Each sample has a row for each {record.cell_type!r}, and these are not independent replicates. Test "
                f"one cell type's rows at a time, {how}, or pass {subject}."
            )
    blocks = [_codes(own[0]) for own in plan.columns.terms.values() if len(own) == 1]
    if len(keys) == 1 or not donors or any(lies_within(codes[key], units) for key in donors):
        return None
    if any(lies_within(codes[donors[0]], block) and lies_within(block, codes[donors[0]]) for block in blocks):
        return None  # a covariate pairs them
    made = either(f"pp.{record.function} made samples", "The cells were summed")
    return (
        f"{made} by {listing(keys)}, so each {donors[0]!r} may have several{either('', ' samples')}, which the test "
        f"takes as independent. If they are paired or come from one donor, pass {subject}."
    )


def _codes(column: pd.Series) -> Ints:
    """From 0, with -1 for missing and empty labels."""
    codes, found = pd.factorize(column)
    return np.where(np.append(np.asarray(found, dtype=object) == "", True)[codes], -1, codes)
