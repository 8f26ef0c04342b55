"""The weights of a neighbour sample, of which only those of expanded nodes are read."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphstore.errors import InputError
from graphstore.graph import Graph
from graphstore.graph.arguments import as_arrow_column, untensored
from graphstore.graph.buffers import to_numpy
from graphstore.graph.combine import concatenate
from graphstore.graph.decode import decoded
from graphstore.graph.features import column_named, holds_numbers
from graphstore.graph.internals import parts_of
from graphstore.graph.nested import take_rows
from graphstore.kernels.arrays import Ids
from graphstore.system.reporting import counted, quoted

# The checked weights of these edges.
WeightsOf = Callable[[Ids], NDArray[np.float64]]

_WEIGHT_ADVICE = "A weight is a finite number from 0 up. Give 0 to an edge that must not be drawn."


def weight_reader(g: Graph, weights: Any) -> WeightsOf:
    """For a column's name or an array. Only the weights that are asked for are read or checked."""
    gather = _weight_getter(g, weights)

    def weights_of(edges: Ids) -> NDArray[np.float64]:
        values = gather(edges)
        if isinstance(values, pa.Array):
            values = _arrow_weights(decoded(values), edges)
        elif values.dtype.kind not in "biuf":
            raise InputError(f"the weights are of the type {values.dtype}\n{_WEIGHT_ADVICE}")
        numbers = np.asarray(values, np.float64)
        if not (is_valid := (numbers >= 0) & (numbers < np.inf)).all():
            at = is_valid.argmin()
            raise InputError(f"edge {edges[at]} has the weight {values[at]}\n{_WEIGHT_ADVICE}")
        return numbers

    weights_of(np.empty(0, g.index_dtype))  # A wrong type is an error even if nothing is drawn.
    return weights_of


def _weight_getter(g: Graph, weights: Any) -> Callable[[Ids], Any]:
    if isinstance(weights, str):
        return column_named(parts_of(g).edge_attrs, weights, "edge").take
    if (column := as_arrow_column(weights)) is not None:
        _check_shape(g, (len(column),))
        return lambda edges: _take_from_chunks(column, edges)
    weights = untensored(weights)
    try:
        array = np.asanyarray(weights)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"the weights cannot be read as an array: {quoted(str(error))}\n"
            "Pass an edge attribute's name, or an array of numbers on the CPU."
        ) from None
    _check_shape(g, array.shape)
    if type(array) is not np.ndarray and np.ma.isMaskedArray(array):
        return lambda edges: pa.array(array[edges])
    return array.__getitem__


def _take_from_chunks(column: pa.ChunkedArray, rows: Ids) -> pa.Array:
    """Arrow's own `take` would first join all the chunks."""
    if column.num_chunks < 2:
        return take_rows(column.chunk(0) if column.num_chunks else pa.nulls(0, column.type), rows)
    starts = np.cumsum([0, *map(len, column.chunks)])
    order = np.argsort(rows)
    shares = np.split(rows[order], np.searchsorted(rows[order], starts[1:-1]))
    pieces = zip(column.chunks, shares, starts[:-1], strict=True)
    ascending = concatenate(
        [take_rows(chunk, ids - start) for chunk, ids, start in pieces], column.type
    )
    return take_rows(ascending, np.argsort(order))


def _check_shape(g: Graph, shape: tuple[int, ...]) -> None:
    if shape != (g.num_edges,):
        raise InputError(
            f"the weights have the shape {shape} but the graph has {counted(g.num_edges, 'edge')}\n"
            "Pass an edge attribute's name, or an array with a number for each edge."
        )


def _arrow_weights(values: pa.Array, edges: Ids) -> NDArray[Any]:
    if values.null_count:
        edge = edges[to_numpy(values.is_null()).argmax()]
        raise InputError(f"edge {edge} has a null for its weight\n{_WEIGHT_ADVICE}")
    if pa.types.is_decimal(values.type) or pa.types.is_null(values.type):
        values = values.cast(pa.float64())
    if not holds_numbers(values.type):
        raise InputError(f"the weights are of the type {values.type}\n{_WEIGHT_ADVICE}")
    return to_numpy(values)
