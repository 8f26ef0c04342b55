cimport cython
from libc.stdint cimport int64_t

from graphstore.kernels.columns cimport Rows, Span


@cython.final
cdef class RowReader:
    cdef Rows rows
    cdef int64_t num_nodes
    cdef object indptr, indices  # `rows` borrows their memory
    cdef object dtype

    cdef inline int find(self, int64_t node, Span* row) except -1 nogil
