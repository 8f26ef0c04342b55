# A list that tells in O(1) which of two items comes first, while items move about in it.
#
# It is a ring, and ranks rise round it modulo 2**64, so only their differences mean anything.
# Dietz and Sleator (1987), section 2: a move renumbers O(log n) items, amortised.

from libc.stdint cimport UINT64_MAX, int32_t, int64_t, uint64_t

cdef enum:
    FORWARD = 0
    BACKWARD = 1

cdef struct Place:
    uint64_t rank
    int32_t beside[2]  # the next item FORWARD and BACKWARD


cdef inline void line_up(Place* places, int64_t count) noexcept nogil:
    """Make a ring of items 0..count-1, evenly spaced."""
    cdef int64_t item
    for item in range(count):
        places[item].rank = <uint64_t>item * (UINT64_MAX // <uint64_t>count)
        places[item].beside[FORWARD] = <int32_t>((item + 1) % count)
        places[item].beside[BACKWARD] = <int32_t>((item + count - 1) % count)


cdef inline void take_out(Place* places, int32_t item) noexcept nogil:
    cdef int32_t after = places[item].beside[FORWARD], before = places[item].beside[BACKWARD]
    places[before].beside[FORWARD] = after
    places[after].beside[BACKWARD] = before


cdef inline void put_beside(Place* places, int32_t item, int32_t anchor, int way) noexcept nogil:
    """Link `item` in one step `way` from `anchor`. It has no rank until `renumber` gives one."""
    cdef int32_t beyond = places[anchor].beside[way]
    places[item].beside[way] = beyond
    places[item].beside[1 - way] = anchor
    places[anchor].beside[way] = item
    places[beyond].beside[1 - way] = item


cdef inline int64_t renumber(Place* places, int32_t anchor, int64_t count) noexcept nogil:
    """Rank the `count` items after `anchor`, and more if they are crowded. Return how many."""
    cdef uint64_t rank = places[anchor].rank, gaps = 0, width = 0
    cdef int32_t item = anchor
    while gaps <= <uint64_t>count or width <= gaps * gaps:
        item = places[item].beside[FORWARD]
        gaps += 1
        width = UINT64_MAX if item == anchor else places[item].rank - rank
    item = anchor
    for _ in range(gaps - 1):
        item = places[item].beside[FORWARD]
        rank += width // gaps
        places[item].rank = rank
    return <int64_t>gaps - 1
