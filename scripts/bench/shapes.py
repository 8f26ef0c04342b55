"""The graphs to measure on, each in the form that each library likes best."""

import math
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import igraph
import numpy as np
import rustworkx
import scipy.sparse
from scipy.sparse import csgraph

import graphstore as gs

EdgeList = tuple[int, np.ndarray, np.ndarray]  # The number of nodes, sources, targets.
Shape = Callable[[int, np.random.Generator], EdgeList]

EDGES_PER_NODE = 10
DEEP_REACH = 29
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


def chain(nodes: int, _rng: np.random.Generator) -> EdgeList:
    ids = np.arange(nodes, dtype=np.int32)
    return nodes, ids[:-1], ids[1:]


def tree(nodes: int, rng: np.random.Generator) -> EdgeList:
    """Each node is the child of a random earlier one."""
    children = np.arange(1, nodes, dtype=np.int32)
    return nodes, rng.integers(children, dtype=np.int32), children


def grid(nodes: int, _rng: np.random.Generator) -> EdgeList:
    """A square whose edges point right and down."""
    side = math.isqrt(nodes)
    ids = np.arange(side * side, dtype=np.int32).reshape(side, side)
    return ids.size, np.append(ids[:, :-1], ids[:-1]), np.append(ids[:, 1:], ids[1:])


def small_cycles(nodes: int, rng: np.random.Generator) -> EdgeList:
    """Separate rings of two to eight nodes."""
    ends = np.cumsum(rng.integers(2, 9, size=nodes // 5))
    src = np.arange(ends[-1], dtype=np.int32)
    dst = src + 1
    dst[ends - 1] = np.append(0, ends[:-1])
    return len(src), src, dst


def rmat(nodes: int, rng: np.random.Generator) -> EdgeList:
    """A power-law graph: each bit of an edge's ends picks a quadrant, with Graph500's odds."""
    bits = round(math.log2(nodes))
    src, dst = np.zeros((2, EDGES_PER_NODE * nodes), dtype=np.int32)
    quadrants = np.repeat(np.arange(4, dtype=np.int8), [57, 19, 19, 5])
    for _ in range(bits):
        quadrant = quadrants[rng.integers(len(quadrants), size=len(src), dtype=np.uint8)]
        src, dst = src << 1 | quadrant >> 1, dst << 1 | quadrant & 1
    return 1 << bits, src, dst


def deep(nodes: int, rng: np.random.Generator) -> EdgeList:
    """Like a model: each node reads two of the few before it."""
    dst = np.repeat(np.arange(1, nodes, dtype=np.int32), 2)
    return nodes, dst - rng.integers(1, np.minimum(dst, DEEP_REACH) + 1, dtype=np.int32), dst


def shuffled(shape: Shape) -> Shape:
    """The same shape with its node ids drawn at random."""

    def generate(nodes: int, rng: np.random.Generator) -> EdgeList:
        nodes, src, dst = shape(nodes, rng)
        ids = rng.permutation(nodes).astype(np.int32)
        return nodes, ids[src], ids[dst]

    return generate


def debian(_nodes: int, _rng: np.random.Generator) -> EdgeList:
    """Debian's packages, at their own size."""
    g = gs.read(DEBIAN)
    return g.num_nodes, *map(np.array, g.coo())


SHAPES: dict[str, Shape] = {
    "random": uniform,
    "DAG": dag,
    "R-MAT": shuffled(rmat),
    "chain": chain,
    "shuffled chain": shuffled(chain),
    "tree": tree,
    "grid": grid,
    "cycles": small_cycles,
    "deep": deep,
    "Debian": debian,
}
EVERY_SHAPE = list(SHAPES)
CYCLIC = ["random", "R-MAT", "cycles", "Debian"]
ACYCLIC = [shape for shape in SHAPES if shape not in CYCLIC]


class Workload:
    """One graph, and the arguments that the queries on it take."""

    def __init__(self, shape: str, nodes: int, store: gs.Store) -> None:
        rng = np.random.default_rng(0)
        self.num_nodes, self.src, self.dst = SHAPES[shape](nodes, rng)
        self.tenth_of_nodes = _sorted_tenth(self.num_nodes, rng)
        self.tenth_of_edges = _sorted_tenth(len(self.src), rng)
        # Searches go through a hub from as far away as can be, so that they have work to do.
        hub = int(np.argmax(np.diff(self.matrix.indptr) * np.diff(self.transposed.indptr)))
        self.start, self.sink = _furthest(self.transposed, hub), _furthest(self.matrix, hub)
        self.end = _furthest(self.matrix, self.start)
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


def _furthest(matrix: scipy.sparse.csr_array, node: int) -> int:
    return int(csgraph.breadth_first_order(matrix, node, return_predecessors=False)[-1])


def _sorted_tenth(count: int, rng: np.random.Generator) -> np.ndarray:
    return np.sort(rng.choice(count, count // 10, replace=False)).astype(np.int32)
