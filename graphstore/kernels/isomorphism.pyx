"""An isomorphism between two labelled graphs, by colour refinement and individualisation.

Nodes lie in cells, which are split until no edge tells two nodes of a cell apart; Hopcroft's rule
of the smaller half makes that O(E log^2 V). A cell that is still large is a symmetry: one pair is
singled out of it and refined, and undone if the two graphs then split differently. Earlier choices
are not taken back, and labels are added up as hashes, so the caller must verify the answer.
"""

import numpy as np

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.stdlib cimport qsort

from graphstore.kernels.common cimport tick
from graphstore.kernels.links cimport WAYS, Entry, by_key, mix

from graphstore.kernels.gather import check_ids

cdef enum:
    # For each node and link, the steps that may go into choices that are then undone.
    WASTE = 256


def find_isomorphism(links, const uint64_t[::1] labels):
    """The image of each node of the first half among those of the second half, or None."""
    if labels.shape[0] % 2 or len(links.indptr) != WAYS * labels.shape[0] + 1:
        raise ValueError("the labels do not fit the links")
    check_ids(links.others, labels.shape[0])
    cdef _Cells cells = _Cells(links, labels.shape[0] // 2)
    if not cells.search(labels):
        return None
    members, images = np.asarray(cells.members), np.empty(cells.n, np.int64)
    images[members[0]] = members[1]
    return images


@cython.final
cdef class _Cells:
    """A cell has the same stretch, `starts` to `stops`, of each graph's row of `members`."""

    cdef const int64_t[::1] indptr, others
    cdef const uint64_t[::1] link_labels
    cdef int64_t[:, ::1] members
    cdef int64_t[::1] places, cell_of, starts, stops, parents
    # The cells whose links have yet to split others.
    cdef int64_t[::1] pending
    cdef uint8_t[::1] is_pending
    # For each graph, the nodes that those links reach; `sums` has the total of their labels.
    cdef int64_t[:, :, ::1] reached
    cdef int64_t num_reached[2]
    cdef uint64_t[::1] sums
    cdef int64_t n, num_cells, num_pending, work, steps

    def __init__(self, links, int64_t n):
        self.indptr, self.others, self.link_labels = links
        self.n, self.num_cells = n, 1
        self.members = np.arange(2 * n, dtype=np.int64).reshape(2, n)
        self.places = np.tile(np.arange(n, dtype=np.int64), 2)
        self.cell_of = np.zeros(2 * n, np.int64)
        self.starts, self.stops, self.parents, self.pending = np.zeros((4, n + 1), np.int64)
        self.stops[0] = n
        self.is_pending = np.zeros(n + 1, np.uint8)
        self.reached = np.empty((2, n + 1, sizeof(Entry) // sizeof(int64_t)), np.int64)
        self.sums = np.zeros(2 * n, np.uint64)

    cdef int search(self, const uint64_t[::1] labels) except -1:
        cdef int64_t node, place, cell, before, work, other
        cdef int64_t spare = WASTE * (self.others.shape[0] + self.n)
        self.enqueue(0)
        for node in range(2 * self.n):
            self.reach(node, labels[node])
        if not (self.split() and self.refine()):
            return False
        for place in range(self.n):
            node = self.members[0, place]
            cell, before = self.cell_of[node], self.num_cells
            if self.stops[cell] == place + 1:
                continue
            other, candidates = self.members[1, place], None
            while True:
                work = self.work
                self.single_out(cell, node, other)
                if self.refine():
                    break
                self.undo(before)
                if candidates is None:
                    stretch = np.asarray(self.members)[1, place : self.stops[cell]]
                    candidates = stretch[stretch != other].tolist()
                    spare -= len(stretch)
                spare -= self.work - work
                if not candidates or spare < 0:
                    return False
                other = candidates.pop()
        return True

    cdef void single_out(self, int64_t cell, int64_t node, int64_t other) noexcept:
        cdef int64_t part = self.carve(cell, 1)
        self.move(node, part, 0)
        self.move(other, part, 0)

    cdef int refine(self) except -1:
        """False if the two graphs split differently."""
        cdef int64_t cell, place, side, node, slot, first, last
        while self.num_pending:
            self.num_pending -= 1
            cell = self.pending[self.num_pending]
            self.is_pending[cell] = False
            for side in range(2):
                for place in range(self.starts[cell], self.stops[cell]):
                    node = self.members[side, place]
                    first, last = self.indptr[WAYS * node], self.indptr[WAYS * (node + 1)]
                    for slot in range(first, last):
                        self.reach(self.others[slot], self.link_labels[slot])
                    self.work += 1 + last - first
                    tick(&self.steps, 1 + last - first)
            if not self.split():
                return False
        return True

    cdef inline Entry* entries(self, int64_t side) noexcept:
        return <Entry*>&self.reached[side, 0, 0]

    cdef inline void reach(self, int64_t node, uint64_t label) noexcept:
        cdef int64_t side = node >= self.n
        if not self.sums[node]:
            self.entries(side)[self.num_reached[side]].node = node
            self.num_reached[side] += 1
        # The lowest bit stays set, to mark the node as reached.
        self.sums[node] = (self.sums[node] + (mix(label) << 1)) | 1

    cdef bint split(self) noexcept:
        """Give the reached nodes of each cell and sum a cell of their own."""
        cdef Entry* olds = self.entries(0)
        cdef Entry* news = self.entries(1)
        cdef Entry* entry
        cdef int64_t count = self.num_reached[0], side, at, first = 0, offset, cell, part
        cdef bint is_even = count == self.num_reached[1]
        for side in range(2):
            for at in range(self.num_reached[side]):
                entry = self.entries(side) + at
                entry.key, entry.rank = self.sums[entry.node], self.cell_of[entry.node]
                self.sums[entry.node] = 0
            qsort(self.entries(side), self.num_reached[side], sizeof(Entry), by_key)
            self.num_reached[side] = 0
        for at in range(count):
            is_even = is_even and are_alike(olds[at], news[at])
        while is_even and first < count:
            cell, at = olds[first].rank, first + 1
            while at < count and are_alike(olds[at], olds[first]):
                at += 1
            if at - first < self.stops[cell] - self.starts[cell]:
                part = self.carve(cell, at - first)
                for offset in range(at - first):
                    self.move(olds[first + offset].node, part, offset)
                    self.move(news[first + offset].node, part, offset)
            first = at
        return is_even

    cdef int64_t carve(self, int64_t cell, int64_t size) noexcept:
        """A new cell at the start of `cell`, whose nodes the caller moves there."""
        cdef int64_t part = self.num_cells
        self.num_cells += 1
        self.parents[part], self.starts[part] = cell, self.starts[cell]
        self.starts[cell] += size
        self.stops[part] = self.starts[cell]
        if self.is_pending[cell] or size <= self.stops[cell] - self.starts[cell]:
            self.enqueue(part)
        else:
            self.enqueue(cell)
        return part

    cdef inline void move(self, int64_t node, int64_t cell, int64_t offset) noexcept:
        cdef int64_t side = node >= self.n, place = self.starts[cell] + offset
        cdef int64_t displaced = self.members[side, place]
        self.members[side, self.places[node]], self.places[displaced] = displaced, self.places[node]
        self.members[side, place], self.places[node], self.cell_of[node] = node, place, cell

    cdef inline void enqueue(self, int64_t cell) noexcept:
        self.pending[self.num_pending], self.is_pending[cell] = cell, True
        self.num_pending += 1

    cdef void undo(self, int64_t num_cells) noexcept:
        """Merge the cells from this number on back into their parents."""
        cdef int64_t part, cell, place
        while self.num_pending:
            self.num_pending -= 1
            self.is_pending[self.pending[self.num_pending]] = False
        for part in range(self.num_cells - 1, num_cells - 1, -1):
            cell = self.parents[part]
            for place in range(self.starts[part], self.stops[part]):
                self.cell_of[self.members[0, place]] = self.cell_of[self.members[1, place]] = cell
            self.starts[cell] = self.starts[part]
        self.num_cells = num_cells


cdef inline bint are_alike(Entry a, Entry b) noexcept:
    return a.key == b.key and a.rank == b.rank
