"""Unequal spread and features that move together give no false hits."""

import numpy as np
import pytest
from bad_methods import called, plain_wilcoxon
from builders import run, table_of
from criteria import assert_controlled
from scipy import stats

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::scsign.ScsignWarning")]


def erratic(seed, sizes, ratio, change=0):
    """The small group's logs vary `ratio` times more. The first 100 features change, half of them each way."""
    rng, group = np.random.default_rng(seed), np.repeat([1, 0], sizes)
    logs = 0.25 * ratio ** group[:, None] * rng.normal(size=(len(group), 1000))
    logs[:, :100] += change * np.outer(group, [1, -1] * 50)
    return table_of(rng.poisson(500 * np.exp(logs)), group=group)


@pytest.mark.parametrize(("sizes", "ratio"), [((8, 24), 3), ((10, 100), 3)])
def test_a_small_erratic_group(sizes, ratio):
    def exact(study):
        cases = study.obs["group"].to_numpy() == 1
        return called(stats.mannwhitneyu(study.X[cases], study.X[~cases], method="exact").pvalue)

    assert_controlled(
        lambda seed: erratic(seed, sizes, ratio),
        lambda study: run(study)["significant"],
        bad=exact if sizes[0] == 8 else plain_wilcoxon,
    )


def test_equal_spreads_keep_wilcoxons_power():
    studies = [erratic(seed, (10, 100), 1, change=0.35) for seed in range(5)]
    ours = np.mean([run(study, frame="total")["significant"][:100] for study in studies])
    assert ours >= np.mean([plain_wilcoxon(study)[:100] for study in studies]) - 0.02 > 0.5


def test_a_spread_that_grows_along_a_skewed_number():
    def draw(seed):
        rng = np.random.default_rng(seed)
        exposure = rng.lognormal(0, 1, 60)
        return table_of(100 * np.exp(0.2 * (1 + exposure[:, None]) * rng.normal(size=(60, 1000))), x=exposure)

    def ranks_on_the_number(study):
        return called(stats.pearsonr(stats.rankdata(study.X, axis=0), study.obs[["x"]].to_numpy()).pvalue)

    assert_controlled(
        draw, lambda study: run(study, "x", frame="none", scale="intensity")["significant"], bad=ranks_on_the_number
    )


def test_a_community_whose_taxa_move_together(study):
    source = study("ravel_bv")

    def draw(seed):
        return table_of(source.X, x=np.random.default_rng(seed).permutation(source.obs["pH"].to_numpy()))

    def as_if_the_shift_were_known(study):
        run(study, "x")
        ratios = stats.rankdata(study.X / study.obs[["sign_test_frame_level"]].to_numpy(), axis=0)
        return called(stats.pearsonr(ratios, study.obs[["x"]].to_numpy()).pvalue)

    assert_controlled(draw, lambda study: run(study, "x")["significant"], bad=as_if_the_shift_were_known)
