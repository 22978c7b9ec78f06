"""The fold change and its interval, for every method but ALDEx2 and the published forms."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy.special import stdtr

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
    """The result columns, against a reference that moved by `shift`. A cell without reads leaves a bound open.

    The working columns are for `beyond_threshold`.
    """
    se, df = errors(fit)
    change, margin = fit["slope"] - shift.estimate, t_reach(se, df.round(2))
    low = np.where(fit["unbounded"][:, 0], -np.inf, change - np.hypot(margin, Z_95 * shift.sd_above))
    high = np.where(fit["unbounded"][:, 1], np.inf, change + np.hypot(margin, Z_95 * shift.sd_below))
    columns = np.array([change, low, high, np.hypot(se, shift.doubt(change / se))]) / (np.log(2) * span)
    return dict(zip((*FOLD_CHANGES, "_log2fc_se"), columns, strict=True)) | {"_log2fc_df": df}


def beyond_threshold(columns: Mapping[str, Floats], least: float) -> dict[str, Floats]:
    """A hit must also show that its log2 fold change exceeds `least` on the test's side (McCarthy and Smyth 2009).

    The larger of two p-values is valid wherever either null hypothesis holds.
    """
    side = np.where(columns["estimate"] < 0, -1, 1)
    near, far = ((side * columns["log2fc"] + edge) / columns["_log2fc_se"] for edge in (-least, least))
    pvalue = np.minimum(stdtr(columns["_log2fc_df"], -near) + stdtr(columns["_log2fc_df"], -far), 1)
    statistic = side * np.minimum(np.abs(columns["statistic"]), np.maximum(near, 0))
    return {"statistic": statistic + 0.0, "pvalue": np.maximum(columns["pvalue"], pvalue)}
