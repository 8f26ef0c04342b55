"""Small arrays out of the object that they share, each a row of a list column."""

from typing import Any

import pyarrow as pa
from numpy.typing import NDArray

from graphstore.graph.buffers import to_arrow, to_numpy
from graphstore.graph.once import once
from graphstore.objects.folder import ObjectFolder, damage, reading

# Types whose name every version of Arrow spells alike. Others are checked by length and layout.
SIMPLE_TYPES = {"bool", "float", "double", "string", "large_string"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
# What a row of a list column takes beside its values.
OFFSET_BYTES = 8


def column_of(batch: pa.RecordBatch, column: int, path: str, *, full: bool) -> pa.Array:
    """Unless `full`, only the sizes of its buffers are checked, and none of them is read."""
    if not 0 <= column < batch.num_columns:
        raise damage(path, f"it has no column {column}")
    array = batch.column(column)
    array.validate(full=full)
    return array


class Shelf:
    """The arrays in one column, checked together."""

    def __init__(self, lists: pa.LargeListArray) -> None:
        # A copy, so that one small graph does not keep the whole of a shared object in memory.
        self._values = pa.concat_arrays([lists.values])
        self.offsets: list[int] = to_numpy(lists.offsets).tolist()
        self.num_rows = len(lists)
        self.num_values = len(self._values)
        self.has_nulls = bool(self._values.null_count)
        self.type_name = str(self._values.type)

    @property
    def type(self) -> pa.DataType:
        return self._values.type

    def widen(self, type_name: str) -> None:
        """Of integers without nulls, before any row is taken."""
        self._values = to_arrow(to_numpy(self._values).astype(type_name))
        self.type_name = type_name

    def length(self, row: int) -> int:
        return self.offsets[row + 1] - self.offsets[row]

    def array(self, row: int) -> pa.Array:
        if self.length(row) == self.num_values:
            return self._values
        return pa.concat_arrays([self.slice(row)])

    def slice(self, row: int) -> pa.Array:
        """It keeps the whole column in memory."""
        return self._values.slice(self.offsets[row], self.length(row))

    @once
    def numbers(self) -> NDArray[Any]:
        """Of all rows, if they are numbers or bools."""
        return to_numpy(self._values)

    def numpy(self, row: int) -> NDArray[Any]:
        """A view, which keeps the whole column in memory."""
        return self.numbers[self.offsets[row] : self.offsets[row + 1]]


class Bundle:
    """An open object. The graphs that lie in it share the work of checking its columns."""

    def __init__(self, batch: pa.RecordBatch, path: str) -> None:
        self.batch = batch
        self.path = path
        self._shelves: dict[int, Shelf] = {}

    def shelf(self, column: int, row: int) -> Shelf:
        """The column, which has been found to have that row."""
        shelf = self._shelves.get(column)
        if shelf is None:
            with reading(self.path):
                lists = column_of(self.batch, column, self.path, full=True)
                if isinstance(lists, pa.LargeListArray) and len(lists) and not lists.null_count:
                    shelf = self._shelves[column] = Shelf(lists)
        if shelf is None or not 0 <= row < shelf.num_rows:
            raise damage(self.path, f"its column {column} holds no list in row {row}")
        return shelf

    def manifest(self, column: int) -> bytes:
        """The JSON in a column's first row."""
        shelf = self.shelf(column, 0)
        if shelf.type_name != "uint8":
            raise damage(self.path, "it holds no manifest")
        return to_numpy(shelf.array(0)).tobytes()


def open_bundle(objects: ObjectFolder, digest: str) -> Bundle:
    return Bundle(objects.open(digest), objects.path(digest))
