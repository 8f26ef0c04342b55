"""Pairing the nodes of two graphs that are nearly the same, outwards from their roots.

Each pair passes through a list of steps, from the best evidence to the worst. A step pairs those of
its unpaired neighbours that agree in one key, and the earliest step that any pair waits for is
always the next to run. A pair takes each step once: O(steps * E log E).
"""

import numpy as np

cimport cython
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport qsort

from graphstore.kernels.common cimport tick
from graphstore.kernels.links cimport OWNER, WAYS, Entry, by_key, mix

from graphstore.kernels.gather import check_ids

cpdef enum How:
    # The ways in which a step looks.
    BACK = 1
    FORWARD = 2
    INSIDE = 4
    # Only among few neighbours, or for a SKIP a few edges on: of many, two will agree by chance.
    NARROW = 8
    # Pair just the nearest two nodes that agree, which need not be neighbours.
    SKIP = 16
    # They must also have the same links to the pairs made so far.
    CONTEXT = 32
    # Where several agree, choose. Without this they are left for a later step.
    GUESS = 64

cdef enum:
    NONE = -1
    FEW = 16
    MOST_SKIPPED = 96
    SHORT_SKIP = 4

cdef struct Run:
    Entry* start
    Entry* stop


def spread(
    links,
    int64_t way,
    const int64_t[::1] order,
    const uint64_t[::1] own,
    const uint64_t[::1] before,
    uint64_t[::1] after,
):
    """Hash each node's `own` value with `before` of its neighbours one way, into `after`.

    If those two are one array and `order` is topological, a hash covers all that lies that way.
    """
    cdef const int64_t[::1] indptr = links.indptr, others = links.others
    cdef const uint64_t[::1] labels = links.labels
    cdef int64_t n = own.shape[0], position, node, slot
    cdef uint64_t total
    if not (indptr.shape[0] == WAYS * n + 1 and before.shape[0] == after.shape[0] == n):
        raise ValueError("the hashes do not fit the links")
    check_ids(np.asarray(order), n)
    check_ids(links.others, n)
    with nogil:
        for position in range(order.shape[0]):
            node = order[position]
            total = own[node]
            for slot in range(indptr[WAYS * node + way], indptr[WAYS * node + way + 1]):
                total += mix(before[others[slot]] + labels[slot])
            after[node] = mix(total)


def align(links, int64_t num_old, const uint64_t[:, ::1] keys, const int64_t[:, ::1] steps):
    """Each node's partner, or -1. The last node of each graph is its root, which owns the rest.

    A step is the number of a row of `keys`, and a `How`. A node whose key is 0 takes no part.
    Nodes are paired only once their owners are.
    """
    cdef int64_t n = keys.shape[1]
    if not 0 < num_old < n or len(links.indptr) != WAYS * n + 1:
        raise ValueError("the keys do not fit the links")
    check_ids(links.others, n)
    check_ids(np.array(steps[:, 0]), keys.shape[0])
    cdef _Aligner aligner = _Aligner(links, keys, steps)
    aligner.pair(num_old - 1, n - 1)
    aligner.run(steps.shape[0], 0)
    return np.asarray(aligner.partners)


@cython.final
cdef class _Aligner:
    cdef const int64_t[::1] indptr, others
    cdef const uint64_t[::1] labels
    cdef const uint64_t[:, ::1] keys
    cdef const int64_t[:, ::1] steps
    cdef int64_t[::1] partners
    # For each step a queue of the pairs that wait for it, linked through their old nodes.
    cdef int64_t[::1] heads, tails, behind
    # A hash of each node's links to paired nodes.
    cdef uint64_t[::1] contexts
    # The number of the search that last met each node.
    cdef int64_t[::1] seen
    # Candidates by depth and graph. What follows from a guess is worked out at depth 1.
    cdef int64_t[:, :, :, ::1] room
    cdef int64_t first_guess, searches, work

    def __init__(self, links, const uint64_t[:, ::1] keys, const int64_t[:, ::1] steps):
        self.indptr, self.others, self.labels = links
        self.keys, self.steps = keys, steps
        self.partners, self.behind, self.seen = np.full((3, keys.shape[1]), NONE, np.int64)
        self.heads, self.tails = np.full((2, steps.shape[0]), NONE, np.int64)
        self.contexts = np.zeros(keys.shape[1], np.uint64)
        longest = max(np.diff(links.indptr).max(), MOST_SKIPPED)
        self.room = np.empty((2, 2, longest, sizeof(Entry) // sizeof(int64_t)), np.int64)
        while self.first_guess < steps.shape[0] and not steps[self.first_guess, 1] & GUESS:
            self.first_guess += 1

    cdef int pair(self, int64_t old, int64_t new) except -1:
        cdef int64_t node, slot
        self.partners[old], self.partners[new] = new, old
        for node in (old, new):
            for slot in range(self.indptr[WAYS * node], self.indptr[WAYS * node + 2]):
                self.contexts[self.others[slot]] += mix(self.labels[slot] + old)
        self.enqueue(old, 0)
        return 0

    cdef void enqueue(self, int64_t old, int64_t step) noexcept:
        if self.heads[step] == NONE:
            self.heads[step] = old
        else:
            self.behind[self.tails[step]] = old
        self.tails[step], self.behind[old] = old, NONE

    cdef int run(self, int64_t limit, int64_t depth) except -1:
        """Until no pair waits for a step before `limit`."""
        cdef int64_t step, old, way
        cdef bint is_open
        while True:
            step = 0
            while step < limit and self.heads[step] == NONE:
                step += 1
            if step == limit:
                return 0
            old, is_open = self.heads[step], False
            self.heads[step] = self.behind[old]
            for way in range(OWNER):
                if self.has_unpaired(old, way) and self.has_unpaired(self.partners[old], way):
                    is_open = True
                    if self.steps[step, 1] & (1 << way):
                        self.take_step(old, way, step, depth)
            if is_open and step + 1 < self.steps.shape[0]:
                self.enqueue(old, step + 1)

    cdef int has_unpaired(self, int64_t node, int64_t way) except -1:
        cdef int64_t slot, row = WAYS * node + way
        tick(&self.work, 1 + self.indptr[row + 1] - self.indptr[row])
        for slot in range(self.indptr[row], self.indptr[row + 1]):
            if self.partners[self.others[slot]] == NONE:
                return True
        return False

    cdef int take_step(self, int64_t old, int64_t way, int64_t step, int64_t depth) except -1:
        cdef int64_t how = self.steps[step, 1], cost, least = 0, best_old = NONE, best_new = NONE
        cdef Run olds = self.candidates(old, way, step, <Entry*>&self.room[depth, 0, 0, 0])
        cdef Run news = self.candidates(
            self.partners[old], way, step, <Entry*>&self.room[depth, 1, 0, 0]
        )
        cdef Run these, those
        cdef uint64_t key
        while olds.start < olds.stop and news.start < news.stop:
            key = min(olds.start.key, news.start.key)
            these, those = take_run(&olds, key), take_run(&news, key)
            if how & SKIP:
                cost = narrow_to_nearest(&these, &those)
                if cost and (not least or cost < least):
                    least, best_old, best_new = cost, these.start.node, those.start.node
            elif how & GUESS:
                self.guess(these, those, how & CONTEXT)
            elif these.stop - these.start == 1 == those.stop - those.start:
                if self.partners[these.start.node] == NONE == self.partners[those.start.node]:
                    self.pair(these.start.node, those.start.node)
        return self.pair(best_old, best_new) if least else 0

    cdef int guess(self, Run olds, Run news, bint needs_context) except -1:
        """One pair at a time, since each may settle which of the others belong together."""
        cdef int64_t old, new
        while olds.start < olds.stop and news.start < news.stop:
            old, new = olds.start.node, news.start.node
            if self.is_stale(olds.start[0], needs_context):
                olds.start += 1
            elif self.is_stale(news.start[0], needs_context):
                news.start += 1
            else:
                self.pair(old, new)
                self.run(self.first_guess, 1)
        return 0

    cdef inline bint is_stale(self, Entry entry, bint needs_context) noexcept:
        return self.partners[entry.node] != NONE or (
            needs_context and <uint64_t>entry.rank != self.contexts[entry.node]
        )

    cdef Run candidates(self, int64_t node, int64_t way, int64_t step, Entry* room) noexcept:
        """Sorted by key. The rank is the distance for a SKIP, else any context."""
        cdef int64_t how = self.steps[step, 1], count, kept = 0, at, owner
        cdef Entry entry
        if how & SKIP:
            count = self.nearby(node, way, SHORT_SKIP if how & NARROW else MOST_SKIPPED, room)
        else:
            count = self.adjacent(node, way, room)
            if how & NARROW and count > FEW:
                count = 0
        for at in range(count):
            entry = room[at]
            owner = self.others[self.indptr[WAYS * entry.node + OWNER]]
            if self.keys[self.steps[step, 0], entry.node] and self.partners[owner] != NONE:
                if how & CONTEXT:
                    entry.rank = self.contexts[entry.node]
                    entry.key += entry.rank
                entry.key = mix(entry.key + self.keys[self.steps[step, 0], entry.node])
                entry.key += min(owner, self.partners[owner])
                room[kept] = entry
                kept += 1
        qsort(room, kept, sizeof(Entry), by_key)
        return Run(room, room + kept)

    cdef int64_t adjacent(self, int64_t node, int64_t way, Entry* room) noexcept:
        cdef int64_t slot, count = 0
        for slot in range(self.indptr[WAYS * node + way], self.indptr[WAYS * node + way + 1]):
            if self.partners[self.others[slot]] == NONE:
                room[count] = Entry(self.labels[slot], 0, self.others[slot])
                count += 1
        return count

    cdef int64_t nearby(self, int64_t node, int64_t way, int64_t reach, Entry* room) noexcept:
        """Breadth first through unpaired nodes, as far as whole rows fit."""
        cdef int64_t count = 0, done = 0, distance = 0, slot, first, last, other
        self.searches += 1
        while True:
            first, last = self.indptr[WAYS * node + way], self.indptr[WAYS * node + way + 1]
            if count + last - first <= MOST_SKIPPED:
                for slot in range(first, last):
                    other = self.others[slot]
                    if self.partners[other] == NONE and self.seen[other] != self.searches:
                        self.seen[other], room[count] = self.searches, Entry(0, distance + 1, other)
                        count += 1
            if done == count or room[done].rank == reach:
                return count
            node, distance = room[done].node, room[done].rank
            done += 1


cdef inline Run take_run(Run* entries, uint64_t key) noexcept:
    cdef Entry* start = entries.start
    while entries.start < entries.stop and entries.start.key == key:
        entries.start += 1
    return Run(start, entries.start)


cdef int64_t narrow_to_nearest(Run* olds, Run* news) noexcept:
    """Start both runs at the cheapest pair, and return its cost; 0 if there is none or a tie.

    The cost follows the nodes skipped. Skipping far more on one side costs extra, or a repeated
    block would be paired with a later copy.
    """
    cdef Entry* these = olds.start
    cdef Entry* those = news.start
    cdef int64_t num_old = olds.stop - these, num_new = news.stop - those
    cdef int64_t least = 0, lead, cost, i, j
    cdef bint is_tie = False
    for i in range(num_old):
        for j in range(num_new):
            lead = max(these[i].rank - those[j].rank, those[j].rank - these[i].rank)
            cost = 2 * (these[i].rank + those[j].rank) + lead + 4 * max(lead + 1 - SHORT_SKIP, 0)
            if not least or cost < least:
                least, is_tie, olds.start, news.start = cost, False, these + i, those + j
            elif cost == least:
                is_tie = True
    return 0 if is_tie else least
