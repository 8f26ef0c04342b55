# Counting the bits of a word, and finding its lowest and its highest.

from libc.stdint cimport int64_t, uint64_t

cdef extern from *:
    """
    /* On x86 the built-in is a slow call, unless the build is for newer processors only. */
    static inline int64_t gs_count_bits(uint64_t word) {
    #if defined(__x86_64__) && !defined(__POPCNT__)
        if (__builtin_expect(__builtin_cpu_supports("popcnt") != 0, 1)) {
            __asm__ volatile("popcnt %0, %0" : "+r"(word) : : "cc");
            return (int64_t) word;
        }
    #endif
        return __builtin_popcountll(word);
    }
    """
    int64_t count_bits "gs_count_bits"(uint64_t word) noexcept nogil
    # Neither of these takes a word of 0.
    int lowest_bit "__builtin_ctzll"(uint64_t word) noexcept nogil
    int leading_zeros "__builtin_clzll"(uint64_t word) noexcept nogil
