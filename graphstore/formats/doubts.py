"""What follows the rules for a text table, but may not be what its author meant."""

import re
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from graphstore.errors import InputError
from graphstore.formats.columns import is_number
from graphstore.formats.dialect import Dialect
from graphstore.formats.sheet import Request, Sheet
from graphstore.graph.buffers import text_array, to_arrow, to_numpy
from graphstore.reporting import counted, note, quoted, warn

_SAMPLE_ROWS = 50
_FEWEST_COUNTED_ROWS = 10  # among fewer, any number may be their count by chance
_TOTAL = re.compile(r"(?i)((grand |sub-?)?totals?|sum|summe|gesamt|totale|totaal)[: ]*")
_BIPARTITE = re.compile(rb"\s*% bip\b")
_UNDIRECTED = re.compile(rb"\s*(% sym\b|# Undirected graph)")


def refuse_a_matrix(dialect: Dialect, request: Request, label: str) -> None:
    """A square of numbers with the same names along its top and down its side."""
    if len(dialect.rows) < 3 or request.source is not None or request.linked is not None:
        return
    (corner, *names), rows = dialect.rows[0].cells, [row.cells for row in dialect.rows[1:]]
    if corner or [row[0] for row in rows] != names[: len(rows)]:
        return
    # A data frame of a few edges has such numbers along its top and down its side, too.
    is_frame = len(names) < 5 and all(map(is_number, names))
    if not is_frame and all(is_number(cell) for row in rows for cell in row[1:] if cell):
        raise InputError(
            f"{label} looks like an adjacency matrix, and an edge table has a row for each edge\n"
            "Save it as one, or as Matrix Market. If it is one, give source= (--source)."
        )


def without_repeated_headers(sheet: Sheet, data: bytes, dialect: Dialect) -> Sheet:
    """Files that were joined with `cat` have a header each."""
    if not sheet.header or len(dialect.rows) < 2 or dialect.rows[0].cells != sheet.header:
        return sheet
    line = data[dialect.rows[0].start : dialect.rows[1].start].splitlines()[0]
    if data.find(b"\n" + line, dialect.rows[0].start) < 0:
        return sheet
    is_repeat = np.ones(len(sheet), np.bool_)
    for column, name in zip(sheet.columns, sheet.header, strict=True):
        if name:
            is_repeat &= to_numpy(pc.is_in(column, text_array([name])).combine_chunks())
    repeats, kept = np.flatnonzero(is_repeat), np.flatnonzero(~is_repeat)
    if len(repeats) and len(sheet.columns) == len(sheet.keys):
        warn(
            f"{sheet.place(int(repeats[0]))}: took {quoted(sheet.header)} for data, though it "
            "repeats the header\nIf files were joined, give them one by one instead."
        )
    if not len(repeats) or len(sheet.columns) == len(sheet.keys):
        return sheet
    note(f"{sheet.label}: skipped {counted(len(repeats), 'repeat')} of the header")
    columns = [column.take(to_arrow(kept)) for column in sheet.columns]
    return replace(sheet, columns=columns, place=lambda row: sheet.place(int(kept[row])))


def voice_doubts(sheet: Sheet, data: bytes, request: Request) -> None:
    """Warn of what the top and the bottom of an edge table suggest."""
    if not len(sheet):
        return
    _total_row(sheet)
    _mixed_spellings(sheet)
    if not sheet.header and request.header is None:
        _row_of_counts(sheet)
    if _BIPARTITE.match(data):
        warn(
            f"{sheet.label} says that it is bipartite, and a number in both columns was read as "
            "one node\nIf each side counts from 1, put a letter before the numbers of one side."
        )
    if _UNDIRECTED.match(data):
        note(
            f"{sheet.label} says that it is undirected; if it lists each edge once, "
            "undirected='both' (--undirected both) gives both directions"
        )


def _row(sheet: Sheet, index: int) -> list[str | None]:
    return [column[index].as_py() for column in sheet.columns]


def _total_row(sheet: Sheet) -> None:
    cells = _row(sheet, -1)
    source, target = (cells[key] for key in sheet.keys)
    if source and _TOTAL.fullmatch(source) and not target and sum(map(bool, cells)) > 1:
        warn(
            f"{sheet.place(len(sheet) - 1)}: took {quoted(source)} for a node with no edges\n"
            "If the row sums up the table, delete it."
        )


def _mixed_spellings(sheet: Sheet) -> None:
    """A data frame writes a column of integers as floats once one of them is missing."""
    sides = [sheet.columns[key][:_SAMPLE_ROWS].drop_null().to_pylist() for key in sheet.keys]
    for plain, pointed in (sides, sides[::-1]):
        is_split = all(map(str.isdecimal, plain)) and all(name.endswith(".0") for name in pointed)
        if is_split and (both := [name for name in pointed if name[:-2] in plain]):
            warn(
                f"{sheet.label}: took {quoted(both[0][:-2])} and {quoted(both[0])} for two nodes\n"
                "If they are one, save both columns as integers."
            )


def _row_of_counts(sheet: Sheet) -> None:
    """Many programs begin with a line of `nodes edges`."""
    cells, edges = [cell for cell in _row(sheet, 0) if cell], len(sheet) - 1
    is_count = len(cells) > 1 and cells[-1] == str(edges) and all(map(str.isdecimal, cells))
    if is_count and edges >= _FEWEST_COUNTED_ROWS:
        count = text_array(cells[-1:])
        if not any(pc.any(pc.is_in(column[1:], count)).as_py() for column in sheet.columns):
            warn(
                f"{sheet.place(0)}: took {quoted(cells)} for an edge, though {edges:,} rows follow"
                "\nIf it counts them, pass header=True (--header); "
                "if not, header=False (--no-header)."
            )
