"""The shift between the groups: its estimate, what its doubt costs, and what the user is told."""

import numpy as np
import pytest
from bad_methods import plain_wilcoxon
from builders import SIX_TESTS, run, table_of

import scsign as ss

pytestmark = pytest.mark.filterwarnings("ignore:The counts allow two readings")


def study(log_changes, codes, *, spread=0.5, seed=0, **obs):
    """Amounts that change along `codes`, sequenced to one depth. Also gives the unchanged features' shift."""
    rng = np.random.default_rng(seed)
    amounts = np.exp(spread * rng.normal(size=(len(codes), len(log_changes))) + np.outer(codes, log_changes))
    counts = rng.poisson(10**5 * amounts / amounts.sum(axis=1, keepdims=True))
    return table_of(counts, **{"group": codes, **obs}), -np.log(np.exp(log_changes).mean())


TWO = np.repeat([0, 1], 30)


@pytest.mark.parametrize("fold", [1, 3, 300])
def test_the_bulk_gives_the_shift(fold):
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


@pytest.mark.parametrize(("changed", "fold"), [(40, 3), (40, 100), (45, 10)])
def test_so_does_a_bare_majority(changed, fold):
    adata, _ = study(np.log(fold) * (np.arange(100) < changed), TWO, spread=0.3)
    hits = run(adata)["significant"]
    assert hits[:changed].all()
    assert hits[changed:].sum() <= 4 < plain_wilcoxon(adata)[changed:].sum()


@pytest.mark.parametrize("method", ["sign_test", "moderated_test"])
def test_the_doubt_adds_to_each_variance(method):
    # With many samples and small changes, a statistic is the change over the root of both variances.
    adata = study(np.linspace(-1.2, 1.2, 60), np.repeat([0, 1], 400), spread=1.2)[0]
    table = run(adata, method=method)
    stored = adata.uns[method]["shift"]
    adata.obs["load"] = adata.X.sum(axis=1) / adata.obs[f"{method}_frame_level"]
    known = run(adata, method=method, load="load", key_added="known")["statistic"]
    doubt = np.where(known > 0, stored["high"] - stored["median"], stored["median"] - stored["low"]) / 1.96
    assert doubt.min() > 1.2 * np.sqrt(2 / 400)
    expected = known / np.hypot(1, doubt / (1.2 * np.sqrt(2 / 400)))
    np.testing.assert_allclose(table["statistic"], expected, rtol=0.15, atol=0.1)


@pytest.mark.parametrize("method", ["sign_test", "moderated_test"])
def test_shift_sd_runs_from_the_total_to_a_scattered_bulk(method):
    changes = np.append(np.random.default_rng(0).normal(0, 0.8, 99), 7)
    adata, shift = study(changes, TWO)
    found = {}
    for sd in 0.01, 0.35, 3:
        table = run(adata, method=method, shift_sd=sd)
        found[sd] = adata.uns[method]["shift"]["median"][0]
        assert sd != 0.01 or (table["significant"] == (table["share_qvalue"] < 0.05)).mean() > 0.95
    assert shift < -2
    np.testing.assert_allclose(list(found.values()), [0, 0, shift + np.median(changes)], atol=0.25)


def test_a_narrow_prior_overrules_a_takeover():
    adata, _ = study(np.log(901) * (np.arange(100) < 1), TWO)
    assert (run(adata, shift_sd=0.02).query("significant")["higher_in"] == "0").sum() == 99


@pytest.mark.parametrize("method", ["sign_test", "moderated_test"])
@pytest.mark.parametrize(
    "design",
    [
        {"reference": "ctrl", "covariates": ["age", "sex"], "correction": "holm"},
        {"pairwise": True},
        {"groupby": "age", "curve": True},
        {"reference": "ctrl", "interaction": "sex"},
    ],
    ids=str,
)
def test_share_qvalue_is_the_qvalue_on_plain_shares(small, method, design):
    stable, total = (run(small, method=method, frame=frame, **design) for frame in ("stable", "total"))
    np.testing.assert_allclose(stable["share_qvalue"], total["qvalue"], rtol=1e-12)
    assert not np.allclose(stable["qvalue"], total["qvalue"], equal_nan=True)
    assert "share_qvalue" not in total


DESIGNS = {
    **{f"{sign} {estimator}": (TWO, {"sign": sign, "estimator": estimator}) for sign, estimator in SIX_TESTS},
    "continuous": (np.linspace(0, 1.5, 60), {}),
    "paired": (TWO, {"subject": "person"}),
    "three levels": (np.repeat([0, 0.5, 1], 20), {"reference": 0}),
}


@pytest.mark.parametrize("name", DESIGNS)
def test_doubt_widens_every_interval_and_costs_hits(name):
    codes, options = DESIGNS[name]
    adata = study(np.linspace(-2, 2, 40), codes, spread=0.3, person=np.arange(60) % 30)[0]
    narrow, wide = (run(adata, shift_sd=sd, **options) for sd in (0.02, 0.5))
    assert ((wide["log2fc_high"] - wide["log2fc_low"]) > (narrow["log2fc_high"] - narrow["log2fc_low"])).all()
    for column in narrow.filter(regex="^(omnibus_)?qvalue"):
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

    def test_a_scattered_bulk_far_from_the_total(self):
        changes = np.append(np.random.default_rng(0).normal(0, 0.8, 99), 7)
        adata, shift = study(changes, TWO)
        with pytest.warns(ss.ScsignWarning, match=r"two readings.*stayed about the same.*Or else it fell"):
            run(adata)
        assert adata.uns["sign_test"]["shift"]["rival"][0] == pytest.approx(shift + np.median(changes), abs=0.25)

    def test_none_if_no_reading_has_hits(self):
        adata, _ = study(np.log(901) * (np.arange(100) < 1), np.repeat([0, 1], 3))
        assert not run(adata)["significant"].any()
        assert not adata.uns["sign_test"]["shift"]["n_lower"].any()

    @pytest.mark.parametrize("per_group", [6, 15, 100])
    def test_none_without_a_cause(self, per_group):
        for seed in range(10):
            adata, _ = study(np.log(4) * (np.arange(60) < 6), np.repeat([0, 1], per_group), spread=1, seed=seed)
            run(adata)
            assert np.isnan(adata.uns["sign_test"]["shift"]["rival"]).all()
