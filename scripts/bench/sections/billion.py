"""A billion edges

Twenty random edges for each of 50 million names make seven acyclic components. The CSV parts are
made as the import asks for them and sent through pipes. It copies them to scratch files, and is
timed from the end of the last. Each step runs once, in a new process. Memory is that process's peak
`RssAnon`, the interpreter included. This section runs only with `--section billion`. It leaves a
fifth of the disk free, and takes a smaller graph if it must.
"""

import os
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from answers import require
from memory import peak_memory, private_bytes
from named import GRAPH, write_edges
from results import OURS, Cost, Result, Settings

import graphstore as gs
from sections.streaming import in_new_process

ALLOWANCE = 4 * 10**9
IMPORT = f"CSV parts to a durable store within {ALLOWANCE // 10**9} GB"
DISK = "Disk at the import's peak"
SORT = "Topological sort"
COMPONENTS = "Weak components"
PARTS = 200
DEGREE = 20
CLASSES = 7
DISK_PER_EDGE = 51  # Twice 24 for the edges, and the rest for the nodes.


@dataclass(frozen=True)
class Recipe:
    """An edge goes from a number to a higher one with the same remainder by `CLASSES`."""

    rows: int  # of each part

    @property
    def edges(self) -> int:
        return PARTS * self.rows

    @property
    def nodes(self) -> int:
        return self.edges // DEGREE

    def part(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(index)
        one = rng.integers(self.nodes, size=self.rows)
        rank, remainder = np.divmod(one, CLASSES)
        members = (self.nodes - 1 - remainder) // CLASSES + 1
        other = (rank + rng.integers(1, members)) % members * CLASSES + remainder
        return np.minimum(one, other), np.maximum(one, other)


def _edges_that_fit(folder: Path) -> int:
    """The disk is what `df` takes it for: blocks that are reserved do not count."""
    _, used, free = shutil.disk_usage(folder)
    return (free - (used + free) // 5) // DISK_PER_EDGE


@contextmanager
def _watching_size(folder: Path) -> Iterator[list[int]]:
    sizes, done = [0], threading.Event()

    def watch() -> None:
        while not done.wait(0.02):
            with suppress(FileNotFoundError):
                stats = (path.stat() for path in folder.rglob("*"))
                sizes.append(512 * sum({stat.st_ino: stat.st_blocks for stat in stats}.values()))

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield sizes
    finally:
        done.set()
        watcher.join()


def _import(folder: Path, pipes: list[Path]) -> tuple[float, int | None]:
    """When it ended, and its memory."""
    import_files, store = gs.import_files, gs.Store(folder)
    with peak_memory() as peak:
        before = private_bytes()
        import_files(store, GRAPH, pipes, memory=ALLOWANCE)
    return time.monotonic(), peak.bytes and before + peak.bytes


def _import_from_pipes(recipe: Recipe, folder: Path) -> Cost:
    pipes, written = [folder.with_name(f"part-{index}.csv") for index in range(PARTS)], []
    for pipe in pipes:
        os.mkfifo(pipe)

    def write() -> None:
        for index, pipe in enumerate(pipes):
            write_edges(*recipe.part(index), pipe)
        written.append(time.monotonic())

    # If the import fails, this waits for ever at the next pipe.
    threading.Thread(target=write, daemon=True).start()
    ended, peak = in_new_process(_import, folder, pipes)
    require((peak or 0) <= ALLOWANCE, "the import keeps to its allowance")
    return Cost(ended - written[0], peak)


def _query(folder: Path, work: str) -> tuple[Cost, np.ndarray]:
    g = gs.Store(folder).load(GRAPH)
    query = gs.topological_sort if work == SORT else gs.weakly_connected_components
    with peak_memory() as peak:
        before, began = private_bytes(), time.perf_counter()
        answer = query(g)
        seconds = time.perf_counter() - began
    cost = Cost(seconds, peak.bytes and before + peak.bytes)
    return cost, answer if work == SORT else answer.labels


def _check(recipe: Recipe, g: gs.Graph, order: np.ndarray, labels: np.ndarray) -> None:
    require((g.num_nodes, g.num_edges) == (recipe.nodes, recipe.edges), "the counts are right")
    numbers = pc.utf8_slice_codeunits(g.names, len("pkg")).cast(pa.int32()).to_numpy()
    rank = np.full(recipe.nodes, -1, np.int32)
    rank[numbers[order]] = np.arange(len(order))
    require(len(order) == recipe.nodes and rank.min() == 0, "the order has every node once")
    for index in range(PARTS):
        rows, made = slice(index * recipe.rows, (index + 1) * recipe.rows), recipe.part(index)
        stored = [numbers[ends[rows]] for ends in g.coo()]
        require(np.array_equal(stored, made), "the stored edges are those that were made")
        require(bool((rank[made[0]] < rank[made[1]]).all()), "every edge points forward")
    label_of = np.zeros(CLASSES, labels.dtype)
    label_of[numbers % CLASSES] = labels
    are_right = len(set(label_of)) == CLASSES and (label_of[numbers % CLASSES] == labels).all()
    require(bool(are_right), "the components are the remainders")


def measure(settings: Settings) -> Iterator[Result]:
    if not any(map(settings.wants, [IMPORT, DISK, SORT, COMPONENTS])):
        return
    wanted, fitting = 1000 * settings.nodes, _edges_that_fit(settings.scratch)
    if fitting < 10**6:
        sys.exit("the disk has no room for a million edges\nFree some space.")
    recipe = Recipe(min(wanted, fitting) // PARTS // DEGREE * DEGREE)
    graph = f"{recipe.edges / 1e6:,.0f}M edges among {recipe.nodes / 1e6:.3g}M nodes"
    if fitting < wanted:
        graph += ", the most that the disk had room for"
    print(graph, file=sys.stderr)
    with _watching_size(folder := settings.scratch / "store") as sizes:
        costs = {IMPORT: _import_from_pipes(recipe, folder)}
    costs[DISK], answers = Cost(size=max(sizes)), []
    for work in (SORT, COMPONENTS):
        costs[work], answer = in_new_process(_query, folder, work)
        answers.append(answer)
    _check(recipe, gs.Store(folder).load(GRAPH), *answers)
    yield from (Result(w, graph, {OURS: cost}) for w, cost in costs.items() if settings.wants(w))
