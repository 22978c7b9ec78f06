"""The moderated test with many levels, or with deeper controls."""

import numpy as np
import pytest
from builders import assert_same, run, table_of
from scipy import stats

LOGS = {"method": "moderated_test", "frame": "none", "scale": "log2"}
CONTRASTS = {"pair": {"high": 1, "low": -1}, "treated": {"low": 0.5, "high": 0.5, "ctrl": -1}}
PRIOR_DF, PRIOR_VARIANCE, CHANGED = 6, 0.09, np.arange(3000) < 300


def six_levels(erratic=1.0):
    """Logs from limma's model, two a level. A tenth of the features are higher in b and c, and c may vary more."""
    rng, levels = np.random.default_rng(0), np.repeat(list("abcdef"), 2)
    logs = rng.normal(size=(12, 3000)) * np.sqrt(PRIOR_VARIANCE * PRIOR_DF / rng.chisquare(PRIOR_DF, 3000))
    logs[levels == "c"] *= erratic
    return table_of(logs + 1.5 * np.outer(np.isin(levels, ["b", "c"]), CHANGED) + rng.normal(8, 1, 3000), group=levels)


def with_the_true_prior(study):
    """The p-values of b against a."""
    cells, df = study.X.reshape(6, 2, -1), PRIOR_DF + 6
    variance = (cells.var(axis=1, ddof=1).sum(axis=0) + PRIOR_DF * PRIOR_VARIANCE) / df
    return 2 * stats.t.sf(np.abs(cells[1].mean(axis=0) - cells[0].mean(axis=0)) / np.sqrt(variance), df)


@pytest.mark.parametrize("covariates", [[], ["age", "sex"]])
def test_contrasts_and_thresholds_agree_with_limma(small, reference, covariates):
    small.X, limma = np.log2(small.X + 1.0), reference("small", "limma_contrasts" + "_covariates" * bool(covariates))
    for least, column in (None, "p"), (0.5, "p_treat"):
        table = run(small, contrasts=CONTRASTS, covariates=covariates, min_log2fc=least, **LOGS)
        np.testing.assert_allclose(table["estimate"], limma["logFC"], atol=1e-9)
        assert np.abs(np.log(table["variance"].to_numpy() / limma["s2_post"].to_numpy())).max() < np.log(1.15)
        assert np.abs(np.log(table["pvalue"].to_numpy() / limma[column].to_numpy())).max() < np.log(2)


def test_six_levels_of_two_share_their_degrees_of_freedom():
    study = six_levels()
    table, best = run(study, reference="a", **LOGS).query("group == 'b'"), with_the_true_prior(study)
    assert table["df"].median() == pytest.approx(PRIOR_DF + 6, rel=0.1)
    assert table["significant"][CHANGED].sum() > 0.95 * (stats.false_discovery_control(best) < 0.05)[CHANGED].sum()


def test_an_erratic_level_neither_spoils_the_others_nor_is_called():
    study = six_levels(erratic=4)
    table, alone = run(study, reference="a", **LOGS), run(study, reference="a", groups=["b"], **LOGS)
    assert table.query("group == 'b'")["significant"][CHANGED].sum() >= alone["significant"][CHANGED].sum()
    assert (table.query("group == 'c'")["pvalue"][~CHANGED] < 0.05).mean() < 0.05 + 2 * np.sqrt(0.05 * 0.95 / 2700)


def test_levels_that_are_left_out_take_no_part():
    study = six_levels()
    chosen = run(study, reference="a", groups=["b", "c"], **LOGS)
    for group, rows in run(study[:6].copy(), reference="a", **LOGS).groupby("group"):
        assert_same(rows, chosen[chosen["group"] == group])


def test_wild_type_in_both_batches_links_their_mutants():
    rng, levels = np.random.default_rng(0), np.repeat(["wild", "first", "wild", "second"], 6)
    means = np.geomspace(300, 30, 100) * rng.lognormal(0, 0.15, (24, 100))
    means[12:, :2] *= 4  # the batch
    means[18:, 1:3] *= 4  # the second mutant
    study = table_of(rng.poisson(means), group=levels, batch=np.repeat(["x", "y"], 12))
    arguments = {"contrasts": [("second", "first")], "covariates": ["batch"]}
    table = run(study, method="moderated_test", **arguments)
    assert list(table.index[table["significant"]]) == ["1", "2"]
    np.testing.assert_allclose(table["log2fc"].iloc[:3], [0, 2, 2], atol=0.4)
    with pytest.raises(ValueError, match="moderated_test"):
        run(study, **arguments)


@pytest.mark.parametrize("ratio", [10, 50])
def test_deeper_controls_cost_no_power(ratio):
    def hits(depth):
        rng = np.random.default_rng(0)
        means = rng.permutation(np.geomspace(1, 100, 3000)) * rng.lognormal(0, 0.15, (8, 3000))
        means[4:, CHANGED] *= np.tile([3, 1 / 3], 150)
        study = table_of(np.vstack([rng.poisson(means[4:]), rng.poisson(means[:4] * depth)]), group=list("bbbbaaaa"))
        return run(study, method="moderated_test", reference="a")["significant"]

    deep = hits(ratio)
    assert deep[CHANGED].sum() >= 0.95 * hits(1)[CHANGED].sum()
    assert deep[~CHANGED].sum() <= stats.binom.ppf(0.99, deep.sum(), 0.05)
