"""Weighted paths, cycles and the sort by name

The shapes are those of the queries, with no parallel edges, since SciPy would add up their
weights. A weight is a random float from 1 to 100. Each library has its weights and names before
the timing. graphstore checks a column of weights once and ranks names once, so its first call on a
graph takes longer than the best one, which is given here. The sort is of Debian's condensation,
each component named by its first package. Listing cycles includes reading each one's nodes.
Left out as quadratic on a chain: rustworkx's shortest path, which copies the way to every node.
"""

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any

import answers
import igraph
import networkit
import numpy as np
import rustworkx
import scipy.sparse
from calls import by_igraph, by_rustworkx, ours
from contest import Entrant
from results import OURS, Result, Settings
from rows import Row, measure_rows
from scipy.sparse import csgraph
from shapes import DEBIAN, SHAPES, EdgeList, Shape, Workload, at_most, uniform

import graphstore as gs

PATHS = 100
SHORT_CYCLE = 4


def _simple(shape: Shape) -> Shape:
    def generate(nodes: int, rng: np.random.Generator) -> EdgeList:
        nodes, src, dst = shape(nodes, rng)
        kept = np.sort(np.unique(src.astype(np.int64) * nodes + dst, return_index=True)[1])
        return nodes, src[kept], dst[kept]

    return generate


def _complete(_nodes: int, _rng: np.random.Generator) -> EdgeList:
    return 9, *np.argwhere(~np.eye(9, dtype=bool)).T.astype(np.int32)


@lru_cache(maxsize=1)
def _condensed() -> tuple[gs.Graph, list[str]]:
    g = gs.read(DEBIAN)
    dag, parts = gs.condensation(g)
    return dag, g.names_of(np.unique(parts.labels, return_index=True)[1])


def _debian_dag(_nodes: int, _rng: np.random.Generator) -> EdgeList:
    dag, _ = _condensed()
    return dag.num_nodes, *map(np.array, dag.coo())


class Weighted:
    """A workload's graph with weights, in the form that each library likes best."""

    def __init__(self, w: Workload) -> None:
        self.w = w
        self.weights = np.random.default_rng(1).uniform(1, 100, len(w.src))

    @cached_property
    def stored(self) -> gs.Graph:
        return self.w.save(self.w.stored.with_attrs(edges={"weight": self.weights}))

    @cached_property
    def matrix(self) -> scipy.sparse.csr_array:
        return scipy.sparse.csr_array((self.weights, (self.w.src, self.w.dst)), self.w.matrix.shape)

    @cached_property
    def igraph(self) -> igraph.Graph:
        graph = self.w.igraph.copy()
        graph.es["weight"] = self.weights.tolist()
        return graph

    @cached_property
    def networkit(self) -> networkit.Graph:
        graph = networkit.Graph(self.w.num_nodes, weighted=True, directed=True)
        src, dst, ids = self.w.stored.edges("srcdst")
        graph.addEdges((self.weights[ids], (src.astype(np.uint64), dst.astype(np.uint64))))
        return graph

    @cached_property
    def rustworkx(self) -> rustworkx.PyDiGraph:
        graph = rustworkx.PyDiGraph()
        graph.add_nodes_from(range(self.w.num_nodes))
        columns = self.w.src.tolist(), self.w.dst.tolist(), self.weights.tolist()
        graph.add_edges_from(list(zip(*columns, strict=True)))
        return graph


_weighted = lru_cache(maxsize=1)(Weighted)
FORMS = {OURS: "stored", "SciPy": "matrix"}


def _by(library: str, run: Callable[..., Any], answer: Callable[..., Any]) -> Entrant:
    form = FORMS.get(library, library.lower())
    return Entrant(library, lambda w: getattr(_weighted(w), form), run, answer)


def _distances(_: Workload, distances: object) -> np.ndarray:
    """No path is infinity, where NetworKit has the largest float."""
    distances = np.ravel(distances)
    return np.where(distances > 1e300, np.inf, distances)


def _distances_by_node(w: Workload, found: rustworkx.PathLengthMapping) -> np.ndarray:
    distances = np.full(w.num_nodes, np.inf)
    distances[[w.start, *found.keys()]] = [0, *found.values()]
    return distances


def _nodes(_: Workload, path: object) -> np.ndarray:
    """With random weights, no two paths weigh the same."""
    return np.asarray(path.nodes if isinstance(path, gs.Path) else path)


def _all_nodes(w: Workload, paths: list) -> np.ndarray:
    return np.concatenate([_nodes(w, path) for path in paths])


def _traced(w: Workload, predecessors: np.ndarray) -> list[int]:
    before, path = memoryview(predecessors), [w.end]
    while (node := before[path[-1]]) >= 0:
        path.append(node)
    return path[::-1]


def _cycles(_: Workload, cycles: list) -> list[int]:
    """Each from its smallest node on, in order, and -1 after each."""
    lists = [cycle.tolist() if isinstance(cycle, np.ndarray) else [*cycle] for cycle in cycles]
    turned = sorted(nodes[(at := nodes.index(min(nodes))) :] + nodes[:at] for nodes in lists)
    return [node for nodes in turned for node in (*nodes, -1)]


@lru_cache(maxsize=1)
def _named(w: Workload) -> tuple[gs.Graph, rustworkx.PyDiGraph]:
    names, theirs = _condensed()[1], w.rustworkx.copy()
    for node, name in enumerate(names):
        theirs[node] = name
    return w.save(gs.Graph.from_edges(w.src, w.dst, names=names)), theirs


DISTANCES = [
    _by(OURS, lambda g, w: gs.distances(g, w.start, weight="weight"), _distances),
    _by("SciPy", lambda m, w: csgraph.dijkstra(m, indices=w.start), _distances),
    _by("igraph", lambda g, w: g.distances(w.start, weights="weight"), _distances),
    _by(
        "NetworKit",
        lambda g, w: networkit.distance.Dijkstra(g, w.start, storePaths=False).run(),
        lambda w, search: _distances(w, search.getDistances()),
    ),
    _by(
        "rustworkx",
        lambda g, w: rustworkx.dijkstra_shortest_path_lengths(g, w.start, float),
        _distances_by_node,
    ),
]

SHORTEST_PATH = [
    _by(OURS, lambda g, w: gs.shortest_path(g, w.start, w.end, weight="weight"), _nodes),
    _by(
        "SciPy",
        lambda m, w: _traced(w, csgraph.dijkstra(m, indices=w.start, return_predecessors=True)[1]),
        _nodes,
    ),
    _by("igraph", lambda g, w: g.get_shortest_path(w.start, w.end, "weight"), _nodes),
    _by(
        "NetworKit",
        lambda g, w: networkit.distance.BidirectionalDijkstra(g, w.start, w.end).run(),
        lambda w, search: [w.start, *search.getPath(), w.end],
    ),
]

SHORTEST_PATHS = [
    _by(
        OURS, lambda g, w: gs.shortest_paths(g, w.start, w.end, PATHS, weight="weight"), _all_nodes
    ),
    _by(
        "SciPy",
        lambda m, w: csgraph.yen(m, w.start, w.end, PATHS, return_predecessors=True)[1],
        lambda w, rows: _all_nodes(w, [_traced(w, row) for row in rows]),
    ),
    _by(
        "igraph",
        lambda g, w: g.get_k_shortest_paths(w.start, w.end, PATHS, weights="weight"),
        _all_nodes,
    ),
]

CRITICAL_PATH = [
    _by(OURS, lambda g, w: gs.critical_path(g, edge_weight="weight"), _nodes),
    _by(
        "rustworkx",
        lambda g, w: rustworkx.dag_weighted_longest_path(g, lambda _u, _v, weight: weight),
        _nodes,
    ),
]

MOST_EDGES = [
    ours(lambda g, w: gs.critical_path(g), lambda w, path: len(path.nodes)),
    by_rustworkx(lambda g, w: rustworkx.dag_longest_path(g), lambda w, nodes: len(nodes)),
]

BY_NAME = [
    Entrant(
        OURS,
        lambda w: _named(w)[0],
        lambda g, w: gs.topological_sort(g, method="name"),
        lambda w, order: _named(w)[0].names_of(order),
    ),
    Entrant(
        "rustworkx",
        lambda w: _named(w)[1],
        lambda g, w: rustworkx.lexicographical_topological_sort(g, str),
        answers.as_is,
    ),
]

CYCLES = ours(lambda g, w: [cycle.nodes for cycle in gs.simple_cycles(g)], _cycles)
CYCLES_BY_IGRAPH = by_igraph(lambda g, w: g.simple_cycles(), _cycles)
CYCLES_BY_RUSTWORKX = by_rustworkx(lambda g, w: list(rustworkx.simple_cycles(g)), _cycles)

SHORT_CYCLES = [
    ours(
        lambda g, w: [each.nodes for each in gs.simple_cycles(g, max_length=SHORT_CYCLE)], _cycles
    ),
    by_igraph(lambda g, w: g.simple_cycles(max=SHORT_CYCLE), _cycles),
]


def _shapes(*names: str) -> dict[str, Shape]:
    return {name: _simple(SHAPES[name]) for name in names}


SEARCHED = _shapes("random", "chain", "grid", "Debian")
ACYCLIC = _shapes("DAG", "chain", "grid")
SMALL = {"random, 20k": _simple(at_most(20_000, uniform))}
COMPLETE = {"complete, 9 nodes": _complete}
SLOW = {"igraph": ["random"], "rustworkx": ["random"]}

ROWS = [
    Row("Weighted distances", SEARCHED, DISTANCES, 2, "random", SLOW),
    Row("Weighted shortest path", SEARCHED, SHORTEST_PATH, left_out=SLOW),
    Row(f"{PATHS} shortest paths", SMALL, SHORTEST_PATHS, 10),
    Row("Critical path", ACYCLIC, CRITICAL_PATH, 10, "DAG"),
    Row("Critical path, unweighted", ACYCLIC, MOST_EDGES, 10, "DAG"),
    Row("Sort by name", {"Debian, condensed": _debian_dag}, BY_NAME, 10),
    Row("Simple cycles, beside rustworkx", COMPLETE, [CYCLES, CYCLES_BY_RUSTWORKX]),
    Row("Simple cycles, beside igraph", COMPLETE, [CYCLES, CYCLES_BY_IGRAPH]),
    Row(
        f"Cycles of up to {SHORT_CYCLE} edges",
        {"random, 2k": _simple(at_most(2000, uniform))},
        SHORT_CYCLES,
    ),
]


def measure(settings: Settings) -> list[Result]:
    try:
        return measure_rows(ROWS, settings)
    finally:
        for cache in _weighted, _named:  # Each holds a shape in several libraries' forms.
            cache.cache_clear()
