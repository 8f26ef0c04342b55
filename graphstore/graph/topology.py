"""The edges of a graph in their three layouts: COO, and a CSR for each direction."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from graphstore.errors import CorruptError, InputError
from graphstore.graph.arguments import one_of
from graphstore.graph.column import Column
from graphstore.graph.once import once
from graphstore.kernels.arrays import Ids, index_dtype_for
from graphstore.kernels.csr import build_csr
from graphstore.kernels.lookup import RowReader
from graphstore.pickles import stable
from graphstore.system.memory import check_memory


@stable
class Adjacency(NamedTuple):
    """Edges grouped by node: those of node `v` lie at `indptr[v]:indptr[v + 1]`.

    `indices` holds their other ends and `edge_ids` their ids, sorted by neighbour, then id.
    """

    indptr: Ids
    indices: Ids
    edge_ids: Ids


def layouts_disagree() -> CorruptError:
    """The error for a graph whose stored layouts cannot all be right."""
    return CorruptError(
        "the graph's stored data is damaged: the out-edges and the in-edges disagree\n"
        "Import or save the graph again, or restore the store from a backup."
    )


@stable
class Layout:
    """The edges grouped by `rows`, built on first use unless a store already has them."""

    def __init__(
        self, num_nodes: int, rows: Column, others: Column, stored: tuple[Column, ...] = ()
    ) -> None:
        self.num_nodes = num_nodes
        self.rows = rows
        self._others = others
        self._stored = stored

    @once
    def columns(self) -> tuple[Column, ...]:
        """The fields of an `Adjacency`."""
        if self._stored:
            return self._stored
        rows = self.rows.numpy()
        check_memory(
            self.num_nodes * rows.itemsize,
            f"a graph of {self.num_nodes:,} nodes",
            "If its numbers are labels rather than ids 0..n-1, build it with Graph.from_names.",
        )
        return tuple(map(Column.of, build_csr(rows, self._others.numpy(), self.num_nodes)))

    @property
    def is_built(self) -> bool:
        return bool(self._stored) or "columns" in vars(self)

    def adjacency(self) -> Adjacency:
        indptr, indices, edge_ids = self.columns
        return Adjacency(indptr.numpy(), indices.numpy(), edge_ids.numpy())

    @once
    def shared(self) -> Adjacency:
        """For kernels only. A caller gets views of its own, since it could reshape these."""
        return self.adjacency()

    @once
    def neighbours(self) -> tuple[Ids, ...]:
        """For kernels that need no edge ids: `indptr` and `indices` come first."""
        return self.shared

    @once
    def reader(self) -> RowReader:
        return RowReader(self.num_nodes, self.neighbours)

    def __reduce__(self) -> tuple[Any, ...]:
        return Layout, (self.num_nodes, self.rows, self._others, self._stored)


@stable
@dataclass(frozen=True)
class Topology:
    outgoing: Layout
    incoming: Layout

    @staticmethod
    def of(num_nodes: int, src: Ids, dst: Ids) -> "Topology":
        """Take over checked arrays of one width."""
        sources, targets = Column.of(src), Column.of(dst)
        return Topology(Layout(num_nodes, sources, targets), Layout(num_nodes, targets, sources))

    @property
    def num_nodes(self) -> int:
        return self.outgoing.num_nodes

    @property
    def src(self) -> Column:
        return self.outgoing.rows

    @property
    def dst(self) -> Column:
        return self.incoming.rows

    def reverse(self) -> "Topology":
        return Topology(self.incoming, self.outgoing)

    def astype(self, dtype: Any) -> "Topology":
        src, dst = self.src.numpy(), self.dst.numpy()
        try:
            name = np.dtype(dtype).name
        except (TypeError, ValueError):
            name = dtype
        if one_of(name, "dtype", ["int32", "int64"]) == src.dtype.name:
            return self
        if np.dtype(name).itemsize < index_dtype_for(self.num_nodes, len(src)).itemsize:
            raise InputError(
                f"{self.num_nodes:,} nodes and {len(src):,} edges do not fit in int32\n"
                "Keep this graph's ids as int64."
            )
        return Topology.of(self.num_nodes, src.astype(name), dst.astype(name))
