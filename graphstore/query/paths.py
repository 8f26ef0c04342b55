"""Paths between two nodes, by a search from both ends."""

import numpy as np

from graphstore.graph import Graph
from graphstore.graph.internals import layout, layouts, resolve_node
from graphstore.graph.resolve import NodeLike
from graphstore.kernels.dijkstra import Dijkstra, lightest_meeting
from graphstore.kernels.meet import connects, shortest
from graphstore.kernels.search import Search
from graphstore.query.results import Path, weighed
from graphstore.query.weights import edge_lengths
from graphstore.system.reporting import progress


def shortest_path(
    g: Graph, source: NodeLike, target: NodeLike, *, weight: str | None = None
) -> Path | None:
    """A path with the fewest edges from `source` to `target`, or None if there is no path.

    From a node to itself it is that node, with no edge. Among parallel edges it takes the lowest
    id. Of several shortest paths, the same one is chosen on every run, but the choice may change
    between releases. The search works from both ends, so a near target costs little.

    With `weight`, the name of a numeric edge attribute, it is a path of the least total weight,
    which is its `length`. No weight may be negative, null or NaN, and an edge of infinite weight
    is never taken. Among parallel edges it takes the lightest.

    >>> import graphstore as gs
    >>> g = gs.Graph.from_names(["app", "http", "tls", "http"], ["http", "tls", "libc", "libc"])
    >>> path = gs.shortest_path(g, "app", "libc")
    >>> g.names_of(path.nodes), path.edges.tolist()
    (['app', 'http', 'libc'], [0, 3])
    >>> gs.shortest_path(g, "libc", "app") is None
    True
    >>> path = gs.shortest_path(g.with_attrs(edges={"ms": [1, 2, 3, 9]}), 0, 3, weight="ms")
    >>> g.names_of(path.nodes), path.length
    (['app', 'http', 'tls', 'libc'], 6.0)
    """
    if weight is not None:
        return _lightest_path(g, resolve_node(g, source), resolve_node(g, target), weight)
    out, into = layouts(g)
    forward = Search(g._id(source), out.reader, into.reader, True)
    backward = Search(g._id(target), into.reader, out.reader, True)
    return shortest(Path, forward, backward, out.shared.edge_ids, into.shared.edge_ids)


def has_path(g: Graph, source: NodeLike, target: NodeLike) -> bool:
    """Whether a path leads from `source` to `target`. Every node has one to itself.

    >>> import graphstore as gs
    >>> g = gs.Graph.from_edges([0, 1], [1, 2])
    >>> gs.has_path(g, 0, 2), gs.has_path(g, 2, 0)
    (True, False)
    """
    out, into = layouts(g)
    forward = Search(g._id(source), out.reader, into.reader)
    return connects(forward, Search(g._id(target), into.reader, out.reader))


def _lightest_path(g: Graph, source: int, target: int, weight: str) -> Path | None:
    weights = edge_lengths(g, weight)
    forward = Dijkstra(g.num_nodes, layout(g, "csr"), weights, source, keep_tree=True)
    backward = Dijkstra(g.num_nodes, layout(g, "csc"), weights, target, keep_tree=True)
    with progress("Finding a path") as advance:
        middle = lightest_meeting(forward, backward, advance)
    if middle is None:
        return None
    first_nodes, first_edges = forward.way_back(middle)
    last_nodes, last_edges = backward.way_back(middle)
    path = Path(
        nodes=np.concatenate([first_nodes[:0:-1], last_nodes]),
        edges=np.concatenate([first_edges[::-1], last_edges]),
    )
    return weighed(path, edge_weights=weights)
