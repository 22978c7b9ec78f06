import numpy as np
import pytest
from builders import community, table_of
from scipy import stats

import scsign as ss


@pytest.fixture(scope="module")
def source():
    return table_of(community(np.random.default_rng(0), 600, 40, depth=20_000))


def observed_log_fold_change(study):
    """Against the unchanged features, so that the closure drops out."""
    case = (study.obs["group"] == "case").to_numpy()
    change = np.log(study.X[case].mean(axis=0) / study.X[~case].mean(axis=0))
    return change - np.median(change[study.var["truth"] == 0])


@pytest.mark.parametrize("simulate", [ss.sim.implant, ss.sim.negative_binomial, ss.sim.from_data])
def test_the_recorded_truth_is_in_the_counts(source, simulate, tmp_path):
    study = simulate(source, 300, changed=0.25, fold=5, rng=1)
    assert (study.var["truth"] != 0).mean() == pytest.approx(0.25, abs=0.01)
    np.testing.assert_allclose(observed_log_fold_change(study), study.var["log_fold_change"], atol=0.5)
    np.testing.assert_array_equal(study.X, simulate(source, 300, changed=0.25, fold=5, rng=1).X)
    assert (study.X != simulate(source, 300, changed=0.25, fold=5, rng=2).X).any()
    study.write_h5ad(tmp_path / "study.h5ad")


def test_implant_sets_depth_and_batch(source):
    study = ss.sim.implant(source, (400, 200), depth_ratio=4, confounded=True, one_way=True)
    by_group = study.obs.assign(depth=study.X.sum(axis=1)).groupby("group", observed=True)[["depth", "batch"]].mean()
    assert by_group["depth"].iloc[0] / by_group["depth"].iloc[1] == pytest.approx(4, rel=0.1)
    np.testing.assert_allclose(by_group["batch"], [0.25, 0.75], atol=0.1)
    assert set(study.var["truth"]) == {0, 1}
    assert (study.X <= source[study.obs_names].X).all()


def test_negative_binomial_recovers_the_dispersions():
    rng = np.random.default_rng(0)
    dispersions = np.tile([0.1, 0.5, 2.0], 100)
    counts = rng.negative_binomial(1 / dispersions, 1 / (1 + 50 * dispersions), (500, 300))
    study = ss.sim.negative_binomial(table_of(counts), 10, changed=0)
    expected = dispersions[study.var["source_feature"].astype(int)]
    np.testing.assert_allclose(study.var["dispersion"], expected, rtol=0.45)  # a grid step, and sampling error


def test_from_data_keeps_zeros_and_correlations():
    rng = np.random.default_rng(0)
    logs = np.outer(rng.normal(size=300), np.tile([1, -1], 15)) + rng.normal(size=(300, 30))
    source = table_of(rng.poisson(np.geomspace(500, 0.3, 30) * np.exp(logs)))
    study = ss.sim.from_data(source, 1000, n_features=30, changed=0)
    original = source[:, study.var["source_feature"]].X
    np.testing.assert_allclose((study.X == 0).mean(axis=0), (original == 0).mean(axis=0), atol=0.06)
    correlations = [stats.spearmanr(x / x.sum(axis=1, keepdims=True)).statistic for x in (study.X, original)]
    assert np.abs(correlations[0] - correlations[1]).mean() < 0.07


def test_from_data_takes_its_changes_from_the_source(small):
    study = ss.sim.from_data(small, 50, groupby="group", reference="ctrl", group="high", n_features=40, fold=3)
    changed = study.var.query("truth != 0")
    shares = small[:, changed["source_feature"]].X / small.X.sum(axis=1, keepdims=True)
    ranks = stats.rankdata(shares, axis=0)
    gap = ranks[small.obs["group"] == "high"].mean(axis=0) - ranks[small.obs["group"] == "ctrl"].mean(axis=0)
    np.testing.assert_array_equal(changed["truth"], np.sign(gap))
    assert (changed["log_fold_change"].abs() >= np.log(3)).sum() == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [({"n_per_group": 100}, "source has 72"), ({"fold": 0.5}, "above 1"), ({"changed": 10}, "between 0 and 1")],
)
def test_bad_settings_are_refused(small, options, message):
    with pytest.raises(ValueError, match=message):
        ss.sim.implant(small, **options)
