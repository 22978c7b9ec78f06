import anndata as ad
import numpy as np
import pandas as pd
import pytest
from reading import RANKS, listed, save, tsv, workbook

import scsign as ss


@pytest.fixture
def table(tmp_path):
    return save(tmp_path, "OTU,001,NA,3\nf1,1,2,3\nf2,4,5,6\n", "otus.csv")


def columns(frame):
    return {name: listed(column) for name, column in frame.items()}


def test_types_and_missing_values(tmp_path):
    text = "id;age;weight;drug;subject\n001;30;70,5;None;01\nNA;n/a;1,250;NA;02\n3;41;;aspirin;02\n"
    metadata = ss.io.read_metadata(save(tmp_path, text))
    assert metadata.index.tolist() == ["001", "NA", "3"]
    assert columns(metadata) == {
        "age": [30, None, 41],
        "weight": [70.5, 1.25, None],
        "drug": ["None", None, "aspirin"],
        "subject": ["01", "02", "02"],
    }


@pytest.mark.parametrize("heading", ["#SampleID", "sample-id", "id", "sample_name", "#Sample ID"])
def test_qiime2_metadata(tmp_path, heading):
    text = "# A comment\twith\tfour\ttabs\there\n" + tsv(
        [heading, "subject", "region", "ph", "note"],
        ["#q2:types", "Categorical", "categorical", "numeric", ""],
        ["#q2:missing", "", "", "INSDC:missing", ""],
        ["a", 1, "NA", 7.5, "x"],
        ["#left out", 9, "EU", 1, "y"],
        [],
        ["b", 2, "EU", "not collected"],
    )
    metadata = ss.io.read_metadata(save(tmp_path, text))
    assert metadata.index.tolist() == ["a", "b"]
    assert columns(metadata) == {"subject": ["1", "2"], "region": ["NA", "EU"], "ph": [7.5, None], "note": ["x", None]}


@pytest.mark.parametrize(
    "text",
    [
        "name,group\na,x\nb,x\n",
        ",group\na,x\nb,x\n",
        "group,name\nx,a\nx,b\n",
        '"group"\n"a" "x"\n"b" "x"\n',
        '"","name","group"\n"1","a","x"\n"2","b","x"\n',
        "age,Sample,group\n5,a,x\n6,b,x\n",
        "Study of mice\nname,group\na,x\nb,x\n",
        "Exported:,today\n\nname,group\na,x\nb,x\n",
        "name;group;note\na;x;1,2,3,4\nb;x;5,6,7,8\n",
    ],
)
def test_header_and_id_column_are_found(tmp_path, text):
    assert ss.io.read_metadata(save(tmp_path, text))["group"].to_dict() == {"a": "x", "b": "x"}


def test_id_column_can_be_named(tmp_path):
    assert ss.io.read_metadata(save(tmp_path, "id,run\na,r1\nb,r2\n"), id_column="run").index.tolist() == ["r1", "r2"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,age\na,1\na,2\n", "more than once: 'a'"),
        ("id,age,age\na,1,2\n", "more than once: 'age'"),
        ("id,age\n,years\na,1\n", "Line 2 has no id"),
        ("id,age\n#q2:types,numeric\na,old\n", "declared numeric, but holds 'old'"),
        ("age,id\nnumeric,#q2:types\n1,a\n", "must start in the first column"),
        ("id,age,sex\na,1,f\nb,2,m\nc,3", "truncated"),
        ("id\tdose\na\t1,500\n", "decimal="),
    ],
)
def test_bad_metadata(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause):
        ss.io.read_metadata(save(tmp_path, text))


def test_levels_that_differ_in_case_are_pointed_out(tmp_path):
    with pytest.warns(ss.ScsignWarning, match="'Ctrl', 'ctrl'"):
        ss.io.read_metadata(save(tmp_path, "id,group\na,ctrl\nb,Ctrl\n"))


def test_joined_by_whichever_column_holds_the_ids(tmp_path, table):
    adata = ss.io.read(table, metadata=save(tmp_path, "id,run,age\np,3,33\nq,001,11\nr,NA,22\n"))
    assert columns(adata.obs) == {"id": ["q", "r", "p"], "age": [11, 22, 33]}


def test_row_numbers_are_not_taken_for_ids(tmp_path):
    table = save(tmp_path, "OTU,1,2,3\nf1,1,2,3\n", "otus.csv")
    from_r = save(tmp_path, ",sample,age\n1,3,33\n2,1,11\n3,2,22\n")
    frame = pd.DataFrame({"mouse": [3, 1, 2], "age": [33, 11, 22]})
    for metadata in (from_r, frame, frame.assign(cage=[1, 2, 3]).set_index("mouse")):
        assert listed(ss.io.read(table, metadata=metadata).obs["age"]) == [11, 22, 33]


def test_two_columns_that_pair_the_ids_differently_are_refused(tmp_path):
    table = save(tmp_path, "OTU,1,2,3\nf1,1,2,3\n", "otus.csv")
    with pytest.raises(ValueError, match="'cage', 'mouse'"):
        ss.io.read(table, metadata=save(tmp_path, "cage,mouse\n2,3\n3,1\n1,2\n"))


def test_unmatched_ids_are_reported(tmp_path, table):
    with pytest.warns(ss.ScsignWarning) as caught:
        adata = ss.io.read(table, metadata=save(tmp_path, "id,age\n001,5\nNA,6\nblank,not applicable\n"))
    assert ["'3'" in str(caught[0].message), "'blank'" in str(caught[1].message)] == [True, True]
    assert listed(adata.obs["age"]) == [5, 6, None]
    assert adata.uns["read"]["samples_without_metadata"] == ["3"]
    assert adata.uns["read"]["metadata_without_samples"] == ["blank"]
    with pytest.raises(ValueError, match=r"No sample id of the table \('001'.*'x'"):
        ss.io.read(table, metadata=save(tmp_path, "id,age\nx,5\n"))


@pytest.mark.filterwarnings("ignore::scsign.ScsignWarning")
@pytest.mark.parametrize("store", ["h5ad", "zarr"])
def test_result_can_be_stored_as_it_is(tmp_path, table, store):
    metadata = pd.DataFrame(
        {
            "mg/l": pd.array([1.5, None], dtype="Float64"),
            "flag": [True, False],
            "text": pd.array(["a", None], dtype="string"),
            "day": pd.to_datetime(["2020-01-01", None]),
            "level": pd.Categorical(["z", "a"], categories=["z", "a"]),
            "blank": [None, None],
            7: [1, "x"],
        },
        index=["001", "NA"],
    )
    before = metadata.copy()
    adata = ss.io.read(table, metadata=metadata, taxonomy=pd.DataFrame({"Genus": ["G"]}, index=["f1"]))
    pd.testing.assert_frame_equal(metadata, before)
    getattr(adata, f"write_{store}")(tmp_path / "stored")
    back = getattr(ad, f"read_{store}")(tmp_path / "stored")
    assert columns(back.obs) == {
        "mg_l": [1.5, None, None],
        "flag": [True, False, None],
        "text": ["a", None, None],
        "day": ["2020-01-01 00:00:00", None, None],
        "level": ["z", "a", None],
        "blank": [None, None, None],
        "7": ["1", "x", None],
    }
    assert back.obs["level"].cat.categories.tolist() == ["z", "a"]
    assert columns(back.var) == {rank: ["G" if rank == "genus" else None, None] for rank in RANKS}
    assert np.array_equal(back.uns["read"]["features_without_taxonomy"], ["f2"])


@pytest.mark.parametrize("header", ["", "Feature ID\tTaxon\n"])
@pytest.mark.parametrize(
    ("lineage", "names"),
    [
        ("k__Bacteria; p__P; c__C; o__O; f__F; g__[Ruminococcus]; s__gnavus", "Bacteria|P|C|O|F|[Ruminococcus]|gnavus"),
        ("k__Bacteria; p__P; c__; o__; f__; g__; s__", "Bacteria|P|||||"),
        ("d__Bacteria;p__P_A;c__C;o__O;f__F;g__G;s__G sp900066145", "Bacteria|P_A|C|O|F|G|G sp900066145"),
        ("d__Bacteria; p__P; c__C; o__O; f__F; g__uncultured; s__gut_metagenome", "Bacteria|P|C|O|F||"),
        ("D_0__Bacteria;D_1__P;D_2__C;D_3__Gp (Sub 1);D_4__Unknown Family;D_5__G", "Bacteria|P|C|Gp (Sub 1)||G|"),
        ("k__Fungi;p__P;c__C;o__O;f__O_fam_Incertae_sedis;g__G;s__G_sp;sh__SH1.09FU", "Fungi|P|C|O||G|"),
        ("k__Fungi;p__unidentified;c__unidentified", "Fungi||||||"),
        ('Bacteria(100);"P"(99.5);P_unclassified(80);unclassified(80);', "Bacteria|P|||||"),
        ("Root;Bacteria;P", "Bacteria|P|||||"),
        ("sk__Eukaryota;k__Fungi;p__P", "Eukaryota|P|||||"),
        ("d__Bacteria;f__F;__;__", "Bacteria||||F||"),
        ("d:Bacteria,p:P(0.98),g:G", "Bacteria|P||||G|"),
    ],
)
def test_lineages(tmp_path, table, header, lineage, names):
    var = ss.io.read(table, taxonomy=save(tmp_path, header + tsv(["f1", lineage], ["f2", "Unassigned"]))).var
    assert list(var) == RANKS
    assert listed(var.loc["f1"]) == [name or None for name in names.split("|")]
    assert var.loc["f2"].isna().all()


def test_taxonomy_without_ranks_is_refused(table):
    with pytest.raises(ValueError, match="no column of lineages"):
        ss.io.read(table, taxonomy=pd.DataFrame({"size": [1, 2]}, index=["f1", "f2"]))


def test_columns_that_only_sound_like_ranks_are_left_alone(tmp_path):
    var = ss.io.read(save(tmp_path, "metabolite,Class,a\nCer 18:1;O2,Lipid,1\nCer 16:0;O2,Other,2\n")).var
    assert columns(var) == {"Class": ["Lipid", "Other"]}


@pytest.mark.parametrize(
    ("ids", "spelled"), [(["1", "10"], ["01", "10"]), (["X1", "X2"], ["1", "2"]), (["a.1", "b"], ["A-1", "b"])]
)
def test_ids_that_are_spelled_otherwise_are_refused(tmp_path, ids, spelled):
    table = save(tmp_path, tsv(["OTU", *ids], ["f1", 1, 2]), "otus.tsv")
    with pytest.raises(ValueError, match="leading zeros, case or punctuation"):
        ss.io.read(table, metadata=pd.DataFrame({"tube": spelled, "well": ids[::-1]}).set_index("tube"))


@pytest.mark.parametrize("heading", ["sample", "tube"])
def test_short_numbers_in_another_column_are_joined_only_on_request(tmp_path, heading):
    table = save(tmp_path, "OTU,1,2,3\nf1,1,2,3\n", "otus.csv")
    metadata = save(tmp_path, f"{heading},order\nann,3\nbob,1\ncy,2\n")
    with pytest.raises(ValueError, match=r"by chance.*id_column='order'"):
        ss.io.read(table, metadata=metadata)
    adata = ss.io.read(table, metadata=metadata, id_column="order")
    assert (listed(adata.obs[heading]), adata.uns["read"]["id_column"]) == (["bob", "cy", "ann"], "order")


@pytest.mark.parametrize("text", ["001,x\nNA,y\n3,z\n", "a,001,x\nb,NA,y\nc,3,z\n"])
def test_metadata_without_a_header_is_refused(tmp_path, table, text):
    with pytest.raises(ValueError, match="header row is missing"):
        ss.io.read(table, metadata=save(tmp_path, text))


def test_only_a_clash_of_labels_keeps_numbers_as_text(tmp_path):
    text = "id,mouse,well,dose,share\na,1.1,1E1,7,.5\nb,1.10,10,7.0,0.5\n"
    expected = {"mouse": ["1.1", "1.10"], "well": ["1E1", "10"], "dose": [7, 7], "share": [0.5, 0.5]}
    assert columns(ss.io.read_metadata(save(tmp_path, text))) == expected


def test_sheets_of_one_workbook(tmp_path):
    pytest.importorskip("python_calamine")
    file = workbook(
        tmp_path,
        counts=[["id", "f1", "f2"], ["a", 1, 2], ["b", 3, 4]],
        taxa=[["id", "Genus"], ["f1", "G"], ["f2", "H"]],
        old=[["id", "age"], ["a", 1], ["b", 2]],
        new=[["id", "age"], ["b", 6], ["a", 5]],
    )
    adata = ss.io.read(file, sheet="counts", metadata=file, metadata_sheet="new", taxonomy=file, samples_in="rows")
    assert (listed(adata.obs["age"]), listed(adata.var["genus"])) == ([5, 6], ["G", "H"])
    with pytest.warns(ss.ScsignWarning, match="Read book.xlsx, sheet 'old'.*metadata_sheet="):
        assert listed(ss.io.read(file, sheet="counts", metadata=file, samples_in="rows").obs["age"]) == [1, 2]


USUAL = "Bacteria;Firmicutes;Clostridia;Clostridiales;Lachnospiraceae;Blautia"


@pytest.mark.parametrize(
    "lineage",
    [
        USUAL.partition(";")[2],
        USUAL.replace("Bacteria;", "cellular organisms;Bacteria;Bacillati;"),
        "Chordata;Actinopteri;Salmoniformes;Salmonidae;Salmo",
        "Root;rootrank;Bacteria;domain;Firmicutes;phylum",
        "Eukaryota;TSAR;Alveolata;Dinoflagellata;Dinophyceae",
        "D_0__Eukaryota;D_1__SAR;D_2__Alveolata;D_3__Ciliophora",
    ],
)
def test_lineages_of_other_depths_are_not_read_by_position(tmp_path, table, lineage):
    taxonomy = pd.DataFrame({"taxon": lineage}, index=["f1", "f2"])
    numbered = taxonomy["taxon"].str.split(";", expand=True).rename(columns=lambda i: f"Rank{i + 1}")
    for source in taxonomy, numbered:
        with pytest.raises(ValueError, match="lineage_ranks="):
            ss.io.read(table, taxonomy=source)
    with pytest.warns(ss.ScsignWarning, match="1 of 2 lineages.*keep only their domain"):
        var = ss.io.read(table, taxonomy=taxonomy.assign(taxon=[lineage, USUAL + ";obeum;A2"])).var
    assert (listed(var["phylum"]), listed(var["genus"])) == ([None, "Firmicutes"], [None, "Blautia"])


def test_wells_are_not_taken_for_the_samples_that_share_their_names(tmp_path):
    table = save(tmp_path, "OTU,A1,A2,B1\nf1,1,2,4\n", "otus.csv")
    with pytest.raises(ValueError, match="also part of those in 'sample'"):
        ss.io.read(table, metadata=save(tmp_path, "sample,well\nA1_stool,B1\nA2_stool,A1\nB1_stool,A2\n"))
    assert ss.io.read(table, metadata=save(tmp_path, "sample,tube\nA1_stool,A1\nA2_stool,A2\nB1_stool,B1\n")).n_obs == 3


def test_a_heading_may_be_a_level_or_a_number(tmp_path):
    assert list(ss.io.read_metadata(save(tmp_path, "Run,smoker,7\nS1,smoker,1\nS2,never,2\n"))) == ["smoker", "7"]


def test_a_better_match_by_chance_does_not_win(tmp_path):
    table = save(tmp_path, "OTU,1,2,3,4\nf1,1,2,3,5\n", "otus.csv")
    with pytest.raises(ValueError, match="'tube', 'order' both hold"):
        ss.io.read(table, metadata=save(tmp_path, "tube,order\n4,1\n5,2\n6,3\n7,4\n"))


@pytest.mark.parametrize("corner", ["sample", "variable", ""])
def test_metadata_with_samples_in_columns_settles_the_orientation(tmp_path, corner):
    table = save(tmp_path, "id,x,y\ns1,1,2\ns2,3,4\ns3,5,6\n")
    file = save(tmp_path, f"{corner},s3,s1,s2\ngroup,case,ctrl,ctrl\nage,47,34,51.5\n", "meta.csv")
    frame = pd.DataFrame({"group": ["case", "ctrl", "ctrl"], "age": [47, 34, 51.5]}, ["s3", "s1", "s2"]).T
    for metadata in file, frame:
        obs = ss.io.read(table, metadata=metadata).obs
        assert obs.to_dict("list") == {"group": ["ctrl", "ctrl", "case"], "age": [34, 51.5, 47]}
