"""Stacks: many tiny graphs with the same arrays in one object, a row for each.

A graph in a stack has no manifest, CSRs or name index of its own. Each is made when it is needed.
"""

import json
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphstore.graph import Graph
from graphstore.graph.buffers import text_offsets, to_numpy
from graphstore.graph.column import Column
from graphstore.graph.internals import parts_of
from graphstore.graph.names import Names
from graphstore.graph.once import once
from graphstore.graph.parts import Parts
from graphstore.graph.topology import Adjacency, Layout, Topology
from graphstore.kernels.arrays import Ids
from graphstore.kernels.csr import build_csr
from graphstore.objects.bundle import SIMPLE_TYPES, Bundle, Shelf, column_of
from graphstore.objects.folder import ObjectFolder, damage, reading
from graphstore.objects.hash import hash_values
from graphstore.objects.manifest import Entry, Manifest, check_format, too_new
from graphstore.objects.roles import ROLES, columns_of, find_fault
from graphstore.system.reporting import quoted

FORMAT_VERSION = 2
# The key of the header in the schema's metadata.
HEADER = b"graphstore.stack"
# The arrays come after `num_nodes` and `metadata`.
FIRST_ARRAY = 2
# So that the layouts are soon built, even of graphs that have no array of their nodes.
MOST_NODES = 4096
# The ids in these may be kept in a byte or two each.
ENDS = ("src", "dst")
STACKED_ROLES = (*ENDS, "names", "node_attr", "edge_attr")


class Member(NamedTuple):
    """An array that every graph of a stack has. Its type is spelled as in a manifest."""

    role: str
    name: str
    type: str


def header_json(members: tuple[Member, ...]) -> str:
    arrays = [member._asdict() for member in members]
    document = {"format": FORMAT_VERSION, "requires": [], "arrays": arrays}
    return json.dumps(document, separators=(",", ":"))


def _parse_header(content: bytes, path: str) -> tuple[Member, ...]:
    try:
        document = json.loads(content)
        check_format(document, FORMAT_VERSION, path)
        members = tuple(Member(e["role"], e["name"], e["type"]) for e in document["arrays"])
        if not all(isinstance(text, str) for member in members for text in member):
            raise TypeError("an array's role, name or type is not text")
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise damage(path, f"its header cannot be read: {quoted(error)}") from None
    if unknown := [member.role for member in members if member.role not in STACKED_ROLES]:
        raise too_new(path, f"a stack with the role {quoted(unknown[0])}")
    arrays = {(role, name): (kind, 0) for role, name, kind in members}
    if len(arrays) < len(members) or find_fault(arrays, 0, 0, with_derived=False):
        raise damage(path, "its arrays do not make a graph")
    return members


class _Row(Column):
    """One graph's part of a stack's column, cut out on first use."""

    def __init__(self, shelf: Shelf, row: int) -> None:
        self._shelf = shelf
        self._row = row

    @once
    def _copy(self) -> pa.Array:
        return self._shelf.array(self._row)

    def unchecked(self) -> pa.Array:
        return self._copy

    def verified(self) -> pa.Array:
        return self._shelf.slice(self._row)

    def numpy(self) -> NDArray[Any]:
        return self._shelf.numpy(self._row)

    @property
    def dtype(self) -> Any:
        return self.numpy().dtype

    def __len__(self) -> int:
        return self._shelf.length(self._row)


def _copied_row(shelf: Shelf, row: int) -> Column:
    return Column(shelf.array(row))


class _Layouts:
    """A CSR of every graph in a stack. One sort of them all costs about as much as a few do."""

    def __init__(self, node_starts: list[int], rows: Shelf, others: Shelf, path: str) -> None:
        self._node_starts = node_starts
        self._rows, self._others = rows, others
        self._path = path

    @once
    def _joined(self) -> tuple[Ids, ...]:
        """Each graph's `indptr` in turn, and so with `indices` and `edge_ids`."""
        node_starts, edge_starts = np.array(self._node_starts), np.array(self._rows.offsets)
        nodes, edges = np.diff(node_starts), np.diff(edge_starts)
        limits = np.repeat(nodes, edges)
        rows, others = self._rows.numbers, self._others.numbers
        if any(((ids < 0) | (ids >= limits)).any() for ids in (rows, others)):
            raise damage(self._path, "an edge has an endpoint that is not a node")
        # A spare node after each graph gives its `indptr` the last entry.
        shifts = np.repeat(node_starts[:-1] + np.arange(len(nodes)), edges)
        total = int(node_starts[-1]) + len(nodes)
        indptr, indices, edge_ids = build_csr(rows + shifts, others + shifts, total)
        arrays = (
            indptr[:-1] - np.repeat(edge_starts[:-1], nodes + 1),
            indices - shifts,
            edge_ids - np.repeat(edge_starts[:-1], edges),
        )
        return tuple(Column.of(array.astype(rows.dtype)).numpy() for array in arrays)

    def adjacency(self, row: int) -> Adjacency:
        indptr, indices, edge_ids = self._joined
        nodes, edges = self._node_starts, slice(*self._rows.offsets[row : row + 2])
        own = indptr[nodes[row] + row : nodes[row + 1] + row + 1]
        return Adjacency(own, indices[edges], edge_ids[edges])


class _SharedLayout(Layout):
    """One graph's part of `_Layouts`."""

    def __init__(self, n: int, rows: Column, others: Column, layouts: _Layouts, row: int) -> None:
        Layout.__init__(self, n, rows, others)
        self._layouts = layouts
        self._row = row

    def adjacency(self) -> Adjacency:
        return self._layouts.adjacency(self._row)


class Stack(Bundle):
    """An open stack. Its columns are checked together, so that each graph costs little."""

    def __init__(self, batch: pa.RecordBatch, path: str) -> None:
        super().__init__(batch, path)
        self.num_rows: int = batch.num_rows
        self._members = _parse_header(batch.schema.metadata[HEADER], self.path)
        with reading(self.path):
            counts, texts = (column_of(batch, i, self.path, full=True) for i in range(FIRST_ARRAY))
        has_nulls = counts.null_count or texts.null_count
        if has_nulls or counts.type != pa.int32() or texts.type != pa.string():
            raise damage(self.path, "it does not start with numbers of nodes and metadata")
        self._num_nodes: list[int] = to_numpy(counts).tolist()
        if min(self._num_nodes, default=-1) < 0 or max(self._num_nodes) > MOST_NODES:
            raise damage(self.path, "it holds no graph, or one with an impossible number of nodes")
        self._metadata = bytes(texts.buffers()[2] or b"")
        self._metadata_starts: list[int] = text_offsets(texts).tolist()
        # By role: the name and the column of each array.
        self._by_role: dict[str, list[tuple[str, Shelf]]] = {role: [] for role in STACKED_ROLES}
        for column, (role, name, kind) in enumerate(self._members, FIRST_ARRAY):
            shelf = self.shelf(column, self.num_rows - 1)
            if shelf.has_nulls and not ROLES[role].nullable:
                raise damage(self.path, f"its {role} has nulls")
            if role in ENDS and shelf.type_name in ("uint8", "uint16"):
                shelf.widen(kind)
            if shelf.type_name != kind and kind in SIMPLE_TYPES:
                raise damage(self.path, f"its column {column} does not hold values of type {kind}")
            self._by_role[role].append((name, shelf))
        self._src, self._dst = self._by_role["src"][0][1], self._by_role["dst"][0][1]
        node_starts = list(accumulate(self._num_nodes, initial=0))
        self._check_lengths({"nodes": node_starts, "edges": self._src.offsets})
        self._outgoing = _Layouts(node_starts, self._src, self._dst, path)
        self._incoming = _Layouts(node_starts, self._dst, self._src, path)

    def _check_lengths(self, starts: dict[str, list[int]]) -> None:
        for role, shelves in self._by_role.items():
            wanted = starts[str(ROLES[role].length)]
            for _, shelf in shelves:
                if (shelf.offsets, 0, shelf.num_values) != (wanted, wanted[0], wanted[-1]):
                    raise damage(self.path, f"its {role} does not fit its graphs")

    def _checked_metadata(self, row: int) -> str:
        if not 0 <= row < self.num_rows:
            raise damage(self.path, f"it holds no graph in row {row}")
        starts = self._metadata_starts
        text = self._metadata[starts[row] : starts[row + 1]].decode()
        if text != "{}" and not _is_json_object(text):
            raise damage(self.path, f"the metadata in its row {row} cannot be read")
        return text

    def graph(self, row: int, *, share: bool = False) -> Graph:
        """To `share` is quicker than to copy, but keeps all of the stack in memory."""
        metadata, shelves = self._checked_metadata(row), self._by_role
        cut, n = _Row if share else _copied_row, self._num_nodes[row]
        src, dst = cut(self._src, row), cut(self._dst, row)
        names, node_attrs, edge_attrs = None, {}, {}
        for _, shelf in shelves["names"]:
            names = Names(cut(shelf, row))
        for name, shelf in shelves["node_attr"]:
            node_attrs[name] = cut(shelf, row)
        for name, shelf in shelves["edge_attr"]:
            edge_attrs[name] = cut(shelf, row)
        if share:
            outgoing = _SharedLayout(n, src, dst, self._outgoing, row)
            topology = Topology(outgoing, _SharedLayout(n, dst, src, self._incoming, row))
        else:
            topology = Topology(Layout(n, src, dst), Layout(n, dst, src))
        return Graph._of(Parts(topology, names, node_attrs, edge_attrs, metadata))

    def manifest_at(self, row: int) -> Manifest:
        """The hashes are those of the values, which the hash of the whole file vouches for."""
        parts, entries = parts_of(self.graph(row)), {}
        columns = columns_of(parts, derived=False)
        for column, (role, name, kind) in enumerate(self._members, FIRST_ARRAY):
            array = columns[role, name].arrow()
            facts = role, name, True, kind, len(array), "plain", hash_values(array)
            entries[role, name] = Entry(*facts, object=None, batch=0, column=column, row=row)
        misleading = parts.names is not None and parts.names.misleading
        counts, metadata = (parts.num_nodes, parts.num_edges), json.loads(parts.metadata)
        return Manifest(Graph._KIND, *counts, metadata, misleading, entries, {})


def _is_json_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        return False


def is_stack(batch: pa.RecordBatch) -> bool:
    return HEADER in (batch.schema.metadata or ())


def open_home(objects: ObjectFolder, digest: str) -> Bundle:
    """The object that a `Location` names."""
    batch = objects.open(digest)
    return (Stack if is_stack(batch) else Bundle)(batch, objects.path(digest))
