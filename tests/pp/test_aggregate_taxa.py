import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import scsign as ss
from scsign.pp._aggregate_taxa import aggregate_taxa

LINEAGES = [
    ["Bacteria", "Firmicutes", "Clostridia", "Lachnospiraceae", "Clostridium"],
    ["Bacteria", "Firmicutes", "Clostridia", "Ruminococcaceae", "Clostridium"],
    ["Bacteria", "Firmicutes", "Clostridia", "Lachnospiraceae", "unclassified"],
    ["Bacteria", "Firmicutes", "Clostridia", "Lachnospiraceae", None],
    ["Bacteria", "Firmicutes", "Clostridia", "Ruminococcaceae", "g__"],
    ["Bacteria", "Actinobacteria", None, None, None],
    ["Bacteria", "Actinobacteria", "Actinobacteria", None, None],
    [None, None, None, None, None],
]


@pytest.fixture
def otus():
    var = pd.DataFrame(LINEAGES, columns=["Kingdom", "Phylum", "CLASS", "family", "Genus"], index=list("abcdefgh"))
    obs = pd.DataFrame({"library_size": [999]}, index=["s"])
    return ad.AnnData(np.array([[1, 2, 100, 120, 5, 6, 7, 8]], dtype=np.int8), obs=obs, var=var)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix, sparse.csc_array])
def test_sums_by_lineage(otus, container):
    otus.X = container(otus.X)
    genera = aggregate_taxa(otus, "Genus")
    assert genera.to_df().loc["s"].to_dict() == {
        "Clostridium (Lachnospiraceae)": 1,
        "Clostridium (Ruminococcaceae)": 2,
        "unclassified Lachnospiraceae": 220,
        "unclassified Ruminococcaceae": 5,
        "unclassified Actinobacteria (phylum)": 6,
        "unclassified Actinobacteria (class)": 7,
        "unclassified": 8,
    }
    assert sparse.issparse(genera.X) == sparse.issparse(otus.X)
    assert genera.var["n_features"].tolist() == [1, 1, 2, 1, 1, 1, 1]
    assert genera.obs["library_size"].tolist() == [999]


def test_steps_give_the_same_as_one_jump(otus, tmp_path):
    aggregate_taxa(otus, "genus").write_h5ad(tmp_path / "genera.h5ad")
    phyla = aggregate_taxa(ad.read_h5ad(tmp_path / "genera.h5ad", backed="r"), "phylum")
    assert phyla.to_df().loc["s"].to_dict() == {"Firmicutes": 228, "Actinobacteria": 13, "unclassified": 8}


def test_species_from_lineages_in_the_ids():
    ids = ["k__Bacteria;g__Blautia;s__obeum", "k__Bacteria;g__Dorea;s__Dorea longicatena", "k__Bacteria;g__Dorea;s__"]
    species = aggregate_taxa(ad.AnnData(np.ones((1, 3)), var=pd.DataFrame(index=ids)), "species")
    assert species.var_names.tolist() == ["Blautia obeum", "Dorea longicatena", "unclassified Dorea"]


def test_refusals(otus, small):
    with pytest.raises(ValueError, match="rank='strain' is not known"):
        aggregate_taxa(otus, "strain")
    with pytest.raises(ValueError, match="No feature is assigned at rank='species'"):
        aggregate_taxa(otus, "species")
    with pytest.raises(ValueError, match="taxonomy="):
        aggregate_taxa(small, "genus")
    otus.layers["counts"] = otus.X
    otus.X = -otus.X
    with pytest.raises(ValueError, match=r"layer=.*'counts'"):
        aggregate_taxa(otus, "genus")
    assert aggregate_taxa(otus, "genus", layer="counts").X.sum() == 249


def test_baxter_has_87_genera(shared, study):
    folder = shared / "formats/mothur/baxter"
    genera = aggregate_taxa(ss.io.read(next(folder.glob("*.shared")), taxonomy=next(folder.glob("*taxonomy"))), "genus")
    assert genera.n_vars == 87
    assert genera.var_names.str.startswith("unclassified ").sum() == 19
    expected = study("baxter_genus").to_df()["Peptostreptococcus"]
    assert genera.to_df()["Peptostreptococcus"].to_dict() == expected.to_dict()


@pytest.mark.parametrize("name", ["baxter_otu", "dietswap", "hmp_plaque", "mouse_diet", "zeller_genus", "kim_adenoma"])
@pytest.mark.parametrize("rank", ["phylum", "genus"])
def test_totals_are_conserved_and_names_unique(study, name, rank):
    adata = study(name)
    taxa = aggregate_taxa(adata, rank)
    np.testing.assert_array_equal(taxa.X.sum(axis=1), adata.X.sum(axis=1))
    assert taxa.var_names.is_unique


def test_earlier_results_are_left_behind_and_the_depth_is_kept():
    adata = ss.datasets.example()
    adata.var["genus"] = [f"G{index // 2}" for index in range(adata.n_vars)]
    columns, depths = [*adata.obs, "library_size"], adata.X.sum(axis=1)
    common = ss.pp.filter_features(adata, min_prevalence=0.9)
    ss.tl.sign_test(common, "group", reference="ctrl", groups=["high"], frame="total")
    assert len(common.obs.columns) > len(columns)
    genera = aggregate_taxa(common, "genus")
    assert (list(genera.obs), list(genera.varm)) == (columns, [])
    assert set(genera.uns) == {"library_size_source"}
    assert genera.X.sum() < depths.sum()
    np.testing.assert_array_equal(genera.obs["library_size"], depths)
