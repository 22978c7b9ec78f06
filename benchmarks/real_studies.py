"""The tests on real comparisons: judged by replication, by measured load, by leaving a sample out and by biology."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import real
from anndata import AnnData
from harness import load
from methods import METHODS, ours, sign_test


def on_frames(function: str, counts: pd.DataFrame, obs: pd.DataFrame, **options: Any) -> pd.DataFrame:
    """One of our tests, as the yardsticks call it. ANCOM has no p-values, so its calls count as 0 and the rest as 1."""
    adata = AnnData(counts.to_numpy(), obs=obs.copy(), var=pd.DataFrame(index=counts.columns))
    table = ours(function, adata, **options)
    if function == "ancom":
        table["pvalue"] = table["qvalue"] = 1.0 - table["significant"]
    return table


JUDGED: dict[str, real.Method] = {
    "sign_test": partial(on_frames, "sign_test"),
    "moderated_test": partial(on_frames, "moderated_test"),
    "Wilcoxon": real.wilcoxon,
} | {
    name + ", published" * published: partial(on_frames, name, published=published)
    for name in ("ancombc", "aldex2", "ancom")
    for published in (False, True)
}


def yardsticks() -> None:
    halves, loads = ([real.load_study(name) for name in names] for names in (real.HALVES, real.LOADS))
    print("| | Split halves | Against load | One sample out |\n" + "|---" * 4 + "|")
    for name, method in JUDGED.items():
        tallies = real.split_halves(method, halves), real.against_load(method, loads)
        cells = [f"{tally.hits:,} / {tally.confirmed:,} / {tally.opposite}" for tally in tallies]
        studies = (
            ("he_infants", "qin_cirrhosis") if name.startswith(("sign_test", "moderated_test", "Wilcoxon")) else ()
        )
        cells.append(", ".join(f"{real.leave_one_out(method, *real.load_study(study)):.2f}" for study in studies))
        print("|", name, "|", " | ".join(cells), "|", flush=True)


def calls(table: pd.DataFrame) -> str:
    signs = np.sign(table.query("significant")["estimate"])
    return f"{(signs > 0).sum()} higher and {(signs < 0).sum()} lower of {len(table)}"


def antibiotics() -> None:
    for drug in ("vanc", "clinda"):
        table = sign_test(load("schubert_mice").copy(), "antibiotic", reference="control", groups=[drug])
        lost = table.query("prevalence_reference >= 0.8 and prevalence_group == 0")
        print(f"schubert_mice, {drug}: {calls(table)}; of the taxa that vanish, {calls(lost)}")


def dysbiosis() -> None:
    table = sign_test(load("hmp2_ibd").copy(), subject="subject")
    print(f"hmp2_ibd: {calls(table)}\n{table.filter(like='prausnitzii', axis=0)[['log2fc', 'qvalue']]}")


def frame_warnings() -> None:
    for name in real.HALVES:
        adata = load(name).copy()
        table = sign_test(adata)
        hits = table[table["significant"]]
        print(
            f"{name}: two readings {np.isfinite(adata.uns['sign_test']['shift']['rival'][0])}; of {len(hits)} hits, "
            f"{(hits['log2fc'] == 0).sum()} have a fold change of 0, and "
            f"{((hits['log2fc_low'] == 0) | (hits['log2fc_high'] == 0)).sum()} a bound of 0"
        )


def cell_types() -> None:
    print("kang_cell_types:", calls(sign_test(load("kang_cell_types").copy(), subject="subject")))


def yeast() -> None:
    adata = load("yeast_snf2").copy()
    filtered = adata[:, adata.X.sum(axis=0) >= 2000].copy()
    before, after = (sign_test(each).query("significant") for each in (adata, filtered))
    flipped = (before["estimate"] * after["estimate"] < 0).sum()
    sure = before[["log2fc_low", "log2fc_high"]].abs().min(axis=1).rank(ascending=False)
    print(f"yeast_snf2: filtering reverses {flipped} of {len(before)} hits; YOR290C ranks {sure['YOR290C']:.0f}")


def selex() -> None:
    adata = load("selex").copy()
    table = sign_test(adata, "condition")
    shift = adata.uns["sign_test"]["shift"]
    print(f"selex: {calls(table)}; shift {shift['median'][0]:.1f}, rival {shift['rival'][0]:.1f}")


def dietswap_null() -> None:
    adata, rng = load("dietswap").copy(), np.random.default_rng(0)
    nationality = adata.obs.groupby("subject")["nationality"].first()
    runs = np.zeros(2, dtype=int)
    for _ in range(400):
        adata.obs["shuffled"] = adata.obs["subject"].map(pd.Series(rng.permutation(nationality), nationality.index))
        runs += [sign_test(adata, "shuffled", subject=subject)["significant"].any() for subject in ("subject", [])]
    print(f"dietswap, permuted by subject: hits in {runs[0]} of 400 runs, and {runs[1]} with subject=[]")


def plaque_by_oxygen() -> None:
    var = pd.read_csv(real.DATA / "hmp_plaque/var.csv", index_col=0)
    table = sign_test(load("hmp_plaque").copy(), "subsite", subject="subject").join(var).query("status == 'tested'")
    table["common"] = table["prevalence_group"] + table["prevalence_reference"] >= 1
    print(table.groupby(["oxygen", "higher_in"])[["common", "significant"]].sum())


def rnaseq_directions() -> None:
    adata = load("zhang_rnaseq").copy()
    adata.obs["group"] = np.where(adata.obs["mycn"] == 1, "case", "control")
    ours, theirs = (METHODS[name](adata, covariates=[]).query("significant") for name in ("sign_test", "PyDESeq2"))
    agree = (ours["estimate"] * theirs["log2FoldChange"]).dropna() > 0
    print(f"zhang_rnaseq: {agree.sum()} of the {len(agree)} hits shared with PyDESeq2 agree in direction")


if __name__ == "__main__":
    known = antibiotics, dysbiosis, cell_types, yeast, selex, dietswap_null, plaque_by_oxygen, rnaseq_directions
    for part in (yardsticks, frame_warnings, *known):
        part()
        print()
