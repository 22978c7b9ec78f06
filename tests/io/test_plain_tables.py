"""Plain tables as people save them."""

import bz2
import gzip
import lzma

import numpy as np
import pandas as pd
import pytest
from reading import contents, listed, save, workbook

import scsign as ss

CLEAN = "gene,001,NA,Zoë\ng1,1,2.5,-3\ng2,1400,0,6\ng3,7,8,9\n"
ANSWER = (["001", "NA", "Zoë"], ["g1", "g2", "g3"], [[1, 1400, 7], [2.5, 0, 8], [-3, 6, 9]])
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " "),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1400", "1.400"),
    "thousands spaces": EUROPEAN.replace("1400", "1\u00a0400"),
    "thousands commas": CLEAN.replace("1400", '"1,400"'),
    "cp1252": CLEAN.encode("cp1252"),
    "utf-8 with a mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "separate accents": CLEAN.replace("ë", "e\u0308"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN[:-1],
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "title": "Counts, March\n\n" + CLEAN,
    "title with a comma over semicolons": "Counts, March\n" + EUROPEAN,
    "padded title": "Counts,,,\n" + CLEAN,
    "export details": "Exported:,today\nRows:,3\n" + CLEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "group names": ",cases,,controls\n" + CLEAN,
    "comments": "# a, b, c, d\n" + CLEAN + "# the end\n",
    "header with a hash": "#" + CLEAN,
    "stray spaces": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "margin": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "row numbers": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
}


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_read_alike(tmp_path, form):
    assert contents(ss.io.read(save(tmp_path, SAVED[form]))) == ANSWER


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("gene,a,b\n", "no rows"),
        (CLEAN[:-4], "Line 4 has 3 of 4 cells.*truncated"),
        (CLEAN.replace("1400", "lots"), "Line 3, column '001': 'lots' is not a number"),
        ("gene,a,b\ng1,12%,2\ng2,3%,4\n", "'12%' is not a number"),
        (CLEAN.replace("1400", "inf"), "'inf' is not a number"),
        (CLEAN.replace("1400", "14_00"), "'14_00' is not a number"),
        (CLEAN.replace("1400", "1,400"), "Line 3 has 5 cells"),
        (CLEAN.replace("g2", '"g2'), "quotation mark on line 3"),
        (CLEAN.replace("g2", ""), "Line 3 has no id"),
        (CLEAN.replace("g2", "g1"), "feature ids occur more than once: 'g1'"),
        (CLEAN.replace("NA", "001"), "more than once: '001'"),
        (CLEAN.replace("NA", ""), "Column 3 has values but no name"),
        (CLEAN.partition("\n")[2], "Add a header"),
        (">seq1\nACGT\n>seq2\nACGT\n", "not a table of abundances"),
        ("who,what,count\na,x,1\na,y,2\nb,x,3\nb,y,4\n", "long_columns="),
        ("SampleID,S1,S2\nrs1,1,2\nrs2,3,4\n", "samples_in="),
        ("S3,S2,taxonomy\n1,2,k__A;p__B\n3,4,k__A;p__C\n", "first column, 'S3', holds values"),
        ("<!DOCTYPE html>\n<html>", "web page"),
        ('{"a": 1}', "not a BIOM table"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\0\0\1", "nor plain text"),
    ],
)
def test_bad_files_name_the_cause(tmp_path, content, cause):
    with pytest.raises(ValueError, match=rf"table\.txt: .*{cause}"):
        ss.io.read(save(tmp_path, content))


def test_bad_paths(tmp_path):
    with pytest.raises(FileNotFoundError, match="metadata="):
        ss.io.read(save(tmp_path, CLEAN), metadata=tmp_path / "absent.csv")
    with pytest.raises(ValueError, match="folder"):
        ss.io.read(tmp_path)
    with pytest.raises(TypeError, match="path"):
        ss.io.read(pd.DataFrame())


@pytest.mark.parametrize("mark", ".,")
def test_thousands_or_decimals_is_asked(tmp_path, mark):
    file = save(tmp_path, f"gene;a;b\ng1;1{mark}234;5\n")
    with pytest.raises(ValueError, match="decimal="):
        ss.io.read(file)
    assert ss.io.read(file, decimal=mark).X.tolist() == [[1.234], [5]]
    assert ss.io.read(file, decimal=".,".replace(mark, "")).X.tolist() == [[1234], [5]]


def test_utf_8_is_not_taken_for_another_encoding(tmp_path):
    name = "狗骸刮蹦" * 2
    text = "Sample\tGenome\tRelative Abundance (%)\n" + "".join(
        f"a\t{own}\t5\n" for own in [name, "genome1", "genome2"]
    )
    assert ss.io.read(save(tmp_path, text)).var_names[0] == name


def test_a_round_thousand_is_not_one(tmp_path):
    with pytest.raises(ValueError, match="decimal="):
        ss.io.read(save(tmp_path, "gene\ta\tb\ng1\t1.000\t0\n"))
    logs = "gene\ta\tb\n" + "".join(f"g{i}\t12.{i:03}\t0\n" for i in range(60))
    assert ss.io.read(save(tmp_path, logs)).X[0, 1] == 12.001


@pytest.mark.parametrize("gap", ["", "NA", "nan"])
def test_missing_values_are_not_zeros(tmp_path, gap):
    with pytest.warns(ss.ScsignWarning, match="sample '001' and feature 'g2'"):
        adata = ss.io.read(save(tmp_path, CLEAN.replace("1400", gap)))
    np.testing.assert_array_equal(adata.X[0], [1, np.nan, 7])


def test_totals_and_annotations_are_not_abundances(tmp_path):
    text = "gene,symbol,Length,a,b,Total\ng1,X,900,1,2,3\ng2,Y,800,3,4,7\nTotal,,1700,4,6,10\n"
    with pytest.warns(ss.ScsignWarning, match="totals on line 4"):
        adata = ss.io.read(save(tmp_path, text))
    assert contents(adata) == (["a", "b"], ["g1", "g2"], [[1, 3], [2, 4]])
    assert adata.var.to_dict("list") == {"symbol": ["X", "Y"], "Length": [900, 800], "Total": [3, 7]}


@pytest.mark.parametrize("lineage", ["k__A;p__B;c__C;o__D;f__E", "Bacteria;B;C;D;E;", "Bacteria; B; C; D; E"])
def test_semicolons_of_lineages_do_not_split_a_csv(tmp_path, lineage):
    adata = ss.io.read(save(tmp_path, "id,a,taxonomy\n" + "".join(f"f{i},{i},{lineage}\n" for i in range(50))))
    assert adata.X.tolist() == [list(range(50))]
    assert set(adata.var["family"]) == {"E"}


def test_rank_columns_without_ids(tmp_path):
    adata = ss.io.read(save(tmp_path, "Kingdom,Phylum,a,b\nBacteria,X,1,2\nBacteria,Y,3,4\n"))
    assert contents(adata) == (["a", "b"], ["Bacteria;X", "Bacteria;Y"], [[1, 3], [2, 4]])
    assert listed(adata.var["phylum"]) == ["X", "Y"]


def test_orientation_follows_the_ids_or_is_asked(tmp_path):
    file = save(tmp_path, ",a,b\nx,1,2\ny,3,4\n")
    in_rows, in_columns = (["x", "y"], ["a", "b"], [[1, 2], [3, 4]]), (["a", "b"], ["x", "y"], [[1, 3], [2, 4]])
    for samples_in, answer in (("rows", in_rows), ("columns", in_columns)):
        assert contents(ss.io.read(file, samples_in=samples_in)) == answer
        assert contents(ss.io.read(file, metadata=pd.DataFrame({"age": [5, 6]}, index=answer[0]))) == answer
        assert contents(ss.io.read(file, taxonomy=pd.DataFrame({"genus": ["G", "H"]}, index=answer[1]))) == answer
    with pytest.raises(ValueError, match="samples_in="):
        ss.io.read(file)
    with pytest.raises(ValueError, match="match neither"):
        ss.io.read(file, metadata=pd.DataFrame(index=["p", "q"]))


def test_samples_named_like_annotations_are_kept(tmp_path):
    adata = ss.io.read(
        save(tmp_path, "gene,Start,End,length\ng1,1,2,900\n"), metadata=pd.DataFrame(index=["Start", "End"])
    )
    assert contents(adata) == (["Start", "End"], ["g1"], [[1], [2]])


def test_wide_table_keeps_every_digit(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(11, 70))).add_prefix("f").add_prefix("s", axis=0)
    values = frame.to_numpy().tolist()
    frame.insert(35, "site", list("abcdefghijk"))
    for text in (frame.to_csv(), frame.to_csv(sep=";", decimal=",")):
        adata = ss.io.read(save(tmp_path, text), samples_in="rows")
        assert adata.X.tolist() == values
        assert listed(adata.obs["site"]) == list("abcdefghijk")


def test_numeric_ids_on_both_axes(tmp_path):
    file = save(tmp_path, ",1,2\n1,5,6\n2,7,8\n3,9,0\n")
    assert ss.io.read(file, metadata=pd.DataFrame({"id": [2, 1]})).X.tolist() == [[5, 7, 9], [6, 8, 0]]
    with pytest.raises(ValueError, match="match both"):
        ss.io.read(file, metadata=pd.DataFrame({"id": [1, 2, 3, 4]}))


def test_workbook(tmp_path):
    pytest.importorskip("python_calamine")
    counts = [["Counts"], [], [None, "gene", 101, "002"], [None, "g1", 1, 2.5], [None, 7157, "3", 4]]
    answer = (["101", "002"], ["g1", "7157"], [[1, 3], [2.5, 4]])
    assert contents(ss.io.read(workbook(tmp_path, notes=[["Read me"]], counts=counts))) == answer
    file = workbook(tmp_path, samples=[["id", "age"], ["002", 5], [101, 6]], counts=counts)
    with pytest.warns(ss.ScsignWarning, match="Read the sheet 'samples'"):
        metadata = ss.io.read_metadata(file)
    adata = ss.io.read(file, sheet="counts", metadata=metadata)
    assert contents(adata) == answer
    assert listed(adata.obs["age"]) == [6, 5]
    with pytest.raises(ValueError, match="no sheet 'other'"):
        ss.io.read(file, sheet="other")


def test_decimals_of_a_workbook_stay_decimals_beside_typed_commas(tmp_path):
    pytest.importorskip("python_calamine")
    assert ss.io.read(workbook(tmp_path, counts=[["gene", "a", "b"], ["g1", 1.234, "2,5"]])).X.tolist() == [
        [1.234],
        [2.5],
    ]


@pytest.mark.parametrize("corner", ["sample", "Samples", "SampleID"])
def test_a_corner_that_says_sample_does_not_make_taxa_samples(tmp_path, corner):
    with pytest.raises(ValueError, match="samples_in="):
        ss.io.read(save(tmp_path, f"{corner},S1,S2\nBlautia,1,2\nUCG-005,3,4\n"))
    for text in ("S1,S2\nOTU1,1,2\nOTU2,3,4\n", "OTU1,OTU2\nS1,1,3\nS2,2,4\n", "Blautia,UCG-005\nS1,1,3\nS2,2,4\n"):
        adata = ss.io.read(save(tmp_path, f"{corner},{text}"))
        assert (adata.obs_names.tolist(), adata.X.tolist()) == (["S1", "S2"], [[1, 3], [2, 4]])


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        ("Blautia,10,25\nDorea,3,4\n", {"samples_in": "columns"}),
        ("Blautia,0,0,Firmicutes\nDorea,3,4,Firmicutes\n", {"samples_in": "columns"}),
        ("k__Bacteria;p__A\t10\nk__Bacteria;p__B\t3\n", {}),
        ("ann,10,25\nbob,3,4\n", {"metadata": pd.DataFrame({"age": [10, 25]}, index=["ann", "bob"])}),
    ],
)
def test_a_first_row_of_values_is_not_a_header(tmp_path, text, arguments):
    with pytest.raises(ValueError, match="Add a header"):
        ss.io.read(save(tmp_path, text), **arguments)


def test_numbers_can_name_samples(tmp_path):
    answer = (["10", "25"], ["Dorea"], [[3], [4]])
    assert contents(ss.io.read(save(tmp_path, "Genus,10,25\nDorea,3,4\n"), samples_in="columns")) == answer
    assert contents(ss.io.read(save(tmp_path, "Name,10,25\nDorea,3,4\n__no_feature,1,1\n"))) == answer
    metadata = pd.DataFrame({"id": [10, 25]})
    assert contents(ss.io.read(save(tmp_path, "Gattung,10,25\nDorea,3,4\n"), metadata=metadata)) == answer


@pytest.mark.parametrize("text", ["id,Age,Dorea\na,30,1\nb,40,2\n", "id,a,b\nAge,30,40\nDorea,1,2\n"])
def test_sample_variables_are_not_abundances(tmp_path, text):
    with pytest.warns(ss.ScsignWarning, match="Took 'Age' to describe the samples"):
        adata = ss.io.read(save(tmp_path, text), metadata=pd.DataFrame(index=["a", "b"]))
    assert contents(adata) == (["a", "b"], ["Dorea"], [[1], [2]])
    assert listed(adata.obs["Age"]) == [30, 40]
    for values, warning, features in ([30, 40], "Took 'CRP'", ["Dorea"]), ([3, 4], "Read 'CRP' as", ["CRP", "Dorea"]):
        metadata = pd.DataFrame({"crp": values}, index=["a", "b"])
        with pytest.warns(ss.ScsignWarning, match=warning):
            assert contents(ss.io.read(save(tmp_path, text.replace("Age", "CRP")), metadata=metadata))[1] == features


def test_counters_of_star_are_not_genes(tmp_path):
    rows = "N_unmapped,9,8,7\nN_noFeature,6,5,4\nTP53,1,2,3\n"
    adata = ss.io.read(save(tmp_path, "gene,a,b,c\n" + rows))
    assert contents(adata) == (["a", "b", "c"], ["TP53"], [[1], [2], [3]])
    assert listed(adata.obs["N_unmapped"]) == [9, 8, 7]
    with pytest.raises(ValueError, match="one sample in three ways"):
        ss.io.read(save(tmp_path, rows))


def test_a_lineage_may_end_at_the_root(tmp_path):
    adata = ss.io.read(save(tmp_path, "OTU\ta\ttaxonomy\nx\t1\tRoot\ny\t2\tRoot;Bacteria;Firmicutes\n"))
    assert listed(adata.var["phylum"]) == [None, "Firmicutes"]


def test_ranks_of_a_mothur_summary_are_not_mixed(tmp_path):
    text = "taxlevel,rankID,taxon,daughterlevels,total,A\n0,0,Root,1,4,4\n1,0.1,Bacteria,0,4,4\n"
    with pytest.raises(ValueError, match="every rank"):
        ss.io.read(save(tmp_path, text))
