"""From sheets of rows to a graph."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphstore.errors import InputError
from graphstore.formats.labels import first_true, id_cells, label_cells, stacked
from graphstore.formats.limits import BYTES_PER_NODE, check_memory
from graphstore.formats.options import ReadOptions
from graphstore.formats.sheet import Sheet
from graphstore.formats.values import typed
from graphstore.graph import Graph
from graphstore.graph.buffers import integers_as_text, joined, to_arrow, to_numpy
from graphstore.graph.column import take_rows
from graphstore.graph.internals import label_column
from graphstore.reporting import counted, note, progress, quoted

Attributes = dict[str, pa.ChunkedArray]

_NAMES_SHOWN = 3


def build_graph(
    sheets: list[Sheet], options: ReadOptions, read_nodes: Callable[[pa.Array], Sheet] | None
) -> Graph:
    """One graph from the rows of all sheets. `read_nodes` is given the names that they use."""
    src, dst = (stacked([_keys(sheet, side, options) for sheet in sheets]) for side in (0, 1))
    if src.null_count:
        raise InputError(
            f"{_place(sheets, src.is_null())}: the row has no source\nFill it in, or choose "
            "other columns with source= and target= (--source, --target)."
        )
    if src.type != dst.type:
        src, dst = src.cast(pa.large_string()), dst.cast(pa.large_string())
    is_edge = dst.is_valid() if dst.null_count else None
    attrs = _attributes(sheets, is_edge)
    if is_edge is not None:
        _note_lone(src.filter(dst.is_null()))
        # As loops, such rows give their nodes a place in the order; then they are dropped.
        dst = pc.coalesce(dst, src)
    if options.reverse:
        src, dst = dst, src

    with progress("Numbering the nodes"):
        graph = _from_ids(src, dst, options) if options.ids else Graph.from_names(src, dst)
    metadata = sheets[0].metadata if len(sheets) == 1 else None
    if read_nodes is None and is_edge is None and not metadata:
        return graph.with_attrs(edges=attrs)

    ends: Any = graph.coo()
    names, num_nodes, node_attrs = label_column(graph), graph.num_nodes, None
    if read_nodes and options.ids:
        num_nodes, node_attrs = _attributes_by_id(graph, read_nodes, options)
    elif read_nodes:
        table = read_nodes(graph.names)
        names, new_ids = _renumbering(graph, table, sheets)
        ends, num_nodes = [new_ids[ids] for ids in ends], len(names)
        node_attrs = _attributes([table], None)
    if is_edge is not None:
        ends = [ids[to_numpy(is_edge.combine_chunks())] for ids in ends]
    return Graph.from_edges(
        ends[0],
        ends[1],
        num_nodes,
        names=names,
        node_attrs=node_attrs,
        edge_attrs=attrs,
        metadata=metadata,
    )


def _note_lone(names: pa.ChunkedArray) -> None:
    """They are named, since a footer or a stray line is such a row too."""
    shown = ", ".join(map(quoted, names[:_NAMES_SHOWN].to_pylist()))
    more = ", ..." if len(names) > _NAMES_SHOWN else ""
    rows = counted(len(names), "row")
    note(f"{rows} with no target: each gives a node but no edge ({shown}{more})")


def _keys(sheet: Sheet, side: int, options: ReadOptions) -> pa.ChunkedArray:
    if options.ids:
        return id_cells(sheet, sheet.keys[side], options.num_nodes)
    return label_cells(sheet, sheet.keys[side])


def _place(sheets: list[Sheet], mask: pa.ChunkedArray) -> str:
    """Where the first marked row is, counting through all sheets."""
    row = first_true(mask) or 0
    for sheet in sheets[:-1]:
        if row < len(sheet):
            return sheet.place(row)
        row -= len(sheet)
    return sheets[-1].place(row)


def _from_ids(src: pa.ChunkedArray, dst: pa.ChunkedArray, options: ReadOptions) -> Graph:
    count = options.num_nodes
    if count is None:
        count = max(pc.max(src).as_py(), pc.max(dst).as_py()) + 1 if len(src) else 0
    check_memory(
        count * BYTES_PER_NODE,
        f"a graph with the ids 0 to {count - 1}",
        "Leave out ids=True (--ids) to read the numbers as names.",
    )
    return Graph.from_edges(src, dst, count)


def _node_keys(table: Sheet, column: pa.ChunkedArray) -> pa.Array:
    """A node table's names or ids, checked to be all there and all different."""
    if column.null_count:
        raise InputError(
            f"{_place([table], column.is_null())}: the row names no node\n"
            f"Fill in column {quoted(table.name_of(table.keys[0]))}."
        )
    keys = stacked([column, column[:0].cast(pa.large_string())]).combine_chunks()
    # Codes are given out in order, so the first that is not its own position is a repeat.
    codes = to_numpy(keys.dictionary_encode().indices)
    for row in np.flatnonzero(codes != np.arange(len(codes)))[:1].tolist():
        raise InputError(
            f"{table.place(row)}: {quoted(keys[row].as_py())} is listed a second time\n"
            "A node table has one row for each node."
        )
    return keys


def _renumbering(graph: Graph, table: Sheet, sheets: list[Sheet]) -> tuple[pa.Array, Any]:
    """The node table's names, and the place among them of each of the graph's nodes."""
    names = _node_keys(table, label_cells(table, table.keys[0]))
    used = stacked([pa.chunked_array([graph.names]), pa.chunked_array([names[:0]])])
    places = pc.index_in(used, value_set=names)
    if (missing := first_true(places.is_null())) is not None:
        src, dst = graph.coo()
        rows = pa.chunked_array([to_arrow((src == missing) | (dst == missing))])
        raise InputError(
            f"{_place(sheets, rows)}: {quoted(used[missing].as_py())} is not in column "
            f"{quoted(table.name_of(table.keys[0]))} of {table.label}\n"
            "A node table lists every node. Add a row for it, or leave out nodes= (--nodes)."
        )
    return names, to_numpy(places.combine_chunks())


def _attributes_by_id(
    graph: Graph, read_nodes: Callable[[pa.Array], Sheet], options: ReadOptions
) -> tuple[int, Attributes]:
    """The number of nodes and their attributes, from a table with a row for each id."""
    table = read_nodes(integers_as_text(to_arrow(np.unique(np.concatenate(graph.coo())))))
    ids = id_cells(table, table.keys[0], options.num_nodes)
    _node_keys(table, ids)
    count = max(graph.num_nodes, pc.max(ids).as_py() + 1 if len(ids) else 0)
    if len(ids) < count:
        raise InputError(
            f"{table.label} has {counted(len(ids), 'row')} for the ids 0 to {count - 1}\n"
            "With ids=True (--ids) a node table has one row for each id."
        )
    order, attrs = to_numpy(pc.sort_indices(ids)), _attributes([table], None)
    return count, {name: _rows_of(cells, order) for name, cells in attrs.items()}


def _rows_of(column: pa.ChunkedArray, rows: Any) -> pa.ChunkedArray:
    return pa.chunked_array([take_rows(joined(column.chunks, column.type), rows)])


def _other_columns(sheet: Sheet) -> Attributes:
    """The columns that are not keys, each under a name of its own."""
    columns: Attributes = {}
    seen: Counter[str] = Counter()
    for position, column in enumerate(sheet.columns):
        is_padding = not (sheet.header and sheet.header[position]) and sheet.separator
        if position in sheet.keys or (is_padding and column.null_count == len(column)):
            continue
        name = wanted = sheet.name_of(position)
        while name in columns:
            seen[wanted] += 1
            name = f"{wanted}_{seen[wanted] + 1}"
        if name != wanted:
            note(f"{sheet.label}: another column is called {quoted(wanted)}; it is {quoted(name)}")
        columns[name] = column
    return columns


def _attributes(sheets: list[Sheet], keep: pa.ChunkedArray | None) -> Attributes:
    """The other columns of all sheets end to end. Text is typed last, so every row has a say."""
    parts = [_other_columns(sheet) for sheet in sheets]
    names = dict.fromkeys(name for part in parts for name in part)
    attrs = {}
    for name in names:
        having = [sheet for sheet, part in zip(sheets, parts, strict=True) if name in part]
        all_text = all(sheet.separator for sheet in having)
        pieces = [part.get(name, len(sheet)) for sheet, part in zip(sheets, parts, strict=True)]
        if not all_text:
            pieces = [
                typed(piece, name, decimal_comma=False) if name in part and s.separator else piece
                for piece, part, s in zip(pieces, parts, sheets, strict=True)
            ]
        if len(having) < len(sheets):
            note(f"only {len(having)} of {len(sheets)} files have {quoted(name)}; the rest is null")
        column = _joined(pieces, name)
        if keep is not None:
            kept = _rows_of(column, np.flatnonzero(to_numpy(keep.combine_chunks())))
            if lost := len(column) - column.null_count - (len(kept) - kept.null_count):
                note(f"left out {counted(lost, 'value')} of {quoted(name)} on rows with no target")
            column = kept
        commas_free = all(sheet.separator != "," for sheet in having)
        attrs[name] = typed(column, name, decimal_comma=commas_free) if all_text else column
    return attrs


def _joined(pieces: list[pa.ChunkedArray | int], name: str) -> pa.ChunkedArray:
    """Columns end to end, in a type that holds them all. A number stands for so many nulls."""
    tables = [
        pa.table([pa.nulls(piece) if isinstance(piece, int) else piece], [name]) for piece in pieces
    ]
    try:
        return pa.concat_tables(tables, promote_options="permissive").column(0)
    except pa.ArrowException as error:
        raise InputError(
            f"column {quoted(name)} has types in the files that do not go together: {error}\n"
            "Give it one type in all of them."
        ) from None
