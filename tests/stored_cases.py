"""Tested objects that the tests of plots, getters and exports share."""

import warnings
from functools import cache

import anndata as ad
import numpy as np
import pytest

import scsign as ss

METHODS = ("sign_test", "aldex2", "ancom", "ancombc", "moderated_test")
TWO = {"reference": "ctrl", "groups": ["high"]}


@cache
def _analysed():
    adata = ss.datasets.example()
    for method in METHODS:
        getattr(ss.tl, method)(adata, "group", **TWO, **({"n_instances": 16} if method == "aldex2" else {}))
    ss.tl.sign_test(adata, "group", reference="ctrl", covariates=["age", "sex"], key_added="levels")
    return adata


def analysed():
    """The example study with all methods on high against ctrl, and both contrasts under "levels"."""
    return _analysed().copy()


def paired():
    """24 subjects with one ctrl and one high sample each."""
    adata = ss.datasets.example()
    adata = adata[adata.obs["group"] != "low"].copy()
    adata.obs["person"] = "p" + adata.obs.groupby("group", observed=True).cumcount().astype(str)
    return adata


def multimodal():
    """Taxa and signed metabolites for fewer samples in another order, with the columns only in the shared obs."""
    mudata = pytest.importorskip("mudata")
    taxa = ss.datasets.example()
    obs, taxa.obs = taxa.obs, taxa.obs[[]]
    samples = taxa.obs_names[:5:-1]
    metabolites = ad.AnnData(np.random.default_rng(0).normal(size=(len(samples), 8)))
    metabolites.obs_names, metabolites.var_names = samples, [f"m{index}" for index in range(8)]
    metabolites.X[:, 0] += 4 * (obs.loc[samples, "group"] == "high").to_numpy()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        data = mudata.MuData({"taxa": taxa, "metabolites": metabolites})
    for name in obs:
        data.obs[name] = obs[name]
    ss.tl.sign_test(data, "group", **TWO, mod="taxa")
    ss.tl.sign_test(data, "group", **TWO, mod="metabolites", frame="none")
    return data


def saved(adata, folder, suffix="h5ad"):
    """After a round trip through a file."""
    getattr(adata, f"write_{suffix}")(folder / f"saved.{suffix}")
    return getattr(ad, f"read_{suffix}")(folder / f"saved.{suffix}")
