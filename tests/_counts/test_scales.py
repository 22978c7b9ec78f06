"""Logs are told from amounts without a unit, and have a fold change once their base is known."""

import warnings

import numpy as np
import pytest
from builders import NUMBERS, assert_same, community, run, table_of

import scsign as ss

BOTH = pytest.mark.parametrize("method", ["sign_test", "moderated_test"])
CHANGES = ["log2fc", "log2fc_low", "log2fc_high"]
GROUP = np.repeat([0, 1], [14, 10])


def concentrations():
    """The first ten of 80 are fourfold higher."""
    rng = np.random.default_rng(0)
    return rng.lognormal(rng.normal(5, 1.5, 80), 0.3, (24, 80)) * 4.0 ** np.outer(GROUP, np.arange(80) < 10)


@BOTH
@pytest.mark.parametrize("unit", [1e-3, 1e-9, 1e4])
def test_the_unit_of_concentrations_changes_nothing(method, unit):
    values = np.array([float(f"{value:.3g}") for value in concentrations().ravel()]).reshape(24, 80)
    tables = [run(table_of(values * own, group=GROUP), method=method, frame="none") for own in (1, unit * 1.01)]
    assert_same(*tables, NUMBERS + CHANGES, 1e-6)
    assert tables[1]["log2fc"][:10].mean() == pytest.approx(2, abs=0.15)


@BOTH
@pytest.mark.parametrize(("scale", "log"), [("log2", np.log2), ("ln", np.log), ("log10", np.log10)])
@pytest.mark.parametrize("unit", [1, 1e-3], ids=["positive", "signed"])
def test_logs_to_a_known_base_give_the_fold_changes_of_the_amounts(method, scale, log, unit):
    logs = table_of(log(concentrations() * unit), group=GROUP)
    expected = run(table_of(concentrations(), group=GROUP), method=method, frame="none")
    assert run(logs, method=method, frame="none")[CHANGES].isna().all(axis=None)
    assert_same(run(logs, method=method, frame="none", scale=scale), expected, ["pvalue", *CHANGES], 1e-5)
    with pytest.raises(ValueError, match="frame='none'"):
        run(logs, method=method)
    amounts = run(table_of(concentrations(), group=GROUP), method=method, scale="intensity")
    assert_same(run(logs, method=method, scale=scale), amounts, ["pvalue", *CHANGES], 1e-5)


@pytest.mark.parametrize("base", [None, 2])
def test_scanpys_note_gives_the_base_of_the_layer_that_was_logged(base):
    values = concentrations()
    adata = table_of(values, group=GROUP)
    expected = run(adata, frame="none")
    adata.layers["logs"], adata.uns["log1p"] = np.log1p(values) / np.log(base or np.e), {"base": base}
    assert_same(run(adata, frame="none", layer="logs"), expected, CHANGES)
    differences = np.diff([np.log2(1 + values[code == GROUP]).mean(axis=0) for code in (0, 1)], axis=0)[0]
    np.testing.assert_allclose(run(adata, method="moderated_test", frame="none", layer="logs")["log2fc"], differences)
    assert run(adata, frame="none").equals(expected)


@pytest.mark.parametrize(
    "form",
    [
        lambda counts: counts + 0.25 * (counts > 5),
        lambda counts: counts / 3.7,
        lambda counts: np.expm1(np.log1p(counts)),
    ],
)
def test_that_note_does_not_get_unlogged_counts_refused(form):
    adata = table_of(form(community(np.random.default_rng(0), 24)), group=GROUP)
    adata.var["genus"] = list("ab") * 40
    expected = run(adata)
    adata.uns["log1p"] = {"base": None}
    assert run(adata).equals(expected)
    np.testing.assert_allclose(ss.pp.aggregate_taxa(adata, "genus").X.sum(), adata.X.sum())


def test_that_note_is_not_borrowed_by_other_layers():
    values = np.random.default_rng(0).uniform(20, 60, 50) * np.random.default_rng(1).normal(1, 0.15, (24, 50))
    adata = table_of(np.log1p(values), group=GROUP)
    adata.layers["amounts"], adata.layers["log2"], adata.uns["log1p"] = values, np.log2(values), {"base": None}
    assert run(adata, frame="none")["log2fc"].notna().all()
    assert run(adata, frame="none", layer="log2")["log2fc"].isna().all()
    with warnings.catch_warnings(action="ignore"):
        ss.tl.sign_test(adata, "group", frame="none", layer="amounts")
    assert adata.uns["sign_test"]["scale"] != "log-transformed values"


def test_a_table_that_could_be_either_needs_its_scale():
    adata = table_of({"a": np.linspace(2, 9, 24) ** 1.1}, group=GROUP)
    with pytest.raises(ValueError, match=r"amounts or their logs.*scale='intensity'"):
        run(adata, method="moderated_test", frame="none")
    with pytest.warns(ss.ScsignWarning, match="no fold changes.*scale="):
        assert run(adata, frame="none")["log2fc"].isna().all()
    difference = np.log2(adata.X[GROUP == 1]).mean() - np.log2(adata.X[GROUP == 0]).mean()
    found = run(adata, method="moderated_test", frame="none", scale="intensity")
    assert found["log2fc"].item() == pytest.approx(difference)


def test_a_scale_that_cannot_be_right_is_refused(small):
    with pytest.raises(ValueError, match="Choose from 'counts'"):
        run(small, "sex", scale="log")
    with pytest.raises(ValueError, match="use sign_test"):
        run(small, "sex", method="ancombc", scale="relative")
    small.X = small.X - 1
    with pytest.raises(ValueError, match="no value can be negative"):
        run(small, "sex", scale="counts")


@BOTH
def test_logs_of_loads_are_refused_and_amounts_taken_in_any_unit(small, method):
    logs = np.random.default_rng(0).uniform(9.8, 11.4, 72)
    small.obs = small.obs.assign(logs=logs, cells=10**logs, billions=10 ** (logs - 9.4), narrow=1000 * logs)
    with pytest.raises(ValueError, match=r"seems to hold logarithms.*really are amounts"):
        run(small, "sex", method=method, load="logs")
    assert_same(*(run(small, "sex", method=method, load=name) for name in ("cells", "billions")))
    assert run(small, "sex", method=method, load="narrow")["pvalue"].notna().any()
