"""Scratch files. They are written by plain writes and mapped only to be read.

Writing through a map on a full disk would kill the process; a write fails with an error.
"""

import errno
import os
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import FileIO
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from graphstore.errors import StoreError
from graphstore.objects.folder import ObjectFolder
from graphstore.system.owners import make_shared_folder
from graphstore.system.pages import fill


@contextmanager
def work_folder(objects: ObjectFolder) -> Iterator[Path]:
    """A new folder in the store's `tmp/`, which is gone after the block."""
    with objects.stage() as stage:
        make_shared_folder(folder := stage.folder / "work", objects.store)
        try:
            yield folder
        finally:
            # A worker may still be at a task. Now it can add no file while the rest are removed.
            with suppress(OSError):
                folder.rename(folder.with_name("done"))


def store_of(work_folder: Path) -> Path:
    return work_folder.parents[2]


class ScratchFile:
    """Its name is new, so two attempts at one task never meet."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / f"{uuid.uuid4().hex}.scratch"
        self.path.touch(exist_ok=False)

    def append(self, data: NDArray[Any] | pa.Buffer) -> None:
        with self.path.open("ab") as file:
            file.write(_raw(data))

    def write(self, position: int, values: NDArray[Any]) -> None:
        """At a position in bytes."""
        with self.path.open("r+b") as file:
            file.seek(position)
            file.write(_raw(values))

    def open(self) -> FileIO:
        """For `read_into`."""
        return FileIO(self.path)

    def batches(self) -> Iterator[pa.RecordBatch]:
        """What a `TableWriter` wrote."""
        content = pa.BufferReader(self.buffer())
        while content.tell() < content.size():
            yield from pa.ipc.open_stream(content)

    def read(self, position: int, count: int, dtype: DTypeLike) -> NDArray[Any]:
        """A private copy of `count` values, from a position in bytes."""
        values = np.empty(count, dtype)
        with self.open() as file:
            read_into(file, position, values)
        return values

    def buffer(self) -> pa.Buffer:
        try:
            with pa.memory_map(bytes(self.path)) as file:
                # An empty map has no address, which Arrow does not take for an array's buffer.
                return file.read_buffer() if file.size() else pa.py_buffer(b"")
        except OSError as error:
            if os.strerror(errno.ENOMEM) not in str(error):  # Arrow keeps no number here.
                raise
            raise StoreError(
                "this process has no address space left to map the graph, so nothing was saved\n"
                "Lift the limit (ulimit -v): it counts mapped files, which take no memory."
            ) from None

    def array(self, dtype: DTypeLike) -> NDArray[Any]:
        return np.frombuffer(memoryview(self.buffer()).toreadonly(), dtype)

    def remove(self) -> None:
        self.path.unlink()


class TableWriter:
    """Tables of like types share an Arrow stream, which holds a column's dictionary only once."""

    def __init__(self, file: ScratchFile) -> None:
        self._file, self._open = file, ExitStack()
        self._schema: pa.Schema | None = None

    def write(self, table: pa.Table) -> None:
        if self._schema is None or table.schema != self._schema:
            self.close()
            sink = self._open.enter_context(self._file.path.open("ab"))
            options = pa.ipc.IpcWriteOptions(emit_dictionary_deltas=True)
            stream = pa.ipc.new_stream(sink, table.schema, options=options)
            self._schema, self._stream = table.schema, self._open.enter_context(stream)
        self._stream.write_table(table)

    def close(self) -> None:
        self._open.close()


def read_into(file: FileIO, position: int, values: NDArray[Any]) -> None:
    """Fill a contiguous array from a position in bytes."""
    if not fill(file, values.reshape(-1).view(np.uint8).data, position):
        raise OSError("a scratch file was cut short")


def _raw(data: NDArray[Any] | pa.Buffer) -> Any:
    return np.ascontiguousarray(data).view(np.uint8).ravel() if type(data) is np.ndarray else data
