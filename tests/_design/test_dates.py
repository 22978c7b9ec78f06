"""Dates that were read as text."""

import numpy as np
import pandas as pd
import pytest

import scsign as ss

DAYS = np.array([0, 12, 30, 75])
DATES = pd.Timestamp("2023-03-14") + pd.to_timedelta(DAYS, "D")


@pytest.fixture
def dated(small):
    def add(texts):
        small.obs["when"] = pd.Categorical(np.random.default_rng(0).permutation(np.resize(np.arange(4), small.n_obs)))
        small.obs["days"] = DAYS[small.obs["when"].astype(int)]
        small.obs["when"] = pd.Categorical(np.array(texts, dtype=object)[small.obs["when"].astype(int)])
        return small

    return add


def pvalues(adata, covariate):
    ss.tl.sign_test(adata, "group", reference="ctrl", groups=["high"], covariates=[covariate], frame="total")
    return ss.get.results(adata)["pvalue"]


@pytest.mark.parametrize(
    "layout",
    [
        "%Y/%m/%d",
        "%Y%m%d",
        "%Y-%b-%d",
        "%d. %m. %Y",
        "%d/%m/%y",
        "%A, %B %d, %Y",
        "%d.%m.%Y",
        "%m/%d/%Y",
        "%m/%d/%y",
        "%d-%b-%y",
        "%d %B %Y",
        "%b %d, %Y",
        "%Y-%m-%d 00:00:00",
        "%Y-%m-%dT09:30:00Z",
    ],
)
def test_a_covariate_counts_in_days(dated, layout):
    adata = dated(DATES.strftime(layout))
    with pytest.warns(ss.ScsignWarning, match="counts in days"):
        np.testing.assert_allclose(pvalues(adata, "when"), pvalues(adata, "days"))


def test_a_letter_before_each_makes_a_batch(dated):
    adata = dated(DATES.strftime("d%Y-%m-%d"))
    adata.obs["batch"] = adata.obs["days"].map("b{:02}".format)
    np.testing.assert_allclose(pvalues(adata, "when"), pvalues(adata, "batch"))


OPEN = ["01/02/2023", "02/02/2023", "03/04/2023", "05/06/2023"]


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (OPEN, "could be .* or .*, and no other settles it"),
        (DATES.strftime("%y/%m/%d").tolist(), "could be .* or .* 2023"),
        (["13/02/2023", "02/14/2023", *OPEN[:2]], "no one order of day, month and year"),
        ([*DATES[:3].strftime("%Y-%m-%d"), "unknown"], "also the text 'unknown'"),
    ],
)
def test_doubtful_dates_are_refused_only_as_a_number(dated, texts, cause):
    adata = dated(texts)
    with pytest.raises(ValueError, match=cause):
        pvalues(adata, "when")
    ss.tl.sign_test(adata, "when", reference=texts[0], frame="total")
    assert set(ss.get.results(adata)["group"]) == set(texts[1:])


def test_a_trend_follows_the_calendar(dated):
    texts = DATES.strftime("%d/%m/%Y").tolist()
    adata = dated(texts)
    ss.tl.sign_test(adata, "when", trend=True, frame="total")
    assert list(adata.uns["sign_test"]["levels"]) == texts != sorted(texts)


def test_labels_that_would_be_one_number_are_not_guessed(dated):
    with pytest.raises(ValueError, match="If they are one number, spell it alike"):
        pvalues(dated(["0.5", "0.50", "1", "2"]), "when")


def test_whole_numbers_that_are_dates_count_in_days(dated):
    adata = dated(DATES.strftime("%Y%m%d"))
    adata.obs["when"] = adata.obs["when"].astype(int)
    with pytest.warns(ss.ScsignWarning, match="counts in days"):
        np.testing.assert_allclose(pvalues(adata, "when"), pvalues(adata, "days"))
