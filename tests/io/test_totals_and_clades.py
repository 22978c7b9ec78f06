"""Rows and columns that count other rows or columns again."""

import numpy as np
import pandas as pd
import pytest
from reading import contents, listed, save, tsv

import scsign as ss

COUNTS = pd.DataFrame(np.random.default_rng(0).integers(20, 400, (5, 4)), list("vwxyz"), list("abcd")).rename_axis(
    "taxon"
)


def read(tmp_path, frame, **arguments):
    return ss.io.read(save(tmp_path, frame.to_csv(sep="\t")), **arguments).to_df().T


@pytest.mark.parametrize("position", range(5))
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("table", [COUNTS, (100 * COUNTS / COUNTS.sum()).round(2)], ids=["counts", "rounded shares"])
def test_a_total_is_told_by_its_sum(tmp_path, table, axis, position):
    frame = table.copy() if axis else table.T.copy()
    frame.insert(position, "Summe", frame.sum(axis=1).round(1))
    with pytest.warns(ss.ScsignWarning, match="'Summe', which is the sum"):
        assert read(tmp_path, frame if axis else frame.T).to_numpy().tolist() == table.to_numpy().tolist()


def test_totals_on_both_axes_and_over_unassigned_reads(tmp_path):
    frame = pd.concat([COUNTS, COUNTS.iloc[:1].set_axis(["unmapped"])]).rename_axis("taxon")
    frame.loc["alle"] = frame.sum()
    with pytest.warns(ss.ScsignWarning) as caught:
        assert read(tmp_path, frame.assign(n=frame.sum(axis=1))).to_numpy().tolist() == COUNTS.to_numpy().tolist()
    assert [str(each.message).split("'")[1] for each in caught] == ["unmapped", "alle", "n"]


def test_summaries_beyond_a_total_are_refused(tmp_path):
    with pytest.raises(ValueError, match="'rowSums' is the sum of the samples, without 'rowMeans'"):
        read(tmp_path, COUNTS.assign(rowSums=COUNTS.sum(axis=1), rowMeans=COUNTS.mean(axis=1)))


def test_a_sum_that_may_be_an_accident_is_kept(tmp_path):
    pooled = COUNTS.assign(pool=COUNTS.sum(axis=1))
    assert read(tmp_path, pooled, metadata=pd.DataFrame(index=pooled.columns)).shape == (5, 5)
    assert read(tmp_path, pooled.set_axis([f"s{i}" for i in range(5)], axis=1)).shape == (5, 5)
    assert ss.io.read(save(tmp_path, "taxon,a,b,c\nx,1,2,3\ny,4,5,9\n")).shape == (3, 2)


def lineages(tmp_path, parent):
    rows = [["k__Bacteria;p__A", *parent], ["k__Bacteria;p__A;c__B", 3000, 50], ["k__Bacteria;p__A;c__C", 2000, 10]]
    return save(tmp_path, tsv(["taxon", "a", "b"], *rows))


def test_the_sums_show_whether_a_short_lineage_includes_the_long_ones(tmp_path):
    stacked = ss.io.read(lineages(tmp_path, [5000, 65]))
    assert (stacked.X.tolist(), listed(stacked.obs["higher_ranks"])) == ([[3000, 2000], [50, 10]], [0, 5])
    assert ss.io.read(lineages(tmp_path, [3, 7])).X.tolist() == [[3, 3000, 2000], [7, 50, 10]]
    doubtful = lineages(tmp_path, [9000, 60])  # one small match may be chance
    with pytest.raises(ValueError, match=r"rank='genus'.*rank='all'"):
        ss.io.read(doubtful)
    assert ss.io.read(doubtful, rank="all").X.tolist() == [[9000, 3000, 2000], [60, 50, 10]]
    assert ss.io.read(doubtful, rank="class").X.tolist() == [[3000, 2000], [50, 10]]


def test_names_that_only_look_nested_are_kept(tmp_path):
    text = "metabolite\ta\tb\nCer 18:1\t90\t4\nCer 18:1;O2\t3\t4\n"
    assert ss.io.read(save(tmp_path, text)).shape == (2, 2)


def test_a_column_of_mixed_ranks_is_asked_about(tmp_path):
    file = save(tmp_path, "taxon,rank,a\nBlautia,genus,9\nBlautia obeum,species,7\n")
    with pytest.raises(ValueError, match="mixes ranks"):
        ss.io.read(file)
    assert contents(ss.io.read(file, rank="species")) == (["a"], ["Blautia obeum"], [[7]])


def test_clades_as_r_names_them(tmp_path):
    rows = [
        ["k__Bacteria", 100],
        ["k__Bacteria.p__F", 100],
        ["k__Bacteria.p__F.g__A", 60],
        ["k__Bacteria.p__F.g__B", 40],
    ]
    assert ss.io.read(save(tmp_path, tsv(["taxon", "a"], *rows))).X.tolist() == [[60, 40]]


def test_last_names_of_mixed_ranks(tmp_path):
    stacked = save(tmp_path, "taxon,a\np__Firmicutes,100\ng__A,60\ng__B,40\n")
    with pytest.raises(ValueError, match="mixes ranks"):
        ss.io.read(stacked)
    assert ss.io.read(stacked, rank="genus").X.tolist() == [[60, 40]]
    assert ss.io.read(save(tmp_path, "taxon,a\np__Firmicutes,7\ng__A,60\ng__B,40\n")).shape == (1, 3)


def rank_columns(tmp_path, *rows):
    header = ["OTU", "Kingdom", "Phylum", "Genus", "a", "b"]
    return save(tmp_path, tsv(header, *([f"OTU{i}", *row[0].split(), *row[1:]] for i, row in enumerate(rows))))


STACKED = [
    ("Bacteria NA NA", 900, 700),
    ("Bacteria P NA", 900, 700),
    ("Bacteria P G", 600, 450),
    ("Bacteria P H", 300, 250),
]


def test_an_otu_with_a_short_lineage_is_no_parent(tmp_path):
    file = rank_columns(tmp_path, ("Bacteria P NA", 9000, 7000), *STACKED[2:])
    assert ss.io.read(file).X.tolist() == [[9000, 600, 300], [7000, 450, 250]]
    with pytest.raises(ValueError, match="aggregate_taxa"):
        ss.io.read(file, rank="genus")


def test_a_parent_in_another_case_is_still_a_parent(tmp_path):
    assert ss.io.read(rank_columns(tmp_path, ("BACTERIA NA NA", 900, 700), *STACKED[1:])).X.sum() == 1600


def test_strains_whose_column_was_dropped(tmp_path):
    file = rank_columns(tmp_path, *STACKED, ("Bacteria P G", 400, 450), ("Bacteria P G", 200, 0))
    assert contents(ss.io.read(file))[1:] == (["OTU2", "OTU3"], [[600, 300], [450, 250]])


def test_a_row_without_a_lineage_among_stacked_clades(tmp_path):
    with pytest.warns(ss.ScsignWarning, match="'OTU0' for unclassified"):
        adata = ss.io.read(rank_columns(tmp_path, ("UNCLASSIFIED NA NA", 100, 300), *STACKED))
    assert (adata.X.tolist(), adata.obs.to_dict("list")) == ([[600, 300], [450, 250]], {"unclassified": [100, 300]})


def test_a_whole_tree_whose_parents_only_exceed_their_children_is_asked_about(tmp_path):
    file = rank_columns(tmp_path, ("Bacteria NA NA", 990, 790), ("Bacteria P NA", 950, 720), *STACKED[2:])
    with pytest.raises(ValueError, match=r"rank='genus'.*rank='all'"):
        ss.io.read(file)
    assert ss.io.read(file, rank="genus").X.tolist() == [[600, 300], [450, 250]]


def test_a_merged_table_of_two_releases_is_refused(tmp_path):
    def merged(first, second):
        rows = [
            ("d__B|p__Firmicutes|g__Blautia|s__Blautia obeum", *first),
            ("d__B|p__Bacillota|g__Blautia|s__Blautia obeum", *second),
        ]
        return save(tmp_path, tsv(["clade_name", "a", "b", "c"], *rows, ("d__B|p__C|s__D e", 60, 70, 80)))

    with pytest.raises(ValueError, match=r"p__Firmicutes.*p__Bacillota.*two releases"):
        ss.io.read(merged((40, 30, 0), (0, 0, 20)))
    assert ss.io.read(merged((40, 30, 0), (0, 1, 20))).shape == (3, 3)
