import numpy as np
import pytest
from builders import SIX_TESTS, assert_same, community, run, table_of

HIGH = {"reference": "ctrl", "groups": ["high"]}


@pytest.fixture(params=[(*test, published) for test in SIX_TESTS for published in (True, False)], ids=str)
def options(request):
    sign, estimator, published = request.param
    covariates = [] if estimator == "marginal" else ["age", "sex"]
    return {"sign": sign, "estimator": estimator, "published": published, "covariates": covariates}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_order_does_not_matter(small, options, seed):
    rng = np.random.default_rng(seed)
    shuffled = small[rng.permutation(small.n_obs), rng.permutation(small.n_vars)].copy()
    assert_same(run(small, **HIGH, **options), run(shuffled, **HIGH, **options), tolerance=1e-6)


def test_order_does_not_matter_with_many_candidates():
    rng = np.random.default_rng(0)
    adata = table_of(community(rng, 60, 700, depth=10**5), group=np.arange(60) % 2)
    shuffled = adata[rng.permutation(60), rng.permutation(700)].copy()
    assert_same(*(run(each) for each in (adata, shuffled)), tolerance=1e-6)
    assert len(adata.uns["sign_test"]["frame"]["candidates"]) > 600


def test_swapping_the_groups_mirrors_the_effect(small, options):
    forward = run(small, **HIGH, **options)
    backward = run(small, reference="high", groups=["ctrl"], **options)
    mirrored = backward.assign(estimate=-backward["estimate"], ci_low=-backward["ci_high"])
    # The paper's influence curve for the R-sign RI is itself asymmetric, by a term of order 1 / n.
    symmetric = (options["sign"], options["estimator"], options["published"]) != ("r", "ri", True)
    assert_same(forward, mirrored, ["estimate", "se", "ci_low", "pvalue"] if symmetric else ["estimate"], 1e-6)
    assert forward["higher_in"][forward["estimate"].abs() > 1e-9].equals(
        backward["higher_in"][forward["estimate"].abs() > 1e-9]
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_marginal_rank_test_is_scale_invariant(small, seed):
    options = {"published": True, "estimator": "marginal", "frame": ["t01", "t06", "t11"], **HIGH}
    scaled = small.copy()
    scaled.X = small.X * np.random.default_rng(seed).uniform(0.1, 10, (small.n_obs, 1))
    assert_same(run(small, **options), run(scaled, **options))


@pytest.mark.parametrize("published", [True, False])
def test_the_marginal_rank_test_is_subcompositionally_coherent(small, published):
    options = {"published": published, "estimator": "marginal", "frame": ["t01", "t06", "t11"], **HIGH}
    part = small[:, np.union1d([1, 6, 11], np.random.default_rng(0).choice(60, 20))].copy()
    assert_same(run(part, **options), run(small, **options), ["estimate", "se", "pvalue"])
