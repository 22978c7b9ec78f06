"""The command's steps before a test give what the same steps give in Python."""

import html
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import scsign as ss
from scsign._cli import job
from scsign.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
OUT = Path("scsign-results")
QUICK = "--method moderated_test --frame total"
SUMMED = "cells.h5ad --layer counts --pseudobulk donor"


@pytest.fixture(autouse=True)
def cells(tmp_path, monkeypatch):
    """Six donors with 20 cells of two types in each condition, and 3 cells of a rare type."""
    monkeypatch.chdir(tmp_path)
    levels = {"donor": [f"d{i}" for i in range(6)], "condition": ["ctrl", "stim"], "type": ["B", "CD4 T"]}
    obs = pd.MultiIndex.from_product(levels.values(), names=levels).repeat(20).to_frame(index=False)
    obs.loc[:2, "type"] = "rare"
    number = obs["donor"].str[1].astype(int)
    obs = obs.assign(age=30 + 7 * number, dose=number // 2, quality=np.resize(["good"] * 4 + ["poor"], 480))
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.geomspace(0.03, 5, 40) * rng.lognormal(0, 0.4, (24, 40)).repeat(20, axis=0))
    cells = ad.AnnData(np.log1p(counts), obs.rename(index="c{}".format), layers={"counts": sparse.csr_matrix(counts)})
    cells.var_names = [f"g{i}" for i in range(40)]
    cells.write_h5ad("cells.h5ad")
    return cells


@pytest.fixture
def undrawn(monkeypatch):
    """Drawing takes most of a run's time."""
    monkeypatch.setattr(job, "render", lambda *_, **__: b"")
    monkeypatch.setattr(job, "_draw", lambda *_, **__: None)


@pytest.fixture
def mudata():
    return pytest.importorskip("mudata")


def run(line):
    assert main(line.split()) == 0
    return (OUT / "methods.txt").read_text("utf-8").splitlines()[0]


def assert_same_results(data, key="moderated_test"):
    expected, found = ss.get.results(data, key), pd.read_csv(OUT / "results.tsv", sep="\t")
    index = [name for name in ("modality", "contrast", "exposure", "feature") if name in found]
    assert len(found) == len(expected)
    expected, found = (table.astype(dict.fromkeys(index, str)).set_index(index) for table in (expected, found))
    np.testing.assert_allclose(found.loc[expected.index, ["pvalue", "estimate"]], expected[["pvalue", "estimate"]])


@pytest.mark.slow
def test_from_cells_to_a_report(cells, mudata, capsys, monkeypatch):
    monkeypatch.setattr(job, "_plots", lambda _: ["volcano"])
    steps = "--filter-expression --subset quality=good --cell-type type --exclude g39 absent"
    methods = run(f"{SUMMED} {steps} --groupby condition --subject donor {QUICK}")
    warned = capsys.readouterr().err.splitlines()

    good = cells[cells.obs["quality"] == "good", :39].copy()
    with pytest.warns(ss.ScsignWarning, match="Left out"):
        bulk = ss.pp.pseudobulk(good, "donor", cell_type="type", groupby="condition", layer="counts")
    bulk = ss.pp.filter_features(bulk, groupby="condition")
    ss.tl.moderated_test(bulk, "condition", subject="donor", frame="total")
    assert_same_results(bulk)
    assert list(mudata.read_h5mu(OUT / "results.h5mu").mod) == ["B", "CD4 T"]
    assert {file.name for file in OUT.glob("*.png")} == {"volcano_B.png", "volcano_CD4_T.png"}

    facts = [
        "(1 of 40)",
        "Only the cells with quality=good",
        "384 cells were summed by donor, condition and type",
        "1 sum was left out, among them all those of rare",
        "24 pseudobulk samples of 2 cell types, which held 381 cells",
        "F1000Research 5:1438",
        f"kept {bulk['B'].n_vars} of 39 genes in B and {bulk['CD4 T'].n_vars} of 39 genes in CD4 T.",
    ]
    assert sorted(facts, key=methods.index) == facts
    page = html.unescape((OUT / "report.html").read_text("utf-8"))
    assert methods in page
    for words in "no feature has 'absent'", "Left out 1 of 25 sums", "Left out 'rare'":
        assert words in page
        assert words in str(warned)


@pytest.mark.usefixtures("undrawn")
class TestSameAsPython:
    def test_exclusion_precedes_aggregation_and_spares_rare_features(self):
        taxa = ss.datasets.example()
        taxa.X = np.asarray(taxa.to_df()) * np.where(np.arange(60) == 59, np.arange(72)[:, None] == 0, 1)
        taxa.X[0, 59] = 5
        taxa.var = taxa.var.assign(family=[f"F{i // 3}" for i in range(60)], genus=[f"G{i}" for i in range(60)])
        taxa.write_h5ad("taxa.h5ad")
        methods = run(f"--groupby sex --no-community {QUICK} --aggregate family --exclude G0 G4 taxa.h5ad")
        families = ss.pp.aggregate_taxa(taxa[:, ~taxa.var["genus"].isin(["G0", "G4"])].copy(), "family")
        ss.tl.moderated_test(families, "sex", frame="total")
        assert_same_results(families)
        assert "(2 of 60)" in methods
        assert methods.endswith("The 58 features were summed to 20 taxa by family.")

    @pytest.mark.parametrize(
        ("words", "groupby", "rule"),
        [
            ("age", "age", {"min_count": 10}),
            ("dose", "dose", {"groupby": "dose"}),
            ("condition dose", ["condition", "dose"], {"groupby": "dose"}),
        ],
    )
    def test_the_groups_of_the_filter(self, cells, words, groupby, rule):
        bulk = ss.pp.pseudobulk(cells, ["donor", "condition"], layer="counts")
        bulk.obs.loc[bulk.obs_names[0], "age"] = 29
        bulk.layers["counts"], bulk.X = bulk.X, np.log1p(bulk.X)
        bulk.write_h5ad("bulk.h5ad")
        run(f"bulk.h5ad --layer counts --filter-expression --groupby {words} {QUICK} --subject")
        bulk = ss.pp.filter_features(bulk, layer="counts", **rule)
        ss.tl.moderated_test(bulk, groupby, layer="counts", frame="total", subject=[])
        assert_same_results(bulk)

    @pytest.mark.usefixtures("mudata")
    @pytest.mark.parametrize("row", ["donor", "cell"])
    def test_a_number_from_metadata_in_one_cell_type(self, cells, row):
        sheet = cells.obs[["donor", "age"]].rename(columns={"age": "years"})
        (sheet.drop_duplicates().set_index("donor")[::-1] if row == "donor" else sheet).to_csv("sheet.csv")
        run(f"{SUMMED} --metadata sheet.csv --cell-type type --min-cells 3 --mod B --groupby years {QUICK}")
        cells.obs["years"] = cells.obs["age"]
        bulk = ss.pp.pseudobulk(cells, "donor", cell_type="type", layer="counts", min_cells=3)
        ss.tl.moderated_test(bulk, "years", mod="B", frame="total")
        assert_same_results(bulk)

    @pytest.mark.filterwarnings("ignore:Observation names are not unique")
    def test_subset_tells_cells_with_one_barcode_apart(self, cells):
        cells.obs_names = [f"c{i % 7}" for i in range(480)]
        cells.write_h5ad("cells.h5ad")
        run(f"{SUMMED} --subset type=B --groupby age {QUICK}")
        assert ad.read_h5ad(OUT / "results.h5ad").obs["n_cells"].tolist() == [37, 40, 40, 40, 40, 40]

    def test_cells_in_an_h5mu(self, cells, mudata):
        rna = ad.AnnData(cells.layers["counts"], cells.obs[[]], cells.var)
        both = mudata.MuData({"rna": rna, "other": ad.AnnData(np.ones((480, 1)), cells.obs[[]])})
        both.obs = cells.obs
        both.write_h5mu("cells.h5mu")
        run(f"cells.h5mu --mod rna --pseudobulk donor --groupby condition --subject donor {QUICK}")
        bulk = ss.pp.pseudobulk(cells, "donor", groupby="condition", layer="counts")
        ss.tl.moderated_test(bulk, "condition", subject="donor", frame="total")
        assert_same_results(bulk)
        assert (OUT / "results.h5ad").exists()

    def test_an_h5mu_of_one_modality_is_filtered(self, cells, mudata):
        bulk = ss.pp.pseudobulk(cells, "donor", groupby="condition", layer="counts")
        mudata.MuData({"rna": bulk.copy()}).write_h5mu("bulk.h5mu")
        run(f"bulk.h5mu --filter-expression --subset dose!=0 --groupby condition --subject donor {QUICK}")
        bulk = ss.pp.filter_features(bulk[bulk.obs["dose"] != 0].copy(), groupby="condition")
        ss.tl.moderated_test(bulk, "condition", subject="donor", frame="total")
        assert_same_results(bulk)

    def test_a_screen_leaves_its_exposures_whole(self, cells, mudata):
        table = pd.DataFrame(
            {"x": [-0.1, 0.5, -0.2, 0.9, 0.4, 0.7], "y": [3.5, 1, 4, 2, 6, 5]}, cells.obs["donor"].unique()
        )
        table.to_csv("exposures.csv")
        run(f"{SUMMED} --filter-expression --method screen --frame total --exposure-table exposures.csv")
        bulk = ss.pp.filter_features(ss.pp.pseudobulk(cells, "donor", layer="counts"), min_count=10)
        bulk.obs = bulk.obs.join(table)
        with pytest.warns(ss.ScsignWarning, match="few samples"):
            ss.tl.screen(bulk, ["x", "y"], frame="total")
        assert_same_results(bulk, "screen")
        assert mudata.read_h5mu(OUT / "results.h5mu")["exposures"].n_vars == 2


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("cells.h5ad --cell-type type", 2, "--cell-type needs --pseudobulk"),
        ("cells.h5ad --min-cells 0", 2, "--min-cells needs --pseudobulk"),
        ("--pseudobulk donor cells.h5ad", 1, "Name the raw counts with --layer (there are 'counts')"),
        ("cells.h5ad --pseudobulk donr", 1, "--pseudobulk: 'donr' is not a column"),
        (f"{SUMMED} --min-cells 99", 1, "No sum has --min-cells 99"),
        (f"{SUMMED} --covariates quality", 1, "--pseudobulk donor condition quality."),
        (f"{SUMMED} --mod B", 1, "a type of --cell-type"),
    ],
)
def test_refusals_name_the_option(line, status, words, capsys):
    assert main(f"{line} --groupby condition".split()) == status
    assert words in capsys.readouterr().err
    assert not OUT.exists()


def test_cells_as_replicates_are_sent_to_pseudobulk(cells, capsys):
    cells.obs["mouse"] = np.arange(480) // 20
    cells.obs[["mouse", "condition"]].pipe(lambda obs: ad.AnnData(cells.layers["counts"], obs)).write_h5ad("mice.h5ad")
    assert main(f"mice.h5ad --groupby condition {QUICK}".split()) == 1
    assert "first sum them with --pseudobulk mouse" in capsys.readouterr().err


@pytest.mark.usefixtures("mudata")
def test_a_file_with_the_name_of_a_cell_types_plot_stops_the_run_before_the_test(monkeypatch, capsys):
    monkeypatch.delattr(ss.tl, "sign_test")
    OUT.mkdir()
    (OUT / "volcano_CD4_T.png").write_text("mine")
    assert main(f"{SUMMED} --cell-type type --groupby condition".split()) == 1
    assert "already holds 'volcano_CD4_T.png'" in capsys.readouterr().err
