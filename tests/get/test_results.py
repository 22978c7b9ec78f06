import pandas as pd
import pytest
from stored_cases import TWO, analysed, multimodal

import scsign as ss


def test_the_only_result_needs_no_key():
    adata = ss.datasets.example()
    with pytest.raises(KeyError, match="Run a test"):
        ss.get.results(adata)
    ss.tl.moderated_test(adata, "group", **TWO, key_added="mine")
    pd.testing.assert_frame_equal(ss.get.results(adata), ss.get.results(adata, "mine"))
    ss.tl.null_check(adata, n_permutations=2)
    ss.tl.to_rank_genes_groups(adata)
    assert ss.get.methods_text(adata) == ss.get.methods_text(adata, "mine")
    for plot in ss.pl.volcano, ss.pl.forest, ss.pl.heatmap, ss.pl.null_check, ss.pl.reference_frame:
        plot(adata)
    for plot in ss.pl.feature, ss.pl.trajectory:
        plot(adata, "t28")


def test_of_several_the_sign_test_is_read():
    adata = analysed()
    pd.testing.assert_frame_equal(ss.get.results(adata), ss.get.results(adata, "sign_test"))
    del adata.varm["sign_test"]
    with pytest.raises(KeyError, match=r"Several results are stored: 'aldex2', 'ancom'.*'levels'"):
        ss.get.results(adata)


def test_the_default_is_chosen_among_the_named_modalities():
    data = multimodal()
    ss.tl.moderated_test(data, "group", **TWO, mod="taxa")
    del data["taxa"].varm["sign_test"]
    assert set(ss.get.results(data)["modality"]) == {"metabolites"}
    pd.testing.assert_frame_equal(ss.get.results(data, mod="taxa"), ss.get.results(data, "moderated_test", mod="taxa"))


def test_columns_of_var():
    adata = analysed()
    adata.var["symbol"], adata.var["status"] = adata.var_names.str.upper(), "curated"
    table = ss.get.results(adata, "levels", var="symbol")
    assert table["symbol"].tolist() == table["feature"].str.upper().tolist()
    pd.testing.assert_frame_equal(table.iloc[:, :-1], ss.get.results(adata, "levels"))
    with pytest.raises(KeyError, match=r"'Symbol' not found in var.*'symbol'"):
        ss.get.results(adata, var=["symbol", "Symbol"])
    with pytest.raises(ValueError, match="already have a column 'status'"):
        ss.get.results(adata, var="status")


def test_a_column_that_one_modality_lacks():
    data = multimodal()
    data["metabolites"].var["mass"] = range(8)
    masses = ss.get.results(data, var=["mass"]).set_index("feature")["mass"]
    assert masses.dropna().to_dict() == {f"m{index}": index for index in range(8)}
