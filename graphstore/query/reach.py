"""What can be reached from where: descendants, ancestors and distances.

A search that ends after a few nodes spends most of its time here, on its arguments and its result.
"""

from typing import Literal, overload

import numpy as np

from graphstore.graph import Graph
from graphstore.graph.arguments import whole_number
from graphstore.graph.internals import layout, parts_of, resolve_node
from graphstore.graph.resolve import ONE_NODE, NodeLike, NodesLike
from graphstore.kernels.arrays import Floats, Ids
from graphstore.kernels.dijkstra import Dijkstra
from graphstore.kernels.search import Search
from graphstore.query.weights import edge_lengths
from graphstore.system.reporting import progress

Direction = Literal["out", "in", "both"]


def descendants(
    g: Graph, nodes: NodesLike, *, depth: int | None = None, include_start: bool = False
) -> Ids:
    """The nodes that a path leads to from any of `nodes`, as ascending ids.

    `depth` keeps those at most that many edges away. The start nodes are all left out, even one
    that lies on a cycle or descends from another; with `include_start` they are all listed.
    The cost is that of the nodes found and their edges, not of the graph.

    >>> import graphstore as gs
    >>> g = gs.Graph.from_names(["app", "http", "tls"], ["http", "tls", "libc"])
    >>> g.names_of(gs.descendants(g, "http"))
    ['tls', 'libc']
    >>> g.names_of(gs.descendants(g, "app", depth=1, include_start=True))
    ['app', 'http']
    """
    return _reach(g, nodes, "out", depth, include_start)


def ancestors(
    g: Graph, nodes: NodesLike, *, depth: int | None = None, include_start: bool = False
) -> Ids:
    """The nodes from which a path leads to any of `nodes`, as ascending ids.

    This is `descendants` against the direction of the edges, with the same options.

    >>> import graphstore as gs
    >>> g = gs.Graph.from_names(["app", "http", "tls"], ["http", "tls", "libc"])
    >>> g.names_of(gs.ancestors(g, "tls"))
    ['app', 'http']
    """
    return _reach(g, nodes, "in", depth, include_start)


@overload
def distances(g: Graph, source: NodeLike, *, weight: None = None) -> Ids: ...
@overload
def distances(g: Graph, source: NodeLike, *, weight: str) -> Floats: ...
def distances(g: Graph, source: NodeLike, *, weight: str | None = None) -> Ids | Floats:
    """For every node, the fewest edges on a path to it from `source`, or -1 if there is none.

    With `weight`, an edge attribute as in `shortest_path`, it is the least total weight instead:
    a float64, and `inf` if there is no path.

    >>> import graphstore as gs
    >>> gs.distances(gs.Graph.from_edges([0, 1, 2, 1], [1, 2, 3, 3]), 1).tolist()
    [-1, 0, 1, 1]
    >>> g = gs.Graph.from_edges([0, 1, 2, 1], [1, 2, 3, 3], edge_attrs={"km": [1, 2, 0.5, 4]})
    >>> gs.distances(g, 1, weight="km").tolist()
    [inf, 0.0, 2.0, 2.5]
    """
    if weight is not None:
        node, weights = resolve_node(g, source), edge_lengths(g, weight)
        return search_by_weight(g, node, "csr", weights, keep_tree=False).distances
    start = np.int64(resolve_node(g, source))  # A plain int might be taken for a label.
    search = begin_search(g, start, "out", keep_levels=True)
    search.run()
    return search.distances()


def begin_search(
    g: Graph, nodes: NodesLike, direction: Direction, *, keep_levels: bool = False
) -> Search:
    """A search that has found only `nodes`.

    The opposite layout speeds up a wide search, but by less than building it would cost.
    """
    topology = parts_of(g).topology
    starts = g._id(nodes) if type(nodes) in ONE_NODE else g._ids(nodes)  # type: ignore[arg-type]
    ahead, behind = topology.outgoing, topology.incoming
    if direction == "in":
        ahead, behind = behind, ahead
    both_ways = direction == "both"
    opposite = behind.reader if both_ways or behind.is_built else None
    return Search(starts, ahead.reader, opposite, keep_levels, both_ways)


def search_by_weight(
    g: Graph,
    start: int,
    rows: Literal["csr", "csc"],
    weights: Floats | None,
    *,
    keep_tree: bool = True,
) -> Dijkstra:
    """A finished search for the lightest paths from `start`; over the CSC, for those to it."""
    search = Dijkstra(g.num_nodes, layout(g, rows), weights, start, keep_tree)
    with progress("Measuring distances", g.num_nodes) as advance:
        search.run(advance)
    return search


def _reach(
    g: Graph, nodes: NodesLike, direction: Direction, depth: int | None, include_start: bool
) -> Ids:
    if depth is not None:
        depth = whole_number(depth, "depth")
    search = begin_search(g, nodes, direction)
    search.run(depth)
    return search.ascending(include_start)
