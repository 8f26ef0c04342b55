"""Many graphs side by side as one, the mini-batch of a model of whole graphs."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphstore.errors import CorruptError, InputError
from graphstore.graph import Graph
from graphstore.graph.arguments import in_order
from graphstore.graph.attributes import Columns
from graphstore.graph.buffers import to_numpy
from graphstore.graph.column import Column
from graphstore.graph.combine import concatenate
from graphstore.graph.internals import parts_of
from graphstore.graph.parts import Parts
from graphstore.graph.topology import Topology
from graphstore.kernels.arrays import Ids, index_dtype_for
from graphstore.query.subgraphs import Subgraph
from graphstore.system.reporting import quoted, reason


def batch(graphs: Iterable[Graph | Subgraph]) -> tuple[Graph, NDArray[np.int64]]:
    """The graphs side by side as one, and `ptr`: graph `k` has the nodes `ptr[k]:ptr[k + 1]`.

    The result is a plain `Graph` in memory, without names or metadata. Its edges and attributes
    are those of each graph in turn. All must have the same attributes, of the same types.

    >>> import graphstore as gs
    >>> g, ptr = gs.batch([gs.Graph.from_edges([0], [1]), gs.Graph.from_edges([0, 2], [1, 1])])
    >>> ptr.tolist(), [ends.tolist() for ends in g.coo()]
    ([0, 2, 5], [[0, 2, 4], [1, 3, 3]])
    """
    if isinstance(graphs, str | bytes) or not isinstance(graphs, Iterable):
        raise InputError(f"graphs is {quoted(graphs)}\nPass a list of graphs.")
    parts = [_parts(k, graph) for k, graph in enumerate(in_order(graphs, "graphs"))]
    starts = list(accumulate((each.num_nodes for each in parts), initial=0))
    if starts[-1] >= np.iinfo(np.int64).max:
        raise InputError(f"the ids of {starts[-1]:,} nodes do not fit in 64 bits\nBatch fewer.")
    ptr = np.array(starts, np.int64)
    node_attrs = _joined_columns([each.node_attrs for each in parts], "node")
    edge_attrs = _joined_columns([each.edge_attrs for each in parts], "edge")
    src = _shifted([each.topology.src for each in parts], ptr)
    dst = _shifted([each.topology.dst for each in parts], ptr)
    return Graph._of(Parts(Topology.of(starts[-1], src, dst), None, node_attrs, edge_attrs)), ptr


def _parts(k: int, graph: Any) -> Parts:
    if not isinstance(graph, Graph | Subgraph):
        raise InputError(
            f"graphs[{k}] is {quoted(graph)}, not a Graph\n"
            "Pass graphs, subgraphs or samples. Store.load_many turns refs into graphs."
        )
    return parts_of(graph.graph if isinstance(graph, Subgraph) else graph)


def _arrays(columns: Sequence[Column]) -> list[pa.Array]:
    arrays: list[pa.Array] = []
    try:
        for column in columns:
            arrays.append(column.verified())
    except CorruptError as error:
        raise CorruptError(f"cannot batch graphs[{len(arrays)}]: {error}") from None
    return arrays


def _shifted(columns: Sequence[Column], ptr: NDArray[np.int64]) -> Ids:
    """One end of every edge, in the batch's ids."""
    arrays = _arrays(columns)
    counts = np.array(list(map(len, arrays)), np.int64)
    dtype = index_dtype_for(int(ptr[-1]), int(counts.sum()))
    if len({array.type.id for array in arrays}) > 1:
        arrays = [array.cast(pa.int64()) for array in arrays]
    ids = to_numpy(pa.concat_arrays(arrays)) if arrays else np.empty(0, dtype)
    # Once shifted, a damaged id could pass for a node of the next graph.
    owners = np.flatnonzero(counts)
    firsts = (counts.cumsum() - counts)[owners]
    is_bad = np.minimum.reduceat(ids, firsts) < 0
    is_bad |= np.maximum.reduceat(ids, firsts) >= np.diff(ptr)[owners]
    if is_bad.any():
        raise CorruptError(
            f"cannot batch graphs[{owners[is_bad.argmax()]}]: its stored data is damaged: an id is "
            "out of range\nImport or save the graph again, or restore the store from a backup."
        )
    shifted: Ids = np.repeat(ptr[:-1].astype(dtype), counts)
    shifted += ids
    return shifted


def _joined_columns(tables: Sequence[Columns], noun: str) -> Columns:
    first = tables[0] if tables else {}
    for k, table in enumerate(tables):
        if table.keys() != first.keys():
            name = next(name for name in [*first, *table] if (name in first) != (name in table))
            has, lacks = (0, k) if name in first else (k, 0)
            raise InputError(
                f"graphs[{lacks}] has no {noun} attribute {quoted(name)}, which graphs[{has}] has\n"
                "Give every graph the same attributes, with g.with_attrs."
            )
    return {
        name: _joined([table[name] for table in tables], f"{noun} attribute {quoted(name)}")
        for name in first
    }


def _joined(columns: Sequence[Column], subject: str) -> Column:
    arrays = dict(enumerate(_arrays(columns)))
    # An empty list gives a column no type, so that one agrees with any.
    arrays = {k: a for k, a in arrays.items() if len(a) or not pa.types.is_null(a.type)} or arrays
    first = min(arrays)
    kind = arrays[first].type
    for k, array in arrays.items():
        if not kind.equals(array.type):
            raise InputError(
                f"the {subject} is {array.type} in graphs[{k}] but {kind} in graphs[{first}]\n"
                "Give it one type and shape in every graph, with g.with_attrs."
            )
    if pa.types.is_dictionary(kind) and kind.ordered:
        _check_one_order({k: a.dictionary for k, a in arrays.items() if len(a)}, subject)
    try:
        return Column(concatenate(list(arrays.values()), kind))
    except (pa.ArrowInvalid, pa.ArrowCapacityError) as error:
        raise InputError(
            f"the {subject} does not fit in one column: {reason(error)}\nBatch fewer graphs."
        ) from None


def _check_one_order(dictionaries: dict[int, pa.Array], subject: str) -> None:
    """Merging ordered categories that differ would make up an order for them."""
    first = min(dictionaries, default=0)
    for k, values in dictionaries.items():
        if not values.equals(dictionaries[first]):
            raise InputError(
                f"the {subject} has other ordered categories in graphs[{k}] than in "
                f"graphs[{first}]\nGive it the same ones in every graph, with g.with_attrs."
            )
