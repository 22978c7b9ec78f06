"""A masked cell is a missing value, and positions are not names."""

import anndata as ad
import numpy as np
import pytest
from builders import assert_same, run

import scsign as ss

HIGH = {"reference": "ctrl", "groups": ["high"]}
OMIT = HIGH | {"frame": "none", "missing": "omit"}


@pytest.fixture(params=["memory", "dask"])
def pair(request, small):
    """Whole numbers under a mask, and the same with NaN. Only the first ten samples have gaps."""
    gaps = (np.random.default_rng(0).random(small.shape) < 0.2) & (np.arange(72) < 10)[:, None]
    small.var["genus"], small.obs["donor"] = list("abc") * 20, list("uvwxyz") * 12
    masked, plain = small.copy(), small.copy()
    values = np.ma.masked_array(np.where(gaps, 999, small.X), gaps)
    if request.param == "dask":
        values = pytest.importorskip("dask.array").from_array(values, chunks=(40, 60), asarray=False)
    masked.X = masked.layers["own"] = values
    plain.X = plain.layers["own"] = np.where(gaps, np.nan, small.X)
    return masked, plain


@pytest.mark.parametrize("layer", [None, "own"])
def test_masked_cells_are_missing_also_in_views_and_filtered_copies(pair, layer):
    for part in lambda own: own, lambda own: own[1:, 1:], lambda own: ss.pp.filter_features(own, min_prevalence=0.5):
        masked, plain = map(part, pair)
        expected = run(plain, **OMIT, layer=layer)
        for _ in range(2):  # the first run detaches a view
            assert_same(run(masked, **OMIT, layer=layer), expected)


@pytest.mark.parametrize(
    "call",
    [
        lambda adata: run(adata, **HIGH),
        lambda adata: run(adata[1:], **HIGH, method="ancombc", layer="own"),
        lambda adata: ss.pp.aggregate_taxa(adata, "genus"),
        lambda adata: ss.pp.pseudobulk(adata, "donor", min_cells=1),
        ss.pp.library_size,
        ss.pp.log_ratio,
        ss.tl.reference_frame,
    ],
)
def test_what_refuses_nan_refuses_a_mask(pair, call):
    with pytest.raises(ValueError, match="missing"):
        call(pair[0])


def test_masked_cells_that_enter_no_sum_do_no_harm(pair):
    masked, plain = (own[10:] for own in pair)
    expected = plain.to_df().groupby(plain.obs["donor"]).sum()
    np.testing.assert_array_equal(ss.pp.pseudobulk(masked, "donor", min_cells=1).X, expected)


def test_positions_are_not_taken_for_names(small, tmp_path):
    pytest.importorskip("xarray")
    small.var["genus"] = list("abc") * 20
    run(small, **HIGH)
    small.write_h5ad(tmp_path / "saved.h5ad")
    lazy = ad.experimental.read_lazy(tmp_path / "saved.h5ad", load_annotation_index=False)
    for call in (
        lambda adata: run(adata, **HIGH),
        lambda adata: ss.pp.aggregate_taxa(adata, "genus"),
        ss.get.results,
        ss.pp.filter_features,
        ss.tl.reference_frame,
    ):
        with pytest.raises(ValueError, match="load_annotation_index=True"):
            call(lazy)
    sums = ss.pp.pseudobulk(lazy, "group", min_cells=1).to_df()
    assert sums.loc["high", "t28"] == small[small.obs["group"] == "high", "t28"].X.sum()
