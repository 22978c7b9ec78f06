"""The sign tests' `log2fc`, against Hodges and Lehmann's estimate, the test itself, and known truth."""

import numpy as np
import pandas as pd
import pytest
from builders import SIX_TESTS, assert_same, community, run, table_of
from criteria import assert_covers

import scsign as ss

HIGH = {"reference": "ctrl", "groups": ["high"]}
CHANGES = ["log2fc", "log2fc_low", "log2fc_high"]


def assert_agrees_with_the_test(table):
    table = table.query("status == 'tested'")
    np.testing.assert_array_equal((table["log2fc_low"] > 0) | (table["log2fc_high"] < 0), table["pvalue"] < 0.05)
    assert np.isfinite(table["log2fc"]).all()
    assert table["log2fc"].between(table["log2fc_low"], table["log2fc_high"]).all()
    assert (table["log2fc"] * table["estimate"] >= 0).all()


@pytest.mark.parametrize(("sign", "estimator"), SIX_TESTS)
@pytest.mark.parametrize("frame", ["stable", "total", "none", ["t01", "t06"]])
def test_the_interval_agrees_with_the_test(small, sign, estimator, frame):
    covariates = [] if estimator == "marginal" else ["age", "sex"]
    assert_agrees_with_the_test(
        run(small, reference="ctrl", sign=sign, estimator=estimator, frame=frame, covariates=covariates)
    )


@pytest.mark.parametrize("spread", [0.05, 1])
def test_it_is_hodges_and_lehmanns_estimate(spread):
    rng, group = np.random.default_rng(0), np.repeat([0, 1], 40)
    logs = 10 + spread * rng.normal(size=(80, 60)) + np.outer(group, np.linspace(-6, 6, 60))
    table = run(table_of(2**logs, group=group), frame="none")
    differences = (logs[40:, None] - logs[:40]).reshape(1600, -1)
    reach = 1.96 * np.sqrt(81 / (12 * 1600))
    expected = np.quantile(differences, [0.5, 0.5 - reach, 0.5 + reach], axis=0).T
    errors = (table[CHANGES].to_numpy() - expected) / (spread * np.sqrt(2 / 40))
    # A spline through a few knots stands for a statistic that moves in steps.
    assert np.abs(errors).mean() < 0.1
    assert np.abs(errors).max() < 0.6


@pytest.mark.parametrize("design", [{}, {"covariates": ["age"]}, {"subject": "person"}], ids=str)
def test_undoing_the_change_or_a_bound_gives_the_statistic_that_defines_it(small, design):
    adata = small[small.obs["group"] != "low"].copy()
    adata.obs["person"] = adata.obs.groupby("group", observed=True).cumcount()
    table, found = run(adata, frame="total", **design), []
    for feature in table.query("prevalence_group > 0.5 and prevalence_reference > 0.5").index[::4]:
        for change, target in zip(table.loc[feature, CHANGES], [0, 1.96, -1.96], strict=True):
            adata.obs["load"] = np.where(adata.obs["group"] == "high", 2**-change, 1)
            found.append(run(adata, load="load", **design).loc[feature, "statistic"] - target)
    assert len(found) >= 24
    assert np.abs(found).mean() < 0.12
    assert np.abs(found).max() < 0.5


@pytest.mark.parametrize("options", [{}, {"depth_ratio": 4}, {"confounded": True}, {"n_per_group": [1] * 80}], ids=str)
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


def test_three_against_three_bounds_nothing(small):
    few = small[[0, 1, 2, 69, 70, 71]].copy()
    with pytest.warns(ss.ScsignWarning, match="too small"):
        table = run(few).query("status == 'tested'")
    assert np.isinf(table[CHANGES[1:]]).all(axis=None)
    assert_agrees_with_the_test(table)


def test_swapping_the_groups_mirrors_it(small):
    forward, backward = run(small, **HIGH), run(small, reference="high", groups=["ctrl"])
    np.testing.assert_allclose(forward[CHANGES], -backward[["log2fc", "log2fc_high", "log2fc_low"]], atol=1e-5)


def test_it_is_per_unit_of_a_number(small):
    years = run(small, "age")
    small.obs["age"] /= 10
    assert_same(run(small, "age"), 10 * years[CHANGES], CHANGES, 1e-5)
    assert_agrees_with_the_test(years)


@pytest.mark.parametrize("features", [60, 4])
@pytest.mark.parametrize("form", [np.log1p, lambda values: values - 5.5, np.sign], ids=["logs", "signed", "presence"])
def test_values_that_may_be_logs_have_none(small, form, features):
    adata = table_of(form(small.X[:, -features:]), group=small.obs["group"].to_numpy())
    table = run(adata, frame="none", **HIGH)
    assert table[CHANGES].isna().all(axis=None)
    np.testing.assert_allclose(table["mean_share_group"], adata[adata.obs["group"] == "high"].X.mean(axis=0))
