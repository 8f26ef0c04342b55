"""Which part of a graph a picture shows, and whether that is little enough to read."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphstore.dataflow import Dataflow
from graphstore.dataflow.assemble import EDGE_ATTRS, NODE_ATTRS
from graphstore.dataflow.values import scope_number, structure_of
from graphstore.drawing.groups import NO_GROUP, groups_of, nodes_of
from graphstore.errors import InputError
from graphstore.graph import Graph
from graphstore.graph.buffers import is_text, text_array, to_numpy
from graphstore.graph.column import Column
from graphstore.graph.internals import parts_of, resolve_edges
from graphstore.graph.names import Names
from graphstore.kernels.arrays import Ids
from graphstore.query import Path, Subgraph, edge_subgraph, strongly_connected_components, subgraph
from graphstore.query.cycles import cyclic_labels
from graphstore.system.reporting import counted

MOST_NODES = 500
MOST_ARROWS = 1500


class View(NamedTuple):
    """A part of a graph, with its nodes' names and groups, and masks of what is highlighted."""

    graph: Graph
    names: list[str]
    groups: list[int]
    marked_nodes: NDArray[np.bool_]
    marked_edges: NDArray[np.bool_]
    hidden_constants: int


def choose_view(
    g: Graph,
    highlight: Any,
    only: Any,
    cycles: bool,
    scope: str | None,
    constants: bool,
    groups: Any,
) -> View:
    """The nodes that pass every filter, with the edges among them."""
    nodes = np.arange(parts_of(g).num_nodes) if only is None else np.unique(nodes_of(g, only))
    marked_nodes = nodes_of(g, [] if highlight is None else highlight)
    if scope is not None:
        nodes = nodes[_lie_in(g, scope, nodes)]
    if cycles:
        among = g if len(nodes) == g.num_nodes else subgraph(g, nodes).graph
        components = strongly_connected_components(among)
        nodes = nodes[np.isin(components.labels, cyclic_labels(among, components))]
    hidden = np.zeros(len(nodes), np.bool_)
    if is_model(g) and not constants:
        hidden = _are_constants(g, nodes) & ~np.isin(nodes, marked_nodes)
    nodes = nodes[~hidden]
    if len(nodes) > MOST_NODES:
        raise too_large(g, counted(len(nodes), "node"), MOST_NODES)
    part = _cycles_alone(subgraph(g, nodes)) if cycles else subgraph(g, nodes)
    marked = np.isin(nodes, marked_nodes), np.isin(part.edges, _edges(g, highlight))
    labels = [NO_GROUP] * len(nodes) if groups is None else groups_of(g, groups, nodes, is_model(g))
    return View(part.graph, g.names_of(nodes), labels, *marked, int(hidden.sum()))


def _cycles_alone(part: Subgraph) -> Subgraph:
    """Without the edges that lead from one cyclic component to another."""
    labels, (src, dst) = strongly_connected_components(part.graph).labels, part.graph.coo()
    inner = edge_subgraph(part.graph, labels[src] == labels[dst], keep_nodes=True)
    return Subgraph(inner.graph, part.nodes, part.edges[inner.edges])


def too_large(g: Graph, amount: str, limit: int) -> InputError:
    scope = " one scope (--scope PATH)," if is_model(g) else ""
    return InputError(
        f"cannot draw {amount}: a picture is readable up to about {limit:,}\n"
        f"Narrow the view to a neighbourhood (NODE --hops K --direction WAY),{scope} a path "
        "(NODE --to NODE) or the cycles (--cycles), or use --only-nodes, --only-edges, --collapse "
        "or --reduce. In Python, pass only= a subgraph, a path or some nodes, or cycles=True, or "
        "draw what gs.where or gs.collapse gives."
    )


def as_graph(g: Graph | Subgraph) -> Graph:
    """A subgraph with no names would show numbers of its own, which its parent does not know."""
    if not isinstance(g, Subgraph):
        return g
    parts = parts_of(g.graph)
    names = parts.names or Names(Column.of(g.nodes.astype(np.int64)))
    return Graph._of(replace(parts, names=names))


def is_model(g: Graph) -> bool:
    """True of a Dataflow, and of a subgraph of one, which is a Graph with the same attributes."""
    parts = parts_of(g)
    if not (set(NODE_ATTRS) <= set(parts.node_attrs) and set(EDGE_ATTRS) <= set(parts.edge_attrs)):
        return False
    columns = [*(parts.node_attrs[n] for n in ("kind", "op", "scope")), parts.edge_attrs["kind"]]
    return all(is_text(c.arrow().type) and not c.arrow().null_count for c in columns)


def _edges(g: Graph, given: Any) -> Ids:
    if not isinstance(given, Path | Subgraph):
        return np.empty(0, g.index_dtype)
    # A step within a fused group is no edge.
    return resolve_edges(g, given.edges[given.edges >= 0])


def _lie_in(g: Graph, scope: str, nodes: Ids) -> NDArray[np.bool_]:
    if not isinstance(g, Dataflow):
        raise InputError("scope (--scope) is for models, and this is a plain graph\nLeave it out.")
    structure = structure_of(g)
    outer = scope_number(structure, scope)
    within = [s for s in range(len(structure.scopes)) if outer in structure.enclosing(s)]
    return np.isin(structure.scope_labels[nodes], within)


def _are_constants(g: Graph, nodes: Ids) -> NDArray[np.bool_]:
    def has(attribute: str, *values: str) -> NDArray[np.bool_]:
        column = parts_of(g).node_attrs[attribute].select(nodes).arrow()
        return to_numpy(pc.is_in(column, value_set=text_array(values)))

    # One that waits for something may lie on a cycle.
    is_source: NDArray[np.bool_] = g.in_degrees(nodes) == 0
    return (has("kind", "constant") | has("op", "Constant", "Const")) & is_source
