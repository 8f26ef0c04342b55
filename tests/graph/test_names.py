import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphstore as gs
from graphstore.graph import buffers
from graphstore.kernels.label_index import build_index

NEARLY_INTEGERS = ["007", "-0", "+1", "1e3", " 1", "-", "", "٣", str(2**63), str(-(2**63) - 1)]
integers = st.integers(-3, 9) | st.sampled_from([2**63 - 1, -(2**63)])
labels = integers | integers.map(str) | st.sampled_from(NEARLY_INTEGERS) | st.text(max_size=20)


def expected_names(pairs):
    names = list(dict.fromkeys(str(label) for pair in pairs for label in pair))
    plain = all(re.fullmatch("0|-?[1-9][0-9]*", n) and -(2**63) <= int(n) < 2**63 for n in names)
    return sorted(names, key=int) if plain else names


@given(st.lists(st.tuples(labels, labels)) | st.lists(st.tuples(integers, integers.map(str))))
def test_labels_are_numbered_by_the_rules_and_come_back_as_text(pairs):
    src, dst = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    g = gs.Graph.from_names(src, dst)
    assert g.names.to_pylist() == expected_names(pairs)
    assert g.names_of(g.coo()[0]) == list(map(str, src))
    assert g.ids_of(dst).tolist() == g.coo()[1].tolist()
    asked = [*NEARLY_INTEGERS, "1", "x"]
    assert g.has_nodes(asked).tolist() == [name in expected_names(pairs) for name in asked]


@pytest.mark.parametrize("spell", ["package-{}".format, lambda number: number * 1_000_003])
def test_many_labels_in_uneven_chunks(spell):
    pairs = [
        tuple(map(spell, pair))
        for pair in np.random.default_rng(1).integers(10**6, size=(150_000, 2)).tolist()
    ]
    src, dst = map(list, zip(*pairs, strict=True))
    g = gs.Graph.from_names(
        pa.chunked_array([src[:7], src[7:]]), pa.chunked_array([dst[:-9], dst[-9:]])
    )
    assert g.names.to_pylist() == expected_names(pairs)
    assert g.names_of(g.coo()[1]) == list(map(str, dst))
    assert np.array_equal(g.ids_of(src), g.coo()[0])


@pytest.mark.parametrize(
    "column",
    [
        np.array,
        pd.Series,
        lambda names: pd.Series(names, dtype="category"),
        lambda names: pa.array(names, pa.string_view()),
        lambda names: pa.array(["x", *names], pa.large_string())[1:],
    ],
)
def test_names_come_in_any_kind_of_column(column):
    g = gs.Graph.from_names(column(["b", "a"]), column(["c", "b"]), nodes=column(list("dcba")))
    assert g.names.equals(pa.array(list("dcba")))
    assert g.out_degrees(column(["a", "d"])).tolist() == [1, 0]


def test_text_past_two_gigabytes_gets_wide_offsets(monkeypatch):
    monkeypatch.setattr(buffers, "LARGEST_SMALL_TEXT", 3)
    g = gs.Graph.from_names(["abc"], ["def"])
    assert g.names.type == pa.large_string()
    assert g.names_of(g.successors("abc")) == ["def"]


def test_ids_and_names_mix():
    g = gs.Graph.from_names(["a", "a"], ["b", "c"])
    assert g.out_degrees(["b", 0, np.int8(2)]).tolist() == [0, 2, 0]
    assert g.has_nodes(["a", 3, -1, "z", "\udc80", 2]).tolist() == [1, 0, 0, 0, 0, 1]
    assert g.successors(g.names[0]).tolist() == [1, 2]


def test_a_graph_without_names_answers_to_its_ids():
    g = gs.Graph.from_edges([0], [2])
    assert g.names is None
    assert g.names_of(g.successors("0")) == ["2"]
    assert g.ids_of(["1", 2]).tolist() == [1, 2]
    assert not g.has_nodes(["3", "01", "-1", "a"]).any()


def test_an_unknown_name_gets_near_misses():
    names = [f"lib{number}" for number in range(5000)] + ["libssl3"]
    g = gs.Graph.from_edges([], [], names=names)
    for typo in ("libssl", "LIBSSL3", "libsls3"):
        with pytest.raises(KeyError) as caught:
            g.successors(typo)
        assert str(caught.value).startswith(
            f"there is no node named '{typo}'\nDid you mean 'libssl3'"
        )
    with pytest.raises(KeyError, match="Did you mean 'git'"):
        gs.Graph.from_edges([], [], names=[*names, "gtick", "git"]).successors("gti")
    with pytest.raises(gs.NodeNotFoundError, match="udc80"):
        g.ids_of("\udc80")


def test_a_plain_int_warns_once_where_labels_differ_from_ids(store):
    store.save("g", gs.Graph.from_names([1, 2], [2, 3]))
    for g in (gs.Graph.from_names([1, 2], [2, 3]), store.load("g")):
        g.successors(np.int32(1)), g.names_of([1]), g.ids_of(1), g.successors("1")
        with pytest.warns(gs.GraphStoreWarning, match="pass '1'") as caught:
            assert g.successors(1).tolist() == [2]
        assert caught[0].filename == __file__
        g.successors(1)
        with pytest.raises(gs.NodeNotFoundError, match="pass '3'"):
            g.successors(3)
    assert gs.Graph.from_names([0], [1]).successors(0).tolist() == [1]


def murmur64a(data):
    multiplier, bits = 0xC6A4A7935BD1E995, 2**64 - 1
    state = len(data) * multiplier & bits
    for start in range(0, len(data), 8):
        word = int.from_bytes(data[start : start + 8], "little")
        if len(data) - start >= 8:
            word = word * multiplier & bits
            word = (word ^ word >> 47) * multiplier & bits
        state = (state ^ word) * multiplier & bits
    state = (state ^ state >> 47) * multiplier & bits
    return state ^ state >> 47


@given(st.text(max_size=40))
def test_the_index_is_laid_out_as_stores_expect(name):
    slots, _ = build_index(pa.array([name]), room=100)
    hashed = murmur64a(name.encode())
    assert slots[hashed % len(slots)] == hashed >> 40 << 40 | 1
