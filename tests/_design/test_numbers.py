"""Numbers that are labels or planned doses, and groups too small for the prevalence filter."""

import numpy as np
import pandas as pd
import pytest
from builders import assert_same, community, run, table_of

import scsign as ss
from scsign.cli import main

METHODS = ["sign_test", "moderated_test", "aldex2", "ancom", "ancombc"]


def batched(n, batch):
    rng = np.random.default_rng(0)
    counts = rng.poisson(100 * rng.lognormal(0, 1, (batch.max() + 1, 40))[batch] * rng.lognormal(0, 0.3, (n, 40)))
    return table_of(counts, group=np.arange(n) % 2, batch=batch, lettered=[f"b{own}" for own in batch])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.filterwarnings("ignore:.*too small for")
def test_numbered_batches_are_levels(method):
    adata = batched(18, np.arange(18) // 3 + 1)
    expected = run(adata, method=method, covariates=["lettered"])
    assert_same(run(adata, method=method, covariates=["batch"]), expected, tolerance=1e-3)
    assert "Each value of batch" in ss.get.methods_text(adata, method)
    adata.obs["batch"] = adata.obs["batch"].astype("category")
    assert_same(run(adata, method=method, covariates=["batch"]), expected)


def test_so_are_many_that_count_up_from_one():
    adata = batched(96, np.arange(96) // 6 + 1)
    assert_same(*(run(adata, method="moderated_test", covariates=[name]) for name in ("batch", "lettered")))


def test_levels_that_would_determine_the_group_stay_a_line():
    adata = batched(12, np.arange(12) % 6)
    del adata.obs["lettered"]
    found = run(adata, method="moderated_test", covariates=["batch"], frame="none", subject=[])
    design = np.column_stack([np.ones(12), adata.obs["batch"], adata.obs["group"]])
    np.testing.assert_allclose(found["estimate"], np.linalg.lstsq(design, np.log2(adata.X + 1))[0][-1])
    assert adata.uns["moderated_test"]["as_levels"] == []


def test_the_command_makes_numbers_levels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    adata = batched(120, np.arange(120) // 4 + 101)
    adata.to_df().add_prefix("t").to_csv("counts.csv")
    adata.obs[["group", "batch"]].to_csv("samples.csv")
    command = "counts.csv --metadata samples.csv --groupby group --covariates batch --subject --categorical"
    assert main([*command.split(), "batch"]) == 0
    written = pd.read_csv("scsign-results/results.tsv", sep="\t", index_col="feature")
    assert_same(written, run(adata, covariates=["lettered"]).add_prefix("t", axis=0), ["pvalue"], 1e-4)
    assert main([*command.split(), "plate"]) != 0


@pytest.mark.parametrize("method", ["sign_test", "moderated_test", "ancombc"])
@pytest.mark.parametrize(
    ("doses", "jitter"), [([0, 1, 2, 5, 50], 0), ([0, 1, 2, 5, 50], 0.01), ([0, 1, 10, 50, 100], 0)]
)
def test_a_planned_dose_is_no_outlier(method, doses, jitter):
    rng = np.random.default_rng(0)
    dose = np.repeat(doses, 8) * rng.lognormal(0, jitter, 40)
    means = 500 * rng.lognormal(0, 0.2, (40, 200)) * 2 ** np.outer(dose, 0.04 * (np.arange(200) < 20))
    table = run(table_of(rng.poisson(means), dose=dose), "dose", method=method)[:20]
    assert table["log2fc"].mean() == pytest.approx(0.04, abs=0.002)
    assert ((table["log2fc_low"] < 0.04) & (table["log2fc_high"] > 0.04)).mean() >= 0.85


def test_one_subjects_repeated_outlier_is_still_pulled_in():
    person = np.arange(90) // 3
    adata = table_of(community(np.random.default_rng(0), 90), bmi=np.where(person, 20 + person / 3, 250), person=person)
    with pytest.warns(ss.ScsignWarning, match="far outliers"):
        run(adata, "bmi", subject="person")


@pytest.mark.parametrize("method", METHODS)
def test_a_small_groups_own_feature_is_found(method):
    counts, group = community(np.random.default_rng(0), 490, 30), np.arange(490) < 20
    counts[:, 0], counts[:, 1] = 40 * group, 40 * (np.arange(490) % 60 == 0)
    table = run(table_of(counts, group=group), method=method, **{"n_instances": 16} if method == "aldex2" else {})
    assert table.loc["0", ["significant", "higher_in"]].tolist() == [True, "True"]
    assert table.loc["1", "status"] == "low prevalence"  # in 9 samples, which is under half of the small group


def test_so_are_the_markers_of_many_levels():
    level = np.arange(250) // 10
    markers = 30 * (level[:, None] == np.arange(25))
    adata = table_of(np.hstack([markers, community(np.random.default_rng(0), 250, 30)]), group=level)
    table = run(adata, reference="rest", frame="total")
    assert table.loc[table["group"] == table.index, "significant"].tolist() == [True] * 25
