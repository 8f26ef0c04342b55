"""Giving ids to the labels at the two ends of edges."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from graphstore.graph.buffers import is_text, text_from_offsets, text_offsets, to_arrow, to_numpy
from graphstore.graph.labels import check_unicode, compact, spelled
from graphstore.kernels.arrays import Ids, IndexDType, index_dtype_for
from graphstore.kernels.gather import take
from graphstore.kernels.label_index import build_index, find_known, number_pairs
from graphstore.system.reporting import progress
from graphstore.system.threads import split, thread_map

# Room is made for every label of a step to be new, so a step is short.
_ROWS_PER_STEP = 1 << 15
_ROWS_PER_BATCH = 1 << 18
_ROWS_PER_THREAD = 1 << 13


class Pairs(NamedTuple):
    """The labels at the two ends of some edges: text, or int64."""

    sources: pa.Array
    targets: pa.Array

    def compacted(self) -> "Pairs":
        """As int64 if all are plain integers, else as text."""
        sources = compact(self.sources)
        targets = sources if is_text(sources.type) else compact(self.targets)
        return self.spelled() if is_text(targets.type) else Pairs(sources, targets)

    def spelled(self) -> "Pairs":
        return Pairs(spelled(self.sources), spelled(self.targets))

    def take(self, rows: pa.Array) -> "Pairs":
        return Pairs(self.sources.take(rows), self.targets.take(rows))

    @property
    def is_text(self) -> bool:
        return is_text(self.sources.type)

    def bounds(self) -> tuple[int, int]:
        """The least and the greatest of one integer label or more."""
        sides = [to_numpy(side) for side in self]
        return min(int(side.min()) for side in sides), max(int(side.max()) for side in sides)


# Given a numbering's arrays, some pairs, `src` and `dst`, it writes the ids of the labels there,
# and -1 for one that is not known. It pickles without the arrays, so any process can call it.
Find = Callable[..., None]
Known = tuple[Find, list[np.ndarray]]


class Numbering:
    """Numbers labels by first appearance, row by row, source before target.

    It grows as need be, unless it is told how many labels to expect and how many bytes they have.
    """

    is_complete = False  # whether `known` has every label from the start

    def __init__(self, *, text: bool, labels: int = 0, byte_count: int = 0) -> None:
        self._is_text = text
        self._count = 0
        self._room = 0
        self._are_most_known = False
        self._slots = np.zeros(1, np.uint64)
        self._offsets = np.zeros(1, np.int64)
        self._bytes = np.zeros(8, np.uint8)
        if labels:
            self._make_room(labels + 2 * _ROWS_PER_STEP, byte_count)

    def add(self, pairs: Pairs, src: Ids, dst: Ids) -> None:
        """Write the ids of these labels to `src` and `dst`."""
        pairs = pairs.spelled() if self._is_text else pairs
        before, shares = self._count, split(len(src), least=_ROWS_PER_THREAD)
        if self._are_most_known and len(shares) > 1:
            # Only new labels must be taken in order, so threads first look up all the others.
            thread_map(lambda share: self._find(pairs, slice(*share), src, dst), shares)
            rows = np.flatnonzero((src | dst) < 0)
            ids = np.empty((2, len(rows)), src.dtype)
            self._add_in_order(pairs.take(to_arrow(rows)), *ids)
            src[rows], dst[rows] = ids
        else:
            self._add_in_order(pairs, src, dst)
        self._are_most_known = 3 * (self._count - before) < len(src)

    def known(self) -> Known:
        """How to look up the labels so far. It holds until more are added."""
        offsets = self._offsets[: self._count + 1]
        arrays: list[np.ndarray] = [self._slots, offsets, self._bytes[: offsets[-1]]]
        return partial(_find_in_index, self._is_text), arrays

    def _find(self, pairs: Pairs, rows: slice, src: Ids, dst: Ids) -> None:
        find, arrays = self.known()
        find(*arrays, Pairs(pairs.sources[rows], pairs.targets[rows]), src[rows], dst[rows])

    def _add_in_order(self, pairs: Pairs, src: Ids, dst: Ids) -> None:
        for start in range(0, len(src), _ROWS_PER_STEP):
            rows = slice(start, start + _ROWS_PER_STEP)
            sources, targets = pairs.sources[rows], pairs.targets[rows]
            self._make_room(2 * len(sources), _byte_count(sources) + _byte_count(targets))
            known = self._count, self._slots, self._offsets, self._bytes
            self._count = number_pairs(sources, targets, *known, src[rows], dst[rows])

    def finish(self, dtype: IndexDType) -> tuple[pa.Array, Ids | None]:
        """The labels by id. Integers are sorted, and come with the new id of each old one."""
        labels = self._labels()
        del self._slots, self._offsets, self._bytes
        if self._is_text:
            check_unicode(labels)
            return labels, None
        order = np.argsort(to_numpy(labels))
        new_ids = np.empty(len(order), dtype)
        new_ids[order] = np.arange(len(order), dtype=dtype)
        return to_arrow(to_numpy(labels)[order]), new_ids

    def _labels(self) -> pa.Array:
        data = self._bytes[: self._offsets[self._count]]
        if self._is_text:
            return text_from_offsets(self._offsets[: self._count + 1], data)
        return to_arrow(data.view(np.int64))

    def _make_room(self, labels: int, byte_count: int) -> None:
        used = int(self._offsets[self._count])
        if used + byte_count > len(self._bytes):
            self._bytes = _grown(self._bytes[:used], 2 * (used + byte_count))
        if self._count + labels > self._room:
            del self._slots
            self._slots, _ = build_index(self._labels(), room=labels)
            self._room = max(len(self._slots) * 2 // 3, self._count + labels)
            self._offsets = _grown(self._offsets[: self._count + 1], self._room + 1)


class DenseNumbering:
    """Numbers integers that lie close together in ascending order, by a table of their range."""

    is_complete = True

    def __init__(self, batches: Iterable[Pairs], least: int, most: int, dtype: IndexDType) -> None:
        is_used = np.zeros(most - least + 1, np.bool_)
        for pairs in batches:
            for side in pairs:
                is_used[to_numpy(side) - least] = True
        self._least = least
        self._used = np.flatnonzero(is_used)
        self._ids = np.empty(len(is_used), dtype)
        self._ids[self._used] = np.arange(len(self._used), dtype=dtype)

    def add(self, pairs: Pairs, src: Ids, dst: Ids) -> None:
        _find_in_table(self._least, self._ids, pairs, src, dst)

    def known(self) -> Known:
        return partial(_find_in_table, self._least), [self._ids]

    def finish(self, dtype: IndexDType) -> tuple[pa.Array, None]:
        return to_arrow(self._used + self._least), None


class NoNumbering:
    """Takes integers for ids."""

    is_complete = True

    def add(self, pairs: Pairs, src: Ids, dst: Ids) -> None:
        src[:], dst[:] = map(to_numpy, pairs)

    def known(self) -> Known:
        return self.add, []


AnyNumbering = Numbering | DenseNumbering | NoNumbering


def _find_in_index(
    is_text: bool,
    slots: np.ndarray,
    offsets: np.ndarray,
    data: np.ndarray,
    pairs: Pairs,
    *ends: Ids,
) -> None:
    for labels, ids in zip(pairs.spelled() if is_text else pairs, ends, strict=True):
        find_known(labels, len(offsets) - 1, slots, offsets, data, ids)


def _find_in_table(least: int, table: Ids, pairs: Pairs, *ends: Ids) -> None:
    for labels, ids in zip(pairs, ends, strict=True):
        ids[:] = take(table, to_numpy(labels) - least)


def _grown(values: np.ndarray, size: int) -> np.ndarray:
    grown = np.empty(size, values.dtype)
    grown[: len(values)] = values
    return grown


def _byte_count(labels: pa.Array) -> int:
    if not is_text(labels.type):
        return 8 * len(labels)
    offsets = text_offsets(labels)
    return int(offsets[-1] - offsets[0])


def number_endpoints(
    sources: pa.ChunkedArray, targets: pa.ChunkedArray
) -> tuple[pa.Array, Ids, Ids]:
    """The distinct labels, and the ends as ids: text by first appearance, integers ascending."""
    dtype = index_dtype_for(2 * len(sources), len(sources))
    src, dst = np.empty(len(sources), dtype), np.empty(len(sources), dtype)
    batches = list(_batches(sources, targets))
    numbering, batches = _numbering_for(batches, len(sources), dtype)
    start = 0
    with progress("numbering nodes", len(sources)) as advance:
        for pairs in batches:
            rows = slice(start, start := start + len(pairs.sources))
            numbering.add(pairs, src[rows], dst[rows])
            advance(len(pairs.sources))
    labels, new_ids = numbering.finish(dtype)
    if new_ids is None:
        return labels, src, dst
    return labels, take(new_ids, src), take(new_ids, dst)


def _numbering_for(
    batches: list[Pairs], rows: int, dtype: IndexDType
) -> tuple[Numbering | DenseNumbering, list[Pairs]]:
    """The quickest numbering that suits these labels, and the labels in the form that it takes."""
    if not batches:
        return Numbering(text=False), batches
    if batches[0].compacted().is_text:
        return Numbering(text=True), batches
    compacted = thread_map(Pairs.compacted, batches)
    if any(pairs.is_text for pairs in compacted):
        return Numbering(text=True), batches
    bounds = [bound for pairs in compacted for bound in pairs.bounds()]
    if max(bounds) - min(bounds) < 2 * rows:
        return DenseNumbering(compacted, min(bounds), max(bounds), dtype), compacted
    return Numbering(text=False), compacted


def _batches(*columns: pa.ChunkedArray) -> Iterator[Pairs]:
    table = pa.Table.from_arrays(list(columns), names=["source", "target"])
    return (Pairs(*batch.columns) for batch in table.to_batches(_ROWS_PER_BATCH) if len(batch))
