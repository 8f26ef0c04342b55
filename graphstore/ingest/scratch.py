"""Scratch files. They are written by plain writes and mapped only to be read.

Writing through a map on a full disk would kill the process; a write fails with an error.
"""

import errno
import os
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from graphstore.errors import StoreError


class ScratchFile:
    """Its name is new, so two attempts at one task never meet."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / f"{uuid.uuid4().hex}.scratch"
        self.path.touch(exist_ok=False)

    def append(self, data: NDArray[Any] | pa.Buffer) -> None:
        with self.path.open("ab") as file:
            file.write(_raw(data))

    def write(self, runs: Iterable[tuple[int, NDArray[Any]]]) -> None:
        """Write each array at its position, in bytes."""
        with self.path.open("r+b") as file:
            for position, values in runs:
                file.seek(position)
                file.write(_raw(values))

    def append_table(self, table: pa.Table) -> None:
        """Each is an Arrow stream to itself, since types may differ from one to the next."""
        with self.path.open("ab") as file, pa.ipc.new_stream(file, table.schema) as writer:
            writer.write_table(table)

    def tables(self) -> Iterator[pa.Table]:
        content = pa.BufferReader(self.buffer())
        while content.tell() < content.size():
            yield pa.ipc.open_stream(content).read_all()

    def read(self, position: int, count: int, dtype: DTypeLike) -> NDArray[Any]:
        """A private copy of `count` values, from a position in bytes."""
        values = np.empty(count, dtype)
        with self.path.open("rb") as file:
            file.seek(position)
            if file.readinto(_raw(values)) != values.nbytes:
                raise OSError("a scratch file was cut short")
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


def _raw(data: NDArray[Any] | pa.Buffer) -> Any:
    return np.ascontiguousarray(data).view(np.uint8).ravel() if type(data) is np.ndarray else data
