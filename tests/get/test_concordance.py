import numpy as np
import pandas as pd
import pytest
from stored_cases import METHODS, TWO, analysed, multimodal, saved

import scsign as ss


def test_agreement_by_hand():
    adata = analysed()
    calls = {"sign_test": [1, -1, 1, 1, 0, 1], "ancombc": [1, -1, -1, 0, 0, None]}
    for key, own in calls.items():
        stored = adata.varm[key]
        for name, call in zip(adata.var_names, own, strict=False):
            status = "low prevalence" if call is None else "tested"
            stored["status"] = stored["status"].astype(str)
            stored.loc[name, ["estimate", "significant", "status"]] = [call or 0.5, bool(call), status]
    table = ss.get.concordance(adata, list(calls))
    assert table["feature"][0] == adata.var_names[2]
    assert table["n_significant"][1:].is_monotonic_decreasing
    ax = ss.pl.concordance(adata, list(calls), n_features=1).axes[0]
    assert [tick.get_text() for tick in ax.get_yticklabels()] == [adata.var_names[2]]
    assert "1 called in opposite directions" in ax.texts[0].get_text()
    rows = table.set_index("feature").loc[adata.var_names[:6]]
    assert rows["agreement"].tolist() == ["all", "all", "conflict", "some", "none", "some"]
    assert rows["higher_in"].fillna("").tolist() == ["high", "ctrl", "", "high", "", "high"]
    assert rows["n_tested"].tolist() == [2, 2, 2, 2, 2, 1]
    np.testing.assert_array_equal(rows["ancombc"], [1, -1, -1, 0, 0, np.nan])


def test_curves_count_the_shared_top_features():
    adata = analysed()
    ss.tl.ancombc(adata, "group", **TWO, min_prevalence=0.8)
    curve = ss.get.concordance(adata, ["sign_test", "ancombc"], kind="top")
    pvalues = pd.DataFrame({key: adata.varm[key]["pvalue"] for key in ("sign_test", "ancombc")}).dropna()
    assert len(curve) == len(pvalues) < 60
    for row in curve.itertuples():
        first, second = (set(pvalues[key].nsmallest(row.top).index) for key in pvalues)
        assert row.concordance == len(first & second) / row.top
        assert row.chance == row.top / len(pvalues)


def test_ancom_is_ranked_by_w():
    adata = analysed()
    adata.varm["ancom"]["statistic"] = (-adata.varm["sign_test"]["pvalue"]).rank()
    assert (ss.get.concordance(adata, ["sign_test", "ancom"], kind="top")["concordance"] == 1).all()


def test_a_swapped_reference_is_mirrored():
    adata = analysed()
    ss.tl.sign_test(adata, "group", reference="high", groups=["ctrl"], key_added="swapped")
    table = ss.get.concordance(adata, ["sign_test", "swapped"]).set_index("feature")
    assert table.loc["t40", ["sign_test", "swapped", "agreement", "higher_in"]].tolist() == [1, 1, "all", "high"]


def test_only_shared_contrasts_are_compared(tmp_path):
    adata = saved(analysed(), tmp_path)
    table = ss.get.concordance(adata)
    assert set(table["group"]) == {"high"}
    assert {*METHODS, "levels"} < set(table.columns)
    with pytest.raises(ValueError, match="share: 'high'"):
        ss.get.concordance(adata, group="low")
    with pytest.raises(KeyError, match="'nope'"):
        ss.get.concordance(adata, ["sign_test", "nope"])
    ss.tl.sign_test(adata, "sex", key_added="by_sex")
    with pytest.raises(ValueError, match="two tests of the same groups"):
        ss.get.concordance(adata, ["sign_test", "by_sex"])


def test_mudata():
    data = multimodal()
    ss.tl.ancombc(data, "group", **TWO, mod="taxa")
    table = ss.get.concordance(data)
    assert set(table["modality"]) == {"taxa"}
    pd.testing.assert_frame_equal(table.drop(columns="modality"), ss.get.concordance(data, mod="taxa"))
