"""`read`: from paths to a graph."""

import os
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from graphstore.errors import InputError
from graphstore.formats.files import STANDARD_STREAM, PathLike, list_parts, load, path_text
from graphstore.formats.importing import build_graph
from graphstore.formats.options import ReadOptions, read_options
from graphstore.formats.registry import Format, format_named, format_to_read
from graphstore.formats.sheet import Request, Sheet
from graphstore.graph import Graph
from graphstore.reporting import counted, note, quoted


def read(path: PathLike | Iterable[PathLike], format: str | None = None, **options: Any) -> Graph:
    """The graph in an edge table: CSV, TSV, a whitespace list, Parquet or Arrow IPC.

    An ONNX model gives a `Dataflow`.

    `path` is a file (compressed or not), a pipe, "-" for standard input, or a folder or list of
    files that make one graph. The format, separator, encoding and header are found from the
    content. Columns other than the two endpoints become edge attributes. The options are:

    - `source`, `target`: the endpoint columns, each a name or a position counted from 0.
    - `header`, `separator`, `encoding`: settle what would be found from the content.
    - `nodes`: a second table, which gives every node in id order, and node attributes.
    - `reverse`: turn every edge round.
    - `ids`, `num_nodes`: take the cells as node ids rather than names, and how many there are.

    >>> import graphstore as gs, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = pathlib.Path(folder, "deps.csv")
    ...     _ = file.write_text("weight;Target;Source\\n0,5;lib;app\\n")
    ...     g = gs.read(file)
    >>> g.names_of(g.successors("app")), g.edge_attrs.to_pydict()
    (['lib'], {'weight': [0.5]})
    """
    settled = read_options(options)
    chosen = None if format is None else format_named(format)
    paths = _paths(path)
    if [*paths, settled.nodes].count(STANDARD_STREAM) > 1:
        raise InputError("standard input can be read only once\nGive '-' for one file at most.")
    sheets: list[Sheet] = []
    for given in paths:
        parts = (
            _parts(given, settled) if Path(given).is_dir() and given != STANDARD_STREAM else None
        )
        start = len(sheets)
        for part in parts or [given]:
            request = replace(settled.request, first_part=sheets[0] if sheets else None)
            content = _read_file(part, chosen, request, settled.given)
            if isinstance(content, Graph):
                return _whole_graph(content, part, len(parts or paths), settled)
            sheets.append(content)
        _check_alike(sheets[start:])
    read_nodes = partial(_read_nodes, settled.nodes, settled) if settled.nodes else None
    graph = build_graph(sheets, settled, read_nodes)
    _report(sheets, graph, settled)
    return graph


def _paths(path: object) -> list[str]:
    if isinstance(path, str | bytes | os.PathLike) or not isinstance(path, Iterable):
        return [path_text(path)]
    if hasattr(path, "read") or hasattr(path, "columns"):
        raise InputError(f"path is a {type(path).__name__}\nPass the path of a file or a folder.")
    paths = [path_text(item) for item in path]
    if not paths:
        raise InputError("the list of files to read is empty\nPass at least one path.")
    return paths


def _parts(folder: str, options: ReadOptions) -> list[str]:
    nodes = options.nodes and os.path.realpath(options.nodes)
    parts = [part for part in list_parts(folder) if os.path.realpath(part) != nodes]
    # Spark and Hadoop leave a file of no bytes for a partition with no rows.
    filled = [part for part in parts if not Path(part).is_file() or Path(part).stat().st_size]
    if not filled:
        raise InputError(f"the folder {quoted(folder)} holds no data\nName a file to read.")
    if len(filled) < len(parts):
        note(f"{quoted(folder)}: skipped {counted(len(parts) - len(filled), 'empty file')}")
    return filled


def _read_file(
    path: str, format: Format | None, request: Request, given: Iterable[str] = ()
) -> Sheet | Graph:
    source = load(path)
    if format and format.separator and not request.separator:
        request = replace(request, separator=format.separator)
    format = format or format_to_read(source)
    format.check_options(given, source.label)
    content: Sheet | Graph = format.load().read(source, request)
    return content


def _whole_graph(graph: Graph, path: str, files: int, options: ReadOptions) -> Graph:
    """The result of a format that holds a graph rather than rows."""
    if files > 1:
        raise InputError(f"{quoted(path)} holds a whole graph, not an edge table\nRead it alone.")
    return graph.reverse() if options.reverse else graph


def _check_alike(parts: list[Sheet]) -> None:
    """A folder may hold other files than parts, which must not pass for edges."""

    def shape(sheet: Sheet) -> list[str]:
        return sorted(map(sheet.name_of, range(len(sheet.columns))))

    for part in parts[1:]:
        if shape(part) != shape(parts[0]):
            raise InputError(
                f"{part.label} has the columns {quoted(shape(part))}, but {parts[0].label} has "
                f"{quoted(shape(parts[0]))}\nThe files in a folder must be parts of one table. "
                "Name the files to read instead."
            )


def _read_nodes(path: str, options: ReadOptions, linked: pa.Array) -> Sheet:
    table = _read_file(path, None, Request(encoding=options.request.encoding, linked=linked))
    if isinstance(table, Graph):
        raise InputError(f"{quoted(path)} holds a graph\nGive nodes= (--nodes) a table of nodes.")
    note(f"read {table.label} as {table.format}: the nodes are in {_column(table, 0)}")
    return table


def _column(sheet: Sheet, key: int) -> str:
    position = sheet.keys[key]
    if sheet.header and sheet.header.count(sheet.header[position]) == 1:
        return quoted(sheet.header[position])
    return f"column {position}"


def _report(sheets: list[Sheet], graph: Graph, options: ReadOptions) -> None:
    readings: dict[str, list[str]] = {}
    for sheet in sheets:
        tail, head = (_column(sheet, key) for key in ((1, 0) if options.reverse else (0, 1)))
        how = f"{sheet.format}{'' if sheet.header else ' with no header'}: {tail} -> {head}"
        readings.setdefault(how, []).append(sheet.label)
    for how, labels in readings.items():
        others = f" and {counted(len(labels) - 1, 'more file')}" if labels[1:] else ""
        note(f"read {labels[0]}{others} as {how}")
    for noun, attrs in (("edge", graph.edge_attrs), ("node", graph.node_attrs)):
        if attrs.num_columns:
            kinds = ", ".join(f"{quoted(field.name)} ({field.type})" for field in attrs.schema)
            note(f"{noun} attributes: {kinds}")
