import numpy as np
import pandas as pd
import pytest
from criteria import assert_controlled, assert_level
from log_ratio_cases import NULLS, assert_seldom_calls, calls, run, simulate
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from statsmodels.stats.multitest import multipletests

import scsign as ss

# The tested column with its reference level, for each term of a reference model.
MODELS = {
    "small": {"group": "ctrl", "age": None, "sex": "f"},
    "zeller_genus": {"diagnosis": "control", "age": None, "gender": "F"},
    "dietswap": {"nationality": "AAM", "bmi_group": "lean"},
}
TERMS = [(name, term) for name, terms in MODELS.items() for term in terms]
COLUMNS = {
    "estimate": ("beta", 1e-6),
    "estimate_uncorrected": ("beta_uncorrected", 1e-8),
    "se": ("se", 1e-8),
    "statistic": ("W", 1e-4),
    "pvalue": ("p_val", 1e-4),
    "qvalue": ("q_val", 1e-4),
}


def fit_term(adata, name, term, **options):
    others = [other for other in MODELS[name] if other != term]
    adata.obs = adata.obs.drop(columns="subject", errors="ignore")  # the reference values ignore it
    found = run("ancombc", adata, term, reference=MODELS[name][term], covariates=others, published=True, **options)
    return found.query("status == 'tested'")


def term_names(adata):
    entry = adata.uns["ancombc"]
    return {group: entry["params"]["groupby"] + ("" if entry["continuous"] else group) for group in entry["groups"]}


def assert_matches(adata, results, expected):
    for group, term in term_names(adata).items():
        found, rows = results[results["group"] == group], expected[expected["term"] == term]
        assert list(found.index) == list(rows.index)
        for ours, (theirs, tolerance) in COLUMNS.items():
            if theirs in rows:
                assert_allclose(found[ours], rows[theirs], atol=tolerance, rtol=0, err_msg=ours)
        assert_array_equal(found["significant"], rows["diff_abn"])


def assert_bias_matches(adata, reference, name, file):
    expected, bias = reference(name, f"{file}_bias").loc[list(term_names(adata).values())], adata.uns["ancombc"]["bias"]
    for ours, theirs in {"estimate": "delta_em", "wls_estimate": "delta_wls", "variance": "var_delta"}.items():
        assert_allclose(bias[ours], expected[theirs], atol=1e-6, rtol=0)
    fractions = reference(name, f"{file}_sampling_fractions")["samp_frac"]
    assert_allclose(adata.obs["ancombc_sampling_fraction"].dropna(), fractions, atol=1e-6, rtol=0)


@pytest.mark.parametrize(
    ("name", "groupby", "group"), [("small", "group", "high"), ("zeller_genus", "diagnosis", "crc")]
)
def test_published_two_groups(study, reference, name, groupby, group):
    adata = study(name)
    found = run("ancombc", adata, groupby, reference=MODELS[name][groupby], groups=[group], published=True)
    assert_matches(adata, found.query("status == 'tested'"), reference(name, "ancombc"))
    assert_bias_matches(adata, reference, name, "ancombc")


@pytest.mark.parametrize(("name", "term"), TERMS)
def test_published_with_covariates(study, reference, name, term):
    adata = study(name)
    assert_matches(adata, fit_term(adata, name, term), reference(name, "ancombc_covariates"))
    assert_bias_matches(adata, reference, name, "ancombc_covariates")
    assert_matches(adata, fit_term(adata, name, term, conserve=True), reference(name, "ancombc_covariates_conserve"))


@pytest.mark.parametrize(
    ("name", "term", "suffix", "options"),
    [
        ("small", "group", "", {}),
        ("dietswap", "bmi_group", "", {}),
        ("small", "group", "_struc_zero", {"structural_zeros": "absent"}),
        ("small", "group", "_struc_zero_neg_lb_conserve", {"structural_zeros": "lower_bound", "conserve": True}),
    ],
)
def test_published_global_test_is_one_tailed(study, reference, name, term, suffix, options):
    adata, expected = study(name), reference(name, f"ancombc_covariates{suffix}_global")
    results = fit_term(adata, name, term, **options)
    assert_matches(adata, results, reference(name, f"ancombc_covariates{suffix}"))
    found, declared = results.iloc[: len(expected)], (expected["p_val"] == 0).to_numpy()
    upper = stats.chi2.sf(expected["W"], 2)
    assert_allclose(found["omnibus_statistic"], expected["W"], atol=1e-4, rtol=0)
    assert_allclose(found["omnibus_pvalue"], upper * ~declared, atol=1e-4)
    assert_allclose(found["omnibus_qvalue"], multipletests(upper, method="holm")[1] * ~declared, atol=1e-4)
    two_tailed = 2 * np.minimum(found["omnibus_pvalue"], 1 - found["omnibus_pvalue"])
    assert_allclose(two_tailed, expected["p_val"], atol=1e-4)


@pytest.mark.parametrize(
    ("name", "term"), [("small", "group"), ("zeller_genus", "diagnosis"), ("dietswap", "bmi_group")]
)
@pytest.mark.parametrize(("rule", "prefix"), [("absent", "zero"), ("lower_bound", "zero_neg_lb")])
def test_structural_zero_flags(study, reference, name, term, rule, prefix):
    expected = reference(name, "ancombc_covariates_zero_flags")
    for group, found in fit_term(study(name), name, term, structural_zeros=rule).groupby("group"):
        assert_array_equal(found["structural_zero_group"], expected[f"{prefix}_{group}"])
        assert_array_equal(found["structural_zero_reference"], expected[f"{prefix}_{MODELS[name][term]}"])


@pytest.mark.parametrize("rule", [None, "absent", "lower_bound"])
def test_by_default_a_structural_zero_is_flagged_and_tested(small, rule):
    found = run("ancombc", small, reference="ctrl", groups=["high"], structural_zeros=rule)
    assert found.loc["t40", ["structural_zero_reference", "significant"]].all()
    assert (found["pvalue"].dropna() > 0).all()


def test_a_covariate_named_like_the_group_stays_out_of_the_global_test(small, reference):
    small.obs["age_group"] = small.obs["age"]
    found = run("ancombc", small, reference="ctrl", covariates=["age_group", "sex"], published=True)
    assert_allclose(found["omnibus_statistic"][:60], reference("small", "ancombc_covariates_global")["W"], atol=1e-4)


def test_williams_test_is_the_limit_of_its_simulation(small):
    found = run("ancombc", small, reference="ctrl", published=True)
    low, high = found[:60], found[60:]
    logs, group = np.log1p(small.X), small.obs["group"]
    clr = logs - logs.mean(axis=1, keepdims=True)
    between_se = np.sqrt((clr[group == "low"].var(axis=0) + clr[group == "high"].var(axis=0)) / 24)
    largest = np.abs([low["statistic"], high["statistic"], (low["estimate"] - high["estimate"]) / between_se]).max(0)
    assert_allclose(low["omnibus_williams_statistic"], largest)
    null = np.abs(np.random.default_rng(0).normal(size=(40_000, 3))).max(axis=1)
    assert_allclose(low["omnibus_williams_pvalue"], (null > largest[:, None]).mean(axis=1), atol=0.01)


def test_corrected_abundances_are_written_on_request(small, reference):
    options = {"reference": "ctrl", "groups": ["high"], "published": True}
    run("ancombc", small, write_layer=True, **options)
    used, fractions = small.obs["group"] != "low", reference("small", "ancombc_sampling_fractions").to_numpy()
    assert_allclose(small.layers["ancombc"][used], np.log1p(small.X[used]) - fractions, atol=1e-6)
    assert np.isnan(small.layers["ancombc"][~used]).all()
    run("ancombc", small, **options)
    assert "ancombc" not in small.layers


def test_default_sampling_fractions_follow_the_depth_before_matching():
    adata = simulate(0, (40, 40), depths=(1, 5))
    run("ancombc", adata)
    gap = adata.obs.groupby("group")["ancombc_sampling_fraction"].mean().diff().iloc[1]
    assert gap == pytest.approx(np.log(5), abs=0.25)


def test_default_does_not_depend_on_the_unit_of_the_exposure(small):
    small.obs["seconds"] = small.obs["age"] * 3e7
    years, seconds = run("ancombc", small, "age"), run("ancombc", small, "seconds")
    assert_allclose(seconds["estimate"] * 3e7, years["estimate"], atol=1e-8)
    assert_allclose(seconds["pvalue"], years["pvalue"], atol=1e-6)


@pytest.mark.parametrize("scenario", NULLS)
@pytest.mark.slow
def test_null_studies_seldom_have_a_call(scenario):
    assert_seldom_calls("ancombc", scenario)


def test_global_tests_hold_their_level():
    studies = [simulate(seed, (6, 12, 30), depths=(1, 4, 2)) for seed in range(20)]
    found = pd.concat(run("ancombc", study, reference="a").query("group == 'b'") for study in studies)
    # Centred log-ratios with a pseudocount follow depth.
    logs = [np.log1p(study.X) - np.log1p(study.X).mean(axis=1, keepdims=True) for study in studies]
    bad = stats.f_oneway(*np.split(np.hstack(logs), [6, 18])).pvalue
    for column in ("omnibus_pvalue", "omnibus_williams_pvalue"):
        assert_level(found[column], bad=bad, most=0.06)


@pytest.mark.slow
def test_repeated_samples_need_their_subject():
    assert_controlled(
        lambda seed: simulate(seed, (8, 8), repeats=5),
        calls("ancombc", subject="subject"),
        bad=calls("ancombc", subject=[]),
    )


def test_warns_of_few_features_and_of_a_small_published_group(small):
    with pytest.warns(ss.ScsignWarning, match="only 6 features"):
        run("ancombc", small[:, :6].copy(), reference="ctrl")
    with pytest.warns(ss.ScsignWarning, match="group of 4"):
        run("ancombc", simulate(0, (4, 9)), published=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"published": True, "subject": "sex"}, "independent"),
        ({"structural_zeros": True}, "not known"),
        ({"structural_zeros": "absent", "groupby": "age", "reference": None}, "needs groups"),
        ({"zero_cut": 90}, "zero_cut is a share"),
    ],
)
def test_refusals(small, options, message):
    with pytest.raises(ValueError, match=message):
        run("ancombc", small, **{"reference": "ctrl"} | options)
    assert not small.uns
