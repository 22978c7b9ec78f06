import anndata as ad
import cohorts
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from bad_methods import lax_wilcoxon
from builders import NUMBERS, assert_no_contradiction, assert_same, community, run, table_of, trial
from criteria import assert_controlled, assert_covers, verdict
from scipy import sparse
from scipy.stats import binom, false_discovery_control, norm
from statsmodels.stats.meta_analysis import combine_effects
from stored_cases import saved

import scsign as ss
from scsign._many.meta.random_effects import pool

CHANGES = ["log2fc", "log2fc_low", "log2fc_high"]
SIZES = ["n_group", "n_reference", "prevalence_group", "prevalence_reference"]


def cohort(seed, n=60, depth=3000, levels=("control", "case")):
    """Feature 20 is eightfold higher in cases, and feature 21 as much lower."""
    rng = np.random.default_rng(seed)
    counts, group = community(rng, n, depth=8 * depth), np.resize(levels, n)
    keep = np.full(counts.shape, 1 / 8)
    keep[group == "case", 20], keep[group != "case", 21] = 1, 1
    group = pd.Categorical(group, levels)
    return table_of(rng.binomial(counts, keep), group=group, age=rng.normal(50, 10, n).round())


@pytest.fixture
def tables():
    return {"A": cohort(0), "B": cohort(1, n=40, depth=20_000), "C": cohort(2, n=80), "D": cohort(3)}


def joined(tables, **options):
    return ad.concat(tables, join="outer", label="cohort", index_unique="-", **options)


def pooled(adata, groupby="group", **options):
    options = {"reference": "control"} | options if groupby == "group" else options
    return run(adata, groupby, method="meta_analysis", cohort="cohort", **options)


def of_cohort(adata, name):
    return ss.get.results(adata, "meta_analysis", by_cohort=True).query("cohort == @name").set_index("feature")


class TestPooling:
    def test_consistent_changes_are_found(self, tables):
        table = pooled(joined(tables))
        assert list(table.index[table["significant"]]) == ["20", "21"]
        assert list(table.columns[-5:]) == ["tau2", "i2", "n_cohorts", "share_qvalue", "log2fc_shrunk"]
        assert table.loc["20", ["n_group", "n_reference", "n_cohorts"]].tolist() == [120, 120, 4]

    @pytest.mark.slow
    def test_pooled_fold_changes_recover_the_truth(self):
        studies = (joined({name: cohort([seed, index]) for index, name in enumerate("ABC")}) for seed in range(40))
        table = pd.concat([pooled(adata).loc[["20", "21"]].assign(truth=[3, -3]) for adata in studies])
        assert (table["log2fc"] / table["truth"]).mean() == pytest.approx(1, abs=0.05)
        covered = table["truth"].between(table["log2fc_low"], table["log2fc_high"])
        assert covered.sum() >= binom.ppf(0.01, len(table), 0.95)

    def test_it_agrees_with_statsmodels_given_tau2(self, tables):
        adata = joined(tables)
        table = pooled(adata).query("status == 'tested'")
        each = ss.get.results(adata, "meta_analysis", by_cohort=True).dropna(subset="estimate").groupby("feature")
        for feature, row in table.iterrows():
            own = each.get_group(feature)
            expected = combine_effects(own["estimate"].to_numpy(), own["se"].to_numpy() ** 2 + row["tau2"])
            np.testing.assert_allclose(
                row[["estimate", "se"]].tolist(), [expected.mean_effect_fe, expected.sd_eff_w_fe]
            )
            weights = own["se"] ** -2
            typical = (len(own) - 1) * weights.sum() / (weights.sum() ** 2 - (weights**2).sum())
            assert row["i2"] == pytest.approx(row["tau2"] / (row["tau2"] + typical))

    def test_intervals_agree_with_the_test(self, tables):
        table = pooled(joined(tables)).query("status == 'tested'")
        assert ((table["ci_low"] > 0) | (table["ci_high"] < 0)).equals(table["pvalue"] < 0.05)
        assert table["estimate"].between(table["ci_low"], table["ci_high"]).all()
        assert_no_contradiction(table)
        np.testing.assert_allclose(2 * norm.sf(table["statistic"].abs()), table["pvalue"])

    def test_share_qvalue_is_that_of_pooling_plain_shares(self, tables):
        np.testing.assert_allclose(
            pooled(joined(tables))["share_qvalue"], pooled(joined(tables), frame="total")["qvalue"]
        )

    def test_copies_of_one_cohort_keep_its_fold_change(self, tables):
        alone = run(tables["A"].copy(), reference="control").dropna(subset="pvalue")
        table = pooled(joined(dict.fromkeys("ABC", tables["A"])))
        assert_same(alone, table, ["estimate", "log2fc"])

    @pytest.mark.parametrize("tau2", [0.0, 0.25, 1.0])
    def test_a_common_heterogeneity_is_recovered(self, tau2):
        errors = np.tile([[0.2], [0.3], [0.3], [0.4], [0.6]], 4000)
        found = pool(np.random.default_rng(0).normal(1, np.sqrt(errors**2 + tau2)), errors)
        assert np.median(found["tau2"]) == pytest.approx(tau2, rel=0.15, abs=0.015)
        assert_covers(1, pd.DataFrame(found)[["estimate", "ci_low", "ci_high"]], between=(0.935, 0.965))

    @pytest.mark.parametrize("n_cohorts", [2, 3, 5])
    @pytest.mark.parametrize("varying", [0.1, 1.0])
    def test_effects_that_vary_around_zero_are_no_hits(self, n_cohorts, varying):
        rng, ours, fixed = np.random.default_rng(0), [], []
        for _ in range(220):
            effects = rng.normal(0, np.hypot(1, 3 * (rng.random(100) < varying)), (n_cohorts, 100))
            ours.append(false_discovery_control(pool(effects, np.ones_like(effects))["pvalue"]).min() < 0.05)
            fixed.append(false_discovery_control(2 * norm.sf(abs(effects.sum(axis=0)) / n_cohorts**0.5)).min() < 0.05)
        assert (verdict(ours), verdict(fixed)) == (True, False)
        assert np.mean(fixed) > 0.5

    def test_one_large_cohort_cannot_carry_a_hit(self, tables):
        large = tables["C"] = cohort(2, n=400)
        large.X[large.obs["group"] == "case", 10] *= 10
        adata = joined(tables)
        assert run(adata, reference="control", covariates=["cohort"]).loc["10", "significant"]
        row = pooled(adata).loc["10"]
        assert row["pvalue"] > 0.05
        assert row["i2"] > 0.7


class TestEachCohort:
    def test_has_the_results_of_a_test_of_its_own(self, tables):
        tables["B"].X = tables["B"].X / tables["B"].X.sum(axis=1, keepdims=True)
        tables["C"].X[tables["C"].X < 3] = 0
        adata = joined(tables)
        pooled(adata, covariates=["age"])
        for name, own in tables.items():
            expected = run(own, reference="control", covariates=["age"])
            assert_same(expected, of_cohort(adata, name), [*NUMBERS, *CHANGES, *SIZES])
        assert list(adata.uns["meta_analysis"]["cohorts"]["detection_floors"]) == [1, 1, 3, 1]

    @pytest.mark.parametrize(
        "design",
        [
            {"reference": None, "pairwise": True},
            {"reference": "rest"},
            {"groups": ["mild", "case"], "trend": True},
            {"groupby": "age"},
            {"sign": "s"},
            {"frame": "total"},
        ],
    )
    @pytest.mark.slow
    def test_in_every_design(self, design):
        tables = {name: cohort(seed, levels=("control", "mild", "case")) for seed, name in enumerate("ABC")}
        adata = joined(tables)
        table = pooled(adata, **design)
        expected = run(tables["B"], **({} if "groupby" in design else {"reference": "control"}) | design)
        assert list(table["contrast"]) == list(expected["contrast"])
        np.testing.assert_allclose(of_cohort(adata, "B")["pvalue"], expected["pvalue"], rtol=1e-7)

    def test_in_trials_whose_subjects_share_names(self):
        tables = {name: trial(seed, cells={0: [50, 50, 50, 400]}) for seed, name in enumerate("ABC")}
        adata, design = joined(tables), {"interaction": "visit", "subject": "person"}
        with pytest.warns(ss.ScsignWarning, match="'person' has the values '0'.*in several cohorts"):
            assert pooled(adata, "arm", **design).loc["0", "significant"]
        assert_same(run(tables["C"], "arm", **design), of_cohort(adata, "C"))
        assert "120 subjects" in ss.get.methods_text(adata, "meta_analysis")

    @pytest.mark.parametrize("form", ["NaN", "zero", "sparse", "sparse NaN"])
    @pytest.mark.slow
    def test_adds_nothing_for_a_feature_that_it_never_reports(self, tables, form):
        tables["A"] = tables["A"][:, tables["A"].var_names.drop(["20", "30"])].copy()
        for name in "BC":
            tables[name] = tables[name][:, tables[name].var_names.drop("30")].copy()
        adata = joined(tables, **({} if "NaN" in form else {"fill_value": 0}))
        adata.X = sparse.csr_matrix(adata.X) if "sparse" in form else adata.X
        table = pooled(adata)
        assert table.loc["20", ["n_cohorts", "n_group", "significant"]].tolist() == [3, 90, True]
        assert table.loc["30", ["n_cohorts", "status"]].tolist() == [1, "in one cohort only"]
        assert_same(run(tables["A"], reference="control"), of_cohort(adata, "A"))
        ss.tl.null_check(adata, "meta_analysis", n_permutations=1)
        assert ss.pl.feature(adata, "20", key="meta_analysis").has_data()

    def test_may_not_lack_only_some_counts(self, tables):
        tables["B"].X[3, 5] = np.nan
        with pytest.raises(ValueError, match=r"In the cohort 'B'.*sample 's3-B' has nan for '5'"):
            pooled(joined(tables))

    def test_with_one_level_is_left_out_and_named(self, tables):
        expected = pooled(joined(tables))
        adata = joined(tables | {"E": cohort(4, levels=("control",))})
        with pytest.warns(ss.ScsignWarning) as caught:
            assert_same(expected, pooled(adata), [*NUMBERS, *SIZES])
        assert (
            caught.pop()
            .message.args[0]
            .startswith("The cohort 'E' takes no part in 'case' against 'control'. It has no")
        )
        assert "60 further samples (cohort E could not be tested" in ss.get.methods_text(adata, "meta_analysis")
        ss.tl.null_check(adata, "meta_analysis", n_permutations=1)

    def test_takes_part_in_the_contrasts_that_it_has(self, tables):
        tables |= {name: cohort(seed, levels=("control", "mild", "case")) for seed, name in enumerate("EFG", 4)}
        with pytest.warns(ss.ScsignWarning, match=r"'[A-D]' takes no part in 'mild'.*whose 'group' is 'mild'"):
            table = pooled(joined(tables)).loc["20"].set_index("group")
        assert table["n_cohorts"].to_dict() == {"case": 7, "mild": 3}
        assert table["omnibus_qvalue"].max() < 0.05

    def test_may_have_a_disease_of_its_own(self, tables):
        for name in "AB":
            tables[name].obs["group"] = tables[name].obs["group"].map({"case": "colitis", "control": "control"})
        adata = joined(tables | {"E": cohort(4)})
        with pytest.warns(ss.ScsignWarning):
            assert pooled(adata).loc["20"].set_index("group")["n_cohorts"].to_dict() == {"case": 3, "colitis": 2}
        text = ss.get.methods_text(adata, "meta_analysis")
        assert "For colitis vs control, we pooled 2 cohorts: A (n = 60) and B (n = 40)." in text
        assert "With two cohorts" in text

    def test_that_spells_the_levels_otherwise_is_named(self, tables):
        tables["B"].obs["group"] = tables["B"].obs["group"].str.title()
        with pytest.warns(ss.ScsignWarning, match=r"'B' takes no part.*holds 'Case', 'Control'"):
            pooled(joined(tables), groups=["case"])

    def test_that_spells_the_features_otherwise_is_named(self, tables):
        tables["B"].var_names += "_"
        adata = joined(tables)
        with pytest.warns(ss.ScsignWarning, match="Most features of the cohort 'B' can be tested in no other"):
            pooled(adata)
        assert "pooled 3 cohorts: A (n = 60), C" in ss.get.methods_text(adata, "meta_analysis")
        with pytest.raises(ValueError, match=r"nothing to pool\. Features are matched by name"):
            pooled(joined({name: tables[name] for name in "AB"}))

    def test_that_lacks_a_visit_is_told_so(self):
        tables = {name: trial(seed, visits=("t0", "t1", "t2")[: 2 + bool(seed)]) for seed, name in enumerate("ABCD")}
        for name, own in tables.items():
            own.obs["person"] = name + own.obs["person"].astype(str)
        with pytest.warns(ss.ScsignWarning, match=r"'A' takes no part.*whose 'visit' is 't2'"):
            table = pooled(joined(tables), "arm", interaction="visit", subject="person")
        assert table.loc["0", "n_cohorts"].tolist() == [4, 3]

    @pytest.mark.parametrize("kind", [float, "category"])
    def test_keeps_its_samples_if_it_lacks_a_covariate(self, tables, kind):
        for own in tables.values():
            own.obs["age"] = (own.obs["age"] > 50).astype(int).astype(kind)
        del tables["B"].obs["age"]
        adata = joined(tables)
        with pytest.warns(ss.ScsignWarning, match=r"'age' is missing.*throughout the cohort 'B',"):
            pooled(adata, covariates=["age"])
        assert_same(run(tables["B"], reference="control"), of_cohort(adata, "B"))
        assert "In B, age was missing" in ss.get.methods_text(adata, "meta_analysis")

    def test_may_have_been_tested_before_or_not(self, tables):
        expected = pooled(joined(tables))
        run(tables["A"], reference="control")
        assert_same(expected, pooled(adata := joined(tables)))
        assert ss.pl.feature(adata, "20", key="meta_analysis").has_data()


def test_two_cohorts_are_told_what_they_show(tables):
    adata = joined({name: tables[name] for name in "AC"})
    with pytest.warns(ss.ScsignWarning, match="rests on 'A', 'C'. With two cohorts.*further population"):
        assert pooled(adata)["pvalue"].nsmallest(2).index.sort_values().tolist() == ["20", "21"]
    assert "With two cohorts" in ss.get.methods_text(adata, "meta_analysis")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cohort": "one"}, "needs two cohorts.*only 'x'.*use sign_test"),
        ({"cohort": "group"}, "not the tested one"),
        ({"cohort": "arm"}, "needs two cohorts.*has none"),
        ({"published": True}, "no published form"),
        ({"groupby": "age", "curve": True}, "cannot test with curve=True. Use .*sign_test"),
    ],
)
def test_refusals_leave_no_trace(tables, options, message):
    adata = joined(tables)
    adata.obs = adata.obs.assign(one="x", arm=adata.obs["group"])
    with pytest.raises(ValueError, match=message):
        ss.tl.meta_analysis(adata, **{"groupby": "group", "cohort": "cohort"} | options)
    assert not adata.uns
    assert not adata.varm


def test_the_order_of_samples_and_the_reference_do_not_matter(tables):
    adata = joined(tables)
    expected = pooled(adata.copy())
    table = pooled(adata[np.random.default_rng(0).permutation(adata.n_obs)].copy(), reference="case")
    assert_same(expected, table.assign(estimate=-table["estimate"]), ["estimate", "pvalue", "tau2"], 1e-5)


@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
@pytest.mark.slow
def test_results_survive_saving_and_their_parameters_repeat_them(tables, tmp_path, suffix):
    adata = joined(dict(zip(["a/b", "=1", "$x$", "é"], tables.values(), strict=True)))
    table = pooled(adata, covariates=["age"])
    loaded = saved(adata, tmp_path, suffix)
    for by_cohort in (False, True):
        tables = (ss.get.results(own, "meta_analysis", by_cohort=by_cohort) for own in (adata, loaded))
        pd.testing.assert_frame_equal(*tables)
    assert ss.get.methods_text(loaded, "meta_analysis") == ss.get.methods_text(adata, "meta_analysis")
    ss.tl.meta_analysis(loaded, **loaded.uns["meta_analysis"]["params"])
    assert_same(table, ss.get.results(loaded, "meta_analysis").set_index("feature"))


def test_the_cohorts_key_is_kept_safe_and_goes_with_its_test(tables):
    adata = joined(tables)
    pooled(adata, key_added="mine")
    with pytest.raises(ValueError, match="clashes"):
        run(adata, key_added="mine_cohorts")
    run(adata, key_added="mine")
    assert list(adata.varm) == ["mine"]
    with pytest.raises(ValueError, match="has no cohorts"):
        ss.get.results(adata, "mine", by_cohort=True)


def test_a_null_check_permutes_within_cohorts(tables, monkeypatch):
    tables["A"] = tables["A"][(tables["A"].obs["group"] == "case") | (np.arange(60) < 16)].copy()
    adata, drawn = joined(tables), []
    pooled(adata)
    relabelled = ss._infer.study.Study.relabelled
    monkeypatch.setattr(ss._infer.study.Study, "relabelled", lambda self, x: drawn.append(x) or relabelled(self, x))
    ss.tl.null_check(adata, "meta_analysis", n_permutations=3)
    for labels in drawn:
        assert (labels != adata.obs["group"]).mean() > 0.25
        counts = [
            (own == "case").groupby(adata.obs["cohort"], observed=True).sum() for own in (labels, adata.obs["group"])
        ]
        assert counts[0].equals(counts[1])
    assert adata.uns["meta_analysis"]["null_check"]["observed_hits"].tolist() == [2]
    assert "permuted within cohorts" in ss.get.methods_text(adata, "meta_analysis")
    adata.obs["cohort"] = adata.obs["cohort"].map({"A": "A", "B": "A", "C": "C", "D": "C"})
    with pytest.raises(ValueError, match="labels have changed"):
        ss.tl.null_check(adata, "meta_analysis", n_permutations=1)


def test_the_forest_of_one_feature_shows_its_cohorts(tables):
    tables["B"].X[:, 20] = 0
    adata = joined(tables)
    row = pooled(adata).loc["20"]
    ax = ss.pl.forest(adata, "meta_analysis", features="20")
    assert [text.get_text() for text in ax.get_yticklabels()] == [
        "A (60)",
        "B (40)",
        "C (80)",
        "D (60)",
        "pooled (200)",
    ]
    drawn = np.vstack([own.get_offsets() for own in ax.collections[1:]])
    expected = [of_cohort(adata, name).loc["20", "log2fc"] for name in "ACD"]
    np.testing.assert_allclose(drawn, np.column_stack([[*expected, row["log2fc"]], [0, 2, 3, 4]]))
    assert "not tested" in [text.get_text() for text in ax.texts]
    assert len(ss.pl.forest(adata, "meta_analysis", features=5).get_yticklabels()) == 5
    plt.close("all")


@pytest.mark.usefixtures("shared")
class TestFiveCancerCohorts:
    def test_the_known_markers_are_found(self, study):
        hits = cohorts.pooled(study("crc_wirbel")).query("significant")
        assert len(hits) >= 30
        assert hits.loc[hits.index.str.startswith(cohorts.MARKERS), "higher_in"].tolist() == ["case"] * 4

    @pytest.mark.slow
    def test_permuted_labels_seldom_give_a_hit(self):
        assert_controlled(
            lambda seed: cohorts.shuffled(seed)[0], lambda own: cohorts.pooled(own)["significant"], bad=lax_wilcoxon
        )
