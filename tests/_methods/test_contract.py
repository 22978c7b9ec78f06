"""What all tests promise alike."""

import inspect
from contextlib import nullcontext

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from builders import NUMBERS, STATSMODELS_NAMES, assert_same, run
from scipy import sparse
from statsmodels.stats.multitest import multipletests

import scsign as ss
from scsign._cli.arguments import SHARED
from scsign._methods import METHODS

HIGH = {"reference": "ctrl", "groups": ["high"]}
FRAMED = ("sign_test", "moderated_test")
COLUMNS = [
    *("feature", "group", "reference", *NUMBERS, "significant", "higher_in"),
    *("prevalence_group", "prevalence_reference", "status", "contrast", "log2fc", "log2fc_low", "log2fc_high"),
    *("mean_share_group", "mean_share_reference", "n_group", "n_reference"),
]


@pytest.fixture(params=list(METHODS))
def method(request):
    return request.param


@pytest.fixture
def test(method):
    def call(data, groupby="group", **options):
        options = {**HIGH, **({"n_instances": 16} if method == "aldex2" else {}), **options}
        return run(data, groupby, method=method, **options)

    return call


@pytest.fixture
def refused(test):
    """The call raises with this message, and leaves no trace."""

    def check(adata, message, error=ValueError, **options):
        obs, var, uns = adata.obs.copy(), adata.var.copy(), set(adata.uns)
        with pytest.raises(error, match=message):
            test(adata, **options)
        pd.testing.assert_frame_equal(adata.obs, obs)
        pd.testing.assert_frame_equal(adata.var, var)
        assert set(adata.uns) == uns
        assert not adata.varm

    return check


def test_its_function_takes_the_shared_arguments_and_those_it_describes(method):
    arguments = set(inspect.signature(getattr(ss.tl, method)).parameters)
    assert arguments == {"data", "key_added", *SHARED, *METHODS[method].options()}
    assert set(METHODS[method].plots) <= set(ss.pl.__all__)


@pytest.mark.parametrize(
    ("method", "published"),
    [(name, own) for name in METHODS for own in (False, True) if not (own and name == "moderated_test")],
)
class TestResults:
    @pytest.mark.slow
    def test_table_and_direction(self, small, test, method, published):
        counts = small.X.copy()
        table = test(small, published=published)
        assert list(table.reset_index().columns[: len(COLUMNS)]) == COLUMNS
        assert table.loc[["t28", "t19"], "significant"].all()
        assert table.loc["t28", "estimate"] > 0 > table.loc["t19", "estimate"]
        assert list(table.loc[["t28", "t19"], "higher_in"]) == ["high", "ctrl"]
        assert table.loc["t40", ["prevalence_reference", "prevalence_group"]].tolist() == [0, 0.75]
        assert small.uns[method]["format_version"] == 11
        np.testing.assert_array_equal(small.X, counts)
        assert "library_size" not in small.obs

    def test_shares_sizes_and_fold_changes(self, small, test, method, published):
        shares = small.to_df().div(small.X.sum(axis=1), axis=0)[2:].groupby(small.obs["group"].astype(str)).mean()
        table = test(small[2:].copy(), published=published)
        np.testing.assert_allclose(table[["mean_share_group", "mean_share_reference"]].T, shares.loc[["high", "ctrl"]])
        assert set(zip(table["contrast"], table["n_group"], table["n_reference"], strict=True)) == {
            ("high vs ctrl", 24, 22)
        }
        changes = table[["log2fc", "log2fc_low", "log2fc_high"]]
        if method == "aldex2" or (published and method not in FRAMED):
            logs = table[["estimate", "ci_low", "ci_high"]]
            np.testing.assert_allclose(changes, logs if method == "aldex2" else logs / np.log(2))
        assert changes.isna().all(axis=None) == (published and method == "sign_test")

    def test_swapped_labels_mirror_the_effect(self, small, test, published):
        forward, backward = (
            test(small, published=published),
            test(small, published=published, reference="high", groups=["ctrl"]),
        )
        assert_same(forward, backward.assign(estimate=-backward["estimate"]), ["estimate", "pvalue"], 1e-6)
        assert forward["significant"].equals(backward["significant"])

    def test_an_all_zero_feature_changes_nothing(self, small, test, published):
        wider = ad.AnnData(np.insert(small.X, 5, 0, axis=1), obs=small.obs.copy())
        wider.var_names = small.var_names.insert(5, "ghost")
        table = test(wider, published=published, min_prevalence=0)
        assert_same(test(small, published=published, min_prevalence=0), table)
        assert table.loc["ghost", "status"] == "low prevalence"
        assert table.loc["ghost", NUMBERS].isna().all()

    @pytest.mark.parametrize("storage", [sparse.csr_matrix, sparse.csc_array, np.asfortranarray])
    @pytest.mark.slow
    def test_storage_and_threads_do_not_matter(self, small, test, published, storage):
        other = small.copy()
        other.X = storage(small.X.astype(np.float32))
        assert_same(test(small, published=published), test(other, published=published, n_jobs=1), tolerance=0)


@pytest.mark.filterwarnings("ignore::anndata.ImplicitModificationWarning")
def test_a_view_gives_the_same_and_leaves_its_parent(small, test, method):
    test(small)
    stored, keep = small.varm[method].copy(), np.arange(72) % 5 > 0
    assert_same(test(small[keep]), test(small[keep].copy()), tolerance=0)
    pd.testing.assert_frame_equal(small.varm[method], stored)
    assert small.uns[method]["n_obs"] == 72


@pytest.mark.parametrize("kind", ["h5ad", "zarr"])
@pytest.mark.slow
def test_results_survive_saving_whatever_the_names(small, test, method, tmp_path, kind):
    names = {"ctrl": "don't / won't", "low": "=1+1", "high": "$high$ é"}
    small.obs = small.obs.rename(columns={"group": "my group (a-b)", "age": "age * 2"})
    small.obs["my group (a-b)"] = small.obs["my group (a-b)"].map(names)
    table = test(small, "my group (a-b)", reference=names["ctrl"], groups=None, covariates=["age * 2"])
    assert set(table["group"]) == {"=1+1", "$high$ é"}
    getattr(small, f"write_{kind}")(tmp_path / f"saved.{kind}")
    loaded = getattr(ad, f"read_{kind}")(tmp_path / f"saved.{kind}")
    pd.testing.assert_frame_equal(ss.get.results(loaded, method), ss.get.results(small, method))
    assert ss.get.methods_text(loaded, method) == ss.get.methods_text(small, method)


def test_stored_parameters_repeat_the_test(small, test, method):
    first = test(small, covariates=["age"], rng=np.random.default_rng(3))
    getattr(ss.tl, method)(small, **small.uns[method]["params"], key_added="again")
    assert_same(first, ss.get.results(small, "again").set_index("feature"), tolerance=0)


def test_a_marker_absent_from_controls_is_found(small, test, method):
    row = test(small).loc["t40"]
    assert row["significant"]
    assert 0 < row["estimate"] < 12
    assert not METHODS[method].has_pvalues or np.isfinite(row[NUMBERS].astype(float)).all()


def test_results_follow_reordering_and_say_so_after_subsetting(small, test, method):
    table = test(small)
    assert_same(ss.get.results(small[:, ::-1], method).set_index("feature"), table)
    with pytest.warns(ss.ScsignWarning, match="60 features, and the object now has 72 and 10"):
        assert_same(ss.get.results(small[:, :10], method).set_index("feature"), table)


class TestSamplesLeftOut:
    def test_other_levels(self, small, test):
        assert_same(test(small), test(small[small.obs["group"] != "low"].copy()))

    def test_empty_samples(self, small, test, method):
        expected = test(small[3:].copy())
        small.X[:3] = 0
        with pytest.warns(ss.ScsignWarning, match=r"3 samples \(no counts\): 's00', 's01', 's02'"):
            assert_same(test(small), expected)
        assert list(small.uns[method]["left_out"]["samples"]) == ["s00", "s01", "s02"]

    def test_missing_covariates(self, small, test):
        expected = test(small[::2].copy(), covariates=["age"])
        small.obs["age"] = small.obs["age"].where(np.arange(72) % 2 == 0)
        with pytest.warns(ss.ScsignWarning, match=r"24 samples \(missing age\)"):
            assert_same(test(small, covariates=["age"]), expected)

    def test_a_missing_value_in_an_unused_column_has_no_effect(self, small, test):
        expected = test(small)
        small.obs["age"] = np.nan
        assert_same(test(small), expected)


class TestRefusals:
    def test_a_group_of_one(self, small, refused):
        refused(small[23:].copy(), "'ctrl' of 'group' has 1 usable sample")

    def test_a_batch_identical_to_the_group(self, small, refused):
        small.obs["batch"] = small.obs["group"].map({"ctrl": "x", "low": "x", "high": "y"})
        refused(small, "'batch' is confounded with 'group'", covariates=["age", "batch"])

    def test_a_number_with_one_word(self, small, refused):
        small.obs["age"] = small.obs["age"].astype(str).mask(small.obs_names == "s05", "not collected")
        refused(small, "'age' holds numbers and also the text 'not collected'", covariates=["age"])

    def test_numbers_stored_as_text(self, small, refused):
        small.obs["age"] = small.obs["age"].astype(str).astype("category")
        refused(small, "'age' holds .* numbers stored as text", covariates=["age"])

    def test_an_infinite_covariate(self, small, refused):
        small.obs.loc["s03", "age"] = np.inf
        refused(small, "'age' is infinite for the samples 's03'", covariates=["age"])

    @pytest.mark.parametrize("transform", ["log1p", "log1p of a subset", "log2 of counts per million", "unnormalised"])
    @pytest.mark.slow
    def test_logarithms(self, small, refused, test, transform):
        expected, counts = test(small.copy()), small.X
        shares = counts / counts.sum(axis=1, keepdims=True)
        small.layers["counts"] = counts
        small.X = {"log2 of counts per million": np.log2(1e6 * shares + 1), "unnormalised": np.log1p(counts)}.get(
            transform, np.log1p(1e4 * shares)
        )
        refused(small[:, 40:55].copy() if "subset" in transform else small, "log-transformed.*layer=.*'counts'")
        assert_same(test(small, layer="counts"), expected)

    def test_negative_values(self, small, refused):
        small.X = small.X - small.X.mean(axis=0)
        refused(small, "negative values.*frame='none'")

    @pytest.mark.parametrize("total", [1, 100])
    def test_proportions_are_for_the_tests_with_a_frame(self, small, refused, test, method, total):
        small.X = total * small.X / small.X.sum(axis=1, keepdims=True)
        if method in FRAMED:
            assert test(small).loc["t28", "significant"]
        else:
            refused(small, "proportions.*sampling of whole reads.*sign_test")

    @pytest.mark.parametrize("value", [np.nan, np.inf])
    def test_a_missing_count(self, small, refused, value):
        small.X = small.X.astype(float)
        small.X[4, 7] = value
        refused(small, "sample 's04' has (nan|inf) for 't07'.*frame='none'.*missing='omit'.*missing='lowest'")

    @pytest.mark.parametrize("axis", ["obs_names", "var_names"])
    def test_duplicate_ids(self, small, refused, axis):
        names = getattr(small, axis)
        setattr(small, axis, [*names[:-1], names[2]])
        refused(small, f"duplicated: '{names[2]}'")

    def test_a_filter_that_removes_everything(self, small, refused):
        small.X[0, :30] = small.X[1, 30:] = 0
        refused(small, "min_prevalence=1 removes all 60 features", min_prevalence=1)

    def test_a_key_that_holds_something_else(self, small, refused):
        small.uns["mine"] = "notes"
        refused(small, "'mine' already names something else", key_added="mine")

    @pytest.mark.parametrize(
        ("options", "error", "message"),
        [
            ({"groupby": "grp"}, KeyError, "'grp' is not a column.*'group', 'age', 'sex'"),
            ({"reference": None, "groups": None}, ValueError, "reference='ctrl'"),
            ({"reference": "Ctrl"}, ValueError, "no level 'Ctrl'.*'ctrl', 'high', 'low'"),
            ({"groups": ["ctrl"]}, ValueError, "other than the reference"),
            ({"covariates": ["group"]}, ValueError, "holds the tested column"),
            ({"layer": "counts"}, KeyError, "layer='counts' does not exist"),
            ({"mod": "taxa"}, ValueError, "this is an AnnData"),
            ({"min_prevalence": 5}, ValueError, "between 0 and 1"),
            ({"alpha": 5}, ValueError, "between 0 and 1"),
            ({"correction": "fdr"}, ValueError, "'benjamini-hochberg'"),
            ({"n_jobs": 0}, ValueError, "positive whole number"),
            ({"key_added": "a/b"}, ValueError, "without a slash"),
        ],
    )
    def test_arguments(self, small, refused, options, error, message):
        refused(small, message, error, **options)


@pytest.mark.parametrize("covariates", [[], ["marker", "sex"]])
@pytest.mark.slow
def test_no_result_depends_on_the_reference_or_on_a_third_level(small, test, method, covariates):
    small.obs["marker"] = np.exp(np.random.default_rng(0).normal(size=72) + 1.5 * (small.obs["group"] == "low"))
    alone, first = test(small, covariates=covariates), test(small, groups=None, covariates=covariates)
    second = test(small, reference="high", groups=None, covariates=covariates).query("group == 'ctrl'")
    first = first.query("group == 'high'")
    if method != "moderated_test":  # which fits all levels in one model
        assert_same(first, alone, [*NUMBERS, "log2fc", "log2fc_low"], tolerance=0)
    omnibus = [name for name in first if name.startswith("omnibus") and name != "omnibus_significant"]
    assert omnibus
    assert_same(first, second, ["pvalue", *omnibus], 1e-4)  # ALDEx2 works in single precision


def test_blanks_as_a_third_level_cost_no_hit(small, test, method):
    expected, low = test(small), (small.obs["group"] == "low").to_numpy()
    small.X[low] = np.random.default_rng(0).multinomial(50, small.X.sum(axis=0) / small.X.sum(), low.sum())
    table = test(small, groups=None).query("group == 'high'")
    if method == "moderated_test":  # whose levels share their variances
        assert table["significant"][expected["significant"]].all()
    assert_same(table, expected, ["estimate"] if method == "moderated_test" else NUMBERS, tolerance=0)


@pytest.mark.parametrize("paired", [False, True])
def test_a_small_study_is_sent_to_the_moderated_test(small, test, method, paired):
    few = small[[0, 1, 2, 3, 48, 49, 50, 51]].copy()
    few.obs["person"] = list("abcdabcd")
    told = pytest.warns(ss.ScsignWarning, match="4 against 4 samples.*too small.*Use moderated_test")
    with nullcontext() if method == "moderated_test" else told:
        assert test(few, subject="person" if paired else None)["n_group"].eq(4).all()


def test_two_features_cannot_show_which_changed(small, refused):
    refused(small[:, [1, 28]].copy(), "among 2 features|at least 3 features")


def test_the_order_of_features_does_not_matter_at_20_reads(small, test):
    rng = np.random.default_rng(0)
    small.X = rng.multinomial(20, small.X / small.X.sum(axis=1, keepdims=True))
    assert_same(test(small[:, rng.permutation(60)].copy()), test(small), tolerance=1e-5)


def test_an_interaction_of_covariates(small, test):
    small.obs["product"] = small.obs["age"] * (small.obs["sex"] == "m")
    assert_same(
        test(small, covariates=["age * sex"]), test(small, covariates=["age", "sex", "product"]), tolerance=1e-5
    )


def test_one_column_of_metadata_with_numbers_as_levels(small, test):
    expected = test(small)
    small.obs = small.obs[["group"]].assign(group=small.obs["group"].map({"ctrl": 0.0, "low": 1.0, "high": 2.0}))
    table = test(small, reference=0, groups=["2"])
    assert_same(table, expected)
    assert (table["group"].iloc[0], table["reference"].iloc[0]) == ("2", "0")


@pytest.mark.parametrize(("correction", "name"), STATSMODELS_NAMES.items())
def test_corrections_cover_the_tested_features(small, correction, name):
    table = run(small, correction=correction, min_prevalence=0.6, **HIGH).dropna(subset="pvalue")
    assert 10 < len(table) < 60
    np.testing.assert_allclose(table["qvalue"], multipletests(table["pvalue"], method=name)[1])


def test_centred_values_get_a_rank_test_without_a_frame(small):
    logs = np.log1p(small.X)
    expected = run(ad.AnnData(logs, obs=small.obs, var=small.var), frame="none", **HIGH)
    small.X = logs - logs.mean(axis=0)
    assert_same(run(small, frame="none", **HIGH), expected)


def test_a_constant_feature_gets_a_status(small):
    small.X[:, 3] = 7
    table = run(small, frame="none", covariates=["age"], **HIGH)
    assert table["status"].value_counts().to_dict() == {"tested": 59, "no variation": 1}
    assert table.loc["t03", NUMBERS].isna().all()
