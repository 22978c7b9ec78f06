import json

import numpy as np
import oracles
import pytest
from builders import NUMBERS, SIX_TESTS, run, table_of
from scipy.special import expit

import scsign as ss

SUBSETS = {
    "small": ("group", "ctrl", "high", ["age", "sex"]),
    "zeller_genus": ("diagnosis", "control", "crc", ["age", "gender"]),
    "baxter_genus": ("diagnosis", "normal", "cancer", ["gender", "fit"]),
}
AB = ["a"] * 4 + ["b"] * 4


def as_published(adata, name, sign="r", estimator="conditional", **options):
    """The table on the paper's scales."""
    groupby, reference, group, covariates = SUBSETS[name]
    options |= {"reference": reference, "groups": [group], "covariates": [] if estimator == "marginal" else covariates}
    table = run(adata, groupby, published=True, sign=sign, estimator=estimator, **options)
    if sign == "s":
        table["estimate"] *= -1
    elif estimator == "ri":
        index = table["prob_index"]
        table["estimate"], table["se"] = index, table["se"] * index * (1 - index)
    return table


@pytest.mark.parametrize(("sign", "estimator"), SIX_TESTS)
@pytest.mark.parametrize("name", SUBSETS)
def test_matches_signtrans(study, reference, name, sign, estimator):
    expected = reference(name, "signtrans").query("sign == @sign and estimator == @estimator")
    table = as_published(study(name), name, sign, estimator)
    assert set(table.index[table["status"] == "tested"]) == set(expected.index)
    table = table.loc[expected.index]
    np.testing.assert_allclose(table["estimate"], expected["estimate"], rtol=0, atol=1e-6)
    np.testing.assert_allclose(table["se"], expected["se"], rtol=1e-5)
    np.testing.assert_allclose(table["pvalue"], expected["pvalue"], rtol=0, atol=1e-5)


@pytest.mark.parametrize("name", [*SUBSETS, "baxter_otu", "dietswap", "kim_adenoma", "mouse_diet", "hmp_plaque"])
def test_frames_match_rionorm2(study, shared, name):
    adata = study(name)
    if name in SUBSETS:
        groupby, *levels, _ = SUBSETS[name]
        adata = adata[adata.obs[groupby].isin(levels)].copy()
    ss.tl.reference_frame(adata)
    expected = json.loads((shared / "reference" / "rionorm2_frames.json").read_text())[name]
    assert set(adata.var_names[adata.var["reference_frame"]]) == set(expected)


def test_peptostreptococcus(study):
    expected = [(0.591, 0.101), (0.414, 0.121), (0.601, 0.023), (-2.616, 0.476), (-2.196, 0.521), (-2.133, 0.390)]
    for test, pair in zip(SIX_TESTS, expected, strict=True):
        row = as_published(study("baxter_genus"), "baxter_genus", *test).loc["Peptostreptococcus"]
        assert (row["estimate"], row["se"]) == pytest.approx(pair, abs=5e-4)
        assert row["higher_in"] == "cancer"


@pytest.mark.parametrize(("sign", "estimator"), SIX_TESTS)
def test_hmp_plaque_runs(study, sign, estimator):
    table = run(study("hmp_plaque"), "subsite", published=True, sign=sign, estimator=estimator)
    assert set(table["status"]) == {"tested", "low prevalence", "in the frame"}
    assert np.isfinite(table.loc[table["status"] == "tested", NUMBERS]).all(axis=None)


@pytest.mark.filterwarnings("ignore:.*too small for a rank test")
class TestByHand:
    def test_sign_ties_count_half(self):
        # The median is 5, so a has the signs 0, 0, 0, 1/2 and b has 1/2, 1, 1, 1. Firth adds 1/2 to each cell.
        adata = table_of({"x": [1, 2, 3, 5, 5, 7, 8, 9], "ref": [10] * 8}, group=AB)
        row = run(adata, published=True, sign="s", estimator="marginal", frame=["ref"]).loc["x"]
        assert row["estimate"] == pytest.approx(np.log(4 / 1) - np.log(1 / 4))
        assert row["se"] == pytest.approx(np.sqrt(2 / (5 * 0.2 * 0.8)))

    def test_a_zero_median_uses_the_smallest_count(self):
        # The cut is 2, so b has the signs 0, 1/2, 1, 1.
        adata = table_of({"x": [0, 0, 0, 0, 0, 2, 3, 4], "ref": [10] * 8}, group=AB)
        row = run(adata, published=True, sign="s", estimator="marginal", frame=["ref"]).loc["x"]
        assert row["estimate"] == pytest.approx(np.log(3 / 2) - np.log(0.5 / 4.5))

    @pytest.mark.parametrize("published", [True, False])
    def test_a_frame_level_of_zero_leaves_the_sample_out(self, published):
        # Without s0, b is higher in 8 of the 12 pairs.
        adata = table_of({"x": [9, 1, 4, 6, 2, 3, 7, 8], "ref": [0] + [10] * 7}, group=AB)
        with pytest.warns(ss.ScsignWarning, match=r"1 sample \(frame level is zero\): 's0'"):
            row = run(adata, published=published, estimator="marginal", frame=["ref"]).loc["x"]
        assert row["prob_index"] == pytest.approx(8 / 12)
        assert list(adata.uns["sign_test"]["left_out"]["samples"]) == ["s0"]

    def test_complete_separation(self):
        adata = table_of({"x": [1, 2, 3, 4, 11, 12, 13, 14], "ref": [10] * 8}, group=AB)
        options = {"published": True, "estimator": "marginal", "frame": ["ref"]}
        # One more pair, split evenly, joins the 16. Wilcoxon's z is (16 - 8) / sqrt(4 * 4 * 9 / 12).
        rank = run(adata, **options).loc["x"]
        assert rank["estimate"] == pytest.approx(np.log(16.5 / 0.5), abs=1e-6)
        assert rank["statistic"] == pytest.approx(8 / np.sqrt(12))
        sign = run(adata, sign="s", **options).loc["x"]
        assert sign["estimate"] == pytest.approx(2 * np.log(4.5 / 0.5))
        assert sign["se"] == pytest.approx(np.sqrt(2 / (5 * 0.1 * 0.9)))


@pytest.mark.parametrize("outlier", [1e3, 1e6, -1e6])
def test_a_covariate_with_extreme_outliers(outlier):
    rng = np.random.default_rng(0)
    dose, group = rng.normal(size=60), np.arange(60) % 2
    y = np.exp(dose + 0.7 * group + rng.normal(size=60))
    dose[[y.argmax(), 7]] = outlier, abs(outlier) / 50
    beta, se = oracles.pim(y, np.column_stack([dose, group]))
    row = run(table_of({"x": y}, group=group, dose=dose), covariates=["dose"], published=True, frame="none").loc["x"]
    assert row["estimate"] == pytest.approx(beta[-1], abs=1e-6)
    assert row["se"] == pytest.approx(se[-1], rel=1e-5)


def test_an_outlier_that_agrees_with_the_trend_carries_no_information():
    # Its pairs are all predicted with certainty, so the fit is that of the other samples.
    rng = np.random.default_rng(1)
    dose, group = rng.normal(size=41), np.arange(41) % 2
    y = 2 * dose + group + rng.normal(size=41)
    dose[0], y[0] = 1e7, 100
    beta, se = oracles.pim(y[1:], np.column_stack([dose, group])[1:])
    row = run(table_of({"x": y}, group=group, dose=dose), covariates=["dose"], published=True, frame="none").loc["x"]
    assert (row["estimate"], row["se"]) == pytest.approx((beta[-1], se[-1]), rel=1e-5)


def test_bootstrap_variance_is_near_the_influence_curves():
    rng = np.random.default_rng(0)
    age, group = rng.normal(size=400), np.arange(400) % 2
    adata = table_of(age[:, None] + 0.5 * group[:, None] + rng.normal(size=(400, 5)), group=group, age=age)
    options = {"covariates": ["age"], "published": True, "sign": "s", "estimator": "ri", "frame": "none"}
    curve, drawn = run(adata, **options), run(adata, n_bootstrap=400, **options)
    np.testing.assert_array_equal(drawn["estimate"], curve["estimate"])
    np.testing.assert_allclose(drawn["se"], curve["se"], rtol=0.15)  # 4 standard errors of 400 draws
    assert (drawn["se"] != curve["se"]).all()
    np.testing.assert_array_equal(drawn["se"], run(adata, n_bootstrap=400, n_jobs=1, **options)["se"])


def test_library_size_is_taken_from_obs(small):
    small.obs["library_size"] = np.random.default_rng(0).uniform(1e5, 2e5, small.n_obs)
    table = run(small, reference="ctrl", groups=["high"], published=True, frame=["t01"])
    kept = small[small.obs["group"] != "low"]
    design = np.column_stack([kept.obs["library_size"], kept.obs["group"] == "high"])
    beta, _ = oracles.pim(kept[:, "t02"].X.ravel() / kept[:, "t01"].X.ravel(), design)
    assert table.loc["t02", "prob_index"] == pytest.approx(expit(beta[-1]))


class TestReferenceFrame:
    def test_named_features_serve_later_tests(self, small):
        ss.tl.reference_frame(small, ["t06", "t01"])
        table = run(small, reference="ctrl", groups=["high"])
        assert list(table.index[table["status"] == "in the frame"]) == ["t01", "t06"]
        assert small.var["sign_test_frame"].equals(small.var["reference_frame"])

    def test_a_test_never_writes_the_users_flags(self, small):
        as_published(small, "small")
        assert "reference_frame" not in small.var
        assert list(small.var_names[small.var["sign_test_frame"]]) == ["t01", "t06", "t11", "t16"]

    def test_the_pool_is_loosened_for_sparse_data(self):
        rng = np.random.default_rng(0)
        noise = np.where(np.arange(30) < 4, 0.01, 1)
        counts = np.rint(1000 * rng.lognormal(0, noise, (100, 30)))
        counts *= rng.permuted(np.tile(np.arange(100) < 70, (30, 1)), axis=1).T
        adata = table_of(counts)
        ss.tl.reference_frame(adata)
        assert {"0", "1", "2", "3"} <= set(adata.var_names[adata.var["reference_frame"]])

    def test_a_tiny_pool_is_refused(self):
        with pytest.raises(ValueError, match=r"RioNorm2 finds no 3 features.*frame='stable'"):
            ss.tl.reference_frame(table_of({"x": [5, 9, 7], "y": [8, 9, 10]}))

    def test_the_clique_search_is_bounded(self, small, monkeypatch):
        monkeypatch.setattr("scsign._infer.rionorm2._MAX_STEPS", 10)
        with pytest.warns(ss.ScsignWarning, match="cut short"):
            ss.tl.reference_frame(small)
        assert small.var["reference_frame"].sum() >= 3

    def test_unknown_features_are_named(self, small):
        with pytest.raises(KeyError, match="'spike'"):
            ss.tl.reference_frame(small, ["t01", "spike"])
        assert "reference_frame" not in small.var
