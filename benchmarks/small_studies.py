"""`moderated_test` at two to five replicates: on implants, and with `--real` on RNA-seq and cell types.

`--real` also runs limma and edgeR, if `Rscript` has them.
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from calibration import implanted
from community_shifts import shifted
from design_cases import Case, groups, repeated
from harness import load, run
from implant import COHORTS, Scenario
from methods import METHODS


def takeover(cohort: str, seed: int, **arguments: Any) -> Case:
    """One feature grows to 95% of the reads, in 4 samples a group."""
    study = shifted("takeover", cohort, seed)[0]
    return study[study.obs.groupby("group").cumcount() < 4].copy(), arguments


SCENARIOS = {
    f"{size} a group" + ", depth" * (ratio > 1): partial(implanted, Scenario(size, fold=10, depth_ratio=ratio))
    for size in (2, 3, 5)
    for ratio in (1, 4)
} | {
    "3 a group, null": partial(implanted, Scenario(3, changed=0)),
    "3 a group, tenfold depth, null": partial(implanted, Scenario(3, changed=0, depth_ratio=10)),
    "4 a group, fiftyfold depth": partial(implanted, Scenario(4, fold=10, depth_ratio=50)),
    "30 v 3 shallow": partial(groups, n_per_group=(30, 3), fold=10, depth_ratio=4),
    "30 shallow v 3": partial(groups, n_per_group=(3, 30), fold=10, depth_ratio=4),
    "4 pairs, depth": partial(repeated, visits=[[0, 1]] * 4, depth_ratio=4),
    "takeover": takeover,
    "takeover, shift_sd=3": partial(takeover, shift_sd=3),
}
_IN_R = """
suppressMessages(library(edgeR))
for (file in commandArgs(TRUE)[-1]) {
  y <- DGEList(t(read.csv(file, row.names = 1, check.names = FALSE)))
  design <- model.matrix(~ startsWith(colnames(y), "case"))
  y <- calcNormFactors(y[filterByExpr(y, design), , keep.lib.sizes = FALSE])
  p <- if (commandArgs(TRUE)[1] == "edgeR") glmQLFTest(glmQLFit(estimateDisp(y, design), design))$table$PValue
       else eBayes(lmFit(voom(y, design), design))$p.value[, 2]
  writeLines(rownames(y)[p.adjust(p, "BH") < 0.05], file)
}
"""


def hits(method: str, studies: list[AnnData]) -> list[set[str]]:
    if method in METHODS:
        return [set(METHODS[method](study).query("significant").index) for study in studies]
    return [set(text.splitlines()) for text in in_r(_IN_R, method, studies)]


def in_r(code: str, option: str, studies: list[AnnData]) -> list[str]:
    """What the code writes over each study's CSV file, in which a sample's name is its group, a space and its id."""
    with tempfile.TemporaryDirectory() as folder:
        script, files = Path(folder, "test.R"), [Path(folder, f"{index}.csv") for index in range(len(studies))]
        script.write_text(code)
        for study, file in zip(studies, files, strict=True):
            study.to_df().set_axis(study.obs["group"].astype(str) + " " + study.obs_names).to_csv(file)
        subprocess.run(["Rscript", script, option, *files], check=True)
        return [file.read_text() for file in files]


def draws(size: int, count: int, *, null: bool) -> Iterator[AnnData]:
    """From the two strains of yeast, or twice from one, in turns."""
    adata = load("yeast_snf2")
    strains = list(adata.obs.groupby("group").indices.values())
    for seed in range(count):
        rng = np.random.default_rng(seed)
        sources = [strains[seed % 2]] if null else strains
        study = adata[np.concatenate([rng.choice(own, 2 * size // len(sources), False) for own in sources])].copy()
        study.obs["group"] = np.repeat(["case", "control"], size)
        yield study


def strain_means() -> pd.DataFrame:
    """Strains by genes, from all 86 samples, normalised by the median of ratios."""
    counts, strain = load("yeast_snf2").to_df(), load("yeast_snf2").obs["group"]
    logs = np.log(counts.loc[:, (counts > 0).all()])
    return counts.div(np.exp((logs - logs.mean()).median(axis=1)), axis=0).groupby(strain).mean()


def twofold_genes() -> set[str]:
    """Judged by `strain_means`. Their mean count is at least 10."""
    counts, means = load("yeast_snf2").to_df(), strain_means()
    return set(counts.columns[(means.max() >= 2 * means.min()) & (counts.mean() >= 10)])


def yeast_power(method: str, size: int) -> float:
    truth = twofold_genes()
    return float(np.mean([len(own & truth) / len(truth) for own in hits(method, list(draws(size, 20, null=False)))]))


def yeast_null_runs(method: str, size: int = 3, count: int = 100) -> int:
    return sum(map(bool, hits(method, list(draws(size, count, null=True)))))


def real_studies() -> None:
    print(
        f"yeast_snf2, {len(twofold_genes())} twofold genes\n\n| | 2 v 2 | 3 v 3 | 5 v 5 | Null, 2 v 2 | Null, 3 v 3 |"
    )
    for method in ["moderated_test", *["limma-voom", "edgeR"] * bool(shutil.which("Rscript"))]:
        found = " | ".join(f"{yeast_power(method, size):.3f}" for size in (2, 3, 5))
        print(f"| {method} | {found} | {yeast_null_runs(method, 2)} | {yeast_null_runs(method)} |", flush=True)
    print("moderated_test, null runs of 500 with a hit:", yeast_null_runs("moderated_test", count=500))
    test = METHODS["moderated_test"]
    with pd.option_context("display.width", 120):
        for level in ("Salm", "H.poly.Day10"):
            table = test(load("haber_cell_types").copy(), "condition", reference="Control", groups=[level])
            print(table.nlargest(2, "log2fc")[["contrast", "log2fc", "pvalue", "qvalue"]])
    print("kang_cell_types, hits:", test(load("kang_cell_types").copy(), subject="subject")["significant"].sum())


if __name__ == "__main__":
    if sys.argv[1:] == ["--real"]:
        real_studies()
    else:
        run("small_studies", SCENARIOS, COHORTS, ["moderated_test"], seeds=60)
