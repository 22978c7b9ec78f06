"""Small studies made to order, and short ways to test them."""

import anndata as ad
import numpy as np
import pandas as pd

import scsign as ss

NUMBERS = ["estimate", "se", "ci_low", "ci_high", "statistic", "pvalue", "qvalue"]
STATSMODELS_NAMES = {
    "benjamini-hochberg": "fdr_bh",
    "benjamini-yekutieli": "fdr_by",
    "holm": "holm",
    "bonferroni": "bonferroni",
}
SIX_TESTS = [(sign, estimator) for sign in "rs" for estimator in ("marginal", "conditional", "ri")]


def table_of(features, **obs):
    """An AnnData from named features and obs columns."""
    values = pd.DataFrame(features).rename(index=lambda i: f"s{i}").rename(columns=str)
    return ad.AnnData(
        values.to_numpy(dtype=float, copy=True),
        obs=pd.DataFrame(obs, index=values.index),
        var=pd.DataFrame(index=values.columns),
    )


def run(data, groupby="group", *, method="sign_test", **options):
    """Test, and return the table by feature."""
    getattr(ss.tl, method)(data, groupby, **options)
    return ss.get.results(data, options.get("key_added", method), mod=options.get("mod")).set_index("feature")


def assert_same(left, right, columns=NUMBERS, tolerance=1e-7):
    np.testing.assert_allclose(left[columns], right.loc[left.index, columns], rtol=tolerance, atol=tolerance)


def assert_no_contradiction(table):
    """A hit's fold change lies on the test's side, and an interval excludes zero only if the test does."""
    table = table.query("status == 'tested'")
    assert np.isfinite(table["log2fc"]).all()
    assert table["log2fc"].between(table["log2fc_low"], table["log2fc_high"]).all()
    assert (table["log2fc_low"] < table["log2fc_high"]).all()
    hits, unsure = table.query("significant"), table.query("pvalue >= 0.05")
    assert (hits.query("estimate > 0")["log2fc_low"] >= 0).all()
    assert (hits.query("estimate < 0")["log2fc_high"] <= 0).all()
    assert ((unsure["log2fc_low"] <= 0) & (unsure["log2fc_high"] >= 0)).all()


def community(rng, n, m=80, depth=3000):
    """Overdispersed counts, from rare to abundant, that no column of obs affects."""
    shares = np.geomspace(1, 3e-4, m) * rng.lognormal(0, 1, (n, m))
    depths = depth * rng.lognormal(0, 0.3, n)
    return rng.poisson(shares / shares.sum(axis=1, keepdims=True) * depths[:, None])


def trial(seed=0, n=20, visits=("baseline", "week4"), cells=None, m=60, caged=False):
    """Arms of `n` people, in twos if `caged`. `cells` gives some features their mean reads, by arm and by visit."""
    rng = np.random.default_rng(seed)
    person, visit = np.divmod(np.arange(2 * n * len(visits)), len(visits))
    arm, means = person // n, np.tile(np.geomspace(300, 0.5, m), (len(person), 1))
    for feature, reads in (cells or {}).items():
        means[:, feature] = np.reshape(reads, (2, -1))[arm, visit]
    means *= rng.lognormal(0, 0.8, (2 * n, m))[person] * rng.lognormal(0, 0.4, means.shape)
    obs = {"arm": np.array(["placebo", "treated"])[arm], "visit": np.array(visits)[visit], "person": person}
    obs |= {"cage": person // 2} if caged else {}
    return table_of(rng.poisson(means), **obs, age=rng.normal(50, 10, 2 * n)[person])
