"""The report in Chromium, with every request blocked."""

import shutil
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from builders import table_of
from playwright.sync_api import expect, sync_playwright
from stored_cases import TWO, analysed, multimodal

import scsign as ss
from scsign._report import render

pytestmark = pytest.mark.slow

MARKUP = "<b>x</b></script>"
AWKWARD = {"t40": MARKUP, "t28": "=1+1", "t19": 'a, "b"\tc  d', "t02": "Größe {{ 1 }} <!--", "t07": "__proto__"}


@pytest.fixture(scope="module")
def browser():
    if (program := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def open_report(browser, tmp_path):
    """Fails the test if the page asks for anything, or logs anything."""
    context, file, complaints = browser.new_context(offline=True), tmp_path / "report.html", []

    def block(route):
        if route.request.url == file.as_uri():
            return route.continue_()
        complaints.append(route.request.url)
        return route.abort()

    def opened(data, width=1280, **options):
        ss.io.write_report(data, file, **options)
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.goto(file.as_uri())
        expect(page.locator("[aria-busy]")).to_have_count(0, timeout=60_000)
        return page

    context.route("**/*", block)
    yield opened
    context.close()
    assert not complaints


@pytest.fixture
def tested(small):
    ss.tl.sign_test(small, "group", **TWO, frame="total")
    return small


def listed(page):
    return page.locator(".listing tbody button").all_text_contents()


def save(page, section=None):
    with page.expect_download() as download:
        (section or page).get_by_role("button", name="Save as CSV").click()
    return pd.read_csv(download.value.path())


def dots(chart):
    """The places of a chart's points, colour by colour."""
    paths = [own.get_attribute("d") for own in chart.locator(".dots").all()]
    return [np.array([own.split() for own in path.replace("h0", "").split("M")[1:]], dtype=float) for path in paths]


def test_search_sort_and_turn_pages(open_report, tested):
    page, table = open_report(tested), ss.get.results(tested).set_index("feature")
    page.get_by_role("searchbox").fill("T1")
    assert sorted(listed(page)) == [f"t{index}" for index in range(10, 20)]
    page.get_by_role("searchbox").fill("(.*")
    expect(page.get_by_role("status")).to_have_text("No rows that match “(.*”")
    page.get_by_role("searchbox").fill("")
    for ascending in False, True:
        page.get_by_role("button", name="log2 fold change").click()
        shown = table.loc[listed(page), "log2fc"]
        np.testing.assert_allclose(shown, table["log2fc"].sort_values(ascending=ascending)[:15], rtol=1e-5)
    page.get_by_role("button", name="Feature").click()
    page.get_by_role("button", name="Next").click()
    assert listed(page) == sorted(table.index)[15:30]
    page.get_by_label("Hits only").check()
    assert listed(page) == sorted(table.index[table["significant"]])


def test_the_saved_table_is_that_of_get_results(open_report):
    adata = analysed()
    adata.var["genus"] = ["Dorea", None] * 30
    page, expected = open_report(adata, key="levels"), ss.get.results(adata, "levels")
    assert len(save(page)) == 60
    page.get_by_label("All comparisons").check()
    found = save(page).set_index(["contrast", "feature"])
    expected = (
        expected.drop(columns="lineage").join(adata.var["genus"], on="feature").set_index(["contrast", "feature"])
    )
    assert np.isinf(expected["log2fc_high"]).any()
    pd.testing.assert_frame_equal(
        found.loc[expected.index], expected.fillna(np.nan), check_dtype=False, rtol=1e-5, atol=0
    )
    page.get_by_role("searchbox").fill("dorea low")
    assert set(save(page)["feature"]) == set(adata.var_names[::2])


def test_a_click_shows_each_samples_value(open_report):
    # Shares of 1% and 10%, but for one sample without any.
    group, depth = np.repeat(["a", "b"], 8), 1000 * np.arange(1, 17)
    counts = np.where(group == "a", 0.01, 0.1) * depth * (np.arange(16) != 3)
    adata = table_of({"rest": depth - counts - 5, "marker": counts, "other": np.full(16, 5)}, group=group)
    ss.tl.sign_test(adata, "group", frame="total")
    page = open_report(adata)
    page.get_by_role("button", name="marker").click()
    expect(page.locator(".feature h4")).to_have_text("marker")
    chart, tips = page.locator(".feature .chart"), set()
    for x, y in np.vstack(dots(chart)):
        chart.hover(position={"x": x, "y": y})
        tips.add(chart.get_by_role("tooltip").text_content())
    shares = dict(zip(adata.obs_names, zip(100 * counts / depth, counts, strict=True), strict=True))
    assert tips == {
        f"{name}\n{share:g}" + f"\n{count:,.0f} in the table" * bool(count) for name, (share, count) in shares.items()
    }
    low, high = dots(chart)
    assert (len(low), len(high)) == (8, 8)
    assert high[:, 1].max() < low[:, 1].min()
    assert high[:, 0].min() > low[:, 0].max()


def test_the_volcanos_points_name_themselves(open_report, tested):
    page, table = open_report(tested), ss.get.results(tested).set_index("feature")
    chart = page.locator(".volcano .chart")
    _, lower, higher = dots(chart)
    for points, name in (lower, table["log2fc"].idxmin()), (higher[::-1], table["log2fc"].idxmax()):
        x, y = points[np.abs(points[:, 0] - np.median(np.vstack([lower, higher])[:, 0])).argmax()]
        chart.hover(position={"x": x, "y": y})
        assert chart.get_by_role("tooltip").text_content().split("\n")[0] == name
        chart.click(position={"x": x, "y": y})
        expect(page.locator(".feature h4")).to_have_text(name)


def test_by_keyboard_alone(open_report):
    page = open_report(analysed(), key="levels")

    def tab_to(selector):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"Tab does not reach {selector}")

    tab_to("select")
    page.keyboard.press("ArrowDown")
    expect(page.locator(".volcano figcaption")).to_have_text("high vs ctrl")
    tab_to(".volcano .chart")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".feature h4")).to_have_text(listed(page)[1])
    tab_to("[type=search]")
    page.keyboard.type("t05")
    tab_to(".save")
    with page.expect_download():
        page.keyboard.press("Enter")
    tab_to("th button")
    page.keyboard.press("Enter")
    expect(page.locator(".listing th").first).to_have_attribute("aria-sort", "ascending")
    tab_to("td button")
    page.keyboard.press("Space")
    expect(page.locator(".feature h4")).to_have_text("t05")


def test_names_stay_text(open_report, small):
    small.var_names = [AWKWARD.get(name, name) for name in small.var_names]
    small.obs_names = [f"<img src=x{index}>" for index in range(72)]
    small.obs["<i>arm"] = small.obs["group"].map({"ctrl": "<u>", "high": "@high</style>"})
    with pytest.warns(ss.ScsignWarning, match="Left out"):
        ss.tl.sign_test(small, "<i>arm", reference="<u>", key_added="<s>")
    page = open_report(small, title="<b>Title</title>")
    assert page.title() == page.locator("h1").text_content() == "<b>Title</title>"
    assert set(AWKWARD.values()) <= set(listed(page))
    page.get_by_role("searchbox").fill(MARKUP)
    page.locator(".listing tbody button").click()
    for place in "#answer", ".volcano svg", ".feature h4", ".listing tbody":
        assert MARKUP in page.locator(place).text_content()
    assert page.locator("b, i, u, s, img[src^=x]").count() == 0

    page.get_by_role("searchbox").fill("")
    table = save(page)
    assert set(table["feature"]) == set(small.var_names) - {"=1+1"} | {"'=1+1"}
    assert set(table["group"]) == {"'@high</style>"}
    assert table["estimate"].min() < 0


def test_a_narrow_window_needs_no_sideways_scrolling(open_report, tested):
    tested.var_names = [f"{'Verylongname' * 9}{index}" for index in range(60)]
    ss.tl.sign_test(tested, "group", **TWO)
    page = open_report(tested, width=360)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.locator(".listing tbody button").last.click()
    expect(page.locator(".feature .chart")).to_be_in_viewport()
    expect(page.locator(":focus")).to_be_in_viewport()
    page.keyboard.press("Enter")
    expect(page.locator(".listing tbody button").last).to_be_focused()


def test_zeros_are_not_shown_as_missing(open_report, small):
    small.X = small.X.astype(float)
    small.X[:4, small.var_names.get_loc("t40")] = np.nan
    ss.tl.sign_test(small, "group", reference="ctrl", frame="none", missing="lowest")
    page = open_report(small)
    page.get_by_role("button", name="t40").click()
    heights = np.vstack(dots(page.locator(".feature")))[:, 1]
    assert (heights == heights.max()).sum() == 4


def test_a_share_that_opposes_the_result_is_explained(open_report):
    # One feature takes nine tenths of the reads, while another triples against the rest.
    group, means = np.repeat([0, 1], 12), np.full((24, 30), 300.0)
    means[12:, 0], means[12:, 1] = 90_000, 900
    adata = table_of(
        np.random.default_rng(0).poisson(means * np.random.default_rng(1).lognormal(0, 0.2, means.shape)), group=group
    )
    ss.tl.aldex2(adata, "group", denominator=["2", "3", "4"], n_instances=8)
    page = open_report(adata)
    page.get_by_role("button", name="1", exact=True).click()
    expect(page.locator(".feature")).to_contain_text("higher in group 1")
    expect(page.locator(".feature")).to_contain_text("share of the library moved the other way")
    page.get_by_role("button", name="0", exact=True).click()
    expect(page.locator(".feature")).not_to_contain_text("other way")


def test_paper_gets_every_contrasts_hits_and_no_controls(open_report):
    adata = analysed()
    page = open_report(adata, key="levels")
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    expect(page.get_by_role("searchbox")).to_be_hidden()
    hits = ss.get.results(adata, "levels").query("significant and group == 'high'")["feature"]
    assert sorted(page.locator(".other-contrasts tbody button").all_text_contents()) == sorted(hits)
    assert page.pdf().startswith(b"%PDF")
    expect(page.locator(".other-contrasts")).to_be_empty()


@pytest.mark.parametrize("version", [1, 6])
def test_every_method_and_design_draws(open_report, version):
    adata = ad.read_h5ad(Path(__file__).parents[1] / "data" / f"results_format_{version}.h5ad")
    page = open_report(adata)
    sections = page.locator(".analysis").all()
    assert len(sections) == {1: 6, 6: 18}[version]
    for section in sections:
        key, menu = section.locator("h2").text_content(), section.locator("select")
        table = ss.get.results(adata, key)
        if menu.is_visible():
            menu.select_option(index=menu.locator("option").count() - 1)
        contrast = section.locator("figcaption").text_content().replace("along", "per unit of")
        hits = table.query("contrast == @contrast and significant")
        _, lower, higher = dots(section.locator(".volcano"))
        assert contrast in set(table["contrast"])
        assert (len(lower), len(higher)) == ((hits["estimate"] < 0).sum(), (hits["estimate"] > 0).sum())
        assert len(np.vstack([own for own in dots(section.locator(".feature")) if len(own)])) > 20
    assert "NaN" not in "".join(page.locator("svg").evaluate_all("all => all.map(own => own.outerHTML)"))
    assert "Not drawn" not in page.locator("main").inner_text()
    assert page.locator("img").evaluate_all("all => all.every(image => image.naturalWidth > 0)")


def test_each_modality_has_its_own_table(open_report):
    page = open_report(multimodal())
    taxa, metabolites = page.locator(".analysis").all()
    assert (len(save(page, taxa)), len(save(page, metabolites))) == (60, 8)
    expect(metabolites.locator(".feature h4")).to_have_text("m0")


def test_a_large_result_keeps_its_strongest_and_says_so(open_report, tested, monkeypatch):
    monkeypatch.setattr(render, "MOST_ROWS", 30)
    monkeypatch.setattr(render, "MOST_VALUES", 400)
    page, table = open_report(tested), ss.get.results(tested)
    expect(page.get_by_text("the strongest 30 of 60 results")).to_be_visible()
    assert set(save(page)["feature"]) == set(table.nsmallest(30, "pvalue")["feature"])
    assert dots(page.locator(".feature"))
    page.locator(".listing tbody button").last.click()
    expect(page.locator(".feature")).to_contain_text("only the strongest")
    assert not dots(page.locator(".feature"))


def test_thirty_thousand_features_fit_in_a_mail(open_report, study, tmp_path):
    adata = study("zeller_otu")
    ss.tl.sign_test(adata, "diagnosis")
    page = open_report(adata)
    assert (tmp_path / "report.html").stat().st_size < 10**7
    page.get_by_role("searchbox").fill("fusobacterium")
    assert set(save(page)["feature"]) == set(adata.var_names[adata.var["genus"] == "Fusobacterium"])
