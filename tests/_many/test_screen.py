import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from bad_methods import called, proportions, wilcoxon
from builders import NUMBERS, assert_no_contradiction, assert_same, community, run, table_of
from criteria import assert_controlled
from scipy import sparse
from statsmodels.stats.multitest import multipletests
from stored_cases import saved

import scsign as ss
from scsign._many.screen import fit
from scsign.io._mudata import new_mudata

mudata = pytest.importorskip("mudata")
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
NAMES = [f"m{index}" for index in range(6)]


@pytest.fixture
def taxa():
    """Six exposures in obs. Feature 15 doubles with each unit of m0, and 16 halves."""
    rng = np.random.default_rng(0)
    exposures, counts = rng.normal(size=(120, 6)), community(rng, 120, depth=60_000)
    keep = np.full(counts.shape, 0.1)
    keep[:, [15, 16]] *= 2 ** np.outer(exposures[:, 0], [1, -1])
    obs = dict(zip(NAMES, exposures.T, strict=True)) | {"age": rng.normal(50, 9, 120), "sex": ["f", "m"] * 60}
    return table_of(rng.binomial(counts, keep.clip(max=1)), **obs, diet=["meat", "fish", "vegan"] * 40)


@pytest.fixture
def both(taxa):
    metabolites = table_of(taxa.obs[NAMES].reset_index(drop=True))[::-1].copy()
    taxa.obs = taxa.obs.drop(columns=NAMES)
    return new_mudata({"taxa": taxa, "metabolites": metabolites})


def screened(data, exposures=NAMES, **options):
    ss.tl.screen(data, exposures, **options)
    return ss.get.results(data, "screen").set_index(["exposure", "feature"])


def singles(data, exposures=NAMES, **options):
    return pd.concat({name: run(data, name, **options) for name in exposures})


def assert_close(screen, single):
    assert screen["status"].tolist() == single["status"].tolist()
    described = ["n_group", "n_reference", "prevalence_group", "mean_share_reference"]
    np.testing.assert_allclose(screen[described], single[described])
    np.testing.assert_allclose(screen[NUMBERS[:-1]], single[NUMBERS[:-1]], rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("options", [{}, {"covariates": ["age", "sex"]}])
def test_it_agrees_with_single_calls_and_corrects_over_all_pairs(taxa, options):
    table = screened(taxa, **options)
    assert_close(table, singles(taxa, **options))
    tested = table.dropna(subset="pvalue")
    np.testing.assert_allclose(tested["qvalue"], multipletests(tested["pvalue"], method="fdr_bh")[1])
    assert list(tested.index[tested["significant"]]) == [("m0", "15"), ("m0", "16")]
    assert tested.loc[("m0", "15"), "log2fc_low"] < 1 < tested.loc[("m0", "15"), "log2fc_high"]
    assert_no_contradiction(tested)
    np.testing.assert_allclose(table["share_qvalue"], screened(taxa, frame="total", **options)["qvalue"])


def test_fold_changes_are_unbiased_within_subjects():
    rng, ratios = np.random.default_rng(0), []
    for _ in range(4):
        person, x = np.arange(300) // 6, rng.normal(size=300)
        means = 500 * rng.lognormal(0, 1.5, (50, 150))[person] * rng.lognormal(0, 0.8, (300, 150))
        truth = np.repeat([0.3, -0.3, 0], [15, 15, 120])
        adata = table_of(rng.poisson(means * 2 ** np.outer(x, truth)), x=x, person=person)
        table = screened(adata, ["x"], subject="person")
        assert_close(table, singles(adata, ["x"], subject="person"))
        ratios += list(table["log2fc"].to_numpy()[:30] / truth[:30])
    assert np.mean(ratios) == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize("options", [{"frame": "total"}, {"frame": "none"}, {"sign": "s"}, {"frame": ["0", "1"]}])
def test_other_frames_and_signs_equal_single_calls(taxa, options):
    assert_same(singles(taxa, NAMES[:2], **options), screened(taxa, NAMES[:2], **options), NUMBERS[:-1])


def test_levels_enter_as_in_a_single_call(taxa):
    with pytest.raises(ValueError, match=r"'diet' has the levels.*Name the baseline"):
        screened(taxa, ["sex", "diet"])
    table = screened(taxa, ["sex", "diet", "m0"], reference=["meat", "m"])
    assert list(table["contrast"].unique()) == [
        "sex: f vs m",
        "diet: fish vs meat",
        "diet: vegan vs meat",
        "per unit of m0",
    ]
    np.testing.assert_allclose(table.loc["diet", "pvalue"], run(taxa, "diet", reference="meat")["pvalue"])
    assert "m (sex) and meat (diet)" in ss.get.methods_text(taxa, "screen")


def test_a_modality_is_matched_by_name(taxa):
    expected = screened(taxa.copy()[:100].copy())
    other = ad.AnnData(pd.concat([taxa.obs[NAMES].iloc[99::-1], taxa.obs[NAMES].iloc[:3].add_suffix("x", axis=0)]))
    data = new_mudata({"metabolites": other, "taxa": taxa})
    with pytest.warns(ss.ScsignWarning, match=r"20 samples \(no exposure\)"):
        assert_same(expected, screened(data, "metabolites"))


def test_taxa_as_exposures_enter_as_log_shares_and_gaps_are_omitted(both):
    both["metabolites"].X[:9, 1] = np.nan
    both.mod["taxa"] = both["taxa"][:, 10:18].copy()
    options = {"mod": "metabolites", "frame": "none", "missing": "omit"}
    table = screened(both, "taxa", **options)
    assert_same(run(both, "taxa:15", **options), table.loc["15"], NUMBERS[:-1])
    assert table.loc[("15", "m0"), "significant"]
    assert "as a log2 share" in ss.get.methods_text(both, "screen")


@pytest.mark.parametrize("n_missing", [10, 60])
def test_each_exposure_is_tested_on_the_samples_that_have_it(taxa, n_missing):
    whole = screened(taxa)
    taxa.obs.loc[taxa.obs_names[:n_missing], "m0"] = np.nan
    with pytest.warns(ss.ScsignWarning, match=f"Some samples lack 'm0'.*at least {120 - n_missing}"):
        table = screened(taxa)
    assert_close(table.loc[["m0"]], singles(taxa[n_missing:].copy(), ["m0"]))
    assert_same(whole.loc[NAMES[1:]], table, NUMBERS[:-1], 0)


def test_exposures_that_cannot_be_tested_are_skipped_and_named(taxa):
    expected = screened(taxa, covariates=["age"])
    taxa.obs = taxa.obs.assign(flat=1.0, empty=np.nan, months=12 * taxa.obs["age"], once=np.arange(120) == 0)
    with pytest.warns(ss.ScsignWarning, match="4 exposures could not be tested: 'flat', 'empty', 'months', 'once'"):
        assert_same(expected, screened(taxa, ["flat", "empty", *NAMES, "months", "once"], covariates=["age"]))
    assert "confounded" in taxa.uns["screen"]["skipped"]["reasons"][2]
    ss.tl.null_check(taxa, "screen", n_permutations=1)


def test_a_feature_may_have_a_covariates_name(both):
    expected = screened(both, "metabolites", covariates=["age"]).loc["m0"]
    both["metabolites"].var_names = ["age", *NAMES[1:]]
    assert_same(expected, screened(both, "metabolites", covariates=["age"]).loc["metabolites:age"])


@pytest.mark.slow
def test_an_exposure_that_follows_depth_gives_no_hit():
    rng = np.random.default_rng(0)

    def draw(_):
        keep = 0.05 ** rng.random(150)
        obs = {f"m{index}": np.log(keep) + rng.normal(0, 0.4 * index, 150) for index in range(6)}
        return table_of(rng.binomial(community(rng, 150), keep[:, None]), **obs)

    def split_at_the_median(study):
        return called(np.ravel([wilcoxon(proportions(study), own > own.median()) for _, own in study.obs.items()]))

    assert_controlled(draw, lambda study: screened(study)["significant"], bad=split_at_the_median)


def test_a_takeover_is_not_taken_for_a_fall_of_all_others():
    rng = np.random.default_rng(0)
    x, counts = rng.random(100), community(rng, 100, depth=100_000).astype(float)
    counts[:, :2] *= np.exp(6 * x)[:, None]
    adata = table_of(rng.multinomial(20_000, counts / counts.sum(axis=1, keepdims=True)), x=x)
    with pytest.warns(ss.ScsignWarning, match=r"two readings.*'x'"):
        table = screened(adata, ["x"]).loc["x"]
    assert list(table.index[table["significant"]]) == ["0", "1"]


def test_repeated_samples_need_their_subjects(taxa):
    taxa.obs["patient"] = np.arange(120) // 3
    screened(taxa, subject="patient")
    assert "40 subjects" in ss.get.methods_text(taxa, "screen")


def test_a_donor_is_not_counted_once_for_each_cell_type():
    rng, donor = np.random.default_rng(0), np.arange(800) // 40
    cells = table_of(rng.poisson(3, (800, 10)), donor=donor.astype(str), kind=["B", "T"] * 400, age=20.0 + donor)
    with pytest.raises(ValueError, match="not independent replicates"):
        screened(ss.pp.pseudobulk(cells, "donor", cell_type="kind", split=False), ["age"])


def test_threads_blocks_storage_and_order_do_not_matter(taxa, monkeypatch):
    expected = screened(taxa.copy())
    assert_same(expected, screened(taxa[::-1, ::-1].copy(), NAMES[::-1]), tolerance=1e-5)
    monkeypatch.setattr(fit, "_TASK_CELLS", 1)
    taxa.X = sparse.csr_matrix(taxa.X)
    assert_same(expected, screened(taxa, n_jobs=1), tolerance=0)


@pytest.mark.slow
def test_it_runs_on_a_cluster_from_a_file(taxa, tmp_path):
    distributed = pytest.importorskip("distributed")
    expected = screened(taxa.copy(), ["m0", "sex"])
    taxa.write_h5ad(tmp_path / "taxa.h5ad")
    settings = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster):
        assert_same(expected, screened(ad.read_h5ad(tmp_path / "taxa.h5ad", backed="r"), ["m0", "sex"]))


def test_too_many_pairs_are_refused_before_any_value_is_read():
    unreadable = [ad.AnnData(shape=(20, count)) for count in (5001, 2000)]
    with pytest.raises(ValueError, match=r"10,002,000 pairs.*at most 10,000,000"):
        ss.tl.screen(new_mudata(dict(zip("ab", unreadable, strict=True))), "b", mod="a")


@pytest.mark.parametrize(
    ("exposures", "options", "error", "message"),
    [
        ("taxa", {"mod": "taxa"}, ValueError, "their own exposures"),
        ([], {"mod": "taxa"}, ValueError, "at least one column"),
        (["agee"], {"mod": "taxa"}, KeyError, "exposures: 'agee' is not a column"),
        (["sex"], {"mod": "taxa", "reference": "x"}, ValueError, "no exposure has the level 'x'"),
        (["age"], {"mod": "taxa", "covariates": ["age"]}, ValueError, "No exposure can be tested"),
        ("taxa", {}, ValueError, "negative values.*frame='none'"),
    ],
)
def test_refusals_leave_no_trace(both, exposures, options, error, message):
    with pytest.raises(error, match=message):
        ss.tl.screen(both, exposures, **options)
    assert not any(own.varm or own.uns or own.obsm for own in both.mod.values())


def test_samples_under_other_names_are_refused(both):
    both["metabolites"].obs_names += "_met"
    with pytest.raises(ValueError, match=r"matched by name.*'s119_met'"):
        ss.tl.screen(both, "metabolites")


@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
@pytest.mark.slow
def test_results_survive_saving_and_their_parameters_repeat_them(taxa, tmp_path, suffix):
    table = screened(taxa, ["m0", "diet"], reference="meat", covariates=["age"])
    loaded = saved(taxa, tmp_path, suffix)
    pd.testing.assert_frame_equal(ss.get.results(loaded, "screen"), ss.get.results(taxa, "screen"))
    assert ss.get.methods_text(loaded, "screen") == ss.get.methods_text(taxa, "screen")
    pd.testing.assert_frame_equal(screened(loaded, **loaded.uns["screen"]["params"]), table)


def test_a_null_check_and_plots_use_the_exposures_as_they_were(both, tmp_path):
    ss.tl.screen(both, "metabolites")
    ss.tl.null_check(both, "screen", n_permutations=5)
    check, x = both["taxa"].uns["screen"]["null_check"], both["metabolites"].X[::-1, 0].copy()
    assert check["hits"].shape == (5, 1)
    assert (check["observed_hits"].tolist(), check["pvalue_histogram"].sum()) == (
        [2],
        5 * check["observed_histogram"].sum(),
    )

    both["metabolites"].X[:] = 0
    both.write_h5mu(tmp_path / "both.h5mu")
    loaded = mudata.read_h5mu(tmp_path / "both.h5mu")
    ss.tl.null_check(loaded, "screen", n_permutations=5)
    np.testing.assert_array_equal(
        loaded["taxa"].uns["screen"]["null_check"]["pvalue_histogram"], check["pvalue_histogram"]
    )
    ax = ss.pl.feature(loaded, "15", key="screen")
    assert ax.get_xlabel() == "m0"
    np.testing.assert_allclose(np.sort(np.vstack([own.get_offsets() for own in ax.collections])[:, 0]), np.sort(x))
    assert [ax.get_title() for ax in ss.pl.null_check(loaded, "screen").axes] == ["all exposures", "P-values"]
    assert ss.pl.volcano(loaded, "screen").axes[0].get_title() == "m0"
    assert ss.pl.forest(loaded, "screen", group="m3").get_title() == "m3"
    plt.close("all")


def test_what_needs_one_test_says_so(taxa):
    screened(taxa)
    for key in ("a", "b"):
        run(taxa, "sex", key_added=key)
    assert list(ss.get.concordance(taxa).columns[-2:]) == ["a", "b"]
    for call in (ss.tl.to_rank_genes_groups, ss.pl.reference_frame, ss.get.concordance):
        with pytest.raises(ValueError, match="is a screen"):
            call(taxa, "screen")


@pytest.mark.filterwarnings("ignore::scsign.ScsignWarning")
@pytest.mark.usefixtures("shared")
@pytest.mark.slow
def test_real_metabolites():
    import screens

    data = screens.joined(screens.load("kim_adenoma"), screens.metabolites().iloc[:, ::12])
    screen, loop = screens.screened(data), screens.looped(data)
    assert screen["statistic"].corr(loop["statistic"]) >= 0.98
    assert (screen["significant"] & loop["significant"]).sum() >= 0.9 * loop["significant"].sum() > 100
