"""Giving ids to the labels at the two ends of edges."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from graphstore.graph.buffers import is_text, text_from_offsets, text_offsets, to_arrow, to_numpy
from graphstore.graph.labels import as_text, check_unicode, compact
from graphstore.kernels.arrays import Ids, index_dtype_for
from graphstore.kernels.gather import take
from graphstore.kernels.label_index import build_index, number_pairs
from graphstore.reporting import progress

# Room is made for every label of a step to be new, so a step is short.
_ROWS_PER_STEP = 1 << 15


class Numbering:
    """Numbers labels by first appearance, row by row, source before target."""

    def __init__(self, *, text: bool) -> None:
        self._is_text = text
        self._count = 0
        self._room = 0
        self._slots = np.zeros(1, np.uint64)
        self._offsets = np.zeros(1, np.int64)
        self._bytes = np.zeros(8, np.uint8)

    def add(self, sources: pa.Array, targets: pa.Array, src: Ids, dst: Ids) -> None:
        """Write the ids of a few thousand pairs to `src` and `dst`."""
        self._make_room(2 * len(sources), _byte_count(sources) + _byte_count(targets))
        self._count = number_pairs(
            sources, targets, self._count, self._slots, self._offsets, self._bytes, src, dst
        )

    def labels(self) -> pa.Array:
        """The labels so far, by id."""
        data = self._bytes[: self._offsets[self._count]].copy()
        if self._is_text:
            return text_from_offsets(self._offsets[: self._count + 1], data)
        return to_arrow(data.view(np.int64))

    def _make_room(self, labels: int, byte_count: int) -> None:
        used = int(self._offsets[self._count])
        if used + byte_count > len(self._bytes):
            self._bytes = _grown(self._bytes[:used], 2 * (used + byte_count))
        if self._count + labels > self._room:
            self._slots, _ = build_index(self.labels(), room=labels)
            self._room = max(len(self._slots) * 2 // 3, self._count + labels)
            self._offsets = _grown(self._offsets[: self._count + 1], self._room + 1)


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
    text = is_text(sources.type) or is_text(targets.type)
    if text:
        sources, targets = as_text(sources), as_text(targets)
    dtype = index_dtype_for(2 * len(sources), len(sources))
    src, dst = np.empty(len(sources), dtype), np.empty(len(sources), dtype)
    numbering = Numbering(text=text)
    with progress("numbering nodes", len(sources)) as advance:
        for rows, batch in _steps(sources, targets):
            numbering.add(batch.column(0), batch.column(1), src[rows], dst[rows])
            advance(len(batch))
    labels = compact(numbering.labels())
    if is_text(labels.type):
        check_unicode(labels)
        return labels, src, dst
    order = np.argsort(to_numpy(labels))
    new_ids = np.empty(len(order), dtype)
    new_ids[order] = np.arange(len(order), dtype=dtype)
    return to_arrow(to_numpy(labels)[order]), take(new_ids, src), take(new_ids, dst)


def _steps(*columns: pa.ChunkedArray) -> Iterator[tuple[slice, pa.RecordBatch]]:
    start = 0
    table = pa.Table.from_arrays(list(columns), names=["source", "target"])
    for batch in table.to_batches(_ROWS_PER_STEP):
        if len(batch):
            yield slice(start, start + len(batch)), batch
            start += len(batch)
