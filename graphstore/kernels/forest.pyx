"""Weak components, as trees in a forest of `parents` where no parent exceeds its child.

Union-find, in near-linear time. Compiled with components.pyx, both take more instructions.
"""

import numpy as np

from libc.stdint cimport int64_t

from graphstore.kernels.common cimport index_t, prefetch, tick
from graphstore.kernels.rows cimport check_indptr, node_at

cdef enum:
    EDGE_LOOKAHEAD = 16
    SAMPLED_EDGES = 2
    SAMPLED_TARGETS = 256
    NODES_PER_BLOCK = 1024
    ROW_LOOKAHEAD = 8


def number_trees(index_t[::1] parents):
    """Replace each parent by its tree's number, in order of smallest node; count the trees."""
    cdef int64_t node, count = 0, parent
    with nogil:
        for node in range(parents.shape[0]):
            # A root finds the new number here. A branch would be mispredicted at every lone node.
            parent, parents[node] = parents[node], <index_t>count
            parents[node] = parents[parent]
            count += parent == node
    return count


cdef inline void join(index_t* parents, int64_t high, int64_t low) noexcept nogil:
    """Rem's union-find with splicing (Patwary, Blair and Manne, 2010).

    It climbs from both ends at once and stops at the first shared parent, so most edges cost two
    reads.
    """
    cdef int64_t above
    while parents[high] != parents[low]:
        if parents[high] < parents[low]:
            high, low = low, high
        above = parents[high]
        parents[high] = parents[low]
        high = above


def unite(const index_t[::1] src, const index_t[::1] dst, index_t[::1] parents):
    """Join the two ends of every edge."""
    cdef int64_t n = parents.shape[0], m = min(src.shape[0], dst.shape[0]), edge, steps = 0
    with nogil:
        for edge in range(m):
            if edge + EDGE_LOOKAHEAD < m:
                prefetch(&parents[0] + src[edge + EDGE_LOOKAHEAD])
                prefetch(&parents[0] + dst[edge + EDGE_LOOKAHEAD])
            join(&parents[0], node_at(&src[0], edge, n), node_at(&dst[0], edge, n))
            tick(&steps, 1)


def unite_rows(out, into, parents):
    """What `unite` does, from both CSRs and without reading most edges of a giant component.

    Afforest (Sutton, Ben-Nun and Barak, 2018): two edges a node are enough to form most of the
    giant, and then only the nodes outside it need their rows read, in both directions.
    """
    join_rows(out[0], out[1], parents, SAMPLED_EDGES, -1)
    flatten(parents)
    # By edges, since in a power-law graph half of the nodes may have none.
    targets = out[1][::1 + len(out[1]) // SAMPLED_TARGETS]
    roots, counts = np.unique_counts(parents.take(targets, mode="clip"))
    giant = roots[counts.argmax()] if 2 * counts.max() > counts.sum() else -1
    for indptr, indices, _ in (out, into) if giant >= 0 else (out,):
        join_rows(indptr, indices, parents, len(indices), giant)


def flatten(index_t[::1] parents):
    cdef int64_t node
    with nogil:
        for node in range(parents.shape[0]):
            parents[node] = parents[parents[node]]


def join_rows(
    const index_t[::1] indptr,
    const index_t[::1] indices,
    index_t[::1] parents,
    int64_t most,
    int64_t giant,
):
    """Join each node that is no child of `giant` to the first `most` nodes in its row."""
    cdef int64_t n = parents.shape[0], steps = 0, block, count, node, slot, stop, at
    cdef index_t nodes[NODES_PER_BLOCK]
    with nogil:
        check_indptr(indptr, n, indices.shape[0])
        for block in range((n + NODES_PER_BLOCK - 1) // NODES_PER_BLOCK):
            # Listing the nodes first takes no branch, and tells which rows to prefetch.
            count = 0
            for node in range(block * NODES_PER_BLOCK, min((block + 1) * NODES_PER_BLOCK, n)):
                nodes[count] = <index_t>node
                count += (parents[node] != giant) & (indptr[node] < indptr[node + 1])
            for at in range(count):
                if at + 2 * ROW_LOOKAHEAD < count:
                    prefetch(&indices[indptr[nodes[at + 2 * ROW_LOOKAHEAD]]])
                    slot = indptr[nodes[at + ROW_LOOKAHEAD]]
                    # The next listed row is not empty, so there is a second slot.
                    prefetch(&parents[0] + indices[slot])
                    prefetch(&parents[0] + indices[slot + 1])
                node = nodes[at]
                stop = min(indptr[node] + most, indptr[node + 1])
                for slot in range(indptr[node], stop):
                    join(&parents[0], node, node_at(&indices[0], slot, n))
                tick(&steps, stop - indptr[node])
            tick(&steps, NODES_PER_BLOCK)
