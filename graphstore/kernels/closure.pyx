"""What reaches what, for all nodes at once: ancestor counts and the transitive reduction.

Both sweep the condensation in topological order with a batch of nodes at a time, one bit each,
and visit only what the batch reaches. The closure is never held: O(V + E) space, and
O(V (V + E) / 512) time at worst. Only `sort_condensation` reads a graph's own arrays, so only it
checks them; the others take its result.
"""

import numpy as np

from libc.stdint cimport int64_t, uint8_t, uint64_t

from graphstore.kernels.bits cimport leading_zeros
from graphstore.kernels.common cimport (
    STEPS_BETWEEN_SIGNAL_CHECKS,
    check_signals,
    damaged,
    index_t,
    prefetch,
    unlikely,
)
from graphstore.kernels.rows cimport node_at
from graphstore.kernels.sweep cimport (
    BITS,
    EDGE_LOOKAHEAD,
    WORDS,
    Row,
    Sweep,
    add_node,
    begin_sweep,
    carry,
    clear,
    has_bit,
    merge_bits,
    pop_node,
    push,
    report,
    set_bit,
    sum_bits,
    sum_lanes,
    swap,
)


cdef inline bint is_due(int64_t step) noexcept nogil:
    """Whether to let Ctrl-C through. These loops are so short that a call to `tick` would show."""
    return unlikely(step & (STEPS_BETWEEN_SIGNAL_CHECKS - 1) == 0)


def sort_condensation(
    const index_t[::1] src,
    const index_t[::1] dst,
    const index_t[::1] labels,
    int64_t count,
    bint with_ids,
):
    """The DAG of the `count` strong components, whose `labels` are a topological order. O(V + E).

    Return `indptr`, and for each edge its source, its target and, `with_ids`, the lowest id that
    joins the two. A counting sort keeps each row in order of id, so a repeat shows in
    `last_source`, the latest component seen to point at each. Spare targets lie past the end, for
    `push` to read ahead.
    """
    cdef int64_t n = labels.shape[0], m = min(src.shape[0], dst.shape[0]), written = 0
    cdef int64_t source, target, edge, at
    dtype = np.asarray(labels).dtype
    cdef index_t[::1] indptr = np.zeros(count + 1, dtype), last_source = np.full(count, -1, dtype)
    with nogil:
        for edge in range(m):
            source, target = labels[node_at(&src[0], edge, n)], labels[node_at(&dst[0], edge, n)]
            if unlikely(source > target):
                damaged("the out-edges and the list of edges disagree")
            indptr[source + 1] += source != target
            if is_due(edge):
                check_signals()
        for source in range(count):
            indptr[source + 1] += indptr[source]
    cdef index_t[::1] sources, targets, ids
    cdef int64_t size = indptr[count]
    sources, targets = np.zeros(size + 1, dtype), np.empty(size + EDGE_LOOKAHEAD, dtype)
    ids = np.empty(size * with_ids, dtype)
    targets[size:] = 0
    with nogil:
        # A row's source is noted at its start alone, which spares each edge a far write.
        for source in range(count):
            sources[indptr[source]] = <index_t>source
        for edge in range(m):
            if edge + EDGE_LOOKAHEAD < m:
                at = indptr[labels[src[edge + EDGE_LOOKAHEAD]]]
                prefetch(&targets[at])
                if with_ids:
                    prefetch(&ids[at])
            source, target = labels[src[edge]], labels[dst[edge]]
            if source != target:
                at = indptr[source]
                indptr[source], targets[at] = <index_t>(at + 1), <index_t>target
                if with_ids:
                    ids[at] = <index_t>edge
            if is_due(edge):
                check_signals()
        source = 0
        for at in range(size):
            source, target = max(source, sources[at]), targets[at]
            # Repeats are rare, so that a branch is cheaper than making each write wait for it.
            if last_source[target] != source:
                last_source[target] = sources[written] = <index_t>source
                targets[written] = <index_t>target
                if with_ids:
                    ids[written] = ids[at]
                written += 1
            if is_due(at):
                check_signals()
    _find_rows(sources[:written], indptr)
    return tuple(map(np.asarray, (indptr, sources[:written], targets[:written], ids[:written])))


cdef int _find_rows(const index_t[::1] sources, index_t[::1] indptr) except -1:
    """Write the row offsets of edges that are sorted by source."""
    cdef int64_t node, at
    with nogil:
        indptr[:] = 0
        for at in range(sources.shape[0]):
            indptr[sources[at] + 1] = <index_t>(at + 1)
        for node in range(indptr.shape[0] - 1):
            indptr[node + 1] = max(indptr[node], indptr[node + 1])
    return 0


def weigh_ancestors(
    index_t[::1] indptr, index_t[::1] sources, index_t[::1] indices, index_t[::1] weights, advance
):
    """The weight of each node and all its ancestors, in a DAG from `sort_condensation`.

    It uses up the four arrays. Trees that hang from the rest are peeled off, in linear time.
    What is left is cut into paths. On a light path, a node gets a bit for each unit of its weight.
    A heavy path gets one lane, for the weight of the longest prefix that reaches a node, as in a
    chain cover (Jagadish, 1990). So a grid takes one lane for each of its rows.
    """
    cdef int64_t n = weights.shape[0], node
    dtype = np.asarray(weights).dtype
    cdef index_t[::1] parents = np.full(n, -1, dtype)
    cdef int64_t m = _peel_trees(indptr, sources, indices, weights, parents)
    cdef index_t[::1] totals = np.array(weights)
    cdef Sweep sweep
    _memory = begin_sweep(&sweep, n, advance)
    cdef const Py_ssize_t[::1] order
    order, heaviest = _widest_first(sources[:m], indices, weights)
    if heaviest >= BITS:
        _sweep_heavy_paths(&sweep, indptr, indices, weights, totals)
    _sweep_light_nodes(&sweep, indptr, indices, weights, order, totals)
    with nogil:
        for node in range(n):
            if parents[node] >= 0:
                totals[node] += totals[parents[node]]
    return np.asarray(totals)


cdef int64_t _peel_trees(
    index_t[::1] indptr,
    index_t[::1] sources,
    index_t[::1] indices,
    index_t[::1] weights,
    index_t[::1] parents,
) except -1:
    """Remove, again and again, an edge that is a node's only one. Return how many are left.

    If the edge leaves that node, its weight joins its successor's. If not, `parents` gets its
    predecessor, whose total will join its own. `links` has the XOR of each node's neighbours,
    which is the neighbour once only one is left.
    """
    cdef int64_t n = weights.shape[0], written = 0, first, node, other, at
    cdef index_t[::1] degrees = np.diff(indptr), links = np.zeros_like(weights)
    with nogil:
        for at in range(sources.shape[0]):
            node, other = sources[at], indices[at]
            degrees[other] += 1
            links[node] ^= <index_t>other
            links[other] ^= <index_t>node
            if is_due(at):
                check_signals()
        for first in range(n):
            node = first
            while degrees[node] == 1:
                other = links[node]
                if node < other:
                    weights[other] += weights[node]
                else:
                    parents[node] = <index_t>other
                degrees[node] = 0
                degrees[other] -= 1
                links[other] ^= <index_t>node
                if is_due(node):
                    check_signals()
                node = other
        for at in range(sources.shape[0]):
            node, other = sources[at], indices[at]
            sources[written], indices[written] = <index_t>node, <index_t>other
            written += (degrees[node] > 0) & (degrees[other] > 0)
            if is_due(at):
                check_signals()
    _find_rows(sources[:written], indptr)
    return written


cdef int _sweep_heavy_paths(
    Sweep* sweep,
    const index_t[::1] indptr,
    const index_t[::1] indices,
    index_t[::1] weights,
    index_t[::1] totals,
) except -1:
    """Add to `totals` the ancestors on paths that would fill over a word, and zero their weight.

    A path goes on to the lowest successor that is `free`: on no path yet, and an ancestor.
    """
    cdef int64_t n = weights.shape[0], used = 0, start, length, weight, following, node, at
    cdef uint8_t[::1] free = (np.diff(indptr) > 0).view(np.uint8)
    cdef index_t[::1] path = np.empty_like(weights)
    with nogil:
        for start in range(n):
            length, weight, node = 0, 0, start if free[start] else n
            while node < n:
                path[length], free[node], following = <index_t>node, False, n
                length += 1
                weight += weights[node]
                for at in range(indptr[node], indptr[node + 1]):
                    if free[indices[at]]:
                        following = min(following, indices[at])
                report(sweep, 1 + indptr[node + 1] - indptr[node], start)
                node = following
            if weight > 64:
                weight = 0
                for at in range(length):
                    node = path[at]
                    weight += weights[node]
                    add_node(sweep, node).lanes[used] = weight
                    totals[node] -= weights[node]  # the visit counts it again
                    weights[node] = 0
                used += 1
            if used == WORDS or start == n - 1:
                _spread_lanes(sweep, indptr, indices, totals, start)
                used = 0
    return 0


cdef int _spread_lanes(
    Sweep* sweep,
    const index_t[::1] indptr,
    const index_t[::1] indices,
    index_t[::1] totals,
    int64_t done,
) except -1 nogil:
    """Pass the waiting rows on to all descendants, and add each node's lanes to its total."""
    cdef Row row
    cdef int64_t node = pop_node(sweep, &row)
    while node >= 0:
        totals[node] += <index_t>sum_lanes(&row)
        push(sweep, &indices[indptr[node]], indptr[node + 1] - indptr[node], &row, True)
        report(sweep, 1 + indptr[node + 1] - indptr[node], done)
        node = pop_node(sweep, &row)
    return 0


cdef tuple _widest_first(
    const index_t[::1] sources, const index_t[::1] indices, const index_t[::1] weights
):
    """Return the nodes with an out-edge, roughly by their reach, and the heaviest path's weight.

    A batch costs all that any of its nodes reaches, so the few that reach much should share one.
    They are classed by about the most out-edges along one path, to within a factor of four.
    """
    cdef int64_t n = weights.shape[0], node, target, at
    cdef index_t[::1] widths, heaviest
    widths, heaviest = np.zeros((2, n), np.asarray(weights).dtype)
    cdef uint8_t[::1] classes = np.empty(n, np.uint8)
    with nogil:
        for at in range(sources.shape[0] - 1, -1, -1):
            node, target = sources[at], indices[at]
            widths[node] = max(widths[node], widths[target]) + 1
            heaviest[node] = max(heaviest[node], heaviest[target] + weights[node])
            if is_due(at):
                check_signals()
        for node in range(n):
            classes[node] = leading_zeros(<uint64_t>widths[node] | 1) // 2 + (widths[node] == 0)
    order = np.argsort(classes, kind="stable")
    return order[:np.count_nonzero(widths)], np.max(heaviest, initial=0)


cdef inline int64_t weigh_bits(const Row* row, int64_t carried) noexcept nogil:
    return sum_bits(row) + has_bit(row, 0) * (carried - 1)


cdef int _sweep_light_nodes(
    Sweep* sweep,
    const index_t[::1] indptr,
    const index_t[::1] indices,
    const index_t[::1] weights,
    const Py_ssize_t[::1] sources,
    index_t[::1] totals,
) except -1:
    """Add to `totals` the ancestors among `sources`, each of which weighs less than BITS.

    In a long, narrow graph the waiting rows soon become equal. The rest of that sweep would add
    the same to every total, so it goes along with the next batch, as bit 0 of weight `carried`.
    """
    cdef int64_t n = weights.shape[0], count = sources.shape[0], taken = 0, carried = 0
    cdef int64_t used, visits, done, node, bit
    cdef Row row
    with nogil:
        while taken < count:
            used, visits = 1, 0
            while taken < count and used + weights[sources[taken]] <= BITS:
                node = sources[taken]
                for bit in range(used, used + weights[node]):
                    set_bit(add_node(sweep, node), bit)
                used += weights[node]
                totals[node] -= weights[node]  # the visit counts it again
                taken += 1
            node, done = pop_node(sweep, &row), n + <int64_t>(<double>n * taken / count)
            while node >= 0:
                totals[node] += <index_t>weigh_bits(&row, carried)
                push(sweep, &indices[indptr[node]], indptr[node + 1] - indptr[node], &row, False)
                report(sweep, 1 + indptr[node + 1] - indptr[node], done)
                visits += 1
                # At powers of two, so that looking costs little beside the visits.
                if visits & (visits - 1) == 0 and visits >= BITS and taken < count:
                    if carry(sweep, &row):
                        carried = weigh_bits(&row, carried)
                        break
                node = pop_node(sweep, &row)
    return 0


def mark_needed(
    const index_t[::1] indptr,
    const index_t[::1] sources,
    index_t[::1] indices,
    index_t[::1] edge_ids,
    uint8_t[::1] kept,
    advance,
):
    """Set `kept` at the id of each edge that is the only path between its ends.

    It uses up `indices` and `edge_ids`, of a DAG from `sort_condensation`. Sources are taken from
    the last to the first, and each row is cut short at `stops` once it is judged, so that later
    sweeps follow only needed edges. Another path would pass a successor on a lower level than
    the edge's target, so a source whose successors all lie on one level takes no bit.
    """
    cdef int64_t n = indptr.shape[0] - 1, source = n
    cdef int64_t written, used, count, lowest, highest, deepest, bit, target, node, at
    dtype = np.asarray(indptr).dtype
    cdef index_t[::1] levels = np.zeros(n, dtype), stops = np.array(indptr[1:])
    cdef index_t[::1] paths = np.arange(n, dtype=dtype), batch = np.empty(BITS, dtype)
    # The batch has `count` successors, and each has a slot in `direct`. Little of it is touched.
    cdef index_t[::1] slots = np.full(n, -1, dtype), successors = np.empty(n, dtype)
    cdef bint needed
    cdef Sweep sweep
    _memory = begin_sweep(&sweep, 2 * n, advance)
    cdef Row* direct = sweep.rows + n
    _find_levels(sources, indices, levels, paths)
    with nogil:
        while source > 0:
            used = count = deepest = 0
            while source > 0 and used < BITS:
                source -= 1
                lowest, highest, written = n, 0, indptr[source]
                for at in range(indptr[source], stops[source]):
                    target = indices[at]
                    # A short cut along one path needs no sweep to tell.
                    if paths[target] != paths[source] or levels[target] == levels[source] + 1:
                        lowest, highest = min(lowest, levels[target]), max(highest, levels[target])
                        indices[written], edge_ids[written] = <index_t>target, edge_ids[at]
                        kept[edge_ids[at]] = True
                        written += 1
                report(&sweep, 1 + stops[source] - indptr[source], n - source)
                stops[source] = <index_t>written
                if lowest >= highest:
                    continue
                for at in range(indptr[source], written):
                    target = indices[at]
                    if slots[target] < 0:
                        slots[target], successors[count] = <index_t>count, <index_t>target
                        clear(&direct[count])
                        add_node(&sweep, target)
                        count += 1
                    set_bit(&direct[slots[target]], used)
                batch[used], deepest = <index_t>source, max(deepest, highest)
                used += 1
            if used:
                _find_detours(
                    &sweep, indptr, stops, indices, levels, deepest, batch[:used], slots, direct
                )
            for bit in range(used):
                node, written = batch[bit], indptr[batch[bit]]
                for at in range(indptr[node], stops[node]):
                    indices[written] = target = indices[at]
                    kept[edge_ids[at]] = needed = not has_bit(&direct[slots[target]], bit)
                    written += needed
                stops[node] = <index_t>written
            for at in range(count):
                slots[successors[at]] = -1


cdef int _find_levels(
    const index_t[::1] sources, const index_t[::1] indices, index_t[::1] levels, index_t[::1] paths
) except -1:
    """Fill in the generations, and label paths that go down one level with each edge."""
    cdef int64_t n = levels.shape[0], node, target, at
    cdef index_t[::1] following = np.arange(n + 1, dtype=np.asarray(paths).dtype)
    with nogil:
        for at in range(sources.shape[0]):
            node, target = sources[at], indices[at]
            levels[target] = max(levels[target], levels[node] + 1)
            if is_due(at):
                check_signals()
        for at in range(sources.shape[0]):
            node, target = sources[at], indices[at]
            # A branch would be mispredicted all the time.
            following[node if levels[target] == levels[node] + 1 else n] = <index_t>target
            if is_due(at):
                check_signals()
        for node in range(n):
            paths[following[node]] = paths[node]
    return 0


cdef int _find_detours(
    Sweep* sweep,
    const index_t[::1] indptr,
    const index_t[::1] stops,
    const index_t[::1] indices,
    const index_t[::1] levels,
    int64_t deepest,
    const index_t[::1] batch,
    const index_t[::1] slots,
    Row* direct,
) except -1 nogil:
    """Change each row of `direct` from the sources with an edge to its node to those with a detour.

    The sweep ends at level `deepest`, or once every edge's target has been passed or has its
    source's bit: one that all nodes need lies far off, but gets the bits early. The first edge
    for which neither holds is `unsettled`, and its source has `bit`.
    """
    cdef int64_t bit = 0, unsettled = indptr[batch[0]], target
    cdef int64_t done = stops.shape[0] - batch[batch.shape[0] - 1]
    cdef Row row
    cdef int64_t node = pop_node(sweep, &row)
    while node >= 0:
        if slots[node] >= 0:
            swap(&row, &direct[slots[node]])
            merge_bits(&row, &direct[slots[node]])
        while bit < batch.shape[0]:
            target = indices[unsettled]
            if target > node and not has_bit(&sweep.rows[target], bit):
                if levels[node] < deepest:
                    push(sweep, &indices[indptr[node]], stops[node] - indptr[node], &row, False)
                break
            unsettled += 1
            if unsettled == stops[batch[bit]]:
                bit += 1
                unsettled = indptr[batch[bit % batch.shape[0]]]
        report(sweep, 1 + stops[node] - indptr[node], done)
        node = pop_node(sweep, &row)
    return 0
