"""The tests of the community, of clades and of sets: power, false shares and times."""

import argparse
import os
import warnings
from collections.abc import Callable, Sequence
from functools import cache, partial
from multiprocessing import Pool
from pathlib import Path
from typing import Any

import implant
import numpy as np
import pandas as pd
from anndata import AnnData
from design_studies import real_trial
from harness import load
from methods import ours
from scipy import stats
from scipy.cluster.hierarchy import fcluster, linkage
from skbio.diversity import beta_diversity
from skbio.stats.distance import permanova
from speed import best_time
from threadpoolctl import threadpool_limits

import scsign as ss

PER_GROUP = {
    "gevers_ileum": 20, "gevers_rectum": 15, "qin_cirrhosis": 8, "qin_t2d": 30, "crc_wirbel": 30,
    "charlson_throat": 20, "scher_arthritis": 12, "he_infants": 10, "vieira_silva": 10, "cdi_diarrhoea": 12,
}  # fmt: skip
LEVELS = np.array(["control", "case"])
Case = tuple[AnnData, dict[str, Any]]
"""A study whose column `group` is tested, and further arguments."""
cohort = cache(implant.load_cohort)


def subsample(name: str, seed: int) -> Case:
    study, rng = load(name), np.random.default_rng(seed)
    usable = [np.flatnonzero((study.obs["group"] == level) & (study.X.sum(axis=1) >= 500)) for level in LEVELS]
    rows = np.concatenate([rng.choice(own, PER_GROUP[name], replace=False) for own in usable])
    return AnnData(study.X[rows], obs=study.obs.iloc[rows][["group"]]), {}


def implanted(scenario: implant.Scenario, seed: int) -> Case:
    study = implant.make_study(cohort(implant.COHORTS[seed % 4]), scenario, seed)
    return AnnData(study.counts.rename(index=str), obs=study.obs.rename(index=str)), {
        "covariates": ["batch"]
    } if scenario.confounded else {}


def permuted(name: str, subject: list[str], seed: int) -> Case:
    """Groups are drawn for the outermost units."""
    study, rng = load(name), np.random.default_rng(seed)
    units = pd.factorize(study.obs[subject[0]])[0]
    obs = study.obs[subject].assign(group=LEVELS[rng.permutation(units.max() + 1)[units] % 2])
    return AnnData(study.X, obs=obs), {"subject": subject}


def swapped_pairs(seed: int) -> Case:
    study, rng = load("hmp_plaque"), np.random.default_rng(seed)
    subjects, sites = (pd.factorize(study.obs[name])[0] for name in ("subject", "subsite"))
    obs = study.obs[["subject"]].assign(group=LEVELS[sites ^ rng.integers(2, size=subjects.max() + 1)[subjects]])
    return AnnData(study.X, obs=obs), {"subject": "subject"}


def number_with_depth(seed: int) -> Case:
    """Depth falls tenfold along a number that changes nothing else."""
    study, rng = implanted(implant.Scenario(20, 0), seed)[0], np.random.default_rng(seed)
    number = rng.random(study.n_obs)
    return AnnData(rng.binomial(study.X, 0.1 ** number[:, None]), obs=study.obs.assign(group=number)), {
        "reference": None
    }


def main_effects(seed: int) -> Case:
    return real_trial(("dietswap", "mars_ibs")[seed % 2], seed, null=True), {
        "subject": "subject",
        "interaction": "visit",
    }


def wider_small_group(seed: int) -> Case:
    """In 10 samples of 50, every feature gets log-normal noise. The reads are drawn anew in all."""
    source, rng = cohort(implant.COHORTS[seed % 4]).to_numpy(), np.random.default_rng(seed)
    counts, case = source[rng.choice(len(source), 50, replace=False)], np.arange(50) < 10
    shares = counts * rng.lognormal(0, case[:, None] * 1.0, counts.shape)
    reads = rng.multinomial(counts.sum(axis=1), shares / shares.sum(axis=1, keepdims=True))
    return AnnData(reads, obs=pd.DataFrame({"group": LEVELS[case * 1]}).rename(index=str)), {}


NULLS: dict[str, Callable[[int], Case]] = {
    "Tenfold depth": partial(implanted, implant.Scenario(20, 0, depth_ratio=10)),
    "A confounder": partial(implanted, implant.Scenario(changed=0, confounded=True)),
    "Repeated samples": partial(permuted, "dietswap", ["subject"]),
    "Pairs": swapped_pairs,
    "Cages": partial(permuted, "tomkovich_mice", ["cage", "subject"]),
    "A number that follows depth": number_with_depth,
    "An interaction beside main effects": main_effects,
    "A smaller group that varies more": wider_small_group,
}


def plain_permanova(study: AnnData, seed: int = 0) -> float:
    """As it is usually run, on the Bray-Curtis distances of shares."""
    distances = beta_diversity("braycurtis", study.X / study.X.sum(axis=1, keepdims=True))
    return float(permanova(distances, study.obs["group"].to_numpy(), permutations=999, seed=seed)["p-value"])


def community_run(make: Callable[[int], Case], seed: int) -> pd.Series:
    study, arguments = make(seed)
    study = study[study.X.sum(axis=1) > 0].copy()
    found = ours("community_test", study, rng=seed, **arguments)["pvalue"]
    if not pd.api.types.is_numeric_dtype(study.obs["group"]) and "interaction" not in arguments:
        found["PERMANOVA"] = plain_permanova(study, seed)
    return found <= 0.05


def omnibus_run(seed: int) -> pd.Series:
    """Ten random groups of 15."""
    source = load("baxter_otu")
    study = AnnData(source.X[np.random.default_rng(seed).choice(source.n_obs, 150, replace=False)])
    study.obs["group"] = np.repeat(["control", *"abcdefghi"], 15)
    return ours("community_test", study, rng=seed)["pvalue"] <= 0.05  # that of the omnibus test


def shares_of(run: Callable[[int], pd.Series], seeds: Sequence[int]) -> pd.Series:
    with Pool(initializer=threadpool_limits, initargs=(1,)) as pool:
        return 100 * pd.DataFrame(pool.map(run, seeds, chunksize=5)).astype(float).mean()


def power(first: int) -> None:
    real = {
        name: shares_of(partial(community_run, partial(subsample, name)), range(first, first + 100))
        for name in PER_GROUP
    }
    table = pd.DataFrame(real).T
    table.loc["The ten real studies"] = table.mean()
    for name, scenario in ("10% changed", implant.Scenario(20, 0.1)), ("2% changed", implant.Scenario(40, 0.02)):
        table.loc[name] = shares_of(partial(community_run, partial(implanted, scenario)), range(first, first + 400))
    table = table[["composition", "PERMANOVA"]]
    print("Power in percent", table.assign(ratio=table["composition"] / table["PERMANOVA"]).round(2), sep="\n")


def nulls(first: int) -> None:
    print("False shares in percent of 1,000 runs; the standard error at 5% is 0.7")
    runs = {name: partial(community_run, make) for name, make in NULLS.items()}
    for name, run in (runs | {"The omnibus test of ten levels": omnibus_run}).items():
        print(name, shares_of(run, range(first, first + 1000)).round(1).to_dict(), flush=True)


@cache
def coexpressed() -> pd.Series:
    """Each gene's module, of 40 that are cut from a clustering of their correlations."""
    study = load("zhang_rnaseq")
    logs = np.log((study.X + 0.5) / study.X.sum(axis=1, keepdims=True))
    return pd.Series(fcluster(linkage(stats.zscore(logs).T, "ward"), 40, "maxclust"), study.var_names)


def set_run(seed: int) -> pd.Series:
    """Beside two tests that take genes for independent: of the genes' ranked statistics, and of those with p < 0.05."""
    study, modules = load("zhang_rnaseq").copy(), coexpressed()
    study.obs["group"] = LEVELS[np.random.default_rng(seed).permutation(study.obs["mycn"])]
    study.var["module"] = modules
    genes = ours("sign_test", study).dropna(subset="pvalue")
    z, listed = genes["statistic"], genes["pvalue"] < 0.05
    members = [modules[genes.index] == module for module in modules.unique()]
    found = {
        "set_test": ours("set_test", study, sets="module")["pvalue"].dropna().to_numpy(),
        "preranked": np.array([stats.mannwhitneyu(z[own], z[~own]).pvalue for own in members]),
        "hypergeometric": np.array(
            [stats.hypergeom.sf(listed[own].sum() - 1, len(z), listed.sum(), own.sum()) for own in members]
        ),
    }
    return pd.Series(
        {f"{name}, sets with p < 0.05": np.mean(own < 0.05) for name, own in found.items()}
        | {f"{name}, runs with a hit": stats.false_discovery_control(own).min() < 0.05 for name, own in found.items()}
    )


def one_way_run(seed: int) -> pd.Series:
    """A third of the features rise, so the others' shares all fall. Five sets divide those others."""
    drawn = implant.make_study(cohort(implant.COHORTS[seed % 5]), implant.SCENARIOS["one_way"], seed)
    study = AnnData(drawn.counts.rename(index=str), obs=drawn.obs.rename(index=str))
    study.var["set"] = np.where(drawn.truth == 0, np.arange(study.n_vars) % 5, "changed")
    found = {}
    for frame in "stable", "total":
        table = ours("set_test", study, sets="set", frame=frame)
        found[f"{frame} frame, unchanged sets with p < 0.05"] = (table["pvalue"].drop("changed") < 0.05).mean()
        found[f"{frame} frame, the changed set is a hit"] = table["significant"]["changed"]
    return pd.Series(found)


@cache
def with_taxonomy(name: str) -> AnnData:
    study = load(name).copy()
    folder = Path(os.environ["SCSIGN_TEST_DATA"]) / "data" / name
    study.var = pd.read_csv(next(folder.glob("var.csv*")), index_col=0, converters={0: str}).loc[study.var_names]
    return study


def clade_run(seed: int) -> pd.Series:
    """Two random halves of a study, of which one has a quarter of the depth."""
    source, rng = with_taxonomy(("baxter_otu", "scher_arthritis")[seed % 2]), np.random.default_rng(seed)
    rows, case = rng.choice(source.n_obs, 60, replace=False), np.arange(60) % 2
    obs = pd.DataFrame({"group": LEVELS[case]}).rename(index=str)
    study = AnnData(rng.binomial(source.X[rows], 0.25 ** case[:, None]), obs=obs, var=source.var)
    return ours("clade_test", study).groupby("rank")["significant"].any()


def sets(first: int) -> None:
    for title, run in ("Co-expressed", set_run), ("One-way change", one_way_run), ("Runs with a hit", clade_run):
        print(f"{title}, in percent of 400 runs", shares_of(run, range(first, first + 400)).round(1), sep="\n")


def times(first: int) -> None:
    warnings.simplefilter("ignore")
    rng, baxter = np.random.default_rng(first), with_taxonomy("baxter_otu")
    baxter.obs["group"] = baxter.obs["diagnosis"]
    rows = rng.integers(baxter.n_obs, size=2000)
    obs = pd.DataFrame({"group": LEVELS[np.arange(2000) % 2]}).rename(index=str)
    large = AnnData(rng.poisson(baxter.X[rows] * rng.lognormal(0, 0.3, (2000, 1))), obs=obs, var=baxter.var)
    two = baxter[baxter.obs["group"] != "adenoma"].copy()
    tables = {"baxter_otu": baxter, "baxter_otu, two groups": two, "2,000 samples": large}
    tables |= {name: with_taxonomy(name) for name in ("scher_arthritis", "obesity_cohorts")}
    tables = {name: own[own.obs["group"].notna() & (own.X.sum(axis=1) > 0)].copy() for name, own in tables.items()}

    def timed(function: str, study: AnnData, **arguments: Any) -> float:
        arguments |= {"subject": [], "reference": study.obs["group"].iloc[0]}
        return best_time(partial(getattr(ss.tl, function), study, "group", **arguments), 7)

    def compare(name: str, function: str, own: float, peer: str, theirs: float) -> None:
        print(f"{name}: {function} {own:.3f} s, {peer} {theirs:.3f} s, ratio {own / theirs:.2f}", flush=True)

    for name, study in tables.items():
        theirs = best_time(partial(plain_permanova, study), 7)
        compare(name, "community_test", timed("community_test", study), "scikit-bio", theirs)
        compare(name, "clade_test", timed("clade_test", study), "sign_test", timed("sign_test", study))
    parts = [baxter, *(baxter[baxter.obs["group"] != level].copy() for level in baxter.obs["group"].unique())]
    theirs = sum(best_time(partial(plain_permanova, part), 7) for part in parts)
    compare("baxter_otu", "community_test", timed("community_test", baxter), "scikit-bio with each pair", theirs)
    for name, column in ("yeast_snf2", "group"), ("zhang_rnaseq", "mycn"), ("zeller_otu", "diagnosis"):
        study = load(name).copy()
        study.obs["group"] = study.obs[column].astype(str)
        names = study.var_names.to_numpy()
        drawn = {f"set {index}": list(rng.choice(names, rng.integers(10, 100), replace=False)) for index in range(5000)}
        compare(name, "5,000 sets", timed("set_test", study, sets=drawn), "sign_test", timed("sign_test", study))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (power, nulls, sets, times)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--first-seed", type=int, default=1000)
    options = parser.parse_args()
    for part in options.parts:
        parts[part](options.first_seed)
