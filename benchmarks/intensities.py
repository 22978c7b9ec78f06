"""Proteins and metabolites: spike-ins, a pull-down, nulls and implants from real intensities, and the time.

The comparison with limma needs `Rscript` with limma. Name some of the parts to run only those.
"""

import argparse
import os
import time
import warnings
from functools import cache, partial
from io import StringIO
from itertools import product
from multiprocessing import Pool
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from harness import load
from scipy.special import expit
from small_studies import in_r
from threadpoolctl import threadpool_limits

import scsign as ss

# Medians of the most complete features are made equal. Imputation is Perseus's: 1.8 SD lower, and 0.3 SD wide.
_IN_R = """
suppressMessages(library(limma))
set.seed(1)
for (file in commandArgs(TRUE)[-1]) {
  y <- log2(t(read.csv(file, row.names = 1, check.names = FALSE)))
  best <- y[rank(rowSums(is.na(y)), ties.method = "min") <= 100, ]
  y <- sweep(y, 2, apply(best - rowMeans(best, na.rm = TRUE), 2, median, na.rm = TRUE))
  y[rowSums(!is.na(y)) < 2, ] <- NA
  seen <- rowSums(!is.na(y)) > 0
  if (commandArgs(TRUE)[1] == "imputed") for (j in seq_len(ncol(y))) {
    gaps <- seen & is.na(y[, j]); s <- sd(y[, j], na.rm = TRUE)
    y[gaps, j] <- rnorm(sum(gaps), mean(y[, j], na.rm = TRUE) - 1.8 * s, 0.3 * s)
  }
  fit <- suppressWarnings(lmFit(y[seen, ], model.matrix(~ startsWith(colnames(y), "case"))))
  fit <- eBayes(fit, trend = TRUE, robust = TRUE)
  table <- data.frame(log2fc = fit$coefficients[, 2], pvalue = fit$p.value[, 2])
  table$significant <- p.adjust(table$pvalue, "BH") < 0.05 & !is.na(table$pvalue)
  write.csv(table, file)
}
"""
_TIMED_IN_R = """
suppressMessages(library(limma))
file <- commandArgs(TRUE)[2]
y <- t(read.csv(file, row.names = 1, check.names = FALSE))
design <- model.matrix(~ startsWith(colnames(y), "case"))
test <- function() eBayes(lmFit(normalizeMedianValues(log2(y)), design), trend = TRUE, robust = TRUE)
cat(min(replicate(3, system.time(test())[["elapsed"]])), file = file)
"""
_DATA = Path(os.environ["SCSIGN_TEST_DATA"]) / "data"
SOURCES, SIZES = ("yeast", "pull-down", "metabolites"), (3, 5, 20)


@cache
def spiked() -> pd.Series:
    return pd.read_csv(_DATA / "ramus_ups1/var.csv.gz", index_col=0)["spiked"]


@cache
def real_logs(source: str) -> np.ndarray:
    """Samples by features, in log2, with the gaps that they really have."""
    if source == "metabolites":  # they are centred, so they are given the levels of real proteins
        logs = pd.read_csv(_DATA / "kim_adenoma/metabolites.csv.gz", index_col=0).to_numpy()
        logs = np.where(logs == logs.min(axis=0), np.nan, logs)  # the authors filled gaps with that
        return logs + np.random.default_rng(0).choice(pd.DataFrame(real_logs("yeast")).mean().dropna(), logs.shape[1])
    if source == "yeast":
        return np.log2(load("ramus_ups1")[:, ~spiked().to_numpy()].X)
    adata = load("ubilength_proteins")
    return np.log2(adata[adata.obs["condition"] != "Ctrl"].X)


def draw(source: str, size: int, gaps: str, seed: int, *, changed: bool = False) -> AnnData:
    """Whole samples if there are enough, and else each feature's mean, spread and gaps, with real residuals.

    The cases get twofold loading. A quarter of the values then fall under a `gaps` limit that is hard or soft, or
    a fifth are lost at random.
    """
    rng, logs = np.random.default_rng([seed, size]), real_logs(source)
    if 2 * size <= len(logs) and source != "pull-down":  # whose samples are of conditions that really differ
        logs = logs[rng.choice(len(logs), 2 * size, replace=False)]
    else:
        real, shape = pd.DataFrame(logs), (2 * size, logs.shape[1])
        residuals = ((real - real.mean()) / real.std()).loc[:, real.notna().all()].to_numpy()
        logs = real.mean().to_numpy() + real.std().fillna(real.std().median()).to_numpy() * rng.choice(
            residuals.ravel(), shape
        )
        logs[rng.random(shape) < real.isna().mean().to_numpy()] = np.nan
    truth = changed * rng.choice([0, -1, 1, -5], logs.shape[1], p=[0.88, 0.05, 0.05, 0.02])
    logs = logs + (np.arange(2 * size) < size)[:, None] * (1 + truth)
    under = np.nanquantile(logs, 0.25) - logs
    chances = {"hard": under > 0, "soft": expit(under / 0.5), "random": 0.2}[gaps]
    study = AnnData(np.where(rng.random(logs.shape) < chances, np.nan, 2**logs))
    study.obs["group"], study.var["truth"] = np.repeat(["case", "control"], size), truth
    return study


def ours(study: AnnData, method: str = "moderated_test", **options: object) -> pd.DataFrame:
    getattr(ss.tl, method)(study, "group", reference="control", **options)
    return ss.get.results(study, method).set_index("feature")


def limma(studies: list[AnnData], kind: str) -> list[pd.DataFrame]:
    tables = (pd.read_csv(StringIO(text), index_col=0).rename(index=str) for text in in_r(_IN_R, kind, studies))
    return [table.reindex(study.var_names) for table, study in zip(tables, studies, strict=True)]


def _pair(name: str, column: str, case: object, control: object) -> AnnData:
    adata = load(name)
    study = adata[adata.obs[column].isin([case, control])].copy()
    study.obs["group"] = np.where(study.obs[column] == case, "case", "control")
    return study


def _all_ways(name: str, column: str, case: object, control: object) -> dict[str, pd.DataFrame]:
    pair, whole = _pair(name, column, case, control), load(name).copy()
    whole.obs["group"] = whole.obs[column].replace({case: "case", control: "control"}).astype(str)
    found = {"moderated_test, all levels": ours(whole).query("group == 'case'"), "the pair alone": ours(pair)}
    return found | {f"limma, {kind}": limma([pair], kind)[0] for kind in ("observed", "imputed")}


def real(_: argparse.Namespace) -> None:
    for case, control in (50000, 500), (25000, 2500), (25000, 12500):
        for way, table in _all_ways("ramus_ups1", "amount", case, control).items():
            hits, true = table["significant"].eq(True), spiked()[table.index]
            print(
                f"{case} v {control}, {way}: {(hits & true & (table['log2fc'] > 0)).sum()} spiked, "
                f"{(hits & ~true).sum()} yeast, median log2fc {table['log2fc'][true].median():.2f} "
                f"for {np.log2(case / control):.2f}"
            )
    pair = _pair("ubilength_proteins", "condition", "Ubi6", "Ctrl")
    seen = pair.to_df().notna().groupby(pair.obs["group"]).sum()
    only = (seen.loc["case"] == 3) & (seen.loc["control"] == 0)
    for way, table in _all_ways("ubilength_proteins", "condition", "Ubi6", "Ctrl").items():
        hits = table["significant"].eq(True)
        print(
            f"Ubi6 v Ctrl, {way}: {hits.sum()} hits, {(hits & only).sum()} of the {only.sum()} in Ubi6 only; USP5 has "
            f"rank {table['pvalue'].rank()['USP5']:.0f} and log2fc {table['log2fc']['USP5']:.1f}"
        )


def _scored(study: AnnData, table: pd.DataFrame) -> tuple[int, float]:
    hits, true = table["significant"].eq(True).to_numpy(), study.var["truth"].to_numpy() != 0
    return int(np.sum(hits & true)), np.sum(hits & ~true) / max(hits.sum(), 1)


def _run(case: tuple[str, int, str], seed: int, *, changed: bool, **options: str) -> tuple[int, float]:
    warnings.simplefilter("ignore", ss.ScsignWarning)
    study = draw(*case, seed, changed=changed)
    return _scored(study, ours(study, **options))


def _repeat(options: argparse.Namespace, case: tuple[str, int, str], count: int, **arguments: object) -> str:
    seeds = product([case], range(options.first_seed, options.first_seed + count))
    with Pool(options.processes, initializer=threadpool_limits, initargs=(1,)) as pool:
        return _summary(pool.starmap(partial(_run, **arguments), seeds))


def _summary(scores: list[tuple[int, float]]) -> str:
    true, false = np.transpose(scores)
    return f"{true.mean():.0f} / {100 * false.mean():.1f} ± {100 * false.std(ddof=1) / np.sqrt(len(false)):.1f}"


def nulls(options: argparse.Namespace) -> None:
    for case in product(SOURCES, SIZES, ("hard", "soft")):
        methods = ["moderated_test", *["sign_test"] * (case[1] > 5)]
        print(
            *case, *(f"| {own} {_repeat(options, case, options.seeds, changed=False, method=own)}" for own in methods)
        )


def implants(options: argparse.Namespace) -> None:
    """True hits, and the false share in percent."""
    count = options.seeds // 9
    for case in product(SOURCES, SIZES, ("hard", "soft", "random")):
        ways = {"default": {}, "omit": {"missing": "omit"}} | ({"sign": {"method": "sign_test"}} if case[1] > 5 else {})
        found = {way: _repeat(options, case, count, changed=True, **own) for way, own in ways.items()}
        studies = [draw(*case, options.first_seed + seed, changed=True) for seed in range(count)]
        for kind in ("observed", "imputed") if options.limma else ():
            found[f"limma, {kind}"] = _summary(list(map(_scored, studies, limma(studies, kind))))
        print(*case, *(f"| {way} {text}" for way, text in found.items()), flush=True)


def speed(_: argparse.Namespace) -> None:
    """A tenth of the values are missing."""
    rng = np.random.default_rng(0)
    for (n, m), method in product([(12, 3000), (40, 5000), (200, 2000)], ("moderated_test", "sign_test")):
        complete = AnnData(2 ** rng.normal(rng.normal(24, 2, m), 0.5, (n, m)))
        complete.obs = complete.obs.assign(
            group=np.resize(["case", "control"], n), age=rng.normal(size=n), pair=np.arange(n) // 2
        )
        gapped = complete.copy()
        gapped.X[rng.random((n, m)) < 0.1] = np.nan
        print(f"{n} x {m}, limma on the observed values: {in_r(_TIMED_IN_R, 'timed', [gapped])[0]} s")
        for design in {}, {"covariates": ["age"]}, {"subject": "pair"}:
            times = [
                min(_seconds(study, method, design | own) for _ in range(3))
                for study, own in [
                    (complete, {"frame": "none"}),
                    (gapped, {"frame": "none", "missing": "omit"}),
                    (gapped, {}),
                ]
            ]
            print(
                f"{n} x {m}, {method}, {design}: complete {times[0]:.3f} s, omitted {times[1] / times[0]:.1f} times "
                f"that, by default {times[2]:.3f} s"
            )


def _seconds(study: AnnData, method: str, options: dict[str, object]) -> float:
    start = time.perf_counter()
    getattr(ss.tl, method)(study, "group", reference="control", **options)
    return time.perf_counter() - start


if __name__ == "__main__":
    parts = {part.__name__: part for part in (real, nulls, implants, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=parts)
    parser.add_argument("--seeds", type=int, default=400)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--processes", type=int)
    parser.add_argument("--no-limma", dest="limma", action="store_false")
    chosen = parser.parse_args()
    warnings.simplefilter("ignore", ss.ScsignWarning)
    for name in chosen.parts or parts:
        parts[name](chosen)
