"""`partition`, against a search of every grouping."""

import contextlib

import networkx as nx
import numpy as np
import pytest

import graphstore as gs
from tests.support.damage import damaged_copies
from tests.support.models import LIGHT


def names(g, groups):
    return [g.names_of(group) for group in groups]


def fused(edges, groups):
    home = {int(node): -1 - number for number, group in enumerate(groups) for node in group}
    pairs = ((home.get(u, u), home.get(v, v)) for u, v in edges)
    return nx.DiGraph([(u, v) for u, v in pairs if u != v])


def groupings(nodes):
    found = [[]]
    for node in nodes:
        found = [
            [*groups[:at], [*(groups[at] if at < len(groups) else []), node], *groups[at + 1 :]]
            for groups in found
            for at in range(len(groups) + 1)
        ]
    return sorted(found, key=len)


def assert_can_run_in_order(edges, groups):
    graph = fused(edges, groups)
    nx.add_path(graph, [-1 - number for number in range(len(groups))])
    assert nx.is_directed_acyclic_graph(graph)


def random_dag(rng, size):
    order = rng.permutation(size).tolist()
    pairs = [(u, v) for at, u in enumerate(order) for v in order[at + 1 :]]
    return [pair for pair in pairs for _ in range(rng.poisson(0.5))]


def as_model(rng, size, edges):
    """Its operators have the DAG's ids. Some read only weights."""
    operands = [[f"v{u}" for u, v in edges if v == node] for node in range(size)]
    operands = [[*values, "x" if rng.random() < 0.3 else "w"] for values in operands]
    ops = [gs.Op("", "Sum", values, [f"v{node}"]) for node, values in enumerate(operands)]
    return gs.Dataflow.from_ops(ops, constants={"w": {}})


@pytest.mark.parametrize("kind", ["int32", "int64", "model"])
def test_the_groups_are_legal_and_no_fewer_are(kind):
    rng, counts = np.random.default_rng(0), set()
    for _ in range(150):
        edges = random_dag(rng, size := int(rng.integers(1, 10)))
        src, dst = np.array(edges, int).reshape(-1, 2).T
        g = gs.Graph.from_edges(src, dst, size)
        g = as_model(rng, size, edges) if kind == "model" else g.astype(kind)
        supported = np.flatnonzero(rng.random(size) < 0.6)[:6].tolist()
        groups = gs.partition(g, supported)
        assert sorted(node for group in groups for node in group) == supported
        assert all(group.dtype == g.index_dtype and (np.diff(group) > 0).all() for group in groups)
        assert_can_run_in_order(edges, groups)
        legal = (c for c in groupings(supported) if nx.is_directed_acyclic_graph(fused(edges, c)))
        assert len(groups) == len(next(legal))
        counts.add(len(groups))

        pieces = gs.partition(g, supported, connected=True)
        assert_can_run_in_order(edges, pieces)
        whole = nx.Graph(edges)
        whole.add_nodes_from(range(size))
        expected = [c for group in groups for c in nx.connected_components(whole.subgraph(group))]
        assert sorted(map(sorted, expected)) == sorted(piece.tolist() for piece in pieces)
        large = gs.partition(g, supported, connected=True, min_size=2)
        assert [p.tolist() for p in large] == [p.tolist() for p in pieces if len(p) > 1]
    assert counts >= {0, 1, 2, 3}


def test_supported_is_an_expression_a_mask_ids_or_names():
    g = gs.Graph.from_names(["a", "b"], ["b", "c"])
    mask = np.array([True, False, True])
    for supported in "not 'b'", mask, mask.tolist(), [2, 0, 2], ["a", "c"]:
        assert names(g, gs.partition(g, supported)) == [["a"], ["c"]]
    assert mask.tolist() == [True, False, True]
    assert gs.partition(g, []) == gs.partition(gs.Graph.from_edges([], [], 0), []) == []


def test_what_reads_only_constants_joins_its_first_user():
    ops = [
        gs.Op("first", "Relu", ["x"], ["a"]),
        gs.Op("gap", "Odd", ["a"], ["b"]),
        gs.Op("size", "Constant", [], ["s"]),
        gs.Op("fill", "Fill", ["s", "w"], ["f"]),
        gs.Op("second", "Conv", ["b", "f"], ["c"]),
        gs.Op("wait", "Odd", ["c"], ["d"]),
        gs.Op("third", "Conv", ["d", "f"], ["y"]),
    ]
    flow = gs.Dataflow.from_ops(ops, constants={"w": {}})
    groups = gs.partition(flow, "op != 'Odd'")
    assert names(flow, groups) == [["first"], ["size", "fill", "second"], ["third"]]


def test_squeezenet_s_weights_are_not_stranded():
    flow = gs.read(LIGHT / "light_squeezenet.onnx")
    assert len(gs.partition(flow, "op != 'MaxPool'", connected=True)) == 4


@pytest.fixture(scope="module")
def nested():
    deep = gs.Body([gs.Op("odd", "Odd", ["p"], ["q"])], [], ["q"])
    inner = [
        gs.Op("one", "Neg", ["a"], ["p"]),
        gs.Op("if", "If", ["c"], ["r"], bodies={"deep": deep}),
        gs.Op("two", "Add", ["r", "p"], ["s"]),
    ]
    return gs.Dataflow.from_ops(
        [
            gs.Op("head", "Neg", ["x"], ["a"]),
            gs.Op("outer", "If", ["c"], ["b"], bodies={"then": gs.Body(inner, [], ["s"])}),
            gs.Op("tail", "Neg", ["b"], ["y"]),
        ]
    )


def test_an_operator_goes_with_its_bodies_at_any_depth(nested):
    everything = "op in ['Neg', 'If', 'Add', 'Odd']"
    assert names(nested, gs.partition(nested, everything)) == [["head", "outer", "tail"]]
    assert names(nested, gs.partition(nested, "op != 'Odd'")) == [["head"], ["tail"]]
    assert names(nested, gs.partition(nested, "op != 'If'")) == [["head"], ["tail"]]


def test_any_scope_can_be_partitioned(nested):
    groups = gs.partition(nested, "op != 'Odd'", scope="outer/then")
    assert names(nested, groups) == [["outer/then/one"], ["outer/then/two"]]


def test_a_control_edge_keeps_groups_apart():
    ops = [
        gs.Op("a", "Neg", ["x"], ["p"]),
        gs.Op("log", "Print", ["p"]),
        gs.Op("b", "Neg", ["x"], ["q"], control_inputs=["log"]),
    ]
    flow = gs.Dataflow.from_ops(ops)
    assert names(flow, gs.partition(flow, "op == 'Neg'")) == [["a"], ["b"]]


def test_a_cycle_is_shown_wherever_it_lies():
    ring = gs.Body([gs.Op("p", "Neg", ["b"], ["a"]), gs.Op("q", "Neg", ["a"], ["b"])], [], ["a"])
    flow = gs.Dataflow.from_ops([gs.Op("if", "If", ["c"], ["y"], bodies={"then": ring})])
    with pytest.raises(gs.CycleError, match="if/then/p -> if/then/q -> if/then/p") as caught:
        gs.partition(flow, [])
    assert caught.value.cycle.length == 2
    with pytest.raises(gs.CycleError, match="0 -> 0"):
        gs.partition(gs.Graph.from_edges([0], [0]), [0])


@pytest.mark.parametrize(
    ("supported", "options", "message"),
    [
        ("kernel_shape == 3", {}, "kernel_shape"),
        ("op == 'Neg'", {"scope": "else"}, "no scope 'else'"),
        ("op == 'Neg'", {"min_size": -1}, "min_size"),
        ([True], {}, "mask"),
    ],
)
def test_bad_arguments_are_named(nested, supported, options, message):
    with pytest.raises(gs.InputError, match=message):
        gs.partition(nested, supported, **options)


def test_a_plain_graph_has_no_scope():
    g = gs.Graph.from_edges([0], [1])
    assert len(gs.partition(g, [0], scope="")) == 1
    with pytest.raises(gs.InputError, match="has no operators"):
        gs.partition(g, [0], scope="body")


def test_damaged_arrays_give_an_error_or_groups_of_the_supported_nodes():
    rng = np.random.default_rng(1)
    g = gs.Graph.from_edges(*np.array(random_dag(rng, 12)).T, 12)
    for damaged in damaged_copies(g, rng, 300):
        with contextlib.suppress(gs.CorruptError, gs.CycleError):
            groups = gs.partition(damaged, range(0, 12, 2), connected=rng.random() < 0.5)
            assert sorted(np.concatenate(groups)) == list(range(0, 12, 2))
