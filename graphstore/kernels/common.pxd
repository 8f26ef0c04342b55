# What every kernel shares: the index types, range checks, prefetching and Ctrl-C.

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t, uint64_t

ctypedef fused index_t:
    int32_t
    int64_t

cdef extern from *:
    """
    #if defined(__GNUC__)
    /* Without the empty asm, GCC deletes calls to a function that only prefetches. */
    #define gs_prefetch(address) do { __builtin_prefetch(address); __asm__ volatile(""); } while (0)
    #else
    #define gs_prefetch(address) ((void) 0)
    #endif
    """
    # Never faults, so the address may come from an index that has not been checked yet.
    void prefetch "gs_prefetch"(const void* address) noexcept nogil
    bint unlikely(bint condition) noexcept nogil

cdef enum:
    # A few tens of milliseconds of work: often enough for Ctrl-C, rare enough to cost nothing.
    STEPS_BETWEEN_SIGNAL_CHECKS = 1 << 22


cdef inline bint outside(int64_t value, int64_t limit) noexcept nogil:
    """Whether `value` is not in 0..limit-1. As unsigned, a negative value is huge."""
    return unlikely(<uint64_t>value >= <uint64_t>limit)


cdef inline bint bad_span(int64_t start, int64_t stop, int64_t size) noexcept nogil:
    """Whether start..stop is not a slice of an array of `size` items."""
    return unlikely(<uint64_t>stop > <uint64_t>size or <uint64_t>start > <uint64_t>stop)


cdef inline int damaged(const char* what) except -1 nogil:
    """Raise CorruptError. The constant result shows the C compiler that the caller ends here."""
    raise_corrupt(what)
    return -1


cdef inline int raise_corrupt(const char* what) except -1 nogil:
    with gil:
        from graphstore.errors import CorruptError
        raise CorruptError(
            f"the graph's stored data is damaged: {what.decode()}\n"
            "Import or save the graph again, or restore the store from a backup."
        )


cdef inline int check_signals() except -1 nogil:
    with gil:
        return PyErr_CheckSignals()


cdef inline int tick(int64_t* steps, int64_t more) except -1 nogil:
    """Count work done in `steps`, and now and then let Ctrl-C through."""
    steps[0] += more
    if unlikely(steps[0] >= STEPS_BETWEEN_SIGNAL_CHECKS):
        steps[0] = 0
        return check_signals()
    return 0
