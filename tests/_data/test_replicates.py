"""Rows from one donor are found by how alike they are, whatever their column is called."""

import numpy as np
import pandas as pd
import pytest
from builders import run, table_of

import scsign as ss


def repeated(n_labels, size, likeness=1.0, **obs):
    """Each label has its own level of each feature, as large as the noise if `likeness` is 1. Half are cases."""
    rng, label = np.random.default_rng(0), np.arange(n_labels * size) // size
    logs = likeness * rng.normal(size=(n_labels, 60))[label] + rng.normal(size=(len(label), 60))
    return table_of(rng.poisson(50 * np.exp(logs / 2)), **{"group": 2 * label // n_labels, "host": label} | obs)


@pytest.mark.parametrize("method", ["sign_test", "moderated_test", "aldex2", "ancom", "ancombc"])
def test_ignored_subjects_are_refused(method):
    adata = repeated(20, 4)
    with pytest.raises(ValueError, match=r"80 samples share 20 values of 'host'.*subject='host'.*subject=\[\]"):
        run(adata, method=method)
    assert method not in adata.uns


def test_the_design_effect_is_kishs():
    # A correlation of 1/2 in clusters of 4 gives 1 + 3/2. Ranks and counting noise lower it a little.
    with pytest.raises(ValueError, match=r"about 2\.[2-5] times"):
        run(repeated(60, 4))


@pytest.mark.parametrize("form", [float, str, "category"])
def test_whatever_the_type_and_though_a_sample_changes_group(form):
    adata = repeated(20, 4)
    adata.obs["host"] = adata.obs["host"].astype(form)
    adata.obs.loc["s0", "group"] = 1
    with pytest.raises(ValueError, match="subject='host'"):
        run(adata)


def test_a_number_that_wobbles_in_a_test_a_screen_and_cohorts():
    adata, rng = repeated(40, 4), np.random.default_rng(1)
    adata.obs["bmi"] = rng.normal(25, 4, 40)[adata.obs["host"]] + rng.normal(0, 0.5, 160)
    adata.obs["noise"], adata.obs["study"] = rng.normal(size=160), adata.obs["host"] % 2
    adata.obs["host"] //= 2  # each study numbers its people from 0
    adata.obs["person"] = adata.obs["host"] * 2 + adata.obs["study"]
    with pytest.raises(ValueError, match=r"'bmi'.*subject='person'"):
        run(adata, "bmi")
    with pytest.raises(ValueError, match=r"'bmi'.*subject='person'"):
        ss.tl.screen(adata, ["noise", "bmi"])
    del adata.obs["person"]
    with pytest.raises(ValueError, match="subject='host'"):
        ss.tl.meta_analysis(adata, "bmi", cohort="study")


def test_an_empty_list_overrides_and_is_stored():
    adata = repeated(20, 4)
    table = run(adata, subject=[])
    assert adata.uns["sign_test"]["params"]["subject"] == []
    del adata.obs["host"]
    assert run(adata).equals(table)


def test_the_published_forms_only_warn():
    with pytest.warns(ss.ScsignWarning, match="subject='host'"):
        run(repeated(20, 4), published=True)


@pytest.mark.parametrize(("n_labels", "size"), [(6, 5), (4, 200)])
def test_a_few_cages_or_donors_of_cells_get_a_warning(n_labels, size):
    with pytest.warns(ss.ScsignWarning, match=r"subject='host'.*pp\.pseudobulk"):
        run(repeated(n_labels, size))


def test_so_do_the_cells_of_paired_donors():
    adata = repeated(8, 100)
    adata.obs["host"] %= 4
    with pytest.warns(ss.ScsignWarning, match=r"4 values of 'host'.*pp\.pseudobulk"):
        run(adata)


@pytest.mark.parametrize(
    "adata",
    [
        pytest.param(repeated(6, 30), id="subtypes"),
        pytest.param(repeated(20, 4, likeness=0), id="labels that mean nothing"),
        pytest.param(repeated(20, 6, group=np.arange(120) % 2), id="batches that cross the groups"),
        pytest.param(repeated(4, 200, group=np.arange(800) % 2), id="large cohorts"),
        pytest.param(repeated(5, 40, group=np.arange(200) % 40 < np.arange(200) // 40 * 6 + 8), id="unequal cohorts"),
    ],
)
def test_other_columns_pass_in_silence(adata):
    adata.obs = adata.obs.assign(when=pd.to_datetime(adata.obs["host"], unit="D"), lists=[[]] * adata.n_obs)
    assert (run(adata, frame="total")["status"] == "tested").all()


def test_the_subject_itself_is_no_further_unit():
    assert run(repeated(20, 4), subject="host")["n_group"].eq(40).all()


def test_a_dose_is_no_unit_of_its_own_logarithm():
    adata = repeated(12, 3)
    adata.obs["log dose"] = np.log1p(adata.obs["host"])
    assert (run(adata, "log dose", frame="total")["status"] == "tested").all()


def test_a_random_bmi_in_a_real_study(study):
    adata, rng = study("mars_ibs"), np.random.default_rng(0)
    people = pd.factorize(adata.obs["Subject"])[0]
    adata.obs["bmi"] = rng.normal(25, 4, people.max() + 1)[people] + rng.normal(0, 0.3, adata.n_obs)
    with pytest.raises(ValueError, match="subject='Subject'"):
        run(adata, "bmi")
