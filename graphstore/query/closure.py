"""Reach from all nodes at once: how much each one reaches, and which edges add nothing to it."""

import numpy as np
from numpy.typing import NDArray

from graphstore.graph import Graph
from graphstore.graph.internals import parts_of, select
from graphstore.kernels import closure as kernels
from graphstore.kernels.arrays import Ids
from graphstore.kernels.components import gabow
from graphstore.kernels.gather import check_ids, take
from graphstore.kernels.order import all_rise
from graphstore.query.cycles import cycle_error, self_loops
from graphstore.query.results import Partition
from graphstore.query.subgraphs import Subgraph
from graphstore.system.reporting import progress

# On a smaller graph, a depth-first search gains nothing by prefetching.
_MOST_NODES_IN_CACHE = 1 << 17


def transitive_reduction(g: Graph, *, allow_cycles: bool = False) -> Subgraph:
    """All the nodes, with the fewest edges by which each still reaches what it did.

    An edge goes if another path joins its ends. Of parallel edges, only the lowest id can stay.
    Nodes keep their ids, and edges their order. A cycle raises `CycleError`, unless
    `allow_cycles=True` makes each strong component count as one node: the edges inside it stay,
    self-loops too, and of those from one component to another only the lowest id can.

    >>> import graphstore as gs
    >>> g = gs.Graph.from_names(["app", "app", "http"], ["http", "libc", "libc"])
    >>> gs.transitive_reduction(g).edges.tolist()
    [0, 2]
    """
    parts = _sorted_components(g)
    is_cyclic = len(parts) < g.num_nodes or len(self_loops(g)) > 0
    if is_cyclic and not allow_cycles:
        raise cycle_error(g, "reduce the graph", "allow_cycles=True to keep the edges on cycles")
    with progress("Reducing the graph", len(parts)) as advance:
        dag = kernels.sort_condensation(*g.coo(), parts.labels, len(parts), with_ids=True)
        kept = _inner_edges(g, parts) if is_cyclic else np.zeros(g.num_edges, np.bool_)
        kernels.mark_needed(*dag, kept.view(np.uint8), advance)
    nodes = np.arange(g.num_nodes, dtype=g.index_dtype)
    edges = np.flatnonzero(kept).astype(g.index_dtype)
    src, dst = (take(ends, edges) for ends in g.coo())
    return Subgraph(select(g, nodes, edges, src, dst), nodes, edges)


def descendant_counts(g: Graph) -> Ids:
    """For every node, how many other nodes a path leads to from it: `len(descendants(g, v))`.

    The counts are exact. A node never counts itself, even on a cycle.

    >>> import graphstore as gs
    >>> gs.descendant_counts(gs.Graph.from_edges([0, 1, 2, 2], [1, 2, 1, 3])).tolist()
    [3, 2, 2, 0]
    """
    parts_of(g)  # refuses anything but a Graph
    return _count_ancestors(g.reverse(), "Counting descendants")


def ancestor_counts(g: Graph) -> Ids:
    """For every node, from how many other nodes a path leads to it: `len(ancestors(g, v))`.

    This is `descendant_counts` against the direction of the edges.

    >>> import graphstore as gs
    >>> gs.ancestor_counts(gs.Graph.from_edges([0, 1, 2, 2], [1, 2, 1, 3])).tolist()
    [0, 2, 2, 3]
    """
    return _count_ancestors(g, "Counting ancestors")


def _count_ancestors(g: Graph, label: str) -> Ids:
    parts = _sorted_components(g)
    with progress(label, 2 * len(parts)) as advance:  # the kernel passes each component twice
        dag = kernels.sort_condensation(*g.coo(), parts.labels, len(parts), with_ids=False)
        totals = kernels.weigh_ancestors(*dag[:3], parts.sizes.copy(), advance)
        return take(totals - 1, parts.labels)


def _sorted_components(g: Graph) -> Partition:
    """The strong components, numbered in a topological order.

    Ids that are one already are kept: a model's put the ends of an edge nearer than a search would.
    """
    parts_of(g)  # refuses anything but a Graph
    n, (src, dst) = g.num_nodes, g.coo()
    if all_rise(src, dst, n):
        return Partition(np.arange(n, dtype=g.index_dtype), n)
    if all_rise(dst, src, n):
        return Partition(np.arange(n - 1, -1, -1, dtype=g.index_dtype), n)
    out, finished = g.csr(), np.full(n, -n - 1, g.index_dtype)
    # The search finishes a component only after all that it leads to.
    count = gabow(out.indptr, out.indices, finished, 0, n > _MOST_NODES_IN_CACHE)
    return Partition(count - 1 - finished, count)


def _inner_edges(g: Graph, parts: Partition) -> NDArray[np.bool_]:
    """A mask of the edges inside a component, with only the first of parallel ones."""
    indptr, indices, edge_ids = g.csr()
    inside = np.repeat(parts.labels, np.diff(indptr)) == take(parts.labels, indices)
    # A row is sorted by neighbour and then id, so an edge follows the one that it repeats.
    first = np.ones(len(indices) + 1, np.bool_)
    first[1:-1] = indices[1:] != indices[:-1]
    first[indptr] = True
    edges = edge_ids[inside & first[:-1]]
    check_ids(edges, g.num_edges)
    mask = np.zeros(g.num_edges, np.bool_)
    mask[edges] = True
    return mask
