"""A small seeded version of benchmarks/calibration.py and benchmarks/designs.py."""

import numpy as np
import pytest
from builders import SIX_TESTS, community, run, table_of

import scsign as ss

SCENARIOS = {
    "null": {"changed": 0},
    "null_small": {"changed": 0, "n_per_group": 10},
    "balanced": {},
    "small": {"n_per_group": 15, "fold": 10},
    "one_way": {"changed": 0.3, "one_way": True},
    "depth": {"depth_ratio": 4},
    "confounded": {"confounded": True},
    "unequal_shallow": {"n_per_group": (65, 15), "depth_ratio": 4},
    "all_faults": {"n_per_group": (65, 15), "changed": 0.3, "one_way": True, "depth_ratio": 4, "confounded": True},
    "omnibus": {"n_per_group": (40, 25, 15), "depth_ratio": 4},
    "continuous": {"n_per_group": [1] * 80, "depth_ratio": 4, "fold": 10},
}
FLOORS = {"balanced": 0.41, "small": 0.25, "one_way": 0.38, "depth": 0.32, "confounded": 0.30}


def measure(sources, name, seeds, **options):
    """The false share and the power of each run."""
    runs = []
    for source in sources:
        for seed in range(seeds):
            study = ss.sim.implant(source, **{"n_per_group": 40, **SCENARIOS[name]}, rng=seed)
            design = {"groupby": "dose"} if name == "continuous" else {"reference": "control"}
            table = run(study, covariates=["batch"] if "batch" in study.obs else [], **design, **options)
            table = table.iloc[: study.n_vars]
            hits = table["omnibus_qvalue"] < 0.05 if name == "omnibus" else table["significant"]
            changed = study.var["truth"] != 0
            runs.append(((hits & ~changed).sum() / max(hits.sum(), 1), (hits & changed).sum() / max(changed.sum(), 1)))
    return np.array(runs).T


def assert_controlled(false_shares):
    assert false_shares.mean() <= 0.05 + 2 * false_shares.std(ddof=1) / np.sqrt(len(false_shares))


@pytest.fixture(scope="module")
def synthetic():
    return [table_of(community(np.random.default_rng(0), 200))]


@pytest.mark.parametrize("name", SCENARIOS)
def test_default_on_synthetic_counts(synthetic, name):
    false_shares, power = measure(synthetic, name, 30)
    assert_controlled(false_shares)
    assert name.startswith("null") or power.mean() > 0.25


@pytest.mark.parametrize(("sign", "estimator"), SIX_TESTS)
def test_all_six_at_unequal_depth(synthetic, sign, estimator):
    assert_controlled(measure(synthetic, "unequal_shallow", 30, sign=sign, estimator=estimator)[0])


@pytest.mark.filterwarnings("ignore:Left out")
def test_the_published_test_fails_there(synthetic):
    assert measure(synthetic, "depth", 10, published=True, estimator="ri")[0].mean() > 0.2


@pytest.mark.parametrize("name", FLOORS)
def test_default_on_real_counts(study, name):
    cohorts = [study(cohort) for cohort in ("baxter_otu", "zeller_genus", "kim_adenoma", "mouse_diet", "zhang_rnaseq")]
    false_shares, power = measure(cohorts, name, 8)
    assert_controlled(false_shares)
    by_cohort = power.reshape(5, -1)
    assert power.mean() >= FLOORS[name] - 2 * np.sqrt(by_cohort.var(axis=1, ddof=1).mean() / len(power))


def test_a_rare_feature_missing_from_shallow_samples_is_no_hit():
    # 12 reads at four times the depth against none: a chance of 0.8^12 = 7%.
    group = np.repeat(["deep", "shallow"], 40)
    adata = table_of({"x": np.arange(80) < 12, "rest": np.where(group == "deep", 4000, 1000)}, group=group)
    assert run(adata, frame=["rest"]).loc["x", "pvalue"] > 0.8**12


@pytest.mark.parametrize("wide", [15, 40, 65])
def test_unequal_spread_between_groups(wide):
    rng = np.random.default_rng(0)
    group = np.arange(80) < wide
    values = rng.normal(size=(80, 4000)) * np.where(group, 3, 1)[:, None]
    assert (run(table_of(values, group=group), frame="none")["pvalue"] < 0.05).mean() < 0.065


def test_repeated_measures_with_serial_correlation():
    rng = np.random.default_rng(0)
    walks = rng.normal(size=(20, 5, 4000)).cumsum(axis=1).reshape(100, -1)
    adata = table_of(walks, group=np.tile(np.arange(5), 20), subject=np.repeat(np.arange(20), 5))
    table = run(adata, reference=0, subject="subject", frame="none")
    assert (table[["pvalue", "omnibus_pvalue"]] < 0.05).mean().max() < 0.065


@pytest.mark.parametrize("method", ["sign_test", "ancombc"])
def test_a_skewed_confounder_is_adjusted_for(method):
    rng = np.random.default_rng(0)
    severity = rng.normal(size=300)
    group = rng.random(300) < 1 / (1 + np.exp(-1.2 * severity))
    logs = np.outer(severity, np.arange(200) < 60) + rng.normal(size=(300, 200))
    adata = table_of(rng.poisson(100 * np.exp(logs)), group=group, marker=np.exp(2 * severity))
    assert (run(adata, method=method, covariates=["marker"])["pvalue"] < 0.05).mean() < 0.09
    assert adata.uns[method]["curved_covariates"] == ["marker"]


def test_a_covariate_that_nearly_determines_the_group_gets_its_curve(study):
    adata = study("baxter_genus")
    table = run(adata, "diagnosis", reference="normal", groups=["cancer"], covariates=["gender", "fit"])
    assert adata.uns["sign_test"]["curved_covariates"] == ["fit"]
    assert not table.loc["Peptostreptococcus", "significant"]


def test_the_far_tail_in_small_dense_studies():
    rng = np.random.default_rng(0)
    studies = (
        table_of(rng.poisson(100 * rng.lognormal(0, 0.3, (20, 2000))), group=np.arange(20) % 2) for _ in range(40)
    )
    assert np.mean([run(study)["pvalue"] < 0.002 for study in studies]) < 0.002 * 1.25  # three standard errors


@pytest.mark.parametrize("visits", [[1] * 40 + [8] * 10, [8] * 40 + [1] * 10])
@pytest.mark.parametrize("correlation", [0, 0.95])
def test_subjects_with_unequal_numbers_of_samples(visits, correlation):
    rng, subject = np.random.default_rng(0), np.repeat(np.arange(50), visits)
    values = correlation**0.5 * rng.normal(size=(50, 4000))[subject]
    values += (1 - correlation) ** 0.5 * rng.normal(size=values.shape)
    adata = table_of(np.maximum(values - 1, 0), group=subject >= 40, subject=subject)
    assert 0.01 < (run(adata, subject="subject", frame="none")["pvalue"] < 0.05).mean() < 0.06
