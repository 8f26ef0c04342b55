"""What a format declares about itself: how it is known, and the functions that read and write it.

Every declaration is imported to read any file, so it must import no parser or large library.
Pipes, compression, `reverse` and replacing a file safely are taken care of around its functions.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import pyarrow as pa

from graphstore.errors import InputError
from graphstore.formats.base.export import Export
from graphstore.formats.base.pieces import Pieces
from graphstore.formats.base.sheet import GraphList, Sheet
from graphstore.formats.base.source import Source, split_name
from graphstore.formats.base.text import top_as_utf8
from graphstore.formats.options import ReadOptions, WriteOptions
from graphstore.graph import Graph
from graphstore.system.imports import imported

# A folder may mix text and columnar parts, so all tables take the same options.
TABLE_OPTIONS = "source target header separator encoding nodes ids num_nodes undirected name_from"
TABLE_WRITE_OPTIONS = "nodes guard_formulas"
DOCUMENT_OPTIONS = "encoding undirected name_from index"

_HEAD_BYTES = 1 << 16


class Head:
    """The top of a file, decompressed. It may end anywhere."""

    def __init__(self, data: bytes) -> None:
        self.data = data[:_HEAD_BYTES]

    @cached_property
    def text(self) -> bytes:
        """The same with no byte-order mark, and as UTF-8 if it is UTF-16 or UTF-32."""
        return top_as_utf8(self.data)


@dataclass(frozen=True)
class Format:
    """It is pickled for an executor's workers, so its functions cannot be lambdas."""

    name: str  # for format= (--format)
    title: str  # as a message names it
    extensions: str = ""  # in lower case, with blanks between them and the usual one first
    matches: Callable[[Head], bool] | None = None  # whether the content shows this format
    file_names: str = ""  # whole names, such as Cargo.lock
    shared_extensions: str = ""  # they do not show the format, but are no part of a graph's name

    read: Callable[[Source, ReadOptions], Sheet | Graph | GraphList] | None = None
    # An edge table's rows piece by piece, in one sheet or more.
    stream: Callable[[Pieces, ReadOptions], Iterator[Sheet]] | None = None
    write: Callable[[Export, pa.NativeFile], None] | None = None
    # In place of `write`: a model may need several files, so this is given the path.
    write_model: Callable[[Graph, str, WriteOptions], None] | None = None

    read_options: str = ""  # those that it takes beside `reverse` and `sort`
    write_options: str = ""
    separator: str | None = None  # what naming this format says about a text table
    is_columnar: bool = False  # a table of typed columns, which its reader seeks in
    # Whether it has a record on each line: always, or under these of its extensions.
    line_based: bool | str = False
    advice: str = ""  # for one with no `read`, which is declared to be refused: what to do instead

    @property
    def is_table(self) -> bool:
        return self.stream is not None

    @property
    def is_writable(self) -> bool:
        return bool(self.write or self.write_model)

    def has_lines(self, path: str) -> bool:
        lines = self.line_based
        return split_name(path)[1] in lines.split() if isinstance(lines, str) else lines

    def check_options(self, options: ReadOptions | WriteOptions, label: str) -> None:
        writing = isinstance(options, WriteOptions)
        taken = (self.write_options if writing else f"{self.read_options} reverse sort").split()
        if refused := [name for name in options.given if name not in taken]:
            choices = f"Its options are {', '.join(taken)}" if taken else "It has none"
            raise InputError(
                f"cannot {'write' if writing else 'read'} {label} as {self.title} with the option "
                f"{refused[0]} (--{refused[0].replace('_', '-')})\nLeave it out. {choices}."
            )


def magic(pattern: bytes) -> Callable[[Head], bool]:
    """A test that the bytes begin with a match of this regular expression."""
    return partial(_begins, "data", pattern)


def opening(pattern: bytes) -> Callable[[Head], bool]:
    """The same for text in any encoding."""
    return partial(_begins, "text", pattern)


def _begins(form: str, pattern: bytes, head: Head) -> bool:
    return re.match(pattern, getattr(head, form)) is not None


def lazy(module: str, function: str) -> Callable[..., Any]:
    """A function whose module is imported when it is first called."""
    return partial(_call, module, function)


def _call(module: str, function: str, *arguments: object) -> Any:
    return getattr(imported(module), function)(*arguments)
