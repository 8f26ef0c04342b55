# A sweep passes rows of 512 bits along the edges of a DAG whose edges all lead to higher nodes.
#
# Nodes wait in a bitmap and are visited lowest first, so a row is complete by its visit, and a
# sweep costs only what it reaches. The row of a node that does not wait is zero.

from cpython.ref cimport PyObject
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcmp

from graphstore.kernels.bits cimport count_bits, lowest_bit
from graphstore.kernels.common cimport STEPS_BETWEEN_SIGNAL_CHECKS, check_signals, index_t, prefetch

cdef extern from *:
    """
    typedef uint64_t gs_pair __attribute__((vector_size(16), aligned(8)));
    """
    # Two words in one register. Left to itself, the compiler takes a row's words one by one.
    ctypedef uint64_t Pair "gs_pair"

cdef enum:
    WORDS = 8  # to a node in a sweep, which is one cache line
    PAIRS = WORDS // 2
    BITS = 64 * WORDS
    EDGE_LOOKAHEAD = 16
    HUGE_PAGE = 1 << 21  # bytes

cdef union Row:
    uint64_t words[WORDS]
    Pair pairs[PAIRS]
    # Doubles, since every processor can compare several at once. They hold whole numbers.
    double lanes[WORDS]

cdef struct Sweep:
    Row* rows
    uint64_t* waiting  # a bit for each node; those that are set lie in first..last
    int64_t first, last, size, steps, reported
    PyObject* advance  # borrowed


cdef inline object begin_sweep(Sweep* sweep, int64_t size, advance):
    """Set up a sweep of `size` nodes, and return its memory for the caller to hold."""
    import numpy as np

    # No row spans two cache lines. Many rows take whole huge pages, which NumPy asks for in so
    # large an array: faults in small ones took a quarter of the time.
    cdef size_t used = (size * WORDS + size // 64 + 1) * sizeof(uint64_t)
    cdef size_t unit = HUGE_PAGE if 2 * used >= HUGE_PAGE else sizeof(Row)
    memory = np.zeros(((used + unit - 1) // unit + 1) * unit, np.uint8)
    cdef size_t start = memory.ctypes.data
    sweep.rows = <Row*>(start + -start % unit)
    sweep.waiting = <uint64_t*>(sweep.rows + size)
    sweep.first, sweep.last, sweep.size, sweep.steps, sweep.reported = size, -1, size, 0, 0
    sweep.advance = <PyObject*>advance
    return memory


cdef inline Row* add_node(Sweep* sweep, int64_t node) noexcept nogil:
    """Make `node` wait, and return its row."""
    sweep.waiting[node >> 6] |= <uint64_t>1 << (node & 63)
    sweep.first, sweep.last = min(sweep.first, node), max(sweep.last, node)
    return &sweep.rows[node]


cdef inline int64_t pop_node(Sweep* sweep, Row* row) noexcept nogil:
    """Return the lowest waiting node and move its row to `row`, or return -1."""
    cdef int64_t word = sweep.first >> 6
    while sweep.waiting[word] == 0:
        word += 1
        if word << 6 > sweep.last:
            sweep.first, sweep.last = sweep.size, -1
            return -1
    sweep.first = (word << 6) + lowest_bit(sweep.waiting[word])
    sweep.waiting[word] &= sweep.waiting[word] - 1
    clear(row)
    swap(row, &sweep.rows[sweep.first])
    return sweep.first


cdef inline bint carry(Sweep* sweep, Row* row) noexcept nogil:
    """If a few nodes wait, all with one row, copy it to `row` and leave them only bit 0."""
    cdef int64_t nodes[BITS]
    cdef int64_t count = 0, word, at
    cdef uint64_t bits
    for word in range(sweep.first >> 6, (sweep.last >> 6) + 1):
        bits = sweep.waiting[word]
        while bits:
            if count == BITS:
                return False
            nodes[count] = (word << 6) + lowest_bit(bits)
            if memcmp(&sweep.rows[nodes[count]], &sweep.rows[nodes[0]], sizeof(Row)):
                return False
            count += 1
            bits &= bits - 1
    for at in range(count):
        clear(row)
        swap(row, &sweep.rows[nodes[at]])
        set_bit(&sweep.rows[nodes[at]], 0)
    return count > 0


cdef inline int report(Sweep* sweep, int64_t more, int64_t done) except -1 nogil:
    """Count work. Now and then, let Ctrl-C through and report that `done` nodes are done."""
    sweep.steps += more
    if sweep.steps >= STEPS_BETWEEN_SIGNAL_CHECKS:
        check_signals()
        with gil:
            (<object>sweep.advance)(done - sweep.reported)
        sweep.steps, sweep.reported = 0, done
    return 0


cdef inline void push(
    Sweep* sweep, const index_t* targets, int64_t count, const Row* row, bint in_lanes
) noexcept nogil:
    """Merge `row` into those of the last visited node's successors, and make them wait.

    It reads `EDGE_LOOKAHEAD` targets further, which in a wide sweep are those of the next nodes.
    """
    cdef Row* rows = sweep.rows
    cdef uint64_t* waiting = sweep.waiting
    cdef int64_t last = sweep.last, target, at
    cdef Row held  # in registers
    clear(&held)
    merge_bits(&held, row)
    for at in range(count):
        prefetch(rows + targets[at + EDGE_LOOKAHEAD])
        target = targets[at]
        waiting[target >> 6] |= <uint64_t>1 << (target & 63)
        last = max(last, target)
        if in_lanes:
            merge_lanes(&rows[target], &held)
        else:
            merge_bits(&rows[target], &held)
    sweep.last = last


cdef inline bint has_bit(const Row* row, int64_t bit) noexcept nogil:
    return row.words[bit >> 6] >> (bit & 63) & 1


cdef inline void set_bit(Row* row, int64_t bit) noexcept nogil:
    row.words[bit >> 6] |= <uint64_t>1 << (bit & 63)


cdef inline void merge_bits(Row* into, const Row* row) noexcept nogil:
    cdef int pair
    for pair in range(PAIRS):
        into.pairs[pair] |= row.pairs[pair]


cdef inline void swap(Row* one, Row* other) noexcept nogil:
    cdef int pair
    for pair in range(PAIRS):
        one.pairs[pair], other.pairs[pair] = other.pairs[pair], one.pairs[pair]


cdef inline void clear(Row* row) noexcept nogil:
    cdef int word
    for word in range(WORDS):
        row.words[word] = 0


cdef inline void merge_lanes(Row* into, const Row* row) noexcept nogil:
    cdef int lane
    for lane in range(WORDS):
        into.lanes[lane] = max(into.lanes[lane], row.lanes[lane])


cdef inline int64_t sum_bits(const Row* row) noexcept nogil:
    cdef int64_t total = 0
    cdef int word
    for word in range(WORDS):
        total += count_bits(row.words[word])
    return total


cdef inline int64_t sum_lanes(const Row* row) noexcept nogil:
    cdef double total = 0
    cdef int lane
    for lane in range(WORDS):
        total += row.lanes[lane]
    return <int64_t>total
