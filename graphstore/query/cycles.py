"""Cycles: one as evidence, all of them, the components that hold them, the nodes clear of them."""

from collections.abc import Iterator

import numpy as np

from graphstore.errors import CorruptError, CycleError
from graphstore.graph import Graph
from graphstore.graph.arguments import whole_number
from graphstore.graph.internals import layout, layout_if_built, parts_of
from graphstore.graph.topology import layouts_disagree
from graphstore.kernels.arrays import Ids
from graphstore.kernels.cycles import CycleFinder
from graphstore.kernels.gather import check_ids, take
from graphstore.kernels.order import all_rise, count_targets, kahn
from graphstore.kernels.witness import cycle_at, first_cycle
from graphstore.query.paths import shortest_path
from graphstore.query.results import Partition, Path
from graphstore.system.reporting import counted, progress, quoted

_MOST_NAMES_SHOWN = 12
_SMALLEST_BLOCK = 1 << 14
# A glance for a cycle takes this many steps, and one more for every so many edges.
_GLANCE_STEPS = 1 << 10
_EDGES_PER_GLANCE_STEP = 1 << 10


def find_cycle(g: Graph) -> Path | None:
    """Return a cycle, or None if the graph has none.

    The cycle is the shortest through one of its edges, though a shorter one may lie elsewhere.
    It lists each node once, the smallest id first; its last edge returns to that node.

    >>> import graphstore as gs
    >>> g = gs.Graph.from_names(["app", "db", "log"], ["db", "log", "db"])
    >>> g.names_of(gs.find_cycle(g).nodes)
    ['db', 'log']
    """
    if sorted_by_id(g):
        return None
    out, slots = layout(g, "csr"), glance_for_cycle(g)
    if slots is None:
        clear = peel_sources(g)
        if len(clear) == g.num_nodes:
            return None
        slots = first_cycle(out, g.num_nodes, clear, g.num_nodes + 2 * g.num_edges)
        if slots is None:
            raise layouts_disagree()
    nodes, edges, may_be_shorter = cycle_at(out, g.num_nodes, slots)
    if may_be_shorter:
        way = shortest_path(g, nodes[0], nodes[-1])
        if way is None:
            raise layouts_disagree()
        nodes, edges = way.nodes, np.concatenate([way.edges, edges[-1:]])
        check_ids(edges, g.num_edges)
    first = nodes.argmin()
    return Path(*(np.concatenate([ids[first:], ids[:first]]) for ids in (nodes, edges)))


def simple_cycles(g: Graph, *, max_length: int | None = None) -> Iterator[Path]:
    """Every cycle that repeats no node, once each, found as the iterator is read.

    `max_length` keeps those of at most that many edges; a self-loop has one. A cycle starts at its
    smallest id, and of parallel edges takes the lowest id. The order is the same on every run, but
    may change between releases. There can be far too many to list, so take a few with `islice`.

    >>> import graphstore as gs
    >>> g = gs.Graph.from_edges([0, 1, 1, 2, 2], [1, 0, 2, 0, 2])
    >>> sorted(cycle.nodes.tolist() for cycle in gs.simple_cycles(g))
    [[0, 1], [0, 1, 2], [2]]
    >>> sorted(cycle.nodes.tolist() for cycle in gs.simple_cycles(g, max_length=2))
    [[0, 1], [2]]
    """
    longest = parts_of(g).num_nodes
    if max_length is not None:
        longest = min(longest, whole_number(max_length, "max_length"))
    return _each_cycle(g, longest)


def _each_cycle(g: Graph, max_length: int) -> Iterator[Path]:
    if max_length == 0 or sorted_by_id(g):
        return
    finder = CycleFinder(g.num_nodes, layout(g, "csr"), layout(g, "csc"), max_length)
    while finder.done < g.num_nodes:
        yield from finder.next_batch(Path) or _wait_for_cycles(finder, g.num_nodes)


def _wait_for_cycles(finder: CycleFinder, num_nodes: int) -> list[Path]:
    """Progress shows only during a wait, so that it is never left open while the caller runs."""
    cycles: list[Path] = []
    shown = 0
    with progress("Finding cycles", num_nodes) as advance:
        while not cycles and finder.done < num_nodes:
            advance(finder.done - shown)
            shown = finder.done
            cycles = finder.next_batch(Path)
    return cycles


def sorted_by_id(g: Graph) -> bool:
    """Whether the edges all lead to higher ids or all to lower ones, which rules out a cycle."""
    parts_of(g)  # refuses anything but a Graph
    src, dst = g.coo()
    return all_rise(src, dst, g.num_nodes) or all_rise(dst, src, g.num_nodes)


def glance_for_cycle(g: Graph) -> Ids | None:
    """The CSR slots of a cycle's edges, if a short search meets one, as it mostly does."""
    budget = _GLANCE_STEPS + g.num_edges // _EDGES_PER_GLANCE_STEP
    return first_cycle(layout(g, "csr"), g.num_nodes, None, budget)


def peel_sources(g: Graph, levels: Ids | None = None) -> Ids:
    """The nodes that lie neither on nor behind a cycle, in topological order.

    `levels`, if given, gets their generations.
    """
    out, pending = g.csr(), count_in_edges(g)
    order = np.empty(g.num_nodes + 1, g.index_dtype)
    return order[: kahn(out.indptr, out.indices, pending, order, levels)]


def count_in_edges(g: Graph) -> Ids:
    """The in-degrees, in a new array and without building the CSC for them."""
    if into := layout_if_built(g, "csc"):
        return np.diff(into.indptr)
    counts = np.zeros(g.num_nodes, g.index_dtype)
    count_targets(g.csr().indices, counts)
    return counts


def cycle_error(g: Graph, deed: str, advice: str) -> CycleError | CorruptError:
    """Why work that needs a DAG stopped short: a cycle, unless the graph is damaged."""
    if (cycle := find_cycle(g)) is None:
        return layouts_disagree()
    return CycleError(
        f"cannot {deed}: it has a cycle: {cycle_text(g, cycle)}\n"
        f"Use {advice}, or feedback_edges (cycles --cut) to see what to remove.",
        cycle,
    )


def cyclic_labels(g: Graph, components: Partition) -> Ids:
    """The labels of the strong components that hold a cycle, self-loops included, ascending."""
    cyclic = components.sizes > 1
    cyclic[take(components.labels, take(g.coo()[0], self_loops(g)))] = True
    return np.flatnonzero(cyclic).astype(g.index_dtype)


def self_loops(g: Graph) -> Ids:
    """Their edge ids, ascending."""
    found = [start + np.flatnonzero(src == dst) for start, src, dst in edge_blocks(g)]
    return np.concatenate(found, dtype=g.index_dtype)


def edge_blocks(g: Graph) -> Iterator[tuple[int, Ids, Ids]]:
    """Each block's first edge id, sources and targets, so that NumPy's copies stay O(V)."""
    src, dst = g.coo()
    size = max(g.num_nodes, _SMALLEST_BLOCK)
    for start in range(0, max(len(src), 1), size):
        yield start, src[start : start + size], dst[start : start + size]


def cycle_text(g: Graph, cycle: Path) -> str:
    """`a -> b -> a`, safe to print, with the middle of a long cycle left out.

    A step that is no edge, but joins two nodes of a fused group, is shown as `~`.
    """
    nodes = np.append(cycle.nodes, cycle.nodes[:1])
    if len(cycle.nodes) <= _MOST_NAMES_SHOWN:
        return _walk_text(g, nodes, cycle.edges)
    half = _MOST_NAMES_SHOWN // 2
    start = _walk_text(g, nodes[:half], cycle.edges[: half - 1])
    end = _walk_text(g, nodes[-half:], cycle.edges[1 - half :])
    return f"{start} -> ({counted(len(nodes) - 2 * half, 'more node')}) -> {end}"


def _walk_text(g: Graph, nodes: Ids, edges: Ids) -> str:
    joints = ["", *(" ~ " if edge < 0 else " -> " for edge in edges)]
    return "".join(joint + name for joint, name in zip(joints, _shown(g, nodes), strict=True))


def _shown(g: Graph, nodes: Ids) -> list[str]:
    """The names, in quotes only where one is empty or has to be escaped or cut."""
    return [
        name if name and quoted(name)[1:-1] == name else quoted(name) for name in g.names_of(nodes)
    ]
