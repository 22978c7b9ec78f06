"""The fold change and its interval, for every method but ALDEx2 and the published forms."""

from collections.abc import Callable

import numpy as np

from scsign._counts.blocks import map_features
from scsign._infer.mean_ratio import MeanRatio
from scsign._infer.result import FOLD_CHANGES
from scsign._infer.shift.bulk import KNOWN, Shift
from scsign._infer.shift.stable_frame import Frame
from scsign._infer.study import Comparison
from scsign._infer.variance.regression import Z_95, t_reach
from scsign._infer.variance.slopes import Fit, direction_models, robust_errors
from scsign._types import Flags, Floats

Errors = Callable[[Fit], tuple[Floats, Floats]]
"""Gives the standard errors of a fit's slopes, and their degrees of freedom."""


def mean_ratios(contrast: Comparison, frame: Frame, features: Flags) -> Fit:
    """Of some testable features. The stable frame has them already, as they are before its shift."""
    fit, testable = frame.mean_ratios, contrast.testable()
    if fit is None:
        ratio = MeanRatio(contrast, direction_models(contrast.design, contrast.units)[0], frame.size_factors)
        fit = map_features(ratio, contrast.counts.table.take(features=testable), n_jobs=contrast.n_jobs)
    return {name: values[features[testable]] for name, values in fit.items()}


def fold_changes(fit: Fit, span: float, shift: Shift = KNOWN, *, errors: Errors = robust_errors) -> dict[str, Floats]:
    """The result columns, against a reference that moved by `shift`. A cell without reads leaves a bound open."""
    se, df = errors(fit)
    change, margin = fit["slope"] - shift.estimate, t_reach(se, df.round(2))
    low = np.where(fit["unbounded"][:, 0], -np.inf, change - np.hypot(margin, Z_95 * shift.sd_above))
    high = np.where(fit["unbounded"][:, 1], np.inf, change + np.hypot(margin, Z_95 * shift.sd_below))
    return dict(zip(FOLD_CHANGES, np.array([change, low, high]) / (np.log(2) * span), strict=True))
