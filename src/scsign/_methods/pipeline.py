"""The steps that the tests against a reference frame share. Each brings its own transform and statistic."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from scsign._design.kinds import CURVE
from scsign._infer.corrections import adjust
from scsign._infer.fold_change import Errors, beyond_threshold, fold_changes, mean_ratios
from scsign._infer.frames import Frames
from scsign._infer.result import TESTED, Effects, Result, scatter
from scsign._infer.shift.report import report_shift, shift_record
from scsign._infer.shift.stable_frame import Frame
from scsign._infer.study import Comparison, Study
from scsign._messages import option
from scsign._methods.framed import FramedMethod
from scsign._types import Flags

_MANY, _NEARLY_ALL = 30, 0.8
Test = Callable[[Comparison, Frame, Flags, dict[str, Flags]], Effects]
"""Transforms and fits the flagged features, and allows for the frame's shift. The others' statuses come last."""


def needs_fold_changes(study: Study) -> bool:
    """Whether p-values rest on them too."""
    return study.question.min_log2fc > 0 or any(own.sums_differences for own in study.plan.contrasts)


def fit_contrasts(options: FramedMethod, study: Study, frames: Frames, test: Test, errors: Errors | None) -> Result:
    """`errors` gives the fold changes their intervals. Without it there are none."""
    contrasts, least = [], study.question.min_log2fc
    for contrast, frame in zip(study.contrasts, frames.contrasts, strict=True):
        effects = test(contrast, frame, *frames.testable(contrast, published=options.published))
        columns, tested = dict(effects.columns), effects.status == TESTED
        of_reads = frame.size_factors is not None and not study.counts.of_intensities
        if errors is not None and of_reads and study.question.kind != CURVE:
            fit = mean_ratios(contrast, frame, tested) | {
                name: columns[name][tested] for name in {"_guide"} & {*columns}
            }
            changes = fold_changes(fit, contrast.design.span, *frame.shifts, errors=errors)
            columns |= {name: scatter(values, tested) for name, values in changes.items()}
        if "log2fc" in columns and (least or contrast.hypothesis.sums_differences):
            columns |= beyond_threshold(columns, least)
        contrasts.append(replace(effects, columns={name: own for name, own in columns.items() if name[0] != "_"}))
    details, warnings = _shifts(options, study, frames, contrasts)
    if frames.method == "none" and not options.published:
        warnings += [text for own in zip(study.contrasts, contrasts, strict=True) for text in _moving_together(*own)]
    details |= {
        "frame": {"method": frames.method, "candidates": list(study.counts.features[frames.candidates])},
        "units": [contrast.units.kind for contrast in study.contrasts],
    }
    per_sample = {} if frames.size_factors is None else {"frame_level": frames.size_factors}
    members = frames.flags(len(study.counts.features))
    return Result(study, contrasts, details, per_sample=per_sample, frame=members, warnings=frames.warnings + warnings)


def _moving_together(contrast: Comparison, effects: Effects) -> list[str]:
    """Without a frame, a difference in loading passes for a change in every feature."""
    estimates, pvalues = (effects.columns[name][effects.status == TESTED] for name in ("estimate", "pvalue"))
    n_higher, n_lower = np.sum(estimates > 0), np.sum(estimates < 0)
    together = len(estimates) >= _MANY and max(n_higher, n_lower) >= _NEARLY_ALL * len(estimates)
    if contrast.design.n_tested > 1 or not together or np.mean(pvalues < 0.05) < 1 - _NEARLY_ALL:
        return []
    return [
        f"In {contrast.hypothesis.title}, {max(n_higher, n_lower):,} of the {len(estimates):,} features are "
        f"{'higher' if n_higher > n_lower else 'lower'}. Unless the values are calibrated concentrations, that "
        f"usually means unequal loading, which {option('frame', 'none')} does not correct. Use "
        f"{option('frame', 'stable')}, and for logs give their base in {option('scale')}."
    ]


def _shifts(
    options: FramedMethod, study: Study, frames: Frames, contrasts: list[Effects]
) -> tuple[dict[str, Any], list[str]]:
    """The entry for `uns`, with a row for each contrast or for each polynomial of a curve, and the warnings."""
    if options.shift_sd is None or options.published:
        return {}, []
    if study.question.kind == CURVE:
        records = [shift_record(shift) | {"rival": np.nan} for shift in frames.contrasts[0].shifts]
        return {"curve_shift": _by_row(records)}, []
    reports = [
        report_shift(
            contrast,
            frame,
            effects.columns,
            shift_sd=options.shift_sd,
            significant=lambda pvalues: adjust(pvalues, options.correction) < options.alpha,
            smallest_pvalue=contrast.units.smallest_pvalue * options.uses_ranks,
        )
        for contrast, frame, effects in zip(study.contrasts, frames.contrasts, contrasts, strict=True)
    ]
    record = _by_row([record for record, _ in reports]) | {"step": study.contrasts[0].design.span}
    return {"shift": record}, [message for _, messages in reports for message in messages]


def _by_row(records: list[dict[str, Any]]) -> dict[str, Any]:
    return {name: np.array([record[name] for record in records]) for name in records[0]}
