# For kernels that walk a whole graph. They check `indptr` once, which also bounds their work:
# rows that overlapped could make a linear pass quadratic.

from libc.stdint cimport int64_t

from graphstore.kernels.common cimport damaged, index_t, outside, prefetch

cdef enum:
    # How far down a queue to fetch a row's offset, and then the row. A walk waits on memory.
    OFFSET_LOOKAHEAD = 16
    ROW_LOOKAHEAD = 8


cdef inline int check_indptr(
    const index_t[::1] indptr, int64_t num_nodes, int64_t num_edges
) except -1 nogil:
    """Raise CorruptError unless `indptr` cuts 0..num_edges into `num_nodes` rows."""
    cdef int64_t node
    cdef bint falls = False
    if indptr.shape[0] != num_nodes + 1 or indptr[0] != 0 or indptr[num_nodes] != num_edges:
        return damaged("the row offsets do not span the edges")
    for node in range(num_nodes):
        falls |= indptr[node] > indptr[node + 1]
    if falls:
        return damaged("the row offsets are out of order")
    return 0


cdef inline int64_t node_at(const index_t* ids, int64_t at, int64_t num_nodes) except -1 nogil:
    """`ids[at]`, checked to be a node."""
    cdef int64_t node = ids[at]
    if outside(node, num_nodes):
        damaged("an edge ends at a node that does not exist")
        return -1
    return node


cdef inline void prefetch_rows(
    const index_t* indptr,
    const index_t* indices,
    const index_t* queue,
    int64_t waiting,
    double degree,
) noexcept nogil:
    """Start loading the rows of nodes a little way down a queue that holds `waiting` of them."""
    if waiting > OFFSET_LOOKAHEAD:
        prefetch(indptr + queue[OFFSET_LOOKAHEAD])
        prefetch(indices + indptr[queue[ROW_LOOKAHEAD]])
        prefetch(indices + indptr[queue[ROW_LOOKAHEAD] + 1])
    else:
        guess_row(indices, queue[0], degree)


cdef inline double mean_degree(
    const index_t[::1] indptr, const index_t[::1] indices
) noexcept nogil:
    return <double>indices.shape[0] / max(indptr.shape[0] - 1, 1)


cdef inline void guess_row(const index_t* indices, int64_t node, double degree) noexcept nogil:
    """Start loading a row from where it would lie if every node had the mean `degree`.

    With no queue to look down, a step waits for a row's offset and then for the row. On chains,
    rings and meshes the guess is right, and the two waits overlap.
    """
    prefetch(indices + <int64_t>(node * degree))
