"""Tables with a row for each pair of sample and feature."""

import numpy as np
import pandas as pd
import pytest
from reading import contents, listed, save, tsv, workbook
from scipy import sparse

import scsign as ss
from scsign.io import _formats
from scsign.io._formats import long_columns

PAIRS = [("s10", "b", 4), ("s2", "a", 1), ("s2", "b", 2), ("s10", "a", 3)]
TABLE = ["s2", "s10"], ["a", "b"], [[1, 2], [3, 4]]


def read(folder, header, rows, **arguments):
    return ss.io.read(save(folder, tsv(header.split(), *rows)), **arguments)


@pytest.mark.parametrize(
    "header", ["sample taxon count", "Sample_ID Genus reads", "sample name value", "name gene value", "sample x y"]
)
def test_one_known_heading_is_enough(tmp_path, header):
    assert contents(read(tmp_path, header, PAIRS)) == TABLE
    assert contents(read(tmp_path, " ".join(header.split()[::-1]), [row[::-1] for row in PAIRS])) == TABLE


def test_without_one_the_metadata_or_the_caller_tells(tmp_path):
    with pytest.raises(ValueError, match=r"'Var1', 'Var2', 'Freq'.*long_columns="):
        read(tmp_path, "Var1 Var2 Freq", PAIRS)
    assert contents(read(tmp_path, "Var1 Var2 Freq", PAIRS, long_columns=["Var1", "Var2", "Freq"])) == TABLE
    metadata = pd.DataFrame({"dose": [1, 2]}, ["s10", "s2"])
    assert listed(read(tmp_path, "Var1 Var2 Freq", PAIRS, metadata=metadata).obs["dose"]) == [2, 1]
    with pytest.raises(ValueError, match="long_columns='N' is not known"):
        read(tmp_path, "Var1 Var2 Freq", PAIRS, long_columns=["Var1", "Var2", "N"])


@pytest.mark.parametrize("samples_in", [None, "rows", "columns"])
def test_row_numbers_do_not_make_it_wide(tmp_path, samples_in):
    file = save(tmp_path, tsv(["", "Var1", "Var2", "Freq"], *((i + 1, *row) for i, row in enumerate(PAIRS))))
    with pytest.raises(ValueError, match=r"only numbers the rows.*long_columns="):
        ss.io.read(file, samples_in=samples_in)


@pytest.mark.parametrize("corner", ["", "ID"])
def test_numbered_samples_beside_a_column_called_sample_stay_wide(tmp_path, corner):
    rows = [[i + 11, ["stool", "saliva"][i % 2], "ab"[i // 2], 3 * i + 1, 9 - i, 100 + i] for i in range(4)]
    file = save(tmp_path, tsv([corner, "Sample", "arm", "Blautia", "Dorea", "reads"], *rows))
    assert ss.io.read(file, samples_in="rows").obs_names.tolist() == ["11", "12", "13", "14"]


@pytest.mark.parametrize("samples_in", ["rows", "columns"])
def test_an_orientation_does_not_make_it_wide(tmp_path, samples_in):
    assert contents(read(tmp_path, "sample taxon count", PAIRS, samples_in=samples_in)) == TABLE


def test_a_workbook(tmp_path):
    assert contents(ss.io.read(workbook(tmp_path, long=[("sample", "taxon", "count"), *PAIRS]))) == TABLE


def test_other_columns_describe_what_they_are_constant_in(tmp_path):
    rows = [
        (*row, {"s2": 3, "s10": 7}[row[0]], row[0] + "x", "Bacteria", row[1] * 2, f"w{i % 3}")
        for i, row in enumerate(PAIRS)
    ]
    with pytest.warns(ss.ScsignWarning, match="Left out 'well', whose values differ"):
        adata = read(tmp_path, "Sample OTU Abundance total_reads tube Kingdom Genus well", rows)
    assert contents(adata) == TABLE
    assert adata.obs.to_dict("list") == {"tube": ["s2x", "s10x"], "total_reads": [3, 7]}
    assert (listed(adata.var["domain"]), listed(adata.var["genus"])) == (["Bacteria"] * 2, ["aa", "bb"])


def test_values_under_any_heading_are_those_that_vary(tmp_path):
    rows = [(*row, len(row[0])) for row in PAIRS]
    assert contents(read(tmp_path, "Sample OTU RA age", rows)) == TABLE


def test_two_measures_are_asked_about(tmp_path):
    rows = [(*row, row[2] / 8) for row in PAIRS]
    with pytest.raises(ValueError, match=r"'count', 'rel_abundance'.*measure="):
        read(tmp_path, "sample taxon count rel_abundance", rows)
    assert contents(read(tmp_path, "sample taxon count rel_abundance", rows, measure="count")) == TABLE
    with pytest.raises(ValueError, match=r"'conc', 'n'.*measure="):
        read(tmp_path, "sample metabolite conc n", rows)


def test_a_repeated_pair_is_named(tmp_path):
    with pytest.raises(ValueError, match="The sample 's2' lists 'b' twice"):
        read(tmp_path, "sample taxon count", [*PAIRS, ("s2", "b", 0)])


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ((1, 2, 3), None),
        ((0.25, 0.75, 1), None),
        ((12.5, 87.5, 100), None),
        ((0, 2, 3), "other zeros"),
        ((1.5, 2, 3), "not counts"),
        ((84000, 21000, 30500), "not counts"),
    ],
)
def test_a_pair_that_is_not_listed(tmp_path, values, reason):
    rows = list(zip(["s1", "s1", "s2"], "aba", values, strict=True))
    if reason is None:
        assert read(tmp_path, "sample taxon value", rows).X[1, 1] == 0
    else:
        with pytest.warns(ss.ScsignWarning, match=f"1 of 4 pairs.*{reason}.*unlisted='zero'"):
            assert np.isnan(read(tmp_path, "sample taxon value", rows).X[1, 1])
    assert read(tmp_path, "sample taxon value", rows, unlisted="zero").X[1, 1] == 0
    assert np.isnan(read(tmp_path, "sample taxon value", rows, unlisted="missing").X[1, 1])


@pytest.mark.parametrize(
    "text",
    [
        "gene,biotype,count\nA,coding,1\nB,coding,2\nC,coding,3\nA,lnc,4\n",
        "sample,group,OTU1,OTU2\ns1,a,1,2\ns2,a,3,4\ns3,b,5,6\ns1,b,7,8\n",
    ],
)
def test_a_wide_table_with_a_repeated_id_is_not_taken_for_long(tmp_path, text):
    with pytest.raises(ValueError, match="ids occur more than once"):
        ss.io.read(save(tmp_path, text))


@pytest.mark.parametrize("header", ["run sample gene OTU1 OTU2", "Family Visit ID OTU1 read_count"])
def test_a_column_of_ids_keeps_a_table_wide(tmp_path, header):
    rows = [[f"r{i}", f"s{i // 2}", f"g{i % 2}", i + 1, 9 - i] for i in range(4)]
    rows = rows if header.startswith("run") else [[b, c, a, *values] for a, b, c, *values in rows]
    assert read(tmp_path, header, rows, samples_in="rows").obs_names.tolist() == ["r0", "r1", "r2", "r3"]


def test_the_features_are_what_tells_a_samples_rows_apart(tmp_path):
    assert contents(read(tmp_path, "sample lipid value Class", [(*row, "PC") for row in PAIRS])) == TABLE


def test_numbered_samples_under_any_heading(tmp_path):
    assert read(tmp_path, "mouse OTU count", [(s[1:], f, v) for s, f, v in PAIRS]).X.tolist() == TABLE[2]


def test_values_that_start_below_the_top(tmp_path, monkeypatch):
    monkeypatch.setattr(_formats, "_TOP_CHARACTERS", 100)
    rows = [(f"s{i // 20}", f"f{i % 20:02}", i if i >= 20 else "NA", 30 + i // 20) for i in range(40)]
    with pytest.warns(ss.ScsignWarning, match="20 of 40 values are missing"):
        assert read(tmp_path, "sample feature count age", rows).X[1].tolist() == list(range(20, 40))


def test_clades_and_totals_are_found_as_in_a_wide_table(tmp_path):
    clades = {"k__Bacteria": 100, "k__Bacteria|p__A": 60, "k__Bacteria|p__B": 40}
    adata = read(tmp_path, "clade_name sample abundance", [(c, s, v) for s in "xy" for c, v in clades.items()])
    assert adata.X.tolist() == [[60, 40]] * 2
    with pytest.warns(ss.ScsignWarning, match="totals in 'Total'"):
        assert (
            contents(read(tmp_path, "sample taxon count", [*PAIRS, ("s2", "Total", 3), ("s10", "Total", 7)])) == TABLE
        )


def test_a_large_table_is_sparse_and_is_never_split_into_rows(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    expected = sparse.coo_matrix(rng.integers(1, 500, (300, 4000)) * (rng.random((300, 4000)) < 0.05))
    rows = zip(expected.row, expected.col, expected.data, strict=True)
    file = save(tmp_path, "sample,feature,value\n" + "".join(f"{i:03},OTU{j:04},{value}\n" for i, j, value in rows))
    monkeypatch.setattr(long_columns, "_BLOCK", 2**17)
    monkeypatch.setattr(_formats, "_read_sheet", None)
    adata = ss.io.read(file)
    assert (adata.X.format, adata.X.dtype, adata.obs_names[7]) == ("csr", np.int64, "007")
    assert (expected != adata.X).nnz == 0


@pytest.mark.parametrize(
    ("line", "outcome"),
    [
        ("s9;f9;7\n", 7),
        ("\n s9 ; f9 ; 7 \n;;\n# checked\n", 7),
        ("s9;f9;7,5\n", 7.5),
        ("s9;f9;1 234\n", 1234),
        ("s9;f9;1.234\n", "could mean 1.234 or 1234"),
        ("s9;f9\n", "Line 101 has 2 of 3 cells"),
        ("s9;f9;7;8\n", "Line 101 has 4 cells"),
        ("s9;;7\n", "Line 101 has no id"),
        ("s9;f9;inf\n", "Line 101.*'inf' is not a number"),
        ('s9;"f9;7\ns9;f10;7\ns9;f11";7\n', "quotation mark on line 101"),
    ],
)
def test_what_follows_the_top_is_read_as_in_a_small_file(tmp_path, monkeypatch, line, outcome):
    file = save(tmp_path, "sample;feature;value\n" + "".join(f"s{i // 10};f{i % 10};{i}\n" for i in range(99)) + line)
    for top in 10**6, 200:
        monkeypatch.setattr(_formats, "_TOP_CHARACTERS", top)
        if isinstance(outcome, str):
            with pytest.raises(ValueError, match=outcome):
                ss.io.read(file)
        else:
            assert ss.io.read(file).X.ravel().tolist() == [*range(99), outcome]
