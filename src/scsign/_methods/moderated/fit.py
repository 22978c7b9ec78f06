"""Running the moderated test over a study."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from scipy import special
from scipy.sparse import csc_array

from scsign._counts.blocks import joined_columns, map_features, map_tasks
from scsign._counts.scales import COUNTS, FRACTIONAL
from scsign._counts.table import Table
from scsign._design.columns import numbers
from scsign._design.design import Design
from scsign._infer.corrections import simes
from scsign._infer.frames import Frame, with_frame
from scsign._infer.pieces import fit_pieces
from scsign._infer.result import CONSTANT, FOLD_CHANGES, Effects, Result, collect_effects, scatter
from scsign._infer.scores import Ratios
from scsign._infer.shift.curves import KNOWN, Curves
from scsign._infer.shift.posterior import Posterior
from scsign._infer.shift.stable_frame import Pool
from scsign._infer.study import Comparison, Study
from scsign._infer.variance.regression import MIN_VARIANCE, interval, t_pvalue
from scsign._methods.moderated import AS_GIVEN, ModeratedTest
from scsign._methods.moderated.linear import LinearModel, one_column
from scsign._methods.moderated.logs import Logs, matched_logs, plain_logs
from scsign._methods.moderated.statistics import Moderated
from scsign._types import Floats, Ints

_BLOCK = 2048  # features whose values at every shift stay in cache


def fit(options: ModeratedTest, study: Study) -> Result:
    """Each contrast has its own prior."""
    study, frame = with_frame(study, options.frame, published=False, shift_sd=options.shift_sd, trace=_trace)
    members = frame.flags(len(study.counts.features))
    fits = [_fit_contrast(study, index, frame) for index in range(len(study.contrasts))]
    details, warnings = frame.record(study, [tally for _, tally in fits if tally is not None], options.shift_sd)
    details["units"] = [contrast.units.kind for contrast in study.contrasts]
    if _as_given(study, frame):
        details["effect"] = AS_GIVEN
    per_sample = {} if frame.method == "none" else {"frame_level": frame.level}
    return Result(study, [effects for effects, _ in fits], details, {}, per_sample, members, warnings=warnings)


def _fit_contrast(study: Study, index: int, frame: Frame) -> tuple[Effects, Ints | None]:
    """The effects, and with a stable frame the tally of the features over its shift."""
    contrast, own = study.contrasts[index], frame.stable[index] if frame.stable else None
    design, counts, as_given = contrast.design, contrast.counts, _as_given(study, frame)
    candidates, untested = frame.testable(contrast, published=False)
    if frame.method == "none":
        to_logs = partial(plain_logs, logged=as_given, counted=counts.scale in (COUNTS, FRACTIONAL))
    else:
        level = frame.level[contrast.hypothesis.samples] if own is None else own.level
        to_logs = partial(matched_logs, ratios=Ratios.matched(level, counts.reads, design))

    def fit_piece(piece: Comparison, table: Table) -> dict[str, Any]:
        columns = _regress(piece.design, range(design.n_tested), table, to_logs, study.n_jobs)
        step = design.span / piece.design.span  # a number's spread differs between sets of samples
        columns |= {"slope": columns["slope"] * step, "length": columns["length"] / step}
        return columns | (_extremes(columns["slope"], piece, study) if design.n_tested > 1 else {})

    found = fit_pieces(fit_piece, study, contrast, candidates)
    varies = (found.columns["variance"] + found.columns["slope"] ** 2 > MIN_VARIANCE).any(axis=1)
    fitted = {name: values[varies] for name, values in found.columns.items()}
    extremes = {name: fitted.pop(name) for name in ("estimate", "peak_at", "trough_at") if name in fitted}
    tests = [_moderated(fitted, at) for at in range(design.n_tested)]
    unit, tally = 1.0 if as_given else np.log(2), None
    if extremes:
        columns = extremes | {"estimate": extremes["estimate"] / unit} | _any_polynomial(tests, frame)
    else:
        finish = partial(_one_slope, posterior=None if own is None else own.shift, unit=unit, span=design.span)
        blocks = [tests[0].take(slice(start, start + _BLOCK)) for start in range(0, varies.sum() or 1, _BLOCK)]
        columns = joined_columns(map_tasks(finish, blocks, total=len(blocks), n_jobs=study.n_jobs))
        tally = columns.pop("tally").sum(axis=0) if "tally" in columns else None
        if frame.method == "none" and not as_given:
            lacks = (contrast.by_side.seen[:, found.features][:, varies] == 0) & (not design.n_aligned)
            bounds = np.where(lacks[::-1], [[-np.inf], [np.inf]], [columns["ci_low"], columns["ci_high"]])
            columns |= zip(FOLD_CHANGES, [columns["estimate"], *bounds], strict=True)
    untested |= found.untested | {CONSTANT: scatter(~varies, found.features)}
    return collect_effects(scatter(varies, found.features), columns, untested=untested), tally


def _one_slope(test: Moderated, *, posterior: Posterior | None, unit: float, span: float) -> dict[str, Any]:
    shift = KNOWN if posterior is None else posterior.around(posterior.median)
    t, se = test.averaged(shift)
    columns: dict[str, Any] = interval(t * se / (unit * span), se / (unit * span), test.df) | {
        "statistic": t,
        "pvalue": t_pvalue(t, test.df),
        "df": test.df,
        "variance": test.variance / unit**2,
        "prior_df": test.prior.df,
        "prior_variance": test.prior.variance / unit**2,
    }
    if test.response is not None:
        curves, z = test.curves(), -np.sign(t) * special.ndtri(np.maximum(columns["pvalue"], 1e-300) / 2)
        columns |= zip(FOLD_CHANGES, curves.changes(z, shift) / (unit * span), strict=True)
        if posterior is not None:
            columns["tally"] = curves.tally(posterior.landmarks - posterior.median)[None]
    return columns


def _any_polynomial(tests: list[Moderated], frame: Frame) -> dict[str, Floats]:
    shifts = frame.shifts or [KNOWN] * len(tests)
    t = np.array([test.averaged(shift)[0] for test, shift in zip(tests, shifts, strict=True)])
    return {"statistic": np.abs(t).max(axis=0), "pvalue": simes(t_pvalue(t, np.array([test.df for test in tests])))}


def _extremes(slopes: Floats, curve: Comparison, study: Study) -> dict[str, Floats]:
    values, examples = np.unique(numbers(study.columns.exposure)[curve.hypothesis.samples], return_index=True)
    fitted = slopes @ curve.design.positions[examples].T
    peaks, troughs = values[fitted.argmax(axis=1)], values[fitted.argmin(axis=1)]
    return {"estimate": np.ptp(fitted, axis=1), "peak_at": peaks, "trough_at": troughs}


def _trace(contrast: Comparison, pool: Pool, column: int, n_jobs: int | None) -> Curves:
    """Ranks of so few samples would say little of the shift, so this test's own statistics do."""
    to_logs = partial(matched_logs, ratios=Ratios.matched(pool.level, contrast.counts.reads, contrast.design))
    table = contrast.counts.table.take(features=pool.candidates)
    return _moderated(_regress(contrast.design, [column], table, to_logs, n_jobs), 0).curves()


def _regress(
    design: Design, columns: Iterable[int], table: Table, to_logs: Callable[[csc_array], Logs], n_jobs: int | None
) -> dict[str, Any]:
    """What `LinearModel` gives, as features by these tested columns."""
    models = [LinearModel(one_column(design, column)) for column in columns]
    return map_features(partial(_regress_block, models=models, to_logs=to_logs), table, n_jobs=n_jobs)


def _regress_block(
    block: csc_array, *, models: list[LinearModel], to_logs: Callable[[csc_array], Logs]
) -> dict[str, Floats]:
    logs = to_logs(block)
    fits = [model(logs) for model in models]
    return {name: np.stack([each[name] for each in fits], axis=1) for name in fits[0]}


def _moderated(fitted: dict[str, Floats], at: int) -> Moderated:
    return Moderated.of({name: values[:, at] for name, values in fitted.items()})


def _as_given(study: Study, frame: Frame) -> bool:
    return frame.method == "none" and study.counts.may_be_logs
