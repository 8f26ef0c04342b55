cimport cython
from libc.stdint cimport int64_t

from graphstore.kernels.columns cimport Column, Rows, Span
from graphstore.kernels.nodeset cimport IdList, NodeSet

cdef enum:
    # A scan in id order passes every node, so it is weighed only once this share has been found.
    NODES_PER_SCANNING_NODE = 32
    # Levels up to this wide are too cheap to be worth a call, or a decision, each.
    NARROW_LEVEL = 32


@cython.final
cdef class Search:
    cdef NodeSet seen
    cdef int64_t frontier      # seen.members from here on are the last level, not yet followed
    cdef IdList starts
    cdef IdList level_marks    # a bit per member up to the frontier: does a later level begin here?
    cdef int64_t unlisted      # nodes that a scan has followed: in `seen.bits`, but not members
    cdef const NodeSet* fence  # if not NULL, the rows of nodes outside it may be skipped
    cdef const NodeSet* goal   # if not NULL, a level may end at its first node that is in here
    cdef int64_t met           # that node, or -1
    cdef Rows ahead, behind
    cdef int64_t unread_ahead, unread_behind, steps
    cdef bint both_ways, can_pull, keep_levels
    cdef object dtype, borrowed

    cdef int64_t size(self) noexcept nogil
    cdef bint exhausted(self) noexcept nogil
    cdef int64_t advance(self, int64_t most) except -1 nogil
    cdef int scan_if_ordered(self, int64_t until) except -1 nogil
    cdef int push(self, Rows rows, Span level, int64_t* unread) except -1 nogil
    cdef bint meets(self, int64_t first) noexcept nogil
    cdef int64_t frontier_edges(self) except -1 nogil
    cdef bint pull_if_cheaper(self) except -1 nogil
    cdef int pull(self) except -1 nogil
    cdef void flip_bits(self, int64_t count) noexcept nogil
    cdef void list_bits(self, Column nodes) noexcept nogil
