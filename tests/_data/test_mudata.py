import anndata as ad
import numpy as np
import pandas as pd
import pytest
from builders import assert_same, run
from fill_cache import fill_cache
from stored_cases import TWO, multimodal

import scsign as ss
from scsign.cli import main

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
@pytest.mark.slow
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


class TestAFeatureAsAColumn:
    @pytest.fixture
    def both(self, small):
        """A metabolite that follows depth and nothing else, and one that follows the share of t02."""
        rng = np.random.default_rng(1)
        counts = rng.binomial(small.X, np.geomspace(0.02, 1, 72)[rng.permutation(72), None])
        share = counts[:, 2] / counts.sum(axis=1)
        assert (share == 0).any()
        levels = np.log([counts.sum(axis=1), share + 1e-4]).T + rng.normal(0, 0.3, (72, 2))
        mets = ad.AnnData(levels, obs=small.obs[["group"]], var=pd.DataFrame(index=["depth", "product"]))
        mets.obs["by_hand"] = np.log2(np.where(share > 0, share, share[share > 0].min() / 2))
        return mudata.MuData({"taxa": ad.AnnData(counts, obs=small.obs[[]], var=small.var[[]]), "mets": mets})

    @pytest.mark.parametrize("form", ["counts", "percent", "filtered"])
    def test_a_taxon_enters_as_the_log2_of_its_share(self, both, form):
        if form == "percent":
            both["taxa"].X = 100 * both["taxa"].X / both["taxa"].X.sum(axis=1, keepdims=True)
        if form == "filtered":
            both = mudata.MuData(
                {"taxa": ss.pp.filter_features(both["taxa"], min_prevalence=0.7), "mets": both["mets"]}
            )
        options = {"mod": "mets", "frame": "none"}
        assert_same(*(run(both, covariates=[name], **HIGH, **options) for name in ("taxa:t02", "by_hand")))
        expected, table = (run(both, name, **options) for name in ("by_hand", "taxa:t02"))
        assert_same(table, expected)
        assert table["significant"].tolist() == [False, True]
        assert table["contrast"].iloc[0] == "per unit of log2 share of taxa:t02"
        assert "log2 share of the library" in ss.get.methods_text(both)

    def test_its_plot_outlives_the_taxas_normalisation(self, both):
        ss.tl.sign_test(both, "taxa:t02", mod="mets", frame="none")
        both["taxa"].X = np.log1p(both["taxa"].X)
        drawn = ss.pl.feature(both, "product").collections[0].get_offsets()[:, 0]
        np.testing.assert_allclose(drawn, both["mets"].obs["by_hand"])

    @pytest.mark.parametrize("kind", ["concentrations", "whole intensities", "with a gap"])
    def test_other_values_enter_as_they_are(self, mdata, kind):
        values = np.random.default_rng(2).uniform(2000, 9000, (71, 5))
        values = {"concentrations": values / 1000, "whole intensities": values.round()}.get(kind, values)
        values[0, 3] = np.nan if kind == "with a gap" else values[0, 3]
        mdata["mets"].X, mdata["mets"].obs["by_hand"] = values, values[:, 0]
        with pytest.warns(ss.ScsignWarning, match="Left out 1"):
            assert_same(*(run(mdata, name, mod="taxa") for name in ("mets:butyrate", "mets:by_hand")))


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


def test_several_modalities_in_one_call_are_each_tested_on_their_own():
    data, mods = multimodal(), ["taxa", "metabolites"]
    ss.tl.sign_test(data, "group", **TWO, mod=mods, frame={"metabolites": "none"}, key_added="both")
    pd.testing.assert_frame_equal(ss.get.results(data, "both", mod=mods), ss.get.results(data))
    ss.tl.null_check(data, "both", mod=mods, n_permutations=1)
    assert ss.get.methods_text(data, "both", mod=mods).count("As a check") == 2


def test_a_modality_that_is_refused_is_named_and_none_is_written():
    data = multimodal()
    with pytest.raises(ValueError, match=r"^In 'metabolites': X holds negative values"):
        ss.tl.sign_test(data, "group", **TWO, mod=["taxa", "metabolites"], key_added="both")
    assert "both" not in data["taxa"].uns
    with pytest.raises(ValueError, match="frame is given for 'genes'"):
        ss.tl.sign_test(data, "group", **TWO, mod=["taxa"], frame={"genes": "none"})


@pytest.mark.slow
def test_the_command_tests_the_modalities_of_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = multimodal()
    data.write("study.h5mu")
    arguments = (
        "study.h5mu --groupby group --reference ctrl --groups high --frame none --mod taxa metabolites --out out"
    )
    assert main(arguments.split()) == 0
    table = pd.read_csv("out/results.tsv", sep="\t").query("modality == 'metabolites'").set_index("feature")
    expected = ss.get.results(data, mod="metabolites").set_index("feature")
    np.testing.assert_allclose(table["qvalue"], expected.loc[table.index, "qvalue"])
    assert {"results.h5mu", "volcano_taxa.png", "forest_metabolites.png"} <= {
        file.name for file in tmp_path.glob("out/*")
    }
