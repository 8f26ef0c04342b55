"""Cycles: one to show as evidence, the components that hold them, the nodes clear of them."""

import numpy as np

from graphstore.errors import CorruptError
from graphstore.graph import Graph
from graphstore.graph.internals import layout_if_built, parts_of
from graphstore.kernels.arrays import Ids
from graphstore.kernels.gather import take
from graphstore.kernels.order import back_edge, count_targets, kahn
from graphstore.query.paths import shortest_path
from graphstore.query.results import Partition, Path
from graphstore.reporting import counted, quoted

_MOST_NAMES_SHOWN = 12


def find_cycle(g: Graph) -> Path | None:
    """Return a cycle, or None if the graph has none.

    The cycle is the shortest through one of its edges, though a shorter one may lie elsewhere.
    It lists each node once, the smallest id first; its last edge returns to that node.

    >>> import graphstore as gs
    >>> g = gs.Graph.from_names(["app", "db", "log"], ["db", "log", "db"])
    >>> g.names_of(gs.find_cycle(g).nodes)
    ['db', 'log']
    """
    parts_of(g)  # refuses anything but a Graph
    out = g.csr()
    found = back_edge(out.indptr, out.indices, g.num_nodes)
    if found is None:
        return None
    source, position = found
    closing = out.edge_ids[position : position + 1]
    way_back = shortest_path(g, out.indices[position], np.int64(source))
    if way_back is None or not 0 <= closing[0] < g.num_edges:
        raise layouts_disagree()
    shift = -int(way_back.nodes.argmin())
    return Path(np.roll(way_back.nodes, shift), np.roll(np.append(way_back.edges, closing), shift))


def peel_sources(g: Graph, levels: Ids | None = None) -> Ids:
    """The nodes that lie neither on nor behind a cycle, in topological order.

    `levels`, if given, gets their generations.
    """
    into, out = layout_if_built(g, "csc"), g.csr()
    if into:
        pending = np.diff(into.indptr)
    else:
        pending = np.zeros(g.num_nodes, g.index_dtype)
        count_targets(out.indices, pending)
    order = np.empty(g.num_nodes + 1, g.index_dtype)
    return order[: kahn(out.indptr, out.indices, pending, order, levels)]


def layouts_disagree() -> CorruptError:
    """The error for a graph whose stored layouts cannot all be right."""
    return CorruptError(
        "the graph's stored data is damaged: the out-edges and the in-edges disagree\n"
        "Import or save the graph again, or restore the store from a backup."
    )


def cyclic_labels(g: Graph, components: Partition) -> Ids:
    """The labels of the strong components that hold a cycle, self-loops included, ascending."""
    src, dst = g.coo()
    cyclic = components.sizes > 1
    cyclic[take(components.labels, src[src == dst])] = True
    return np.flatnonzero(cyclic).astype(g.index_dtype)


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
