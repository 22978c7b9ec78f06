"""An error about normalised values points at `.raw`, if that holds counts."""

import re

import anndata as ad
import numpy as np
import pytest
from scipy import sparse

import scsign as ss
from scsign._messages import addressing_the_command

CALLS = {
    "test": lambda adata: ss.tl.sign_test(adata, "group", reference="ctrl"),
    "pseudobulk": lambda adata: ss.pp.pseudobulk(adata, "group"),
    "taxa": lambda adata: ss.pp.aggregate_taxa(adata, "genus"),
    "filter": lambda adata: ss.pp.filter_features(adata, groupby="group"),
}


@pytest.fixture
def logged(small):
    small.X, small.var["genus"] = sparse.csr_matrix(small.X), "Blautia"
    small.raw = small.copy()
    small.X, small.uns["log1p"] = small.X.log1p(), {}
    return small


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize("way", ["memory", "backed", "lazy"])
@pytest.mark.slow
def test_the_remedy_works(logged, call, way, tmp_path):
    logged.write_h5ad(path := tmp_path / "x.h5ad")
    if way != "memory":
        logged = ad.read_h5ad(path, backed="r") if way == "backed" else ad.experimental.read_lazy(path)
    with pytest.raises(ValueError, match=r"Counts are in \.raw") as caught:
        call(logged)
    code = re.search("raw: use (.*) in place of adata", str(caught.value))[1]
    call(eval(code, {"adata": logged, "anndata": ad}))


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize("change", [np.log1p, np.sign, np.negative])
def test_raw_is_not_named_unless_it_holds_counts(logged, call, change):
    logged.raw = ad.AnnData(change(logged.raw.X.toarray()))
    with pytest.raises(ValueError, match="layer=") as caught:
        call(logged)
    assert ".raw" not in str(caught.value)


def test_the_command_asks_for_a_new_file(logged):
    with addressing_the_command(), pytest.raises(ValueError, match=r"--layer.*save adata\.raw\.to_adata\(\) as a new"):
        CALLS["taxa"](logged)
