"""A graph's primary arrays as vectors: what a delta applies to, and what it gives."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa
from blake3 import blake3

from graphstore.graph import Graph
from graphstore.graph.column import Column
from graphstore.graph.once import once
from graphstore.kernels.gather import check_ids
from graphstore.objects.bundle import SIMPLE_TYPES
from graphstore.objects.delta.vectors import OverlapError, Vector, flatten, unflatten
from graphstore.objects.folder import ObjectFolder, damage
from graphstore.objects.hash import has_hash, hash_values
from graphstore.objects.manifest import Entry, Files, Location, Manifest, class_of
from graphstore.objects.reader import ArrayReader, GraphReader, StoredColumn
from graphstore.objects.roles import ROLES, Key, find_fault, parts_from
from graphstore.objects.writer import FieldColumn, single_column
from graphstore.system.memory import check_memory

# Two versions, their rows' matches, and the copy that proves the delta.
MEMORY_PER_BYTE = 8

# Writes an object, and gives its hash and size.
Write = Callable[[pa.RecordBatch], tuple[str, int]]


class Inline(NamedTuple):
    """An array that deltas hold. `field` is its type, as the IPC bytes of a schema of one field."""

    field: bytes
    # As its manifest spelled the type, which counts towards the identity.
    type_name: str
    vectors: list[Vector]

    @property
    def type(self) -> pa.DataType:
        return _parse_field(self.field).type

    def equals(self, other: object) -> bool:
        return (
            isinstance(other, Inline)
            and self[:2] == other[:2]
            and all(map(Vector.equals, self.vectors, other.vectors))
        )


class Filed(NamedTuple):
    """An array that stays in a file, which versions share: a weight, above all."""

    type: str
    length: int
    hash: str
    object: str
    size: int

    def equals(self, other: Any) -> bool:
        return bool(self == other) if isinstance(other, Filed) else False


@dataclass(frozen=True, eq=False)
class Flat:
    kind: str
    num_nodes: int
    num_edges: int
    metadata: dict[str, Any]
    identity: str
    arrays: dict[Key, Inline | Filed]

    @once
    def form(self) -> str:
        """Unlike the identity, this hash depends on a dictionary's order, as a delta does."""
        hasher = blake3(json.dumps([self.kind, self.num_nodes, self.metadata]).encode())
        for key, array in self.arrays.items():
            vectors = array.vectors if isinstance(array, Inline) else []
            shapes = [vector[:2] for vector in vectors] if isinstance(array, Inline) else array[1:]
            hasher.update(json.dumps([key, shapes]).encode())
            for vector in vectors:
                hasher.update(vector.data.data).update(vector.offsets.view("u1").data)
        return hasher.hexdigest(16)

    def kept_as(self, delta: str, size: int, base: str | None) -> Files:
        return Files.compacted(self.identity, delta, base, self.files | {delta: size})

    @property
    def files(self) -> dict[str, int]:
        return {each.object: each.size for each in self.arrays.values() if isinstance(each, Filed)}

    def graph(self, objects: ObjectFolder, delta: str) -> Graph:
        """Its files are opened as a mapped graph's are. `delta` is blamed if it is unsound."""
        try:
            columns = self._columns(objects, delta)
        except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
            raise damage(objects.path(delta), f"it holds no sound graph: {error!r}") from None
        parts = parts_from(columns, self.num_nodes, json.dumps(self.metadata))
        return class_of(self.kind)._of(parts)

    def _columns(self, objects: ObjectFolder, delta: str) -> dict[Key, Column]:
        entries = {key: _entry(key, a) for key, a in self.arrays.items() if isinstance(a, Filed)}
        facts = self.kind, self.num_nodes, self.num_edges, self.metadata
        reader = ArrayReader(
            objects, Location(delta, 0), Manifest(*facts, False, entries, self.files)
        )
        columns: dict[Key, Column] = {}
        shapes = {key: (entry.type, entry.length) for key, entry in entries.items()}
        for key, array in self.arrays.items():
            if isinstance(array, Filed):
                columns[key] = _FileColumn(reader, key)
                if key[0] != "blob":
                    columns[key].unchecked()
                continue
            field = _parse_field(array.field)
            values = unflatten(field.type, vectors := iter(array.vectors))
            if next(vectors, None):
                raise ValueError("its vectors do not fit their type")
            if values.null_count and not ROLES[key[0]].nullable:
                raise ValueError(f"its {key[0]} has nulls")
            # A reader holds an array to these names, so they are never taken on trust.
            is_checked = ROLES[key[0]].types or array.type_name in SIMPLE_TYPES
            type_name = str(values.type) if is_checked else array.type_name
            columns[key] = FieldColumn(values, field, type_name)
            shapes[key] = type_name, len(values)
        if fault := find_fault(shapes, self.num_nodes, self.num_edges, with_derived=False):
            raise ValueError(fault)
        for role in ("src", "dst"):
            check_ids(columns[role, ""].numpy(), self.num_nodes)
        return columns


class _FileColumn(StoredColumn):
    """It has no manifest for a pickle to refer to."""

    __reduce__ = Column.__reduce__


def _entry(key: Key, array: Filed) -> Entry:
    return Entry(
        *key, True, array.type, array.length, "plain", array.hash, array.object, 0, 0, None
    )


def _parse_field(content: bytes) -> pa.Field:
    (field,) = pa.ipc.read_schema(pa.py_buffer(content))
    return field


def memory_needed(manifest: Manifest) -> int:
    held = {e.object for e in manifest.entries.values() if e.primary and e.role != "blob"}
    return MEMORY_PER_BYTE * sum(manifest.objects.get(str(digest), 0) for digest in held)


def flatten_stored(reader: GraphReader, write: Write) -> Flat:
    """Damage is refused, and an array that would not come back exactly stays in a file."""
    manifest = reader.manifest
    entries = {key: entry for key, entry in manifest.entries.items() if entry.primary}
    check_memory(memory_needed(manifest), "making a delta of the graph", "Use a larger machine.")
    arrays = {key: _flatten_entry(reader, entry, write) for key, entry in entries.items()}
    counts = manifest.num_nodes, manifest.num_edges
    return Flat(manifest.kind, *counts, manifest.metadata, manifest.identity(), arrays)


def _flatten_entry(reader: GraphReader, entry: Entry, write: Write) -> Inline | Filed:
    has_file = entry.row is None and entry.object in reader.manifest.objects
    if not has_file or entry.role != "blob":
        array = StoredColumn(reader, (entry.role, entry.name)).arrow()
        if not has_hash(array, entry.hash):
            raise damage(reader.path_of(entry), "its values do not match their hash")
        field = reader.field(entry)
        with suppress(OverlapError, pa.ArrowException):
            inline = Inline(
                pa.schema([field]).serialize().to_pybytes(), entry.type, list(flatten(array))
            )
            back = unflatten(inline.type, iter(inline.vectors))
            if (
                back.type.equals(array.type, check_metadata=True)
                and hash_values(back) == entry.hash
            ):
                return inline
        if not has_file:
            return Filed(entry.type, entry.length, entry.hash, *write(single_column(array, field)))
    digest = str(entry.object)
    return Filed(entry.type, entry.length, entry.hash, digest, reader.manifest.objects[digest])
