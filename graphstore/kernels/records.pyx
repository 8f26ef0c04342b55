"""Edges found in rows, and their sort by id: a radix sort, lowest digit first. O(E)."""

import numpy as np

from cpython.mem cimport PyMem_RawFree
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from graphstore.kernels.columns cimport column_of
from graphstore.kernels.common cimport index_t, prefetch, tick
from graphstore.kernels.nodeset cimport IdList

cdef enum:
    # A few records get narrow digits, so that they have few counters to add up.
    NARROWEST_DIGIT = 6
    WIDEST_DIGIT = 11
    ITEMS_AHEAD = 16


cdef class Records:
    """A growing list of records, in the width of the graph's ids."""

    def __dealloc__(self):
        PyMem_RawFree(self.memory.items)

    def take_over(self, Records other not None):
        """Move the records of `other` to the end of these."""
        if other.wide != self.wide:
            raise TypeError("the index arrays differ in width")
        cdef int64_t itemsize = 8 if self.wide else 4
        if other.size:
            memcpy(
                make_room(self, other.size, itemsize),
                other.memory.items,
                other.size * FIELDS * itemsize,
            )
        self.size += other.size
        PyMem_RawFree(other.memory.items)
        other.memory, other.size = IdList(NULL, 0, 0), 0

    def in_id_order(self, int64_t num_edges):
        """Use up the records, and return their three fields, sorted by edge id."""
        cdef int64_t size = self.size
        cdef int widest = min(max(int(size).bit_length(), NARROWEST_DIGIT), WIDEST_DIGIT)
        cdef int bits = int(num_edges).bit_length()
        cdef int passes = (bits + widest - 1) // widest | 1  # odd, to end in `result`
        cdef int width = (bits + passes - 1) // passes
        result = np.empty((FIELDS, size), np.int64 if self.wide else np.int32)
        counters = np.zeros(passes << width, np.int64)
        cdef char* other = column_of(result).data
        cdef int64_t* cursors = <int64_t*>column_of(counters).data
        self.size = 0
        with nogil:
            if self.wide:
                sort(<int64_t*>self.memory.items, <int64_t*>other, size, passes, width, cursors)
            else:
                sort(<int32_t*>self.memory.items, <int32_t*>other, size, passes, width, cursors)
        return result[EDGE], result[OWNER], result[NEIGHBOR]


cdef int sort(
    index_t* records, index_t* other, int64_t size, int passes, int width, int64_t* cursors
) except -1 nogil:
    cdef int64_t mask = (1 << width) - 1, steps = 0, total, digit, at, to
    cdef int turn
    cdef const index_t* record
    for at in range(1, size):
        if records[FIELDS * at + EDGE] < records[FIELDS * (at - 1) + EDGE]:
            break
    else:
        for at in range(size):
            spread(records + FIELDS * at, other + at, size)
        return 0
    for at in range(size):
        cursors[records[FIELDS * at + EDGE] & mask] += 1
    for turn in range(passes):
        total = 0
        for digit in range(mask + 1):
            cursors[digit], total = total, total + cursors[digit]
        for at in range(size):
            record = records + FIELDS * at
            digit = record[EDGE] >> turn * width
            to = cursors[digit & mask]
            cursors[digit & mask] = to + 1
            if turn == passes - 1:
                spread(record, other + to, size)
            else:
                cursors[mask + 1 + (digit >> width & mask)] += 1  # for the next pass
                prefetch(other + FIELDS * to + ITEMS_AHEAD)
                memcpy(other + FIELDS * to, record, FIELDS * sizeof(index_t))
        records, other, cursors = other, records, cursors + mask + 1
        tick(&steps, size)
    return 0


cdef inline void spread(const index_t* record, index_t* to, int64_t size) noexcept nogil:
    """Write a record's fields to three rows of `size` items."""
    cdef int field
    for field in range(FIELDS):
        prefetch(to + field * size + ITEMS_AHEAD)
        to[field * size] = record[field]
