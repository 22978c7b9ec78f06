"""After `anndata.concat`, results are labelled rightly or not at all."""

from functools import cache
from itertools import product
from pathlib import Path

import anndata as ad
import numpy as np
import pytest
from builders import table_of

import scsign as ss

pytestmark = pytest.mark.filterwarnings("ignore::scsign.ScsignWarning", "ignore:.*names are not unique")
MERGES = ["first", "same", "unique", "only"]
MIXED = "is not one whole test"


@cache
def analysed(method, reference, prefix):
    """The first feature is ten times as high in b."""
    group = np.tile(["a", "b"], 12)
    counts = np.random.default_rng(0).poisson(50, (24, 6))
    counts[group == "b", 0] *= 10
    adata = table_of(counts, group=group, study=np.repeat(["x", "y"], 12))
    adata.var_names = prefix + adata.var_names
    options = {"cohort": "study"} if method == "meta_analysis" else {}
    getattr(ss.tl, method)(adata, "group", reference=reference, frame="total", key_added="own", **options)
    return adata


@pytest.mark.parametrize("method", ["sign_test", "screen", "meta_analysis"])
@pytest.mark.parametrize("axis", [0, 1])
def test_no_merge_gives_the_wrong_direction(method, axis):
    parts = analysed(method, "a", "p"), analysed(method, "b", "q" if axis else "p")
    read, refusals = [], []
    for merge, uns_merge in product(MERGES, MERGES):
        joined = ad.concat(parts, axis=axis, merge=merge, uns_merge=uns_merge)
        try:
            table = ss.get.results(joined, "own", by_cohort=method == "meta_analysis")
        except (KeyError, ValueError) as error:
            refusals.append(str(error))
        else:
            assert set(table[table["feature"].isin(["p0", "q0"])]["higher_in"]) == {"b"}
            read.append((merge, uns_merge))
    assert all(MIXED in own or "no results under" in own for own in refusals)
    assert read == ([] if axis else [("first", "first")])


@pytest.mark.parametrize("method", ["sign_test", "screen", "meta_analysis"])
def test_plots_and_the_report_refuse_too_and_a_rerun_mends_it(method, tmp_path):
    parts = analysed(method, "a", "p"), analysed(method, "b", "q")
    joined = ad.concat(parts, axis=1, merge="first", uns_merge="first")
    for adata in joined, joined[:, 6:]:
        for read in ss.pl.volcano, ss.pl.forest, ss.get.methods_text, ss.tl.null_check:
            with pytest.raises(ValueError, match=MIXED):
                read(adata, "own")
        with pytest.raises(ValueError, match=MIXED):
            ss.io.write_report(adata, tmp_path / "report.html")
    assert ss.get.results(joined[:, :6], "own")["higher_in"][0] == "b"
    ss.tl.sign_test(joined, "group", frame="total", key_added="own")
    assert list(joined.varm) == ["own"]
    assert ss.get.results(joined, "own")["higher_in"][[0, 6]].tolist() == ["b", "b"]


def test_answers_to_one_question_can_be_joined():
    parts = analysed("sign_test", "b", "p"), analysed("sign_test", "b", "q")
    table = ss.get.results(ad.concat(parts, axis=1, merge="first", uns_merge="first"), "own")
    assert table["higher_in"][[0, 6]].tolist() == ["b", "b"]
    assert "stamp" not in table


def test_another_tests_fields_are_not_taken_up():
    parts = analysed("sign_test", "a", "p"), analysed("screen", "b", "p")
    table = ss.get.results(ad.concat(parts, merge="first", uns_merge="first"), "own")
    assert (table["contrast"][0], table["higher_in"][0]) == ("b vs a", "b")


@pytest.mark.parametrize("key", ["sign_test", "screen"])
def test_joined_features_of_an_earlier_format_are_refused(key):
    saved = ad.read_h5ad(Path(__file__).parents[1] / "data" / "results_format_6.h5ad")
    with pytest.raises(ValueError, match=MIXED):
        ss.get.results(ad.concat([saved, saved], axis=1, merge="first", uns_merge="first", index_unique="-"), key)
