import sys

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import scsign as ss
from scsign.pp._pseudobulk import pseudobulk


@pytest.fixture
def cells():
    """12 donors with 12 cells of each of 2 types, shuffled."""
    rng = np.random.default_rng(0)
    donor = np.repeat(np.arange(12), 24)
    obs = pd.DataFrame(
        {
            "donor": [f"d{i}" for i in donor],
            "type": np.tile(["NK/T", "NK_T"], 144),
            "condition": np.where(donor < 6, "ctrl", "stim"),
            "age": np.where(donor == 0, np.nan, 30.0 + donor),
            "partly_missing": np.tile([1, np.nan], 144),
            "mito": rng.random(288),
            "library_size": 500,
        },
        index=[f"c{i}" for i in range(288)],
    )
    adata = ad.AnnData(rng.integers(0, 120, (288, 5)), obs=obs, var=pd.DataFrame(index=list("abcde")))
    return adata[rng.permutation(288)].copy()


@pytest.mark.parametrize("dtype", [np.int8, np.float32])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_sums_and_sample_columns(cells, container, dtype):
    expected = cells.to_df().groupby(cells.obs["donor"]).sum()
    bulk = pseudobulk(ad.AnnData(container(cells.X.astype(dtype)), obs=cells.obs, var=cells.var), "donor")
    assert bulk.to_df().to_dict() == expected.to_dict()
    assert list(bulk.obs) == ["donor", "condition", "age", "n_cells"]
    assert bulk.obs.loc["d10"].tolist() == ["d10", "stim", 40, 24]


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_sums_pass_the_precision_of_float32(container):
    obs = pd.DataFrame({"donor": "d"}, index=["a", "b"])
    cells = ad.AnnData(container(np.array([[2**24], [1]], dtype=np.float32)), obs=obs)
    assert pseudobulk(cells, "donor", min_cells=1).X.tolist() == [[2**24 + 1]]


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_one_modality_for_each_cell_type(cells, tmp_path):
    mudata = pytest.importorskip("mudata")
    cells = cells[(cells.obs["donor"] != "d3") | (cells.obs["type"] != "NK/T")]
    pseudobulk(cells, "donor", cell_type="type").write(tmp_path / "bulk.h5mu")
    bulk = mudata.read_h5mu(tmp_path / "bulk.h5mu")
    assert {key: modality.obs["type"].iloc[0] for key, modality in bulk.mod.items()} == {
        "NK_T": "NK_T",
        "NK_T_": "NK/T",
    }
    assert bulk.shape == (12, 5)
    for modality in bulk.mod.values():
        own = cells[cells.obs["type"] == modality.obs["type"].iloc[0]]
        assert modality.to_df().to_dict() == own.to_df().groupby(own.obs["donor"]).sum().to_dict()
        assert modality.obs.loc["d7", ["condition", "n_cells"]].tolist() == ["stim", 12]


def test_without_mudata(cells, monkeypatch):
    monkeypatch.setitem(sys.modules, "mudata", None)
    with pytest.raises(ImportError, match="split=False"):
        pseudobulk(cells, "donor", cell_type="type")
    bulk = pseudobulk(cells, "donor", cell_type="type", split=False)
    assert bulk.n_obs == 24
    own = (cells.obs["donor"] == "d2") & (cells.obs["type"] == "NK/T")
    assert bulk["d2_NK/T"].X.tolist() == [cells.X[own].sum(axis=0).tolist()]
    assert pseudobulk(cells, ["donor", "type"]).to_df().equals(bulk.to_df())


def test_what_is_left_out_is_reported(cells):
    cells.obs.loc[cells.obs_names[cells.obs["donor"] == "d4"][:20], "donor"] = None
    with pytest.warns(ss.ScsignWarning) as caught:
        bulk = pseudobulk(cells, "donor")
    messages = " ".join(str(warning.message) for warning in caught)
    assert "20 of 288 cells" in messages
    assert "fewer than 10 cells: 'd4'" in messages
    assert bulk.uns["pseudobulk"]["left_out"] == ["d4"]
    assert bulk.X.sum() == cells.X[cells.obs["donor"].isin(bulk.obs_names)].sum()


def test_refusals(cells):
    with pytest.raises(KeyError, match="no column 'patient'"):
        pseudobulk(cells, "patient")
    with pytest.raises(ValueError, match="the largest has 24"):
        pseudobulk(cells, "donor", min_cells=25)
    logged = ad.AnnData(np.log1p(cells.X), obs=cells.obs, layers={"counts": cells.X})
    with pytest.raises(ValueError, match=r"log-normalising.*layer=.*'counts'"):
        pseudobulk(logged, "donor")
    assert pseudobulk(logged, "donor", layer="counts").X.sum() == cells.X.sum()


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("controls", [[], ["d0"]])
def test_cell_types_that_cannot_be_tested_are_left_out(cells, controls):
    pytest.importorskip("mudata")
    obs = cells.obs
    cells = cells[(obs["type"] == "NK_T") | (obs["condition"] == "stim") | obs["donor"].isin(controls)]
    with pytest.warns(ss.ScsignWarning, match="Left out 'NK/T', without 2 samples"):
        bulk = pseudobulk(cells, "donor", cell_type="type", groupby="condition")
    assert {key: modality.n_obs for key, modality in bulk.mod.items()} == {"NK_T": 12}
    with pytest.raises(ValueError, match="No cell type has 2 samples"):
        pseudobulk(cells, "donor", cell_type="type", groupby="donor")
    with pytest.raises(KeyError, match="one value a sample"):
        pseudobulk(cells, "donor", cell_type="type", groupby="mito")
