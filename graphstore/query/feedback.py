"""Which edges to cut so that no cycle is left."""

import numpy as np
from numpy.typing import NDArray

from graphstore.graph import Graph
from graphstore.graph.internals import assemble
from graphstore.kernels import feedback as kernels
from graphstore.kernels.arrays import Ids
from graphstore.kernels.gather import take
from graphstore.kernels.order import postorder
from graphstore.query.components import strongly_connected_components
from graphstore.query.results import group_by_label

# Steps for putting back edges that need not be cut. They are counted rather than timed, so
# that the answer is the same on every machine.
_RESTORE_STEPS = 1 << 24
_RESTORE_STEPS_PER_EDGE = 4


def feedback_edges(g: Graph) -> Ids:
    """Return the ids, ascending, of a few edges whose removal leaves no cycle.

    In a strong component of up to 12 nodes they are the fewest possible, each parallel edge
    and self-loop counting as one. The problem is NP-hard, so a larger component gets a
    heuristic that runs in near-linear time. An edge on no cycle is never chosen.

    >>> import graphstore as gs
    >>> g = gs.Graph.from_edges([0, 1, 1, 2, 3], [1, 2, 3, 0, 0])
    >>> gs.feedback_edges(g).tolist()
    [0]
    """
    parts = strongly_connected_components(g)
    src, dst = g.coo()
    cut = src == dst
    if len(parts) < g.num_nodes:
        inner = np.flatnonzero((take(parts.labels, src) == take(parts.labels, dst)) & ~cut)
        on_cycle = parts.sizes[parts.labels] > 1
        new_ids = np.cumsum(on_cycle, dtype=g.index_dtype) - 1
        core_src, core_dst = take(new_ids, src[inner]), take(new_ids, dst[inner])
        core = assemble(int(new_ids[-1]) + 1, core_src, core_dst)
        sizes = np.where(parts.sizes > 1, parts.sizes, 0)
        rank = _rank_nodes(core, parts.labels[on_cycle], sizes)
        cut[inner] = take(rank, core_src) > take(rank, core_dst)
    return np.flatnonzero(cut).astype(g.index_dtype)


def _rank_nodes(core: Graph, labels: Ids, sizes: Ids) -> Ids:
    """Each node's place in an order with few backward edges. No edge leaves its component."""
    bounds, members = group_by_label(labels, sizes)
    order = members.copy()
    if sizes.max() > kernels.LARGEST_EXACT:
        order = _first_guess(core, labels, sizes)
        _restore_edges(core, order, sizes[labels] > kernels.LARGEST_EXACT)
    out, rank = core.csr(), _inverse(order)
    edge_counts = np.bincount(labels[core.coo()[0]], minlength=len(sizes))
    for size in np.unique(sizes[(sizes > 0) & (sizes <= kernels.LARGEST_EXACT)]):
        starts, counts = bounds[:-1][sizes == size], edge_counts[sizes == size]
        # Narrow costs put more components into one SIMD register.
        counts = counts.astype(np.int16 if counts.max() <= np.iinfo(np.int16).max else np.int64)
        kernels.order_exactly(out.indptr, out.indices, starts, size, order, rank, counts)
    return _inverse(order)


def _first_guess(core: Graph, labels: Ids, sizes: Ids) -> Ids:
    """The nodes component by component, each in the better of two orders.

    The greedy one suits a tangle. Depth first suits a deep DAG with a few stray edges, which
    the greedy one would cut clean across.
    """
    out, into = core.csr(), core.csc()
    src, dst = core.coo()
    greedy, depth_first = np.empty_like(labels), np.empty_like(labels)
    kernels.greedy_order(out.indptr, out.indices, into.indptr, into.indices, greedy)
    postorder(*into, depth_first, skip_cycles=True)
    orders, costs = [], []
    for order in greedy, depth_first:
        rank = _inverse(order)
        backward = take(rank, src) > take(rank, dst)
        costs.append(np.bincount(labels[src[backward]], minlength=len(sizes)))
        orders.append(order[group_by_label(labels[order], sizes)[1]])
    return np.where(np.repeat(costs[0] <= costs[1], sizes), orders[0], orders[1])


def _restore_edges(core: Graph, order: Ids, in_large_component: NDArray[np.bool_]) -> None:
    """Change `order` so that backward edges which close no cycle point forwards."""
    out, rank = core.csr(), _inverse(order)
    src, dst = core.coo()
    spans = take(rank, src) - take(rank, dst)
    doubtful = np.flatnonzero((spans > 0) & in_large_component[src])
    # A short span is cheap to try and the likeliest to be needless.
    doubtful = doubtful[np.argsort(spans[doubtful], kind="stable")]
    budget = _RESTORE_STEPS + _RESTORE_STEPS_PER_EDGE * core.num_edges
    kernels.restore_edges(
        out.indptr, out.indices, src[doubtful], dst[doubtful], order, rank, budget
    )


def _inverse(order: Ids) -> Ids:
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order), dtype=order.dtype)
    return rank
