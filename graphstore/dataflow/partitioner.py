"""The fewest pieces in which a backend can take the nodes that it supports."""

import numpy as np
from numpy.typing import NDArray

from graphstore.dataflow.dataflow import Dataflow
from graphstore.dataflow.structure import Kind, Structure
from graphstore.dataflow.values import is_operator, scope_number, structure_of
from graphstore.graph import Graph
from graphstore.graph.arguments import whole_number
from graphstore.graph.internals import assemble, neighbours
from graphstore.graph.resolve import NodesLike
from graphstore.kernels.arrays import Ids
from graphstore.kernels.gather import take
from graphstore.kernels.runs import Role, number_runs
from graphstore.query import weakly_connected_components
from graphstore.query.cycles import cycle_error, peel_sources
from graphstore.query.results import group_by_label
from graphstore.query.selection import chosen

Mask = NDArray[np.bool_]


def partition(
    g: Graph,
    supported: str | NodesLike,
    *,
    connected: bool = False,
    min_size: int = 1,
    scope: str | None = None,
) -> list[Ids]:
    """The supported nodes of a DAG, in the fewest groups that can all be fused without a cycle.

    `supported` is an expression, a mask or ids. The groups come in an order in which they can run,
    each as ascending ids. Which of the fewest groupings it is may change between releases.
    `connected` then splits each into its weakly connected pieces, and `min_size` drops the small.

    In a model it groups the operators of `scope`, by default the top. One with bodies is supported
    only if every operator in them is too. One that reads only constants joins its first user.

    >>> import graphstore as gs
    >>> g = gs.Graph.from_names(["conv", "conv", "topk", "bias"], ["topk", "add", "add", "add"])
    >>> [g.names_of(group) for group in gs.partition(g, "not 'topk'")]
    [['conv', 'bias'], ['add']]
    """
    min_size = whole_number(min_size, "min_size")
    roles = _roles(g, chosen(g, supported, "node"), scope)
    order = peel_sources(g)
    if len(order) < g.num_nodes:
        raise cycle_error(g, "partition the graph", "condensation to make each cycle one node")
    labels = number_runs(neighbours(g, "csr"), order, roles)
    labels *= roles & np.uint8(Role.SUPPORTED)
    if connected:
        labels = _connected(g, labels)
    sizes = np.bincount(labels)
    bounds, members = group_by_label(labels, sizes)
    members, kept = members.copy(), 1 + np.flatnonzero(sizes[1:] >= min_size)
    spans = map(slice, bounds[kept].tolist(), bounds[kept + 1].tolist())
    return list(map(members.__getitem__, spans))


def unsupported(g: Graph, supported: Mask, scope: str | None) -> Ids:
    """The nodes that `partition` has to leave out. In a model, those are operators of the scope."""
    is_left = _roles(g, supported, scope) & (Role.SUPPORTED | Role.ELSEWHERE) == 0
    return np.flatnonzero(is_left & is_operator(g) if isinstance(g, Dataflow) else is_left)


def _roles(g: Graph, supported: Mask, scope: str | None) -> NDArray[np.uint8]:
    if not isinstance(g, Dataflow) and not scope:
        return np.asarray(supported | np.uint8(Role.VARYING))
    structure, operators = structure_of(g), is_operator(g)
    is_here = structure.scope_labels == scope_number(structure, scope or "")
    is_supported = supported & operators & is_here
    is_supported[_owners_of(structure, operators & ~supported)] = False
    roles: NDArray[np.uint8] = is_supported.astype(np.uint8)
    roles |= (structure.kinds == Kind.INPUT) * np.uint8(Role.VARYING)
    roles |= ~is_here * np.uint8(Role.ELSEWHERE)
    return roles


def _owners_of(structure: Structure, nodes: Mask) -> list[int]:
    """The operators that have any of these nodes in a body, at any depth."""
    scopes = structure.scopes
    has_any = np.zeros(len(scopes), bool)
    has_any[structure.scope_labels[nodes]] = True
    owners = []
    for number in range(len(scopes) - 1, 0, -1):
        if has_any[number]:
            has_any[scopes[number].parent] = True
            owners.append(scopes[number].owner)
    return owners


def _connected(g: Graph, runs: Ids) -> Ids:
    """New numbers for the pieces of each run, which rise with the runs. 0 stays 0.

    A path between two nodes of one run stays within it, so its pieces can run in any order.
    """
    src, dst = g.coo()
    within = take(runs, src) == take(runs, dst)
    pieces = weakly_connected_components(assemble(g.num_nodes, src[within], dst[within]))
    keys = np.where(runs, runs.astype(np.int64) * len(pieces) + pieces.labels, 0)
    return np.unique_inverse(np.append(keys, 0)).inverse_indices[:-1].astype(runs.dtype)
