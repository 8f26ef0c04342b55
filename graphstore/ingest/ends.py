"""The ends of the edges: from labels in scratch files to ids in scratch files.

A new label gets the next id, so new labels must be taken in order, by the caller. All others are
only looked up, by tasks. That goes in rounds, each as long as all before it: tasks look up the
labels that were known when it began, and leave gaps for the rows that the caller then numbers.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path

import numpy as np
import pyarrow as pa

from graphstore.graph.buffers import to_arrow, to_numpy
from graphstore.graph.ids import AnyNumbering, Find
from graphstore.ingest.scratch import ScratchFile, TableWriter
from graphstore.ingest.spill import Keys
from graphstore.ingest.tasks import Output, Shared, Stretch, Tasks
from graphstore.kernels.arrays import Ids, IndexDType
from graphstore.kernels.gather import take
from graphstore.system.reporting import Advance, progress

_DEED = "number the nodes"
_SAMPLE = 1 << 10


class Ends:
    """Some edges as ids in a scratch file: for each block, its sources and then its targets."""

    def __init__(self, scratch: Path, dtype: IndexDType) -> None:
        self.file, self.dtype = ScratchFile(scratch), dtype
        self.loops = 0
        self.gaps: Ends | None = None  # the edges that are -1 at both ends here
        self._sizes: list[int] = []

    def append(self, ids: Ids, is_edge: pa.Array | None) -> None:
        src, dst = ids = ids if is_edge is None else ids[:, to_numpy(is_edge)]
        self.loops += int(np.count_nonzero(src[src == dst] >= 0))
        self._sizes.append(len(src))
        self.file.append(ids)

    def count(self, *, backwards: bool = False) -> int:
        """Its edges, or those that have a reverse: all but the loops."""
        loops = self.loops + (self.gaps.loops if self.gaps else 0)
        return sum(self._sizes) - (loops if backwards else 0)

    def blocks(self) -> Iterator[Ids]:
        """With the gaps filled. They have a block for each block here that needs one."""
        gaps = filter(np.size, self.gaps.blocks() if self.gaps else ())
        for size, start in zip(self._sizes, accumulate(self._sizes, initial=0), strict=False):
            ids = self.file.read(2 * start * self.dtype.itemsize, 2 * size, self.dtype)
            ids = ids.reshape(2, size)
            if self.gaps and len(rows := np.flatnonzero(ids[0] < 0)):
                ids[:, rows] = next(gaps)
            yield ids

    def remove(self) -> None:
        self.file.remove()
        if self.gaps:
            self.gaps.remove()


def number_ends(
    runs: list[Keys], numbering: AnyNumbering, dtype: IndexDType, tasks: Tasks
) -> list[Ends]:
    """The edges of all runs, in order."""
    found: list[Ends] = []
    with progress("Numbering the nodes", sum(run.rows for run in runs)) as advance:
        done, here = 0, None
        while done < len(runs):
            ahead = runs[done : None if numbering.is_complete else done + max(done, 2)]
            if tasks.are_parallel and _are_most_known(ahead[-1], numbering, dtype):
                found += _round(ahead, numbering, dtype, tasks, advance)
                done, here = done + len(ahead), None
                continue
            if here is None:
                found.append(here := Ends(tasks.scratch, dtype))
            _number(runs[done], numbering, here, advance)
            done += 1
    return found


def _are_most_known(run: Keys, numbering: AnyNumbering, dtype: IndexDType) -> bool:
    """Whether three rows in four of a sample have no new label."""
    pairs, _ = next(run.pairs())
    rows = to_arrow(np.arange(0, len(pairs.sources), len(pairs.sources) // _SAMPLE | 1))
    src, dst = np.empty((2, len(rows)), dtype)
    find, arrays = numbering.known()
    find(*arrays, pairs.take(rows), src, dst)
    return bool(4 * np.count_nonzero((src | dst) < 0) <= len(rows))


def _number(run: Keys, numbering: AnyNumbering, ends: Ends, advance: Advance) -> None:
    for pairs, is_edge in run.pairs():
        ids = np.empty((2, len(pairs.sources)), ends.dtype)
        numbering.add(pairs, *ids)
        ends.append(ids, is_edge)
        advance(len(pairs.sources))


def _round(
    runs: list[Keys], numbering: AnyNumbering, dtype: IndexDType, tasks: Tasks, advance: Advance
) -> list[Ends]:
    find, arrays = numbering.known()
    known = list(map(tasks.share, arrays))
    look_up = partial(_look_up, find, known, dtype, tasks.scratch)
    results = tasks.run([partial(look_up, share) for share in tasks.shares(runs)], _DEED, advance)
    for array in known:
        array.remove()
    del arrays, known, look_up  # They would outlive a table that grows.
    for ends, missed in results:
        if missed:
            ends.gaps = Ends(tasks.scratch, dtype)
            _number(missed, numbering, ends.gaps, advance)
            missed.file.remove()
    return [ends for ends, _ in results]


def _look_up(
    find: Find,
    known: list[Shared],
    dtype: IndexDType,
    scratch: Path,
    runs: Sequence[Keys],
    advance: Advance,
) -> tuple[Ends, Keys | None]:
    """The edges, with gaps, and the rows that have a label which is not known."""
    arrays = [each.array() for each in known]
    ends, missed = Ends(scratch, dtype), Keys(ScratchFile(scratch))
    with closing(TableWriter(missed.file)) as writer:
        for pairs, is_edge in (piece for run in runs for piece in run.pairs()):
            src, dst = ids = np.empty((2, len(pairs.sources)), dtype)
            find(*arrays, pairs, src, dst)
            if len(rows := np.flatnonzero((src | dst) < 0)):
                ids[:, rows], taken = -1, to_arrow(rows)
                are_edges = None if is_edge is None else is_edge.take(taken)
                missed.write(writer, pairs.take(taken), are_edges)
            ends.append(ids, is_edge)
            advance(len(src) - len(rows))
    return ends, missed if missed.rows else None


@dataclass(frozen=True)
class EdgeList:
    """The sources and the targets of all edges, in a scratch file each."""

    files: list[ScratchFile]
    count: int
    dtype: IndexDType

    def mapped(self) -> tuple[Ids, Ids]:
        return self.files[0].array(self.dtype), self.files[1].array(self.dtype)


def count_edges(found: Iterable[Ends], *, mirrored: bool) -> int:
    return sum(ends.count() + (ends.count(backwards=True) if mirrored else 0) for ends in found)


def edge_list(
    found: list[Ends], new_ids: Ids | None, dtype: IndexDType, tasks: Tasks, *, mirrored: bool
) -> EdgeList:
    """The edges with their final ids; if `mirrored`, then the reverse of all but the loops.

    The files of `found` are given up.
    """
    outputs = [tasks.output(), tasks.output()]
    shared = None if new_ids is None else tasks.share(new_ids)
    work, start = [], 0
    for backwards in (False, True)[: 1 + mirrored]:
        for ends in found:
            work.append(partial(_write, ends, shared, dtype, outputs, start, backwards))
            start += ends.count(backwards=backwards)
    written = tasks.run(work, _DEED)
    for ends in found:
        ends.remove()
    if shared:
        shared.remove()
    return EdgeList(tasks.joined(outputs, written, _DEED), start, dtype)


def _write(
    ends: Ends,
    shared: Shared | None,
    dtype: IndexDType,
    outputs: list[Output],
    start: int,
    backwards: bool,
    advance: Advance,
) -> list[Stretch]:
    stretches = [output.stretch(start) for output in outputs]
    new_ids = shared.array() if shared else None
    for block in ends.blocks():
        sides = block[::-1, block[0] != block[1]] if backwards else block
        for stretch, ids in zip(stretches, map(np.ascontiguousarray, sides), strict=True):
            final = ids if new_ids is None else take(new_ids, ids)
            stretch.append(final.astype(dtype, copy=False))
        advance(block.shape[1])
    return stretches
