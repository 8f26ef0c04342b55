"""Small calls

Each is made for the same 1,000 random nodes or pairs of Debian's graph, and the time is of all of
them. The pairs for a shortest path are a node and one of its descendants.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import networkx
import numpy as np
import rustworkx
from contest import Entrant
from results import OURS, Result, Settings
from rows import Row, measure_rows
from shapes import SHAPES, Workload

import graphstore as gs

CALLS = 1_000
DEBIAN = {"Debian": SHAPES["Debian"]}


@lru_cache(maxsize=1)
def _pairs(w: Workload) -> list[list[int]]:
    return np.random.default_rng(0).integers(w.num_nodes, size=(CALLS, 2)).tolist()


@lru_cache(maxsize=1)
def _joined_pairs(w: Workload) -> list[list[int]]:
    rng = np.random.default_rng(0)
    sources = rng.choice(np.unique(w.src[w.src != w.dst]), CALLS).tolist()
    return [[v, int(rng.choice(gs.descendants(w.stored, v)))] for v in sources]


@lru_cache(maxsize=1)
def _networkx(w: Workload) -> networkx.DiGraph:
    graph = networkx.empty_graph(w.num_nodes, networkx.DiGraph)
    graph.add_edges_from(zip(w.src.tolist(), w.dst.tolist(), strict=True))
    return graph


def _entrant(
    name: str,
    run: Callable[[Any, list[list[int]]], list[Any]],
    each: Callable[[Any], Any],
    pairs: Callable[[Workload], list[list[int]]] = _pairs,
) -> Entrant:
    """`each` makes one answer comparable."""

    def graph(w: Workload) -> Any:
        return _networkx(w) if name == "NetworkX" else getattr(w, name, w.stored)

    return Entrant(
        name,
        lambda w: (graph(w), pairs(w)),
        lambda prepared, _: run(*prepared),
        lambda _, found: np.concatenate([[*each(answer), -1] for answer in found]),
    )


def _as_set(nodes: Any) -> list[int]:
    return sorted(set(nodes))


ROWS = [
    Row(
        "Successors",
        DEBIAN,
        [
            _entrant(OURS, lambda g, pairs: [g.successors(v) for v, _ in pairs], _as_set),
            _entrant(
                "NetworkX", lambda g, pairs: [list(g.successors(v)) for v, _ in pairs], _as_set
            ),
        ],
        target=1 / 1.5,
    ),
    Row(
        "Is there a path between a random pair?",
        DEBIAN,
        [
            _entrant(OURS, lambda g, pairs: [gs.has_path(g, u, v) for u, v in pairs], np.ravel),
            _entrant(
                "rustworkx",
                lambda g, pairs: [u == v or rustworkx.has_path(g, u, v) for u, v in pairs],
                np.ravel,
            ),
        ],
        target=10,
    ),
    Row(
        "Shortest path between a joined pair",
        DEBIAN,
        [
            _entrant(
                OURS,
                lambda g, pairs: [gs.shortest_path(g, u, v) for u, v in pairs],
                lambda path: [len(path.nodes)],
                _joined_pairs,
            ),
            _entrant(
                "igraph",
                lambda g, pairs: [g.get_shortest_path(u, v) for u, v in pairs],
                lambda path: [len(path)],
                _joined_pairs,
            ),
        ],
        target=2,
    ),
    Row(
        "Descendants of a random node",
        DEBIAN,
        [
            _entrant(
                OURS,
                lambda g, pairs: [gs.descendants(g, v, include_start=True) for v, _ in pairs],
                _as_set,
            ),
            _entrant(
                "igraph", lambda g, pairs: [g.subcomponent(v, "out") for v, _ in pairs], _as_set
            ),
        ],
        target=1.5,
    ),
]


def measure(settings: Settings) -> list[Result]:
    return measure_rows(ROWS, settings)
