"""A hash of an array's values that does not depend on how Arrow lays them out.

Offsets into a parent, padding, what lies under a null and the order of a dictionary do not count.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from blake3 import blake3
from numpy.typing import NDArray

from graphstore.graph.buffers import text_offsets, to_numpy
from graphstore.graph.values import decoded, fixed_width_bytes, union_members, without_nulls

_VARIABLE_WIDTH = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def hash_values(array: pa.Array) -> str:
    """For numbers without nulls, this is the BLAKE3 hash of their little-endian bytes."""
    hasher = blake3()
    pending = [array]
    while pending:
        array = decoded(pending.pop())
        if array.null_count:
            valid, array = without_nulls(array)
            hasher.update(np.packbits(valid, bitorder="little").data)
        if len(array):
            pieces, children = _contents(array)
            for piece in pieces:
                hasher.update(piece.view(np.uint8).data)
            pending.extend(reversed(children))
    return hasher.hexdigest()


def _contents(array: pa.Array) -> tuple[list[NDArray[Any]], list[pa.Array]]:
    """The raw values of an array without nulls, and the arrays nested in it."""
    kind = array.type
    if kind in _VARIABLE_WIDTH:
        offsets = text_offsets(array)
        data = np.frombuffer(array.buffers()[2] or b"", np.uint8)
        return [np.diff(offsets).astype(np.int64), data[offsets[0] : offsets[-1]]], []
    if pa.types.is_boolean(kind):
        return [to_numpy(array)], []
    if pa.types.is_struct(kind):
        return [], array.flatten()
    if pa.types.is_union(kind):
        codes, members = union_members(array)
        return [codes], members
    if pa.types.is_nested(kind):
        return [to_numpy(array.value_lengths()).astype(np.int64)], [array.flatten()]
    return [fixed_width_bytes(array)], []
