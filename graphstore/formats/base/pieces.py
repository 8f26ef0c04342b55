"""A file that is read a piece at a time, as often as need be, by any process."""

import sys
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from graphstore.formats.base.compression import codec_of, decompressed
from graphstore.formats.base.source import (
    STANDARD_STREAM,
    Source,
    blocks_of,
    is_stream,
    label_of,
    reading_file,
)
from graphstore.system.reporting import progress

_HEAD = 1 << 16
_COPIED_AT_ONCE = 1 << 20


def _ignore(position: int) -> None:
    pass


@dataclass(frozen=True)
class Pieces:
    given: str  # the path as the caller wrote it
    path: Path  # where the bytes lie, from any working directory
    size: int  # of a piece
    scratch: Path  # a folder for copies
    # Told how many of the file's own bytes have been read so far.
    reached: Callable[[int], None] = _ignore
    is_copy: bool = False

    @classmethod
    def of(cls, given: str, size: int, scratch: Path) -> Self:
        """A pipe can be read only once and by one process, so it is copied first."""
        label = label_of(given)
        with reading_file(label):
            if given not in (STANDARD_STREAM, "/dev/stdin") and not is_stream(given):
                return cls(given, Path(given).resolve(strict=True), size, scratch)
        return cls(given, _copy(_pipe_blocks(given, label), scratch), size, scratch, is_copy=True)

    @property
    def label(self) -> str:
        return label_of(self.given)

    def head(self) -> Source:
        """As much of the content as shows its format."""
        return Source(self.given, next(self.blocks(_HEAD), b""))

    def blocks(self, size: int | None = None) -> Iterator[bytes]:
        """The content, decompressed."""
        size, codec = size or self.size, self.codec()
        with reading_file(self.label), self.path.open("rb") as file:
            blocks = decompressed(file, codec, size, self.label) if codec else blocks_of(file, size)
            for block in blocks:
                yield block
                self.reached(file.tell())

    @contextmanager
    def unpacked(self) -> Iterator[Path]:
        """A file of the content, for a reader that seeks."""
        if not self.codec():
            yield self.path
            return
        copy = _copy(self.blocks(_COPIED_AT_ONCE), self.scratch)
        try:
            yield copy
        finally:
            copy.unlink(missing_ok=True)

    def discard(self) -> None:
        """Free the disk of a pipe's copy, which cannot be read after this."""
        if self.is_copy:
            self.path.unlink()

    def codec(self) -> str | None:
        with reading_file(self.label), self.path.open("rb") as file:
            return codec_of(file.read(16))


def _pipe_blocks(given: str, label: str) -> Iterator[bytes]:
    with reading_file(label), ExitStack() as stack, progress(f"Reading {label}") as advance:
        is_stdin = given == STANDARD_STREAM
        pipe = sys.stdin.buffer if is_stdin else stack.enter_context(Path(given).open("rb"))
        for block in blocks_of(pipe, _COPIED_AT_ONCE):
            yield block
            advance(len(block))


def _copy(blocks: Iterable[bytes], folder: Path) -> Path:
    with (path := folder / f"{uuid.uuid4().hex}.copy").open("xb") as file:
        file.writelines(blocks)
    return path
