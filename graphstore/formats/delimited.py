"""Text tables: CSV, TSV and whitespace lists. The content tells which, not the extension."""

import re
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from graphstore.errors import InputError
from graphstore.formats.cells import BLANKS
from graphstore.formats.columns import endpoint_columns, is_number, is_position, node_column
from graphstore.formats.decoding import as_utf8, line_at
from graphstore.formats.decoration import undecorated
from graphstore.formats.dialect import (
    SEPARATORS,
    Dialect,
    Row,
    quote_dictionaries,
    skip_comments,
    sniff,
)
from graphstore.formats.doubts import refuse_a_matrix, voice_doubts, without_repeated_headers
from graphstore.formats.files import Source
from graphstore.formats.limits import MOST_COLUMNS
from graphstore.formats.parsing import Body
from graphstore.formats.rendering import write
from graphstore.formats.sheet import Request, Sheet
from graphstore.graph.buffers import text_array
from graphstore.reporting import counted, note, quoted, warn

__all__ = ["read", "write"]

_TITLES = {",": "CSV", "\t": "TSV", BLANKS: "a whitespace list"}


def read(source: Source, request: Request) -> Sheet:
    label = source.label
    data, request = undecorated(as_utf8(source, request.encoding), request, label)
    data = quote_dictionaries(data)
    dialect = find_dialect(data, request, label)
    sheet = without_repeated_headers(_rows(data, label, dialect, request), data, dialect)
    if request.linked is None:
        voice_doubts(sheet, data, request)
    return sheet


def find_dialect(data: bytes, request: Request, label: str) -> Dialect:
    """The separator and the first rows, without titles. The top of the text is enough."""
    dialect = sniff(data, request)
    if not dialect.rows and not dialect.comment_header:
        raise _no_rows(data, dialect, label)
    if not dialect.named and not dialect.comment_header and request.linked is None:
        dialect = _without_titles(dialect, request)
    if dialect.titles:
        note(
            f"{label}: skipped {counted(len(dialect.titles), 'title row')} above line "
            f"{line_at(data, dialect.rows[0].start)}, from {quoted(dialect.titles[0].cells[0])}"
        )
    refuse_a_matrix(dialect, request, label)
    return dialect


def _rows(data: bytes, label: str, dialect: Dialect, request: Request) -> Sheet:
    has_header = _declares_header(dialect, request)
    if has_header is None and _lacks_first_name(data, dialect.rows):
        has_header = True
    sheet = _parse(data, label, dialect, request, has_header=bool(has_header))
    if has_header is None and _first_row_is_header(sheet, dialect, request):
        header = [column[0].as_py() or "" for column in sheet.columns]
        columns = [column[1:] for column in sheet.columns]
        keys = _keys(header, columns, request, label)
        return replace(
            sheet, columns=columns, header=header, keys=keys, place=lambda row: sheet.place(row + 1)
        )
    return sheet


def _keys(
    header: list[str], columns: list[pa.ChunkedArray], request: Request, label: str
) -> tuple[int, ...]:
    if request.linked is not None:
        return (node_column(header, columns, request.linked),)
    return endpoint_columns(header, len(columns), request, label)


def _no_rows(data: bytes, dialect: Dialect, label: str) -> InputError:
    # Rows may be missing from the sample because the first never ends; parsing says so.
    Body(label, data, dialect.start, dialect.separator, 2, comments=True).parse_untidy()
    if dialect.start and data.strip():
        return InputError(
            f"{label} is empty but for comments\n"
            "If those lines are edges whose names begin with # or %, put 'source,target' above."
        )
    return InputError(f"{label} is empty\nAn edge table has a header or at least one row.")


def _without_titles(dialect: Dialect, request: Request) -> Dialect:
    """Set aside lines of prose above a table whose column names, if any, are not known ones."""
    rows = dialect.rows
    first = next((index for index, row in enumerate(rows) if row.filled > 1), 0)
    if request.header is not False and _has_groups(rows[first:]):
        first += 1
    if request.header is False or not first:
        return dialect
    prose = any(" " in row.cells[0] for row in rows[:first])
    later_names = {cell for row in rows[first:] for cell in row.cells}
    if any(row.cells[0] in later_names for row in rows[:first]):
        return dialect
    if request.header or prose or _is_text_above_numbers(rows[first:]):
        return replace(dialect, rows=rows[first:], titles=rows[:first])
    return dialect


def _has_groups(rows: list[Row]) -> bool:
    """Whether a row with gaps, such as names for groups of columns, lies above the true header."""
    if len(rows) < 3 or not _is_text_above_numbers(rows[1:]):
        return False
    groups, names = ([cell for cell in row.cells if cell] for row in rows[:2])
    below = {cell for row in rows[2:] for cell in row.cells}
    return len(groups) < len(names) and below.isdisjoint(groups + names)


def _declares_header(dialect: Dialect, request: Request) -> bool | None:
    """Whether the first row is a header, if that can be told without parsing the rest."""
    if dialect.comment_header:
        return False
    if request.header is not None:
        return request.header
    by_name = any(c is not None and not is_position(c) for c in (request.source, request.target))
    if (first_part := request.first_part) is not None:
        if dialect.named or dialect.rows[0].cells == first_part.header:
            return True
        if _continues(first_part, dialect):
            return False
    return dialect.named or by_name or _has_row_numbers(dialect.rows) or None


def _has_row_numbers(rows: list[Row]) -> bool:
    """pandas and R write row numbers first, in a column with no name."""
    numbered = len(rows) > 1 and all(row.cells[0].isdecimal() for row in rows[1:])
    return numbered and rows[0].filled > 2 and not rows[0].cells[0]


def _lacks_first_name(data: bytes, rows: list[Row]) -> bool:
    """R's `write.table` has no cell at all above its quoted row numbers."""
    width = len(rows[0].cells) + 1
    return len(rows) > 1 and all(
        len(row.cells) == width and row.cells[0].isdecimal() and data.startswith(b'"', row.start)
        for row in rows[1:]
    )


def _continues(first_part: Sheet, dialect: Dialect) -> bool:
    """Whether this is more of the first file's table, cut off below its header."""
    widest = max(len(row.cells) for row in dialect.rows)
    if (dialect.separator, widest) != (first_part.separator, len(first_part.columns)):
        return False
    return not _is_text_above_numbers(dialect.rows)


def _parse(data: bytes, label: str, dialect: Dialect, request: Request, has_header: bool) -> Sheet:
    rows, header = dialect.rows, dialect.comment_header
    start = rows[0].start if rows else len(data)
    if has_header:
        header = [""] * _lacks_first_name(data, rows) + rows[0].cells
        start = skip_comments(data, _end_of_first_row(data, dialect))
    width = len(header or next((row.cells for row in rows if len(row.cells) > 1), rows[0].cells))
    if not header and request.first_part is not None and _continues(request.first_part, dialect):
        header, width = request.first_part.header, len(request.first_part.columns)
    if width > MOST_COLUMNS:
        raise InputError(
            f"{label}, line {line_at(data, rows[0].start if rows else 0)}: more than the limit of "
            f"{MOST_COLUMNS:,} columns\nAn edge table has one edge on each line."
        )
    body = Body(label, data, start, dialect.separator, width, comments=width > 1)
    columns = body.columns()
    keys = _keys(header or [], columns, request, label)
    return Sheet(label, _title(body.separator), columns, header, keys, body.place, body.separator)


def _end_of_first_row(data: bytes, dialect: Dialect) -> int:
    """Found from its cells, since a line break inside one does not end the row."""
    row = dialect.rows[0]
    breaks = sum(cell.count("\n") + cell.count("\r") for cell in row.cells)
    found = re.compile(rb"(?:[^\r\n]*+[\r\n]){%d}[^\r\n]*+" % breaks).match(data, row.start)
    return found.end() if found else len(data)


def _title(separator: str) -> str:
    name = SEPARATORS.get(separator) or quoted(separator)
    return _TITLES.get(separator) or f"{name}-separated text"


def _first_row_is_header(sheet: Sheet, dialect: Dialect, request: Request) -> bool:
    row = dialect.rows[0]
    keys = [cell for key in sheet.keys if (cell := sheet.columns[key][0].as_py())]
    if len(keys) < len(sheet.keys):
        return False
    if all(is_number(cell) for cell in row.cells if cell) or _occur_again(keys, sheet, request):
        return False
    if _is_text_above_numbers(dialect.rows):
        return True
    if dialect.separator == BLANKS or all(map(is_number, keys)):
        return False
    if request.linked is None:
        advice = "If it is an edge, pass header=False (--no-header); if not, header=True (--header)"
    else:
        advice = "If it is a node, put a line with column names above it, the first being 'node'"
    warn(f"{sheet.place(0)}: took {quoted(row.cells)} for a header\n{advice}.")
    return True


def _occur_again(names: list[str], sheet: Sheet, request: Request) -> bool:
    if request.linked is not None:
        return request.is_linked(names[0])
    wanted = text_array(names)
    # A few rows mostly settle it, and spare a pass over the whole file.
    return any(
        pc.any(pc.is_in(sheet.columns[key][1:stop], value_set=wanted)).as_py()
        for stop in (1000, None)
        for key in sheet.keys
    )


def _is_text_above_numbers(rows: list[Row]) -> bool:
    for position, name in enumerate(rows[0].cells):
        below = [cell for row in rows[1:] for cell in row.cells[position : position + 1] if cell]
        if name and not is_number(name) and below and all(map(is_number, below)):
            return True
    return False
