"""The tests of the whole community, against scikit-bio and against their definitions."""

from itertools import combinations

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from builders import assert_same, community, run, table_of, trial
from criteria import LEVEL, MOST_RUNS, PRECISION, assert_level
from scipy import sparse, stats
from scipy.spatial.distance import pdist, squareform
from skbio import DistanceMatrix
from skbio.diversity import alpha_diversity
from skbio.stats.distance import permanova
from skbio.stats.ordination import pcoa
from stored_cases import saved

import scsign as ss
from scsign._many import community as options

pytestmark = pytest.mark.filterwarnings("ignore:.*(negative eigenvalues|for all dimensions):RuntimeWarning")
COLUMNS = ["estimate", "statistic", "pvalue", "r2", "permanova_pvalue", "mean_group"]


def whole(adata, groupby="group", **arguments):
    return run(adata, groupby, method="community_test", **arguments)


def even(n=30, levels=("a", "b"), seed=0):
    """All depths are 800. The first level has more of ten features."""
    rng, group = np.random.default_rng(seed), np.resize(levels, n)
    shares = np.geomspace(1, 1e-3, 60) * rng.lognormal(0, 1, (n, 60))
    shares[group == levels[0], :10] *= 1.7
    counts = rng.multinomial(800, shares / shares.sum(axis=1, keepdims=True))
    return table_of(counts, group=group, age=rng.normal(size=n))


def distances_of(adata, metric="braycurtis"):
    return squareform(pdist(adata.X > 0 if metric == "jaccard" else adata.X, metric))


def gower(distances):
    centring = np.eye(len(distances)) - 1 / len(distances)
    return -centring @ distances**2 @ centring / 2


@pytest.mark.parametrize("metric", ["braycurtis", "jaccard"])
def test_at_equal_depths_all_is_as_in_scikit_bio(metric):
    adata = even()
    row, distances = whole(adata, distance=metric).loc["composition"], DistanceMatrix(distances_of(adata, metric))
    theirs, axes = permanova(distances, adata.obs["group"].to_numpy(), permutations=9999, seed=0), pcoa(distances)
    assert row["statistic"] == pytest.approx(theirs["test statistic"], rel=1e-6)
    assert row["r2"] == pytest.approx(1 / (1 + 28 / theirs["test statistic"]), rel=1e-6)
    assert row["permanova_pvalue"] == pytest.approx(theirs["p-value"], abs=0.05)  # three standard errors at most
    np.testing.assert_allclose(np.abs(adata.obsm["X_pcoa"]), axes.samples.iloc[:, :3].abs(), atol=1e-6)
    explained = axes.eigvals[:3] / gower(distances.data).trace()
    np.testing.assert_allclose(adata.uns["community_test"]["explained"], explained, rtol=1e-6)
    np.testing.assert_allclose(adata.obs["richness"], alpha_diversity("sobs", adata.X.astype(int)))
    np.testing.assert_allclose(adata.obs["shannon"], stats.entropy(adata.X, axis=1))


def test_r2_is_what_the_column_explains_after_the_covariates():
    adata = even(levels=("a", "b", "c"))
    adata.obs["sex"] = np.arange(30) % 4 == 0
    table, products = whole(adata, reference="a", covariates=["sex"]), gower(distances_of(adata))

    def explained(*columns):
        model = pd.get_dummies(adata.obs[list(columns)]).assign(one=1).to_numpy(float)
        return np.trace(model @ np.linalg.pinv(model) @ products) / products.trace()

    np.testing.assert_allclose(table.loc["composition", "omnibus_r2"], explained("sex", "group") - explained("sex"))


def test_dispersion_is_the_distance_to_the_centroid():
    adata = even(n=31)
    points = np.random.default_rng(1).normal(size=(31, 40)) * np.where(adata.obs["group"] == "b", 2, 1)[:, None]
    adata.obsp["own"] = squareform(pdist(points))
    row, groups = (
        whole(adata, distance="own").loc["dispersion"],
        pd.DataFrame(points).groupby(adata.obs["group"].values),
    )
    sizes = groups[0].transform("size")
    expected = np.linalg.norm(points - groups.transform("mean"), axis=1) * np.sqrt(sizes / (sizes - 1))
    np.testing.assert_allclose(adata.uns["community_test"]["samples"]["dispersion"], expected)
    assert row["significant"]
    assert row["higher_in"] == "b"


@pytest.mark.parametrize("depth", [None, 20, 900])
@pytest.mark.filterwarnings("ignore:Richness and Shannon")
def test_diversity_is_the_hypergeometric_expectation(depth):
    adata = table_of(community(np.random.default_rng(0), 12, 30, depth=1200), group=list("ab") * 6)
    whole(adata, depth=depth)
    totals, depth = adata.X.sum(axis=1), depth or adata.X.sum(axis=1).min()
    drawn = np.arange(1, depth + 1)[:, None, None]
    chances = stats.hypergeom.pmf(drawn, totals[:, None], adata.X, depth)  # NaN where a sample has too few
    np.testing.assert_allclose(adata.obs["richness"], chances.sum(axis=(0, 2)), rtol=1e-8)
    shannon = -(chances * drawn / depth * np.log(drawn / depth)).sum(axis=(0, 2))
    np.testing.assert_allclose(adata.obs["shannon"], shannon, rtol=1e-5)


def test_a_failed_sample_does_not_set_the_depth():
    adata = even()
    adata.X[0] = np.arange(60) < 12
    with pytest.warns(ss.ScsignWarning, match="for 800 reads, so they leave out 1 sample with fewer: 's0'"):
        table = whole(adata)
    assert table["n_reference"].tolist() == [15, 15, 14, 14]


@pytest.mark.parametrize("metric", ["braycurtis", "jaccard"])
def test_distances_are_those_to_expect_after_thinning(metric):
    rng, deep = np.random.default_rng(0), np.arange(8) >= 4
    shares = rng.dirichlet(np.full(150, 0.3), 8)
    adata = table_of(rng.multinomial(np.where(deep, 2000, 400), shares), group=np.where(deep, "b", "a"))
    whole(adata, distance=metric)
    thinned = rng.binomial(adata.X.astype(int), np.where(deep, 0.2, 1)[:, None], (1000, 8, 150))
    expected = np.mean([squareform(pdist(own > 0 if metric == "jaccard" else own, metric)) for own in thinned], axis=0)
    to_centroids = np.sqrt(np.concatenate([gower(expected[own][:, own]).diagonal() for own in (~deep, deep)]) * 4 / 3)
    np.testing.assert_allclose(adata.uns["community_test"]["samples"]["dispersion"], to_centroids, atol=0.005)


def test_few_samples_get_the_p_value_of_all_their_arrangements():
    adata = even(n=8)
    products, case = gower(distances_of(adata)), (adata.obs["group"] == "b").to_numpy()
    sums = np.array([products[np.ix_(own, own)].sum() for own in combinations(range(8), 4)])
    exact = np.mean(sums >= products[np.ix_(case, case)].sum() - 1e-12)
    row = whole(adata, n_permutations=39_999).loc["composition"]
    assert row["permanova_pvalue"] == pytest.approx(exact, abs=0.0075)  # three standard errors at most
    assert row["pvalue"] > 2 / 70 - 0.003


def test_one_rare_feature_is_enough_where_distances_see_nothing():
    adata = table_of(community(np.random.default_rng(0), 60), group=list("ab") * 30)
    adata.X[1::2, -1] += 5
    row = whole(adata).loc["composition"]
    assert row["pvalue"] < 0.01 < row["permanova_pvalue"]


def test_order_storage_threads_and_units_do_not_matter():
    rng = np.random.default_rng(0)
    adata = table_of(community(rng, 50, 400), group=list("ab") * 25, age=rng.normal(size=50))
    expected, other = whole(adata, covariates=["age"]), adata[rng.permutation(50), rng.permutation(400)].copy()
    other.X, other.obs["age"] = sparse.csr_matrix(other.X), 12 * other.obs["age"] + 3
    assert_same(whole(other, covariates=["age"], n_jobs=1), expected, COLUMNS)


@pytest.mark.parametrize(
    "design",
    [
        {"groupby": "arm", "interaction": "visit", "baseline": "baseline", "subject": "person"},
        {"groupby": "visit", "subject": "person"},
        {"groupby": "arm", "subject": "person", "covariates": ["age"]},
        {"groupby": "dose", "subject": "person"},
        {"groupby": "stage", "subject": "person", "trend": True},
    ],
)
def test_each_design_finds_its_effect_and_can_be_drawn(design):
    adata = trial(cells=dict.fromkeys(range(10, 18), (20, 20, 20, 200)))
    adata.obs["dose"] = 1.0 * (adata.obs["arm"] == "treated") + adata.obs["person"] % 4 / 10
    adata.obs["stage"] = pd.cut(adata.obs["person"], 4, labels=list("wxyz"))
    table = whole(adata, **design)
    assert table.index.tolist() == ["composition", "dispersion", "richness", "shannon"]
    assert table.loc["composition", "pvalue"] < 0.01
    assert table["pvalue"].between(0, 1).all()
    assert ss.pl.ordination(adata).has_data()
    assert all(ax.has_data() for ax in ss.pl.diversity(adata).axes)
    assert "999 permutations" in ss.get.methods_text(adata)


def faulty(fault, seed):
    """No effect, but a fault that the returned arguments make known."""
    rng, group = np.random.default_rng(seed), np.arange(48) // 24
    shares, obs = np.geomspace(1, 1e-3, 50) * rng.lognormal(0, 0.8, (48, 50)), {}
    if fault == "confounder":
        obs["batch"] = rng.random(48) < 0.25 + 0.5 * group
        shares[obs["batch"], :15] *= 5
    elif fault != "depth":
        obs["unit"] = np.arange(48) // (2 if fault == "repeats" else 4)
        shares *= rng.lognormal(0, 1, (24, 50))[obs["unit"]]
    depths = rng.lognormal(6.5, 0.2, 48) * np.where(group, 1, 10 if fault == "depth" else 1)
    adata = table_of(rng.poisson(shares * (depths / shares.sum(axis=1))[:, None]), group=group, **obs)
    return adata, {"subject": "unit"} if "unit" in obs else {"covariates": list(obs)}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::scsign.ScsignWarning")
@pytest.mark.parametrize("fault", ["depth", "confounder", "repeats", "cages"])
def test_no_row_is_fooled(fault):
    studies = [faulty(fault, seed) for seed in range(MOST_RUNS)]
    pvalues = np.array([whole(adata, n_permutations=199, **design)["pvalue"] for adata, design in studies])
    naive = [50 * stats.mannwhitneyu(adata.X[:24], adata.X[24:]).pvalue.min() for adata, _ in studies]
    # Sixteen rows are judged in all, so each gets three standard errors.
    for row in pvalues.T:
        assert_level(row, bad=naive, most=LEVEL + 3 * PRECISION)


def test_the_users_own_values_stay_and_the_tests_own_are_replaced():
    adata = even()
    whole(adata)
    first = adata.obsm["X_pcoa"].copy()
    adata.obs["shannon"] = adata.obs["shannon"] / np.log(2)
    own = adata.obs["shannon"].copy()
    with pytest.warns(ss.ScsignWarning, match=r"Your own obs\['shannon'\] stayed"):
        whole(adata, distance="jaccard", key_added="presence")
    pd.testing.assert_series_equal(adata.obs["shannon"], own)
    assert not np.allclose(adata.obsm["X_pcoa"], first)
    drawn = np.vstack([dots.get_offsets() for dots in ss.pl.ordination(adata).collections])
    np.testing.assert_allclose(np.sort(drawn, axis=0), np.sort(first[:, :2], axis=0))


def test_it_changes_no_later_call():
    adata, fresh = even(), even()
    whole(adata)
    assert_same(run(adata), run(fresh))
    assert len(ss.get.results(adata)) == adata.n_vars


@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_it_survives_a_file_and_a_view(tmp_path, suffix):
    source = even(levels=("a", "b", "c"))
    view = source[3:]
    expected = whole(view, reference="a")
    assert "community_test" not in source.uns
    assert "richness" not in source.obs
    reopened = saved(view, tmp_path, suffix)
    pd.testing.assert_frame_equal(ss.get.results(reopened).set_index("feature"), expected)
    assert ss.pl.ordination(reopened).has_data()
    assert_same(whole(reopened, reference="a").reset_index(), expected.reset_index(), COLUMNS)


def test_a_table_on_disk_gives_the_same(tmp_path):
    adata = even()
    adata.write_h5ad(tmp_path / "table.h5ad")
    assert_same(whole(ad.read_h5ad(tmp_path / "table.h5ad", backed="r")), whole(adata), COLUMNS)


def test_too_many_samples_are_refused(monkeypatch):
    monkeypatch.setattr(options, "MOST_SAMPLES", 29)
    with pytest.raises(ValueError, match="at most 29, and there are 30"):
        whole(even())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"distance": "unifrac"}, "not known, nor a key of obsp"),
        ({"distance": "graph"}, "mostly zeros"),
        ({"distance": "similarity"}, "not zero on its diagonal"),
        ({"n_permutations": 0}, "positive whole number"),
        ({"depth": 801}, "more than any sample has"),
        ({"published": True}, "no published form"),
        ({"min_log2fc": 1}, "min_log2fc"),
        ({"groupby": "age", "curve": True}, "curve"),
        ({"groupby": ["group", "age"]}, "sign_test"),
    ],
)
def test_what_it_cannot_honour_is_refused_and_nothing_is_written(arguments, message):
    adata = even()
    adata.obsp["graph"], adata.obsp["similarity"] = sparse.eye(30, k=1, format="csr"), 1 - distances_of(adata)
    with pytest.raises(ValueError, match=message):
        whole(adata, **arguments)
    assert (list(adata.uns), list(adata.obsm), list(adata.obs)) == ([], [], ["group", "age"])


@pytest.mark.parametrize("function", [ss.pl.volcano, ss.pl.heatmap, ss.tl.null_check, ss.tl.to_rank_genes_groups])
def test_what_needs_features_says_so(function):
    whole(adata := even())
    with pytest.raises(ValueError, match="community"):
        function(adata)


@pytest.mark.slow
def test_dispersion_is_not_fooled_by_two_kinds_of_sample():
    """The ranks of these distances follow the error of their centroids."""
    pvalues, naive = [], []
    for seed in range(MOST_RUNS):
        rng, adata = np.random.default_rng(seed), even(n=40)
        adata.obsp["own"] = squareform(pdist(rng.normal(0, 0.1, (40, 5)) + rng.integers(2, size=(40, 1))))
        pvalues.append(whole(adata, distance="own", n_permutations=99).loc["dispersion", "pvalue"])
        spreads = adata.uns["community_test"]["samples"]["dispersion"]
        naive.append(stats.mannwhitneyu(spreads[::2], spreads[1::2]).pvalue)
    assert_level(pvalues, bad=naive)


def test_the_omnibus_test_joins_every_pair_however_many_levels():
    adata = even(42, tuple("abcdefg"))
    pairs = whole(adata, pairwise=True).loc["richness", "pvalue"]
    found = whole(adata, reference="c").loc["richness", "omnibus_pvalue"]
    assert len(pairs) == 21
    np.testing.assert_allclose(found, stats.false_discovery_control(pairs).min())


def test_it_warns_if_the_correction_leaves_the_permutations_no_chance():
    with pytest.warns(ss.ScsignWarning, match="smallest q-value of composition is 0.06,"):
        whole(even(32, tuple("abcd")), pairwise=True, correction="holm", n_permutations=99)


def test_it_warns_that_a_filtered_table_has_another_diversity():
    with pytest.warns(ss.ScsignWarning, match="features were removed before the test"):
        whole(ss.pp.filter_features(even(), min_prevalence=0.9))


def test_shannons_index_of_profiles_is_said_to_be_plain():
    adata = even()
    amounts = adata.X / np.random.default_rng(0).uniform(1, 5, adata.n_vars)
    adata.X = amounts / amounts.sum(axis=1, keepdims=True)
    whole(adata)
    np.testing.assert_allclose(adata.obs["shannon"], stats.entropy(adata.X, axis=1))
    assert "Shannon's index is that of the proportions as they are" in ss.get.methods_text(adata)
    assert ss.pl.diversity(adata, measures="shannon").get_ylabel() == "Shannon's index"
