"""Whether and where two searches from opposite ends meet, and the way that led there.

They advance by turns, the cheaper first, so together they cost a few times the cheaper one.
A turn may take several narrow levels unweighed, so a hub far down a chain may be read in vain.
"""

from cpython.object cimport PyObject_GenericSetAttr
from libc.stdint cimport INT64_MAX, int64_t, uint8_t

from graphstore.kernels.bits cimport count_bits
from graphstore.kernels.columns cimport Column, Span, column_of, find_row, first_slot, item, put
from graphstore.kernels.common cimport damaged, outside, tick
from graphstore.kernels.nodeset cimport NodeSet, contains, has_mark
from graphstore.kernels.search cimport NARROW_LEVEL, NODES_PER_SCANNING_NODE, Search

import numpy as np

cdef object empty = np.empty

cdef enum:
    # Narrow levels on one side often settle the question before a wide one on the other is read.
    NEXT_LEVEL_WEIGHT = 4
    HUB_EDGES = 64

cdef struct Way:
    Column nodes
    Column edges


cdef inline int64_t cost_of_turn(Search search) except -1 nogil:
    cdef int64_t edges_read = search.ahead.indices.size - search.unread_ahead
    return search.size() + edges_read + NEXT_LEVEL_WEIGHT * search.frontier_edges()


cdef int64_t take_turn(Search search, const NodeSet* goal) except -2 nogil:
    """Advance a little. Return the nearest new node that is in `goal`, if given, or -1."""
    search.goal = goal
    # Few enough narrow levels that going too far costs less than the search has so far.
    search.advance(1 + search.size() // (2 * NARROW_LEVEL))
    search.goal = NULL
    return search.met


cdef int64_t race(
    Search forward, Search backward, bint until_met, int64_t most_nodes=INT64_MAX
) except -2 nogil:
    """Advance whichever search has the cheaper turn, until one is exhausted; return -1.

    So a hub or a large region near one end costs nothing if the other end settles the question.
    With `until_met`, stop at the first node that both have seen, and return it. Stop too once
    `forward` has over `most_nodes`.
    """
    cdef int64_t forward_cost = -1, backward_cost = -1, shared = -1
    cdef bint forwards = True
    while shared < 0 and not forward.exhausted() and not backward.exhausted():
        if forward.size() > most_nodes:
            break
        if forward_cost < 0:
            forward_cost = cost_of_turn(forward)
        if backward_cost < 0:
            backward_cost = cost_of_turn(backward)
        # A side keeps its turn until it is a quarter ahead, while its rows are in the cache.
        if 4 * max(forward_cost, backward_cost) > 5 * min(forward_cost, backward_cost):
            forwards = forward_cost < backward_cost
        if forwards:
            shared = take_turn(forward, &backward.seen if until_met else NULL)
            forward_cost = -1
        else:
            shared = take_turn(backward, &forward.seen if until_met else NULL)
            backward_cost = -1
    return shared


def shortest(
    type kind not None, Search forward not None, Search backward not None, out_edge_ids, in_edge_ids
):
    """A shortest path between two new searches, each from one node, as a `kind`; or None.

    They had no node in common one level before they met, so no path can be shorter.
    """
    cdef Column out_ids = column_of(out_edge_ids), in_ids = column_of(in_edge_ids)
    cdef int64_t shared = forward.starts.items[0], first, last, before, after
    with nogil:
        if not contains(&backward.seen, shared):
            shared = race(forward, backward, True)
        if shared >= 0:
            first, last = place_of(forward, shared, &before), place_of(backward, shared, &after)
    if shared < 0:
        return None
    nodes, edges = empty(before + after + 1, forward.dtype), empty(before + after, forward.dtype)
    cdef Way way = Way(column_of(nodes), column_of(edges))
    with nogil:
        put(way.nodes, before, shared)
        trace(forward, first, before, out_ids, in_ids, way, before, -1)
        trace(backward, last, after, in_ids, out_ids, way, before, 1)
    path = kind.__new__(kind)  # A frozen class's `__init__` takes as long as a short search.
    PyObject_GenericSetAttr(path, "nodes", nodes)
    PyObject_GenericSetAttr(path, "edges", edges)
    return path


def connects(Search forward not None, Search backward not None):
    """Whether `shortest` would find a path."""
    cdef int64_t target = backward.starts.items[0]
    cdef int64_t enough = forward.seen.num_nodes // NODES_PER_SCANNING_NODE
    cdef bint found = contains(&forward.seen, target)
    with nogil:
        found = found or race(forward, backward, True, enough) >= 0
        if not found and not backward.exhausted() and forward.scan_if_ordered(target):
            found = contains(&forward.seen, target)
        found = found or race(forward, backward, True) >= 0
    return found


def overlap(Search forward not None, Search backward not None):
    """The nodes that both of two searches of one graph can reach, ascending.

    The first to finish fences the other in: no way to a common node leads outside it.
    """
    with nogil:
        race(forward, backward, False)
    cdef Search finished = forward if forward.exhausted() else backward
    cdef Search other = backward if finished is forward else forward
    other.fence = &finished.seen
    try:
        other.run()
    finally:
        other.fence = NULL

    nodes = finished.ascending()
    shared = np.empty(len(nodes), np.uint8)
    cdef Column candidates = column_of(nodes)
    cdef uint8_t[::1] is_shared = shared
    cdef int64_t at
    with nogil:
        for at in range(candidates.size):
            is_shared[at] = contains(&other.seen, item(candidates, at))
    return nodes[shared.view(np.bool_)]


cdef int64_t place_of(Search search, int64_t node, int64_t* depth) noexcept nogil:
    """Where a node of the last level stands among the members. `depth` gets that level."""
    cdef int64_t at = search.seen.members.size - 1, word
    while search.seen.members.items[at] != node:
        at -= 1
    depth[0] = 0
    for word in range(search.level_marks.size):
        depth[0] += count_bits(search.level_marks.items[word])
    return at


cdef int trace(
    Search search,
    int64_t at,
    int64_t depth,
    Column ahead_ids,
    Column behind_ids,
    Way way,
    int64_t place,
    int step,
) except -1 nogil:
    """Write the way from member `at` back to the start, going by `step` from `place` in `way`.

    Each step is looked for in the level before it, among the node's neighbours `behind`, or for a
    hub in the rows that the search has just read. That costs less than the search did, and spares
    every search the recording of parents.
    """
    cdef int64_t* members = search.seen.members.items
    cdef int64_t node, slot, low, high
    cdef int64_t unread = search.behind.indices.size, unread_ahead = search.ahead.indices.size
    cdef Column edge_ids
    cdef Span row
    for _ in range(depth):
        node, slot = members[at], -1
        while at > 0 and not has_mark(&search.level_marks, at):
            at -= 1
        find_row(search.behind, node, &row, &unread)
        if row.stop - row.start > HUB_EDGES:
            edge_ids = ahead_ids
            while at > 0 and slot < 0:
                at -= 1
                find_row(search.ahead, members[at], &row, &unread_ahead)
                slot = first_slot(search.ahead, row, node)
        elif row.start < row.stop:
            edge_ids = behind_ids
            low = item(search.behind.indices, row.start)
            high = item(search.behind.indices, row.stop - 1)
            while at > 0 and slot < 0:
                at -= 1
                if low <= members[at] <= high:
                    slot = first_slot(search.behind, row, members[at])
        if slot < 0:
            return damaged("the in-edges and out-edges disagree, or a row is unsorted")
        if outside(slot, edge_ids.size) or outside(item(edge_ids, slot), edge_ids.size):
            return damaged("an edge's id is out of range")
        tick(&search.steps, 1)
        put(way.edges, min(place, place + step), item(edge_ids, slot))
        place += step
        put(way.nodes, place, members[at])
    return 0
