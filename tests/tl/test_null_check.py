import anndata as ad
import numpy as np
import pandas as pd
import pytest
from criteria import MOST_RUNS, verdict
from scipy import sparse
from stored_cases import METHODS, TWO, analysed, multimodal, saved

import scsign as ss
from scsign._design.design import Design
from scsign._infer.permutations import Permutations
from scsign._infer.study import Study


def draws(exposure, covariates=(), categorical=(), subjects=None, count=200):
    exposure = np.asarray(exposure)
    continuous = exposure.dtype.kind == "f"
    codes = (exposure > np.median(exposure)).astype(int) if continuous else exposure
    columns = np.column_stack([np.empty((len(exposure), 0)), *covariates])
    levels = tuple("abc"[: codes.max() + 1])
    tested = exposure[:, None] if continuous else Design.of_levels(levels, codes).exposure
    design = Design(levels, codes, tested, columns, ("x",) * len(covariates), subjects)
    scheme, rng = Permutations(design, np.array(categorical, dtype=bool)), np.random.default_rng(0)
    return np.array([scheme.draw(rng) for _ in range(count)]), scheme.describe("x")


def correlations(rows, other):
    return np.corrcoef(rows, other)[-1, :-1]


def test_plain_labels_take_every_arrangement_equally():
    drawn, words = draws([0, 0, 1, 1], count=3000)
    counts = np.unique(drawn, axis=0, return_counts=True)[1]
    assert words == "between samples"
    assert len(counts) == 6
    assert np.abs(counts - 500).max() < 4 * np.sqrt(3000 * 5 / 36)


def test_categories_keep_their_shares():
    batch, labels = np.repeat([0, 1], 20), np.repeat([0, 1, 2, 0, 1, 2], [12, 4, 4, 2, 9, 9])
    drawn, _ = draws(labels, [batch], [True])
    assert (np.sort(drawn[:, :20]) == labels[:20]).all()
    assert (np.sort(drawn[:, 20:]) == labels[20:]).all()
    assert len(np.unique(drawn, axis=0)) == 200


@pytest.mark.parametrize("continuous", [False, True])
def test_numeric_covariates_stay_linked_and_the_rest_does_not(continuous):
    rng = np.random.default_rng(1)
    age, noise, own = rng.normal(size=(3, 300))
    exposure = age + own if continuous else (age + own > 0).astype(int)
    drawn, _ = draws(exposure, [age, noise], [False, False])
    assert correlations(drawn, age).mean() == pytest.approx(np.corrcoef(exposure, age)[0, 1], abs=0.03)
    assert abs(correlations(drawn, own - np.polyval(np.polyfit(age, own, 1), age)).mean()) < 0.1


def test_many_categories_do_not_freeze_the_labels():
    rng = np.random.default_rng(2)
    labels = rng.integers(2, size=64)
    drawn, _ = draws(labels, rng.integers(2, size=(6, 64)), [True] * 6)
    assert correlations(drawn, labels).mean() < 0.3  # all 64 combinations as strata would give about 0.6


def test_whole_subjects_of_unequal_size():
    subjects = np.repeat(np.arange(8), [1, 2, 3, 4, 1, 2, 3, 4])
    drawn, words = draws(subjects // 4, subjects=subjects)
    by_subject = pd.DataFrame(drawn.T).groupby(subjects)
    assert words == "between whole subjects"
    assert (by_subject.nunique() == 1).all().all()
    assert (by_subject.first().sum() == 4).all()
    assert (by_subject.first().nunique(axis=1) == 2).all()


def test_within_subjects():
    drawn, words = draws(np.tile([0.0, 1.0, 5.0], 10), subjects=np.repeat(np.arange(10), 3))
    assert words == "within subjects"
    assert (np.sort(drawn.reshape(-1, 3)) == [0, 1, 5]).all()
    assert len(np.unique(drawn.reshape(-1, 3), axis=0)) == 6


def test_mixed_design_keeps_pairs_as_pairs():
    labels = np.array([0, 1] * 5 + [0, 0] * 3 + [1, 1] * 3)
    drawn, words = draws(labels, subjects=np.repeat(np.arange(11), 2))
    sums = drawn.reshape(200, 11, 2).sum(axis=2)
    assert words == "within subjects and between whole subjects"
    assert (sums[:, :5] == 1).all()
    assert (np.sort(sums[:, 5:]) == [0, 0, 0, 2, 2, 2]).all()
    assert np.abs(drawn.mean(axis=0) - 0.5).max() < 0.15


def test_crossover_keeps_its_link_to_the_period():
    labels, period = np.array([0, 1] * 15 + [1, 0] * 5), np.tile([0, 1], 20)
    drawn, _ = draws(labels, [period], [True], subjects=np.repeat(np.arange(20), 2))
    assert (drawn.reshape(-1, 2).sum(axis=1) == 1).all()
    assert (drawn @ period == 15).all()
    assert len(np.unique(drawn, axis=0)) > 150


def test_an_exposure_that_drifts_moves_with_its_subject():
    subjects = np.repeat(np.arange(30), 2)
    age = 20.0 + 2 * subjects + np.tile([0, 0.5], 30)
    drawn, words = draws(age, subjects=subjects)
    assert words == "between whole subjects"
    np.testing.assert_allclose(np.diff(drawn.reshape(-1, 2)), 0.5)
    assert abs(correlations(drawn, age).mean()) < 0.05


@pytest.mark.parametrize("method", METHODS)
def test_only_the_check_is_written(method):
    adata, before = analysed(), analysed()
    ss.tl.null_check(adata, method, n_permutations=3)
    check = adata.uns[method].pop("null_check")
    results = ss.get.results(before, method)
    assert check["hits"].shape == (3, 1)
    assert check["observed_hits"].tolist() == [results["significant"].sum()]
    assert check["observed_histogram"].sum() == results["pvalue"].notna().sum()
    assert repr(adata) == repr(before)
    assert repr(adata.uns) == repr(before.uns)
    pd.testing.assert_frame_equal(adata.obs, before.obs)
    pd.testing.assert_frame_equal(ss.get.results(adata, method), results)


def test_runs_are_the_stored_test_on_its_own_samples(monkeypatch):
    adata = ss.datasets.example()
    adata.layers["counts"], adata.X = sparse.csr_matrix(adata.X), -adata.X
    adata.obs.loc[adata.obs_names[0], "age"] = np.nan
    options = {**TWO, "covariates": ["age * sex"], "layer": "counts", "sign": "s", "alpha": 0.5}
    with pytest.warns(ss.ScsignWarning, match="Left out 1"):
        ss.tl.sign_test(adata, "group", **options)
    real, seen = Study.relabelled, []

    def spy(study, exposure):
        seen.append(exposure.reindex(adata.obs_names))
        return real(study, exposure)

    monkeypatch.setattr(Study, "relabelled", spy)
    ss.tl.null_check(adata, n_permutations=3)  # a repeated warning would be an error here
    check, histogram = adata.uns["sign_test"]["null_check"], 0
    for labels, hits in zip(seen, check["hits"], strict=True):
        assert labels.notna().equals((adata.obs["group"] != "low") & adata.obs["age"].notna())
        again = adata[labels.notna()].copy()
        again.obs["group"] = labels
        ss.tl.sign_test(again, "group", **options)
        assert ss.get.results(again)["significant"].sum() == hits[0]
        histogram += np.histogram(ss.get.results(again)["pvalue"].dropna(), 20, (0, 1))[0]
    np.testing.assert_array_equal(check["pvalue_histogram"][0], histogram)


@pytest.mark.filterwarnings("ignore:The 96 samples share 16 values of 'person'")
@pytest.mark.slow
def test_subject_exposes_a_test_that_ignored_it():
    rng = np.random.default_rng(0)
    subjects = np.repeat(np.arange(16), 6)
    counts = rng.poisson(200 * rng.lognormal(size=(16, 40))[subjects])
    obs = pd.DataFrame({"group": np.where(subjects < 8, "a", "b"), "person": subjects}, index=map(str, range(96)))
    adata, shares = ad.AnnData(counts, obs=obs), {}
    for subject, runs in ([], 20), ("person", MOST_RUNS):
        ss.tl.sign_test(adata, "group", frame="total", subject=subject)
        assert "null_check" not in adata.uns["sign_test"]
        ss.tl.null_check(adata, n_permutations=runs, subject="person")
        check = adata.uns["sign_test"]["null_check"]
        shares[subject or None] = check["share_with_hits"][0]
        assert verdict(check["hits"][:, 0] > 0) is bool(subject)
    assert shares[None] > 0.9


@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
@pytest.mark.slow
def test_seeded_and_saved(suffix, tmp_path):
    adata = ss.datasets.example()
    ss.tl.sign_test(adata, "age", covariates=["group"])
    ss.tl.null_check(adata, n_permutations=2, n_jobs=1)
    loaded = saved(adata, tmp_path, suffix)
    np.testing.assert_equal(dict(loaded.uns["sign_test"]["null_check"]), adata.uns["sign_test"]["null_check"])
    for rng in (0, 1):
        ss.tl.null_check(loaded, n_permutations=2, rng=rng, n_jobs=2)
        histograms = [each.uns["sign_test"]["null_check"]["pvalue_histogram"] for each in (adata, loaded)]
        assert np.array_equal(*histograms) == (rng == 0)


def test_backed_and_views(tmp_path):
    adata = analysed()
    ss.tl.null_check(adata[::-1], n_permutations=1)
    assert "null_check" not in adata.uns["sign_test"]
    adata.write_h5ad(tmp_path / "data.h5ad")
    backed = ad.read_h5ad(tmp_path / "data.h5ad", backed="r")
    for each in (adata, backed):
        ss.tl.null_check(each, n_permutations=2)
    np.testing.assert_equal(backed.uns["sign_test"]["null_check"], adata.uns["sign_test"]["null_check"])


def test_refusals():
    adata = analysed()
    with pytest.raises(ValueError, match="n_permutations"):
        ss.tl.null_check(adata, n_permutations=0)
    with pytest.raises(ValueError, match=r"^n_jobs must"):
        ss.tl.null_check(adata, n_jobs=0)
    with pytest.raises(ValueError, match="Run the test again"):
        ss.tl.null_check(adata[:, :30].copy())
    adata.obs["person"] = [None, *range(71)]
    with pytest.raises(ValueError, match="'person' is missing for 's00'"):
        ss.tl.null_check(adata, subject="person")


def test_mudata(tmp_path):
    data = multimodal()
    ss.tl.null_check(data, n_permutations=1)
    assert all("null_check" in own.uns["sign_test"] for own in data.mod.values())
    with pytest.warns(ss.ScsignWarning, match="Left out"):
        ss.tl.sign_test(data, "group", reference="ctrl", covariates=["metabolites:m1", "sex"], mod="taxa")
    ss.tl.null_check(data, mod="taxa", n_permutations=2)
    data.write(tmp_path / "data.h5mu")
    loaded = pytest.importorskip("mudata").read_h5mu(tmp_path / "data.h5mu")
    assert loaded["taxa"].uns["sign_test"]["null_check"]["hits"].shape == (2, 2)
    assert "metabolites:m1" in loaded["taxa"].uns["sign_test"]["null_check"]["scheme"]
