"""Checking that a CSR and the edge arrays describe one graph."""

from libc.stdint cimport int64_t

from graphstore.kernels.common cimport bad_span, index_t, outside, prefetch, tick

cdef enum:
    LOOK_AHEAD = 16


def layout_agrees(
    const index_t[::1] rows,
    const index_t[::1] columns,
    const index_t[::1] indptr,
    const index_t[::1] indices,
    const index_t[::1] edge_ids,
):
    """Whether the CSR is exactly the one that `build_csr(rows, columns)` gives.

    Each entry must be an edge with that row and column, and sort after the entry before it. So no
    edge is there twice, and as there are as many entries as edges, none is missing. O(V + E) time
    and no memory.
    """
    cdef bint agrees
    with nogil:
        agrees = compare(rows, columns, indptr, indices, edge_ids)
    return agrees


cdef int compare(
    const index_t[::1] rows,
    const index_t[::1] columns,
    const index_t[::1] indptr,
    const index_t[::1] indices,
    const index_t[::1] edge_ids,
) except -1 nogil:
    cdef int64_t num_nodes = indptr.shape[0] - 1, num_edges = rows.shape[0]
    cdef int64_t row, position, edge, last_column, last_edge, steps = 0
    if not num_edges == columns.shape[0] == indices.shape[0] == edge_ids.shape[0]:
        return False
    if num_nodes < 0 or indptr[0] != 0 or indptr[num_nodes] != num_edges:
        return False
    for row in range(num_nodes):
        if bad_span(indptr[row], indptr[row + 1], num_edges):
            return False
        last_column = last_edge = -1
        for position in range(indptr[row], indptr[row + 1]):
            if position + LOOK_AHEAD < num_edges:
                prefetch(&rows[0] + edge_ids[position + LOOK_AHEAD])
                prefetch(&columns[0] + edge_ids[position + LOOK_AHEAD])
            edge = edge_ids[position]
            if outside(edge, num_edges) or outside(indices[position], num_nodes):
                return False
            if rows[edge] != row or columns[edge] != indices[position]:
                return False
            if columns[edge] < last_column or (columns[edge] == last_column and edge <= last_edge):
                return False
            last_column, last_edge = indices[position], edge
        tick(&steps, 1 + indptr[row + 1] - indptr[row])
    return True
