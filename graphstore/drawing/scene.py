"""What a picture has to say about each node and edge, with nothing of how it looks."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphstore.drawing.view import MOST_ARROWS, View, is_model, too_large
from graphstore.graph import Graph
from graphstore.graph.buffers import is_text, to_numpy
from graphstore.graph.decode import decoded
from graphstore.graph.internals import parts_of
from graphstore.query import feedback_edges, strongly_connected_components
from graphstore.system.reporting import counted


class Node(NamedTuple):
    """`kind`, `op` and `scope` are a model's attributes, and empty in a plain graph."""

    name: str
    is_highlighted: bool
    group: int
    kind: str = ""
    op: str = ""
    scope: str = ""


class Arrow(NamedTuple):
    """All the edges from one node to another.

    `kind` is that of the first, in a model. A plain graph has an arrow for each kind.
    """

    src: int
    dst: int
    edges: int
    kind: str
    is_highlighted: bool
    on_cycle: bool
    is_cut: bool


class Scene(NamedTuple):
    """`scopes` maps each scope that has a node to the nearest such round it, or to ""."""

    nodes: list[Node]
    arrows: list[Arrow]
    scopes: dict[str, str]
    is_model: bool
    hidden_constants: int


def compose(view: View) -> Scene:
    g, model = view.graph, is_model(view.graph)
    attrs = [g.node_attrs[name].to_pylist() for name in ("kind", "op", "scope")] if model else []
    nodes = list(map(Node, view.names, view.marked_nodes.tolist(), view.groups, *attrs))
    arrows = _arrows(view, model)
    if model:
        arrows = _without_redundant_captures(nodes, arrows)
    return Scene(nodes, arrows, _nesting(n.scope for n in nodes), model, view.hidden_constants)


def _arrows(view: View, model: bool) -> list[Arrow]:
    g = view.graph
    src, dst = g.coo()
    kinds = _edge_kinds(g)
    codes = 0 if model else np.unique_inverse(kinds).inverse_indices
    pairs = np.unique_all((codes * g.num_nodes + src.astype(np.int64)) * g.num_nodes + dst)
    if len(pairs.values) > MOST_ARROWS:
        raise too_large(g, counted(len(pairs.values), "arrow"), MOST_ARROWS)
    is_highlighted, is_cut = np.zeros((2, len(pairs.values)), np.bool_)
    is_highlighted[pairs.inverse_indices[view.marked_edges]] = True
    is_cut[pairs.inverse_indices[feedback_edges(g)]] = True
    labels = strongly_connected_components(g).labels
    src, dst = src[pairs.indices], dst[pairs.indices]
    kinds = kinds[pairs.indices]
    columns = (src, dst, pairs.counts, kinds, is_highlighted, labels[src] == labels[dst], is_cut)
    in_edge_order = np.argsort(pairs.indices)
    return list(map(Arrow, *(column[in_edge_order].tolist() for column in columns)))


def _edge_kinds(g: Graph) -> NDArray[Any]:
    """As text, which is empty where there is none."""
    column = parts_of(g).edge_attrs.get("kind")
    if column is None or not is_text((kinds := decoded(column.arrow())).type):
        return np.full(g.num_edges, "")
    encoded = kinds.dictionary_encode("encode")
    texts = np.array([text or "" for text in encoded.dictionary.to_pylist()], object)
    return np.take(texts, to_numpy(encoded.indices))


def _without_redundant_captures(nodes: list[Node], arrows: list[Arrow]) -> list[Arrow]:
    """An arrow into an operator's body shows already that the operator captures the value."""
    entered = defaultdict(set)
    for arrow in arrows:
        entered[arrow.src].add(nodes[arrow.dst].scope)

    def is_redundant(arrow: Arrow) -> bool:
        if arrow.kind != "capture" or arrow.is_highlighted or arrow.on_cycle:
            return False
        return any(scope.startswith(f"{nodes[arrow.dst].name}/") for scope in entered[arrow.src])

    return [arrow for arrow in arrows if not is_redundant(arrow)]


def _nesting(scopes: Iterable[str]) -> dict[str, str]:
    """A scope's path continues those of the scopes round it."""
    paths = [path for path in dict.fromkeys(scopes) if path]
    return {
        path: max((outer for outer in paths if path.startswith(f"{outer}/")), key=len, default="")
        for path in paths
    }
