import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from stored_cases import METHODS, TWO, analysed, multimodal, saved

import scsign as ss


def exported(adata, group):
    return sc.get.rank_genes_groups_df(adata, group).set_index("names").filter(regex="^(?!pct_nz)")


@pytest.mark.parametrize("method", METHODS)
def test_getter_has_our_numbers_best_first(method):
    adata = analysed()
    ss.tl.to_rank_genes_groups(adata, method)
    table = exported(adata, "high")
    ours = ss.get.results(adata, method).set_index("feature").loc[table.index]
    sure = np.maximum(ours["log2fc_low"], 0) + np.minimum(ours["log2fc_high"], 0)
    assert sure.where(ours["significant"], 0).is_monotonic_decreasing
    assert table["scores"][~ours["significant"]].is_monotonic_decreasing
    np.testing.assert_allclose(table["scores"], np.sign(ours["estimate"]) * ours["statistic"].abs())
    np.testing.assert_allclose(table[["pvals", "pvals_adj"]], ours[["pvalue", "qvalue"]])
    np.testing.assert_allclose(table["logfoldchanges"], ours["log2fc"])
    np.testing.assert_allclose(exported(adata, "ctrl").loc[table.index], table * [-1, -1, 1, 1])


def fourfold():
    """The features "up" and "down" change fourfold against "spike", in samples of very unequal depth."""
    group = np.repeat([0, 1], 10)
    depth = np.arange(1, 21) * 1000
    counts = np.column_stack([depth * 4**group, depth * 4 ** (1 - group), depth * group, depth, 0 * depth])
    obs = pd.DataFrame({"mutant": group}, index=[f"s{index}" for index in range(20)])
    return ad.AnnData(counts, obs=obs, var=pd.DataFrame(index=["up", "down", "new", "spike", "never"]))


def test_published_sign_tests_export_a_ratio_of_means():
    adata = fourfold()
    ss.tl.sign_test(adata, "mutant", frame=["spike"], published=True, estimator="marginal")
    ss.tl.to_rank_genes_groups(adata)
    table = exported(adata, "1")
    # Each sum over 10 samples gains half of the smallest ratio, which is 1.
    expected = np.log2([40.5 / 10.5, 10.5 / 40.5, 10.5 / 0.5])
    np.testing.assert_allclose(table.loc[["up", "down", "new"], "logfoldchanges"], expected)
    assert table.loc[["spike", "never"]].to_numpy().tolist() == [[0, 0, 1, 1]] * 2
    assert adata.obs["mutant"].dtype.kind == "i"


def test_logged_values_are_unlogged():
    adata = fourfold()
    adata.X = adata.X.astype(float)
    sc.pp.log1p(adata, base=2)
    ss.tl.sign_test(adata, "mutant", frame="none", published=True)
    ss.tl.to_rank_genes_groups(adata)
    # The depths sum to 55,000 in one group and 155,000 in the other, and each sum gains half of the smallest value.
    assert exported(adata, "1").loc["up", "logfoldchanges"] == pytest.approx(np.log2(620_500 / 55_500))


@pytest.mark.parametrize("key", ["sign_test", "levels"])
@pytest.mark.slow
def test_scanpy_plots_after_saving(key, tmp_path):
    adata = analysed()
    ss.tl.to_rank_genes_groups(adata, key)
    adata, options = saved(adata, tmp_path), {"n_genes": 3, "dendrogram": False}
    dots = sc.pl.rank_genes_groups_dotplot(adata, values_to_plot="logfoldchanges", return_fig=True, **options)
    best = exported(adata, "high").iloc[0]
    assert np.ravel(dots.dot_color_df.loc["high", best.name])[0] == best["logfoldchanges"]
    assert sc.pl.rank_genes_groups_dotplot(adata, show=False, **options)["mainplot_ax"].collections
    heat = sc.pl.rank_genes_groups_heatmap(adata, show=False, **options)["heatmap_ax"]
    assert heat.images[0].get_array().shape == (72, 9)
    plt.close("all")


@pytest.mark.parametrize(
    ("levels", "key", "mirror", "titles"),
    [
        (["ctrl", "high"], "sign_test", True, ["ctrl vs. rest", "high vs. rest"]),
        (["ctrl", "low", "high"], "levels", True, [f"{own} vs. comparator" for own in ("ctrl", "low", "high")]),
        (["ctrl", "low", "high"], "levels", False, ["low vs. ctrl", "high vs. ctrl"]),
        (["ctrl", "low", "high"], "sign_test", False, ["high vs. ctrl"]),
    ],
)
@pytest.mark.filterwarnings("ignore:.* was computed on")
def test_no_group_is_drawn_against_itself(levels, key, mirror, titles):
    adata = analysed()
    adata = adata[adata.obs["group"].isin(levels)].copy()
    ss.tl.to_rank_genes_groups(adata, key, mirror=mirror)
    assert [ax.get_title() for ax in sc.pl.rank_genes_groups(adata, show=False)] == titles
    assert sc.pl.rank_genes_groups_heatmap(adata, n_genes=2, dendrogram=False, show=False)["heatmap_ax"].images
    plt.close("all")


def test_refusals():
    adata = analysed()
    with pytest.raises(ValueError, match="not the key of a stored test"):
        ss.tl.to_rank_genes_groups(adata, key_added="ancom")
    ss.tl.sign_test(adata, "age")
    with pytest.raises(ValueError, match="needs groups"):
        ss.tl.to_rank_genes_groups(adata)


def test_mudata_and_values_without_a_fold_change():
    data = multimodal()
    with pytest.warns(ss.ScsignWarning, match="no fold change"):
        ss.tl.to_rank_genes_groups(data, mod="metabolites")
    table = exported(data["metabolites"], "high")
    assert table.index[0] == "m0"
    assert table["logfoldchanges"].isna().all()
    groups = data["metabolites"].obs["rank_genes_groups_group"]
    assert groups.isin(TWO["groups"]).equals(data.obs["group"].reindex(groups.index).eq("high").rename(groups.name))


@pytest.mark.parametrize(
    ("levels", "reference", "mirror", "theirs"),
    [(3, "ctrl", False, "ctrl"), (3, "ctrl", True, "ctrl"), (3, "rest", True, "rest"), (2, "ctrl", True, "rest")],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::pandas.errors.PerformanceWarning")
def test_prevalences_are_scanpys(levels, reference, mirror, theirs, tmp_path):
    adata = ss.datasets.example()
    adata = adata[adata.obs["group"].isin(["ctrl", "high", "low"][:levels])].copy()
    ss.tl.moderated_test(adata, "group", reference=reference)
    ss.tl.to_rank_genes_groups(adata, mirror=mirror)
    adata = saved(adata, tmp_path)
    sc.pp.log1p(adata)
    sc.tl.rank_genes_groups(adata, "group", reference=theirs, pts=True, method="wilcoxon", key_added="theirs")
    ours, expected = (
        sc.get.rank_genes_groups_df(adata, "high", key=key).set_index("names").filter(like="pct_nz").sort_index()
        for key in ("rank_genes_groups", "theirs")
    )
    pd.testing.assert_frame_equal(ours, expected)
    for name in {"pts", "pts_rest"} & set(adata.uns["theirs"]):
        pd.testing.assert_frame_equal(
            adata.uns["rank_genes_groups"][name], adata.uns["theirs"][name].rename_axis(None), check_like=True
        )


def test_a_level_with_a_slash_can_be_saved(tmp_path):
    adata = ss.datasets.example()
    adata.obs["group"] = adata.obs["group"].astype(str).replace("high", "a/b")
    ss.tl.moderated_test(adata, "group", reference="ctrl")
    with pytest.warns(ss.ScsignWarning, match="pts is left out.*'a/b'"):
        ss.tl.to_rank_genes_groups(adata)
    assert len(exported(saved(adata, tmp_path), "a/b")) == adata.n_vars
