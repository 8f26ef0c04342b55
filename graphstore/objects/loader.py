"""A graph from wherever its version lies: mapped, or at the end of a chain of deltas."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from graphstore.graph import Graph
from graphstore.graph.once import once
from graphstore.objects.folder import LARGEST_READ, MissingObjectError, ObjectFolder, damage
from graphstore.objects.history import History
from graphstore.objects.log import Head, Log
from graphstore.objects.manifest import Chain, Location, Source
from graphstore.objects.reader import GraphReader, referring
from graphstore.objects.stack import Stack, open_home
from graphstore.system.imports import importing
from graphstore.system.memory import machine_memory

if TYPE_CHECKING:
    from graphstore.objects.delta.chain import Follower

# A quarter of the maps that Linux allows a process. Beyond them, files up to this size are read.
_MOST_MAPS = 16_384
_LARGEST_UNMAPPED = 4 << 20
# Graphs may keep their stack in memory if it is at most so many times their size.
_MOST_WASTE = 4
# The versions of one save take turns among the stacks and the bundle that it was filling.
_MOST_HOMES = 64


class Loader:
    """For one version after another, it keeps the last bundles open and goes on along a chain."""

    def __init__(self, objects: ObjectFolder) -> None:
        self.objects = objects
        self._open_home = lru_cache(maxsize=_MOST_HOMES)(partial(open_home, objects))

    def open_reader(self, location: Location) -> GraphReader:
        return GraphReader(self.objects, location, self._open_home(location.object))

    @once
    def follower(self) -> "Follower":
        with importing():  # A mapped graph need not pay for it.
            from graphstore.objects.delta.chain import Follower
        return Follower(self.objects)

    def graph(self, source: Source, *, verify: bool = False, among: int = 1) -> Graph:
        """`among` is the number of graphs that the caller wants of the same object."""
        if source.chain:
            flat = self.follower.flat(source.chain)
            for digest in flat.files if verify else ():
                self.objects.check(digest)
            return flat.graph(self.objects, source.chain[-1])
        digest, row = location = source.location
        if isinstance(home := self._open_home(digest), Stack):
            graph = home.graph(row, share=among * _MOST_WASTE >= home.num_rows)
            return referring(graph, self.objects, location)
        reader = GraphReader(self.objects, location, home)
        for digest in reader.manifest.objects if verify else ():
            self.objects.check(digest)
        return reader.graph()


class _SharingFolder(ObjectFolder):
    """While `files` is not None, an array's file is opened and checked once for all its graphs."""

    def __init__(self, store: Path) -> None:
        super().__init__(store)
        self.files: dict[tuple[str, int], pa.RecordBatch] | None = {}
        self.checked: dict[str, int] = {}
        self._maps_left, self._bytes_left = _MOST_MAPS, machine_memory() // 4

    def open(self, digest: str, size: int | None = None) -> pa.RecordBatch:
        if size is None or self.files is None:
            return super().open(digest, size)
        if (digest, size) not in self.files:
            self.files[digest, size] = super().open(digest, size if self._may_map(size) else None)
        return self.files[digest, size]

    def _may_map(self, size: int) -> bool:
        self._maps_left -= size > LARGEST_READ
        if self._maps_left >= 0 or size > min(_LARGEST_UNMAPPED, self._bytes_left):
            return True
        self._bytes_left -= size
        return False

    def check(self, digest: str) -> int:
        if digest not in self.checked:
            self.checked[digest] = super().check(digest)
        return self.checked[digest]


@contextmanager
def sharing_loader(objects: ObjectFolder) -> Iterator[Loader]:
    """For graphs that will all be in use at once, which might run the process out of maps."""
    folder = _SharingFolder(objects.store)
    try:
        yield Loader(folder)
    finally:
        # Each graph holds on to the folder, and must not keep the others' arrays alive by it.
        folder.files, folder.checked = None, {}


def chain_in(history: History, uid: str) -> Chain:
    """Empty if the version has no delta, or a base is gone."""
    line = history.versions[uid]
    chain: list[str] = []
    while "delta" in line and len(chain) < len(history.versions):
        chain.append(line["delta"])
        if "base" not in line:
            return tuple(chain[::-1])
        line = history.versions.get(line["base"], {})
    return ()


def source_in(history: History, uid: str, store: Path) -> Source:
    location = Location(**history.versions[uid]["manifest"])
    if history.versions[uid].get("delta") != location.object:
        return Source(location)
    if not (chain := chain_in(history, uid)):
        raise damage(store, "a compacted version is a delta from one that is gone")
    return Source(location, chain)


def moved_graph(objects: ObjectFolder, location: Location) -> Graph | None:
    """The version that once lay there, by the log, so that a worker still opens no database."""
    log, heads = Log(objects), None
    # Whoever removes a file has moved the head before, so a new head is worth another try.
    while heads != (heads := tuple(log.heads(objects.listing))):
        try:
            if source := _moves(objects.store, heads).find(location):
                return Loader(objects).graph(source)
        except MissingObjectError:
            continue
    return None


class _Moves:
    def __init__(self, store: Path, heads: tuple[Head, ...]) -> None:
        log = Log(objects := ObjectFolder(store))
        links = log.trace(heads[-1], log.scan(objects.listing())) if heads else []
        self._store, self._history = store, log.replay(links, History()).history
        self._uids = {
            place: uid
            for uid, line in self._history.versions.items()
            for place in line.get("former", "").split()
        }

    def find(self, location: Location) -> Source | None:
        uid = self._uids.get(location.short)
        return None if uid is None else source_in(self._history, uid, self._store)


_moves = lru_cache(maxsize=1)(_Moves)
