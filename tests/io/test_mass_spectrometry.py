"""MaxQuant, DIA-NN, FragPipe, MZmine and Metabolon."""

import re
import warnings
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from reading import listed, save, tsv, workbook

import scsign as ss

CASES = Path(__file__).parents[1] / "data" / "cases"
GROUPS, NAN = ["ctrl", "ctrl", "case", "case"], float("nan")
BARE, FILES, BARCODES = ([form.format(i) for i in "1234"] for form in ("S{}", "S{}.mzML", "TEST-0000{}"))
MARKED = {"decoy": 1, "contaminant": 1, "only identified by site": 1}
PROTEINS, MATRIX, QUANT, BOOK = "proteinGroups.txt", "report.pg_matrix.tsv", "quant.csv", "metabolon.xlsx"

# The file, its metadata, the samples, the total, the missing values and the rows left out. Each has five features.
READ = {
    "diann_with_metadata": (MATRIX, "meta.tsv", BARE, 1213547.25, 4, {}),
    "diann2_sequence_counts": (MATRIX, None, BARE, 1213547.25, 4, {}),
    "diann_numeric_genes": (MATRIX, None, BARE, 1213547.25, 4, {}),
    "fragpipe_combined_protein": ("combined_protein.tsv", None, BARE, 90700000.75, 7, {"contaminant": 1}),
    "maxquant_protein_groups": (PROTEINS, None, BARE, 1209100000, 7, MARKED),
    "maxquant_with_metadata": (PROTEINS, "meta.tsv", BARE, 1209100000, 7, MARKED),
    "maxquant_without_lfq": (PROTEINS, None, BARE, 1212191000, 6, MARKED),
    "maxquant_trimmed": (PROTEINS, None, BARE, 1209100000, 7, MARKED),
    "mzmine_quant": (QUANT, None, BARE, 1559106.25, 0, {}),
    "mzmine_gnps_metadata": (QUANT, "metadata.tsv", FILES, 1559106.25, 0, {}),
    "mzmine_bare_metadata": (QUANT, "metadata.tsv", BARE, 1559106.25, 0, {}),
    "mzmine_ion_identity": (QUANT, None, BARE, 1559106.25, 0, {}),
    "mzmine_full_table": ("full_feature_table.csv", None, BARE, 1559106.25, 3, {}),
    "metabolon_workbook": (BOOK, None, BARCODES, 12205050, 4, {}),
    "metabolon_sheet": (BOOK, None, BARCODES, 12205050, 4, {}),
    "metabolon_origscale": (BOOK, None, BARCODES, 12205050, 4, {}),
}
leaves_rows_out = pytest.mark.filterwarnings(r"ignore:Left out \d+ of")


def read_case(case, **arguments):
    file, metadata = READ[case][:2]
    if file == BOOK:
        pytest.importorskip("python_calamine")
    return ss.io.read(CASES / case / file, **{"metadata": metadata and CASES / case / metadata, **arguments})


def check(adata, samples, values):
    assert adata.obs_names.tolist() == samples
    np.testing.assert_array_equal(adata.X.T, values)


@pytest.mark.parametrize("case", READ)
def test_reads_to_its_answer(case, tmp_path):
    _, metadata, samples, total, n_missing, left_out = READ[case]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ss.ScsignWarning)
        adata = read_case(case)
    assert [own.category for own in caught].count(ss.ScsignWarning) == bool(left_out)
    assert (adata.obs_names.tolist(), adata.n_vars) == (samples, 5)
    assert (np.nansum(adata.X), np.isnan(adata.X).sum()) == (total, n_missing)
    assert metadata is None or listed(adata.obs.iloc[:, 0]) == GROUPS
    adata.write_h5ad(tmp_path / "saved.h5ad")
    record = ad.read_h5ad(tmp_path / "saved.h5ad").uns["read"]
    assert (record["format"], record.get("left_out", {})) == (re.match("[a-z]+", case)[0], left_out)


@leaves_rows_out
@pytest.mark.parametrize(
    ("case", "arguments", "total", "n_missing"),
    [
        ("maxquant_protein_groups", {"measure": "Intensity"}, 1212191000, 6),
        ("maxquant_protein_groups", {"measure": "MS/MS count"}, 208, 0),
        ("fragpipe_combined_protein", {"measure": "Intensity"}, 93177100.75, 6),
        ("fragpipe_combined_protein", {"measure": "spectral count"}, 83, 0),
        ("mzmine_full_table", {"measure": "height"}, 6236425, 3),
        ("mzmine_quant", {"measure": "area"}, 1559106.25, 0),
        ("metabolon_sheet", {"sheet": "Peak Area Data"}, 12205050, 4),
        ("metabolon_sheet", {"sheet": "Batch-normalized Data"}, 16.1048, 4),
    ],
)
def test_another_measure(case, arguments, total, n_missing):
    adata = read_case(case, **arguments)
    assert (adata.shape, np.isnan(adata.X).sum()) == ((4, 5), n_missing)
    assert np.nansum(adata.X) == pytest.approx(total, rel=1e-12)


@leaves_rows_out
@pytest.mark.parametrize(
    ("case", "feature", "value", "described"),
    [
        ("maxquant_protein_groups", "X00002", 8400000, {"Gene names": "GENB", "Mol. weight [kDa]": 28.8}),
        ("diann2_sequence_counts", "X00003", NAN, {"N.Sequences": 5, "N.Proteotypic.Sequences": 4}),
        ("diann_numeric_genes", "X00002", 8412.5, {"Genes": "100257"}),
        ("fragpipe_combined_protein", "sp|X00002|PRO2_TEST", 84000.5, {"Gene": "GENB", "Protein ID": "X00002"}),
        ("mzmine_ion_identity", "42", 250300, {"mz": 279.1594, "rt": 4.78, "best ion": "[M+H]+"}),
        ("mzmine_full_table", "3", 81500.25, {"mz": 150.1123, "rt": 1.05}),
        ("metabolon_workbook", "35", 1520400, {"CHEMICAL_NAME": "compound A"}),
        ("metabolon_origscale", "5002", 88100, {"BIOCHEMICAL": "compound B", "RI": 1510.5, "MASS": 159.38}),
    ],
)
def test_a_feature_is_described(case, feature, value, described):
    adata = read_case(case)
    np.testing.assert_equal(adata.to_df()[feature].iloc[0], value)
    assert adata.var.loc[feature, list(described)].to_dict() == described
    assert "Peptide IDs" not in adata.var


@leaves_rows_out
@pytest.mark.parametrize("case", [case for case in READ if not case.startswith(("metabolon", "diann"))])
def test_saved_again_by_r(case, tmp_path):
    """With dots in the headings, row numbers, NA, semicolons and decimal commas."""
    frame = pd.read_csv(CASES / case / READ[case][0], sep=None, engine="python").filter(regex="^(?!Unnamed)")
    frame = frame.rename(columns=lambda name: re.sub(r"\W", ".", name)).rename(lambda row: row + 1)
    frame.to_csv(tmp_path / "r.csv", sep=";", decimal=",", na_rep="NA")
    saved, original = ss.io.read(tmp_path / "r.csv"), read_case(case, metadata=None)
    pd.testing.assert_frame_equal(saved.to_df(), original.to_df())
    assert list(saved.var) == list(original.var)


def test_ids_may_follow_many_samples_as_in_perseus(tmp_path):
    names = [f"s{i}" for i in range(50)]
    rows = [[*(f"LFQ intensity {name}" for name in names), "Protein IDs"], ["#!{Type}E", *"E" * 49, "T"]]
    check(ss.io.read(save(tmp_path, tsv(*rows, [*range(50), "P1"]))), names, [[NAN, *range(1, 50)]])


def test_each_row_is_left_out_for_one_reason(tmp_path):
    rows = [
        ["Majority protein IDs", "iBAQ", "iBAQ peptides", "iBAQ +a", "iBAQ -a", "Decoy", "Contaminant"],
        ["P1;CON__P9", 12, 30, 5, 7, "", ""],
        ["P2", 3, 30, 1, 2, "+", "+"],
        ["P3", 3, 30, 1, 2, "", "+"],
        ["CON__P4", 3, 30, 1, 2, "", ""],
        ["", 3, 30, 1, 2, "", ""],
    ]
    with pytest.warns(ss.ScsignWarning, match=r"Left out 4 of 5 rows \(decoy: 1, contaminant: 2, no id: 1\)"):
        adata = ss.io.read(save(tmp_path, tsv(*rows)), measure="iBAQ")
    check(adata, ["+a", "-a"], [[5, 7]])


@pytest.mark.parametrize(
    ("measure", "names", "others", "cause", "samples"),
    [
        ("Intensity", ["L", "H", "a", "L a", "H a"], [], "SILAC", ["L a", "H a"]),
        ("Intensity", ["L", "H"], ["Ratio H/L"], "SILAC", ["L", "H"]),
        ("Reporter intensity corrected", ["1", "2", "1 a", "2 a"], ["Intensity a"], "TMT", ["1 a", "2 a"]),
        ("Reporter intensity", ["0", "1"], ["Reporter intensity count 0"], "TMT", ["0", "1"]),
    ],
)
def test_labels_are_asked_about(tmp_path, measure, names, others, cause, samples):
    header = ["Protein IDs", "Intensity", *(f"{measure} {name}" for name in names), *others]
    file = save(tmp_path, tsv(header, ["P1", 99, *[50] * (len(names) - 2), 5, 7, *[1] * len(others)]))
    with pytest.raises(ValueError, match=f"{cause}.*measure='{measure}'"):
        ss.io.read(file)
    check(ss.io.read(file, measure=measure), samples, [[5, 7]])


@pytest.mark.parametrize(
    ("header", "samples"),
    [
        (["Protein IDs", "Gene names", "Intensity L_1", "Intensity H_1"], ["L_1", "H_1"]),
        (["Protein IDs", "Gene names", "lfq_intensity_a/b", "lfq_intensity_c/b"], ["a/b", "c/b"]),
        (["Protein", "Protein ID", "a_Total Intensity", "b Intensity"], ["a_Total", "b"]),
        (["Protein", "Protein ID", "a Razor Intensity", "b Razor Intensity"], ["a", "b"]),
        (["protein", "protein_id", "a_max_lfq_intensity", "b_max_lfq_intensity"], ["a", "b"]),
        (["Protein.Group", "Genes", "mouse.c", "mouse.d"], ["mouse.c", "mouse.d"]),
        (["Protein.Group", "Genes", "/data/a.d/", "/data/b.wiff.dia"], ["a", "b"]),
        (["Genes", "N.Sequences", "a.mzML.gz", "b.RAW"], ["a", "b"]),
        (["row ID", "row m/z", "a.mzXML filtered Peak height", "b.mzXML filtered Peak height"], ["a", "b"]),
        (["row ID", "row m/z", "a.mzML", "b.mzML"], ["a", "b"]),
    ],
)
def test_samples_names(tmp_path, header, samples):
    check(ss.io.read(save(tmp_path, tsv(header, ["P1", 3, 5, 7]))), samples, [[5, 7]])


@leaves_rows_out
@pytest.mark.parametrize("case", ["diann_with_metadata", "maxquant_trimmed", "mzmine_quant", "mzmine_full_table"])
@pytest.mark.parametrize("form", ["{}", "{}.raw", "{}.d", "/data/{}.mzML", "E:\\runs\\{}.wiff"])
def test_metadata_may_name_runs_as_files(case, form):
    runs = list(map(form.format, BARE))
    adata = read_case(case, metadata=pd.DataFrame({"filename": runs, "group": GROUPS})[::-1])
    assert (adata.obs_names.tolist(), listed(adata.obs["group"])) == (runs, GROUPS)


def test_a_run_with_two_files_is_not_matched():
    runs = [f"{mode}/{name}" for mode in ("pos", "neg") for name in FILES]
    with pytest.raises(ValueError, match="No sample id"):
        read_case("mzmine_quant", metadata=pd.DataFrame({"filename": runs, "group": GROUPS * 2}))


def test_diann_precursors(tmp_path):
    rows = [
        ["Protein.Group", "Genes", "Proteotypic", "Precursor.Charge", "Precursor.Id", "a.raw", "b.raw", "p"],
        ["P1", "GENA", 1, 2, "AAK2", 5.5, 0, 0.5],
        ["P1", "GENA", 1, 3, "AAK3", "", 7, 0.5],
        ["cRAP-P2", "", 1, 2, "CCK2", 1, 2, 0.5],
    ]
    with pytest.warns(ss.ScsignWarning, match="contaminant: 1"), pytest.warns(ss.ScsignWarning, match="columns 'p'"):
        adata = ss.io.read(save(tmp_path, tsv(*rows)))
    check(adata, ["a", "b"], [[5.5, NAN], [NAN, 7]])
    assert adata.var["Protein.Group"].to_dict() == {"AAK2": "P1", "AAK3": "P1"}


def test_diann_lines_may_end_early_only_if_all_do(tmp_path):
    rows = [["Genes", "a.d", "b.d", "c.d"], ["GENA", 5], ["GENB", "", 7, 9]]
    check(ss.io.read(save(tmp_path, tsv(*rows))), ["a", "b", "c"], [[5, NAN, NAN], [NAN, 7, 9]])
    with pytest.raises(ValueError, match="Line 2 has 2 of 4 cells"):
        ss.io.read(save(tmp_path, tsv(*rows, ["GENC", 1, 2, ""])))


def test_a_plain_table_of_genes_keeps_its_zeros(tmp_path):
    adata = ss.io.read(save(tmp_path, tsv(["Genes", "s1d", "s2d"], ["GENA", 0, 5])))
    assert (adata.uns["read"]["format"], adata.X.tolist()) == ("table", [[0], [5]])


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        (["Run", "Protein.Group", "Precursor.Id", "Precursor.Quantity"], "main report.*pg_matrix"),
        (["Protein", "Protein ID", "Razor Peptides", "Razor Intensity"], "Pass combined_protein.tsv"),
        (["Peptide Sequence", "Protein", "Protein ID", "a Intensity"], "Pass combined_protein.tsv"),
        (["Protein IDs", "Majority protein IDs", "Peptide counts (all)", "Intensity"], "assigned to experiments"),
        (["Protein", "Protein ID", "a Spectral Count", "a Intensity"], "'Intensity' are zero.*'Spectral Count'"),
        (["Protein IDs", "Gene names", "iBAQ a", "iBAQ b"], "measure='iBAQ'"),
        (["Protein IDs", "Reverse", "Intensity a", "Intensity b"], "No row is a feature.*'decoy'"),
    ],
)
def test_is_refused_with_its_cause(tmp_path, header, cause):
    with pytest.raises(ValueError, match=cause):
        ss.io.read(save(tmp_path, tsv(header, ["P1", "+", 3, 0])))


def test_parquet_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"Parquet.*pg_matrix"):
        ss.io.read(save(tmp_path, b"PAR1\0\0PAR1"))


@pytest.mark.parametrize(("case", "group"), [("metabolon_workbook", "GROUP_NAME"), ("metabolon_origscale", "Group")])
def test_metabolon_samples_are_described_and_matched_by_the_clients_names(case, group):
    assert listed(read_case(case).obs[group]) == GROUPS
    adata = read_case(case, metadata=pd.DataFrame({"sample": BARE, "age": [34, 51, 47, 29]})[::-1])
    assert (adata.obs_names.tolist(), listed(adata.obs["age"])) == (BARE, [34, 51, 47, 29])


def test_metabolon_sheets_are_joined_by_id(tmp_path):
    pytest.importorskip("python_calamine")
    sheets = {
        "Chemical Annotation": [["CHEM_ID", "CHEMICAL_NAME", "PUBCHEM"], [62, "B", "5,280"], [35, "A", 77]],
        "Sample Meta Data": [["PARENT_SAMPLE_NAME", "GROUP_NAME"], ["T-2", "case"], ["T-1", "ctrl"]],
        "Peak Area Data": [["PARENT_SAMPLE_NAME", 35, 62, 90], ["T-1", 5, 6, 1], ["T-2", 7, None, 2]],
    }
    adata = ss.io.read(workbook(tmp_path, **sheets))
    check(adata, ["T-1", "T-2"], [[5, 7], [6, NAN], [1, 2]])
    assert listed(adata.obs["GROUP_NAME"]) == ["ctrl", "case"]
    assert [listed(column) for _, column in adata.var.items()] == [["A", "B", None], ["77", "5,280", None]]


def test_older_metabolon_sheet_as_text_with_a_title_and_without_groups(tmp_path):
    rows = [
        ["A study", "", "SAMPLE_NAME", "T-1", "T-2"],
        ["", "", "AGE", 34, 51],
        ["BIOCHEMICAL", "MASS", "  Group   HMDB_ID", "", ""],
        ["A", 118.08, "HMDB00001", 5, 7],
    ]
    adata = ss.io.read(save(tmp_path, tsv(*rows)))
    check(adata, ["T-1", "T-2"], [[5, 7]])
    assert (adata.obs.to_dict("list"), adata.var.loc["A", "HMDB_ID"]) == ({"AGE": [34, 51]}, "HMDB00001")
