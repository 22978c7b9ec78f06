"""Testing the exposures a few at a time, and correcting over all pairs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from scsign._counts.blocks import map_tasks
from scsign._infer.corrections import adjust
from scsign._infer.result import SHARE_QVALUE, reconciled
from scsign._infer.stacks import Stack
from scsign._infer.study import Study
from scsign._many.screen import Screen
from scsign._messages import NotEstimableError
from scsign._methods import driver

_TASK_CELLS = 2**21  # samples by features by exposures


@dataclass(frozen=True)
class Outcome:
    """What is known of one exposure besides its columns."""

    refusal: str | None = None
    units: tuple[str, ...] = ()
    shifts: tuple[tuple[float, float, float], ...] = ()
    """With the stable frame: each contrast's estimate, and its 95% interval."""
    smallest_pvalue: float = 1.0
    in_doubt: bool = False
    """Whether the counts allow a second reading."""
    left_out: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Screened:
    """`stack` has a block for each contrast of each exposure that was not refused."""

    stack: Stack
    outcomes: list[Outcome]


def fit_all(options: Screen, studies: Sequence[Study], *, effects: bool = True) -> Screened:
    """One study an exposure, whose table must be in memory."""
    n_samples, n_features = studies[0].counts.table.shape
    size = int(np.clip(_TASK_CELLS // (n_samples * n_features), 1, 16))
    tasks = [studies[start : start + size] for start in range(0, len(studies), size)]
    shares = effects and options.on_shares is not None
    stack = Stack.empty(sum(len(own.plan.contrasts) for own in studies), n_features, shares=shares)
    work, outcomes, filled = partial(_fit_some, options, effects=effects), [], 0
    for some in map_tasks(work, tasks, total=len(tasks), n_jobs=studies[0].n_jobs, unit="blocks of exposures"):
        for outcome, tables in some:
            outcomes.append(outcome)
            for table in tables:
                stack.put(filled, table)
                filled += 1
    if not filled:
        raise NotEstimableError(
            f"No exposure can be tested. For {studies[0].columns.exposure.name!r}: {outcomes[0].refusal}"
        )
    stack = stack.head(filled)
    stack["qvalue"][:] = adjust(stack["pvalue"], options.correction)
    stack["significant"][:] = stack["qvalue"] < options.alpha
    if shares:
        stack[SHARE_QVALUE][:] = adjust(stack[SHARE_QVALUE], options.correction)
    for name, values in reconciled(stack).items():
        stack[name][:] = values
    return Screened(stack, outcomes)


def _fit_some(
    options: Screen, studies: Sequence[Study], *, effects: bool
) -> list[tuple[Outcome, list[dict[str, Any]]]]:
    found: list[tuple[Outcome, list[dict[str, Any]]]] = []
    for study in studies:
        try:
            # A copy, which takes its tallies with it.
            result = driver.fit(options, replace(study, left_out={}), effects=effects)
        except NotEstimableError as refusal:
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
