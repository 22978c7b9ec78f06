"""Pseudobulk and taxa from disk, from Dask and on a cluster."""

import math
import os
import signal
import tracemalloc

import anndata as ad
import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import zarr
from scipy import sparse

import scsign as ss
from scsign._counts import matrices, sums

pytestmark = pytest.mark.slow

LAYOUTS = {"dense": np.asarray, "csr": sparse.csr_matrix, "csc": sparse.csc_matrix}
WAYS = ["memory", "backed h5ad", "backed zarr", "lazy h5ad", "lazy zarr", "dask"]


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(matrices, "TILE_CELLS", 1500)


@pytest.fixture
def cells():
    rng = np.random.default_rng(0)
    donor = rng.integers(6, size=300)
    obs = pd.DataFrame({"donor": [f"d{i}" for i in donor], "age": 30 + donor}, index=[f"c{i}" for i in range(300)])
    var = pd.DataFrame({"genus": rng.choice(["Blautia", "Dorea", "Rothia"], 40)}, index=[f"g{i}" for i in range(40)])
    return ad.AnnData(rng.poisson(0.7, (300, 40)).astype(np.float32), obs=obs, var=var)


def stored(adata, layout, way, folder):
    adata = adata.copy()
    adata.X = LAYOUTS[layout](adata.X)
    if way == "dask":
        adata.X = da.from_array(adata.X, chunks=(13, 9), asarray=False)
    if way in ("memory", "dask"):
        return adata
    path = folder / f"cells.{way[-4:]}"
    getattr(adata, f"write_{way[-4:]}")(path)
    if way == "backed zarr":
        values = zarr.open(path, mode="r")["X"]
        return ad.AnnData(values if layout == "dense" else ad.io.sparse_dataset(values), obs=adata.obs, var=adata.var)
    return ad.experimental.read_lazy(path) if "lazy" in way else ad.read_h5ad(path, backed="r")


def assert_sums_by_donor(bulk, cells):
    assert bulk.X.dtype == np.int64
    assert bulk.to_df().to_dict() == cells.to_df().groupby(cells.obs["donor"]).sum().to_dict()
    assert bulk.obs["age"].to_dict() == cells.obs.groupby("donor")["age"].first().to_dict()
    assert bulk.var["genus"].tolist() == cells.var["genus"].tolist()


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_storage_and_its_views(cells, layout, way, tmp_path):
    cells.X[0, 5] = cells.X[5, 0] = 0.5  # outside the view, so of no concern to it
    data, rows, columns = stored(cells, layout, way, tmp_path), np.arange(299, 0, -2), np.arange(39, 0, -3)
    with pytest.raises(ValueError, match="only counts can be summed"):
        ss.pp.pseudobulk(data, "donor")
    assert_sums_by_donor(ss.pp.pseudobulk(data[rows, columns], "donor"), cells[rows, columns])
    for own, plain in (data, cells), (data[rows, columns], cells[rows, columns]):
        genera = ss.pp.aggregate_taxa(own, "genus")
        assert sparse.issparse(genera.X) == (layout != "dense")
        assert genera.to_df().to_dict() == plain.to_df().T.groupby(plain.var["genus"]).sum().T.to_dict()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_sums_of_proportions_are_the_same_to_the_last_bit(cells, layout, tmp_path):
    cells.X = cells.X * np.random.default_rng(0).lognormal(-8, 4, cells.shape)
    whole = ss.pp.aggregate_taxa(cells, "genus").to_df()
    exact = cells.to_df().T.groupby(cells.var["genus"]).agg(math.fsum).T
    np.testing.assert_allclose(whole, exact[whole.columns], rtol=2 * np.finfo(float).eps)
    for way in "backed h5ad", "dask":
        assert ss.pp.aggregate_taxa(stored(cells, layout, way, tmp_path), "genus").to_df().equals(whole)


@pytest.mark.parametrize("value", [-1, np.nan, np.inf])
@pytest.mark.parametrize("way", ["backed h5ad", "dask"])
def test_the_last_value_is_checked_too(cells, way, value, tmp_path):
    cells.X[-1, -1] = value
    with pytest.raises(ValueError, match="only counts can be summed"):
        ss.pp.pseudobulk(stored(cells, "csr", way, tmp_path), "donor")


@pytest.mark.parametrize("way", ["backed h5ad", "lazy zarr"])
def test_the_depth_from_before_filtering_lasts_as_long_as_its_counts(cells, way, tmp_path):
    ss.pp.library_size(cells)
    fewer = cells[:, 10:].copy()
    genera = ss.pp.aggregate_taxa(stored(fewer, "csr", way, tmp_path), "genus")
    assert genera.obs["library_size"].tolist() == cells.X.sum(axis=1).tolist()
    fewer.X *= 2
    (tmp_path / "doubled").mkdir()
    genera = ss.pp.aggregate_taxa(stored(fewer, "csr", way, tmp_path / "doubled"), "genus")
    assert genera.obs["library_size"].tolist() == fewer.X.sum(axis=1).tolist()


@pytest.mark.parametrize("way", ["backed h5ad", "lazy h5ad"])
def test_memory_does_not_grow_with_the_file(way, tmp_path, monkeypatch):
    monkeypatch.setattr(matrices, "TILE_CELLS", 50_000)
    obs = pd.DataFrame({"donor": np.arange(40_000) % 5}, index=np.arange(40_000).astype(str))
    data = stored(ad.AnnData(np.ones((40_000, 500)), obs=obs), "csr", way, tmp_path)
    with dask.config.set(num_workers=2):
        ss.pp.pseudobulk(data[:100], "donor")  # imports
        tracemalloc.start()
        bulk = ss.pp.pseudobulk(data[5:], "donor")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert (bulk.X == 7999).all()
    assert peak < (tmp_path / "cells.h5ad").stat().st_size / 5


@pytest.fixture
def cluster():
    from distributed import Client, LocalCluster

    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**settings) as cluster, Client(cluster) as client:
        yield client


def test_workers_read_the_chunks_and_one_may_die(cells, cluster, tmp_path):
    values, log, marker = cells.X, tmp_path / "readers", tmp_path / "killed"

    def read(block_id=None):
        with log.open("a") as file:
            print(os.getpid(), file=file)
        if block_id[0] >= 40 and not marker.exists():  # by now there is a running total to lose
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return values[5 * block_id[0] : 5 * block_id[0] + 5]

    lazy = da.map_blocks(read, chunks=((5,) * 60, (40,)), meta=values[:0, :0])
    assert_sums_by_donor(ss.pp.pseudobulk(ad.AnnData(lazy, obs=cells.obs, var=cells.var), "donor"), cells)
    assert marker.exists()
    assert str(os.getpid()) not in log.read_text().split()


@pytest.mark.parametrize("way", ["lazy h5ad", "lazy zarr"])
def test_only_the_total_reaches_the_client(cells, cluster, way, tmp_path, monkeypatch):
    ss.pp.library_size(cells)
    fewer = cells[:, 10:].copy()
    data, gather, gathered = stored(fewer, "csr", way, tmp_path), cluster.gather, []
    data.X = data.X.rechunk((5, -1))

    def watched(*arguments, **options):
        found = gather(*arguments, **options)
        gathered.extend(dask.core.flatten([found]))
        return found

    monkeypatch.setattr(cluster, "gather", watched)
    assert_sums_by_donor(ss.pp.pseudobulk(data, "donor"), fewer)
    assert sum(isinstance(item, sums.Sums) for item in gathered) == 1
    assert ss.pp.aggregate_taxa(data, "genus").obs["library_size"].tolist() == cells.X.sum(axis=1).tolist()
    assert not any(sparse.issparse(item) for item in gathered)
