"""Which nodes and edges of two graphs `diff` takes for the same."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphstore.graph import Adjacency, Graph
from graphstore.graph.buffers import to_arrow
from graphstore.graph.internals import label_column, parts_of
from graphstore.graph.names import find_labels
from graphstore.graph.topology import layouts_disagree
from graphstore.kernels.arrays import Ids, IndexDType, index_dtype_for
from graphstore.kernels.csr import build_csr
from graphstore.kernels.gather import take
from graphstore.kernels.match import Fate, match_edges
from graphstore.query.fingerprints import Hashes, fingerprints
from graphstore.query.view import View


class Pairing(NamedTuple):
    """Two graphs with just the attributes that count, and the new id of each old node, or -1."""

    old: Graph
    new: Graph
    new_ids: Ids
    # For the summary of two models.
    opsets: list[dict[str, Any]]


class Model(Protocol):
    """What a diff asks of a `Dataflow`, which lies in a higher layer."""

    def _pairings(self, old: "Side", new: "Side", ignore_names: bool) -> Iterator[Pairing]: ...

    def _operator_counts(self, nodes: Ids) -> Counter[str]: ...

    def _changed_weights(self, nodes: Ids, old: Graph, old_nodes: Ids) -> int: ...


class Side(NamedTuple):
    """One of the graphs. `whole` is the model that a filter made it of, or else the graph again."""

    graph: Graph
    whole: Graph

    @staticmethod
    def of(graph: Graph, source: Graph | None = None) -> "Side":
        """`source` is what a filter made the graph of. A view knows its own."""
        if isinstance(graph, View) and not graph.is_collapsed:
            source = graph.whole
        return Side(graph, source if source is not None and _is_model(source) else graph)

    @property
    def model(self) -> Model | None:
        return cast(Model, self.whole) if _is_model(self.whole) else None

    def whole_ids(self, nodes: Ids | None = None) -> Ids:
        """Of these nodes, by default of all."""
        nodes = np.arange(self.graph.num_nodes) if nodes is None else nodes
        return nodes if self.whole is self.graph else ids_by_name(self.graph, self.whole)[nodes]


def _is_model(graph: Graph) -> bool:
    return hasattr(graph, "_pairings")


def _dtype(old: Graph, new: Graph) -> IndexDType:
    return index_dtype_for(old.num_nodes + new.num_nodes, max(old.num_edges, new.num_edges))


def ids_by_name(old: Graph, new: Graph) -> Ids:
    """The new id of each old node, or -1."""
    labels = label_column(old)
    if labels is None:
        labels = to_arrow(np.arange(old.num_nodes, dtype=np.int64))
    return find_labels(
        parts_of(new).names, new.num_nodes, pa.chunked_array([labels]), _dtype(old, new)
    )


class Fates(NamedTuple):
    """What became of each entry of a CSR."""

    fates: NDArray[np.uint8]
    edge_ids: Ids

    def edges(self, first: Fate, last: Fate) -> Ids:
        ids = np.sort(self.edge_ids[(self.fates >= first) & (self.fates <= last)])
        if len(ids) and not 0 <= ids[0] <= ids[-1] < len(self.fates):
            raise layouts_disagree()
        return ids


def edge_fates(old: Graph, new: Graph, new_ids: Ids) -> tuple[Fates, Fates]:
    removed, new_ids = np.flatnonzero(new_ids < 0), new_ids.astype(_dtype(old, new))
    num_nodes = new.num_nodes + len(removed)
    new_ids[removed] = np.arange(new.num_nodes, num_nodes)
    if np.array_equal(new_ids, np.arange(len(new_ids))):
        old_rows = old.csr()
    else:
        src, dst = (take(new_ids, ends) for ends in old.coo())
        old_rows = Adjacency(*build_csr(src, dst, num_nodes))
    has_attrs = bool(parts_of(old).edge_attrs or parts_of(new).edge_attrs)

    def side(g: Graph, rows: Adjacency) -> tuple[Ids, Ids, Hashes]:
        hashes = np.empty(0, np.uint64)
        if has_attrs:
            hashes = take(fingerprints(parts_of(g).edge_attrs, g.num_edges), rows.edge_ids)
        indptr, indices = (array.astype(new_ids.dtype, copy=False) for array in rows[:2])
        return indptr, indices, hashes

    old_fates, new_fates = match_edges(*side(old, old_rows), *side(new, new.csr()))
    return Fates(old_fates, old_rows.edge_ids), Fates(new_fates, new.csr().edge_ids)
