"""The manifest: JSON that says what a graph consists of and where each array lies."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple, get_type_hints

from blake3 import blake3

from graphstore import dataflow
from graphstore.errors import StoreError
from graphstore.graph import Graph
from graphstore.objects.folder import damage
from graphstore.objects.roles import ROLES, Key, find_fault
from graphstore.system.reporting import quoted

FORMAT_VERSION = 1
KINDS = ("graph", "dataflow")


def class_of(kind: str) -> type[Graph]:
    """The modules of `Dataflow` are imported only for one."""
    return Graph if kind == Graph._KIND else dataflow.Dataflow


class Location(NamedTuple):
    """Where a graph lies: the column of a bundle that has its manifest, or its row of a stack."""

    object: str
    column: int

    @property
    def short(self) -> str:
        """Enough to tell it from every other in a store."""
        return f"{self.object[:16]}:{self.column}"


# A keyframe's hash, and those of the deltas that lead from it to a version.
Chain = tuple[str, ...]


class Source(NamedTuple):
    """Where to get a version: from its chain if it has one, and else from its manifest."""

    location: Location
    chain: Chain = ()


class Files(NamedTuple):
    """How a version is kept: mapped, as a delta from the version whose uid is `base`, or both."""

    location: Location
    identity: str
    objects: dict[str, int]
    delta: str | None = None
    base: str | None = None
    record: str | None = None

    @staticmethod
    def compacted(identity: str, delta: str, base: str | None, objects: dict[str, int]) -> "Files":
        return Files(Location(delta, 0), identity, objects, delta, base)

    @property
    def is_compacted(self) -> bool:
        return self.location.object == self.delta

    def with_delta(self, other: "Files") -> "Files":
        """These mapped files, and the other's delta."""
        objects = self.objects | other.objects
        return Files(self.location, self.identity, objects, other.delta, other.base)


class Entry(NamedTuple):
    role: str
    name: str
    primary: bool
    type: str
    length: int
    encoding: str
    hash: str
    # None for the object that holds the manifest, which cannot name its own hash.
    object: str | None
    batch: int
    column: int
    # The array is the list in this row of the column; with None, it is the column.
    row: int | None


_ENTRY_TYPES = get_type_hints(Entry)
_entry_values = itemgetter(*_ENTRY_TYPES)


@dataclass(frozen=True)
class Manifest:
    kind: str
    num_nodes: int
    num_edges: int
    metadata: dict[str, Any]
    labels_differ_from_ids: bool
    entries: dict[Key, Entry]
    # The size of each object that the entries name.
    objects: dict[str, int]

    def identity(self) -> str:
        """A hash of the graph itself: its primary values, wherever and however they lie."""
        arrays = [(e.role, e.name, e.type, e.hash) for e in self.entries.values() if e.primary]
        return identity_hash(self.kind, self.num_nodes, self.num_edges, self.metadata, arrays)

    def to_json(self) -> bytes:
        document = {
            "format": FORMAT_VERSION,
            "requires": [],
            "kind": self.kind,
            "num_nodes": self.num_nodes,
            "num_edges": self.num_edges,
            "metadata": self.metadata,
            "labels_differ_from_ids": self.labels_differ_from_ids,
            "arrays": [entry._asdict() for entry in self.entries.values()],
            "objects": self.objects,
        }
        return json.dumps(document, separators=(",", ":")).encode()


_sorted_json = json.JSONEncoder(sort_keys=True, check_circular=False).encode


def identity_hash(
    kind: str, n: int, m: int, metadata: dict[str, Any], arrays: Sequence[tuple[str, ...]]
) -> str:
    """`arrays` has the role, name, type and hash of each primary one."""
    return blake3(_sorted_json([kind, n, m, metadata, arrays]).encode()).hexdigest()


def parse_manifest(content: bytes, path: Path | str) -> Manifest:
    try:
        document = json.loads(content)
        check_format(document, FORMAT_VERSION, path)
        entries = [_parse_entry(fields, path) for fields in document["arrays"]]
        manifest = Manifest(
            _typed(document, "kind", str),
            _typed(document, "num_nodes", int),
            _typed(document, "num_edges", int),
            _typed(document, "metadata", dict),
            _typed(document, "labels_differ_from_ids", bool),
            {(entry.role, entry.name): entry for entry in entries if entry},
            {digest: _typed(document["objects"], digest, int) for digest in document["objects"]},
        )
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise damage(path, f"its manifest cannot be read: {quoted(error)}") from None
    if manifest.kind not in KINDS:
        raise too_new(path, f"graphs of the kind {quoted(manifest.kind)}")
    arrays = {key: (entry.type, entry.length) for key, entry in manifest.entries.items()}
    if fault := find_fault(arrays, manifest.num_nodes, manifest.num_edges, with_derived=True):
        raise damage(path, fault)
    return manifest


def _parse_entry(fields: dict[str, Any], path: Path | str) -> Entry | None:
    """None for a derived array that a later release added, which this one can do without."""
    if fields["role"] not in ROLES:
        if fields["primary"]:
            raise too_new(path, f"an array with the role {quoted(fields['role'])}")
        return None
    if fields["encoding"] != ROLES[fields["role"]].encoding:
        raise too_new(path, f"the encoding {quoted(fields['encoding'])}")
    if fields["batch"] != 0:
        raise too_new(path, "objects of several record batches")
    entry = Entry._make(_entry_values(fields))
    if not all(map(isinstance, entry, _ENTRY_TYPES.values())):
        for name, kind in _ENTRY_TYPES.items():
            _typed(fields, name, kind)
    return entry


def _typed(fields: dict[str, Any], name: str, kind: Any) -> Any:
    if not isinstance(fields[name], kind):
        raise TypeError(f"{name} is {quoted(fields[name])}")
    return fields[name]


def check_format(
    document: dict[str, Any], known: int, path: Path | str, features: Collection[str] = ()
) -> None:
    if document["format"] != known:
        raise too_new(path, f"format version {quoted(document['format'])}")
    if unknown := [each for each in document["requires"] or () if each not in features]:
        raise too_new(path, f"the feature {quoted(unknown[0])}")


def too_new(path: Path | str, what: str) -> StoreError:
    return StoreError(
        f"{quoted(str(path))} needs {what}, which this release of graphstore does not know\n"
        "Upgrade graphstore to read it."
    )
