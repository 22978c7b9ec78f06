"""Tables of intensities: telling them, their frame, and what their gaps say."""

import warnings
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from bad_methods import called, pooled_t
from builders import NUMBERS, assert_no_contradiction, assert_same, community, run, table_of
from criteria import assert_controlled
from scipy import sparse, stats
from scipy.special import expit
from stored_cases import saved

import scsign as ss
from scsign._infer.detection import Detection
from scsign.cli import main

BOTH = pytest.mark.parametrize("method", ["sign_test", "moderated_test"])
ALL = [*NUMBERS, "log2fc", "log2fc_low", "log2fc_high"]
DESIGNS = {
    "covariates": {"groupby": "arm", "covariates": ["age", "visit"], "subject": []},
    "between subjects": {"groupby": "arm", "subject": "person"},
    "within subjects": {"groupby": "visit", "reference": "a", "subject": "person"},
    "levels": {"groupby": "visit", "reference": "a", "covariates": ["arm"]},
    "number": {"groupby": "age", "subject": "person"},
    "interaction": {"groupby": "arm", "interaction": "visit", "baseline": "a", "subject": "person"},
    "trend": {"groupby": "visit", "trend": True, "groups": ["a", "b", "c"]},
    "rest": {"groupby": "visit", "reference": "rest"},
    "curve": {"groupby": "age", "curve": True, "subject": "person"},
    "weights": {"groupby": "visit", "contrasts": {"later": {"a": -1, "b": 0.5, "c": 0.5}}},
    "threshold": {"groupby": "arm", "min_log2fc": 0.5, "subject": "person"},
}


@pytest.fixture(autouse=True)
def _closed_plots():
    yield
    plt.close("all")


def proteins(seed=0, n=5, m=600, *, changed=60, loading=1.0, softness=0.3, random=0.0, sd=0.3, limit=22.5):
    """In log2: the first `changed` are 1 higher or lower in "b", whose samples also have more `loading`."""
    rng, group = np.random.default_rng(seed), np.repeat([0, 1], n)
    truth = np.resize([1.0, -1.0], m) * (np.arange(m) < changed)
    logs = rng.normal(24, 2, m) + rng.normal(0, sd, (2 * n, m)) * np.sqrt(8 / rng.chisquare(8, m))
    logs += np.outer(group, truth + loading) + rng.normal(0, 0.1, (2 * n, 1))
    lost = (rng.random(logs.shape) < expit((limit - logs) / softness)) | (rng.random(logs.shape) < random)
    adata = table_of(np.where(lost, np.nan, 2**logs), group=np.array(["a", "b"])[group])
    adata.var["truth"] = truth
    return adata


def with_values(adata, values):
    return table_of(values, **adata.obs.reset_index(drop=True).to_dict("list"))


@BOTH
@pytest.mark.parametrize(
    ("form", "options"),
    [
        (np.nan_to_num, {}),
        (lambda values: values * 1e-9, {}),
        (lambda values: np.nan_to_num(values) * 3.7e-7, {}),
        (lambda values: np.nan_to_num(values) * 1e5, {}),
        (np.log2, {"scale": "log2"}),
        (lambda values: np.log10(values) - 8, {"scale": "log10"}),
        (lambda values: np.nan_to_num(np.log2(values)), {"scale": "log2"}),
        (lambda values: np.nan_to_num(np.log(values), nan=-np.inf, neginf=-np.inf), {"scale": "ln"}),
    ],
)
def test_zeros_units_and_logs_change_nothing(method, form, options):
    adata = proteins(n=8)
    adata.X = adata.X.round()
    other = with_values(adata, form(adata.X))
    assert_same(run(other, method=method, **options), run(adata, method=method), ALL, 1e-6)
    assert other.uns[method]["scale"] == "intensities"


@BOTH
def test_order_reference_and_storage_change_nothing(method):
    adata, rng = proteins(n=8), np.random.default_rng(0)
    expected = run(adata, method=method)
    shuffled = adata[rng.permutation(16), rng.permutation(600)].copy()
    shuffled.X = sparse.csr_matrix(np.nan_to_num(shuffled.X))
    assert_same(run(shuffled, method=method, n_jobs=1), expected, ALL, 1e-6)
    swapped = run(adata, method=method, reference="b")
    assert_same(swapped.assign(log2fc=-swapped["log2fc"]), expected, ["pvalue", "log2fc"], 1e-6)


@pytest.mark.parametrize(
    "form",
    [
        lambda counts: counts,
        lambda counts: counts * (counts >= 10),
        lambda counts: (counts * np.linspace(1e4, 3e4, len(counts))[:, None]).round(),
        lambda counts: counts / counts.sum(axis=1, keepdims=True),
        lambda counts: counts / np.geomspace(0.3, 9, 80),
        lambda counts: (per_length := counts / np.geomspace(0.3, 9, 80)) / per_length.sum(axis=1, keepdims=True),
        lambda counts: counts / counts.sum(axis=1, keepdims=True) / np.geomspace(0.3, 9, 80),
        lambda counts: np.where((shares := counts / counts.sum(axis=1, keepdims=True)) < 2e-3, 0, shares),
    ],
    ids=["counts", "a floor", "cells per gram", "proportions", "coverage", "TPM", "FPKM", "filtered shares"],
)
def test_what_comes_from_reads_is_not_taken_for_intensities(form):
    adata = table_of(form(community(np.random.default_rng(0), 24)).round(12), group=np.arange(24) % 2)
    run(adata)
    assert adata.uns["sign_test"]["scale"] != "intensities"


def test_a_few_zeros_beside_values_that_are_too_alike_for_counts_tell_intensities():
    adata = proteins(n=10, limit=18, m=1000)
    expected = run(adata)
    assert_same(run(with_values(adata, np.nan_to_num(adata.X))), expected)


def test_noisy_whole_intensities_are_not_taken_for_counts():
    adata = proteins(n=15, sd=1.3)
    adata.X = adata.X.round()
    assert_same(run(with_values(adata, np.nan_to_num(adata.X))), run(adata))


def test_logs_of_counts_are_no_intensities():
    adata = table_of(np.log2(1 + community(np.random.default_rng(0), 24)), group=np.arange(24) % 2)
    with pytest.raises(ValueError, match="Name the raw counts"):
        run(adata, scale="log2")


def test_the_scale_can_be_overruled_and_other_methods_refuse_it():
    adata = proteins()
    adata.X = np.nan_to_num(adata.X).round()
    run(adata, method="moderated_test", scale="counts")
    assert adata.uns["moderated_test"]["scale"] == "counts"
    with pytest.raises(ValueError, match=r"holds intensities.*moderated_test.*scale='counts'"):
        run(adata, method="ancombc")


@BOTH
def test_loading_is_undone_and_twofold_changes_are_found(method):
    adata = proteins(n=10, loading=np.log2(1.5), limit=20)
    table, truth = run(adata, method=method), adata.var["truth"]
    assert table["significant"][:60].mean() > 0.85
    assert table["significant"][60:].sum() <= 8
    assert (table["log2fc"] * truth)[:60].median() == pytest.approx(1, abs=0.07)
    assert table["log2fc"][60:].median() == pytest.approx(0, abs=0.03)
    levels = np.log2(adata.obs[f"{method}_frame_level"]).groupby(adata.obs["group"]).mean()
    assert levels["b"] - levels["a"] == pytest.approx(np.log2(1.5), abs=0.12)
    assert_no_contradiction(table)
    with pytest.warns(ss.ScsignWarning, match=r"features are higher.*unequal loading"):
        run(adata, method=method, frame="none")


def test_spike_ins_that_have_gaps_are_a_sound_frame():
    adata = proteins(n=10, random=0.2, limit=0, changed=400)
    table = run(adata, method="moderated_test", frame=list(adata.var_names[-20:]))
    assert (table["log2fc"] - adata.var["truth"]).std() < 0.2
    assert (table["log2fc"] - adata.var["truth"]).mean() == pytest.approx(0, abs=0.1)


def test_censoring_restores_the_change_of_a_feature_that_the_limit_cuts():
    rng, adata = np.random.default_rng(1), proteins(n=30, m=1500, changed=0, loading=0, limit=0, sd=0.6)
    logs = np.log2(adata.X)
    logs[:, :100] = rng.normal(22.5, 0.6, (60, 100)) + np.repeat([0, 1], 30)[:, None]
    adata.X = np.where(logs < 22.5, np.nan, 2**logs)
    # Half of "a" is lost, which by the mean of a half-normal takes 0.42 off the difference.
    assert run(adata, method="moderated_test", missing="omit")["log2fc"][:100].mean() == pytest.approx(0.58, abs=0.05)
    assert run(adata, method="moderated_test")["log2fc"][:100].mean() == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(("method", "n"), [("moderated_test", 3), ("sign_test", 8)])
@pytest.mark.parametrize("options", [{}, {"frame": "none", "missing": "lowest"}])
def test_a_feature_that_one_group_lacks(method, n, options):
    adata = proteins(n=n, loading=0)
    adata.X[:, 100], adata.X[:, 101] = np.repeat([np.nan, 2**32], n), np.repeat([2**30, np.nan], n)
    adata.X[:, 100:102] *= np.random.default_rng(0).lognormal(0, 0.2, (2 * n, 2))
    up, down = (row for _, row in run(adata, method=method, **options)[100:102].iterrows())
    assert up["significant"] & down["significant"]
    assert (up["log2fc_high"], down["log2fc_low"]) == (np.inf, -np.inf)
    if method == "moderated_test" or not options:
        assert [up["log2fc"], down["log2fc"]] == pytest.approx([32 - 22.5, 22.5 - 30], abs=0.6)
        assert 0 < up["log2fc_low"] < up["log2fc"]


@BOTH
def test_so_is_one_that_a_group_nearly_lacks_but_not_one_that_a_batch_lacks(method):
    adata = proteins(n=20, loading=0, changed=0)
    adata.obs["batch"] = np.where(np.arange(40) < 24, "first", "second")
    adata.X[:, :2] = 2 ** np.random.default_rng(0).normal(28, 0.3, (40, 2))
    adata.X[1:20, 0] = adata.X[:24, 1] = np.nan
    assert run(adata, method=method).loc["0", "significant"]
    assert run(adata, method=method, covariates=["batch"]).loc["1", "pvalue"] > 0.5


@pytest.mark.parametrize(
    ("method", "options"),
    [
        *product(["sign_test", "moderated_test"], [{}, {"covariates": ["batch"]}]),
        ("moderated_test", {"subject": "pair"}),
    ],
)
def test_gaps_at_random_cost_no_more_than_leaving_them_out(method, options):
    adata, rng = proteins(n=10, m=2000, changed=300, random=0.2, limit=0, sd=0.5), np.random.default_rng(0)
    adata.obs = adata.obs.assign(pair=np.arange(20) % 10, batch=np.resize(["x", "y"], 20))
    for column in np.ravel(list(options.values())):
        adata.X *= rng.lognormal(0, 0.5, (10, 2000))[pd.factorize(adata.obs[column])[0]]
    default, omitted = (run(adata, method=method, **options, **own)["significant"] for own in ({}, {"missing": "omit"}))
    assert default[:300].sum() >= 0.95 * omitted[:300].sum() > 30
    assert default[300:].sum() < 0.08 * default.sum()


@pytest.mark.parametrize(("method", "n"), [("moderated_test", 3), ("moderated_test", 20), ("sign_test", 20)])
@pytest.mark.parametrize("softness", [1e-6, 0.4])
@pytest.mark.slow
def test_gaps_that_follow_from_loading_give_no_false_hits(method, n, softness):
    def filled_in(study):
        logs = np.log2(study.X)
        logs = np.nan_to_num(logs, nan=np.nanmin(logs)) - np.repeat([0, 1], n)[:, None]
        return called(pooled_t(logs, study.obs["group"]))

    assert_controlled(
        lambda seed: proteins(seed, n, 300, changed=0, softness=softness, random=0.03),
        lambda study: run(study, method=method)["significant"],
        bad=filled_in,
    )


@BOTH
def test_nor_do_limits_that_each_feature_has_to_itself(method):
    adata, rng = proteins(n=30, m=1000, changed=0, limit=0, sd=1), np.random.default_rng(0)
    adata.X[np.exp(np.log(adata.X).mean(axis=0) + rng.normal(-0.3, 0.3, 1000)) > adata.X] = np.nan
    level = 0.05 + 2 * np.sqrt(0.05 * 0.95 / 1000)
    assert (run(adata, method=method, missing="omit")["pvalue"] < 0.05).mean() > level
    assert (run(adata, method=method)["pvalue"] < 0.05).mean() < level


def test_three_stray_values_among_forty_runs_are_no_hit():
    adata = proteins(n=20, changed=0, loading=0, sd=0.15)
    adata.X[:, 0] = np.nan
    adata.X[[0, 1, 20], 0] = 2 ** np.array([25, 25.1, 28])
    assert run(adata, method="moderated_test").loc["0", "pvalue"] > 1e-4


def test_the_chance_of_the_gaps_is_that_of_two_binomials():
    flat = np.array([[-50, -50, -9, -9], [*stats.logistic.ppf([0.2, 0.3]), -30, -30]])
    found = Detection(flat, -9, 1, np.zeros(2)).pvalues(np.zeros((1, 2)), np.array([[4, 6]]), np.array([7 / 12]))
    chances = np.outer(stats.binom.pmf(range(5), 4, 0.2), stats.binom.pmf(range(7), 6, 0.3))
    as_far = np.abs(np.subtract.outer(np.arange(5) / 4, np.arange(7) / 6)) > 7 / 12 - 1e-9
    assert found == pytest.approx(chances[as_far].sum() / (1 - chances[-1, -1]))


@pytest.fixture
def trial():
    """Three visits of 20 people. Ten features follow each of the arm, the visit, their product and the age."""
    rng, adata = np.random.default_rng(0), proteins(n=30, m=400, changed=0, limit=0)
    person, visit = np.divmod(np.arange(60), 3)
    arm, age = person // 10, rng.normal(50, 10, 20)[person]
    logs = np.log2(adata.X) + rng.normal(0, 0.15, (20, 400))[person]
    for start, effect in enumerate([2 * arm, 2 * (visit > 0), 2 * arm * (visit > 0), age / 10 - 5]):
        logs[:, 10 * start : 10 * start + 10] += 3 + effect[:, None]
    values = np.where(rng.random(logs.shape) < 0.03 + expit((22.5 - logs) / 0.3), 0, 2**logs)
    return table_of(values, arm=arm, visit=np.array(list("abc"))[visit], person=person, age=age)


@BOTH
@pytest.mark.parametrize("design", DESIGNS)
def test_every_design_finds_its_own_features_and_draws_them(trial, method, design, tmp_path):
    options = DESIGNS[design]
    table = run(trial, method=method, **options)
    table = table[table["contrast"] == table["contrast"].iloc[0]]
    start = 20 if "interaction" in options else {"arm": 0, "visit": 10, "age": 30}[options["groupby"]]
    assert table["significant"][start : start + 10].sum() >= 8
    assert (table["pvalue"][40:] < 0.05).mean() < 0.05 + 3 * np.sqrt(0.05 * 0.95 / 360)
    assert set(table["status"]) <= {"tested", "too few values", "low prevalence"}
    loaded = saved(trial, tmp_path)
    assert "taken as intensities" in ss.get.methods_text(loaded)
    assert ss.pl.feature(loaded, str(start)).get_ylabel() == "normalised intensity"
    assert len(ss.pl.detection(loaded).axes[1].patches) == 60


@pytest.mark.parametrize("options", [{"sign": "s"}, {"sign": "presence"}, {"estimator": "ri"}, {"frame": "total"}])
def test_the_sign_tests_other_forms(options):
    adata = proteins(n=15, m=300, changed=0, loading=0 if "frame" in options else 1)
    adata.X[:, :5] = np.repeat([np.nan, 2**26], 15)[:, None] * np.random.default_rng(0).lognormal(0, 0.2, (30, 5))
    table = run(adata, **options)
    assert table.query("significant and estimate > 0").index[:5].tolist() == list("01234")
    assert table["significant"].sum() <= 6


@pytest.mark.parametrize("logged", [False, True])
def test_screens_and_cohorts(logged, tmp_path):
    adata = proteins(n=24, m=300, changed=30)
    adata.obs["site"], adata.obs["noise"] = np.resize(list("xyz"), 48), np.random.default_rng(0).normal(size=48)
    adata.X[(adata.obs["site"] == "x").to_numpy(), :4] = np.nan
    adata.X, options = (np.log2(adata.X) - 24, {"scale": "log2"}) if logged else (adata.X, {})
    alone = run(adata, **options)
    ss.tl.screen(adata, ["group", "noise"], **options)
    screened = ss.get.results(adata, "screen").query("exposure == 'group'").set_index("feature")
    assert_same(screened, alone, ["estimate", "pvalue"], 1e-5)
    pooled = run(adata, method="meta_analysis", cohort="site", **options)
    assert pooled["significant"][:30].sum() >= 15
    assert pooled["significant"][30:].sum() <= 3
    assert (pooled["log2fc"] * adata.var["truth"])[:30].median() == pytest.approx(1, abs=0.15)
    ss.tl.null_check(adata, "sign_test", n_permutations=2)
    ss.io.write_report(adata, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.count("Loading and missing values") == 3
    assert "Not drawn" not in page


def test_plots_show_what_was_not_detected():
    adata = proteins(loading=0)
    adata.X[:, 0] = np.repeat([np.nan, 2**30], 5) * np.linspace(1, 1.2, 10)
    table = run(adata, method="moderated_test")
    ax = ss.pl.feature(adata, "0")
    assert ax.get_yticklabels()[0].get_text() == "not\ndetected"
    assert ["0 detected" in label.get_text() for label in ax.get_xticklabels()] == [True, False]
    hollow = [
        own for own in ss.pl.volcano(adata).collections if hasattr(own, "get_sizes") and not own.get_facecolor().size
    ]
    assert sum(len(own.get_offsets()) for own in hollow) == np.isinf(table[ALL[-2:]]).any(axis=1).sum()
    cells = ss.pl.heatmap(adata, by="sample", features=["0", "1"], cluster=False).images[0].get_array()
    np.testing.assert_array_equal(np.ma.getmaskarray(cells), np.isnan(adata.X[:, :2].T))
    seen = ~np.isnan(adata.X[:, ~np.isnan(adata.X).all(axis=0)])
    bars = [bar.get_height() for bar in ss.pl.detection(adata).axes[1].patches]
    np.testing.assert_allclose(bars, 100 * (1 - seen.mean(axis=1)))


def test_the_command_takes_maxquants_table_to_a_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    adata = proteins(n=3)
    table = adata.to_df().T.fillna(0).round().astype(int).add_prefix("LFQ intensity ")
    table.insert(0, "Gene names", "GENE" + table.index)
    table.rename(index="P{}".format).rename_axis("Protein IDs").to_csv("proteinGroups.txt", sep="\t")
    adata.obs.rename(columns={"group": "condition"}).to_csv("meta.tsv", sep="\t")
    assert (
        main(["proteinGroups.txt", "--metadata", "meta.tsv", "--groupby", "condition", "--method", "moderated_test"])
        == 0
    )
    adata.X = adata.X.round()
    written = pd.read_csv("scsign-results/results.tsv", sep="\t", index_col="feature").rename(lambda name: name[1:])
    assert_same(written, run(adata, method="moderated_test"), ["pvalue"], 1e-5)
    assert written.loc["0", "Gene names"] == "GENE0"
    assert "Loading and missing values" in (tmp_path / "scsign-results/report.html").read_text(encoding="utf-8")
    read = ss.io.read("proteinGroups.txt", metadata="meta.tsv")
    run(read, "condition", method="moderated_test")
    assert ss.pl.feature(read, "P0").get_title() == "GENE0"


class TestRealProteins:
    @pytest.mark.parametrize(
        ("group", "reference", "least", "most"), [(50000, 500, 44, 1095), (25000, 2500, 45, 7), (25000, 12500, 43, 4)]
    )
    @pytest.mark.parametrize("alone", [False, True])
    def test_spiked_proteins(self, study, shared, group, reference, least, most, alone):
        spiked = pd.read_csv(shared / "data/ramus_ups1/var.csv.gz", index_col=0)["spiked"]
        options = {"reference": reference, "groups": [group] if alone else None}
        table = run(study("ramus_ups1"), "amount", method="moderated_test", **options).query(f"group == '{group}'")
        assert (table["significant"] & (table["log2fc"] > 0))[spiked].sum() >= least
        assert table["significant"][~spiked].sum() <= most
        assert table["log2fc"][spiked].median() == pytest.approx(np.log2(group / reference), rel=0.25)

    def test_a_pull_down(self, study):
        adata = study("ubilength_proteins")
        seen = adata.to_df().notna().groupby(adata.obs["condition"]).sum()
        with warnings.catch_warnings(action="error"):
            table = run(adata, "condition", method="moderated_test", reference="Ctrl").query("group == 'Ubi6'")
        assert "USP5" in table["pvalue"].nsmallest(10).index
        assert table.loc["USP5", "log2fc"] > 6
        assert table["significant"][(seen.loc["Ubi6"] == 3) & (seen.loc["Ctrl"] == 0)].sum() >= 65
