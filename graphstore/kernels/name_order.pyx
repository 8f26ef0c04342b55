"""The topological order that always takes the ready node with the smallest name.

The names are ranked once, by a radix sort from their first bytes: UTF-8 sorts as its code points
do. Kahn's method (1962) then keeps the ready ranks in a tree of bits, 64 to a word. The time is
linear in V, E and the bytes that tell the names apart, and the space O(V).
"""

import numpy as np

from libc.stdint cimport UINT64_MAX, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from graphstore.kernels.bits cimport leading_zeros, lowest_bit
from graphstore.kernels.columns cimport Column, Rows, Span, column_of, find_row, item, put, rows_of
from graphstore.kernels.common cimport damaged, outside, tick
from graphstore.kernels.labels cimport Label, Labels, read_label, view_labels
from graphstore.kernels.meter cimport Meter, meter_for, record

from graphstore.kernels.gather import check_ids

cdef enum:
    # A key is 7 bytes of a name, then how many it has left, up to 8: a prefix sorts first.
    KEY_BYTES = 7
    LONGEST_INSERTION_SORT = 64
    WIDEST_DIGIT = 15
    LONGEST_INTEGER = 20
    MOST_LEVELS = 11  # 64 ** 11 > 2 ** 63

cdef struct Keyed:
    uint64_t key
    int64_t node

cdef struct Run:
    int64_t start
    int64_t stop
    int64_t offset  # the names agree up to here, where their keys begin

cdef struct RankSet:
    uint64_t* levels[MOST_LEVELS]  # a bit for each rank; above it, one for each word that has any
    int height
    int64_t first_word  # no rank lies in an earlier one


def sort_names(names, order):
    """Write the nodes to `order` by name. `names` is text, or int64 that sorts as its digits do.

    `runs` is a stack of the stretches of `keyed` that are not sorted yet. They do not overlap, and
    each has at least two nodes.
    """
    cdef Labels labels = view_labels(names)
    cdef Column result = column_of(order)
    cdef int64_t n = result.size, waiting = n > 1, steps = 0, at
    scratch = np.empty((2, n, 2), np.int64), np.empty((n // 2 + 1, 3), np.int64)
    cdef Keyed* keyed = <Keyed*>column_of(scratch[0]).data
    cdef Run* runs = <Run*>column_of(scratch[1]).data
    cdef Run run
    counters = np.empty(min(4 * n, 1 << WIDEST_DIGIT), np.int64)
    cdef int64_t* cursors = <int64_t*>column_of(counters).data
    cdef uint64_t differing
    with nogil:
        for at in range(n):
            keyed[at].node = at
            read_key(&labels, &keyed[at], 0)
            tick(&steps, 1)
        runs[0] = Run(0, n, 0)
        while waiting:
            waiting -= 1
            run, differing = runs[waiting], 0
            for at in range(run.start, run.stop):
                differing |= keyed[at].key ^ keyed[run.start].key
            if differing and run.stop - run.start > LONGEST_INSERTION_SORT:
                waiting += distribute(keyed, keyed + n, cursors, run, differing, runs + waiting)
            elif differing:
                waiting += insertion_sort(keyed, run, runs + waiting)
            elif keyed[run.start].key & 0xFF > KEY_BYTES:
                for at in range(run.start, run.stop):
                    read_key(&labels, &keyed[at], run.offset + KEY_BYTES)
                runs[waiting].offset += KEY_BYTES
                waiting += 1
            tick(&steps, run.stop - run.start)
        for at in range(n):
            put(result, at, keyed[at].node)


cdef inline int read_key(const Labels* labels, Keyed* keyed, int64_t offset) except -1 nogil:
    cdef uint8_t digits[LONGEST_INTEGER]
    cdef uint64_t key = 0
    cdef Label label
    cdef int64_t left, at
    read_label(labels, keyed.node, &label)
    if labels.offset_size == 0:
        label = spell(label, digits + LONGEST_INTEGER)
    left = min(max(label.size - offset, 0), KEY_BYTES + 1)
    if labels.offset_size and label.data + offset + 8 <= labels.data + labels.data_size:
        # Reading past the name and masking spares a loop whose end would be mispredicted.
        key = first_bytes_highest(label.data + offset) & ~(UINT64_MAX >> 8 * min(left, KEY_BYTES))
    else:
        for at in range(min(left, KEY_BYTES)):
            key |= <uint64_t>label.data[offset + at] << (56 - 8 * at)
    keyed.key = key | left
    return 0


cdef inline uint64_t first_bytes_highest(const uint8_t* data) noexcept nogil:
    cdef uint64_t word = 0
    cdef int at
    for at in range(8):
        word |= <uint64_t>data[at] << (56 - 8 * at)
    return word


cdef inline Label spell(Label integer, uint8_t* end) noexcept nogil:
    """An int64's text, written so that it stops at `end`."""
    cdef int64_t value
    memcpy(&value, integer.data, sizeof(value))
    cdef uint64_t rest = 0 - <uint64_t>value if value < 0 else <uint64_t>value
    cdef uint8_t* first = end
    while rest or first == end:
        first -= 1
        first[0], rest = c"0" + rest % 10, rest // 10
    if value < 0:
        first -= 1
        first[0] = c"-"
    return Label(first, end - first)


cdef int64_t distribute(
    Keyed* keyed, Keyed* spare, int64_t* cursors, Run run, uint64_t differing, Run* ties
) noexcept nogil:
    """Sort by the first bits in which keys differ. List what is still tied, and count it.

    A long run gets a digit of two letters, and a short one few cursors to go through.
    """
    cdef int bits = min(65 - leading_zeros(run.stop - run.start), WIDEST_DIGIT)
    cdef int shift = max(64 - leading_zeros(differing) - bits, 0)
    cdef int64_t mask = (1 << bits) - 1, start = run.start, count = 0, at, digit, size
    memset(cursors, 0, (mask + 1) * sizeof(int64_t))
    memcpy(spare + run.start, keyed + run.start, (run.stop - run.start) * sizeof(Keyed))
    for at in range(run.start, run.stop):
        cursors[spare[at].key >> shift & mask] += 1
    for digit in range(mask + 1):
        size, cursors[digit] = cursors[digit], start
        if size > 1:
            ties[count] = Run(start, start + size, run.offset)
            count += 1
        start += size
    for at in range(run.start, run.stop):
        digit = spare[at].key >> shift & mask
        start, cursors[digit] = cursors[digit], cursors[digit] + 1
        keyed[start] = spare[at]
    return count


cdef int64_t insertion_sort(Keyed* keyed, Run run, Run* ties) noexcept nogil:
    """Sort by the whole key. List what is still tied, and count it."""
    cdef int64_t start = run.start, count = 0, done, at
    cdef Keyed moving
    for done in range(run.start + 1, run.stop):
        moving, at = keyed[done], done
        while at > run.start and keyed[at - 1].key > moving.key:
            keyed[at] = keyed[at - 1]
            at -= 1
        keyed[at] = moving
    for at in range(run.start + 1, run.stop + 1):
        if at == run.stop or keyed[at].key != keyed[start].key:
            ties[count] = Run(start, at, run.offset)
            count += at - start > 1
            start = at
    return count


def kahn_by_rank(adjacency, ranked, in_degrees, order, advance):
    """Write the nodes to `order`, always the ready one that is first in `ranked`; count them.

    Fewer than n means that the rest lie on or behind a cycle. `in_degrees` is counted down. Every
    target is written to the end of `fresh` and stays only if it is ready, which needs no branch.
    """
    cdef int64_t n = len(order), written = 0, count = 0, words = n, at, node, left
    if len(ranked) != n or len(in_degrees) != n:
        damaged("the rows do not match the nodes")
    check_ids(ranked, n)
    cdef Rows rows = rows_of(adjacency, n)
    cdef int64_t unread = rows.indices.size
    cdef RankSet ready
    levels = []
    while not levels or words > 1:
        words = words // 64 + 1
        levels.append(level := np.zeros(words, np.uint64))
        ready.levels[len(levels) - 1] = <uint64_t*>column_of(level).data
    ready.height, ready.first_word = len(levels), 0
    scratch = np.zeros((2, n + 1), order.dtype)
    cdef Column nodes = column_of(ranked), ranks = column_of(scratch[0])
    cdef Column pending = column_of(in_degrees), fresh = column_of(scratch[1])
    cdef Column result = column_of(order)
    cdef Meter meter = meter_for(advance)
    cdef Span row
    with nogil:
        for at in range(n):
            put(ranks, item(nodes, at), at)
            put(fresh, count, at)
            count += item(pending, at) == 0
        while written < n:
            for at in range(count):
                add(&ready, item(ranks, item(fresh, at)))
            if not ready.levels[ready.height - 1][0]:
                break
            node, count = item(nodes, take_least(&ready)), 0
            put(result, written, node)
            written += 1
            find_row(rows, node, &row, &unread)
            for at in range(row.start, row.stop):
                node = item(rows.indices, at)
                if outside(node, n):
                    damaged("an edge ends at a node that does not exist")
                left = item(pending, node) - 1
                put(pending, node, left)
                put(fresh, count, node)
                count += left == 0
            record(&meter, 1 + row.stop - row.start, 1)
    return written


cdef inline void add(RankSet* ranks, int64_t rank) noexcept nogil:
    cdef int level
    ranks.first_word = min(ranks.first_word, rank >> 6)
    for level in range(ranks.height):
        ranks.levels[level][rank >> 6] |= <uint64_t>1 << (rank & 63)
        rank >>= 6


cdef inline int64_t take_least(RankSet* ranks) noexcept nogil:
    cdef int64_t word = ranks.first_word, least
    cdef int level
    if not ranks.levels[0][word]:
        word = 0
        for level in range(ranks.height - 1, 0, -1):
            word = word << 6 | lowest_bit(ranks.levels[level][word])
        ranks.first_word = word
    least = word << 6 | lowest_bit(ranks.levels[0][word])
    for level in range(ranks.height):
        ranks.levels[level][word] &= ranks.levels[level][word] - 1
        if ranks.levels[level][word]:
            break
        word >>= 6
    return least
