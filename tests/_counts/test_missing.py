"""Tables with NaN, under missing="omit" and "lowest"."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from bad_methods import called, pooled_t
from builders import assert_same, run, table_of, trial
from criteria import assert_controlled
from scipy import sparse, stats
from stored_cases import multimodal, saved

import scsign as ss
from scsign._methods.sign.default import DefaultTest
from scsign.cli import main

BOTH = pytest.mark.parametrize("method", ["sign_test", "moderated_test"])
OMIT, LOWEST = ({"frame": "none", "missing": way} for way in ("omit", "lowest"))
OWN = ["estimate", "se", "statistic", "pvalue"]
DESIGNS = {
    "two groups": {"groupby": "arm", "covariates": ["age"]},
    "plain": {"groupby": "arm", "subject": []},
    "batches": {"groupby": "arm", "covariates": ["visit"], "subject": []},
    "pairs": {"groupby": "visit", "reference": "a", "groups": ["b"], "subject": "person"},
    "levels": {"groupby": "visit", "reference": "a", "subject": "person"},
    "number": {"groupby": "age", "subject": "person"},
    "interaction": {"groupby": "arm", "interaction": "visit", "baseline": "a", "subject": "person"},
    "trend": {"groupby": "visit", "trend": True, "groups": ["a", "b", "c"]},
    "pairwise": {"groupby": "visit", "pairwise": True},
    "rest": {"groupby": "visit", "reference": "rest"},
    "curve": {"groupby": "age", "curve": True},
}


@pytest.fixture
def gapped():
    """Logs of six metabolites, of which the first is complete."""
    adata, rng = trial(visits=("a", "b", "c"), m=6), np.random.default_rng(1)
    adata.X = rng.normal(size=adata.shape)
    adata.X[:, 1:][rng.random((120, 5)) < 0.25] = np.nan
    yield adata
    plt.close("all")


def alone(adata, feature):
    """That feature, in the samples that have it."""
    return adata[~np.isnan(adata[:, feature].X[:, 0]), [feature]].copy()


@pytest.mark.filterwarnings("ignore::scsign.ScsignWarning")
@pytest.mark.parametrize("design", DESIGNS)
@BOTH
@pytest.mark.slow
def test_a_features_result_is_that_of_its_own_samples(gapped, method, design):
    table = run(gapped, method=method, **OMIT, **DESIGNS[design])
    # The moderated test shares variances, so only its estimate is the feature's alone.
    columns = table.columns.intersection([*OWN, "omnibus_pvalue"] if method == "sign_test" else ["estimate"]).tolist()
    columns += ["n_group", "n_reference", "mean_share_group"] * (design in ("two groups", "levels", "rest"))
    for feature in gapped.var_names:
        expected = run(alone(gapped, feature), method=method, frame="none", **DESIGNS[design])
        np.testing.assert_allclose(table.loc[[feature], columns], expected[columns], rtol=1e-9)


@pytest.mark.slow
def test_real_metabolites_get_the_pvalues_of_their_own_samples(study, shared):
    values = pd.read_csv(shared / "data/mars_ibs/metabolites.csv.gz", index_col=0, converters={0: str})
    obs = study("mars_ibs").obs.loc[values.index]
    adata = table_of(values.reset_index(drop=True), group=obs["Study.Group"].to_numpy(), who=obs["Subject"].to_numpy())
    options = {"reference": "H", "subject": "who", "frame": "none", "scale": "intensity"}
    table = run(adata, missing="omit", **options)
    for feature in adata.var_names:
        columns = ["pvalue", "omnibus_pvalue", "n_group", "n_reference"]
        np.testing.assert_allclose(table.loc[feature, columns], run(alone(adata, feature), **options)[columns], 1e-9)


def test_so_it_is_in_a_small_study_with_a_covariate(gapped):
    small, options = gapped[::9].copy(), {"method": "moderated_test", "covariates": ["age"]}
    table = run(small, "arm", **OMIT, **options)
    for feature in small.var_names:
        expected = run(alone(small, feature), "arm", frame="none", scale="log2", **options)
        assert table.loc[feature, "estimate"] == pytest.approx(expected["estimate"].item())


@pytest.mark.filterwarnings("ignore::scsign.ScsignWarning")
@pytest.mark.parametrize(
    ("n", "options"),
    [
        (18, {"covariates": ["dose", "age"]}),  # few can pay for a curve
        (60, {"covariates": ["dose", "age", "years"]}),
        (14, {"covariates": ["plate"]}),  # levels or a line, by the gaps
        (30, {"covariates": ["plate", "dose"]}),
        (40, {"covariates": ["dose", "age"], "subject": "pair"}),
        (16, {"covariates": ["plate"], "subject": "pair"}),
    ],
)
@pytest.mark.slow
def test_each_features_own_samples_choose_its_curves_and_levels(n, options):
    rng = np.random.default_rng(0)
    group = np.arange(n) % 2
    values = np.where(rng.random((n, 30)) < 0.2, np.nan, rng.normal(size=(n, 30)))
    numbers = {"dose": rng.lognormal(group / 2, 1.5), "age": rng.normal(size=n), "years": rng.integers(20, 35, n)}
    adata = table_of(values, group=group.astype(str), pair=np.arange(n) // 2, plate=rng.integers(1, 6, n), **numbers)
    options = options | {"method": "moderated_test", "frame": "none", "scale": "log2"}
    table = run(adata, missing="omit", **options)
    for feature in adata.var_names:
        try:
            expected = run(alone(adata, feature), **options)["estimate"].item()
        except ValueError:
            expected = np.nan
        assert table.loc[feature, "estimate"] == pytest.approx(expected, nan_ok=True)
    assert table["estimate"].count() > 15


def test_the_moderated_test_counts_each_features_own_freedom(gapped):
    gapped.X[60:] = np.where(np.isnan(gapped.X[:60]), np.nan, np.nan_to_num(gapped.X[60:]))  # equal groups
    table = run(gapped, "arm", method="moderated_test", **OMIT)
    np.testing.assert_allclose(table["df"] - table["prior_df"], (~np.isnan(gapped.X)).sum(axis=0) - 2)


@BOTH
def test_a_feature_that_one_level_lacks_is_still_tested_in_the_others(gapped, method):
    gapped.X[(gapped.obs["visit"] == "c").to_numpy(), 1] = gapped.X[:, 2] = np.nan
    table = run(gapped, "visit", reference="a", method=method, **OMIT)
    assert table.loc["1", "status"].tolist() == ["tested", "too few values"]
    assert table.loc["2", "status"].tolist() == ["too few values"] * 2
    assert table.loc["1", "n_group"].iloc[1] == 0
    later = table.query("group == 'c'").dropna(subset="pvalue")
    np.testing.assert_allclose(later["qvalue"], stats.false_discovery_control(later["pvalue"]))


@pytest.mark.parametrize("amounts", [False, True])
def test_lowest_ranks_below_everything_even_zero(gapped, amounts):
    if amounts:
        gapped.X = np.where(gapped.X < -1, 0, 100 * np.exp(gapped.X))
    filled = gapped.copy()
    filled.X = np.nan_to_num(gapped.X, nan=-1e3)
    table = run(gapped, "arm", **LOWEST)
    assert_same(table, run(filled, "arm", frame="none"), ["estimate", "pvalue"])
    assert set(table["n_group"]) == {60}


@BOTH
def test_lowest_finds_what_one_group_lacks(gapped, method):
    gapped.X[:60, 1] = np.nan
    row = run(gapped, "arm", method=method, **LOWEST).loc["1"]
    assert (row["significant"], row["higher_in"], row["prevalence_reference"]) == (True, "treated", 0)


@pytest.mark.parametrize("absent", [np.nan, 0])
def test_six_a_group_show_features_that_are_off_and_set_no_upper_bound(absent):
    rng = np.random.default_rng(0)
    amounts = np.exp(rng.normal(12, 2, 500) + rng.normal(0, 0.2, (12, 500)))
    amounts[:6, :50] = absent
    table = run(table_of(amounts, group=["a"] * 6 + ["b"] * 6), method="moderated_test", **LOWEST)
    assert table["significant"][:50].mean() > 0.8
    assert np.isinf(table["log2fc_high"]).tolist() == [True] * 50 + [False] * 450


def test_the_filter_takes_a_gap_for_a_feature_not_seen(gapped):
    gapped.X[:100, 2] = np.nan
    np.testing.assert_array_equal(ss.pp.filter_features(gapped, min_prevalence=0.5).X, np.delete(gapped.X, 2, axis=1))


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_one_modality_may_have_gaps():
    data = multimodal()
    data["metabolites"].X[0, 1] = np.nan
    options = {"mod": ["taxa", "metabolites"], "frame": {"metabolites": "none"}, "reference": "ctrl"}
    with pytest.raises(ValueError, match=r"In 'taxa'.*missing=\{name"):
        ss.tl.sign_test(data, "group", missing="omit", **options)
    ss.tl.sign_test(data, "group", missing={"metabolites": "omit"}, **options)
    assert data["metabolites"].uns["sign_test"]["params"]["missing"] == "omit"


def test_filling_in_does_not_make_chance_look_sure():
    rng, group = np.random.default_rng(0), ["a"] * 12 + ["b"] * 3

    def draw(_):
        logs = rng.normal(22, 2, 1000) + rng.normal(size=(15, 1000)) * 0.6 / np.sqrt(rng.chisquare(4, 1000))
        logs[(logs + rng.normal(0, 0.3, logs.shape) < 21) | (rng.random(logs.shape) < 0.05)] = np.nan
        return table_of(logs, group=group)

    assert_controlled(
        draw,
        lambda study: run(study, method="moderated_test", **LOWEST)["significant"],
        bad=lambda study: called(pooled_t(np.nan_to_num(study.X, nan=np.nanmin(study.X)), group)),
    )


@BOTH
@pytest.mark.parametrize("options", [OMIT, LOWEST])
class TestEitherWay:
    def test_a_complete_table_is_not_affected(self, gapped, method, options):
        gapped.X = np.nan_to_num(gapped.X, nan=0.5)
        expected = run(gapped, "arm", method=method, frame="none")
        assert_same(run(gapped, "arm", method=method, **options), expected, tolerance=0)

    def test_a_sample_without_values_is_left_out(self, gapped, method, options):
        expected = run(gapped[1:].copy(), "arm", method=method, **options)
        gapped.X[0] = np.nan
        gapped.X = sparse.csr_matrix(gapped.X)
        with pytest.warns(ss.ScsignWarning, match=r"1 sample \(no values\): 's0'"):
            assert_same(run(gapped, "arm", method=method, **options), expected)

    @pytest.mark.slow
    def test_it_saves_draws_and_repeats(self, gapped, method, options, tmp_path):
        gapped.X = 100 * np.exp(gapped.X)
        run(gapped, "arm", method=method, subject="person", **options)
        loaded = saved(gapped, tmp_path)
        np.testing.assert_array_equal(loaded.X, gapped.X)
        assert "missing" in ss.get.methods_text(loaded, method).lower()
        n_drawn = sum(len(points.get_offsets()) for points in ss.pl.feature(loaded, "1", key=method).collections[:2])
        assert n_drawn == (alone(gapped, "1").n_obs if options is OMIT else 120)
        assert ss.pl.trajectory(loaded, "1", key=method, over="visit").has_data()
        ss.tl.null_check(loaded, method, n_permutations=2)
        ss.tl.to_rank_genes_groups(loaded, method)
        assert np.isfinite(loaded.uns["rank_genes_groups"]["logfoldchanges"]["treated"]).all()

    def test_infinity_is_still_refused(self, gapped, method, options):
        gapped.X[3, 0] = -np.inf
        with pytest.raises(ValueError, match=r"'s3' has -inf for '0'.*Only NaN"):
            run(gapped, "arm", method=method, **options)


@BOTH
def test_refusals(gapped, method):
    with pytest.raises(ValueError, match="missing applies only with frame='none'"):
        run(gapped, "arm", method=method, missing="omit")
    with pytest.raises(ValueError, match="Choose from 'omit', 'lowest'"):
        run(gapped, "arm", method=method, frame="none", missing="drop")
    gapped.X[:60] = np.where(np.eye(6)[np.arange(60) % 6] * (np.arange(60) < 6)[:, None], 1, np.nan)
    with pytest.raises(ValueError, match=r"no feature can be tested.*1 usable sample"):
        run(gapped, "arm", method=method, **OMIT)


def test_the_command_reads_gaps_and_tests_them(gapped, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gapped.to_df().add_prefix("m").to_csv("values.csv")
    gapped.obs[["arm"]].to_csv("samples.csv")
    options = "--groupby arm --method moderated_test --frame none --missing omit"
    assert main(f"values.csv --metadata samples.csv {options}".split()) == 0
    written = pd.read_csv("scsign-results/results.tsv", sep="\t", index_col="feature").sort_index()
    np.testing.assert_allclose(written["pvalue"], run(gapped, "arm", method="moderated_test", **OMIT)["pvalue"])


def test_a_fault_in_a_fit_is_not_taken_for_too_few_values(monkeypatch):
    values = np.random.default_rng(0).normal(size=(20, 5))
    values[0, 0] = np.nan

    def broken(self, block):
        if block.shape[0] < 20:
            raise ValueError("a fault")
        return call(self, block)

    call = DefaultTest.__call__
    monkeypatch.setattr(DefaultTest, "__call__", broken)
    with pytest.raises(ValueError, match="a fault"):
        run(table_of(values, group=np.arange(20) % 2), frame="none", missing="omit")
