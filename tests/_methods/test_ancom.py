from itertools import permutations

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from builders import STATSMODELS_NAMES
from log_ratio_cases import NULLS, assert_seldom_calls, run, simulate, table
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from skbio.stats import composition
from statsmodels.stats.multitest import multipletests

import scsign as ss
from scsign._counts.floors import Floor
from scsign._counts.log_counts import Thinning
from scsign._infer.corrections import CORRECTIONS
from scsign._methods.ancom import ratios as ancom


def assert_percentiles(found, expected, group, baseline):
    for percent in 0, 25, 50, 75, 100:
        assert_array_equal(found[f"p{percent}_group"], expected[f"p{percent}_{group}"])
        assert_array_equal(found[f"p{percent}_reference"], expected[f"p{percent}_{baseline}"])


@pytest.mark.parametrize(
    ("name", "groupby", "baseline", "group", "cutoff"),
    [("small", "group", "ctrl", "high", 52), ("zeller_genus", "diagnosis", "control", "crc", 112.6)],
)
def test_published_two_groups(study, reference, name, groupby, baseline, group, cutoff):
    adata, expected = study(name), reference(name, "ancom")
    found = run("ancom", adata, groupby, reference=baseline, groups=[group], published=True).query("status == 'tested'")
    assert list(found.index) == list(expected.index)
    assert_array_equal(found["statistic"], expected["W"])
    assert_array_equal(found["significant"], expected["significant"])
    assert_allclose(found["estimate"], expected["clr_mean_difference"], rtol=1e-8)
    assert_percentiles(found, expected, group, baseline)
    assert adata.uns["ancom"]["cutoff"] == pytest.approx([cutoff])
    assert found[["pvalue", "qvalue"]].isna().all(axis=None)


def test_published_three_groups(small, reference):
    expected = reference("small", "ancom_3groups")
    results = run("ancom", small, reference="ctrl", published=True, min_prevalence=0)
    for group, found in results.groupby("group"):
        assert_array_equal(found["omnibus_statistic"], expected["W"])
        assert_array_equal(found["omnibus_significant"], expected["significant"])
        assert_allclose(found["omnibus_clr_f"], expected["clr_f_statistic"], rtol=1e-8)
        assert_percentiles(found, expected, group, "ctrl")
    assert small.uns["ancom"]["omnibus_cutoff"] == pytest.approx(48)


@pytest.mark.parametrize("correction", CORRECTIONS)
@pytest.mark.slow
def test_published_w_counts_corrected_tests_against_the_others_only(correction):
    adata = simulate(0, n_features=20, n_raised=5)
    found = run("ancom", adata, published=True, correction=correction, min_prevalence=0)
    logs = np.log1p(adata.X)
    for feature, w in enumerate(found["statistic"]):
        ratios = logs[:, [feature]] - np.delete(logs, feature, axis=1)
        pvalues = stats.f_oneway(ratios[:20], ratios[20:]).pvalue
        assert w == (multipletests(pvalues, method=STATSMODELS_NAMES[correction])[1] < 0.05).sum()


def test_default_corrects_the_deciding_ratio_across_features(monkeypatch):
    adata = simulate(1, n_features=21, n_raised=3)
    monkeypatch.setattr("scsign._infer.compositions.Part.thinning", Thinning(np.ones(40), Floor()))
    # With equal groups and no thinning, each ratio has Student's test.
    logs, pvalues = np.log1p(adata.X), np.ones((21, 21))
    for i, k in permutations(range(21), 2):
        pvalues[i, k] = stats.ttest_ind(*np.split(logs[:, i] - logs[:, k], 2)).pvalue
    called = stats.false_discovery_control(np.sort(pvalues)[:, 13]) < 0.05
    found = run("ancom", adata, min_prevalence=0)
    assert called.any()
    assert_array_equal(found["significant"], called)
    assert_array_equal(found["statistic"], (pvalues < 0.05 * called.sum() / 21).sum(axis=1))
    assert adata.uns["ancom"]["cutoff"] == [14]


def test_only_the_published_cutoff_can_call_everything():
    # One feature is steady and shifted, and only 3 of the 19 others are steady enough to show it.
    rng = np.random.default_rng(0)
    logs = np.tile(rng.normal(size=(10, 20)) * np.where(np.arange(20) < 4, 0.01, 1), (2, 1)) + 8
    logs[10:, 0] += 0.1
    adata = table(np.exp(logs).astype(int), group=np.repeat(["a", "b"], 10))
    assert composition.ancom(adata.to_df() + 1, adata.obs["group"])[0]["Signif"].all()
    with pytest.warns(ss.ScsignWarning, match="calls every feature"):
        assert run("ancom", adata, published=True)["significant"].all()
    assert not run("ancom", adata)["significant"].any()
    assert not run("ancom", adata, published=True, cutoff=0.7)["significant"].any()


@pytest.mark.parametrize("published", [False, True])
def test_tiles_do_not_change_w(small, monkeypatch, published):
    whole = run("ancom", small, reference="ctrl", published=published)
    monkeypatch.setattr(ancom, "_STRIP_CELLS", 2000)
    monkeypatch.setattr(ancom, "BLOCK_CELLS", 512 * 11)
    tiled = run("ancom", small, reference="ctrl", published=published)
    assert whole[["statistic", "omnibus_statistic"]].equals(tiled[["statistic", "omnibus_statistic"]])


@pytest.mark.parametrize("published", [False, True])
def test_identical_features_do_not_differ(published):
    counts = np.random.default_rng(0).poisson(np.repeat([5, 50], 10))
    adata = table(np.tile(counts[:, None], 12), group=np.repeat(["a", "b"], 10))
    assert not run("ancom", adata, published=published)["statistic"].any()


@pytest.mark.parametrize("scenario", NULLS)
@pytest.mark.slow
def test_null_studies_seldom_have_a_call(scenario):
    assert_seldom_calls("ancom", scenario)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"published": True, "covariates": ["age"]}, "neither covariates nor subject"),
        ({"published": True, "subject": "sex"}, "neither covariates nor subject"),
        ({"published": True, "groupby": "age", "reference": None}, "is a number"),
        ({"cutoff": 0}, "cutoff is a share"),
    ],
)
def test_refusals(small, options, message):
    with pytest.raises(ValueError, match=message):
        run("ancom", small, **{"reference": "ctrl"} | options)
    assert not small.uns


def test_too_many_features_are_refused_before_any_work(monkeypatch):
    monkeypatch.setattr("scsign._methods.ancom.fit.fit", None)
    obs = pd.DataFrame({"group": ["a", "b"] * 4}, index=list("stuvwxyz"))
    adata = ad.AnnData(np.random.default_rng(0).integers(1, 9, (8, 50_001)), obs=obs)
    with pytest.raises(ValueError, match=r"at most 50,000, and 50,001 pass min_prevalence=0\.05"):
        ss.tl.ancom(adata, "group")
