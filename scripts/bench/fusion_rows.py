"""Would fusing two neighbours make a cycle? It is asked of graphs shaped like deep models."""

from functools import partial

import numpy as np
import rustworkx
from rows import Entrant, Row
from shapes import SHAPES, EdgeList, Workload

import graphstore as gs

CHECKS = 100
REACH = 29  # Each node reads two of this many nodes before it.
SMALL = 40_000


def deep(nodes: int, rng: np.random.Generator, *, shuffled: bool = False) -> EdgeList:
    dst = np.repeat(np.arange(1, nodes, dtype=np.int32), 2)
    src = dst - rng.integers(1, np.minimum(dst, REACH) + 1, dtype=np.int32)
    ids = (rng.permutation(nodes) if shuffled else np.arange(nodes)).astype(np.int32)
    return nodes, ids[src], ids[dst]


def neighbours(w: Workload) -> list[list[int]]:
    edges = np.random.default_rng(0).integers(len(w.src), size=CHECKS)
    return np.column_stack([w.src[edges], w.dst[edges]]).tolist()


DEEP_SHAPES = {
    "deep, 40k": lambda nodes, rng: deep(min(nodes, SMALL), rng),
    "deep": deep,
    "deep, shuffled": partial(deep, shuffled=True),
}
SHAPES.update(DEEP_SHAPES)


def _ours(prepared: tuple[gs.FusionChecker, list[list[int]]], _: Workload) -> list[bool]:
    checker, pairs = prepared
    return [checker.would_cycle([pair]) for pair in pairs]


def _theirs(prepared: tuple[rustworkx.PyDiGraph, list[list[int]]], _: Workload) -> list[bool]:
    graph, pairs = prepared
    return [not graph.can_contract_without_cycle(pair) for pair in pairs]


FUSION_ROWS = [
    Row(
        f"{CHECKS} fusion checks of two neighbours",
        list(DEEP_SHAPES),
        [
            Entrant(
                "graphstore",
                lambda w: (gs.FusionChecker(w.stored), neighbours(w)),
                _ours,
                lambda w, verdicts: verdicts,
            ),
            Entrant(
                "rustworkx",
                lambda w: (w.rustworkx, neighbours(w)),
                _theirs,
                lambda w, verdicts: verdicts,
            ),
        ],
        target=100,
    )
]
