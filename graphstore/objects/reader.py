"""A graph from its manifest, its large arrays mapped. It pickles as a reference to them."""

import json
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from graphstore.errors import CorruptError, StoreError
from graphstore.graph import Graph
from graphstore.graph.buffers import is_text
from graphstore.graph.column import Column
from graphstore.graph.internals import parts_of
from graphstore.graph.nested import take_rows
from graphstore.graph.once import once
from graphstore.kernels.arrays import Ids
from graphstore.kernels.labels import check_rows
from graphstore.objects.bundle import SIMPLE_TYPES, Bundle, column_of, open_bundle
from graphstore.objects.folder import (
    BAD_FILE,
    LARGEST_READ,
    MissingObjectError,
    ObjectFolder,
    damage,
    reading,
)
from graphstore.objects.hash import has_hash
from graphstore.objects.manifest import Entry, Location, Manifest, class_of, parse_manifest
from graphstore.objects.roles import ROLES, Key, columns_of, parts_from
from graphstore.objects.stack import Stack, is_stack, open_home
from graphstore.pickles import stable
from graphstore.system.imports import importing


class ArrayReader:
    """The way to the arrays that a manifest lists."""

    def __init__(self, objects: ObjectFolder, location: Location, manifest: Manifest) -> None:
        self.objects = objects
        self.location = location
        self.manifest = manifest
        # Bundles are kept only while the graph is being opened, when many arrays share them.
        self._opened: dict[str, Bundle] = {}

    def path_of(self, entry: Entry) -> str:
        return self.objects.path(entry.object or self.location.object)

    def array(self, entry: Entry) -> pa.Array:
        return self.open(entry)()

    def open(self, entry: Entry) -> Callable[[], pa.Array]:
        """Check an array against its entry, and return what gives it with no further reading."""
        if (row := entry.row) is None:
            with reading(path := self.path_of(entry)):
                array = column_of(self._batch(entry), entry.column, path, full=False)
                type_name, length, has_nulls = str(array.type), len(array), array.null_count
            give: Callable[[], pa.Array] = lambda: array  # noqa: E731
        else:
            shelf = self._bundle(entry).shelf(entry.column, row)
            give = partial(shelf.array, row)
            type_name, length = shelf.type_name, shelf.length(row)
            has_nulls = shelf.has_nulls and give().null_count
        if length != entry.length or (type_name != entry.type and entry.type in SIMPLE_TYPES):
            fault = f"it does not hold {entry.length:,} values of type {entry.type}"
            raise damage(self.path_of(entry), fault)
        if has_nulls and not ROLES[entry.role].nullable:
            raise damage(self.path_of(entry), f"its {entry.role} has nulls")
        return give

    def field(self, entry: Entry) -> pa.Field:
        """Of an array that has been read: its type, even one that this process does not know."""
        field = self._batch(entry).field(entry.column)
        if entry.row is not None:
            shelf = self._bundle(entry).shelf(entry.column, entry.row)
            field = field.type.value_field.with_type(shelf.type)
        return field.with_name("")

    def _batch(self, entry: Entry) -> pa.RecordBatch:
        digest = entry.object or self.location.object
        if entry.row is not None or digest in self._opened:
            return self._bundle(entry).batch
        return self.objects.open(digest, self.manifest.objects.get(digest))

    def _bundle(self, entry: Entry) -> Bundle:
        digest = entry.object or self.location.object
        if (bundle := self._opened.get(digest)) is None:
            bundle = open_bundle(self.objects, digest)
            self._opened = {digest: bundle}
        return bundle


@stable
class GraphReader(ArrayReader):
    """A manifest in a store, and all that a worker needs to find its graph."""

    def __init__(
        self, objects: ObjectFolder, location: Location, home: Bundle | None = None
    ) -> None:
        """`home` is the object that holds the manifest, if the caller has it open."""
        home = home or open_home(objects, location.object)
        self._stack = home if isinstance(home, Stack) else None
        if self._stack:
            manifest = self._stack.manifest_at(location.column)
        else:
            manifest = parse_manifest(home.manifest(location.column), home.path)
        super().__init__(objects, location, manifest)
        self._opened[location.object] = home

    def graph(self) -> Graph:
        """Open everything but the blobs."""
        if self._stack:
            return referring(self._stack.graph(self.location.column), self.objects, self.location)
        manifest = self.manifest
        columns = {key: self.column(key) for key in manifest.entries}
        self._opened.clear()
        metadata, misleading = json.dumps(manifest.metadata), manifest.labels_differ_from_ids
        parts = parts_from(columns, manifest.num_nodes, metadata, misleading)
        return referring(class_of(manifest.kind)._of(parts), self.objects, self.location)

    @once
    def reference(self) -> "_Reference":
        return _Reference(self.objects, self.location)

    def column(self, key: Key) -> Column:
        if key[0] == "blob":
            return _Blob(self, key)
        return StoredColumn(self, key, self.open(self.manifest.entries[key]))

    def __reduce__(self) -> tuple[Any, ...]:
        return open_manifest, (str(self.objects.store), tuple(self.location))


def referring(graph: Graph, objects: ObjectFolder, location: Location) -> Graph:
    """Have a graph that has just been made pickle as a reference."""
    graph._reference = (open_graph, (objects.store_text, *location))
    return graph


def manifests_in(
    objects: ObjectFolder, digest: str, known: Container[Location]
) -> Iterator[GraphReader]:
    """The other manifests in a file, if it is a sound bundle or stack."""
    batch = objects.peek(digest)
    if batch and is_stack(batch):
        with suppress(*BAD_FILE, StoreError):
            stack = open_home(objects, digest)
            for location in (Location(digest, row) for row in range(batch.num_rows)):
                if location not in known:
                    yield GraphReader(objects, location, stack)
        return
    for column, kind in enumerate(batch.schema.types if batch else []):
        location = Location(digest, column)
        if kind == pa.large_list(pa.uint8()) and location not in known:
            # Other bytes lie in such columns too, and may be JSON of any kind.
            with suppress(CorruptError, StoreError):
                yield GraphReader(objects, location, Bundle(batch, objects.path(digest)))


class StoredColumn(Column):
    """An array in a store. Arrow's own code trusts offsets, so they are checked before it runs."""

    def __init__(
        self, reader: ArrayReader, key: Key, give: Callable[[], pa.Array] | None = None
    ) -> None:
        """`give` is from `reader.open`. Without it, the array is opened on first use."""
        self.reader = reader
        self.entry = reader.manifest.entries[key]
        self._give = give

    @once
    def _opened(self) -> pa.Array:
        return self._give() if self._give else self.reader.array(self.entry)

    @once
    def _checked(self) -> pa.Array:
        if self.entry.row is not None:
            return self._opened  # Its bundle's column has been validated.
        array = self._validated(self._opened)
        # Operators are taken on trust later, where damage would pass for the caller's mistake.
        return self._hashed(array) if self.entry.role == "structure" else array

    def _hashed(self, array: pa.Array) -> pa.Array:
        if not has_hash(array, self.entry.hash):
            raise damage(self.reader.path_of(self.entry), "its values do not match their hash")
        return array

    def _validated(self, array: pa.Array) -> pa.Array:
        with reading(self.reader.path_of(self.entry)):
            array.validate(full=True)
        return array

    def unchecked(self) -> pa.Array:
        return self._opened

    def arrow(self) -> pa.Array:
        return self._checked

    def verified(self) -> pa.Array:
        # Any file that is not mapped has been hashed as it was read.
        size = self.reader.manifest.objects.get(str(self.entry.object), 0)
        is_mapped = self.entry.row is None and size > LARGEST_READ
        return self._hashed(self.arrow()) if is_mapped else self.arrow()

    def take(self, rows: Ids) -> pa.Array:
        if not is_text(self._opened.type):
            return super().take(rows)
        # Checking only these rows keeps a small subgraph of a large graph cheap.
        check_rows(self._opened, rows)
        with reading(self.reader.path_of(self.entry)):
            return self._validated(take_rows(self._opened, rows))

    def __len__(self) -> int:
        return self.entry.length

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return open_column, (self.reader, (self.entry.role, self.entry.name))


class _Blob(StoredColumn):
    """Opened on first use, by when `compact` may have removed the bundle of a small one."""

    reader: GraphReader

    @once
    def _opened(self) -> pa.Array:
        try:
            return self.reader.array(self.entry)
        except MissingObjectError as error:
            # A file of its own would have stayed, so the version has been collected.
            if self.entry.row is None:
                raise
            return self.reader.reference.moved(error, ("blob", self.entry.name)).arrow()


class _Reference:
    """Where a pickle says that a graph lies. If it has moved since, the log knows where to."""

    def __init__(self, objects: ObjectFolder, location: Location) -> None:
        self._objects, self._location = objects, location
        self._moved: Graph | None = None

    @once
    def _reader(self) -> GraphReader:
        return GraphReader(self._objects, self._location)

    def graph(self) -> Graph:
        try:
            return self._reader.graph()
        except MissingObjectError as error:
            return self._moved_graph(error)

    def column(self, key: Key) -> Column:
        try:
            return self._reader.column(key)
        except MissingObjectError as error:
            return self.moved(error, key)

    def moved(self, error: MissingObjectError, key: Key) -> Column:
        parts = parts_of(self._moved_graph(error))
        return parts.blobs[key[1]] if key[0] == "blob" else columns_of(parts)[key]

    def _moved_graph(self, error: MissingObjectError) -> Graph:
        with importing():  # It reads graphs with this module.
            from graphstore.objects.loader import moved_graph
        if self._moved is None:
            self._moved = moved_graph(self._objects, self._location)
        if self._moved is None:
            raise error from None
        return self._moved


def open_column(reference: _Reference | GraphReader, key: Key) -> Column:
    return reference.column(key)


def open_manifest(store: str, location: tuple[str, int]) -> _Reference:
    return _Reference(ObjectFolder(Path(store)), Location(*location))


def open_graph(store: str, digest: str, column: int) -> Graph:
    return open_manifest(store, (digest, column)).graph()
