"""Results that users saved must open, whole, in every later version."""

from functools import cache
from pathlib import Path

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import scsign as ss
from scsign._data.storage import FORMAT_VERSION, load_entry

KEYS = ["sign_test", "aldex2", "ancom", "ancombc", "continuous", "published"]
DESIGNS = ["interaction", "trend", "pairwise", "rest", "curve", "presence"]
ADDED = {1: KEYS, 3: DESIGNS, 4: ["moderated_test", "omit", "lowest"], 5: ["meta_analysis", "screen"]}
ADDED |= {6: ["warned"], 9: ["contrasts", "variables"], 10: ["intensities"]}
EACH = pytest.mark.parametrize(
    ("version", "key"),
    [
        (version, key)
        for version in range(1, FORMAT_VERSION + 1)
        for since, keys in ADDED.items()
        if since <= version
        for key in keys
    ],
)
VERSIONS = pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))


@pytest.fixture
def stem(version):
    yield Path(__file__).parents[1] / "data" / f"results_format_{version}"
    plt.close("all")


read_once = cache(ad.read_h5ad)  # a file has thousands of small entries, and takes a second


@pytest.fixture
def saved(stem):
    return read_once(f"{stem}.h5ad").copy()


@EACH
@pytest.mark.slow
def test_the_table_is_what_it_was_when_saved(saved, stem, key):
    assert_unchanged(stem, key, ss.get.results(saved, key))


@pytest.mark.parametrize("version", range(11, FORMAT_VERSION + 1))
@pytest.mark.parametrize(
    ("key", "plot"), [("community_test", "ordination"), ("clade_test", "clades"), ("set_test", "forest")]
)
def test_so_are_those_of_the_community_of_clades_and_of_sets(saved, stem, key, plot):
    assert_unchanged(stem, key, ss.get.results(saved, key))
    assert getattr(ss.pl, plot)(saved, key).figure.axes[0].has_data()
    assert "grouped by group" in ss.get.methods_text(saved, key)


@pytest.mark.parametrize("version", range(5, FORMAT_VERSION + 1))
@pytest.mark.slow
def test_so_are_the_cohorts(saved, stem):
    assert_unchanged(stem, "cohorts", ss.get.results(saved, "meta_analysis", by_cohort=True))


def assert_unchanged(stem, key, now):
    then = pd.read_csv(f"{stem}.csv.gz", dtype=str).query("key == @key").drop(columns="key").dropna(axis=1, how="all")
    assert len(then) == len(now)
    for name, column in then.reset_index(drop=True).items():
        if now[name].dtype.kind in "fi":
            pd.testing.assert_series_equal(now[name].astype(float), column.astype(float), rtol=1e-9, atol=0)
        else:
            assert now[name].dropna().astype(str).tolist() == column.dropna().tolist()


@EACH
@pytest.mark.slow
def test_it_plots_and_describes_itself(saved, key):
    for name in np.atleast_1d(saved.uns[key]["params"].get("groupby", "age, sex and group")):
        assert name in ss.get.methods_text(saved, key)
    plots = [ss.pl.volcano, ss.pl.forest]
    plots += {"sign_test": [ss.pl.reference_frame, ss.pl.null_check], "aldex2": [ss.pl.ma, ss.pl.effect]}.get(key, [])
    for drawn in [*(plot(saved, key) for plot in plots), ss.pl.feature(saved, "t28", key=key)]:
        assert any(ax.has_data() for ax in drawn.figure.axes)


@VERSIONS
@pytest.mark.slow
def test_the_methods_can_still_be_compared(saved):
    assert ss.pl.concordance(saved, KEYS[:4], group="high").axes[0].has_data()


@EACH
@pytest.mark.slow
def test_its_parameters_still_run(saved, key):
    ss.tl.null_check(saved, key, n_permutations=1)
    assert saved.uns[key]["null_check"]["hits"].shape == (1, 1 if key == "screen" else len(saved.uns[key]["groups"]))


@VERSIONS
@pytest.mark.slow
def test_unrecorded_warnings_are_not_taken_for_none(saved, version):
    assert load_entry(saved, "aldex2")["warnings"] == ([] if version >= 6 else None)
    if version >= 6:
        assert load_entry(saved, "warned")["warnings"] == ["Left out 2 samples (missing bmi): 's00', 's01'."]


def test_version_1_lacks_the_new_columns():
    saved = ad.read_h5ad(Path(__file__).parents[1] / "data" / "results_format_1.h5ad")
    table = ss.get.results(saved)
    assert table.filter(regex="^(log2fc|mean_share|n_)").isna().all().tolist() == [True] * 7
    assert list(table["contrast"].unique()) == ["low vs ctrl", "high vs ctrl"]
    assert ss.pl.volcano(saved, group="high").get_xlabel().startswith("log odds")
    assert "posterior" not in ss.get.methods_text(saved)
    ss.tl.to_rank_genes_groups(saved)
    assert saved.uns["rank_genes_groups"]["logfoldchanges"]["high"][0] > 1


@pytest.mark.parametrize("version", range(2, FORMAT_VERSION + 1))
def test_the_paragraph_says_how_they_were_found_then(saved, version):
    text = ss.get.methods_text(saved)
    assert ("over the posterior" in text, "inverting those tests" in text) == (version < 7,) * 2
    assert ("winsorized means" in text) == ("share_qvalue" in ss.get.results(saved)) == (version >= 7)


@VERSIONS
@pytest.mark.slow
def test_a_newer_format_is_refused(saved):
    saved.uns["sign_test"]["format_version"] = FORMAT_VERSION + 1
    with pytest.raises(ValueError, match="Upgrade"):
        ss.get.results(saved)
