"""Sampling from one stored graph in real processes."""

import multiprocessing
import shutil
from pathlib import Path

import numpy as np
import pytest

import graphstore as gs
from tests.support.training import mapped_kb, sample_and_report

linux_only = pytest.mark.skipif(not Path("/proc/self/smaps").exists(), reason="reads /proc")

NODES, EDGES, WIDTH = 200_000, 2_000_000, 128
# The features, and the three arrays of the CSC.
DATA_KB = 4 * (NODES * WIDTH + NODES + 2 * EDGES) // 1024


@pytest.fixture(scope="module")
def large_store(tmp_path_factory):
    rng = np.random.default_rng(0)
    g = gs.Graph.from_edges(
        *rng.integers(NODES, size=(2, EDGES), dtype=np.int32),
        NODES,
        node_attrs={"x": rng.random((NODES, WIDTH), np.float32)},
    )
    store = gs.Store(tmp_path_factory.mktemp("training"))
    store.save("g", g)
    yield store
    shutil.rmtree(store.path)


@linux_only
def test_a_small_sample_reads_little_of_the_features(large_store):
    g = large_store.load("g")
    sample = gs.sample_neighbors(g, [NODES // 2], [2], seed=0)
    before = mapped_kb(large_store.path)["Rss"]
    assert sample.node_features("x").shape == (3, WIDTH)
    # The kernel may map up to 2 MB round each byte that is read.
    assert 0 < mapped_kb(large_store.path)["Rss"] - before < 10 * 1024


@linux_only
@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_four_workers_use_one_copy_and_draw_alike(large_store, method, monkeypatch):
    context = multiprocessing.get_context(method)
    g, queue = large_store.load("g"), context.Queue()
    gs.sample_neighbors(g, [], [])  # Any random state that this left would be forked.
    arguments = (g, large_store.path, context.Barrier(4), queue)
    workers = [context.Process(target=sample_and_report, args=arguments) for _ in range(4)]
    for threads, worker in enumerate(workers, 1):
        monkeypatch.setenv("GRAPHSTORE_THREADS", str(threads))
        worker.start()
    reports = [queue.get(timeout=100) for _ in workers]
    for worker in workers:
        worker.join()

    rss, pss, private = ([report[key] for report in reports] for key in ("Rss", "Pss", "private"))
    print(f"{method}: {DATA_KB=}, {rss=}, {pss=}, {private=}")
    assert min(rss) > 0.9 * DATA_KB
    assert sum(pss) < 1.1 * DATA_KB
    assert max(private) < 0.15 * DATA_KB
    assert all(report["sums"] == reports[0]["sums"] for report in reports)
    assert len({report["fresh"] for report in reports}) == 4
