"""From the labels in scratch files to nodes in memory, and the memory that this takes."""

from collections.abc import Iterator, Sized
from dataclasses import dataclass
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphstore.formats.base.builder import (
    ReadNodes,
    attributes_by_id,
    check_id_range,
    listed_nodes,
)
from graphstore.formats.base.limits import limit_lines
from graphstore.formats.base.pieces import Pieces
from graphstore.formats.base.sheet import Sheet
from graphstore.formats.base.source import Source
from graphstore.formats.options import ReadOptions
from graphstore.formats.read import read_node_table
from graphstore.formats.registry import format_to_read
from graphstore.graph import Graph
from graphstore.graph.buffers import text_array
from graphstore.graph.column import Column
from graphstore.graph.decode import dictionaries_in, own_size, total_size
from graphstore.graph.ids import DenseNumbering, NoNumbering, Numbering, Pairs
from graphstore.graph.labels import spelled
from graphstore.graph.names import Names
from graphstore.graph.parts import Parts
from graphstore.graph.topology import Topology
from graphstore.ingest.budget import BYTES_PER_ID, BYTES_PER_NAME
from graphstore.ingest.ends import Ends, number_ends
from graphstore.ingest.label_stats import LabelStats
from graphstore.ingest.spill import Part, Spill
from graphstore.ingest.tasks import Tasks
from graphstore.kernels.arrays import Ids, IndexDType, index_dtype_for
from graphstore.kernels.gather import take
from graphstore.system.reporting import holding_remarks

# A table of this many entries for each label takes less memory than their hash table would.
_SPARSEST_TABLE = 2

# It is held as bytes, as cells, as typed columns and as the graph's own copy, beside the names
# that the edges use.
_COPIES = 6


@dataclass(frozen=True)
class Labels:
    """The keys of all parts."""

    parts: list[Part]
    spills: list[Spill]
    stats: LabelStats
    options: ReadOptions

    def number(
        self, read_nodes: ReadNodes | None, tasks: Tasks
    ) -> tuple[Graph, list[Ends], Ids | None]:
        """A graph of the nodes alone, the edges, and the node of each id in them if it differs."""
        runs = [run for spill in self.spills for run in spill.keys]
        rows = sum(run.rows for run in runs)
        if self.options.ids:
            found = number_ends(runs, NoNumbering(), index_dtype_for(self._id_count(), rows), tasks)
            return self._nodes_by_id(read_nodes), found, None
        numbering = self._numbering(dtype := index_dtype_for(2 * rows, rows))
        found = number_ends(runs, numbering, dtype, tasks)
        labels, new_ids = numbering.finish(dtype)
        del numbering
        if read_nodes is None:
            no_edges = Topology.of(len(labels), *np.empty((2, 0), np.int64))
            nodes = Graph._of(Parts(no_edges, Names(Column(labels))))
        else:
            used = spelled(labels)
            names, places, attrs = listed_nodes(used, read_nodes, partial(self._first_use, used))
            nodes = Graph.from_edges([], [], names=names, node_attrs=attrs)
            new_ids = places if new_ids is None else take(places, new_ids)
        return nodes, found, new_ids

    def _pairs(self) -> Iterator[Pairs]:
        return (pairs for spill in self.spills for pairs, _ in spill.pairs())

    def _id_count(self) -> int:
        return _id_count(self.stats, self.options)

    def _numbering(self, dtype: IndexDType) -> Numbering | DenseNumbering:
        stats = self.stats
        if stats.bounds and not stats.has_text:
            least, most = stats.bounds
            if most - least < _SPARSEST_TABLE * stats.most:
                return DenseNumbering(self._pairs(), least, most, dtype)
        return Numbering(text=stats.has_text, labels=stats.most, byte_count=stats.byte_count)

    def _nodes_by_id(self, read_nodes: ReadNodes | None) -> Graph:
        count, attrs = self._id_count(), None
        if read_nodes:
            dtype = index_dtype_for(count, 0)
            used, _ = DenseNumbering(self._pairs(), 0, count - 1, dtype).finish(dtype)
            count, attrs = attributes_by_id(used, count, read_nodes, self.options)
        return Graph.from_edges([], [], count, node_attrs=attrs)

    def _first_use(self, names: pa.Array, node: int) -> str:
        """The file and line. Lines are not kept, so the part is read again up to there."""
        for part, spill in zip(self.parts, self.spills, strict=True):
            for piece, (pairs, _) in enumerate(spill.pairs()):
                is_use = pc.or_(*(pc.equal(side, names[node]) for side in pairs.spelled()))
                if len(rows := pc.indices_nonzero(is_use)):
                    row = rows[0].as_py()
                    with holding_remarks():
                        return next(islice(filter(len, part.sheets()), piece, None)).place(row)
        return "the edges"


def memory_needed(stats: LabelStats, options: ReadOptions) -> tuple[int, int]:
    """About how many nodes there are, and the bytes that it takes to number and sort them."""
    if not options.ids:
        copies = 2 if options.sort else 1
        return stats.count, copies * (stats.most * BYTES_PER_NAME + stats.byte_count)
    check_id_range(count := _id_count(stats, options))
    return count, count * BYTES_PER_ID


def _id_count(stats: LabelStats, options: ReadOptions) -> int:
    given = options.num_nodes
    return max(stats.bounds, default=-1) + 1 if given is None else given


class NodeTable(NamedTuple):
    read: ReadNodes | None = None
    rows: int = 0
    size: int = 0  # in bytes, uncompressed

    def memory_needed(self, options: ReadOptions) -> tuple[int, int]:
        """How many nodes it lists, with or without edges, and the bytes that they take."""
        per_row = BYTES_PER_NAME * (2 if options.sort else 1)
        return self.rows, self.rows * per_row + _COPIES * self.size


def node_table(options: ReadOptions, piece_size: int, scratch: Path) -> NodeTable:
    if (nodes := options.nodes) is None:
        return NodeTable()
    if not isinstance(nodes, str):
        rows = len(nodes) if isinstance(nodes, Sized) else 0
        size = int(getattr(nodes, "nbytes", 0))
        return NodeTable(partial(read_node_table, nodes, options), rows, size)
    pieces = Pieces.of(nodes, piece_size, scratch)

    def read(used: pa.Array) -> Sheet:
        source = Source(nodes, b"".join(pieces.blocks()), pieces.path.stat().st_size)
        return read_node_table(source, options, used)

    return NodeTable(read, *_rows_and_size(pieces))


def _rows_and_size(pieces: Pieces) -> tuple[int, int]:
    format, rows, size = format_to_read(pieces.head()), 0, 0
    if not (format.is_columnar and format.stream):
        blocks = pieces.blocks()
        if format.has_lines(pieces.given):
            blocks = limit_lines(blocks, lambda: f"{pieces.label}, line {rows + 1}")
        for block in blocks:
            rows += max(block.count(b"\n"), block.count(b"\r"))
            size += len(block)
        return rows, size
    latest: list[pa.Array] = []  # The dictionaries of the last piece, which the next may share.
    with holding_remarks():
        for sheet in format.stream(pieces, ReadOptions(used_names=text_array([]))):
            chunks = [chunk for column in sheet.columns for chunk in column.chunks]
            found = [values for chunk in chunks for values in dictionaries_in(chunk)]
            fresh = (new for new, old in zip_longest(found, latest) if new and not new.equals(old))
            rows += len(sheet)
            size += sum(map(own_size, chunks)) + sum(map(total_size, fresh))
            latest = found
    return rows, size
