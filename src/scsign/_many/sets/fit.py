"""A set's score in a sample is its members' mean rank, and that is tested as one feature's rank would be."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csc_array, csr_array
from scipy.special import logit, ndtr

from scsign._counts.blocks import BLOCK_CELLS, joined_columns, map_features
from scsign._infer.frames import with_frames
from scsign._infer.result import CONSTANT, FOLD_CHANGES, TESTED, Effects, Result, collect_effects
from scsign._infer.scores import DerivedScores, Scorer
from scsign._infer.shift.stable_frame import Frame
from scsign._infer.study import Comparison, Study
from scsign._infer.variance.regression import Z_95
from scsign._infer.variance.spread import log_spreads, spread_widening
from scsign._many.sets import SetTest
from scsign._many.sets.members import set_weights
from scsign._messages import NotEstimableError
from scsign._methods.sign.default import DefaultTest
from scsign._methods.sign.fit import each_contrast, ratios_of
from scsign._methods.sign.intensities import Censored
from scsign._types import Flags, Floats

TOO_FEW_FEATURES = "too few features"


def fit(options: SetTest, study: Study) -> Result:
    """The features' own test tells which members count, and gives their fold changes."""
    names, weights = set_weights(options, study.counts.var)
    study, frames = with_frames(study, options.frame, published=False, shift_sd=options.shift_sd)
    features = each_contrast(options.test, study, frames, effects=True)
    parts = zip(study.contrasts, frames.contrasts, features.described(), strict=True)
    contrasts = [_fit_contrast(*own, weights, options.min_features) for own in parts]
    rows = pd.DataFrame({"feature": names, "n_features": np.diff(weights.indptr)}, index=names.rename(None))
    return replace(features, contrasts=contrasts, per_sample={}, frame=None, rows=rows)


def _fit_contrast(
    contrast: Comparison, frame: Frame, features: dict[str, Any], weights: csr_array, least: int
) -> Effects:
    counted = features["status"] == TESTED
    weights, features = weights[:, counted], {name: values[counted] for name, values in features.items()}
    sizes = np.diff(weights.indptr)
    if not (tested := sizes >= least).any():
        raise NotEstimableError(
            f"No set has {least} members that could be tested in {contrast.hypothesis.title}. Check that the sets name "
            "the features as the table does, or lower min_features."
        )
    weights = weights[np.flatnonzero(tested)]
    weights.data /= np.repeat(abs(weights).sum(axis=1), sizes[tested])

    slope, se, relative_se = _slopes(contrast, frame, counted, weights)
    z, span, edge = slope / se, contrast.design.span, 1 / (contrast.design.n_samples + 2)
    estimate, low, high = (
        logit(np.clip(0.5 + span * (slope + side * Z_95 * se), edge, 1 - edge)) / span for side in (0, -1, 1)
    )
    columns = {"estimate": estimate, "se": np.divide(estimate, z, out=4 * se, where=z != 0), "ci_low": low}
    columns |= {"ci_high": high, "statistic": z, "pvalue": 2 * ndtr(-np.abs(z))}
    if "log2fc" in features:
        columns |= _fold_changes(features, weights, relative_se)
    constant = np.zeros(len(tested), dtype=bool)
    constant[tested] = np.isnan(z)
    effects = collect_effects(tested, columns, untested={TOO_FEW_FEATURES: ~tested, CONSTANT: constant})

    members, described = csr_array(weights != 0, dtype=float), {}
    for side in "group", "reference":
        described[f"prevalence_{side}"] = members @ features[f"prevalence_{side}"] / sizes[tested]
        described[f"mean_share_{side}"] = members @ np.nan_to_num(features[f"mean_share_{side}"])
    n_reference, n_group = np.outer(contrast.hypothesis.sizes, np.ones_like(sizes))
    counts = {"n_group": n_group, "n_reference": n_reference, "n_tested": sizes}
    return replace(effects, columns={**effects.columns, **collect_effects(tested, described).columns, **counts})


def _slopes(contrast: Comparison, frame: Frame, features: Flags, weights: csr_array) -> tuple[Floats, Floats, Floats]:
    """Each set's slope in the mean rank, its standard error, and that over the mean of its members' own."""
    if contrast.counts.of_intensities:
        ratios: Scorer = Censored(contrast, frame, features).ratios(contrast)
    else:
        ratios = ratios_of(contrast, frame)
    test = DefaultTest(contrast, frame, ratios, sign="r", estimator="conditional", effects=False)
    table = contrast.counts.table.take(features=features)
    members = map_features(partial(_members, test=test, ratios=ratios), table, n_jobs=contrast.n_jobs)
    width = table.block_width(BLOCK_CELLS)
    sets = joined_columns(_sets(weights[at : at + width], members, test) for at in range(0, weights.shape[0], width))

    spread = spread_widening(members["spreads"], members["inflation"], np.ones(table.shape[1], dtype=bool))
    z, errors = members["z"] / spread, members["se"] * spread
    sampling = sets["se"] * (abs(weights) @ errors) / np.maximum(abs(weights) @ members["se"], 1e-300)
    se = np.sqrt(sampling**2 + _variance_of_a_random_set(weights, z, errors))
    if frame.shifts:
        rate = weights @ (frame.sensitivity(z, features) * errors)
        side = np.where(rate < 0, -1, 1)  # weights may be negative
        se *= frame.shifts[0].widening(
            side * sets["slope"] / se, side * rate / se, side * sets["related"] * sampling / se
        )
    return sets["slope"], se, se / (abs(weights) @ (errors * frame.widening(z, features)))


def _members(block: csc_array, *, test: DefaultTest, ratios: Scorer) -> dict[str, Floats]:
    scores = ratios.scores(block, sign="r")
    slopes = test.test(scores.values, scores)
    return {
        "scores": scores.values,
        "missed": scores.missed_variance(test.test.sample_weights),
        "z": np.nan_to_num(slopes.z),
        "se": np.nan_to_num(slopes.se),
        "inflation": np.nan_to_num(slopes.inflation),
        "spreads": log_spreads(block, ratios, [test.test], "r")[:, 0],
    }


def _sets(weights: csr_array, members: dict[str, Floats], test: DefaultTest) -> dict[str, Floats]:
    values = weights @ members["scores"]
    # Members are thinned independently, so what their variances miss adds up.
    slopes = test.test(values, DerivedScores.of(values, "r", weights.power(2) @ members["missed"]))
    return {"slope": slopes.slope, "se": slopes.se, "related": test.related(values, slopes)}


def _variance_of_a_random_set(weights: csr_array, z: Floats, errors: Floats) -> Floats:
    """Where many features differ, any handful of them leans one way. The set's own lean is left out of that."""
    squares = np.maximum(weights.power(2) @ errors**2 - (weights @ errors) ** 2 / len(z), 1e-300)
    centred = z - z.mean()
    scatter = (centred @ centred - (weights @ (errors * centred)) ** 2 / squares) / max(len(z) - 2, 1)
    return squares * np.maximum(scatter - 1, 0)


def _fold_changes(features: dict[str, Floats], weights: csr_array, relative_se: Floats) -> dict[str, Floats]:
    """The members' mean. Its interval is as much narrower than theirs as the set's standard error is."""
    change, low, high = (features[name] for name in FOLD_CHANGES)
    margins = np.abs([change - low, high - change])
    margins = np.where(np.isinf(margins), margins[::-1], margins).mean(axis=0)
    known = np.isfinite(change + margins)
    weights = weights[:, known]
    total = abs(weights).sum(axis=1)
    total[total == 0] = np.nan
    mean, margin = weights @ change[known] / total, abs(weights) @ margins[known] / total * relative_se
    return dict(zip(FOLD_CHANGES, (mean, mean - margin, mean + margin), strict=True))
