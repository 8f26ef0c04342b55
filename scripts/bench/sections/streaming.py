"""An import larger than its memory

Twenty files hold random edges among 5 million names. Each import runs once, in a new process, and
both must give the same arrays. Memory is that process's peak `RssAnon`, the interpreter included.
The tenth has 500,000 names, and is the best of three runs. On Dask it is imported by two workers on
this machine; the times are of the CPU, and leave out the scheduler's. The run takes 8 GB of memory
and 15 GB of disk.
"""

import logging
import multiprocessing
import shutil
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from answers import require
from memory import peak_memory, private_bytes
from named import GRAPH, write_edges
from results import OURS, Cost, Result, Settings

import graphstore as gs

ALLOWANCE = 512_000_000
WORK = f"CSV parts to a durable store within {ALLOWANCE // 10**6} MB"
GROWTH = "Ten times the edges within that"
GROWTH_IN_MEMORY = "Ten times the edges in memory"
DASK = "The client's CPU time on a Dask cluster"
PARTS = 20


def _write_parts(folder: Path, nodes: int) -> str:
    """Each has as many edges as the graph has nodes. Returns the graph's title."""
    folder.mkdir()
    rng = np.random.default_rng(0)
    for part in range(PARTS):
        write_edges(*rng.integers(nodes, size=(2, nodes)), folder / f"part-{part}.csv")
    size = sum(path.stat().st_size for path in folder.iterdir())
    return f"{PARTS * nodes / 1e6:g}M edges, {size / 1e9:.2g} GB as CSV"


def in_new_process(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def _import(parts: Path, memory: int | None) -> tuple[Cost, list[str]]:
    """The cost, and the names of the files that hold the arrays, which are their hashes."""
    import_files, store = gs.import_files, gs.Store(folder := parts.with_name("store"))
    with peak_memory() as peak:
        before, began = private_bytes(), time.perf_counter()
        import_files(store, GRAPH, parts, memory=memory)
        seconds = time.perf_counter() - began
    return Cost(seconds, peak.bytes and before + peak.bytes), _removed_arrays(folder)


def _removed_arrays(folder: Path) -> list[str]:
    # The one small file holds the manifest, and the time of saving.
    files = sorted(path.name for path in folder.glob("objects/*/*") if path.stat().st_size > 16_000)
    shutil.rmtree(folder)
    return files


def _import_as_client(parts: Path, address: str) -> tuple[float, float, list[str]]:
    """The CPU time of this process and of the workers, and the arrays."""
    import distributed

    def clocks() -> np.ndarray:
        return np.array([time.process_time(), sum(client.run(time.process_time).values())])

    import_files, store = gs.import_files, gs.Store(folder := parts.with_name("store"))
    with distributed.Client(address, set_as_default=False) as client:
        client.run(lambda: gs.import_files and None)  # Loading the code is not the import's work.
        before = clocks()
        import_files(store, GRAPH, parts, memory=ALLOWANCE, executor=client.get_executor())
        return *(clocks() - before).tolist(), _removed_arrays(folder)


def _on_dask(parts: Path) -> dict[str, Cost]:
    import distributed

    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        memory_limit=0,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        local_directory=parts.with_name("dask"),
        silence_logs=logging.CRITICAL,
    ) as cluster:
        ours, workers, files = in_new_process(_import_as_client, parts, cluster.scheduler_address)
    require(files == in_new_process(_import, parts, None)[1] != [], "Dask gives the same arrays")
    return {OURS: Cost(ours), "client and workers": Cost(ours + workers)}


def measure(settings: Settings) -> Iterator[Result]:
    if not any(map(settings.wants, [WORK, GROWTH, GROWTH_IN_MEMORY, DASK])):
        return
    small = _write_parts(tenth := settings.scratch / "tenth", settings.nodes // 2)
    if any(map(settings.wants, [WORK, GROWTH, GROWTH_IN_MEMORY])):
        graph = _write_parts(parts := settings.scratch / "parts", 5 * settings.nodes)
        within, files = in_new_process(_import, parts, ALLOWANCE)
        in_memory, expected = in_new_process(_import, parts, None)
        require(files == expected != [], "both imports give the same arrays")
        require((within.peak_bytes or 0) <= ALLOWANCE, "the import keeps to its allowance")
        if settings.wants(WORK):
            yield Result(WORK, graph, {OURS: within, "in memory": in_memory}, 1 / 3)
        for work, cost, memory in (GROWTH, within, ALLOWANCE), (GROWTH_IN_MEMORY, in_memory, None):
            if settings.wants(work):
                runs = [in_new_process(_import, tenth, memory)[0] for _ in range(3)]
                best = min(runs, key=lambda run: run.seconds)
                yield Result(work, graph, {OURS: cost, "a tenth": best}, 1 / 13)
    if settings.wants(DASK):
        yield Result(DASK, small, _on_dask(tenth), 3)
