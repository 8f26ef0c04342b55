"""What the layers above need of a graph beyond its public methods."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphstore.errors import InputError
from graphstore.graph import resolve, tables
from graphstore.graph.column import Column
from graphstore.graph.filtering import filtered
from graphstore.graph.graph import Graph
from graphstore.graph.names import Names
from graphstore.graph.parts import SCOPE_LABELS, Parts
from graphstore.graph.resolve import EdgesLike, NodeLike, NodesLike
from graphstore.graph.topology import Adjacency, Layout, Topology
from graphstore.kernels.arrays import Ids
from graphstore.system.reporting import quoted


def parts_of(graph: Graph) -> Parts:
    if not isinstance(graph, Graph):
        advice = "Make one with Graph.from_edges, Graph.from_names, graphstore.read or Store.load."
        if isinstance(getattr(graph, "graph", None), Graph):
            advice = "Pass its .graph, which numbers the nodes and edges in its own way."
        raise InputError(f"{quoted(graph)} is not a Graph\n{advice}")
    return graph._parts


def resolve_node(graph: Graph, node: NodeLike) -> int:
    parts_of(graph)
    return graph._id(node)


def resolve_nodes(graph: Graph, nodes: NodesLike) -> Ids:
    """Checked ids in the graph's index type, possibly the caller's own array."""
    return resolve.node_ids(parts_of(graph), nodes)


def resolve_edges(graph: Graph, edges: EdgesLike) -> Ids:
    """Checked edge ids in the graph's index type, possibly the caller's own array."""
    return resolve.edge_ids(parts_of(graph), edges)


def resolve_mask(graph: Graph, given: Any, noun: str) -> NDArray[np.bool_]:
    """Of the nodes or edges that are given in any form, possibly the caller's own array."""
    size = parts_of(graph).num_nodes if noun == "node" else graph.num_edges
    if type(given) is np.ndarray and given.dtype == bool and given.shape == (size,):
        return given
    mask = np.zeros(size, bool)
    mask[(resolve_nodes if noun == "node" else resolve_edges)(graph, given)] = True
    return mask


def layout(graph: Graph, name: Literal["csr", "csc"]) -> Adjacency:
    """For a query so short that the fresh views of `csr()` or `csc()` would show in its time."""
    topology = parts_of(graph).topology
    return (topology.outgoing if name == "csr" else topology.incoming).shared


def neighbours(graph: Graph, name: Literal["csr", "csc"]) -> tuple[Ids, ...]:
    """A layout's `indptr` and `indices`, for a query that needs no edge ids."""
    topology = parts_of(graph).topology
    return (topology.outgoing if name == "csr" else topology.incoming).neighbours


def layouts(graph: Graph) -> tuple[Layout, Layout]:
    """The out-edges' and the in-edges', built or not."""
    topology = parts_of(graph).topology
    return topology.outgoing, topology.incoming


def layout_if_built(graph: Graph, name: Literal["csr", "csc"]) -> Adjacency | None:
    """A layout that is stored or built already, for a query that gains less than building costs."""
    topology = parts_of(graph).topology
    wanted = topology.outgoing if name == "csr" else topology.incoming
    return wanted.shared if wanted.is_built else None


def scope_labels(graph: Graph) -> Ids | None:
    """Each node's scope, 0 for the top; None if the graph has no scopes. It may be damaged."""
    labels = parts_of(graph).structure.get(SCOPE_LABELS)
    return None if labels is None else labels.numpy().astype(graph.index_dtype, copy=False)


def assemble(num_nodes: int, src: Ids, dst: Ids) -> Graph:
    """A graph that trusts and takes over two fresh arrays."""
    return Graph._of(Parts(Topology.of(num_nodes, src, dst)))


def select(graph: Graph, nodes: Ids, edges: Ids, src: Ids, dst: Ids) -> Graph:
    """The graph of these nodes and edges of `graph`, whose ends are now `src` and `dst`.

    It takes over all four arrays, and gathers names and attributes on first use.
    """
    parts = parts_of(graph)
    return Graph._of(
        Parts(
            Topology.of(len(nodes), src, dst),
            None if parts.names is None else Names(parts.names.labels.select(nodes)),
            {name: column.select(nodes) for name, column in parts.node_attrs.items()},
            {name: column.select(edges) for name, column in parts.edge_attrs.items()},
        )
    )


def with_edges(graph: Graph, mask: NDArray[np.bool_]) -> Graph:
    """A plain graph of all the nodes and these edges. Attributes are gathered on first use."""
    parts = parts_of(graph)
    kept = np.flatnonzero(mask) if parts.edge_attrs else np.empty(0, np.int64)
    attrs = {name: column.select(kept) for name, column in parts.edge_attrs.items()}
    topology = filtered(parts.topology, mask)
    return Graph._of(replace(parts, topology=topology, edge_attrs=attrs, blobs={}, structure={}))


def name_column(graph: Graph) -> pa.Array:
    return tables.names_as_text(parts_of(graph))


def with_ids_as_names(graph: Graph) -> Graph:
    """A graph whose subgraphs still answer to this one's numbers."""
    parts = parts_of(graph)
    if parts.names is not None:
        return graph
    names = Names(Column.of(np.arange(parts.num_nodes, dtype=np.int64)), misleading=False)
    return graph._of(replace(parts, names=names))


def label_column(graph: Graph) -> pa.Array | None:
    """The names as they are kept: text, or int64."""
    names = parts_of(graph).names
    return None if names is None else names.labels.arrow()
