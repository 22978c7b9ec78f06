"""The screen of 499 taxa by 462 metabolites: its false hits, its agreement with single calls, and its time."""

import argparse
import os
import time
import warnings
from functools import cache, partial
from multiprocessing import Pool
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from harness import load
from mudata import MuData
from scipy.stats import false_discovery_control, rankdata
from threadpoolctl import threadpool_limits

import scsign as ss

_FOLLOWERS = 20


@cache
def metabolites() -> pd.DataFrame:
    path = Path(os.environ["SCSIGN_TEST_DATA"]) / "data" / "kim_adenoma" / "metabolites.csv.gz"
    return pd.read_csv(path, index_col=0).loc[load("kim_adenoma").obs_names]


def joined(taxa: AnnData, exposures: pd.DataFrame) -> MuData:
    return MuData({"taxa": AnnData(taxa.X, obs=taxa.obs[[]], var=taxa.var), "metabolites": AnnData(exposures)})


def screened(data: MuData, n_jobs: int | None = None) -> pd.DataFrame:
    ss.tl.screen(data, "metabolites", n_jobs=n_jobs)
    return ss.get.results(data, "screen", mod="taxa")


def looped(data: MuData, n_jobs: int | None = None) -> pd.DataFrame:
    """What a screen replaces."""
    tables = []
    for name in data["metabolites"].var_names:
        ss.tl.sign_test(data, f"metabolites:{name}", mod="taxa", n_jobs=n_jobs)
        tables.append(ss.get.results(data, mod="taxa"))
    table = pd.concat(tables, ignore_index=True)
    tested = table["pvalue"].dropna()
    return table.assign(significant=table.index.isin(tested.index[false_discovery_control(tested) < 0.05]))


def shuffled(seed: int, *, thinned: bool) -> MuData:
    """If `thinned`, samples keep 5% to all of their reads, and some metabolites follow that, closely or loosely."""
    rng, taxa = np.random.default_rng(seed), load("kim_adenoma").copy()
    exposures = pd.DataFrame(rng.permutation(metabolites()), metabolites().index, metabolites().columns)
    if thinned:
        keep = 0.05 ** rng.random(taxa.n_obs)
        taxa.X = rng.binomial(taxa.X, keep[:, None])
        followers = rng.choice(exposures.columns, _FOLLOWERS, replace=False)
        for name, noise in zip(followers, np.linspace(0, 2, _FOLLOWERS), strict=True):
            order = rankdata(np.log(keep) + rng.normal(0, noise, taxa.n_obs), "ordinal") - 1
            exposures[name] = np.sort(exposures[name])[order.astype(int)]
    return joined(taxa, exposures)


def has_a_hit(seed: int, *, thinned: bool) -> bool:
    return bool(screened(shuffled(seed, thinned=thinned), n_jobs=1)["significant"].any())


def timed(function: object, data: MuData, n_jobs: int | None = None) -> tuple[float, pd.DataFrame]:
    """The median of three runs."""
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        table = function(data, n_jobs)
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds)), table


def agreement(screen: pd.DataFrame, loop: pd.DataFrame) -> str:
    return (
        f"Statistics differ by at most {(screen['statistic'] - loop['statistic']).abs().max():.1g}. "
        f"Hits: {screen['significant'].sum()} and {loop['significant'].sum()}."
    )


def replication(method: object) -> tuple[int, int, int]:
    """The hits in each half of the samples, those that the other confirms at p < 0.05, and those that it reverses."""
    order, taxa = np.random.default_rng(0).permutation(len(metabolites())), load("kim_adenoma")
    halves = [method(joined(taxa[rows].copy(), metabolites().iloc[rows])) for rows in np.array_split(order, 2)]
    found = np.zeros(3, dtype=int)
    for one, other in (halves, halves[::-1]):
        same = (one["estimate"] * other["estimate"])[one["significant"] & other["pvalue"].notna()]
        found += len(same), ((same > 0) & (other["pvalue"][same.index] < 0.05)).sum(), (same < 0).sum()
    return tuple(found.tolist())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100, help="shuffled screens; 0 for none")
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")

    taxa = load("kim_adenoma")
    data = joined(taxa, metabolites())
    screened(joined(taxa, metabolites().iloc[:, :2]))  # compiles
    (seconds, screen), (loop_seconds, loop) = timed(screened, data), timed(looped, data)
    print(f"Screen: {seconds:.1f} s, or {timed(screened, data, 1)[0]:.1f} s on one thread. Loop: {loop_seconds:.1f} s.")
    print(agreement(screen, loop))
    print(f"Split halves (hits, confirmed, opposite): {replication(screened)}")
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    with Pool(initializer=threadpool_limits, initargs=(1,)) as pool:
        for thinned in (False, True):
            hits = sum(pool.map(partial(has_a_hit, thinned=thinned), seeds))
            print(f"Shuffled{' and thinned' * thinned}: {hits} of {len(seeds)} screens have a hit.", flush=True)


if __name__ == "__main__":
    main()
