"""`log2fc`, against its definition, the test itself, and known truth."""

import fold_changes
import numpy as np
import pandas as pd
import pytest
from builders import SIX_TESTS, assert_no_contradiction, assert_same, community, run, table_of
from criteria import assert_covers
from scipy import stats

import scsign as ss

HIGH = {"reference": "ctrl", "groups": ["high"]}
CHANGES = ["log2fc", "log2fc_low", "log2fc_high"]


@pytest.mark.parametrize(("sign", "estimator"), SIX_TESTS)
@pytest.mark.parametrize("frame", ["stable", "total", "none", ["t01", "t06"]])
def test_the_interval_agrees_with_the_test(small, sign, estimator, frame):
    covariates = [] if estimator == "marginal" else ["age", "sex"]
    assert_no_contradiction(
        run(small, reference="ctrl", sign=sign, estimator=estimator, frame=frame, covariates=covariates)
    )


def winsorized_mean(values):
    """On a fine grid of quantiles, the top share takes the mean of the next."""
    quantiles = np.repeat(np.sort(values)[::-1], 10_000)
    top = round(len(quantiles) * 0.067 * np.sqrt(np.mean(values > 0)))
    quantiles[:top] = quantiles[top : 2 * top].mean()
    return quantiles.mean()


def test_it_is_the_ratio_of_winsorized_mean_shares():
    rng, case = np.random.default_rng(0), np.arange(70) < 30
    adata = table_of(community(rng, 70, 40), group=case)
    table = run(adata, frame="total").query("prevalence_group > 0.2 and prevalence_reference > 0.2")
    shares = adata.to_df().div(adata.X.sum(axis=1), axis=0)[table.index].to_numpy().T
    expected = [np.log2(winsorized_mean(own[case]) / winsorized_mean(own[~case])) for own in shares]
    assert len(table) > 30
    np.testing.assert_allclose(table["log2fc"], expected, atol=1e-4)


def test_the_interval_of_a_few_samples_is_students_on_the_relative_values():
    values = np.array([[100, 120, 90, 110, 95, 105.0], [380, 410, 470, 350, 400, 440]]) + 0.5
    row = run(table_of({"x": values.ravel()}, group=np.repeat([0, 1], 6)), frame="none").loc["x"]
    means = values.mean(axis=1)
    margin = stats.t.ppf(0.975, 10) * np.sqrt(np.sum(values.var(axis=1, ddof=1) / means**2) / 6)
    expected = (np.log(means[1] / means[0]) + np.array([0, -margin, margin])) / np.log(2)
    np.testing.assert_allclose(row[CHANGES].astype(float), expected, atol=1e-6)


@pytest.mark.parametrize("method", ["sign_test", "moderated_test", "ancombc", "ancom"])
@pytest.mark.parametrize("depth", [2e3, 2e6])
@pytest.mark.slow
def test_a_change_in_carriage_does_not_depend_on_depth(method, depth):
    options = {"reference": "control", "scale": "counts"}  # the deep ones stop so far above zero as intensities do
    studies = (fold_changes.carriage(seed, depth, spread=0.3) for seed in range(40))
    table = pd.concat(run(own, method=method, **options)[: fold_changes.CHANGED] for own in studies)
    assert table["log2fc"].mean() == pytest.approx(-1, abs=0.15)
    assert_covers(-1, table[CHANGES], between=(0.93, 0.99))


@pytest.mark.filterwarnings("ignore:.*unequal loading")
def test_a_strong_batch_neither_moves_nor_widens_it():
    rng, group = np.random.default_rng(0), np.repeat([0, 1, 0, 1], [30, 10, 10, 30])
    batch = np.arange(80) >= 40
    values = 1000 * rng.lognormal(0, 0.1, (80, 50)) * (2.0**group * 5.0**batch)[:, None]
    table = run(table_of(values, group=group, batch=batch), frame="none", covariates=["batch"])
    np.testing.assert_allclose(table["log2fc"], 1, atol=0.2)
    assert (table["log2fc_high"] - table["log2fc_low"]).max() < 0.8


@pytest.mark.parametrize("function", ["sign_test", "screen"])
def test_a_hit_whose_mean_points_the_other_way_is_cut_at_zero(function):
    # Most cases lie just above the controls, but a quarter of the controls are far higher.
    rng, case = np.random.default_rng(0), np.arange(600) >= 300
    values = np.where(case, 200, np.where(np.arange(600) % 4 == 0, 5000, 100)) * rng.lognormal(0, 0.1, 600)
    row = run(table_of({"x": values}, group=case), method=function, frame="none").loc["x"]
    assert row["significant"]
    assert row["estimate"] > 0
    assert 0 == row["log2fc_low"] == row["log2fc"] < row["log2fc_high"]


@pytest.mark.parametrize("options", [{}, {"depth_ratio": 4}, {"confounded": True}, {"n_per_group": [1] * 80}], ids=str)
@pytest.mark.slow
def test_implanted_changes_come_back(options):
    source, tables = table_of(community(np.random.default_rng(0), 200, depth=20_000)), []
    for seed in range(40):
        study = ss.sim.implant(source, **{"n_per_group": 40, **options}, fold=5, rng=seed)
        design = {"reference": "control"} if "group" in study.obs and "dose" not in study.obs else {"groupby": "dose"}
        table = run(study, covariates=["batch"] * ("batch" in study.obs), **design)
        table["truth"] = np.sign(study.var["truth"]) * np.log2(5)
        tables.append(table.query("truth != 0 and prevalence_group + prevalence_reference >= 1"))
    table = pd.concat(tables)
    assert (table["log2fc"] / table["truth"]).mean() == pytest.approx(1, abs=0.15)
    least = 0.95 - 2 * np.sqrt(0.95 * 0.05 / len(table))
    assert_covers(table["truth"], table[CHANGES], between=(least, 0.99))


@pytest.mark.parametrize("method", ["moderated_test", "ancombc", "ancom"])
def test_the_other_methods_differ_only_by_their_reference(small, method):
    gaps = (run(small, method=method, **HIGH)["log2fc"] - run(small, **HIGH)["log2fc"]).dropna()
    assert len(gaps) == 60
    assert np.ptp(gaps) < 1e-9
    assert abs(gaps.iloc[0]) < 0.3


@pytest.mark.parametrize("frame", ["stable", "total", "none"])
def test_a_feature_that_one_group_lacks_has_one_bound(small, frame):
    row = run(small, frame=frame, **HIGH).loc["t40"]
    assert 0 < row["log2fc_low"] <= row["log2fc"] < row["log2fc_high"] == np.inf


def test_the_bound_of_a_lacking_feature_is_where_its_reads_would_run_out():
    # About 200 reads against none at equal depth: a Poisson count of 0 is rejected at 2.5% once its mean is 3.7.
    group = np.repeat([0, 1], 50)
    row = run(
        table_of({"x": group * (1 + np.arange(100) % 7), "rest": np.full(100, 1000)}, group=group), frame=["rest"]
    ).loc["x"]
    assert row["log2fc_low"] == pytest.approx(np.log2(200 / 3.7), abs=1)


@pytest.mark.filterwarnings("ignore::scsign.ScsignWarning")
@pytest.mark.parametrize("frame", ["stable", "total"])
def test_a_few_subjects_cannot_show_more_change_than_there_are_reads(study, frame):
    adata = study("mouse_diet")
    table = run(adata, "diet", subject="mouseID", frame=frame).query("status == 'tested'")
    sure = np.maximum(table["log2fc_low"], -table["log2fc_high"])
    assert (sure < np.log2(np.maximum(adata.to_df().sum()[table.index], 2)) + 1).all()
    assert table["log2fc"].abs().max() < np.log2(adata.X.sum(axis=0).max()) + 1


def test_three_against_three_excludes_no_zero(small):
    few = small[[0, 1, 2, 69, 70, 71]].copy()
    with pytest.warns(ss.ScsignWarning, match="too small"):
        table = run(few).query("status == 'tested'")
    assert (table["pvalue"] > 0.05).all()
    assert_no_contradiction(table)


def test_swapping_the_groups_mirrors_it(small):
    forward, backward = run(small, **HIGH), run(small, reference="high", groups=["ctrl"])
    np.testing.assert_allclose(forward[CHANGES], -backward[["log2fc", "log2fc_high", "log2fc_low"]], atol=1e-5)


def test_it_is_per_unit_of_a_number(small):
    years = run(small, "age")
    small.obs["age"] /= 10
    assert_same(run(small, "age"), 10 * years[CHANGES], CHANGES, 1e-5)
    assert_no_contradiction(years)


@pytest.mark.parametrize("features", [60, 4])
@pytest.mark.parametrize("form", [np.log1p, lambda values: values - 5.5, np.sign], ids=["logs", "signed", "presence"])
def test_values_that_may_be_logs_have_none(small, form, features):
    adata = table_of(form(small.X[:, -features:]), group=small.obs["group"].to_numpy())
    table = run(adata, frame="none", **HIGH)
    assert table[CHANGES].isna().all(axis=None)
    np.testing.assert_allclose(table["mean_share_group"], adata[adata.obs["group"] == "high"].X.mean(axis=0))
