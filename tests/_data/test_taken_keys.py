"""A function of `tl` replaces what scsign wrote, and never the user's data."""

from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from builders import run

import scsign as ss

HIGH = {"reference": "ctrl", "groups": ["high"]}
MINE = HIGH | {"key_added": "mine", "frame": ["t00", "t01"]}


@pytest.mark.parametrize(
    ("place", "name", "values"),
    [
        ("varm", "mine", np.ones((60, 19))),
        ("varm", "mine_cohorts", np.ones((60, 19))),
        ("var", "mine_frame", np.arange(60) < 5),
        ("obs", "mine_frame_level", np.arange(72)),
        ("obs", "mine_exposure", np.linspace(1, 2, 72)),
        ("obsm", "mine_exposures", np.ones((72, 2))),
        ("layers", "mine", np.ones((72, 60))),
        ("uns", "mine", np.ones(3)),
    ],
)
def test_a_users_data_is_refused_before_any_work(small, place, name, values):
    getattr(small, place)[name] = values
    for test in ss.tl.sign_test, ss.tl.ancombc, ss.tl.screen:
        with pytest.raises(ValueError, match=rf"{place}\['{name}'\]"):
            test(small, "not even a column", key_added="mine")
    np.testing.assert_array_equal(getattr(small, place)[name], values)


def test_so_is_what_the_user_put_in_place_of_a_result(small):
    small.varm["mine"] = run(small, **MINE)
    with pytest.raises(ValueError, match="Choose another key_added"):
        run(small, **MINE)


@pytest.mark.filterwarnings("ignore::scsign.ScsignWarning")
@pytest.mark.parametrize(
    "rebuilt",
    [
        lambda adata: ad.concat([adata[:30], adata[30:]]),
        lambda adata: ad.concat([adata[:30], adata[30:]], merge="same"),
        lambda adata: ad.concat([adata[:, :30], adata[:, 30:]], axis=1, merge="same"),
        lambda adata: ad.concat(
            [adata[:30], ad.AnnData(adata.X[30:], obs=adata.obs[30:][["group", "age"]], var=adata.var[[]])],
            join="outer",
        ),
        lambda adata: ss.pp.aggregate_taxa(ad.concat([adata[:30], adata[30:]], merge="same"), "genus"),
    ],
)
def test_leftovers_without_their_entry_are_replaced(small, rebuilt):
    def analyse(adata):
        ss.tl.ancombc(adata, "group", **HIGH, write_layer=True, key_added="corrected")
        ss.tl.screen(adata, ["age"], frame="total", key_added="many")
        return run(adata, **MINE)

    small.var["genus"] = small.var_names
    expected = analyse(small)
    np.testing.assert_allclose(analyse(rebuilt(small))["pvalue"], expected["pvalue"])


@pytest.mark.filterwarnings("ignore::scsign.ScsignWarning")
@pytest.mark.parametrize("version", [1, 6])
def test_leftovers_of_earlier_formats_are_replaced(version):
    saved = ad.read_h5ad(Path(__file__).parents[1] / "data" / f"results_format_{version}.h5ad")
    if version == 6:
        ss.tl.screen(saved, ["age"], frame="total")
        run(saved, **HIGH, frame="total", key_added="meta_analysis")
        assert "meta_analysis_cohorts" not in saved.varm
    saved.uns.clear()
    assert run(saved, **HIGH, frame="total").loc["t28", "higher_in"] == "high"


def test_an_export_replaces_only_an_export(small):
    run(small, **MINE)
    small.uns["rank_genes_groups"] = {"params": {"method": "wilcoxon"}}
    small.obs["other_group"] = "x"
    for key_added, slot in ("rank_genes_groups", "uns"), ("other", "obs"):
        with pytest.raises(ValueError, match=f"would overwrite {slot}"):
            ss.tl.to_rank_genes_groups(small, "mine", key_added=key_added)
    for _ in range(2):
        ss.tl.to_rank_genes_groups(small, "mine", key_added="export")
    del small.uns["export"]
    ss.tl.to_rank_genes_groups(small, "mine", key_added="export")
    assert set(small.obs["export_group"]) == {"ctrl", "high", "not tested"}


def test_a_frame_of_the_users_own_is_not_replaced(small):
    for members in ["t00"], ["t01"]:
        ss.tl.reference_frame(small, members)
    small.var["reference_frame"] = own = pd.Series(np.arange(60) < 5, small.var_names)
    with pytest.raises(ValueError, match="would overwrite it"):
        ss.tl.reference_frame(small, ["t00"])
    assert small.var["reference_frame"].equals(own)
