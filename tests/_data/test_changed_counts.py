"""What is stored beside a table must not outlive its counts, nor change when they are normalised."""

from pathlib import Path

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pytest
import scanpy as sc
from builders import assert_same, community, run, table_of

import scsign as ss

HIGH = {"reference": "ctrl", "groups": ["high"]}
SUBSETS = {
    "whole": lambda adata: adata,
    "fewer samples": lambda adata: adata[1:].copy(),
    "fewer features": lambda adata: adata[:, 5:].copy(),
    "fewer of both, reordered": lambda adata: adata[:0:-1, :4:-1].copy(),
    "filtered": lambda adata: ss.pp.filter_features(adata[1:], min_prevalence=0.5),
    "joined": lambda adata: ad.concat([adata[30:], adata[:30]], merge="same"),
    "summed": lambda adata: ss.pp.aggregate_taxa(adata[:, 5:].copy(), "genus"),
}


@pytest.fixture
def tested():
    adata = table_of(community(np.random.default_rng(0), 60), group=np.arange(60) % 2)
    adata.var["genus"] = [f"G{index // 2}" for index in range(80)]
    ss.pp.library_size(adata)
    run(adata)
    return adata


@pytest.mark.filterwarnings("ignore:.*but not from these counts")
@pytest.mark.parametrize("subset", SUBSETS)
@pytest.mark.parametrize("layer", [None, "thinned"])
def test_a_library_size_that_scsign_wrote_does_not_outlive_its_counts(tested, subset, layer):
    adata = SUBSETS[subset](tested)
    thinned = np.random.default_rng(1).binomial(adata.X.astype(int), 1 - 0.8 * adata.obs[["group"]].to_numpy())
    if layer is None:
        adata.X = thinned
    else:
        adata.layers[layer] = thinned
    fresh = ad.AnnData(thinned, obs=adata.obs[["group"]], var=adata.var[[]])
    assert_same(run(adata, frame="total", layer=layer), run(fresh, frame="total"))


@pytest.mark.parametrize("subset", SUBSETS)
@pytest.mark.parametrize("layer", [None, "counts"])
@pytest.mark.slow
def test_the_depth_from_before_filtering_is_kept(tested, subset, layer, tmp_path):
    sizes = tested.to_df().sum(axis=1)
    SUBSETS[subset](tested).write_h5ad(tmp_path / "saved.h5ad")
    adata = ad.read_h5ad(tmp_path / "saved.h5ad")
    own = ad.AnnData(adata.X.copy(), obs=adata.obs[["group"]].assign(library_size=sizes), var=adata.var[[]])
    if layer is not None:
        adata.layers[layer], adata.X = adata.X.copy(), np.log1p(adata.X)
    assert_same(run(adata, frame="total", layer=layer), run(own, frame="total"))


def test_a_depth_from_before_filtering_is_never_lost_or_trusted_in_silence(tested):
    adata = tested[:, 5:].copy()
    adata.X = adata.X // (1 + 4 * adata.obs[["group"]].to_numpy())
    with pytest.warns(ss.ScsignWarning, match="not from these counts, so their row sums are used"):
        run(adata, frame="total")
    adata.obs_names = "new " + adata.obs_names
    with pytest.warns(ss.ScsignWarning, match="cannot check that it belongs to them"):
        run(adata, frame="total")


@pytest.mark.parametrize("method", ["sign_test", "moderated_test", "ancombc"])
def test_an_earlier_test_does_not_remember_dropped_features(small, method):
    never = small[:, 5:].copy()
    run(small, method=method, **HIGH)
    assert "library_size" not in small.obs
    table = run(small[:, 5:].copy(), method=method, **HIGH)
    assert_same(table, run(never, method=method, **HIGH))
    assert table["mean_share_group"].sum() == pytest.approx(1)


@pytest.mark.filterwarnings("ignore:.*was computed on")
def test_plots_of_a_subset_show_shares_of_the_tested_library(small):
    small = small[small.obs["group"] != "low"].copy()
    run(small, frame=["t00", "t01", "t03"], **HIGH)
    shares = 100 * small.to_df().div(small.X.sum(axis=1), axis=0)
    subset = small[::-1, :10].copy()
    for ax, expected in (
        (ss.pl.feature(subset, "t02", relative_to="library"), shares["t02"]),
        (ss.pl.reference_frame(subset).axes[2], shares[["t00", "t01", "t03"]].sum(axis=1)),
    ):
        drawn = np.concatenate([points.get_offsets()[:, 1] for points in ax.collections])
        np.testing.assert_allclose(np.sort(drawn), np.sort(expected))
    plt.close("all")


def test_a_test_changes_no_library_size(tested):
    sizes = tested.X.sum(axis=1)
    tested.X = tested.X // 2
    assert run(tested, frame="total")["mean_share_group"].sum() == pytest.approx(1)
    np.testing.assert_array_equal(tested.obs["library_size"], sizes)
    ss.pp.library_size(tested)
    tested.obs["library_size"] *= 4
    table = run(tested, frame="total")
    np.testing.assert_array_equal(tested.obs["library_size"], 4 * tested.X.sum(axis=1))
    assert table["mean_share_group"].sum() == pytest.approx(1 / 4)


def test_a_library_size_of_format_version_1_does_not_outlive_its_counts():
    adata = ad.read_h5ad(Path(__file__).parents[1] / "data" / "results_format_1.h5ad")[1:].copy()
    adata.X = adata.X // np.where(adata.obs[["group"]] == "high", 5, 1)
    fresh = ad.AnnData(adata.X, obs=adata.obs[["group"]], var=adata.var[[]])
    assert_same(run(adata, frame="total", **HIGH), run(fresh, frame="total", **HIGH))


@pytest.mark.parametrize("method", ["sign_test", "aldex2", "ancom", "ancombc"])
def test_a_users_library_size_below_the_row_sums_is_refused(small, method):
    small.obs["library_size"] = small.X.sum(axis=1) - 10 * (small.obs_names == "s03")
    with pytest.raises(ValueError, match="below the row sums for 's03'"):
        run(small, method=method, **HIGH)


@pytest.mark.parametrize("reads", [5000, np.arange(5000, 5072)])
@pytest.mark.parametrize("total", [100, 1e6])
def test_proportions_may_come_with_a_library_size_in_reads(small, reads, total):
    small.X = total * small.X / small.X.sum(axis=1, keepdims=True)
    small.obs["library_size"] = reads
    assert run(small, frame="total", **HIGH)["mean_share_group"].sum() == pytest.approx(1)


def shown(adata):
    """Every number that the export and the plots take from the table."""
    numbers = []
    for key in ("sign_test", "published"):
        ss.tl.to_rank_genes_groups(adata, key)
        numbers.append(sc.get.rank_genes_groups_df(adata, "high")["logfoldchanges"])
    axes = [ss.pl.feature(adata, "t28", relative_to=base) for base in ("frame", "library")]
    axes += ss.pl.reference_frame(adata, "published").axes
    numbers += [np.ravel(points.get_offsets()) for ax in axes for points in ax.collections]
    plt.close("all")
    return np.concatenate(numbers)


@pytest.fixture
def analysed(small):
    small.X = small.X.astype(np.float32)
    ss.tl.sign_test(small, "group", **HIGH)
    ss.tl.sign_test(small, "group", **HIGH, published=True, key_added="published")
    return small


@pytest.mark.parametrize(
    "steps", ["normalize_total", "log1p", "normalize_total log1p", "layer log1p scale", "raw scale"]
)
@pytest.mark.slow
def test_normalising_afterwards_changes_nothing_that_is_shown(analysed, steps):
    expected = shown(analysed)
    for step in steps.split():
        if step == "layer":
            analysed.layers["counts"] = analysed.X.copy()
        elif step == "raw":
            analysed.raw = analysed.copy()
        else:
            getattr(sc.pp, step)(analysed)
    np.testing.assert_allclose(shown(analysed), expected, rtol=1e-5)


def test_counts_that_are_gone_are_not_drawn_as_if_they_were_there(analysed):
    sc.pp.scale(analysed)
    with pytest.raises(ValueError, match="X no longer holds the values that 'sign_test' tested"):
        ss.pl.feature(analysed, "t28")
    ss.tl.to_rank_genes_groups(analysed)
    table = sc.get.rank_genes_groups_df(analysed, "high").set_index("names")
    np.testing.assert_array_equal(table["logfoldchanges"], analysed.varm["sign_test"].loc[table.index, "log2fc"])
