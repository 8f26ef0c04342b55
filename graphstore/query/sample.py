"""Random neighbourhoods of a few nodes, the mini-batches of a graph neural network."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from graphstore.errors import InputError
from graphstore.graph import Adjacency, Edges, Graph
from graphstore.graph.arguments import in_order, one_of, unwrapped, whole_number
from graphstore.graph.graph import ColumnLike
from graphstore.graph.internals import resolve_nodes, select
from graphstore.graph.once import once
from graphstore.graph.resolve import NodesLike, is_single
from graphstore.graph.topology import layouts_disagree
from graphstore.kernels.arrays import LARGEST_INT32_COUNT, Ids
from graphstore.kernels.gather import check_ids, row_spans, take
from graphstore.kernels.sample import (
    Numbering,
    count_draws,
    draw_by_weight,
    draw_evenly,
    read_slots,
)
from graphstore.query.sample_weights import WeightsOf, weight_reader
from graphstore.query.subgraphs import Subgraph, ascending_if_set, first_repeat
from graphstore.system.reporting import quoted

_ALL = -1


@dataclass(frozen=True, eq=False, repr=False)
class Sample(Subgraph):
    """A sampled neighbourhood: its seeds first, then the nodes and edges that each hop added.

    `num_sampled_nodes` counts the seeds and then each hop's new nodes, and `num_sampled_edges`
    each hop's edges. Pickled, it holds its own rows of the names and attributes, and no others.

    >>> import graphstore as gs, numpy as np
    >>> g = gs.Graph.from_edges([0, 1], [1, 2], node_attrs={"x": np.eye(3, dtype=int)})
    >>> sample = gs.sample_neighbors(g, [2], [5])
    >>> sample.node_features("x").tolist(), sample.edge_index().tolist()
    ([[0, 0, 1], [0, 1, 0]], [[1], [0]])
    """

    num_sampled_nodes: tuple[int, ...]
    num_sampled_edges: tuple[int, ...]

    @property
    def seeds(self) -> Ids:
        """The parent's ids of the seeds, with which `nodes` begins."""
        return self.nodes[: self.num_sampled_nodes[0]]

    @once
    def hops(self) -> tuple[Edges, ...]:
        """The `Edges` of each hop from the seeds outwards, all in the parent's ids."""
        src, dst = (take(self.nodes, ends) for ends in self.graph.coo())
        src.flags.writeable = dst.flags.writeable = False
        spans = pairwise(accumulate(self.num_sampled_edges, initial=0))
        return tuple(Edges(src[a:b], dst[a:b], self.edges[a:b]) for a, b in spans)

    def edge_index(self) -> NDArray[np.int64]:
        """A new int64 array of two rows: the sources and the targets, in the sample's own ids."""
        return np.stack(self.graph.coo(), dtype=np.int64)

    def node_features(self, name: str) -> NDArray[Any]:
        """A node attribute of numbers or tensors as a new array, a row for each of `nodes`."""
        return self.graph.node_features(name)

    def edge_features(self, name: str) -> NDArray[Any]:
        """An edge attribute of numbers or tensors as a new array, a row for each of `edges`."""
        return self.graph.edge_features(name)


def sample_neighbors(
    g: Graph,
    seeds: NodesLike,
    fanouts: int | Iterable[int],
    *,
    direction: Literal["in", "out"] = "in",
    replace: bool = False,
    weights: ColumnLike = None,
    seed: int | None = None,
) -> Sample:
    """Draw `fanouts[0]` edges into each seed, `fanouts[1]` into each node that is new, and so on.

    `seeds` are ids, names or a mask, and a repeat is an `InputError`. A node is expanded once, in
    the hop after it is first reached. A fanout of -1 takes every edge. With `direction="out"` the
    edges out of a node are drawn; either way they point as they do in `g`.

    A node with fewer edges than the fanout gives them all. With `replace`, any node that has an
    edge gives exactly the fanout, and an edge drawn twice is in the sample twice.

    `weights` is an edge attribute's name or an array. Each draw is in proportion to the weights
    of the edges still to be had, and an edge of weight 0 is never taken. Meeting a negative,
    infinite, NaN or null weight is an `InputError`.

    What a node draws depends only on `seed`, the hop and its own edges. None is a fresh seed.

    >>> import graphstore as gs
    >>> g = gs.Graph.from_edges([1, 2, 3, 4, 4, 4], [0, 0, 0, 1, 2, 3])
    >>> sample = gs.sample_neighbors(g, [0], [2, -1], seed=7)
    >>> sample.num_sampled_nodes, sample.hops[1].src.tolist()
    ((1, 2, 1), [4, 4])
    """
    numbering = _numbered_seeds(g, seeds)
    fanouts = checked_fanouts(fanouts)
    inward = one_of(direction, "direction", ("in", "out")) == "in"
    keys = _hop_keys(seed, len(fanouts))
    weights_of = None if weights is None else weight_reader(g, weights)
    sampler = _Sampler(g.csc() if inward else g.csr(), numbering, bool(replace), weights_of)
    seed_count = len(numbering)
    added = [sampler.hop(fanout, key) for fanout, key in zip(fanouts, keys, strict=True)]
    nodes, (near, far, edges) = numbering.nodes(), sampler.edges()
    graph = select(g, nodes, edges, *((far, near) if inward else (near, far)))
    node_counts = (seed_count, *(count for count, _ in added))
    return Sample(graph, nodes, edges, node_counts, tuple(count for _, count in added))


class _Sampler:
    """A sample as it grows. Kernels work in place, as fresh pages cost more than their loops."""

    def __init__(
        self, rows: Adjacency, numbering: Numbering, replace: bool, weights_of: WeightsOf | None
    ) -> None:
        self._rows = rows
        self._numbering = numbering
        self._replace = replace
        self._weights_of = weights_of
        self._edges = np.empty((3, 0), rows.indices.dtype)
        self._num_edges = self._num_expanded = 0

    def edges(self) -> Ids:
        """Three rows: the number of the end that drew an edge, that of its other end, its id."""
        return self._edges[:, : self._num_edges]

    def hop(self, fanout: int, key: int) -> tuple[int, int]:
        """Expand the nodes that have not been, and say how many nodes and edges that adds."""
        frontier = self._numbering.nodes()[self._num_expanded :]
        near, far, slots = self._draw(frontier, fanout, key)
        near += self._num_expanded
        self._num_expanded += len(frontier)
        read_slots(self._rows.indices, self._rows.edge_ids, slots, far)
        self._numbering.renumber(far)
        return len(self._numbering) - self._num_expanded, len(far)

    def _draw(self, nodes: Ids, fanout: int, key: int) -> Ids:
        """New columns of `edges`, with each draw's position in `nodes` first and its slot last."""
        num_edges = len(self._rows.indices)
        starts, sizes = row_spans(self._rows.indptr, num_edges, nodes)
        if (candidates := int(sizes.sum())) > num_edges:
            raise layouts_disagree()
        if not fanout or not candidates:
            return self._extend(0)
        if not self._replace:
            fanout = min(fanout, num_edges)
        elif self._num_edges + fanout * int(np.count_nonzero(sizes)) > LARGEST_INT32_COUNT:
            raise InputError(
                f"a fanout of {fanout:,} with replacement would draw over two billion edges\n"
                "Pass a smaller fanout or fewer seeds, or -1 to take every edge once."
            )
        if self._weights_of is None:
            drawn = self._extend(count_draws(sizes, fanout, self._replace))
            draw_evenly(nodes, starts, sizes, fanout, self._replace, key, drawn[0], drawn[2])
            return drawn
        owners, slots = np.empty((2, candidates), nodes.dtype)
        draw_evenly(nodes, starts, sizes, _ALL, False, key, owners, slots)
        check_ids(edges := take(self._rows.edge_ids, slots), num_edges)
        picks = draw_by_weight(nodes, sizes, self._weights_of(edges), fanout, self._replace, key)
        drawn = self._extend(len(picks))
        drawn[0], drawn[2] = take(owners, picks), take(slots, picks)
        return drawn

    def _extend(self, count: int) -> Ids:
        known, start = self.edges(), self._num_edges
        self._num_edges += count
        if self._num_edges > self._edges.shape[1]:
            self._edges = np.empty((3, max(self._num_edges, 2 * start)), known.dtype)
            self._edges[:, :start] = known
        return self._edges[:, start : self._num_edges]


def _numbered_seeds(g: Graph, seeds: NodesLike) -> Numbering:
    ids = ascending_if_set(seeds, resolve_nodes(g, seeds))
    numbering = Numbering(g.num_nodes, g.index_dtype)
    numbering.renumber(ids.copy())
    if len(numbering) < len(ids):
        repeat = first_repeat(ids)
        raise InputError(
            f"node {quoted(g.names_of(repeat)[0])} (id {repeat}) is a seed more than once\n"
            "List each once; np.unique(seeds, return_inverse=True) also gives each one's row."
        )
    return numbering


def checked_fanouts(fanouts: Any) -> list[int]:
    listed = [fanouts] if is_single(fanouts) else in_order(fanouts, "fanouts")
    return [
        whole_number(unwrapped(fanout), f"fanouts[{hop}]", least=_ALL)
        for hop, fanout in enumerate(listed)
    ]


def _hop_keys(seed: int | None, hops: int) -> list[int]:
    # Given None, this asks the system each time, so forked workers have no state in common.
    sequence = np.random.SeedSequence(
        seed if seed is None else whole_number(unwrapped(seed), "seed")
    )
    return list(map(int, sequence.generate_state(hops, np.uint64)))
