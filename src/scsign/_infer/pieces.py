"""Fitting each feature on the samples that have it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from scsign._counts.blocks import joined_columns, progress
from scsign._counts.table import Table
from scsign._infer.result import TOO_FEW
from scsign._infer.study import Comparison, Study
from scsign._messages import holding_warnings, option
from scsign._types import Flags


@dataclass(frozen=True)
class Fitted:
    """Columns with an entry for each feature that is flagged."""

    columns: dict[str, Any]
    features: Flags
    untested: dict[str, Flags]
    """For `collect_effects`."""


def fit_pieces(
    fit: Callable[[Comparison, Table], dict[str, Any]], study: Study, comparison: Comparison, features: Flags
) -> Fitted:
    """Call `fit` once, or if missing values are omitted, once for each set of features that the same samples have."""
    gapped = study.counts.gapped
    if gapped is None or not study.omits_gaps:
        counts = comparison.counts
        return Fitted(fit(comparison, (counts.gapped or counts.table).take(features=features)), features, {})

    patterns, codes = study.gap_patterns
    parts, fitted, refusal = [], np.zeros(len(features), dtype=bool), None
    needed = np.unique(codes[features])
    with holding_warnings(), progress(len(needed), "patterns of gaps") as bar:  # the whole study has had its warnings
        for code in needed:
            own, known = features & (codes == code), np.unpackbits(patterns[code], count=gapped.shape[0]).astype(bool)
            try:
                hypothesis = study.plan.on_some(comparison.hypothesis, known)
                piece = replace(comparison, hypothesis=hypothesis, counts=study.counts.take(hypothesis.samples))
                parts.append((np.flatnonzero(own), fit(piece, piece.counts.table.take(features=own))))
                fitted |= own
            except ValueError as error:  # too few of its samples are left, or a covariate now determines the group
                refusal = error
            bar.update()
    if not parts:
        raise ValueError(f"With {option('missing', 'omit')}, no feature can be tested. For one of them: {refusal}")
    order = np.concatenate([positions for positions, _ in parts]).argsort()
    columns = {name: values[order] for name, values in joined_columns(part for _, part in parts).items()}
    absent = comparison.tally.known.sum(axis=0) == 0
    return Fitted(columns, fitted, {TOO_FEW: (features & ~fitted) | absent})
