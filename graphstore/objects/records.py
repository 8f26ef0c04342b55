"""Records: the objects in which format 1 described the versions of each save.

None is written any more. They are all that is known of a store that lost its catalog before it had
a log, and the only sign that its catalog is an old copy.
"""

import json
from collections.abc import Collection, Container
from functools import lru_cache
from typing import NamedTuple

import pyarrow as pa

from graphstore.graph.buffers import to_numpy
from graphstore.objects.folder import BAD_FILE, ObjectFolder, damage
from graphstore.objects.history import Line
from graphstore.objects.loader import Loader
from graphstore.objects.manifest import Location
from graphstore.objects.reader import GraphReader

# What a record says of a version. The log's lines have the same keys.
RECORDED = ("uid", "parent_uid", "name", "created", "message", "metadata", "manifest")
_START = b'{"store": '


class Record(NamedTuple):
    store: str
    versions: dict[str, Line]


class Recorded(NamedTuple):
    """A version that a record, or another store's log, tells of.

    Its line has `objects` only if its files are still there.
    """

    store: str
    line: Line

    @property
    def has_files(self) -> bool:
        return "objects" in self.line


def read_record(objects: ObjectFolder, digest: str) -> Record:
    batch = objects.open(digest)
    try:
        record = json.loads(to_numpy(batch.column(0)).tobytes())
        listed = ({key: version[key] for key in RECORDED} for version in record["versions"])
        return Record(str(record["store"]), {version["uid"]: version for version in listed})
    except (ValueError, LookupError, TypeError, RecursionError):
        raise damage(objects.path(digest), "it holds no record of versions") from None


def graph_fields(reader: GraphReader) -> Line:
    """The part of a version's line that its manifest gives."""
    manifest, home = reader.manifest, reader.location.object
    return {
        "kind": manifest.kind,
        "num_nodes": manifest.num_nodes,
        "num_edges": manifest.num_edges,
        "identity": manifest.identity(),
        "manifest": reader.location._asdict(),
        "objects": {**manifest.objects, home: reader.objects.size(home)},
    }


class RecordReader:
    """Makes the lines of recorded versions, less their numbers, tags and deletions."""

    def __init__(self, objects: ObjectFolder) -> None:
        self._objects = objects
        self._open_reader = Loader(objects).open_reader
        self.record = lru_cache(maxsize=1)(lambda digest: read_record(objects, digest))

    def line(self, digest: str, uid: str) -> Line:
        """Without the manifest's part, if that cannot be read."""
        line: Line = self.record(digest).versions[uid] | {"record": digest}
        try:
            line |= graph_fields(self._open_reader(Location(**line["manifest"])))
        except (*BAD_FILE, TypeError):
            return line
        line["objects"][digest] = self._objects.size(digest)
        return line

    def among(self, digests: Collection[str]) -> list[str]:
        """Those of these files that look like records."""
        return list(filter(self._is_record, sorted(digests)))

    def unknown(
        self, records: Collection[str], known: Container[str], collected: Collection[str]
    ) -> list[Recorded]:
        """The versions that these records have, and the `known` uids lack."""
        found = []
        for digest in records:
            try:
                store, versions = self.record(digest)
            except BAD_FILE:
                continue
            # Whoever collected one of its versions knew them all.
            if versions.keys().isdisjoint(collected):
                lines = [self.line(digest, uid) for uid in versions if uid not in known]
                found += [Recorded(store, self._checked(line, len(versions))) for line in lines]
        return found

    def _checked(self, line: Line, saved_together: int) -> Line:
        # A collected version leaves its manifest behind only if another of its save needs that.
        sizes = line.get("objects", {})
        if saved_together > 1 and not all(map(self._objects.has, sizes, sizes.values())):
            del line["objects"]
        return line

    def _is_record(self, digest: str) -> bool:
        batch = self._objects.peek(digest)
        if batch is None or batch.num_columns != 1 or batch.schema.types != [pa.uint8()]:
            return False
        content = memoryview(batch.column(0).buffers()[1] or b"")
        return content[: len(_START)].tobytes() == _START
