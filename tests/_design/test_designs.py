"""Trends, pairs, the rest, curves, nested units and presence, and what every design must work with."""

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from bad_methods import called, pooled_t
from builders import NUMBERS, assert_same, community, run, table_of, trial
from criteria import assert_level
from scipy import stats
from stored_cases import saved

import scsign as ss
from scsign._infer.study import Study
from scsign._methods import METHODS
from scsign.cli import main

EACH_METHOD = pytest.mark.parametrize("method", METHODS)


def quick(method):
    return {"method": method} | ({"n_instances": 8} if method == "aldex2" else {})


@pytest.fixture
def example():
    yield ss.datasets.example()
    plt.close("all")


class TestTrend:
    def test_it_is_the_rank_correlation_with_the_steps(self):
        steps = np.repeat(np.arange(4), 30)
        values = np.random.default_rng(0).normal(size=(120, 20)) + np.outer(steps, np.linspace(-0.2, 0.2, 20))
        table = run(table_of(values, group=steps), trend=True, frame="none")
        expected = np.corrcoef(steps, stats.rankdata(values, axis=0).T)[0, 1:] * np.sqrt(119)
        np.testing.assert_allclose(table["statistic"], expected, atol=0.1)

    @EACH_METHOD
    def test_one_row_a_feature_and_a_change_per_step(self, method):
        rng, steps = np.random.default_rng(0), np.repeat(np.arange(3), 40)
        counts = community(rng, 120, depth=30_000)
        counts[:, 10] = rng.binomial(counts[:, 10], 3.0 ** (steps - 2))
        adata = table_of(counts, group=np.array(["normal", "adenoma", "cancer"])[steps])
        table = run(adata, trend=True, groups=["normal", "adenoma", "cancer"], **quick(method))
        assert len(table) == 80
        assert table.loc["10", ["significant", "higher_in"]].tolist() == [True, "cancer"]
        assert table.loc["10", "log2fc_low"] < np.log2(3) < table.loc["10", "log2fc_high"]

    def test_the_order_comes_from_categories_or_groups_and_never_from_the_alphabet(self, example):
        expected = run(example, trend=True)
        assert expected["contrast"].iloc[0] == "per step of group (ctrl < low < high)"
        example.obs["group"] = example.obs["group"].astype(str)
        assert_same(run(example, trend=True, reference="ctrl", groups=["low", "high"]), expected)
        for column in (example.obs["group"], example.obs["group"].astype("category")):
            example.obs["group"] = column
            with pytest.raises(ValueError, match=r"has no order\. List"):
                run(example, trend=True, reference="ctrl")


class TestPairsAndRest:
    @EACH_METHOD
    def test_each_pair_is_its_own_test_and_all_are_corrected_together(self, example, method):
        table = run(example, pairwise=True, covariates=["age"], **quick(method))
        assert list(table["contrast"].unique()) == ["low vs ctrl", "high vs ctrl", "high vs low"]
        alone = run(example, reference="low", groups=["high"], covariates=["age"], **quick(method))
        last = table.query("reference == 'low'")
        pooled = method == "moderated_test"  # which learns variances and covariates from all levels
        assert_same(last, alone, ["estimate", "se", "pvalue"] * (not pooled) + ["n_group", "prevalence_reference"])
        if method in ("sign_test", "ancombc") or pooled:
            np.testing.assert_allclose(table["qvalue"], stats.false_discovery_control(table["pvalue"]))
        else:  # the hits of the other pairs ease the correction
            assert (last["statistic"] != alone["statistic"]).any() or (last["qvalue"] < alone["qvalue"]).any()

    @EACH_METHOD
    def test_the_rest_is_all_other_samples(self, example, method):
        table = run(example, reference="rest", **quick(method))
        assert list(table["contrast"].unique()) == ["ctrl vs rest", "low vs rest", "high vs rest"]
        assert_same(run(example, reference="rest", groups=["low"], **quick(method)), table.query("group == 'low'"))
        example.obs["group"] = np.where(example.obs["group"] == "low", "low", "other")
        assert_same(run(example, reference="other", **quick(method)), table.query("group == 'low'"))

    def test_a_level_named_rest_stays_that_level(self, example):
        expected = run(example, reference="ctrl")
        example.obs["group"] = example.obs["group"].cat.rename_categories({"ctrl": "rest"})
        np.testing.assert_array_equal(run(example, reference="rest")[NUMBERS], expected[NUMBERS])

    @pytest.mark.parametrize("sign", ["r", "presence"])
    def test_the_rest_exports_to_scanpy(self, example, sign):
        import scanpy as sc

        table = run(example, reference="rest", sign=sign).query("group == 'ctrl' and status == 'tested'")
        ss.tl.to_rank_genes_groups(example)
        exported = sc.get.rank_genes_groups_df(example, "ctrl").set_index("names")
        np.testing.assert_allclose(exported.loc[table.index, "pvals"], table["pvalue"])
        assert exported.loc["t40", "logfoldchanges"] < -1
        run(example, pairwise=True)
        with pytest.raises(ValueError, match="one comparison for each group"):
            ss.tl.to_rank_genes_groups(example)


class TestCurve:
    def test_it_is_the_share_of_rank_variance_that_a_cubic_explains(self):
        rng = np.random.default_rng(0)
        dose, values = rng.lognormal(size=400), rng.normal(size=(400, 20))
        table, ranks = run(table_of(values, dose=dose), "dose", curve=True, frame="none"), stats.rankdata(dose) / 400
        fits = [sm.OLS(column, np.vander(ranks, 4)).fit() for column in stats.rankdata(values, axis=0).T]
        np.testing.assert_allclose(table["statistic"], [399 * fit.rsquared for fit in fits], rtol=0.1)
        np.testing.assert_allclose(table["pvalue"], stats.chi2.sf(table["statistic"], 3))

    def test_it_finds_a_hump_that_a_line_misses_and_ignores_one_in_depth(self):
        rng, dose = np.random.default_rng(0), np.linspace(0, 10, 120)
        hump = np.exp(-(((dose - 5) / 2.5) ** 2))
        counts = rng.binomial(community(rng, 120), 0.2 ** hump[:, None])
        counts[:, 10] = rng.binomial(counts[:, 10], 0.1 ** (1 - hump))
        adata = table_of(counts, dose=dose)
        assert not run(adata, "dose").loc["10", "significant"]
        table = run(adata, "dose", curve=True)
        assert list(table.index[table["significant"]]) == ["10"]
        assert table.loc["10", "peak_at"] == pytest.approx(5, abs=1)
        assert table[["log2fc", "higher_in"]].isna().all(axis=None)


class TestNestedUnits:
    @EACH_METHOD
    def test_arms_by_cage_count_cages(self, method):
        adata = trial(cells={10: (5, 5, 100, 100)}, caged=True)
        nested = run(adata, "arm", subject=["cage", "person"], **quick(method))
        assert_same(nested, run(adata, "arm", subject="cage", **quick(method)))
        assert adata.uns[method]["n_subjects"] == 20

    @pytest.mark.parametrize("method", ["sign_test", "ancombc"])
    @pytest.mark.filterwarnings("ignore:The 96 subjects share 12 values of 'cage'")
    def test_a_change_that_cage_mates_share_counts_once(self, method):
        adata, rng = trial(n=48, m=400), np.random.default_rng(1)
        adata.obs["cage"] = cage = adata.obs["person"] // 8
        shared = rng.lognormal(0, 1, (12, 2, 400))[cage, np.arange(192) % 2]
        adata.X = rng.poisson((adata.X + 20) * shared).astype(float)
        by_cage = run(adata, "visit", method=method, subject=["cage", "person"])["pvalue"]
        with pytest.raises(ValueError, match=r"subject=\['cage', 'person'\]"):
            run(adata, "visit", method=method, subject="person")
        del adata.obs["cage"]
        by_person = run(adata, "visit", method=method, subject="person")["pvalue"]
        assert (by_person < 0.05).mean() > 0.3
        assert_level(by_cage, bad=by_person)

    def test_a_contrast_is_formed_within_the_mouse_even_if_a_cage_mate_lacks_a_visit(self):
        adata = trial(n=24, caged=True)
        adata.X = np.log(adata.X + np.random.default_rng(0).random(adata.shape))
        adata = adata[np.arange(96) % 4 != 3].copy()
        ranks = stats.rankdata(adata.X, axis=0)
        expected = stats.ttest_rel(ranks[1::3], ranks[::3]).statistic
        found = run(adata, "visit", subject=["cage", "person"], frame="none")["statistic"]
        assert np.corrcoef(found, expected)[0, 1] > 0.99

    def test_inner_names_may_repeat_and_the_wrong_order_is_refused(self):
        adata = trial(caged=True)
        adata.obs["tag"] = adata.obs["person"] % 2
        assert_same(run(adata, "visit", subject=["cage", "tag"]), run(adata, "visit", subject=["cage", "person"]))
        with pytest.raises(ValueError, match=r"Write subject=\['cage', 'person'\]"):
            run(adata, "visit", subject=["person", "cage"])

    @pytest.mark.parametrize(
        ("groupby", "alike"), [("arm", ["cage"]), ("mate", ["person"]), ("visit", ["cage", "visit"])]
    )
    def test_permutations_move_the_units_that_were_labelled(self, monkeypatch, groupby, alike):
        adata, real, drawn = trial(caged=True), Study.relabelled, []
        adata.obs["mate"] = adata.obs["person"] % 2
        run(adata, groupby, subject=["cage", "person"], frame="total")
        monkeypatch.setattr(Study, "relabelled", lambda study, labels: drawn.append(labels) or real(study, labels))
        ss.tl.null_check(adata, n_permutations=5)
        assert len({tuple(labels) for labels in drawn}) == 5
        for labels in drawn:
            assert (labels.groupby([adata.obs[name] for name in alike]).nunique() == 1).all()
            assert (labels.groupby(adata.obs["cage"]).nunique() == (1 if groupby == "arm" else 2)).all()


def test_the_order_of_partly_paired_samples_does_not_matter():
    adata = trial()[np.random.default_rng(0).permutation(80)[:55]].copy()
    assert_same(
        run(adata[::-1].copy(), "visit", subject="person"), run(adata, "visit", subject="person"), tolerance=1e-6
    )


class TestPresence:
    def test_it_is_the_chi_squared_test_of_prevalence(self):
        rng, group = np.random.default_rng(0), np.repeat([0, 1], 200)
        seen = rng.random((400, 20)) < 0.4 + np.outer(group, np.linspace(-0.1, 0.1, 20))
        table = run(
            table_of(seen * rng.lognormal(5, 1 + 2 * group[:, None], seen.shape), group=group),
            sign="presence",
            frame="none",
        )
        tables = [pd.crosstab(group, column) for column in seen.T]
        expected = [np.sqrt(stats.chi2_contingency(own, correction=False).statistic) for own in tables]
        np.testing.assert_allclose(table["statistic"].abs(), expected, atol=0.03)
        np.testing.assert_allclose(
            table["estimate"], [sm.stats.Table2x2(own).log_oddsratio for own in tables], atol=0.01
        )

    def test_depth_gives_no_hits_and_abundance_does_not_count(self):
        rng, group = np.random.default_rng(0), np.repeat([0, 1], 60)
        counts = rng.binomial(community(rng, 120), np.where(group, 0.2, 1)[:, None])
        counts[:, 20] *= (group == 0) | (rng.random(120) < 0.3)
        counts[:, 2] *= 1 + group
        table = run(table_of(counts, group=group), sign="presence")
        assert list(table.index[table["significant"]]) == ["20"]
        assert called(pooled_t(counts > 0, group)).sum() > 1
        assert table["log2fc"].isna().all()


@pytest.mark.parametrize(
    ("groupby", "options", "message"),
    [
        ("group", {"trend": True, "pairwise": True}, "pairwise=True and trend=True ask different questions"),
        ("group", {"pairwise": True, "reference": "ctrl"}, "takes no reference="),
        ("group", {"pairwise": True, "groups": ["low"]}, "at least two levels"),
        ("group", {"trend": True, "reference": "low"}, "starts at 'ctrl'"),
        ("age", {"trend": True}, "Leave out trend=True to test it as a number"),
        ("sex", {"trend": True}, "has no order"),
        ("group", {"trend": "age"}, "True or False"),
        ("group", {"curve": True}, "to be a number"),
        ("age", {"curve": True, "interaction": "sex"}, "cannot go with interaction="),
        (
            "age",
            {"curve": True, "method": "ancombc"},
            "ancombc cannot test with curve=True. Use moderated_test or sign_test",
        ),
        ("group", {"reference": "rest", "published": True}, "nothing like reference='rest'"),
        ("group", {"reference": "rest", "method": "ancombc", "write_layer": True}, "needs one model"),
        ("sex", {"sign": "presence", "published": True}, "have no sign='presence'"),
    ],
)
def test_refusals(example, groupby, options, message):
    with pytest.raises(ValueError, match=message):
        run(example, groupby, **options)


DESIGNS = {
    "visits": (
        "arm",
        {"interaction": "visit", "subject": ["cage", "person"], "covariates": ["age"]},
        "from v1 to v2 and v3",
    ),
    "slope": ("arm", {"interaction": "age"}, "fold change per unit of age"),
    "trend": ("visit", {"trend": True, "groups": ["v1", "v2", "v3"], "subject": "person"}, "trend in equal steps"),
    "pairwise": ("visit", {"pairwise": True, "subject": "person"}, "of all contrasts together"),
    "rest": ("visit", {"reference": "rest"}, "each with all others"),
    "curve": ("age", {"curve": True, "subject": "person"}, "cubic polynomial"),
    "presence": ("arm", {"sign": "presence", "subject": "person"}, "whether the feature was seen"),
}


def studied(design):
    subject = DESIGNS[design][1].get("subject", ())
    adata = trial(visits=("v1", "v2", "v3"), cells={10: (5, 5, 5, 5, 50, 200)}, m=40, caged="cage" in subject)
    if not subject:
        del adata.obs["person"]
    return adata


@pytest.mark.parametrize(
    ("method", "design"),
    [(own, name) for own in METHODS for name in list(DESIGNS)[: {"sign_test": None, "moderated_test": 6}.get(own, 5)]],
)
@pytest.mark.slow
def test_a_design_is_saved_repeated_checked_described_and_drawn(method, design, tmp_path):
    adata, (groupby, options, words) = studied(design), DESIGNS[design]
    table = run(adata, groupby, **options, **quick(method))
    ss.tl.null_check(adata, method, n_permutations=2)
    loaded, contrasts = saved(adata, tmp_path), list(table["contrast"].unique())
    pd.testing.assert_frame_equal(ss.get.results(loaded, method).set_index("feature"), table)
    assert len(table) == 40 * len(contrasts)
    assert loaded.uns[method]["null_check"]["hits"].shape == (2, len(contrasts))
    assert words in ss.get.methods_text(loaded, method)

    getattr(ss.tl, method)(loaded, **loaded.uns[method]["params"], key_added="again")
    np.testing.assert_array_equal(ss.get.results(loaded, "again")[NUMBERS], table[NUMBERS])
    assert list(ss.get.concordance(loaded)["contrast"].unique()) == contrasts
    assert len(ss.pl.volcano(loaded, method).figure.axes) == len(contrasts)
    drawn = [getattr(ss.pl, name)(loaded, method, group=contrasts[-1]) for name in ("forest", "null_check")]
    drawn += [getattr(ss.pl, name)(loaded, method) for name in METHODS[method].plots]
    drawn += [plot(loaded, "10", key=method) for plot in (ss.pl.feature, ss.pl.trajectory)]
    assert all(own.figure.axes[0].has_data() for own in drawn)
    plt.close("all")


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.slow
def test_the_command_takes_it(design, tmp_path, monkeypatch, capsys):
    adata, (groupby, options, _) = studied(design), DESIGNS[design]
    adata.write_h5ad(tmp_path / "study.h5ad")
    monkeypatch.setattr(plt.Figure, "savefig", lambda self, file, **_: file.write_bytes(b"plot"))
    words = [
        word for name, value in options.items() for word in [f"--{name}", *([] if value is True else np.ravel(value))]
    ]
    assert main([str(tmp_path / "study.h5ad"), "--groupby", groupby, *words, "--out", str(tmp_path / "out")]) == 0
    found = ss.get.results(ad.read_h5ad(tmp_path / "out" / "results.h5ad"))
    np.testing.assert_array_equal(found[NUMBERS], run(adata, groupby, **options)[NUMBERS])
    assert (tmp_path / "out" / "trajectory.png").exists() == ("interaction" in options)
    assert capsys.readouterr().err == ""


def test_a_trajectory_joins_each_groups_medians_in_the_order_of_the_visits():
    adata = trial(visits=("pre", "post"), cells={10: (10, 10, 10, 500)})
    run(adata, "arm", interaction="visit", subject="person")
    ax = ss.pl.trajectory(adata, "10", relative_to="library")
    shares = pd.Series(100 * adata.X[:, 10] / adata.X.sum(axis=1), adata.obs_names)
    medians = shares.groupby([adata.obs["arm"], adata.obs["visit"]]).median().unstack()[["pre", "post"]]
    np.testing.assert_allclose([line.get_ydata() for line in ax.lines], medians)
    assert [text.get_text() for text in ax.get_xticklabels()] == ["pre", "post"]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["placebo", "treated"]
    assert len(ax.collections[0].get_segments()) == 20
    plt.close("all")
