"""Objects: immutable Arrow IPC files of one record batch, named by their BLAKE3 hash.

A new one is written and synced in a folder of `tmp/`, then renamed into `objects/`.
"""

import os
import re
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
from blake3 import blake3

from graphstore.errors import CorruptError, GraphNotFoundError, StoreError
from graphstore.objects.scratch import folders_in, scratch_folder
from graphstore.system.files import set_mode, sync, sync_folder
from graphstore.system.owners import make_shared_folder, share
from graphstore.system.refusals import limit_error, writing_to
from graphstore.system.reporting import quoted, reason

OBJECTS, SCRATCH = "objects", "tmp"
DIGEST = re.compile("[0-9a-f]{64}")
# Linux allows a process 65,530 maps, so an object up to this size is read instead.
LARGEST_READ = 64 << 10
# Small enough to be written from the cache that hashing has just filled.
BLOCK = 1 << 20

_ARROW_MAGIC = b"ARROW1"
_READ_OPTIONS = pa.ipc.IpcReadOptions(use_threads=False)
_WRITE_OPTIONS = pa.ipc.IpcWriteOptions(
    allow_64bit=True, use_threads=False, metadata_version=pa.ipc.MetadataVersion.V5
)


class MissingObjectError(GraphNotFoundError):
    """Whether it was collected or lost, only the catalog can tell."""

    def __init__(self, path: str) -> None:
        super().__init__(path)
        self.path = path

    def __str__(self) -> str:
        return (
            f"this version is no longer in its store: {quoted(self.path)} is gone\n"
            "It was deleted and collected, or the store was moved. Load the graph again."
        )


class DamagedFileError(CorruptError):
    """Damage that is known to lie in one file."""

    def __init__(self, path: Path, fault: str, message: str) -> None:
        super().__init__(path, fault, message)
        self.path, self.fault = path, fault

    def __str__(self) -> str:
        return str(self.args[-1])


class UnreadableError(StoreError):
    """The system will not give a file's bytes: a bad sector, say, or its permissions."""


# What is wrong with one file, and says nothing of the others.
BAD_FILE = (CorruptError, MissingObjectError, UnreadableError)


def damage(where: Path | str, fault: str) -> CorruptError:
    return DamagedFileError(
        Path(where),
        fault,
        f"{quoted(str(where))} is damaged: {fault}\n"
        "Import or save the graph again, or restore the store from a backup.",
    )


@contextmanager
def reading(path: str) -> Iterator[None]:
    """Give a type to whatever goes wrong while Arrow or the system reads an object."""
    try:
        yield
    except FileNotFoundError:
        raise MissingObjectError(path) from None
    except (pa.ArrowException, OSError, UnicodeError, MemoryError) as error:
        # Arrow reports a malformed file as an OSError with no number.
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise _unreadable(path, error) from None
        raise damage(path, quoted(str(error))) from None


def _unreadable(path: str, error: BaseException) -> StoreError:
    what, number = f"cannot read {quoted(path)}", getattr(error, "errno", None)
    return limit_error(what, error) or UnreadableError(
        f"{what}: {os.strerror(number) if number else reason(error)}\n"
        "Check the file's permissions, its disk and this process's limits."
    )


def _map(path: str) -> pa.Buffer:
    """Nothing of the file is looked at yet, so no failure here means damage."""
    try:
        with pa.memory_map(os.fsencode(path)) as file:
            # The first byte is a slice of the whole. Asking for all would read ahead in the file,
            # which takes longer than the rest of opening it.
            first = file.read_buffer(1)
            return first.parent or first
    except FileNotFoundError:
        raise
    except OSError as error:
        raise _unreadable(path, error) from None


class ObjectFolder:
    """A store's `objects/` and `tmp/`. The first changes only under the catalog's write lock."""

    def __init__(self, store: Path) -> None:
        self.store = store
        self.store_text = str(store)

    @property
    def scratch(self) -> Path:
        return self.store / SCRATCH

    def create(self) -> None:
        for folder in (self.store / OBJECTS, self.scratch):
            make_shared_folder(folder, self.store)
        sync_folder(self.store)

    def path(self, digest: str) -> str:
        """As text, since a load needs a dozen and a `Path` costs as much to make as a map."""
        # A store may be somebody else's, and what it says must not lead outside it.
        if not isinstance(digest, str) or not DIGEST.fullmatch(digest):
            raise damage(self.store, f"{quoted(digest)} is not the name of an object")
        return f"{self.store_text}/{OBJECTS}/{digest[:2]}/{digest[2:]}"

    def open(self, digest: str, size: int | None = None) -> pa.RecordBatch:
        """Map a large object, touching none of its arrays' pages. Read and check any other."""
        path = self.path(digest)
        with reading(path):
            if size is not None and size > LARGEST_READ:
                content = _map(path)
                if content.size != size:
                    raise damage(path, f"it has {content.size:,} bytes instead of {size:,}")
            else:
                with open(path, "rb", buffering=0) as small:  # noqa: PTH123
                    content = small.read()
                if blake3(content).hexdigest() != digest:
                    raise damage(path, "its bytes do not match its hash")
            reader = pa.ipc.open_file(content, options=_READ_OPTIONS)
            if not reader.num_record_batches:
                raise damage(path, "it holds no record batch")
            return reader.get_batch(0)

    def blocks(self, digest: str) -> Iterator[bytes]:
        """Yield an object's bytes. If they were not the right ones, this raises after the last."""
        path, hasher = self.path(digest), blake3()
        with reading(path), Path(path).open("rb") as file:
            while block := file.read(BLOCK):
                hasher.update(block)
                yield block
        if hasher.hexdigest() != digest:
            raise damage(path, "its bytes do not match its hash")

    def check(self, digest: str) -> int:
        """Raise unless an object is what its name says, and return its size."""
        return sum(map(len, self.blocks(digest)))

    def is_sound(self, digest: str) -> bool:
        try:
            self.check(digest)
        except BAD_FILE:
            return False
        return True

    def size(self, digest: str) -> int:
        with reading(path := self.path(digest)):
            return Path(path).stat().st_size

    def has(self, digest: str, size: int) -> bool:
        try:
            return self.size(digest) == size
        except MissingObjectError:
            return False

    def peek(self, digest: str) -> pa.RecordBatch | None:
        """What a file holds that may not be an object at all. A large one is not checked."""
        try:
            return self.open(digest, self.size(digest))
        except BAD_FILE:
            return None

    def is_ours(self, digest: str) -> bool:
        """Other programs name files by hash too, but do not keep Arrow files by their BLAKE3."""
        with suppress(OSError), Path(self.path(digest)).open("rb") as file:
            return file.read(len(_ARROW_MAGIC)) == _ARROW_MAGIC and self.is_sound(digest)
        return False

    def listing(self) -> set[str]:
        """The regular files that are named like objects."""
        found: set[str] = set()
        with reading(str(self.store / OBJECTS)):
            for folder in folders_in(self.store / OBJECTS):
                if len(folder.name) == 2:
                    with os.scandir(folder) as entries:
                        files = (each for each in entries if each.is_file(follow_symlinks=False))
                        found.update(folder.name + file.name for file in files)
        return set(filter(DIGEST.fullmatch, found))

    def remove(self, digests: Iterable[str], *, dry_run: bool = False) -> list[int]:
        """Return the sizes of those that were there."""
        sizes = []
        for path in map(Path, map(self.path, sorted(digests))):
            with suppress(FileNotFoundError):
                size = path.lstat().st_size
                if not dry_run:
                    path.unlink()
                sizes.append(size)
        return sizes

    @contextmanager
    def stage(self) -> Iterator["Stage"]:
        with writing_to(self.store), scratch_folder(self.scratch) as folder:
            yield Stage(self, folder)


def write_batch(sink: Any, batch: pa.RecordBatch) -> None:
    with pa.ipc.new_file(sink, batch.schema, options=_WRITE_OPTIONS) as writer:
        writer.write_batch(batch)


class _HashingFile:
    closed = False

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.hasher = blake3()

    def write(self, data: Any) -> None:
        view = memoryview(data).cast("B")
        for start in range(0, len(view), BLOCK):
            self.hasher.update(view[start : start + BLOCK])
            self._file.write(view[start : start + BLOCK])

    def writelines(self, blocks: Iterable[bytes]) -> None:
        for block in blocks:
            self.write(block)


class Stage:
    """The new objects of one change to a store. Threads may write to it side by side."""

    def __init__(self, objects: ObjectFolder, folder: Path) -> None:
        self.objects = objects
        self.folder = folder
        self._written: set[str] = set()
        self._unsynced: set[Path] = set()

    @property
    def view(self) -> ObjectFolder:
        """The store's objects as they will be once these are in place."""
        return _StagedFolder(self)

    def has(self, digest: str, size: int) -> bool:
        return digest in self._written or self.objects.has(digest, size)

    def write(self, batch: pa.RecordBatch) -> tuple[str, int]:
        """Write an object, and return its hash and size."""
        return self._add(lambda sink: write_batch(sink, batch))

    def copy(self, blocks: Iterable[bytes]) -> tuple[str, int]:
        """Write an object of these very bytes, and return its hash and size."""
        return self._add(lambda sink: sink.writelines(blocks))

    def _add(self, fill: Callable[[_HashingFile], None]) -> tuple[str, int]:
        partial = self.folder / f"{uuid.uuid4().hex}.partial"
        with partial.open("xb") as file:
            set_mode(file.fileno(), os.fstat(file.fileno()).st_mode & 0o444)
            share(file.fileno(), self.objects.store)
            fill(sink := _HashingFile(file))
            file.flush()
            sync(file.fileno())
            digest, size = sink.hasher.hexdigest(), file.tell()
        partial.replace(self.folder / digest)
        self._written.add(digest)
        return digest, size

    def move(self, needed: Iterable[str]) -> None:
        """Move what was written and is needed into `objects/`, under the catalog's write lock.

        A file of the same name is replaced, which heals it if it was damaged.
        """
        targets = {digest: Path(self.objects.path(digest)) for digest in sorted(needed)}
        # Also for what was there: a killed save may have put it in place and never synced it.
        folders, store = {target.parent for target in targets.values()}, self.objects.store
        self._unsynced |= folders
        for folder in [store / OBJECTS, *sorted(folders)]:
            make_shared_folder(folder, store)
        for digest in sorted(self._written & targets.keys()):
            (self.folder / digest).replace(targets[digest])
        self._written -= targets.keys()

    def place(self, needed: Iterable[str]) -> None:
        """Move these, and sync the folders of all that has been moved."""
        self.move(needed)
        for folder in [*sorted(self._unsynced), self.objects.store / OBJECTS, self.objects.store]:
            sync_folder(folder)
        self._unsynced.clear()


class _StagedFolder(ObjectFolder):
    def __init__(self, stage: Stage) -> None:
        super().__init__(stage.objects.store)
        self._stage = stage

    def path(self, digest: str) -> str:
        is_staged = digest in self._stage._written
        return f"{self._stage.folder}/{digest}" if is_staged else super().path(digest)


class DryStage(Stage):
    """Tells what each object would be, and writes none."""

    def __init__(self, objects: ObjectFolder) -> None:
        super().__init__(objects, objects.scratch)

    def _add(self, fill: Callable[[_HashingFile], None]) -> tuple[str, int]:
        counter = pa.MockOutputStream()
        fill(sink := _HashingFile(counter))
        return sink.hasher.hexdigest(), counter.size()
