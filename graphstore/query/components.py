"""Strong and weak components, and the graph of the strong ones."""

import numpy as np

from graphstore.graph import Adjacency, Graph
from graphstore.graph.internals import assemble, layout_if_built, parts_of
from graphstore.kernels import components as kernels
from graphstore.kernels.arrays import Ids
from graphstore.query.cycles import peel_sources
from graphstore.query.results import Partition, group_by_label

# A smaller graph fits in the cache, where Tarjan's jumps cost little.
_LEAST_EDGES_TO_FLOOD = 1 << 19


def strongly_connected_components(g: Graph) -> Partition:
    """Divide the nodes into the largest groups in which each node can reach every other.

    A node on no cycle is a component by itself. Components are numbered by their smallest node.

    >>> import graphstore as gs
    >>> g = gs.Graph.from_edges([0, 1, 2, 3], [1, 2, 3, 1])
    >>> [part.tolist() for part in gs.strongly_connected_components(g)]
    [[0], [1, 2, 3]]
    """
    # Trimming: a queue can fetch its rows ahead of time, which a depth-first search cannot.
    alone = peel_sources(g)
    if len(alone) == g.num_nodes:
        return Partition(np.arange(g.num_nodes, dtype=g.index_dtype), g.num_nodes)
    out = g.csr()
    marks = np.full(g.num_nodes, -g.num_nodes - 1, g.index_dtype)
    marks[alone] = alone
    # The in-edges save less time than building them would take.
    if g.num_edges >= _LEAST_EDGES_TO_FLOOD and (into := layout_if_built(g, "csc")):
        _mark_giant_component(out, into, marks)
    kernels.tarjan(out.indptr, out.indices, marks)
    return Partition(marks, kernels.number_components(marks))


def _mark_giant_component(out: Adjacency, into: Adjacency, marks: Ids) -> None:
    """Finish the busiest node's component: all that it reaches and is reached by.

    Most large graphs with cycles have one giant component. Two breadth-first floods find it
    without reading most edges, while a depth-first search waits on memory at every node.
    """
    start = kernels.busiest_node(out.indptr, into.indptr)
    floods = np.zeros(len(marks), np.uint8)
    for ahead, behind in (out, into), (into, out):
        if not kernels.flood(
            ahead.indptr, ahead.indices, behind.indptr, behind.indices, start, floods
        ):
            return
    giant = floods == 2
    np.putmask(marks, giant, giant.argmax())


def weakly_connected_components(g: Graph) -> Partition:
    """Divide the nodes into the groups that edges join, whichever way the edges point.

    Components are numbered by their smallest node.

    >>> import graphstore as gs
    >>> g = gs.Graph.from_edges([0, 3], [2, 2])
    >>> [part.tolist() for part in gs.weakly_connected_components(g)]
    [[0, 2, 3], [1]]
    """
    parts_of(g)  # refuses anything but a Graph
    parents = np.arange(g.num_nodes, dtype=g.index_dtype)
    kernels.unite(*g.coo(), parents)
    return Partition(parents, kernels.number_components(parents))


def condensation(g: Graph) -> tuple[Graph, Partition]:
    """Shrink each strong component to one node. Return that graph and the components.

    Node k stands for component k. Two nodes have one edge if any edge joins their components,
    so the result has no cycles and no parallel edges. It has no names or attributes.

    >>> import graphstore as gs
    >>> dag, parts = gs.condensation(gs.Graph.from_edges([0, 1, 0, 1], [1, 0, 2, 2]))
    >>> dag.num_nodes, dag.successors(0).tolist(), parts.labels.tolist()
    (2, [1], [0, 0, 1])
    """
    parts = strongly_connected_components(g)
    _, members = group_by_label(parts.labels, parts.sizes)
    out = g.csr()
    src, dst = np.empty_like(out.indices), np.empty_like(out.indices)
    count = kernels.condense(out.indptr, out.indices, parts.labels, members, src, dst)
    for ends in src, dst:
        ends.resize(count, refcheck=False)  # in place: a slice would keep all the memory
    return assemble(len(parts), src, dst), parts
