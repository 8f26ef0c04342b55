"""Cutting a part out of a graph: by its nodes, its edges, a neighbourhood or two boundaries."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from graphstore.errors import InputError
from graphstore.graph import Adjacency, Graph
from graphstore.graph.arguments import one_of, whole_number
from graphstore.graph.internals import layout_if_built, resolve_edges, resolve_nodes, select
from graphstore.graph.resolve import EdgesLike, NodesLike
from graphstore.kernels.arrays import Ids
from graphstore.kernels.induce import Selection, renumber
from graphstore.kernels.meet import overlap
from graphstore.kernels.records import Records
from graphstore.pickles import stable
from graphstore.query.reach import Direction, begin_search
from graphstore.system.reporting import counted, quoted
from graphstore.system.threads import split, thread_map

# From this share of the nodes up, one pass over the edge list beats reading rows and sorting.
_SHARE_FOR_FULL_PASS = 1 / 2
_ROWS_PER_THREAD = 1 << 14


@stable
@dataclass(frozen=True, eq=False)
class Subgraph:
    """A part of a graph as a graph of its own, with the way back to its parent.

    Node `i` of `graph` is the parent's node `nodes[i]`, and edge `j` is its edge `edges[j]`;
    both arrays are read-only. Names and attributes follow, gathered on first use.

    >>> import graphstore as gs
    >>> part = gs.subgraph(gs.Graph.from_edges([0, 1, 2], [1, 2, 3]), [2, 3])
    >>> part.graph.num_nodes, part.nodes.tolist(), part.edges.tolist()
    (2, [2, 3], [2])
    """

    graph: Graph
    nodes: Ids
    edges: Ids

    def __post_init__(self) -> None:
        # The graph gathers its names and attributes by these arrays, later.
        self.nodes.setflags(write=False)
        self.edges.setflags(write=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    def __repr__(self) -> str:
        size = f"{counted(len(self.nodes), 'node')}, {counted(len(self.edges), 'edge')}"
        return f"<{type(self).__name__}: {size}>"


def subgraph(g: Graph, nodes: NodesLike) -> Subgraph:
    """The subgraph induced by `nodes`: those nodes, and every edge that joins two of them.

    `nodes` are ids, names, or a mask with a bool per node. A node's new id is its position among
    them, so a repeat is an `InputError`. The edges stay in the parent's order, as do a set's nodes.

    >>> import graphstore as gs
    >>> g = gs.Graph.from_names(["app", "http", "tls"], ["http", "tls", "libc"])
    >>> part = gs.subgraph(g, ["tls", "http"])
    >>> part.graph.names_of(part.graph.successors("http")), part.nodes.tolist()
    (['tls'], [2, 1])
    """
    return _induced(g, ascending_if_set(nodes, resolve_nodes(g, nodes)).copy())


def edge_subgraph(g: Graph, edges: EdgesLike, *, keep_nodes: bool = False) -> Subgraph:
    """The subgraph that has just `edges`, and the nodes that they touch.

    `edges` are edge ids, or a mask with a bool per edge. An edge's new id is its position among
    them, so a repeat is an `InputError`. Nodes are numbered edge by edge, source before target;
    with `keep_nodes`, all the parent's nodes stay and keep their ids.

    >>> import graphstore as gs
    >>> g = gs.Graph.from_edges([0, 1, 2], [1, 2, 3])
    >>> gs.edge_subgraph(g, [2, 1]).nodes.tolist()
    [2, 3, 1]
    >>> gs.edge_subgraph(g, [2, 1], keep_nodes=True).nodes.tolist()
    [0, 1, 2, 3]
    """
    ids = ascending_if_set(edges, resolve_edges(g, edges)).copy()
    if len(Selection(g.num_edges, ids)) < len(ids):
        raise InputError(
            f"edge {first_repeat(ids)} is listed more than once\n"
            "List each edge once: its position becomes its id in the subgraph."
        )
    return _cut(g, np.arange(g.num_nodes if keep_nodes else 0, dtype=g.index_dtype), ids)


def khop_subgraph(g: Graph, nodes: NodesLike, k: int, *, direction: Direction = "out") -> Subgraph:
    """The subgraph induced by `nodes` and all that lie within `k` hops of them.

    A hop follows an edge ("out"), goes against one ("in"), or does either, chosen afresh at each
    hop ("both"). Nodes and edges stay in the parent's order.

    >>> import graphstore as gs
    >>> g = gs.Graph.from_edges([0, 1, 2, 4], [1, 2, 3, 2])
    >>> gs.khop_subgraph(g, 1, 1).nodes.tolist()
    [1, 2]
    >>> gs.khop_subgraph(g, 0, 3, direction="both").nodes.tolist()
    [0, 1, 2, 3, 4]
    """
    k = whole_number(k, "k")
    one_of(direction, "direction", ("out", "in", "both"))
    search = begin_search(g, nodes, direction)
    search.run(k)
    return _induced(g, search.ascending())


def subgraph_between(g: Graph, sources: NodesLike, targets: NodesLike) -> Subgraph:
    """The subgraph induced by every node on a way from one of `sources` to one of `targets`.

    A way may go round a cycle, or pass other sources and targets. A source that leads to no
    target is left out, as is a target that no source leads to; a node that is both is kept.
    Nodes and edges stay in the parent's order. The cost follows the smaller of the sources'
    descendants and the targets' ancestors.

    >>> import graphstore as gs
    >>> g = gs.Graph.from_edges([0, 1, 1, 2, 3], [1, 2, 4, 3, 5])
    >>> gs.subgraph_between(g, 1, 3).nodes.tolist()
    [1, 2, 3]
    """
    nodes = overlap(begin_search(g, sources, "out"), begin_search(g, targets, "in"))
    return _induced(g, nodes)


def _induced(g: Graph, nodes: Ids) -> Subgraph:
    """Take over `nodes`."""
    num_nodes = g.num_nodes
    selection = Selection(num_nodes, nodes)
    if len(selection) < len(nodes):
        repeat = first_repeat(nodes)
        raise InputError(
            f"node {quoted(g.names_of([repeat])[0])} (id {repeat}) is listed more than once\n"
            "List each node once: its position becomes its id in the subgraph."
        )
    if len(nodes) >= _SHARE_FOR_FULL_PASS * num_nodes:
        return _cut(g, nodes, selection.edges_in_list(*g.coo()))
    # Either layout has each edge once, so one that is there saves building the other.
    out = layout_if_built(g, "csr")
    into = None if out else layout_if_built(g, "csc")
    rows = out or into or g.csr()
    found = _edges_in_rows(selection, rows)
    del selection  # The result takes its memory.
    edges, owners, others = found.in_id_order(len(rows.indices))
    src, dst = (others, owners) if into else (owners, others)
    return Subgraph(select(g, nodes, edges, src, dst), nodes, edges)


def _edges_in_rows(selection: Selection, rows: Adjacency) -> Records:
    selection.find_places()
    if len(selection) < 2 * _ROWS_PER_THREAD:  # Sharing would take longer than a few rows do.
        return selection.edges_in_rows(rows, 0, len(selection))
    shares = split(len(selection), least=_ROWS_PER_THREAD)
    found, *rest = thread_map(lambda share: selection.edges_in_rows(rows, *share), shares)
    for records in rest:
        found.take_over(records)
    return found


def _cut(g: Graph, first_nodes: Ids, edges: Ids) -> Subgraph:
    """Take over `edges`."""
    nodes, src, dst = renumber(g.num_nodes, *g.coo(), edges, first_nodes)
    return Subgraph(select(g, nodes, edges, src, dst), nodes, edges)


def ascending_if_set(given: object, ids: Ids) -> Ids:
    """A set of names iterates in another order on every run."""
    return np.sort(ids) if isinstance(given, set | frozenset) else ids


def first_repeat(ids: Ids) -> int:
    is_repeat = np.ones(len(ids), np.bool_)
    is_repeat[np.unique(ids, return_index=True)[1]] = False
    return int(ids[is_repeat.argmax()])
