"""A hash of an array's values that does not depend on how Arrow lays them out.

Offsets into a parent, padding, what lies under a null and the order of a dictionary do not count.
A large array is taken block by block, so that a mapped one is never copied whole.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from blake3 import blake3
from numpy.typing import NDArray

from graphstore.graph.buffers import has_text_offsets, text_offsets, to_numpy
from graphstore.graph.decode import (
    blocks_within,
    decoded,
    fixed_width_bytes,
    own_size,
    without_nulls,
)
from graphstore.graph.nested import contains, split, union_members

_BLOCK_BYTES = 1 << 20
_BLOCK_ROWS = 1 << 16

# Gives one or more arrays that stand for a single one, anew at each call.
Blocks = Callable[[], Iterable[pa.Array]]


def hash_values(array: pa.Array) -> str:
    """For numbers without nulls, this is the BLAKE3 hash of their little-endian bytes."""
    hasher = blake3()
    if not array.null_count and (
        pa.types.is_integer(array.type) or pa.types.is_floating(array.type)
    ):
        return hasher.update(fixed_width_bytes(array).data).hexdigest()
    pending: list[Blocks] = [lambda: [array]]
    while pending:
        blocks = _kept_if_single(partial(_decoded_blocks, pending.pop(), {}))
        if any(block.null_count for block in blocks()):
            for bits in _validity(blocks):
                hasher.update(bits.data)
            blocks = _kept_if_single(partial(_valid_rows, blocks))
        for first in islice(filter(len, blocks()), 1):
            pieces, children = _contents(first)
            for position, piece in enumerate(pieces):
                hasher.update(piece.view(np.uint8).data)
                for block in islice(filter(len, blocks()), 1, None):
                    hasher.update(_contents(block)[0][position].view(np.uint8).data)
            pending += [partial(_child, blocks, index) for index in reversed(range(len(children)))]
    return hasher.hexdigest()


def hash_slices(array: pa.Array, offsets: NDArray[np.int64]) -> list[str]:
    """What `hash_values` gives for each slice of a small array of plain values, or lists of them.

    With no nulls, a slice's hash covers a span of each of the whole array's raw pieces.
    """
    spans: list[list[bytes]] = []
    level, bounds = array, offsets
    while level is not None and len(level):
        if level.null_count:
            return [hash_values(array[start:stop]) for start, stop in pairwise(offsets.tolist())]
        (own, *text), children = _contents(level)
        spans.append(_cut(own, bounds * (own.nbytes // len(level))))
        if text or children:
            bounds = np.concatenate([[0], own.cumsum()])[bounds]
        spans += [_cut(data, bounds) for data in text]
        level = children[0] if children else None
    contents = map(b"".join, zip(*spans, strict=True)) if spans else [b""] * (len(offsets) - 1)
    return [blake3(content).hexdigest() for content in contents]


def _cut(values: NDArray[Any], bounds: NDArray[np.int64]) -> list[bytes]:
    content = values.tobytes()
    return [content[start:stop] for start, stop in pairwise(bounds.tolist())]


def has_hash(array: pa.Array, expected: str) -> bool:
    return hash_values(array) == expected or is_exempt(array.type)


def is_exempt(kind: pa.DataType) -> bool:
    """Release 0.1 hashed only a part of a map that holds runs or the null type.

    The hashes of their files still guard such arrays.
    """

    def has_no_buffer(inner: pa.DataType) -> bool:
        return bool(pa.types.is_run_end_encoded(inner) or pa.types.is_null(inner))

    return contains(kind, lambda outer: pa.types.is_map(outer) and contains(outer, has_no_buffer))


def _kept_if_single(blocks: Blocks) -> Blocks:
    """Most arrays are one block, which need not be made again for each pass."""
    first = list(islice(blocks(), 2))
    return blocks if len(first) > 1 else lambda: first


def _decoded_blocks(blocks: Blocks, cuts: dict[int, list[slice]]) -> Iterator[pa.Array]:
    """`cuts` keeps from one pass to the next where each array is cut."""
    for number, array in enumerate(blocks()):
        if number not in cuts:
            cuts[number] = list(_cuts(array))
        for rows in cuts[number]:
            yield decoded(array[rows] if len(cuts[number]) > 1 else array)


def _cuts(array: pa.Array) -> Iterator[slice]:
    step = _BLOCK_ROWS
    if len(array) > 1 and array.get_total_buffer_size() > _BLOCK_BYTES:
        step = min(step, _BLOCK_BYTES * len(array) // max(own_size(array), 1) + 1)
    for start in range(0, len(array), step):
        for rows in blocks_within(2 * _BLOCK_BYTES, [array.slice(start, step)]):
            yield slice(start + rows.start, start + rows.stop)


def _validity(blocks: Blocks) -> Iterator[NDArray[np.uint8]]:
    """A bit for each row."""
    rest = np.empty(0, np.bool_)
    for block in blocks():
        valid = np.concatenate([rest, to_numpy(block.is_valid())])
        rest = valid[(whole := len(valid) // 8 * 8) :]
        yield np.packbits(valid[:whole], bitorder="little")
    yield np.packbits(rest, bitorder="little")


def _valid_rows(blocks: Blocks) -> Iterator[pa.Array]:
    return (without_nulls(block)[1] if block.null_count else block for block in blocks())


def _child(blocks: Blocks, index: int) -> Iterator[pa.Array]:
    return (_contents(block)[1][index] for block in filter(len, blocks()))


def _contents(array: pa.Array) -> tuple[list[NDArray[Any]], list[pa.Array]]:
    """The raw values of an array without nulls, and the arrays nested in it."""
    kind = array.type
    if has_text_offsets(kind):
        offsets = text_offsets(array)
        data = np.frombuffer(array.buffers()[2] or b"", np.uint8)
        return [np.diff(offsets).astype(np.int64), data[offsets[0] : offsets[-1]]], []
    if pa.types.is_boolean(kind):
        return [to_numpy(array)], []
    if pa.types.is_struct(kind):
        return [], split(array).children
    if pa.types.is_union(kind):
        codes, members = union_members(array)
        return [codes], members
    if pa.types.is_nested(kind):
        level = split(array)
        return [level.shape], level.children
    return [fixed_width_bytes(array)], []
