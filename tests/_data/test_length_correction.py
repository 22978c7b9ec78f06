"""Tests correct estimated reads by `layers["effective_length"]`."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import scsign as ss
from scsign._data.stored import StoredTest

LAYER = "effective_length"
METHODS = ["sign_test", "moderated_test", "aldex2", "ancom", "ancombc"]


def study(*, whole=True):
    """In group b, g0 has as many molecules at three times the length, and g1 has three times the molecules."""
    rng, treated = np.random.default_rng(0), np.arange(32) % 2 == 1
    molecules = rng.uniform(0.05, 0.5, 60) * rng.gamma(50, 1 / 50, (32, 60)) * rng.uniform(0.7, 1.4, (32, 1))
    lengths = rng.uniform(500, 2000, 60) * rng.uniform(0.95, 1.05, (32, 60))
    lengths[treated, 0] *= 3
    molecules[treated, 1] *= 3
    reads = rng.poisson(molecules * lengths) + (0 if whole else rng.random((32, 60)) * (rng.random((32, 60)) < 0.5))
    obs = pd.DataFrame({"group": np.where(treated, "b", "a"), "site": np.repeat(list("wxyz"), 8)})
    var = pd.DataFrame(index=[f"g{i}" for i in range(60)])
    return ad.AnnData(reads, obs=obs.rename(index="s{}".format), var=var, layers={LAYER: lengths})


def uncorrected(adata):
    return ad.AnnData(adata.X.copy(), obs=adata.obs[["group", "site"]], var=adata.var[[]])


def length_scaled_tpm(adata):
    lengths = adata.layers[LAYER]
    scaled = adata.X / lengths * lengths.mean(axis=0)
    return scaled * (adata.X.sum(axis=1) / scaled.sum(axis=1))[:, None]


def run(adata, method="sign_test", **options):
    if method == "screen":
        ss.tl.screen(adata, ["group"], reference="a")
    else:
        options |= {"cohort": "site"} if method == "meta_analysis" else {}
        getattr(ss.tl, method)(adata, "group", reference="a", **options)
    return ss.get.results(adata, method).set_index("feature").loc[adata.var_names]


def shown(adata, key="sign_test"):
    return StoredTest.find(adata, key, None).table().dense()


@pytest.mark.parametrize("method", [*METHODS, "meta_analysis", "screen"])
def test_an_isoform_switch_is_not_called_and_a_change_is(method):
    adata = study()
    assert run(adata, method)["significant"][:2].tolist() == [False, True]
    assert "Soneson" in ss.get.methods_text(adata, method)
    assert np.array_equal(adata.X, study().X)
    del adata.layers[LAYER]
    assert run(adata, method)["significant"][:2].tolist() == [True, True]
    assert "Soneson" not in ss.get.methods_text(adata, method)


@pytest.mark.parametrize("method", METHODS)
def test_lengths_that_all_samples_share_change_nothing(method):
    adata = study()
    adata.layers[LAYER][:] = adata.layers[LAYER][0]
    pd.testing.assert_frame_equal(run(adata, method), run(uncorrected(adata), method), check_exact=True)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("whole", [True, False])
def test_the_tested_values_are_length_scaled_tpm(whole, storage):
    adata = study(whole=whole)
    expected = uncorrected(adata)
    expected.X = np.rint(length_scaled_tpm(adata)) if whole else length_scaled_tpm(adata)
    expected.obs["library_size"] = adata.X.sum(axis=1)
    adata.X, adata.layers[LAYER] = storage(adata.X), storage(adata.layers[LAYER])
    found = run(adata, "moderated_test")
    np.testing.assert_allclose(shown(adata, "moderated_test"), expected.X, rtol=1e-12)
    if not whole:  # rounding moves the totals
        wanted = run(expected, "moderated_test", scale="counts")
        np.testing.assert_allclose(found["pvalue"], wanted["pvalue"], rtol=1e-6)


def test_reads_of_which_none_is_whole_are_corrected():
    adata = study()
    adata.X = adata.X + np.random.default_rng(1).random(adata.shape)
    run(adata)
    np.testing.assert_allclose(shown(adata), length_scaled_tpm(adata), rtol=1e-12)


def test_samples_that_take_no_part_do_not_count():
    adata = study(whole=False)
    adata.obs.loc[["s0", "s7"], "group"] = "c"
    pd.testing.assert_frame_equal(run(adata, groups=["b"]), run(adata[adata.obs["group"] != "c"].copy()))


def test_a_gene_that_is_kept_alone_is_still_corrected():
    adata = study(whole=False)
    ss.pp.library_size(adata)
    assert not run(adata[:, :1].copy(), frame="total")["significant"].any()


def test_without_a_frame_no_total_is_kept_and_gaps_stay():
    adata = study(whole=False)
    adata.X[3, 5] = np.nan
    found, lengths = run(adata, frame="none", missing="omit"), adata.layers[LAYER]
    assert (found.loc["g5", "n_group"], found.loc["g0", "significant"]) == (15, False)
    np.testing.assert_allclose(shown(adata), adata.X / lengths * lengths.mean(axis=0), rtol=1e-12)


def test_published_forms_take_the_table_as_it_is():
    adata = study()
    pd.testing.assert_frame_equal(run(adata, published=True), run(uncorrected(adata), published=True))
    assert "Soneson" not in ss.get.methods_text(adata)


@pytest.mark.parametrize("logged", [False, True])
def test_tpm_and_logs_are_left_as_they_are(logged):
    adata, options = study(), {"frame": "none", "scale": "log2"} if logged else {}
    rates = adata.X / adata.layers[LAYER]
    adata.X = np.log2(adata.X + 1) if logged else 1e6 * rates / rates.sum(axis=1, keepdims=True)
    with pytest.warns(ss.ScsignWarning, match="not corrected for the effective lengths"):
        found = run(adata, **options)
    pd.testing.assert_frame_equal(found, run(uncorrected(adata), **options))


def test_the_tested_values_outlast_changes_to_the_object(tmp_path):
    adata = study(whole=False)
    expected = length_scaled_tpm(adata)
    run(adata)
    adata.write_h5ad(tmp_path / "saved.h5ad")
    adata = ad.read_h5ad(tmp_path / "saved.h5ad")
    np.testing.assert_allclose(shown(adata[:, :5]), expected[:, :5], rtol=1e-12)
    renamed = adata.copy()
    renamed.obs_names = "new_" + renamed.obs_names
    np.testing.assert_allclose(shown(renamed), expected, rtol=1e-12)
    adata.X = 1e4 * adata.X / adata.X.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(shown(adata), expected, rtol=1e-12)


def test_plots_and_the_report_after_filtering(tmp_path):
    adata = study(whole=False)
    totals = adata.X.sum(axis=1)
    ss.pp.library_size(adata)
    adata = adata[:, :40].copy()
    run(adata)
    ax = ss.pl.feature(adata, "g0", relative_to="library")
    drawn = np.concatenate([own.get_offsets()[:, 1] for own in ax.collections])
    np.testing.assert_allclose(np.sort(drawn), np.sort(100 * shown(adata)[:, 0] / totals))
    ss.pl.reference_frame(adata)
    ss.io.write_report(adata, tmp_path / "report.html")


def test_a_test_is_repeated_as_it_ran():
    adata = study()
    run(adata)
    lengths = adata.layers.pop(LAYER)
    with pytest.raises(ValueError, match="'effective_length', which is gone"):
        ss.tl.null_check(adata)
    run(adata, "moderated_test")
    adata.layers[LAYER] = lengths
    for key, expected in ("sign_test", np.rint(length_scaled_tpm(adata))), ("moderated_test", adata.X):
        assert np.array_equal(StoredTest.find(adata, key, None).reopened(1)[1].counts.table.dense(), expected)


def test_a_sum_of_samples_has_the_mean_length_of_its_molecules():
    obs = pd.DataFrame({"donor": list("aabbc")}, index=list("vwxyz"))
    lengths = np.array([[100.0], [1000], [500], [700], [9]])
    cells = ad.AnnData(np.array([[30], [100], [4], [0], [1]]), obs=obs, layers={LAYER: lengths})
    with pytest.warns(ss.ScsignWarning, match="Left out 1 of 3"):
        bulk = ss.pp.pseudobulk(cells, "donor", min_cells=2)
    np.testing.assert_allclose(bulk.layers[LAYER], [[(3 * 100 + 1000) / 4], [500]])
