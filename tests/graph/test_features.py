import numpy as np
import pyarrow as pa
import pytest

import graphstore as gs
from tests.support.strategies import stored

CHAIN = gs.Graph.from_edges([0, 1, 2], [1, 2, 3])
MATRIX = np.arange(12, dtype=np.float32).reshape(4, 3)
CUBE = np.arange(4 * 24).reshape(4, 2, 3, 4)
TURNED = pa.ExtensionArray.from_storage(
    pa.fixed_shape_tensor(pa.int64(), [2, 3, 4], permutation=[2, 0, 1]),
    pa.FixedSizeListArray.from_arrays(CUBE.reshape(-1), 24),
)
COLUMNS = {
    "matrix": (MATRIX, MATRIX),
    "half": (MATRIX.astype("f2"), MATRIX.astype("f2")),
    "bools": (MATRIX > 7, MATRIX > 7),
    "no width": (MATRIX[:, :0], MATRIX[:, :0]),
    "label": (np.arange(4), np.arange(4)),
    "category": (pa.array([5, 6, 6, 5]).dictionary_encode(), np.array([5, 6, 6, 5])),
    "lists": (MATRIX.tolist(), MATRIX.astype("f8")),
    "cube": (CUBE, CUBE),
    "tensor": (pa.FixedShapeTensorArray.from_numpy_ndarray(CUBE), CUBE),
    "turned": (TURNED, CUBE.transpose(0, 3, 1, 2)),
}


@pytest.fixture(scope="module")
def featured():
    columns = {name: column for name, (column, _) in COLUMNS.items()}
    return stored(CHAIN.with_attrs(nodes=columns, edges={"e": MATRIX[:3]}))


@pytest.mark.parametrize("name", COLUMNS)
def test_features_are_the_callers_own_array(featured, name):
    sample, expected = gs.sample_neighbors(featured, [3, 1], [1]), COLUMNS[name][1][[3, 1, 2, 0]]
    for _ in range(2):  # Before the sample's graph has gathered its columns, and after.
        features = sample.node_features(name)
        np.testing.assert_array_equal(features, expected, strict=True)
        features[...] = 0
        assert sample.graph.node_attrs.num_rows == 4
    np.testing.assert_array_equal(sample.node_features(name), expected)
    assert len(gs.sample_neighbors(featured, [], [1]).node_features(name)) == 0


def test_an_edge_drawn_twice_has_two_rows(featured):
    sample = gs.sample_neighbors(featured, [2], [2], replace=True)
    assert sample.edge_features("e").tolist() == MATRIX[[1, 1]].tolist()
    assert gs.sample_neighbors(featured, [0], [2]).edge_features("e").shape == (0, 3)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pa.array([1, 2, 3, None]), "has a null"),
        (pa.array([[1], [2], [3], None], pa.list_(pa.int8(), 1)), "has a null"),
        (pa.array([[1], [2], [3], [None]], pa.list_(pa.int8(), 1)), "has a null"),
        (pa.array([[1], [2], [3], [4, 5]]), "lists of 1 to 2 values"),
    ],
)
def test_only_the_sampled_rows_need_to_be_whole(column, message):
    g = CHAIN.with_attrs(nodes={"x": column})
    assert gs.sample_neighbors(g, [2], [1]).node_features("x").ravel().tolist() == [3, 2]
    with pytest.raises(gs.InputError, match=message):
        gs.sample_neighbors(g, [3], [1]).node_features("x")


def test_a_column_that_is_missing_or_not_numbers():
    sample = gs.sample_neighbors(CHAIN.with_attrs(nodes={"text": list("abcd")}), [1], [1])
    with pytest.raises(gs.InputError, match="of the type string"):
        sample.node_features("text")
    with pytest.raises(gs.InputError, match=r"no node attribute 'x'\nPass one of \['text'\]"):
        sample.node_features("x")
    with pytest.raises(gs.InputError, match="no edge attribute 'text'"):
        sample.edge_features("text")


@pytest.mark.parametrize("name", COLUMNS)
def test_a_graph_gives_all_its_rows_or_some(featured, name):
    expected = COLUMNS[name][1]
    for nodes in (None, [3, 0, 3], np.array([True, False, True, False]), [], None):
        features = featured.node_features(name, nodes)
        wanted = expected if nodes is None else expected[nodes]
        np.testing.assert_array_equal(features, wanted, strict=True)
        features[...] = 0


def test_rows_are_named_as_anywhere_else():
    g = gs.Graph.from_names(["a", "b"], ["b", "c"]).with_attrs({"x": [5, 6, None]}, {"e": [7, 8]})
    assert g.node_features("x", ["b", "a"]).tolist() == [6, 5]
    assert g.node_features("x", "b").tolist() == [6]
    g.edge_features("e")[:] = 0
    assert g.edge_features("e").tolist() == [7, 8]
    assert g.edge_features("e", [1, 1]).tolist() == [8, 8]
    assert g.edge_features("e", [True, False]).tolist() == [7]
    with pytest.raises(gs.InputError, match="'x' has a null, in row 2"):
        g.node_features("x")
    with pytest.raises(gs.NodeNotFoundError, match="id -1"):
        g.node_features("x", [-1])
    with pytest.raises(gs.InputError, match="no edge 2"):
        g.edge_features("e", [2])
