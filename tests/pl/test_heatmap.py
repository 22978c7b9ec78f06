import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from stored_cases import METHODS, TWO, analysed, multimodal

import scsign as ss
from scsign.io._mudata import new_mudata


def cells(ax):
    """The colours' values, and the dots, by the names on the axes."""
    names = [[text.get_text() for text in axis.get_ticklabels()] for axis in (ax.yaxis, ax.xaxis)]
    effects = pd.DataFrame(ax.images[0].get_array().filled(np.nan), *names)
    dots = np.zeros(effects.shape, dtype=bool)
    dots[tuple(np.asarray(ax.collections[0].get_offsets(), dtype=int).T[::-1])] = True
    return effects, pd.DataFrame(dots, *names)


def assert_shows(ax, results, columns, values="log2fc"):
    for drawn, name in zip(cells(ax), (values, "significant"), strict=True):
        expected = results.pivot(index="feature", columns=columns, values=name).loc[drawn.index, drawn.columns]
        np.testing.assert_allclose(
            drawn.astype(float), expected.astype(float).fillna(0 if name == "significant" else np.nan)
        )
    assert ax.images[0].norm(0) == 0.5


@pytest.mark.parametrize("key", [*METHODS, "levels"])
def test_contrasts(key):
    adata = analysed()
    ax, results = ss.pl.heatmap(adata, key), ss.get.results(adata, key)
    assert_shows(ax, results, "contrast")
    assert list(cells(ax)[0].columns) == list(results["contrast"].unique())
    assert len(cells(ax)[0]) == 30
    assert cells(ax)[1].to_numpy().sum() == results["significant"].sum()


def test_like_rows_lie_together_unless_an_order_is_kept():
    adata, features = analysed(), ["t28", "t19", "t02", "t07"]
    signs = np.sign(cells(ss.pl.heatmap(adata, "levels", features=features))[0]["high vs ctrl"])
    assert np.count_nonzero(np.diff(signs)) == 1
    assert list(cells(ss.pl.heatmap(adata, "levels", features=features, cluster=False))[0].index) == features


def test_cohorts_stand_beside_the_pooled_effect():
    adata = ss.datasets.example()
    adata.obs["study"] = ["A", "B", "$C$"] * 24
    ss.tl.meta_analysis(adata, "group", cohort="study", **TWO)
    ax = ss.pl.heatmap(adata, "meta_analysis", features=60)
    tables = [ss.get.results(adata, "meta_analysis", by_cohort=each) for each in (True, False)]
    assert_shows(ax, pd.concat(tables).fillna({"cohort": "pooled"}), "cohort")
    assert cells(ax)[0].columns[-1] == "pooled"
    ax.figure.savefig(io.BytesIO())


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_cell_types_share_their_rows():
    pytest.importorskip("mudata")
    adata = ss.datasets.example()
    data = new_mudata({"B": adata[:, :40].copy(), "T": adata[:, 10:].copy(), "NK": adata[::2].copy()})
    ss.tl.sign_test(data, "group", mod=["B", "T", "NK"], **TWO)
    ax = ss.pl.heatmap(data, features=["t28", "t40", "t02"])
    assert_shows(ax, ss.get.results(data), "modality")
    assert np.isnan(cells(ax)[0].loc["t40", "B"])
    assert ax.get_title() == "high vs ctrl"


def test_log_odds_stand_in_if_a_column_has_no_fold_change():
    data = multimodal()
    effects = cells(ss.pl.heatmap(data, features=["t28", "m0"]))[0]
    assert effects.loc["t28", "taxa"] == ss.get.results(data).set_index("feature").loc["t28", "estimate"]


def test_a_screen_shows_numbers_per_two_standard_deviations():
    adata = ss.datasets.example()
    ss.tl.screen(adata, ["age", "sex", "group"], reference="ctrl")
    results = ss.get.results(adata, "screen").replace({"contrast": {"per unit of age": "age"}})
    results.loc[results["exposure"] == "age", "log2fc"] *= 2 * adata.obs["age"].std(ddof=0)
    assert_shows(ss.pl.heatmap(adata, "screen"), results, "contrast")
    assert list(cells(ss.pl.heatmap(adata, "screen", exposures=1))[0].columns) == ["group: high vs ctrl"]
    assert list(cells(ss.pl.heatmap(adata, "screen", exposures=["age"], features=1))[0].columns) == ["age"]
    with pytest.raises(KeyError, match="'bmi' not among"):
        ss.pl.heatmap(adata, "screen", exposures=["bmi"])


def test_refusals():
    adata = analysed()
    for features, error in ((0, ValueError), ([], ValueError), (["nope"], KeyError)):
        with pytest.raises(error, match="features"):
            ss.pl.heatmap(adata, features=features)
    ss.tl.sign_test(adata, "age", curve=True)
    with pytest.raises(ValueError, match="no sign"):
        ss.pl.heatmap(adata)
    assert not plt.get_fignums()
