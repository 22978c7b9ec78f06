"""For a table of taxa, the command begins with the community."""

import re
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import scsign as ss
from scsign._many import community
from scsign.cli import main

pytestmark = pytest.mark.slow
OUT = Path("scsign-results")
TWO = ["taxa.h5ad", "--groupby", "group", "--reference", "ctrl", "--groups", "high", "--covariates", "sex"]
OF_COMMUNITY = {"community.tsv", "composition.png", "ordination.png", "diversity.png"}
OF_CLADES = {"clades.tsv", "clades.png"}


@pytest.fixture(autouse=True)
def taxa(small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Figure, "savefig", lambda self, file, **_: Path(file).write_bytes(b"plot"))
    small.var["taxonomy"] = [f"d__Bacteria;p__P{index % 3};g__=G{index % 12}" for index in range(small.n_vars)]
    small.write_h5ad("taxa.h5ad")
    return small


def added():
    return {path.name for path in OUT.iterdir()} & (OF_COMMUNITY | OF_CLADES)


def headings(page=OUT / "report.html"):
    return re.findall(r"<h2>(.*?)</h2>", page.read_text("utf-8"))


def test_the_report_opens_with_the_community(taxa, capsys):
    assert main(TWO) == 0
    assert added() == OF_COMMUNITY | OF_CLADES
    assert headings()[:3] == ["The community", "Taxa at every rank", "Single features"]
    ss.tl.community_test(taxa, "group", reference="ctrl", groups=["high"], covariates=["sex"])
    expected, page = ss.get.results(taxa), (OUT / "report.html").read_text("utf-8")
    np.testing.assert_allclose(pd.read_csv(OUT / "community.tsv", sep="\t")["pvalue"], expected["pvalue"])
    assert f"high vs ctrl: the composition differs (p = {expected['pvalue'][0]:.2g})" in page
    assert f"explains {expected['r2'][0]:.1%}" in page
    assert page.partition('id="answer"')[0].count("<img") == 4
    assert "'=G1" in pd.read_csv(OUT / "clades.tsv", sep="\t")["feature"].tolist()
    assert "PERMANOVA" in (OUT / "methods.txt").read_text("utf-8")
    out, err = capsys.readouterr()
    assert (out.splitlines()[0], err) == ("community_test on 48 samples", "")

    ad.read_h5ad(OUT / "results.h5ad").write_h5ad("taxa.h5ad")
    assert main([*TWO, "--no-community"]) == 0
    assert (added(), headings()[0]) == (set(), "The answer")


def test_a_table_past_the_limit_skips_it_with_a_note(monkeypatch, capsys):
    monkeypatch.setattr(community, "MOST_SAMPLES", 40)
    assert main(TWO) == 0
    assert added() == OF_CLADES
    for text in capsys.readouterr().err, (OUT / "report.html").read_text("utf-8"):
        assert re.search("The community as a whole was not tested. .* at most 40", text)


def test_a_meta_analysis_gets_no_clades_that_would_pool_the_cohorts(taxa):
    taxa.obs["study"] = np.random.default_rng(0).permutation(np.resize(list("xyz"), taxa.n_obs))
    taxa.write_h5ad("taxa.h5ad")
    assert main([*TWO[:-2], "--method", "meta_analysis", "--cohort", "study"]) == 0
    assert added() == OF_COMMUNITY
    assert "one effect for all cohorts" in (OUT / "report.html").read_text("utf-8")


def test_of_several_columns_the_first_is_tested():
    assert main(["taxa.h5ad", "--groupby", "group", "sex", "--reference", "group=ctrl", "--min-log2fc", "0.2"]) == 0
    params = ad.read_h5ad(OUT / "results.h5ad").uns["community_test"]["params"]
    assert (params["groupby"], params["reference"], list(params["covariates"])) == ("group", "ctrl", ["sex"])
    assert "Not drawn" not in (OUT / "report.html").read_text("utf-8")


def test_a_report_needs_no_test_of_features(taxa):
    sets = {"<script>": taxa.var_names[:10], "rest": taxa.var_names[10:]}
    ss.tl.set_test(taxa, "group", sets=sets, reference="ctrl", groups=["high"])
    ss.io.write_report(taxa, "sets.html")
    page = Path("sets.html").read_text("utf-8")
    assert headings(Path("sets.html")) == ["Sets of features"]
    assert "of 2 tested sets" in " ".join(page.split())
    assert "sets=sets" in page
    assert "<script>" not in page
