"""Crossing two hypotheses, to ask whether the change over one column differs along the other."""

from dataclasses import replace

import numpy as np

from scsign._design.design import Design
from scsign._design.hypotheses import Hypothesis
from scsign._design.linear import deviations, orthonormal_basis, residualize, unit_means
from scsign._types import Flags, Floats, Ints


def cross(arms: Hypothesis, visits: Hypothesis, names: tuple[str, str], nesting: list[Ints]) -> Hypothesis:
    """Test the product of their columns, given both. `names` are the columns', and `nesting` is over the study."""
    samples = arms.samples & visits.samples
    columns = np.column_stack([own.design.exposure[samples[own.samples], 0] for own in (arms, visits)])
    kept = _informative(columns, [codes[samples] for codes in nesting])
    samples[samples], columns = kept, columns[kept]

    arm, visit = (own.design.codes[samples[own.samples]] for own in (arms, visits))
    cells = tuple(f"{first} at {second}" for first in arms.design.levels for second in visits.design.levels)
    low, high = columns.min(axis=0, initial=np.inf), columns.max(axis=0, initial=-np.inf)
    ranges = np.where(high > low, high - low, 1)  # a column that does not vary leaves a cell empty, which is refused
    main_effects = (columns - low) / ranges - 0.5
    design = Design(
        levels=cells,
        codes=2 * arm + visit,
        exposure=(main_effects * ranges).prod(axis=1, keepdims=True),
        covariates=main_effects,
        covariate_terms=names,
        span=arms.design.span * visits.design.span,
        n_main_effects=2,
    )
    followed = visits.group if visits.design.grouped else ""
    return replace(arms, samples=samples, design=design, sides=np.repeat(arms.sides, 2), pair=None, visit=followed)


def effects_on_change(design: Design, covariates: Floats) -> Floats:
    """Each covariate's product with the visit, since one that tracks the arm may alter the change as well as the level.

    In a subject that is followed, it is the mean under one arm that counts.
    """
    visit = design.main_effects[:, 1:]
    if followed := [codes for codes in design.nesting if deviations(visit, codes).any()]:
        courses = followed[-1] * len(design.levels) + design.codes // 2
        covariates = unit_means(covariates, np.unique(courses, return_inverse=True)[1])
    return deviations(covariates, np.zeros(design.n_samples, dtype=int)) * visit


def _informative(columns: Floats, nesting: list[Ints]) -> Flags:
    """Flag the subjects that show a change, if they tell more than those that were seen once, and otherwise all.

    Comparing changes alone is safe from who drops out, as long as that depends on their level.
    """
    if not len(columns):
        return np.ones(0, dtype=bool)
    centred = columns - columns.mean(axis=0)
    terms = np.column_stack([centred, centred.prod(axis=1)])
    for codes in reversed(nesting):
        changes = deviations(terms, codes)
        followed = np.bincount(codes, changes.any(axis=1))[codes] > 0
        once = np.column_stack([np.ones(len(terms)), terms])[~followed]
        if _information(changes) > _information(once) / 2:  # a level varies about twice as much as a change
            return followed
    return np.ones(len(columns), dtype=bool)


def _information(matrix: Floats) -> float:
    """The sum of squares of the last column that the others do not explain."""
    left = np.square(residualize(matrix[:, -1], orthonormal_basis(matrix[:, :-1]))).sum() if len(matrix) else 0.0
    return float(left) if left > 1e-18 * np.square(matrix[:, -1]).sum() else 0.0
