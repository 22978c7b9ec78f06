import tracemalloc

import numpy as np
import pandas as pd
import pytest
from log_ratio_cases import NULLS, assert_seldom_calls, run, simulate, table
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special, stats

import scsign as ss
from scsign._counts.floors import Floor
from scsign._counts.log_counts import Thinning
from scsign._data.resolve import resolve
from scsign._methods.aldex2 import Aldex2, classical, instances
from scsign._methods.aldex2.analysis import Analysis

BH = "benjamini-hochberg"
STUDIES = {
    "small": ("group", "ctrl", "high"),
    "zeller_genus": ("diagnosis", "control", "crc"),
    "selex": ("condition", "NS", "S"),
}
TESTS = {"we_ep": "we.ep", "we_ebh": "we.eBH", "wi_ep": "wi.ep", "wi_ebh": "wi.eBH"}
GLM_TERMS = {"group": "ctrl", "age": None, "sex": "f"}

# Bounds on the largest and the mean error, set from repeated runs of the original and of another implementation.
RUNS = ["small all", "small iqlr", "small gamma", "zeller_genus all", "zeller_genus iqlr", "selex all", "selex iqlr"]
BOUNDS = {
    "we.ep": ".1 .02, .1 .03, .08 .03, .1 .02, .08 .02, .15 .03, .15 .03",
    "we.eBH": ".05 .015, .08 .015, .08 .03, .06 .015, .08 .015, .15 .02, .15 .02",
    "wi.ep": ".08 .02, .08 .03, .1 .03, .1 .015, .08 .02, .15 .03, .15 .03",
    "wi.eBH": ".08 .01, .08 .015, .1 .04, .08 .015, .08 .015, .1 .02, .15 .03",
    "rab.all": ".05 .01, .1 .015, .06 .015, .04 .008, .05 .008, .08 .015, .2 .015",
    "rab.win": ".08 .015, .1 .02, .15 .05, .08 .015, .15 .015, .4 .08, .5 .08",
    "diff.btw": ".3 .08, .4 .08, .4 .08, .5 .15, .6 .15, .5 .08, .5 .08",
    "diff.win": ".08 .03, .08 .02, .08 .03, .1 .03, .1 .03, .2 .05, .2 .04",
    "effect.low": ".6 .1, .6 .1, .3 .1, .4 .1, .4 .1, .6 .15, .8 .15",
    "effect.high": ".6 .1, .6 .1, .3 .1, .4 .1, .4 .1, .6 .15, .8 .15",
    "effect": ".08 .03, .08 .03, .08 .03, .1 .03, .1 .03, .2 .03, .2 .04",
    "overlap": ".03 .01, .04 .015, .04 .015, .05 .015, .04 .015, .08 .015, .06 .015",
}


def effect_columns(baseline, group):
    names = ["rab_all", "diff_btw", "diff_win", "effect", "effect_low", "effect_high", "overlap"]
    own = {"rab_group": f"rab.win.{group}", "rab_reference": f"rab.win.{baseline}"}
    return {name: name.replace("_", ".") for name in names} | own


def assert_within(found, expected, largest, mean):
    errors = np.abs(found.to_numpy() - expected.to_numpy()) / np.maximum(1, np.abs(expected.to_numpy()))
    assert errors.max() <= largest, expected.name
    assert errors.mean() <= mean, expected.name


def on_fixed_instances(adata, groupby, baseline, *, legacy=False, correction=BH, **options):
    """Each contrast's columns and the omnibus columns, for the clr of the counts plus four constants."""
    arguments = ss.tl.aldex2.__kwdefaults__ | {"groupby": groupby, "reference": baseline, "published": True} | options
    whole = resolve(adata, None, Aldex2.of(arguments), arguments).study.whole
    counts = whole.counts.table.take(features=whole.testable()).dense().T
    logs = np.log2(counts[:, None] + np.array([0.01, 0.1, 0.5, 2])[:, None])
    analysis, tested = Analysis(whole.design, 4, 0, published=True, legacy=legacy), np.ones(len(logs), dtype=bool)
    measures = analysis.measure(logs - logs.mean(axis=0))
    contrasts = {name: analysis.pool(measures, k, tested, correction) for k, name in enumerate(whole.design.levels[1:])}
    return contrasts, analysis.pool_omnibus(measures, tested, correction)


@pytest.mark.parametrize("case", RUNS)
@pytest.mark.parametrize("legacy", [False, True])
@pytest.mark.slow
def test_published_two_groups(study, reference, case, legacy):
    name, setting = case.split()
    groupby, baseline, group = STUDIES[name]
    adata, expected = study(name), reference(name, f"aldex2_{setting}")
    adata = adata[:, -400:].copy()
    options = {"gamma": 0.5} if setting == "gamma" else {"denominator": setting}
    options |= {"reference": baseline, "groups": [group], "published": True, "n_instances": 1000, "legacy": legacy}
    found = run("aldex2", adata, groupby, **options).query("status == 'tested'")
    assert list(found.index) == list(expected.index)
    columns = TESTS if legacy else TESTS | effect_columns(baseline, group)
    for ours, theirs in columns.items():
        if legacy or name == "zeller_genus" or not ours.startswith("wi"):  # the exact test of 1.35 has a bug
            bounds = next(row for key, row in BOUNDS.items() if theirs.startswith(key)).split(",")[RUNS.index(case)]
            assert_within(found[ours], expected[theirs + ".twosided" * legacy], *map(float, bounds.split()))
    assert_array_equal(found[["pvalue", "qvalue"]], found[["we_ep", "we_ebh"]])
    assert_array_equal(adata.var.loc[found.index, "aldex2_frame"], expected.get("in_denominator", True))


def test_published_three_groups(small, reference):
    found, expected = (
        run("aldex2", small, reference="ctrl", published=True, n_instances=500),
        reference("small", "aldex2_kw"),
    )
    assert_within(found["omnibus_pvalue"][:60], expected["kw.ep"], 0.08, 0.02)
    assert_within(found["omnibus_qvalue"][:60], expected["kw.eBH"], 0.06, 0.015)
    assert_within(found["omnibus_glm_pvalue"][:60], expected["glm.ep"], 0.1, 0.02)
    assert_within(found["omnibus_glm_qvalue"][:60], expected["glm.eBH"], 0.06, 0.02)


def test_published_covariates(small, reference):
    parts = []
    for term, baseline in GLM_TERMS.items():
        others = [other for other in GLM_TERMS if other != term]
        parts.append(run("aldex2", small, term, reference=baseline, covariates=others, published=True, n_instances=500))
    found, expected = pd.concat(parts), reference("small", "aldex2_glm").query("term != 'Intercept'")
    assert list(expected["term"].unique()) == ["grouplow", "grouphigh", "age", "sexm"]
    found = pd.concat([found[found["group"] == group] for group in ("low", "high", "higher age", "m")])
    assert_within(found["estimate"], expected["Est"], 0.4, 0.03)
    assert_within(found["se"], expected["SE"], 0.06, 0.008)
    assert_within(found["statistic"], expected["t.val"], 0.4, 0.05)
    assert_within(found["pvalue"], expected["pval"], 0.15, 0.03)
    assert_within(found["qvalue"], expected["padj.holm"], 0.15, 0.005)


@pytest.mark.parametrize("name", ["small", "zeller_genus"])
@pytest.mark.parametrize("legacy", [False, True])
def test_fixed_instances(study, reference, name, legacy):
    groupby, baseline, group = STUDIES[name]
    found = on_fixed_instances(study(name), groupby, baseline, groups=[group], legacy=legacy)[0][group]
    for ours, theirs in TESTS.items():
        if legacy or name == "zeller_genus" or not ours.startswith("wi"):
            assert_allclose(found[ours], reference(name, "aldex2_fixed")[theirs + ".twosided" * legacy], 0, 1e-9)


@pytest.mark.parametrize("legacy", [False, True])
def test_fixed_instances_paired(small, reference, legacy):
    small.obs["pair"] = small.obs.groupby("group").cumcount()
    shuffled = small[np.random.default_rng(0).permutation(72)].copy()
    found = on_fixed_instances(shuffled, "group", "ctrl", groups=["high"], subject="pair", legacy=legacy)[0]["high"]
    columns = {"we_ep": "we.ep", "we_ebh": "we.eBH"} | effect_columns("ctrl", "high")
    if legacy:
        columns = {ours: f"{theirs}.twosided" for ours, theirs in TESTS.items()}
        columns |= {"diff_btw": "diff.btw.meansd", "diff_win": "diff.win.meansd", "effect": "effect.meansd"}
    for ours, theirs in columns.items():
        assert_allclose(found[ours], reference("small", "aldex2_fixed_paired")[theirs], 0, 1e-8, err_msg=ours)


def test_fixed_instances_three_groups(small, reference):
    found, expected = on_fixed_instances(small, "group", "ctrl")[1], reference("small", "aldex2_fixed_kw")
    for ours, theirs in ("omnibus", "kw"), ("omnibus_glm", "glm"):
        assert_allclose(found[f"{ours}_pvalue"], expected[f"{theirs}.ep"], 0, 1e-9)
        assert_allclose(found[f"{ours}_qvalue"], expected[f"{theirs}.eBH"], 0, 1e-9)


@pytest.mark.parametrize("term", GLM_TERMS)
@pytest.mark.parametrize(
    ("options", "pvalue", "qvalue"),
    [
        ({"correction": "holm"}, "pval", "padj.holm"),
        ({"correction": BH}, "pval", "padj.BH"),
        ({"correction": "holm", "legacy": True}, "pval.twosided", "padj.holm.twosided"),
    ],
)
def test_fixed_instances_covariates(small, reference, term, options, pvalue, qvalue):
    others, expected = [other for other in GLM_TERMS if other != term], reference("small", "aldex2_fixed_glm")
    for group, found in on_fixed_instances(small, term, GLM_TERMS[term], covariates=others, **options)[0].items():
        rows = expected[expected["term"] == (term if term == "age" else term + group)]
        for ours, theirs in {
            "estimate": "Est",
            "se": "SE",
            "statistic": "t.val",
            "pvalue": pvalue,
            "qvalue": qvalue,
        }.items():
            assert_allclose(found[ours], rows[theirs], 0, 1e-8)


@pytest.mark.parametrize(("n_first", "n_second"), [(3, 3), (4, 11), (49, 20), (50, 7)])
def test_rank_tests_agree_with_scipy_in_both_tails(n_first, n_second):
    values = np.random.default_rng(0).normal(size=(40, n_first + n_second))
    first, second = values[:, :n_first] + np.linspace(-3, 3, 40)[:, None], values[:, n_first:]
    method = "exact" if n_first < 50 else "asymptotic"
    expected, found = (
        stats.mannwhitneyu(second, first, False, axis=1, method=method),
        classical.rank_sum(first, second),
    )
    assert_allclose(np.abs(found), expected.pvalue)
    assert_array_equal(found < 0, expected.statistic < n_first * n_second / 2)
    expected = stats.wilcoxon(first, axis=1, method="exact" if n_first < 50 else "approx")
    assert_allclose(np.abs(classical.signed_rank(first)), expected.pvalue, atol=1e-13)


@pytest.mark.filterwarnings("ignore:.*too small for aldex2")
def test_three_against_three_cannot_give_a_wilcoxon_p_below_a_tenth():
    adata = simulate(0, (3, 3))
    adata.X[3:, 0] += 100_000
    for baseline in "ab":
        assert run("aldex2", adata, reference=baseline, published=True)["wi_ep"].min() == pytest.approx(0.1)


@pytest.mark.parametrize("count", [0, 1, 40])
@pytest.mark.parametrize("keep", [1, 0.3])
def test_draws_follow_the_thinned_gamma_law(count, keep):
    sampler = instances.Sampler(np.arange(5), Thinning(np.full(5, keep), Floor()), 4000, seed=0)
    draws = 2.0 ** sampler.draw(sparse.csc_array(np.full((5, 1), float(count))), np.array([7]))[0]
    reads = np.arange(count + 1)
    chances = stats.binom.pmf(reads, count, keep)
    assert stats.kstest(draws.ravel(), lambda x: special.gammainc(reads + 0.5, x[:, None]) @ chances).pvalue > 1e-3
    assert np.abs(stats.spearmanr(draws).statistic - np.eye(5)).max() < 4 / np.sqrt(4000)


def expected_difference(adata, members):
    """The mean log2 of a gamma draw is the digamma function of its shape."""
    logs, means = special.digamma(adata.X + 0.5) / np.log(2), []
    for level, flags in zip(("ctrl", "high"), members, strict=True):
        rows = logs[adata.obs["group"] == level]
        means.append(rows.mean(axis=0) - rows[:, flags].mean())
    return means[1] - means[0]


def test_zero_denominators_reach_their_own_samples(small):
    adata = small[np.random.default_rng(0).permutation(72)].copy()
    found = run(
        "aldex2", adata, reference="ctrl", groups=["high"], denominator="zero", published=True, n_instances=1000
    )
    members = [adata.X[adata.obs["group"] == level].any(axis=0) for level in ("ctrl", "high")]
    assert_allclose(found["estimate"], expected_difference(adata, members), atol=0.1)
    assert np.mean(found["estimate"] - expected_difference(adata, members)) == pytest.approx(0, abs=0.005)


def test_a_named_denominator_is_found_past_an_empty_feature(small):
    small.X[:, 0] = 0
    options = {"reference": "ctrl", "groups": ["high"], "published": True, "n_instances": 1000}
    found = run("aldex2", small, denominator=["t01"], **options)
    assert list(found["status"][:3]) == ["low prevalence", "no variation", "tested"]
    assert_allclose(found["estimate"][2:], expected_difference(small, [small.var_names == "t01"] * 2)[2:], atol=0.1)


@pytest.mark.parametrize("added", [0, 1])
def test_lvha_with_and_without_zeros(added):
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.lognormal(np.linspace(-1, 6, 200), rng.uniform(0.1, 1.5, 200), (80, 200)))
    adata = table(counts + added, group=np.repeat(["a", "b"], 40))
    shares = adata.X / adata.X.sum(axis=1, keepdims=True)
    filling, smallest = 0.325 / adata.X.sum(axis=1, keepdims=True), np.where(shares > 0, shares, 1).min(axis=0)
    filling = np.where(filling > smallest, 0.65 * smallest, filling) * (shares == 0)
    logs = np.log(shares * (1 - filling.sum(axis=1, keepdims=True)) + filling)
    expected = True
    for clr in np.split(logs - logs.mean(axis=1, keepdims=True), 2):
        mean, variance = clr.mean(axis=0), clr.var(axis=0)
        expected &= (variance < np.quantile(variance, 0.25)) & (mean > np.quantile(mean, 0.75))
    run("aldex2", adata, denominator="lvha", n_instances=2, scale="counts")
    assert_array_equal(adata.var["aldex2_frame"], expected)


@pytest.mark.slow
def test_gamma_widens_the_interval_for_any_levels_and_denominator(small):
    options = {"reference": "ctrl", "denominator": ["t00", "t01", "t02"], "n_instances": 1000}
    sure, unsure = run("aldex2", small, **options), run("aldex2", small, gamma=1, **options)
    assert_allclose(unsure["se"] ** 2 - sure["se"] ** 2, 1 / np.log(2) ** 2, rtol=0.15)
    assert_allclose(unsure["estimate"], sure["estimate"], atol=0.15)
    assert small.var["aldex2_frame"].sum() == 3


def test_pairing_reaches_tests_and_effects():
    adata = simulate(0, (12,), repeats=2)
    adata.obs["group"] = np.tile(["a", "b"], 12)
    top = adata.X.mean(axis=0).argmax()
    adata.X[1::2, top] *= 2
    for published in False, True:
        apart, paired = (run("aldex2", adata, subject=s, published=published).iloc[top] for s in (None, "subject"))
        assert paired["pvalue"] < 0.01 < apart["pvalue"]
        assert paired["wi_ep"] < 0.01 < apart["wi_ep"]
        assert paired["effect"] > 2 * apart["effect"] > 0


def test_default_effect_sizes_are_adjusted_for_covariates():
    rng, batch = np.random.default_rng(0), np.repeat([0, 1, 0, 1], [32, 8, 8, 32])
    logs = rng.normal(6, 0.3, (80, 20))
    logs[:, 0] += 3 * batch
    adata = table(np.exp(logs).astype(int), group=np.repeat(["a", "b"], 40), batch=batch)
    assert run("aldex2", adata)["diff_btw"].iloc[0] > 3
    found = run("aldex2", adata, covariates=["batch"])
    assert abs(found["diff_btw"].iloc[0]) < 0.5
    assert found[list(TESTS)].isna().all(axis=None)


@pytest.mark.slow
def test_memory_does_not_grow_with_all_three_sizes(monkeypatch):
    adata = simulate(0, (100, 100), n_features=400)
    kept = run("aldex2", adata, n_jobs=1)
    monkeypatch.setattr(instances, "_KEPT_CELLS", 0)
    tracemalloc.start()
    redrawn = run("aldex2", adata, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    pd.testing.assert_frame_equal(redrawn, kept, check_exact=True)
    assert peak < 4 * 200 * (kept["status"] == "tested").sum() * 128 / 2


@pytest.mark.parametrize("scenario", NULLS)
@pytest.mark.slow
def test_null_studies_seldom_have_a_call(scenario):
    assert_seldom_calls("aldex2", scenario, n_instances=16)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"denominator": "t00"}, ValueError, "list features"),
        ({"denominator": ["nope"]}, KeyError, "nope"),
        ({"denominator": []}, ValueError, "at least one"),
        ({"denominator": ["t40"], "min_prevalence": 0.9}, ValueError, "rarer than"),
        ({"n_instances": 1.5}, ValueError, "n_instances"),
        ({"gamma": -1}, ValueError, "gamma"),
        ({"legacy": True}, ValueError, "needs published"),
        ({"published": True, "subject": "sex"}, ValueError, "exactly one"),
    ],
)
def test_refusals(small, options, error, message):
    with pytest.raises(error, match=message):
        run("aldex2", small, reference="ctrl", **options)
    assert not small.uns
