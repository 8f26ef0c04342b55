"""Partitions

A model of the deep shape has ten types of operator, of which one is unsupported. graphstore is
given an expression, and torch.fx the same graph as a `GraphModule`. Both must group every
supported operator, and graphstore may not have more groups. torch.fx takes part
[where it is installed](#running-it).
"""

import sys
from collections.abc import Iterator
from functools import lru_cache
from importlib.util import find_spec
from typing import Any

import numpy as np
from answers import require
from contest import Entrant
from results import OURS, Result, Settings
from rows import Row, measure_rows
from shapes import Workload, at_most, deep

import graphstore as gs

TYPES = ["Conv", "Relu", "Add", "Mul", "MatMul", "Concat", "Reshape", "Gather", "Slice", "TopK"]
SUPPORTED = f"op in {TYPES[:-1]}"


def _types(w: Workload) -> list[str]:
    return np.random.default_rng(0).choice(TYPES, w.num_nodes).tolist()


@lru_cache(maxsize=1)
def _flow(w: Workload) -> gs.Dataflow:
    return gs.Dataflow.from_ops(
        gs.Op("", kind, [f"v{u}" for u in w.stored.predecessors(v)] or ["x"], [f"v{v}"])
        for v, kind in enumerate(_types(w))
    )


def _partitioner(w: Workload) -> Any:
    import torch
    from torch.fx.passes.infra.partitioner import CapabilityBasedPartitioner
    from torch.fx.passes.operator_support import create_op_support

    graph, types, nodes = torch.fx.Graph(), _types(w), {}
    x = graph.placeholder("x")
    for v in gs.topological_sort(w.stored, method="dfs").tolist():
        operands = [nodes[u] for u in w.stored.predecessors(v)] or [x]
        nodes[v] = graph.call_function(torch.stack, (operands,))
        nodes[v].meta.update(id=v, is_supported=types[v] != TYPES[-1])
    graph.output([node for node in nodes.values() if not node.users])
    support = create_op_support(lambda _, node: node.meta.get("is_supported", False))
    module = torch.fx.GraphModule({}, graph)
    return CapabilityBasedPartitioner(module, support, allows_single_node_partition=True)


def _our_nodes(w: Workload, groups: list[np.ndarray]) -> np.ndarray:
    require(not gs.FusionChecker(_flow(w)).would_cycle(groups), "the groups make no cycle")
    return np.sort(np.concatenate(groups))


def _their_nodes(w: Workload, partitions: list) -> np.ndarray:
    ours = len(gs.partition(_flow(w), SUPPORTED))
    print(f"  {ours} groups, and {len(partitions)} from torch.fx", file=sys.stderr)
    require(ours <= len(partitions), "graphstore has no more groups")
    return np.sort([node.meta["id"] for partition in partitions for node in partition.nodes])


def _supported_nodes(w: Workload, _: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.array(_types(w)) != TYPES[-1])


PARTITION = Entrant(OURS, _flow, lambda flow, _: gs.partition(flow, SUPPORTED), _our_nodes)
ROWS = [
    Row(
        "Partition a model",
        {"model, 2k": at_most(2_000, deep)},
        [
            PARTITION,
            Entrant("torch.fx", _partitioner, lambda p, _: p.propose_partitions(), _their_nodes),
        ],
        target=1000,
    ),
    Row(
        "Partition, beside a sort",
        {"model, 100k": at_most(100_000, deep)},
        [
            PARTITION,
            Entrant("its sort", _flow, lambda flow, _: gs.topological_sort(flow), _supported_nodes),
        ],
        target=1 / 5,
    ),
]


def measure(settings: Settings) -> Iterator[Result]:
    yield from measure_rows(ROWS if find_spec("torch") else ROWS[1:], settings)
