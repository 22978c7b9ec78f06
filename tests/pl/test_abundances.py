"""The MA plot, the heat map by sample, and the unit of abundance."""

from itertools import pairwise

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy.stats import gmean, zscore
from stored_cases import TWO, analysed, multimodal

import scsign as ss


def points(ax):
    found = np.vstack([own.get_offsets() for own in ax.collections if len(own.get_facecolors())])
    return found[np.lexsort(found.round(9).T)]


def assert_points(ax, x, y):
    expected = np.column_stack([x, y])
    np.testing.assert_allclose(points(ax), expected[np.lexsort(expected.round(9).T)], rtol=1e-6)


def shares(adata):
    return adata.to_df().div(adata.to_df().sum(axis=1), axis=0)


def scores(ax):
    return pd.DataFrame(ax.images[0].get_array().filled(np.nan).T, columns=texts(ax.get_yticklabels()))


def texts(artists):
    return [text.get_text() for text in artists]


def genes(n_genes=2000):
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.outer([1, 2, 3, 1, 2, 4, 1], rng.lognormal(4, 1, n_genes)))
    obs = pd.DataFrame({"group": ["ctrl"] * 3 + ["high"] * 4}, index=list("abcdefg"))
    adata = ad.AnnData(counts, obs=obs, var=pd.DataFrame(index=[f"g{index}" for index in range(n_genes)]))
    ss.tl.moderated_test(adata, "group", reference="ctrl")
    return adata


@pytest.mark.parametrize("key", ["sign_test", "moderated_test", "ancom", "ancombc"])
def test_ma(key):
    adata = analysed()
    ax, results = ss.pl.ma(adata, key), ss.get.results(adata, key).query("status == 'tested'")
    assert_points(ax, 100 * shares(adata[adata.obs["group"] != "low"]).mean()[results["feature"]], results["log2fc"])
    assert (ax.get_xscale(), ax.get_xlabel()) == ("log", "mean share of the library (%)")


def test_ma_prefers_aldex2_and_draws_signed_values():
    assert "denominator" in ss.pl.ma(analysed()).get_xlabel()
    data = multimodal()
    values = data["metabolites"].to_df()
    means = values[data.obs.loc[values.index, "group"] != "low"].mean()
    assert_points(ss.pl.ma(data, mod="metabolites"), means, ss.get.results(data, mod="metabolites")["estimate"])


def test_shrunken_fold_changes():
    adata = analysed()
    table = adata.varm["sign_test"]
    table["log2fc_shrunk"] = table["log2fc"] / 2
    plain, shrunk = (ss.pl.ma(adata, "sign_test", shrunk=own) for own in (False, True))
    assert_points(shrunk, *(points(plain) * [1, 0.5]).T)
    assert shrunk.get_ylabel().startswith("shrunken log2 fold change")
    with pytest.raises(ValueError, match="'log2fc_shrunk', which 'sign_test' lacks"):
        ss.pl.ma(multimodal(), mod="metabolites", shrunk=True)


def test_genes_are_in_counts_per_million():
    adata = genes()
    ratios, totals = adata.to_df()["g0"] / adata.obs["moderated_test_frame_level"], adata.X.sum(axis=1)
    normalised = 1e6 * ratios * gmean(adata.obs["moderated_test_frame_level"]) / gmean(totals)
    for relative_to, quantity, values in [
        (None, "normalised counts per million", normalised),
        ("cpm", "normalised counts per million", normalised),
        ("frame", "abundance relative to the frame", ratios),
        ("library", "share of the library (%)", 100 * shares(adata)["g0"]),
    ]:
        ax = ss.pl.feature(adata, "g0", relative_to=relative_to)
        assert ax.get_ylabel() == quantity
        np.testing.assert_allclose(points(ax)[:, 1], np.sort(values))
    ax, results = ss.pl.ma(adata), ss.get.results(adata).query("status == 'tested'")
    assert ax.get_xlabel() == "mean counts per million"
    assert_points(ax, 1e6 * shares(adata).mean()[results["feature"]], results["log2fc"])
    adata.var["genus"] = "Blautia"
    assert ss.pl.feature(adata, "g0").get_ylabel() == "abundance relative to the frame"


def test_counts_per_million_without_a_frame():
    adata = analysed()
    ax = ss.pl.feature(adata, "t28", key="ancom", relative_to="cpm")
    assert ax.get_ylabel() == "counts per million"
    np.testing.assert_allclose(points(ax)[:, 1], np.sort(1e6 * shares(adata[adata.obs["group"] != "low"])["t28"]))


def test_samples_are_z_scores_by_group():
    adata = analysed()[::-1].copy()
    ax = ss.pl.heatmap(adata, by="sample", features=["t40", "t02", "t28"], cluster=False)
    samples = [name for level in ("ctrl", "high") for name in adata.obs_names[adata.obs["group"] == level]]
    assert texts(ax.get_xticklabels()) == samples
    assert texts(own for own in ax.texts if own.get_gid() == "level") == ["ctrl", "high"]
    ratios = adata.to_df().div(adata.obs["sign_test_frame_level"], axis=0).loc[samples]
    assert (ratios["t40"] == 0).any()
    assert list(scores(ax)) == ["t40", "t02", "t28"]
    for name, drawn in scores(ax).items():
        own = ratios[name].to_numpy()
        np.testing.assert_allclose(drawn, zscore(np.log(np.maximum(own, own[own > 0].min() / 2)), ddof=1))


def test_logs_along_a_number_with_missing_values():
    adata = ss.datasets.example()[:, :6].copy()
    adata.X = np.random.default_rng(0).normal(size=adata.shape)
    adata.X[3, 0], adata.X[:, 1] = np.nan, 0.1
    ss.tl.moderated_test(adata, "age", frame="none", missing="omit", scale="log2")
    drawn = scores(ss.pl.heatmap(adata, by="sample", features=adata.var_names[:2]))
    ordered = adata.X[adata.obs["age"].to_numpy().argsort(kind="stable"), 0]
    np.testing.assert_allclose(drawn.iloc[:, 0], zscore(ordered, ddof=1, nan_policy="omit"))
    assert not drawn.iloc[:, 1].any()


def test_visits_are_ordered_within_groups():
    adata = ss.datasets.example()
    adata.obs["visit"] = ["$1$", "_2"] * 36
    ss.tl.moderated_test(adata, "group", **TWO, interaction="visit", baseline="$1$")
    ax = ss.pl.heatmap(adata, by="sample")
    shown = adata.obs.loc[texts(ax.get_xticklabels()), ["group", "visit"]].astype(str).to_numpy().tolist()
    assert shown == sorted(shown)
    assert texts(ax.get_legend().get_texts()) == ["$1$", "_2"]


def test_the_names_of_small_levels_stay_apart():
    adata = ss.datasets.example()
    adata.obs["site"] = ["the large site"] * 42 + [f"small site {index // 3}" for index in range(30)]
    ss.tl.moderated_test(adata, "site", reference="the large site")
    ax = ss.pl.heatmap(adata, by="sample", features=3)
    ax.figure.draw_without_rendering()
    boxes = [own.get_window_extent() for own in ax.texts if own.get_gid() == "level"]
    assert len(boxes) == 11
    assert all(left.x1 <= right.x0 for left, right in pairwise(boxes))


def test_refusals_by_sample():
    with pytest.raises(ValueError, match="draws one modality"):
        ss.pl.heatmap(multimodal(), by="sample")
    with pytest.raises(ValueError, match="by"):
        ss.pl.heatmap(analysed(), by="samples")
