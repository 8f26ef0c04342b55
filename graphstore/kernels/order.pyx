"""Topological orders by Kahn's method or depth first. O(V + E)."""

import numpy as np

from libc.stdint cimport int64_t, uint8_t

from graphstore.kernels.common cimport damaged, index_t, prefetch, tick, unlikely
from graphstore.kernels.rows cimport check_indptr, guess_row, mean_degree, node_at, prefetch_rows
from graphstore.kernels.sort cimport sort_pairs

cdef enum:
    UNSEEN = 0
    ON_PATH = 1
    FINISHED = 2
    KEPT = 3  # for a moment, in `_drop_stale`

    EDGES_PER_BLOCK = 1024


def all_rise(const index_t[::1] src, const index_t[::1] dst, index_t n):
    """Whether every edge leads from a node to a higher one, so that the ids are an order.

    An exception is likeliest among the edges added last, so those come first. A block has no
    branch, which lets the compiler test several edges at once.
    """
    cdef int64_t stop = min(src.shape[0], dst.shape[0]), steps = 0, edge
    cdef int rising = True
    with nogil:
        while rising and stop > 0:
            for edge in range(max(stop - EDGES_PER_BLOCK, 0), stop):
                rising &= (0 <= src[edge]) & (src[edge] < dst[edge]) & (dst[edge] < n)
            stop -= EDGES_PER_BLOCK
            tick(&steps, EDGES_PER_BLOCK)
    return bool(rising)


def count_targets(const index_t[::1] indices, index_t[::1] counts):
    """Add each node's in-degree to `counts`. Unlike `np.bincount`, this copies no edges."""
    cdef int64_t at, steps = 0
    with nogil:
        for at in range(indices.shape[0]):
            counts[node_at(&indices[0], at, counts.shape[0])] += 1
            tick(&steps, 1)


def kahn(
    const index_t[::1] indptr,
    const index_t[::1] indices,
    index_t[::1] pending,
    index_t[::1] order,
    index_t[::1] levels=None,
):
    """Write the nodes to `order`, generation by generation, and return how many were written.

    It stops short of all n at a cycle. Kahn (1962), O(V + E). `pending` comes in as the
    in-degrees and is counted down. `order` is also the queue and needs n + 1 slots, because
    every target is written to its end and stays only if it is ready: a branch there would be
    mispredicted all the time. `levels`, if given, gets each node's generation.
    """
    cdef int64_t n = pending.shape[0], head = 0, tail = 0, level = 0, level_end, steps = 0
    cdef int64_t node, target, at
    cdef double degree = mean_degree(indptr, indices)
    cdef bint wants_levels = levels is not None
    with nogil:
        check_indptr(indptr, n, indices.shape[0])
        for node in range(n):
            order[tail] = <index_t>node
            tail += pending[node] == 0
        level_end = tail
        while head < tail:
            prefetch_rows(&indptr[0], &indices[0], &order[head], tail - head, degree)
            node = order[head]
            if wants_levels:
                if head == level_end:
                    level += 1
                    level_end = tail
                levels[node] = <index_t>level
            head += 1
            for at in range(indptr[node], indptr[node + 1]):
                target = node_at(&indices[0], at, n)
                pending[target] -= 1
                order[tail] = <index_t>target
                tail += pending[target] == 0
            tick(&steps, 1 + indptr[node + 1] - indptr[node])
    return tail


def delay(
    const index_t[::1] indptr,
    const index_t[::1] indices,
    const index_t[::1] order,
    index_t[::1] levels,
):
    """Raise the level of each node that has successors to just below the lowest of theirs.

    This brings a constant next to its first user. `order` is topological.
    """
    cdef int64_t n = levels.shape[0], steps = 0, position, node, lowest, at
    with nogil:
        check_indptr(indptr, n, indices.shape[0])
        for position in range(order.shape[0] - 1, -1, -1):
            node, lowest = node_at(&order[0], position, n), n
            for at in range(indptr[node], indptr[node + 1]):
                lowest = min(lowest, levels[node_at(&indices[0], at, n)])
            if levels[node] < lowest < n:
                levels[node] = <index_t>(lowest - 1)
            tick(&steps, 1 + indptr[node + 1] - indptr[node])


def component_levels(
    const index_t[::1] indptr,
    const index_t[::1] indices,
    const index_t[::1] labels,
    const index_t[::1] bounds,
    const index_t[::1] members,
    index_t[::1] levels,
):
    """Write the generation of each strong component to `levels`, which comes in as zeros.

    Kahn's method on the condensation, without building it: O(V + E) time and O(V) space.
    Component c is `members[bounds[c]:bounds[c + 1]]`.
    """
    cdef int64_t n = labels.shape[0], count = levels.shape[0], head = 0, tail = 0, steps = 0
    cdef int64_t component, other, member, node, at
    cdef index_t[::1] pending = np.zeros_like(levels)
    cdef index_t[::1] queue = np.empty_like(levels)
    with nogil:
        check_indptr(indptr, n, indices.shape[0])
        for node in range(n):
            for at in range(indptr[node], indptr[node + 1]):
                other = labels[node_at(&indices[0], at, n)]
                pending[other] += other != labels[node]
            tick(&steps, 1 + indptr[node + 1] - indptr[node])
        for component in range(count):
            if pending[component] == 0:
                queue[tail] = <index_t>component
                tail += 1
        while head < tail:
            component = queue[head]
            head += 1
            for member in range(bounds[component], bounds[component + 1]):
                node = members[member]
                for at in range(indptr[node], indptr[node + 1]):
                    other = labels[node_at(&indices[0], at, n)]
                    if other == component:
                        continue
                    pending[other] -= 1
                    if pending[other] == 0:
                        levels[other] = levels[component] + 1
                        queue[tail] = <index_t>other
                        tail += 1
                tick(&steps, 1 + indptr[node + 1] - indptr[node])
        if tail < count:
            damaged("the out-edges and the in-edges disagree")


def postorder(
    const index_t[::1] indptr,
    const index_t[::1] indices,
    const index_t[::1] edge_ids,
    index_t[::1] order,
    bint skip_cycles=False,
):
    """Write each node to `order` after all the nodes in its row.

    An edge that closes a cycle is passed over if `skip_cycles`; else return False at once.
    Depth first, roots by id and each row by edge id. Rows are stored by neighbour, so a row's
    unseen nodes are pushed together and sorted there, the last edge lowest. Under them lies
    ~node, which finishes the node when it comes back to the top. O(V) space.
    """
    cdef int64_t n = order.shape[0], m = indices.shape[0], written = 0, top = 0, steps = 0
    cdef int64_t root, node, other, previous, at, count
    cdef double degree = mean_degree(indptr, indices)
    cdef uint8_t[::1] state = np.zeros(n, np.uint8)
    dtype = np.asarray(order).dtype
    cdef index_t[::1] stack = np.empty(3 * n + 1, dtype)
    cdef index_t[::1] keys = np.empty(n, dtype), spare = np.empty(2 * n, dtype)
    with nogil:
        check_indptr(indptr, n, min(m, edge_ids.shape[0]))
        for root in range(n):
            stack[0], top = <index_t>root, 1
            while top:
                top -= 1
                node = stack[top]
                if node < 0:
                    state[~node] = FINISHED
                    order[written] = <index_t>~node
                    written += 1
                    continue
                if state[node] == FINISHED:
                    continue
                state[node], stack[top] = ON_PATH, <index_t>~node
                top += 1
                if unlikely(top > 2 * n):
                    top = _drop_stale(&stack[0], top, &state[0])
                count, previous = 0, -1
                for at in range(indptr[node + 1] - 1, indptr[node] - 1, -1):
                    other = node_at(&indices[0], at, n)
                    if state[other] == UNSEEN:
                        guess_row(&indices[0], other, degree)
                        guess_row(&edge_ids[0], other, degree)
                        prefetch(&indices[indptr[other]])
                        prefetch(&edge_ids[indptr[other]])
                        count += other != previous  # of parallel edges, the first one counts
                        if unlikely(count > n):
                            damaged("a row is out of order")
                        stack[top + count - 1] = previous = <index_t>other
                        keys[count - 1] = <index_t>(m - 1 - edge_ids[at])
                    elif state[other] == ON_PATH and not skip_cycles:
                        with gil:
                            return False
                sort_pairs(&keys[0], &stack[top], count, m, &spare[0])
                top += count
                tick(&steps, 1 + indptr[node + 1] - indptr[node])
    return True


cdef int64_t _drop_stale(index_t* stack, int64_t top, uint8_t* state) noexcept nogil:
    """Leave each node on the stack once at most, and return the new top.

    A node waits there for every row that has pushed it, but only its highest entry will count.
    """
    cdef int64_t bottom = top, at
    for at in range(top - 1, -1, -1):
        if stack[at] >= 0:
            if state[stack[at]] != UNSEEN:
                continue
            state[stack[at]] = KEPT
        bottom -= 1
        stack[bottom] = stack[at]
    for at in range(top - bottom):
        stack[at] = stack[bottom + at]
        if stack[at] >= 0:
            state[stack[at]] = UNSEEN
    return top - bottom
