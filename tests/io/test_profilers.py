"""The forms in which the profilers write, and lists of their files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reading import contents, listed, save, tsv
from scipy import sparse

import scsign as ss

# Clade reads, direct reads, code, id, depth and name. The second species has no genus.
TREE = [
    (10, 10, "U", 0, 0, "unclassified"),
    (90, 1, "R", 1, 0, "root"),
    (89, 0, "D", 2, 1, "Bacteria"),
    (89, 0, "K", 7, 2, "Bacillati"),
    (89, 4, "F", 8, 3, "Lachnospiraceae"),
    (55, 5, "G", 9, 4, "Blautia"),
    (50, 20, "S", 10, 5, "Blautia obeum"),
    (30, 30, "S1", 11, 6, "Blautia obeum A2"),
    (30, 30, "S", 12, 4, "[Eubacterium] rectale"),
]


def kreport(tree=TREE, extra=()):
    return tsv(
        *([f"{n:6.2f}", n, own, *extra, code, id_, "  " * depth + name] for n, own, code, id_, depth, name in tree)
    )


def krakenuniq():
    words = {"U": "no rank", "R": "no rank", "D": "superkingdom", "F": "family", "G": "genus", "S": "species"}
    rows = (
        [n, n, own, 5, 1.3, 0.1, id_, words.get(code, "no rank"), "  " * depth + name]
        for n, own, code, id_, depth, name in TREE
    )
    return "# KrakenUniq v1.0.0\n\n" + tsv(
        ["%", "reads", "taxReads", "kmers", "dup", "cov", "taxID", "rank", "taxName"], *rows
    )


@pytest.mark.parametrize(
    "text",
    [
        kreport(),
        kreport(extra=[700, 600]),
        kreport().replace("\tD\t", "\tR2\t"),
        kreport().replace("\tR\t", "\t\t"),
        krakenuniq(),
        kreport().replace("\t", ";"),
    ],
    ids=["standard", "minimizers", "no code for domains", "no code for the root", "KrakenUniq", "semicolons"],
)
def test_kraken_report(tmp_path, text):
    file = save(tmp_path, text, "a.kraken2.report.txt")
    adata = ss.io.read(file, metadata=pd.DataFrame(index=["a"]))
    assert contents(adata) == (["a"], ["Blautia obeum", "[Eubacterium] rectale"], [[50, 30]])
    assert adata.obs.to_dict("list") == {"unclassified": [10], "higher_ranks": [10]}
    assert listed(adata.var["genus"]) == ["Blautia", None]
    assert listed(adata.var["domain"]) == ["Bacteria"] * 2
    assert contents(ss.io.read(file, rank="genus"))[1:] == (["Blautia"], [[55]])
    with pytest.raises(ValueError, match="No clade has the rank 'order'"):
        ss.io.read(file, rank="order")


def test_kraken_reports_are_matched_by_taxon_id(tmp_path):
    namesake = [*TREE[:6], (50, 50, "S", 99, 5, "Blautia obeum")]
    first = save(tmp_path, kreport(), "a.kreport")
    adata = ss.io.read([first, save(tmp_path, kreport(namesake), "b.kreport")])
    assert adata.to_df().loc["b"].to_dict() == {
        "Blautia obeum (10)": 0,
        "[Eubacterium] rectale": 0,
        "Blautia obeum (99)": 50,
    }
    renamed = save(tmp_path, kreport().replace("[Eubacterium] rectale", "Agathobacter rectalis"), "c.kreport")
    with pytest.raises(ValueError, match="databases differ in the name of taxon 12"):
        ss.io.read([first, renamed])


def test_kraken_in_the_style_of_metaphlan(tmp_path):
    text = tsv(["k__Bacillati", 9], ["k__Bacillati|g__Blautia", 8], ["k__Bacillati|g__Blautia|s__Blautia obeum", 6])
    adata = ss.io.read(save(tmp_path, text, "a.txt"))
    assert (adata.obs["higher_ranks"].to_dict(), adata.X.tolist()) == ({"a": 3}, [[6]])


def test_bracken_at_different_levels_is_not_merged(tmp_path):
    header = ["name", "taxonomy_id", "taxonomy_lvl", "new_est_reads"]
    files = [save(tmp_path, tsv(header, [level, i, level, 5]), level) for i, level in enumerate("SG")]
    with pytest.raises(ValueError, match="S has 'species' and G has 'genus'"):
        ss.io.read(files)


def test_metaphlan_of_one_rank(tmp_path):
    top = "#mpa_v30\n#SampleID\tMetaphlan_Analysis\n#clade_name\tNCBI_tax_id\trelative_abundance\n"
    bare = save(tmp_path, top + tsv(["UNKNOWN", -1, 10], ["g__G", 1, 85], ["UNKNOWN", -1, 5]), "a.txt")
    adata = ss.io.read(bare)
    assert (contents(adata), listed(adata.obs["unclassified"])) == ((["a"], ["g__G"], [[85]]), [15])
    with pytest.raises(ValueError, match="No clade has the rank 'species'"):
        ss.io.read(bare, rank="species")
    with pytest.raises(ValueError, match="naming differs"):
        ss.io.read([bare, save(tmp_path, top + tsv(["k__B|g__G", "2|1", 100]), "b.txt")])


def test_metaphlan_reads_on_request(tmp_path):
    header = [
        "#clade_name",
        "clade_taxid",
        "relative_abundance",
        "coverage",
        "estimated_number_of_reads_from_the_clade",
    ]
    file = save(
        tmp_path, tsv(header, ["UNCLASSIFIED", -1, 20, "-", 7], ["k__B", 2, 80, 1, 30], ["k__B|s__S", 3, 80, 1, 30])
    )
    assert ss.io.read(file).X.tolist() == [[80]]
    assert ss.io.read(file, measure=header[-1]).X.tolist() == [[30]]


@pytest.mark.parametrize("none", ["NA", 0])
def test_kaiju_with_paths_and_thresholds(tmp_path, none):
    rows = [
        ["x/a.out", 70, 70, 1239, "Bacteria;Firmicutes;"],
        ["x/a.out", 2, 2, 10239, "Viruses"],
        ["x/a.out", 15, 15, none, "cannot be assigned to a (non-viral) phylum"],
        ["x/a.out", 3, 3, none, "belong to a (non-viral) phylum with less than 5% of all reads"],
        ["x/a.out", 10, 10, none, "unclassified"],
    ]
    header = ["file", "percent", "reads", "taxon_id", "taxon_name"]
    adata = ss.io.read(save(tmp_path, tsv(header, *rows)))
    assert contents(adata) == (["a"], ["Firmicutes"], [[70]])
    assert adata.obs.loc["a"].to_dict() == {"viruses": 2, "higher_ranks": 15, "rare_taxa": 3, "unclassified": 10}
    assert adata.var[["domain", "phylum"]].iloc[0].tolist() == ["Bacteria", "Firmicutes"]
    with pytest.raises(ValueError, match="ranks 'genus', 'phylum' are mixed"):
        ss.io.read(
            save(tmp_path, tsv(header, *rows, ["b.out", 1, 1, none, "cannot be assigned to a (non-viral) genus"]))
        )
    with pytest.raises(ValueError, match="lists '1239' twice"):
        ss.io.read(save(tmp_path, tsv(header, *rows, rows[0])))


def test_sylph_keeps_the_genomes_of_one_file_apart(tmp_path):
    header = ["Sample_file", "Genome_file", "Taxonomic_abundance", "Sequence_abundance", "Adjusted_ANI", "Contig_name"]
    rows = [["a_R1.fq.gz", "viruses.fna", 60, 5, 99, "v1"], ["a_R1.fq.gz", "viruses.fna", 40, 7, 99, "v2"]]
    file = save(tmp_path, tsv(header, *rows, ["b_R1.fq.gz", "viruses.fna", 100, 9, 99, "v2"]))
    adata = ss.io.read(file, metadata=pd.DataFrame(index=["a", "b"]))
    assert contents(adata) == (["a", "b"], ["viruses (v1)", "viruses (v2)"], [[60, 40], [0, 100]])
    assert ss.io.read(file, measure="Sequence_abundance").X.tolist() == [[5, 7], [0, 9]]
    with pytest.raises(ValueError, match="sylph query"):
        ss.io.read(save(tmp_path, tsv(header[:2] + header[4:], ["a.fq", "g.fna", 99, "c"])))


def test_motus(tmp_path):
    def single(name, version, value):
        top = f"# git tag version {version} | gene database: nr{version} | calc_motu {version} -k mOTU\n# call: motus\n"
        rows = [
            ["#consensus_taxonomy", "NCBI_tax_id", "unnamed sample"],
            ["X [ref_1]", 562, value],
            ["unassigned", "NA", 0],
        ]
        return save(tmp_path, top + tsv(*rows), f"{name}.motus")

    first = single("a", "3.0.3", 8)
    assert contents(ss.io.read([first, single("b", "3.0.3", 9)])) == (["a", "b"], ["X [ref_1]"], [[8], [9]])
    for other, cause in (single("c", "3.1.0", 9), "database"), (single("d", "3.0.3", 0.5), "unit"):
        with pytest.raises(ValueError, match=f"The {cause} differs"):
            ss.io.read([first, other])
    rows = [["mOTU", "Taxonomy", "a"], ["mOTUv4.0_1", "d__Bacteria;p__P", 48], ["mOTUv4.0_unassigned", "d__Unknown", 2]]
    adata = ss.io.read(save(tmp_path, "#tool_version=4.1.0\tdatabase_version=4.1\tmin_mgcs=3\n" + tsv(*rows)))
    assert (adata.X.tolist(), listed(adata.obs["unassigned"]), listed(adata.var["phylum"])) == ([[48]], [2], ["P"])


def test_emu(tmp_path):
    header = ["tax_id", "abundance", "species", "genus", "superkingdom", "estimated counts"]
    rows = [[1290, 1.0, "S hominis", "S", "Bacteria", 900.5], ["unmapped", 0.0, "", "", "", 50]]
    rows += [["mapped_unclassified", 0.0, "", "", "", 30]]
    counted = save(tmp_path, tsv(header, *rows), "a_rel-abundance-threshold-0.0001.tsv")
    adata = ss.io.read(counted)
    assert contents(adata) == (["a"], ["S hominis"], [[900.5]])
    assert adata.obs.loc["a"].to_dict() == {"unmapped": 50, "mapped_unclassified": 30}
    with pytest.raises(ValueError, match="measure differs"):
        ss.io.read([counted, save(tmp_path, tsv(*(row[:-1] for row in [header, *rows])), "b_rel-abundance.tsv")])
    # Absent taxa are empty cells, and the last row has no name.
    rows = [["E", "Bacteria", "", 12.5], ["S", "Bacteria", 9, 8], ["", "", 1, 7]]
    adata = ss.io.read(save(tmp_path, tsv(["phylum", "superkingdom", "a", "b"], *rows)))
    assert (contents(adata), listed(adata.obs["unassigned"])) == ((["a", "b"], ["E", "S"], [[0, 9], [12.5, 8]]), [1, 7])


def test_coverm_with_several_methods(tmp_path):
    methods = ["Trimmed Mean", "Relative Abundance (%)", "Read Count", "Length"]
    cells = {
        "unmapped": [["NA", 25, "NA", "NA"], ["NA", 60, "NA", "NA"]],
        "bin": [[1.5, 75, 30, 900], [2.5, 40, 50, 900]],
    }
    wide = [["Genome", *(f"{sample} {method}" for sample in "ab" for method in methods)]]
    wide += [[genome, *a, *b] for genome, (a, b) in cells.items()]
    long = [["Sample", "Genome", *methods], *([s, g, *cells[g][i]] for i, s in enumerate("ab") for g in cells)]
    for rows in wide, long:
        file = save(tmp_path, tsv(*rows))
        assert contents(ss.io.read(file)) == (["a", "b"], ["bin"], [[75], [40]])
        assert listed(ss.io.read(file).obs["unmapped"]) == [25, 60]
        assert ss.io.read(file, measure="read count").X.tolist() == [[30], [50]]
        with pytest.raises(ValueError, match="has the measures 'Trimmed Mean'"):
            ss.io.read(file, measure="Mean")


FUNCTIONS = [["READS_UNMAPPED: NO_NAME", 9], ["UNGROUPED", 4], ["UNGROUPED|unclassified", 4]]
FUNCTIONS += [["K1: name", 5], ["K1: name|g__G.s__G_s", 3], ["K1: name|unclassified", 2]]


@pytest.mark.parametrize(
    "header",
    [
        ["# Gene Family", "a_Abundance-RPKs"],
        ["# Gene Family HUMAnN v4.0.0.alpha.2 Adjusted CPMs", "a"],
        ["# Pathway", "a_Abundance-RELAB"],
        ["function", "a_2_genefamilies"],
    ],
)
def test_humann(tmp_path, header):
    file = save(tmp_path, tsv(header, *FUNCTIONS)[:-1])
    community, strata = ss.io.read(file), ss.io.read(file, strata=True)
    assert contents(community) == (["a"], ["K1: name"], [[5]])
    assert contents(strata) == (["a"], [row[0] for row in FUNCTIONS[-2:]], [[3, 2]])
    assert listed(strata.var["stratum"]) == ["g__G.s__G_s", "unclassified"]
    assert community.obs.to_dict("list") == strata.obs.to_dict("list") == {"unmapped": [9], "ungrouped": [4]}


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([["# Pathway", "a_Coverage"], ["P", 1]], "coverage is a confidence"),
        ([["# Pathway", "a_Abundance"], *FUNCTIONS[-2:]], "only strata. Pass strata=True"),
        ([["# Gene Family", "a_Abundance-RPKs", "b_Abundance-CPM"], ["K1", 1, 2]], "different units"),
    ],
)
def test_humann_tables_that_are_refused(tmp_path, rows, cause):
    with pytest.raises(ValueError, match=cause):
        ss.io.read(save(tmp_path, tsv(*rows)))


def test_lefse_without_sample_ids(tmp_path):
    rows = [["oxygen", "high", "high", "low"], ["subject_id", 158, 158, 159], ["Bacteria", 1, 1, 1]]
    adata = ss.io.read(save(tmp_path, tsv(*rows, ["Bacteria|A", 0.25, 0.5, 1], ["Bacteria|B", 0.75, 0.5, 0])))
    assert contents(adata) == (
        [f"sample_{i}" for i in "123"],
        ["Bacteria|A", "Bacteria|B"],
        [[0.25, 0.75], [0.5, 0.5], [1, 0]],
    )
    assert adata.obs.to_dict("list") == {"oxygen": ["high", "high", "low"], "subject_id": ["158", "158", "159"]}


def test_phyloseq_with_sequences_and_every_type_of_column():
    with pytest.warns(ss.ScsignWarning, match="sample '1' and feature 'ASV1'"):
        adata = ss.io.read(Path(__file__).parents[1] / "data" / "phyloseq_with_sequences.rds")
    assert adata.obs_names.tolist() == ["1", "2", "Zoë"]
    np.testing.assert_array_equal(adata.X.T.ravel(), [np.nan, *range(2, 13)])
    assert {name: listed(adata.obs[name]) for name in ("g", "d", "l", "i", "ch")} == {
        "g": ["b", "a", None],
        "d": ["2020-01-01", None, "2020-02-01"],
        "l": [True, None, False],
        "i": [1, 2, 3],
        "ch": ["x", None, "NA"],
    }
    assert (adata.obs["o"].cat.ordered, adata.obs["o"].cat.categories.tolist()) == (True, ["lo", "hi"])
    assert listed(adata.var["phylum"]) == ["A", None, "B", "C"]


def test_a_large_profile_of_mostly_zeros_stays_sparse(tmp_path):
    rows = [[f"s{i // 2}", f"g{i}", i + 1] for i in range(2000)]
    adata = ss.io.read(save(tmp_path, tsv(["Sample", "Genome", "Read Count"], *rows)))
    assert sparse.issparse(adata.X)
    assert (adata.shape, adata.X.sum(), adata.X[999, 1999]) == ((1000, 2000), 2000 * 2001 // 2, 2000)


def test_humann_transposed(tmp_path):
    file = save(tmp_path, tsv(*zip(["sample", "s1"], *FUNCTIONS[3:], strict=True)))
    assert contents(ss.io.read(file, samples_in="rows")) == (["s1"], ["K1: name"], [[5]])


@pytest.mark.parametrize("header", [["# Pathway", "a_Abundance"], ["Genome", "a Relative Abundance (%)"]])
def test_metadata_may_use_whole_headings(tmp_path, header):
    adata = ss.io.read(save(tmp_path, tsv(header, ["x", 5])), metadata=pd.DataFrame({"age": [3]}, index=header[1:]))
    assert adata.obs.to_dict() == {"age": {header[1]: 3}}


def test_a_plain_table_of_genomes_is_not_coverms(tmp_path):
    file = save(tmp_path, "Genome,Genome length,a,b\nbin1,900,1,2\n")
    assert contents(ss.io.read(file, samples_in="columns")) == (["a", "b"], ["bin1"], [[1], [2]])


def test_reports_of_kraken_and_bracken_are_not_merged(tmp_path):
    bracken = [(50, 0, "R", 1, 0, "root"), (50, 50, "S", 10, 1, "Blautia obeum")]
    with pytest.raises(ValueError, match="'Kraken' and b has 'Bracken at species level'"):
        ss.io.read([save(tmp_path, kreport(), "a"), save(tmp_path, kreport(bracken), "b")])


@pytest.mark.parametrize(
    "header",
    [
        "Genome,a Mean,a Variance,b Mean,b Variance",
        "MAG,a Mean,a Covered Fraction,b Mean,b Covered Fraction",
        "Genome,a.Relative.Abundance....,a.ANIr,b.Relative.Abundance....,b.ANIr",
    ],
)
def test_coverm_never_gives_a_method_as_a_sample(tmp_path, header):
    adata = ss.io.read(save(tmp_path, f"{header}\nx,1,0.5,2,0.5\ny,3,0.5,4,0.5\n"), samples_in="columns")
    assert (contents(adata), adata.var.shape[1]) == ((["a", "b"], ["x", "y"], [[1, 3], [2, 4]]), 0)


@pytest.mark.parametrize(
    "header", ["Contig,a_1,a_2,a_mean,b_1", "id,IL6_mean,IL6_variance,TNF_mean,TNF_variance", "name,jejunum,a_frac,b,c"]
)
def test_a_plain_table_with_a_tools_words_stays_plain(tmp_path, header):
    adata = ss.io.read(save(tmp_path, f"{header}\nx,1,5,2,9\ny,3,7,4,8\n"), samples_in="columns")
    assert (adata.uns["read"]["format"], adata.obs_names.tolist()) == ("table", header.split(",")[1:])


def test_coverm_with_its_ids_moved_or_lost(tmp_path):
    file = save(tmp_path, "a ANIr,a Mean,Genome\n0.9,1,x\n0.8,3,y\n")
    assert contents(ss.io.read(file)) == (["a"], ["x", "y"], [[1, 3]])
    with pytest.raises(ValueError, match="'a ANIr', holds values"):
        ss.io.read(save(tmp_path, "a ANIr,a Mean\n0.9,1\n0.8,3\n"))


def test_a_thresholded_copy_as_r_names_it(tmp_path):
    with pytest.warns(ss.ScsignWarning, match="which repeat 'a'"):
        adata = ss.io.read(save(tmp_path, "taxon,a,a.threshold.1e.04,b\nx,900,900,5\ny,1,0,70\n"))
    assert contents(adata) == (["a", "b"], ["x", "y"], [[900, 1], [5, 70]])


def test_coverm_with_the_genomes_quality_joined(tmp_path):
    adata = ss.io.read(save(tmp_path, "Genome,a Mean,b Mean,Completeness,Genus\nx,1,2,98.5,G\ny,3,4,71,H\n"))
    assert listed(adata.var["genus"]) == ["G", "H"]
    assert (adata.obs_names.tolist(), listed(adata.var["Completeness"])) == (["a", "b"], [98.5, 71])


def test_humann_strata_as_r_names_them(tmp_path):
    names = ["sample", "K00001", "K00001.s__A_b.t__SGB1", "K00001.unclassified", "K00002"]
    file = save(tmp_path, tsv(names, ["s1", 9, 5, 4, 2], ["s2", 8, 7, 1, 3]))
    assert contents(ss.io.read(file, samples_in="rows"))[1:] == (["K00001", "K00002"], [[9, 2], [8, 3]])
