"""What plots call things, in what order, and that it can be read."""

from itertools import pairwise

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from builders import community, run, table_of

import scsign as ss
from scsign.pl._names import feature_names, shorten


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("k__Bacteria|p__Firmicutes|g__Blautia|s__Blautia_obeum", "Blautia obeum"),
        ("k__Bacteria; p__Firmicutes; g__Blautia; s__obeum", "Blautia obeum"),
        ("d__Bacteria;f__Lachnospiraceae;g__;s__", "unclassified Lachnospiraceae"),
        ("d__Bacteria;f__Lachnospiraceae;g__uncultured", "uncultured Lachnospiraceae"),
        ("Bacteria;Firmicutes;Clostridia;Lachnospiraceae;Dorea;", "Dorea"),
        ("docosapentaenoate (n3 DPA; 22:5n3)", "docosapentaenoate (n3 DPA; 22:5n3)"),
    ],
)
def test_short_names(name, short):
    assert shorten([name]) == [short]


def test_short_names_stay_distinct():
    assert shorten(["f__A;g__Same", "f__B;g__Same"]) == ["Same (A)", "Same (B)"]
    sequences = ["TACG" * 30 + middle + "GGCA" * 30 for middle in "ACGT"]
    short = shorten([*sequences, *(f"{'x' * 40}{index}{'y' * 40}" for index in range(3))])
    assert len(set(short)) == 7
    assert max(map(len, short)) <= 40
    adata = ad.AnnData(var=pd.DataFrame({"family": "Lachnospiraceae", "genus": ["Dorea", None]}, index=sequences[:2]))
    assert [name.split()[0] for name in feature_names(adata, sequences[:2], None)] == ["Dorea", "Lachnospiraceae"]


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("Fusobacterium_nucleatum", "Fusobacterium nucleatum"),
        ("s__Dorea_sp_5_2", "Dorea sp 5 2"),
        ("[Eubacterium]_hallii_group", "[Eubacterium] hallii group"),
        ("Lachnospiraceae_unclassified", "Lachnospiraceae unclassified"),
        ("Clostridium_XIVa", "Clostridium XIVa"),
        ("Blautia_A_wexlerae", "Blautia_A wexlerae"),
        *((name, name) for name in ["Firmicutes_A", "OTU_12", "Cluster_12", "HLA_DRB1", "d__denovo7", "feature_a"]),
    ],
)
def test_taxa_lose_their_underscores_and_ids_keep_them(name, shown):
    assert feature_names(ad.AnnData(var=pd.DataFrame(index=[name])), [name], None) == [shown]


def test_the_taxonomy_tells_a_numbered_genus_from_an_id():
    adata = ad.AnnData(var=pd.DataFrame({"genus": "Prevotella_9"}, index=["Prevotella_9", "Otu_9"]))
    assert feature_names(adata, ["Prevotella_9", "Otu_9"], None) == ["Prevotella 9", "Otu_9"]
    assert feature_names(adata, ["Otu_9"], "genus") == ["Prevotella 9"]


def study(**obs):
    return table_of(community(np.random.default_rng(0), len(next(iter(obs.values()))), 12), **obs)


@pytest.mark.parametrize("dtype", [object, "category"])
def test_numbered_levels_sort_by_number(dtype):
    adata = study(week=pd.Series(["week12", "week2", "week4", "week0"] * 8, dtype=dtype).array)
    table = run(adata, "week", reference="week0", frame="total")
    assert table["group"].unique().tolist() == ["week2", "week4", "week12"]
    assert set(run(adata[adata.obs["week"].isin(["week2", "week12"])].copy(), "week")["reference"]) == {"week2"}


@pytest.mark.parametrize(
    "levels", [["Day -7", "Day -1", "Day 0", "Day 10"], ["0.25 mg", "0.5 mg", "2 mg", "none"], ["T-1", "T-2", "T-10"]]
)
def test_signs_and_decimals_count_in_that_order(levels):
    adata = study(group=pd.Categorical(levels[::-1] * 8))
    assert run(adata, reference="rest", frame="total")["group"].unique().tolist() == levels


def test_an_order_from_sorting_makes_no_trend():
    with pytest.raises(ValueError, match="has no order"):
        run(study(group=pd.Categorical(["0.25 mg", "0.5 mg", "10 mg", "2 mg", "none"] * 8)), trend=True)


def test_combined_levels_keep_each_columns_order():
    arm = pd.Categorical(np.repeat(["placebo", "drug"], 32), ["placebo", "drug"])
    adata = study(arm=arm, dose=[12, 0.5, 2, 0.25] * 16)
    run(adata, "arm * dose", reference="placebo:0.25", frame="total")
    shown = [tick.get_text().split("\n")[0] for tick in ss.pl.feature(adata, "0").get_xticklabels()]
    assert shown == [f"{arm}:{dose}" for arm in ("placebo", "drug") for dose in (0.25, 0.5, 2, 12)]


def assert_ticks_apart(ax):
    ax.figure.canvas.draw()
    for left, right in pairwise(ax.get_xticklabels()):
        if (angle := left.get_rotation()) == 0:
            assert left.get_window_extent().x1 < right.get_window_extent().x0
            continue
        apart = np.ptp(ax.transData.transform([left.get_position(), right.get_position()])[:, 0])
        left.set_rotation(0)
        assert left.get_window_extent().height < apart * np.sin(np.radians(angle))


@pytest.mark.parametrize(
    ("count", "name"), [(2, "Decompensated_cirrhosis_"), (5, "WWWWWW"), (12, "Infant formula, month "), (30, "site ")]
)
@pytest.mark.slow
def test_levels_never_collide(count, name):
    adata = study(group=[f"{name}{index}" for index in range(count)] * 8)
    run(adata, reference=f"{name}0", frame=["0", "1"])
    assert_ticks_apart(ss.pl.feature(adata, "2"))
    assert_ticks_apart(ss.pl.feature(adata, "2", ax=plt.subplots(figsize=(3.3, 4))[1]))
    assert_ticks_apart(ss.pl.reference_frame(adata).axes[2])
    assert_ticks_apart(trajectory := ss.pl.trajectory(adata, "2"))
    assert trajectory.lines[0].get_xdata().tolist() == list(range(count))


def test_a_volcanos_panels_share_their_axes(small):
    run(small, reference="ctrl")
    low, high = ss.pl.volcano(small).axes
    assert (low.get_xlim(), low.get_ylim()) == (high.get_xlim(), high.get_ylim())
    table = ss.get.results(small)
    assert table["log2fc"].abs().max() < low.get_xlim()[1]
    assert -np.log10(table["pvalue"].min()) < low.get_ylim()[1]


def test_effects_in_other_units_keep_their_own_axis(small):
    ss.tl.screen(small, ["age", "sex"])
    first, second = ss.pl.volcano(small, "screen").axes
    assert first.get_ylim() == second.get_ylim()
    assert first.get_xlim() != second.get_xlim()
