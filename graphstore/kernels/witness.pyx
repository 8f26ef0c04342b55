"""One cycle, as evidence that a graph has some. An early find costs next to nothing."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint64_t

from graphstore.kernels.columns cimport (
    Column, Rows, Span, column_of, first_slot, item, put, rows_of
)
from graphstore.kernels.common cimport bad_span, damaged, index_t, outside, tick
from graphstore.kernels.nodeset cimport has_bit, set_bit
from graphstore.kernels.rows cimport guess_row, node_at


def first_cycle(csr, int64_t num_nodes, clear, int64_t budget):
    """The slots in the CSR of a cycle's edges, or None if about `budget` steps find none.

    Depth first, up to the first edge that leads back onto the path. O(V + E). The nodes in `clear`,
    if it is given, are known to lie on no cycle.
    """
    cdef Rows rows = rows_of(csr, num_nodes)
    cdef int64_t words = num_nodes // 64 + 1, room = min(num_nodes, max(budget, 0)) + 1, at, node
    marks, stack = np.zeros(2 * words, np.uint64), np.empty(2 * room, csr[0].dtype)
    cdef uint64_t* seen = <uint64_t*>column_of(marks).data
    cdef uint64_t* done = seen + words
    cdef char* path = column_of(stack).data
    cdef Column known = Column(NULL, 0, False) if clear is None else column_of(clear)
    cdef Span found
    with nogil:
        for at in range(known.size):
            node = item(known, at)
            if outside(node, num_nodes):
                damaged("a node does not exist")
            set_bit(done, node)
        if rows.indices.wide:
            search(rows, seen, done, <int64_t*>path, <int64_t*>path + room, budget, &found)
        else:
            search(rows, seen, done, <int32_t*>path, <int32_t*>path + room, budget, &found)
    return stack[room + found.start:room + found.stop] if found.stop else None


cdef int search(
    Rows rows,
    uint64_t* seen,
    uint64_t* done,
    index_t* path,
    index_t* taken,
    int64_t budget,
    Span* found,
) except -1 nogil:
    """`taken[d]` is the slot of the edge that leaves `path[d]`, and the cycle a span of those."""
    cdef const index_t* indptr = <const index_t*>rows.indptr.data
    cdef const index_t* indices = <const index_t*>rows.indices.data
    cdef int64_t n = rows.indptr.size - 1, depth = 0, steps = 0, root, node, target, at
    cdef double degree = <double>rows.indices.size / max(n, 1)
    found[0] = Span(0, 0)
    for root in range(n):
        if has_bit(done, root):
            continue
        node, at = root, indptr[root]
        set_bit(seen, root)
        while True:
            if budget <= 0:
                return 0
            budget -= 1
            tick(&steps, 1)
            if bad_span(at, indptr[node + 1], rows.indices.size):
                return damaged("a row lies outside the edges")
            if at == indptr[node + 1]:
                set_bit(done, node)
                if depth == 0:
                    break
                depth -= 1
                node, at = path[depth], taken[depth] + 1
                continue
            target = node_at(indices, at, n)
            if has_bit(done, target):
                at += 1
                continue
            path[depth], taken[depth] = <index_t>node, <index_t>at
            depth += 1
            if has_bit(seen, target):
                found[0] = Span(depth - 1, depth)
                while path[found.start] != target:
                    found.start -= 1
                return 0
            guess_row(indices, target, degree)
            set_bit(seen, target)
            node, at = target, indptr[target]
    return 0


def cycle_at(csr, int64_t num_nodes, slots):
    """The nodes and edges at slots from `first_cycle`, and whether the cycle may have a short cut.

    It has none to its last edge if the way there has no turning, or is too short to be cut.
    """
    cdef Rows rows = rows_of(csr, num_nodes)
    cdef Column taken = column_of(slots), edge_ids = column_of(csr[2])
    if edge_ids.size != rows.indices.size:
        damaged("the edge ids do not match the edges")
    cdef int64_t size = taken.size, turnings = 0, at, node, edge
    node_array, edge_array = np.empty(size, csr[0].dtype), np.empty(size, csr[0].dtype)
    cdef Column nodes = column_of(node_array), edges = column_of(edge_array)
    with nogil:
        for at in range(size):
            node = item(rows.indices, item(taken, at - 1 if at else size - 1))
            edge = item(edge_ids, item(taken, at))
            if outside(edge, edge_ids.size):
                damaged("an id is out of range")
            put(nodes, at, node)
            put(edges, at, edge)
            turnings += at < size - 1 and item(rows.indptr, node + 1) - item(rows.indptr, node) > 1
    if size != 3:
        return node_array, edge_array, size > 3 and turnings > 0
    node = item(nodes, 0)
    cdef Span row = Span(item(rows.indptr, node), item(rows.indptr, node + 1))
    return node_array, edge_array, first_slot(rows, row, item(nodes, 2)) >= 0
