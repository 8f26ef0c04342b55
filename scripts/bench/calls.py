"""The call by which each library answers each query, on the input that suits it best.

Left out as quadratic: rustworkx's paths, which copy the path to every node on the way.
"""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import answers
import igraph
import networkit
import numpy as np
import rustworkx
import scipy.sparse
from contest import Entrant
from results import OURS
from scipy.sparse import csgraph
from shapes import Workload

import graphstore as gs


def _entrants(library: str, prepare: Callable[[Workload], Any]) -> Callable[..., Entrant]:
    return lambda run, answer=answers.as_is: Entrant(library, prepare, run, answer)


ours = _entrants(OURS, attrgetter("stored"))
by_scipy = _entrants("SciPy", attrgetter("matrix"))
by_igraph = _entrants("igraph", attrgetter("igraph"))
# igraph remembers such facts as being acyclic or connected, so a copy is asked about those.
by_fresh_igraph = _entrants("igraph", lambda w: w.igraph.copy())
by_networkit = _entrants("NetworKit", attrgetter("networkit"))
by_rustworkx = _entrants("rustworkx", attrgetter("rustworkx"))


def topological_sort(**options: str) -> list[Entrant]:
    return [
        ours(lambda g, w: gs.topological_sort(g, **options), answers.sorted_order),
        by_fresh_igraph(lambda g, w: g.topological_sorting(), answers.sorted_order),
        by_networkit(lambda g, w: networkit.graphtools.topologicalSort(g), answers.sorted_order),
        by_rustworkx(lambda g, w: rustworkx.topological_sort(g), answers.sorted_order),
    ]


GENERATIONS = [
    ours(lambda g, w: gs.topological_generations(g), lambda w, parts: parts.labels),
    by_rustworkx(lambda g, w: rustworkx.topological_generations(g), answers.group_of_each),
]


def _scipy_is_dag(matrix: scipy.sparse.csr_array, w: Workload) -> bool:
    count, _ = csgraph.connected_components(matrix, connection="strong")
    return count == w.num_nodes and not matrix.diagonal().any()


# Finding a cycle is held to these too, although they only say whether there is one.
_PEERS_IS_DAG = [
    by_fresh_igraph(lambda g, w: g.is_dag()),
    by_scipy(_scipy_is_dag),
    by_rustworkx(lambda g, w: rustworkx.is_directed_acyclic_graph(g)),
]
IS_DAG = [ours(lambda g, w: gs.is_dag(g)), *_PEERS_IS_DAG]
FIND_CYCLE = [ours(lambda g, w: gs.find_cycle(g), lambda w, cycle: cycle is None), *_PEERS_IS_DAG]

FEEDBACK_EDGES = [
    ours(lambda g, w: gs.feedback_edges(g), answers.breaks_every_cycle),
    by_fresh_igraph(lambda g, w: g.feedback_arc_set(method="eades"), answers.breaks_every_cycle),
]


def components(kind: str) -> list[Entrant]:
    """`kind` is "strong" or "weak"."""
    function = f"{kind}ly_connected_components"
    algorithm = getattr(networkit.components, f"{kind.title()}lyConnectedComponents")
    return [
        ours(lambda g, w: getattr(gs, function)(g), lambda w, p: answers.partition(p.labels)),
        by_scipy(
            lambda m, w: csgraph.connected_components(m, connection=kind),
            lambda w, found: answers.partition(found[1]),
        ),
        by_fresh_igraph(
            # The base class gives the labels without wrapping them in a clustering.
            lambda g, w: igraph.GraphBase.connected_components(g, kind),
            lambda w, labels: answers.partition(labels),
        ),
        by_networkit(
            lambda g, w: algorithm(g).run(),
            lambda w, found: answers.partition(found.getPartition().getVector()),
        ),
        by_rustworkx(
            lambda g, w: getattr(rustworkx, function)(g),
            lambda w, parts: answers.partition(answers.group_of_each(w, parts)),
        ),
    ]


def _scipy_condensation(matrix: scipy.sparse.csr_array, _: Workload) -> scipy.sparse.csr_array:
    count, labels = csgraph.connected_components(matrix, connection="strong")
    src, dst = np.repeat(labels, np.diff(matrix.indptr)), labels[matrix.indices]
    between = src != dst
    src, dst = src[between], dst[between]
    return scipy.sparse.csr_array((np.ones(len(src), bool), (src, dst)), shape=(count, count))


def _igraph_condensation(g: igraph.Graph, _: Workload) -> igraph.Graph:
    g.contract_vertices(igraph.GraphBase.connected_components(g, "strong"))
    return g.simplify()


CONDENSATION = [
    ours(lambda g, w: gs.condensation(g)[0], answers.degree_sequence),
    by_scipy(_scipy_condensation, answers.degree_sequence),
    by_fresh_igraph(_igraph_condensation, answers.degree_sequence),
]


def _scipy_reach(matrix: scipy.sparse.csr_array, node: int) -> np.ndarray:
    return csgraph.breadth_first_order(matrix, node, return_predecessors=False)


def _networkit_hops(w: Workload, search: networkit.distance.SSSP) -> np.ndarray:
    return answers.hop_counts(w, search.getDistances())


def _networkit_reached(w: Workload, search: networkit.distance.SSSP) -> np.ndarray:
    return np.flatnonzero(_networkit_hops(w, search) >= 0)


def _networkit_search(g: networkit.Graph, w: Workload) -> networkit.distance.SSSP:
    return networkit.distance.BFS(g, w.start, storePaths=False).run()


DESCENDANTS = [
    ours(lambda g, w: gs.descendants(g, w.start, include_start=True)),
    by_scipy(lambda m, w: _scipy_reach(m, w.start), answers.node_set),
    by_igraph(lambda g, w: g.subcomponent(w.start, "out"), answers.node_set),
    by_networkit(_networkit_search, _networkit_reached),
    by_rustworkx(
        lambda g, w: rustworkx.descendants(g, w.start),
        lambda w, nodes: answers.node_set(w, nodes | {w.start}),
    ),
]

ANCESTORS = [
    ours(lambda g, w: gs.ancestors(g, w.sink, include_start=True)),
    by_scipy(lambda _, w: _scipy_reach(w.transposed, w.sink), answers.node_set),
    by_igraph(lambda g, w: g.subcomponent(w.sink, "in"), answers.node_set),
    by_networkit(
        lambda g, w: networkit.distance.ReverseBFS(g, w.sink, storePaths=False).run(),
        _networkit_reached,
    ),
    by_rustworkx(
        lambda g, w: rustworkx.ancestors(g, w.sink),
        lambda w, nodes: answers.node_set(w, nodes | {w.sink}),
    ),
]

DISTANCES = [
    ours(lambda g, w: gs.distances(g, w.start)),
    by_scipy(
        lambda m, w: csgraph.dijkstra(m, indices=w.start, unweighted=True), answers.hop_counts
    ),
    by_igraph(lambda g, w: g.distances(w.start), answers.hop_counts),
    by_networkit(_networkit_search, _networkit_hops),
    by_rustworkx(lambda g, w: rustworkx.bfs_layers(g, [w.start]), answers.group_of_each),
]


def _scipy_path(matrix: scipy.sparse.csr_array, w: Workload) -> list[int]:
    before = memoryview(csgraph.breadth_first_order(matrix, w.start)[1])
    path = [w.end]
    while (node := before[path[-1]]) >= 0:
        path.append(node)
    return path[::-1] if path[-1] == w.start else []


SHORTEST_PATH = [
    ours(
        lambda g, w: gs.shortest_path(g, w.start, w.end),
        lambda w, path: answers.path_length(w, path.nodes),
    ),
    by_scipy(_scipy_path, answers.path_length),
    by_igraph(lambda g, w: g.get_shortest_path(w.start, w.end), answers.path_length),
    by_networkit(
        lambda g, w: networkit.distance.BidirectionalBFS(g, w.start, w.end).run(),
        lambda w, search: answers.path_length(w, [w.start, *search.getPath(), w.end]),
    ),
]

HAS_PATH = [
    ours(lambda g, w: gs.has_path(g, w.start, w.end)),
    by_scipy(lambda m, w: w.end in _scipy_reach(m, w.start)),
    by_igraph(lambda g, w: g.distances(w.start, w.end), lambda w, d: np.isfinite(d[0][0])),
    by_networkit(
        lambda g, w: networkit.distance.BidirectionalBFS(g, w.start, w.end, False).run(),
        lambda w, search: search.getDistance() < w.num_nodes,
    ),
]

NODE_SUBGRAPH = [
    ours(lambda g, w: gs.subgraph(g, w.tenth_of_nodes).graph, answers.edge_list),
    by_scipy(
        lambda _, w: w.narrow_matrix[w.tenth_of_nodes][:, w.tenth_of_nodes], answers.edge_list
    ),
    by_igraph(lambda g, w: g.induced_subgraph(w.node_list), answers.edge_list),
    by_networkit(
        lambda g, w: networkit.graphtools.subgraphFromNodes(g, w.node_list, compact=True),
        answers.edge_list,
    ),
    by_rustworkx(lambda g, w: g.subgraph(w.node_list), answers.edge_list),
]

EDGE_SUBGRAPH = [
    ours(lambda g, w: gs.edge_subgraph(g, w.tenth_of_edges).graph, answers.degree_sequence),
    by_igraph(lambda g, w: g.subgraph_edges(w.edge_list), answers.degree_sequence),
]

THREE_HOPS = [
    ours(lambda g, w: gs.khop_subgraph(g, w.start, 3).graph, answers.degree_sequence),
    by_igraph(
        lambda g, w: g.induced_subgraph(g.neighborhood(w.start, 3, "out")), answers.degree_sequence
    ),
]

BUILD_CSR = [
    ours(
        lambda _, w: w.to_graphstore().csr(),
        lambda w, csr: answers.csr_rows(csr.indptr, csr.indices),
    ),
    by_scipy(lambda _, w: w.to_scipy(), lambda w, m: answers.csr_rows(m.indptr, m.indices, m.data)),
]
