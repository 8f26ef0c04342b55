"""Reading from arrays and CSR rows by indices that may be damaged, at a range check an item."""

import numpy as np

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from graphstore.kernels.columns cimport ROW_LOOKAHEAD, Column, column_of, item, prefetch_item, put
from graphstore.kernels.common cimport bad_span, damaged, index_t, outside, tick

ctypedef fused bits_t:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


def take(values, ids):
    """`values[ids]`, but an id that is negative or too large is a CorruptError."""
    taken = np.empty(len(ids), values.dtype)
    bits = f"u{values.itemsize}"
    _take(np.ascontiguousarray(values).view(bits), np.ascontiguousarray(ids), taken.view(bits))
    return taken


def _take(const bits_t[::1] values, const index_t[::1] ids, bits_t[::1] taken):
    cdef int64_t i
    with nogil:
        for i in range(ids.shape[0]):
            if outside(ids[i], values.shape[0]):
                damaged("an id is out of range")
            taken[i] = values[ids[i]]


def add_up(double total, const double[::1] values, ids):
    """Add `values[ids]` to `total` one by one, in their order."""
    cdef Column column = column_of(ids)
    cdef int64_t i
    with nogil:
        for i in range(column.size):
            if outside(item(column, i), values.shape[0]):
                damaged("an id is out of range")
            total += values[item(column, i)]
    return total


def check_ids(const index_t[::1] ids, int64_t limit):
    """Raise CorruptError unless every id is in 0..limit-1."""
    cdef int64_t i
    with nogil:
        for i in range(ids.shape[0]):
            if outside(ids[i], limit):
                damaged("an id is out of range")


def row_spans(const index_t[::1] indptr, int64_t num_edges, const index_t[::1] rows):
    """Where each of `rows` starts in a CSR, and how many entries it has."""
    starts_array, sizes_array = np.empty((2, rows.shape[0]), f"i{sizeof(index_t)}")
    cdef index_t[::1] starts = starts_array, sizes = sizes_array
    cdef int64_t i, row
    with nogil:
        for i in range(rows.shape[0]):
            row = rows[i]
            if outside(row, indptr.shape[0] - 1) or bad_span(
                indptr[row], indptr[row + 1], num_edges
            ):
                damaged("a row lies outside the edge array")
            starts[i] = indptr[row]
            sizes[i] = indptr[row + 1] - indptr[row]
    return starts_array, sizes_array


cdef inline int64_t first_at_least(
    const index_t* indices, int64_t low, int64_t high, int64_t wanted
) noexcept nogil:
    cdef int64_t middle
    while low < high:
        middle = low + (high - low) // 2
        if indices[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low


def pair_spans(
    const index_t[::1] indptr,
    const index_t[::1] indices,
    const index_t[::1] rows,
    const index_t[::1] columns,
):
    """Where each (row, column) pair starts in a CSR with sorted rows, and how often it occurs.

    Two binary searches a pair, so a hub or a thick bundle of parallel edges costs its logarithm.
    """
    starts_array, sizes_array = row_spans(np.asarray(indptr), indices.shape[0], np.asarray(rows))
    cdef index_t[::1] starts = starts_array, sizes = sizes_array
    cdef int64_t i, first, stop, steps = 0
    with nogil:
        for i in range(min(rows.shape[0], columns.shape[0])):
            stop = starts[i] + sizes[i]
            first = first_at_least(&indices[0], starts[i], stop, columns[i])
            starts[i] = first
            sizes[i] = first_at_least(&indices[0], first, stop, columns[i] + 1) - first
            tick(&steps, 8)
    return starts_array, sizes_array


def edges_in_spans(adjacency, nodes, starts, sizes):
    """For each entry in these spans of a CSR: the node given for its span, its other end and id."""
    cdef Column indices = column_of(adjacency[1]), edge_ids = column_of(adjacency[2])
    cdef Column owners = column_of(nodes), firsts = column_of(starts), counts = column_of(sizes)
    cdef int64_t num_nodes = len(adjacency[0]) - 1, total = 0, steps = 0, i, slot, other, edge
    if edge_ids.size != indices.size:
        damaged("the edge ids do not match the edges")
    for i in range(counts.size):
        total += item(counts, i)
    dtype = starts.dtype
    found = np.empty(total, dtype), np.empty(total, dtype), np.empty(total, dtype)
    cdef Column own = column_of(found[0]), others = column_of(found[1]), ids = column_of(found[2])
    cdef int64_t at = 0
    with nogil:
        for i in range(counts.size):
            if i + ROW_LOOKAHEAD < counts.size:
                prefetch_item(indices, item(firsts, i + ROW_LOOKAHEAD))
                prefetch_item(edge_ids, item(firsts, i + ROW_LOOKAHEAD))
            for slot in range(item(firsts, i), item(firsts, i) + item(counts, i)):
                other, edge = item(indices, slot), item(edge_ids, slot)
                if outside(other, num_nodes) or outside(edge, edge_ids.size):
                    damaged("an id is out of range")
                put(own, at, item(owners, i))
                put(others, at, other)
                put(ids, at, edge)
                at += 1
            tick(&steps, 1 + item(counts, i))
    return found


def has_repeats(const index_t[::1] indptr, const index_t[::1] indices):
    """Whether any sorted row of a CSR lists a neighbour twice."""
    cdef int64_t row, position, steps = 0
    cdef bint found = False
    with nogil:
        for row in range(indptr.shape[0] - 1):
            if bad_span(indptr[row], indptr[row + 1], indices.shape[0]):
                damaged("a row lies outside the edge array")
            for position in range(indptr[row] + 1, indptr[row + 1]):
                found |= indices[position] == indices[position - 1]
            if found:
                break
            tick(&steps, 1 + indptr[row + 1] - indptr[row])
    return found
