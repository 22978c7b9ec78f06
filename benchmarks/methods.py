"""The methods that the simulations compare. Each gives a table with `pvalue` and `significant`, indexed by feature."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import stats

import scsign as ss

Method = Callable[..., pd.DataFrame]


def ours(function: str, study: AnnData, groupby: str = "group", **arguments: Any) -> pd.DataFrame:
    if arguments.get("estimator") == "marginal":
        arguments.pop("covariates", None)
    if "sign" in arguments and function != "sign_test":
        raise ValueError(f"{function} has no sign=")
    if groupby == "group" and "contrasts" not in arguments:
        arguments.setdefault("reference", "control")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ss.ScsignWarning)
        getattr(ss.tl, function)(study, groupby, n_jobs=1, **arguments)
    table = ss.get.results(study, function).set_index("feature")
    if arguments.get("pairwise"):  # judged over all its rows
        return table.assign(
            differs=table["group"].map(study.uns["effect"]) != table["reference"].map(study.uns["effect"])
        )
    table = table[~table.index.duplicated()]
    if "omnibus_pvalue" in table:
        return pd.DataFrame({"pvalue": table["omnibus_pvalue"], "significant": table["omnibus_qvalue"] < 0.05})
    return table


def wilcoxon(study: AnnData, covariates: list[str]) -> pd.DataFrame:
    shares = study.X / np.maximum(study.X.sum(axis=1, keepdims=True), 1)
    case = (study.obs["group"] == "case").to_numpy()
    return _called(study, stats.mannwhitneyu(shares[case], shares[~case], method="asymptotic").pvalue)


def skbio_ancombc(study: AnnData, covariates: list[str]) -> pd.DataFrame:
    from skbio.stats.composition import ancombc

    metadata = study.obs[covariates].assign(case=(study.obs["group"] == "case").astype(int))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        result = ancombc(study.to_df() + 1, metadata, " + ".join(["case", *covariates]))
    table = result if isinstance(result, pd.DataFrame) else result.result
    return _called(study, table.xs("case", level=1).loc[study.var_names, "pvalue"].to_numpy())


def pydeseq2(study: AnnData, covariates: list[str], n_cpus: int = 1) -> pd.DataFrame:
    """Its defaults, with the size factors that it offers for tables where every feature has a zero."""
    from pydeseq2.dds import DeseqDataSet
    from pydeseq2.ds import DeseqStats

    filled = study[study.X.sum(axis=1) > 0]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fit = DeseqDataSet(
            counts=filled.to_df(),
            metadata=filled.obs[[*covariates, "group"]].copy(),
            design="~" + " + ".join([*covariates, "group"]),
            size_factors_fit_type="poscounts",
            quiet=True,
            n_cpus=n_cpus,
        )
        fit.deseq2()
        test = DeseqStats(fit, contrast=["group", "case", "control"], quiet=True, n_cpus=n_cpus)
        test.summary()
    return test.results_df.assign(significant=test.results_df["padj"] < 0.05)


def _called(study: AnnData, pvalues: np.ndarray) -> pd.DataFrame:
    pvalues = np.nan_to_num(pvalues, nan=1.0)
    return pd.DataFrame(
        {"pvalue": pvalues, "significant": stats.false_discovery_control(pvalues) < 0.05}, study.var_names
    )


sign_test = partial(ours, "sign_test")
METHODS: dict[str, Method] = {
    "sign_test": sign_test,
    "R marginal": partial(sign_test, estimator="marginal"),
    "R ri": partial(sign_test, estimator="ri"),
    "S conditional": partial(sign_test, sign="s"),
    "S marginal": partial(sign_test, sign="s", estimator="marginal"),
    "S ri": partial(sign_test, sign="s", estimator="ri"),
    "sign_test, published": partial(sign_test, published=True),
    "moderated_test": partial(ours, "moderated_test"),
    "aldex2": partial(ours, "aldex2"),
    "ancom": partial(ours, "ancom"),
    "ancombc": partial(ours, "ancombc"),
    "Wilcoxon": wilcoxon,
    "scikit-bio ANCOM-BC": skbio_ancombc,
    "PyDESeq2": pydeseq2,
}
