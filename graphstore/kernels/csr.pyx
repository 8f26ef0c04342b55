"""Edge arrays to a CSR whose rows are sorted by neighbour, then edge id.

A counting sort straight into the rows misses the cache once an edge. So edges are first dealt into
buckets of neighbouring rows, each small enough for the cache, and each bucket is then radix-sorted
by column and by row. Every pass is stable, which keeps parallel edges in id order and makes the
result the same however the work is shared among threads. O(V + E).

Where each edge's row lies near that of the one before, the plain counting sort is the faster.
"""

import numpy as np

from graphstore.kernels.arrays import mostly_near, seem_sorted
from graphstore.system.threads import split, thread_map

from libc.stdint cimport int64_t
from libc.string cimport memset

from graphstore.kernels.common cimport bad_span, damaged, index_t, outside, prefetch, tick
from graphstore.kernels.sort cimport sort_pairs

cdef enum:
    # An edge in a bucket is three numbers side by side.
    ROW = 0
    COLUMN = 1
    EDGE = 2
    FIELDS = 3
    MOST_DIGIT_BITS = 11
    EDGE_LOOKAHEAD = 16

EDGES_PER_BUCKET = 1 << 13
# More write streams than this thrash the TLB.
MOST_BUCKETS = 1 << 10
EDGES_PER_THREAD = 1 << 17
# Each thread of the counting sort reads every edge, so a second one gains little.
ROWS_PER_THREAD = 1 << 20


def build_csr(rows, columns, num_nodes):
    """Return `indptr, indices, edge_ids`. `indices` is `columns` itself if they come sorted."""
    num_edges, dtype = len(rows), rows.dtype
    indptr = np.empty(num_nodes + 1, dtype)
    indptr[num_nodes] = num_edges
    if seem_sorted(rows) and index_sorted_edges(rows, columns, indptr):
        return indptr, columns, np.arange(num_edges, dtype=dtype)
    indices, edge_ids = np.empty(num_edges, dtype), np.empty(num_edges, dtype)
    sort = sort_by_counting if mostly_near(rows[1:], rows[:num_edges - 1]) else sort_in_buckets
    sort(rows, columns, indptr, indices, edge_ids)
    return indptr, indices, edge_ids


def sort_by_counting(rows, columns, indptr, indices, edge_ids):
    indptr[0] = 0
    thread_map(
        lambda share: fill_rows(rows, columns, *share, indptr[1:], indices, edge_ids),
        split(len(indptr) - 1, least=ROWS_PER_THREAD),
    )


def fill_rows(
    const index_t[::1] rows,
    const index_t[::1] columns,
    int64_t first,
    int64_t last,
    index_t[::1] ends,
    index_t[::1] indices,
    index_t[::1] edge_ids,
):
    """Put each edge of rows first..last straight into its row, then sort the rows.

    `ends[v]` is first the length of row v, then its next free slot, and so at last its end.
    """
    cdef int64_t num_nodes = ends.shape[0], start = 0, longest = 0, steps = 0
    cdef int64_t edge, row, size, at
    cdef index_t[::1] spare
    with nogil:
        memset(&ends[first], 0, (last - first) * sizeof(index_t))
        for edge in range(rows.shape[0]):
            row = rows[edge]
            if outside(row, num_nodes):
                damaged("an edge has an endpoint that is not a node")
            if row < first:
                start += 1
            elif row < last:
                ends[row] += 1
        at = start
        for row in range(first, last):
            size, ends[row] = ends[row], at
            at += size
            longest = max(longest, size)
        for edge in range(rows.shape[0]):
            row = rows[edge]
            if first <= row < last:
                at = ends[row]
                ends[row], indices[at], edge_ids[at] = at + 1, columns[edge], edge
    if longest < 2:
        return
    spare = np.empty(2 * longest, f"i{sizeof(index_t)}")
    with nogil:
        for row in range(first, last):
            size = ends[row] - start
            sort_pairs(&indices[start], &edge_ids[start], size, num_nodes, &spare[0])
            tick(&steps, size)
            start += size


def sort_in_buckets(rows, columns, indptr, indices, edge_ids):
    num_nodes, num_edges, dtype = len(indptr) - 1, len(rows), rows.dtype
    wanted_buckets = min(num_edges // EDGES_PER_BUCKET + 1, MOST_BUCKETS)
    shift = (max(num_nodes - 1, 0) // wanted_buckets).bit_length()
    shares = split(num_edges, least=EDGES_PER_THREAD)
    counts = np.array(
        thread_map(lambda share: count_buckets(rows[slice(*share)], num_nodes, shift), shares)
    )
    bounds = np.concatenate([[0], counts.sum(axis=0).cumsum()])
    cursors = bounds[:len(bounds) - 1] + counts.cumsum(axis=0) - counts

    dealt = np.empty(num_edges * FIELDS, dtype)
    thread_map(
        lambda part: deal(rows, columns, *shares[part], shift, cursors[part], dealt),
        range(len(shares)),
    )
    firsts = [*np.searchsorted(bounds, [start for start, _ in shares]), len(bounds) - 1]
    thread_map(
        lambda part: sort_buckets(
            dealt, bounds, firsts[part], firsts[part + 1], shift, indptr, indices, edge_ids
        ),
        range(len(shares)),
    )


def index_sorted_edges(
    const index_t[::1] rows, const index_t[::1] columns, index_t[::1] indptr
):
    """Fill `indptr` if the edges are sorted by row, then column; else stop and return False."""
    cdef int64_t edge, row = -1, num_nodes = indptr.shape[0] - 1
    cdef bint ordered = True
    with nogil:
        for edge in range(rows.shape[0]):
            if outside(rows[edge], num_nodes):
                damaged("an edge has an endpoint that is not a node")
            if rows[edge] < row or (rows[edge] == row and columns[edge] < columns[edge - 1]):
                ordered = False
                break
            while row < rows[edge]:
                row += 1
                indptr[row] = edge
        if ordered:
            for row in range(row + 1, num_nodes):
                indptr[row] = rows.shape[0]
    return ordered


def count_buckets(const index_t[::1] rows, int64_t num_nodes, int shift):
    counts_array = np.zeros(((num_nodes - 1) >> shift) + 1, np.int64)
    cdef int64_t[::1] counts = counts_array
    cdef int64_t edge
    with nogil:
        for edge in range(rows.shape[0]):
            if outside(rows[edge], num_nodes):
                damaged("an edge has an endpoint that is not a node")
            counts[rows[edge] >> shift] += 1
    return counts_array


def deal(
    const index_t[::1] rows,
    const index_t[::1] columns,
    int64_t start,
    int64_t stop,
    int shift,
    int64_t[::1] cursors,
    index_t[::1] dealt,
):
    """Append edges start..stop to their buckets. `count_buckets` has checked the rows."""
    cdef int64_t edge, bucket, steps = 0
    cdef index_t* record
    with nogil:
        for edge in range(start, stop):
            bucket = rows[edge] >> shift
            record = &dealt[cursors[bucket] * FIELDS]
            cursors[bucket] += 1
            record[ROW], record[COLUMN], record[EDGE] = rows[edge], columns[edge], edge
            tick(&steps, 1)


def sort_buckets(
    index_t[::1] dealt,
    const int64_t[::1] bounds,
    int64_t first,
    int64_t last,
    int shift,
    index_t[::1] indptr,
    index_t[::1] indices,
    index_t[::1] edge_ids,
):
    """Write the rows of buckets first..last. `spare` is the other half of each radix pass."""
    cdef int64_t num_nodes = indptr.shape[0] - 1
    cdef int column_bits = max(int(num_nodes - 1).bit_length(), 1)
    largest = np.diff(bounds[first:last + 1]).max(initial=0)
    cdef index_t[::1] spare = np.empty(largest * FIELDS, f"i{sizeof(index_t)}")
    cdef int64_t bucket, size, low, high, steps = 0
    cdef index_t* records
    with nogil:
        for bucket in range(first, last):
            size = bounds[bucket + 1] - bounds[bucket]
            records = &dealt[bounds[bucket] * FIELDS]
            low, high = bucket << shift, min((bucket + 1) << shift, num_nodes)
            if size > high - low or shares_a_row(records, size, low, high, &indptr[0]):
                records = sort_by_column(records, &spare[0], size, column_bits)
            place_rows(
                records, size, bounds[bucket], low, high, &indptr[0], &indices[0], &edge_ids[0]
            )
            tick(&steps, size)


cdef bint shares_a_row(
    const index_t* records, int64_t size, int64_t first_row, int64_t last_row, index_t* marks
) noexcept nogil:
    """Whether any two edges do. In a chain, or among a tree's in-edges, no row needs sorting."""
    cdef int64_t i
    if size < 2:
        return False
    memset(marks + first_row, 0, (last_row - first_row) * sizeof(index_t))
    for i in range(size):
        if marks[records[i * FIELDS + ROW]]:
            return True
        marks[records[i * FIELDS + ROW]] = True
    return False


cdef index_t* sort_by_column(
    index_t* records, index_t* spare, int64_t size, int column_bits
) noexcept nogil:
    """Radix-sort, lowest digit first, and return whichever of the two arrays holds the result."""
    cdef int64_t cursors[1 << MOST_DIGIT_BITS]
    cdef int passes = (column_bits + MOST_DIGIT_BITS - 1) // MOST_DIGIT_BITS
    cdef int digit_bits = (column_bits + passes - 1) // passes
    cdef int64_t mask = (1 << digit_bits) - 1, i, digit, total
    cdef int done, shift
    cdef index_t* source
    cdef index_t* target

    # Edges listed by source arrive sorted when the in-edges are built.
    i = 1
    while i < size and records[(i - 1) * FIELDS + COLUMN] <= records[i * FIELDS + COLUMN]:
        i += 1
    if i >= size:
        return records

    for done in range(passes):
        shift = done * digit_bits
        memset(cursors, 0, (mask + 1) * sizeof(int64_t))
        for i in range(size):
            cursors[(records[i * FIELDS + COLUMN] >> shift) & mask] += 1
        total = 0
        for digit in range(mask + 1):
            cursors[digit], total = total, total + cursors[digit]
        for i in range(size):
            source = records + i * FIELDS
            digit = (source[COLUMN] >> shift) & mask
            target = spare + cursors[digit] * FIELDS
            cursors[digit] += 1
            target[ROW], target[COLUMN], target[EDGE] = source[ROW], source[COLUMN], source[EDGE]
        records, spare = spare, records
    return records


cdef void place_rows(
    const index_t* records,
    int64_t size,
    int64_t start,
    int64_t first_row,
    int64_t last_row,
    index_t* indptr,
    index_t* indices,
    index_t* edge_ids,
) noexcept nogil:
    """Counting sort by row. `indptr` holds each row's end, and filling backwards makes it start."""
    cdef int64_t i, row, position = start
    memset(indptr + first_row, 0, (last_row - first_row) * sizeof(index_t))
    for i in range(size):
        indptr[records[i * FIELDS + ROW]] += 1
    for row in range(first_row, last_row):
        position += indptr[row]
        indptr[row] = position
    for i in range(size - 1, -1, -1):
        row = records[i * FIELDS + ROW]
        position = indptr[row] - 1
        indptr[row] = position
        indices[position] = records[i * FIELDS + COLUMN]
        edge_ids[position] = records[i * FIELDS + EDGE]


def layout_agrees(
    const index_t[::1] rows,
    const index_t[::1] columns,
    const index_t[::1] indptr,
    const index_t[::1] indices,
    const index_t[::1] edge_ids,
):
    """Whether the CSR is exactly the one that `build_csr(rows, columns)` gives.

    Each entry must be an edge with that row and column, and sort after the entry before it. So no
    edge is there twice, and as there are as many entries as edges, none is missing. O(V + E) time
    and no memory.
    """
    cdef bint agrees
    with nogil:
        agrees = compare(rows, columns, indptr, indices, edge_ids)
    return agrees


cdef int compare(
    const index_t[::1] rows,
    const index_t[::1] columns,
    const index_t[::1] indptr,
    const index_t[::1] indices,
    const index_t[::1] edge_ids,
) except -1 nogil:
    cdef int64_t num_nodes = indptr.shape[0] - 1, num_edges = rows.shape[0]
    cdef int64_t row, position, edge, last_column, last_edge, steps = 0
    if not num_edges == columns.shape[0] == indices.shape[0] == edge_ids.shape[0]:
        return False
    if num_nodes < 0 or indptr[0] != 0 or indptr[num_nodes] != num_edges:
        return False
    for row in range(num_nodes):
        if bad_span(indptr[row], indptr[row + 1], num_edges):
            return False
        last_column = last_edge = -1
        for position in range(indptr[row], indptr[row + 1]):
            if position + EDGE_LOOKAHEAD < num_edges:
                prefetch(&rows[0] + edge_ids[position + EDGE_LOOKAHEAD])
                prefetch(&columns[0] + edge_ids[position + EDGE_LOOKAHEAD])
            edge = edge_ids[position]
            if outside(edge, num_edges) or outside(indices[position], num_nodes):
                return False
            if rows[edge] != row or columns[edge] != indices[position]:
                return False
            if columns[edge] < last_column or (columns[edge] == last_column and edge <= last_edge):
                return False
            last_column, last_edge = indices[position], edge
        tick(&steps, 1 + indptr[row + 1] - indptr[row])
    return True
