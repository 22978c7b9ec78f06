"""Studies without any effect that tempt a test: unequal spread, a floor in one group, and real communities permuted."""

from collections.abc import Callable
from functools import partial
from multiprocessing import Pool
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from harness import load
from methods import ours
from threadpoolctl import threadpool_limits

RUNS = 300
Case = tuple[np.ndarray, np.ndarray, dict[str, Any]]
"""The table, the tested column and further arguments."""


def erratic(rng: np.random.Generator, sizes: tuple[int, int], ratio: float, share: float = 1) -> Case:
    """In a `share` of 1,000 features, the logs of the small group vary `ratio` times more."""
    group = np.repeat([1, 0], sizes)
    spread = 0.25 * ratio ** np.outer(group, np.arange(1000) < 1000 * share)
    return rng.poisson(500 * np.exp(spread * rng.normal(size=spread.shape))), group, {}


def fanning(rng: np.random.Generator) -> Case:
    exposure = rng.lognormal(0, 1, 60)
    return 100 * np.exp(0.2 * (1 + exposure[:, None]) * rng.normal(size=(60, 1000))), exposure, {"frame": "none"}


def floored(rng: np.random.Generator) -> Case:
    counts, group = rng.permutation(load("baxter_otu").X)[:80], np.arange(80) % 2
    return counts * ((counts > 2) | (group == 0)[:, None]), group, {}


def permuted(rng: np.random.Generator, name: str, column: str) -> Case:
    return load(name).X, rng.permutation(load(name).obs[column].to_numpy()), {}


SCENARIOS: dict[str, Callable[[np.random.Generator], Case]] = {
    "8 v 24, twice the spread": partial(erratic, sizes=(8, 24), ratio=2),
    "10 v 100, three times the spread": partial(erratic, sizes=(10, 100), ratio=3),
    "8 v 24, three times the spread in 30% of features": partial(erratic, sizes=(8, 24), ratio=3, share=0.3),
    "Spread that grows along a skewed number": fanning,
    "`baxter_otu`, counts under 3 removed in one group": floored,
    "`ravel_bv`, pH permuted": partial(permuted, name="ravel_bv", column="pH"),
    "`ravel_bv`, groups permuted": partial(permuted, name="ravel_bv", column="group"),
    "`thiruppathy_skin`, groups permuted": partial(permuted, name="thiruppathy_skin", column="group"),
}


def any_hit(scenario: str, method: str, seed: int) -> bool:
    values, exposure, arguments = SCENARIOS[scenario](np.random.default_rng(seed))
    study = AnnData(values, obs=pd.DataFrame({"x": exposure}).rename(index=str))
    return ours(method, study, "x", **arguments)["significant"].any()


if __name__ == "__main__":
    methods = "sign_test", "moderated_test"
    print(f"Runs with a hit, in percent of {RUNS}\n\n| |", " | ".join(methods), "|\n|---|---|---|")
    with Pool(initializer=threadpool_limits, initargs=(1,)) as pool:
        for scenario in SCENARIOS:
            shares = [np.mean(pool.map(partial(any_hit, scenario, method), range(RUNS))) for method in methods]
            print("|", scenario, "|", " | ".join(f"{100 * share:.1f}" for share in shares), "|", flush=True)
