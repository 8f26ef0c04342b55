"""The log: each change to the catalog as an object, from which the catalog can be rebuilt.

An entry names the one before it. A whole entry holds the full history, and makes earlier ones
needless. Every line has its own checksum, so that damage costs one line and not the entry.

An entry is in place before its change commits, and is marked as the head just after. So an entry
beyond the mark may be a killed writer's, but a mark beyond the catalog shows an old copy.
"""

import json
import os
import re
import time
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import starmap
from pathlib import Path
from typing import NamedTuple

from blake3 import blake3

from graphstore.objects.folder import (
    BAD_FILE,
    OBJECTS,
    MissingObjectError,
    ObjectFolder,
    Stage,
    UnreadableError,
    reading,
)
from graphstore.objects.history import History, Line, is_valid
from graphstore.objects.manifest import check_format
from graphstore.objects.writer import bytes_array, single_column
from graphstore.system.files import sync_folder
from graphstore.system.owners import make_shared_folder

FORMAT_VERSION = 2
MARK = re.compile("head_([0-9a-f-]{36})_([0-9]{1,18})_([0-9a-f]{64}|)")

_HEADER_TYPES: dict[str, type] = {"store": str, "previous": str, "whole": bool}
_HEADER_TYPES |= dict.fromkeys(["position", "time", "lines"], int)
# An entry's header ends within this many bytes of the file's start.
_HEADER_END = 1024
_compact_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Head(NamedTuple):
    """A store, and a change in its log. Before the first, the position is 0 and the entry ""."""

    store: str
    position: int
    entry: str

    @property
    def mark(self) -> str:
        return "head_{}_{}_{}".format(*self)


class Link(NamedTuple):
    """An entry's place in the log."""

    position: int
    entry: str


class _Entry(NamedTuple):
    """What is sound of an entry. The header is empty if that is not."""

    header: Line
    lines: list[Line]
    fault: str | None

    @property
    def has_all_lines(self) -> bool:
        return self.header.get("lines") == len(self.lines)


@dataclass
class Replay:
    """What some entries say."""

    history: History
    links: Sequence[Link] = ()
    lines: int = 0
    # The uids that gc dropped in these entries.
    collected: set[str] = field(default_factory=set)
    faults: dict[Path, str] = field(default_factory=dict)
    # A file with a fault may still have every line.
    lacks_lines: bool = False


class Log:
    """The entries among a store's objects, and the mark: an empty folder whose name is a `Head`."""

    def __init__(self, objects: ObjectFolder) -> None:
        self._objects = objects
        self._folder = objects.store / OBJECTS

    def write(self, stage: Stage, after: Head, lines: Sequence[Line], *, whole: bool) -> Head:
        """Write an entry to the stage, which has yet to place it."""
        header = {"format": FORMAT_VERSION, "requires": [], "store": after.store}
        header |= {"position": after.position + 1, "previous": after.entry, "whole": whole}
        header |= {"time": time.time_ns(), "lines": len(lines)}
        content = b"\n".join([b"", *map(_encode, [header, *lines]), b""])
        digest, _ = stage.write(single_column(bytes_array(content)))
        return Head(after.store, after.position + 1, digest)

    def marks(self) -> list[Head]:
        """By position. There are several only where one folder was copied over another."""
        names = []
        with reading(str(self._folder)), suppress(FileNotFoundError, NotADirectoryError):
            names = os.listdir(self._folder)  # noqa: PTH208
        matches = (MARK.fullmatch(name) for name in names if len(name) > 2)
        found = (Head(m[1], int(m[2]), m[3]) for m in matches if m)
        return sorted(found, key=lambda head: head.position)

    def move_mark(self, old: Head, new: Head) -> None:
        """After a commit, and so with no lock or sync: the next writer does it if we cannot."""
        with suppress(OSError):
            (self._folder / old.mark).rename(self._folder / new.mark)

    def set_mark(self, head: Head) -> None:
        """Under the write lock. Another store's mark stays, unless it has changed nothing."""
        for folder in (self._folder, self._folder / head.mark):
            make_shared_folder(folder, self._objects.store)
            sync_folder(folder.parent)
        for other in self.marks():
            if other != head and (other.store == head.store or not other.position):
                with suppress(FileNotFoundError):
                    (self._folder / other.mark).rmdir()

    def heads(self, candidates: Callable[[], Iterable[str]]) -> list[Head]:
        """The marks. Where a copy has dropped empty folders, each store's last entry stands in."""
        if marks := self.marks():
            return marks
        last = {header["store"]: _head(d, header) for d, header in self.scan(candidates()).items()}
        # A writer may have set the mark since, or have been moving it.
        return self.marks() or sorted(last.values(), key=lambda head: head.position)

    def scan(self, digests: Iterable[str]) -> dict[str, Line]:
        """The headers of the entries among these objects, by position and then time."""
        headers = {}
        for digest in digests:
            with suppress(*BAD_FILE):
                if header := _header(self._read(digest, _HEADER_END), self._objects.path(digest)):
                    headers[digest] = header
        return dict(sorted(headers.items(), key=lambda it: (it[1]["position"], it[1]["time"])))

    def unmarked(self, head: Head, headers: dict[str, Line]) -> Head | None:
        """The last change that was begun after `head`, if its files are there."""
        for digest, header in reversed(headers.items()):
            if (header["position"], header["previous"]) == (head.position + 1, head.entry):
                sizes = self.objects_of(digest).items()
                if self._objects.is_sound(digest) and all(starmap(self._objects.has, sizes)):
                    return _head(digest, header)
        return None

    def objects_of(self, entry: str) -> dict[str, int]:
        """All that an entry names."""
        lines = self._entry(entry).lines
        return {d: size for line in lines for d, size in line.get("objects", {}).items()}

    def trace(self, head: Head, headers: dict[str, Line]) -> list[Link]:
        """The entries from the last whole one up to `head`, bridging any that cannot be read."""
        ours = {d: header for d, header in headers.items() if header["store"] == head.store}
        # Of two at one position, the earlier is a killed writer's.
        below = sorted({header["position"]: d for d, header in ours.items()}.items())
        links, link = [], Link(head.position, head.entry)
        while link.position > 0:
            links.append(link)
            header = ours.get(link.entry)
            if header and header["whole"] and self._objects.is_sound(link.entry):
                break
            while below and below[-1][0] >= link.position:
                below.pop()
            if header and not header["whole"]:
                link = Link(link.position - 1, header["previous"])
            else:
                link = Link(*below[-1]) if below else Link(0, "")
        return links[::-1]

    def replay(self, links: Sequence[Link], onto: History) -> Replay:
        replay = Replay(onto, links)
        for link in links:
            entry = self._entry(link.entry)
            if entry.fault:
                replay.faults[Path(self._objects.path(link.entry))] = entry.fault
            if not entry.has_all_lines:
                replay.lacks_lines = True
            elif entry.header["whole"]:
                replay.history, replay.lacks_lines = History(onto.store), False
            replay.lines += len(entry.lines)
            for line in entry.lines:
                replay.history.apply(line)
            replay.collected.update(
                each["collected"] for each in entry.lines if "collected" in each
            )
        return replay

    def _read(self, digest: str, size: int = -1) -> bytes:
        with reading(path := self._objects.path(digest)), open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return file.read(size)

    def _entry(self, digest: str) -> _Entry:
        """The lines are picked out of the file's bytes, since Arrow's framing may be damaged."""
        try:
            content = self._read(digest)
        except MissingObjectError:
            return _Entry({}, [], "it is missing from the log")
        except UnreadableError as error:
            return _Entry({}, [], f"it is part of the log, and cannot be checked: {error.cause}")
        header = _header(content[:_HEADER_END], self._objects.path(digest))
        decoded = [line for line in map(_decode, content.split(b"\n")) if line]
        lines = list(filter(is_valid, decoded[bool(header) :]))
        if blake3(content).hexdigest() != digest:
            return _Entry(header, lines, "it is part of the log, and does not match its hash")
        is_entry = header.get("lines") == len(lines)
        return _Entry(header, lines, None if is_entry else "it is no entry of the log")


def _head(digest: str, header: Line) -> Head:
    return Head(header["store"], header["position"], digest)


def _usual() -> Line:
    """What a version's line leaves out."""
    return {
        "message": "", "metadata": {}, "tags": [], "deleted": None, "kind": "graph", "record": None,
    }  # fmt: skip


_USUAL = _usual()


def _encode(line: Line) -> bytes:
    if "name" in line and "uid" in line:
        line = {key: value for key, value in line.items() if _USUAL.get(key, ...) != value}
    text = _compact_json(line).encode()
    return b"%08x %b" % (zlib.crc32(text), text)


def _decode(raw: bytes) -> Line | None:
    if raw[8:10] == b" {" and raw[:8] == b"%08x" % zlib.crc32(raw[9:]):
        with suppress(ValueError, RecursionError):
            line = dict(json.loads(raw[9:]))
            return _usual() | line if "name" in line and "uid" in line else line
    return None


def _header(start: bytes, path: str) -> Line:
    """Empty if the file is no entry, or is damaged there."""
    header = next(filter(None, map(_decode, start.split(b"\n"))), {})
    if not {"format", "requires", "position"} <= header.keys():
        return {}
    check_format(header, FORMAT_VERSION, path)
    is_typed = all(isinstance(header.get(key), kind) for key, kind in _HEADER_TYPES.items())
    before = is_typed and Head(header["store"], header["position"] - 1, header["previous"])
    return header if before and MARK.fullmatch(before.mark) else {}
