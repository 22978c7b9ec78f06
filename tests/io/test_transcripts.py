"""Files that hold one sample's genes or transcripts, in several measures."""

import pandas as pd
import pytest
from reading import contents, listed, save, tsv

import scsign as ss

COUNTERS = [["N_unmapped", 9, 9, 9], ["N_multimapping", 8, 8, 8], ["N_noFeature", 1, 50, 2], ["N_ambiguous", 3, 0, 1]]
STAR = [*COUNTERS, ["g1", 40, 1, 39], ["g2", 20, 2, 18]]
GDC = ["gene_id", "gene_name", "unstranded", "stranded_first", "stranded_second", "tpm_unstranded"]


@pytest.mark.parametrize(
    "rows",
    [
        STAR,
        [["V1", "V2", "V3", "V4"], *STAR],
        [GDC, *([r[0], r[0][0] * (r[0][0] == "g"), *r[1:], 0.5 if r[0][0] == "g" else ""] for r in STAR)],
    ],
    ids=["as written", "from R", "GDC"],
)
def test_star_asks_for_the_strand(tmp_path, rows):
    files = [save(tmp_path, tsv(*rows), f"{name}ReadsPerGene.out.tab") for name in ("a_", "b.")]
    with pytest.raises(ValueError, match=r"60 as 'unstranded', 3 as 'forward' and 57 as 'reverse'.*strand="):
        ss.io.read(files)
    for column, strand in enumerate(["unstranded", "forward", "reverse"], 1):
        adata = ss.io.read(files, strand=strand)
        assert contents(adata) == (["a", "b"], ["g1", "g2"], [[row[column] for row in STAR[4:]]] * 2)
        assert adata.obs.loc["a"].to_dict() == {row[0]: row[column] for row in COUNTERS}


def quant(folder, ids):
    folder.mkdir(exist_ok=True)
    rows = [[name, 900, 700.5, 10 * reads, reads] for name, reads in zip(ids, [1.5, 2, 4], strict=True)]
    return save(folder, tsv(["Name", "Length", "EffectiveLength", "TPM", "NumReads"], *rows), "quant.sf")


PAIRS = [("T1.1", "G1"), ("T2.3", "G2"), ("T3.1", "G1"), ("T9.1", "G9")]


@pytest.mark.parametrize("suffix", ["", "|G.5|name|"])
@pytest.mark.parametrize(
    "gene_map",
    [
        tsv(*PAIRS),
        tsv(*([transcript, gene, "symbol", 1] for transcript, gene in PAIRS)),
        "TXNAME,GENEID\n" + "".join(f"{transcript[:2]},{gene}\n" for transcript, gene in PAIRS),
        '"TXNAME" "GENEID"\n'
        + "".join(f'"{i}" "{transcript}" "{gene}"\n' for i, (transcript, gene) in enumerate(PAIRS)),
        tsv(["Gene name", "Gene stable ID", "Transcript stable ID version"], *(["x", g, t] for t, g in PAIRS)),
        ",V1,V2\n" + "".join(f"{i},{transcript},{gene}\n" for i, (transcript, gene) in enumerate(PAIRS, 1)),
        tsv(["tx_id", "gene_biotype", "gene_name"], *([t, "protein_coding", g] for t, g in PAIRS)),
        tsv(*([t, t[:2], g] for t, g in PAIRS)),
        dict(PAIRS),
        pd.DataFrame(PAIRS),
        pd.DataFrame(PAIRS).set_index(0),
    ],
    ids=[
        "bare",
        "kb",
        "no versions",
        "write.table",
        "BioMart",
        "write.csv",
        "biotype",
        "respelled",
        "dict",
        "frame",
        "indexed frame",
    ],
)
def test_transcripts_are_summed_to_genes(tmp_path, gene_map, suffix):
    files = [quant(tmp_path / name, [pair[0] + suffix for pair in PAIRS[:3]]) for name in "ab"]
    adata = ss.io.read(files, gene_map=save(tmp_path, gene_map) if isinstance(gene_map, str) else gene_map)
    assert contents(adata) == (["a", "b"], ["G1", "G2"], [[5.5, 2]] * 2)
    assert listed(adata.var["n_transcripts"]) == [2, 1]


def test_a_faulty_gene_map_loses_no_read(tmp_path):
    file = quant(tmp_path / "a", ["T1", "T2", "T3"])
    with pytest.warns(ss.ScsignWarning, match="1 of 3 transcripts are not in the gene map: 'T3'"):
        assert contents(ss.io.read(file, gene_map={"T1": "G", "T2": "G"}))[1:] == (["G", "T3"], [[3.5, 4]])
    with pytest.raises(ValueError, match="'T1' to both 'G' and 'H'"):
        ss.io.read(file, gene_map=pd.DataFrame([["T1", "G"], ["T1", "H"]]))
    with pytest.raises(ValueError, match="No transcript"):
        ss.io.read(file, gene_map={"X": "G"})


def test_salmon_in_its_own_folder_and_by_another_measure(tmp_path, monkeypatch):
    monkeypatch.chdir(quant(tmp_path / "a", ["T1", "T2", "T3"]).parent)
    assert contents(ss.io.read("quant.sf", measure="TPM")) == (["a"], ["T1", "T2", "T3"], [[15, 20, 40]])


def test_rsem(tmp_path):
    header = ["transcript_id", "gene_id", "length", "effective_length", "expected_count", "TPM", "FPKM", "IsoPct"]
    file = save(tmp_path, tsv(header, ["T1", "G", 9, 8, 7.5, 6, 5, 100]), "a.isoforms.results")
    assert contents(ss.io.read(file)) == (["a"], ["T1"], [[7.5]])


def test_the_measures_of_an_unknown_tool_are_not_samples(tmp_path):
    one = save(tmp_path, "gene,length,count,TPM\ng1,900,5,2.5\n", "a.csv")
    two = save(tmp_path, "gene,a_count,a_TPM,b_count,b_TPM\ng1,5,2.5,6,3.5\n")
    for file, answer in (one, (["a"], ["g1"], [[5]])), (two, (["a", "b"], ["g1"], [[5], [6]])):
        with pytest.raises(ValueError, match=r"measures 'count', 'tpm'.*measure="):
            ss.io.read(file)
        assert contents(ss.io.read(file, measure="count")) == answer
    files = [save(tmp_path, f"gene,count\ng1,{i}\n", f"s{i}.csv") for i in (1, 2)]
    assert contents(ss.io.read(files)) == (["s1", "s2"], ["g1"], [[1], [2]])


def test_a_library_that_is_called_unstranded_is_no_header(tmp_path):
    file = save(tmp_path, "sample,strandedness,TP53,MYC\ns1,unstranded,1,2\ns2,reverse,3,4\n")
    assert contents(ss.io.read(file)) == (["s1", "s2"], ["TP53", "MYC"], [[1, 2], [3, 4]])
