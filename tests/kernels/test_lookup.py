"""The short ways for one node give what the ways for many do, on damaged arrays too."""

import warnings

import numpy as np
import pytest

import graphstore as gs
from tests.support.damage import damaged_copies

LARGEST = 2**63 - 1
GRAPHS = {
    "bare": {},
    "text": {"names": ["", "é", "0", "007", "a\0b"]},
    "integers": {"names": [LARGEST, -LARGEST - 1, 0, -7, 3]},
}
NAMES = [
    *["", "é", "e", "a\0b", "\ud800", "0", "-0", "+3", "3", " 3", "3\n", "03", "007", "-7", "5"],
    *["\u0663", "3.0", "1_0", *map(str, [LARGEST, LARGEST + 1, -LARGEST - 1, -LARGEST - 2])],
]
IDS = [kind(v) for kind in (int, np.int32, np.int64, np.int8) for v in (0, 4, 5, -1)]


def outcome(call, *arguments):
    try:
        return np.asarray(call(*arguments)).tolist()
    except gs.GraphStoreError as error:
        return type(error), str(error)


@pytest.mark.filterwarnings("ignore:.*is read as an id")
@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize("kind", GRAPHS)
def test_one_node_is_as_a_list_of_one(kind, dtype):
    g = gs.Graph.from_edges([0, 0, 3, 4, 0], [3, 1, 4, 0, 3], 5, **GRAPHS[kind]).astype(dtype)
    pairs = [
        (g.successors, lambda nodes: g.out_edges(nodes).dst),
        (g.predecessors, lambda nodes: g.in_edges(nodes).src),
        *((call, call) for call in (g.names_of, g.has_nodes, g.ids_of, g.out_degrees)),
        (lambda node: g.has_edges(node, "3"),) * 2,
        (lambda node: gs.descendants(g, node),) * 2,
    ]
    for node in [*IDS, 2**70, *NAMES, np.str_("3")]:
        for one, many in pairs:
            assert outcome(one, node) == outcome(many, [node]), node
    for node in True, None, 0.5, [0]:
        with pytest.raises(gs.InputError):
            g.successors(node)


def test_a_few_ids_are_checked_as_many_are():
    g = gs.Graph.from_names(["a", "b"], ["b", "c"])
    for ids in [0, 2], [], [3], [-1], [2, 1, 0, 9]:
        for array in np.int32(ids), np.int32(ids)[::-1], np.array(ids, ">i4"):
            assert outcome(g.names_of, array) == outcome(g.names_of, array.tolist())
    with pytest.raises(gs.InputError, match="shape"):
        g.names_of(np.zeros((1, 1), np.int32))


def test_the_first_int_still_warns_after_other_nodes():
    g = gs.Graph.from_names([10], [20])
    assert g.successors("10").tolist() == g.successors(np.int32(0)).tolist() == [1]
    assert g.names_of(0) == ["10"]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert g.successors(0).tolist() == g.successors(0).tolist() == [1]
    assert [str(warning.message)[:18] for warning in caught] == ["0 is read as an id"]


def test_a_row_is_the_caller_s_own_view():
    g = gs.Graph.from_edges([0, 0], [1, 2])
    assert not g.successors(0).flags.writeable
    assert g.successors(0) is not g.successors(0)


def test_a_damaged_row_is_refused_exactly_when_it_is_out_of_range():
    rng, refused = np.random.default_rng(0), 0
    for g in damaged_copies(gs.Graph.from_edges(*rng.integers(6, size=(2, 14)), 6), rng, 200):
        indptr, indices, _ = g.csr()
        for node in range(6):
            start, stop = indptr[node : node + 2]
            row = indices[start:stop].tolist()
            if 0 <= start <= stop <= len(indices) and set(row) <= set(range(6)):
                assert g.successors(node).tolist() == row
            else:
                assert outcome(g.successors, node)[0] is gs.CorruptError
                refused += 1
    assert refused > 50
