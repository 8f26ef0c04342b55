"""The columns of a text that has no quotes: what Arrow reads, in a third of the time."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphstore.kernels.delimited import copy_cells, find_marks, measure_cells
from graphstore.system.threads import thread_map

_BLOCK = 1 << 21
_BLOCKS_AT_ONCE = 8  # by one thread, which then sees whether it is to stop


def unquoted_columns(
    data: bytes, start: int, separator: str, width: int
) -> list[pa.ChunkedArray] | None:
    """Empty cells are null. None if a line is very long, or has some other number of cells."""
    text, blocks = np.frombuffer(data, np.uint8), []
    while start < len(data):
        if (stop := start + _BLOCK) < len(data):
            stop = (data.rfind(b"\n", start, stop) + 1) or (data.rfind(b"\r", start, stop) + 1)
        if not stop:
            return None
        blocks.append(text[start:stop])
        start = stop
    try:
        groups = thread_map(
            lambda at: _cut(blocks[at : at + _BLOCKS_AT_ONCE], ord(separator), width),
            range(0, len(blocks), _BLOCKS_AT_ONCE),
        )
    except _RaggedError:
        return None
    chunks = [columns for group in groups for columns in group]
    return [pa.chunked_array([each[at] for each in chunks], pa.string()) for at in range(width)]


class _RaggedError(Exception):
    pass


def _cut(blocks: list[NDArray[np.uint8]], separator: int, width: int) -> list[list[pa.Array]]:
    room, chunks = _empty(max(map(len, blocks)) + 1), []
    for text in blocks:
        marks = room[: find_marks(text, separator, room)]
        most = len(marks) // width
        offsets, starts = _empty(width * (most + 1)).reshape(width, -1), _empty(most)
        if (rows := measure_cells(text, separator, marks, offsets, starts)) < 0:
            raise _RaggedError
        if rows:
            chunks.append([_column(text, starts[:rows], each[: rows + 1]) for each in offsets])
    return chunks


def _empty(count: int) -> NDArray[np.int32]:
    """From Arrow's allocator, which uses pages again where NumPy's would ask for fresh ones."""
    return np.frombuffer(pa.allocate_buffer(4 * count), np.int32)


def _column(
    text: NDArray[np.uint8], starts: NDArray[np.int32], offsets: NDArray[np.int32]
) -> pa.Array:
    cells = pa.allocate_buffer(int(offsets[-1]))
    nulls = copy_cells(text, starts, offsets, np.frombuffer(cells, np.uint8))
    valid = pa.py_buffer(np.packbits(np.diff(offsets), bitorder="little")) if nulls else None
    buffers = [valid, pa.py_buffer(offsets), cells]
    return pa.Array.from_buffers(pa.string(), len(starts), buffers, nulls)
