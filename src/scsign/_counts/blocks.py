"""The one place that maps work over blocks of features: threads, a Dask cluster and the progress bar."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import csc_array
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from scsign._counts.table import Table
from scsign._types import Floats

Result = TypeVar("Result")
Item = TypeVar("Item")

BLOCK_CELLS = 2**18  # a dense block and its few temporaries stay in cache
SCAN_CELLS = 2**21  # for passes that keep a block sparse
_QUIET_SECONDS = 2.0
_in_task = ContextVar("in_task", default=False)


def map_blocks(
    function: Callable[[csc_array], Result], table: Table, *, n_jobs: int | None, cells: int = BLOCK_CELLS
) -> Iterator[Result]:
    """Yield `function` of each block of features, in order. It must be picklable, to reach a cluster.

    Blocks depend on the table's shape alone, so neither `n_jobs` nor the storage can change a result.
    """
    return map_tasks(function, table.blocks(cells), total=-(-table.shape[1] // table.block_width(cells)), n_jobs=n_jobs)


def map_features(
    function: Callable[[csc_array], dict[str, Any]], table: Table, *, n_jobs: int | None, cells: int = BLOCK_CELLS
) -> dict[str, Any]:
    """Join the named arrays that `function` gives for each block, along their first axis of features."""
    return joined_columns(map_blocks(function, table, n_jobs=n_jobs, cells=cells))


def joined_columns(blocks: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """The named arrays of all blocks, joined along their first axis."""
    parts = list(blocks)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def feature_totals(table: Table) -> Floats:
    """Each feature's sum."""
    return np.concatenate(list(map_blocks(partial(csc_array.sum, axis=0), table, n_jobs=1, cells=SCAN_CELLS)))


def map_tasks(
    function: Callable[[Item], Result], items: Iterable[Item], *, total: int, n_jobs: int | None, unit: str = "blocks"
) -> Iterator[Result]:
    """Yield `function` of each item, in order, with only a few items in flight."""
    if _in_task.get():  # a cluster whose workers all waited for further tasks would hang
        yield from map(function, items)
        return
    if total == 1 and _active_client() is None:  # starting threads takes longer than a small block
        with serial_blas(), progress(total, unit):
            found = [function(item) for item in items]
        yield from found
        return
    pending: deque[Future[Result]] = deque()
    with _executor(n_jobs) as (executor, workers), progress(total, unit) as bar:
        try:
            for item in items:
                pending.append(executor.submit(_as_task, function, item))
                if len(pending) > 2 * workers:
                    yield pending.popleft().result()
                    bar.update()
            while pending:
                yield pending.popleft().result()
                bar.update()
        finally:
            for future in pending:
                future.cancel()


def _as_task(function: Callable[[Item], Result], item: Item) -> Result:
    token = _in_task.set(True)
    try:
        return function(item)
    finally:
        _in_task.reset(token)


def progress(total: int, unit: str) -> Any:
    """A bar that shows only once work has run long, and only to a person at a terminal or a notebook."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    silence = {} if watched and not _in_task.get() else {"disable": True}  # left open otherwise, for TQDM_DISABLE
    return tqdm(total=total, unit=f" {unit}", desc="scsign", delay=_QUIET_SECONDS, leave=False, **silence)


def serial_blas() -> Any:
    """Hold BLAS to one thread: ours already fill the cores, and its sums would depend on their number."""
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def cluster_threads() -> Iterator[int]:
    """Ready Dask for our tasks, and give the number of threads of the active cluster, or 1."""
    import dask

    client = _active_client()
    # A block and its design are the task's real payload, not an accident to warn of.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "2GB"}):
        yield 1 if client is None else max(1, sum(client.nthreads().values()))


@contextmanager
def _executor(n_jobs: int | None) -> Iterator[tuple[Executor, int]]:
    client = _active_client()
    if client is not None:
        with cluster_threads() as threads:
            yield client.get_executor(pure=False), threads
        return
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = cores if n_jobs is None or n_jobs == -1 else n_jobs
    with serial_blas(), ThreadPoolExecutor(workers) as executor:
        yield executor, workers


def _active_client() -> Any:
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].default_client()
    except ValueError:
        return None
