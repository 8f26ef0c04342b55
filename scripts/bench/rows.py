"""What is measured: a row for each query, with the call that each library answers it by."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import answers
import igraph
import numpy as np
import rustworkx
from scipy.sparse import csgraph
from shapes import ACYCLIC, EVERY_SHAPE, Workload

import graphstore as gs


@dataclass(frozen=True)
class Entrant:
    """One library's way to answer. Only `run` is timed; `prepare` comes before every run."""

    library: str
    prepare: Callable[[Workload], Any]
    run: Callable[[Any, Workload], Any]
    answer: Callable[[Workload, Any], Any]


@dataclass(frozen=True)
class Row:
    work: str
    shapes: list[str]
    entrants: list[Entrant]
    target: float = 1  # How many times as fast as the fastest peer graphstore means to be.


def _entrants(library: str, prepare: Callable[[Workload], Any]) -> Callable[..., Entrant]:
    return lambda run, answer=answers.as_is: Entrant(library, prepare, run, answer)


ours = _entrants("graphstore", lambda w: w.stored)
by_scipy = _entrants("SciPy", lambda w: w.matrix)
by_scipy_transposed = _entrants("SciPy", lambda w: w.transposed)
by_igraph = _entrants("igraph", Workload.fresh_igraph)
by_rustworkx = _entrants("rustworkx", lambda w: w.rustworkx)


def _components(ours_by: Callable[[gs.Graph], gs.Partition], kind: str) -> list[Entrant]:
    return [
        ours(lambda g, w: ours_by(g), lambda w, parts: answers.partition(parts.labels)),
        by_scipy(
            lambda m, w: csgraph.connected_components(m, connection=kind),
            lambda w, found: answers.partition(found[1]),
        ),
        by_igraph(
            # The base class gives the labels without wrapping them in a clustering.
            lambda g, w: igraph.GraphBase.connected_components(g, kind),
            lambda w, labels: answers.partition(labels),
        ),
    ]


def _reach(
    ours_by: Callable[..., Any], scipy_by: Callable[..., Entrant], mode: str
) -> list[Entrant]:
    def start(w: Workload) -> int:
        return w.start if mode == "out" else w.sink

    return [
        ours(lambda g, w: ours_by(g, start(w), include_start=True)),
        scipy_by(
            lambda m, w: csgraph.breadth_first_order(m, start(w), return_predecessors=False),
            answers.node_set,
        ),
        by_igraph(lambda g, w: g.subcomponent(start(w), mode), answers.node_set),
    ]


def _scipy_path(matrix: Any, w: Workload) -> list[int]:
    _, before = csgraph.breadth_first_order(matrix, w.start)
    path = [w.end]
    while before[path[-1]] >= 0:
        path.append(before[path[-1]])
    return path[::-1] if path[-1] == w.start else []


def _igraph_condensation(g: igraph.Graph, _: Workload) -> igraph.Graph:
    g.contract_vertices(igraph.GraphBase.connected_components(g, "strong"))
    return g.simplify()


IGRAPH_SORT = by_igraph(lambda g, w: g.topological_sorting(), answers.sorted_order)
IGRAPH_IS_DAG = by_igraph(lambda g, w: g.is_dag())

ROWS = [
    Row(
        "Topological sort",
        ACYCLIC,
        [ours(lambda g, w: gs.topological_sort(g), answers.sorted_order), IGRAPH_SORT],
        target=5,
    ),
    Row(
        "Strong components",
        EVERY_SHAPE,
        _components(gs.strongly_connected_components, "strong"),
        target=2.5,
    ),
    Row("Weak components", EVERY_SHAPE, _components(gs.weakly_connected_components, "weak"), 6),
    Row("Descendants of one node", EVERY_SHAPE, _reach(gs.descendants, by_scipy, "out"), target=3),
    Row(
        "Subgraph on 10% of the nodes",
        EVERY_SHAPE,
        [
            ours(lambda g, w: gs.subgraph(g, w.tenth_of_nodes).graph, answers.edge_list),
            by_scipy(lambda m, w: m[w.tenth_of_nodes][:, w.tenth_of_nodes], answers.edge_list),
            by_igraph(lambda g, w: g.induced_subgraph(w.tenth_of_nodes), answers.edge_list),
        ],
        target=2,
    ),
    Row(
        "Edge arrays to sorted CSR",
        EVERY_SHAPE,
        [
            ours(
                lambda _, w: gs.Graph.from_edges(w.src, w.dst, w.num_nodes).csr(),
                lambda w, csr: answers.csr_rows(csr.indptr, csr.indices),
            ),
            by_scipy(
                lambda _, w: w.to_scipy(),
                lambda w, m: answers.csr_rows(m.indptr, m.indices, m.data),
            ),
        ],
        target=1.5,
    ),
    Row(
        "Topological sort, depth first",
        ACYCLIC,
        [
            ours(lambda g, w: gs.topological_sort(g, method="dfs"), answers.sorted_order),
            IGRAPH_SORT,
        ],
    ),
    Row(
        "Generations",
        ACYCLIC,
        [
            ours(lambda g, w: gs.topological_generations(g), lambda w, parts: parts.labels),
            by_rustworkx(lambda g, w: rustworkx.topological_generations(g), answers.level_of_each),
        ],
    ),
    Row("Is it acyclic?", EVERY_SHAPE, [ours(lambda g, w: gs.is_dag(g)), IGRAPH_IS_DAG]),
    Row(
        "Find a cycle",
        EVERY_SHAPE,
        [ours(lambda g, w: gs.find_cycle(g), lambda w, cycle: cycle is None), IGRAPH_IS_DAG],
    ),
    Row(
        "Condensation",
        EVERY_SHAPE,
        [
            ours(lambda g, w: gs.condensation(g)[0], answers.degree_sequence),
            by_igraph(_igraph_condensation, answers.degree_sequence),
        ],
    ),
    Row(
        "Edges to cut",
        ["Debian"],
        [
            ours(lambda g, w: gs.feedback_edges(g), answers.breaks_every_cycle),
            by_igraph(lambda g, w: g.feedback_arc_set(method="eades"), answers.breaks_every_cycle),
        ],
    ),
    Row("Ancestors of one node", EVERY_SHAPE, _reach(gs.ancestors, by_scipy_transposed, "in")),
    Row(
        "Distances from one node",
        EVERY_SHAPE,
        [
            ours(lambda g, w: gs.distances(g, w.start)),
            by_scipy(
                lambda m, w: csgraph.dijkstra(m, indices=w.start, unweighted=True),
                answers.hop_counts,
            ),
            by_igraph(lambda g, w: g.distances(w.start), answers.hop_counts),
        ],
    ),
    Row(
        "Shortest path",
        EVERY_SHAPE,
        [
            ours(
                lambda g, w: gs.shortest_path(g, w.start, w.end),
                lambda w, path: answers.path_length(w, path.nodes if path else []),
            ),
            by_scipy(_scipy_path, answers.path_length),
            by_igraph(lambda g, w: g.get_shortest_path(w.start, w.end), answers.path_length),
        ],
    ),
    Row(
        "Is there a path?",
        EVERY_SHAPE,
        [
            ours(lambda g, w: gs.has_path(g, w.start, w.end)),
            by_scipy(_scipy_path, lambda w, path: bool(path)),
            by_igraph(lambda g, w: g.distances(w.start, w.end), lambda w, d: np.isfinite(d[0][0])),
        ],
    ),
    Row(
        "Subgraph within 3 hops",
        EVERY_SHAPE,
        [
            ours(lambda g, w: gs.khop_subgraph(g, w.start, 3).graph, answers.degree_sequence),
            by_igraph(
                lambda g, w: g.induced_subgraph(g.neighborhood(w.start, 3, "out")),
                answers.degree_sequence,
            ),
        ],
    ),
    Row(
        "Subgraph on 10% of the edges",
        EVERY_SHAPE,
        [
            ours(lambda g, w: gs.edge_subgraph(g, w.tenth_of_edges).graph, answers.degree_sequence),
            by_igraph(lambda g, w: g.subgraph_edges(w.tenth_of_edges), answers.degree_sequence),
        ],
    ),
]
