import numpy as np
import pandas as pd
import pytest
from builders import table_of
from scipy import sparse

import scsign as ss


@pytest.fixture(params=[np.asarray, sparse.csr_matrix])
def adata(request):
    adata = table_of({"common": [5, 6, 7, 8], "faint": [1, 1, 1, 0], "rare": [0, 0, 0, 90]})
    adata.X = request.param(adata.X)
    return adata


def test_library_size_replaces_an_earlier_one(adata):
    adata.obs["library_size"] = 1
    ss.pp.library_size(adata)
    assert adata.obs["library_size"].tolist() == [6, 7, 8, 98]


def test_filtering_keeps_the_depth_from_before(adata):
    filtered = ss.pp.filter_features(adata, min_prevalence=0.75)
    assert list(filtered.var_names) == ["common", "faint"]
    twice = ss.pp.filter_features(filtered, min_total=4)
    assert list(twice.var_names) == ["common"]
    assert twice.obs["library_size"].tolist() == [6, 7, 8, 98]
    assert adata.n_vars == 3
    assert "library_size" not in adata.obs


def test_filters_that_remove_everything_are_named(adata):
    with pytest.raises(ValueError, match=r"min_prevalence=0\.5 removes 1 and min_total=50 removes 2"):
        ss.pp.filter_features(adata, min_prevalence=0.5, min_total=50)


@pytest.fixture
def genes():
    """Depths of 1000 but for the last, of 4000, so the cutoffs are 10 and there 40. The smaller group has two."""
    counts = pd.DataFrame(
        {
            "in two": [10, 10, 0, 0, 0, 0, 0],
            "just under": [10, 9, 9, 9, 9, 9, 39],
            "with the deep one": [10, 0, 0, 0, 0, 0, 40],
            "in one": [500, 0, 0, 0, 0, 0, 0],
            "faint": [7, 7, 0, 0, 0, 0, 0],
        }
    )
    counts["rest"] = np.array([1000] * 6 + [4000]) - counts.sum(axis=1)
    return table_of(counts, group=list("aabbbbb"), age=np.arange(7))


def kept(adata, **options):
    return ss.pp.filter_features(adata, **options).var_names.tolist()


def test_the_expression_filter_knows_depths_and_groups(genes):
    assert kept(genes, groupby="group") == ["in two", "with the deep one", "rest"]
    assert kept(genes, min_count=9) == ["just under", "rest"]
    assert "faint" not in kept(genes, groupby="group", min_count=7)  # its total is 14
    assert "faint" in kept(genes, groupby="group", min_count=7, min_total=0)


def test_the_expression_filter_takes_the_depth_from_before_and_no_empty_sample(genes):
    ss.pp.library_size(genes)
    assert kept(genes[:, :5].copy(), groupby="group") == ["in two", "with the deep one"]
    padded = table_of(np.vstack([genes.X, np.zeros((8, 6))]), group=list("aabbbbb" + "a" * 8))
    assert kept(padded, groupby="group") == ["0", "2", "5"]


@pytest.mark.parametrize(("smallest", "needed"), [(3, 3), (10, 10), (20, 17), (21, 18)])
def test_large_groups_need_fewer_and_small_ones_escape_the_prevalence_rule(smallest, needed):
    rank = np.arange(500)
    counts = pd.DataFrame({"enough": 10 * (rank < needed), "one short": 10 * (rank < needed - 1)})
    adata = table_of(counts.assign(rest=1000 - counts.sum(axis=1)), group=rank < smallest)
    assert kept(adata, groupby="group") == ["enough", "rest"]
    assert kept(adata, groupby="group", min_prevalence=0.05) == ["rest"]


def test_the_expression_filter_agrees_with_edger(small):
    # From edgeR 3.40.2: filterByExpr(counts, group = group)
    assert kept(small, groupby="group") == [f"t{i:02}" for i in [*range(22), *range(23, 30), 32]]


def test_refusals_of_the_expression_filter(genes):
    with pytest.raises(ValueError, match="'age' is a number with 7 values"):
        kept(genes, groupby="age")
    with pytest.raises(ValueError, match="min_count must be"):
        kept(genes, min_count=-1)
    with pytest.raises(ValueError, match="min_count=5000 removes 6"):
        kept(genes, min_count=5000)
    genes.X /= genes.X.sum(axis=1, keepdims=True)
    with pytest.raises(ValueError, match=r"relative abundances.*layer="):
        kept(genes, groupby="group")
