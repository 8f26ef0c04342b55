"""A DAG whose nodes merge into groups, kept in topological order so that searches stay short.

A *group* is what earlier merges made, known by its root. A *trial* is a set of groups, its
*parts*, that a question proposes to merge, known by its leader. A *unit* is a trial, or a group
that is in none.

The invariant: every edge between two groups leads to a higher rank. So a cycle that a trial
would close lies within the ranks that its parts span. That window is searched along the edges
and against them, a step each by turns, and the first search to end has the answer. A merge moves
only what that search found (after Pearce and Kelly, 2006, and Haeupler and others, 2012), so it
costs the cheaper of the two: a large group is not scanned when one node joins it.
"""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport qsort

from graphstore.kernels.common cimport damaged, index_t, outside, tick
from graphstore.kernels.groups cimport Node, Row, join_trials, part_after, root_of, unit_of, unite
from graphstore.kernels.ranks cimport (
    BACKWARD,
    FORWARD,
    Place,
    line_up,
    put_beside,
    renumber,
    take_out,
)

cdef enum Outcome:
    SEARCHING
    NO_CYCLE
    CYCLE

cdef struct Frame:
    # A unit on a search's path: where the search came in, and how far it has read the edges.
    int32_t entry
    int32_t unit
    int32_t part
    int32_t member
    int32_t previous_member
    int32_t at

cdef struct Search:
    int32_t* neighbours
    Frame* path
    int64_t depth
    int32_t* finished
    int64_t num_finished
    int64_t next_trial
    int32_t last_part  # at the window's far end, so its edges all leave the window
    int32_t closing  # the node at which a cycle came back to the path

cdef struct Trial:
    uint64_t low
    uint64_t high
    int32_t leader
    int32_t ends[2]  # its last part FORWARD and BACKWARD


def are_plain(groups, frozenset id_types, int64_t n, scopes):
    """Whether `groups` is a list of lists or tuples of valid ids, each within one scope.

    Such a question needs no resolving, which would take longer than the search.
    """
    if type(groups) is not list:
        return False
    for nodes in <list>groups:
        if type(nodes) is not list and type(nodes) is not tuple:
            return False
        for node in nodes:
            if type(node) not in id_types or not 0 <= node < n:
                return False
            if scopes is not None and scopes[node] != scopes[nodes[0]]:
                return False
    return True


@cython.final
@cython.auto_pickle(False)
cdef class Contraction:
    """The groups of a DAG, in O(V + E) memory. It answers one call at a time.

    Inside, a node is known by its slot: its position in `order`, which keeps neighbours close in
    memory whatever their ids. `slots` is the inverse of `order`; `src` and `dst` hold slots.
    """

    cdef readonly dict names  # a member for each name that a merge gave, the newest last
    cdef readonly int64_t work  # search steps and renumbered groups so far
    cdef const int32_t[::1] order, slots
    cdef list memory
    cdef int64_t n, question, num_trials, steps
    cdef Node* nodes
    cdef Place* places  # one more than nodes: the last marks where the order starts
    cdef int32_t* parts
    cdef Trial* trials
    cdef Search searches[2]
    cdef int winner  # the way of the search that ended first
    cdef uint64_t lowest, width
    cdef bint busy, any_path

    def __cinit__(self, order, slots, const int32_t[::1] src, const int32_t[::1] dst):
        self.order, self.slots, self.n = order, slots, len(order)
        self.names, self.memory = {}, []
        self.nodes = <Node*>self._zeros(self.n, sizeof(Node))
        self.places = <Place*>self._zeros(self.n + 1, sizeof(Place))
        self.parts = <int32_t*>self._zeros(self.n, sizeof(int32_t))
        self.trials = <Trial*>self._zeros(self.n // 2, sizeof(Trial))
        cdef int way
        for way in range(2):
            self.searches[way].neighbours = <int32_t*>self._zeros(len(src), sizeof(int32_t))
            self.searches[way].path = <Frame*>self._zeros(self.n, sizeof(Frame))
            self.searches[way].finished = <int32_t*>self._zeros(self.n, sizeof(int32_t))
        cdef int64_t at
        with nogil:
            if src.shape[0] != dst.shape[0]:
                damaged("the edges have more sources than targets, or fewer")
            for at in range(src.shape[0]):
                if outside(dst[at], self.n) or outside(src[at], dst[at]):
                    damaged("the edge list and the out-edges disagree")
            for at in range(self.n):
                self.nodes[at].parent = -1
            line_up(self.places, self.n + 1)
            self._fill_rows(FORWARD, src, dst)
            self._fill_rows(BACKWARD, dst, src)

    cdef void* _zeros(self, int64_t count, int64_t size) except NULL:
        cdef uint8_t[::1] block = np.zeros((count + 1) * size, np.uint8)
        self.memory.append(block)
        return &block[0]

    cdef int _fill_rows(
        self, int way, const int32_t[::1] near, const int32_t[::1] far
    ) except -1 nogil:
        cdef int64_t at, start = 0
        cdef Row* row
        for at in range(near.shape[0]):
            self.nodes[near[at]].rows[way].count += 1
            tick(&self.steps, 1)
        for at in range(self.n):
            row = &self.nodes[at].rows[way]
            row.start, row.next_member = start, <int32_t>at
            start += row.count
            row.count = 0
        for at in range(near.shape[0]):
            row = &self.nodes[near[at]].rows[way]
            self.searches[way].neighbours[row.start + row.count] = far[at]
            row.count += 1
            tick(&self.steps, 1)
        return 0

    def would_cycle(self, list groups):
        """Whether merging each list of ids, all at once, would make a cycle."""
        return self._ask(groups, False)

    def has_path(self, int64_t source, int64_t target):
        cdef int32_t start = self._group_of(source), end = self._group_of(target)
        if self._rank(start) >= self._rank(end):
            return start == end
        return self._ask([[source, target]], True)

    def find_cycle(self, list groups):
        """The edges between units, as (source, target) in the cycle's order, or None."""
        return self._cycle() if self._ask(groups, False) else None

    def merge(self, list nodes, name):
        """Make one group of `nodes`, or else change nothing and return as `find_cycle` does.

        Nothing can interrupt it once the search has ended, which is why the name is kept here.
        """
        if self._ask([nodes], False):
            return self._cycle()
        if name is not None:
            self.names.pop(name, None)
            self.names[name] = nodes[0]
        if self.num_trials:
            self._commit()
        return None

    def root(self, int64_t node):
        """The same number for all the members of a group."""
        return self._group_of(node)

    def label(self, index_t[::1] labels):
        """Number the groups by their smallest ids, and return how many there are."""
        cdef int32_t[::1] numbers = np.full(self.n, -1, np.int32)
        cdef int32_t count = 0, root
        cdef int64_t node
        for node in range(labels.shape[0]):
            root = self._group_of(node)
            if numbers[root] < 0:
                numbers[root] = count
                count += 1
            labels[node] = numbers[root]
        return count

    cdef int _check_idle(self) except -1:
        if self.busy:  # The caller's lock keeps threads out, but not a signal handler.
            raise RuntimeError("the checker was called in the middle of one of its own searches")
        return 0

    cdef int32_t _group_of(self, int64_t node) except -1:
        self._check_idle()
        if outside(node, self.slots.shape[0]) or outside(self.slots[node], self.n):
            raise IndexError(node)
        return root_of(self.nodes, self.slots[node])

    cdef inline uint64_t _rank(self, int32_t group) noexcept nogil:
        return self.places[group].rank - self.places[self.n].rank

    cdef bint _ask(self, list groups, bint any_path) except -1:
        """Whether the trials close a cycle. With `any_path`, so does an edge between two parts."""
        self._check_idle()
        cdef int64_t num_parts = self._propose(groups)
        cdef bint found
        self.busy, self.any_path = True, any_path
        try:
            with nogil:
                self._list_trials(num_parts)
                found = self._search_windows()
        finally:
            self.busy = False
        return found

    cdef int64_t _propose(self, list groups) except -1:
        """Join the groups of each list of ids in a trial. Fill `parts` and return their number."""
        cdef int64_t count = 0
        cdef int32_t part, leader, other
        cdef Node* state = self.nodes
        self.question += 2
        for nodes in groups:
            leader = -1
            for node in nodes:
                part = self._group_of(node)
                if state[part].tried != self.question:
                    state[part].tried = self.question
                    state[part].leader = state[part].next_part = self.parts[count] = part
                    count += 1
                other = unit_of(self.nodes, part, self.question)
                if leader < 0:
                    leader = other
                elif other != leader:
                    join_trials(state, leader, other)
        return count

    cdef void _list_trials(self, int64_t num_parts) noexcept nogil:
        """Fill `trials` with those of two parts or more, by their lowest rank."""
        cdef int64_t at
        cdef int32_t leader, part
        cdef Trial* trial
        self.num_trials = 0
        for at in range(num_parts):
            leader = self.parts[at]
            part = part_after(self.nodes, leader, self.question)
            if unit_of(self.nodes, leader, self.question) != leader or part == leader:
                continue
            trial = &self.trials[self.num_trials]
            self.num_trials += 1
            trial.leader = trial.ends[FORWARD] = trial.ends[BACKWARD] = leader
            trial.low = trial.high = self._rank(leader)
            while part != leader:
                if self._rank(part) < trial.low:
                    trial.low, trial.ends[BACKWARD] = self._rank(part), part
                if self._rank(part) > trial.high:
                    trial.high, trial.ends[FORWARD] = self._rank(part), part
                part = part_after(self.nodes, part, self.question)
        qsort(self.trials, self.num_trials, sizeof(Trial), _by_lowest_rank)

    cdef bint _search_windows(self) except -1 nogil:
        """A cycle loses rank only inside trials, so those whose spans overlap share a window."""
        cdef int64_t first = 0, stop, top
        while first < self.num_trials:
            top, stop = first, first + 1
            while stop < self.num_trials and self.trials[stop].low < self.trials[top].high:
                if self.trials[stop].high > self.trials[top].high:
                    top = stop
                stop += 1
            self.searches[FORWARD].last_part = self.trials[top].ends[FORWARD]
            self.searches[BACKWARD].last_part = self.trials[first].ends[BACKWARD]
            self.lowest = self.places[self.searches[BACKWARD].last_part].rank
            self.width = self.trials[top].high - self.trials[first].low
            if self._race(first, stop) == CYCLE:
                return True
            first = stop
        return False

    cdef int _race(self, int64_t first, int64_t stop) except -1 nogil:
        """Search from `trials[first:stop]` both ways by turns, until one search ends."""
        cdef int way
        cdef Outcome outcome
        for way in range(2):
            self.searches[way].depth = self.searches[way].num_finished = 0
            self.searches[way].next_trial = first
        while True:
            self.work += 2
            tick(&self.steps, 2)
            self.winner, outcome = FORWARD, self._step(FORWARD, stop)
            if outcome == SEARCHING:
                self.winner, outcome = BACKWARD, self._step(BACKWARD, stop)
            if outcome != SEARCHING:
                return outcome

    cdef inline Outcome _step(self, int way, int64_t stop) noexcept nogil:
        """One step of a depth-first search over units: follow an edge, or move on to more."""
        cdef Search* search = &self.searches[way]
        cdef int32_t node, group, unit
        if search.depth == 0:
            if search.next_trial == stop:
                return NO_CYCLE
            unit = self.trials[search.next_trial].leader
            search.next_trial += 1
            return self._enter(way, unit, unit)
        cdef Frame* frame = &search.path[search.depth - 1]
        cdef Row* row = &self.nodes[frame.member].rows[way]
        if frame.at == row.count or frame.part == search.last_part:
            self._move_on(way, frame)
            return SEARCHING
        node = search.neighbours[row.start + frame.at]
        group = root_of(self.nodes, node)
        if group == frame.part:
            row.count -= 1
            search.neighbours[row.start + frame.at] = search.neighbours[row.start + row.count]
            return SEARCHING
        frame.at += 1
        if self.places[group].rank - self.lowest > self.width:
            return SEARCHING
        unit = unit_of(self.nodes, group, self.question)
        if unit == frame.unit and not self.any_path:
            return SEARCHING
        return self._enter(way, unit, node)

    cdef inline Outcome _enter(self, int way, int32_t unit, int32_t node) noexcept nogil:
        cdef Search* search = &self.searches[way]
        cdef Row* row = &self.nodes[unit].rows[way]
        if row.seen == self.question:
            search.closing = node
            return CYCLE
        if row.seen < self.question:
            row.seen = self.question
            search.path[search.depth] = Frame(node, unit, unit, unit, unit, 0)
            search.depth += 1
        return SEARCHING

    cdef inline void _move_on(self, int way, Frame* frame) noexcept nogil:
        """Go to the part's next member, else to the unit's next part, else finish the unit."""
        cdef Search* search = &self.searches[way]
        cdef Row* row = &self.nodes[frame.member].rows[way]
        if row.count == 0 and frame.member != frame.part:
            self.nodes[frame.previous_member].rows[way].next_member = row.next_member
        else:
            frame.previous_member = frame.member
        frame.member, frame.at = row.next_member, 0
        if frame.member != frame.part and frame.part != search.last_part:
            return
        frame.member = frame.part = part_after(self.nodes, frame.part, self.question)
        if frame.part == frame.unit:
            self.nodes[frame.unit].rows[way].seen += 1
            search.finished[search.num_finished] = frame.unit
            search.num_finished += 1
            search.depth -= 1

    cdef list _cycle(self):
        cdef Search* search = &self.searches[self.winner]
        cdef int32_t node = search.closing
        cdef int32_t unit = unit_of(self.nodes, root_of(self.nodes, node), self.question)
        cdef Frame* frame = search.path + search.depth
        cdef int64_t[:, ::1] edges = np.empty((search.depth, 2), np.int64)
        cdef int64_t count = 0
        while count == 0 or frame.unit != unit:
            frame -= 1
            edges[count, self.winner] = self.order[frame.member]
            edges[count, 1 - self.winner] = self.order[node]
            node = frame.entry
            count += 1
        return np.asarray(edges)[:count][::-1 if self.winner == FORWARD else 1].tolist()

    cdef void _commit(self) noexcept nogil:
        """Merge the one trial at the window's far end, with what the search found beyond it."""
        cdef int way = self.winner
        cdef Search* search = &self.searches[way]
        cdef int32_t border = self.places[search.last_part].beside[way], anchor = border
        cdef int32_t leader = self.trials[0].leader, root = leader
        cdef int32_t part = part_after(self.nodes, leader, self.question)
        cdef int64_t at, count = search.num_finished
        for at in range(count):
            take_out(self.places, search.finished[at])
        while part != leader:
            take_out(self.places, part)
            root = unite(self.nodes, root, part)
            part = part_after(self.nodes, part, self.question)
        search.finished[count - 1] = root
        # A unit finishes after all that it leads to, so this order is topological.
        for at in range(count):
            put_beside(self.places, search.finished[at], anchor, 1 - way)
            anchor = search.finished[at]
        anchor = self.places[root].beside[BACKWARD] if way == FORWARD else border
        self.work += renumber(self.places, anchor, count)


cdef int _by_lowest_rank(const void* left, const void* right) noexcept nogil:
    cdef uint64_t a = (<const Trial*>left).low, b = (<const Trial*>right).low
    return (a > b) - (a < b)
