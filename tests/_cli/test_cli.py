import html
import inspect
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import scsign as ss
from scsign._cli.arguments import READER, SHARED
from scsign._many import ANALYSES
from scsign.cli import main
from scsign.datasets._example import FOLDER

ALWAYS = {"report.html", "results.tsv", "results.h5ad", "methods.txt", "volcano.png", "forest.png"}
FILES = [str(FOLDER / "counts.csv"), "--metadata", str(FOLDER / "obs.csv")]
QUICK = ["--example", "--groups", "high", "--frame", "total"]
OUT = Path("scsign-results")


@pytest.fixture(autouse=True)
def _in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def blank_plots(monkeypatch):
    """Rendering is most of a run's time, and tests of the folder do not need it."""
    monkeypatch.setattr(Figure, "savefig", lambda self, file, **_: Path(file).write_bytes(b"plot"))


def contents():
    return {str(path): path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def names(folder=OUT):
    return {path.name for path in Path(folder).glob("[!.]*")}


@pytest.mark.slow
def test_example_is_the_main_job(capsys):
    assert main(["--example", "--out", "a/b"]) == 0
    adata = ss.datasets.example()
    ss.tl.sign_test(adata, "group", reference="ctrl", covariates=["age", "sex"])
    expected = ss.get.results(adata).set_index(["group", "feature"])
    table = pd.read_csv("a/b/results.tsv", sep="\t").set_index(["group", "feature"])
    np.testing.assert_allclose(table["pvalue"], expected.loc[table.index, "pvalue"])
    high = table.loc["high"]
    assert high["significant"].is_monotonic_decreasing
    assert high.query("significant")[["log2fc_low", "log2fc_high"]].abs().min(axis=1).is_monotonic_decreasing
    assert high.query("~significant")["pvalue"].is_monotonic_increasing
    assert names("a/b") == ALWAYS | {"reference_frame.png"}
    assert Path("a/b/volcano.png").read_bytes().startswith(b"\x89PNG")
    assert Path("a/b/methods.txt").read_text().strip() == ss.get.methods_text(ad.read_h5ad("a/b/results.h5ad"))
    out, err = capsys.readouterr()
    assert f"high vs ctrl: {expected.loc['high', 'significant'].sum()} of 60 features" in out
    assert out.splitlines()[-1].endswith(str(Path("a/b/report.html")))
    assert "scsign --example --out a/b" in Path("a/b/report.html").read_text("utf-8")
    assert err == ""


@pytest.mark.usefixtures("blank_plots")
@pytest.mark.slow
def test_reruns_replace_their_own_files_and_no_others():
    OUT.mkdir()
    (OUT / "notes.txt").write_text("mine")
    for method, plots in [("aldex2", {"ma.png", "effect.png"}), ("ancom", set()), ("ancombc", set())]:
        assert main(["--example", "--groups", "high", "--method", method, "--alpha", "0.2"]) == 0
        assert names() == ALWAYS | plots | {"notes.txt"}
        assert ad.read_h5ad(OUT / "results.h5ad").uns[method]["params"]["alpha"] == 0.2
    assert (OUT / "notes.txt").read_text() == "mine"


@pytest.mark.usefixtures("blank_plots")
def test_own_edited_and_input_files_are_never_replaced(capsys):
    def assert_refused(arguments, name):
        before = contents()
        assert main(arguments) == 1
        assert contents() == before
        assert name in capsys.readouterr().err

    Path("results.tsv").write_text("mine")
    assert_refused([*QUICK, "--out", "."], "results.tsv")
    assert_refused([*QUICK, "--out", "results.tsv"], "not a folder")
    assert main(QUICK) == 0
    assert_refused([str(OUT / "results.h5ad"), "--groupby", "sex"], "results.h5ad")
    (OUT / "methods.txt").write_text("edited")
    assert_refused(QUICK, "methods.txt")


@pytest.mark.usefixtures("blank_plots")
@pytest.mark.parametrize(("error", "status"), [(KeyboardInterrupt(), 130), (OSError(28, "No space left"), 1)])
@pytest.mark.slow
def test_a_failed_run_leaves_everything_as_it_was(error, status, monkeypatch, capsys):
    def fail(*_, **__):
        raise error

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_text", fail)
        assert main(QUICK) == status
    assert contents() == {}

    assert main(QUICK) == 0
    before, replace = contents(), os.replace
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", lambda old, new: (fail if new == OUT / "results.tsv" else replace)(old, new))
        assert main([*QUICK, "--sign", "s"]) == status
    assert contents() == before
    assert [line[:14] for line in capsys.readouterr().err.splitlines()] == ["scsign: error:"] * 2


@pytest.mark.usefixtures("blank_plots")
@pytest.mark.slow
def test_users_files_with_taxonomy_formulas_and_a_warning(capsys):
    adata = ss.datasets.example()
    adata.to_df().T.to_csv("table.tsv", sep="\t")
    adata.obs.assign(group=adata.obs["group"].cat.rename_categories({"high": "@high"})).iloc[1:].to_csv("samples.csv")
    genera = ["=1+1", "+cmd", *(f"G{index}" for index in range(28))]
    pd.DataFrame({"family": "F", "genus": np.repeat(genera, 2)}, index=adata.var_names).to_csv("taxa.csv")
    reading = "table.tsv --metadata samples.csv --taxonomy taxa.csv --samples-in columns --aggregate genus"
    assert main(f"{reading} --groupby group --reference ctrl --groups @high --null-check 2".split()) == 0
    table = pd.read_csv(OUT / "results.tsv", sep="\t")
    assert set(table["feature"]) == set(table["genus"]) == {"'=1+1", "'+cmd", *genera[2:]}
    assert set(table["group"]) == {"'@high"}
    assert table["estimate"].min() < 0
    assert "=1+1" in ad.read_h5ad(OUT / "results.h5ad").var_names
    assert "null_check.png" in names()
    lines = capsys.readouterr().err.splitlines()
    assert all(line.startswith("scsign: warning: ") for line in lines)
    assert "s00" in lines[0]
    page = html.unescape((OUT / "report.html").read_text("utf-8"))
    assert all(line.removeprefix("scsign: warning: ") in page for line in lines)


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ([], 2, "Name a table"),
        (FILES, 2, "--groupby"),
        (
            ["--example", "--method", "ancom", "--sign", "s"],
            2,
            "Only --method sign_test or meta_analysis or screen takes --sign",
        ),
        (["--example", "--alpha", "x"], 2, "--alpha"),
        (["missing.csv", "--groupby", "group"], 1, "'missing.csv' does not exist"),
        ([*FILES, "--groupby", "group"], 1, "as in --reference ctrl"),
        ([*FILES, "--groupby", "grop"], 1, "error: --groupby: 'grop' is not a column"),
        (["--example", "--rank", "genus"], 1, "Sum other tables with --aggregate"),
    ],
)
def test_errors_are_one_line(arguments, status, words, capsys):
    assert main(arguments) == status
    out, err = capsys.readouterr()
    assert words in err
    assert (out, err.count("\n"), contents()) == ("", 1, {})


def test_messages_name_options_for_their_reader_and_spare_the_users_names(capsys):
    adata = ss.datasets.example()
    adata.obs["group"] = adata.obs["group"].cat.rename_categories({"ctrl": "a rank=3"})
    adata.write_h5ad("study.h5ad")
    assert main(["study.h5ad", "--groupby", "group"]) == 1
    assert (
        "levels 'a rank=3', 'low', 'high'. Name the baseline, as in --reference 'a rank=3'." in capsys.readouterr().err
    )
    with pytest.raises(ValueError, match="as in reference='a rank=3'"):
        ss.tl.sign_test(adata, "group")


@pytest.mark.usefixtures("blank_plots")
@pytest.mark.slow
def test_each_method_has_its_own_options():
    assert (
        main(
            ["--example", "--groups", "high", "--method", "aldex2", "--n-instances", "4", "--denominator", "t00", "t01"]
        )
        == 0
    )
    params = ad.read_h5ad(OUT / "results.h5ad").uns["aldex2"]["params"]
    assert (params["n_instances"], list(params["denominator"])) == (4, ["t00", "t01"])
    assert main(["--example", "--groups", "high", "--method", "ancombc", "--no-conserve"]) == 0
    assert not ad.read_h5ad(OUT / "results.h5ad").uns["ancombc"]["params"]["conserve"]


def test_python_m():
    done = subprocess.run([sys.executable, "-m", "scsign", "--nope"], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (2, "scsign: error: unrecognized arguments: --nope. See scsign --help.\n")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--aggregate genus", "The table holds no taxonomy. Pass --taxonomy.\n"),
        ("--taxonomy taxa.csv --aggregate genera", "--aggregate 'genera' is not known"),
        ("--rank genera", "--rank genera is not known"),
        ("--taxonomy taxa.csv --aggregate species", "No feature is assigned at --aggregate 'species'"),
        ("--covariates age", "Make that missing in the metadata, which"),
        ("--covariates library_size", "error: The column 'library_size' is not a positive number"),
    ],
)
def test_advice_needs_no_python(arguments, words, capsys):
    adata = ss.datasets.example()
    depth = {"library_size": -np.arange(72)} if "library_size" in arguments else {}
    adata.obs.assign(age=["unknown", *adata.obs["age"][1:]], **depth).to_csv("samples.csv")
    adata.var.assign(genus="Dorea").to_csv("taxa.csv")
    assert main([FILES[0], *f"--metadata samples.csv --groupby sex {arguments}".split()]) == 1
    assert words in capsys.readouterr().err


@pytest.mark.usefixtures("blank_plots")
@pytest.mark.parametrize(
    ("options", "arguments", "plots"),
    [
        (
            "--groupby group --contrasts high low --contrasts both low=0.5 high=0.5 ctrl=-1 --min-log2fc 0.5",
            {"groupby": "group", "min_log2fc": 0.5}
            | {"contrasts": {"high vs low": {"high": 1, "low": -1}, "both": {"low": 0.5, "high": 0.5, "ctrl": -1}}},
            set(),
        ),
        (
            "--groupby group age --reference group=ctrl",
            {"groupby": ["group", "age"], "reference": {"group": "ctrl"}},
            {"heatmap.png"},
        ),
    ],
)
@pytest.mark.slow
def test_contrasts_and_several_columns(options, arguments, plots):
    assert main([*FILES, "--method", "moderated_test", "--frame", "total", *options.split()]) == 0
    adata = ss.datasets.example()
    ss.tl.moderated_test(adata, frame="total", **arguments)
    expected = ss.get.results(adata).set_index(["contrast", "feature"])
    table = pd.read_csv(OUT / "results.tsv", sep="\t").set_index(["contrast", "feature"])
    np.testing.assert_allclose(table.loc[expected.index, "pvalue"], expected["pvalue"])
    assert names() == ALWAYS | {"ma.png"} | plots


@pytest.mark.parametrize("words", ["low ctrl high ctrl", "low high ctrl", "low=1 high=1 ctrl=-1", "low"])
def test_words_that_are_not_one_contrast_are_refused(words, capsys):
    assert main([*FILES, "--groupby", "group", "--contrasts", *words.split()]) != 0
    assert "Repeat it for each contrast" in capsys.readouterr().err
    assert not OUT.exists()


@pytest.mark.usefixtures("blank_plots")
class TestManyTests:
    @pytest.fixture
    def adata(self):
        adata = ss.datasets.example()
        adata.obs["study"] = ["A", "B", "=C"] * 24
        adata.obs.to_csv("obs.csv")
        return adata

    @pytest.mark.slow
    def test_a_meta_analysis(self, adata, capsys):
        design = ["--groupby", "group", "--reference", "ctrl", "--groups", "high", "--null-check", "2"]
        assert main([FILES[0], "--metadata", "obs.csv", "--method", "meta_analysis", "--cohort", "study", *design]) == 0
        assert names() == ALWAYS | {"cohorts.tsv", "cohorts.png", "heatmap.png", "null_check.png"}
        ss.tl.meta_analysis(adata, "group", cohort="study", reference="ctrl", groups=["high"])
        table = pd.read_csv(OUT / "results.tsv", sep="\t", index_col="feature").loc[adata.var_names]
        np.testing.assert_allclose(table["pvalue"], ss.get.results(adata, "meta_analysis")["pvalue"])
        sizes = pd.read_csv(OUT / "cohorts.tsv", sep="\t")["cohort"].value_counts()
        assert sizes.to_dict() == {"A": 60, "B": 60, "'=C": 60}
        assert "48 samples from 3 cohorts" in capsys.readouterr().out

    def test_a_screen_of_columns(self, adata, capsys):
        assert main([*FILES, "--method", "screen", "--exposures", "age", "sex", "--null-check", "2", "--rng", "1"]) == 0
        assert names() == ALWAYS | {"heatmap.png", "null_check.png"}
        ss.tl.screen(adata, ["age", "sex"])
        table = pd.read_csv(OUT / "results.tsv", sep="\t")
        np.testing.assert_allclose(table["qvalue"], ss.get.results(adata, "screen")["qvalue"].sort_values())
        assert "of 120 pairs with 2 exposures" in capsys.readouterr().out

    @pytest.mark.filterwarnings("ignore::FutureWarning")
    @pytest.mark.parametrize("turned", [False, True])
    @pytest.mark.slow
    def test_a_screen_of_a_second_table_and_then_of_its_h5mu(self, adata, turned):
        pytest.importorskip("mudata")
        table = pd.DataFrame(np.random.default_rng(0).normal(size=(72, 3)), adata.obs_names, ["x", "y", "z"])
        adata.obs = adata.obs.join(table)
        (table.T if turned else table.iloc[::-1]).to_csv("metabolites.csv")
        assert main([*FILES, "--method", "screen", "--exposure-table", "metabolites.csv", "--covariates", "age"]) == 0
        again = [str(OUT / "results.h5mu"), "--method", "screen", "--exposures", "exposures", "--covariates", "age"]
        assert main([*again, "--out", "again"]) == 0
        ss.tl.screen(adata, ["x", "y", "z"], covariates=["age"])
        for folder in (OUT, Path("again")):
            found = pd.read_csv(folder / "results.tsv", sep="\t")["pvalue"]
            np.testing.assert_allclose(found, ss.get.results(adata, "screen")["pvalue"].sort_values())

    @pytest.mark.parametrize(
        ("words", "message"),
        [
            (["--method", "meta_analysis"], "with --cohort"),
            (["--cohort", "sex"], "Only --method meta_analysis takes --cohort"),
            (["--method", "screen"], "either --exposures or --exposure-table"),
            (["--method", "screen", "--exposures", "age", "--groupby", "sex"], "does not take --groupby"),
            (["--exposure-table", "a.csv"], "Only --method screen"),
        ],
    )
    def test_misuse(self, words, message, capsys):
        assert main(["--example", *words]) == 2
        assert message in capsys.readouterr().err


@pytest.mark.usefixtures("blank_plots")
@pytest.mark.parametrize(
    ("conditions", "query"),
    [
        (["sex=f"], "sex == 'f'"),
        (["group=ctrl,low"], "group != 'high'"),
        (["group=ctrl", "group=low", "--subset", "sex!=f"], "group != 'high' and sex != 'f'"),
    ],
)
@pytest.mark.slow
def test_subset(conditions, query):
    arguments = ["--groupby", "group", "--groups", "low", "--reference", "ctrl", "--frame", "total"]
    assert main([*FILES, *arguments, "--subset", *conditions]) == 0
    adata = ss.datasets.example()
    adata = adata[adata.obs.query(query).index].copy()
    ss.tl.sign_test(adata, "group", groups=["low"], reference="ctrl", frame="total")
    saved = ad.read_h5ad(OUT / "results.h5ad")
    assert saved.obs_names.tolist() == adata.obs_names.tolist()
    np.testing.assert_allclose(ss.get.results(saved)["pvalue"], ss.get.results(adata)["pvalue"])
    assert f"Only the samples with {conditions[0]}" in (OUT / "methods.txt").read_text()


@pytest.mark.parametrize(
    ("conditions", "status", "words"),
    [(["sex"], 2, "COLUMN=LEVEL"), (["sex=X"], 1, "no level 'X'"), (["sex=f", "sex!=f"], 1, "no sample has")],
)
def test_bad_subsets(conditions, status, words, capsys):
    assert main([*QUICK, "--subset", *conditions]) == status
    assert words in capsys.readouterr().err


def test_every_argument_of_the_reader_and_the_tests_is_an_option():
    assert set(inspect.signature(ss.io.read).parameters) == {"path", *READER}
    for name in ANALYSES.keys() - {"community_test", "clade_test", "set_test"}:  # --method does not offer these
        assert set(inspect.signature(getattr(ss.tl, name)).parameters) <= {
            "data",
            "key_added",
            *SHARED,
            *ANALYSES[name].options(),
        }


def earlier_run():
    assert main(QUICK) == 0
    return contents()


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
@pytest.mark.usefixtures("blank_plots")
@pytest.mark.slow
def test_a_full_disk_ends_with_one_line():
    before = earlier_run()
    # The table fits under this limit, and the h5ad does not.
    limit = (len(before[str(OUT / "results.tsv")]) + len(before[str(OUT / "results.h5ad")])) // 2
    code = f"import resource as r; r.setrlimit(r.RLIMIT_FSIZE, ({limit}, {limit}))"
    code += "; from scsign.cli import main; raise SystemExit(main())"
    done = subprocess.run([sys.executable, "-c", code, *QUICK], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr == "scsign: error: Could not write to 'scsign-results': File too large. It is as it was.\n"
    assert contents() == before


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.usefixtures("blank_plots")
@pytest.mark.slow
def test_sigterm_while_writing_ends_with_one_line():
    before = earlier_run()
    with subprocess.Popen([sys.executable, "-m", "scsign", *QUICK], stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not any(OUT.glob(".scsign-*/new/results.tsv")):
            time.sleep(0.01)
        process.terminate()
        assert process.communicate()[1] == "scsign: error: Stopped by SIGTERM.\n"
    assert process.returncode == 128 + signal.SIGTERM
    assert contents() == before
