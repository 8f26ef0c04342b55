# Sets and numberings of nodes that cost what they hold, whatever the size of the graph.
#
# A set is a hash table while it holds a tiny share of the nodes, then a bitmap, which is faster
# and by then cheap to clear and scan. Zeroed memory is an empty list, or a set not yet opened.

from cpython.mem cimport PyMem_RawCalloc, PyMem_RawFree, PyMem_RawRealloc
from libc.stdint cimport int64_t, uint64_t

from graphstore.kernels.common cimport damaged, index_t, outside, unlikely
from graphstore.kernels.columns cimport Column, Span, item

cdef struct IdList:
    int64_t* items
    int64_t size
    int64_t capacity

cdef struct NodeSet:
    int64_t num_nodes
    IdList members   # in the order added, so that a search needs no other queue
    uint64_t* bits   # a bit per node, or NULL while the table serves
    int64_t* table   # node + 1, or 0 in a free slot; linear probing, at most a quarter full
    int64_t mask     # the table's size - 1

cdef enum:
    # The bitmap takes over when it would cost no more than 16 words a member.
    NODES_PER_HASHED_MEMBER = 1024


cdef inline int out_of_memory() except -1 nogil:
    with gil:
        raise MemoryError


cdef inline int reserve(IdList* ids, int64_t size) except -1 nogil:
    """Make room for `size` items in all. The capacity is always a power of two."""
    if not unlikely(size > ids.capacity):
        return 0
    cdef int64_t capacity = 64
    while capacity < size:
        capacity *= 2
    cdef void* items = PyMem_RawRealloc(ids.items, capacity * sizeof(int64_t))
    if items == NULL:
        return out_of_memory()
    ids.items = <int64_t*>items
    ids.capacity = capacity
    return 0


cdef inline int append(IdList* ids, int64_t value) except -1 nogil:
    reserve(ids, ids.size + 1)
    ids.items[ids.size] = value
    ids.size += 1
    return 0


cdef inline bint has_bit(const uint64_t* bits, int64_t node) noexcept nogil:
    return (bits[node >> 6] >> (node & 63)) & 1


cdef inline bint has_mark(const IdList* marks, int64_t at) noexcept nogil:
    """For a list whose items are the words of a bitmap."""
    return at >> 6 < marks.size and has_bit(<uint64_t*>marks.items, at)


cdef inline void set_bit(uint64_t* bits, int64_t node) noexcept nogil:
    bits[node >> 6] |= <uint64_t>1 << (node & 63)


cdef inline int64_t home_slot(int64_t node, int64_t mask) noexcept nogil:
    """Where probing starts. The fold lets high bits count, so strided ids do not pile up."""
    cdef uint64_t mixed = <uint64_t>node * 0x9E3779B97F4A7C15ULL
    return <int64_t>(mixed ^ (mixed >> 32)) & mask


cdef inline int64_t* slot_for(const NodeSet* nodes, int64_t node) noexcept nogil:
    cdef int64_t slot = home_slot(node, nodes.mask)
    while nodes.table[slot] != 0 and nodes.table[slot] != node + 1:
        slot = (slot + 1) & nodes.mask
    return &nodes.table[slot]


cdef inline bint contains(const NodeSet* nodes, int64_t node) noexcept nogil:
    """Whether a valid node is a member."""
    return has_bit(nodes.bits, node) if nodes.bits != NULL else slot_for(nodes, node)[0] != 0


cdef inline int grow(NodeSet* nodes, int64_t size) except -1 nogil:
    """Make room for `size` members, moving them to a larger table or to the bitmap."""
    cdef int64_t at, node
    reserve(&nodes.members, size)
    if nodes.bits != NULL:
        return 0
    PyMem_RawFree(nodes.table)
    nodes.table = NULL
    if nodes.members.capacity > nodes.num_nodes // NODES_PER_HASHED_MEMBER:
        nodes.bits = <uint64_t*>PyMem_RawCalloc(nodes.num_nodes // 64 + 1, sizeof(uint64_t))
    else:
        nodes.mask = 4 * nodes.members.capacity - 1
        nodes.table = <int64_t*>PyMem_RawCalloc(nodes.mask + 1, sizeof(int64_t))
    if nodes.bits == NULL and nodes.table == NULL:
        return out_of_memory()
    for at in range(nodes.members.size):
        node = nodes.members.items[at]
        if nodes.bits != NULL:
            set_bit(nodes.bits, node)
        else:
            slot_for(nodes, node)[0] = node + 1
    return 0


cdef inline int make_room(NodeSet* nodes, int64_t more) except -1 nogil:
    # At least one, so that an empty set has a table too.
    cdef int64_t size = max(1, min(nodes.members.size + more, nodes.num_nodes))
    return grow(nodes, size) if unlikely(size > nodes.members.capacity) else 0


cdef inline int add_all(NodeSet* nodes, Column ids, Span part) except -1 nogil:
    """Add the nodes in a part of `ids`, checking each."""
    make_room(nodes, part.stop - part.start)
    cdef int64_t* members = nodes.members.items
    cdef uint64_t* bits = nodes.bits
    cdef int64_t* slot
    cdef int64_t at, node, size = nodes.members.size, num_nodes = nodes.num_nodes
    for at in range(part.start, part.stop):
        node = item(ids, at)
        if outside(node, num_nodes):
            return damaged("an edge names a node that does not exist")
        if bits != NULL:
            if has_bit(bits, node):
                continue
            set_bit(bits, node)
        else:
            slot = slot_for(nodes, node)
            if slot[0] != 0:
                continue
            slot[0] = node + 1
        members[size] = node
        size += 1
    nodes.members.size = size
    return 0


cdef inline int open_set(NodeSet* nodes, int64_t num_nodes, Column first) except -1 nogil:
    """Give a zeroed set its first members. Call `close_set` afterwards, even if this fails."""
    nodes.num_nodes = num_nodes
    return add_all(nodes, first, Span(0, first.size))


cdef inline void close_set(NodeSet* nodes) noexcept nogil:
    PyMem_RawFree(nodes.members.items)
    PyMem_RawFree(nodes.bits)
    PyMem_RawFree(nodes.table)


# A numbering is a set that also knows each member's position. `nodes` lists them as they first
# appeared, and `table` leads back: it holds number + 1, or 0 in a free slot. With a `mask` it is
# a hash table, and with a mask of 0 a node's slot is its id. The caller owns both arrays, and
# checks each node first.

cdef inline int64_t mask_for(int64_t most, int64_t slots_each, int64_t limit) noexcept nogil:
    """That of a table for `most` numbers, or 0 if they are at least `limit`, too many to hash."""
    cdef int64_t size = slots_each
    if most >= limit:
        return 0
    while size <= slots_each * most:
        size *= 2
    return size - 1


cdef inline int64_t slot_of(
    int64_t node, const index_t* table, int64_t mask, const index_t* nodes
) noexcept nogil:
    """The slot that has the node's number, or the free one where it belongs."""
    if not mask:
        return node
    cdef int64_t slot = home_slot(node, mask)
    while table[slot] != 0 and nodes[table[slot] - 1] != <index_t>node:
        slot = (slot + 1) & mask
    return slot


cdef inline index_t number_of(
    int64_t node, index_t* table, int64_t mask, index_t* nodes, int64_t* count, bint branch
) noexcept nogil:
    """The node's number. A new node is appended to `nodes`, which has room for one too many.

    A `branch` spares a known node the writes, which pays if most nodes are known or most are new.
    In a random mix it is mispredicted, and the writes cost less.
    """
    cdef int64_t slot = slot_of(node, table, mask, nodes), entry = table[slot]
    cdef int64_t is_new = entry == 0
    if is_new or not branch:
        nodes[count[0]] = <index_t>node
        count[0] += is_new
        entry += is_new * count[0]
        table[slot] = <index_t>entry
    return <index_t>(entry - 1)
