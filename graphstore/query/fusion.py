"""Whether nodes of a DAG can become one without making a cycle."""

import threading
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from graphstore.errors import CycleError, InputError
from graphstore.graph import Graph
from graphstore.graph.arguments import as_items, is_unicode
from graphstore.graph.buffers import is_text
from graphstore.graph.internals import parts_of, scope_labels
from graphstore.graph.names import find_name
from graphstore.graph.resolve import NodeLike, NodesLike, is_single, node_id, node_ids
from graphstore.graph.topology import layouts_disagree
from graphstore.kernels.arrays import LARGEST_INT32_COUNT, Ids
from graphstore.kernels.fusion import Contraction, are_plain
from graphstore.kernels.gather import take
from graphstore.kernels.order import delay
from graphstore.pickles import stable
from graphstore.query.contraction import contracted, quotient
from graphstore.query.cycles import cycle_text, find_cycle, peel_sources
from graphstore.query.paths import has_path
from graphstore.query.results import Partition, Path, group_by_label
from graphstore.system.reporting import counted, quoted

# Up to this many nodes are resolved one by one, which is quicker than making an array of them.
_FEW = 8
_NUMPY_IDS: frozenset[type] = frozenset({np.int32, np.int64})


@stable
class FusionChecker:
    """Tells whether making several nodes of a DAG one would make a cycle, and keeps those made.

    It takes O(V + E) memory and does not change `g`. A check searches only between its nodes in
    a topological order, so its cost does not grow with the graph. After `fuse`, any member of a
    group, or the group's name, stands for all of it. Threads may share a checker, and take turns.

    In a `Dataflow` a group must lie in one scope, and only the edges within that scope count: an
    operator takes its bodies along.

    >>> import graphstore as gs
    >>> g = gs.Graph.from_names(["a", "d"], ["c", "b"])
    >>> checker = gs.FusionChecker(g)
    >>> checker.would_cycle([["c", "d"]])
    False
    >>> checker.fuse(["a", "b"], name="ab")
    >>> g.names_of(checker.find_cycle([["c", "d"]]).nodes)
    ['a', 'c', 'd', 'b']
    """

    def __init__(self, g: Graph) -> None:
        self._graph, self._parts, self._num_nodes = g, parts_of(g), g.num_nodes
        scopes = scope_labels(g)
        self._scopes = scopes if scopes is not None and scopes.any() else None
        self._state = _initial_state(g, self._scopes)
        names = self._parts.names
        # Where a plain int may be meant as a label, it takes the long way, which warns.
        misleading = names is not None and names.misleading
        self._id_types = _NUMPY_IDS if misleading else _NUMPY_IDS | {int}
        self._across_scopes: tuple[Graph, Ids] | None = None
        self._lock = threading.RLock()

    def would_cycle(self, groups: Iterable[NodesLike]) -> bool:
        """Whether fusing each of these lists of nodes, all at once, would make a cycle.

        Lists that share a node, or a fused group, merge. Nothing is changed.
        """
        with self._lock:
            return self._state.would_cycle(self._groups(groups))

    def find_cycle(self, groups: Iterable[NodesLike]) -> Path | None:
        """The cycle that fusing these lists of nodes would make, or None.

        It lists nodes of the original graph, the smallest id first. Each is joined to the next,
        and the last to the first, by an edge or, where `edges` has -1, by being in one group.
        """
        with self._lock:
            crossings = self._state.find_cycle(self._groups(groups))
        return None if crossings is None else _cycle_through(self._graph, crossings)

    def fuse(self, nodes: NodesLike, name: str | None = None) -> None:
        """Make the nodes one group. If that would make a cycle, raise `CycleError` instead.

        `name` may be any text that does not stand for a node outside the group. Earlier names go
        on standing for the group, and `to_graph` uses the newest.
        """
        with self._lock:
            ids = self._group(nodes)
            if not ids:
                raise InputError("there are no nodes to fuse\nPass at least one.")
            if name is not None:
                self._check_name(name, ids)
            crossings = self._state.merge(ids, name)
            if crossings is None:
                self._across_scopes = None
                return
        cycle = _cycle_through(self._graph, crossings)
        raise CycleError(
            f"cannot fuse these nodes: {cycle_reason(self._graph, cycle)}\n"
            "Add the other nodes on it to the group, or leave out one of its ends.",
            cycle,
        )

    def has_path(self, a: NodeLike, b: NodeLike) -> bool:
        """Whether edges lead from the group of `a` to that of `b`, or they are one group."""
        with self._lock:
            source, target = self._id(a), self._id(b)
            if self._scopes is None or self._scopes[source] == self._scopes[target]:
                return self._state.has_path(source, target)
            if self._across_scopes is None:
                groups = self.groups()
                self._across_scopes = quotient(self._graph, groups), groups.labels
            graph, labels = self._across_scopes
        return has_path(graph, labels[source], labels[target])

    def groups(self) -> Partition:
        """The groups so far, numbered by their smallest node. An unfused node is one by itself."""
        labels = np.empty(self._num_nodes, self._graph.index_dtype)
        with self._lock:
            return Partition(labels, self._state.label(labels))

    def to_graph(self) -> Graph:
        """The DAG in which node k is group k of `groups()`.

        A group has its newest name, else that of its smallest node. Its attributes are null, and
        unfused nodes keep theirs. Edges inside a group go, as do those from a group into its own
        operators' bodies. The rest keep their order and attributes, so some may be parallel.

        >>> import graphstore as gs
        >>> checker = gs.FusionChecker(gs.Graph.from_names(["a", "a", "b"], ["b", "c", "c"]))
        >>> checker.fuse(["a", "b"], name="ab")
        >>> checker.to_graph().names.to_pylist(), checker.to_graph().successors("ab").tolist()
        (['ab', 'c'], [1, 1])
        """
        with self._lock:
            groups, names = self.groups(), dict(self._state.names)
        return contracted(self._graph, groups, names, self._scopes)

    def __repr__(self) -> str:
        groups = counted(len(self.groups()), "group")
        return f"<FusionChecker: {counted(self._num_nodes, 'node')} in {groups}>"

    def __reduce__(self) -> tuple[Any, ...]:
        with self._lock:
            return _replayed, (self._graph, self.groups(), dict(self._state.names))

    def _groups(self, groups: Any) -> list[list[int]]:
        if are_plain(groups, self._id_types, self._num_nodes, self._scopes):
            return groups  # type: ignore[no-any-return]
        if type(groups) is not list and is_single(groups):
            raise not_groups(groups)
        resolved = []
        for nodes in groups:
            if type(nodes) is not list and is_single(nodes):
                raise not_groups(nodes)
            resolved.append(self._group(nodes))
        return resolved

    def _group(self, nodes: Any) -> list[int]:
        is_list = type(nodes) in (list, tuple)
        ids = list(map(self._id, nodes)) if is_list and len(nodes) <= _FEW else self._ids(nodes)
        if self._scopes is not None:
            _check_one_scope(self._graph, self._scopes, ids)
        return ids

    def _id(self, node: Any) -> int:
        if type(node) in self._id_types and 0 <= (number := int(node)) < self._num_nodes:
            return number
        if isinstance(node, str) and node in self._state.names:
            return self._state.names[node]
        return node_id(self._parts, node)

    def _ids(self, nodes: Any) -> list[int]:
        if is_single(nodes):
            return [self._id(nodes)]
        items, named = as_items(nodes, "nodes"), self._state.names
        if named and isinstance(items, pa.ChunkedArray) and is_text(items.type):
            items = items.to_pylist()
        if named and isinstance(items, list):
            items = [np.int64(named[x]) if isinstance(x, str) and x in named else x for x in items]
        ids: list[int] = node_ids(self._parts, items).tolist()
        return ids

    def _check_name(self, name: object, ids: list[int]) -> None:
        if not is_unicode(name):
            raise InputError(f"a group cannot be named {quoted(name)}\nPass text in valid Unicode.")
        holder = self._state.names.get(name)
        if holder is None:
            holder = find_name(self._parts.names, self._num_nodes, name)
        if holder >= 0 and self._state.root(holder) not in map(self._state.root, ids):
            raise InputError(
                f"the name {quoted(name)} already stands for a node outside this group\n"
                "Choose another name, or list that one among the nodes to fuse it too."
            )


def cycle_reason(g: Graph, cycle: Path) -> str:
    """Why a fusion is refused, for a message."""
    return f"that would make a cycle (~ joins nodes of one group): {cycle_text(g, cycle)}"


def _initial_state(g: Graph, scopes: Ids | None) -> Contraction:
    """The kernel's state: every node a group, and only the edges that stay in one scope."""
    if max(g.num_nodes, g.num_edges) >= LARGEST_INT32_COUNT:
        raise InputError(
            f"cannot check fusions in a graph of {LARGEST_INT32_COUNT:,} nodes or edges, or more\n"
            "Check a subgraph of it."
        )
    order = _local_order(g).astype(np.int32, copy=False)
    slots = np.empty_like(order)
    slots[order] = np.arange(len(order), dtype=np.int32)
    src, dst = g.coo()
    if scopes is not None:
        inside = take(scopes, src) == take(scopes, dst)
        src, dst = src[inside], dst[inside]
    return Contraction(order, slots, take(slots, src), take(slots, dst))


def _local_order(g: Graph) -> Ids:
    """A topological order that keeps neighbours close, whatever their ids.

    It goes by level. A sink comes as early as it can, and any other node as late as that allows.
    """
    levels = np.empty(g.num_nodes, g.index_dtype)
    order = peel_sources(g, levels)
    if len(order) < g.num_nodes:
        cycle = find_cycle(g)
        if cycle is None:
            raise layouts_disagree()
        raise CycleError(
            f"cannot check fusions: the graph has a cycle already: {cycle_text(g, cycle)}\n"
            "Use feedback_edges (cycles --cut) to see what to remove.",
            cycle,
        )
    delay(*g.csr()[:2], order, levels)
    return group_by_label(levels, np.bincount(levels))[1]


def _cycle_through(g: Graph, crossings: list[list[int]]) -> Path:
    """The cycle through these (source, target) edges, with a step of -1 across each group."""
    src, dst = np.array(crossings, g.index_dtype).T
    matches = g.edge_ids(src, dst)
    sources, first = np.unique(matches.src, return_index=True)
    if len(sources) != len(src):
        raise layouts_disagree()
    lowest_ids = matches.ids[first[np.searchsorted(sources, src)]]
    nodes = np.column_stack([src, dst]).ravel()
    edges = np.column_stack([lowest_ids, np.full_like(lowest_ids, -1)]).ravel()
    moves = nodes != np.roll(nodes, -1)
    shift = -int(nodes[moves].argmin())
    return Path(np.roll(nodes[moves], shift), np.roll(edges[moves], shift))


def _check_one_scope(g: Graph, scopes: Ids, ids: list[int]) -> None:
    if len(set(map(scopes.item, ids))) > 1:
        other = ids[int((scopes[ids] != scopes[ids[0]]).argmax())]
        first, second = map(quoted, g.names_of([ids[0], other]))
        raise InputError(
            f"cannot fuse {first} with {second}: they are in different scopes\n"
            "Fuse within one scope; an operator takes its bodies along."
        )


def not_groups(found: object) -> InputError:
    return InputError(
        f"groups must be lists of nodes, and {quoted(found)} is not a list\n"
        "For one group, write [[a, b]] rather than [a, b]."
    )


def _replayed(g: Graph, groups: Partition, names: dict[str, int]) -> FusionChecker:
    """A copy. Groups that are legal together are legal one by one, in any order."""
    checker = FusionChecker(g)
    for part in np.flatnonzero(groups.sizes > 1):
        checker.fuse(groups[part])
    checker._state.names.update(names)
    return checker
