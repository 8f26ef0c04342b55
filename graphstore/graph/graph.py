"""The `Graph` class. It holds parts and names the operations; the work is in its neighbours."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from graphstore.errors import InputError
from graphstore.graph import build, resolve, rows, tables
from graphstore.graph.arguments import one_of
from graphstore.graph.attributes import AttributesLike, as_columns, as_table
from graphstore.graph.features import feature_array
from graphstore.graph.metadata import Metadata, metadata_text
from graphstore.graph.names import Names
from graphstore.graph.once import once
from graphstore.graph.parts import Parts
from graphstore.graph.resolve import EdgesLike, NodeLike, NodesLike
from graphstore.graph.rows import Edges
from graphstore.graph.topology import Adjacency, Topology
from graphstore.kernels.arrays import Ids, IndexDType
from graphstore.kernels.gather import has_repeats, take
from graphstore.pickles import stable
from graphstore.system.reporting import counted

# A list, or a NumPy, Arrow, pandas or Polars column.
ColumnLike = Any
# For each of some nodes: the name, old value and new value of each thing that differs.
Changes = list[list[tuple[str, Any, Any]]]


@stable
class Graph:
    """An immutable directed graph. Self-loops and parallel edges are kept.

    Nodes are ids `0..n-1`, and an edge's id is its position in the input. Wherever a node is
    taken, an `int` is an id and a `str` is a name; where several are taken, one alone will do,
    and so will a mask with a bool for each node.
    Results are ids, which `names_of` turns back.

    >>> import graphstore as gs
    >>> g = gs.Graph.from_names(["app", "app", "lib"], ["lib", "libc", "libc"])
    >>> g
    <Graph: 3 nodes, 3 edges, named>
    >>> g.names_of(g.successors("app"))
    ['lib', 'libc']
    """

    # What a manifest calls this class.
    _KIND: ClassVar[str] = "graph"
    _parts: Parts
    # How `pickle` finds a loaded graph again without copying it.
    _reference: tuple[Any, ...] | None = None

    def __init__(self, *arguments: object, **options: object) -> None:
        raise InputError(
            f"a {type(self).__name__} is not made by calling its class\n"
            "Use one of its from_ methods, graphstore.read or Store.load."
        )

    @classmethod
    def _of(cls, parts: Parts) -> Self:
        graph = cls.__new__(cls)
        graph._parts = parts
        return graph

    @staticmethod
    def from_edges(
        src: ColumnLike,
        dst: ColumnLike,
        num_nodes: int | None = None,
        *,
        names: ColumnLike = None,
        node_attrs: AttributesLike = None,
        edge_attrs: AttributesLike = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> "Graph":
        """The graph whose edge `i` goes from id `src[i]` to id `dst[i]`. The input is copied.

        `num_nodes` defaults to the number of names, else to the largest id plus one.

        >>> import graphstore as gs
        >>> gs.Graph.from_edges([0, 0], [1, 2], 5, edge_attrs={"weight": [0.5, 2.0]})
        <Graph: 5 nodes, 2 edges; edge attributes 'weight'>
        """
        topology, known = build.from_ids(src, dst, num_nodes, names)
        return _new_graph(topology, known, node_attrs, edge_attrs, metadata)

    @staticmethod
    def from_names(
        src: ColumnLike,
        dst: ColumnLike,
        *,
        nodes: ColumnLike = None,
        node_attrs: AttributesLike = None,
        edge_attrs: AttributesLike = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> "Graph":
        """The graph whose edge `i` goes from the label `src[i]` to the label `dst[i]`.

        `nodes` lists every node in id order, and `node_attrs` has a row for each. Without it,
        text is numbered by first appearance and integer labels in ascending order.

        >>> import graphstore as gs
        >>> gs.Graph.from_names([30, 10], [20, 30]).names.to_pylist()
        ['10', '20', '30']
        """
        if nodes is None and node_attrs is not None:
            raise InputError(
                "node_attrs is given without nodes, so its rows belong to no node\n"
                "Pass nodes= with the label of each row."
            )
        topology, names = build.from_labels(src, dst, nodes)
        return _new_graph(topology, names, node_attrs, edge_attrs, metadata)

    @staticmethod
    def from_csr(
        indptr: ColumnLike,
        indices: ColumnLike,
        edge_ids: ColumnLike = None,
        num_nodes: int | None = None,
        *,
        names: ColumnLike = None,
        node_attrs: AttributesLike = None,
        edge_attrs: AttributesLike = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> "Graph":
        """The graph in which node `v` points at `indices[indptr[v]:indptr[v + 1]]`.

        Rows need not be sorted. An edge's id is its position unless `edge_ids` gives another;
        `edge_attrs` has a row per id.

        >>> import graphstore as gs
        >>> gs.Graph.from_csr([0, 2, 2, 3], [2, 1, 0]).successors(0).tolist()
        [1, 2]
        """
        coo = build.csr_to_coo(indptr, indices, edge_ids, num_nodes)
        return _new_graph(*build.from_ids(*coo, names), node_attrs, edge_attrs, metadata)

    @property
    def num_nodes(self) -> int:
        """The number of nodes."""
        return self._parts.num_nodes

    @property
    def num_edges(self) -> int:
        """The number of edges, each parallel one counted."""
        return self._parts.num_edges

    @property
    def is_multigraph(self) -> bool:
        """Whether two edges have the same source and the same target."""
        return has_repeats(*self.csr()[:2])

    @property
    def index_dtype(self) -> IndexDType:
        """The type of every id array: int32 while nodes and edges fit, else int64."""
        return self._parts.index_dtype

    @property
    def names(self) -> pa.Array | None:
        """Each node's name as an Arrow string array, or None if the graph has no names."""
        return None if self._parts.names is None else self._parts.names.text

    @property
    def metadata(self) -> Mapping[str, Any]:
        """Read-only, JSON-like facts about the whole graph."""
        return Metadata(json.loads(self._parts.metadata))

    @property
    def node_attrs(self) -> pa.Table:
        """The node attributes, a row per node id."""
        return as_table(self._parts.node_attrs, self.num_nodes)

    @property
    def edge_attrs(self) -> pa.Table:
        """The edge attributes, a row per edge id."""
        return as_table(self._parts.edge_attrs, self.num_edges)

    def node_features(self, name: str, nodes: NodesLike | None = None) -> NDArray[Any]:
        """A node attribute of numbers or tensors as a new array, a row for each of `nodes`.

        The default is every node. Only those rows are read, and they may hold no null.

        >>> import graphstore as gs
        >>> g = gs.Graph.from_names(["app"], ["lib"]).with_attrs({"x": [[1, 2], [3, 4]]})
        >>> g.node_features("x", ["lib", "app"]).tolist()
        [[3, 4], [1, 2]]
        """
        ids = None if nodes is None else self._ids(nodes)
        return feature_array(self._parts.node_attrs, name, "node", self.num_nodes, ids)

    def edge_features(self, name: str, edges: EdgesLike | None = None) -> NDArray[Any]:
        """An edge attribute likewise, a row for each of `edges`: edge ids, or a mask."""
        ids = None if edges is None else resolve.edge_ids(self._parts, edges)
        return feature_array(self._parts.edge_attrs, name, "edge", self.num_edges, ids)

    def node_table(self) -> pa.Table:
        """A row per node id: its `name`, then its attributes. One called `name` is `name_2`.

        >>> import graphstore as gs
        >>> g = gs.Graph.from_names(["app"], ["lib"]).with_attrs({"size": [3, 8]})
        >>> g.node_table().to_pylist()
        [{'name': 'app', 'size': 3}, {'name': 'lib', 'size': 8}]
        """
        return tables.node_table(self._parts)

    def edge_table(self) -> pa.Table:
        """A row per edge id: the names `source` and `target`, then its attributes, likewise."""
        return tables.edge_table(self._parts)

    def ids_of(self, names: NodesLike) -> Ids:
        """The ids of these names. Here an `int` is a label, not an id."""
        return resolve.label_ids(self._parts, names)

    def names_of(self, ids: NodesLike) -> list[str]:
        """The names of these nodes. A graph with no names gives its ids as text."""
        found = resolve.node_ids(self._parts, ids, ambiguous=False)
        names = self._parts.names
        return list(map(str, found.tolist())) if names is None else names.of(found)

    def with_attrs(self, nodes: AttributesLike = None, edges: AttributesLike = None) -> Self:
        """A graph with these attribute columns added or replaced, which shares all the rest."""
        parts = self._parts
        node_attrs = {**parts.node_attrs, **as_columns(nodes, self.num_nodes, "node")}
        edge_attrs = {**parts.edge_attrs, **as_columns(edges, self.num_edges, "edge")}
        return self._of(replace(parts, node_attrs=node_attrs, edge_attrs=edge_attrs))

    def astype(self, dtype: DTypeLike) -> Self:
        """The same graph with ids of type int32 or int64."""
        topology = self._parts.topology.astype(dtype)
        if topology is self._parts.topology:
            return self
        return self._of(replace(self._parts, topology=topology))

    def reverse(self) -> "Graph":
        """The graph with every edge turned round. Nothing is copied; ids and attributes stay."""
        topology = self._parts.topology.reverse()
        return Graph._of(replace(self._parts, topology=topology, blobs={}, structure={}))

    def csr(self) -> Adjacency:
        """The out-edges, grouped by source."""
        return self._parts.topology.outgoing.adjacency()

    def csc(self) -> Adjacency:
        """The in-edges, grouped by target."""
        return self._parts.topology.incoming.adjacency()

    def coo(self) -> tuple[Ids, Ids]:
        """Every edge's source and target, in edge-id order."""
        return self._parts.topology.src.numpy(), self._parts.topology.dst.numpy()

    def successors(self, node: NodeLike) -> Ids:
        """The target of each out-edge of `node`, ascending."""
        return self._parts.topology.outgoing.reader.row(self._id(node))

    def predecessors(self, node: NodeLike) -> Ids:
        """The source of each in-edge of `node`, ascending."""
        return self._parts.topology.incoming.reader.row(self._id(node))

    def out_degrees(self, nodes: NodesLike | None = None) -> Ids:
        """The number of out-edges of each of `nodes`, by default of every node."""
        return self._parts.topology.outgoing.reader.degrees(self._ids_or_all(nodes))

    def in_degrees(self, nodes: NodesLike | None = None) -> Ids:
        """The number of in-edges of each of `nodes`, by default of every node."""
        return self._parts.topology.incoming.reader.degrees(self._ids_or_all(nodes))

    def out_edges(self, nodes: NodesLike) -> Edges:
        """The edges that leave `nodes`, node by node."""
        return rows.edges_at(self._parts.topology.outgoing.shared, self._ids(nodes))

    def in_edges(self, nodes: NodesLike) -> Edges:
        """The edges that enter `nodes`, node by node."""
        dst, src, ids = rows.edges_at(self._parts.topology.incoming.shared, self._ids(nodes))
        return Edges(src, dst, ids)

    def edges(self, order: Literal["id", "srcdst"] = "id") -> Edges:
        """Every edge, by id or else by source, target and id."""
        if one_of(order, "order", ["id", "srcdst"]) == "srcdst":
            return rows.edges_at(self.csr(), np.arange(self.num_nodes, dtype=self.index_dtype))
        ids = np.arange(self.num_edges, dtype=self.index_dtype)
        return rows.checked(Edges(*self.coo(), ids), self.num_nodes, self.num_edges)

    def has_nodes(self, nodes: NodesLike) -> NDArray[np.bool_]:
        """Whether each id or name is a node."""
        return resolve.has_nodes(self._parts, nodes)

    def has_edges(self, src: NodesLike, dst: NodesLike) -> NDArray[np.bool_]:
        """Whether each pair is joined by an edge. A single node on one side broadcasts."""
        pairs = rows.paired(self._ids(src), self._ids(dst))
        return self._parts.topology.outgoing.reader.joins(*pairs)

    def edge_ids(self, src: NodesLike, dst: NodesLike) -> Edges:
        """Every edge that joins each pair, in the pairs' order. A pair with none adds no row.

        >>> import graphstore as gs
        >>> g = gs.Graph.from_edges([0, 1, 0], [1, 2, 1])
        >>> g.edge_ids([1, 2, 0], [2, 0, 1]).ids.tolist()
        [1, 0, 2]
        """
        out = self._parts.topology.outgoing.shared
        return rows.edges_between(out, self._ids(src), self._ids(dst))

    def find_edges(self, ids: EdgesLike) -> Edges:
        """The two ends of each of these edges."""
        found = resolve.edge_ids(self._parts, ids).copy()
        src, dst = self.coo()
        edges = Edges(take(src, found), take(dst, found), found)
        return rows.checked(edges, self.num_nodes, self.num_edges)

    @once
    def _id(self) -> Callable[[NodeLike], int]:
        return resolve.node_finder(self._parts)

    def _ids(self, nodes: NodesLike) -> Ids:
        return resolve.node_ids(self._parts, nodes)

    def _ids_or_all(self, nodes: NodesLike | None) -> Ids:
        if nodes is None:
            return np.arange(self.num_nodes, dtype=self.index_dtype)
        return self._ids(nodes)

    def _facts(self) -> dict[str, Any]:
        """What a subclass adds to `describe`."""
        return {}

    def _titles(self, nodes: Ids) -> list[str]:
        """What a diff calls these nodes."""
        return [f"node {name}" for name in self.names_of(nodes)]

    def _digest_changes(self, nodes: Ids, old: "Graph", old_nodes: Ids) -> dict[str, Changes]:
        """For each node attribute that is only a digest, what differs from `old` behind it."""
        return {}

    def __repr__(self) -> str:
        parts = self._parts
        facts = [f"{counted(self.num_nodes, 'node')}, {counted(self.num_edges, 'edge')}"]
        facts[0] += "" if parts.names is None else ", named"
        for noun, columns in [("node", parts.node_attrs), ("edge", parts.edge_attrs)]:
            if columns:
                shown = ", ".join(map(repr, list(columns)[:6])) + ", ..." * (len(columns) > 6)
                facts.append(f"{noun} attributes {shown}")
        return f"<{type(self).__name__}: {'; '.join(facts)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reference or (type(self)._of, (self._parts,))

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self


def _new_graph(
    topology: Topology,
    names: Names | None,
    node_attrs: AttributesLike,
    edge_attrs: AttributesLike,
    metadata: Mapping[str, Any] | None,
) -> Graph:
    bare = Graph._of(Parts(topology, names, metadata=metadata_text(metadata)))
    return bare.with_attrs(node_attrs, edge_attrs)
