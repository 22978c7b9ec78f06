"""Running methods over simulated studies, and reporting their false discoveries and power."""

import argparse
import os
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from itertools import product
from multiprocessing import Pool
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from anndata import AnnData
from methods import METHODS
from threadpoolctl import threadpool_limits

RESULTS = Path(__file__).parent / "results"
Simulator = Callable[[str, int], tuple[AnnData, dict[str, Any]]]
"""From a source's name and a seed to a study with `var["truth"]`, and the arguments that test it."""


@cache
def load(name: str) -> AnnData:
    folder = Path(os.environ["SCSIGN_TEST_DATA"]) / "data" / name
    counts, obs = (
        pd.read_csv(folder / file, index_col=0, converters={0: str}) for file in ("counts.csv.gz", "obs.csv")
    )
    return AnnData(counts.to_numpy(copy=True), obs=obs.loc[counts.index], var=pd.DataFrame(index=counts.columns))


def run(
    name: str, scenarios: Mapping[str, Simulator], sources: Sequence[str], methods: Sequence[str], seeds: int
) -> None:
    """Measure what the command line asks for, then report all that `results/` holds for this benchmark."""
    parser = argparse.ArgumentParser(description=f"Writes results/{name}.csv and results/{name}.png.")
    parser.add_argument("--methods", nargs="*", default=methods, choices=METHODS, metavar="METHOD")
    parser.add_argument("--scenarios", nargs="+", default=list(scenarios), choices=scenarios, metavar="SCENARIO")
    parser.add_argument("--seeds", type=int, default=seeds)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--processes", type=int)
    options = parser.parse_args()

    RESULTS.mkdir(exist_ok=True)
    path = RESULTS / f"{name}.csv"
    cases = list(product(options.scenarios, sources, range(options.first_seed, options.first_seed + options.seeds)))
    with Pool(options.processes, initializer=threadpool_limits, initargs=(1,)) as pool:
        rows = pool.starmap(partial(_measure, scenarios, options.methods), cases, chunksize=4)
    runs = pd.DataFrame([row for case in rows for row in case])
    if path.exists():
        earlier = pd.read_csv(path, keep_default_na=False, na_values=[""])
        stale = earlier["method"].isin(options.methods) & earlier["scenario"].isin(options.scenarios)
        runs = pd.concat([earlier[~stale], runs])
    runs.to_csv(path, index=False)
    report(runs, list(scenarios), path.with_suffix(".png"))


def _measure(
    scenarios: Mapping[str, Simulator], methods: Sequence[str], scenario: str, source: str, seed: int
) -> list[dict[str, Any]]:
    study, arguments = scenarios[scenario](source, seed)
    features = study.var.assign(common=(study.X > 0).mean(axis=0) >= 0.5)
    rows = []
    for method in methods:
        try:
            table = METHODS[method](study.copy(), **arguments)
        except ValueError as refusal:
            print(f"{method} refused {scenario}, {source}, seed {seed}: {refusal}")
            continue
        table = table.reindex(study.var_names) if table.index.is_unique else table
        known = features.loc[table.index]
        changed, common = (known["truth"] != 0) & table.get("differs", True), known["common"]
        hits = table["significant"].eq(True)
        unchanged = table[~changed & common & table["pvalue"].notna()]
        rows.append(
            {
                "method": method,
                "scenario": scenario,
                "source": source,
                "seed": seed,
                "false_share": (hits & ~changed).sum() / max(hits.sum(), 1),
                "power": hits[changed].mean(),
                "coverage": _coverage(unchanged),
                **_recovery(table[changed & common], study.var.get("true_log2fc")),
            }
        )
    return rows


def _coverage(unchanged: pd.DataFrame) -> float:
    bounds = unchanged.reindex(columns=["ci_low", "ci_high"]).dropna()
    return (bounds.prod(axis=1) <= 0).mean()


def _recovery(table: pd.DataFrame, truth: pd.Series | None) -> dict[str, float]:
    """Sums over the changed features, so that runs can be pooled."""
    if truth is None or "log2fc" not in table:
        return {}
    table = table.assign(truth=truth[table.index].to_numpy()).dropna(subset="log2fc")
    covered = table["truth"].between(table["log2fc_low"], table["log2fc_high"])
    return {"n_changes": len(table), "recovered": (table["log2fc"] / table["truth"]).sum(), "covered": covered.sum()}


def report(runs: pd.DataFrame, scenarios: list[str], figure: Path) -> None:
    """Print Markdown tables. A false share in bold is more than two standard errors above 5%."""
    groups = runs.groupby(["scenario", "method"])
    means, errors = groups[["false_share", "power", "coverage"]].mean() * 100, groups["false_share"].sem() * 100
    methods = [method for method in METHODS if method in set(runs["method"])]
    scenarios = [scenario for scenario in scenarios if scenario in set(runs["scenario"])]

    def cell(scenario: str, method: str) -> str:
        if (scenario, method) not in means.index:
            return ""
        false_share, power, _ = means.loc[scenario, method]
        text = f"**{false_share:.1f}**" if false_share > 5 + 2 * errors[scenario, method] else f"{false_share:.1f}"
        return text if np.isnan(power) else f"{text} / {power:.1f}"

    table = pd.DataFrame([[cell(scenario, method) for method in methods] for scenario in scenarios], scenarios, methods)
    table = table.T if len(methods) > len(scenarios) else table
    print("False share / power, in percent\n\n| |", " | ".join(table), "|\n|" + "---|" * (table.shape[1] + 1))
    for name, cells in table.iterrows():
        print("|", name, "|", " | ".join(cells), "|")
    coverage = means["coverage"].dropna().groupby("method").agg(["min", "max"]).round(1)
    print(f"\nRuns a cell: {groups.size().groupby('method').min().to_dict()}")
    print(f"Standard errors of the false share: {errors.groupby('method').max().round(1).to_dict()} at most")
    print(f"\nCoverage of the null by 95% intervals, unchanged common features, over scenarios:\n{coverage}")
    if "n_changes" in runs:
        sums = groups[["n_changes", "recovered", "covered"]].sum().query("n_changes > 0")
        shares = sums[["recovered", "covered"]].div(sums["n_changes"], axis=0).groupby("method").agg(["min", "max"])
        print(f"\nlog2fc over the truth, and its coverage, changed common features, over scenarios:\n{shares.round(3)}")
    _plot(means.dropna(subset="power"), methods, figure)


def _plot(means: pd.DataFrame, methods: list[str], path: Path) -> None:
    methods = [method for method in methods if method in means.index.get_level_values("method")]
    if not methods:
        return
    columns = min(5, len(methods))
    rows = -(-len(methods) // columns)
    figure, axes = plt.subplots(
        rows,
        columns,
        figsize=(2.4 * columns, 2.4 * rows),
        sharex=True,
        sharey=True,
        squeeze=False,
        layout="constrained",
    )
    for ax, method in zip(axes.flat, methods, strict=False):
        points = means.xs(method, level="method")
        ax.axvline(5, color="0.6", linewidth=1)
        ax.scatter(points["false_share"], points["power"], s=18, color="#0072B2", alpha=0.8, linewidths=0)
        ax.set_xscale("symlog", linthresh=5, linscale=0.7)
        ax.set(xlim=(-0.3, 100), ylim=(-3, 103))
        ax.set_xticks([0, 5, 10, 25, 50, 100], ["0", "5", "10", "25", "50", "100"])
        ax.set_title(method, fontsize=10)
    for ax in axes.flat[len(methods) :]:
        ax.set_axis_off()
    figure.supxlabel("False discovery rate (%); a point is a scenario")
    figure.supylabel("Sensitivity (%)")
    figure.savefig(path, dpi=110)
