"""A small seeded version of benchmarks/calibration.py and benchmarks/designs.py."""

import numpy as np
import pytest
from bad_methods import called, halves, lax_wilcoxon, plain_wilcoxon, pooled_t, proportions, wilcoxon
from builders import SIX_TESTS, community, run, table_of
from criteria import assert_controlled, assert_level, false_share
from scipy import stats

import scsign as ss

pytestmark = pytest.mark.slow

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


def implants(sources, name):
    """Draws from each source in turn."""

    def draw(index):
        seed, source = divmod(index, len(sources))
        return ss.sim.implant(sources[source], **{"n_per_group": 40, **SCENARIOS[name]}, rng=seed)

    return draw


def sign_test(name, **options):
    def hits(study):
        design = {"groupby": "dose"} if name == "continuous" else {"reference": "control"}
        table = run(study, covariates=["batch"] if "batch" in study.obs else [], **design, **options)
        table = table.iloc[: study.n_vars]
        return table["omnibus_qvalue"] < 0.05 if name == "omnibus" else table["significant"]

    return hits


def bad_method(name):
    """Proportions in the upper half of the doses against the lower, wherever the study has a fault to mislead them."""
    if name in ("null", "null_small", "balanced", "small"):
        return lax_wilcoxon
    return lambda study: called(wilcoxon(proportions(study), study.obs["dose"] > 0.5))


@pytest.fixture(scope="module")
def synthetic():
    return [table_of(community(np.random.default_rng(0), 200))]


@pytest.mark.parametrize("name", SCENARIOS)
def test_default_on_synthetic_counts(synthetic, name):
    power = assert_controlled(implants(synthetic, name), sign_test(name), bad=bad_method(name))
    assert name.startswith("null") or power.mean() > 0.25


@pytest.mark.parametrize(("sign", "estimator"), SIX_TESTS)
def test_all_six_at_unequal_depth(synthetic, sign, estimator):
    name = "unequal_shallow"
    assert_controlled(implants(synthetic, name), sign_test(name, sign=sign, estimator=estimator), bad=plain_wilcoxon)


@pytest.mark.filterwarnings("ignore:Left out")
def test_the_published_test_fails_there(synthetic):
    published = sign_test("depth", published=True, estimator="ri")
    studies = map(implants(synthetic, "depth"), range(10))
    assert np.mean([false_share(published(study), study.var["truth"] != 0) for study in studies]) > 0.2


@pytest.mark.parametrize("name", FLOORS)
def test_default_on_real_counts(study, name):
    cohorts = [study(cohort) for cohort in ("baxter_otu", "zeller_genus", "kim_adenoma", "mouse_diet", "zhang_rnaseq")]
    power = assert_controlled(implants(cohorts, name), sign_test(name), bad=bad_method(name))[:40]
    by_cohort = power.reshape(-1, 5).T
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
    # Pooling is liberal only when the smaller group varies more. Elsewhere, Welch's test at 15% stands in.
    bad = pooled_t(values, group) if wide == 15 else stats.ttest_ind(*halves(values, group), equal_var=False).pvalue / 3
    assert_level(run(table_of(values, group=group), frame="none")["pvalue"], bad=bad)


def test_repeated_measures_with_serial_correlation():
    rng = np.random.default_rng(0)
    walks = rng.normal(size=(20, 5, 4000)).cumsum(axis=1).reshape(100, -1)
    adata = table_of(walks, group=np.tile(np.arange(5), 20), subject=np.repeat(np.arange(20), 5))
    table = run(adata, reference=0, subject="subject", frame="none")
    # A two-way analysis of variance takes all pairs of visits as equally correlated.
    visits = walks.reshape(20, 5, -1)
    visits = visits - visits.mean(axis=1, keepdims=True)
    means, variance = visits.mean(axis=0), visits.var(axis=0).sum(axis=0) * 20 / 76
    last = 2 * stats.t.sf(np.abs(means[4] - means[0]) / np.sqrt(variance / 10), 76)
    overall = stats.f.sf(5 * (means**2).sum(axis=0) / variance, 4, 76)
    assert_level(table["pvalue"], bad=last, most=0.065)
    assert_level(table["omnibus_pvalue"].iloc[:4000], bad=overall, most=0.065)


@pytest.mark.parametrize("method", ["sign_test", "ancombc"])
def test_a_skewed_confounder_is_adjusted_for(method):
    rng = np.random.default_rng(0)
    severity = rng.normal(size=300)
    group = rng.random(300) < 1 / (1 + np.exp(-1.2 * severity))
    logs = np.outer(severity, np.arange(1000) < 300) + rng.normal(size=(300, 1000))
    adata = table_of(rng.poisson(100 * np.exp(logs)), group=group, marker=np.exp(2 * severity))
    line, seen = np.column_stack([np.ones(300), adata.obs["marker"]]), np.log1p(adata.X)
    straight = pooled_t(seen - line @ np.linalg.lstsq(line, seen)[0], group)
    assert_level(run(adata, method=method, covariates=["marker"])["pvalue"], bad=straight)
    assert adata.uns[method]["curved_covariates"] == ["marker"]


def test_a_covariate_that_nearly_determines_the_group_gets_its_curve(study):
    adata = study("baxter_genus")
    table = run(adata, "diagnosis", reference="normal", groups=["cancer"], covariates=["gender", "fit"])
    assert adata.uns["sign_test"]["curved_covariates"] == ["fit"]
    assert not table.loc["Peptostreptococcus", "significant"]


def test_the_far_tail_in_small_dense_studies():
    rng = np.random.default_rng(0)
    group = np.arange(20) % 2
    studies = [table_of(rng.poisson(100 * rng.lognormal(0, 0.3, (20, 2000))), group=group) for _ in range(40)]
    # The normal curve in place of Student's.
    bad = [2 * stats.norm.sf(np.abs(stats.ttest_ind(*halves(study.X, group)).statistic)) for study in studies]
    assert_level([run(study)["pvalue"] for study in studies], bad=bad, level=0.002)


@pytest.mark.parametrize("visits", [[1] * 40 + [8] * 10, [8] * 40 + [1] * 10])
@pytest.mark.parametrize("correlation", [0, 0.95])
def test_subjects_with_unequal_numbers_of_samples(visits, correlation):
    rng, subject = np.random.default_rng(0), np.repeat(np.arange(50), visits)
    values = correlation**0.5 * rng.normal(size=(50, 4000))[subject]
    values += (1 - correlation) ** 0.5 * rng.normal(size=values.shape)
    adata = table_of(np.maximum(values - 1, 0), group=subject >= 40, subject=subject)
    # Taking samples as independent errs only if they are not. Otherwise, the same test at 15% stands in.
    bad = pooled_t(adata.X, subject >= 40) / (1 if correlation else 3)
    assert assert_level(run(adata, subject="subject", frame="none", scale="intensity")["pvalue"], bad=bad) > 0.01
