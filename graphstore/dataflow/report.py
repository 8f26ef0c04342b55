"""A partition by name: what each group exchanges with the rest, and what keeps the groups apart."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from graphstore.dataflow.dataflow import Dataflow
from graphstore.dataflow.group import NO_GROUP, Grouping
from graphstore.dataflow.partitioner import partition, unsupported
from graphstore.dataflow.structure import Kind
from graphstore.dataflow.values import is_operator, scope_number, structure_of
from graphstore.graph import Graph
from graphstore.graph.internals import parts_of
from graphstore.kernels.arrays import Ids
from graphstore.kernels.gather import take
from graphstore.query import descendants
from graphstore.query.details import json_values
from graphstore.query.selection import chosen

_NO_TYPE = "node"


class Piece(NamedTuple):
    """A model's `inputs` and `outputs` are values, and a plain graph's are nodes."""

    nodes: list[str]
    inputs: list[str]
    outputs: list[str]
    # The types of the ungrouped nodes that it reads, and that depend on an earlier group.
    after: dict[str, int]


class Report(NamedTuple):
    groups: list[Ids]
    pieces: list[Piece]
    # Counts by type: of the nodes that are not supported, and of those in their bodies.
    unsupported: dict[str, int]
    unsupported_within: dict[str, int]
    # The supported nodes of groups that were too small.
    num_dropped: int


def report(g: Graph, supported: str, scope: str | None, **options: Any) -> Report:
    """`options` are those of `partition`."""
    mask = chosen(g, supported, "node")
    groups = partition(g, mask, scope=scope, **options)
    labels = np.full(g.num_nodes, NO_GROUP, g.index_dtype)
    members = np.concatenate([np.empty(0, g.index_dtype), *groups])
    labels[members] = np.repeat(np.arange(len(groups)), list(map(len, groups)))
    src, dst = g.coo()
    sources, targets = take(labels, src), take(labels, dst)

    is_between = np.zeros(g.num_nodes, bool)
    is_between[descendants(g, members)] = True
    is_between[members] = False
    if isinstance(g, Dataflow):
        ends = [(group.inputs, group.outputs) for group in Grouping(g, groups).groups]
        structure = structure_of(g)
        home = scope_number(structure, scope or "")
        is_between &= structure.scope_labels == home
        is_inner = np.array([home in structure.enclosing(s)[1:] for s in range(len(g.scopes))])
        within = np.flatnonzero(is_inner[structure.scope_labels] & is_operator(g) & ~mask)
        candidates = len(structure.of_kind(home, Kind.OP))
    else:
        crosses = sources != targets
        inputs = _by_group(src[crosses], targets[crosses], len(groups))
        outputs = _by_group(src[crosses], sources[crosses], len(groups))
        ends = [
            (g.names_of(reads), g.names_of(gives if len(gives) else own[g.out_degrees(own) == 0]))
            for own, reads, gives in zip(groups, inputs, outputs, strict=True)
        ]
        within, candidates = members[:0], g.num_nodes
    splits = take(is_between, src) & ("op" in parts_of(g).node_attrs)
    awaited = _by_group(src[splits], targets[splits], len(groups))
    pieces = [
        Piece(g.names_of(own), reads, gives, _count_types(g, earlier))
        for own, (reads, gives), earlier in zip(groups, ends, awaited, strict=True)
    ]
    left = unsupported(g, mask, scope)
    dropped = candidates - len(left) - len(members)
    return Report(groups, pieces, _count_types(g, left), _count_types(g, within), dropped)


def _by_group(nodes: Ids, labels: Ids, count: int) -> list[Ids]:
    """For each group, the distinct nodes that have its label."""
    labels, nodes = np.unique([labels, nodes], axis=1).copy()  # Its rows are not contiguous.
    return np.split(nodes, np.searchsorted(labels, np.arange(count + 1)))[1:-1]


def _count_types(g: Graph, nodes: Ids) -> dict[str, int]:
    """By the attribute `op`, the commonest first."""
    column = parts_of(g).node_attrs.get("op")
    if column is None or not len(nodes):
        return {_NO_TYPE: len(nodes)} if len(nodes) else {}
    counts = Counter(_NO_TYPE if t is None else str(t) for t in json_values(column.take(nodes)))
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))
