import pickle

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphstore as gs
from graphstore.query.cycles import cycle_text, glance_for_cycle
from tests.support.strategies import as_networkx, from_pairs, multigraphs

METHODS = ["kahn", "dfs"]
any_multigraphs = st.booleans().flatmap(lambda acyclic: multigraphs(acyclic=acyclic))


def assert_is_cycle(graph, cycle):
    src, dst = graph.coo()
    assert len(set(cycle.nodes.tolist())) == len(cycle.nodes) > 0
    assert src[cycle.edges].tolist() == cycle.nodes.tolist()
    assert dst[cycle.edges].tolist() == np.roll(cycle.nodes, -1).tolist()


def recursive_order(model):
    order = {}

    def visit(node):
        if node not in order:
            for source, _, _ in sorted(model.in_edges(node, keys=True), key=lambda edge: edge[2]):
                visit(source)
            order[node] = None

    for node in sorted(model):
        visit(node)
    return list(order)


def generations_of(model):
    return [sorted(level) for level in nx.topological_generations(model)]


def random_dag(num_nodes, num_edges):
    rng = np.random.default_rng(0)
    pairs = np.sort(rng.integers(num_nodes, size=(num_edges, 2)))
    return from_pairs(rng.permutation(num_nodes)[pairs[pairs[:, 0] != pairs[:, 1]]], num_nodes)


@given(multigraphs(acyclic=True), st.booleans())
def test_sorts_and_generations_match_networkx(case, reverse):
    graph, model = case
    model = model.reverse() if reverse else model
    levels = gs.topological_generations(graph, reverse=reverse)
    assert [level.tolist() for level in levels] == generations_of(model)
    order = gs.topological_sort(graph, reverse=reverse)
    assert order.dtype == levels.labels.dtype == graph.index_dtype
    assert sorted(order.tolist()) == list(model)
    assert levels.labels[order].tolist() == sorted(levels.labels.tolist())
    order = gs.topological_sort(graph, method="dfs", reverse=reverse)
    assert order.tolist() == recursive_order(model)


def test_long_rows_and_wide_generations():
    graph = random_dag(2_000, 60_000)
    hub = np.random.default_rng(1).permutation(2_000) + 1
    src, dst = graph.coo()
    graph = gs.Graph.from_edges(np.append(src + 1, hub), np.append(dst + 1, 0 * hub))
    model = as_networkx(graph)
    assert gs.topological_sort(graph, method="dfs").tolist() == recursive_order(model)
    assert [level.tolist() for level in gs.topological_generations(graph)] == generations_of(model)


@pytest.mark.parametrize("num_nodes", [5, 40, 300])
def test_dfs_where_nodes_wait_on_the_stack_many_times_over(num_nodes):
    # Each node reads all after it, the next one first, so every row pushes all that are left.
    rng = np.random.default_rng(num_nodes)
    pairs = np.argwhere(np.tri(num_nodes, k=-1))
    pairs = pairs[(rng.random(len(pairs)) < 0.7) & (rng.random(num_nodes) < 0.9)[pairs[:, 1]]]
    pairs = pairs[np.argsort(pairs[:, 0] + 3 * rng.random(len(pairs)))]
    graph = from_pairs(np.r_[pairs, pairs[::3]], num_nodes)
    assert gs.topological_sort(graph, method="dfs").tolist() == recursive_order(as_networkx(graph))


@pytest.mark.parametrize("flipped", [False, True])
@pytest.mark.parametrize("stray", [(3000, 3000), (3000, 2990)])
@pytest.mark.parametrize("position", [0, 5000 - 1024, 5000 - 1023, 5000])
def test_one_edge_against_the_ids_is_not_overlooked(position, stray, flipped):
    chain = np.c_[np.arange(5000), np.arange(5000) + 1]
    graph = from_pairs(np.insert(chain, position, stray, axis=0)[:, :: -1 if flipped else 1])
    assert not gs.is_dag(graph)
    assert position in gs.find_cycle(graph).edges
    assert len(gs.strongly_connected_components(graph)) == 5001 - (stray[0] - stray[1])
    with pytest.raises(gs.CycleError):
        gs.topological_sort(graph, method="dfs")


def test_a_cycle_beyond_the_first_glance_is_found():
    dag = random_dag(3_000, 9_000)
    assert gs.is_dag(dag)
    assert gs.find_cycle(dag) is None
    graph = from_pairs(np.r_[np.transpose(dag.coo()), [(3_000, 3_001), (3_001, 3_000), (3_001, 7)]])
    assert glance_for_cycle(graph) is None
    assert not gs.is_dag(graph)
    assert gs.find_cycle(graph).nodes.tolist() == [3_000, 3_001]


def test_dfs_takes_operands_in_their_order():
    # 0: d(c, b)   1: e(x)   2: b(a)   3: c(a)   4: a(x)
    graph = from_pairs([(3, 0), (2, 0), (4, 2), (4, 3)])
    assert gs.topological_sort(graph, method="dfs").tolist() == [4, 3, 2, 0, 1]


def test_dfs_leaves_sorted_nodes_as_they_are():
    graph = from_pairs([(2, 4), (0, 4), (1, 3), (0, 1)], 6)
    assert gs.topological_sort(graph, method="dfs").tolist() == list(range(6))


@given(multigraphs(), st.booleans())
def test_a_cycle_may_share_a_level(case, reverse):
    graph, model = case
    dag = nx.condensation(model.reverse() if reverse else model)
    expected = [
        sorted(node for part in level for node in dag.nodes[part]["members"])
        for level in generations_of(dag)
    ]
    levels = gs.topological_generations(graph, reverse=reverse, allow_cycles=True)
    assert [level.tolist() for level in levels] == expected


@given(any_multigraphs)
def test_find_cycle_gives_a_shortest_cycle_through_an_edge(case):
    graph, model = case
    cycle = gs.find_cycle(graph)
    assert gs.is_dag(graph) is (cycle is None) is nx.is_directed_acyclic_graph(model)
    if cycle:
        assert_is_cycle(graph, cycle)
        assert cycle.nodes[0] == cycle.nodes.min()
        assert cycle.nodes.dtype == cycle.edges.dtype == graph.index_dtype
        ways_back = zip(np.roll(cycle.nodes, -1).tolist(), cycle.nodes.tolist(), strict=True)
        longest = max(nx.shortest_path_length(model, *ends) for ends in ways_back)
        assert longest + 1 == len(cycle.nodes)


def test_find_cycle_takes_the_short_cut():
    ring = [(node, (node + 1) % 1000) for node in range(1000)]
    assert gs.find_cycle(from_pairs([*ring, (1, 999)])).nodes.tolist() == [0, 1, 999]


@pytest.mark.parametrize(("chord", "nodes"), [((0, 2), [0, 2]), ((0, 3), [0, 1, 2])])
def test_a_triangle_is_cut_short_only_by_a_chord(chord, nodes):
    assert gs.find_cycle(from_pairs([(0, 1), (1, 2), (2, 0), chord])).nodes.tolist() == nodes


def test_find_cycle_does_not_mistake_ids_for_integer_labels():
    graph = gs.Graph.from_names([10, 20, 30], [20, 30, 20])
    assert graph.names_of(gs.find_cycle(graph).nodes) == ["20", "30"]


@given(multigraphs(), st.booleans())
def test_sorting_a_cycle_raises_with_the_cycle(case, reverse):
    graph, model = case
    if nx.is_directed_acyclic_graph(model):
        return
    for sort, options in [
        (gs.topological_sort, {"method": "kahn"}),
        (gs.topological_sort, {"method": "dfs"}),
        (gs.topological_generations, {}),
    ]:
        with pytest.raises(gs.CycleError) as raised:
            sort(graph, reverse=reverse, **options)
        assert_is_cycle(graph, raised.value.cycle)


def test_the_error_names_the_cycle_and_survives_a_worker():
    graph = gs.Graph.from_names(["app", "db", "log"], ["db", "log", "db"])
    with pytest.raises(gs.CycleError, match=r"db -> log -> db\n.*allow_cycles=True") as raised:
        gs.topological_sort(graph)
    assert pickle.loads(pickle.dumps(raised.value)).cycle.nodes.tolist() == [1, 2]


def test_cycle_text_is_short_and_safe_to_print():
    ring = from_pairs([(node, (node + 1) % 100) for node in range(100)])
    assert cycle_text(ring, gs.find_cycle(ring)) == (
        "0 -> 1 -> 2 -> 3 -> 4 -> 5 -> (89 more nodes) -> 95 -> 96 -> 97 -> 98 -> 99 -> 0"
    )
    graph = gs.Graph.from_names(["a b", "\x1b[2J"], ["\x1b[2J", "a b"])
    assert cycle_text(graph, gs.find_cycle(graph)) == r"a b -> '\x1b[2J' -> a b"


@pytest.mark.parametrize("method", ["bfs", "", None, 1])
def test_an_unknown_method_is_refused(method):
    with pytest.raises(gs.InputError, match="kahn"):
        gs.topological_sort(from_pairs([(0, 1)]), method=method)


@pytest.mark.parametrize("backwards", [False, True])
def test_a_million_node_chain(backwards):
    nodes = np.arange(1_000_000)[:: -1 if backwards else 1]
    graph = gs.Graph.from_edges(nodes[:-1], nodes[1:])
    for method in METHODS:
        assert np.array_equal(gs.topological_sort(graph, method=method), nodes)
    assert np.array_equal(gs.topological_generations(graph).labels, nodes)
    assert gs.find_cycle(graph) is None
    assert len(gs.strongly_connected_components(graph)) == len(nodes)
    assert len(gs.weakly_connected_components(graph)) == 1


def test_a_million_node_ring():
    nodes = np.arange(1_000_000)
    graph = gs.Graph.from_edges(nodes, np.roll(nodes, -1))
    assert np.array_equal(gs.find_cycle(graph).nodes, nodes)
    assert len(gs.strongly_connected_components(graph)) == 1
    assert len(gs.topological_generations(graph, allow_cycles=True)) == 1
    assert len(gs.feedback_edges(graph)) == 1
