"""Topological orders, and the edge that shows there is none."""

import numpy as np

from libc.stdint cimport int64_t, uint8_t
from libc.stdlib cimport qsort

from graphstore.kernels.common cimport damaged, index_t, prefetch, tick, unlikely
from graphstore.kernels.rows cimport check_indptr, node_at, prefetch_rows

cdef enum:
    UNSEEN = 0
    ON_PATH = 1
    FINISHED = 2

    LONGEST_INSERTION_SORT = 32

cdef struct Visit:
    int64_t edge
    int64_t node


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
    cdef bint wants_levels = levels is not None
    with nogil:
        check_indptr(indptr, n, indices.shape[0])
        for node in range(n):
            order[tail] = <index_t>node
            tail += pending[node] == 0
        level_end = tail
        while head < tail:
            prefetch_rows(&indptr[0], &indices[0], &order[head], tail - head)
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
    unfinished nodes are pushed together and sorted there. Under them lies ~node, which
    finishes the node when it comes back to the top.
    """
    cdef int64_t n = order.shape[0], written = 0, top = 0, steps = 0
    cdef int64_t root, node, other, at, needed, first
    cdef uint8_t[::1] state = np.zeros(n, np.uint8)
    cdef int64_t[:, ::1] room = np.empty((1024, 2), np.int64)
    cdef Visit* stack = <Visit*>&room[0, 0]
    with nogil:
        check_indptr(indptr, n, min(indices.shape[0], edge_ids.shape[0]))
        for root in range(n):
            stack[0].node = root
            top = 1
            while top:
                top -= 1
                node = stack[top].node
                if node < 0:
                    state[~node] = FINISHED
                    order[written] = <index_t>~node
                    written += 1
                    continue
                if state[node] == FINISHED:
                    continue
                needed = top + 1 + indptr[node + 1] - indptr[node]
                if unlikely(needed > room.shape[0]):
                    with gil:
                        room = np.resize(room, (2 * needed, 2))
                    stack = <Visit*>&room[0, 0]
                state[node] = ON_PATH
                stack[top].node = ~node
                top = first = top + 1
                for at in range(indptr[node], indptr[node + 1]):
                    other = node_at(&indices[0], at, n)
                    if state[other] == UNSEEN:
                        prefetch(&indices[indptr[other]])
                        prefetch(&edge_ids[indptr[other]])
                        stack[top] = Visit(edge_ids[at], other)
                        top += 1
                    elif state[other] == ON_PATH and not skip_cycles:
                        with gil:
                            return False
                _sort_last_edge_first(stack + first, top - first)
                tick(&steps, 1 + indptr[node + 1] - indptr[node])
    return True


cdef int _later_edge(const void* left, const void* right) noexcept nogil:
    cdef int64_t a = (<const Visit*>left).edge, b = (<const Visit*>right).edge
    return (a < b) - (a > b)


cdef inline void _sort_last_edge_first(Visit* visits, int64_t count) noexcept nogil:
    cdef int64_t done, at
    cdef Visit visit
    if count > LONGEST_INSERTION_SORT:
        qsort(visits, count, sizeof(Visit), _later_edge)
        return
    for done in range(1, count):
        visit, at = visits[done], done
        while at and visits[at - 1].edge < visit.edge:
            visits[at] = visits[at - 1]
            at -= 1
        visits[at] = visit


def back_edge(const index_t[::1] indptr, const index_t[::1] indices, int64_t n):
    """Return (source, position in `indices`) of an edge on a cycle, or None if there is none.

    Depth first, up to the first edge that leads back onto the path. `resume[d]` is where the
    row of `path[d]` goes on.
    """
    cdef int64_t depth = 0, steps = 0, root, node, target, at
    cdef uint8_t[::1] state = np.zeros(n, np.uint8)
    cdef index_t[::1] path = np.empty_like(indptr), resume = np.empty_like(indptr)
    with nogil:
        check_indptr(indptr, n, indices.shape[0])
        for root in range(n):
            if state[root] != UNSEEN:
                continue
            node, at = root, indptr[root]
            state[node] = ON_PATH
            while True:
                if at < indptr[node + 1]:
                    target = node_at(&indices[0], at, n)
                    if state[target] == ON_PATH:
                        with gil:
                            return node, at
                    at += 1
                    if state[target] == UNSEEN:
                        path[depth], resume[depth] = <index_t>node, <index_t>at
                        depth += 1
                        node, at = target, indptr[target]
                        state[node] = ON_PATH
                    continue
                state[node] = FINISHED
                tick(&steps, 1 + indptr[node + 1] - indptr[node])
                if depth == 0:
                    break
                depth -= 1
                node, at = path[depth], resume[depth]
    return None
