"""Running ANCOM-BC over a study."""

from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from scsign._infer.compositions import Part, check_contrasts, contrast_parts, whole_part
from scsign._infer.corrections import adjust_rows
from scsign._infer.fold_change import fold_changes, mean_ratios
from scsign._infer.result import Result, collect_effects, scatter
from scsign._infer.shift.bulk import Shift
from scsign._infer.shift.levels import StableFrames
from scsign._infer.shift.stable_frame import Frame
from scsign._infer.study import Comparison, Study
from scsign._infer.variance.regression import SampleRegression
from scsign._messages import option, use_default
from scsign._methods.ancombc import Ancombc, has_one_model
from scsign._methods.ancombc.model import AncombcFit, corrected_abundances, fit_ancombc, flag_structural_zeros
from scsign._types import Flags, Floats

_FEW_FEATURES, _FEW_SAMPLES = 10, 5


def fit(options: Ancombc, study: Study, *, effects: bool) -> Result:
    """Structural zeros decide a test only as published, and if a rule is named."""
    fit_part = partial(_fit_part, options=options, n_jobs=study.n_jobs)
    if options.published:  # the original filters once, and fits all levels in one model
        fitted, whole = fit_part(whole_part(study, None, study.whole.testable()))
        own = [(fitted, columns, bias) for columns, bias in zip(whole.contrasts, whole.biases, strict=True)]
    else:
        check_contrasts(study, least=3)
        frames = StableFrames.of(study)
        parts = contrast_parts(study, frames)
        fits = [fit_part(part) for part in parts]
        own = [(tested, each.contrasts[0], each.biases[0]) for tested, each in fits]
        for part, frame, (tested, each) in zip(parts, frames.contrasts, fits, strict=True):
            each.contrasts[0] |= _fold_changes(part, frame, tested, each) if effects else {}
        fitted, whole = fits[0]
        if study.plan.joint:
            fitted, whole = fit_part(whole_part(study, frames, study.testable_in_any_pair()))
    declares, rule = options.published and options.structural_zeros is not None, options.structural_zeros or "absent"

    contrasts = []
    for contrast, (tested, estimates, _) in zip(study.contrasts, own, strict=True):
        columns: dict[str, Any] = dict(estimates)
        in_reference, in_group = _absences(contrast, rule)[:, tested]
        if declares:
            columns |= _decide(columns["pvalue"], in_group != in_reference, options.correction)
        columns |= {"structural_zero_group": in_group, "structural_zero_reference": in_reference}
        contrasts.append(collect_effects(tested, columns, log_base=np.e if options.published else None))
    omnibus: dict[str, Floats] = {}
    for prefix, (statistic, pvalue) in whole.omnibus.items():
        absent = flag_structural_zeros(study.whole.tally.seen, study.whole.design.sizes, rule)[:, fitted] & declares
        columns = {"statistic": statistic} | _decide(pvalue, (absent != absent[0]).any(axis=0), options.correction)
        omnibus |= {f"{prefix}_{name}": scatter(values, fitted) for name, values in columns.items()}

    biases = [asdict(bias) for *_, bias in own]
    layer = partial(corrected_abundances, study.counts.table, whole, n_jobs=study.n_jobs)
    return Result(
        study,
        contrasts,
        {"log_base": np.e, "bias": {name: [bias[name] for bias in biases] for name in biases[0]}},
        omnibus,
        per_sample={"sampling_fraction": whole.sampling_fractions} if has_one_model(study) else {},
        layer=layer if options.write_layer else None,
        warnings=_warnings(study, min(tested.sum() for tested, *_ in own), published=options.published),
    )


def _fit_part(part: Part, *, options: Ancombc, n_jobs: int | None) -> tuple[Flags, AncombcFit]:
    n = part.design.n_samples
    zeros = (n - part.comparison.tally.seen.sum(axis=0)) / n
    part = replace(part, features=part.features & (zeros < options.zero_cut))
    part.check_features(2 if options.published else 3, option("zero_cut", options.zero_cut))
    return part.features, fit_ancombc(
        part.table, part.thinning, part.design, doubts=part.doubts, conserve=bool(options.conserve), n_jobs=n_jobs
    )


def _fold_changes(part: Part, frame: Frame, tested: Flags, fit: AncombcFit) -> dict[str, Floats]:
    """Against the sampling fractions, in place of the stable frame."""
    design = part.design
    assert frame.size_factors is not None
    gap = SampleRegression(design).effects(fit.sampling_fractions - np.log(frame.size_factors))[0] * design.span
    bias = Shift.normal(
        frame.shifts[0].estimate + gap, np.sqrt(fit.biases[0].variance + part.doubts[0, 1]) * design.span
    )
    return fold_changes(mean_ratios(part.comparison, frame, tested), design.span, bias)


def _absences(contrast: Comparison, rule: str) -> Flags:
    """A row for the reference, and one for the group."""
    return flag_structural_zeros(contrast.by_side.seen, contrast.hypothesis.sizes, rule)


def _decide(pvalues: Floats, declared: Flags, correction: str) -> dict[str, Floats]:
    """Features that are declared different get their zeros after the correction, as in the original."""
    qvalues = adjust_rows(pvalues, correction)
    return {"pvalue": np.where(declared, 0.0, pvalues), "qvalue": np.where(declared, 0.0, qvalues)}


def _warnings(study: Study, n_features: int, *, published: bool) -> list[str]:
    found = []
    if published and (smallest := study.whole.design.sizes.min()) < _FEW_SAMPLES:
        found.append(f"The published variance is far too small for a group of {smallest}. {use_default()}")
    if n_features < _FEW_FEATURES:
        found.append(f"The bias is estimated from only {n_features} features, and is unreliable below {_FEW_FEATURES}.")
    return found
