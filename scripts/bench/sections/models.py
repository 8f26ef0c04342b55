"""Models

An ONNX model of the deep shape, unsorted and without weights, is loaded by graphstore from a store
and by onnx-ir from its file. The diff is of a chain of identical residual blocks and a copy with
other names, in another order, and with 20 operators inserted.
"""

import tempfile
from functools import lru_cache
from pathlib import Path

import numpy as np
import onnx
import onnx_ir
from answers import require
from contest import Entrant, compete
from onnx import TensorProto, helper
from results import OURS, Result, Settings
from rows import Row, measure_rows
from shapes import Workload, at_most, deep, shuffled

import graphstore as gs

DIFF, INSERTED = "Diff, ignoring names", 20
MODEL_SHAPES = {
    "model, 2k": at_most(2_000, shuffled(deep)),
    "model, 100k": at_most(100_000, shuffled(deep)),
}


def _model(w: Workload) -> onnx.ModelProto:
    """An operator for each node, named by its id. There are no weights for either side to read."""
    operators = [
        helper.make_node("Sum", [f"v{u}" for u in w.stored.predecessors(v)] or ["x"], [f"v{v}"])
        for v in range(w.num_nodes)
    ]
    for node, operator in enumerate(operators):
        operator.name = f"n{node}"
    x, y = (helper.make_tensor_value_info(v, TensorProto.FLOAT, [1]) for v in ("x", f"v{w.end}"))
    return helper.make_model(helper.make_graph(operators, "deep", [x], [y]))


@lru_cache(maxsize=1)
def _saved(w: Workload) -> tempfile.TemporaryDirectory:
    """A folder with the model as a file and in a store."""
    folder = tempfile.TemporaryDirectory()
    onnx.save(_model(w), file := Path(folder.name, "model.onnx"))
    with gs.Store(Path(folder.name, "store")) as store:
        store.save("model", gs.read(file))
    return folder


def _ours(store: gs.Store, _: Workload) -> np.ndarray:
    return gs.topological_sort(store.load("model"), method="dfs")


def _theirs(file: Path, _: Workload) -> onnx_ir.Model:
    model = onnx_ir.load(file)
    model.graph.sort()
    return model


def _operators_in_order(w: Workload, order: np.ndarray) -> np.ndarray:
    """The two may break ties differently, so each order is checked on its own."""
    operators = order[order < w.num_nodes]
    places = np.argsort(operators)
    require(bool((places[w.src] < places[w.dst]).all()), "every operand comes before its user")
    return operators[places]


ROWS = [
    Row(
        "Load a model and sort it",
        MODEL_SHAPES,
        [
            Entrant(
                OURS,
                lambda w: gs.Store(Path(_saved(w).name, "store")),
                _ours,
                _operators_in_order,
            ),
            Entrant(
                "onnx-ir",
                lambda w: Path(_saved(w).name, "model.onnx"),
                _theirs,
                lambda w, model: _operators_in_order(
                    w, np.array([int(node.name[1:]) for node in model.graph])
                ),
            ),
        ],
        target=20,
    )
]


def _blocks(count: int, prefix: str, inserted: int) -> gs.Dataflow:
    rng, ops, value = np.random.default_rng(0), [], "x"
    longer = set(rng.choice(count, inserted, replace=False).tolist())
    for block in range(count):
        start = value
        for kind in ["Conv", "Relu", *["Sin"] * (block in longer), "Add"]:
            operands, value = [value, *[start] * (kind == "Add")], f"{prefix}{len(ops)}"
            ops.append(gs.Op("", kind, operands, [value]))
    ops.append(gs.Op("", "Identity", [value], ["y"]))
    return gs.Dataflow.from_ops([ops[k] for k in rng.permutation(len(ops))] if inserted else ops)


def _differ(name: str, operators: int) -> Entrant:
    pair = _blocks(operators // 3, "a", 0), _blocks(operators // 3, "b", INSERTED)

    def added(_: object, changes: gs.Diff) -> int:
        nodes = [changes.counts[f"{fate}_nodes"] for fate in ("added", "removed", "changed")]
        require(nodes == [INSERTED, 0, 0], "each inserted operator is one change")
        return nodes[0]

    return Entrant(name, lambda _: pair, lambda both, _: gs.diff(*both, ignore_names=True), added)


def measure(settings: Settings) -> list[Result]:
    results = measure_rows(ROWS, settings)
    if settings.wants(DIFF):
        size = max(settings.nodes // 10, 1000)
        costs = compete([_differ(OURS, size), _differ("a tenth", size // 10)], None, settings)
        results.append(Result(DIFF, f"{size:,} operators", costs, target=1 / 15))
    return results
