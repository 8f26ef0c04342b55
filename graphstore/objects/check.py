"""Checking that objects whose bytes are whole also make up a sound graph."""

import numpy as np

from graphstore.graph import Graph
from graphstore.graph.internals import parts_of
from graphstore.kernels.csr import layout_agrees
from graphstore.objects.folder import damage
from graphstore.objects.hash import has_hash
from graphstore.objects.manifest import Entry
from graphstore.objects.reader import GraphReader, StoredColumn
from graphstore.objects.roles import IN_ROLES, OUT_ROLES, columns_of
from graphstore.objects.untrusted import find_flaw


def _check_underived(graph: Graph, path: str) -> None:
    """Of a graph in a stack, whose layouts and index are built from these very arrays."""
    if any(((ends < 0) | (ends >= graph.num_nodes)).any() for ends in graph.coo()):
        raise damage(path, "an edge has an endpoint that is not a node")
    if flaw := find_flaw(graph):
        raise damage(path, flaw)


class GraphChecker:
    """Checks graphs, and only once the large arrays that they share."""

    def __init__(self) -> None:
        self._sound: set[tuple[Entry, ...]] = set()

    def check(self, reader: GraphReader) -> Graph:
        """The graph, or a CorruptError that blames a file."""
        graph, entries = reader.graph(), reader.manifest.entries
        for key in entries:
            self._check_values(StoredColumn(reader, key))

        if ("out_indptr", "") not in entries:
            _check_underived(graph, reader.path_of(entries["src", ""]))
            return graph

        src, dst = graph.coo()
        for roles, ends, layout in (
            (OUT_ROLES, (src, dst), graph.csr()),
            (IN_ROLES, (dst, src), graph.csc()),
        ):
            compared = [entries[role, ""] for role in ("src", "dst", *roles)]
            if self._is_new(*compared):
                if not layout_agrees(*ends, *layout):
                    fault = f"its {roles[1]} do not agree with the graph's edges"
                    raise damage(reader.path_of(entries[roles[1], ""]), fault)
                self._remember(*compared)

        if (names := parts_of(graph).names) is not None:
            labels, index = entries["names", ""], entries["name_index", ""]
            if self._is_new(labels, index):
                found = np.empty(graph.num_nodes, graph.index_dtype)
                names.find(names.labels.arrow(), found)
                if not np.array_equal(found, np.arange(len(found))):
                    raise damage(reader.path_of(index), "its index does not lead to every name")
                self._remember(labels, index)
        return graph

    def check_files(self, graph: Graph) -> None:
        """Of a graph from a delta: the arrays that lie in files of their own."""
        for column in columns_of(parts_of(graph), derived=False).values():
            if isinstance(column, StoredColumn):
                self._check_values(column)

    def _check_values(self, column: StoredColumn) -> None:
        if self._is_new(entry := column.entry):
            if not has_hash(column.arrow(), entry.hash):
                raise damage(column.reader.path_of(entry), "its values do not match their hash")
            self._remember(entry)

    def _is_new(self, *entries: Entry) -> bool:
        return entries not in self._sound

    def _remember(self, *entries: Entry) -> None:
        # An entry with no object lies in its manifest's, so an equal one may lie elsewhere.
        if all(entry.object for entry in entries):
            self._sound.add(entries)
