"""Chosen contrasts, a least change, and levels that are too small or too shallow."""

import anndata as ad
import numpy as np
import pytest
from builders import NUMBERS, assert_same, community, run, table_of
from scipy import stats

import scsign as ss

BOTH = pytest.mark.parametrize("method", ["sign_test", "moderated_test"])
TREATED = {"treated": {"low": 0.5, "high": 0.5, "ctrl": -1}}


def by_level(folds, size, seed=0):
    """Well-covered counts, in which each level multiplies the first features by its `folds`."""
    rng, levels = np.random.default_rng(seed), np.repeat(list(folds), size)
    means = np.geomspace(300, 30, 120) * rng.lognormal(0, 0.2, (len(levels), 120))
    factors = np.repeat(list(folds.values()), size, axis=0)
    means[:, : factors.shape[1]] *= factors
    return table_of(rng.poisson(means), group=levels)


@BOTH
def test_a_chosen_pair_is_that_of_all_pairs_and_is_corrected_on_its_own(small, method):
    pairs = run(small, method=method, pairwise=True, groups=["ctrl", "low", "high"])
    chosen = run(small, method=method, contrasts=[("ctrl", "high"), ("high", "low")])
    assert list(chosen["contrast"].unique()) == ["ctrl vs high", "high vs low"]
    assert_same(last := chosen.query("group == 'high'"), pairs.query("reference == 'low'"), NUMBERS[:-1])
    np.testing.assert_allclose(last["qvalue"], stats.false_discovery_control(last["pvalue"]))
    forward = pairs.query("contrast == 'high vs ctrl'")
    np.testing.assert_allclose(chosen.query("group == 'ctrl'")["log2fc"], -forward["log2fc"], atol=1e-6)


@BOTH
def test_a_mean_of_treatments_is_one_of_log_fold_changes(method):
    study = by_level({"ctrl": [1, 1, 1], "low": [4, 4, 2], "high": [4, 1 / 4, 8]}, 15)
    table = run(study, method=method, contrasts=TREATED)
    np.testing.assert_allclose(table["log2fc"].iloc[:3], [2, 0, 2], atol=0.25)
    assert list(table.index[table["significant"]]) == ["0", "2"]
    assert table.loc["0", ["contrast", "n_group", "n_reference"]].tolist() == ["treated", 30, 15]


def test_a_difference_of_differences_is_beyond_ranks():
    study = by_level({"a": [1, 1], "b": [4, 1], "c": [2, 1], "d": [8, 4]}, 8)
    contrasts = {"gain": {"d": 1, "c": -1, "b": -1, "a": 1}}
    table = run(study, method="moderated_test", contrasts=contrasts)
    assert list(table.index[table["significant"]]) == ["1"]
    assert table.loc["1", "log2fc"] == pytest.approx(2, abs=0.4)
    with pytest.raises(ValueError, match="moderated_test"):
        run(study, contrasts=contrasts)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"contrasts": {"x": {"low": 1, "ctrl": -2}}}, "must sum to 0"),
        ({"contrasts": {"x": {"low": np.nan, "ctrl": -1}}}, "must sum to 0"),
        ({"contrasts": [("low", "low")]}, "with itself"),
        ({"contrasts": [("low", "control")]}, "'control'"),
        ({"contrasts": ("low", "ctrl")}, "list of .group, reference. pairs"),
        ({"contrasts": [("low", "ctrl", 1), ("low", "high", -1)]}, "list of"),
        ({"contrasts": []}, "list of"),
        ({"contrasts": TREATED, "pairwise": True}, "pairwise"),
        ({"contrasts": TREATED, "method": "ancombc"}, "moderated_test"),
        ({"min_log2fc": -1, "reference": "ctrl"}, "positive number"),
        ({"min_log2fc": True, "reference": "ctrl"}, "positive number"),
        ({"min_log2fc": 1, "sign": "presence", "reference": "ctrl"}, "fold change"),
        ({"min_log2fc": 1, "groupby": "age", "curve": True}, "no fold change"),
    ],
)
def test_refusals_store_nothing(small, arguments, words):
    with pytest.raises((ValueError, KeyError), match=words):
        run(small, **arguments)
    assert not small.varm


@BOTH
def test_a_change_on_the_threshold_is_null_though_half_of_its_estimates_exceed_it(method):
    study = by_level({"a": [1] * 22, "b": [8, 1 / 8] + [2, 1 / 2] * 10}, 20)
    plain, table = run(study, method=method), run(study, method=method, min_log2fc=1)
    assert plain["significant"].iloc[:22].all()
    assert 4 < (table["log2fc"].iloc[2:22].abs() > 1).sum() < 16
    assert table["significant"].iloc[:2].all()
    assert (table["pvalue"].iloc[2:22] < 0.05).sum() <= stats.binom.ppf(0.99, 20, 0.05)
    assert (table["pvalue"] >= plain["pvalue"]).all()
    assert_same(run(study, method=method, min_log2fc=0), plain)


@BOTH
@pytest.mark.filterwarnings("ignore::scsign.ScsignWarning")
def test_a_level_of_one_sample_gets_rows_with_a_status(method):
    study = table_of(community(np.random.default_rng(0), 25), group=[*"abc" * 8, "lone"])
    table = run(study, method=method, reference="a")
    assert table.query("group == 'lone'")["status"].tolist() == ["too few samples"] * 80
    assert table.query("group == 'lone'")["pvalue"].isna().all()
    assert "too few samples to test lone vs a" in ss.get.methods_text(study)
    with pytest.raises(ValueError, match="too few samples"):
        ss.pl.volcano(study, group="lone")
    expected = run(study[:24].copy(), method=method, reference="a")
    assert_same(table.query("group == 'c'"), expected.query("group == 'c'"), [*NUMBERS, "omnibus_pvalue"])


@BOTH
@pytest.mark.filterwarnings("ignore::scsign.ScsignWarning")
def test_blanks_leave_the_omnibus_test_its_hits(method):
    study = by_level({"a": [1] * 8, "b": [3, 1 / 3] * 4, "c": [1] * 8, "blank": [1] * 8}, 10)
    study.X[30:] = np.random.default_rng(0).binomial(study.X[30:].astype(int), 0.003)
    table = run(study, method=method, reference="a").query("group == 'b'")
    assert (table["omnibus_qvalue"].iloc[:8] < 0.05).all()
    assert (table["omnibus_qvalue"].iloc[8:] < 0.05).sum() <= 1


@BOTH
@pytest.mark.slow
def test_names_with_slashes_are_saved_drawn_described_and_permuted(small, method, tmp_path):
    small.obs["group"] = small.obs["group"].replace({"ctrl": "+/+"})
    contrasts = {"z/mean": {"low": 0.5, "high": 0.5, "+/+": -1}, "a": {"high": 1, "low": -1}}
    table = run(small, method=method, contrasts=contrasts, min_log2fc=0.5)
    small.write_h5ad(tmp_path / "saved.h5ad")
    saved = ad.read_h5ad(tmp_path / "saved.h5ad")
    assert ss.get.results(saved).set_index("feature").equals(table)
    assert [ax.get_title() for ax in ss.pl.volcano(saved).axes] == ["z/mean", "a"]
    assert len(ss.pl.feature(saved, "t28", group="z/mean").get_xticks()) == 3
    assert len(ss.pl.feature(saved, "t28", group="a").get_xticks()) == 2
    ss.tl.null_check(saved, n_permutations=2)
    text = ss.get.methods_text(saved)
    assert "z/mean (0.5 × low + 0.5 × high − 1 × +/+)" in text
    assert "at most 0.5" in text
    assert "(z/mean) and" in text


def test_tests_agree_only_on_the_same_weights(small):
    run(small, contrasts=TREATED)
    run(small, method="moderated_test", contrasts={"treated": {"low": 0.25, "high": 0.75, "ctrl": -1}})
    with pytest.raises(ValueError, match="two tests of the same groups"):
        ss.get.concordance(small)
