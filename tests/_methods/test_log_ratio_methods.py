"""What ALDEx2, ANCOM and ANCOM-BC share: the regression, depth matching, and independence of the table's layout."""

from dataclasses import replace

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from bad_methods import plain_wilcoxon
from builders import STATSMODELS_NAMES
from criteria import assert_controlled
from log_ratio_cases import calls, run, simulate, table
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse, stats
from statsmodels.stats.multitest import multipletests

from scsign._counts.floors import Floor
from scsign._counts.log_counts import Thinning, log_counts
from scsign._design.design import Design
from scsign._infer.corrections import CORRECTIONS, adjust_rows
from scsign._infer.variance.regression import SampleRegression

METHODS = ["aldex2", "ancom", "ancombc"]
each_method = pytest.mark.parametrize("method", METHODS)
each_mode = pytest.mark.parametrize("published", [False, True])


def model_of(codes, covariates=None, subjects=None):
    covariates = np.empty((len(codes), 0)) if covariates is None else covariates
    design = replace(Design.of_levels(tuple("abc"[: codes.max() + 1]), codes), covariates=covariates, subjects=subjects)
    return SampleRegression(design), design.matrix


@pytest.mark.parametrize("subjects", [np.arange(24), np.repeat(np.arange(8), [1, 2, 3, 6, 3, 3, 2, 4])])
def test_sandwich_and_its_degrees_of_freedom_follow_their_definition(subjects):
    rng = np.random.default_rng(0)
    model, x = model_of(rng.permutation(np.arange(24) % 3), rng.normal(size=(24, 2)), subjects)
    values, inverse = rng.normal(size=(5, 24)), np.linalg.pinv(x)
    maker = np.eye(24) - x @ inverse
    for contrast, weights in enumerate([inverse[1], inverse[2], inverse[2] - inverse[1]]):
        members = [subjects == subject for subject in np.unique(subjects)]
        maps = np.column_stack([maker[:, m] @ linalg.inv(linalg.sqrtm(maker[m][:, m])) @ weights[m] for m in members])
        eigenvalues = np.linalg.eigvalsh(maps.T @ maps)
        assert_allclose(model.effects(values)[:, contrast], values @ weights)
        assert_allclose(model.scores(model.residuals(values), contrast)[0], values @ maps, atol=1e-10)
        assert model.df[contrast] == pytest.approx(eigenvalues.sum() ** 2 / (eigenvalues**2).sum())


def test_variance_is_the_larger_of_welchs_and_students():
    values = np.random.default_rng(0).normal(size=(50, 25))
    model, _ = model_of(np.repeat([0, 1], [5, 20]))
    both = [stats.ttest_ind(values[:, 5:], values[:, :5], axis=1, equal_var=equal).statistic for equal in (True, False)]
    found = model.effects(values) / np.sqrt(model.variances(model.residuals(values)))
    assert_allclose(np.abs(found[:, 0]), np.abs(both).min(axis=0))


def test_subjects_give_the_paired_test_and_the_test_of_their_means():
    values, subjects = np.random.default_rng(0).normal(size=(9, 20)), np.repeat(np.arange(10), 2)
    means = values.reshape(9, 10, 2).mean(axis=2)
    for codes, expected in [
        (np.arange(20) % 2, stats.ttest_rel(values[:, 1::2], values[:, ::2], axis=1)),
        (np.arange(20) // 10, stats.ttest_ind(means[:, 5:], means[:, :5], axis=1)),
    ]:
        model, _ = model_of(codes, subjects=subjects)
        found = model.effects(values) / np.sqrt(model.variances(model.residuals(values)))
        assert_allclose(found[:, 0], expected.statistic)
        assert_allclose(model.df[0], expected.df)


def test_expected_logs_are_those_of_binomial_thinning():
    counts, reads = np.array([0.0, 1, 2, 5, 12, 60, 900]), np.arange(901)
    found = log_counts(sparse.csc_array(counts[None]), Thinning(np.array([0.3]), Floor()))
    chances = stats.binom.pmf(reads, counts[:, None], 0.3)
    mean = chances @ np.log1p(reads)
    assert_allclose(found.dense()[:, 0], mean, atol=1e-3)
    variance = chances @ np.log1p(reads) ** 2 - mean**2
    assert_allclose(found.noise[:4], variance[:4], atol=1e-12)
    assert_allclose(found.noise, variance, rtol=0.1)  # two points stand in for the outcomes above 3


@pytest.mark.parametrize("correction", CORRECTIONS)
def test_corrections_agree_with_statsmodels(correction):
    pvalues = np.random.default_rng(0).random((2, 30)) ** 4
    expected = [multipletests(row, method=STATSMODELS_NAMES[correction])[1] for row in pvalues]
    assert_allclose(adjust_rows(pvalues, correction), expected)


@each_method
@pytest.mark.slow
def test_change_in_one_direction_is_not_blamed_on_the_rest(method):
    def draw(seed):
        study = simulate(seed, (60, 60), n_raised=18)
        study.var["truth"] = np.arange(60) < 18
        return study

    options = {"n_instances": 16} if method == "aldex2" else {}
    assert assert_controlled(draw, calls(method, **options), bad=plain_wilcoxon).mean() > 0.4


@each_method
@each_mode
@pytest.mark.slow
def test_storage_order_threads_and_an_empty_feature_change_nothing(small, method, published):
    options, rng = {"reference": "ctrl", "groups": ["low", "high"], "published": published}, np.random.default_rng(0)
    expected = run(method, small.copy(), n_jobs=1, **options)
    padded = table(np.insert(small.X, 7, 0, axis=1), group=small.obs["group"].to_numpy())
    padded.obs_names, padded.var_names = small.obs_names, small.var_names.insert(7, "empty")
    padded.X = sparse.csr_matrix(padded.X)
    pd.testing.assert_frame_equal(run(method, padded, n_jobs=3, **options).drop("empty"), expected, check_exact=True)
    shuffled = run(method, small[rng.permutation(72)][:, rng.permutation(60)].copy(), **options)
    pd.testing.assert_frame_equal(
        *(found.sort_values(["group", "feature"]) for found in (shuffled, expected)), atol=1e-6
    )


@pytest.mark.parametrize(
    ("method", "options"),
    [
        *((method, {"published": published}) for method in METHODS for published in (False, True)),
        *((method, {"covariates": ["batch"], "subject": "family"}) for method in METHODS),
        ("aldex2", {"gamma": 0.5}),
    ],
)
def test_swapping_the_labels_mirrors_the_effect(method, options):
    adata = simulate(0, (12, 25), depths=(1, 3), n_raised=6)
    adata.obs["batch"], adata.obs["family"] = np.arange(37) % 2, np.arange(37) % 15
    forward, back = (run(method, adata, reference=level, **options) for level in "ab")
    for name, other in {
        "estimate": "estimate",
        "ci_low": "ci_high",
        "effect": "effect",
        "effect_low": "effect_high",
    }.items():
        if name in forward:
            assert_allclose(forward[name], -back[other], atol=1e-5)
    for name in {"se", "pvalue", "qvalue", "wi_ep", "diff_win", "overlap"} & set(forward):
        assert_allclose(forward[name], back[name], atol=1e-5)
    assert_array_equal(forward["significant"], back["significant"])


@each_method
@pytest.mark.parametrize(
    "options",
    [
        {"groupby": "group", "reference": "ctrl", "covariates": ["age", "sex"], "subject": "family"},
        {"groupby": "age", "covariates": ["group"]},
    ],
)
@pytest.mark.slow
def test_saved_parameters_repeat_a_finite_result(small, tmp_path, method, options):
    small.obs["family"] = np.arange(72) % 20
    expected = run(method, small, rng=np.random.default_rng(1), **options)
    assert np.isfinite(expected.query("status == 'tested'")[["estimate", "se", "ci_low", "ci_high"]]).all(axis=None)
    small.write_h5ad(tmp_path / "saved.h5ad")
    saved = ad.read_h5ad(tmp_path / "saved.h5ad")
    pd.testing.assert_frame_equal(run(method, saved, **saved.uns[method]["params"]), expected, check_exact=True)


@each_method
def test_proportions_and_a_lone_feature_are_refused(small, method):
    small.layers["shares"] = small.X / small.X.sum(axis=1, keepdims=True)
    with pytest.raises(ValueError, match="proportions"):
        run(method, small, reference="ctrl", layer="shares")
    with pytest.raises(ValueError, match="at least 3 features"):
        run(method, small[:, :1].copy(), reference="ctrl")
