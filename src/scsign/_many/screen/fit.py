"""Testing the exposures a few at a time, and correcting over all pairs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from scsign._counts.blocks import map_tasks, serial_blas
from scsign._counts.counts import Counts
from scsign._design.design import Design
from scsign._design.hypotheses import on_all_samples
from scsign._infer.corrections import adjust
from scsign._infer.frames import LEAST_FEATURES
from scsign._infer.result import Result
from scsign._infer.shift.report import shift_intervals
from scsign._infer.stacks import Stack
from scsign._infer.study import Comparison, Study
from scsign._many.screen import Screen
from scsign._many.screen.shared import SharedWork

_TASK_CELLS = 2**21  # samples by features by exposures


@dataclass(frozen=True)
class Outcome:
    """What is known of one exposure besides its columns."""

    refusal: str | None = None
    units: tuple[str, ...] = ()
    shifts: tuple[tuple[float, float, float], ...] = ()
    """With the stable frame: each contrast's median, and its 95% interval."""
    smallest_pvalue: float = 1.0
    in_doubt: bool = False
    """Whether the counts allow a second reading."""
    left_out: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Screened:
    """`stack` has a block for each contrast of each exposure that was not refused."""

    stack: Stack
    outcomes: list[Outcome]


def share_work(options: Screen, counts: Counts, studies: Sequence[Study]) -> SharedWork | None:
    """`counts` has all samples of the `studies`. There is only something to share in the default test of numbers."""
    if options.frame != "stable" or options.sign != "r" or all(own.question.levels for own in studies):
        return None
    like, cell = studies[0], np.zeros(len(counts.samples), dtype=int)
    hypothesis = on_all_samples(Design.of_levels(("all",), cell))
    with serial_blas():
        tally = counts.tally(cell, floored=like.floored, n_jobs=like.n_jobs)
        if np.count_nonzero(tally.seen) < LEAST_FEATURES:
            return None
        return SharedWork.of(Comparison(hypothesis, counts, tally, like.min_prevalence, False), like.n_jobs)


def fit_all(options: Screen, studies: Sequence[Study], shared: SharedWork | None) -> Screened:
    """One study an exposure, whose table must be in memory."""
    n_samples, n_features = studies[0].counts.table.shape
    size = int(np.clip(_TASK_CELLS // (n_samples * n_features), 1, 16))
    tasks = [studies[start : start + size] for start in range(0, len(studies), size)]
    stack, outcomes, filled = Stack.empty(sum(len(own.plan.contrasts) for own in studies), n_features), [], 0
    work = partial(_fit_some, options, shared)
    for some in map_tasks(work, tasks, total=len(tasks), n_jobs=studies[0].n_jobs, unit="blocks of exposures"):
        for outcome, tables in some:
            outcomes.append(outcome)
            for table in tables:
                stack.put(filled, table)
                filled += 1
    if not filled:
        raise ValueError(f"No exposure can be tested. For {studies[0].columns.exposure.name!r}: {outcomes[0].refusal}")
    stack = stack.head(filled)
    stack["qvalue"][:] = adjust(stack["pvalue"], options.correction)
    stack["significant"][:] = stack["qvalue"] < options.alpha
    return Screened(stack, outcomes)


def _fit_some(
    options: Screen, shared: SharedWork | None, studies: Sequence[Study]
) -> list[tuple[Outcome, list[dict[str, Any]]]]:
    found: list[tuple[Outcome, list[dict[str, Any]]]] = []
    for study in studies:
        try:
            result = _fit_one(options, shared, replace(study, left_out={}))  # a copy, which takes its tallies with it
        except ValueError as refusal:
            found.append((Outcome(str(refusal)), []))
            continue
        contrasts, shift = result.study.contrasts, result.details.get("shift")
        outcome = Outcome(
            units=tuple(own.units.kind for own in contrasts),
            shifts=tuple(zip(shift["median"], shift["low"], shift["high"], strict=True)) if shift else (),
            smallest_pvalue=min(own.units.smallest_pvalue for own in contrasts),
            in_doubt=bool(shift and np.isfinite(shift["rival"]).any()),
            left_out=tuple(result.study.left_out.items()),
        )
        found.append((outcome, [own.described(each) for own, each in zip(result.contrasts, contrasts, strict=True)]))
    return found


def _fit_one(options: Screen, shared: SharedWork | None, study: Study) -> Result:
    if shared is not None and options.shift_sd and study.question.levels is None:
        found = shared.fit(study.contrasts[0], options.shift_sd)
        if found is not None:
            return Result(study, [found[0]], {"shift": shift_intervals([found[1]]) | {"rival": [np.nan]}})
    return options.fit(study)
