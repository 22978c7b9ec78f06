import numpy as np
import oracles
import pandas as pd
import pytest
from bad_methods import plain_wilcoxon
from builders import NUMBERS, SIX_TESTS, assert_same, community, run, table_of
from criteria import assert_controlled, assert_covers
from scipy import stats
from scipy.optimize import brentq
from scipy.special import expit, logit

import scsign as ss

HIGH = {"reference": "ctrl", "groups": ["high"]}
INTERVAL = ["estimate", "ci_low", "ci_high"]


def adjusted(estimator, *covariates):
    return {"estimator": estimator, "covariates": [] if estimator == "marginal" else list(covariates)}


@pytest.mark.parametrize(("sign", "estimator"), SIX_TESTS)
def test_finds_the_simulated_changes(small, sign, estimator):
    table = run(small, sign=sign, **HIGH, **adjusted(estimator, "age", "sex"))
    truth = np.sign(small.var["true_log_fold_change"]).mask(small.var_names == "t40", 1)
    hits = table.index[table["significant"]]
    assert {"t19", "t28", "t40"} <= set(hits)
    assert (np.sign(table.loc[hits, "estimate"]) == truth[hits]).all()
    assert np.isfinite(table[NUMBERS]).all(axis=None)
    np.testing.assert_array_equal(table["ci_low"] * table["ci_high"] > 0, table["pvalue"] < 0.05)
    np.testing.assert_allclose(table["qvalue"], stats.false_discovery_control(table["pvalue"]))


def test_nothing_depends_on_the_seed(small):
    assert_same(run(small, rng=1, **HIGH), run(small, rng=2, **HIGH), tolerance=0)


class TestWithoutAFrame:
    def test_the_index_is_mann_whitneys_and_p_is_near_its_exact_one(self):
        rng = np.random.default_rng(0)
        group = np.repeat([0, 1], [12, 18])
        values = rng.normal(size=(30, 40)) + np.outer(group, np.linspace(-1.5, 1.5, 40))
        table = run(table_of(values, group=group), frame="none")
        exact = stats.mannwhitneyu(values[12:], values[:12], method="exact")
        np.testing.assert_allclose(table["prob_index"], exact.statistic / (12 * 18))
        assert np.median(table["pvalue"] / exact.pvalue) == pytest.approx(1, abs=0.1)
        assert (table["pvalue"] > 0.6 * exact.pvalue).all()

    @pytest.mark.parametrize("seen", [3, 4, 6, 8])
    def test_a_rare_feature_in_a_small_group_gets_no_smaller_p_than_fishers(self, seen):
        adata = table_of({"x": np.arange(80) < seen}, group=np.arange(80) < 15)
        one_sided = stats.hypergeom.pmf(seen, 80, seen, 15)
        assert run(adata, frame="none", min_prevalence=0).loc["x", "pvalue"] > one_sided

    @pytest.mark.parametrize("continuous", [False, True])
    def test_estimates_are_those_of_the_index_model(self, continuous, monkeypatch):
        monkeypatch.setattr("scsign._design.curvature._RELATED", 0)  # the oracle fits a straight line
        rng = np.random.default_rng(1)
        age = rng.normal(size=120)
        exposure = age + rng.normal(size=120)
        exposure = 10 * exposure if continuous else (exposure > 0).astype(int)
        y = age + exposure / exposure.std() / 2 + rng.normal(size=120)
        beta, _ = oracles.pim(y, np.column_stack([age, exposure]))
        adata = table_of({"x": y}, group=exposure, age=age)
        # The pseudo-pair shrinks by 1 in 3,600 pairs.
        assert run(adata, covariates=["age"], frame="none").loc["x", "estimate"] == pytest.approx(beta[1], rel=2e-3)
        if not continuous:
            chances = expit(beta[1] + beta[0] * (age[:, None] - age))[~np.eye(120, dtype=bool)]
            row = run(adata, covariates=["age"], frame="none", estimator="ri").loc["x"]
            assert row["prob_index"] == pytest.approx(chances.mean(), rel=1e-3)

    @pytest.mark.filterwarnings("ignore:.*unequal loading")
    def test_the_omnibus_test_is_near_kruskal_wallis(self):
        rng = np.random.default_rng(2)
        group = np.arange(150) % 3
        values = rng.normal(size=(150, 30)) + np.outer(group == 1, np.linspace(0, 0.8, 30))
        table = run(table_of(values, group=group), reference=0, frame="none").query("group == '1'")
        expected = stats.kruskal(*(values[group == level] for level in range(3))).statistic
        np.testing.assert_allclose(table["omnibus_effect"], expected / 149)
        np.testing.assert_allclose(table["omnibus_statistic"], expected, rtol=0.15)
        np.testing.assert_allclose(table["omnibus_qvalue"], stats.false_discovery_control(table["omnibus_pvalue"]))

    def test_paired_samples_see_through_large_differences_between_subjects(self):
        rng = np.random.default_rng(3)
        subject, group = np.repeat(np.arange(20), 2), np.tile([0, 1], 20)
        y = 3 * rng.normal(size=20)[subject] + group + 0.4 * rng.normal(size=40)
        adata = table_of({"x": y}, group=group, subject=subject)
        assert run(adata, frame="none").loc["x", "pvalue"] > 0.05
        row = run(adata, frame="none", subject="subject").loc["x"]
        assert 2 / 2**20 <= row["pvalue"] * (1 + 1e-9) < 1e-3
        assert row["prob_index"] == pytest.approx(stats.mannwhitneyu(y[1::2], y[::2]).statistic / 400)

    def test_copies_of_a_sample_add_nothing(self):
        rng = np.random.default_rng(4)
        once = table_of(rng.normal(size=(24, 10)), group=np.arange(24) % 2)
        rows = np.repeat(np.arange(24), 3)
        thrice = table_of(once.X[rows], group=rows % 2, subject=rows)
        assert_same(run(once, frame="none"), run(thrice, frame="none", subject="subject"))


@pytest.mark.parametrize("estimator", ["marginal", "conditional", "ri"])
@pytest.mark.parametrize("sign", ["r", "s"])
@pytest.mark.filterwarnings("ignore:.*unequal loading")
def test_intervals_cover_a_true_effect_under_confounding(sign, estimator):
    # Gumbel errors make the index model exact, and logistic ones the logistic model.
    rng = np.random.default_rng(5)
    strength = 0 if estimator == "marginal" else 1
    group = np.arange(200) % 2
    batch = (rng.random(200) < 0.25 + 0.5 * group).astype(int)
    noise = rng.gumbel(size=(200, 1000)) if sign == "r" else rng.logistic(size=(200, 1000))
    adata = table_of((group + strength * batch)[:, None] + noise, group=group, batch=batch)
    table = run(adata, frame="none", sign=sign, **adjusted(estimator, "batch"))
    truth = 1.0
    if estimator == "ri" and sign == "r":
        truth = logit(expit(1 + batch[:, None] - batch).mean())
    elif estimator == "ri":
        cut = brentq(lambda cut: expit(group + batch - cut).mean() - 0.5, -5, 5)  # the median of the mixture
        truth = logit(expit(1 + batch - cut).mean()) - logit(expit(batch - cut).mean())
    assert_covers(truth, table[INTERVAL], between=(0.93, 0.98))


@pytest.mark.parametrize("shift", [0.5, 1.5])
@pytest.mark.filterwarnings("ignore:.*unequal loading")
def test_intervals_cover_the_index_and_fold_change_of_a_normal_shift(shift):
    # The difference of two samples is normal with variance 2. Far from zero, a p-value says nothing of the bounds.
    group = np.arange(80) % 2
    logs = 10 + shift * group[:, None] + np.random.default_rng(17).normal(size=(80, 2000))
    table = run(table_of(2**logs, group=group), frame="none")
    assert_covers(logit(stats.norm.cdf(shift / np.sqrt(2))), table[INTERVAL], between=(0.93, 0.98))
    assert_covers(shift, table[["log2fc", "log2fc_low", "log2fc_high"]], between=(0.93, 0.98))


class TestFrames:
    @pytest.fixture
    def bloom(self):
        """Features 0 to 29 grow eightfold in b, and the other 10 stay, so the majority misleads."""
        rng = np.random.default_rng(6)
        group = np.repeat(["a", "b"], 40)
        amounts = rng.lognormal(0, 0.5, (80, 40)) * np.where(np.outer(group == "b", np.arange(40) < 30), 8, 1)
        load = amounts.sum(axis=1)
        return table_of(rng.poisson(20_000 * amounts / load[:, None]), group=group, load=load)

    @pytest.mark.parametrize("options", [{"load": "load"}, {"frame": ["36", "37", "38", "39"]}])
    def test_a_load_or_spike_ins_give_absolute_changes(self, bloom, options):
        table = run(bloom, **options)
        assert (table["higher_in"].iloc[:30] == "b").all()
        assert table["significant"].iloc[:30].all()
        assert table["pvalue"].iloc[30:36].min() > 0.005

    def test_the_total_gives_changes_in_proportion(self, bloom):
        table = run(bloom, frame="total").iloc[30:]
        assert table["significant"].all()
        assert (table["higher_in"] == "a").all()

    def test_the_stable_frame_finds_the_majority_behind_a_large_shift(self):
        rng = np.random.default_rng(7)
        group = np.repeat(["a", "b"], 20)
        amounts = rng.lognormal(0, 0.5, (40, 100)) * np.where(np.outer(group == "b", np.arange(100) < 25), 400, 1)
        adata = table_of(rng.poisson(10**6 * amounts / amounts.sum(axis=1, keepdims=True)), group=group)
        with pytest.warns(ss.ScsignWarning, match="two readings"):
            table = run(adata)
        assert not adata.var["sign_test_frame"].iloc[:25].any()
        assert table["significant"].iloc[:25].all()
        assert table["significant"].iloc[25:].sum() <= 4 < plain_wilcoxon(adata)[25:].sum()

    def test_the_stable_frame_lies_between_two_larger_sets_that_rise_and_fall(self):
        rng = np.random.default_rng(16)
        group, truth = np.arange(80) % 2, np.repeat([1, 0, -1], [38, 28, 34])
        adata = table_of(
            rng.poisson(100 * rng.lognormal(0, 0.7, (80, 100)) * 5.0 ** np.outer(group, truth)), group=group
        )
        table = run(adata)
        # With no majority the shift stays at 0, in doubt. The risen shares are 5 / 2.25 times what they were.
        assert table["significant"][truth < 0].all()
        assert (table["pvalue"][truth > 0] < 0.05).mean() > 0.9
        assert table["significant"][truth == 0].sum() <= 4 < plain_wilcoxon(adata)[truth == 0].sum()

    def test_a_very_sparse_table_loses_no_sample(self):
        rng = np.random.default_rng(8)
        adata = table_of(rng.poisson(0.02, (100, 2000)), group=np.arange(100) % 2)
        run(adata)
        assert (adata.obs["sign_test_frame_level"] > 0).all()

    @pytest.mark.parametrize("scale", [1, 100, 1e6])
    @pytest.mark.parametrize("frame", ["stable", "total"])
    def test_proportions_give_the_result_of_their_counts(self, frame, scale):
        rng = np.random.default_rng(9)
        counts = community(rng, 60)
        counts[30:] = rng.binomial(counts[30:], 0.25)
        group = np.repeat(["a", "b"], 30)
        shares = table_of(scale * counts / counts.sum(axis=1, keepdims=True), group=group)
        assert (counts == 1).any(axis=1).all()
        assert_same(run(shares, frame=frame), run(table_of(counts, group=group), frame=frame), tolerance=1e-5)
        assert shares.uns["sign_test"]["scale"] == "relative abundances"

    def test_fractional_counts_are_accepted(self, small):
        expected = run(small, **HIGH)
        split = np.random.default_rng(10).uniform(-0.4, 0.4, small.shape) * (small.X % 2)
        small.X = small.X + split
        table = run(small, **HIGH)
        assert small.uns["sign_test"]["scale"] == "fractional counts"
        assert table["significant"].equals(expected["significant"])


def test_each_level_is_compared_with_the_reference_alone(small):
    both = run(small, reference="ctrl", frame="total")
    for level in ("low", "high"):
        assert_same(both[both["group"] == level], run(small, reference="ctrl", groups=[level], frame="total"))


def test_the_omnibus_test_does_not_depend_on_the_reference(small):
    first, second = (
        run(small, reference=level, frame="total")["omnibus_pvalue"].iloc[:60] for level in ("ctrl", "low")
    )
    np.testing.assert_allclose(first, second, rtol=1e-6)
    assert first["t40"] < 1e-5


def test_the_standard_error_is_the_estimate_over_the_statistic(small):
    for options in HIGH, {**HIGH, "sign": "s", "covariates": ["age"]}, {"groupby": "age", "frame": "total"}:
        table = run(small, **options)
        np.testing.assert_allclose(table["se"] * table["statistic"], table["estimate"])
    # Without any difference, it is that of the log odds of Mann and Whitney's index, to within the small-sample terms.
    even = run(table_of({"x": np.tile(np.arange(100), 2)}, group=np.repeat([0, 1], 100)), frame="none").loc["x"]
    assert even["se"] == pytest.approx(4 * np.sqrt(201 / (12 * 100**2)), rel=0.02)


def test_a_continuous_effect_is_per_unit(small):
    years = run(small, "age")
    small.obs["age"] *= 12
    months = run(small, "age")
    np.testing.assert_allclose(years[["estimate", "ci_low"]], 12 * months[["estimate", "ci_low"]], rtol=1e-5)
    assert_same(years, months, ["pvalue"], 1e-6)
    assert set(years["higher_in"]) == {"higher age", "lower age"}


@pytest.mark.parametrize("published", [False, True])
def test_three_against_three_says_so(small, published):
    few = small[np.concatenate([np.flatnonzero(small.obs["group"] == level)[:3] for level in ("ctrl", "high")])].copy()
    with pytest.warns(ss.ScsignWarning, match=r"3 against 3 samples.*too small.*0\.1, so no feature"):
        table = run(few, published=published, frame="total")
    assert published or table["pvalue"].min() >= 0.1 - 1e-12


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": "marginal", "covariates": ["age"]}, "cannot adjust"),
        ({"published": True, "subject": "sex"}, "independent samples"),
        ({"n_bootstrap": 100}, "applies only"),
        ({"sign": "t"}, "Choose from 'r', 's'"),
        ({"frame": "stabel"}, "'stabel' is not known"),
        ({"frame": []}, "at least one feature"),
        ({"frame": "stable", "load": "age"}, "takes no frame"),
        ({"load": "sex"}, "positive number"),
        ({"shift_sd": 0}, "must be a positive number"),
        ({"shift_sd": 1, "frame": "total"}, "shift_sd applies only"),
        ({"shift_sd": 1, "load": "age"}, "shift_sd applies only"),
    ],
)
def test_refuses_what_it_cannot_honour(small, options, message):
    with pytest.raises(ValueError, match=message):
        run(small, **HIGH, **options)


class TestRealStudies:
    def test_plaque_follows_oxygen(self, study):
        adata = study("hmp_plaque")
        table = run(adata, "subsite", reference="Subgingival Plaque", subject="subject").join(adata.var)
        common = table[table["prevalence_group"] + table["prevalence_reference"] >= 1]
        assert (common.query("oxygen == 'Aerobic'")["estimate"] > 0).mean() > 0.5
        assert table.query("oxygen == 'Aerobic'")["estimate"].mean() > 0
        anaerobes = table.query("oxygen == 'Anaerobic' and significant")
        assert len(anaerobes) >= 5
        assert (anaerobes["higher_in"] == "Subgingival Plaque").all()

    def test_the_selex_frame_lies_in_the_unchanged_majority(self, study):
        adata = study("selex")
        with pytest.warns(ss.ScsignWarning, match="two readings of 'S' against 'NS'"):
            table = run(adata, "condition")
        shares, selected = adata.X / adata.X.sum(axis=1, keepdims=True), (adata.obs["condition"] == "S").to_numpy()
        # Medians, since the mean share of some variants grows by one sample alone, which no rank test follows.
        grew = np.median(shares[selected], axis=0) > np.median(shares[~selected], axis=0)
        assert 0 < grew.mean() < 0.2
        assert not (grew & adata.var["sign_test_frame"]).any()
        assert (table.query("significant")["higher_in"] == "S").all()
        assert table["significant"].sum() >= 90

    @pytest.mark.slow
    def test_dietswap_permuted_by_subject(self, study):
        adata, rng = study("dietswap"), np.random.default_rng(0)
        nationality = adata.obs.groupby("subject")["nationality"].first()

        def draw(_):
            adata.obs["group"] = adata.obs["subject"].map(
                dict(zip(nationality.index, rng.permutation(nationality), strict=True))
            )
            return adata

        assert_controlled(draw, lambda own: run(own, subject="subject")["significant"], bad=plain_wilcoxon)

    @pytest.mark.filterwarnings("ignore")
    @pytest.mark.slow
    def test_directions_agree_with_pydeseq2(self, study):
        from pydeseq2.dds import DeseqDataSet
        from pydeseq2.ds import DeseqStats

        adata = study("zhang_rnaseq")
        table = run(adata, "mycn")
        fit = DeseqDataSet(
            counts=adata.to_df(), metadata=adata.obs[["mycn"]].astype(str), design="~mycn", n_cpus=1, quiet=True
        )
        fit.deseq2()
        theirs = DeseqStats(fit, contrast=["mycn", "1", "0"], n_cpus=1, quiet=True)
        theirs.summary()
        both = table.join(theirs.results_df[["padj", "log2FoldChange"]]).query("significant and padj < 0.05")
        assert len(both) > 200
        assert (np.sign(both["estimate"]) == np.sign(both["log2FoldChange"])).mean() >= 0.99


def test_one_outlying_exposure_does_not_hide_a_trend():
    rng = np.random.default_rng(13)
    dose = rng.normal(size=200)
    adata = table_of(0.5 * dose[:, None] + rng.normal(size=(200, 20)), dose=np.append(1000, dose[1:]))
    with pytest.warns(ss.ScsignWarning, match="'dose' has far outliers, in the samples 's0'"):
        assert run(adata, "dose", frame="none")["significant"].all()


def test_a_feature_of_one_level_among_many_gets_the_omnibus_test():
    values = np.column_stack([np.arange(200) >= 192, np.random.default_rng(14).normal(size=200)])
    table = run(table_of(values, group=np.arange(200) // 20), reference=0, frame="none")
    assert (table.loc["0", "omnibus_pvalue"] < 0.05).all()


def test_float32_levels_and_monthly_dates(small):
    months = pd.period_range("2020-01", periods=72, freq="M")[np.random.default_rng(15).permutation(72)]
    small.obs["day"] = (months.to_timestamp() - pd.Timestamp("2020-01-01")).days
    small.obs["month"] = months
    small.obs["dose"] = small.obs["group"].map({"ctrl": 0.1, "low": 0.2, "high": 0.3}).astype(np.float32)
    table = run(small, "dose", reference=0.1, groups=[0.3], covariates=["month"])
    assert_same(table, run(small, covariates=["day"], **HIGH))


def test_a_lone_change_that_ranks_cannot_show_among_many_features_is_explained():
    values = np.random.default_rng(0).normal(size=(14, 500))
    values[7:, 0] += 20
    with pytest.warns(ss.ScsignWarning, match=r"0\.00058, so 6 features would have to.*moderated_test"):
        assert not run(table_of(values, group=["a"] * 7 + ["b"] * 7), frame="none")["significant"].any()
