"""Strong and weak components.

Both searches leave each node pointing at a smaller node of its component, or at itself if it
is the smallest. `number_components` turns that into labels, so they never depend on the method.
"""

import numpy as np

from libc.stdint cimport int64_t, uint8_t

from graphstore.kernels.common cimport damaged, index_t, outside, prefetch, tick
from graphstore.kernels.rows cimport check_indptr, node_at, prefetch_rows

cdef enum:
    EDGE_LOOKAHEAD = 16

    # A flood sweeps when its frontier holds over 1/16 of the edges. A sweep may read every
    # edge, so there are only a few.
    SWEEP_SHARE = 16
    MOST_SWEEPS = 4
    # A deeper graph is like a mesh or a chain, where one pass of Tarjan beats two floods.
    DEEPEST_FLOOD = 64


def number_components(index_t[::1] parents):
    """Replace each parent by the component's number, in order of smallest node; count them."""
    cdef int64_t node, count = 0
    with nogil:
        for node in range(parents.shape[0]):
            if parents[node] == node:
                parents[node] = <index_t>count
                count += 1
            else:
                parents[node] = parents[parents[node]]
    return count


def unite(const index_t[::1] src, const index_t[::1] dst, index_t[::1] parents):
    """Join the two ends of every edge in the forest `parents`, where no parent exceeds its child.

    Rem's union-find with splicing (Patwary, Blair and Manne, 2010). It climbs from both ends
    at once and stops at the first shared parent, so most edges cost two reads.
    """
    cdef int64_t n = parents.shape[0], m = min(src.shape[0], dst.shape[0]), steps = 0
    cdef int64_t edge, high, low, above
    with nogil:
        for edge in range(m):
            if edge + EDGE_LOOKAHEAD < m:
                prefetch(&parents[0] + src[edge + EDGE_LOOKAHEAD])
                prefetch(&parents[0] + dst[edge + EDGE_LOOKAHEAD])
            high, low = node_at(&src[0], edge, n), node_at(&dst[0], edge, n)
            while parents[high] != parents[low]:
                if parents[high] < parents[low]:
                    high, low = low, high
                above = parents[high]
                parents[high] = parents[low]
                high = above
            tick(&steps, 1)


def tarjan(const index_t[::1] indptr, const index_t[::1] indices, index_t[::1] marks):
    """Point each node marked -n - 1 at the smallest node of its strong component.

    Tarjan (1972) with one word per node, after Pearce (2016); O(V + E). While a node's
    component is open, its mark is the lowest visit number that it reaches, counted from -n.
    Unseen marks lie below those and finished ones above, so an edge takes one comparison.
    """
    cdef int64_t n = marks.shape[0], steps = 0, root
    cdef index_t[::1] opened = np.empty_like(marks)
    cdef index_t[:, ::1] path = np.empty((n, 2), np.asarray(marks).dtype)
    with nogil:
        check_indptr(indptr, n, indices.shape[0])
        # Ids often follow the edges. From the last one down, such a search never has to descend.
        for root in range(n - 1, -1, -1):
            if marks[root] == -n - 1:
                _descend(
                    &indptr[0], &indices[0], &marks[0], &opened[0], &path[0, 0], n, root, &steps
                )


cdef inline int _descend(
    const index_t* indptr,
    const index_t* indices,
    index_t* marks,
    index_t* opened,
    index_t* path,
    int64_t n,
    int64_t node,
    int64_t* steps,
) except -1 nogil:
    """Finish all that `node` reaches.

    `opened` lists the nodes of open components by visit number. `path` has two items for each
    node above the present one: its visit number and the place where its row goes on.
    """
    cdef int64_t visit = 0, top = 1, at = indptr[node], low = -n, target, smallest
    opened[0], marks[node] = <index_t>node, <index_t>low
    while True:
        if at < indptr[node + 1]:
            target = node_at(indices, at, n)
            at += 1
            if marks[target] != -n - 1:
                low = min(low, marks[target])
                continue
            marks[node] = <index_t>low
            path[0], path[1] = <index_t>visit, <index_t>at
            path += 2
            node, visit, at, low = target, top, indptr[target], top - n
            opened[top], marks[node] = <index_t>node, <index_t>low
            top += 1
            continue
        tick(steps, 1 + at - indptr[node])
        marks[node] = <index_t>low
        if low == visit - n:
            smallest, at = node, top
            while opened[at - 1] != node:
                at -= 1
                smallest = min(smallest, opened[at])
            while top > visit:
                top -= 1
                marks[opened[top]] = <index_t>smallest
            if visit == 0:
                return 0
        path -= 2
        visit, at = path[0], path[1]
        node = opened[visit]
        low = min(low, marks[node])


def busiest_node(const index_t[::1] indptr, const index_t[::1] back_indptr):
    """The first node with the largest product of degrees: a giant component's likeliest member."""
    cdef int64_t node, best = 0
    cdef double product, largest = 0
    with nogil:
        for node in range(min(indptr.shape[0], back_indptr.shape[0]) - 1):
            product = (<double>indptr[node + 1] - indptr[node]) * (
                <double>back_indptr[node + 1] - back_indptr[node]
            )
            if product > largest:
                best, largest = node, product
    return best


def flood(
    const index_t[::1] indptr,
    const index_t[::1] indices,
    const index_t[::1] back_indptr,
    const index_t[::1] back_indices,
    int64_t start,
    uint8_t[::1] marks,
):
    """Add 1 to the mark of all that `start` reaches through nodes marked as it is.

    Return False, half done, if the graph is too deep for this to pay. Breadth first; when the
    frontier is large, it is cheaper to sweep the unreached nodes for a reached predecessor
    (Beamer, Asanovic and Patterson, 2012). The queue has a spare slot, as in `kahn`.
    """
    cdef int64_t n = marks.shape[0], head = 0, tail = 1, depth = 0, sweeps = 0, steps = 0
    cdef int64_t level_end, frontier_edges, node, target, at
    cdef uint8_t dry = marks[start], wet = dry + 1
    cdef bint is_new
    cdef index_t[::1] queue = np.empty(n + 1, np.asarray(indptr).dtype)
    with nogil:
        check_indptr(indptr, n, indices.shape[0])
        check_indptr(back_indptr, n, back_indices.shape[0])
        queue[0], marks[start] = <index_t>start, wet
        while head < tail and depth < DEEPEST_FLOOD:
            depth += 1
            level_end, frontier_edges = tail, 0
            for at in range(head, level_end):
                frontier_edges += indptr[queue[at] + 1] - indptr[queue[at]]
            if frontier_edges > indices.shape[0] // SWEEP_SHARE and sweeps < MOST_SWEEPS:
                sweeps += 1
                head = level_end
                for node in range(n):
                    if marks[node] != dry:
                        continue
                    for at in range(back_indptr[node], back_indptr[node + 1]):
                        if marks[node_at(&back_indices[0], at, n)] == wet:
                            queue[tail], marks[node] = <index_t>node, wet
                            tail += 1
                            break
                    tick(&steps, 1 + back_indptr[node + 1] - back_indptr[node])
            while head < level_end:
                prefetch_rows(&indptr[0], &indices[0], &queue[head], tail - head)
                node = queue[head]
                head += 1
                for at in range(indptr[node], indptr[node + 1]):
                    target = node_at(&indices[0], at, n)
                    is_new = marks[target] == dry
                    marks[target] += is_new
                    queue[tail] = <index_t>target
                    tail += is_new
                tick(&steps, 1 + indptr[node + 1] - indptr[node])
    return head == tail


def group(const index_t[::1] labels, index_t[::1] next_slot, index_t[::1] members):
    """List the nodes in `members` by label, then id. `next_slot` starts as each label's offset."""
    cdef int64_t n = labels.shape[0], steps = 0, node, label
    with nogil:
        for node in range(n):
            label = labels[node]
            if outside(label, next_slot.shape[0]) or outside(next_slot[label], n):
                damaged("a node lies in no part")
            members[next_slot[label]] = <index_t>node
            next_slot[label] += 1
            tick(&steps, 1)


def condense(
    const index_t[::1] indptr,
    const index_t[::1] indices,
    const index_t[::1] labels,
    const index_t[::1] members,
    index_t[::1] src,
    index_t[::1] dst,
):
    """Write one edge for each pair of components that an edge joins, and return how many.

    `members` lists the nodes component by component, so a repeat shows in `last_source`,
    the latest component seen to point at each.
    """
    cdef int64_t n = labels.shape[0], count = 0, steps = 0, member, node, at
    cdef index_t source, target
    cdef index_t[::1] last_source = np.full_like(labels, -1)
    with nogil:
        check_indptr(indptr, n, indices.shape[0])
        for member in range(n):
            node = members[member]
            source = labels[node]
            for at in range(indptr[node], indptr[node + 1]):
                target = labels[node_at(&indices[0], at, n)]
                if target != source and last_source[target] != source:
                    last_source[target] = source
                    src[count], dst[count] = source, target
                    count += 1
            tick(&steps, 1 + indptr[node + 1] - indptr[node])
    return count
