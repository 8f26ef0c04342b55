"""Which group each node of a picture is in."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import pyarrow.compute as pc

from graphstore.errors import InputError
from graphstore.graph import Graph
from graphstore.graph.buffers import text_array, to_numpy
from graphstore.graph.internals import parts_of, resolve_nodes
from graphstore.graph.resolve import is_single
from graphstore.kernels.arrays import Ids
from graphstore.query import Partition, Path, Subgraph
from graphstore.query.fusion import not_groups
from graphstore.system.reporting import counted, quoted

NO_GROUP = -1


def nodes_of(g: Graph, given: Any) -> Ids:
    return resolve_nodes(g, given.nodes if isinstance(given, Path | Subgraph) else given)


def groups_of(g: Graph, groups: Any, nodes: Ids, is_model: bool) -> list[int]:
    """For each of `nodes`, the position of its group in `groups`, or `NO_GROUP`."""
    labels = _labels(g, groups)
    if not is_model:
        return list(labels[nodes].tolist())
    if isinstance(groups, Partition):
        # It has to put each node of a body somewhere, and one that it leaves alone is in no group.
        scopes = parts_of(g).node_attrs["scope"].arrow()
        is_inner = ~to_numpy(pc.is_in(scopes, value_set=text_array([""])))
        labels = np.where(is_inner & (groups.sizes[labels] == 1), NO_GROUP, labels)
    return _with_bodies(g, labels, nodes)


def _labels(g: Graph, groups: Any) -> Ids:
    if isinstance(groups, Partition):
        if len(groups.labels) != g.num_nodes:
            raise InputError(
                f"groups divides {counted(len(groups.labels), 'node')}, but the graph has "
                f"{g.num_nodes:,}\nDraw the graph that it is of, and narrow the view with only=."
            )
        return groups.labels
    if is_single(groups):
        raise not_groups(groups)
    labels = np.full(g.num_nodes, NO_GROUP, g.index_dtype)
    for number, group in enumerate(groups):
        if is_single(group) and not isinstance(group, Path | Subgraph):
            raise not_groups(group)
        nodes = nodes_of(g, group)
        if len(taken := nodes[labels[nodes] != NO_GROUP]):
            raise InputError(
                f"{quoted(g.names_of(taken[:1])[0])} is in both group {labels[taken[0]]} and group "
                f"{number}\nA node has one colour: take it out of one, or join the two."
            )
        labels[nodes] = number
    return labels


def _with_bodies(g: Graph, labels: Ids, nodes: Ids) -> list[int]:
    """The groups of these nodes of a model, where one that has none takes its enclosing operator's.

    That is found by the scope's path, since a subgraph of a model has no more than that.
    """
    column = parts_of(g).node_attrs["scope"]

    def scopes(ids: Ids) -> list[str]:
        return list(column.select(ids).arrow().to_pylist())

    def enclosing(scope: str) -> Iterator[int]:
        """The groups of the operators round a scope, innermost first."""
        while "/" in scope:
            scope = scope.rpartition("/")[0]
            if g.has_nodes(scope)[0]:
                owner = g.ids_of([scope])
                yield int(labels[owner[0]])
                scope = min(scope, *scopes(owner), key=len)

    @cache
    def inherited(scope: str) -> int:
        return next((group for group in enclosing(scope) if group != NO_GROUP), NO_GROUP)

    own = zip(labels[nodes].tolist(), scopes(nodes), strict=True)
    return [inherited(scope) if group == NO_GROUP else group for group, scope in own]
