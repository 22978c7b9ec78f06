import io
from itertools import combinations

import anndata as ad
import matplotlib
import numpy as np
import pandas as pd
import pytest
from builders import table_of
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from scipy.stats import mannwhitneyu
from stored_cases import METHODS, TWO, analysed, multimodal, paired, saved

import scsign as ss
from scsign.pl._canvas import DOWN, MUTED, UP


@pytest.fixture
def adata():
    return analysed()


def scatters(ax):
    return [each for each in ax.collections if isinstance(each, PathCollection)]


def points(ax, colour=None):
    shown = [each for each in scatters(ax) if colour is None or to_hex(each.get_facecolor()[0]) == colour.lower()]
    return np.vstack([np.empty((0, 2)), *(np.asarray(each.get_offsets()) for each in shown)])


def assert_points(found, x, y):
    expected = np.column_stack([x, y]).astype(float)
    np.testing.assert_allclose(found[np.lexsort(found.T)], expected[np.lexsort(expected.T)])


def texts(ax, kind):
    return [text for text in ax.texts if text.get_gid() == kind and text.get_visible()]


def ticks(labels):
    return [label.get_text() for label in labels]


def assert_labels_apart(ax):
    ax.figure.canvas.draw()
    boxes = [text.get_window_extent() for text in texts(ax, "label")]
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
    assert all(ax.bbox.contains(*corner) for box in boxes for corner in box.corners())


@pytest.mark.parametrize("method", METHODS)
def test_volcano_draws_each_feature_in_the_colour_of_its_call(adata, method):
    ax, table = ss.pl.volcano(adata, method), ss.get.results(adata, method).query("status == 'tested'")
    table["y"] = table["statistic"] if method == "ancom" else -np.log10(table["pvalue"])
    for colour, rows in {
        UP: "significant & estimate > 0",
        DOWN: "significant & estimate < 0",
        MUTED: "~significant",
    }.items():
        assert_points(points(ax, colour), table.query(rows)["log2fc"], table.query(rows)["y"])
    assert {text.get_text() for text in texts(ax, "label")} == set(table.query("significant").nlargest(10, "y").feature)
    assert ax.get_xlabel().startswith("log2 fold change")
    assert "← higher in ctrl" in ax.get_xlabel()
    assert "higher in high →" in ax.get_xlabel()
    assert ax.get_ylabel().startswith("W") == (method == "ancom")


def test_labels_on_one_spot_stay_apart_at_any_size_and_repeat(adata):
    stored = adata.varm["sign_test"]
    stored.loc[stored.index[:12], ["log2fc", "statistic", "pvalue", "significant"]] = [3.0, 9.0, 1e-20, True]
    first, second = ss.pl.volcano(adata), ss.pl.volcano(adata)
    assert_labels_apart(first)
    assert_labels_apart(second)
    assert len(texts(first, "label")) == 10
    assert [text.xyann for text in first.texts] == [text.xyann for text in second.texts]
    first.figure.set_size_inches(3, 2.5)
    assert_labels_apart(first)


def test_a_pvalue_of_zero_is_drawn_above_all_others(adata):
    adata.varm["sign_test"].loc["t40", "pvalue"] = 0.0
    ax = ss.pl.volcano(adata)
    x, y = points(ax)[points(ax)[:, 1].argmax()]
    assert x == adata.varm["sign_test"].loc["t40", "log2fc"]
    assert y < ax.get_ylim()[1] < np.inf
    assert "p = 0" in texts(ax, "note")[0].get_text()


@pytest.mark.parametrize("plot", [ss.pl.volcano, ss.pl.forest])
def test_contrasts_get_a_panel_each_or_the_axes_given(adata, plot):
    figure = plot(adata, "levels")
    assert [ax.get_title() for ax in figure.axes] == ["low vs ctrl", "high vs ctrl"]
    figure = Figure()
    axes = figure.subplots(1, 3)
    assert plot(adata, "levels", group="high", ax=axes[2]) is axes[2]
    assert plot(adata, "levels", ax=axes[:2]) is figure
    whole = Figure().subplots()
    assert len(plot(adata, "levels", ax=whole).axes) == 2
    with pytest.raises(ValueError, match="2 matplotlib Axes"):
        plot(adata, "levels", ax=axes)
    with pytest.raises(ValueError, match="'low', 'high'"):
        plot(adata, "levels", group="ctrl")


def test_no_hits_still_give_figures(adata):
    for key in METHODS:
        adata.varm[key]["significant"] = False
    ax = ss.pl.volcano(adata)
    assert texts(ax, "note")[0].get_text().startswith("none of")
    assert not texts(ax, "label")
    assert len(points(ss.pl.forest(adata))) == 15
    assert texts(ss.pl.concordance(adata, METHODS).axes[0], "note")[0].get_text() == "no test calls any feature"


def test_named_labels(adata):
    adata.var["genus"] = ["Blautia"] * 2 + [None] * 58
    ax = ss.pl.volcano(adata, labels=["t00", "t01", "t40"], label_by="genus")
    assert {text.get_text() for text in texts(ax, "label")} == {
        r"$\mathit{Blautia}$ (t00)",
        r"$\mathit{Blautia}$ (t01)",
        "t40",
    }
    with pytest.raises(KeyError, match="'nope'"):
        ss.pl.volcano(adata, labels=["nope"])


def test_forest_rows_carry_their_own_intervals(adata):
    ax, table = ss.pl.forest(adata, features=6), ss.get.results(adata).set_index("feature")
    rows = table.loc[ticks(ax.get_yticklabels())]
    sure = table.query("significant")[["log2fc_low", "log2fc_high"]].abs().min(axis=1)
    assert set(ticks(ss.pl.forest(adata, features=3).get_yticklabels())) == set(sure.nlargest(3).index)
    assert {text.get_text() for text in texts(ss.pl.volcano(adata, labels=3), "label")} == set(sure.nlargest(3).index)
    assert rows["log2fc"].is_monotonic_decreasing
    assert_points(points(ax), rows["log2fc"], range(6))
    drawn, bounds = np.array(ax.collections[0].get_segments())[:, :, 0], rows[["log2fc_low", "log2fc_high"]].to_numpy()
    np.testing.assert_allclose(drawn[np.isfinite(bounds)], bounds[np.isfinite(bounds)])
    (arrow,) = (line for line in ax.lines if line.get_marker() in "<>")
    assert (arrow.get_marker(), rows.index[arrow.get_ydata()[0]]) == (">", "t40")
    assert ticks(ss.pl.forest(adata, features=["t05", "t01"]).get_yticklabels()) == ["t05", "t01"]


@pytest.mark.parametrize(("plot", "column"), [(ss.pl.ma, "rab_all"), (ss.pl.effect, "diff_win")])
def test_aldex2_plots(adata, plot, column):
    table = ss.get.results(adata, "aldex2").query("status == 'tested'")
    assert_points(points(plot(adata)), table[column], table["diff_btw"])
    with pytest.raises(ValueError, match=r"tl\.aldex2"):
        ss.pl.effect(adata, "ancom")


def test_feature_shows_every_tested_sample_and_its_zeros(adata):
    counts, group = adata.to_df(), adata.obs["group"]
    for key, values in {
        "sign_test": counts["t40"] / adata.obs["sign_test_frame_level"],
        "ancom": 100 * counts["t40"] / counts.sum(axis=1),
    }.items():
        ax = ss.pl.feature(adata, "t40", key=key)
        for drawn, level in zip(scatters(ax), ["ctrl", "high"], strict=True):
            np.testing.assert_allclose(np.sort(drawn.get_offsets()[:, 1]), np.sort(values[group == level]))
        assert ax.get_ylim()[0] < 0 < values.max() < ax.get_ylim()[1]
        assert ticks(ax.get_xticklabels())[0] == "ctrl\nn = 24\n100% zero"
    assert len(points(ss.pl.feature(adata, "t40", key="levels", group="low"))) == 48
    with pytest.raises(KeyError, match="'t40'"):
        ss.pl.feature(adata, "T4")


def test_feature_joins_pairs():
    adata = paired()
    ss.tl.sign_test(adata, "group", subject="person", frame="none")
    (lines,) = (each for each in ss.pl.feature(adata, "t02").collections if isinstance(each, LineCollection))
    pairs = adata.obs.assign(value=adata.to_df()["t02"]).pivot(index="person", columns="group", values="value")
    assert_points(np.array(lines.get_segments())[:, :, 1], pairs["ctrl"], pairs["high"])


def test_continuous_exposure(adata):
    ss.tl.sign_test(adata, "age", frame="total")
    counts = adata.to_df()
    assert_points(points(ss.pl.feature(adata, "t02")), adata.obs["age"], 100 * counts["t02"] / counts.sum(axis=1))
    assert "rises with age →" in ss.pl.volcano(adata).get_xlabel()


@pytest.mark.parametrize("plot", [ss.pl.volcano, ss.pl.forest])
def test_a_test_without_fold_changes_shows_its_estimate(adata, plot):
    ss.tl.sign_test(adata, "group", **TWO, published=True)
    ax = plot(adata)
    assert ax.get_xlabel().startswith("log odds")
    assert np.isin(points(ax)[:, 0], adata.varm["sign_test"]["estimate"]).all()


def test_the_shift_panels_show_a_frame_that_has_failed():
    # 16 features grow fourfold and 4 do not: the bulk is where the changed ones are, and the picture must show both.
    rng, group = np.random.default_rng(0), np.repeat(["a", "b"], 30)
    amounts = rng.lognormal(0, 0.3, (60, 20)) * np.where(np.outer(group == "b", np.arange(20) < 16), 4, 1)
    adata = table_of(rng.poisson(10**5 * amounts / amounts.sum(axis=1, keepdims=True)), group=group)
    ss.tl.sign_test(adata, "group")
    own, beliefs, tallies = ss.pl.reference_frame(adata).axes
    np.testing.assert_allclose(np.sort(points(own)[:, 0]), np.log2([1 / 3.4] * 4 + [4 / 3.4] * 16), atol=0.4)
    (x, prior), (shifts, posterior) = (line.get_data() for line in beliefs.lines[:2])
    np.testing.assert_allclose(prior, np.exp(-0.5 * (x * np.log(2) / 0.35) ** 2))
    assert shifts[posterior.argmax()] == pytest.approx(np.log2(4 / 3.4), abs=0.15)
    higher, lower = (np.interp(np.log2([1 / 8, 1 / 1.9, 3]), *line.get_data()) for line in tallies.lines[:2])
    np.testing.assert_allclose([higher, lower], [[20, 16, 0], [0, 4, 20]], atol=0.5)


def test_the_shift_of_one_level_or_of_all(adata):
    for group, names in (None, ["low vs ctrl", "high vs ctrl"]), ("low", []):
        figure = ss.pl.reference_frame(adata, "levels", group=group, ax=Figure().subplots(3))
        assert ticks(figure.axes[2].get_legend().get_texts())[2:] == names


@pytest.mark.parametrize("frame", ["rionorm2", ["t00", "t01", "t03"], ["t00"]])
def test_frame_panels(adata, frame):
    ss.tl.sign_test(adata, "group", **TWO, frame=frame)
    candidates, stability, share = ss.pl.reference_frame(adata).axes
    counts = adata.to_df()[adata.obs["group"] != "low"]
    shares = 100 * counts.div(counts.sum(axis=1), axis=0).loc[:, adata.var["sign_test_frame"]]
    np.testing.assert_allclose(points(candidates, DOWN)[:, 0], shares.mean())
    assert len(points(candidates)) == len(adata.uns["sign_test"]["frame"]["candidates"])
    assert len(points(stability)) == shares.shape[1]
    np.testing.assert_allclose(np.sort(points(share)[:, 1]), np.sort(shares.sum(axis=1)))


def test_stability_is_the_probabilistic_index_and_exposes_a_changed_member():
    rng = np.random.default_rng(0)
    counts = np.vstack([rng.multinomial(5000, shares, 20) for shares in ([0.25] * 4, [0.247] * 3 + [0.259])])
    obs = pd.DataFrame({"group": np.repeat(["a", "b"], 20)}, index=[f"s{index}" for index in range(40)])
    adata = ad.AnnData(counts, obs=obs)
    ss.tl.reference_frame(adata, list(adata.var_names))
    stability = ss.pl.reference_frame(adata, groupby="group").axes[1]
    np.testing.assert_allclose(points(stability)[:, 0], mannwhitneyu(counts[20:], counts[:20]).statistic / 400)
    assert ticks(stability.get_yticklabels())[np.argmin(stability.get_yticks())] == "3"


def test_frame_without_a_test_and_frames_without_members():
    adata = ss.datasets.example()
    with pytest.raises(KeyError, match="sign_test"):
        ss.pl.reference_frame(adata)
    ss.tl.reference_frame(adata)
    candidates, stability, share = ss.pl.reference_frame(adata).axes
    assert len(points(candidates)) == len(adata.uns["reference_frame"]["candidates"])
    assert set(ticks(stability.get_yticklabels())) == set(adata.var_names[adata.var["reference_frame"]])
    assert len(points(share)) == 72
    assert len(scatters(ss.pl.reference_frame(adata, groupby="group").axes[2])) == 3
    for frame in ("total", "none"):
        ss.tl.sign_test(adata, "group", **TWO, frame=frame)
        with pytest.raises(ValueError, match=f"frame='{frame}', which has no member"):
            ss.pl.reference_frame(adata)


def test_concordance_draws_the_getters_tables(adata):
    calls, curves = ss.pl.concordance(adata, METHODS).axes
    table = ss.get.concordance(adata, METHODS).query("n_significant > 0")
    assert ticks(calls.get_yticklabels()) == table["feature"].tolist()
    assert_points(points(calls, UP), *np.nonzero(table[list(METHODS)].to_numpy().T > 0))
    top = ss.get.concordance(adata, METHODS[:2], kind="top")
    np.testing.assert_allclose(curves.lines[0].get_ydata(), top["concordance"][:50])
    assert len(curves.lines) == 10 + 1


def test_null_check_plot(adata):
    with pytest.raises(KeyError, match=r"tl\.null_check"):
        ss.pl.null_check(adata)
    for key in ("sign_test", "ancom"):
        ss.tl.null_check(adata, key, n_permutations=3)
    adata.uns["sign_test"]["null_check"] |= {"hits": np.array([[0], [0], [2]]), "observed_hits": np.array([7])}
    hits, pvalues = ss.pl.null_check(adata).axes
    assert [bar.get_height() for bar in hits.patches] == [2, 0, 1]
    assert hits.lines[0].get_xdata()[0] == 7
    histogram = adata.uns["sign_test"]["null_check"]["pvalue_histogram"][0]
    np.testing.assert_allclose(pvalues.patches[0].get_data().values, histogram / histogram.mean())
    assert isinstance(ss.pl.null_check(adata, "ancom"), Axes)


@pytest.mark.slow
def test_names_stay_text_and_plots_change_nothing(tmp_path):
    adata = ss.datasets.example()
    adata.var_names = [rf"$\bad{name}$" for name in adata.var_names]
    adata.obs["$^$"] = adata.obs["group"].cat.rename_categories(["$_$", "_low", r"$\x$"])
    ss.tl.sign_test(adata, "$^$", reference="$_$")
    ss.tl.aldex2(adata, "$^$", reference="$_$", n_instances=4, key_added="_$^$")
    ss.tl.null_check(adata, n_permutations=1)
    adata, settings = saved(adata, tmp_path), dict(matplotlib.rcParams)
    before = repr(adata)
    drawn = [plot(adata, group=r"$\x$") for plot in (ss.pl.volcano, ss.pl.forest, ss.pl.null_check, ss.pl.concordance)]
    drawn += [ss.pl.ma(adata, "_$^$", group="_low"), ss.pl.feature(adata, r"$\badt40$"), ss.pl.reference_frame(adata)]
    for each in drawn:
        each.figure.savefig(io.BytesIO(), dpi=40)  # any of these names would fail as a formula
    assert ticks(drawn[-1].axes[2].get_legend().get_texts())[2:] == ["_low vs $_$", r"$\x$ vs $_$"]
    assert repr(adata) == before
    assert dict(matplotlib.rcParams) == settings


def test_many_points_are_rasterized(adata):
    wide = adata[:, np.arange(12_000) % 60].copy()
    wide.var_names_make_unique()
    wide.uns["sign_test"]["n_vars"] = wide.n_vars
    assert scatters(ss.pl.volcano(wide))[0].get_rasterized()


def test_mudata():
    data = multimodal()
    for plot in (ss.pl.volcano, ss.pl.forest):
        assert [ax.get_title() for ax in plot(data).axes] == ["taxa: high vs ctrl", "metabolites: high vs ctrl"]
    assert len(points(ss.pl.volcano(data, mod="metabolites"))) == 8
    values = data["metabolites"].to_df()["m0"]
    high = values[data.obs["group"].reindex(values.index) == "high"]
    np.testing.assert_allclose(np.sort(scatters(ss.pl.feature(data, "m0"))[1].get_offsets()[:, 1]), np.sort(high))
    assert ss.pl.reference_frame(data).axes[2].get_xlabel().endswith("high vs ctrl")
    ss.tl.aldex2(data, "group", **TWO, mod="taxa", n_instances=4)
    ss.tl.null_check(data, mod="metabolites", n_permutations=2)
    assert len(points(ss.pl.effect(data))) == len(points(ss.pl.ma(data))) > 50
    assert len(ss.pl.concordance(data).axes) == len(ss.pl.null_check(data).axes) == 2
