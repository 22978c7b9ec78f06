"""The shift between the groups: its posterior, what is averaged over it, and what the user is told."""

import numpy as np
import pytest
from bad_methods import plain_wilcoxon
from builders import SIX_TESTS, run, table_of
from scipy.special import ndtr, ndtri

import scsign as ss

pytestmark = pytest.mark.filterwarnings("ignore:The counts allow two readings")


def study(log_changes, codes, *, spread=0.5, seed=0, **obs):
    """Amounts that change along `codes`, sequenced to one depth. Also gives the unchanged features' shift."""
    rng = np.random.default_rng(seed)
    amounts = np.exp(spread * rng.normal(size=(len(codes), len(log_changes))) + np.outer(codes, log_changes))
    counts = rng.poisson(10**5 * amounts / amounts.sum(axis=1, keepdims=True))
    return table_of(counts, **{"group": codes, **obs}), -np.log(np.exp(log_changes).mean())


def scattered(codes, **obs):
    """Every feature changes by its own amount, so the counts say little of the shift."""
    return study(np.linspace(-2, 2, 12), codes, spread=0.3, **obs)[0]


TWO = np.repeat([0, 1], 30)


@pytest.mark.parametrize("fold", [1, 3, 300])
def test_the_posterior_finds_the_shift_of_a_crowd(fold):
    adata, shift = study(np.log(fold) * (np.arange(100) < 15), TWO)
    table = run(adata)
    stored = adata.uns["sign_test"]["shift"]
    assert stored["median"][0] == pytest.approx(shift, abs=0.1)
    assert stored["low"][0] < stored["median"][0] < stored["high"][0] < stored["low"][0] + 0.3
    assert stored["posterior"].sum() == pytest.approx(1)
    assert table["significant"].iloc[15:].sum() <= 3
    assert fold == 1 or plain_wilcoxon(adata)[15:].sum() > 3
    assert adata.var["sign_test_frame"].iloc[15:].mean() > 0.7
    assert fold == 1 or not adata.var["sign_test_frame"].iloc[:15].any()


def test_a_p_value_is_the_mean_tail_area_over_the_posterior():
    adata = scattered(TWO)
    table = run(adata)
    stored, level = adata.uns["sign_test"]["shift"], adata.obs["sign_test_frame_level"]
    edges, mass, tails = stored["edges"][0], stored["posterior"][0], []
    for shift in (edges[1:] + edges[:-1]) / 2:
        # A load makes the test divide by a level of our choice, and take it as known.
        adata.obs["load"] = adata.X.sum(axis=1) / (level * np.exp((shift - stored["median"][0]) * TWO))
        tails.append(ndtr(run(adata, load="load", key_added="known")["statistic"].to_numpy()))
    expected = ndtri(mass @ tails)
    assert (np.abs(expected) < 2).sum() >= 3
    np.testing.assert_allclose(table["statistic"].clip(-4, 4), expected.clip(-4, 4), atol=0.15)


DESIGNS = {
    **{f"{sign} {estimator}": (TWO, {"sign": sign, "estimator": estimator}) for sign, estimator in SIX_TESTS},
    "continuous": (np.linspace(0, 1.5, 60), {}),
    "paired": (TWO, {"subject": "person"}),
    "three levels": (np.repeat([0, 0.5, 1], 20), {"reference": 0}),
}


@pytest.mark.parametrize("name", DESIGNS)
def test_a_wider_prior_widens_every_interval_and_costs_hits(name):
    codes, options = DESIGNS[name]
    adata = scattered(codes, person=np.arange(60) % 30)
    narrow, wide = (run(adata, shift_sd=sd, **options) for sd in (0.02, 1))
    assert ((wide["log2fc_high"] - wide["log2fc_low"]) > 1.5 * (narrow["log2fc_high"] - narrow["log2fc_low"])).all()
    for column in narrow.filter(like="qvalue"):
        assert (wide[column] < 0.05).sum() < (narrow[column] < 0.05).sum() - 2


def test_the_omnibus_test_survives_a_takeover_in_one_level():
    codes = np.repeat([0, 0, 1], 20)
    adata, _ = study(np.log(500) * (np.arange(100) < 2), codes, group=np.repeat(["a", "b", "c"], 20))
    hits = run(adata, reference="a").query("group == 'b'")["omnibus_qvalue"] < 0.05
    assert hits.iloc[:2].all()
    assert hits.iloc[2:].sum() <= 1 < plain_wilcoxon(adata)[2:].sum()


def test_two_levels_that_cannot_be_compared_do_not_stop_the_others():
    group = np.repeat(["a", "b", "c"], 20)
    adata, _ = study(np.zeros(40), np.zeros(60), group=group, batch=np.repeat(["x", "y", "x", "y"], [10, 10, 20, 20]))
    assert run(adata, reference="a", covariates=["batch"])["omnibus_pvalue"].notna().all()


@pytest.mark.filterwarnings("error::scsign.ScsignWarning", "ignore:.*too small for a rank test")
class TestTheWarning:
    def test_a_shift_far_outside_the_prior(self):
        adata, shift = study(np.log(901) * (np.arange(100) < 1), TWO)
        assert np.exp(-shift) == pytest.approx(10)
        words = r"two readings of '1' against '0'.* fell (9\.\d|10|11)-fold.* stayed about the same, .* 99 lower"
        with pytest.warns(ss.ScsignWarning, match=rf"{words}.*load=.*spike-ins.*shift_sd="):
            run(adata)
        assert "second, clearly different shift" in ss.get.methods_text(adata)
        run(adata, shift_sd=2)

    def test_rival_crowds(self):
        adata, shift = study(np.log(3) * (np.arange(100) < 50), TWO, spread=0.3)
        with pytest.warns(ss.ScsignWarning, match="two readings"):
            table = run(adata)
        stored = adata.uns["sign_test"]["shift"]
        readings = np.sort([stored["median"][0], stored["rival"][0]])
        np.testing.assert_allclose(readings, [shift, shift + np.log(3)], atol=0.15)
        assert not table["significant"].any()

    @pytest.mark.parametrize("per_group", [6, 15, 100])
    def test_none_without_a_cause(self, per_group):
        for seed in range(10):
            adata, _ = study(np.log(4) * (np.arange(60) < 6), np.repeat([0, 1], per_group), spread=1, seed=seed)
            run(adata)
            assert np.isnan(adata.uns["sign_test"]["shift"]["rival"]).all()
