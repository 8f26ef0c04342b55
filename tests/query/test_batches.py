import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import graphstore as gs
from tests.support import columns
from tests.support.damage import damaged_copies
from tests.support.strategies import from_pairs, stored

PAIR = from_pairs([(0, 1)])


def pairs_of(g):
    return list(zip(*(ends.tolist() for ends in g.coo()), strict=True))


def with_x(*values):
    return [PAIR.with_attrs({"x": each}) for each in values]


def test_graphs_lie_side_by_side():
    rng, graphs, expected, starts = np.random.default_rng(0), [], [], [0]
    for k, (n, m) in enumerate([(0, 0), (3, 5), (2, 0), (1, 2), (0, 0), (6, 9), (4, 0)]):
        attrs = {"x": rng.random((n, 2), np.float32), "k": np.full(n, k)}
        g = gs.Graph.from_edges(
            *rng.integers(max(n, 1), size=(2, m)),
            names=[f"node-{v}" for v in range(n)],
            node_attrs=dict(list(attrs.items())[:: (-1) ** k]),
            edge_attrs={"w": rng.random(m).tolist()},
            metadata={"k": k},
        ).astype(["int32", "int64"][k % 2])
        graphs.append(stored(g) if k > 3 else g)
        expected += [(u + starts[-1], v + starts[-1]) for u, v in pairs_of(g)]
        starts.append(starts[-1] + n)
    whole, ptr = gs.batch(iter(graphs))
    assert (type(whole), whole.names, dict(whole.metadata)) == (gs.Graph, None, {})
    assert (ptr.tolist(), ptr.dtype, whole.index_dtype) == (starts, np.int64, np.int32)
    assert (whole.num_nodes, pairs_of(whole)) == (starts[-1], expected)
    assert whole.node_features("k").tolist() == np.repeat(range(7), np.diff(ptr)).tolist()
    x = np.concatenate([g.node_features("x") for g in graphs])
    np.testing.assert_array_equal(whole.node_features("x"), x, strict=True)
    weights = [w for g in graphs for w in g.edge_attrs["w"].to_pylist()]
    assert whole.edge_features("w").tolist() == weights


def test_no_graphs_make_an_empty_one():
    g, ptr = gs.batch([])
    assert (g.num_nodes, g.num_edges, ptr.tolist()) == (0, 0, [0])


def test_ids_widen_when_they_must():
    half = gs.Graph.from_edges([2**30 - 1], [0], 2**30)
    g, ptr = gs.batch([half] * 3)
    assert (g.index_dtype, ptr[-1]) == (np.int64, 3 * 2**30)
    assert pairs_of(g)[-1] == (3 * 2**30 - 1, 2**31)
    with pytest.raises(gs.InputError, match="64 bits"):
        gs.batch([gs.Graph.from_edges([], [], 2**62)] * 2)


def test_samples_subgraphs_and_models_give_plain_graphs():
    g = from_pairs([(0, 1), (1, 2)]).with_attrs({"x": [5, 6, 7]})
    whole, _ = gs.batch([gs.sample_neighbors(g, [2], [1]), gs.subgraph(g, [0, 1])])
    assert (pairs_of(whole), whole.node_features("x").tolist()) == ([(1, 0), (2, 3)], [7, 6, 5, 6])
    flow = gs.Dataflow.from_ops([gs.Op("a", "Neg", ["x"], ["y"])], ["x"], ["y"])
    whole, _ = gs.batch([flow, flow])
    assert type(whole) is gs.Graph
    assert whole.node_attrs.to_pylist() == 2 * flow.node_attrs.to_pylist()


@settings(max_examples=40)
@given(columns.types(2), st.integers(0, 99))
def test_columns_of_any_type_keep_their_values(kind, seed):
    rng = np.random.default_rng(seed)
    drawn = [columns.column(kind, n, rng) for n in (3, 0, 2)]
    graphs = [gs.Graph.from_edges([], [], len(a), node_attrs={"x": a}) for a, _ in drawn]
    if getattr(kind, "ordered", False):
        graphs, drawn = graphs[:1] * 2, drawn[:1] * 2
    joined = gs.batch(graphs)[0].node_attrs["x"].chunk(0)
    assert columns.values_of(joined) == [value for _, values in drawn for value in values]


def test_categories_may_outgrow_their_indices():
    texts = [[f"{k}a", f"{k}b"] for k in range(100)]
    kind = pa.dictionary(pa.int8(), pa.string())
    g, _ = gs.batch(with_x(*(pa.array(each, kind) for each in texts)))
    assert g.node_attrs["x"].to_pylist() == [text for each in texts for text in each]


def tensors(*shape):
    return pa.FixedShapeTensorArray.from_numpy_ndarray(np.zeros((2, *shape)))


def scale(*steps):
    return pa.DictionaryArray.from_arrays([0, 1], list(steps), ordered=True)


@pytest.mark.parametrize(
    ("graphs", "fault"),
    [
        ([*with_x([1, 2]), PAIR], r"graphs\[1\] has no node attribute 'x', which graphs\[0\]"),
        ([PAIR, PAIR, PAIR.with_attrs(edges={"w": [1]})], r"no edge attribute 'w', which .*\[2\]"),
        (with_x([1, 2], [1, 2], [1.0, 2.0]), r"'x' is double in graphs\[2\] but int64 in .*\[0\]"),
        (with_x([1, 2], [None, None]), r"'x' is null in graphs\[1\]"),
        (with_x(np.zeros((2, 3)), np.zeros((2, 4))), r"'x' is .*\[4\] in graphs\[1\]"),
        (with_x(tensors(2, 3), tensors(3, 2)), r"'x' is .* in graphs\[1\]"),
        (with_x(scale("low", "high"), scale("low", "mid")), r"'x' has other ordered .*\[1\]"),
        ([PAIR, "pair"], r"graphs\[1\] is 'pair'.*\n.*load_many"),
        (PAIR, "Pass a list"),
        ({"a": PAIR}, "no rows in order"),
    ],
)
def test_graphs_that_do_not_go_together_are_named(graphs, fault):
    with pytest.raises(gs.InputError, match=fault):
        gs.batch(graphs)


def test_a_damaged_id_never_joins_two_graphs():
    g, refused = from_pairs([(0, 1), (1, 2), (2, 0)]), 0
    for damaged in damaged_copies(g, np.random.default_rng(0), 60):
        if all(0 <= end < 3 for pair in pairs_of(damaged) for end in pair):
            assert {u // 3 - v // 3 for u, v in pairs_of(gs.batch([g, damaged, g])[0])} == {0}
        else:
            refused += 1
            with pytest.raises(gs.CorruptError, match=r"graphs\[2\]"):
                gs.batch([g, from_pairs([], 3), damaged, g])
    assert 0 < refused < 60


def test_plausible_damage_to_a_mapped_file_is_not_copied(store):
    g = gs.Graph.from_edges([0], [1], 20_000, node_attrs={"x": np.ones(20_000)})
    store.save("g", g)
    assert gs.batch([g, store.load("g")])[0].node_features("x").sum() == 40_000
    path = max(store.path.glob("objects/*/*"), key=lambda file: file.stat().st_size)
    content = path.read_bytes()
    path.unlink()
    path.write_bytes(content[:5000] + bytes(8) + content[5008:])
    with pytest.raises(gs.CorruptError, match=rf"graphs\[1\].*{path.name}"):
        gs.batch([g, store.load("g")])
