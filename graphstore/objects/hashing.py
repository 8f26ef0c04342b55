"""A hash of an array's values that does not depend on how Arrow lays them out.

Offsets into a parent, padding, what lies under a null and the order of a dictionary do not count.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from blake3 import blake3
from numpy.typing import NDArray

from graphstore.graph.buffers import text_offsets, to_numpy
from graphstore.graph.column import take_rows

_VARIABLE_WIDTH = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
_VIEWS = (pa.string_view(), pa.binary_view())


def hash_values(array: pa.Array) -> str:
    """For numbers without nulls, this is the BLAKE3 hash of their little-endian bytes."""
    hasher = blake3()
    pending = [array]
    while pending:
        array = _decoded(pending.pop())
        if array.null_count:
            valid = to_numpy(array.is_valid())
            hasher.update(np.packbits(valid, bitorder="little").data)
            array = take_rows(array, np.flatnonzero(valid))
        if len(array):
            pieces, children = _contents(array)
            for piece in pieces:
                hasher.update(piece.view(np.uint8).data)
            pending.extend(reversed(children))
    return hasher.hexdigest()


def _decoded(array: pa.Array) -> pa.Array:
    while True:
        if isinstance(array, pa.ExtensionArray):
            array = array.storage
        elif isinstance(array, pa.DictionaryArray):
            array = _decoded(array.dictionary).take(array.indices)
        elif isinstance(array, pa.RunEndEncodedArray):
            rows = np.arange(array.offset, array.offset + len(array))
            runs = np.searchsorted(to_numpy(array.run_ends), rows, side="right")
            array = take_rows(array.values, runs)
        elif array.type in _VIEWS:
            array = array.cast(pa.large_binary())
        else:
            return array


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
        return _union_contents(array)
    if pa.types.is_map(kind):
        array = array.view(pa.list_(pa.struct([kind.key_field, kind.item_field])))
    if pa.types.is_nested(kind):
        return [to_numpy(array.value_lengths()).astype(np.int64)], [array.flatten()]
    width = kind.byte_width
    data = np.frombuffer(array.buffers()[1] or b"", np.uint8)
    return [data[array.offset * width : (array.offset + len(array)) * width]], []


def _union_contents(array: pa.UnionArray) -> tuple[list[NDArray[Any]], list[pa.Array]]:
    array = pa.concat_arrays([array])
    codes = to_numpy(array.type_codes)
    rows = to_numpy(array.offsets) if array.type.mode == "dense" else np.arange(len(array))
    members = enumerate(array.type.type_codes)
    return [codes], [take_rows(array.field(i), rows[codes == code]) for i, code in members]
