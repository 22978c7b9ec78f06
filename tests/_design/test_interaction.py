"""Whether the fold change over one column differs along another."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from bad_methods import halves, proportions, wilcoxon
from builders import assert_same, run, trial
from criteria import assert_level
from scipy import stats

import scsign as ss
from scsign._methods import METHODS

TRIAL = {"interaction": "visit", "subject": "person"}
CELLS = {10: (10, 10, 10, 500), 11: (50, 50, 50, 0), 12: (0, 0, 0, 100), 13: (2, 20, 20, 200), 14: (0, 0, 50, 250)}


def interaction(adata, method="sign_test", **options):
    if options.get("subject", "person") is None:
        adata.obs = adata.obs.drop(columns="person")
    return run(adata, "arm", method=method, **(TRIAL | ({"n_instances": 16} if method == "aldex2" else {}) | options))


@pytest.mark.parametrize("method", METHODS)
def test_a_trial_finds_interactions_and_not_main_effects(method):
    table = interaction(trial(cells=CELLS), method)
    assert set(table.index[table["significant"]]) - {"12"} == {"10", "11"}
    assert table.loc[["10", "11"], "higher_in"].tolist() == ["treated", "placebo"]
    assert set(table["contrast"]) == {"treated vs placebo, change over visit from baseline to week4"}


@pytest.mark.slow
def test_fold_changes_and_a_feature_that_only_the_treated_gain():
    tables = [interaction(trial(seed, cells=CELLS)) for seed in range(40)]
    for feature, truth in ("10", np.log2(50)), ("13", 0):
        found = pd.DataFrame([table.loc[feature] for table in tables])
        assert found["log2fc"].mean() == pytest.approx(truth, abs=0.2)
        assert (
            (found["log2fc_low"] < truth) & (truth < found["log2fc_high"])
        ).sum() >= 34  # 95% falls short 3 in 1,000
    table = tables[0]
    assert table.loc["11", "log2fc_low"] == -np.inf
    assert table.loc["12", "significant"]
    assert 0 < table.loc["12", "log2fc"] < table.loc["12", "log2fc_high"] == np.inf


@pytest.mark.parametrize(
    ("method", "options", "kind"),
    [
        ("sign_test", {}, "counts"),
        ("sign_test", {"subject": None}, "counts"),
        ("sign_test", {"sign": "presence"}, "counts"),
        ("sign_test", {}, "floored"),
        ("sign_test", {"frame": "none"}, "censored"),
        ("ancombc", {}, "counts"),
    ],
)
def test_large_main_effects_of_rare_features_give_null_statistics(method, options, kind):
    means = {"floored": np.geomspace(1, 10, 40), "censored": np.geomspace(2, 20, 40)}.get(
        kind, np.geomspace(0.05, 2, 40)
    )
    adata = trial(n=150, m=120, cells={80 + index: mean * np.array([1, 5, 5, 25]) for index, mean in enumerate(means)})
    if kind == "censored":  # concentrations, rounded and without counting noise
        cells = np.tile([1, 5], 300) * np.repeat([1, 5], 300)
        adata.X[:, 80:] = (np.outer(cells, means) * np.random.default_rng(0).lognormal(size=(600, 40))).round()
    if kind != "counts":
        adata.X = np.where(adata.X >= 10, adata.X * (np.pi if kind == "censored" else 1), 0)
    z = interaction(adata, method, **options)["statistic"].iloc[80:].dropna()
    assert len(z) > 30
    assert abs(z.mean()) < 4 / np.sqrt(len(z))
    assert z.abs().max() < 4


def test_without_main_effects_to_undo_it_is_a_t_test_on_changes_in_rank():
    adata = trial(n=60)
    logs = np.log(adata.X + np.random.default_rng(0).random(adata.shape))
    for column in ("arm", "visit"):
        logs -= pd.DataFrame(logs).groupby(adata.obs[column].to_numpy()).transform("mean").to_numpy()
    adata.X, ranks = logs, stats.rankdata(logs, axis=0)
    changes = ranks[1::2] - ranks[::2]
    expected = stats.ttest_ind(changes[60:], changes[:60]).statistic
    np.testing.assert_allclose(interaction(adata, frame="none")["statistic"], expected, atol=0.15)


def test_the_log_ratio_estimate_is_that_of_the_linear_model():
    adata = trial(cells={0: (2e4, 4e4, 1e4, 8e4), 1: (5e4, 5e4, 5e4, 5e4)})
    ratio = np.log(adata.X[:, 0] / adata.X[:, 1])
    expected = smf.ols("ratio ~ arm * visit", adata.obs.assign(ratio=ratio)).fit().params.iloc[-1]
    table = interaction(adata, "ancombc")
    assert table.loc["0", "estimate"] - table.loc["1", "estimate"] == pytest.approx(expected, abs=1e-3)


def test_swaps_mirror_it_and_the_order_of_samples_does_not_matter():
    adata = trial(cells=CELLS)
    table, columns = interaction(adata), ["estimate", "pvalue"]
    assert_same(interaction(adata[np.random.default_rng(0).permutation(80)].copy()), table, tolerance=1e-5)
    for swap in ({"reference": "treated"}, {"baseline": "week4"}):
        mirrored = interaction(adata, **swap)
        assert_same(mirrored.assign(estimate=-mirrored["estimate"]), table, columns, 1e-3)
    assert_same(run(adata, "visit", interaction="arm", subject="person"), table, columns, 1e-3)


@pytest.mark.parametrize(
    "visits",
    [
        ("pre", "post"),
        ("Before", "After"),
        ("week2", "week10"),
        ("9", "10"),
        (0, 12),
        ("visit_pre", "visit_post"),
        ("BL", "4wk"),
        ("Day -7", "Day -1"),
        ("T-1", "T-2"),
        ("D-1", "D0"),
    ],
)
def test_the_first_visit_is_the_baseline_whatever_the_alphabet(visits):
    adata = trial(visits=visits, cells=CELLS)
    adata.strings_to_categoricals()
    assert interaction(adata).loc["10", ["higher_in", "visit"]].tolist() == ["treated", str(visits[1])]


def test_a_baseline_that_only_the_alphabet_gives_is_asked_for():
    for visits in ("control", "prebiotic"), ("day0", "post_baseline"), ("day0", "pre_discharge"), ("winter", "spring"):
        adata = trial(visits=visits, cells=CELLS)
        with pytest.raises(ValueError, match=r"comes first.*baseline="):
            interaction(adata)
    assert interaction(adata, baseline="winter").loc["10", "higher_in"] == "treated"
    adata.obs["visit"] = pd.to_datetime(adata.obs["visit"].map({"winter": "2020-01-01", "spring": "2020-04-01"}))
    assert interaction(adata, baseline="2020-04-01").loc["10", "higher_in"] == "placebo"


@pytest.mark.parametrize("method", METHODS)
def test_cages_that_hold_both_arms_give_their_own_interaction(method):
    adata, rng = trial(cells=CELLS), np.random.default_rng(0)
    adata.obs["cage"] = cage = adata.obs["person"] % 20
    adata.X[:, 10] = rng.binomial(adata.X[:, 10].astype(int), rng.uniform(0.1, 1, (20, 2))[cage, np.arange(80) % 2])
    table = interaction(adata, method, subject=["cage", "person"])
    assert table.loc[["10", "11", "13"], "significant"].tolist() == [True, True, False]


def test_a_small_arm_whose_response_varies_keeps_the_level():
    adata, rng = trial(n=33, m=2000), np.random.default_rng(0)
    adata.obs["arm"] = np.where(adata.obs["person"] < 6, "treated", "placebo")
    adata.X = rng.normal(size=(66, 2000))[adata.obs["person"]] + rng.normal(0, 0.3, adata.shape)
    adata.X[1:12:2] += rng.normal(0, 1.5, (6, 2000))
    bad = wilcoxon(adata.X[1::2] - adata.X[::2], np.arange(66) < 6)
    assert_level(interaction(adata, frame="none")["pvalue"], bad=bad, level=0.01)


def test_an_erratic_cell_does_not_widen_the_statistic_of_steady_features():
    adata, rng = trial(m=500), np.random.default_rng(0)
    means = 1000 * rng.lognormal(0, 0.15, adata.shape)
    means[41::2] *= 5.0 ** rng.uniform(-1, 1, (20, 500))
    adata.X = rng.poisson(means).astype(float)
    # Proportions of the erratic cell are skewed, so their change has a median other than zero.
    shares = proportions(adata)
    plain = stats.ranksums(*halves(shares[1::2] / shares[::2], np.arange(40) < 20)).statistic
    ours, bad = (np.sqrt(np.mean(z**2)) for z in (interaction(adata)["statistic"], plain))
    assert ours < 1 + 3 / np.sqrt(2 * 500) < bad


def test_people_with_one_visit_take_no_part():
    adata = trial(cells=CELLS)
    gaps = adata[~np.isin(np.arange(80), [1, 3, 44])].copy()
    table = interaction(gaps)
    assert_same(table, interaction(gaps[~gaps.obs["person"].isin([0, 1, 22])].copy()))
    assert table.loc["10", ["n_group", "n_reference"]].tolist() == [38, 36]


def test_several_visits_get_simes_omnibus_test():
    adata = trial(visits=("v1", "v2", "v3"), cells={10: (20, 20, 20, 20, 20, 200)})
    table = interaction(adata)
    assert table.loc["10", ["visit", "significant"]].to_numpy().tolist() == [["v2", False], ["v3", True]]
    pvalues = table.pivot(columns="visit", values="pvalue")
    expected = pd.Series(stats.false_discovery_control(pvalues, axis=1).min(axis=1), pvalues.index)
    np.testing.assert_allclose(table["omnibus_pvalue"], expected[table.index])


def test_the_omnibus_test_of_three_arms_does_not_depend_on_the_reference():
    adata = trial(n=24, cells=CELLS)
    adata.obs["arm"] = np.where(adata.obs["person"] % 3 == 0, "third", adata.obs["arm"])
    first, second = (interaction(adata, reference=name).iloc[:60] for name in ("placebo", "third"))
    assert_same(first, second, ["omnibus_pvalue"], 1e-3)


def test_time_as_a_number_gives_a_slope():
    doubling = 20 * 2.0 ** np.array([0, 0, 0, 0, 1, 4])
    row = interaction(trial(visits=(0, 2, 8), cells={10: doubling})).loc["10"]
    assert row["contrast"] == "treated vs placebo, change per unit of visit"
    assert 0.3 < row["log2fc_low"] < 0.5 < row["log2fc_high"] < 0.7


def test_a_planned_late_visit_is_no_outlier():
    weeks = np.array([0, 1, 2, 3, 52])
    row = interaction(trial(visits=weeks, cells={10: 20 * 8.0 ** np.outer([0, 1], weeks / 52)})).loc["10"]
    assert row["log2fc"] == pytest.approx(3 / 52, rel=0.2)


@pytest.mark.parametrize(("drift", "subject"), [(0, "person"), (0.1, "person"), (0, None)])
def test_a_covariate_of_the_person_may_explain_the_change(drift, subject):
    adata = trial(n=60)
    old = np.where(adata.obs["arm"] == "treated", adata.obs["person"] % 4 > 0, adata.obs["person"] % 4 == 0)
    adata.obs["old"] = old + drift * np.random.default_rng(0).random(240)
    adata.X[old & (adata.obs["visit"] == "week4"), 10] *= 8
    assert interaction(adata).loc["10", "significant"]
    assert interaction(adata, covariates=["old"], subject=subject).loc["10", "pvalue"] > 0.01


def test_three_cages_an_arm_are_too_few():
    with pytest.warns(ss.ScsignWarning, match=r"6 units of 'cage'.*too small.*p-value is 0\.1,"):
        table = interaction(trial(n=6, cells=CELLS, caged=True), subject=["cage", "person"])
    assert table["pvalue"].min() == pytest.approx(0.1, rel=1e-3)


def test_counts_without_a_frame_get_a_warning():
    with pytest.warns(ss.ScsignWarning, match="test the raw counts with a frame"):
        interaction(trial(), frame="none")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"interaction": "arm"}, "must name a second column"),
        ({"interaction": "one"}, "'one' does not vary"),
        ({"interaction": "late"}, "'placebo at True' of 'arm' has 0 usable subjects"),
        ({"baseline": "week9"}, "no level 'week9'"),
        ({"interaction": None, "baseline": "week4"}, "baseline is a level of the column in interaction="),
        ({"covariates": ["late"]}, "'late' is confounded"),
        ({"estimator": "ri"}, "compares two groups"),
        ({"published": True, "subject": None}, "nothing like interaction="),
    ],
)
def test_refusals(options, message):
    adata = trial()
    adata.obs["one"], adata.obs["late"] = 1, (adata.obs["arm"] == "treated") & (adata.obs["visit"] == "week4")
    with pytest.raises(ValueError, match=message):
        interaction(adata, **options)
    assert not adata.varm
