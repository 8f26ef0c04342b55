# An edge found in a row is a record of three numbers: its id, and the places in a selection of
# the row's node and of the other end.

from libc.stdint cimport int64_t

from graphstore.kernels.common cimport index_t
from graphstore.kernels.nodeset cimport IdList, reserve

cdef enum:
    EDGE = 0
    OWNER = 1
    NEIGHBOR = 2
    FIELDS = 3


cdef class Records:
    cdef IdList memory
    cdef int64_t size
    cdef bint wide


cdef inline void* make_room(Records records, int64_t more, int64_t itemsize) except NULL nogil:
    """Return the place of the next record, with room for `more`, which is at least one."""
    reserve(&records.memory, ((records.size + more) * FIELDS * itemsize + 7) >> 3)
    return <char*>records.memory.items + records.size * FIELDS * itemsize


cdef inline void write(index_t* record, int64_t edge, int64_t owner, int64_t other) noexcept nogil:
    record[EDGE], record[OWNER], record[NEIGHBOR] = <index_t>edge, <index_t>owner, <index_t>other
