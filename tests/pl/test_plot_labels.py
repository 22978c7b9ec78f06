"""What plots call things, in what order, and that it can be read."""

import hashlib
import io
import re
from itertools import pairwise
from xml.etree import ElementTree

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from builders import community, run, table_of
from matplotlib.collections import PathCollection
from matplotlib.colors import to_hex
from matplotlib.text import Text

import scsign as ss
from scsign.pl._canvas import INK, MUTED, PALETTE
from scsign.pl._italics import pieces, styled
from scsign.pl._names import clip, feature_names, shorten, taxon_name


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
    adata.var["phylum"] = "Firmicutes"
    first, second = (hashlib.md5(sequence.encode()).hexdigest()[:6] for sequence in sequences[:2])
    assert feature_names(adata, sequences[:2], None) == [f"Dorea ({first})", f"Lachnospiraceae ({second})"]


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
    assert feature_names(adata, ["Prevotella_9", "Otu_9"], None) == ["Prevotella 9", "Prevotella 9 (Otu_9)"]
    assert feature_names(adata, ["Otu_9"], "genus") == ["Prevotella 9"]


def marked(name):
    return "*".join(pieces(name))


@pytest.mark.parametrize(
    ("feature", "lineage", "shown"),
    [
        ("Otu000001", "f__Lachnospiraceae;g__Blautia", "*Blautia* (Otu000001)"),
        ("ASV12", "f__Lachnospiraceae;g__uncultured", "Lachnospiraceae (ASV12)"),
        ("OTU_7", "g__Bacteroides;s__fragilis", "*Bacteroides* *fragilis* (OTU_7)"),
        ("OTU_7", "g__Faecalibacterium;s__Faecalibacterium_prausnitzii", "*Faecalibacterium* *prausnitzii* (OTU_7)"),
        ("0123456789abcdef" * 2, "g__Dorea", "*Dorea* (012345)"),
        ("x", "g__[Eubacterium]_hallii_group", "[*Eubacterium*] *hallii* group (x)"),
        ("x", "g__Lachnospiraceae_NK4A136_group", "Lachnospiraceae NK4A136 group (x)"),
        ("x", "c__Clostridia;g__Clostridia_UCG-014", "Clostridia UCG-014 (x)"),
        ("x", "g__Clostridium_sensu_stricto_1", "*Clostridium* sensu stricto 1 (x)"),
        ("x", "g__Blautia_A;s__Blautia_A wexlerae", "*Blautia*_A *wexlerae* (x)"),
        ("x", "s__Streptococcus sp. oral taxon 58", "*Streptococcus* sp. oral taxon 58 (x)"),
        ("x", "s__Firmicutes_bacterium_CAG_83", "Firmicutes bacterium CAG 83 (x)"),
        ("Blautia", "g__Blautia", "*Blautia*"),
        ("Firmicutes", "c__", "Firmicutes"),
        ("unclassified Blautia", "g__Blautia", "unclassified *Blautia*"),
        ("unclassified Lachnospiraceae", "f__Lachnospiraceae", "unclassified Lachnospiraceae"),
        ("Clostridium (Ruminococcaceae)", "f__Ruminococcaceae;g__Clostridium", "*Clostridium* (Ruminococcaceae)"),
        ("Eubacterium_rectale", "g__Agathobacter", "*Eubacterium* *rectale*"),
        ("k__Bacteria|g__Dorea|s__Dorea_longicatena", "g__Dorea;s__Dorea_longicatena", "*Dorea* *longicatena*"),
    ],
)
def test_a_taxon_is_named_once_with_its_latin_in_italics(feature, lineage, shown):
    adata = ad.AnnData(var=pd.DataFrame({"Taxon": f"d__Bacteria;p__Firmicutes;{lineage}"}, index=[feature]))
    assert marked(feature_names(adata, [feature], None)[0]) == shown


def test_the_whole_table_decides_what_is_a_taxonomy_and_a_label_wins():
    var = pd.DataFrame({"Phylum": ["Firmicutes_A", None], "Family": "Rikenellaceae", "Genus": ["Alistipes", None]})
    adata = ad.AnnData(var=var.set_axis(["a", "b"]))
    assert feature_names(adata, ["b"], None) == ["Rikenellaceae (b)"]
    assert feature_names(adata[:, ["b"]], ["b"], None) == ["b"]
    assert [marked(feature_names(adata, ["a"], rank)[0]) for rank in var] == [
        "Firmicutes_A",
        "Rikenellaceae",
        "*Alistipes*",
    ]
    adata.uns["read"] = {"label": "Family"}
    assert feature_names(adata, ["a"], None) == ["Rikenellaceae"]


def test_only_a_mixed_name_needs_a_formula():
    whole = styled(taxon_name("Bacteroides_fragilis", "species"))
    assert (whole["text"], whole["fontstyle"]) == ("Bacteroides fragilis", "italic")
    assert styled(taxon_name("Prevotella_9", "genus"))["text"] == r"$\mathit{Prevotella}$ 9"
    assert "fontstyle" not in styled(taxon_name("Firmicutes", "phylum"))


@pytest.mark.parametrize("feature", ["a_{b}^c%#~", "}{", "$x^$", "$", "a\\", r"\frac", r"\$"])
def test_an_id_beside_italics_is_drawn_as_it_was_written(feature):
    adata = ad.AnnData(var=pd.DataFrame({"genus": "Dorea"}, index=[feature]))
    figure = plt.figure()
    figure.text(0, 0, "").set(**styled(feature_names(adata, [feature], None)[0]))
    with plt.rc_context({"svg.fonttype": "none"}):
        figure.savefig(image := io.BytesIO(), format="svg")
    drawn = "".join(ElementTree.fromstring(image.getvalue()).find(".//{*}text").itertext())
    assert sorted("".join(drawn.split())) == sorted(f"Dorea({feature})")


@pytest.mark.parametrize(
    ("text", "width", "short"),
    [
        ("Fusobacterium nucleatum subsp. animalis", 24, "Fusobacterium…animalis"),
        ("superpathway_of_branched_amino_acid_biosynthesis", 30, "superpathway_of…biosynthesis"),
        ("Peptostreptococcus anaerobius", 20, "Peptostreptococcus…"),
        ("Parvimonas micra [ref_mOTU_v2_1145]", 34, "Parvimonas micra…"),
        ("Peptostreptococcus", 12, "Peptost…ccus"),
    ],
)
def test_only_a_word_that_cannot_fit_is_cut(text, width, short):
    assert clip(text, width) == short


@pytest.fixture
def otus(small):
    genera = [f"Genus{letter}" for letter in "abcdefghijklmnopqrstuvw"]
    small.var = pd.DataFrame(index=small.var_names)
    small.var["taxonomy"] = [f"d__Bacteria;p__P{index % 3};g__{genera[index % 23]}" for index in range(small.n_vars)]
    run(small, reference="ctrl", alpha=0.5)  # so that more genera have hits than there are colours
    return small


@pytest.mark.parametrize("plot", ["volcano", "ma", "forest", "heatmap", "feature"])
def test_plots_name_otus_by_their_genus_in_italics(otus, plot):
    figure = getattr(ss.pl, plot)(otus, *["t00"] * (plot == "feature")).figure
    figure.canvas.draw()
    names = [text for text in figure.findobj(Text) if "Genus" in text.get_text()]
    assert names
    for text in names:
        assert text.get_parse_math()
        assert re.fullmatch(r"\$\\math(bf)?it\{Genus.\}\$ \(t\d\d\)", text.get_text())


def colours_by_effect(ax):
    found = {}
    for dots in (each for each in ax.collections if isinstance(each, PathCollection)):
        faces = np.broadcast_to(dots.get_facecolor(), (len(dots.get_offsets()), 4))
        found |= {x: to_hex(face).upper() for x, face in zip(dots.get_offsets()[:, 0], faces, strict=True)}
    return found


@pytest.mark.parametrize(
    ("plot", "options", "no_hit"), [("volcano", {}, MUTED), ("forest", {"features": 60}, "#FFFFFF")]
)
@pytest.mark.parametrize(("rank", "prefix", "n_keys"), [("Phylum", "p__", 3), ("genus", "g__", 9)])
def test_hits_have_their_taxons_colour_in_all_panels(otus, plot, options, no_hit, rank, prefix, n_keys):
    figure = getattr(ss.pl, plot)(otus, color_by=rank, **options)
    figure.canvas.draw()
    (box,) = [ax.get_legend() for ax in figure.axes if ax.get_legend()]
    key = {text.get_text(): dot.get_color() for text, dot in zip(box.get_texts(), box.legend_handles, strict=True)}
    assert len(set(key.values())) == n_keys
    assert set(key.values()) <= {*PALETTE, INK}
    taxa = otus.var["taxonomy"].str.extract(rf"{prefix}(\w+)")[0]
    table = ss.get.results(otus).query("status == 'tested'")
    hits = taxa[table.query("significant")["feature"]].value_counts()
    assert hits[hits.index.isin(key)].min() >= max(hits[~hits.index.isin(key)], default=0)
    for ax, group in zip(figure.axes, otus.uns["sign_test"]["groups"], strict=True):
        drawn = colours_by_effect(ax)
        for row in table[table["group"] == group].itertuples():
            assert drawn[row.log2fc] == (key.get(taxa[row.feature], key.get("other")) if row.significant else no_hit)
        assert not any(box.get_window_extent().overlaps(own.get_window_extent()) for own in [ax, *ax.texts])
    assert box.get_window_extent().x1 <= figure.bbox.x1


def test_any_column_of_levels_can_colour(otus):
    otus.var["kind"], otus.var["length"] = "_$odd^$", 1.5
    ax = ss.pl.volcano(otus, group="high", color_by="kind")
    ax.figure.canvas.draw()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["_$odd^$"]
    with pytest.raises(KeyError, match="color_by='nope' is not a rank or a column"):
        ss.pl.forest(otus, color_by="nope")
    with pytest.raises(ValueError, match="holds numbers"):
        ss.pl.volcano(otus, color_by="length")
    with pytest.raises(ValueError, match="No feature is assigned at color_by='species'"):
        ss.pl.volcano(otus, color_by="species")


@pytest.mark.parametrize("size", [(5.2, 4.6), (4, 3.5)])
def test_labels_leave_their_points_uncovered(otus, size):
    ax = ss.pl.volcano(otus, group="high")
    ax.figure.set_size_inches(size)
    ax.figure.canvas.draw()
    shown = [text for text in ax.texts if text.get_gid() == "label" and text.get_visible()]
    points, radius = ax.transData.transform([text.xy for text in shown]), 2.5 * ax.figure.dpi / 72
    assert len(shown) > 5
    assert not any(text.get_window_extent().padded(radius).count_contains(points) for text in shown)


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
