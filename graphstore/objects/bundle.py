"""Small arrays out of the object that they share, each a row of a list column."""

import pyarrow as pa

from graphstore.graph.buffers import to_numpy
from graphstore.objects.folder import ObjectFolder, damage, reading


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
        self._offsets: list[int] = lists.offsets.to_pylist()
        self.num_rows = len(lists)
        self.has_nulls = bool(self._values.null_count)
        self.type_name = str(self._values.type)

    def length(self, row: int) -> int:
        return self._offsets[row + 1] - self._offsets[row]

    def array(self, row: int) -> pa.Array:
        if (length := self.length(row)) == len(self._values):
            return self._values
        return pa.concat_arrays([self._values.slice(self._offsets[row], length)])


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
