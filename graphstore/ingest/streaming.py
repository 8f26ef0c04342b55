"""An import that holds the nodes in memory, and the edges only a piece at a time.

1. Each part is read into scratch files: here, or on an executor's workers (`spilling`).
2. The labels are numbered in their order, and the ends written as ids (`nodes`).
3. The attributes are typed and joined (`attributes`), and both layouts sorted (`sorting`).

The result is an ordinary graph whose arrays are mapped, and it is saved like any other.
"""

from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from graphstore.errors import InputError
from graphstore.formats.files import STANDARD_STREAM, Source, label_of, reading_file
from graphstore.formats.importing import ReadNodes, note_lone
from graphstore.formats.naming import renamed
from graphstore.formats.options import ReadOptions, read_options
from graphstore.formats.pieces import Pieces
from graphstore.formats.reading import (
    Inputs,
    check_alike,
    parts_by_input,
    read_node_table,
    report,
)
from graphstore.formats.registry import Format, format_named, format_to_read
from graphstore.formats.sheet import Request, Sheet
from graphstore.graph import Graph
from graphstore.graph.buffers import text_array
from graphstore.graph.internals import parts_of
from graphstore.graph.metadata import metadata_text
from graphstore.ingest.allowance import Allowance
from graphstore.ingest.attributes import find_attributes, join_attributes
from graphstore.ingest.nodes import Labels
from graphstore.ingest.scratch import ScratchFile
from graphstore.ingest.sorting import sorted_topology
from graphstore.ingest.spilling import Part
from graphstore.ingest.spreading import linked, spill_all
from graphstore.kernels.arrays import index_dtype_for
from graphstore.objects.durable import writing_to
from graphstore.objects.staging import staging
from graphstore.reporting import holding_remarks
from graphstore.store.mapping import check_executor

# A node table is held as bytes, as cells, as typed columns and as the graph's own copy.
_NODE_TABLE_COPIES = 5


@dataclass(frozen=True)
class Job:
    """What is to be imported, checked as far as it can be without reading it."""

    groups: list[list[str]]  # for each input, its parts
    format: Format | None
    options: ReadOptions
    allowance: Allowance

    @classmethod
    def of(cls, paths: Inputs, memory: int | str | None, options: Mapping[str, Any]) -> Self:
        allowance, named = Allowance.of(memory), options.get("format")
        format = None if named is None else format_named(named)
        settled = read_options({key: value for key, value in options.items() if key != "format"})
        groups = [list(map(_as_path, parts)) for parts in parts_by_input(paths, settled)]
        return cls(groups, format, settled, allowance)

    @contextmanager
    def graph(self, store: Path, executor: Executor | None) -> Iterator[Graph]:
        """The graph, which lies in the store's `tmp/` until the block ends."""
        check_executor(executor)
        with writing_to(store), staging(store) as stage:
            yield self._build(stage.folder, executor)

    def _build(self, scratch: Path, executor: Executor | None) -> Graph:
        read_nodes, table_size = self._node_table(scratch)
        labels = self._read(scratch, executor)
        spills, options = labels.spills, self.options
        count, size = labels.memory_needed()
        allowance = self.allowance.with_nodes(count, size + _NODE_TABLE_COPIES * table_size)
        attributes = find_attributes(spills)
        if lone := sum(spill.rows - spill.edges for spill in spills):
            note_lone(lone, [name for spill in spills for name in spill.lone_names])

        nodes, ends = labels.number(read_nodes)
        if options.request.name_from is not None:
            nodes = renamed(nodes, options.request.name_from)
        _release(spill.keys for spill in spills)

        is_mirrored = options.given.get("undirected") == "both"
        num_edges = sum(spill.edges for spill in spills)
        num_edges += num_edges - ends.count_loops() if is_mirrored else 0
        ends = ends.converted(None, index_dtype_for(nodes.num_nodes, num_edges))
        edge_attrs = join_attributes(attributes, ends.mapped() if is_mirrored else None, scratch)
        _release(spill.others for spill in spills)
        if is_mirrored:
            ends.mirror()

        topology = sorted_topology(nodes.num_nodes, *ends.mapped(), scratch, allowance)
        metadata = metadata_text(spills[0].outline.metadata if len(spills) == 1 else None)
        parts = replace(
            parts_of(nodes), topology=topology, edge_attrs=edge_attrs, metadata=metadata
        )
        report([spill.outline for spill in spills], graph := Graph._of(parts), options)
        return graph

    def _read(self, scratch: Path, executor: Executor | None) -> Labels:
        # A node table may be large, and no part needs it.
        given = {name: value for name, value in self.options.given.items() if name != "nodes"}
        options = replace(self.options, nodes=None, given=given)
        parts = []
        for path in (path for group in self.groups for path in group):
            pieces = Pieces.of(path, self.allowance.piece_size, scratch)
            parts.append(Part(pieces, pieces.path.stat().st_size, self.format, options))
        parts = linked(parts)
        spills, census = spill_all(parts, executor, self.allowance.threads)
        for spill in spills:
            for say, message in spill.remarks:
                say(message)
        for start, stop in pairwise([0, *accumulate(map(len, self.groups))]):
            check_alike([spill.outline for spill in spills[start:stop]])
        _release([])
        return Labels(parts, spills, census, self.options, scratch)

    def _node_table(self, scratch: Path) -> tuple[ReadNodes | None, int]:
        """What reads the node table, which is held whole, and about how many bytes it has."""
        nodes, options = self.options.nodes, self.options
        if nodes is None:
            return None, 0
        if not isinstance(nodes, str):
            return partial(read_node_table, nodes, options), int(getattr(nodes, "nbytes", 0))
        pieces = Pieces.of(nodes, self.allowance.piece_size, scratch)

        def read(used: pa.Array) -> Sheet:
            return read_node_table(Source(nodes, b"".join(pieces.blocks())), options, used)

        return read, _size_in_memory(pieces)


def _as_path(part: object) -> str:
    if not isinstance(part, str):
        raise InputError(
            f"memory= and executor= are for files, and this is a {type(part).__name__}\n"
            "Leave them out, or write the table to Parquet first."
        )
    if part != STANDARD_STREAM:
        with reading_file(label_of(part)):
            Path(part).stat()
    return part


def _size_in_memory(pieces: Pieces) -> int:
    format = format_to_read(pieces.head())
    if format.module not in ("parquet", "ipc"):
        return sum(map(len, pieces.blocks()))
    with holding_remarks():
        sheets = format.load().stream(pieces, Request(linked=text_array([])))
        return sum(column.nbytes for sheet in sheets for column in sheet.columns)


def _release(files: Iterable[ScratchFile]) -> None:
    """After a step: give back its disk space, and the memory that Arrow would keep for itself."""
    for file in files:
        file.remove()
    pa.default_memory_pool().release_unused()
