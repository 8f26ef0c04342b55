"""The edges among some nodes, and their ends in the subgraph's own numbers.

A few nodes cost their rows and a sort of the edges found, whatever the size of the graph. Many
cost one pass over the edge list, O(V + E). Renumbering is linear in the edges kept.

Scratch memory is kept small. The allocator gives a large freed heap back to the system, and then
each page of the next call is a fault, which costs as much as reading hundreds of edges.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

from graphstore.kernels.bits cimport count_bits
from graphstore.kernels.columns cimport Column, Rows, Span, column_of, find_row, first_slot, rows_of
from graphstore.kernels.common cimport bad_span, damaged, index_t, outside, prefetch, tick
from graphstore.kernels.nodeset cimport (
    NodeSet, close_set, contains, mask_for, number_of, open_set, slot_of
)
from graphstore.kernels.records cimport EDGE, FIELDS, NEIGHBOR, Records, make_room, write
from graphstore.kernels.rows cimport node_at

import numpy as np

cdef enum:
    # In a row this many times longer than the selection, bisecting for each member is cheaper.
    HUB_EDGES_PER_MEMBER = 32
    # Below this many nodes per number given out, an entry for every node beats hashing.
    NODES_PER_HASHED_NUMBER = 64
    SLOTS_PER_NUMBER = 4
    # Counting each step would take as long as numbering nodes that come in order.
    NODES_PER_TICK = 1024
    EDGE_LOOKAHEAD = 32
    ID_LOOKAHEAD = 64
    ROW_LOOKAHEAD = 32
    OFFSET_LOOKAHEAD = 96
    MOST_RECORDS_AT_FIRST = 1 << 20


@cython.final
cdef class Selection:
    """Some nodes of a graph, to find the edges among. `len` ignores repeats.

    A member's place comes from a hash table if the set has no bitmap. Otherwise it comes from the
    member's rank, which takes a count for each word of the bitmap, and no entry for each node.
    """

    cdef NodeSet nodes
    cdef object borrowed
    cdef Column members
    cdef Column counts  # of the members before each word
    cdef Column places  # place + 1, by slot or by rank; empty if the rank is the place
    cdef int64_t mask

    def __cinit__(self, int64_t num_nodes, nodes):
        self.members, self.borrowed = column_of(nodes), [nodes]
        with nogil:
            open_set(&self.nodes, num_nodes, self.members)

    def __dealloc__(self):
        close_set(&self.nodes)

    def __len__(self):
        return self.nodes.members.size

    def find_places(self):
        """Get ready for `edges_in_rows`. No member may be a repeat."""
        if self.members.wide:
            find_places(self, <const int64_t*>self.members.data)
        else:
            find_places(self, <const int32_t*>self.members.data)

    cdef Column zeros(self, int64_t size) except *:
        array = np.zeros(size, self.borrowed[0].dtype)
        self.borrowed.append(array)
        return column_of(array)

    def edges_in_rows(self, csr, int64_t start, int64_t stop):
        """The `Records` of the edges from members start..stop to any member."""
        cdef Rows rows = rows_of(csr, self.nodes.num_nodes)
        cdef Column edge_ids = column_of(csr[2])
        if edge_ids.size != rows.indices.size:
            damaged("the edge ids do not match the edges")
        if not edge_ids.wide == rows.indices.wide == self.members.wide:
            damaged("the index arrays differ in width")
        if bad_span(start, stop, self.nodes.members.size) or not (self.mask or self.counts.size):
            raise IndexError(start, stop)
        cdef Records found = Records()
        cdef Span share = Span(start, stop)
        found.wide = edge_ids.wide
        with nogil:
            if found.wide:
                read_rows(&self.nodes, rows, <const int64_t*>rows.indices.data, share, found)
                place_records(self, <const int64_t*>edge_ids.data, edge_ids.size, found)
            else:
                read_rows(&self.nodes, rows, <const int32_t*>rows.indices.data, share, found)
                place_records(self, <const int32_t*>edge_ids.data, edge_ids.size, found)
        return found

    def edges_in_list(self, const index_t[::1] src, const index_t[::1] dst):
        """The ids of the edges among the nodes, ascending. Reads every edge, but needs no sort."""
        if src.shape[0] != dst.shape[0]:
            damaged("the sources and targets differ in number")
        result = np.empty(src.shape[0], f"i{sizeof(index_t)}")
        cdef index_t[::1] edges = result
        cdef NodeSet nodes = self.nodes
        cdef int64_t edge, source, target, count = 0, steps = 0
        with nogil:
            for edge in range(src.shape[0]):
                source, target = src[edge], dst[edge]
                if outside(source, nodes.num_nodes) or outside(target, nodes.num_nodes):
                    damaged("an edge names a node that does not exist")
                edges[count] = <index_t>edge
                count += contains(&nodes, source) & contains(&nodes, target)
                tick(&steps, 1)
        return result[:count] if 2 * count > len(result) else result[:count].copy()


cdef inline int64_t rank_of(
    const uint64_t* bits, const index_t* counts, int64_t node
) noexcept nogil:
    return counts[node >> 6] + count_bits(bits[node >> 6] & ~(~0ULL << (node & 63)))


cdef int find_places(Selection selection, const index_t* members) except -1:
    cdef const uint64_t* bits = selection.nodes.bits
    cdef int64_t size = selection.members.size, words = selection.nodes.num_nodes // 64 + 1, at
    cdef bint falls = False
    if bits == NULL:
        selection.mask = mask_for(size, SLOTS_PER_NUMBER, size + 1)
        selection.places = selection.zeros(selection.mask + 1)
    else:
        for at in range(1, size):
            falls |= members[at - 1] > members[at]
        selection.counts = selection.zeros(words)
        if falls:
            selection.places = selection.zeros(size)
    cdef index_t* counts = <index_t*>selection.counts.data
    cdef index_t* places = <index_t*>selection.places.data
    with nogil:
        for at in range(1, selection.counts.size):
            counts[at] = counts[at - 1] + <index_t>count_bits(bits[at - 1])
        if bits == NULL:
            for at in range(size):
                places[slot_of(members[at], places, selection.mask, members)] = <index_t>(at + 1)
        elif falls:
            for at in range(size):
                places[rank_of(bits, counts, members[at])] = <index_t>(at + 1)
    return 0


cdef inline int read_rows(
    const NodeSet* nodes, Rows rows, const index_t* indices, Span share, Records found
) except -1 nogil:
    """Add records that have a slot in place of the edge, and a node for the other end."""
    cdef const int64_t* members = nodes.members.items
    cdef const index_t* indptr = <const index_t*>rows.indptr.data
    cdef int64_t owner, unread = rows.indices.size, steps = 0
    cdef index_t* records
    cdef Span row
    # Room for twice what random nodes would have. Growing step by step leaves holes in the heap.
    cdef double n = max(nodes.num_nodes, 1)
    cdef double expected = unread * (nodes.members.size / n) * ((share.stop - share.start) / n)
    make_room(found, min(2 * <int64_t>expected, MOST_RECORDS_AT_FIRST) + 1, sizeof(index_t))
    for owner in range(share.start, share.stop):
        if owner + OFFSET_LOOKAHEAD < share.stop:
            prefetch(indptr + members[owner + OFFSET_LOOKAHEAD])
            prefetch(indices + indptr[members[owner + ROW_LOOKAHEAD]])
            prefetch(indices + indptr[members[owner + ROW_LOOKAHEAD] + 1] - 1)
        find_row(rows, members[owner], &row, &unread)
        if row.stop - row.start > HUB_EDGES_PER_MEMBER * nodes.members.size:
            bisect_row(nodes, rows, indices, row, owner, found)
        else:
            records = <index_t*>make_room(found, row.stop - row.start + 1, sizeof(index_t))
            found.size += filter_row(nodes, indices, row, owner, records)
        tick(&steps, 1 + row.stop - row.start)
    return 0


cdef inline int64_t filter_row(
    const NodeSet* nodes, const index_t* indices, Span row, int64_t owner, index_t* records
) except -1 nogil:
    """Return how many records count. Every edge is written, which takes no branch."""
    cdef const uint64_t* bits = nodes.bits
    cdef int64_t size = 0, num_nodes = nodes.num_nodes, slot, node
    if bits == NULL:
        for slot in range(row.start, row.stop):
            node = node_at(indices, slot, num_nodes)
            write(records + FIELDS * size, slot, owner, node)
            size += contains(nodes, node)
        return size
    # The same again, since the compiler would leave that test in the loop.
    for slot in range(row.start, row.stop):
        node = node_at(indices, slot, num_nodes)
        write(records + FIELDS * size, slot, owner, node)
        size += bits[node >> 6] >> (node & 63) & 1
    return size


cdef int bisect_row(
    const NodeSet* nodes, Rows rows, const index_t* indices, Span row, int64_t owner, Records found
) except -1 nogil:
    cdef int64_t at, member, slot
    for at in range(nodes.members.size):
        member = nodes.members.items[at]
        slot = first_slot(rows, row, member)
        while 0 <= slot < row.stop and indices[slot] == member:
            write(<index_t*>make_room(found, 1, sizeof(index_t)), slot, owner, member)
            found.size, slot = found.size + 1, slot + 1
    return 0


cdef int place_records(
    Selection selection, const index_t* edge_ids, int64_t num_edges, Records found
) except -1 nogil:
    """Turn each slot into its edge's id, and each other end into its place."""
    cdef const index_t* members = <const index_t*>selection.members.data
    cdef const index_t* counts = <const index_t*>selection.counts.data
    cdef const index_t* places = <const index_t*>selection.places.data
    cdef const uint64_t* bits = selection.nodes.bits
    cdef index_t* record = <index_t*>found.memory.items
    cdef int64_t size = found.size, steps = 0, at, place
    for at in range(size):
        if at + ID_LOOKAHEAD < size:
            prefetch(edge_ids + record[FIELDS * ID_LOOKAHEAD + EDGE])
        record[EDGE] = edge_ids[record[EDGE]]
        if outside(record[EDGE], num_edges):
            return damaged("an edge id is out of range")
        if bits == NULL:
            place = slot_of(record[NEIGHBOR], places, selection.mask, members)
        else:
            place = rank_of(bits, counts, record[NEIGHBOR])
        record[NEIGHBOR] = <index_t>place if places == NULL else places[place] - 1
        record += FIELDS
        tick(&steps, 1)
    return 0


def renumber(
    int64_t num_nodes,
    const index_t[::1] src,
    const index_t[::1] dst,
    const index_t[::1] edges,
    const index_t[::1] first,
):
    """Number the nodes `first`, then the ends of `edges` as they appear, source before target.

    Returns the nodes in that order, and the new sources and targets of the edges.
    """
    cdef int64_t num_edges = min(src.shape[0], dst.shape[0]), size = edges.shape[0]
    cdef int64_t most = min(first.shape[0] + 2 * size, num_nodes)
    cdef int64_t mask = mask_for(most, SLOTS_PER_NUMBER, num_nodes // NODES_PER_HASHED_NUMBER)
    dtype = f"i{sizeof(index_t)}"
    results = np.empty(most + 1, dtype), np.empty(size, dtype), np.empty(size, dtype)
    cdef index_t[::1] table = np.zeros((mask or num_nodes) + 1, dtype)
    cdef index_t[::1] nodes = results[0], new_src = results[1], new_dst = results[2]
    cdef int64_t at, edge, source, target, count = 0, steps = 0
    with nogil:
        for at in range(first.shape[0]):
            source = first[at]
            if outside(source, num_nodes):
                damaged("a node does not exist")
            number_of(source, &table[0], mask, &nodes[0], &count, branch=True)
            if at % NODES_PER_TICK == 0:
                tick(&steps, NODES_PER_TICK)
        # Gathering first keeps many reads in flight; numbering would wait for each in turn.
        for at in range(size):
            if at + EDGE_LOOKAHEAD < size:
                prefetch(&src[edges[at + EDGE_LOOKAHEAD]])
                prefetch(&dst[edges[at + EDGE_LOOKAHEAD]])
            edge = edges[at]
            if outside(edge, num_edges):
                damaged("an edge id is out of range")
            new_src[at], new_dst[at] = src[edge], dst[edge]
            tick(&steps, 1)
        for at in range(size):
            source, target = new_src[at], new_dst[at]
            if outside(source, num_nodes) or outside(target, num_nodes):
                damaged("an edge names a node that does not exist")
            new_src[at] = number_of(source, &table[0], mask, &nodes[0], &count, branch=True)
            new_dst[at] = number_of(target, &table[0], mask, &nodes[0], &count, branch=True)
            tick(&steps, 1)
    return results[0][:count].copy(), results[1], results[2]
