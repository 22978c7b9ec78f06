"""The meta-analysis on five real cohorts, and on cohorts that are cut from one study and given known effects."""

import argparse
import warnings
from dataclasses import dataclass
from functools import partial
from multiprocessing import Pool

import numpy as np
import pandas as pd
import real
from anndata import AnnData
from harness import load
from threadpoolctl import threadpool_limits

import scsign as ss

MARKERS = (
    "Parvimonas micra",
    "Gemella morbillorum",
    "Peptostreptococcus stomatis",
    "Fusobacterium nucleatum s. animalis",
)


@dataclass(frozen=True)
class Scenario:
    sizes: tuple[int, ...]
    """Samples a group, in each cohort."""
    spread: float = 0.0
    """The standard deviation of a feature's natural log fold changes over the cohorts."""
    varying: float = 1.0
    """The share of features that vary so."""
    changed: float = 0.1
    """The share whose mean change is fourfold, and not zero."""


SCENARIOS = {
    f"{name}, {kind}": Scenario(sizes, *settings)
    for name, sizes in {"2": (40,) * 2, "3": (40,) * 3, "5": (40,) * 5, "1 large, 4 small": (140, *(20,) * 4)}.items()
    for kind, settings in {
        "alike": (0.0,),
        "all vary": (0.7,),
        "all vary, none changed": (0.7, 1.0, 0.0),
        "a tenth vary much": (1.5, 0.1),
        "a tenth vary much, none changed": (1.5, 0.1, 0.0),
    }.items()
}


def pooled(study: AnnData) -> pd.DataFrame:
    return _results(study, "meta_analysis", cohort="cohort")


def adjusted(study: AnnData) -> pd.DataFrame:
    return _results(study, "sign_test", covariates=["cohort"])


METHODS = {"meta_analysis": pooled, "cohort as a covariate": adjusted}


def _results(study: AnnData, method: str, **options: object) -> pd.DataFrame:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ss.ScsignWarning)
        getattr(ss.tl, method)(study, "group", reference="control", n_jobs=1, **options)
    return ss.get.results(study, method).set_index("feature")


def with_effects(counts: np.ndarray, obs: pd.DataFrame, effects: np.ndarray, rng: np.random.Generator) -> AnnData:
    """Thin each cohort so that cases differ by its row of `effects`, and depth shows no trace of that."""
    cohort, sides = pd.factorize(obs["cohort"])[0], np.where(obs["group"] == "case", 1, -1)
    keep = np.exp(np.minimum(effects[cohort] * sides[:, None], 0))
    retained = (counts * keep).sum(axis=1) / counts.sum(axis=1)
    keep *= np.minimum(np.quantile(retained, 0.02) / retained, 1)[:, None]
    return AnnData(rng.binomial(counts, keep), obs=obs)


def simulate(scenario: Scenario, seed: int) -> tuple[AnnData, np.ndarray]:
    """The study, and each feature's mean natural log fold change."""
    rng, source = np.random.default_rng(seed), load(("baxter_otu", "crc_wirbel")[seed % 2])
    cohort = np.repeat(np.arange(len(scenario.sizes)), 2 * np.array(scenario.sizes))
    counts = source.X[rng.choice(source.n_obs, len(cohort), replace=False)]
    obs = pd.DataFrame({"cohort": [f"c{own}" for own in cohort], "group": ["control", "case"] * (len(cohort) // 2)})
    m, common = counts.shape[1], (counts > 0).mean(axis=0) >= 0.2
    truth = np.log(4) * rng.choice([-1, 1], m) * (common & (rng.random(m) < scenario.changed))
    effects = truth + rng.normal(0, scenario.spread, (len(scenario.sizes), m)) * (rng.random(m) < scenario.varying)
    return with_effects(counts, obs.rename(index=str), effects, rng), truth


def judge(scenario: Scenario, seed: int) -> list[dict[str, object]]:
    study, truth = simulate(scenario, seed)
    rows, changes = [], truth / np.log(2)
    for name, method in METHODS.items():
        table, changed = method(study), truth != 0
        hits, known = table["significant"].to_numpy(), changed & table["log2fc"].notna().to_numpy()
        covered = (table["log2fc_low"] <= changes) & (changes <= table["log2fc_high"])
        rows.append(
            {
                "method": name,
                "false": (hits & ~changed).sum() / max(hits.sum(), 1),
                "power": hits[changed].mean() if changed.any() else np.nan,
                "recovered": (table["log2fc"][known] / changes[known]).median(),
                "covered": covered[known].mean(),
            }
        )
    return rows


def shuffled(seed: int) -> tuple[AnnData, np.random.Generator]:
    """The real cohorts, with labels permuted within each."""
    rng, study = np.random.default_rng(seed), load("crc_wirbel").copy()
    study.obs["group"] = study.obs.groupby("cohort")["group"].transform(rng.permutation)
    return study, rng


def any_hit(seed: int) -> dict[str, bool]:
    return {name: bool(method(shuffled(seed)[0])["significant"].any()) for name, method in METHODS.items()}


def called_from_one_cohort(n_changed: int, seed: int) -> dict[str, bool]:
    """One feature is changed tenfold in one cohort, beside `n_changed` that change fourfold in all."""
    study, rng = shuffled(seed)
    lone, *changed = rng.permutation(np.flatnonzero((study.X > 0).mean(axis=0) >= 0.5))[: 1 + n_changed]
    effects = np.zeros((5, study.n_vars))
    effects[:, changed] = np.log(4) * rng.choice([-1, 1], n_changed)
    effects[seed % 5, lone] = np.log(10) * rng.choice([-1, 1])
    study = with_effects(study.X, study.obs, effects, rng)
    return {name: bool(method(study)["significant"].iloc[lone]) for name, method in METHODS.items()}


def left_out_in_turn() -> pd.DataFrame:
    """The hits of four cohorts that the fifth can test, those with the same sign in it, and those also at p < 0.05."""
    study, rows = load("crc_wirbel"), {}
    for cohort in sorted(set(study.obs["cohort"])):
        held = (study.obs["cohort"] == cohort).to_numpy()
        alone = _results(study[held].copy(), "sign_test").dropna(subset="pvalue")
        for name, method in METHODS.items():
            hits = method(study[~held].copy()).query("significant").join(alone, how="inner", rsuffix="_alone")
            same = hits["estimate"] * hits["estimate_alone"] > 0
            rows[name, cohort] = len(hits), same.sum(), (same & (hits["pvalue_alone"] < 0.05)).sum()
    return pd.DataFrame(rows, index=["hits", "same sign", "confirmed"]).T.sort_index()


def in_three(counts: pd.DataFrame, obs: pd.DataFrame) -> pd.DataFrame:
    """For `real`: one study, dealt into three cohorts."""
    return pooled(AnnData(counts.astype(float), obs=obs.assign(cohort=obs.groupby("group").cumcount() % 3)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=300)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--scenarios", nargs="*", default=list(SCENARIOS), choices=SCENARIOS, metavar="SCENARIO")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)

    for name, method in METHODS.items():
        hits = method(load("crc_wirbel").copy()).query("significant")
        markers = hits[hits.index.str.startswith(MARKERS)]
        print(f"{name}: {len(hits)} hits\n{markers[['log2fc', 'qvalue']]}\n")
    table = left_out_in_turn()
    print(table, table.groupby(level=0).sum(), sep="\n")
    print("Split halves:", real.split_halves(in_three, [real.load_study(name) for name in real.HALVES]))
    print("Against load:", real.against_load(in_three, [real.load_study(name) for name in real.LOADS]))
    with Pool(initializer=threadpool_limits, initargs=(1,)) as pool:
        print("Permuted runs with a hit, of 100:", pd.DataFrame(pool.map(any_hit, seeds[:100])).sum().to_dict())
        for n_changed in (0, 30):
            calls = pd.DataFrame(pool.map(partial(called_from_one_cohort, n_changed), seeds[:100])).sum().to_dict()
            print(f"A change in one cohort, beside {n_changed} in all. Called, of 100: {calls}")
        print("| Cohorts | False share | Power | log2fc over the truth | Covered | Covariate: false share | Power |")
        for name in options.scenarios:
            runs = pd.DataFrame([row for own in pool.map(partial(judge, SCENARIOS[name]), seeds) for row in own])
            groups = runs.groupby("method", sort=False)
            (own, other), error = (100 * groups.mean()).to_numpy(), 100 * groups["false"].sem().iloc[0]
            print(
                f"| {name} | {own[0]:.1f} ± {error:.1f} | {own[1]:.0f} | {own[2] / 100:.2f} | {own[3]:.0f} | "
                f"{other[0]:.0f} | {other[1]:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
