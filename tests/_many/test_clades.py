"""Every rank in one call."""

import numpy as np
import pandas as pd
import pytest
from builders import assert_same, community, run, table_of
from scipy.stats import false_discovery_control
from stored_cases import saved

import scsign as ss

SINGLE = ["estimate", "se", "statistic", "pvalue", "log2fc", "prevalence_group", "mean_share_group"]


def clades(adata, groupby="group", **arguments):
    return run(adata, groupby, method="clade_test", **arguments)


@pytest.fixture
def taxa():
    """Three phyla, twelve families and 41 genera, of which Solus has one feature. The family F2 is higher in b."""
    rng, index = np.random.default_rng(0), np.arange(80)
    counts = community(rng, 60)
    counts[np.ix_(np.arange(60) % 2 == 1, index % 12 == 2)] *= 4
    adata = table_of(counts, group=list("ab") * 30, age=rng.normal(size=60), person=np.arange(60) // 2)
    adata.var["phylum"], adata.var["family"] = [f"P{own}" for own in index % 3], [f"F{own}" for own in index % 12]
    adata.var["genus"] = ["Solus" if own == 20 else None if own > 70 else f"G{own % 36}" for own in index]
    adata.obs = adata.obs.drop(columns="person")
    return adata


@pytest.mark.parametrize("design", [{}, {"covariates": ["age"]}, {"groupby": "age"}, {"frame": "total"}, {"sign": "s"}])
def test_a_clade_of_one_feature_has_that_features_result(taxa, design):
    assert_same(clades(taxa, **design).loc[["Solus"]], run(taxa, **design).loc[["20"]].set_axis(["Solus"]), SINGLE)


def test_on_shares_a_rank_is_the_test_of_its_summed_table(taxa):
    table = clades(taxa, frame="total").query("rank == 'family'")
    summed = ss.pp.aggregate_taxa(taxa, "family")
    assert table["n_features"].to_dict() == summed.var["n_features"].to_dict()
    assert_same(table, run(summed, frame="total"), ["estimate", "prevalence_group", "mean_share_group"])


def test_each_rank_is_corrected_on_its_own(taxa):
    table = clades(taxa).query("status == 'tested'")
    assert table["rank"].unique().tolist() == ["phylum", "family", "genus"]
    for _, own in table.groupby("rank"):
        np.testing.assert_allclose(own["qvalue"], false_discovery_control(own["pvalue"]))
    assert table.query("rank == 'family' and significant").index.tolist() == ["F2"]
    assert table.loc["F2", "log2fc_low"] < 2 < table.loc["F2", "log2fc_high"]
    assert table.loc["F2", "lineage"] == "P2; F2"
    assert_same(clades(taxa, ranks="Family"), table, ["statistic", "qvalue", "log2fc_shrunk"])


def test_a_rank_with_one_name_is_tested_only_on_request(taxa):
    taxa.var["domain"] = ["Bacteria"] * 79 + [None]
    assert clades(taxa)["rank"].unique().tolist() == ["phylum", "family", "genus"]
    assert clades(taxa, ranks=["phylum", "domain"])["rank"].unique().tolist() == ["domain", "phylum"]
    taxa.var = taxa.var[["domain"]]
    with pytest.raises(ValueError, match="two names at no rank"):
        clades(taxa)


def test_it_is_saved_drawn_and_described(taxa, tmp_path):
    expected, reopened = clades(taxa), saved(taxa, tmp_path)
    pd.testing.assert_frame_equal(ss.get.results(reopened).set_index("feature"), expected)
    assert "F2" in [text.get_text() for text in ss.pl.forest(reopened).get_yticklabels()]
    assert "tested clades of each rank" in ss.get.methods_text(reopened)


def test_it_needs_a_taxonomy_with_that_rank(taxa):
    with pytest.raises(ValueError, match="No feature is assigned at ranks='species'"):
        clades(taxa, ranks=["species"])
    taxa.var = taxa.var[[]]
    with pytest.raises(ValueError, match="no taxonomy"):
        clades(taxa)


@pytest.mark.filterwarnings("ignore::scsign.ScsignWarning")
def test_bacteroides_is_lower_in_arthritis(study):
    adata = study("scher_arthritis")
    genera, features = clades(adata, reference="control").query("rank == 'genus'"), run(adata, reference="control")
    assert genera.loc["Bacteroides", ["significant", "higher_in"]].tolist() == [True, "control"]
    assert genera.loc["Prevotella", "higher_in"] == "case"
    alone = genera.query("n_features == 1 and status == 'tested'").merge(features, on="lineage")
    assert len(alone) > 10
    np.testing.assert_allclose(alone["statistic_x"], alone["statistic_y"])
