"""Each format, in the forms that its tool writes."""

import gzip
import json
import sys
import zipfile

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import pytest
from reading import contents, listed, save, tsv

import scsign as ss

TABLE = (["001", "NA"], ["f1", "f2", "f3"], [[1, 0, 3], [4, 5, 0]])
BIOM = {
    "format": "Biological Observation Matrix 1.0.0",
    "type": "OTU table",
    "generated_by": "a test",
    "date": "2020-01-01T00:00:00",
    "matrix_type": "sparse",
    "matrix_element_type": "int",
    "shape": [3, 2],
    "rows": [{"id": f"f{i}", "metadata": {"taxonomy": ["k__Bacteria", f"p__P{i}"]}} for i in (1, 2, 3)],
    "columns": [{"id": "001", "metadata": {"age": "30"}}, {"id": "NA", "metadata": {"age": "41"}}],
    "data": [[0, 0, 1], [0, 1, 4], [1, 1, 5], [2, 0, 3]],
}


@pytest.fixture
def biom_hdf5(tmp_path):
    biom = pytest.importorskip("biom")
    with h5py.File(tmp_path / "table.biom", "w") as file:
        biom.Table.from_json(BIOM).to_hdf5(file, "a test")
    return (tmp_path / "table.biom").read_bytes()


def artifact(path, member, content):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"0000/provenance/artifacts/1111/data/{member}", "not this one")
        archive.writestr(f"0000/data/{member}", content)
    return path


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("version", [1, 2])
def test_biom(tmp_path, biom_hdf5, version, pack):
    adata = ss.io.read(save(tmp_path, pack(biom_hdf5 if version == 2 else json.dumps(BIOM).encode())))
    assert contents(adata) == TABLE
    assert listed(adata.var["phylum"]) == ["P1", "P2", "P3"]
    assert listed(adata.obs["age"]) == [30, 41]


def test_biom_with_bare_lists_of_ranks(tmp_path):
    pytest.importorskip("biom")
    rows = [{"id": row["id"], "metadata": row["metadata"]["taxonomy"]} for row in BIOM["rows"]]
    assert listed(ss.io.read(save(tmp_path, json.dumps(BIOM | {"rows": rows}))).var["phylum"]) == ["P1", "P2", "P3"]


def test_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "biom", None)
    with pytest.raises(ImportError, match=r"\[biom\]"):
        ss.io.read(save(tmp_path, json.dumps(BIOM)))


def test_classic_biom(tmp_path):
    text = "# Constructed from biom file\n" + tsv(
        ["#OTU ID", "001", "NA", "taxonomy"], ["f1", 1.0, 4.0, "k__A; p__B"], ["f2", 0.0, 5.0, ""], ["f3", 3.0, 0.0]
    )
    adata = ss.io.read(save(tmp_path, text))
    assert contents(adata) == TABLE
    assert adata.X.dtype == np.int64
    assert listed(adata.var["phylum"]) == ["B", None, None]


def test_qiime2_artifacts(tmp_path, biom_hdf5):
    table = artifact(tmp_path / "table.qza", "feature-table.biom", biom_hdf5)
    rows = [["Feature ID", "Taxon", "Confidence"], ["#q2:types", "categorical", "numeric"]]
    rows += [["f3", "d__Bacteria; p__C", 0.9], ["f2", "Unassigned", 0.7], ["f1", "d__Archaea", 1]]
    taxonomy = artifact(tmp_path / "taxonomy.qza", "taxonomy.tsv", tsv(*rows))
    adata = ss.io.read(table, taxonomy=taxonomy)
    assert contents(adata) == TABLE
    assert listed(adata.var["domain"]) == ["Archaea", None, "Bacteria"]
    with pytest.raises(ValueError, match=r"taxonomy\.qza: This is a taxonomy"):
        ss.io.read(taxonomy)
    with pytest.raises(ValueError, match=r"table\.qza: This holds a feature table"):
        ss.io.read(table, taxonomy=table)
    with pytest.raises(ValueError, match="FeatureTable"):
        ss.io.read(artifact(tmp_path / "tree.qza", "tree.nwk", "(a,b);"))


def test_qiime2_bar_plot_download(tmp_path):
    adata = ss.io.read(save(tmp_path, "index,d__B;p__X,Unassigned;__,site,day\ns1,1,2,gut,7\ns2,3,4,skin,9\n"))
    assert contents(adata) == (["s1", "s2"], ["d__B;p__X", "Unassigned;__"], [[1, 2], [3, 4]])
    assert listed(adata.obs["day"]) == [7, 9]
    assert listed(adata.var["phylum"]) == ["X", None]


@pytest.mark.parametrize("second_header", [[], [["label", "Group", "numOtus", "Otu1", "Otu2"]]])
def test_mothur_labels(tmp_path, second_header):
    header = ["label", "Group", "numOtus", "Otu1", "Otu2", "Otu3"]
    rows = [["unique", "a", 3, 1, 2, 3], ["unique", "b", 3, 4, 5, 6], *second_header]
    file = save(tmp_path, tsv(header, *rows, ["0.03", "a", 2, 3, 3], ["0.03", "b", 2, 9, 6]))
    with pytest.raises(ValueError, match=r"'unique', '0.03'.*label="):
        ss.io.read(file)
    assert contents(ss.io.read(file, label="0.03")) == (["a", "b"], ["Otu1", "Otu2"], [[3, 3], [9, 6]])
    assert ss.io.read(file, label="unique").X.tolist() == [[1, 2, 3], [4, 5, 6]]


def test_mothur_asvs_and_truncation(tmp_path):
    text = tsv(["label", "Group", "numASVs", "f1", "f2", "f3"], ["ASV", "001", 3, 1, 0, 3], ["ASV", "NA", 3, 4, 5, 0])
    assert contents(ss.io.read(save(tmp_path, text))) == TABLE
    with pytest.raises(ValueError, match=r"Line 3 has 5 of 6 cells.*truncated"):
        ss.io.read(save(tmp_path, text[:-3]))


GENUS = "k__Bacteria|p__P|c__C|o__O|f__F|g__G"
CLADES = [
    ["UNCLASSIFIED", 20, 0],
    ["k__Bacteria", 80, 100],
    [GENUS, 80, 100],
    [f"{GENUS}|s__G_a", 50.5, 100],
    [f"{GENUS}|s__G_a|t__SGB1", 50, 60],
    [f"{GENUS}|s__G_a|t__SGB2", 0.5, 40],
    [f"{GENUS}|s__G_b", 29.5, 0],
    [f"{GENUS}|s__G_b|t__SGB3", 29.5, 0],
]
SPECIES = [f"{GENUS}|s__G_a", f"{GENUS}|s__G_b"]


@pytest.mark.parametrize(
    "text",
    [
        "#mpa_vJun23\n" + tsv(["clade_name", "a", "b"], *CLADES),
        "#mpa_v30\n" + tsv(["clade_name", "NCBI_tax_id", "a", "b"], *([row[0], 2, *row[1:]] for row in CLADES)),
        tsv(["ID", "a", "b"], ["#SampleID", "Metaphlan2_Analysis", "Metaphlan2_Analysis"], *CLADES),
        tsv(*zip(["sample", "a", "b"], *CLADES, strict=True)),
    ],
    ids=["4", "3", "2", "transposed"],
)
def test_metaphlan_gives_one_rank(tmp_path, text):
    file = save(tmp_path, text)
    adata = ss.io.read(file)
    assert contents(adata) == (["a", "b"], SPECIES, [[50.5, 29.5], [100, 0]])
    assert listed(adata.obs["unclassified"]) == [20, 0]
    assert listed(adata.var["species"]) == ["G_a", "G_b"]
    assert ss.io.read(file, rank="genus").X.tolist() == [[80], [100]]
    assert ss.io.read(file, rank="strain").X.tolist() == [[50, 0.5, 29.5], [60, 40, 0]]
    with pytest.raises(ValueError, match="No clade has the rank 'family'"):
        ss.io.read(file, rank="family")


def test_stacked_ranks_without_prefixes(tmp_path):
    file = save(tmp_path, "id,a\nBacteria,100\nBacteria|Firmicutes,60\nBacteria|Proteobacteria,40\n")
    assert ss.io.read(file, rank="phylum").X.tolist() == [[60, 40]]
    assert ss.io.read(file).X.tolist() == [[60, 40]]
    with pytest.raises(ValueError, match="Pass rank= with one of 'domain', 'phylum'"):
        ss.io.read(file, rank="genus")


def test_metaphlan_profiles_of_single_samples(tmp_path):
    top = "#mpa_vJun23\n#metaphlan x.fq -o x.txt\n#100 reads processed\n#SampleID\tMetaphlan_Analysis\n"
    top += "#clade_name\tNCBI_tax_id\trelative_abundance\tadditional_species\n"
    files = [
        save(tmp_path, top + tsv(*([row[0], "2|1", row[i], ""] for row in CLADES if row[i])), f"{name}_profile.txt")
        for i, name in ((1, "a"), (2, "b"))
    ]
    adata = ss.io.read(files, metadata=pd.DataFrame({"group": ["y", "x"]}, index=["b", "a"]))
    assert contents(adata) == (["a", "b"], SPECIES, [[50.5, 29.5], [100, 0]])
    assert listed(adata.obs["group"]) == ["x", "y"]
    assert listed(adata.obs["unclassified"]) == [20, 0]


def test_bracken(tmp_path):
    start = ["name", "taxonomy_id", "taxonomy_lvl"]
    merged = tsv(
        [*start, "a.bracken_num", "a.bracken_frac", "b_num_num", "b_num_frac"],
        ["Bacillus", 1386, "G", 3, 0.75, 0, 0],
        ["Bacillus", 55087, "G", 1, 0.25, 9, 1],
    )
    adata = ss.io.read(save(tmp_path, merged))
    assert contents(adata) == (["a", "b_num"], ["Bacillus (1386)", "Bacillus (55087)"], [[3, 1], [0, 9]])
    single = tsv(
        [*start, "kraken_assigned_reads", "added_reads", "new_est_reads", "fraction_total_reads"],
        ["Escherichia coli", 562, "S", 10, 5, 15, 1.0],
    )
    adata = ss.io.read(save(tmp_path, single, "s1.bracken"))
    assert contents(adata) == (["s1"], ["Escherichia coli"], [[15]])
    assert listed(adata.var["species"]) == ["Escherichia coli"]
    with pytest.raises(ValueError, match="counts reads twice"):
        ss.io.read(save(tmp_path, single + tsv(["Escherichia", 561, "G", 10, 5, 15, 1.0])))


@pytest.mark.parametrize(("corner", "separator"), [('"",', ","), ("", "\t"), ("", " ")])
def test_dada2_as_r_writes_it(tmp_path, corner, separator):
    a, b = "ACGT" * 20, "TTGA" * 20
    table = corner + f'"{a}","{b}"\n"s 1",1,2\n"s 2",3,4\n'.replace(",", separator)
    taxa = corner + f'"Kingdom","Genus"\n"{b}","Bacteria",NA\n"{a}","Bacteria","Blautia"\n'.replace(",", separator)
    adata = ss.io.read(save(tmp_path, table), taxonomy=save(tmp_path, taxa, "taxa.txt"))
    assert contents(adata) == contents(ss.io.read(tmp_path / "table.txt")) == (["s 1", "s 2"], [a, b], [[1, 2], [3, 4]])
    assert listed(adata.var["genus"]) == ["Blautia", None]


def featurecounts(folder, *files):
    exons = ";".join(["1"] * 70_000)
    return save(
        folder,
        '# Program:featureCounts v2.0.6; Command:"featureCounts" "-a" "genes.gtf"\n'
        + tsv(
            ["Geneid", "Chr", "Start", "End", "Strand", "Length", "gene_name", "level", *files],
            ["g1", exons, "1;50", "20;90", "+;+", 61, "MARCH1", 2, 1, 2],
            ["g2", 1, 100, 199, "-", 100, "TP53", 1, 3, 4],
        ),
    )


def test_featurecounts(tmp_path):
    adata = ss.io.read(featurecounts(tmp_path, "/data/a.bam", "/data/b.bam"))
    assert contents(adata) == (["a", "b"], ["g1", "g2"], [[1, 3], [2, 4]])
    assert adata.var.to_dict("list") == {"length": [61, 100], "gene_name": ["MARCH1", "TP53"], "level": [2, 1]}


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("out/{}.sorted.bam", "{}"),
        ("{}_Aligned.sortedByCoord.out.bam", "{}"),
        ("star/{}/Aligned.out.bam", "{}"),
        ("out/{}.bam", "{}.bam"),
        ("out/{}.bam", "out/{}.bam"),
    ],
)
def test_alignment_files_take_the_names_of_the_metadata(tmp_path, path, name):
    metadata = pd.DataFrame({"id": [name.format("b"), name.format("a")], "age": [2, 1]})
    adata = ss.io.read(featurecounts(tmp_path, path.format("a"), path.format("b")), metadata=metadata)
    assert adata.obs["age"].to_dict() == {name.format("a"): 1, name.format("b"): 2}


def test_htseq(tmp_path):
    rows = [["g1", "", 1, 5, 6], ["g2", "TP53", 17, 7, 8], ["__no_feature", "", "", 9, 10]]
    adata = ss.io.read(save(tmp_path, tsv(*rows), "run.tsv"))
    assert contents(adata) == (["run_1", "run_2"], ["g1", "g2"], [[5, 7], [6, 8]])
    assert listed(adata.obs["no_feature"]) == [9, 10]
    assert listed(adata.var["attribute_1"]) == [None, "TP53"]
    for names in (["a.bam", "b.bam"], ["1", "2"]):
        adata = ss.io.read(save(tmp_path, tsv(["", "", "", *names], *rows)))
        assert contents(adata) == ([name[0] for name in names], ["g1", "g2"], [[5, 7], [6, 8]])


@pytest.mark.parametrize(
    "text",
    [
        "Geneid,Chr,Start,End,Strand,Length,x/a.bam\ng1,1,1,9,+,9,5\nTotal,,,,,9,5\n",
        "Geneid,Length,x/a.bam\ng1,9,5\nTotal,9,5\n",
        "gene,a\ng1,5\n__no_feature,1\nTotal,6\n",
        "a_frac,a_num,name\n1,5,g1\n1,5,Total\n",
        "Group,numOtus,g1\na,1,5\nTotal,1,5\n",
    ],
    ids=["featureCounts", "trimmed featureCounts", "HTSeq", "Bracken", "mothur"],
)
def test_outputs_edited_in_a_spreadsheet(tmp_path, text):
    with pytest.warns(ss.ScsignWarning, match="totals"):
        adata = ss.io.read(save(tmp_path, text), metadata=pd.DataFrame(index=["a"]))
    assert contents(adata) == (["a"], ["g1"], [[5]])


def test_htseq_file_for_each_sample(tmp_path):
    a = save(tmp_path, tsv(["g1", 1], ["g2", 2], ["__no_feature", 9]), "a.counts.txt")
    b = save(tmp_path, tsv(["g2", 4], ["g1", 3], ["__no_feature", 9]), "b.counts.txt")
    assert contents(ss.io.read([a, b])) == (["a", "b"], ["g1", "g2"], [[1, 2], [3, 4]])
    with pytest.raises(ValueError, match=r"c\.txt lacks features.*'g2'"):
        ss.io.read([a, save(tmp_path, tsv(["g1", 1], ["__no_feature", 9]), "c.txt")])


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_h5ad(tmp_path, small, pack):
    small.write_h5ad(tmp_path / "small.h5ad")
    metadata = pd.DataFrame({"order": np.arange(small.n_obs)}, index=small.obs_names).iloc[::-1]
    adata = ss.io.read(save(tmp_path, pack((tmp_path / "small.h5ad").read_bytes())), metadata=metadata)
    assert contents(adata) == contents(small)
    assert listed(adata.obs["order"]) == list(range(small.n_obs))
    assert listed(adata.obs["group"]) == listed(small.obs["group"])


def test_truncated_binary_files(tmp_path, biom_hdf5):
    ad.AnnData(np.eye(2)).write_h5ad(tmp_path / "a.h5ad")
    for content in (
        biom_hdf5,
        (tmp_path / "a.h5ad").read_bytes(),
        json.dumps(BIOM).encode(),
        gzip.compress(json.dumps(BIOM).encode()),
        artifact(tmp_path / "table.qza", "feature-table.biom", biom_hdf5).read_bytes(),
    ):
        with pytest.raises(ValueError, match=r"table\.txt: .*truncated or damaged"):
            ss.io.read(save(tmp_path, content[: len(content) // 2]))


def test_archives_past_the_limit_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("scsign.io._files.MAX_UNPACKED_BYTES", 1000)
    for file in (
        save(tmp_path, gzip.compress(b"0" * 1001)),
        artifact(tmp_path / "a.qza", "feature-table.biom", b"0" * 1001),
    ):
        with pytest.raises(ValueError, match="more than the limit"):
            ss.io.read(file)


@pytest.mark.parametrize(
    "option",
    [
        {"rank": "genus"},
        {"label": "0.03"},
        {"sheet": "counts"},
        {"strata": True},
        {"strand": "reverse"},
        {"measure": "TPM"},
    ],
)
def test_options_of_other_formats_are_refused(tmp_path, option):
    with pytest.raises(ValueError, match=f"{next(iter(option))}= applies only"):
        ss.io.read(save(tmp_path, "gene,a\ng1,1\n"), **option)
