"""From cells to a test: splitting, composition, and the guards against counting a donor twice."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from builders import assert_same, community, run, table_of

import scsign as ss
from scsign.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:Writing zarr")


@pytest.fixture
def cells():
    """12 donors in two arms, each at two visits, with 10 cells of each of 3 types."""
    donor, visit, kind, _ = np.indices((12, 2, 3, 10)).reshape(4, -1)
    rng = np.random.default_rng(0)
    return table_of(
        community(rng, len(donor), 40, 300),
        donor=[f"d{i}" for i in donor],
        arm=np.where(donor < 6, "placebo", "treated"),
        visit=np.array(["before", "later"])[visit],
        type=np.array(["B", "NK", "T"])[kind],
        n_genes=rng.integers(500, 3000, len(donor)),
    )


def composition(cells, sample, **options):
    return ss.pp.composition(cells, sample, "type", **options)


both = pytest.mark.parametrize("make", [ss.pp.pseudobulk, composition])


def reloaded(adata, path):
    kind = path.suffix[1:]
    getattr(adata, f"write_{kind}")(path)
    return ad.experimental.read_lazy(path) if path.stem == "lazy" else getattr(ad, f"read_{kind}")(path)


@both
def test_groupby_splits_only_where_it_varies(cells, make):
    split = make(cells, "donor", groupby="visit")
    assert split.to_df().equals(make(cells, ["donor", "visit"]).to_df())
    assert split.obs.loc["d7_later"].tolist() == ["d7", "treated", "later", 30]
    assert make(cells, "donor", groupby="arm").to_df().equals(make(cells, "donor").to_df())
    with pytest.raises(KeyError, match=r"'n_genes'.*describes cells"):
        make(cells, "donor", groupby="n_genes")


@both
def test_cells_without_a_group_split_nothing(cells, make):
    cells.obs.loc["s0", "arm"] = None
    with pytest.warns(ss.ScsignWarning, match="Left out 1 of 720 cells"):
        assert make(cells, "donor", groupby="arm").obs.loc["d0", "n_cells"] == 59


@pytest.mark.parametrize("file", ["x.h5ad", "x.zarr", "lazy.zarr"])
def test_split_donors_are_paired(cells, file, tmp_path):
    bulk = reloaded(ss.pp.pseudobulk(cells, "donor", groupby="visit"), tmp_path / file)
    with pytest.warns(ss.ScsignWarning, match=r"paired.*subject='donor'"):
        run(bulk, "visit")
    assert run(bulk, "visit", subject="donor")["n_group"].eq(12).all()


def test_pairing_is_not_asked_for_where_it_is_met(cells):
    bulk = ss.pp.pseudobulk(cells, "donor", groupby="visit")
    assert run(bulk, "visit", covariates=["donor"])["n_group"].eq(12).all()
    assert run(bulk[bulk.obs["visit"] == "later"].copy(), "arm")["n_group"].eq(6).all()


@both
@pytest.mark.parametrize("file", ["x.h5ad", "x.zarr", "lazy.h5ad"])
def test_a_column_that_was_pooled_is_explained(cells, make, file, tmp_path):
    bulk = reloaded(make(cells, "donor"), tmp_path / file)
    with pytest.raises(KeyError, match=r"'visit' varied.*groupby='visit'"):
        run(bulk, "visit")
    for options in {"covariates": ["arm * visit"]}, {"subject": "visit"}, {"interaction": "visit"}:
        with pytest.raises(KeyError, match=r"'visit' varied.*sample=\['donor', 'visit'\]"):
            run(bulk, "arm", **options)
    with pytest.raises(KeyError, match="not a column"):
        run(bulk, "sex")


def test_an_older_record_still_works(cells):
    bulk = ss.pp.pseudobulk(cells, "donor")
    expected = run(bulk.copy(), "arm")
    del bulk.uns["pseudobulk"]["varying"], bulk.uns["pseudobulk"]["split_by"]
    assert run(bulk, "arm").equals(expected)
    with pytest.raises(KeyError, match="not a column"):
        run(bulk, "visit")


def test_rows_of_several_cell_types_need_their_subject(cells):
    bulk = ss.pp.pseudobulk(cells, "donor", cell_type="type", split=False)
    for options in {}, {"covariates": ["type"]}, {"subject": "type"}:
        with pytest.raises(ValueError, match=r"not independent.*subject='donor'"):
            run(bulk, "arm", **options)
    assert "sign_test" not in bulk.uns
    assert run(bulk, "arm", subject="donor", covariates=["type"])["n_group"].eq(18).all()
    assert run(bulk, "type", reference="B", subject="donor")["n_group"].eq(12).all()
    assert run(bulk[bulk.obs["type"] == "T"].copy(), "arm")["n_group"].eq(6).all()


@pytest.mark.parametrize("sample", [["donor", "type"], ["type", "donor"]])
def test_a_cell_type_among_the_sample_columns_gets_a_warning(cells, sample):
    bulk = ss.pp.pseudobulk(cells, sample)
    with pytest.warns(ss.ScsignWarning, match="subject='donor'"):
        run(bulk, "arm")
    assert run(bulk, "arm", subject="donor")["n_group"].eq(18).all()
    assert run(bulk[bulk.obs["type"] == "T"].copy(), "arm")["n_group"].eq(6).all()


@pytest.mark.slow
def test_the_null_check_and_the_command_take_every_cell_type(cells, tmp_path):
    pytest.importorskip("mudata")
    bulk = ss.pp.pseudobulk(cells, "donor", cell_type="type", groupby="visit")
    bulk.write(tmp_path / "bulk.h5mu")
    ss.tl.moderated_test(bulk, "visit", subject="donor")
    ss.tl.null_check(bulk, "moderated_test", n_permutations=2)
    assert all("null_check" in own.uns["moderated_test"] for own in bulk.mod.values())
    options = ["--groupby", "visit", "--subject", "donor", "--method", "moderated_test", "--out"]
    assert main([str(tmp_path / "bulk.h5mu"), *options, str(tmp_path / "out")]) == 0
    assert set(pd.read_csv(tmp_path / "out" / "results.tsv", sep="\t")["modality"]) == set(bulk.mod)


def test_one_call_tests_every_cell_type(cells, tmp_path):
    mudata = pytest.importorskip("mudata")
    ss.pp.pseudobulk(cells, "donor", cell_type="type").write(tmp_path / "x.h5mu")
    bulk = mudata.read_h5mu(tmp_path / "x.h5mu")
    with pytest.raises(KeyError, match="'visit' varied"):
        run(bulk, "visit")
    bulk.obs["shared"] = bulk["B"].obs["arm"]
    filtered = ss.pp.filter_features(bulk, groupby="shared", min_count=30)
    table = run(filtered, "shared")
    for name, own in bulk.mod.items():
        alone = run(ss.pp.filter_features(own, groupby="arm", min_count=30), "arm")
        assert len(alone) < own.n_vars
        assert table.loc[table["modality"] == name, "pvalue"].equals(alone["pvalue"])
    assert list(ss.pp.filter_features(bulk, mod=["T"]).mod) == ["T"]
    with pytest.raises(ValueError, match="Pick one of the modalities"):
        run(mudata.MuData({"rna": bulk["T"], "protein": bulk["T"].copy()}), "arm")


@pytest.mark.parametrize("method", ["sign_test", "moderated_test"])
@pytest.mark.filterwarnings("ignore:.*too small for a rank test")
@pytest.mark.slow
def test_cell_types_that_are_summed_already(study, method):
    summed = study("kuppe_pseudobulk")[:, :2000]
    bulk = ss.pp.pseudobulk(summed, "donor_id", cell_type="cell_type", min_cells=1)
    table = run(bulk, "patient_group", subject="patient", method=method)
    alone = run(summed[summed.obs["cell_type"] == "Fib"].copy(), "patient_group", subject="patient", method=method)
    assert table["modality"].unique().tolist() == ["CM", "Endo", "Fib"]
    assert_same(table[table["modality"] == "Fib"], alone)


def test_composition_counts_cells_and_reads_no_values(cells, tmp_path):
    cells = cells[np.random.default_rng(0).random(720) < 0.1].copy()
    cells.obs["type"] = pd.Categorical(cells.obs["type"], ["T", "unseen", "NK", "B"])
    expected = pd.crosstab(cells.obs["donor"], cells.obs["type"])
    cells.X = np.full(cells.shape, np.nan)
    for data in ad.AnnData(obs=cells.obs), reloaded(cells, tmp_path / "lazy.zarr"):
        counts = composition(data, "donor")
        assert counts.var_names.tolist() == ["T", "NK", "B"]
        assert counts.to_df().to_dict() == expected.to_dict()
        assert counts.obs["n_cells"].to_dict() == expected.sum(axis=1).to_dict()


def test_from_cells_to_the_cell_types_that_infections_raise(study):
    counts = study("haber_cell_types")
    mouse, kind = np.divmod(np.repeat(np.arange(counts.X.size), counts.X.ravel()), counts.n_vars)
    obs = counts.obs.iloc[mouse].assign(type=counts.var_names[kind]).reset_index(names="mouse").rename(index=str)
    types = ss.pp.composition(ad.AnnData(obs=obs), "mouse", "type")
    largest = run(types, "condition", reference="Control", method="moderated_test").groupby("group")["log2fc"].idxmax()
    assert (largest["Salm"], largest["H.poly.Day10"]) == ("Enterocyte", "Tuft")


def test_a_cell_type_that_expands_is_found():
    rng = np.random.default_rng(0)
    means = np.geomspace(400, 40, 10) * rng.lognormal(0, 0.2, (20, 10))
    means[10:, 3] *= 4
    donor, kind = np.divmod(np.repeat(np.arange(200), rng.poisson(means).ravel()), 10)
    obs = pd.DataFrame({"donor": donor, "type": kind, "group": donor // 10}).rename(index=str)
    table = run(composition(ad.AnnData(obs=obs), "donor"))
    assert table.index[table["significant"]].tolist() == ["3"]
    assert table.loc["3", "log2fc_low"] < 2 < table.loc["3", "log2fc_high"]


def test_the_sample_column_with_the_most_labels_is_the_subject(cells):
    bulk = ss.pp.pseudobulk(cells, ["type", "donor"], groupby="visit")
    with pytest.warns(ss.ScsignWarning, match="subject='donor'"):
        run(bulk, "visit", method="moderated_test")


@pytest.mark.filterwarnings("ignore:.*There are too few samples", "ignore:Left out")
@pytest.mark.parametrize("left", [0, 1])
def test_a_cell_type_that_a_group_lacks_is_tested_between_the_others(cells, left, tmp_path):
    mudata = pytest.importorskip("mudata")
    donor = cells.obs["donor"].str[1:].astype(int)
    cells.obs["dx"] = np.array(["ctrl", "mild", "severe"])[donor // 4]
    lacking = cells.obs["type"].map({"B": "severe", "NK": "ctrl"}) == cells.obs["dx"]
    bulk = ss.pp.pseudobulk(cells[~lacking | (donor % 4 < left)], "donor", cell_type="type", groupby="dx")
    ss.tl.moderated_test(bulk, "dx", reference="ctrl")
    bulk.write(tmp_path / "bulk.h5mu")
    table = ss.get.results(mudata.read_h5mu(tmp_path / "bulk.h5mu"), "moderated_test")
    assert len(table) == 3 * 2 * 40
    untested = table[table["status"] == "too few samples"]
    assert untested.value_counts(["modality", "group"]).to_dict() == dict.fromkeys(
        [("B", "severe"), ("NK", "mild"), ("NK", "severe")], 40
    )
    alone = run(bulk["B"].copy(), "dx", reference="ctrl", groups=["mild"], method="moderated_test")
    assert_same(table.query("modality == 'B' and group == 'mild'").set_index("feature"), alone)
    pairs = run(bulk, "dx", pairwise=True, method="moderated_test").query("modality == 'NK' and status == 'tested'")
    assert set(pairs["contrast"]) == {"severe vs mild"}
    options = ["--groupby", "dx", "--reference", "ctrl", "--method", "moderated_test", "--out"]
    assert main([str(tmp_path / "bulk.h5mu"), *options, str(tmp_path / "out")]) == 0
    assert len(pd.read_csv(tmp_path / "out" / "results.tsv", sep="\t")) == len(table)


@both
def test_blank_labels_and_a_column_of_lists(cells, make):
    cells.obs["chains"] = [["a", "b"]] * cells.n_obs
    cells.obs.loc[cells.obs["donor"] == "d0", "donor"] = ""
    with pytest.warns(ss.ScsignWarning, match="Left out 60 of 720 cells"):
        assert make(cells, "donor").n_obs == 11
