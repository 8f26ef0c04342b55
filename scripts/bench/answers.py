"""Bring each library's result into a form that can be compared with the others'.

Where several results are right, the form is what they share, once the result has been verified.
"""

from collections.abc import Iterable
from itertools import chain

import igraph
import networkit
import numpy as np
import rustworkx
import scipy.sparse
from scipy.sparse import csgraph
from shapes import Workload

import graphstore as gs


class WrongAnswerError(Exception):
    """A result is wrong in itself, or differs from another library's."""


def require(holds: object, claim: str) -> None:
    if not holds:
        raise WrongAnswerError(f"it is not true that {claim}")


def as_is(_: Workload, result: object) -> object:
    return result


def node_set(_: Workload, nodes: object) -> np.ndarray:
    return np.sort(list(nodes) if isinstance(nodes, set) else nodes)


def sorted_order(w: Workload, order: object) -> int:
    require(np.array_equal(np.sort(order), np.arange(w.num_nodes)), "each node comes once")
    position = np.argsort(order)
    require((position[w.src] < position[w.dst]).all(), "every edge points forward")
    return len(position)


def partition(labels: object) -> np.ndarray:
    """Each node's part, named by its smallest node."""
    _, smallest, part = np.unique(labels, return_index=True, return_inverse=True)
    return smallest[part]


def group_of_each(w: Workload, groups: list) -> np.ndarray:
    """The position of each node's group, or -1."""
    labels = np.full(w.num_nodes, -1)
    members = np.fromiter(chain.from_iterable(groups), dtype=np.int64)
    labels[members] = np.repeat(np.arange(len(groups)), list(map(len, groups)))
    return labels


def hop_counts(w: Workload, distances: object) -> np.ndarray:
    """No path is -1, where the peers have infinity or the largest float."""
    distances = np.ravel(distances)
    return np.where(distances > w.num_nodes, -1, distances)


def path_length(w: Workload, nodes: object) -> int:
    nodes = np.asarray(nodes)
    if len(nodes):
        require((nodes[0], nodes[-1]) == (w.start, w.end), "the path joins its ends")
    if len(nodes) > 1:
        require(w.matrix[nodes[:-1], nodes[1:]].all(), "the path follows edges")
    return len(nodes)


def breaks_every_cycle(w: Workload, edges: object) -> bool:
    src, dst = np.delete(w.src, edges), np.delete(w.dst, edges)
    rest = scipy.sparse.coo_array((np.ones(len(src)), (src, dst)), shape=w.matrix.shape)
    count, _ = csgraph.connected_components(rest.tocsr(), connection="strong")
    require(count == w.num_nodes and (src != dst).all(), "no cycle is left")
    return True


def _columns(pairs: Iterable[tuple[int, int]]) -> np.ndarray:
    return np.fromiter(chain.from_iterable(pairs), dtype=np.int64).reshape(-1, 2).T


def edge_list(_: Workload, graph: object) -> np.ndarray:
    """The sorted edges of any library's graph, parallel ones repeated."""
    if isinstance(graph, gs.Graph):
        src, dst = graph.coo()
    elif isinstance(graph, igraph.Graph):
        src, dst = _columns(graph.get_edgelist())
    elif isinstance(graph, networkit.Graph):
        src, dst = _columns(graph.iterEdges())
    elif isinstance(graph, rustworkx.PyDiGraph):
        src, dst = _columns(graph.edge_list())
    else:
        entries = graph.tocoo()
        src, dst = (np.repeat(ends, entries.data.astype(int)) for ends in entries.coords)
    return np.sort(src.astype(np.int64) << 32 | dst)


def degree_sequence(w: Workload, graph: object) -> np.ndarray:
    """The sorted out- and in-degrees, for graphs whose nodes each library numbers its own way."""
    edges = edge_list(w, graph)
    degrees = (np.unique_counts(ends).counts for ends in (edges >> 32, edges & 0xFFFFFFFF))
    return np.concatenate([np.sort(counts) for counts in degrees])


def csr_rows(indptr: np.ndarray, indices: np.ndarray, counts: object = 1) -> np.ndarray:
    """A CSR's edges in the order in which it holds them."""
    rows = np.repeat(np.arange(len(indptr) - 1), np.diff(indptr))
    return np.repeat(rows << 32 | indices, np.asarray(counts, dtype=int))
