"""Columns that were edited after a test must not pass for the ones that it compared."""

import numpy as np
import pytest
from builders import trial
from stored_cases import TWO, saved

import scsign as ss


def assert_refused(adata, key, feature, **options):
    with pytest.raises(ValueError, match="labels have changed"):
        ss.pl.feature(adata, feature, key=key, **options)
    with pytest.raises(ValueError, match="labels have changed"):
        ss.tl.null_check(adata, key, n_permutations=1)


@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
@pytest.mark.parametrize("column", ["sex", "age"])
@pytest.mark.slow
def test_a_shuffled_column(small, column, suffix, tmp_path):
    ss.tl.sign_test(small, column, frame="total")
    ss.tl.screen(small, [column], frame="total")
    adata = saved(small, tmp_path, suffix)
    assert ss.pl.feature(adata, "t00").has_data()
    adata.obs[column] = np.roll(adata.obs[column], 1)
    for key in "sign_test", "screen":
        assert_refused(adata, key, "t00")


def test_swapped_visits():
    adata = trial(m=10)
    ss.tl.sign_test(adata, "arm", interaction="visit", subject="person", frame="total")
    adata.obs["visit"] = adata.obs["visit"].map({"baseline": "week4", "week4": "baseline"})
    assert_refused(adata, "sign_test", "0")


@pytest.mark.filterwarnings("ignore:.* was computed on")
def test_what_leaves_the_comparison_as_it_was(small):
    small.obs["coded"] = (small.obs["sex"] == "m").astype(int)
    for column, options in {"group": TWO, "age": {}, "coded": {}}.items():
        ss.tl.sign_test(small, column, frame="total", key_added=column, **options)
    small.obs["group"] = small.obs["group"].replace({"low": "untested"}).astype("category")
    small.obs["age"] = small.obs["age"] / 10
    small.obs["coded"] = small.obs["coded"].astype(str).astype("category")
    renamed = small.copy()
    renamed.obs_names = "new_" + renamed.obs_names
    for adata in small, small[::-2].copy(), renamed:
        for key in "group", "age", "coded":
            assert ss.pl.feature(adata, "t00", key=key).has_data()


def test_a_screen_with_a_load_is_drawn_with_it(small):
    small.obs["load"] = np.arange(1, 73)
    ss.tl.screen(small, ["age"], load="load")
    expected = small.to_df()["t00"] / small.X.sum(axis=1) * small.obs["load"]
    np.testing.assert_allclose(ss.pl.feature(small, "t00", key="screen").collections[0].get_offsets()[:, 1], expected)
