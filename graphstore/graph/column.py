"""The unit that a graph is made of: one immutable Arrow array, wherever it lies."""

from typing import Any

import pyarrow as pa
from numpy.typing import NDArray

from graphstore.graph.buffers import to_arrow, to_numpy
from graphstore.graph.decode import trimmed
from graphstore.graph.nested import Mask, take_rows
from graphstore.graph.once import once
from graphstore.kernels.arrays import Ids
from graphstore.kernels.gather import take
from graphstore.pickles import stable


@stable
class Column:
    """An array in memory. Subclasses gather theirs on first use, or map it from a store."""

    def __init__(self, array: pa.Array) -> None:
        self._array = array

    @staticmethod
    def of(values: NDArray[Any]) -> "Column":
        """Take over a NumPy array that nobody else will write to."""
        return Column(to_arrow(values))

    def unchecked(self) -> pa.Array:
        """The array with no page read. Only for code that range-checks what it finds there."""
        return self._array

    def arrow(self) -> pa.Array:
        """The array, safe to hand to Arrow's own code."""
        return self.unchecked()

    def verified(self) -> pa.Array:
        """For a caller that copies it whole, after which no damage to it could be found."""
        return self.arrow()

    @once
    def _view(self) -> NDArray[Any]:
        return to_numpy(self.unchecked())

    def numpy(self) -> NDArray[Any]:
        # A view each time, since even a read-only array lets its holder set `shape` and `dtype`.
        return self._view.view()

    @property
    def dtype(self) -> Any:
        return self._view.dtype

    def take(self, rows: Ids) -> pa.Array:
        return take_rows(self.arrow(), rows)

    def select(self, rows: Ids) -> "Column":
        """These rows, gathered on first use."""
        return _Selection(self, rows)

    def select_or_null(self, rows: Ids, valid: Mask) -> "Column":
        """These rows, but nulls for those that are not `valid`."""
        return _Excerpt(take_rows(self.arrow(), rows, valid))

    def for_writing(self) -> "Column":
        """What a file should hold of it. A column that a caller gave is written as it was given."""
        return self

    def __len__(self) -> int:
        return len(self.unchecked())

    def __reduce__(self) -> tuple[Any, ...]:
        return Column, (self.arrow(),)


class _Excerpt(Column):
    """Some rows of another column. They share its dictionaries, so its indices mean the same."""

    def for_writing(self) -> Column:
        return Column(trimmed(self.arrow(), dictionaries=True))


class _Selection(_Excerpt):
    def __init__(self, parent: Column, rows: Ids) -> None:
        self._pending: tuple[Column, Ids] | None = (parent, rows)

    def unchecked(self) -> pa.Array:
        if pending := self._pending:
            self._array = pending[0].take(pending[1])
            self._pending = None
        return self._array

    def select(self, rows: Ids) -> Column:
        # Point past this selection, so that a long line of subgraphs gathers without recursion.
        pending = self._pending
        return pending[0].select(take(pending[1], rows)) if pending else super().select(rows)
