"""`read`: from paths to a graph."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from graphstore.errors import InputError
from graphstore.formats.base.builder import build_graph
from graphstore.formats.base.columnar import read_frame
from graphstore.formats.base.document import mirrored, names_from
from graphstore.formats.base.evidence import weighed_if_typed
from graphstore.formats.base.folders import list_parts, warn_of_lakes
from graphstore.formats.base.format import Format
from graphstore.formats.base.limits import BYTES_PER_EDGE, TOO_LARGE_TO_LOAD, text_table_memory
from graphstore.formats.base.lists import flattened
from graphstore.formats.base.other_models import refuse_other_model_files
from graphstore.formats.base.partitions import Partition, own_part, partitions_of
from graphstore.formats.base.sheet import GraphList, Sheet
from graphstore.formats.base.sort import sorted_graph
from graphstore.formats.base.source import (
    STANDARD_STREAM,
    Frame,
    PathLike,
    Source,
    is_frame,
    label_of,
    load,
    path_text,
)
from graphstore.formats.options import ReadOptions
from graphstore.formats.registry import format_by_path, format_named, format_to_read
from graphstore.graph import Graph
from graphstore.graph.buffers import to_arrow
from graphstore.graph.decode import decoded, total_size
from graphstore.graph.internals import label_column, parts_of
from graphstore.graph.names import Names
from graphstore.system.memory import check_memory
from graphstore.system.reporting import counted, note, progress, quoted

Inputs = PathLike | Frame | Iterable[PathLike | Frame]


class Input(NamedTuple):
    """One file or table."""

    item: str | Frame
    partition: Partition


def read(path: Inputs, format: str | None = None, **options: Any) -> Graph:
    """The graph in a file, or in an Arrow table or a data frame. An ONNX model gives a `Dataflow`.

    `path` is a file (compressed or not), a pipe, "-" for standard input, or a folder or list of
    edge tables that make one graph. The format, separator, encoding and header are found from the
    content. Columns other than the two endpoints become edge attributes. The options are:

    - `source`, `target`: the endpoint columns, each a name or a position counted from 0.
    - `header`, `separator`, `encoding`: settle what would be found from the content.
    - `nodes`: a second table, which gives every node in id order, and node attributes.
    - `reverse`: turn every edge round.
    - `ids`, `num_nodes`: take the cells as node ids rather than names, and how many there are.
    - `undirected`: "both" makes two edges of an undirected one, and "as-written" one.
    - `name_from`: the node attribute to take the names from.
    - `index`: which graph to read from a file of several.
    - `sort`: number the nodes by name, and the edges by source and then target.

    >>> import graphstore as gs, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = pathlib.Path(folder, "deps.csv")
    ...     _ = file.write_text("weight;Target;Source\\n0,5;lib;app\\n")
    ...     g = gs.read(file)
    >>> g.names_of(g.successors("app")), g.edge_attrs.to_pydict()
    (['lib'], {'weight': [0.5]})
    """
    checked = ReadOptions.of(options)
    content = _content(path, format, checked)
    return _load(content, _chosen(content, checked.index), checked)


def read_all(path: Inputs, format: str | None = None, **options: Any) -> list[Graph]:
    """Like `read`, but a file of several graphs gives them all unless `index` picks one."""
    checked = ReadOptions.of(options)
    content = _content(path, format, checked)
    is_one = checked.index is not None or content.size < 2
    indices = [_chosen(content, checked.index)] if is_one else range(content.size)
    graphs = []
    with progress("Reading graphs", len(indices)) as advance:
        for index in indices:
            graphs.append(_load(content, index, checked))
            advance(1)
    return graphs


def _load(content: GraphList, index: int, options: ReadOptions) -> Graph:
    graph = content.load(index)
    return sorted_graph(graph) if options.sort else graph


def _chosen(content: GraphList, index: int | None) -> int:
    if not content.size:
        raise InputError("the file holds no graph\nSave one in it, or name another file.")
    if index is None and content.size == 1:
        return 0
    if index is None or index >= content.size:
        cause = "one is needed" if index is None else f"none has the index {index}"
        raise InputError(
            f"the file holds {counted(content.size, 'graph')}, and {cause}\n"
            f"Choose with index= (--index), from 0 to {content.size - 1}, or import them all."
        )
    return index


def _reversed(content: GraphList) -> GraphList:
    return GraphList(content.size, lambda index: content.load(index).reverse())


def _content(path: Inputs, format: str | None, options: ReadOptions) -> GraphList:
    chosen = None if format is None else format_named(format)
    groups = parts_by_input(path, options)
    _check_fits(groups, chosen)
    sheets: list[Sheet] = []
    held = 0
    for parts in groups:
        start = len(sheets)
        for part in parts:
            first = sheets[0] if sheets else None
            content = _read_part(part, chosen, replace(options, first_part=first))
            if isinstance(content, Sheet):
                sheets.append(content)
                chunks = (chunk for column in content.columns for chunk in column.chunks)
                held += sum(map(total_size, chunks)) + BYTES_PER_EDGE * len(content)
                check_memory(held, "the input", TOO_LARGE_TO_LOAD)
            elif len(parts) == len(groups) == 1:
                return _reversed(content) if options.reverse else content
            else:
                raise InputError(
                    f"{quoted(part.item)} holds a whole graph, not an edge table\nRead it alone."
                )
        check_alike(sheets[start:])
    return GraphList(1, lambda _: _from_sheets(sheets, options))


def parts_by_input(path: Inputs, options: ReadOptions) -> list[list[Input]]:
    """For each file, folder or table that was given, its parts."""
    inputs = _inputs(path)
    if sum(item == STANDARD_STREAM for item in [*inputs, options.nodes] if type(item) is str) > 1:
        raise InputError("standard input can be read only once\nGive '-' for one file at most.")
    groups = [_parts(given, options) for given in inputs]
    if len(inputs) > 1:
        warn_of_lakes([given for given in inputs if isinstance(given, str)])
    return groups


def _check_fits(groups: list[list[Input]], format: Format | None) -> None:
    """Refuse tables that clearly do not fit, before reading any."""
    paths = [item for parts in groups for item, _ in parts if isinstance(item, str)]
    size = 0
    for path in paths:
        likely = format or format_by_path(path)
        with suppress(OSError):  # Reading it says what is wrong.
            if likely and likely.is_table and path != STANDARD_STREAM and Path(path).is_file():
                file = Path(path)
                size += file.stat().st_size if likely.is_columnar else text_table_memory(file)
    check_memory(size, label_of(paths[0]) if len(paths) == 1 else "the input", TOO_LARGE_TO_LOAD)


def _from_sheets(sheets: list[Sheet], options: ReadOptions) -> Graph:
    read_nodes = None if options.nodes is None else partial(read_node_table, options.nodes, options)
    graph = build_graph(sheets, options, read_nodes)
    report(sheets, graph, options)
    if options.name_from is not None:
        graph = renamed(graph, options.name_from)
    # A table cannot say that it is undirected, so only the option itself does.
    return _both_ways(graph) if options.undirected == "both" else graph


def _inputs(path: Any) -> list[str | Frame]:
    is_one = is_frame(path) or isinstance(path, str | bytes | os.PathLike)
    if not is_one and any(hasattr(type(path), name) for name in ("read", "columns", "keys")):
        raise InputError(
            f"path is a {type(path).__name__}\n"
            "Pass the path of a file or a folder, an Arrow table or a data frame."
        )
    items = list(path) if not is_one and isinstance(path, Iterable) else [path]
    if not items:
        raise InputError("the list of files to read is empty\nPass at least one path.")
    return [item if is_frame(item) else path_text(item) for item in items]


def _parts(given: str | Frame, options: ReadOptions) -> list[Input]:
    """The files of a folder; anything else is its own one part."""
    if not isinstance(given, str) or given == STANDARD_STREAM:
        return [Input(given, Partition())]
    files = _files(given, options) if os.path.isdir(given) else [given]  # noqa: PTH112
    refuse_other_model_files(files)
    return list(map(Input, files, partitions_of(given, files)))


def _files(given: str, options: ReadOptions) -> list[str]:
    nodes = os.path.realpath(options.nodes) if isinstance(options.nodes, str) else None
    parts = [part for part in list_parts(given) if os.path.realpath(part) != nodes]
    # Spark and Hadoop leave a file of no bytes for a partition with no rows.
    filled = [part for part in parts if not Path(part).is_file() or Path(part).stat().st_size]
    if not filled:
        raise InputError(f"the folder {quoted(given)} holds no data\nName a file to read.")
    if len(filled) < len(parts):
        note(f"{quoted(given)}: skipped {counted(len(parts) - len(filled), 'empty file')}")
    return filled


def choose_format(
    source: Source, named: Format | None, options: ReadOptions
) -> tuple[Format, ReadOptions]:
    """A format that was named may settle the separator too."""
    if named and named.separator and not options.separator:
        options = replace(options, separator=named.separator)
    return named or format_to_read(source), options


def _read_part(part: Input, format: Format | None, options: ReadOptions) -> Sheet | GraphList:
    source = _loaded(part.item, format)

    def contents(options: ReadOptions) -> Iterator[Sheet | GraphList]:
        yield _read_one(source, format, options)

    (content,) = part.partition.apply(contents, options)
    if isinstance(content, Sheet):
        (content,) = weighed_if_typed([flattened(content)], options)
    return content


def _loaded(item: str | Source | Frame, format: Format | None) -> Source | Frame:
    def has_lines(top: Source) -> bool:
        return (format or format_to_read(top)).has_lines(top.path)

    return load(item, has_lines) if isinstance(item, str) else item


def _read_one(
    source: Source | Frame, format: Format | None, options: ReadOptions
) -> Sheet | GraphList:
    if not isinstance(source, Source):
        format_named("arrow").check_options(options, f"a {type(source).__name__}")
        return read_frame(source, options)
    format, options = choose_format(source, format, options)
    format.check_options(options, source.label)
    assert format.read
    content = format.read(source, options)
    for_tables = {"header", "nodes", "ids"}.intersection(options.given)
    if for_tables and not isinstance(content, Sheet):
        name = min(for_tables)
        raise InputError(
            f"{source.label} holds a whole graph, and the option {name} (--{name}) is for edge "
            "tables\nLeave it out."
        )
    return GraphList(1, lambda _: content) if isinstance(content, Graph) else content


def check_alike(parts: list[Sheet]) -> None:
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


def read_node_table(
    path: str | Source | Frame, options: ReadOptions, used_names: pa.Array
) -> Sheet:
    encoding = None if is_frame(path) else options.encoding
    table = _read_one(
        _loaded(path, None), None, ReadOptions(encoding=encoding, used_names=used_names)
    )
    if not isinstance(table, Sheet):
        label = path.label if isinstance(path, Source) else quoted(path)
        raise InputError(f"{label} holds a graph\nGive nodes= (--nodes) a table of nodes.")
    note(f"read {table.label} as {table.format}: the nodes are in {_column(table, 0)}")
    return table


def _column(sheet: Sheet, key: int) -> str:
    position = sheet.keys[key]
    if sheet.header and sheet.header.count(sheet.header[position]) == 1:
        return quoted(sheet.header[position])
    return f"column {position}"


def report(sheets: list[Sheet], graph: Graph, options: ReadOptions) -> None:
    readings: dict[str, list[str]] = {}
    for sheet in sheets:
        tail, head = (_column(sheet, key) for key in ((1, 0) if options.reverse else (0, 1)))
        how = (
            f"{sheet.format}{'' if own_part(sheet).header else ' with no header'}: {tail} -> {head}"
        )
        readings.setdefault(how, []).append(sheet.label)
    for how, labels in readings.items():
        others = f" and {counted(len(labels) - 1, 'more file')}" if labels[1:] else ""
        note(f"read {labels[0]}{others} as {how}")
    for noun, attrs in (("edge", graph.edge_attrs), ("node", graph.node_attrs)):
        if attrs.num_columns:
            kinds = ", ".join(f"{quoted(field.name)} ({field.type})" for field in attrs.schema)
            note(f"{noun} attributes: {kinds}")


def renamed(graph: Graph, attribute: str) -> Graph:
    """The names that the edges used are kept only to tell apart nodes that share a new one."""
    attrs = graph.node_attrs
    if not attrs.num_columns:
        raise InputError(
            "an edge table has no node attribute to take names from\n"
            "Add a node table with nodes= (--nodes), or leave out name_from= (--name-from)."
        )._suggesting("nodes")
    keys = to_arrow(np.arange(graph.num_nodes)) if graph.names is None else graph.names
    # Of the other columns only the types are needed, to say which would do.
    columns = {
        name: decoded(column.arrow()[: None if name == attribute else 0], uuids_as_text=True)
        for name, column in parts_of(graph).node_attrs.items()
    }
    try:
        names = names_from(attribute, keys.cast(pa.large_string()), columns, "the node table")
    except pa.ArrowException:
        raise InputError(
            f"{quoted(attribute)} holds {attrs[attribute].type}, which cannot be read as names\n"
            "Give name_from= (--name-from) a column of text."
        ) from None
    return Graph._of(
        replace(parts_of(graph), names=Names.copied_from(pa.chunked_array([names]), "names"))
    )


def _both_ways(graph: Graph) -> Graph:
    src, dst, origins = mirrored(*graph.coo())
    attrs = parts_of(graph).edge_attrs
    return Graph.from_edges(
        src,
        dst,
        graph.num_nodes,
        names=label_column(graph),
        node_attrs=graph.node_attrs,
        edge_attrs={name: column.take(origins) for name, column in attrs.items()},
        metadata=graph.metadata,
    )
