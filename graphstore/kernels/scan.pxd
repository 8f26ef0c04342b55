# Reach in a graph whose ids follow its edges, as those of a model, a tree or a mesh often do.
#
# One scan of the nodes in that order meets each after all that lead to it. It reads the rows as
# they lie, and no step waits for the one before, as each step along a queue does.

from libc.stdint cimport int64_t, uint64_t

from graphstore.kernels.common cimport bad_span, damaged, index_t, outside, tick, unlikely
from graphstore.kernels.columns cimport Rows, Span, find_row, item
from graphstore.kernels.nodeset cimport IdList, NodeSet, append, has_bit, set_bit

cdef struct Scan:
    uint64_t* bits
    IdList* strays  # nodes that were found after the scan had passed them
    int64_t num_nodes
    int step

cdef enum:
    SAMPLED_ROWS = 64
    # An edge against the order only costs what it would have anyway, so a few do no harm.
    EDGES_PER_STRAY = 16


cdef inline int id_direction(Rows rows, const int64_t* nodes, int64_t count) except -2 nogil:
    """1 if nearly all edges of a sample of `nodes` go to higher ids, -1 if to lower, else 0."""
    cdef int64_t at = 0, rising = 0, falling = 0, unread = rows.indices.size
    cdef Span row
    while at < count:
        find_row(rows, nodes[at], &row, &unread)
        if row.start < row.stop:
            # A row is sorted, so its ends speak for it.
            rising += item(rows.indices, row.stop - 1) > nodes[at]
            falling += item(rows.indices, row.start) < nodes[at]
        at += 1 + count // SAMPLED_ROWS
    return (rising > EDGES_PER_STRAY * falling) - (falling > EDGES_PER_STRAY * rising)


cdef inline int64_t scan_by_id(
    NodeSet* seen,
    const index_t* indptr,
    const index_t* indices,
    int64_t num_edges,
    int step,
    int64_t until,
) except -1 nogil:
    """Follow the edges of every seen node, in order of id (`step` 1) or against it (-1).

    `seen` has its bitmap. Return how many nodes were followed; only the strays stay its members.
    If the node `until` is not -1, the scan is abandoned once that has been seen.
    """
    cdef Scan scan = Scan(seen.bits, &seen.members, seen.num_nodes, step)
    cdef int64_t last_word = scan.num_nodes >> 6, word = 0 if step > 0 else last_word
    cdef int64_t unread = num_edges, followed = 0, steps = 0, first, count, node, size
    seen.members.size = 0
    while 0 <= word <= last_word and not (until >= 0 and has_bit(scan.bits, until)):
        if scan.bits[word]:
            first, count = 64 * word, min(64, scan.num_nodes - 64 * word)
            size = checked_size(indptr + first, count, num_edges)
            unread -= size
            if unread < 0:
                return damaged("rows overlap")
            if not ~scan.bits[word]:
                follow(scan, indptr, indices, first, 64)
                followed += 64
            else:
                node = first if step > 0 else first + count - 1
                for _ in range(count):
                    if scan.bits[word] >> (node & 63) & 1:
                        follow(scan, indptr, indices, node, 1)
                        followed += 1
                    node += step
            tick(&steps, 64 + size)
        word += step
    return followed


cdef inline int64_t checked_size(
    const index_t* indptr, int64_t count, int64_t num_edges
) except -1 nogil:
    """The number of edges in `count` rows. Checking them together takes no branch for each."""
    cdef int64_t at
    cdef bint falls = False
    for at in range(count):
        falls |= indptr[at] > indptr[at + 1]
    if falls or bad_span(indptr[0], indptr[count], num_edges):
        return damaged("a row lies outside the edges")
    return indptr[count] - indptr[0]


cdef inline int follow(
    Scan scan, const index_t* indptr, const index_t* indices, int64_t node, int64_t count
) except -1 nogil:
    """Follow the edges of `count` seen nodes from `node` up, whose rows are read as one."""
    cdef int64_t at, neighbor
    for at in range(indptr[node], indptr[node + count]):
        neighbor = indices[at]
        if outside(neighbor, scan.num_nodes):
            return damaged("an edge names a node that does not exist")
        if unlikely(((neighbor - node) ^ scan.step) < 0) and not has_bit(scan.bits, neighbor):
            append(scan.strays, neighbor)
        set_bit(scan.bits, neighbor)
    return 0
