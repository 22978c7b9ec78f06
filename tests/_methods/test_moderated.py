"""The moderated test: against limma, against theory, and on studies whose answer is known."""

import numpy as np
import pytest
import small_studies
from bad_methods import called, lax_t, pooled_t, proportions
from builders import assert_no_contradiction, assert_same, community, run, table_of
from criteria import assert_controlled, assert_covers, false_share
from implant import COHORTS
from scipy import stats

import scsign as ss
from scsign._methods.moderated import statistics
from scsign._methods.moderated.prior import Prior, fit_prior, trend_basis

HIGH = {"reference": "ctrl", "groups": ["high"]}
LIMMA = {"limma": {}, "limma_covariates": {"covariates": ["age", "sex"]}, "limma_three": {}}


def moderated(data, groupby="group", **options):
    return run(data, groupby, method="moderated_test", **options)


def hits_of(study, **options):
    return moderated(study, **options)["significant"]


def student(study):
    return called(pooled_t(np.sqrt(proportions(study)), study.obs["group"]))


def groups(first, second):
    return ["a"] * first + ["b"] * second


@pytest.fixture(params=LIMMA)
def logs(request, small, reference):
    """A table of logs, the arguments that test it, and limma's answer."""
    if request.param == "limma_three":
        small = small[small.obs.groupby("group").cumcount() < 3].copy()
    small.X = np.log2(small.X + 1.0)
    return small, HIGH | LIMMA[request.param] | {"frame": "none"}, reference("small", request.param)


def test_logs_agree_with_limma(logs):
    adata, options, limma = logs
    table = moderated(adata, **options)
    np.testing.assert_allclose(table["estimate"], limma["logFC"], atol=1e-10)
    assert table["log2fc"].isna().all()
    # The trends differ by smoother. With three a group, the prior is most of each variance.
    variance, pvalue = (1.15, 2) if adata.n_obs == 72 else (1.5, 3)
    assert np.abs(np.log(table["variance"] / limma["s2_post"])).max() < np.log(variance)
    assert np.abs(np.log(table["pvalue"] / limma["p"])).max() < np.log(pvalue)


def test_given_limmas_prior_the_shrinkage_is_exact(logs, monkeypatch):
    adata, options, limma = logs
    prior = Prior(limma["s2_prior"].to_numpy(), limma["df_prior"].clip(upper=1e15).to_numpy())
    seen = []
    monkeypatch.setattr(statistics, "fit_prior", lambda variances, df, *_: seen.append((variances, df)) or prior)
    table = moderated(adata, **options)
    np.testing.assert_allclose(prior.moderate(*seen[0]), limma["s2_post"], rtol=1e-8)
    if "covariates" in options:  # the samples' weights differ, so the guard for unequal spread has a say
        assert (table["pvalue"] >= limma["p"] * (1 - 1e-8)).all()
        return
    np.testing.assert_allclose(table[["variance", "statistic"]], limma[["s2_post", "t"]], rtol=1e-8, atol=1e-10)
    finite = np.isfinite(limma["df_prior"])  # limma caps infinite degrees of freedom
    np.testing.assert_allclose(table["pvalue"][finite], limma["p"][finite], rtol=1e-8)


@pytest.mark.parametrize("mixed_df", [False, True])
def test_the_prior_that_made_the_variances_is_recovered(mixed_df):
    rng = np.random.default_rng(0)
    means, df = rng.normal(size=20_000), rng.integers(1, 9, 20_000) if mixed_df else np.full(20_000, 4)
    truth = np.exp(-means / 2)
    prior = fit_prior(truth * rng.f(df, 6), df.astype(float), trend_basis(means), np.ones(20_000))
    assert np.median(prior.df) == pytest.approx(6, rel=0.1)
    assert np.median(np.abs(np.log(prior.variance / truth))) < 0.05


def test_outlying_variances_neither_weaken_the_prior_nor_hide_under_it():
    rng = np.random.default_rng(0)
    wild = np.arange(5000) < 50
    variances = rng.f(4, 20, 5000) * np.where(wild, 100, 1)
    prior = fit_prior(variances, np.full(5000, 4.0), trend_basis(rng.normal(size=5000)), np.ones(5000))
    assert np.median(prior.df) > 12  # by plain moments, these 50 bring it down to 7
    assert np.median((prior.moderate(variances, 4) / variances)[wild]) > 0.7


@pytest.mark.parametrize("n_features", [8, 2000])
@pytest.mark.slow
def test_pvalues_are_uniform_under_the_model(n_features):
    rng, pvalues, known = np.random.default_rng(0), [], []
    for _ in range(4000 // n_features):
        values = rng.normal(size=(6, n_features)) * np.sqrt(4 / rng.chisquare(4, n_features))
        pvalues += list(moderated(table_of(values, group=groups(3, 3)), frame="none")["pvalue"])
        known += list(2 * stats.norm.sf(np.abs(stats.ttest_ind(values[:3], values[3:]).statistic)))

    def uniform(found):
        levels = np.array([0.01, 0.05, 0.5])
        shares = np.less.outer(found, levels).mean(axis=0)
        return (np.abs(shares - levels) < 3.5 * np.sqrt(levels * (1 - levels) / 4000)).all()

    assert uniform(pvalues)
    assert not uniform(known)  # each variance taken as known


def test_pairs_are_a_test_of_their_differences():
    values = np.random.default_rng(0).normal(size=(8, 2))  # two features are too few to share anything
    table = moderated(table_of(values, group=groups(4, 4), person=list("wxyzwxyz")), frame="none", subject="person")
    np.testing.assert_allclose(table["pvalue"], stats.ttest_rel(values[4:], values[:4]).pvalue)


def test_intensities_are_logged():
    logs = np.random.default_rng(0).normal(15, 1, (6, 50))
    as_logs, raw = (moderated(table_of(own, group=groups(3, 3)), frame="none") for own in (logs, 2**logs))
    assert_same(as_logs, raw)
    np.testing.assert_allclose(raw["log2fc"], logs[3:].mean(axis=0) - logs[:3].mean(axis=0))


def replicates(rng, folds, depths=(1, 1), n=3):
    """Counts like those of RNA-seq, from 2 to 2,000 reads a gene."""
    means = np.outer(np.repeat(depths, n), rng.permutation(np.geomspace(2, 2000, len(folds))))
    means[n:] *= folds
    return table_of(rng.poisson(means * rng.lognormal(0, 0.15, means.shape)), group=groups(n, n))


@pytest.mark.parametrize("depths", [(1, 1), (4, 1)])
def test_three_replicates_show_a_one_way_change_and_its_size(depths):
    folds = np.where(np.arange(3000) < 600, 4, 1)
    adata = replicates(np.random.default_rng(0), folds, depths)
    table = moderated(adata)
    changed, hits = table[:600], table["significant"]
    assert changed["significant"].mean() > 0.8
    bad = student(adata)
    assert false_share(hits, folds > 1) < 0.07 < false_share(bad, folds > 1)
    assert changed["log2fc"].median() == pytest.approx(2, abs=0.1)
    assert_covers(2, changed[["log2fc", "log2fc_low", "log2fc_high"]], between=(0.92, 0.99))
    assert ((table["ci_low"] > 0) | (table["ci_high"] < 0)).equals(table["pvalue"] < 0.05)
    assert_no_contradiction(table)


def test_a_gene_that_is_switched_on_has_a_finite_change_and_no_upper_bound():
    adata = replicates(np.random.default_rng(0), np.ones(500))
    adata.X[:, 0] = [0, 0, 0, 500, 600, 550]
    row = moderated(adata).iloc[0]
    assert row["significant"]
    assert 6 < row["log2fc_low"] < row["log2fc"] < 13
    assert row["log2fc_high"] == np.inf


def test_a_load_or_spike_ins_fix_the_shift():
    adata = replicates(np.random.default_rng(0), np.where(np.arange(500) < 450, 4, 1))
    adata.obs["cells"] = adata.X.sum(axis=1)
    spiked, loaded = moderated(adata, frame=adata.var_names[460:]), moderated(adata, load="cells")
    assert set(spiked["status"][460:]) == {"in the frame"}
    for table in spiked, loaded:
        assert table["log2fc"][:450].median() == pytest.approx(2, abs=0.15)


def test_estimated_counts_give_nearly_the_same():
    rng = np.random.default_rng(0)
    adata = replicates(rng, np.where(np.arange(1000) < 100, 3, 1))
    whole = moderated(adata)
    adata.X[:, ::2] += rng.uniform(-0.3, 0.3, (6, 500)) * (adata.X[:, ::2] > 0)
    assert np.corrcoef(moderated(adata)["statistic"], whole["statistic"])[0, 1] > 0.995
    assert adata.uns["moderated_test"]["scale"] == "fractional counts"


@pytest.mark.slow
def test_a_small_group_in_a_sparse_table_gives_no_false_hits():
    rng = np.random.default_rng(0)
    assert_controlled(
        lambda _: table_of(community(rng, 33, m=400, depth=300), group=groups(30, 3)), hits_of, bad=student
    )


@pytest.mark.parametrize("frame", ["stable", "none"])
@pytest.mark.slow
def test_a_small_group_that_varies_more_gives_no_false_hits(frame):
    rng, spread = np.random.default_rng(0), np.repeat([0.1, 0.6], [20, 4])[:, None]
    assert_controlled(
        lambda _: table_of(rng.poisson(500 * rng.lognormal(0, spread, (24, 500))), group=groups(20, 4)),
        lambda study: hits_of(study, frame=frame),
        bad=student,
    )


def test_a_curve_finds_a_hump_and_its_peak():
    rng = np.random.default_rng(0)
    dose, logs = np.linspace(0, 1, 16), rng.normal(0, 0.3, (16, 100))
    logs[:, 0] += 2 * np.sin(np.pi * dose)
    table = moderated(table_of(logs, dose=dose), "dose", curve=True, frame="none")
    assert table["pvalue"].idxmin() == "0"
    assert table.loc["0", "peak_at"] == pytest.approx(0.5, abs=0.11)
    assert table.loc["0", "estimate"] == pytest.approx(2, abs=0.6)


def test_a_constant_feature_gets_a_status(small):
    small.X[:, 3] = 7
    assert moderated(small, frame="none", **HIGH)["status"].value_counts().to_dict() == {
        "tested": 59,
        "no variation": 1,
    }
    small.X[:] = 7
    assert set(moderated(small, frame="none", **HIGH)["status"]) == {"no variation"}


def test_refusals(small):
    with pytest.raises(ValueError, match=r"no published form.*frame='none'"):
        moderated(small, published=True, **HIGH)
    small.X = (small.X > 0) * 1.0
    with pytest.raises(ValueError, match=r"only presence and absence.*sign_test"):
        moderated(small, frame="none", **HIGH)


@pytest.mark.usefixtures("shared")
class TestRealStudies:
    @pytest.mark.slow
    def test_yeast_at_three_replicates(self):
        assert small_studies.yeast_power("moderated_test", 3) >= 0.87
        # Cultures differ as a whole, so 5% is out of reach: limma errs in 9 of these 100 draws, and edgeR in 11.
        bad = sum(lax_t(study).any() for study in small_studies.draws(3, 100, null=True))
        assert small_studies.yeast_null_runs("moderated_test") <= 10 < bad

    @pytest.mark.parametrize("scenario", ["3 a group", "5 a group, depth"])
    @pytest.mark.slow
    def test_implants(self, scenario):
        def draw(index):
            seed, cohort = divmod(index, len(COHORTS))
            return small_studies.SCENARIOS[scenario](COHORTS[cohort], seed)[0]

        assert_controlled(draw, lambda study: small_studies.METHODS["moderated_test"](study)["significant"], bad=lax_t)

    def test_six_hours_change_no_cell_type(self, study):
        assert moderated(study("kang_cell_types"), reference="control", subject="subject")["significant"].sum() <= 1


def test_the_paragraph_names_the_model(small):
    moderated(small, reference="ctrl")
    text = ss.get.methods_text(small, "moderated_test")
    assert all(words in text for words in ("moderated t-test", "log(count + 1)", "winsorized means", "Simes"))


@pytest.mark.filterwarnings("ignore:.*too small for a rank test")
def test_log_intensities_above_30_are_not_logged_again():
    logs = np.random.default_rng(0).normal(20, 1, (12, 200))
    logs[:, 1] += 15
    table = moderated(table_of(logs, group=groups(6, 6)), frame="none")
    np.testing.assert_allclose(table["estimate"], logs[6:].mean(axis=0) - logs[:6].mean(axis=0))
    assert run(table_of(logs, group=groups(6, 6)), frame="none")["log2fc"].isna().all()
