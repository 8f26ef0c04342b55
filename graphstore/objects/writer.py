"""Graphs to objects: a file for each large array, and bundles for small ones and manifests."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from graphstore.errors import InputError
from graphstore.graph import Graph
from graphstore.graph.attributes import check_fits_arrow_file
from graphstore.graph.buffers import to_arrow
from graphstore.graph.column import Column
from graphstore.graph.decode import total_size
from graphstore.graph.internals import parts_of
from graphstore.graph.nested import contains, is_extension
from graphstore.graph.parts import Parts
from graphstore.objects.bundle import OFFSET_BYTES
from graphstore.objects.folder import Stage, damage
from graphstore.objects.hash import hash_values, is_exempt
from graphstore.objects.manifest import Entry, Files, Location, Manifest
from graphstore.objects.reader import StoredColumn
from graphstore.objects.roles import IN_ROLES, OUT_ROLES, ROLES, Key, columns_of
from graphstore.system.reporting import quoted
from graphstore.system.threads import thread_map

# From this size an array has a file to itself, which every version that has the array shares.
_SMALLEST_FILE = 16 << 10
# Blobs change one by one, as a model's weights do, so they are worth sharing sooner.
_SMALLEST_BLOB_FILE = 4 << 10
# Loading a graph reads its whole bundle, so these keep that cheap however many are saved at once.
_BUNDLE_BYTES = 128 << 10
_BUNDLE_COLUMNS = 256
# Opening a bundle costs by the column, so arrays of these types take rows of one that they share.
_SHARED_TYPES = frozenset(
    pa.type_for_alias(name).id
    for name in ("int32", "int64", "uint8", "uint64", "float", "double", "string")
)
# Every column is padded with empty lists to the length of the longest.
_BUNDLE_ROWS = 16
_EDGES_WORTH_A_THREAD = 1 << 18

# The entry and the file's size of each array that has a file of its own.
_Filed = dict[Key, tuple[Entry, int]]


@dataclass
class _Bundle:
    """Small arrays that share an object, each in a row of a list column."""

    columns: list[list[pa.Array]] = field(default_factory=list)
    shared: dict[pa.DataType, int] = field(default_factory=dict)
    array_bytes: int = 0
    digest: str = ""
    size: int = 0

    def add(self, array: pa.Array, *, alone: bool = False) -> tuple[int, int]:
        """Return the array's column and row."""
        column, kind = len(self.columns), array.type
        if not alone and kind.id in _SHARED_TYPES:
            column = self.shared.setdefault(kind, column)
        if column == len(self.columns):
            self.columns.append([])
        self.columns[column].append(array)
        if len(self.columns[column]) == _BUNDLE_ROWS:
            del self.shared[kind]
        self.array_bytes += array.get_total_buffer_size() + OFFSET_BYTES
        return column, len(self.columns[column]) - 1

    def batch(self) -> pa.RecordBatch:
        height = max(map(len, self.columns))
        lists = [
            pa.LargeListArray.from_arrays(
                to_arrow(np.cumsum([0, *map(len, rows), *[0] * (height - len(rows))])),
                pa.concat_arrays(rows) if len(rows) > 1 else rows[0],
            )
            for rows in self.columns
        ]
        return pa.RecordBatch.from_arrays(lists, names=list(map(str, range(len(lists)))))

    @property
    def is_full(self) -> bool:
        return self.array_bytes >= _BUNDLE_BYTES or len(self.columns) >= _BUNDLE_COLUMNS


class FieldColumn(Column):
    """From a delta. An extension type that is unknown here lives on in the field's metadata."""

    def __init__(self, array: pa.Array, field: pa.Field, type_name: str) -> None:
        super().__init__(array)
        self.type_name = type_name
        self.field = field if field.metadata else None


class WrittenGraph(NamedTuple):
    """What the catalog keeps of a graph. It is complete once its writer has finished."""

    identity: str
    other_objects: dict[str, int]
    bundle: _Bundle
    column: int

    @property
    def location(self) -> Location:
        return Location(self.bundle.digest, self.column)

    @property
    def files(self) -> Files:
        objects = {**self.other_objects, self.bundle.digest: self.bundle.size}
        return Files(self.location, self.identity, objects)


class GraphWriter:
    """Writes graphs to a stage. With `reuse`, files that the store already has are only named."""

    def __init__(self, stage: Stage, *, reuse: bool = True) -> None:
        self._stage = stage
        self._reuse = reuse
        self._bundle = _Bundle()
        self.reused: dict[str, int] = {}

    def add(self, graph: Graph) -> WrittenGraph:
        parts = parts_of(graph)
        entries, objects = self._place(*self._file_large(parts))
        misleading = parts.names is not None and parts.names.misleading
        counts = parts.num_nodes, parts.num_edges
        manifest = Manifest(
            graph._KIND, *counts, json.loads(parts.metadata), misleading, entries, objects
        )
        bundle = self._bundle
        column, _ = bundle.add(bytes_array(manifest.to_json()), alone=True)
        if bundle.is_full:
            self.finish()
        return WrittenGraph(manifest.identity(), objects, bundle, column)

    def finish(self) -> None:
        """Write the bundle that is open."""
        bundle, self._bundle = self._bundle, _Bundle()
        if bundle.columns:
            bundle.digest, bundle.size = self._write(bundle.batch())
            bundle.columns.clear()

    def _file_large(self, parts: Parts) -> tuple[dict[Key, Column], _Filed]:
        """All arrays, and the files of the large ones. The disk works while a layout is built."""
        columns: dict[Key, Column] = {}
        filed: _Filed = {}

        def file(given: dict[Key, Column]) -> None:
            new = {key: each.for_writing() for key, each in given.items() if key not in columns}
            columns.update(new)
            large = [key for key, column in new.items() if self._has_own_file(key, column)]
            filed.update(thread_map(lambda key: (key, self._file(key, new[key])), large))

        ready, topology = columns_of(parts, derived=False), parts.topology
        for roles, layout in (OUT_ROLES, topology.outgoing), (IN_ROLES, topology.incoming):
            if not layout.is_built and parts.num_edges >= _EDGES_WORTH_A_THREAD:
                jobs: list[Callable[[], object]] = [partial(file, ready), layout.adjacency]
                thread_map(lambda job: job(), jobs)
                ready = {(role, ""): each for role, each in zip(roles, layout.columns, strict=True)}
        file(every := columns_of(parts))
        # In one order, however they were written, so that the manifest is the same.
        return {key: columns[key] for key in every}, {k: filed[k] for k in every if k in filed}

    def _place(
        self, columns: dict[Key, Column], filed: _Filed
    ) -> tuple[dict[Key, Entry], dict[str, int]]:
        """An entry for each array, and the sizes of the objects that they name."""
        objects = {str(entry.object): size for entry, size in filed.values()}
        bundled = self._bundled({key: columns[key].arrow() for key in columns if key not in filed})
        entries = {}
        for key, column in columns.items():
            if key in filed:
                entries[key] = filed[key][0]
                continue
            bundle, position, row = bundled[key]
            entries[key] = _entry(key, column, bundle.digest or None, position, row)
            if bundle.digest:
                objects[bundle.digest] = bundle.size
        return entries, objects

    def _bundled(self, arrays: dict[Key, pa.Array]) -> dict[Key, tuple[_Bundle, int, int]]:
        """Each array's bundle, column and row. A graph that can fit in one bundle has only one."""
        needed = sum(array.get_total_buffer_size() + OFFSET_BYTES for array in arrays.values())
        if self._bundle.array_bytes + needed >= _BUNDLE_BYTES:
            self.finish()
        places = {}
        for key, array in arrays.items():
            if self._bundle.is_full:
                self.finish()
            places[key] = self._bundle, *self._bundle.add(array)
        return places

    def _has_own_file(self, key: Key, column: Column) -> bool:
        if isinstance(column, StoredColumn):
            return column.entry.row is None
        smallest = _SMALLEST_BLOB_FILE if key[0] == "blob" else _SMALLEST_FILE
        array = column.arrow()
        if contains(array.type, _has_extension_runs) or getattr(column, "field", None):
            return True
        # The first is quick, but counts the whole of a buffer of which the array is a slice.
        return bool(array.get_total_buffer_size() >= smallest and total_size(array) >= smallest)

    def _file(self, key: Key, column: Column) -> tuple[Entry, int]:
        """Give an array a file of its own, and return its entry and the file's size."""
        if self._reuse and isinstance(column, StoredColumn):
            sizes, digest = column.reader.manifest.objects, str(column.entry.object)
            if column.reader.objects.store == self._stage.objects.store and digest in sizes:
                size = self.reused[digest] = sizes[digest]
                return column.entry._replace(role=key[0], name=key[1]), size
        digest, size = self._write(single_column(column.arrow(), getattr(column, "field", None)))
        return _entry(key, column, digest, 0, row=None), size

    def _write(self, batch: pa.RecordBatch) -> tuple[str, int]:
        try:
            return self._stage.write(batch)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise InputError(
                f"an attribute cannot be kept in an Arrow file: {quoted(str(error))}\n"
                "Cast it to a simpler type."
            ) from None


def _has_extension_runs(kind: pa.DataType) -> bool:
    """Arrow cannot copy such an array, as a reader does with one in a bundle."""
    return pa.types.is_run_end_encoded(kind) and contains(kind, is_extension)


def _entry(key: Key, column: Column, digest: str | None, position: int, row: int | None) -> Entry:
    role, name = key
    array = column.arrow()
    check_fits_arrow_file(name, array.type)
    values = hash_values(array)
    # Copying damage would give it a good hash, and nobody could find it any more.
    if (
        isinstance(column, StoredColumn)
        and values != column.entry.hash
        and not is_exempt(array.type)
    ):
        raise damage(column.reader.path_of(column.entry), "its values do not match their hash")
    primary, encoding = ROLES[role].primary, ROLES[role].encoding
    type_name = column.type_name if isinstance(column, FieldColumn) else str(array.type)
    facts = role, name, primary, type_name, len(array), encoding, values
    return Entry(*facts, object=digest, batch=0, column=position, row=row)


def identity_of(graph: Graph) -> str:
    """The identity that a version of this graph would have. Nothing is written."""

    def entry(key: Key) -> Entry:
        if isinstance(column := columns[key].for_writing(), StoredColumn):
            return column.entry._replace(role=key[0], name=key[1])
        return _entry(key, column, None, 0, None)

    parts = parts_of(graph)
    columns = columns_of(parts, derived=False)
    entries = {key: entry(key) for key in columns}
    facts = graph._KIND, parts.num_nodes, parts.num_edges, json.loads(parts.metadata)
    return Manifest(*facts, False, entries, {}).identity()


def bytes_array(content: bytes) -> pa.Array:
    return to_arrow(np.frombuffer(content, np.uint8))


def single_column(array: pa.Array, field: pa.Field | None = None) -> pa.RecordBatch:
    metadata = field and field.metadata
    schema = pa.schema([pa.field("values", array.type, metadata=metadata or None)])
    return pa.RecordBatch.from_arrays([array], schema=schema)
