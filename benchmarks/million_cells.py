"""Pseudobulk of a million cells on disk, with memory capped at 2 GB, and on a cluster that loses a worker.

Run `python benchmarks/million_cells.py [CELLS] [csr|csc]` on Linux. The file takes 10 GB in TMPDIR, and is deleted.
As CSC, a million cells fit the cap only when backed, since each of `read_lazy`'s chunks then holds all the cells.
"""

import json
import resource
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pandas as pd
from scipy import sparse

import scsign as ss

GENES, DONORS, TYPES, CAP = 20_000, 100, 10, 2 * 10**9
PIECE = 5000
WAYS = ("backed", "view", "lazy", "cluster", "killed")


def write_cells(path: Path, n_cells: int, layout: str = "csr", n_genes: int = GENES) -> None:
    """Cells in random order, with 6% non-zeros. Their true sums, by plain NumPy, go to a file beside them."""
    rng = np.random.default_rng(0)
    donor, kind = rng.integers(DONORS, size=n_cells), rng.integers(TYPES, size=n_cells)
    labels = {"donor": pd.Categorical(donor), "type": pd.Categorical(kind)}
    obs = pd.DataFrame(labels, index=[f"cell{i}" for i in range(n_cells)])
    ad.AnnData(obs=obs, var=pd.DataFrame(index=[f"gene{i}" for i in range(n_genes)])).write_h5ad(path)
    expected = np.zeros((DONORS * TYPES, n_genes), dtype=np.int64)
    rates = rng.permutation(np.geomspace(0.6, 3e-5, n_genes)).astype(np.float32)
    step = PIECE if layout == "csr" else max(1, PIECE * n_genes // n_cells)
    with h5py.File(path, "a") as file:
        for start in range(0, n_cells if layout == "csr" else n_genes, step):
            own = slice(start, start + step)
            rows, columns = (own, slice(0, None)) if layout == "csr" else (slice(0, None), own)
            sums = (donor * TYPES + kind)[rows]
            seen = rng.random((len(sums), len(rates[columns])), dtype=np.float32) < rates[columns]
            cells, genes = np.divmod(np.flatnonzero(seen), seen.shape[1])
            counts = rng.geometric(0.5, len(cells))
            np.add.at(expected, (sums[cells], genes + columns.start), counts)
            piece = sparse.coo_matrix((counts.astype(np.float32), (cells, genes)), seen.shape).asformat(layout)
            if start:
                ad.io.sparse_dataset(file["X"]).append(piece)
            else:
                ad.io.write_elem(file, "X", piece, dataset_kwargs={"indptr_dtype": np.int64, "chunks": (2**16,)})
    np.save(path.with_suffix(".npy"), expected)


def measured(path: Path, way: str, cap: int = CAP) -> dict[str, float]:
    """Sum in a child process. It and its workers may each allocate `cap` bytes, by the kernel's count."""
    command = [sys.executable, __file__, "--child", str(path), way]
    output = subprocess.check_output(command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (cap, cap)))
    return json.loads(output.splitlines()[-1])


def child(path: Path, way: str) -> dict[str, float]:
    if way not in ("cluster", "killed"):
        return summed(path, way)
    from distributed import Client, LocalCluster

    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**settings, memory_limit=CAP) as cluster, Client(cluster) as client:
        killer = threading.Thread(target=kill_halfway, args=(cluster, path), daemon=True)
        if way == "killed":
            killer.start()
        figures = summed(path, way)
        if killer.is_alive():
            raise RuntimeError("The sums were done before a worker was killed.")
        return figures | {"worker_peak_mb": max(client.run(peak_mb).values())}


def kill_halfway(cluster: object, path: Path) -> None:
    """SIGKILL the worker that holds the most, once half of the file has been read."""
    import psutil

    workers = [psutil.Process(nanny.pid) for nanny in cluster.workers.values()]
    while sum(worker.io_counters().read_chars for worker in workers) < path.stat().st_size / 2:
        time.sleep(0.1)
    max(workers, key=lambda worker: worker.memory_info().rss).kill()


def summed(path: Path, way: str) -> dict[str, float]:
    start = time.perf_counter()
    cells = ad.read_h5ad(path, backed="r") if way in ("backed", "view") else ad.experimental.read_lazy(path)
    if way == "view":
        cells = cells[cells.obs["donor"] != 0]
    bulk = ss.pp.pseudobulk(cells, "donor", cell_type="type", min_cells=1)
    figures = {"seconds": round(time.perf_counter() - start, 1), "peak_mb": peak_mb()}
    expected = np.load(path.with_suffix(".npy"), mmap_mode="r").reshape(DONORS, TYPES, -1)
    for kind in range(TYPES):
        np.testing.assert_array_equal(bulk[str(kind)].X, expected[int(way == "view") :, kind])
    return figures


def peak_mb() -> int:
    """The largest resident set so far. getrusage would count the parent's too."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 // 10**6


def main(n_cells: str = "1000000", layout: str = "csr") -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "cells.h5ad"
        write_cells(path, int(n_cells), layout)
        with h5py.File(path) as file:
            print(f"{n_cells} cells by {GENES} genes, {len(file['X/data']) / int(n_cells):.0f} non-zeros a cell")
        for way in WAYS:
            print(way, measured(path, way), flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        print(json.dumps(child(Path(sys.argv[2]), sys.argv[3])))
    else:
        main(*sys.argv[1:])
