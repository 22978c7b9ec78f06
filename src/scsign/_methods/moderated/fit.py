"""Running the moderated test over a study."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import special
from scipy.sparse import csc_array

from scsign._counts.blocks import map_features
from scsign._design.columns import numbers
from scsign._infer.corrections import simes
from scsign._infer.frames import Frame, with_frame
from scsign._infer.result import CONSTANT, FOLD_CHANGES, Effects, Result, collect_effects, scatter
from scsign._infer.scores import Ratios
from scsign._infer.shift.curves import KNOWN, Curves, Uncertainty
from scsign._infer.shift.stable_frame import Pool
from scsign._infer.study import Comparison, Study
from scsign._infer.variance.regression import MIN_VARIANCE, interval, t_pvalue
from scsign._methods.moderated import AS_GIVEN, ModeratedTest
from scsign._methods.moderated.linear import LinearModel, one_column
from scsign._methods.moderated.logs import Logs, are_reads, matched_logs, plain_logs
from scsign._methods.moderated.statistics import Moderated
from scsign._types import Flags, Floats, Ints


def fit(options: ModeratedTest, study: Study) -> Result:
    """Each contrast has its own prior."""
    study, frame = with_frame(study, options.frame, published=False, shift_sd=options.shift_sd, trace=_curves)
    members = frame.flags(len(study.counts.features))
    # A member of a small frame is much of its own denominator, so only the stable frame's are tested.
    fits = [
        _fit_contrast(study, index, frame, members & (frame.method != "stable"))
        for index in range(len(study.contrasts))
    ]
    details, warnings = frame.record(study, [tally for _, tally in fits if tally is not None], options.shift_sd)
    details["units"] = [contrast.units.kind for contrast in study.contrasts]
    if frame.method == "none" and study.counts.may_be_logs:
        details["effect"] = AS_GIVEN
    per_sample = {} if frame.method == "none" else {"frame_level": frame.level}
    return Result(study, [effects for effects, _ in fits], details, {}, per_sample, members, warnings=warnings)


def _fit_contrast(study: Study, index: int, frame: Frame, set_aside: Flags) -> tuple[Effects, Ints | None]:
    """The effects, and with a stable frame the tally of the features over its shift."""
    contrast, own = study.contrasts[index], frame.stable[index] if frame.stable else None
    design, counts, tested = contrast.design, contrast.counts, contrast.testable() & ~set_aside
    if not tested.any():
        raise ValueError("Every feature that is common enough is in the frame, so none is left to test.")
    as_given = frame.method == "none" and counts.may_be_logs
    if frame.method == "none":
        to_logs = partial(plain_logs, logged=as_given, counted=are_reads(counts))
    else:
        level = frame.level[contrast.hypothesis.samples] if own is None else own.level
        to_logs = partial(matched_logs, ratios=Ratios.matched(level, counts.reads, design))
    fitted = [_regress(contrast, column, to_logs, tested, study.n_jobs) for column in range(design.n_tested)]
    varies = np.any([each["variance"] + each["slope"] ** 2 > MIN_VARIANCE for each in fitted], axis=0)
    equal_spread = frame.method == "none" and contrast.units.weights is None
    tests = [
        Moderated.of({name: values[varies] for name, values in each.items()}, equal_spread=equal_spread)
        for each in fitted
    ]
    per_unit, tally = 1 / (design.span * (1 if as_given else np.log(2))), None
    if tests[1:]:
        columns = _curve(tests, list(frame.shifts or [KNOWN] * len(tests)), contrast, numbers(study.columns.exposure))
        columns["estimate"] *= design.span * per_unit
    else:
        (test,), shift = tests, KNOWN if own is None else own.shift.around(own.shift.median)
        t, se = test.averaged(shift)
        columns = interval(t * se * per_unit, se * per_unit, test.df) | {"statistic": t, "pvalue": t_pvalue(t, test.df)}
        if test.response is not None:
            curves = test.curves()
            z = -np.sign(t) * special.ndtri(np.maximum(columns["pvalue"], 1e-300) / 2)
            columns |= zip(FOLD_CHANGES, curves.changes(z, shift) * per_unit, strict=True)
            tally = None if own is None else curves.tally(own.shift.landmarks - own.shift.median)
        elif not as_given:
            columns |= zip(FOLD_CHANGES, (columns[name] for name in ("estimate", "ci_low", "ci_high")), strict=True)
        squared = (per_unit * design.span) ** 2
        columns |= {"df": test.df, "variance": test.variance * squared}
        columns |= {"prior_df": test.prior.df, "prior_variance": test.prior.variance * squared}
    untested = {CONSTANT: scatter(~varies, tested), "in the frame": set_aside}
    return collect_effects(scatter(varies, tested), columns, untested=untested), tally


def _regress(
    contrast: Comparison, column: int, to_logs: Callable[[csc_array], Logs], features: Flags | Ints, n_jobs: int | None
) -> dict[str, Any]:
    model = LinearModel(one_column(contrast.design, column), to_logs)
    return map_features(model, contrast.counts.table.take(features=features), n_jobs=n_jobs)


def _curves(contrast: Comparison, pool: Pool, column: int, n_jobs: int | None) -> Curves:
    """The `Trace` of this test. Ranks of so few samples would say little of the shift."""
    to_logs = partial(matched_logs, ratios=Ratios.matched(pool.level, contrast.counts.reads, contrast.design))
    return Moderated.of(_regress(contrast, column, to_logs, pool.candidates, n_jobs), equal_spread=False).curves()


def _curve(tests: list[Moderated], shifts: list[Uncertainty], contrast: Comparison, values: Floats) -> dict[str, Any]:
    """Any effect among the polynomials, and the extremes of the fitted curve."""
    statistics = np.array([test.averaged(shift)[0] for test, shift in zip(tests, shifts, strict=True)])
    values, examples = np.unique(values, return_index=True)
    curves = np.column_stack([test.slope for test in tests]) @ contrast.design.positions[examples].T
    return {
        "estimate": np.ptp(curves, axis=1),
        "statistic": np.abs(statistics).max(axis=0),
        "pvalue": simes(t_pvalue(statistics, np.array([test.df for test in tests]))),
        "peak_at": values[curves.argmax(axis=1)],
        "trough_at": values[curves.argmin(axis=1)],
    }
