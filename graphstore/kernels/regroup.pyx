"""The two steps of a stable sort of more edges than fit in memory, by one of their ends.

Edges are rows of three numbers. `deal` splits a batch among buckets of neighbouring nodes, and
`place` sorts one bucket. Both are counting sorts, O(E).
"""

import numpy as np

from libc.stdint cimport int32_t, int64_t

from graphstore.kernels.common cimport damaged, index_t, outside, prefetch, tick

cdef enum:
    FIELDS = 3
    AHEAD = 16


def count_ends(const index_t[::1] ends, index_t[::1] counts):
    """Add one to `counts[v]` for each `v` in `ends`."""
    cdef int64_t i, steps = 0
    with nogil:
        for i in range(ends.shape[0]):
            if i + AHEAD < ends.shape[0]:
                prefetch(&counts[0] + ends[i + AHEAD])
            if outside(ends[i], counts.shape[0]):
                damaged("an edge has an endpoint that is not a node")
            counts[ends[i]] += 1
            tick(&steps, 1)


def deal(
    int field,
    const int64_t[::1] firsts,
    const int32_t[::1] guesses,
    int shift,
    const index_t[:, ::1] edges,
    index_t[:, ::1] dealt,
):
    """Write the edges to `dealt` by bucket. Return where each bucket begins, and the last ends.

    Bucket b has the nodes firsts[b]..firsts[b + 1]. Node v lies in bucket `guesses[v >> shift]`,
    or in a later one.
    """
    cdef int64_t size = edges.shape[0], num_buckets = firsts.shape[0] - 1, i, node, bucket
    counts_array = np.zeros(num_buckets, np.int64)
    cdef int64_t[::1] counts = counts_array
    cdef int32_t[::1] buckets = np.empty(size, np.int32)
    with nogil:
        for i in range(size):
            node = edges[i, field]
            if outside(node, firsts[num_buckets]):
                damaged("an edge has an endpoint that is not a node")
            bucket = guesses[node >> shift]
            while node >= firsts[bucket + 1]:
                bucket += 1
            buckets[i] = bucket
            counts[bucket] += 1

    bounds = np.append(0, counts_array.cumsum())
    cdef int64_t[::1] cursors = bounds.copy()
    with nogil:
        for i in range(size):
            copy_edge(&edges[i, 0], &dealt[cursors[buckets[i]], 0])
            cursors[buckets[i]] += 1
    return bounds


def place(
    int field,
    int64_t first,
    index_t[::1] cursors,
    const index_t[:, ::1] edges,
    index_t[:, ::1] placed,
):
    """Sort a bucket's edges into `placed`. Those of node `first + k` begin at `cursors[k]`."""
    cdef int64_t size = edges.shape[0], i, row, position
    with nogil:
        for i in range(size):
            if i + AHEAD < size and not outside(edges[i + AHEAD, field] - first, cursors.shape[0]):
                prefetch(&placed[0, 0] + FIELDS * <int64_t>cursors[edges[i + AHEAD, field] - first])
            row = edges[i, field] - first
            if outside(row, cursors.shape[0]) or outside(cursors[row], size):
                damaged("a scratch file has changed")
            position = cursors[row]
            cursors[row] = position + 1
            copy_edge(&edges[i, 0], &placed[position, 0])


cdef inline void copy_edge(const index_t* source, index_t* target) noexcept nogil:
    target[0], target[1], target[2] = source[0], source[1], source[2]
