"""`moderated_test` beside limma and PyDESeq2 on yeast: many levels, deeper controls and shrunken fold changes.

The comparison with limma needs `Rscript` with limma and edgeR. `--time` gives the time for many levels instead.
"""

import shutil
import sys
import time
import warnings
from io import StringIO

import numpy as np
import pandas as pd
from anndata import AnnData
from harness import load
from methods import METHODS
from small_studies import draws, in_r, strain_means

import scsign as ss

_IN_R = """
suppressMessages(library(edgeR))
for (file in commandArgs(TRUE)[-1]) {
  y <- t(read.csv(file, row.names = 1, check.names = FALSE))
  design <- model.matrix(~ relevel(factor(sub(" .*", "", colnames(y))), "control"))
  fit <- if (commandArgs(TRUE)[1] == "logs") eBayes(lmFit(y, design), trend = TRUE, robust = TRUE)
         else eBayes(lmFit(voom(calcNormFactors(DGEList(y)), design), design))
  write.csv(apply(fit$p.value[, -1], 2, p.adjust, "BH") < 0.05, file)
}
"""
_LEVELS = ["control", *"abcde"]


def wild_type(seed: int, sizes: dict[str, int], depth: list[float], fold: float) -> AnnData:
    """Genes with a mean of 10 reads, thinned to each level's `depth`. 300 change in each level but the first."""
    rng, yeast = np.random.default_rng(seed), load("yeast_snf2")
    counts = yeast.X[yeast.obs["group"] == "control"]
    counts, codes = counts[:, counts.mean(axis=0) >= 10], np.repeat(range(len(sizes)), list(sizes.values()))
    truth = np.zeros((len(sizes), counts.shape[1]))
    for row in truth[1:]:
        row[rng.choice(len(row), 300, replace=False)] = rng.choice([-1, 1], 300)
    keep = np.array(depth)[:, None] * fold ** (truth - truth.max(axis=0))
    study = AnnData(rng.binomial(counts[rng.choice(len(counts), len(codes), replace=False)], keep[codes]))
    study.obs["group"], study.varm["truth"] = np.array(list(sizes))[codes], truth[1:].T != 0
    return study


def our_hits(study: AnnData, **arguments: object) -> np.ndarray:
    ss.tl.moderated_test(study, "group", reference="control", **arguments)
    return ss.get.results(study, "moderated_test")["significant"].to_numpy().reshape(-1, study.n_vars).T


def limma_hits(studies: list[AnnData], kind: str) -> list[np.ndarray]:
    return [pd.read_csv(StringIO(text), index_col=0).to_numpy() for text in in_r(_IN_R, kind, studies)]


def scored(studies: list[AnnData], hits: list[np.ndarray]) -> str:
    """True hits a contrast, and the false share."""
    true = np.array([(own & study.varm["truth"]).sum(axis=0) for own, study in zip(hits, studies, strict=True)])
    called = np.array([own.sum(axis=0) for own in hits])
    false = np.mean((called - true) / np.maximum(called, 1), axis=1)
    return f"{true.mean():.0f} true, {false.mean():.1%} ± {false.std(ddof=1) / len(false) ** 0.5:.1%} false"


def six_levels(runs: int = 80) -> None:
    for depth in 1, 0.1:
        counts = [wild_type(seed, dict.fromkeys(_LEVELS, 2), [depth] * 6, 2) for seed in range(runs)]
        logs = [
            AnnData(np.log2((own.X + 0.5) / own.X.sum(axis=1, keepdims=True)), own.obs, varm=own.varm) for own in counts
        ]
        for kind, studies, arguments in ("counts", counts, {}), ("logs", logs, {"frame": "none"}):
            ours = scored(studies, [our_hits(own, **arguments) for own in studies])
            theirs = scored(studies, limma_hits(studies, kind)) if shutil.which("Rscript") else "not run"
            print(f"Six levels of two, {kind} at a depth of {depth}: {ours}; limma {theirs}", flush=True)


def erratic_level(runs: int = 80) -> None:
    """Normal logs. The first treated level has four times the standard deviation in a share of the features."""
    for share in 0, 1, 0.1:
        studies = []
        for rng in map(np.random.default_rng, range(runs)):
            logs = rng.normal(0, 0.3, (12, 1000)) * np.sqrt(6 / rng.chisquare(6, 1000))
            logs[2:4, rng.random(1000) < share] *= 4
            logs[2:, :100] += 1.5
            studies.append(study := AnnData(logs + rng.normal(8, 1, 1000)))
            study.obs["group"], study.varm["truth"] = np.repeat(_LEVELS, 2), np.arange(1000)[:, None] < 100
        found = {"ours": [our_hits(own, frame="none", scale="log2") for own in studies]}
        found |= {"limma": limma_hits(studies, "logs")} if shutil.which("Rscript") else {}
        for name, hits in found.items():
            own, others = (scored(studies, [each[:, part] for each in hits]) for part in (slice(1), slice(1, None)))
            print(f"Erratic in {share:.0%}, {name}: that level {own}; the others {others}", flush=True)


def deeper_controls(runs: int = 40) -> None:
    for ratio in 1, 10, 50:
        studies = [wild_type(seed, {"control": 4, "case": 4}, [0.01 * ratio, 0.01], 3) for seed in range(runs)]
        print(f"Controls {ratio} times as deep: {scored(studies, [our_hits(own) for own in studies])}", flush=True)


def shrunken_by_pydeseq2(study: AnnData) -> pd.Series:
    from pydeseq2.dds import DeseqDataSet
    from pydeseq2.ds import DeseqStats

    obs = study.obs.assign(group=pd.Categorical(study.obs["group"], ["control", "case"]))
    fit = DeseqDataSet(counts=study.to_df(), metadata=obs, design="~group", quiet=True, n_cpus=1)
    fit.deseq2()
    test = DeseqStats(fit, contrast=["group", "case", "control"], quiet=True, n_cpus=1)
    test.summary()
    test.lfc_shrink("group[T.case]")
    return test.results_df["log2FoldChange"]


def shrinkage(runs: int = 10) -> None:
    """The truth is the ratio of `strain_means`."""
    counts, means = load("yeast_snf2").to_df(), strain_means()
    truth, errors = np.log2(means.loc["case"] / means.loc["control"]), []
    for study in draws(3, runs, null=False):
        ours = METHODS["moderated_test"](study.copy())[["log2fc", "log2fc_shrunk"]]
        squares = ours.assign(PyDESeq2=shrunken_by_pydeseq2(study)).sub(truth, axis=0) ** 2
        squares = squares[np.isfinite(squares).all(axis=1)]
        errors.append(
            pd.DataFrame({"all": squares.mean(), "10 reads": squares[counts.mean()[squares.index] >= 10].mean()})
        )
    print(f"Mean squared error of 3 against 3:\n{sum(errors) / runs}")


def many_levels(n_features: int = 2000, size: int = 4) -> None:
    for method in ss.tl.moderated_test, ss.tl.sign_test:
        for covariates in [], ["batch"]:
            seconds = []
            for n_levels in (10, 100) * 3:
                rng = np.random.default_rng(n_levels)
                means = rng.lognormal(3, 1.5, n_features) * rng.lognormal(0, 0.3, (n_levels * size, n_features))
                study = AnnData(rng.poisson(means))
                study.obs["level"] = np.repeat([f"level {code}" for code in range(n_levels)], size)
                study.obs["batch"] = (
                    np.column_stack([np.eye(2)[[0] * n_levels], rng.integers(2, size=(n_levels, size - 2))]).ravel() > 0
                )
                start = time.perf_counter()
                method(study, "level", reference="level 0", covariates=covariates)
                seconds.append(time.perf_counter() - start)
            few, many = min(seconds[::2]), min(seconds[1::2])
            print(
                f"{method.__name__}, {covariates}: {few:.2f} s for 10 levels, {many:.2f} s for 100 ({many / few:.1f}x)"
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.argv[1:] == ["--time"]:
        many_levels()
    else:
        six_levels()
        erratic_level()
        deeper_controls()
        shrinkage()
