"""Choosing nodes and edges with an expression, and the graph of those chosen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from graphstore.errors import InputError
from graphstore.graph import Graph
from graphstore.graph.internals import parts_of, resolve_mask, with_edges, with_ids_as_names
from graphstore.graph.once import once
from graphstore.graph.resolve import EdgesLike, NodesLike
from graphstore.graph.tables import with_free_names
from graphstore.kernels.arrays import Ids
from graphstore.query.subgraphs import subgraph
from graphstore.system.reporting import holding_remarks, listed, quoted

if TYPE_CHECKING:
    from graphstore.query.expression import Absences


def select(g: Graph, expression: str) -> Ids:
    """The nodes of which an expression is true, as ascending ids.

    An expression has Python's syntax, but is never run as Python. It can test names, degrees and
    attributes, and follow edges.

    >>> import graphstore as gs
    >>> g = gs.Graph.from_names(["app", "http", "tool"], ["http", "libssl", "libz"])
    >>> g.names_of(gs.select(g, "descendants('app') and glob('lib*')"))
    ['libssl']
    """
    return _ids(g, matching(g, expression, "node"))


def select_edges(g: Graph, expression: str) -> Ids:
    """The edges of which an expression is true, as ascending ids.

    >>> import graphstore as gs
    >>> g = gs.Graph.from_names(["app", "app"], ["http", "lint"])
    >>> g = g.with_attrs(edges={"kind": [None, "dev"]})
    >>> gs.select_edges(g, "source in 'app' and kind != 'dev'").tolist()
    [0]
    """
    return _ids(g, matching(g, expression, "edge"))


def where(
    g: Graph, nodes: str | NodesLike | None = None, edges: str | EdgesLike | None = None
) -> Graph:
    """The graph of the chosen nodes and edges, each given as an expression, a mask or ids.

    The edges are filtered first, and `nodes` is judged on what is left. Order, names and attributes
    stay, and with `edges` alone so do the node ids. If a graph with no names loses nodes, the old
    ids become their names. Of a model, it gives a plain `Graph`.

    >>> import graphstore as gs
    >>> g = gs.Graph.from_names(["app", "app"], ["http", "lint"])
    >>> g = g.with_attrs(edges={"kind": [None, "dev"]})
    >>> gs.where(g, "'app' or descendants('app')", "kind != 'dev'").names.to_pylist()
    ['app', 'http']
    """
    return filtered(g, nodes, edges).graph


@dataclass(frozen=True)
class Filtered:
    """`edge_mask` is of the edges that passed their own filter, and `edges` ids among those."""

    graph: Graph
    edge_mask: NDArray[np.bool_] | None = None
    nodes: Ids | None = None
    edges: Ids | None = None

    @once
    def _passed(self) -> Ids | None:
        return None if self.edge_mask is None else _ids(self.graph, self.edge_mask)

    def parent_edges(self, ids: Ids) -> Ids:
        ids = ids if self.edges is None else self.edges[ids]
        return ids if self._passed is None else self._passed[ids]


def filtered(g: Graph, nodes: Any, edges: Any, absences: "Absences | None" = None) -> Filtered:
    """`where`, with the way back to `g`."""
    left, edge_mask = Graph._of(replace(parts_of(g), blobs={}, structure={})), None
    if edges is not None:
        if isinstance(nodes, str):
            with holding_remarks():  # So that a slip is found before anything runs.
                _plan(g, nodes, "node", absences)
        edge_mask = chosen(g, edges, "edge", absences)
        left = with_edges(g, edge_mask)
    if nodes is None or (mask := chosen(left, nodes, "node", absences)).all():
        return Filtered(left, edge_mask)
    part = subgraph(with_ids_as_names(left), mask)
    graph = Graph._of(replace(parts_of(part.graph), metadata=parts_of(g).metadata))
    return Filtered(graph, edge_mask, part.nodes, part.edges)


def columns_at(g: Graph, noun: str, names: Sequence[str], ids: Ids) -> dict[str, list[Any]]:
    """These rows of built-in columns and attributes, as values that JSON can hold."""
    from graphstore.query.details import json_values

    parts = parts_of(g)
    attrs = parts.node_attrs if noun == "node" else parts.edge_attrs
    built_in: dict[str, Callable[[], list[Any]]] = {
        "source": lambda: g.names_of(g.find_edges(ids).src),
        "target": lambda: g.names_of(g.find_edges(ids).dst),
    }
    if noun == "node":
        built_in = {
            "name": lambda: g.names_of(ids),
            "in_degree": lambda: g.in_degrees(ids).tolist(),
            "out_degree": lambda: g.out_degrees(ids).tolist(),
        }
    stored = with_free_names(built_in, attrs)
    if unknown := [name for name in names if name not in built_in and name not in stored]:
        raise InputError(
            f"there is no {noun} column {quoted(unknown[0])}\n"
            f"The {noun}s have {listed([*built_in, *stored], 60)}."
        )
    return {
        name: built_in[name]() if name in built_in else json_values(stored[name].take(ids))
        for name in names
    }


def edge_attributes(g: Graph, edges: Ids) -> list[dict[str, Any]]:
    """Those of each edge, as values that JSON can hold."""
    if not (attrs := parts_of(g).edge_attrs):
        return [{} for _ in edges]
    from graphstore.query.details import json_values

    rows = zip(*(json_values(column.take(edges)) for column in attrs.values()), strict=True)
    return [dict(zip(attrs, row, strict=True)) for row in rows]


def matching(
    g: Graph, expression: str, noun: str, absences: "Absences | None" = None
) -> NDArray[np.bool_]:
    mask: NDArray[np.bool_] = _plan(g, expression, noun, absences)()
    return mask


def _plan(g: Graph, expression: str, noun: str, absences: "Absences | None") -> Any:
    # It needs Arrow's compute functions, which are slow to import.
    from graphstore.query.expression import plan_test

    return plan_test(g, expression, noun, absences)


def chosen(
    g: Graph, given: Any, noun: str, absences: "Absences | None" = None
) -> NDArray[np.bool_]:
    """The mask of an expression, a mask or ids. It may be the caller's own array."""
    if isinstance(given, str):
        return matching(g, given, noun, absences)
    return resolve_mask(g, given, noun)


def _ids(g: Graph, mask: NDArray[np.bool_]) -> Ids:
    return np.flatnonzero(mask).astype(g.index_dtype)
