"""Time and memory of the tests, side by side with their peers. Run it on an idle machine."""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

import scsign as ss

COVARIATES = ["age", "sex", "bmi"]


def synthetic(n: int, m: int, density: float = 0.25) -> AnnData:
    """Sparse, overdispersed counts whose features range from rare to ubiquitous, with unequal depths."""
    rng = np.random.default_rng(0)
    depth = rng.lognormal(0, 0.5, n).astype(np.float32)
    prevalence = rng.beta(0.5, 0.5 * (1 - density) / density, m).astype(np.float32)
    scale = -np.log1p(-0.999 * prevalence) * 3
    bands = []
    for rows in np.array_split(np.arange(n), max(1, n * m // 4_000_000)):
        cells = np.nonzero(rng.random((len(rows), m), dtype=np.float32) < prevalence)
        counts = 1 + rng.poisson(depth[rows][cells[0]] * scale[cells[1]] * rng.lognormal(0, 1.2, len(cells[0])))
        indices = tuple(axis.astype(np.int32) for axis in cells)
        bands.append(sparse.csr_matrix((counts.astype(np.float32), indices), shape=(len(rows), m)))
    obs = pd.DataFrame(
        {
            "group": pd.Categorical(rng.choice(["case", "control"], n)),
            "age": rng.normal(55, 10, n),
            "sex": rng.choice(["f", "m"], n),
            "bmi": rng.normal(26, 4, n),
        },
        index=[f"s{i}" for i in range(n)],
    )
    return AnnData(sparse.vstack(bands, format="csr"), obs=obs)


def poisson() -> AnnData:
    """5,000 by 2,000 counts whose log mean has SD 2 between features and 1.5 within."""
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.exp(rng.normal(0, 2, 2000) + rng.normal(0, 1.5, (5000, 2000))))
    return AnnData(sparse.csr_matrix(counts, dtype=np.float32), obs=synthetic(5000, 5).obs)


def zeller() -> AnnData:
    from harness import load

    adata = load("zeller_otu")
    adata.X = sparse.csr_matrix(adata.X, dtype=np.float32)
    obs = adata.obs
    group = pd.Categorical(obs["diagnosis"].replace("crc", "case"))
    adata.obs = obs.assign(group=group, sex=obs["gender"], bmi=obs["bmi"].fillna(obs["bmi"].median()))
    return adata


def sign_test(adata: AnnData, covariates: list[str]) -> None:
    ss.tl.sign_test(adata, "group", reference="control", covariates=covariates)


def moderated_test(adata: AnnData, covariates: list[str]) -> None:
    ss.tl.moderated_test(adata, "group", reference="control", covariates=covariates)


def scanpy_wilcoxon(adata: AnnData, covariates: list[str]) -> None:
    import scanpy as sc

    sc.settings.verbosity, sc.settings.n_jobs = 0, os.cpu_count()
    sc.tl.rank_genes_groups(adata, "group", reference="control", groups=["case"], method="wilcoxon", tie_correct=True)


def peer(name: str, adata: AnnData, covariates: list[str]) -> None:
    import methods

    dense = AnnData(adata.X.toarray().astype(int), obs=adata.obs)
    options = {"n_cpus": os.cpu_count()} if name == "pydeseq2" else {}
    getattr(methods, name)(dense, covariates, **options)


def best_time(work: Callable[[], Any], repeats: int = 5) -> float:
    """The best of a few runs, or a single run if that takes long."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < 20:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def status_mb(field: str) -> float:
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) / 1024


def extra_memory(work: Callable[[], Any]) -> float:
    """How far the resident memory peaks above its level before the call, in MB."""
    Path("/proc/self/clear_refs").write_text("5")
    before = status_mb("VmRSS")
    work()
    return status_mb("VmHWM") - before


def measure(path: Path, method: Callable[..., None], covariates: list[str]) -> tuple[float, float, float]:
    """Warm seconds, extra MB and the process's peak MB. A small table first takes care of imports and compiling."""
    import anndata
    from joblib.externals.loky import get_reusable_executor

    warnings.simplefilter("ignore")
    method(synthetic(100, 100, 0.5), covariates)
    work = partial(method, anndata.read_h5ad(path), covariates)
    start = time.perf_counter()
    memory = extra_memory(work)
    first, peak = time.perf_counter() - start, status_mb("VmHWM")
    seconds = first if first > 15 else best_time(work)
    get_reusable_executor().shutdown()  # PyDESeq2's idle workers would keep this process from ending
    return seconds, memory, peak


def isolated(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call in a new process, so that no measurement inherits another's memory."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def saved(adata: AnnData, folder: Path) -> Path:
    adata.write_h5ad(folder / "table.h5ad")
    return folder / "table.h5ad"


def against_peers(name: str, table: Callable[[], AnnData], folder: Path) -> None:
    print("| Table | Method | Covariates | Warm (s) | Against scanpy | Extra memory (MB) |\n" + "|---" * 6 + "|")
    path, baseline = saved(table(), folder), None
    for label, method, covariates in (
        ("scanpy Wilcoxon", scanpy_wilcoxon, []),
        ("sign_test", sign_test, []),
        ("sign_test", sign_test, COVARIATES),
        ("moderated_test", moderated_test, []),
        ("moderated_test", moderated_test, COVARIATES),
        ("scikit-bio ancombc", partial(peer, "skbio_ancombc"), COVARIATES),
        ("PyDESeq2", partial(peer, "pydeseq2"), COVARIATES),
    ):
        seconds, memory, _ = isolated(measure, path, method, covariates)
        baseline = baseline or seconds
        print(f"| {name} | {label} | {len(covariates)} | {seconds:.3g} | {seconds / baseline:.2f} | {memory:.0f} |")


def scaling(folder: Path) -> None:
    print(
        "| Table | Input (MB) | Covariates | Warm (s) | Extra memory (MB) | Peak of the process (MB) |\n"
        + "|---" * 6
        + "|"
    )
    for shape in ((5000, 2000), (50_000, 2000), (5000, 20_000), (100_000, 2000), (300, 500_000)):
        adata, name = synthetic(*shape), "{:,} × {:,}".format(*shape)
        size = (adata.X.data.nbytes + adata.X.indices.nbytes + adata.X.indptr.nbytes) / 2**20
        path = saved(adata, folder)
        for covariates in ([], COVARIATES):
            seconds, memory, peak = isolated(measure, path, sign_test, covariates)
            print(f"| {name} | {size:.0f} | {len(covariates)} | {seconds:.3g} | {memory:.0f} | {peak:.0f} |")


def capped(path: Path, cap_mb: int) -> tuple[float, float]:
    import anndata

    resource.setrlimit(resource.RLIMIT_DATA, (cap_mb * 2**20,) * 2)
    start = time.perf_counter()
    sign_test(anndata.read_h5ad(path, backed="r"), COVARIATES)
    return time.perf_counter() - start, status_mb("VmHWM")


def on_disk(folder: Path, cap_mb: int = 1024) -> None:
    import h5py
    from anndata.io import sparse_dataset, write_elem

    band, copies = synthetic(5000, 10_000, 0.5), 23
    obs = pd.concat([band.obs] * copies).set_axis([f"s{i}" for i in range(copies * band.n_obs)])
    path = saved(AnnData(obs=obs, var=band.var), folder)
    with h5py.File(path, "a") as file:
        write_elem(file, "X", band.X, dataset_kwargs={"indptr_dtype": np.int64})
        for _ in range(copies - 1):
            sparse_dataset(file["X"]).append(band.X)
    seconds, peak = isolated(capped, path, cap_mb)
    print(
        f"{len(obs):,} × {band.n_vars:,}, backed h5ad of {path.stat().st_size / 2**20:.0f} MB, 3 covariates, "
        f"under a cap of {cap_mb} MB: {seconds:.0f} s, peak {peak:.0f} MB"
    )


def start_up(folder: Path) -> None:
    def run(code: str, **variables: str) -> str:
        return subprocess.check_output([sys.executable, "-c", code], env=os.environ | variables, text=True)

    ours, theirs = (best_time(partial(run, f"import {name}")) for name in ("scsign", "anndata"))
    print(f"import scsign {ours:.2f} s, import anndata {theirs:.2f} s: {ours / theirs:.2f} times")
    call = (
        "import time, scsign as ss; a = ss.datasets.example(); test = ss.tl.sign_test; start = time.perf_counter(); "
        "test(a, 'group', reference='ctrl', covariates=%r); print(round(time.perf_counter() - start, 1), end='')"
    )
    for covariates in ([], ["age", "sex"]):
        first, second = (run(call % covariates, NUMBA_CACHE_DIR=str(folder / f"cache{len(covariates)}")) for _ in "12")
        print(f"First call, {len(covariates)} covariates: {first} s in a new install, {second} s in the next process")


def against_explicit_pairs(folder: Path) -> None:
    """The published conditional R-sign, against a GLM on all pairs, which is how the R package works."""
    import statsmodels.api as sm
    from harness import load

    adata = load("baxter_genus")
    adata = adata[adata.obs["diagnosis"] != "adenoma"].copy()
    ours = partial(
        ss.tl.sign_test, adata, "diagnosis", reference="normal", covariates=["gender", "fit"], published=True
    )
    ours()
    table, obs = ss.get.results(adata), adata.obs
    design = np.column_stack([obs["diagnosis"] == "cancer", adata.X.sum(axis=1), obs["gender"] == "m", obs["fit"]])
    ratios = adata.X[:, (table["status"] == "tested").to_numpy()] / obs[["sign_test_frame_level"]].to_numpy()
    first, second = np.triu_indices(adata.n_obs, 1)
    differences = design[second] - design[first]

    def theirs() -> list[float]:
        outcomes = (0.5 + 0.5 * np.sign(ratio[second] - ratio[first]) for ratio in ratios.T)
        return [sm.GLM(outcome, differences, family=sm.families.Binomial()).fit().params[0] for outcome in outcomes]

    gap = np.abs(theirs() - table["estimate"].dropna()).max()
    fast, slow = best_time(ours), best_time(theirs, 2)
    print(
        f"baxter_genus: {fast * 1000:.0f} ms against {slow:.2f} s, {slow / fast:.0f} times; estimates within {gap:.0e}"
    )
    print(f"One feature of 100,000 samples, 3 covariates: {isolated(one_long_feature):.0f} MB of extra memory")


def one_long_feature() -> float:
    def work(adata: AnnData) -> None:
        ss.tl.sign_test(adata, "group", covariates=COVARIATES, published=True, frame=["1"])

    tables = [synthetic(n, 2, 0.9) for n in (100, 100_000)]
    for adata in tables:
        adata.X = adata.X.toarray() + np.array([0, 1])
    work(tables[0])
    return extra_memory(partial(work, tables[1]))


PARTS: dict[str, Callable[[Path], None]] = {
    "pairs": against_explicit_pairs,
    "wide": partial(against_peers, "zeller_otu", zeller),
    "long": partial(against_peers, "5,000 × 2,000", poisson),
    "scaling": scaling,
    "disk": on_disk,
    "start": start_up,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    for part in parser.parse_args().parts:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](Path(scratch))
        print(flush=True)
