# Index arrays as structs, for kernels that keep them between calls: a fused type cannot be a
# field. The width is the same at every read, so the compiler lifts its test out of the loops.
# Rows are checked as they are read, because these kernels may touch only a few of them.

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int32_t, int64_t

from graphstore.kernels.common cimport bad_span, damaged, prefetch

cdef struct Column:
    char* data
    int64_t size
    bint wide

cdef struct Rows:
    Column indptr
    Column indices

cdef struct Span:
    int64_t start
    int64_t stop

cdef enum:
    # How many nodes early to ask for a row. Its offset must have arrived by then.
    ROW_LOOKAHEAD = 12
    OFFSET_LOOKAHEAD = 2 * ROW_LOOKAHEAD


cdef inline Column column_of(array) except *:
    """Borrow a contiguous int32 or int64 array, which the caller keeps alive."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef Column column = Column(<char*>view.buf, view.len // view.itemsize, view.itemsize == 8)
    cdef bint usable = view.itemsize == 4 or view.itemsize == 8
    PyBuffer_Release(&view)
    if not usable:
        raise TypeError("an index array is int32 or int64")
    return column


cdef inline Rows rows_of(adjacency, int64_t num_nodes) except *:
    cdef Rows rows
    rows.indptr = column_of(adjacency[0])
    rows.indices = column_of(adjacency[1])
    if rows.indptr.size != num_nodes + 1 or rows.indptr.wide != rows.indices.wide:
        damaged("the rows do not match the nodes")
    return rows


cdef inline int64_t item(Column column, int64_t at) noexcept nogil:
    return (<int64_t*>column.data)[at] if column.wide else (<int32_t*>column.data)[at]


cdef inline void put(Column column, int64_t at, int64_t value) noexcept nogil:
    if column.wide:
        (<int64_t*>column.data)[at] = value
    else:
        (<int32_t*>column.data)[at] = <int32_t>value


cdef inline void prefetch_item(Column column, int64_t at) noexcept nogil:
    prefetch(column.data + at * (8 if column.wide else 4))


cdef inline int find_row(Rows rows, int64_t node, Span* row, int64_t* unread) except -1 nogil:
    """Set `row` to a valid node's part of `indices`, and take its length from `unread`.

    A pass reads no row twice, so `unread` starts at the number of edges and can only run out
    if rows overlap. Without that check, damage could make a pass take O(V * E).
    """
    row.start = item(rows.indptr, node)
    row.stop = item(rows.indptr, node + 1)
    if bad_span(row.start, row.stop, rows.indices.size):
        return damaged("a row lies outside the edges")
    unread[0] -= row.stop - row.start
    if unread[0] < 0:
        return damaged("rows overlap")
    return 0


cdef inline int next_row(
    Rows rows, const int64_t* queue, int64_t waiting, Span* row, int64_t* unread
) except -1 nogil:
    """`find_row` for the first of `waiting` valid nodes, while loading the rows of later ones."""
    cdef int64_t soon
    if waiting > OFFSET_LOOKAHEAD:
        prefetch_item(rows.indptr, queue[OFFSET_LOOKAHEAD])
        soon = queue[ROW_LOOKAHEAD]
        prefetch_item(rows.indices, item(rows.indptr, soon))
        prefetch_item(rows.indices, item(rows.indptr, soon + 1) - 1)
    return find_row(rows, queue[0], row, unread)


cdef inline int64_t first_slot(Rows rows, Span row, int64_t neighbor) noexcept nogil:
    """Where `neighbor` first stands in a sorted row, or -1. That is its lowest edge id."""
    cdef int64_t low = row.start, high = row.stop, middle
    while low < high:
        middle = low + (high - low) // 2
        if item(rows.indices, middle) < neighbor:
            low = middle + 1
        else:
            high = middle
    return low if low < row.stop and item(rows.indices, low) == neighbor else -1
