"""Bytes in and out: files, pipes and compression."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, Protocol, TypeGuard

import pyarrow as pa

from graphstore.errors import InputError
from graphstore.formats.base.compression import codec_of, decompressed
from graphstore.formats.base.limits import TOO_LARGE_TO_LOAD, limit_lines
from graphstore.system.files import atomic_write
from graphstore.system.memory import check_memory
from graphstore.system.pages import read_whole
from graphstore.system.paths import refuse_url
from graphstore.system.reporting import progress, quoted

PathLike = str | os.PathLike[str]

STANDARD_STREAM = "-"
CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}

_STEP = 1 << 20
_LINE_BREAKS = b"\n", b"\r"


@dataclass(frozen=True)
class Source:
    """A file's whole content, decompressed. It is read once, so a pipe serves as well."""

    path: str
    data: bytes
    packed_size: int | None = None  # of the file, if it was compressed

    @property
    def label(self) -> str:
        """The file as a message names it."""
        return label_of(self.path)


def label_of(path: str) -> str:
    return "standard input" if path == STANDARD_STREAM else quoted(path)


def empty_file(label: str) -> InputError:
    return InputError(f"{label} is empty\nExport or copy the file again.")


def path_text(path: object, argument: str = "path") -> str:
    """Check that an argument is a path, and give it as text."""
    text = os.fsdecode(path) if isinstance(path, str | os.PathLike) else ""
    if not text or "\0" in text:
        raise InputError(
            f"{argument} must be a file's path, not {quoted(path)}\nPass text or a Path."
        )
    refuse_url(text)
    return text


def split_name(path: PathLike) -> tuple[str, str, str | None]:
    """A file name's stem, lower-case extension and codec: ("deps", ".csv", "gzip")."""
    name = Path(path)
    codec = CODECS.get(name.suffix.lower())
    if codec:
        name = Path(name.stem)
    return name.stem, name.suffix.lower(), codec


def load(path: str, has_lines: Callable[[Source], bool]) -> Source:
    """Read a file, a pipe or standard input, and decompress it.

    `has_lines` tells from the top of the content whether the limit on a line holds.
    """
    label = label_of(path)
    with reading_file(label):
        if path == STANDARD_STREAM:
            data = _drain(blocks_of(sys.stdin.buffer), path, has_lines)
        else:
            with Path(path).open("rb") as file:
                size = os.fstat(file.fileno()).st_size
                check_memory(size, label, TOO_LARGE_TO_LOAD)
                data = read_whole(file, size) if size else _drain(blocks_of(file), path, has_lines)
    if codec := codec_of(data):
        blocks = decompressed(BytesIO(data), codec, _STEP, label)
        return Source(path, _drain(blocks, path, has_lines), len(data))
    return Source(path, data)


def blocks_of(file: BinaryIO, size: int = _STEP) -> Iterator[bytes]:
    return iter(partial(file.read, size), b"")


@contextmanager
def reading_file(label: str) -> Iterator[None]:
    """Turn the system's refusal to read into an InputError."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"cannot read {label}: {error.strerror or error}\nCheck the path and its permissions."
        ) from error


def _drain(blocks: Iterator[bytes], path: str, has_lines: Callable[[Source], bool]) -> bytes:
    """Collect content of unknown size, which may never end."""
    content, label = BytesIO(), label_of(path)

    def place() -> str:
        return f"{label}, line {1 + max(map(content.getvalue().count, _LINE_BREAKS))}"

    with progress(f"Reading {label}") as advance:
        top = next(blocks, b"")
        blocks = chain([top], blocks)
        if len(top) == _STEP and not codec_of(top) and has_lines(Source(path, top)):
            blocks = limit_lines(blocks, place)
        for block in blocks:
            content.write(block)
            # The parsed table will be as large again.
            check_memory(2 * content.tell(), label, TOO_LARGE_TO_LOAD)
            advance(len(block))
    return content.getvalue()


@contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """Open a file to write, which takes the place of `path` only if the block ends well.

    Standard output, pipes and devices cannot be replaced, so they are written directly.
    """
    try:
        if path == STANDARD_STREAM:
            sys.stdout.flush()
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        elif is_stream(path):
            with Path(path).open("ab") as file:
                yield file
        else:
            with atomic_write(Path(os.path.realpath(path))) as file:
                yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(
            f"cannot write {quoted(path)}: {error.strerror or error}\n"
            "Check that the path names a file in a folder that exists, is writable and has room."
        ) from error


def is_stream(path: str) -> bool:
    # /dev/stdout may lead to a regular file, which the shell holds open and may be appending to.
    if path.startswith(("/dev/fd/", "/proc/self/fd/")) or path in ("/dev/stdout", "/dev/stderr"):
        return True
    return Path(path).exists() and not Path(path).is_file()


class _Borrowed:
    """A file lent to Arrow, which closes whatever it is given."""

    closed = False

    def __init__(self, file: BinaryIO) -> None:
        self.write = file.write
        self.flush = file.flush

    def close(self) -> None:
        self.closed = True


@contextmanager
def compressing(file: BinaryIO, codec: str | None) -> Iterator[pa.NativeFile]:
    """An Arrow stream onto `file`, which is complete after the block and leaves `file` open."""
    stream = pa.PythonFile(_Borrowed(file), mode="w")
    with pa.CompressedOutputStream(stream, codec) if codec else stream as sink:
        yield sink


class Frame(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


def is_frame(value: object) -> TypeGuard[Frame]:
    return hasattr(type(value), "__arrow_c_stream__")
