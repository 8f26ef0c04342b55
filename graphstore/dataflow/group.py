"""Groups of operators that can each run as one: the values that they exchange, and their order."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphstore.dataflow.structure import KIND_NAMES, EdgeKind, Kind
from graphstore.dataflow.values import is_constant, structure_of
from graphstore.errors import CycleError, InputError
from graphstore.graph import Graph
from graphstore.graph.internals import assemble, parts_of, resolve_nodes
from graphstore.graph.once import once
from graphstore.graph.resolve import NodesLike, is_single
from graphstore.kernels.arrays import Ids
from graphstore.kernels.gather import take
from graphstore.query import FusionChecker, topological_sort
from graphstore.query.cycles import cycle_error
from graphstore.query.fusion import cycle_reason, not_groups
from graphstore.system.reporting import quoted

NO_GROUP = -1


class Group(NamedTuple):
    number: int
    scope: int
    # In an order in which they can run.
    nodes: Ids
    # The producer of each value that they or their bodies read from outside, first use first.
    reads: dict[str, int]
    # Those of `reads` that are not constants.
    inputs: list[str]
    # What is read outside; if nothing is, what is not read at all.
    outputs: list[str]


class Grouping:
    """Groups that are checked to lie each in one scope, to be disjoint and to make no cycle.

    `labels[v]` is the number of v's group, or NO_GROUP.
    """

    def __init__(self, flow: Graph, groups: Iterable[NodesLike]) -> None:
        self._flow, self._structure = flow, structure_of(flow)
        self._members = [np.unique(resolve_nodes(flow, nodes)) for nodes in _lists(groups)]
        self.labels = np.full(flow.num_nodes, NO_GROUP, flow.index_dtype)
        # An operator's scope sees only that it runs: an edge from all that its bodies capture.
        scopes, (src, dst) = self._structure.scope_labels, flow.coo()
        self._is_local = take(scopes, src) == take(scopes, dst)
        nodes = np.arange(flow.num_nodes, dtype=flow.index_dtype)
        self._stand_ins = nodes.copy()
        for number, members in enumerate(self._members):
            self._check(number, members)
            self.labels[members], self._stand_ins[members] = number, members[0]
        try:
            self._ranks, self._fused_ranks = map(self._ranks_of, (nodes, self._stand_ins))
        except CycleError:
            raise self._cycle_error() from None

    @once
    def groups(self) -> list[Group]:
        flow, structure = self._flow, self._structure
        src, dst = flow.coo()
        sources, targets = take(self.labels, src), take(self.labels, dst)
        crosses = np.isin(structure.edge_kinds, [EdgeKind.DATA, EdgeKind.CAPTURE])
        crosses &= sources != targets
        reads = self._values(np.flatnonzero(crosses & (targets != NO_GROUP)), targets)
        leaving = np.flatnonzero(crosses & (sources != NO_GROUP) & self._is_local)
        leaving = leaving[np.lexsort((structure.edge_ports("src")[leaving], src[leaving]))]
        gives, fixed = self._values(leaving, sources), is_constant(structure)
        return [
            Group(
                number,
                int(structure.scope_labels[nodes[0]]),
                nodes[np.argsort(self._ranks[nodes])],
                reads[number],
                [value for value, producer in reads[number].items() if not fixed[producer]],
                list(gives[number]) or self._unread(nodes),
            )
            for number, nodes in enumerate(self._members)
        ]

    def listing(self, scope: int) -> list[int | Group]:
        """A scope's groups and other operators, in an order in which they can run."""
        nodes = self._structure.of_kind(scope, Kind.OP)
        nodes = nodes[self._stand_ins[nodes] == nodes]
        nodes = nodes[np.argsort(self._fused_ranks[nodes])]
        pairs = zip(nodes.tolist(), self.labels[nodes].tolist(), strict=True)
        return [node if label == NO_GROUP else self.groups[label] for node, label in pairs]

    def _check(self, number: int, nodes: Ids) -> None:
        if not len(nodes):
            raise InputError(f"group {number} is empty\nGive it an operator, or leave it out.")
        kinds, scopes = self._structure.kinds[nodes], self._structure.scope_labels[nodes]
        if (is_boundary := kinds != Kind.OP).any():
            raise InputError(
                f"group {number} has {self._first(nodes, is_boundary)}, which is a boundary node "
                f"of the kind {KIND_NAMES[kinds[is_boundary][0]]!r}\n"
                "List only operators: a group's inputs, constants and outputs are worked out."
            )
        if (is_elsewhere := scopes != scopes[0]).any():
            raise InputError(
                f"group {number} has {self._first(nodes, ~is_elsewhere)} and "
                f"{self._first(nodes, is_elsewhere)}, which are in different scopes\n"
                "Keep a group within one scope; an operator takes its bodies along."
            )
        if (is_taken := self.labels[nodes] != NO_GROUP).any():
            raise InputError(
                f"the operator {self._first(nodes, is_taken)} is in both group "
                f"{self.labels[nodes[is_taken][0]]} and group {number}\n"
                "Leave it out of one of the two, or join them."
            )

    def _first(self, nodes: Ids, mask: NDArray[np.bool_]) -> str:
        return quoted(self._flow.names_of(nodes[mask][:1])[0])

    def _ranks_of(self, stand_ins: Ids) -> Ids:
        """Each node's place in an order of its scope, which leaves a sorted scope as it is."""
        src, dst = (ends[self._is_local] for ends in self._flow.coo())
        sources, targets = stand_ins[src], stand_ins[dst]
        kept = (sources != targets) | (src == dst)
        fused = assemble(len(stand_ins), sources[kept], targets[kept])
        ranks = np.empty_like(stand_ins)
        ranks[topological_sort(fused, method="dfs")] = np.arange(len(ranks))
        return ranks

    def _cycle_error(self) -> Exception:
        try:
            cycle = FusionChecker(self._flow).find_cycle(self._members)
        except CycleError:
            cycle = None
        if cycle is None:
            return cycle_error(self._flow, "group the model's operators", "a model without one")
        return CycleError(
            f"cannot run each group as one operator: {cycle_reason(self._flow, cycle)}\n"
            "Add the other nodes on it to a group, or leave out one of its ends.",
            cycle,
        )

    def _values(self, edges: Ids, labels: Ids) -> list[dict[str, int]]:
        """The value and the source of each of `edges`, by the group that `labels` gives it."""
        found: list[dict[str, int]] = [{} for _ in self._members]
        values = parts_of(self._flow).edge_attrs["value"].take(edges).to_pylist()
        sources = self._flow.coo()[0][edges].tolist()
        for label, value, source in zip(labels[edges].tolist(), values, sources, strict=True):
            found[label][value] = source
        return found

    def _unread(self, nodes: Ids) -> list[str]:
        edges = self._flow.out_edges(nodes).ids
        read = {"", *parts_of(self._flow).edge_attrs["value"].take(edges).to_pylist()}
        made = (value for node in self._structure.nodes(nodes) for value in node.outputs)
        return [value for value in made if value not in read]


def _lists(groups: Any) -> list[NodesLike]:
    lists = [groups] if is_single(groups) else list(groups)
    if singles := [nodes for nodes in lists if is_single(nodes)]:
        raise not_groups(singles[0])
    return lists
