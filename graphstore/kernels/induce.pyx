"""The two halves of cutting a subgraph: find the edges among some nodes, then renumber them."""

cimport cython
from cpython.mem cimport PyMem_RawFree
from libc.stdint cimport int64_t

from graphstore.kernels.common cimport bad_span, damaged, index_t, outside, prefetch, tick
from graphstore.kernels.nodeset cimport (
    IdList, NodeSet, append, close_set, contains, home_slot, open_set, reserve
)
from graphstore.kernels.columns cimport (
    Column, Rows, Span, column_of, first_slot, item, next_row, prefetch_item, put, rows_of
)

import numpy as np

cdef enum:
    # In a row this many times longer than the selection, bisecting for each member is cheaper.
    HUB_EDGES_PER_MEMBER = 32
    # Below this many nodes per number given out, an entry for every node beats hashing.
    NODES_PER_HASHED_NUMBER = 64
    EDGE_LOOKAHEAD = 32


@cython.final
cdef class Selection:
    """Some nodes of a graph, to find the edges among. `len` ignores repeats."""

    cdef NodeSet nodes

    def __cinit__(self, int64_t num_nodes, nodes):
        cdef Column members = column_of(nodes)
        with nogil:
            open_set(&self.nodes, num_nodes, members)

    def __dealloc__(self):
        close_set(&self.nodes)

    def __len__(self):
        return self.nodes.members.size

    def edges_in_rows(self, csr, int64_t start, int64_t stop):
        """The ids of the edges from members start..stop to any member, unordered and unchecked.

        It reads only those members' rows.
        """
        cdef Rows rows = rows_of(csr, self.nodes.num_nodes)
        cdef Column edge_ids = column_of(csr[2]), edges
        cdef IdList slots = IdList(NULL, 0, 0)
        cdef int64_t at
        if edge_ids.size != rows.indices.size:
            damaged("the edge ids do not match the edges")
        if bad_span(start, stop, self.nodes.members.size):
            raise IndexError(start, stop)
        try:
            with nogil:
                self.find_slots(rows, Span(start, stop), &slots)
            result = np.empty(slots.size, csr[2].dtype)
            edges = column_of(result)
            with nogil:
                for at in range(edges.size):
                    if at + EDGE_LOOKAHEAD < edges.size:
                        prefetch_item(edge_ids, slots.items[at + EDGE_LOOKAHEAD])
                    put(edges, at, item(edge_ids, slots.items[at]))
        finally:
            PyMem_RawFree(slots.items)
        return result

    cdef int find_slots(self, Rows rows, Span share, IdList* slots) except -1 nogil:
        """Append to `slots` where in the CSR each of the edges stands."""
        cdef IdList members = self.nodes.members
        cdef int64_t at, steps = 0, unread = rows.indices.size
        cdef Span row
        for at in range(share.start, share.stop):
            next_row(rows, members.items + at, share.stop - at, &row, &unread)
            if row.stop - row.start > HUB_EDGES_PER_MEMBER * members.size:
                self.bisect_row(rows, row, slots)
            else:
                self.filter_row(rows, row, slots)
            tick(&steps, 1 + row.stop - row.start)
        return 0

    cdef inline int filter_row(self, Rows rows, Span row, IdList* slots) except -1 nogil:
        reserve(slots, slots.size + row.stop - row.start)
        cdef NodeSet nodes = self.nodes
        cdef int64_t* found = slots.items
        cdef int64_t slot, neighbor, count = slots.size
        for slot in range(row.start, row.stop):
            neighbor = item(rows.indices, slot)
            if outside(neighbor, nodes.num_nodes):
                return damaged("an edge names a node that does not exist")
            found[count] = slot
            count += contains(&nodes, neighbor)
        slots.size = count
        return 0

    cdef int bisect_row(self, Rows rows, Span row, IdList* slots) except -1 nogil:
        cdef int64_t at, member, slot
        for at in range(self.nodes.members.size):
            member = self.nodes.members.items[at]
            slot = first_slot(rows, row, member)
            while 0 <= slot < row.stop and item(rows.indices, slot) == member:
                append(slots, slot)
                slot += 1
        return 0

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


cdef inline int64_t number_of(
    int64_t node, index_t* table, int64_t mask, index_t* nodes, int64_t* count
) noexcept nogil:
    """The position of `node` in `nodes`, to which it is appended if new.

    `table` holds position + 1, or 0 in a free slot. With no `mask` a node's slot is its id.
    """
    cdef int64_t slot = node
    if mask:
        slot = home_slot(node, mask)
        while table[slot] != 0 and nodes[table[slot] - 1] != node:
            slot = (slot + 1) & mask
    if table[slot] == 0:
        nodes[count[0]] = <index_t>node
        count[0] += 1
        table[slot] = <index_t>count[0]
    return table[slot] - 1


def renumber(
    int64_t num_nodes,
    const index_t[::1] src,
    const index_t[::1] dst,
    const index_t[::1] edges,
    const index_t[::1] first,
    bint closed,
):
    """Number the nodes `first`, then the ends of `edges` as they appear, source before target.

    Returns the nodes in that order, and the new sources and targets of the edges.
    `closed` means that the ends should all be among `first`.
    """
    cdef int64_t num_edges = min(src.shape[0], dst.shape[0]), size = edges.shape[0]
    cdef int64_t most = min(first.shape[0] + 2 * size, num_nodes), mask = 0
    if most * NODES_PER_HASHED_NUMBER < num_nodes:
        mask = (4 << int(most).bit_length()) - 1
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
            number_of(source, &table[0], mask, &nodes[0], &count)
            tick(&steps, 1)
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
            new_src[at] = <index_t>number_of(source, &table[0], mask, &nodes[0], &count)
            new_dst[at] = <index_t>number_of(target, &table[0], mask, &nodes[0], &count)
            tick(&steps, 1)
    if closed and count > first.shape[0]:
        damaged("the rows and the edge list disagree")
    return results[0][:count].copy(), results[1], results[2]
