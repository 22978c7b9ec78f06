"""Files that R wrote. `data/r/make.R` shows how, and every study in them is the same."""

import gzip
import re
import struct
import tracemalloc
from pathlib import Path

import pytest
from reading import contents, listed, save
from scipy import sparse

import scsign as ss
from scsign.cli import main
from scsign.io import _files

FILES, CASES = (Path(__file__).parents[1] / "data" / name for name in ("r", "cases"))
COUNTS = ["S1", "S2", "S3"], ["ASV1", "ASV2", "ASV3", "ASV4"], [[120, 0, 35, 14], [64, 81, 0, 9], [17, 210, 26, 4]]
STUDIES = [
    *(FILES / f"{name}.rds" for name in ("phyloseq_version_2", "psmelt", "deseq2", "edger", "expressionset")),
    *(FILES / f"{name}.rds" for name in ("renamed_with_ranges", "frame_as_assay")),
    *(CASES / name for name in ("phyloseq_refseq_bytecode/ps.rds", "rdata_one_phyloseq/study.RData")),
    *(CASES / name for name in ("summarized_experiment/se.rds", "summarized_experiment_sparse/se.rds")),
    CASES / "tree_summarized_experiment/tse.rds",
]
HEADER = b"X\n" + struct.pack(">3i", 2, 0x40200, 0x20300)


def check_study(adata):
    assert contents(adata) == COUNTS
    assert (listed(adata.obs["group"]), listed(adata.obs["age"])) == (["ctrl", "ctrl", "case"], [34, None, 47])
    assert adata.obs["group"].cat.categories.tolist() == ["ctrl", "case"]
    assert listed(adata.var["genus"]) == ["Bacteroides", "Blautia", "Blautia", None]


@pytest.mark.parametrize("file", STUDIES, ids=lambda file: f"{file.parent.name}/{file.name}")
def test_a_study_comes_whole(file, tmp_path):
    check_study(adata := ss.io.read(file))
    adata.write_h5ad(tmp_path / "study.h5ad")


@pytest.mark.parametrize("name", ["psmelt", "deseq2"])
def test_a_factor_of_numbers_stays_a_factor(name):
    assert listed(ss.io.read(FILES / f"{name}.rds").obs["batch"]) == ["2", "1", "2"]


@pytest.mark.parametrize("name", ["psmelt.txt", "long.rds"])
def test_long_tables(name):
    assert contents(ss.io.read(FILES / name)) == COUNTS


@pytest.mark.parametrize(
    "name", ["matrix", "turned", "frame", "tibble", "otu_table", "by_column", "by_row", "triplets", "dense"]
)
def test_every_kind_of_table(name):
    adata = ss.io.read(FILES / "tables.rds", r_object=name)
    assert contents(adata) == COUNTS
    assert sparse.issparse(adata.X) == (name in ("by_column", "by_row", "triplets"))


def test_one_workspace_gives_counts_metadata_and_taxonomy():
    file = FILES / "workspace.RData"
    with pytest.raises(ValueError, match=r"several tables: 'counts', 'samples'\. .*r_object='counts'"):
        ss.io.read(file)
    check_study(ss.io.read(file, r_object="counts", metadata=file, taxonomy=file))
    assert listed(ss.io.read_metadata(file, sheet="samples")["age"]) == [34, None, 47]
    with pytest.raises(ValueError, match=r"'samples', 'taxa'.*sheet="):
        ss.io.read_metadata(file)


def test_the_only_study_of_a_workspace_is_read_and_the_other_tables_are_named():
    with pytest.warns(ss.ScsignWarning, match="Read the object 'ps'. To read 'seqtab' instead, pass r_object="):
        check_study(ss.io.read(CASES / "rdata_workspace/workspace.RData"))


def test_two_studies_are_asked_about(capsys, tmp_path):
    file = CASES / "rdata_two_phyloseq/study.RData"
    assert main([str(file), "--groupby", "group", "--out", str(tmp_path)]) == 1
    assert re.search("'before', 'after'.*--r-object before", capsys.readouterr().err)
    found = [ss.io.read(file, r_object=name) for name in ("before", "after")]
    assert [(own.shape, own.X.sum()) for own in found] == [((3, 4), 580), ((3, 3), 553)]


def test_two_assays_are_asked_about():
    with pytest.raises(ValueError, match=r"'raw', 'doubled'.*measure='raw'"):
        ss.io.read(FILES / "two_assays.rds")
    assert ss.io.read(FILES / "two_assays.rds", measure="doubled").X.sum() == 1160


@pytest.mark.parametrize("table", ["seqtab.csv", "seqtab.rds"])
def test_dada2(table):
    adata = ss.io.read(CASES / "dada2_taxa_rds" / table, taxonomy=CASES / "dada2_taxa_rds/taxa.rds")
    assert contents(adata)[::2] == COUNTS[::2]
    assert listed(adata.var["genus"]) == ["Bacteroides", "Blautia", "Blautia", None]


def test_row_numbers_that_sorting_left_are_no_ids():
    file = FILES / "numbered.RData"
    adata = ss.io.read(file, r_object="wide", metadata=file, metadata_sheet="sorted", samples_in="rows")
    assert contents(adata) == (["3", "1", "2"], *COUNTS[1:])
    found = adata.obs[["cage", "diet", "z"]].to_dict("list")
    assert found == {"cage": ["7", "7", "8"], "diet": ["c", "a", "b"], "z": [1, -1, 0]}
    with pytest.raises(ValueError, match=r"only numbers\. Give it row names"):
        ss.io.read(file, r_object="bare")
    with pytest.raises(ValueError, match="infinite"):
        ss.io.read(file, r_object="logs")


@pytest.mark.parametrize("name", ["tximport", "tximport_list"])
def test_lengths_come_with_the_reads_of_tximport(name):
    adata = ss.io.read(FILES / f"{name}.rds")
    assert (adata.layers["effective_length"] - 500).tolist() == COUNTS[2]


def test_gene_map():
    adata = ss.io.read(FILES / "deseq2.rds", gene_map=FILES / "genes.rds")
    assert contents(adata)[1:] == (["a", "b"], [[120, 49], [145, 9], [227, 30]])


def test_latin1_and_large_integers():
    frame = ss.io.read_metadata(FILES / "encodings.rds")
    assert frame.to_dict("list") == {"name": ["Zoë", "Zoë", "µ"], "reads": [2**40 + 1, 2**40 + 2, 2**40 + 3]}


@pytest.mark.parametrize(
    ("file", "arguments", "cause"),
    [
        (FILES / "ascii.rds", {}, "without ascii = TRUE"),
        (FILES / "genes.rds", {}, "No table of numbers can be read from an R data.frame"),
        (CASES / "dada2_taxa_rds/taxa.rds", {}, "pass it as taxonomy="),
        (FILES / "tables.rds", {"r_object": "Matrix"}, "r_object='Matrix' is not known. Choose from 'matrix'"),
        (FILES / "edger.rds", {"r_object": "y"}, "r_object= applies only to R files that hold several"),
        (FILES / "edger.rds", {"metadata": FILES / "deseq2.rds"}, "an R DESeqDataSet, where a data frame"),
    ],
)
def test_refusals_name_the_cause(file, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        ss.io.read(file, **arguments)


def test_a_file_that_is_cut_anywhere_is_called_damaged(tmp_path):
    content = gzip.decompress((CASES / "phyloseq_refseq_bytecode/ps.rds").read_bytes())
    for size in range(6, len(content), 37):
        with pytest.raises(ValueError, match="truncated or damaged"):
            ss.io.read(save(tmp_path, content[:size]))


@pytest.mark.parametrize(
    ("start", "unit", "n"),
    [((14, 2**23), (0, 0), 2**23), ((19, 2**20), (254,), 2**20), ((), (2, 254), 2**18), ((), (19, 1), 2**18)],
    ids=["numbers", "list", "pairs", "nesting"],
)
def test_a_file_that_expands_is_refused_before_it_fills_the_memory(tmp_path, monkeypatch, start, unit, n):
    monkeypatch.setattr(_files, "MAX_UNPACKED_BYTES", 2**24)
    content = HEADER + struct.pack(f">{len(start)}i", *start) + struct.pack(f">{len(unit)}i", *unit) * n
    file = save(tmp_path, gzip.compress(content, 1))
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="more than the limit"):
            ss.io.read(file)
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()


def test_a_sequence_is_not_spelled_out_past_the_limit():
    with pytest.raises(ValueError, match="more than the limit of 2 GiB"):
        ss.io.read(FILES / "sequence.rds")
