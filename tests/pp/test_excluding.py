"""`exclude=` gives the table that never held those features."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from builders import assert_same, run, table_of
from stored_cases import saved

import scsign as ss
from scsign.pp import filter_features

ORGANELLES = ["Chloroplast", "Mitochondria"]
HIGH = {"reference": "ctrl", "groups": ["high"], "frame": "total"}
LINEAGES = [
    "k__Bacteria; p__Cyanobacteria; c__Chloroplast; o__Streptophyta; f__",
    "k__Bacteria; p__Proteobacteria; c__Alphaproteobacteria; o__Rickettsiales; f__mitochondria",
    "k__Bacteria; p__Actinobacteria; c__Actinobacteria; o__Chloroplastida; f__",
    "k__Bacteria; p__Actinobacteria; c__Coriobacteriia; o__; f__",
]
LEVELS = [[level[3:] or None for level in lineage.split("; ")] for lineage in LINEAGES]
IDS = list("aAcd")


@pytest.mark.parametrize(
    "var",
    [
        pd.DataFrame(index=LINEAGES),
        pd.DataFrame({"Taxon": LINEAGES}, IDS),
        pd.DataFrame({"silva": [";".join(f"{name}(100)" for name in own if name) for own in LEVELS]}, IDS),
        pd.DataFrame(LEVELS, IDS, ["Kingdom", "Phylum", "Class", "Order", "Family"]).astype("category"),
        pd.DataFrame([own.split("; ") for own in LINEAGES], IDS, [f"Rank{level}" for level in range(1, 6)]),
    ],
)
@pytest.mark.parametrize(
    ("exclude", "left"),
    [
        (ORGANELLES, [4, 8]),
        ("o__chloroplast", [2, 4, 8]),
        (["Actinobacteria"], [1, 2]),
        (["c__Actinobacteria"], [1, 2, 8]),
    ],
)
def test_whole_names_are_found_at_any_rank(var, exclude, left):
    kept = filter_features(ad.AnnData(np.array([[1, 2, 4, 8]]), var=var), exclude=exclude)
    assert (kept.X[0].tolist(), kept.obs["library_size"].tolist()) == (left, [sum(left)])


def test_ids_and_names_that_match_nothing():
    adata = table_of({"a": [1], "A": [2], "g__Blautia": [4], "d": [8]})
    with pytest.warns(ss.ScsignWarning, match="no feature has 'Chloroplast' as"):
        assert list(filter_features(adata, exclude=["A", "blautia", "Chloroplast"]).var_names) == ["a", "d"]
    with pytest.raises(ValueError, match="names them all"):
        filter_features(adata, exclude=adata.var_names)
    with pytest.raises(ValueError, match="takes names"):
        filter_features(adata, exclude=[True, False])


@pytest.fixture
def plants(small):
    """Of the chloroplasts t28 is common, and the last feature is rare but large where it is seen."""
    small.X[:, -1] = 4000 * (np.arange(72) % 9 == 0)
    small.var["order"] = np.where(small.var_names.isin(["t28", "t59"]), "Chloroplast", "Other")
    small.var["genus"] = small.var_names
    return small


def excluded(adata, **options):
    return filter_features(adata, exclude=["Chloroplast"], **{"min_prevalence": 0} | options)


def common(adata):
    return filter_features(adata, min_prevalence=0.5)


ORDERS = {
    "at once": lambda adata, _: excluded(adata, min_prevalence=0.5),
    "excluded first": lambda adata, _: common(excluded(adata)),
    "by id": lambda adata, _: filter_features(adata, exclude=["t28", "t59"], min_prevalence=0.5),
    "saved and reordered": lambda adata, folder: common(saved(excluded(adata[::-1]), folder))[::-1].copy(),
    "summed": lambda adata, _: common(excluded(ss.pp.aggregate_taxa(adata, "genus"))),
}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("depth", ["none", "scsign's", "own", "own beside proportions"])
def test_the_reads_leave_the_totals_in_any_order(plants, order, depth, tmp_path):
    counts, unmapped = plants.to_df().drop(columns=["t28", "t59"]), 500 * (depth == "own")
    if depth == "scsign's":
        ss.pp.library_size(plants)
    elif depth != "none":
        plants.obs["library_size"] = plants.X.sum(axis=1) + unmapped
    if depth.endswith("proportions"):
        plants.X = plants.X / plants.X.sum(axis=1, keepdims=True)
    kept = ORDERS[order](plants, tmp_path)
    sizes, counts = counts.sum(axis=1) + unmapped, counts.loc[:, (counts > 0).mean() >= 0.5]
    assert list(kept.var_names) == list(counts)
    np.testing.assert_allclose(kept.obs["library_size"], sizes)
    if not depth.endswith("proportions"):
        never = ad.AnnData(counts, obs=plants.obs[["group"]].assign(library_size=sizes))
        assert_same(run(kept, **HIGH), run(never, **HIGH), ["pvalue", "log2fc", "mean_share_group"])


def test_excluding_twice_subtracts_once(plants):
    once = excluded(plants)
    with pytest.warns(ss.ScsignWarning, match="drops nothing"):
        assert excluded(once).obs["library_size"].equals(once.obs["library_size"])


def test_reads_that_cannot_be_taken_out_are_not_left_in_silence(plants):
    ss.pp.library_size(plants)
    with pytest.warns(ss.ScsignWarning, match="can no longer be looked up"):
        excluded(plants[:, :-1])
    filtered = plants.copy()
    filtered.obs["library_size"] = plants.X.sum(axis=1) + 0.5
    filtered.layers["counts"], filtered.X = filtered.X.copy(), np.log1p(filtered.X)
    with pytest.raises(ValueError, match=r"must leave obs.*layer="):
        excluded(filtered)
    expected = plants.to_df().drop(columns=["t28", "t59"]).sum(axis=1) + 0.5
    np.testing.assert_array_equal(excluded(filtered, layer="counts").obs["library_size"], expected)
