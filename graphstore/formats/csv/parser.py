"""The rows of a text table as columns of strings, once its dialect is known."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from threading import current_thread, main_thread

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from graphstore.errors import InputError
from graphstore.formats.base.evidence import ONE_EDGE_A_ROW
from graphstore.formats.base.labels import empty_as_null
from graphstore.formats.base.limits import LONGEST_LINE, TOO_LARGE_TO_LOAD, Allowance, endless_line
from graphstore.formats.base.text import line_at
from graphstore.formats.csv.cells import (
    BLANKS,
    CR,
    LF,
    QUOTE,
    Block,
    Mask,
    Positions,
    Spread,
    last_row_end,
    read_block,
)
from graphstore.formats.csv.unquoted import unquoted_columns
from graphstore.graph.buffers import to_arrow, to_numpy
from graphstore.system.memory import check_memory
from graphstore.system.reporting import counted, note, progress, quoted
from graphstore.system.threads import can_start_threads, is_thread_failure, use_arrow_threads

_BLOCK = 1 << 20
_FEWER_COLUMNS = "Remove the columns that its rows do not fill."
_QUOTING = 'A quote inside a quoted cell is written twice (""), and not after a backslash.'


@dataclass
class Anomalies:
    """What was odd in a table's rows. It is reported once, however many pieces they came in."""

    comments: int = 0
    skipped_headers: int = 0
    stray_quotes: str | None = None  # the note for the first such cell
    kept_header: str | None = None  # the doubt about the first such row

    def report(self, label: str) -> None:
        if self.comments:
            note(f"{label}: skipped {counted(self.comments, 'comment line')} among the data")
        if self.stray_quotes:
            note(self.stray_quotes)
        if self.skipped_headers:
            note(f"{label}: skipped {counted(self.skipped_headers, 'repeat')} of the header")


@dataclass(frozen=True)
class Body:
    """The text from `start` on, as rows of up to `width` cells."""

    label: str
    data: bytes
    start: int
    separator: str
    width: int
    comments: bool  # whether comment lines can be told from rows
    anomalies: Anomalies = field(default_factory=Anomalies)
    first_line: int = 1  # the number of the line that `data` begins with
    spread: Spread | None = None

    def columns(self) -> list[pa.ChunkedArray]:
        """Every cell, trimmed and unquoted; null if it is empty or missing."""
        with progress(f"Parsing {self.label}"):
            columns = None if self.spread else self.parse_clean()
        return self.parse_untidy() if columns is None else columns

    def place(self, row: int) -> str:
        for block in self._blocks():
            if row < len(block.starts):
                return self._line(block.starts[row])
            row -= len(block.starts)
        return self.label

    def are_written_as(self, line: bytes, rows: Positions) -> Mask:
        """Of all the rows that have the cells of `line`, which have its very text too."""
        whole = re.compile(re.escape(line) + rb"(?![^\r\n])")
        starts = (match.start() for match in whole.finditer(self.data, self.start))
        found = [at for at in starts if not at or self.data[at - 1] in (LF, CR)]
        if len(found) in (0, len(rows)):
            return np.full(len(rows), bool(found))
        return np.isin(np.concatenate([block.starts for block in self._blocks()])[rows], found)

    def _line(self, position: int) -> str:
        return f"{self.label}, line {self.first_line - 1 + line_at(self.data, position)}"

    def parse_clean(self) -> list[pa.ChunkedArray] | None:
        """A quick reading, or None if it cannot run or might differ from `parse_untidy`."""
        separator = self.separator
        if current_thread() is main_thread() and not _can_watch_for_ctrl_c(os.getpid()):
            return None
        if separator == BLANKS and self._has(b"\t"):
            if self._has(b" "):
                return None
            separator = "\t"
        has_quotes = self._has(b'"')
        if has_quotes and not _is_strictly_quoted(self.data, self.start, separator):
            return None
        try:
            cut = not has_quotes and unquoted_columns(self.data, self.start, separator, self.width)
            columns = cut or self._arrow_columns(separator, has_quotes)
        except pa.ArrowException as error:
            if isinstance(error, pa.ArrowInvalid) or is_thread_failure(error):
                return None
            raise
        if self.separator == BLANKS and any(column.null_count for column in columns):
            return None
        if any(self._has(blank.encode()) for blank in " \t" if blank != separator):
            padded = [_has_edge_byte(column, b" \t", at_end=True) for column in columns]
            if any(padded):
                if has_quotes:
                    return None  # Arrow does not say which cells were quoted, and keep their blanks
                columns = [_trimmed(c) if p else c for c, p in zip(columns, padded, strict=True)]
        may_hold_comments = self.separator == BLANKS and (self._has(b"#") or self._has(b"%"))
        if may_hold_comments and _has_edge_byte(columns[0], b"#%", at_end=False):
            return None
        return _without_blank_rows(columns)

    def _has(self, byte: bytes) -> bool:
        return self.data.find(byte, self.start) >= 0

    def _arrow_columns(self, separator: str, has_quotes: bool) -> list[pa.ChunkedArray]:
        names = [str(position) for position in range(self.width)]
        if self.data.startswith(b"\xef\xbb\xbf", self.start):
            raise pa.ArrowInvalid("Arrow would drop the first character as a byte-order mark")
        use_threads = use_arrow_threads(len(self.data))
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(self.data)[self.start :]),
            pyarrow.csv.ReadOptions(
                column_names=names, block_size=4 * _BLOCK, use_threads=use_threads
            ),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=has_quotes),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        return list(table.columns)

    def parse_untidy(self) -> list[pa.ChunkedArray]:
        chunks: list[list[pa.Array]] = [[] for _ in range(self.width)]
        rows, done, anomalies = 0, self.start, self.anomalies
        allowance = Allowance(self.label, len(self.data))
        with progress(f"Parsing {self.label}", len(self.data) - done) as advance:
            for block in self._blocks():
                self._check(block)
                rows += len(block.first)
                check_memory(4 * rows * self.width, self.label, TOO_LARGE_TO_LOAD)
                allowance.spend(4 * len(block.first) * self.width, "missing cells", _FEWER_COLUMNS)
                for position, column in enumerate(chunks):
                    column.append(block.column(position))
                anomalies.comments += block.comments
                if block.misquoted and not anomalies.stray_quotes:
                    position, cell = block.misquoted[0]
                    kept = f"cells such as {quoted(cell)} keep their stray quotes"
                    anomalies.stray_quotes = f"{self._line(position)}: {kept}"
                advance(block.end - done)
                done = block.end
        return [empty_as_null(pa.chunked_array(column, pa.string())) for column in chunks]

    def _blocks(self) -> Iterator[Block]:
        start = self.start
        while start < len(self.data):
            block = read_block(self.data, start, self.separator, _BLOCK, comments=self.comments)
            if block.end == start:
                raise _endless_row(self._line(start), self.data, start)
            if self.spread == "fan":
                size = int(to_numpy(pc.binary_length(block.cells))[block.first] @ block.filled)
                Allowance(self.label, 0).spend(size, "repeated names", "Use shorter names.")
            yield block.as_pairs(self.spread) if self.spread else block
            start = block.end

    def _check(self, block: Block) -> None:
        for position, cell in block.misquoted:
            if "\n" in cell or "\r" in cell:
                raise InputError(
                    f"{self._line(position)}: a quote is not closed properly in {quoted(cell)}\n"
                    f"{_QUOTING}"
                )
        if (is_too_wide := block.filled > self.width).any():
            row = int(is_too_wide.argmax())
            cells = block.row(row, self.width + 3)
            hint = _QUOTING if '\\"' in "".join(cells) else ONE_EDGE_A_ROW
            raise InputError(
                f"{self._line(block.starts[row])}: {block.filled[row]} cells in a table of "
                f"{counted(self.width, 'column')}: {quoted(cells)}\n{hint} Put quotes round cells "
                "that hold the separator, or name another with separator= (--separator). Give a "
                "comment a line of its own, after #. If the first rows lack some columns, put a "
                "header with all of them above."
            )


@cache
def _can_watch_for_ctrl_c(pid: int) -> bool:
    """Arrow starts a thread for that, once in each process, and aborts if it cannot."""
    return can_start_threads(1)


def whole_rows_size(lines: bytes, separator: str) -> int:
    """How many bytes of these whole lines are whole rows: a quoted cell may go on after them."""
    if b'"' not in lines or _is_strictly_quoted(lines, 0, separator):
        return len(lines)
    return last_row_end(lines, separator)


def _endless_row(place: str, data: bytes, start: int) -> InputError:
    """The error for a row that does not end within the limit, or within the file."""
    rest = data[start : start + LONGEST_LINE + 1]
    if len(rest) > LONGEST_LINE and b"\n" not in rest and b"\r" not in rest:
        return endless_line(place)
    within = f" within the limit of {LONGEST_LINE >> 20} MiB" if len(rest) > LONGEST_LINE else ""
    opening = rest[:60].decode(errors="ignore")
    return InputError(f"{place}: a quote is not closed{within} in {quoted(opening)}\n{_QUOTING}")


def _trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return empty_as_null(pc.ascii_trim(column, characters=" \t"))


def _without_blank_rows(columns: list[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    if not all(column.null_count for column in columns):
        return columns
    keep = np.zeros(len(columns[0]), np.bool_)
    for column in columns:
        keep |= to_numpy(column.is_valid().combine_chunks())
    return [column.filter(to_arrow(keep)) for column in columns]


def _has_edge_byte(column: pa.ChunkedArray, wanted: bytes, *, at_end: bool) -> bool:
    """Whether a cell begins with one of these bytes, or with `at_end` begins or ends with one."""
    is_wanted = np.zeros(256, np.bool_)
    is_wanted[list(wanted)] = True
    for chunk in column.chunks:
        _, offset_buffer, text_buffer = chunk.buffers()
        offsets = np.frombuffer(offset_buffer, np.int32, len(chunk) + 1, 4 * chunk.offset)
        if offsets[-1] == offsets[0]:
            continue
        text = np.frombuffer(text_buffer, np.uint8, offsets[-1])
        # An empty cell has us look at a neighbour's first or last byte, which does no harm.
        if is_wanted.take(text.take(offsets[:-1], mode="clip")).any():
            return True
        if at_end and is_wanted.take(text.take(offsets[1:] - 1, mode="clip")).any():
            return True
    return False


def _is_strictly_quoted(data: bytes, start: int, separator: str) -> bool:
    """Whether all quotes pair up round whole cells. Arrow lets the others pass in silence."""
    text = np.frombuffer(data, np.uint8, offset=start)
    may_adjoin = np.zeros(256, np.bool_)
    may_adjoin[[ord(separator), LF, CR, QUOTE]] = True
    seen = 0
    for offset in range(0, len(text), _BLOCK):
        quotes = offset + np.flatnonzero(text[offset : offset + _BLOCK] == QUOTE)
        opening, closing = quotes[seen % 2 :: 2], quotes[1 - seen % 2 :: 2]
        # At either end of the text, clipping has a quote look at itself.
        for neighbours in (opening - 1, closing + 1):
            if not may_adjoin.take(text.take(neighbours, mode="clip")).all():
                return False
        seen += len(quotes)
    return seen % 2 == 0
