"""The designs on real studies, and their time against a test of two groups."""

import warnings
from functools import partial
from itertools import product
from multiprocessing import Pool
from timeit import timeit
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from design_cases import LEVELS, implant
from harness import load
from methods import ours
from scipy import sparse, stats
from threadpoolctl import threadpool_limits

import scsign as ss

RUNS = 100
SUBJECTS = {"dietswap": "subject", "mars_ibs": "Subject"}


def real_trial(name: str, seed: int, *, null: bool) -> AnnData:
    """Two samples of each person, who is put into an arm at random. Some taxa fall at follow-up in one arm.

    In a `null` trial none does, but a third of them have a fivefold main effect of both arm and visit.
    """
    rng, source = np.random.default_rng(seed), load(name)
    people = [rows for rows in source.obs.groupby(SUBJECTS[name]).indices.values() if len(rows) > 1]
    rows = np.array([np.sort(rng.choice(people[index], 2, replace=False)) for index in rng.permutation(len(people))])
    subject, visit = np.divmod(np.arange(rows.size), 2)
    obs = pd.DataFrame({"subject": subject, "visit": visit, "group": LEVELS[subject % 2]})
    options = {"changed": 0, "main_effects": (subject % 2, visit)} if null else {"directions": (-1,)}
    return implant(source.X[rows.ravel()], obs, rng, effect=subject % 2 * visit, **options)


def changes_by_wilcoxon(study: AnnData) -> np.ndarray:
    """Flag the hits of Wilcoxon's test on each person's change in log share, with half a read added."""
    tested = (study.X > 0).mean(axis=0) >= 0.05
    logs = np.log((study.X + 0.5) / study.X.sum(axis=1, keepdims=True))[:, tested]
    changes, hits = logs[1::2] - logs[::2], np.zeros(study.n_vars, dtype=bool)
    hits[tested] = stats.false_discovery_control(stats.mannwhitneyu(changes[::2], changes[1::2]).pvalue) < 0.05
    return hits


def trial_run(name: str, seed: int, *, null: bool) -> dict[str, float]:
    study = real_trial(name, seed, null=null)
    changed, found = (study.var["truth"] != 0).to_numpy(), {}
    own = ours("sign_test", study, interaction="visit", subject="subject")["significant"].to_numpy()
    for method, hits in ("sign_test", own), ("Wilcoxon", changes_by_wilcoxon(study)):
        found |= {
            f"{method} false": (hits & ~changed).sum() / max(hits.sum(), 1),
            f"{method} power": (hits & changed).sum() / max(changed.sum(), 1),
        }
    return found


def any_hit(study: AnnData, subject: str | list[str], **arguments: Any) -> bool:
    """With no other columns, since the test would refuse to ignore the cages."""
    kept = AnnData(study.X, obs=study.obs[["group", "time", *np.ravel(subject)]], var=study.var)
    return ours("sign_test", kept, subject=subject, **arguments)["significant"].any()


def cage_run(seed: int) -> dict[str, bool]:
    """Whether arms that are drawn by cage give any hit."""
    study = load("tomkovich_mice").copy()
    cages = pd.factorize(study.obs["cage"])[0]
    study.obs["group"] = LEVELS[np.random.default_rng(seed).permutation(cages.max() + 1)[cages] % 2]
    return {
        f"{question}, subject={subject}": any_hit(study, subject, **arguments)
        for question, arguments in (("arms", {}), ("arms by time", {"interaction": "time"}))
        for subject in (["cage", "subject"], "subject")
    }


def report(name: str, groupby: str, **arguments: Any) -> None:
    study = load(name).copy()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ss.ScsignWarning)
        ss.tl.sign_test(study, groupby, **arguments)
    table = ss.get.results(study)
    print(f"\n{name}, {groupby}, {arguments}", *(f"Warning: {own.message}" for own in caught), sep="\n")
    for contrast, rows in table.groupby("contrast", sort=False):
        hits = rows[rows["significant"]].sort_values("qvalue")
        listed = [f"{hit.feature[-40:]} ({hit.log2fc:+.2f}, q = {hit.qvalue:.1g})" for hit in hits.head(6).itertuples()]
        print(f"{contrast}: {len(hits)} hits", *listed, sep="\n  ")
    if "omnibus_qvalue" in table:
        print("Omnibus:", table.query("omnibus_qvalue < 0.05")["feature"].nunique(), "hits")


def times(name: str) -> pd.Series:
    """The best of 6 runs, for each contrast, over that of two groups on the same samples."""
    study = load(name).copy()
    study = study[: study.n_obs // 12 * 12].copy()
    index = np.arange(study.n_obs)
    columns = {
        "arm": index // 12 % 2,
        "three": LEVELS[index % 3],
        "visit": index % 2,
        "visits": "v" + pd.Series(index % 4).astype(str),
    }
    columns |= {
        "arms": index // 2 % 3,
        "time": index % 4,
        "mouse": index // 2,
        "person": index // 4,
        "cage": index // 4,
    }
    study.obs = pd.DataFrame({**columns, "dose": np.random.default_rng(0).random(study.n_obs)}).set_axis(
        study.obs_names
    )
    study.X = sparse.csc_array(study.X)
    designs: dict[str, tuple[str, dict[str, Any]]] = {
        "two groups": ("arm", {}),
        "two visits": ("arm", {"interaction": "visit", "subject": "mouse"}),
        "four visits": ("arm", {"interaction": "visits", "subject": "person"}),
        "three arms, two visits": ("arms", {"interaction": "visit", "subject": "mouse", "reference": 0}),
        "slope": ("arm", {"interaction": "time", "subject": "person"}),
        "two factors": ("arm", {"interaction": "visit"}),
        "trend": ("three", {"trend": True, "groups": list(LEVELS[:3])}),
        "pairwise": ("three", {"pairwise": True}),
        "rest": ("three", {"reference": "rest"}),
        "curve": ("dose", {"curve": True}),
        "nested": ("arm", {"subject": ["cage", "mouse"]}),
        "nested, two visits": ("arm", {"interaction": "visit", "subject": ["cage", "mouse"]}),
        "presence": ("arm", {"sign": "presence"}),
    }
    found = dict.fromkeys(designs, np.inf)
    for _, (design, (groupby, arguments)) in product(range(6), designs.items()):
        seconds = timeit(partial(ss.tl.sign_test, study, groupby, **arguments), number=1)
        found[design] = min(found[design], seconds / len(study.uns["sign_test"]["groups"]))
    return pd.Series(found) / found["two groups"]


def main() -> None:
    warnings.simplefilter("ignore", ss.ScsignWarning)
    with Pool(initializer=threadpool_limits, initargs=(1,)) as pool:
        for name, null in product(SUBJECTS, (False, True)):
            runs = 100 * pd.DataFrame(pool.map(partial(trial_run, name, null=null), range(4 * RUNS)))
            print(
                f"\nA {'null ' * null}trial from {name}, in percent\n{runs.agg(['mean', 'sem']).round(1).to_string()}"
            )
        print(f"\ntomkovich_mice: runs of {RUNS} with a hit\n{pd.DataFrame(pool.map(cage_run, range(RUNS))).sum()}")
    report("baxter_genus", "diagnosis", trend=True, groups=["normal", "adenoma", "cancer"])
    infants = {"reference": "Breast milk", "interaction": "month", "subject": "subject"}
    report("he_infants", "diet", **infants, baseline=2)
    report("he_infants", "diet", **infants)
    report("barlow_keto", "arm", interaction="time", subject=["cage", "subject"])
    print(pd.DataFrame({name: times(name) for name in ("baxter_otu", "zhang_rnaseq", "zeller_otu")}).round(2))
