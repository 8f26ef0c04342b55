"""What the queries return, where one array is not enough."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, SupportsIndex, overload

import numpy as np

from graphstore.graph.once import once
from graphstore.kernels.arrays import Floats, Ids
from graphstore.kernels.components import group
from graphstore.kernels.cycles import BatchField
from graphstore.kernels.gather import add_up
from graphstore.pickles import stable
from graphstore.system.reporting import counted

_LONGEST_SHOWN = 8


@stable
@dataclass(frozen=True, eq=False)
class Path:
    """A walk that visits no node twice. It is always true, even with no edges.

    Edge `edges[i]` leaves `nodes[i]`. An open path has one edge fewer than nodes; a cycle has
    as many, and its last edge returns to its first node. Paths are equal if their nodes and edges
    are, whatever they were weighed by.

    >>> import graphstore as gs
    >>> cycle = gs.find_cycle(gs.Graph.from_edges([0, 1, 2], [1, 2, 1]))
    >>> cycle.nodes.tolist(), cycle.edges.tolist(), cycle.length
    ([1, 2], [1, 2], 2)
    """

    nodes: Ids
    edges: Ids

    @property
    def length(self) -> float:
        """Its weight, a `float`, if the query was given weights; else its number of edges."""
        # Not a field, so that a path is still built from two arrays and unpacked into two.
        length: float = getattr(self, "_weight", len(self.edges))
        return length

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Path):
            return NotImplemented
        return np.array_equal(self.nodes, other.nodes) and np.array_equal(self.edges, other.edges)

    def __hash__(self) -> int:
        return hash(tuple(self.nodes.tolist()))

    def __getstate__(self) -> dict[str, Any]:
        state = {"nodes": self.nodes, "edges": self.edges, **vars(self)}
        state.pop("_stretch", None)  # A cycle is copied without its batch.
        return state

    def __repr__(self) -> str:
        walk = np.append(self.nodes, self.nodes[:1])[: len(self.edges) + 1]
        if len(walk) <= _LONGEST_SHOWN:
            return f"<Path: {' -> '.join(map(str, walk))}>"
        ends = " -> ".join(map(str, [*walk[:3], "...", *walk[-3:]]))
        return f"<Path of {counted(len(self.edges), 'edge')}: {ends}>"


# For the paths of `simple_cycles`. In the class's body, these would be taken for defaults.
Path.nodes, Path.edges = BatchField("nodes"), BatchField("edges")  # type: ignore[assignment]


@stable
@dataclass(frozen=True, eq=False)
class Partition:
    """The nodes, divided into numbered parts. `labels[v]` is the part that holds node v.

    It indexes and iterates like a list of id arrays, each ascending. Its arrays are read-only.

    >>> import graphstore as gs
    >>> parts = gs.weakly_connected_components(gs.Graph.from_edges([0, 3], [2, 0]))
    >>> len(parts), parts.labels.tolist(), parts.sizes.tolist()
    (2, [0, 1, 0, 0], [3, 1])
    >>> [part.tolist() for part in parts]
    [[0, 2, 3], [1]]
    """

    labels: Ids
    _count: int = field(repr=False)

    def __post_init__(self) -> None:
        _frozen(self.labels)

    @once
    def sizes(self) -> Ids:
        """The number of nodes in each part."""
        return _frozen(np.bincount(self.labels, minlength=len(self)).astype(self.labels.dtype))

    @once
    def _grouped(self) -> tuple[Ids, Ids]:
        return group_by_label(self.labels, self.sizes)

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, part: SupportsIndex) -> Ids: ...
    @overload
    def __getitem__(self, part: slice) -> list[Ids]: ...
    def __getitem__(self, part: SupportsIndex | slice) -> Ids | list[Ids]:
        if isinstance(part, slice):
            return [self[position] for position in range(len(self))[part]]
        position = operator.index(part)
        if not -len(self) <= position < len(self):
            raise IndexError(f"there is no part {position} among {counted(len(self), 'part')}")
        position %= len(self)
        bounds, members = self._grouped
        return members[bounds[position] : bounds[position + 1]]

    def __iter__(self) -> Iterator[Ids]:
        bounds, members = self._grouped
        return (members[start:stop] for start, stop in pairwise(bounds))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Partition):
            return NotImplemented
        return len(self) == len(other) and np.array_equal(self.labels, other.labels)

    def __hash__(self) -> int:
        return hash((len(self.labels), len(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Partition, (self.labels, self._count)

    def __repr__(self) -> str:
        return f"<Partition of {counted(len(self.labels), 'node')} in {counted(len(self), 'part')}>"


def weighed(
    path: Path, node_weights: Floats | None = None, edge_weights: Floats | None = None
) -> Path:
    """A new `path`, now with its weight for a length if there are any weights."""
    for weights, ids in (node_weights, path.nodes), (edge_weights, path.edges):
        if weights is not None:
            # One by one from the start, which rounds as `distances` does.
            vars(path)["_weight"] = add_up(vars(path).get("_weight", 0), weights, ids)
    return path


def group_by_label(labels: Ids, sizes: Ids) -> tuple[Ids, Ids]:
    """(bounds, members): `members[bounds[k]:bounds[k + 1]]` are the positions with label k."""
    bounds = np.zeros(len(sizes) + 1, labels.dtype)
    np.cumsum(sizes, out=bounds[1:])
    members = np.empty_like(labels)
    group(labels, bounds[:-1].copy(), members)
    return bounds, _frozen(members)


def _frozen(array: Ids) -> Ids:
    array.flags.writeable = False
    return array
