"""What the plots of the community show."""

import numpy as np
import pytest
from matplotlib.patches import StepPatch

import scsign as ss


@pytest.fixture
def taxa(small):
    index = np.arange(small.n_vars)
    small.var = small.var[[]].assign(
        domain="Bacteria",
        phylum=[f"Phylum{own}" for own in index % 3],
        family=[f"Family{own}" for own in index % 12],
        genus=[f"Genus{chr(97 + own % 24)}" for own in index],
    )
    return small


def names_in(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_bars_are_each_groups_mean_shares(taxa):
    ax = ss.pl.composition(taxa, "group", samples=False, n_taxa=2)
    shares = taxa.to_df().div(taxa.X.sum(axis=1), axis=0).T.groupby(taxa.var["phylum"]).sum().T
    means = shares.groupby(taxa.obs["group"]).mean()
    order = means.mean().nlargest(2).index
    assert names_in(ax) == ["other", *order[::-1]]
    tops = np.reshape([own.get_data().values for own in ax.patches if isinstance(own, StepPatch)], (3, 3))
    np.testing.assert_allclose(tops[:, :0:-1], means[order].cumsum(axis=1))
    assert [text.get_text() for text in ax.get_xticklabels()] == [f"{level}\nn = 24" for level in means.index]


def test_filtered_reads_are_other_and_genera_are_italic(taxa):
    assert "other" not in names_in(ss.pl.composition(taxa))
    taxa = ss.pp.filter_features(taxa, min_prevalence=0.9)
    assert names_in(ss.pl.composition(taxa))[0] == "other"
    other, *genera = ss.pl.composition(taxa, "age", rank="genus").get_legend().get_texts()
    assert (other.get_fontstyle(), {own.get_fontstyle() for own in genera}) == ("normal", {"italic"})


def test_samples_without_a_group_or_reads_are_left_out_of_the_bars(taxa):
    first, second = np.flatnonzero(taxa.obs["group"] == "ctrl")[:2]
    taxa.X[first], taxa.obs.iloc[second, taxa.obs.columns.get_loc("group")] = 0, None
    assert ss.pl.composition(taxa, "group").get_xticklabels()[0].get_text() == "ctrl\nn = 22"


def test_a_study_of_one_phylum_shows_its_families(taxa):
    taxa.var["phylum"] = "Ascomycota"
    assert ss.pl.composition(taxa).get_legend().get_title().get_text() == "family"


def test_logarithms_and_repeated_ids_get_no_bars(taxa):
    logs = taxa.copy()
    logs.X = np.log1p(logs.X)
    with pytest.raises(ValueError, match="log-transformed values, which have no shares"):
        ss.pl.composition(logs)
    taxa.obs_names = ["same"] * taxa.n_obs
    with pytest.raises(ValueError, match="Sample ids must be unique"):
        ss.pl.composition(taxa)


def test_captions_say_what_was_tested_and_how_it_was_corrected(taxa):
    taxa.obs["site"] = np.resize(list("abcdef"), taxa.n_obs)
    for arguments, rule in ({"reference": "a"}, "5 contrasts at p"), ({"pairwise": True}, "15 contrasts at q"):
        ss.tl.community_test(taxa, "site", **arguments)
        note = ss.pl.ordination(taxa, color_by="sex").texts[0].get_text()
        assert note.startswith("The test is of site\n")
        assert note.endswith(f"{rule} < 0.05")


def test_ordination_and_diversity_show_the_stored_values(taxa):
    ss.tl.community_test(taxa, "group", reference="ctrl", groups=["high"])
    table, ctrl = ss.get.results(taxa).set_index("feature"), taxa.obs["group"] == "ctrl"
    ax = ss.pl.ordination(taxa, components=(1, 3))
    np.testing.assert_allclose(ax.collections[0].get_offsets(), taxa.obsm["X_pcoa"][ctrl][:, [0, 2]])
    assert names_in(ax) == ["ctrl (n = 24)", "high (n = 24)"]
    assert f"R² = {table.loc['composition', 'r2']:.1%}" in ax.texts[0].get_text()
    assert ax.get_ylabel().startswith("PCo3")
    assert len(names_in(ss.pl.ordination(taxa, color_by="sex"))) == 2
    assert len(ss.pl.ordination(taxa, color_by="age").figure.axes) == 2
    ax = ss.pl.diversity(taxa, measures="shannon")
    np.testing.assert_allclose(ax.collections[0].get_offsets()[:, 1], taxa.obs["shannon"][ctrl].sort_values())
    assert ax.texts[0].get_text() == f"p = {table.loc['shannon', 'pvalue']:.2g}"


@pytest.mark.parametrize("n_tips", [3, 30])
def test_the_tree_colours_hits_and_its_names_do_not_overlap(taxa, n_tips):
    ss.tl.clade_test(taxa, "group", reference="ctrl", groups=["high"])
    hits = ss.get.results(taxa).query("significant")
    ax = ss.pl.clades(taxa, n_tips=n_tips)
    ax.figure.canvas.draw()
    labels = [text for text in ax.texts if text.get_gid() != "note"]
    shown = hits[hits["feature"].isin([text.get_text() for text in labels])]
    assert len(shown) == len(hits) if n_tips == 30 else len(shown) >= 3
    np.testing.assert_allclose(np.sort(ax.collections[-1].get_array()), np.sort(shown["log2fc"]))
    assert sum(text.get_fontstyle() == "italic" for text in labels) <= n_tips
    boxes = [text.get_window_extent() for text in labels]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_a_tree_of_one_rank_has_room_for_its_caption(taxa):
    ss.tl.clade_test(taxa, "group", reference="ctrl", groups=["high"], ranks="genus")
    ax = ss.pl.clades(taxa, n_tips=2)
    ax.figure.canvas.draw()
    assert all(text.get_window_extent().x0 > 0 for text in ax.texts)


@pytest.mark.parametrize(
    ("plot", "method"), [("ordination", "community_test"), ("diversity", "community_test"), ("clades", "clade_test")]
)
def test_a_plot_names_the_test_that_it_needs(taxa, plot, method):
    ss.tl.sign_test(taxa, "group", reference="ctrl")
    with pytest.raises(KeyError, match=f"Run tl.{method} first"):
        getattr(ss.pl, plot)(taxa)
