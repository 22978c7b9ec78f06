"""How well fold changes come back when carriage differs, at two depths, and along a skewed exposure."""

from itertools import product

import numpy as np
import pandas as pd
from anndata import AnnData
from methods import ours

CHANGED, RUNS = 10, 100


def sequenced(amounts: np.ndarray, depth: float, rng: np.random.Generator, **obs: np.ndarray) -> AnnData:
    counts = rng.poisson(depth * amounts / amounts.sum(axis=1, keepdims=True))
    return AnnData(counts, obs=pd.DataFrame(obs).rename(index=str))


def carriage(seed: int, depth: float, spread: float = 0.0, per_group: int = 60) -> AnnData:
    """The first features are in 30% of cases and 60% of controls, with the same log-normal amounts: a log2fc of -1."""
    rng, case = np.random.default_rng(seed), np.arange(2 * per_group) % 2 == 1
    amounts, shape = rng.lognormal(0, 0.7, (len(case), 100)), (len(case), CHANGED)
    amounts[:, :CHANGED] = rng.lognormal(0, spread, shape) * (rng.random(shape) < np.where(case, 0.3, 0.6)[:, None])
    return sequenced(amounts, depth, rng, group=np.where(case, "case", "control"))


def along(seed: int, skew: float, slope: float) -> AnnData:
    """The first features follow a log-normal exposure with a log2fc of `slope` for each standard deviation."""
    rng = np.random.default_rng(seed)
    dose, amounts = rng.lognormal(0, skew, 100), rng.lognormal(0, 1, (100, 200))
    amounts[:, :CHANGED] *= 2 ** (slope * (dose / dose.std())[:, None])
    return sequenced(amounts, 10**5, rng, dose=dose / dose.std())


def recovery(tables: list[pd.DataFrame], truth: float) -> str:
    table = pd.concat([own[:CHANGED] for own in tables])
    covered = (table["log2fc_low"] <= truth) & (truth <= table["log2fc_high"])
    return f"{table['log2fc'].mean() / truth:.2f} of the truth, {covered.mean():.1%} covered"


if __name__ == "__main__":
    for method, spread, depth in product(("sign_test", "moderated_test", "ancombc", "ancom"), (0, 0.5, 1), (2e3, 2e6)):
        tables = [ours(method, carriage(seed, depth, spread), scale="counts") for seed in range(RUNS)]
        print(f"{method}, carriage, SD {spread}, {depth:,.0f} reads: {recovery(tables, -1)}")
    for skew, slope in product((0.05, 0.7), (0.7, -0.7)):
        tables = [ours("sign_test", along(seed, skew, slope), "dose") for seed in range(RUNS)]
        print(f"sign_test, a slope of {slope}, exposure's log SD {skew}: {recovery(tables, slope)}")
