"""The lightest paths from one node, or between two, where no weight is negative.

Dijkstra (1959), with the queue in frontier.pxd; between two nodes, from both ends at once.
O((V + E) log V) time and O(V) space. An edge of infinite weight improves no distance, and so is
never taken.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint64_t

from graphstore.kernels.columns cimport Column, Span, column_of, find_row, item, prefetch_item, put
from graphstore.kernels.common cimport bad_span, damaged, outside, prefetch
from graphstore.kernels.frontier cimport Frontier, add, feed, open_frontier
from graphstore.kernels.heap cimport Entry, pop
from graphstore.kernels.meter cimport Meter, meter_for, record
from graphstore.kernels.nodeset cimport has_bit, set_bit
from graphstore.kernels.weights cimport (
    WeightedRows,
    edge_at,
    neighbor_at,
    prefetch_row,
    weight_of,
    weighted_rows,
)

cdef enum:
    STEPS_PER_POP = 16
    # How many entries early to ask for what a row points at. The row and its offset come earlier.
    LOOKAHEAD = 4
    MOST_PREFETCHED_EDGES = 32

cdef struct Meeting:
    # These two are of the search from the other end.
    const double* distances
    const uint64_t* reached
    double length  # of the lightest path so far, which passes `node`
    int64_t node


cdef inline int64_t unsettled_mask(const uint64_t* settled, int64_t node) noexcept nogil:
    """All ones, or 0 for a settled node, so that an edge to it reads item 0 of each array.

    That spares half of all cache misses. A branch would be mispredicted as often.
    """
    return <int64_t>has_bit(settled, node) - 1


@cython.final
cdef class Dijkstra:
    """A search from `start`. With `keep_tree`, it notes each node's parent and edge from there.

    `run` gives every node a distance. A meeting may be near, so it gives one only to the `reached`.
    """

    cdef readonly object distances, parents, parent_edges
    cdef object borrowed
    cdef WeightedRows graph
    cdef Frontier frontier
    cdef Column parent_column, edge_column
    cdef uint64_t* reached
    cdef int64_t start, unread
    cdef bint keep_tree

    def __init__(self, int64_t num_nodes, adjacency, weights, int64_t start, bint keep_tree):
        if outside(start, num_nodes):
            raise IndexError(start)
        self.graph = weighted_rows(adjacency, weights, num_nodes)
        self.start, self.unread, self.keep_tree = start, self.graph.edge_ids.size, keep_tree
        self.distances = np.empty(num_nodes)
        tree = np.empty((2, num_nodes * keep_tree), adjacency[0].dtype)
        self.parents, self.parent_edges = tree[0], tree[1]
        self.parent_column, self.edge_column = column_of(self.parents), column_of(self.parent_edges)
        reached = np.zeros(num_nodes // 64 + 1, np.uint64)
        self.reached = <uint64_t*>column_of(reached).data
        memory = open_frontier(&self.frontier, <double*>column_of(self.distances).data, num_nodes)
        self.borrowed = adjacency, weights, memory, reached
        set_bit(self.reached, start)
        add(&self.frontier, start, 0)

    def run(self, advance):
        """Find every distance. `advance` is told how many more nodes are settled."""
        cdef Meter meter = meter_for(advance)
        self.distances.fill(INFINITY)
        self.distances[self.start] = 0
        with nogil:
            while self.nearest() < INFINITY:
                self.settle_next(&meter, NULL)

    cdef inline int settle_next(self, Meter* meter, Meeting* meeting) except -1 nogil:
        cdef WeightedRows graph = self.graph
        cdef double* distances = self.frontier.heap.costs
        cdef Entry nearest = pop(&self.frontier.heap)
        cdef uint64_t* settled = self.frontier.settled
        cdef int64_t slot, node, edge, mask
        cdef double distance
        cdef Span row
        if has_bit(settled, nearest.node):
            return record(meter, STEPS_PER_POP, 0)
        set_bit(settled, nearest.node)
        find_row(graph.rows, nearest.node, &row, &self.unread)
        for slot in range(row.start, row.stop):
            node, edge = neighbor_at(&graph, slot), edge_at(&graph, slot)
            mask = unsettled_mask(settled, node)
            distance = nearest.cost + weight_of(&graph, edge & mask)
            if meeting != NULL and not has_bit(self.reached, node):
                set_bit(self.reached, node)
                distances[node] = INFINITY
            if mask & (distance < distances[node & mask]):
                add(&self.frontier, node, distance)
                if self.keep_tree:
                    put(self.parent_column, node, nearest.node)
                    put(self.edge_column, node, edge)
                if meeting != NULL and has_bit(meeting.reached, node):
                    distance += meeting.distances[node]
                    if distance < meeting.length:
                        meeting.length, meeting.node = distance, node
        return record(meter, STEPS_PER_POP + row.stop - row.start, 1)

    cdef inline double nearest(self) noexcept nogil:
        """Bring the entry that is next to the top of the heap, and return its cost."""
        cdef Frontier* frontier = &self.frontier
        cdef Entry* soon
        while feed(frontier):
            if frontier.fed + 4 * LOOKAHEAD < frontier.run_size:
                soon = frontier.run + frontier.fed
                prefetch_item(self.graph.rows.indptr, soon[4 * LOOKAHEAD].node)
                if not has_bit(frontier.settled, soon[2 * LOOKAHEAD].node):
                    prefetch_row(&self.graph, soon[2 * LOOKAHEAD].node)
                if not has_bit(frontier.settled, soon[LOOKAHEAD].node):
                    self.prefetch_unsettled(soon[LOOKAHEAD].node)
        return frontier.heap.entries[0].cost if frontier.heap.size else INFINITY

    cdef inline void prefetch_unsettled(self, int64_t source) noexcept nogil:
        cdef WeightedRows graph = self.graph
        cdef int64_t start = item(graph.rows.indptr, source), slot, node, mask
        cdef int64_t stop = item(graph.rows.indptr, source + 1)
        if bad_span(start, stop, graph.edge_ids.size):
            return
        for slot in range(start, min(stop, start + MOST_PREFETCHED_EDGES)):
            node = item(graph.rows.indices, slot)
            if outside(node, graph.num_nodes):
                return
            mask = unsettled_mask(self.frontier.settled, node)
            prefetch(self.frontier.heap.costs + (node & mask))
            if graph.weights != NULL:
                prefetch(graph.weights + (item(graph.edge_ids, slot) & mask))

    cdef inline double unread_after_next(self) noexcept nogil:
        """A float, since offsets that are not checked yet could overflow."""
        cdef Column indptr = self.graph.rows.indptr
        cdef int64_t node = self.frontier.heap.entries[0].node
        return <double>self.unread - item(indptr, node + 1) + item(indptr, node)

    def way_back(self, int64_t node):
        """The nodes and the edges from `node`, where a meeting was, back to the start."""
        if not self.keep_tree or outside(node, self.graph.num_nodes):
            raise KeyError(node)
        if not has_bit(self.reached, node) or self.frontier.heap.costs[node] == INFINITY:
            raise KeyError(node)
        cdef int64_t count = 0, step = node, at
        with nogil:
            while step != self.start:
                step, count = item(self.parent_column, step), count + 1
                if count == self.graph.num_nodes:
                    damaged("a weight has changed during a search")
        nodes, edges = np.empty(count + 1, self.parents.dtype), np.empty(count, self.parents.dtype)
        cdef Column node_column = column_of(nodes), edge_column = column_of(edges)
        with nogil:
            for at in range(count):
                put(node_column, at, node)
                put(edge_column, at, item(self.edge_column, node))
                node = item(self.parent_column, node)
            put(node_column, count, node)
        return nodes, edges


def lightest_meeting(Dijkstra forward not None, Dijkstra backward not None, advance):
    """A node on a lightest path between two new searches of one graph, or None.

    The one that will then have read fewer edges goes next, so a hub at one end need not be read.
    A path not yet seen weighs at least the sum of their nearest distances, so they stop before any
    node is settled by both: even where a cycle weighs nothing, the ways back share only this node.
    """
    if forward.start == backward.start:
        return forward.start
    cdef Meeting meeting = Meeting(NULL, NULL, INFINITY, -1)
    cdef Meter meter = meter_for(advance)
    with nogil:
        while forward.nearest() + backward.nearest() < meeting.length:
            if forward.unread_after_next() >= backward.unread_after_next():
                meeting.distances, meeting.reached = backward.frontier.heap.costs, backward.reached
                forward.settle_next(&meter, &meeting)
            else:
                meeting.distances, meeting.reached = forward.frontier.heap.costs, forward.reached
                backward.settle_next(&meter, &meeting)
    return meeting.node if meeting.node >= 0 else None
