"""What the report says, read without a browser."""

import html
import re
from pathlib import Path

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from builders import community, table_of
from matplotlib.backend_bases import FigureCanvasBase
from stored_cases import TWO, analysed, multimodal, saved

import scsign as ss
from scsign._data.storage import load_entry, result_keys

DATA = Path(__file__).parents[1] / "data"


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Gives the page's source. Its pictures are left blank, which saves most of the time."""
    monkeypatch.setattr(FigureCanvasBase, "print_figure", lambda *_, **__: None)

    def source(data, **options):
        ss.io.write_report(data, tmp_path / "report.html", **options)
        return (tmp_path / "report.html").read_text("utf-8")

    return source


def words(source):
    return " ".join(html.unescape(re.sub(r"(?s)<(script|style).*?</\1>|<[^>]*>", "", source)).split())


def answer(source):
    return words(re.search(r'(?s)<section id="answer">.*?</section>', source)[0])


def test_it_opens_with_the_answer(small, write):
    ss.tl.sign_test(small, "group", reference="ctrl", covariates=["age", "sex"])
    text = answer(write(small))
    assert "with ctrl (n = 24), adjusting for age and sex" in text
    for group, table in ss.get.results(small).query("significant").groupby("group"):
        higher, lower = (table["estimate"] > 0).sum(), (table["estimate"] < 0).sum()
        assert f"{group} vs ctrl: {len(table)} of 60 tested features differ {higher} higher in {group}" in text
        assert f"{lower or 'None'} lower in {group}" in text
    assert "no warning" in text
    assert ss.get.methods_text(small) in words(write(small))
    assert not plt.get_fignums()


def test_it_says_if_changes_are_in_shares_or_absolute(small, write):
    small.obs["load"] = np.arange(1, 73)
    for options, scale in ({"frame": "total"}, "the share of the library"), ({"load": "load"}, "absolute abundance"):
        ss.tl.sign_test(small, "group", **TWO, **options)
        assert f"Changes are in {scale}." in answer(write(small))


def test_warnings_reach_the_reader_of_a_saved_object(small, write, tmp_path):
    small.obs["age"] = small.obs["age"].mask(small.obs_names == "s00")
    small.obs["date"] = [f"2024-01-{1 + index % 28:02}" for index in range(72)]
    with pytest.warns(ss.ScsignWarning) as caught:
        ss.tl.sign_test(small, "group", **TWO, covariates=["age", "date"])
    assert len(caught) == 2  # one from reading the columns, and one after the fit
    assert {warning.filename for warning in caught} == {__file__}
    source = write(saved(small, tmp_path))
    assert all(str(warning.message) in answer(source) for warning in caught)
    assert "1 sample: missing age s00" in words(source)

    ss.tl.sign_test(small, "group", **TWO)
    assert small.uns["sign_test"]["warnings"] == []


def test_each_modality_has_its_own_answer_and_warnings(write):
    data = multimodal()
    data["taxa"].X[0] = 0
    with pytest.warns(ss.ScsignWarning, match="In 'taxa': Left out 1 sample"):
        ss.tl.sign_test(data, "group", **TWO, mod=["taxa", "metabolites"], frame={"metabolites": "none"})
    taxa, metabolites = answer(write(data)).split("metabolites: sign_test")
    assert "Left out 1 sample (no counts)" in taxa
    assert "1 higher in high: m0" in metabolites
    assert "no warning" in metabolites
    assert "taxa" not in answer(write(data, mod="metabolites"))


@pytest.mark.parametrize(("published", "remark"), [(False, "allowed for that"), (True, "did not match depth")])
def test_unequal_depth_is_a_doubt(write, published, remark):
    group = np.repeat(["deep", "shallow"], 10)
    counts = np.random.default_rng(0).multinomial(np.where(group == "deep", 3000, 1000), np.full(10, 0.1))
    adata = table_of(counts, group=group)
    ss.tl.ancombc(adata, "group", published=published)
    source = write(adata)
    assert re.search(f"depth differs 3.0-fold .* {remark}", answer(source))
    assert ("published form" in answer(source)) == published
    assert "deep10 3,000 3,000 to 3,000" in words(source)


@pytest.mark.parametrize(("runs", "doubted"), [(3, False), (4, True)])
def test_a_failed_null_check_is_a_doubt(small, write, runs, doubted):
    # Of 20 runs at 5%, three or more have a hit with a chance of 7.5%, and four or more with 1.6%.
    ss.tl.sign_test(small, "group", **TWO, frame="total")
    ss.tl.null_check(small, n_permutations=20)
    small.uns["sign_test"]["null_check"]["hits"] = (np.arange(20) < runs).astype(int)[:, None]
    source = write(small)
    assert f"high vs ctrl: {runs} of 20 runs had a hit" in words(source)
    assert ("finds too much" in answer(source)) == doubted


def test_opposite_calls_are_a_doubt(write):
    adata = analysed()
    assert "opposite directions:" not in answer(write(adata, key=["sign_test", "ancombc"]))
    adata.varm["ancombc"].loc["t28", "estimate"] *= -1
    assert answer(write(adata, key=["sign_test", "ancombc"])).count("1 feature in opposite directions: 't28'") == 2
    assert "Agreement" not in words(write(adata, key="ancombc"))


def test_sums_of_too_few_cells_count_as_left_out(write):
    donor = np.repeat(np.arange(15), [20] * 14 + [3])
    cells = table_of(
        community(np.random.default_rng(0), len(donor), 20), donor=[f"d{own}" for own in donor], ill=donor % 2
    )
    with pytest.warns(ss.ScsignWarning, match="d14"):
        bulk = ss.pp.pseudobulk(cells, "donor")
    ss.tl.moderated_test(bulk, "ill")
    assert "1 sample: too few cells when they were summed d14" in words(write(bulk))


@pytest.mark.filterwarnings("ignore:Left out 1 of")
def test_only_the_cell_type_that_lost_a_donor_says_so(write):
    sums = np.repeat(np.arange(16), [12] * 15 + [3])
    obs = {"donor": [f"d{own // 2}" for own in sums], "type": np.where(sums % 2, "NK", "B"), "ill": sums // 2 % 2}
    bulk = ss.pp.pseudobulk(
        table_of(community(np.random.default_rng(0), len(sums), 20), **obs), "donor", cell_type="type"
    )
    ss.tl.moderated_test(bulk, "ill")
    b_cells, nk_cells = answer(write(bulk)).split("NK: moderated_test")
    assert "too few cells" not in b_cells
    assert "1 sample had too few cells: 'd7_NK'" in nk_cells


def test_a_screen_has_its_depth_by_exposure(small, write):
    small.X = np.random.default_rng(0).multinomial(np.where(small.obs["sex"] == "m", 4000, 1000), np.full(60, 1 / 60))
    ss.tl.screen(small, ["sex"])
    assert "4.0-fold between sex m and sex f" in answer(write(small))


def test_a_named_denominator_is_the_frame(small, write):
    ss.tl.aldex2(small, "group", **TWO, denominator=["t20", "t21"], n_instances=4)
    assert "taken not to have changed: t20, t21" in words(write(small))


def test_edited_labels_are_a_doubt(small, write):
    ss.tl.sign_test(small, "group", **TWO)
    small.obs["group"] = small.obs["group"].map({"ctrl": "high", "high": "ctrl", "low": "low"})
    assert "the labels have changed" in answer(write(small))


@pytest.mark.filterwarnings("ignore:The 72 samples share", "ignore:Left out 2 samples")
@pytest.mark.slow
def test_the_call_repeats_every_kind_of_test(write):
    adata = ad.read_h5ad(DATA / "results_format_7.h5ad")
    calls = [html.unescape(own) for own in re.findall(r'(?s)<pre class="call">(.*?)</pre>', write(adata))]
    assert len(calls) == len(result_keys(adata))
    again = ad.AnnData(adata.X, obs=adata.obs, var=adata.var[[]], layers={"gapped": adata.layers["gapped"]})
    for call in calls:
        exec(call, {"adata": again})
    for key in result_keys(adata):
        assert load_entry(again, key)["params"] == load_entry(adata, key)["params"]
    assert again.uns["sign_test"]["null_check"]["n_permutations"] == 5


def test_results_from_before_warnings_were_kept_say_so(write):
    text = answer(write(ad.read_h5ad(DATA / "results_format_1.h5ad")))
    assert text.count("saved without their warnings") == 6
    assert "no warning" not in text


def test_an_object_that_has_changed_since(small, write):
    ss.tl.sign_test(small, "group", **TWO)
    assert "the object now has 72 and 30" in answer(write(small[:, :30].copy()))
    small.X = np.random.default_rng(0).poisson(5, small.shape)
    assert "Single samples are not shown. X no longer holds" in words(write(small))
    del small.obs["group"]
    assert "'group' is not a column" in words(write(small))


def test_bad_calls_leave_files_alone(small, tmp_path):
    page, data = tmp_path / "report.html", tmp_path / "study.h5ad"
    for file in page, data:
        file.write_text("mine")
    with pytest.raises(KeyError, match="Run a test"):
        ss.io.write_report(small, page)
    ss.tl.sign_test(small, "group", **TWO, frame="total")
    for error, message, path, options in [
        (ValueError, "ends in .html", data, {}),
        (FileNotFoundError, "does not exist", tmp_path / "new" / "report.html", {}),
        (TypeError, "path must name", None, {}),
        (KeyError, "'ancom'. Stored: 'sign_test'", page, {"key": "ancom"}),
        (KeyError, "label_by='symbol'", page, {"label_by": "symbol"}),
    ]:
        with pytest.raises(error, match=message):
            ss.io.write_report(small, path, **options)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {page.name: "mine", data.name: "mine"}


def test_a_full_disk_leaves_the_earlier_page(small, tmp_path):
    resource = pytest.importorskip("resource")
    ss.tl.sign_test(small, "group", **TWO, frame="total")
    (page := tmp_path / "report.html").write_text("earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            ss.io.write_report(small, page)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_the_same_results_give_the_same_page_and_stay_as_they_were(tmp_path):
    adata = analysed()
    for name, style in ("a.html", "default"), ("b.html", "dark_background"):
        with plt.style.context(style):
            ss.io.write_report(adata, tmp_path / name, key="sign_test")
    assert (tmp_path / "a.html").read_bytes() == (tmp_path / "b.html").read_bytes()
    pd.testing.assert_frame_equal(adata.obs, analysed().obs)
