import anndata as ad
import numpy as np
import pytest
from log_ratio_cases import table
from numpy.testing import assert_allclose
from scipy import sparse
from skbio.stats import composition

import scsign as ss


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
def test_transforms_agree_with_scikit_bio(small, storage):
    counts = small.X.copy()
    small.X = storage(counts)
    ss.pp.log_ratio(small)
    ss.pp.log_ratio(small, "ilr")
    ss.pp.log_ratio(small, "alr", denominator="t03")
    assert_allclose(small.layers["clr"], composition.clr(counts + 1), atol=1e-12)
    assert_allclose(small.obsm["ilr"], composition.ilr(counts + 1), atol=1e-12)
    assert_allclose(np.delete(small.layers["alr"], 3, axis=1), composition.alr(counts + 1, 3), atol=1e-12)
    assert not small.layers["alr"][:, 3].any()
    assert (sparse.csr_array(small.X).toarray() == counts).all()


def test_a_basis_of_ones_own():
    adata = table([[1, 2, 3, 9], [5, 1, 1, 2]])
    basis = composition.sbp_basis(np.array([[1, 1, -1, -1], [1, -1, 0, 0], [0, 0, 1, -1]]))
    ss.pp.log_ratio(adata, "ilr", basis=basis, pseudocount=0)
    assert_allclose(adata.obsm["ilr"], composition.ilr(adata.X, basis), atol=1e-12)


def test_iqlr_has_the_denominator_of_aldex2(small, reference):
    adata = small[small.obs["group"] != "low"].copy()
    ss.pp.log_ratio(adata, "iqlr", groupby="group", pseudocount=0.5)
    members = reference("small", "aldex2_iqlr")["in_denominator"].to_numpy()
    logs = np.log(adata.X + 0.5)
    assert (adata.var["iqlr_frame"] == members).all()
    assert_allclose(adata.layers["iqlr"], logs - logs[:, members].mean(axis=1, keepdims=True), atol=1e-12)


def test_proportions_keep_their_ratios():
    adata = table([[0.2, 0.3, 0.5], [0.0, 0.4, 0.6]])
    ss.pp.log_ratio(adata)
    assert_allclose(adata.layers["clr"], composition.clr([[0.2, 0.3, 0.5], [0.2, 0.4, 0.6]]))
    assert "half" in adata.uns["log_ratio"]["clr"]["zeros"]


def test_it_can_be_saved_and_repeated(small, tmp_path):
    ss.pp.log_ratio(small, "alr", denominator=["t00", "t01"], key_added="ratios")
    small.write_h5ad(tmp_path / "saved.h5ad")
    saved = ad.read_h5ad(tmp_path / "saved.h5ad")
    ss.pp.log_ratio(saved, pseudocount=2, key_added="ratios")
    assert saved.uns["log_ratio"]["ratios"]["zeros"] == "2 added to every value"
    assert "ratios_frame" not in saved.var


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"method": "rclr"}, ValueError, "not known"),
        ({"method": "alr"}, ValueError, "at least one feature"),
        ({"method": "alr", "denominator": "nope"}, KeyError, "nope"),
        ({"denominator": "t00"}, ValueError, "belongs to method='alr'"),
        ({"method": "ilr", "basis": np.ones((2, 60))}, ValueError, "orthonormal"),
        ({"method": "iqlr", "groupby": "age"}, ValueError, "one sample"),
        ({"pseudocount": 0}, ValueError, "has no log"),
        ({"pseudocount": -1}, ValueError, "0 or more"),
        ({"layer": "logs"}, ValueError, "log-transformed"),
        ({"layer": "holed"}, ValueError, "'s00' have no counts"),
        ({"key_added": "logs"}, ValueError, "did not write"),
    ],
)
def test_refusals_write_nothing(small, options, error, message):
    small.layers["logs"], small.layers["holed"] = np.log1p(small.X), small.X * (np.arange(72) > 0)[:, None]
    with pytest.raises(error, match=message):
        ss.pp.log_ratio(small, **options)
    assert set(small.layers) - {None} == {"logs", "holed"}
    assert not small.uns
    assert not small.obsm
