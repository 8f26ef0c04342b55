"""An import that holds the nodes in memory, and the edges only a piece at a time.

1. Each part is read into scratch files (`spill`).
2. The labels are numbered in their order (`nodes`), and the ends written as ids (`ends`).
3. The attributes are typed and joined (`attributes`), and both layouts sorted (`sort`).

Reading, numbering and sorting are cut into tasks, for threads or an executor's workers (`tasks`).

The result is an ordinary graph whose arrays are mapped, and it is saved like any other.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from graphstore.errors import InputError
from graphstore.formats.base.builder import endpoints, note_lone
from graphstore.formats.base.format import Format
from graphstore.formats.base.partitions import Partition
from graphstore.formats.base.pieces import Pieces
from graphstore.formats.base.sort import sorted_nodes
from graphstore.formats.base.source import STANDARD_STREAM, is_stream, label_of, reading_file
from graphstore.formats.options import ReadOptions
from graphstore.formats.read import Inputs, check_alike, parts_by_input, renamed, report
from graphstore.formats.registry import format_named
from graphstore.graph import Graph
from graphstore.graph.internals import parts_of
from graphstore.graph.metadata import metadata_text
from graphstore.ingest.attributes import find_attributes, join_attributes, reorder_attributes
from graphstore.ingest.budget import Budget
from graphstore.ingest.ends import count_edges, edge_list
from graphstore.ingest.label_stats import LabelStats
from graphstore.ingest.nodes import Labels, memory_needed, node_table
from graphstore.ingest.scratch import ScratchFile, work_folder
from graphstore.ingest.sort import sorted_topology
from graphstore.ingest.spill import Part
from graphstore.ingest.tasks import Tasks
from graphstore.ingest.workers import spill_all, with_first_header
from graphstore.kernels.arrays import index_dtype_for
from graphstore.kernels.gather import take
from graphstore.objects.folder import ObjectFolder
from graphstore.store.map import check_executor
from graphstore.system.reporting import holding_remarks


@dataclass(frozen=True)
class Job:
    """What is to be imported, checked as far as it can be without reading it."""

    groups: list[list[tuple[str, Partition]]]  # for each input, its parts
    format: Format | None
    options: ReadOptions
    budget: Budget

    @classmethod
    def of(cls, paths: Inputs, memory: int | str | None, options: Mapping[str, Any]) -> Self:
        budget, named = Budget.of(memory), options.get("format")
        format = None if named is None else format_named(named)
        checked = ReadOptions.of({key: value for key, value in options.items() if key != "format"})
        groups = [
            [(_as_path(item), partition) for item, partition in parts]
            for parts in parts_by_input(paths, checked)
        ]
        if checked.ids and checked.num_nodes is not None and checked.nodes is None:
            budget.with_nodes(*memory_needed(LabelStats(), checked))
        return cls(groups, format, checked, budget)

    def check_first_piece(self) -> None:
        """Refuse an input that is wrong from the start. This needs no store."""
        path, partition = self.groups[0][0]
        if path in (STANDARD_STREAM, "/dev/stdin") or is_stream(path):
            return
        part = self._part(path, partition, Path(os.devnull))
        if part.needs_scratch():
            return
        with holding_remarks():
            if sheet := next(filter(len, part.sheets()), None):
                endpoints([sheet], self.options)

    @contextmanager
    def graph(self, objects: ObjectFolder, executor: Executor | None) -> Iterator[Graph]:
        """The graph, which lies in the store's `tmp/` until the block ends."""
        check_executor(executor)
        with work_folder(objects) as scratch:
            yield self._build(scratch, executor)

    def _build(self, scratch: Path, executor: Executor | None) -> Graph:
        table = node_table(self.options, self.budget.piece_size, scratch)
        listed = table.memory_needed(self.options)
        self.budget.with_nodes(*listed)
        labels = self._read(scratch, executor)
        spills, options = labels.spills, self.options
        needs = max(listed, memory_needed(labels.stats, options), key=lambda need: need[1])
        budget = self.budget.with_nodes(*needs)
        attributes = find_attributes(spills)
        if lone := sum(spill.rows - spill.edges for spill in spills):
            note_lone(lone, [name for spill in spills for name in spill.lone_names])

        tasks = Tasks(scratch, executor, budget.threads)
        nodes, found, new_ids = labels.number(table.read, tasks)
        if options.name_from is not None:
            nodes = renamed(nodes, options.name_from)
        _release(run.file for spill in spills for run in spill.keys)
        nodes, ranks = sorted_nodes(nodes) if options.sort else (nodes, None)
        if ranks is not None:
            new_ids = ranks if new_ids is None else take(ranks, new_ids)

        mirrored = options.undirected == "both"
        dtype = index_dtype_for(nodes.num_nodes, count_edges(found, mirrored=mirrored))
        edges = edge_list(found, new_ids, dtype, tasks, mirrored=mirrored)
        del new_ids, ranks
        edge_attrs = join_attributes(attributes, edges.mapped() if mirrored else None, scratch)
        _release(spill.others for spill in spills)

        topology, old_ids = sorted_topology(
            nodes.num_nodes, edges, tasks, budget, renumber=options.sort
        )
        if old_ids is not None:
            edge_attrs = reorder_attributes(edge_attrs, old_ids, scratch)
        metadata = metadata_text(spills[0].sheet.metadata if len(spills) == 1 else None)
        parts = replace(
            parts_of(nodes), topology=topology, edge_attrs=edge_attrs, metadata=metadata
        )
        report([spill.sheet for spill in spills], graph := Graph._of(parts), options)
        return graph

    def _read(self, scratch: Path, executor: Executor | None) -> Labels:
        parts = with_first_header(
            [self._part(*each, scratch) for group in self.groups for each in group]
        )
        total = sum(part.file_size for part in parts)

        def check(stats: LabelStats, done: int) -> None:
            self.budget.check_so_far(*memory_needed(stats, self.options), done, total)

        # A name that a node table lacks is looked for in the parts, to tell its line.
        keep = self.options.nodes is not None
        spills, stats = spill_all(parts, executor, self.budget.threads, check, keep=keep)
        for spill in spills:
            for say, message in spill.remarks:
                say(message)
        for start, stop in pairwise([0, *accumulate(map(len, self.groups))]):
            check_alike([spill.sheet for spill in spills[start:stop]])
        _release([])
        return Labels(parts, spills, stats, self.options)

    def _part(self, path: str, partition: Partition, scratch: Path) -> Part:
        options = replace(self.options, nodes=None)  # It may be large, and no part needs it.
        pieces = Pieces.of(path, self.budget.piece_size, scratch)
        return Part(pieces, pieces.path.stat().st_size, self.format, options, partition)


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


def _release(files: Iterable[ScratchFile]) -> None:
    """After a step: give back its disk space, and the memory that Arrow would keep for itself."""
    for file in files:
        file.remove()
    pa.default_memory_pool().release_unused()
