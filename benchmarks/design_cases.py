"""Studies of each design, built from real samples with known effects."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from harness import load

import scsign as ss

Case = tuple[AnnData, dict[str, Any]]
LEVELS = np.array(["control", "case", "case2", "case3"])


def groups(cohort: str, seed: int, **options: Any) -> Case:
    study = ss.sim.implant(load(cohort), rng=seed, **options)
    return study, {"covariates": ["batch"] if "batch" in study.obs else []}


def continuous(cohort: str, seed: int, *, skewed: bool = False, **options: Any) -> Case:
    study, arguments = groups(cohort, seed, n_per_group=[1] * 80, fold=10, **options)
    if skewed:
        study.obs["dose"] = np.exp(6 * study.obs["dose"])
    return study, {**arguments, "groupby": "dose"}


def proportions(cohort: str, seed: int, **options: Any) -> Case:
    study, arguments = groups(cohort, seed, **options)
    study.X = study.X / np.maximum(study.X.sum(axis=1, keepdims=True), 1)
    return study, arguments


def repeated(cohort: str, seed: int, *, visits: list[list[int]], depth_ratio: float = 1, changed: float = 0.1) -> Case:
    """Each subject is one real sample, and each visit mixes it half and half with another. `visits` lists levels."""
    rng = np.random.default_rng(seed)
    source = load(cohort)
    counts = source.X
    subjects = np.repeat(np.arange(len(visits)), [len(levels) for levels in visits])
    codes = np.concatenate(visits)
    own, other = counts[rng.permutation(len(counts))[subjects]], counts[rng.integers(len(counts), size=len(codes))]
    mixed = rng.binomial(own, 0.5) + rng.binomial(other, 0.5)
    common = np.flatnonzero((mixed > 0).mean(axis=0) >= 0.2)
    truth = np.zeros(counts.shape[1], dtype=int)
    chosen = rng.choice(common, round(changed * len(common)), replace=False)
    truth[chosen] = rng.choice([-1, 1], len(chosen))
    dose = codes / codes.max()
    keep = 5.0 ** (np.outer(dose, truth) - np.maximum(truth, 0)) / depth_ratio ** dose[:, None]
    study = AnnData(rng.binomial(mixed, keep), var=source.var.assign(truth=truth))
    study.obs["group"] = LEVELS[codes]
    study.obs["subject"] = subjects
    return study, {"subject": "subject"}


def asked(case: Any, cohort: str, seed: int, *, arguments: dict[str, Any], **options: Any) -> Case:
    study, own = case(cohort, seed, **options)
    return study, own | arguments


def implant(
    counts: np.ndarray,
    obs: pd.DataFrame,
    rng: np.random.Generator,
    *,
    effect: Any,
    changed: float = 0.1,
    main_effects: tuple[Any, ...] = (),
    depth: Any = 1,
    directions: tuple[int, ...] = (-1, 1),
) -> AnnData:
    """Change a share of the common features fivefold along `effect`, and a third of all along each main effect."""
    common = np.flatnonzero((counts > 0).mean(axis=0) >= 0.2)
    truth = np.zeros(counts.shape[1], dtype=int)
    chosen = rng.choice(common, round(changed * len(common)), replace=False)
    truth[chosen] = rng.choice(directions, len(chosen))
    logs, third = np.outer(effect, truth).astype(float), rng.random(len(truth)) < 1 / 3
    for column in main_effects:
        logs += np.outer(column, third * rng.choice([-1, 1], len(truth)))
    keep = 5.0 ** (logs - logs.max(axis=0)) * np.reshape(np.asarray(depth), (-1, 1))
    var = pd.DataFrame({"truth": truth}).rename(index=str)
    return AnnData(rng.binomial(counts, keep), obs=obs.reset_index(drop=True).rename(index=str), var=var)


def mixed(cohort: str, rng: np.random.Generator, *sharing: Any) -> np.ndarray:
    """Each sample is equal parts of real ones: one for each of the codes, which other samples share, and its own."""
    counts = load(cohort).X
    parts = [counts[rng.permutation(len(counts))[np.asarray(codes) % len(counts)]] for codes in sharing]
    n_samples = len(sharing[0])
    parts.append(counts[rng.choice(len(counts), n_samples, replace=n_samples > len(counts))])
    return sum(rng.binomial(part, 1 / len(parts)) for part in parts)


def trial(
    cohort: str,
    seed: int,
    *,
    arms: tuple[int, int] = (20, 20),
    n_visits: int = 2,
    missing: float = 0,
    numeric: bool = False,
    independent: bool = False,
    mains: str = "",
    depth_ratio: float = 1,
    erratic: bool = False,
    **options: Any,
) -> Case:
    """Cases change over the visits, and are the more shallow the later. `mains` may hold "arm" and "visit".

    If `erratic`, each of their later counts is also changed by a factor of its own, from 1/5 to 5.
    """
    rng = np.random.default_rng(seed)
    obs = pd.DataFrame(
        [(own, visit) for own in range(sum(arms)) for visit in range(n_visits)], columns=["subject", "visit"]
    )
    obs = obs[rng.random(len(obs)) >= missing]
    arm, time = (obs["subject"] >= arms[0]).to_numpy(dtype=int), obs["visit"].to_numpy() / (n_visits - 1)
    real = load(cohort).X
    counts = real[rng.permutation(len(real))[: len(obs)]] if independent else mixed(cohort, rng, obs["subject"])
    if erratic:
        counts = rng.binomial(counts, 5.0 ** ((arm * (time > 0))[:, None] * rng.uniform(-1, 1, counts.shape) - 1))
    main_effects = tuple(column for name, column in (("arm", arm), ("visit", time > 0)) if name in mains)
    obs = obs.assign(group=LEVELS[arm], visit=time if numeric else "v" + obs["visit"].astype(str))
    study = implant(
        counts, obs, rng, effect=arm * time, main_effects=main_effects, depth=depth_ratio ** -(arm * time), **options
    )
    study.var["true_log2fc"] = study.var["truth"] * np.log2(5)
    return study, {"interaction": "visit", "subject": None if independent else "subject"}


def levels(cohort: str, seed: int, *, effect: list[float], depth: list[float] | None = None, **options: Any) -> Case:
    """Three levels of 25 samples. Pairs of levels with an equal `effect` hold no change."""
    rng, real, codes = np.random.default_rng(seed), load(cohort).X, np.repeat(np.arange(3), 25)
    counts, obs = real[rng.permutation(len(real))[:75]], pd.DataFrame({"group": LEVELS[codes]})
    study = implant(counts, obs, rng, effect=np.take(effect, codes), depth=np.take(depth or [1] * 3, codes), **options)
    study.uns["effect"] = dict(zip(LEVELS, effect, strict=False))
    return study, {"reference": None}


def hump(cohort: str, seed: int, *, depth_ratio: float = 1, **options: Any) -> Case:
    """Features, and depth, peak or dip in the middle of a number."""
    rng, real = np.random.default_rng(seed), load(cohort).X
    dose = rng.random(80)
    height = np.sin(np.pi * dose) ** 2
    counts, obs = real[rng.permutation(len(real))[:80]], pd.DataFrame({"dose": dose})
    study = implant(counts, obs, rng, effect=1.5 * height, depth=depth_ratio**-height, **options)
    return study, {"groupby": "dose", "curve": True}


def cages(cohort: str, seed: int, *, by: str, depth_ratio: float = 1, **options: Any) -> Case:
    """20 cages of 1 to 4 mice at two visits. Cage mates share a level and a change. The group varies `by`."""
    rng = np.random.default_rng(seed)
    rows = [(cage, mouse, visit) for cage in range(20) for mouse in range(rng.integers(1, 5)) for visit in (0, 1)]
    obs = pd.DataFrame(rows, columns=["cage", "mouse", "visit"])
    cage, mouse, visit = obs.to_numpy().T
    counts = mixed(cohort, rng, 2 * cage + visit, pd.factorize(4 * cage + mouse)[0])
    group = {
        "cage": cage % 2,
        "mouse": (cage + mouse) % 2,
        "visit": visit,
        "change": cage % 2,
        "change within": (cage + mouse) % 2,
    }[by]
    effect = group * visit if "change" in by else group
    study = implant(
        counts,
        obs.assign(group=LEVELS[group]),
        rng,
        effect=effect,
        depth=depth_ratio ** -effect.astype(float),
        **options,
    )
    return study, {"subject": ["cage", "mouse"]} | ({"interaction": "visit"} if "change" in by else {})
