"""Fitting each feature on the samples that have it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from scsign._counts.blocks import joined_columns, progress
from scsign._counts.table import Table
from scsign._infer.result import TOO_FEW
from scsign._infer.study import Comparison, Study
from scsign._messages import NotEstimableError, holding_warnings, option
from scsign._types import Flags


@dataclass(frozen=True)
class Fitted:
    """Columns with an entry for each feature that is flagged."""

    columns: dict[str, Any]
    features: Flags
    untested: dict[str, Flags]
    """For `collect_effects`."""


def fit_patterns(
    fit: Callable[[Comparison, Table], dict[str, Any]], study: Study, comparison: Comparison, features: Flags
) -> Fitted:
    """Call `fit` once, or if missing values are omitted, once for each set of features that the same samples have."""
    if study.counts.incomplete is None or not study.omits_missing:
        counts = comparison.counts
        return Fitted(fit(comparison, (counts.incomplete or counts.table).take(features=features)), features, {})

    parts, fitted, refusal = [], np.zeros(len(features), dtype=bool), None
    n_patterns = study.n_missing_patterns(features)
    with holding_warnings(), progress(n_patterns, "patterns") as bar:  # the whole study has had its warnings
        for known, alike in study.by_missing_pattern(features):
            try:
                hypothesis = study.plan.on_some(comparison.hypothesis, known)
                part = replace(comparison, hypothesis=hypothesis, counts=study.counts.take(hypothesis.samples))
                parts.append((np.flatnonzero(alike), fit(part, part.counts.table.take(features=alike))))
                fitted |= alike
            except NotEstimableError as error:  # too few samples are left, or a covariate now determines the group
                refusal = error
            bar.update()
    if not parts:
        raise NotEstimableError(
            f"With {option('missing', 'omit')}, no feature can be tested. For one of them: {refusal}"
        )
    order = np.concatenate([positions for positions, _ in parts]).argsort()
    columns = {name: values[order] for name, values in joined_columns(part for _, part in parts).items()}
    absent = comparison.tally.known.sum(axis=0) == 0
    return Fitted(columns, fitted, {TOO_FEW: (features & ~fitted) | absent})
