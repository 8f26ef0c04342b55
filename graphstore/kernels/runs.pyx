"""The fewest groups of supported nodes that can all be fused at once without making a cycle.

A node's run is the most stretches of supported nodes on any path that ends at it. Supported nodes
of one run are a group: a path that leaves it comes back only to a higher run. No grouping has
fewer, since the stretches of one path cannot share a group. O(V + E) time and O(V) space.
"""

import numpy as np

from libc.stdint cimport int64_t, uint8_t

from graphstore.kernels.columns cimport Column, Rows, Span, column_of, find_row, item, put, rows_of
from graphstore.kernels.common cimport damaged, outside, tick

from graphstore.kernels.gather import check_ids


cpdef enum Role:
    SUPPORTED = 1
    # It depends on more than constants. Only the first such nodes need be marked.
    VARYING = 2
    # It lies in another scope, and only passes on VARYING.
    ELSEWHERE = 4


def number_runs(adjacency, order, uint8_t[::1] roles):
    """Each node's run, from 1 for the supported ones. `order` is topological and has every node.

    A node that is not VARYING takes the latest run that its users allow, which keeps a weight
    with its operator.
    """
    cdef int64_t n = roles.shape[0], steps = 0, position, node, user, slot, run, latest
    if len(order) != n:
        raise ValueError("the order does not have every node")
    check_ids(order, n)
    result = np.zeros(n, order.dtype)
    cdef Rows rows = rows_of(adjacency, n)
    cdef Column runs = column_of(result), queue = column_of(order)
    cdef int64_t unread = 2 * rows.indices.size
    cdef Span row
    with nogil:
        for position in range(n):
            node = item(queue, position)
            run = max(item(runs, node), roles[node] & SUPPORTED)
            put(runs, node, run)
            find_row(rows, node, &row, &unread)
            for slot in range(row.start, row.stop):
                user = user_at(rows, slot, n)
                roles[user] |= roles[node] & VARYING
                if not (roles[node] | roles[user]) & ELSEWHERE:
                    put(runs, user, max(item(runs, user), run + rise(roles[node], roles[user])))
            tick(&steps, 1 + row.stop - row.start)

        for position in range(n - 1, -1, -1):
            node, latest = item(queue, position), n + 1
            if roles[node] & (VARYING | ELSEWHERE):
                continue
            find_row(rows, node, &row, &unread)
            for slot in range(row.start, row.stop):
                user = user_at(rows, slot, n)
                if not roles[user] & ELSEWHERE:
                    latest = min(latest, item(runs, user) - rise(roles[node], roles[user]))
            if item(runs, node) < latest <= n:
                put(runs, node, latest)
            tick(&steps, 1 + row.stop - row.start)
    return result


cdef inline int64_t rise(uint8_t source, uint8_t target) noexcept nogil:
    """1 if an edge between nodes of these roles begins a supported stretch."""
    return target & ~source & SUPPORTED


cdef inline int64_t user_at(Rows rows, int64_t slot, int64_t n) except -1 nogil:
    cdef int64_t user = item(rows.indices, slot)
    if outside(user, n):
        return damaged("an edge ends at a node that does not exist")
    return user
