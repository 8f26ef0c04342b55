cimport cython
from libc.stdint cimport int64_t

from graphstore.kernels.columns cimport Rows


@cython.final
cdef class RowReader:
    cdef Rows rows
    cdef int64_t num_nodes
    cdef object indptr, indices, dtype
