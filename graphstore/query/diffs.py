"""What differs between two graphs."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from graphstore.errors import InputError
from graphstore.graph import Graph
from graphstore.graph.arguments import one_of, whole_number
from graphstore.graph.internals import assemble, parts_of
from graphstore.graph.once import once
from graphstore.graph.topology import layouts_disagree
from graphstore.kernels.arrays import Ids
from graphstore.kernels.gather import check_ids, take
from graphstore.kernels.match import Fate
from graphstore.pickles import stable
from graphstore.query.components import strongly_connected_components
from graphstore.query.details import Details, edge_details, node_details, with_details
from graphstore.query.fingerprints import fingerprints
from graphstore.query.pairs import Pairing, Side, edge_fates, ids_by_name
from graphstore.query.paths import shortest_path

_SIGNS = {"removed": "-", "added": "+", "changed": "~"}
_LINES_AT_ONCE = 1 << 16


@stable
class _Found(NamedTuple):
    """Ascending ids: the old graph's for what was removed, else the new one's."""

    added_nodes: Ids
    removed_nodes: Ids
    changed_nodes: Ids
    added_edges: Ids
    removed_edges: Ids
    changed_edges: Ids


@stable
@dataclass(frozen=True, eq=False, repr=False)
class Diff:
    """What `diff` found. It is false if the graphs are equal.

    Nodes are names and edges are (source, target) pairs of names, one for each parallel edge.
    Each list is made on first use, so `counts` is cheap however much differs.
    """

    _old: Graph
    _new: Graph
    _found: _Found
    # The added edges between nodes that no edge joined before.
    _new_links: Ids
    # The rest is for models, and an older pickle lacks it. These are the `whole` of each `Side`,
    _wholes: tuple[Graph, Graph] | None = None
    # and this the `Pairing`.
    _pairing: tuple[Graph, Graph, Ids, list[dict[str, Any]]] | None = None

    @property
    def counts(self) -> dict[str, int]:
        """The lengths of the six lists of nodes and edges."""
        return {name: len(ids) for name, ids in self._found._asdict().items()}

    @once
    def added_nodes(self) -> list[str]:
        """The nodes that only the new graph has."""
        return self._new.names_of(self._found.added_nodes)

    @once
    def removed_nodes(self) -> list[str]:
        """The nodes that only the old graph has."""
        return self._old.names_of(self._found.removed_nodes)

    @once
    def changed_nodes(self) -> list[str]:
        """The nodes whose attributes differ."""
        return self._new.names_of(self._found.changed_nodes)

    @once
    def added_edges(self) -> list[tuple[str, str]]:
        """The edges that only the new graph has."""
        return _name_pairs(self._new, self._found.added_edges)

    @once
    def removed_edges(self) -> list[tuple[str, str]]:
        """The edges that only the old graph has."""
        return _name_pairs(self._old, self._found.removed_edges)

    @once
    def changed_edges(self) -> list[tuple[str, str]]:
        """The edges whose attributes differ."""
        return _name_pairs(self._new, self._found.changed_edges)

    @once
    def node_details(self) -> list[list[dict[str, Any]]]:
        """For each of `changed_nodes`, the `attribute`, `old` and `new` of each difference.

        A missing value is None, and one that JSON lacks, such as a date or NaN, is text. Between
        two models, an operator's own attributes and a weight's type, bytes and digest count too,
        as do such facts as a `position` or an `opset`.
        """
        return self._details("nodes", self._found.changed_nodes)

    @once
    def edge_details(self) -> list[list[dict[str, Any]]]:
        """For each of `changed_edges`, the `attribute`, `old` and `new` of each difference."""
        return self._details("edges", self._found.changed_edges)

    @once
    def new_cycles(self) -> list[list[str]]:
        """Cycles that the old graph does not have: one in each strong component that has any.

        Each lists its nodes once, beginning with the two ends of an added edge.
        """
        return _cycles_through(self._new, self._new_links)

    @once
    def summary(self) -> dict[str, Any] | None:
        """What became of a model's operators and weights; None between plain graphs.

        `added_operators` and `removed_operators` are counts by type, in which an operator whose
        type changed is both. `changed_weights` is a count. `changed_opsets` lists each `domain`
        with its `old` and `new` version, and how many `operators` that concerns.
        """
        (old, new), found = self._sides, self._found
        if not (old.model or new.model):
            return None
        olds = old.whole_ids(self._old_ids(found.changed_nodes))
        news = new.whole_ids(found.changed_nodes)
        retyped, weights = np.ones(len(news), bool), 0
        if old.model and new.model:
            types = (parts_of(side.whole).node_attrs["op"] for side in (old, new))
            before, after = (fingerprints({"": t}, len(t)) for t in types)
            retyped = before[olds] != after[news]
            weights = new.model._changed_weights(news, old.whole, olds)
        return {
            "added_operators": _operators(new, found.added_nodes, news[retyped]),
            "removed_operators": _operators(old, found.removed_nodes, olds[retyped]),
            "changed_weights": weights,
            "changed_opsets": Pairing(*self._pairing).opsets if self._pairing else [],
        }

    def lines(self, kind: str, limit: int | None = None) -> Iterator[str]:
        """A line of text for each change of one kind, which is a key of `counts`.

        Only the first `limit` are looked up, so the head of a huge diff is cheap. The wording is
        for people, and may change.

        >>> import graphstore as gs
        >>> old, new = (gs.Graph.from_edges([0], [1], edge_attrs={"w": [w]}) for w in (1, 5))
        >>> list(gs.diff(old, new).lines("changed_edges"))
        ['~ edge 0 -> 1: w 1 => 5']
        """
        ids = getattr(self._found, one_of(kind, "kind", list(self.counts)))
        ids = ids if limit is None else ids[: whole_number(limit, "limit")]
        batches = (ids[at : at + _LINES_AT_ONCE] for at in range(0, len(ids), _LINES_AT_ONCE))
        return chain.from_iterable(self._lines(kind, batch) for batch in batches)

    def _lines(self, kind: str, ids: Ids) -> list[str]:
        fate, noun = kind.split("_")
        side = self._sides[fate != "removed"]
        if noun == "nodes":
            titles = side.whole._titles(side.whole_ids(ids))
        else:
            titles = [f"edge {src} -> {dst}" for src, dst in _name_pairs(side.graph, ids)]
        if fate == "changed":
            titles = list(map(with_details, titles, self._details(noun, ids)))
        return [f"{_SIGNS[fate]} {title}" for title in titles]

    def _details(self, noun: str, ids: Ids) -> list[Details]:
        if not len(ids):
            return []
        old, new = self._pairing[:2] if self._pairing else (self._old, self._new)
        if noun == "nodes":
            (before, after), old_ids = self._sides, self._old_ids(ids)
            behind_digests = after.whole._digest_changes(
                after.whole_ids(ids), before.whole, before.whole_ids(old_ids)
            )
            return node_details(old, new, old_ids, ids, behind_digests)
        found = self._found
        unequal = found.removed_edges, found.added_edges, found.changed_edges
        return edge_details(old, new, lambda ends: old.names_of(self._old_ids(ends)), ids, *unequal)

    @property
    def _sides(self) -> tuple[Side, Side]:
        old, new = self._wholes or (self._old, self._new)
        return Side(self._old, old), Side(self._new, new)

    def _old_ids(self, nodes: Ids) -> Ids:
        """Of nodes that both graphs have."""
        if self._pairing is None:
            return self._old.ids_of(self._new.names_of(nodes))
        new_ids = Pairing(*self._pairing).new_ids
        old_ids = np.empty(self._new.num_nodes + 1, np.int64)
        old_ids[new_ids] = np.arange(len(new_ids))
        return old_ids[nodes]

    def __bool__(self) -> bool:
        return any(self.counts.values())

    def __repr__(self) -> str:
        changes = [f"{name}={count:,}" for name, count in self.counts.items() if count]
        return f"<Diff: {', '.join(changes) or 'equal'}>"


def diff(old: Graph, new: Graph, *, ignore_names: bool = False) -> Diff:
    """Compare two graphs by their names, whatever the order of their nodes and edges.

    Parallel edges count: equal ones pair up first, then the others as changed, and any left over
    are added or removed. Attributes are compared by value, and metadata is not compared.

    Two models also differ in whatever changes what they compute or expose, such as an opset or the
    position of an input. With `ignore_names` their nodes are matched by structure, and only the
    names of their own inputs and outputs count. What was removed then has its old name, and the
    rest its new one.

    >>> import graphstore as gs
    >>> old = gs.Graph.from_names(["app", "db"], ["db", "log"])
    >>> changes = gs.diff(old, gs.Graph.from_names(["db", "app"], ["app", "db"]))
    >>> changes.removed_nodes, changes.added_edges, changes.new_cycles
    (['log'], [('db', 'app')], [['db', 'app']])
    """
    return compare(Side.of(old), Side.of(new), ignore_names)


def compare(old: Side, new: Side, ignore_names: bool = False) -> Diff:
    """`diff`, for graphs that may be parts of models."""
    graphs, wholes = (old.graph, new.graph), (old.whole, new.whole)
    for graph in graphs:
        parts_of(graph)  # It raises for what is no graph.
    if old.model and new.model:
        for pairing in new.model._pairings(old, new, ignore_names):
            if found := Diff(*graphs, *_differences(*pairing[:3]), wholes, pairing[:]):
                break
        return found
    if ignore_names:
        raise InputError(
            f"the {'new' if old.model else 'old'} graph is not a model, so only its names can "
            "match its nodes\nLeave out ignore_names (--ignore-names), or compare two models "
            "without collapsing them."
        )
    return Diff(*graphs, *_differences(*graphs, ids_by_name(*graphs)), wholes)


def _differences(old: Graph, new: Graph, new_ids: Ids) -> tuple[_Found, Ids]:
    old_parts, new_parts = parts_of(old), parts_of(new)
    kept, removed = np.flatnonzero(new_ids >= 0), np.flatnonzero(new_ids < 0)
    is_added, is_changed = np.ones(new.num_nodes, bool), np.zeros(new.num_nodes, bool)
    is_added[new_ids[kept]] = False
    before = fingerprints(old_parts.node_attrs, old.num_nodes)[kept]
    after = fingerprints(new_parts.node_attrs, new.num_nodes)[new_ids[kept]]
    is_changed[new_ids[kept]] = before != after

    old_fates, new_fates = edge_fates(old, new, new_ids)
    found = _Found(
        np.flatnonzero(is_added),
        removed,
        np.flatnonzero(is_changed),
        new_fates.edges(Fate.EXTRA, Fate.ALONE),
        old_fates.edges(Fate.EXTRA, Fate.ALONE),
        new_fates.edges(Fate.CHANGED, Fate.CHANGED),
    )
    return found, new_fates.edges(Fate.ALONE, Fate.ALONE)


def origins(old: Graph, new: Graph) -> tuple[Ids, Ids]:
    """For each node and each edge of `new`, the id of its match by name in `old`, or -1."""
    new_ids = ids_by_name(old, new)
    nodes, edges = (np.full(size, -1, new_ids.dtype) for size in (new.num_nodes, new.num_edges))
    kept = np.flatnonzero(new_ids >= 0)
    nodes[new_ids[kept]] = kept
    before, after = edge_fates(old, new, new_ids)
    for fate in (Fate.SAME, Fate.CHANGED):
        paired, sources = (side.edge_ids[side.fates == fate] for side in (after, before))
        check_ids(paired, new.num_edges)
        check_ids(sources, old.num_edges)
        edges[paired] = sources
    return nodes, edges


def _operators(side: Side, nodes: Ids, more: Ids) -> dict[str, int]:
    """Counts by type, the most frequent first. `more` are ids in the whole model already."""
    ids = np.append(side.whole_ids(nodes), more)
    counts = side.model._operator_counts(ids) if side.model else Counter()
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def _name_pairs(g: Graph, edges: Ids) -> list[tuple[str, str]]:
    src, dst, _ = g.find_edges(edges)
    return list(zip(g.names_of(src), g.names_of(dst), strict=True))


def _cycles_through(g: Graph, edges: Ids) -> list[list[str]]:
    """A shortest cycle through the first of `edges` that lies in each strong component."""
    if len(edges) == 0:
        return []
    labels = strongly_connected_components(g).labels
    src, dst, _ = g.find_edges(edges)
    closing = np.flatnonzero(take(labels, src) == take(labels, dst))
    closing = closing[np.unique(labels[src[closing]], return_index=True)[1]]
    within = g
    if len(closing) > 1:
        # Or each search could stray through all that lies beyond its component.
        inner = np.equal(*(take(labels, ends) for ends in g.coo()))
        within = assemble(g.num_nodes, g.coo()[0][inner], g.coo()[1][inner])
    cycles = []
    for source, target in zip(src[closing], dst[closing], strict=True):
        if (way_back := shortest_path(within, target, source)) is None:
            raise layouts_disagree()
        cycles.append(g.names_of(np.roll(way_back.nodes, 1)))
    return cycles
