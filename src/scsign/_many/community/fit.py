"""The four rows of each contrast, and what the plots show of each sample."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csc_array
from scipy.special import ndtr

from scsign._counts.main_effects import MainEffects
from scsign._design.columns import labels, numbers, subject_codes
from scsign._infer.corrections import adjust
from scsign._infer.result import CONSTANT, TESTED, TOO_FEW, Effects, Result
from scsign._infer.scores import DerivedScores, Ratios
from scsign._infer.shift import DEFAULT_SD
from scsign._infer.shift.stable_frame import Frame, stable_frame
from scsign._infer.study import Comparison, Study
from scsign._infer.variance.regression import Z_95
from scsign._infer.variance.score_test import ScoreTest
from scsign._many.community import DISPERSION, N_AXES, RICHNESS, ROWS, SHANNON, CommunityTest, distances
from scsign._many.community.composition import composition_pvalues
from scsign._many.community.diversity import diversities
from scsign._messages import NotEstimableError, counted, listing
from scsign._methods.sign.default import DefaultTest, allow_for_shift
from scsign._types import Floats

_FILTERED = 0.999  # less than rounding leaves of proportions
_UNEQUAL_DEPTH = 0.85  # the mean share of reads that matching would keep


def fit(options: CommunityTest, study: Study, *, effects: bool) -> Result:
    """Each contrast's depths are matched on its own samples, and those of the ordination on all."""
    whole = study.whole
    richness, shannon, depth = diversities(whole, options.depth)
    if np.isnan(richness).all():
        raise ValueError(f"depth={depth} is more than any sample has.")
    contrasts, warnings, products = [], [*_shallow(study, richness, depth), *_limits(options, study)], None
    for contrast in study.contrasts:
        own = _products(options, contrast)
        rows = [
            _composition(options, contrast, own),
            _dispersion(contrast, distances.dispersions(own, contrast.design)),
            *_rank_tests(study, contrast, np.array([richness, shannon])[:, contrast.hypothesis.samples]),
        ]
        names = dict.fromkeys(name for row in rows for name in row if name != "status")
        columns = {name: np.array([row.get(name, np.nan) for row in rows]) for name in names}
        contrasts.append(Effects(np.array([row["status"] for row in rows], dtype=object), columns))
        warnings += _doubts(options, contrast)
        products = own if contrast is whole else None
    units = [own.units.kind for own in study.contrasts]
    details = {"depth": depth, "reads_known": bool(whole.counts.reads.exact), "units": units}
    result = Result(study, contrasts, details, warnings=warnings, rows=pd.DataFrame({"feature": ROWS}, index=ROWS))
    if not effects:
        return result

    products = _products(options, whole) if products is None else products
    coordinates, explained = distances.principal_coordinates(products, N_AXES)
    if study.plan.joint:
        r2 = np.array([distances.permanova(products, whole.design)[0], *[np.nan] * (len(ROWS) - 1)])
        contrasts = [replace(own, columns={**own.columns, "omnibus_r2": r2}) for own in contrasts]
    samples = _design_columns(study) | {RICHNESS: richness, SHANNON: shannon}
    samples |= {DISPERSION: distances.dispersions(products, whole.design)}
    samples |= {f"pcoa{axis}": values for axis, values in enumerate(coordinates.T, start=1)}
    return replace(
        result,
        contrasts=contrasts,
        details=details | {"explained": explained},
        strata=np.arange(len(ROWS)),
        samples=pd.DataFrame(samples, index=study.counts.samples.rename(None)),
    )


def _matched(comparison: Comparison) -> Ratios:
    return Ratios.matched(comparison.counts.totals, comparison.counts.reads, comparison.design)


def _products(options: CommunityTest, comparison: Comparison) -> Floats:
    if options.distances is None:
        found = distances.matched_distances(comparison, _matched(comparison), binary=options.distance == "jaccard")
    else:
        found = distances.given_distances(options.distances, comparison.counts.table.rows, options.distance)
    return distances.inner_products(found)


def _composition(options: CommunityTest, contrast: Comparison, products: Floats) -> dict[str, Any]:
    design, ratios = contrast.design, _matched(contrast)
    if design.n_main_effects:  # equal fold changes move the totals of unlike arms unequally
        size_factors = np.asarray(stable_frame(contrast, DEFAULT_SD).size_factors)
        ratios = Ratios.matched(size_factors, contrast.counts.reads, design)
    pvalue, plain = composition_pvalues(contrast, ratios, products, options.n_permutations, options.rng)
    r2, statistic = distances.permanova(products, design)
    found = {"statistic": statistic, "pvalue": pvalue, "r2": r2, "permanova_pvalue": plain}
    return found | {"status": TESTED} | _sizes(contrast)


def _dispersion(contrast: Comparison, spreads: Floats) -> dict[str, Any]:
    """Levene's test of the squared distances. Their ranks would depend on the error of the centroids too."""
    design, squares = contrast.design, np.square(spreads)
    test, unit = ScoreTest(design.exposure[:, 0], design.covariates, contrast.units), squares.mean() + 1e-300
    slopes = test(values := squares[None] / unit, DerivedScores.of(values, "", np.zeros(1)))
    if np.isnan(slopes.z[0]):
        return {"status": CONSTANT} | _sizes(contrast)
    # Residuals about one centroid are correlated, which hides a part of their variance (O'Brien 1981).
    leverage = min(np.square(test.direction) @ np.vecdot(test.basis, test.basis), 0.49)
    estimate, se = unit * slopes.slope[0], unit * slopes.se[0] * np.sqrt((1 - leverage) / (1 - 2 * leverage))
    found = {"estimate": estimate, "se": se, "ci_low": estimate - Z_95 * se, "ci_high": estimate + Z_95 * se}
    found |= {"statistic": estimate / se, "pvalue": 2 * ndtr(-abs(estimate / se))}
    return found | {"status": TESTED} | _sizes(contrast) | _means(contrast, spreads)


def _means(contrast: Comparison, values: Floats) -> dict[str, Any]:
    return {"mean_group": values[contrast.sides == 1].mean(), "mean_reference": values[contrast.sides == 0].mean()}


def _sizes(contrast: Comparison) -> dict[str, Any]:
    return dict(zip(("n_reference", "n_group"), contrast.hypothesis.sizes, strict=True))


def _rank_tests(study: Study, contrast: Comparison, values: Floats) -> list[dict[str, Any]]:
    """One for each row of values, on the contrast's samples that have them."""
    known = np.ones(len(contrast.hypothesis.samples), dtype=bool)
    known[contrast.hypothesis.samples] = ~np.isnan(values[0])
    with suppress(NotEstimableError):
        part = contrast
        if not known.all():
            part = replace(contrast, hypothesis=study.plan.on_some(contrast.hypothesis, known))
        values, design = values[:, part.hypothesis.samples[contrast.hypothesis.samples]], part.design
        ratios, frame = Ratios.plain(np.ones(design.n_samples), MainEffects.of(design)), Frame(None)
        test = DefaultTest(part, frame, ratios, sign="r", estimator="conditional", effects=True)
        everything = np.ones(len(values), dtype=bool)
        # Rounded, so that equal values tie whatever the order in which they were summed.
        found = allow_for_shift(test(csc_array(values.round(9).T)), frame, everything, everything)
        constant = found.pop("constant")
        return [
            {"status": CONSTANT if constant[row] else TESTED}
            | {name: own[row] for name, own in found.items() if not constant[row]}
            | _sizes(part)
            | _means(part, values[row])
            for row in range(len(values))
        ]
    return [{"status": TOO_FEW}] * len(values)


def _design_columns(study: Study) -> dict[str, Any]:
    """What the plots need to group the samples as the test did."""
    columns, question, found = study.columns, study.question, {}
    for name, column, levels in ("group", columns.exposure, question.levels), ("visit", columns.visit, question.visits):
        if column is not None:
            found[name] = numbers(column) if levels is None else pd.Categorical(labels(column), categories=levels)
    return found | ({"subject": subject_codes(columns.subjects)[-1]} if columns.subjects else {})


def _shallow(study: Study, richness: Floats, depth: int) -> list[str]:
    samples = study.counts.samples[np.isnan(richness)]
    message = (
        f"Richness and Shannon's index are for {depth:,} reads, so they leave out {counted(len(samples), 'sample')} "
        f"with fewer: {listing(samples, 10)}."
    )
    return [message] * bool(len(samples))


def _limits(options: CommunityTest, study: Study) -> list[str]:
    found, counts = [], study.counts
    if (kept := np.mean(counts.row_sums / counts.totals)) < _FILTERED:
        found.append(
            f"The table holds {kept:.0%} of the libraries, so features were removed before the test. Richness and "
            "Shannon's index describe only the rest. For those of the whole community, test the unfiltered table."
        )
    pvalues = np.full(max(map(len, study.plan.families)), 1 / (options.n_permutations + 1))
    if (smallest := adjust(pvalues, correction=options.correction)[0]) >= options.alpha:
        found.append(
            f"With {options.n_permutations:,} permutations, the smallest q-value of composition is {smallest:.2g}, so "
            "it cannot show a difference. Raise n_permutations."
        )
    return found


def _doubts(options: CommunityTest, contrast: Comparison) -> list[str]:
    found, title = [], contrast.hypothesis.title
    if (smallest := contrast.units.smallest_pvalue) >= options.alpha:
        found.append(
            f"{title} has too few independent samples to show a difference in composition: the smallest p-value is "
            f"{smallest:.2g}."
        )
    if options.distances is not None and _matched(contrast).keep.mean() < _UNEQUAL_DEPTH:
        found.append(
            f"The samples of {title} differ in depth, which cannot be matched in obsp[{options.distance!r}]. Unless "
            "those distances are from equal depths, that alone can give a difference in composition and dispersion."
        )
    return found
