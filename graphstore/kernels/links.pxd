# Two graphs side by side, for the kernels that pair their nodes.
#
# `links` is (indptr, others, labels), made in memory by the caller. Row WAYS * v + way has the
# nodes that v is linked to in that way, each with a hash of the link's label and direction.

from libc.stdint cimport int64_t, uint64_t

cdef enum:
    # In this order: predecessors, successors, the nodes of v's scopes, and v's owner.
    WAYS = 4
    OWNER = 3

cdef struct Entry:
    uint64_t key
    int64_t rank
    int64_t node


cdef inline int by_key(const void* first, const void* second) noexcept nogil:
    cdef Entry a = (<const Entry*>first)[0], b = (<const Entry*>second)[0]
    if a.key != b.key:
        return -1 if a.key < b.key else 1
    if a.rank != b.rank:
        return -1 if a.rank < b.rank else 1
    return (a.node > b.node) - (a.node < b.node)


cdef inline uint64_t mix(uint64_t value) noexcept nogil:
    """One step of SplitMix64."""
    value += 0x9E3779B97F4A7C15ULL
    value = (value ^ (value >> 30)) * 0xBF58476D1CE4E5B9ULL
    value = (value ^ (value >> 27)) * 0x94D049BB133111EBULL
    return value ^ (value >> 31)
