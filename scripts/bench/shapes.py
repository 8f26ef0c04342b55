"""The graphs to measure on, each in the form that each library likes best."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import igraph
import numpy as np
import rustworkx
import scipy.sparse

import graphstore as gs

EdgeList = tuple[int, np.ndarray, np.ndarray]  # The number of nodes, sources, targets.

EDGES_PER_NODE = 10
DEBIAN = Path(__file__).parents[2] / "examples" / "debian-depends.csv.gz"


def uniform(nodes: int, rng: np.random.Generator) -> EdgeList:
    """Uniformly random edges in random order."""
    src, dst = rng.integers(nodes, size=(2, EDGES_PER_NODE * nodes), dtype=np.int32)
    return nodes, src, dst


def dag(nodes: int, rng: np.random.Generator) -> EdgeList:
    """Uniformly random edges that point from low to high, with the ids then shuffled."""
    _, one, other = uniform(nodes, rng)
    one, other = one[one != other], other[one != other]
    shuffled = rng.permutation(nodes).astype(np.int32)
    return nodes, shuffled[np.minimum(one, other)], shuffled[np.maximum(one, other)]


def debian(_nodes: int, _rng: np.random.Generator) -> EdgeList:
    """Debian's packages, at their own size."""
    g = gs.read(DEBIAN)
    return g.num_nodes, *map(np.array, g.coo())


SHAPES: dict[str, Callable[[int, np.random.Generator], EdgeList]] = {
    "DAG": dag,
    "random": uniform,
    "Debian": debian,
}


class Workload:
    """One graph, and the arguments that the queries on it take."""

    def __init__(self, shape: str, nodes: int, store: gs.Store) -> None:
        rng = np.random.default_rng(0)
        self.num_nodes, self.src, self.dst = SHAPES[shape](nodes, rng)
        self.tenth_of_nodes = _sorted_tenth(self.num_nodes, rng)
        self.tenth_of_edges = _sorted_tenth(len(self.src), rng)
        self.start, self.end = int(self.src[0]), int(self.dst[-1])
        store.save(shape, gs.Graph.from_edges(self.src, self.dst, self.num_nodes))
        self.stored = store.load(shape)

    @cached_property
    def ones(self) -> np.ndarray:
        # float64, which SciPy's graph functions would otherwise convert to while being timed.
        return np.ones(len(self.src))

    def to_scipy(self) -> scipy.sparse.csr_array:
        """A new matrix whose entries count the edges between two nodes."""
        shape = (self.num_nodes, self.num_nodes)
        return scipy.sparse.csr_array((self.ones, (self.src, self.dst)), shape=shape)

    @cached_property
    def matrix(self) -> scipy.sparse.csr_array:
        return self.to_scipy()

    @cached_property
    def transposed(self) -> scipy.sparse.csr_array:
        return self.matrix.T.tocsr()

    @cached_property
    def _igraph(self) -> igraph.Graph:
        return igraph.Graph(self.num_nodes, self._pairs(), directed=True)

    def fresh_igraph(self) -> igraph.Graph:
        """A copy that has answered nothing, since igraph remembers such facts as being acyclic."""
        return self._igraph.copy()

    @cached_property
    def rustworkx(self) -> rustworkx.PyDiGraph:
        graph = rustworkx.PyDiGraph()
        graph.add_nodes_from(range(self.num_nodes))
        graph.extend_from_edge_list(list(self._pairs()))
        return graph

    def _pairs(self) -> zip:
        return zip(self.src.tolist(), self.dst.tolist(), strict=True)


def _sorted_tenth(count: int, rng: np.random.Generator) -> np.ndarray:
    return np.sort(rng.choice(count, count // 10, replace=False)).astype(np.int32)
