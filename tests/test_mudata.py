import anndata as ad
import numpy as np
import pandas as pd
import pytest
from builders import assert_same, run
from fill_cache import fill_cache

import scsign as ss

mudata = pytest.importorskip("mudata")
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
HIGH = {"reference": "ctrl", "groups": ["high"]}


@pytest.fixture
def mdata(small):
    """The metabolites lack the first sample, come in another order, and hold the age."""
    rng = np.random.default_rng(0)
    order = 1 + rng.permutation(71)
    metabolites = ad.AnnData(rng.normal(size=(71, 5)), obs=small.obs.iloc[order][["age"]])
    metabolites.var_names = ["butyrate", "m1", "m2", "m3", "m4"]
    both = mudata.MuData({"taxa": ad.AnnData(small.X, obs=small.obs[[]], var=small.var[[]]), "mets": metabolites})
    both.obs["group"] = small.obs["group"]
    return both


@pytest.mark.parametrize("method", ["sign_test", "aldex2", "ancom", "ancombc"])
@pytest.mark.parametrize("covariate", ["age", "mets:age", "butyrate", "mets:butyrate"])
def test_columns_come_from_anywhere_by_name(mdata, small, method, covariate):
    small.obs["butyrate"] = mdata["mets"].to_df()["butyrate"]
    with pytest.warns(ss.ScsignWarning, match=rf"\(missing {covariate}\): 's00'"):
        table = run(mdata, method=method, mod="taxa", covariates=[covariate], **HIGH)
    assert_same(table, run(small[1:].copy(), method=method, covariates=[covariate.removeprefix("mets:")], **HIGH))


def test_all_modalities_come_as_one_table_and_survive_h5mu(mdata, tmp_path):
    ss.tl.sign_test(mdata, "group", mod="taxa", **HIGH)
    ss.tl.sign_test(mdata, "group", mod="mets", frame="none", **HIGH)
    table = ss.get.results(mdata)
    assert table["modality"].value_counts().to_dict() == {"taxa": 60, "mets": 5}
    mdata.write_h5mu(tmp_path / "both.h5mu")
    pd.testing.assert_frame_equal(ss.get.results(mudata.read_h5mu(tmp_path / "both.h5mu")), table)


def test_the_modality_must_be_named(mdata):
    with pytest.raises(ValueError, match="mod='taxa'"):
        ss.tl.sign_test(mdata, "group", **HIGH)
    with pytest.raises(KeyError, match="'rna' is not among the modalities 'taxa', 'mets'"):
        ss.tl.sign_test(mdata, "group", mod="rna", **HIGH)


def test_columns_that_contradict_each_other_are_refused(mdata, small):
    mdata["taxa"].obs["group"] = small.obs["group"].mask(small.obs_names == "s02", "high")
    with pytest.raises(ValueError, match=r"'group' differs between obs and the shared obs.*'s02'"):
        ss.tl.sign_test(mdata, "group", mod="taxa", **HIGH)
    assert run(mdata, "taxa:group", mod="taxa", **HIGH).loc["t28", "significant"]


def test_the_frame_is_fixed_in_the_modality(mdata):
    ss.tl.reference_frame(mdata, ["t01"], mod="taxa")
    assert run(mdata, mod="taxa", **HIGH).loc["t01", "status"] == "in the frame"


class TestRealStudies:
    @pytest.fixture(autouse=True)
    def cache(self, shared, tmp_path, monkeypatch):
        fill_cache(shared, tmp_path / "cache")
        monkeypatch.setenv("SCSIGN_CACHE", str(tmp_path / "cache"))

    def test_taxa_and_metabolites_of_kim_adenoma(self, tmp_path):
        kim = ss.datasets.kim_adenoma()
        ss.tl.sign_test(kim, "Study.Group", reference="Control", covariates=["Gender"], mod="taxa")
        ss.tl.sign_test(kim, "Study.Group", reference="Control", covariates=["Gender"], mod="metabolites", frame="none")
        table = ss.get.results(kim)
        assert table["modality"].value_counts().to_dict() == {"taxa": 2 * 499, "metabolites": 2 * 462}
        kim.write_h5mu(tmp_path / "kim.h5mu")
        pd.testing.assert_frame_equal(ss.get.results(mudata.read_h5mu(tmp_path / "kim.h5mu")), table)

    def test_from_baxters_files_to_figures(self):
        genera = ss.pp.aggregate_taxa(ss.datasets.baxter_crc(), "genus")
        table = run(genera, "dx", reference="normal", groups=["cancer"], covariates=["Gender", "Age"])
        assert len(table) == 87
        assert table.loc["Peptostreptococcus", ["significant", "higher_in"]].tolist() == [True, "cancer"]
        assert "Peptostreptococcus" in [text.get_text() for text in ss.pl.volcano(genera).texts]
        assert ss.pl.reference_frame(genera).axes
