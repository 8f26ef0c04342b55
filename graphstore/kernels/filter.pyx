"""Keeping some of a graph's edges, in the order that they have, so that nothing is sorted again.

A mask is a bit for each item. With a count for each 32 it gives any item's rank, which is its new
place, and the two stay in the cache while a CSR asks for them at random. No loop branches on a
bit, since that would be mispredicted. Each is O(n).
"""

import numpy as np

from libc.stdint cimport int64_t, uint32_t

from graphstore.kernels.bits cimport count_bits
from graphstore.kernels.common cimport damaged, index_t, outside


def pack_bits(mask):
    """With a spare word, so that the place after the last item has a rank too."""
    bits = np.zeros(len(mask) // 32 + 1, "<u4")
    bits.view(np.uint8)[: (len(mask) + 7) // 8] = np.packbits(mask, bitorder="little")
    return bits


def counts_before(bits, dtype):
    """How many bits are set before each word, and at last in all."""
    counts = np.zeros(len(bits) + 1, dtype)
    np.cumsum(np.bitwise_count(bits), dtype=dtype, out=counts[1:])
    return counts


def gather_bits(const uint32_t[::1] bits, const index_t[::1] ids, uint32_t[::1] gathered):
    """Bit i of `gathered` becomes bit `ids[i]`."""
    cdef int64_t size = min(ids.shape[0], 32 * gathered.shape[0]), limit = 32 * bits.shape[0]
    cdef int64_t word, i, item
    cdef uint32_t found
    with nogil:
        for word in range((size + 31) // 32):
            found = 0
            for i in range(min(32, size - 32 * word)):
                item = ids[32 * word + i]
                if outside(item, limit):
                    damaged("an edge id is out of range")
                found |= ((bits[item >> 5] >> (item & 31)) & 1u) << i
            gathered[word] = found


def compress(const index_t[::1] values, const uint32_t[::1] bits, index_t[::1] kept):
    """Copy the values whose bit is set to `kept`, which has room for just those."""
    cdef int64_t size = min(values.shape[0], 32 * bits.shape[0]), at = 0, word, i
    cdef uint32_t left
    with nogil:
        for word in range((size + 31) // 32):
            left = bits[word]
            for i in range(32 * word, min(32 * word + 32, size)):
                if at == kept.shape[0]:
                    break
                kept[at] = values[i]
                at, left = at + (left & 1u), left >> 1


def to_ranks(index_t[::1] places, const uint32_t[::1] bits, const index_t[::1] counts):
    """Replace each place by the number of bits that are set before it."""
    cdef int64_t limit = 32 * min(bits.shape[0], counts.shape[0]), i, place
    with nogil:
        for i in range(places.shape[0]):
            place = places[i]
            if outside(place, limit):
                damaged("a row lies outside the edge array")
            places[i] = counts[place >> 5] + count_bits(bits[place >> 5] & ~(~0u << (place & 31)))
