"""Small files that invite a wrong guess, each with its right answer."""

import re
import shlex
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reading import listed
from test_mass_spectrometry import READ as MASS_SPECTROMETRY
from test_r_files import STUDIES

import scsign as ss
from scsign.cli import main

CASES = Path(__file__).parents[1] / "data" / "cases"
META, TAXONOMY = {"metadata": "meta.tsv"}, {"taxonomy": "taxonomy.tsv"}
PROFILES, OBEUM, TRANSCRIPT = ["S1.txt", "S2.txt", "S3.txt"], "Blautia.obeum", "ENST90000000002.1"
ROWS, COLUMNS, RANKS_APART = {"samples_in": "rows"}, {"samples_in": "columns"}, {"taxonomy": "taxonomy.csv"}
BASES, COMBINED = {"measure": "estimated_number_of_bases_from_the_clade"}, "emu-combined-species-counts.tsv"
COLLAPSED = [f"S{i}_rel-abundance-genus.tsv" for i in "12"]
BOTH_KINDS = [f"S{i}_rel-abundance{kind}.tsv" for i in "12" for kind in ("-threshold-0.001", "")]
REPEATS = "'S1-threshold-0.001', 'S2-threshold-0.001', which repeat 'S1', 'S2'"

# Files, arguments, shape, total, one value by sample and the end of its feature's id, and the warning.
READ = {
    "totals_row_sum": ("table.tsv", {}, (4, 5), 4079, ("S1", "OTU1", 33), "'SUM', which is the sum"),
    "totals_row_colsums": ("table.tsv", {}, (4, 5), 4079, ("S1", "OTU1", 33), "'colSums', which is the sum"),
    "totals_row_other_word": ("table.tsv", {}, (4, 5), 4079, ("S1", "OTU1", 33), "'Gesamt', which is the sum"),
    "totals_column_as_sample": ("table.tsv", {}, (4, 5), 4079, ("S4", "OTU5", 375), "'rowSums', which is the sum"),
    "totals_column_as_feature": ("table.tsv", META, (4, 5), 4079, ("S1", "Blautia", 91), "'depth'"),
    "xlsx_text_thousands": ("table.xlsx", {"decimal": ","}, (4, 4), 21100, ("S3", "OTU2", 2551), None),
    "subject_ids_as_numbers": ("table.tsv", META, (8, 4), 6485, ("S1", "OTU1", 323), None),
    "sampleid_corner_transposed": ("table.tsv", {}, (4, 5), 2845, ("S2", "K00001", 82), None),
    "metadata_column_in_table": ("table.tsv", META, (4, 5), 4221, ("S1", "Blautia", 75), "'age_at_visit'"),
    "humann_pathabundance": ("pathabundance.tsv", {}, (3, 3), 534.5, ("S1", "pathway I", 120.5), None),
    "humann_with_metadata": ("pathabundance.tsv", META, (3, 3), 534.5, ("S1", "pathway I", 120.5), None),
    "salmon_single": ("S1/quant.sf", {}, (1, 4), 564, ("S1", TRANSCRIPT, 33.5), None),
    "salmon_list": ([f"S{i}/quant.sf" for i in "123"], {}, (3, 4), 1776, ("S2", TRANSCRIPT, 51.75), None),
    "kallisto_single": ("S1/abundance.tsv", {}, (1, 4), 564, ("S1", TRANSCRIPT, 33.5), None),
    "kallisto_list": ([f"S{i}/abundance.tsv" for i in "123"], {}, (3, 4), 1776, ("S2", TRANSCRIPT, 51.75), None),
    "coverm_unmapped": ("coverm.tsv", {"samples_in": "columns"}, (3, 3), 228.25, ("S1", "bin.1", 40.25), None),
    "motus3_unassigned": ("merged.motus", META, (3, 3), 2044, ("S1", "90001]", 236), None),
    "motus2_minus_one": ("merged.motus", META, (3, 3), 2044, ("S1", "90001]", 236), None),
    "emu_combined_unassigned": ("emu-combined-species-counts.tsv", {}, (3, 3), 2200, ("S1", OBEUM, 189.5), None),
    "emu_single": ("S1_rel-abundance.tsv", {}, (1, 3), 800, ("S1", OBEUM, 189.5), None),
    "stacked_semicolons": ("table.tsv", {}, (3, 3), 1823, ("S1", OBEUM, 275), None),
    "stacked_skipped_ranks": ("table.tsv", {}, (3, 3), 1731, ("S1", "Blautia", 234), None),
    "stacked_uneven_depth": ("table.tsv", {}, (3, 4), 2820, ("S1", "Ruminococcaceae", 123), None),
    "kraken_mpa_domain_kingdom": ("table.tsv", {"rank": "domain"}, (3, 2), 2401, ("S1", "Eukaryota", 391), None),
    "metaphlan_empty_profile": (PROFILES, {}, (3, 3), 200, ("S1", OBEUM, 30.25), "No feature.*S3"),
    "metaphlan3_empty_profile": (PROFILES, {}, (3, 3), 200, ("S1", OBEUM, 30.25), "No feature.*S3"),
    "metaphlan2_default_sample_id": (PROFILES[:2], {}, (2, 3), 200, ("S2", OBEUM, 70.5), None),
    "qiime2_comment_above_header": ("table.tsv", META, (4, 5), 3354, ("S1", "OTU1", 111), None),
    "qiime2_comment_wider_than_header": ("table.tsv", META, (4, 5), 3354, ("S1", "OTU1", 111), None),
    "star_with_header": ("S1_ReadsPerGene.out.tab", {"strand": "reverse"}, (1, 4), 928, ("S1", "gene2", 80), None),
    "kraken2_report": (["S1.kreport", "S2.kreport"], {}, (2, 3), 1530, ("S1", "Escherichia coli", 140), None),
    "lefse_input": ("lefse.txt", {}, (4, 4), 4, ("S1", "Bacteroides", 0.4), None),
    "sylph_profile": ("profile.tsv", {}, (3, 3), 300, ("S1", "genome_2", 30.25), None),
    "kaiju_table": ("kaiju_summary.tsv", {}, (3, 3), 2075, ("S1", OBEUM, 260), None),
    "phyloseq_rds": ("taxa_in_rows.rds", {}, (3, 4), 580, ("S3", "ASV2", 210), None),
    "dada2_seqtab_rds": ("seqtab.rds", {}, (3, 4), 580, ("S3", "GTGCGTGGTC", 210), None),
    "metaphlan_rank_columns_no_prefix": ("table.csv", {}, (3, 3), 300, ("S1", "12", 41.25), None),
    "metaphlan_rank_columns_taxonomy_file": ("table.csv", RANKS_APART, (3, 3), 300, ("S1", "OTU12", 41.25), None),
    "metaphlan_rank_columns_with_clade": ("table.tsv", {}, (3, 3), 300, ("S1", "ovatus", 41.25), None),
    "metaphlan_rank_columns_strains": ("table.tsv", {}, (3, 3), 300, ("S1", "ovatus.*", 41.25), None),
    "metaphlan_biom_all_ranks": ("table.biom", {}, (3, 3), 300, ("S1", "11", 41.25), None),
    "metaphlan_biom_list": (["S1.biom", "S2.biom"], {}, (2, 3), 200, ("S2", "caccae", 55.75), None),
    "metaphlan42_bases": (PROFILES[:2], BASES, (2, 3), 1_600_000, ("S1", "ovatus", 330_000), None),
    "humann4_edited_header": ("genefamilies.tsv", COLUMNS, (3, 3), 454.75, ("S1", "X00001", 120.5), None),
    "humann4_transposed": ("genefamilies.tsv", ROWS, (3, 3), 454.75, ("S1", "X00001", 120.5), "READS_UNMAPPED"),
    "emu_collapsed": ("S1_rel-abundance-genus.tsv", {}, (1, 3), 800, ("S1", "Bacteroides", 610.5), None),
    "emu_collapsed_list": (COLLAPSED, {}, (2, 3), 1400, ("S2", "Bacteroides", 450.25), None),
    "emu_combined_threshold": (COMBINED, {}, (2, 4), 1400, ("S1", "longicatena", 0.5), REPEATS),
    "emu_combined_threshold_metadata": (COMBINED, META, (2, 4), 1399, ("S1", "longicatena", 0), None),
    "emu_threshold_beside_full": (BOTH_KINDS, {}, (2, 4), 1400, ("S1", "longicatena", 0.5), REPEATS),
    "coverm_anir": ("coverm.tsv", COLUMNS, (3, 3), 228.25, ("S1", "bin.1", 40.25), None),
    "coverm_anir_sparse": ("coverm.tsv", {}, (3, 3), 114.125, ("S1", "bin.1", 20.125), None),
    "long_table": ("long.csv", {}, (4, 5), 856, ("S3", "OTU2", 210), None),
    "long_table_without_zeros": ("long.tsv", {}, (4, 5), 856, ("S3", "OTU2", 210), None),
    "long_table_psmelt": ("long.csv", {}, (4, 5), 856, ("S3", "OTU2", 210), None),
    "long_table_intensities": ("long.csv", {}, (4, 5), 1213547.25, ("S1", "X00002", 8412.5), "4 of 20 pairs.*NaN"),
    "metadata_samples_in_columns": ("table.tsv", META, (4, 5), 856, ("S3", "OTU2", 210), None),
}
QIIME = {"group": ["ctrl", "ctrl", "case", "case"], "age": [34, 51, 47, 29]}
OBS = {
    "subject_ids_as_numbers": {"mouse": ["1.1", "1.1", "1.2", "1.2", "1.10", "1.10", "2.1", "2.1"]},
    "metadata_column_in_table": {"age_at_visit": [34, 51, 47, 29]},
    "humann_with_metadata": {"group": ["ctrl", "ctrl", "case"], "unmapped": [900.5, 750.25, 820]},
    "coverm_unmapped": {"unmapped": [22.5, 31.25, 18]},
    "motus3_unassigned": {"unassigned": [248, 327, 319]},
    "motus2_minus_one": {"unassigned": [248, 327, 319]},
    "emu_combined_unassigned": {"unassigned": [37, 52, 18]},
    "metaphlan_empty_profile": {"unclassified": [0, 0, 100]},
    "metaphlan3_empty_profile": {"unclassified": [0, 0, 100]},
    "qiime2_comment_above_header": QIIME,
    "qiime2_comment_wider_than_header": QIIME,
    "kraken2_report": {"unclassified": [150, 90], "higher_ranks": [30, 30]},
    "lefse_input": {"diet": ["plain", "plain", "rich", "rich"], "site": ["gut", "oral", "gut", "oral"]},
    "kaiju_table": {"unclassified": [120, 200, 400], "higher_ranks": [60, 90, 55]},
    "metaphlan42_bases": {"unclassified": [200_000, 200_000]},
    "emu_collapsed": {"unassigned": [42]},
    "emu_combined_threshold_metadata": {"group": ["ctrl", "case"]},
    "coverm_anir": {"unmapped": [22.5, 31.25, 18]},
    "long_table_psmelt": QIIME,
    "metadata_samples_in_columns": QIIME,
    "phyloseq_rds": {"group": ["ctrl", "ctrl", "case"], "age": [34, None, 47]},
}
REFUSED = {
    "join_wrong_column": ("table.tsv", META, "'sample_id' has '001'.*leading zeros"),
    "xlsx_text_thousands": ("table.xlsx", {}, r"Line 3, column 'S3': '2\.551'.*decimal="),
    "metadata_without_header": ("table.tsv", META, r"meta\.tsv: The header row is missing.*'S1'"),
    "metaphlan_mixed_databases": (PROFILES[:2], {}, "mpa_v30_CHOCOPhlAn_201901.*mpa_vJun23_CHOCOPhlAnSGB_202403"),
    "metaphlan_mixed_ranks": (PROFILES[:2], {}, r"S1\.txt has 'species' and S2\.txt has 'genus'"),
    "sylph_tax_two_releases": (["S1.fq.sylphmpa", "S2.fq.sylphmpa"], {}, "GTDB_r214.*GTDB_r220"),
    "long_table": ("repeated.csv", {}, "'S2' lists 'OTU4' twice"),
    "star_with_header": ("S1_ReadsPerGene.out.tab", {}, "'unstranded'.*'forward'.*928 as 'reverse'.*strand="),
    "pr2_eight_levels": ("table.tsv", TAXONOMY, "8 levels.*lineage_ranks="),
    "pr2_mostly_short": ("table.tsv", TAXONOMY, "8 levels.*lineage_ranks="),
}
DATES = ["date_covariate_iso", "date_covariate_day_first"]
COMMANDS = {
    "cli_slash_groupby": ("table.tsv --metadata meta.tsv --groupby 'dose mg/kg'", "dose mg/kg: "),
    "cli_slash_covariate": (
        "table.tsv --metadata meta.tsv --groupby group --reference ctrl --covariates 'dose mg/kg'",
        "adjusted for dose mg/kg",
    ),
    "cli_metadata_second_sheet": ("table.tsv --metadata meta.xlsx --groupby group --reference ctrl", "case vs ctrl"),
    "cli_one_workbook": ("study.xlsx --metadata study.xlsx --groupby group --reference ctrl", "case vs ctrl"),
}


@pytest.fixture
def enter(monkeypatch):
    def change_folder(case):
        for ending, module in ("xlsx", "python_calamine"), ("biom", "biom"):
            if any((CASES / case).glob(f"*.{ending}")):
                pytest.importorskip(module)
        monkeypatch.chdir(CASES / case)

    return change_folder


def test_every_case_is_covered():
    covered = {*READ, *REFUSED, *DATES, *COMMANDS, "aggregate_with_empty_cells", "sra_run_table"}
    covered |= {"metaphlan_biom_named_list", "dada2_taxa_rds", "rdata_workspace", "rdata_two_phyloseq"}
    covered |= {file.parent.name for file in STUDIES if file.is_relative_to(CASES)}
    assert covered | {*MASS_SPECTROMETRY} == {folder.name for folder in CASES.iterdir()}


@pytest.mark.parametrize("case", READ)
def test_reads_to_its_answer(enter, case):
    files, arguments, shape, total, (sample, ending, value), warning = READ[case]
    enter(case)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ss.ScsignWarning)
        adata = ss.io.read(files, **arguments)
    messages = [str(each.message) for each in caught if each.category is ss.ScsignWarning]
    assert [bool(re.search(warning or "^$", message)) for message in messages] == [True] * bool(warning)
    assert adata.shape == shape
    assert adata.obs_names.tolist() == [f"S{i + 1}" for i in range(shape[0])]
    assert adata.to_df().sum().sum() == pytest.approx(total, rel=1e-12)
    assert adata.to_df().filter(regex=f"{ending}$").loc[sample].tolist() == [value]
    assert {name: listed(adata.obs[name]) for name in OBS.get(case, {})} == OBS.get(case, {})


@pytest.mark.parametrize(
    "case", ["coverm_unmapped", "coverm_anir", "humann4_edited_header", "motus3_unassigned", "motus2_minus_one"]
)
def test_needs_no_argument(enter, case):
    enter(case)
    pd.testing.assert_frame_equal(ss.io.read(READ[case][0]).to_df(), ss.io.read(READ[case][0], **READ[case][1]).to_df())


@pytest.mark.filterwarnings("ignore:Took 'READS_UNMAPPED'")
@pytest.mark.parametrize(
    ("case", "arguments", "n_features", "total"),
    [
        *((case, {"rank": "species"}, 3, 300) for case in READ if re.search("rank_columns|all_ranks", case)),
        *((case, {"rank": "phylum"}, 2, 300) for case in READ if re.search("rank_columns|all_ranks", case)),
        ("metaphlan_rank_columns_no_prefix", {"rank": "all"}, 14, 2100),
        ("humann4_edited_header", {"strata": True}, 5, 454.75),
        ("humann4_transposed", {"strata": True}, 5, 454.75),
        ("emu_collapsed", {"measure": "abundance"}, 3, 1),
        ("coverm_anir", {"measure": "Mean"}, 3, 114.125),
    ],
)
def test_another_reading(enter, case, arguments, n_features, total):
    enter(case)
    adata = ss.io.read(READ[case][0], **READ[case][1], **arguments)
    assert (adata.n_vars, adata.X.sum()) == (n_features, pytest.approx(total, rel=1e-12))


def test_a_biom_profile_does_not_list_what_is_absent(enter):
    enter("metaphlan_biom_named_list")
    table = ss.io.read(["S1.biom", "S3.biom"]).to_df()
    assert (table.sum().sum(), table.filter(like="caccae").loc["S3"].tolist()) == (200, [0])


@pytest.mark.parametrize("case", REFUSED)
def test_is_refused_with_its_cause(enter, case):
    files, arguments, cause = REFUSED[case]
    enter(case)
    with pytest.raises(ValueError, match=cause):
        ss.io.read(files, **arguments)


@pytest.mark.parametrize("case", ["pr2_eight_levels", "pr2_mostly_short"])
def test_the_remedy_for_other_levels_works(enter, case):
    enter(case)
    levels = ["domain", "supergroup", "phylum", "class", "order", "family", "genus", "species"]
    with pytest.raises(ValueError, match=re.escape(str(levels))):
        ss.io.read("table.tsv", **TAXONOMY)
    var = ss.io.read("table.tsv", **TAXONOMY, lineage_ranks=levels).var
    assert listed(var["class"]) == ["Dinophyceae", "Bacillariophyta", "Mamiellophyceae"]
    assert listed(var["genus"])[::2] == ["Gymnodinium", "Micromonas"]


@pytest.mark.parametrize("case", DATES)
def test_dates_count_in_days(enter, case):
    enter(case)
    adata = ss.io.read("table.tsv", **META)
    ss.tl.sign_test(adata, "group", reference="ctrl", covariates=["days"], key_added="days")
    with pytest.warns(ss.ScsignWarning, match="from 14 March 2023 to 28 May 2023, and counts in days.*batch"):
        ss.tl.sign_test(adata, "group", reference="ctrl", covariates=["collected"])
    np.testing.assert_allclose(ss.get.results(adata)["pvalue"], ss.get.results(adata, "days")["pvalue"])
    ss.tl.null_check(adata, n_permutations=2)  # which does not warn again


def test_a_gap_is_not_summed(enter):
    enter("aggregate_with_empty_cells")
    with pytest.warns(ss.ScsignWarning, match="missing"):
        adata = ss.io.read("table.tsv")
    for table in adata, adata[::-1, ::-1]:
        with pytest.raises(ValueError, match="sample 'S2' and feature 'OTU2'"):
            ss.pp.aggregate_taxa(table, "genus")
    adata.X = np.nan_to_num(adata.X)
    assert ss.pp.aggregate_taxa(adata, "genus").to_df().loc["S2", "Blautia"] == 280


def test_phyloseq_either_way_round(enter):
    enter("phyloseq_rds")
    rows, columns = map(ss.io.read, ["taxa_in_rows.rds", "taxa_in_columns.rds"])
    pd.testing.assert_frame_equal(rows.to_df(), columns.to_df())
    assert columns.obs["group"].cat.categories[0] == "ctrl"
    assert listed(columns.var["genus"]) == ["Bacteroides", "Blautia", "Blautia", None]


def test_sra_run_table(enter):
    enter("sra_run_table")
    runs = ss.io.read_metadata("SraRunTable.csv")
    assert (runs.index.tolist(), runs.shape[1]) == ([f"SRR0000000{i}" for i in "1234"], 22)
    assert listed(runs["treatment"]) == ["ctrl", "ctrl", "case", "case"]


@pytest.mark.parametrize("case", COMMANDS)
def test_command(enter, case, tmp_path, capsys):
    arguments, words = COMMANDS[case]
    enter(case)
    assert main([*shlex.split(arguments), "--out", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    assert "on 16 samples" in printed
    assert words in printed
    assert len(pd.read_csv(tmp_path / "results.tsv", sep="\t")) == 12
