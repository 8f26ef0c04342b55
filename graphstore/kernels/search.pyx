"""Breadth-first search, a level at a time: reach, distances and shortest paths.

A level is found by pushing along the frontier's rows. When those hold most of the edges not yet
read, the unseen nodes pull instead: each looks for one seen neighbour and stops there (Beamer,
Asanovic and Patterson, "Direction-Optimizing Breadth-First Search", 2012).
Where the ids follow the edges and no levels are wanted, a large search ends in a scan (scan.pxd).
The cost is that of the nodes found and their edges, whatever the size of the graph.
"""

cimport cython
from cpython.mem cimport PyMem_RawFree
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint64_t

from graphstore.kernels.bits cimport lowest_bit
from graphstore.kernels.common cimport (
    bad_span, damaged, index_t, outside, prefetch, tick, unlikely
)
from graphstore.kernels.nodeset cimport (
    IdList, NodeSet, add_all, append, close_set, contains, has_bit, has_mark, make_room, open_set,
    set_bit
)
from graphstore.kernels.columns cimport (
    OFFSET_LOOKAHEAD, ROW_LOOKAHEAD, Column, Rows, Span, column_of, find_row, item, next_row,
    prefetch_item, put
)
from graphstore.kernels.lookup cimport RowReader
from graphstore.kernels.rows cimport guess_row
from graphstore.kernels.scan cimport id_direction, scan_by_id

import numpy as np

cdef object empty = np.empty

cdef enum:
    # A pull visits every unseen node, so it is weighed only for a frontier of this share of them.
    NODES_PER_PULLING_NODE = 64
    # A pull saves by leaving rows unfinished, so it cannot pay where they are shorter than this.
    LEAST_DEGREE_TO_PULL = 2
    EDGES_PER_CHECK = 4096
    # The hardware does not foresee a scan that skips most of each row.
    PULL_LOOKAHEAD_EDGES = 256
    MOST_RANKED = 32


@cython.final
cdef class Search:
    """The nodes found so far by following `ahead`, an adjacency, from `starts`: an id or ids.

    `behind` is the opposite adjacency. With `both_ways` it is followed too; otherwise it is
    optional, and only makes wide levels faster. Distances and paths need `keep_levels`.
    A search belongs to one thread, and is of no use once it has raised.
    """

    def __cinit__(
        self,
        starts,
        RowReader ahead not None,
        RowReader behind=None,
        bint keep_levels=False,
        bint both_ways=False,
    ):
        cdef int64_t at, start, num_nodes = ahead.num_nodes
        cdef Column first = Column(<char*>&start, 1, True)
        if type(starts) is int:
            start = starts
        else:
            first = column_of(starts)
        self.dtype = ahead.dtype
        self.borrowed = ahead, behind
        self.ahead = ahead.rows
        if behind is not None and behind.num_nodes == num_nodes:
            self.behind = behind.rows
        elif behind is not None or both_ways:
            raise ValueError("the search has no opposite adjacency")
        self.unread_ahead = self.ahead.indices.size
        self.unread_behind = self.behind.indices.size
        self.both_ways = both_ways
        self.can_pull = not both_ways and self.unread_behind > LEAST_DEGREE_TO_PULL * num_nodes
        self.keep_levels, self.met = keep_levels, -1
        open_set(&self.seen, num_nodes, first)
        for at in range(self.seen.members.size):
            append(&self.starts, self.seen.members.items[at])

    def __dealloc__(self):
        close_set(&self.seen)
        PyMem_RawFree(self.starts.items)
        PyMem_RawFree(self.level_marks.items)

    def run(self, depth=None):
        """Find `depth` more levels, or all that there are."""
        cdef int64_t left = INT64_MAX if depth is None else min(depth, INT64_MAX)
        cdef int64_t enough = self.seen.num_nodes // NODES_PER_SCANNING_NODE
        cdef bint may_scan = depth is None and not (self.keep_levels or self.both_ways)
        with nogil:
            if may_scan and self.fence == NULL:
                while self.seen.members.size <= enough and not self.exhausted():
                    self.advance(1 + (enough - self.seen.members.size) // NARROW_LEVEL)
                self.scan_if_ordered(-1)
            while left > 0 and not self.exhausted():
                left -= self.advance(left)

    def ascending(self, bint include_starts=True):
        """The nodes found, in order of id."""
        cdef int64_t at, skipped = 0 if include_starts else self.starts.size
        result = empty(self.size() - skipped, self.dtype)
        cdef Column nodes = column_of(result)
        if nodes.size <= MOST_RANKED and not self.unlisted:
            put_by_rank(self.seen.members.items + skipped, nodes)
        elif self.seen.bits == NULL:
            for at in range(nodes.size):
                put(nodes, at, self.seen.members.items[skipped + at])
            result.sort()
        else:
            with nogil:
                self.flip_bits(skipped)
                self.list_bits(nodes)
                self.flip_bits(skipped)
        return result

    def distances(self):
        """Each node's level after a full run, or -1. That is O(V), however few were reached."""
        result = np.full(self.seen.num_nodes, -1, self.dtype)
        cdef Column distance = column_of(result)
        cdef int64_t at, depth = 0
        with nogil:
            for at in range(self.frontier):
                depth += has_mark(&self.level_marks, at)
                put(distance, self.seen.members.items[at], depth)
        return result

    cdef int64_t size(self) noexcept nogil:
        return self.seen.members.size + self.unlisted

    cdef bint exhausted(self) noexcept nogil:
        return self.frontier == self.seen.members.size

    cdef int64_t advance(self, int64_t most) except -1 nogil:
        """Find the next level, or up to `most` while they are narrow. Return how many."""
        cdef Span level = Span(self.frontier, self.seen.members.size)
        if not (self.can_pull and self.pull_if_cheaper()):
            if self.seen.bits != NULL and self.fence == NULL and not self.both_ways:
                if self.ahead.indices.wide:
                    return sweep(self, <int64_t*>self.ahead.indices.data, most)
                return sweep(self, <int32_t*>self.ahead.indices.data, most)
            self.push(self.ahead, level, &self.unread_ahead)
        if self.both_ways:
            self.push(self.behind, level, &self.unread_behind)
        close_level(self, level.stop)
        return 1

    cdef int scan_if_ordered(self, int64_t until) except -1 nogil:
        """Find most of the rest at once, if the ids follow the edges. That loses their order."""
        if self.exhausted() or self.seen.bits == NULL:
            return False
        cdef Column indptr = self.ahead.indptr, indices = self.ahead.indices
        cdef int step = id_direction(self.ahead, self.seen.members.items, self.frontier)
        if step == 0:
            return False
        if indices.wide:
            self.unlisted = scan_by_id(
                &self.seen, <int64_t*>indptr.data, <int64_t*>indices.data, indices.size, step, until
            )
        else:
            self.unlisted = scan_by_id(
                &self.seen, <int32_t*>indptr.data, <int32_t*>indices.data, indices.size, step, until
            )
        self.frontier = 0
        return True

    cdef int push(self, Rows rows, Span level, int64_t* unread) except -1 nogil:
        cdef IdList* queue = &self.seen.members
        cdef int64_t at, first_new
        cdef Span row
        for at in range(level.start, level.stop):
            if self.fence == NULL or contains(self.fence, queue.items[at]):
                next_row(rows, queue.items + at, queue.size - at, &row, unread)
                first_new = queue.size
                add_all(&self.seen, rows.indices, row)
                if self.meets(first_new):
                    break
                tick(&self.steps, 1 + row.stop - row.start)
        return 0

    cdef bint meets(self, int64_t first) noexcept nogil:
        """Whether a member from `first` on is in the goal."""
        cdef int64_t at
        for at in range(first, self.seen.members.size if self.goal != NULL else 0):
            if contains(self.goal, self.seen.members.items[at]):
                self.met = self.seen.members.items[at]
                return True
        return False

    cdef int64_t frontier_edges(self) except -1 nogil:
        cdef int64_t at, unread = self.unread_ahead
        cdef Span row
        for at in range(self.frontier, self.seen.members.size):
            find_row(self.ahead, self.seen.members.items[at], &row, &unread)
        return self.unread_ahead - unread

    cdef bint pull_if_cheaper(self) except -1 nogil:
        cdef int64_t width = self.seen.members.size - self.frontier
        if width * NODES_PER_PULLING_NODE < self.seen.num_nodes or self.seen.bits == NULL:
            return False
        cdef int64_t edges = self.frontier_edges()
        cdef int64_t unseen = self.seen.num_nodes - self.size()
        if 2 * edges <= self.unread_ahead + unseen:
            return False
        self.unread_ahead -= edges
        make_room(&self.seen, unseen)
        self.pull()
        return True

    cdef int pull(self) except -1 nogil:
        """Add each unseen node that has a seen one behind it, which can only be in the frontier.

        The new nodes are marked afterwards, or they would draw in the level after theirs.
        """
        cdef Rows rows = self.behind
        cdef IdList* queue = &self.seen.members
        cdef uint64_t* bits = self.seen.bits
        cdef int64_t num_nodes = self.seen.num_nodes, unread = rows.indices.size
        cdef int64_t word, node, neighbor, at, first_new = queue.size
        cdef uint64_t unseen
        cdef Span row
        for word in range(num_nodes // 64 + 1):
            unseen = ~bits[word]
            while unseen:
                node = 64 * word + lowest_bit(unseen)
                unseen &= unseen - 1
                if node >= num_nodes:
                    break
                find_row(rows, node, &row, &unread)
                prefetch_item(rows.indices, row.start + PULL_LOOKAHEAD_EDGES)
                for at in range(row.start, row.stop):
                    neighbor = item(rows.indices, at)
                    if outside(neighbor, num_nodes):
                        return damaged("an edge names a node that does not exist")
                    if has_bit(bits, neighbor):
                        append(queue, node)
                        break
                tick(&self.steps, 1 + row.stop - row.start)
        for at in range(first_new, queue.size):
            set_bit(bits, queue.items[at])
        self.meets(first_new)
        return 0

    cdef void flip_bits(self, int64_t count) noexcept nogil:
        """Hide the first `count` starts from the bitmap, or put them back."""
        cdef int64_t at, node
        for at in range(count):
            node = self.starts.items[at]
            self.seen.bits[node >> 6] ^= <uint64_t>1 << (node & 63)

    cdef void list_bits(self, Column nodes) noexcept nogil:
        cdef const uint64_t* bits = self.seen.bits
        cdef int64_t words = self.seen.num_nodes // 64 + 1, block, word, bit, count = 0
        cdef uint64_t used, rest
        for block in range(0, words, 64):
            # A test of each word would be mispredicted for every one that has a node.
            used = 0
            for word in range(min(64, words - block)):
                used |= <uint64_t>(bits[block + word] != 0) << word
            while used:
                word, used = block + lowest_bit(used), used & (used - 1)
                rest = bits[word]
                if not ~rest:
                    # A full word is a run of ids, which the compiler writes several at a time.
                    for bit in range(64):
                        put(nodes, count + bit, 64 * word + bit)
                    count += 64
                    continue
                while rest:
                    put(nodes, count, 64 * word + lowest_bit(rest))
                    rest &= rest - 1
                    count += 1


cdef inline void put_by_rank(const int64_t* members, Column nodes) noexcept nogil:
    """Put each of a few distinct members at its rank, which takes no branch to find."""
    cdef int64_t at, other, rank
    for at in range(nodes.size):
        rank = 0
        for other in range(nodes.size):
            rank += members[other] < members[at]
        put(nodes, rank, members[at])


cdef inline int close_level(Search search, int64_t stop) except -1 nogil:
    if search.keep_levels:
        while search.level_marks.size <= stop >> 6:
            append(&search.level_marks, 0)
        set_bit(<uint64_t*>search.level_marks.items, stop)
    search.frontier = stop
    return 0


cdef int64_t sweep(Search search, const index_t* indices, int64_t most) except -1 nogil:
    """Push one level, then up to `most` in all while they are narrow. Return how many.

    This is `Search.push` for the common case, a bitmap and no fence, with all its state in local
    variables. On chains, trees and grids, that makes it several times as fast. Each step
    waits for the one before, so appending without a branch gains nothing here.
    """
    cdef const index_t* indptr = <const index_t*>search.ahead.indptr.data
    cdef NodeSet* seen = &search.seen
    cdef const NodeSet* goal = search.goal
    cdef int64_t* queue = seen.members.items
    cdef uint64_t* bits = seen.bits
    cdef int64_t num_nodes = seen.num_nodes, num_edges = search.ahead.indices.size
    cdef int64_t at = search.frontier, size = seen.members.size, level_stop = size
    cdef int64_t unread = search.unread_ahead, depth = 0
    cdef int64_t node = queue[at], slot, start, stop, allowance = 0, granted = 0
    cdef double degree = <double>num_edges / num_nodes
    while True:
        if size - at > OFFSET_LOOKAHEAD:
            prefetch(indptr + queue[at + OFFSET_LOOKAHEAD])
            prefetch(indices + indptr[queue[at + ROW_LOOKAHEAD]])
            prefetch(indices + indptr[queue[at + ROW_LOOKAHEAD] + 1])
        else:
            guess_row(indices, node, degree)
        start, stop = indptr[node], indptr[node + 1]
        if bad_span(start, stop, num_edges):
            return damaged("a row lies outside the edges")
        if unlikely(stop - start > allowance):
            # One count stands for three checks: rows that overlap, a full queue, and Ctrl-C.
            unread -= granted - allowance
            tick(&search.steps, granted - allowance)
            if stop - start > unread:
                return damaged("rows overlap")
            allowance = granted = min(unread, max(stop - start, min(size, EDGES_PER_CHECK)))
            seen.members.size = size
            make_room(seen, allowance)
            queue = seen.members.items
        allowance -= stop - start
        for slot in range(start, stop):
            node = indices[slot]
            if outside(node, num_nodes):
                return damaged("an edge names a node that does not exist")
            if not has_bit(bits, node):
                set_bit(bits, node)
                queue[size] = node
                size += 1
                if goal != NULL and contains(goal, node):
                    # This was the last row of the last level.
                    search.met, at, most = node, level_stop - 1, depth + 1
                    break
        at += 1
        if at == level_stop:
            close_level(search, at)
            level_stop = size
            depth += 1
            if depth == most or not 0 < size - at <= NARROW_LEVEL:
                break
        node = queue[at]
    seen.members.size, search.unread_ahead = size, unread - (granted - allowance)
    tick(&search.steps, granted - allowance)
    return depth
