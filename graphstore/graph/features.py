"""Some rows of an attribute as one NumPy array: a model's features."""

import math
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphstore.errors import InputError
from graphstore.graph.attributes import Columns
from graphstore.graph.buffers import to_numpy
from graphstore.graph.column import Column
from graphstore.graph.decode import decoded
from graphstore.kernels.arrays import Ids
from graphstore.system.reporting import quoted


def feature_array(
    columns: Columns, name: str, noun: str, size: int, rows: Ids | None
) -> NDArray[Any]:
    """Of `size` rows, these or else all, as a writable array that nothing else holds."""
    column = column_named(columns, name, noun)
    rows = np.arange(size) if rows is None else rows
    if size and not len(rows):
        # Only a row can tell how wide plain lists are.
        with suppress(InputError):
            return _gathered(column, np.arange(1), name, noun)[:0]
    return _gathered(column, rows, name, noun)


def _gathered(column: Column, rows: Ids, name: str, noun: str) -> NDArray[Any]:
    # Selecting gathers into new memory, and straight from a subgraph's parent if nothing has yet.
    array = column.select(rows).arrow()
    values, shape = _flattened(array, name, noun)
    numbers = to_numpy(values)
    if len(numbers) and numbers.dtype != bool and values.buffers()[1].is_mutable:
        start = values.offset * numbers.itemsize
        numbers = np.frombuffer(values.buffers()[1], numbers.dtype, len(numbers), start)
    else:
        numbers = numbers.copy()
    if not isinstance(array.type, pa.FixedShapeTensorType):
        return numbers.reshape(shape)
    axes = array.type.permutation or range(len(array.type.shape))
    return numbers.reshape(len(rows), *array.type.shape).transpose(0, *(axis + 1 for axis in axes))


def _flattened(array: pa.Array, name: str, noun: str) -> tuple[pa.Array, list[int]]:
    """The numbers inside any depth of lists, and the shape that they form."""

    def refusal(fault: str, remedy: str) -> InputError:
        return InputError(
            f"the {noun} attribute {quoted(name)} {fault}\n"
            f"{remedy} with g.with_attrs, or read it as an Arrow column from g.{noun}_attrs."
        )

    shape, whole_type = [len(array)], array.type
    while True:
        array = decoded(array)
        if array.null_count:
            row = to_numpy(array.is_null()).argmax() // math.prod(shape[1:])
            raise refusal(f"has a null, in row {row} of those asked for", "Fill in its nulls")
        if holds_numbers(array.type):
            return array, shape
        if isinstance(array, pa.FixedSizeListArray):
            shape.append(array.type.list_size)
        elif isinstance(array, pa.ListArray | pa.LargeListArray):
            lengths = np.diff(to_numpy(array.offsets)) if len(array) else np.zeros(1, int)
            if lengths.min() != lengths.max():
                fault = f"has lists of {lengths.min()} to {lengths.max()} values"
                raise refusal(fault, "Pad them to one length")
            shape.append(int(lengths[0]))
        else:
            raise refusal(f"is of the type {whole_type}, not of numbers or tensors", "Encode it")
        array = array.flatten()


def holds_numbers(arrow_type: pa.DataType) -> bool:
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean)
    return any(is_kind(arrow_type) for is_kind in kinds)


def column_named(columns: Columns, name: str, noun: str) -> Column:
    if not isinstance(name, str) or name not in columns:
        advice = f"Pass one of {quoted(list(columns))}" if columns else "Add it with g.with_attrs"
        raise InputError(f"the graph has no {noun} attribute {quoted(name)}\n{advice}.")
    return columns[name]
