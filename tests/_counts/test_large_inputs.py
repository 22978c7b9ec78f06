"""Tables on disk, in Dask and on a cluster; interrupts and the progress bar."""

import io
import os
import signal
import sys
import threading
import time
import tracemalloc

import anndata as ad
import numpy as np
import pytest
from builders import assert_same, community, run, table_of
from scipy import sparse

import scsign as ss
from scsign._counts import blocks, matrices
from scsign._methods.sign.default import DefaultTest

OPTIONS = {"reference": "a", "groups": ["b"], "covariates": ["age"]}
STORAGES = {"dense": np.asarray, "csr": sparse.csr_matrix, "csc": sparse.csc_matrix}


@pytest.fixture(scope="module")
def original():
    rng = np.random.default_rng(0)
    adata = table_of(community(rng, 900, 1500, 5000), group=rng.choice(list("abc"), 900), age=rng.normal(size=900))
    return adata, run(adata.copy(), **OPTIONS)


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(matrices, "TILE_CELLS", 200_000)


def saved(adata, storage, path):
    adata = ad.AnnData(STORAGES[storage](adata.X), obs=adata.obs.copy(), var=adata.var.copy())
    getattr(adata, f"write_{path.suffix[1:]}")(path)
    return path


@pytest.mark.parametrize("storage", STORAGES)
def test_backed_h5ad(original, storage, tmp_path):
    adata = ad.read_h5ad(saved(original[0], storage, tmp_path / "x.h5ad"), backed="r")
    assert_same(run(adata, **OPTIONS), original[1], tolerance=0)


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.slow
def test_backed_zarr(original, storage, tmp_path):
    import zarr

    stored = zarr.open(saved(original[0], storage, tmp_path / "x.zarr"), mode="r")["X"]
    adata = ad.AnnData(stored if storage == "dense" else ad.io.sparse_dataset(stored), obs=original[0].obs.copy())
    assert_same(run(adata, **OPTIONS), original[1], tolerance=0)


@pytest.mark.parametrize("kind", ["h5ad", "zarr"])
@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.slow
def test_read_lazy(original, storage, kind, tmp_path):
    adata = ad.experimental.read_lazy(saved(original[0], storage, tmp_path / f"x.{kind}"))
    assert_same(run(adata, **OPTIONS), original[1], tolerance=0)
    assert ss.pl.volcano(adata).collections


@pytest.mark.parametrize("chunks", [(100, -1), (-1, 77), (333, 401)])
def test_any_dask_chunking(original, chunks):
    import dask.array as da

    adata = ad.AnnData(da.from_array(original[0].X, chunks=chunks), obs=original[0].obs.copy())
    assert_same(run(adata, **OPTIONS), original[1], tolerance=0)


@pytest.mark.parametrize("method", ["aldex2", "ancom", "ancombc"])
def test_the_other_methods_read_from_disk(small, method, tmp_path):
    backed = ad.read_h5ad(saved(small, "csr", tmp_path / "x.h5ad"), backed="r")
    assert_same(*(run(data, method=method, reference="ctrl", groups=["high"]) for data in (backed, small)), tolerance=0)


@pytest.mark.parametrize("n_jobs", [1, 5])
def test_any_number_of_threads(original, n_jobs):
    assert_same(run(original[0].copy(), n_jobs=n_jobs, **OPTIONS), original[1], tolerance=0)


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker(original, tmp_path, monkeypatch):
    from distributed import Client, LocalCluster

    marker, work = tmp_path / "killed", blocks.map_tasks

    def with_one_death(function, items, **options):
        def task(item):
            if isinstance(function, DefaultTest) and not marker.exists():
                marker.write_text(str(os.getpid()))
                os.kill(os.getpid(), signal.SIGKILL)
            return function(item)

        return work(task, items, **options)

    adata = ad.experimental.read_lazy(saved(original[0], "csr", tmp_path / "x.zarr"))
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**settings) as cluster, Client(cluster):
        monkeypatch.setattr(blocks, "map_tasks", with_one_death)
        table = run(adata, **OPTIONS)
    assert int(marker.read_text()) != os.getpid()
    assert_same(table, original[1], tolerance=1e-10)  # another process may round a sum differently


@pytest.mark.slow
def test_sparse_input_is_never_dense_as_a_whole():
    rng = np.random.default_rng(0)
    counts = sparse.random(2000, 25_000, 0.01, "csr", random_state=rng, data_rvs=lambda size: rng.integers(1, 9, size))
    adata = ad.AnnData(counts, obs={"group": np.arange(2000) % 2})
    run(adata[:, :3000].copy(), min_prevalence=0, frame="total")
    tracemalloc.start()
    run(adata, min_prevalence=0, n_jobs=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 25_000 * 8 / 4


def test_an_interrupt_stops_the_work_and_leaves_no_trace(original, monkeypatch, request):
    # A shell starts background jobs with SIGINT ignored, and Python keeps it so.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    adata, started = original[0].copy(), []
    monkeypatch.setitem(blocks.map_features.__kwdefaults__, "cells", 6000)

    def slow(self, block):
        started.append(block)
        if len(started) == 3:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        time.sleep(0.05)

    monkeypatch.setattr(DefaultTest, "__call__", slow)
    with pytest.raises(KeyboardInterrupt):
        run(adata, n_jobs=2, **OPTIONS)
    assert len(started) < 10
    assert (list(adata.obs), list(adata.var), dict(adata.uns), dict(adata.varm)) == (["group", "age"], [], {}, {})


@pytest.mark.parametrize(
    ("terminal", "quiet_seconds", "shown"), [(True, 0, True), (True, 60, False), (False, 0, False)]
)
def test_the_bar_shows_only_for_long_work_at_a_terminal(small, monkeypatch, terminal, quiet_seconds, shown):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(blocks, "_QUIET_SECONDS", quiet_seconds)
    run(small, reference="ctrl")
    assert ("scsign" in stream.getvalue()) == shown
