# Nodes that merge into groups for good, and groups that join in trials for one question.
#
# Both are disjoint sets with path halving. A question has a number of its own, so that the next
# one finds every trial dissolved without a pass to clear them.

from libc.stdint cimport int32_t, int64_t

cdef struct Row:
    # A node's edges one way. Those that a merge has made internal are dropped when next met.
    int64_t start
    int32_t count
    # A ring of the group's root and those members whose rows may not be empty.
    int32_t next_member
    # Of a unit: `question` while it is on the search's path, and one more once finished.
    int64_t seen

cdef struct Node:
    Row rows[2]
    int32_t parent  # of a root: minus the group's size
    # These two hold only while `tried` is the current question.
    int32_t leader
    int32_t next_part
    int64_t tried


cdef inline int32_t root_of(Node* nodes, int32_t node) noexcept nogil:
    cdef int32_t parent = nodes[node].parent
    while parent >= 0:
        if nodes[parent].parent >= 0:
            nodes[node].parent = nodes[parent].parent
        node = nodes[node].parent
        parent = nodes[node].parent
    return node


cdef inline int32_t unite(Node* nodes, int32_t large, int32_t small) noexcept nogil:
    """Merge two groups, given their roots, and return the root of the result."""
    cdef int way
    if nodes[large].parent > nodes[small].parent:
        large, small = small, large
    nodes[large].parent += nodes[small].parent
    nodes[small].parent = large
    for way in range(2):
        splice(&nodes[large].rows[way].next_member, &nodes[small].rows[way].next_member)
    return large


cdef inline int32_t unit_of(Node* nodes, int32_t group, int64_t question) noexcept nogil:
    """The leader of the group's trial, or the group itself if it is in none."""
    if nodes[group].tried == question:
        while nodes[group].leader != group:
            nodes[group].leader = nodes[nodes[group].leader].leader
            group = nodes[group].leader
    return group


cdef inline int32_t part_after(Node* nodes, int32_t part, int64_t question) noexcept nogil:
    """The next group in the ring of a unit's parts."""
    return nodes[part].next_part if nodes[part].tried == question else part


cdef inline void join_trials(Node* nodes, int32_t leader, int32_t other) noexcept nogil:
    nodes[other].leader = leader
    splice(&nodes[leader].next_part, &nodes[other].next_part)


cdef inline void splice(int32_t* link, int32_t* other) noexcept nogil:
    """Make one ring of two, given a link of each."""
    link[0], other[0] = other[0], link[0]
