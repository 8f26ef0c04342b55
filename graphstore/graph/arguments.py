"""Checking what callers pass, and turning their many kinds of sequence into a few."""

import operator
from collections.abc import Iterable
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphstore.errors import InputError
from graphstore.graph.buffers import joined, to_numpy
from graphstore.reporting import quoted

Choice = TypeVar("Choice")
Items: TypeAlias = NDArray[Any] | pa.ChunkedArray | list[Any]


def whole_number(value: Any, name: str, *, least: int = 0) -> int:
    if not is_integer(value) or value < least:
        raise InputError(f"{name} is {quoted(value)}\nPass a whole number from {least} up.")
    return operator.index(value)


def one_of(value: Choice, name: str, choices: Iterable[Choice]) -> Choice:
    allowed = list(choices)
    if not any(isinstance(value, type(choice)) and value == choice for choice in allowed):
        raise InputError(f"{name} is {quoted(value)}\nPass one of {', '.join(map(repr, allowed))}.")
    return value


def is_integer(value: object) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def as_items(values: Any, name: str) -> Items:
    """One dimension of values: NumPy numbers or bools, an Arrow column, or else a list."""
    if isinstance(values, list):
        return values
    if isinstance(values, range):
        return np.arange(values.start, values.stop, values.step)
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InputError(f"{name} is {quoted(values)}\nPass a list or an array.")
    if (column := as_arrow_column(values)) is not None:
        return _decoded(column, name)
    if not hasattr(values, "__array__") or np.ma.is_masked(values):
        return list(values)
    array = np.asarray(values)
    if array.ndim != 1:
        raise InputError(f"{name} has shape {array.shape}\nPass an array of one dimension.")
    return array if array.dtype.kind in "biuf" else list(array)


def as_arrow_column(values: Any) -> pa.ChunkedArray | None:
    """Arrow's view of an Arrow, pandas or Polars column; None for anything else."""
    if isinstance(values, pa.ChunkedArray):
        return values
    if isinstance(values, pa.Array):
        return pa.chunked_array([values])
    if hasattr(values, "__arrow_c_stream__"):
        try:
            return pa.chunked_array(values)
        except (pa.ArrowException, OverflowError, UnicodeError):
            pass  # Such as a pandas column of mixed objects, which is then read item by item.
    return None


def _decoded(column: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        column = pa.chunked_array(
            [
                pa.DictionaryArray.from_arrays(
                    chunk.indices, _without_views(chunk.dictionary)
                ).dictionary_decode()
                for chunk in column.chunks
            ]
            or [pa.nulls(0)]
        )
    if column.null_count:
        row = int(np.argmax(to_numpy(column.is_null().combine_chunks())))
        raise InputError(f"{name}[{row}] is null\nFill in or drop the rows that have no value.")
    return _without_views(column)


def _without_views(column: Any) -> Any:
    return column.cast(pa.large_string()) if pa.types.is_string_view(column.type) else column


def as_integers(items: Items, name: str) -> NDArray[Any]:
    """The items as NumPy integers (Python ones where int64 is too narrow), not always a copy."""
    if len(items) == 0:
        return np.empty(0, np.int64)
    if isinstance(items, pa.ChunkedArray):
        if pa.types.is_integer(items.type) or pa.types.is_floating(items.type):
            chunks = items.chunks
            items = to_numpy(chunks[0] if len(chunks) == 1 else joined(chunks, items.type))
        else:
            raise _not_an_id(name, 0, items[0].as_py())
    if isinstance(items, list):
        return _integers_from_list(items, name)
    if items.dtype.kind in "iu":
        return items
    if items.dtype.kind == "b":
        raise _not_an_id(name, 0, items[0].item())
    # Past its mantissa a float no longer says which integer it was.
    exact = (np.abs(items) <= 2.0 ** (np.finfo(items.dtype).nmant + 1)) & (items == np.floor(items))
    if not exact.all():
        row = int(np.argmin(exact))
        raise _not_an_id(name, row, items[row].item())
    return items.astype(np.int64)


def _integers_from_list(items: list[Any], name: str) -> NDArray[Any]:
    kinds = set(map(type, items))
    if bool in kinds or not all(issubclass(kind, int | np.integer) for kind in kinds):
        for row, item in enumerate(items):
            if not (is_integer(item) or (isinstance(item, float | np.floating) and item % 1 == 0)):
                raise _not_an_id(name, row, item)
    try:
        return np.fromiter(map(int, items), np.int64, len(items))
    except OverflowError:
        return np.array(list(map(int, items)), object)


def _not_an_id(name: str, row: int, value: object) -> InputError:
    hint = " To build a graph from labels, use Graph.from_names." if isinstance(value, str) else ""
    return InputError(f"{name}[{row}] is {quoted(value)}\nIds are whole numbers from 0 up.{hint}")


def first_outside(ids: NDArray[Any], limit: int) -> int | None:
    """The first position whose id is not in 0..limit-1."""
    if len(ids) == 0 or (int(ids.min()) >= 0 and int(ids.max()) < limit):
        return None
    return int(np.argmax((ids < 0) | (ids >= limit)))


def check_same_length(src: Any, dst: Any) -> None:
    if len(src) != len(dst):
        raise InputError(
            f"src has length {len(src):,} but dst has length {len(dst):,}\n"
            "Pass one source and one target for each edge."
        )
