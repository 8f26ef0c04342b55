"""Both CSRs of more edges than fit in memory.

Three stable sorts by one end do it. Edges in id order are sorted by target. Sorted again by source,
they are the out-CSR: by source, then target, then id. Sorted once more by target, they are the
in-CSR. In each sort, tasks deal batches of edges into buckets of neighbouring nodes, in scratch
files. The next tasks collect a bucket from all batches and sort it in memory, which makes it a
batch of the next sort. A node with more edges than a bucket holds has one to itself, which needs no
sorting, so no shape of graph takes more memory than another.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from graphstore.graph.column import Column
from graphstore.graph.topology import Layout, Topology
from graphstore.ingest.budget import Budget
from graphstore.ingest.ends import EdgeList
from graphstore.ingest.scratch import ScratchFile, read_into
from graphstore.ingest.tasks import Output, Shared, Stretch, Tasks
from graphstore.kernels.arrays import Ids, IndexDType
from graphstore.kernels.regroup import count_ends, deal, place
from graphstore.system.reporting import Advance, progress
from graphstore.system.threads import thread_map

SOURCE, TARGET, EDGE = range(FIELDS := 3)
_GUESS_BITS = 16
_DEED = "sort the edges"


class _Span(NamedTuple):
    """The positions of a batch in the order that the edges are in, and the bucket that has them."""

    start: int
    stop: int
    bucket: int = 0


# Gives the edges of each span, a row of three numbers for each. It is lent two arrays with room for
# a batch, and leaves the batch in the first.
Batches = Callable[[Sequence[_Span], Ids, Ids], Iterator[Ids]]


@dataclass(frozen=True)
class _Buckets:
    """The nodes cut into runs that each have at most `size` edges at one end, or are one node."""

    field: int
    indptr: Shared
    firsts: Shared

    @classmethod
    def of(cls, ends: Ids, field: int, num_nodes: int, size: int, tasks: Tasks) -> Self:
        indptr = np.zeros(num_nodes + 1, ends.dtype)
        count_ends(ends, indptr[1:])
        np.cumsum(indptr, out=indptr, dtype=indptr.dtype)
        firsts = [0]
        while (first := firsts[-1]) < num_nodes:
            reach = indptr.dtype.type(min(int(indptr[first]) + size, len(ends)))
            firsts.append(max(int(indptr.searchsorted(reach, "right")) - 1, first + 1))
        return cls(field, tasks.share(indptr), tasks.share(np.array(firsts, np.int64)))

    def spans(self, size: int) -> list[_Span]:
        bounds = pairwise(self.indptr.array()[self.firsts.array()].tolist())
        return [
            _Span(position, min(position + size, stop), bucket)
            for bucket, (start, stop) in enumerate(bounds)
            for position in range(start, stop, size)
        ]

    def dealer(self) -> Callable[[Ids, Ids], Ids]:
        firsts = self.firsts.array()
        shift = max(int(firsts[-1]).bit_length() - _GUESS_BITS, 0)
        guesses = firsts.searchsorted(np.arange(0, firsts[-1], 1 << shift), "right") - 1
        return partial(deal, self.field, firsts, guesses.astype(np.int32), shift)

    def columns(self, indices: ScratchFile, edge_ids: ScratchFile) -> tuple[Column, ...]:
        dtype = self.indptr.dtype
        arrays = self.indptr.array(), indices.array(dtype), edge_ids.array(dtype)
        return tuple(map(Column.of, arrays))


class _Dealt(NamedTuple):
    """What one task dealt."""

    edges: ScratchFile
    bounds: ScratchFile  # for each batch, where each bucket begins in `edges` and the last ends


def _in_id_order(edges: EdgeList, spans: Sequence[_Span], room: Ids, spare: Ids) -> Iterator[Ids]:
    for start, stop, _ in spans:
        batch, ids = room[: stop - start], spare.ravel()[: stop - start]
        for field, file in enumerate(edges.files):
            with file.open() as source:
                read_into(source, start * ids.itemsize, ids)
            batch[:, field] = ids
        batch[:, EDGE] = np.arange(start, stop, dtype=edges.dtype)
        yield batch


def _in_sorted_order(
    buckets: _Buckets, dealt: list[_Dealt], spans: Sequence[_Span], room: Ids, spare: Ids
) -> Iterator[Ids]:
    indptr, firsts = buckets.indptr.array(), buckets.firsts.array()
    bounds = [each.bounds.array(np.int64).reshape(-1, len(firsts)) for each in dealt]
    with ExitStack() as stack:
        opened = [stack.enter_context(each.edges.open()) for each in dealt]
        files = [file for file, batches in zip(opened, bounds, strict=True) for _ in batches]
        for span in spans:
            first, last = firsts[span.bucket : span.bucket + 2]
            count, is_one_node = span.stop - span.start, last - first == 1
            batch = (room if is_one_node else spare)[:count]
            # Each batch has a run of the bucket. Laid end to end, a stretch of them is the span.
            starts, stops = np.concatenate([b[:, span.bucket : span.bucket + 2] for b in bounds]).T
            ends = (stops - starts).cumsum() - (span.start - int(indptr[first]))
            heads, tails = np.clip([ends - (stops - starts), ends], 0, count)
            positions = (stops - ends + heads) * batch.strides[0]
            for file, at, head, tail in zip(
                files, positions.tolist(), heads.tolist(), tails.tolist(), strict=True
            ):
                if head < tail:
                    read_into(file, at, batch[head:tail])
            if not is_one_node:
                cursors = indptr[first:last] - indptr.dtype.type(span.start)
                place(buckets.field, first, cursors, batch, room[:count])
            yield room[:count]


@dataclass(frozen=True)
class _Pass:
    """Going through all edges: to record some of their fields, and to deal them for a sort."""

    batches: Batches
    dtype: IndexDType
    scratch: Path
    fields: Sequence[int]
    outputs: list[Output]
    # Whether each edge gets its position for an id. The first output then has the old ids.
    renumber: bool
    into: _Buckets | None

    def run(self, spans: Sequence[_Span], advance: Advance) -> tuple[list[Stretch], list[_Dealt]]:
        size = max(span.stop - span.start for span in spans)
        room, spare = np.empty((2, size, FIELDS), self.dtype)
        stretches = [output.stretch(spans[0].start) for output in self.outputs]
        if self.into:
            dealer = self.into.dealer()
            dealt = _Dealt(ScratchFile(self.scratch), ScratchFile(self.scratch))
        for span, batch in zip(spans, self.batches(spans, room, spare), strict=True):
            if self.renumber:
                stretches[0].append(batch[:, EDGE])
                batch[:, EDGE] = np.arange(span.start, span.stop, dtype=self.dtype)
            for stretch, field in zip(stretches[self.renumber :], self.fields, strict=True):
                stretch.append(batch[:, field])
            if self.into:
                bounds = dealer(batch, spare[: len(batch)])
                dealt.edges.append(spare[: len(batch)])
                dealt.bounds.append(bounds + (span.start - spans[0].start))
            advance(len(batch))
        return stretches, [dealt] if self.into else []


class _Sorter:
    """The edges in one order after another, beginning with that of their ids."""

    def __init__(self, edges: EdgeList, size: int, tasks: Tasks, advance: Advance) -> None:
        self._dtype, self._size, self._tasks, self._advance = edges.dtype, size, tasks, advance
        self._batches: Batches = partial(_in_id_order, edges)
        self._spans = [_Span(at, min(at + size, edges.count)) for at in range(0, edges.count, size)]
        self._dealt: list[_Dealt] = []

    def step(
        self, into: _Buckets | None, fields: Sequence[int] = (), *, renumber: bool = False
    ) -> list[ScratchFile]:
        """Return these fields in the present order, and go on to the order of `into`."""
        tasks = self._tasks
        outputs = [tasks.output() for _ in range(renumber + len(fields))]
        work = _Pass(self._batches, self._dtype, tasks.scratch, fields, outputs, renumber, into)
        shares = [partial(work.run, spans) for spans in tasks.shares(self._spans)]
        results = tasks.run(shares, _DEED, self._advance)
        for used in self._dealt:
            used.edges.remove()
            used.bounds.remove()
        self._dealt = [each for _, dealt in results for each in dealt]
        if into:
            self._batches = partial(_in_sorted_order, into, self._dealt)
            self._spans = into.spans(self._size)
        return tasks.joined(outputs, [stretches for stretches, _ in results], _DEED)


def sorted_topology(
    num_nodes: int, edges: EdgeList, tasks: Tasks, budget: Budget, *, renumber: bool = False
) -> tuple[Topology, Ids | None]:
    """The topology of the edges, with both its layouts built and mapped.

    With `renumber` the edges get their ids in sorted order, and the second result has the old ones.
    """
    size = budget.bucket_size(edges.count, FIELDS * edges.dtype.itemsize)
    src, dst = edges.mapped()
    by_source, by_target = thread_map(
        lambda field: _Buckets.of((src, dst)[field], field, num_nodes, size, tasks),
        [SOURCE, TARGET],
    )
    old_ids = None
    with progress("Sorting the edges", 4 * edges.count) as advance:
        sorter = _Sorter(edges, size, tasks, advance)
        sorter.step(by_target)
        sorter.step(by_source)
        if renumber:
            # The out-CSR is then the edge list too.
            written = sorter.step(by_target, [SOURCE, TARGET, EDGE], renumber=True)
            old_ids, src, dst = (file.array(edges.dtype) for file in written[:3])
        else:
            written = sorter.step(by_target, [TARGET, EDGE])
        outgoing = by_source.columns(*written[-2:])
        incoming = by_target.columns(*sorter.step(None, [SOURCE, EDGE]))
    sources, targets = Column.of(src), Column.of(dst)
    topology = Topology(
        Layout(num_nodes, sources, targets, outgoing), Layout(num_nodes, targets, sources, incoming)
    )
    return topology, old_ids
