"""An archive of small graphs

Each graph has 20 named nodes and 30 random edges. `map` calls `is_dag`. It and `save_many` are
timed once. So is `recover`, on a tenth as many versions that were saved one by one. Beside pickles,
a graph is bare, named, or a molecule, which adds two node attributes and one of edges. The peer
keeps each one's arrays as a pickle in an SQLite table, and `map` there only counts the edges. A
store's size includes its reserve. A training batch is 256 graphs of that size with 8 features for a
node, out of a tenth as many, as one set of arrays; PyG's SQLite dataset takes part
[where it is installed](#running-it).
"""

import gc
import os
import pickle
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, suppress
from functools import partial
from importlib.util import find_spec
from itertools import starmap
from multiprocessing import get_context
from operator import attrgetter
from pathlib import Path
from typing import Any

import answers
import numpy as np
import pyarrow as pa
from contest import Entrant, compete
from results import FLAT, OURS, Cost, Result, Settings

import graphstore as gs

NODES, EDGES = 20, 30
NAMES = pa.array([f"step-{node}" for node in range(NODES)])
LOADS = 200
LINEAR = 1 / 15
WHOLE = "save_many", "list", "map", "refuse an unknown name"
ONE = "load one graph", "list one graph by pattern"
RECOVER = "recover a lost catalog"
POOLED = "map on a process for each core"
BATCH, FEATURES = 256, 8
SHUFFLED, IN_ORDER = "a training batch, shuffled", "a training batch, in order"
# The most times the cost of pickles in SQLite.
BESIDE_PICKLES = {
    "save_many, beside pickles": 8,
    "load_many, beside pickles": 4,
    "map, beside pickles": 4,
    "bytes on disk, beside pickles": 3,
}


def timed(work: Callable[[], Any], rounds: int = 1) -> tuple[Cost, Any]:
    """The best time. Python's collector stays on, since its work grows with the archive."""
    times = []
    for _ in range(rounds):
        gc.collect()  # Or one call would pay for the objects that another has made.
        began = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - began)
    return Cost(min(times)), result


class Archive:
    def __init__(self, count: int, settings: Settings) -> None:
        self.rounds = min(settings.repeats, 3)
        self.store = gs.Store(settings.scratch / str(count))
        self.names = [f"run/{number:07}" for number in range(count)]
        ends = np.random.default_rng(0).integers(0, NODES, (count, 2, EDGES), np.int32)
        graphs = {
            name: gs.Graph.from_edges(src, dst, names=NAMES)
            for name, (src, dst) in zip(self.names, ends, strict=True)
        }
        self.saving, _ = timed(lambda: self.store.save_many(graphs))
        chosen = np.random.default_rng(1).choice(count, LOADS)
        self.sample = [self.names[number] for number in chosen]
        self.expected = {name: gs.is_dag(graphs[name]) for name in self.sample}

    def cost(self, work: str) -> Cost:
        ways = [lambda: self.saving, self.listing, self.mapping, self.refusing]
        ways += [lambda: self.each(self.store.load), lambda: self.each(self.store.list)]
        return dict(zip((*WHOLE, *ONE), ways, strict=True))[work]()

    def listing(self) -> Cost:
        cost, versions = timed(self.store.list, self.rounds)
        answers.require([version.name for version in versions] == self.names, "all are listed")
        return cost

    def mapping(self, pool: ProcessPoolExecutor | None = None) -> Cost:
        cost, results = timed(lambda: self.store.map(gs.is_dag, executor=pool))
        agrees = list(results) == self.names and self.expected.items() <= results.items()
        answers.require(agrees, "map agrees with the graphs in memory")
        return cost

    def refusing(self) -> Cost:
        def misspell() -> None:
            with suppress(gs.GraphNotFoundError):
                self.store.load("rnu/0000001")

        return timed(misspell, self.rounds)[0]

    def each(self, call: Callable[[str], Any]) -> Cost:
        """The mean over graphs from all over the archive."""
        cost, _ = timed(lambda: [call(name) for name in self.sample], self.rounds)
        return Cost(cost.seconds / len(self.sample))


def measure(settings: Settings) -> Iterator[Result]:
    count = max(settings.nodes // 10, 200)
    if settings.wants(RECOVER):
        yield _recovery(count // 10, settings)
    # Before torch is imported, whose objects make each full collection take longer than a load.
    if any(map(settings.wants, BESIDE_PICKLES)):
        for kind in ("bare", "named", "molecule"):
            yield from _beside_pickles(kind, max(count // 10, 200), settings)
    if batches := [work for work in (SHUFFLED, IN_ORDER) if settings.wants(work)]:
        yield from _batches(batches, max(count // 10, BATCH), settings)
    wanted = [work for work in (*WHOLE, *ONE, POOLED) if settings.wants(work)]
    if not wanted:
        return
    ten, tenth, whole = (Archive(size, settings) for size in (10, count // 10, count))
    for work in wanted:
        if work == POOLED:
            yield _pooled(tenth)
            continue
        other, name, target = (tenth, "a tenth", LINEAR) if work in WHOLE else (ten, "ten", FLAT)
        costs = {OURS: whole.cost(work), name: other.cost(work)}
        yield Result(work, f"{count:,} graphs", costs, target)


def _tiny(kind: str, rng: np.random.Generator) -> tuple[gs.Graph, dict[str, Any]]:
    """A graph, and its arrays for the peer."""
    src, dst = (rng.integers(0, NODES, EDGES, np.int32) for _ in range(2))
    named = {} if kind == "bare" else {"names": [f"step-{node}" for node in range(NODES)]}
    nodes, edges = {}, {}
    if kind == "molecule":
        nodes = {"z": rng.integers(1, 9, NODES), "pos": rng.random((NODES, 3), np.float32)}
        edges = {"order": rng.random(EDGES)}
    g = gs.Graph.from_edges(src, dst, NODES, **named, node_attrs=nodes, edge_attrs=edges)
    return g, {"src": src, "dst": dst, **named, **nodes, **edges}


def _pickle_all(path: Path, arrays: dict[str, dict[str, Any]]) -> None:
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE graphs (name TEXT PRIMARY KEY, arrays BLOB)")
        rows = ((name, pickle.dumps(own, pickle.HIGHEST_PROTOCOL)) for name, own in arrays.items())
        database.executemany("INSERT INTO graphs VALUES (?, ?)", rows)


def _unpickle_all(path: Path) -> dict[str, dict[str, Any]]:
    with closing(sqlite3.connect(path)) as database:
        return {name: pickle.loads(own) for name, own in database.execute("SELECT * FROM graphs")}


def _is_same(g: gs.Graph, arrays: dict[str, Any]) -> bool:
    ours = dict(zip(("src", "dst"), g.coo(), strict=True))
    ours |= {} if g.names is None else {"names": g.names.to_pylist()}
    ours |= {name: g.node_features(name) for name in g.node_attrs.column_names}
    ours |= {name: g.edge_features(name) for name in g.edge_attrs.column_names}
    return ours.keys() == arrays.keys() and all(np.array_equal(ours[k], arrays[k]) for k in ours)


def _beside_pickles(kind: str, count: int, settings: Settings) -> Iterator[Result]:
    rng, graphs, arrays = np.random.default_rng(0), {}, {}
    for name in (f"run/{number:07}" for number in range(count)):
        graphs[name], arrays[name] = _tiny(kind, rng)
    folder, file = settings.scratch / "tiny", settings.scratch / "pickles.sqlite"
    turns = []
    for _ in range(min(settings.repeats, 3)):
        shutil.rmtree(folder, ignore_errors=True)
        file.unlink(missing_ok=True)
        store = gs.Store(folder)
        calls = [
            *(partial(store.save_many, graphs), partial(_pickle_all, file, arrays)),
            *(partial(store.load_many, graphs), partial(_unpickle_all, file)),
            partial(store.map, attrgetter("num_edges")),
        ]
        turns.append([timed(call)[0].seconds for call in calls])
    saving, pickling, loading, unpickling, mapping = map(Cost, np.min(turns, axis=0).tolist())
    pairs = list(zip(store.load_many(graphs), _unpickle_all(file).values(), strict=True))
    answers.require(all(starmap(_is_same, pairs[::50])), "the graphs are those that were pickled")
    counts = store.map(attrgetter("num_edges"))
    answers.require(counts == dict.fromkeys(graphs, EDGES), "map counts every graph's edges")
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    costs = [(saving, pickling), (loading, unpickling), (mapping, unpickling)]
    costs.append((Cost(size=size), Cost(size=file.stat().st_size)))
    for (work, most), (ours, theirs) in zip(BESIDE_PICKLES.items(), costs, strict=True):
        if settings.wants(work):
            yield Result(work, f"{count:,}, {kind}", {OURS: ours, "SQLite": theirs}, 1 / most)


def _pooled(archive: Archive) -> Result:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with ProcessPoolExecutor(cores, get_context("fork")) as pool:
        costs = {OURS: archive.mapping(pool), "one process": archive.mapping()}
    return Result(POOLED, f"{len(archive.names):,} graphs", costs)


def _recovery(count: int, settings: Settings) -> Result:
    store = gs.Store(settings.scratch / "lost")
    for src, dst in np.random.default_rng(0).integers(0, NODES, (count, 2, EDGES), np.int32):
        store.save("run", gs.Graph.from_edges(src, dst, names=NAMES))
    history = store.log("run")
    (store.path / "catalog.sqlite").unlink()
    recovering, _ = timed(lambda: gs.recover(store.path))
    verifying, problems = timed(store.verify)
    answers.require(store.log("run") == history and not problems, "every version is back")
    return Result(RECOVER, f"{count:,} versions", {OURS: recovering, "verify": verifying})


def _batches(works: list[str], count: int, settings: Settings) -> Iterator[Result]:
    rng = np.random.default_rng(0)
    ends = rng.integers(0, NODES, (count, 2, EDGES))
    features = rng.random((count, NODES, FEATURES), np.float32)
    store = gs.Store(settings.scratch / "batches")
    store.save_many(
        {
            f"{k:07}": gs.Graph.from_edges(*ends[k], NODES, node_attrs={"x": features[k]})
            for k in range(count)
        }
    )

    def ours(graphs: list[gs.Graph]) -> tuple[Any, ...]:
        g, ptr = gs.batch(graphs)
        return np.stack(g.coo(), dtype=np.int64), g.node_features("x"), ptr

    def refs(chosen: list[int]) -> list[str]:
        return [f"{k:07}" for k in chosen]

    entrants = [Entrant(OURS, refs, lambda names, _: ours(store.load_many(names)), _flat)]
    if find_spec("torch_geometric") and not settings.only_ours:
        entrants.append(_pyg_dataset(ends, features, settings))
    else:
        entrants.append(
            Entrant("a load each", refs, lambda names, _: ours(list(map(store.load, names))), _flat)
        )
    for work in works:
        chosen = rng.permutation(count)[:BATCH] if work == SHUFFLED else np.arange(BATCH)
        yield Result(work, f"{count:,} graphs", compete(entrants, chosen.tolist(), settings))


def _pyg_dataset(ends: np.ndarray, features: np.ndarray, settings: Settings) -> Entrant:
    """With a schema, which is much faster than its default of pickling each graph."""
    import torch
    from torch_geometric.data import Batch, Data, OnDiskDataset

    class Dataset(OnDiskDataset):
        def serialize(self, data: Data) -> dict[str, Any]:
            return data.to_dict()

        def deserialize(self, row: dict[str, Any]) -> Data:
            return Data.from_dict(row)

    schema = {
        "x": {"dtype": torch.float32, "size": (-1, FEATURES)},
        "edge_index": {"dtype": torch.int64, "size": (2, -1)},
    }
    dataset = Dataset(str(settings.scratch / "pyg"), backend="sqlite", schema=schema, log=False)
    pairs = zip(torch.from_numpy(features), torch.from_numpy(ends), strict=True)
    dataset.extend([Data(x=x, edge_index=edge_index) for x, edge_index in pairs])

    def run(chosen: list[int], _: object) -> tuple[Any, ...]:
        batch = Batch.from_data_list(dataset.multi_get(chosen))
        return batch.edge_index, batch.x, batch.ptr

    return Entrant("PyG", list, run, _flat)


def _flat(_: object, arrays: tuple[Any, ...]) -> np.ndarray:
    return np.concatenate([np.asarray(array).ravel() for array in arrays])
