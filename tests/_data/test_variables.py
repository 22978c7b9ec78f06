"""Several tested columns in one call."""

import anndata as ad
import numpy as np
import pytest
from builders import NUMBERS, assert_same, run

import scsign as ss

COLUMNS, REFERENCE = ["group", "sex", "age"], {"group": "ctrl"}


@pytest.mark.parametrize("method", ["sign_test", "moderated_test"])
def test_each_is_its_own_test_adjusted_for_the_others(small, method):
    table = run(small, COLUMNS, method=method, reference=REFERENCE)
    assert list(table["variable"].unique()) == COLUMNS
    for name in COLUMNS:
        others = [own for own in COLUMNS if own != name]
        alone = run(small, name, method=method, reference=REFERENCE.get(name), covariates=others)
        for group, rows in table.query("variable == @name").groupby("group"):
            assert_same(rows, alone[alone["group"] == group], [*NUMBERS, "log2fc", "log2fc_shrunk"])
    assert table["omnibus_pvalue"].notna().equals(table["variable"] == "group")


@pytest.mark.parametrize(
    ("groupby", "arguments", "words"),
    [
        ([], {}, "at least one column"),
        (["age", "age"], {}, "only once"),
        (COLUMNS, {"reference": "ctrl"}, "name each reference with its column"),
        (COLUMNS, {"reference": {"diet": "chow"}}, "'diet'"),
        (COLUMNS, {}, "as in reference={'group': 'ctrl'}"),
        (COLUMNS, {"pairwise": True}, "one tested column"),
        (["group", "nowhere"], {}, "nowhere"),
    ],
)
def test_refusals_store_nothing(small, groupby, arguments, words):
    with pytest.raises((ValueError, KeyError), match=words):
        run(small, groupby, **arguments)
    assert not small.varm


def test_a_variable_with_too_few_samples_does_not_stop_the_others(small):
    small.obs["flag"] = ["y"] + ["x"] * 71
    with pytest.warns(ss.ScsignWarning, match="too few samples to test 'flag: y vs x'"):
        table = run(small, ["flag", "age"])
    assert set(table.query("variable == 'flag'")["status"]) == {"too few samples"}
    assert_same(table.query("variable == 'age'"), run(small, "age", covariates=["flag"]))


@pytest.mark.slow
def test_a_saved_result_is_drawn_permuted_and_reported(small, tmp_path):
    table = run(small, COLUMNS, reference=REFERENCE)
    small.write_h5ad(tmp_path / "saved.h5ad")
    saved = ad.read_h5ad(tmp_path / "saved.h5ad")
    assert ss.get.results(saved).set_index("feature").equals(table)

    ax = ss.pl.heatmap(saved, features=["t28"], cluster=False)
    per_two_sd = table.loc["t28", "log2fc"] * [1, 1, 1, 2 * small.obs["age"].std(ddof=0)]
    np.testing.assert_allclose(ax.images[0].get_array()[0], per_two_sd)
    *levels, number = (own.get_xlim()[1] for own in ss.pl.forest(saved).axes)
    assert number < min(levels) / 10
    assert ss.pl.feature(saved, "t28", group="age").get_xlabel() == "age"

    ss.tl.null_check(saved, n_permutations=2)
    assert saved.uns["sign_test"]["null_check"]["hits"].shape == (2, 4)
    assert "Each variable was adjusted for the others." in ss.get.methods_text(saved)
    ss.io.write_report(saved, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "group: high vs ctrl" in page
    assert "Not drawn" not in page


@pytest.mark.slow
def test_antibiotics_lower_the_butyrate_producers_of_hmp2(study):
    reference = {"diagnosis": "nonIBD", "antibiotics": "No"}
    table = run(study("hmp2_ibd"), ["diagnosis", "antibiotics", "age"], reference=reference, subject="subject")
    hits = table.query("significant and variable == 'antibiotics'").filter(like="Roseburia", axis=0)
    assert set(hits["higher_in"]) == {"No"}
