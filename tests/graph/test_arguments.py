"""The many forms in which callers hold nodes, labels and attributes."""

import json
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import graphstore as gs

CHAIN = gs.Graph.from_names(["a", "b"], ["b", "c"], metadata={"k": [1]})


@pytest.mark.parametrize(
    "nodes",
    [
        list(pa.array(["c", "a"])),
        tuple(pa.array([2, 0], pa.uint64())),
        [np.array(2), np.array("a")],
        pc.run_end_encode(pa.array([2, 0])),
        pc.run_end_encode(pa.array(["c", "a"])),
    ],
)
def test_wrapped_and_encoded_nodes_are_read(nodes):
    assert gs.subgraph(CHAIN, nodes).nodes.tolist() == [2, 0]


@pytest.mark.parametrize("rowless", [{0, 1}, frozenset({0, 1}), {0: 1, 1: 0}])
def test_a_set_or_a_dict_is_no_column(rowless):
    for build in (
        lambda: gs.Graph.from_edges(rowless, [0, 1]),
        lambda: gs.Graph.from_names([0, 1], rowless),
        lambda: gs.Graph.from_edges([0], [1], names=rowless),
        lambda: gs.Graph.from_csr([0, 1, 2], rowless),
    ):
        with pytest.raises(gs.InputError, match="no rows in order"):
            build()


@pytest.mark.parametrize("build", [gs.Graph.from_edges, gs.Graph.from_names])
@pytest.mark.parametrize("column", [np.array([1], "m8[s]"), np.array([1], "m8[ns]")])
def test_a_length_of_time_is_no_integer(build, column):
    with pytest.raises(gs.InputError, match=r"src\[0\] is .*timedelta"):
        build(column, [0])


def test_integers_past_int64_are_labels_but_not_ids():
    huge = range(2**70, 2**70 + 1)
    assert gs.Graph.from_names(huge, [1]).names_of([0, 1]) == ["1180591620717411303424", "1"]
    with pytest.raises(gs.InputError, match="64 bits"):
        gs.Graph.from_edges(huge, [1])
    with pytest.raises(gs.NodeNotFoundError, match=str(2**63)):
        CHAIN.successors(pa.scalar(2**63, pa.uint64()))


def test_a_column_that_neither_arrow_nor_numpy_takes_is_read():
    pl = pytest.importorskip("polars")
    assert CHAIN.names_of(pl.Series([2], dtype=pl.Int128)) == ["c"]


def test_a_table_is_no_column():
    pd = pytest.importorskip("pandas")
    with pytest.raises(gs.InputError, match=r"shape \(1, 1\)"):
        CHAIN.names_of(pd.DataFrame({"a": [1]}))


def test_advice_fits_the_argument():
    with pytest.raises(gs.InputError, match=r"pass \.nodes"):
        CHAIN.names_of(gs.shortest_path(CHAIN, "a", "c"))
    with pytest.raises(gs.InputError, match=r"edge_ids\(src, dst\)\.ids"):
        CHAIN.find_edges("a")


def test_pandas_arrays_keep_their_types_and_are_copied():
    pd = pytest.importorskip("pandas")
    counts = pd.array([2**53 + 1, None, 3], "Int64")
    attrs = CHAIN.with_attrs({"count": counts, "kind": pd.Categorical(list("xyx"))}).node_attrs
    counts[2] = 4
    assert attrs["count"].to_pylist() == [2**53 + 1, None, 3]
    assert pa.types.is_dictionary(attrs["kind"].type)


def test_metadata_is_read_only_yet_travels():
    assert json.dumps(CHAIN.metadata) == '{"k": [1]}'
    assert pickle.loads(pickle.dumps(CHAIN.metadata)) == {"k": [1]}
    with pytest.raises(TypeError, match="read-only"):
        CHAIN.metadata.update(k=2)
