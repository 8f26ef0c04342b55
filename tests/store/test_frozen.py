"""What earlier releases wrote, which every later one must open whole. Never change these values."""

import shutil

import numpy as np
import pyarrow as pa
import pytest

import graphstore as gs
from tests.support.archives import files_in, history_of
from tests.support.examples import ROOT

FROZEN = ROOT / "tests" / "frozen"


def read_in_place(folder, tmp_path=None):
    return gs.Store(folder / "store", read_only=True)


def migrated(folder, tmp_path):
    store = gs.Store(shutil.copytree(folder / "store", tmp_path / "store"))
    store.migrate()
    return store


def compacted(folder, tmp_path):
    store = migrated(folder, tmp_path)
    store.compact(include_tagged=True)
    assert store.usage("deps@release").compacted
    return store


def unpacked(folder, tmp_path):
    store = gs.Store(tmp_path / "store")
    store.unpack(folder / "pack.zip")
    return store


def pulled(folder, tmp_path):
    store = gs.Store(tmp_path / "store")
    store.pull(folder / "remote")
    return store


def recovered(folder, tmp_path):
    shutil.copytree(folder / "store" / "objects", tmp_path / "store" / "objects")
    gs.recover(tmp_path / "store")
    return gs.Store(tmp_path / "store")


WAYS = [read_in_place, migrated, compacted, unpacked]
SINCE_DELTAS = [("0.2", way) for way in (*WAYS, pulled, recovered)]


@pytest.fixture(
    scope="module",
    params=[*(("0.1", way) for way in WAYS), *SINCE_DELTAS],
    ids=lambda param: f"{param[0]}-{param[1].__name__}",
)
def opened(request, tmp_path_factory):
    (release, way), before = request.param, files_in(FROZEN)
    yield FROZEN / release, way(FROZEN / release, tmp_path_factory.mktemp("frozen"))
    assert files_in(FROZEN) == before


@pytest.fixture
def frozen(opened):
    return opened[1]


def lists(arrays):
    return [array.tolist() for array in arrays]


def test_history(opened):
    folder, frozen = opened
    assert frozen.verify() == []
    since_deltas = [
        *(("nightly", f"day {d}", {}, ("stable",) * (d == 4), "graph") for d in (6, 5, 4, 3, 1)),
        *(("retired", "", {}, (), kind) for kind in ("graph", "dataflow")),
        *((f"ring/{size}", "", {}, (), "graph") for size in range(2, 10)),
    ]
    expected = [
        ("deps", "reversed", {"day": 3}, (), "graph"),
        ("deps", "first", {"day": 1}, ("release",), "graph"),
        ("labels", "", {}, (), "graph"),
        ("plain", "", {}, (), "graph"),
        ("refiner", "", {}, (), "dataflow"),
    ]
    expected += since_deltas * (folder.name != "0.1")
    assert [(v.name, v.message, v.metadata, v.tags, v.kind) for v in history_of(frozen)] == sorted(
        expected, key=lambda row: row[0]
    )
    original = history_of(read_in_place(folder))
    assert [(v.uid, v.parent_uid, v.created) for v in history_of(frozen)] == [
        (v.uid, v.parent_uid, v.created) for v in original
    ]


def test_a_plain_graph(frozen):
    g = frozen.load("plain")
    assert (g.num_nodes, g.names, g.index_dtype) == (4, None, np.int32)
    assert lists(g.coo()) == [[2, 0, 0, 1, 1], [0, 1, 1, 1, 2]]
    assert lists(g.csr()) == [[0, 2, 4, 5, 5], [1, 1, 1, 2, 0], [1, 2, 3, 4, 0]]
    assert lists(g.csc()) == [[0, 1, 4, 5, 5], [2, 0, 0, 1, 1], [0, 1, 2, 3, 4]]


def test_integer_labels(frozen):
    g = frozen.load("labels")
    assert (g.names.to_pylist(), g.index_dtype) == (["-20", "10", "30"], np.int64)
    assert lists(g.coo()) == [[2, 1], [0, 2]]
    assert g.ids_of(["30", "-20", "10"]).tolist() == [2, 0, 1]
    with pytest.warns(gs.GraphStoreWarning):
        g.successors(1)


@pytest.mark.parametrize(("ref", "direction"), [("deps@release", 1), ("deps", -1)])
def test_names_and_attributes(frozen, ref, direction):
    g = frozen.load(ref)
    assert g.names.to_pylist() == ["app", "lib", "libc", "größe"]
    assert g.ids_of(["größe", "libc", "lib", "app"]).tolist() == [3, 2, 1, 0]
    assert lists(g.coo())[::direction] == [[0, 0, 1, 3], [1, 2, 2, 0]]
    assert g.metadata == {"source": "example", "levels": [1, 2]}
    assert g.edge_attrs.to_pydict() == {
        "weight": [0.5, 1.5, None, 3.0],
        "optional": [False, True, False, False],
    }
    assert g.node_attrs.schema.types == [
        pa.dictionary(pa.int32(), pa.string()),
        pa.list_(pa.float32(), 2),
        pa.list_(pa.float32(), 4200),
    ]
    assert g.node_attrs.to_pydict() == {
        "section": ["web", "libs", "libs", None],
        "position": [[0, 1], [2, 3], [4, 5], [6, 7]],
        "embedding": (np.arange(4 * 4200) % 11).reshape(4, 4200).tolist(),
    }


def assert_is_refiner(frozen, ref, tmp_path):
    flow = frozen.load(ref)
    assert (flow.inputs, flow.outputs, flow.scopes) == (["x", "steps"], ["y"], ["", "refine/body"])
    loop = flow.op("refine")
    assert (loop.type, list(loop.inputs)) == ("Loop", ["steps", "", "active"])
    assert [op.type for op in loop.bodies["body"].ops] == ["Mul", "Add", "Identity"]
    classes = frozen.ref_relations(ref).classes()
    assert [sorted(map(flow.value_name, ports)) for ports in classes] == [
        ["active", "next_state", "refined", "state"],
        ["going", "still_going"],
    ]
    onnx = pytest.importorskip("onnx")
    gs.write(flow, tmp_path / "model.onnx")
    graph = onnx.load(tmp_path / "model.onnx").graph
    assert [op.name for op in graph.node] == ["skip", "refine", "project", "activate", "classify"]
    weight, rate = map(onnx.numpy_helper.to_array, graph.initializer)
    assert (weight.ravel().tolist(), rate) == ([eighths / 8 for eighths in range(-6, 10)], 0.5)


def test_a_model(frozen, tmp_path):
    assert_is_refiner(frozen, "refiner", tmp_path)


@pytest.mark.parametrize(("release", "way"), SINCE_DELTAS)
def test_deltas_and_stacks(release, way, tmp_path):
    store = way(FROZEN / release, tmp_path)
    for size, g in enumerate(store.load_many(f"ring/{size}" for size in range(2, 10)), 2):
        assert g.names.to_pylist() == [f"atom-{node}" for node in range(size)]
        assert lists(g.coo()) == [list(range(size)), [*range(1, size), 0]]
        assert g.node_features("position").ravel().tolist() == list(range(2 * size))
        assert g.edge_attrs.to_pydict() == {"order": [*range(size - 1), None]}
        assert g.metadata == {"size": size}
    for day, version in zip((6, 5, 4, 3, 1), store.log("nightly"), strict=True):
        assert version.created.isoformat() == f"2026-03-0{day}T00:00:00+00:00"
        g, numbers = store.load(version), range(day, day + 300)
        assert g.names.to_pylist() == [f"package-{n}" for n in numbers]
        assert lists(g.coo()) == [list(range(293)), list(range(7, 300))]
        assert g.metadata == {"week": day // 3}
        assert g.edge_attrs.to_pydict() == {"weight": [n / 4 for n in numbers[7:]]}
        assert g.node_attrs.to_pydict() == {
            "version": [None if n % 50 == 0 else f"{n}.{day * (n % 40 == 1)}" for n in numbers],
            "section": [f"s{n % 3}" for n in numbers],
            "files": [[{"size": n, "text": n % 5 == 0}] * (n % 3) for n in numbers],
            "hundred": [n // 100 for n in numbers],
            "either": [f"package-{n}" if n % 2 else n for n in numbers],
        }
    assert_is_refiner(store, "retired@1", tmp_path)


@pytest.mark.parametrize("way", [migrated, recovered])
def test_a_chain_goes_on_and_remembers_what_is_gone(way, tmp_path):
    store = way(FROZEN / "0.2", tmp_path)
    assert [v.number for v in store.log("nightly") if store.usage(v).compacted] == [5, 3, 1]
    with pytest.raises(gs.GraphNotFoundError):
        store.load("nightly@{2026-03-02}")
    assert store.save("daily", store.load("plain")).number == 7
    assert store.save("nightly", store.load("nightly@1")).number == 7
    assert [v.ref for v in store.compact("nightly").versions] == ["nightly@6"]
    remote = shutil.copytree(FROZEN / "0.2" / "remote", tmp_path / "remote")
    assert [v.ref for v in store.push(remote, ["nightly"])] == ["nightly@7"]
    assert store.verify() == []


@pytest.mark.parametrize("release", ["0.1", "0.2"])
def test_the_deleted_version_comes_back_and_history_goes_on(release, tmp_path):
    store = migrated(FROZEN / release, tmp_path)
    assert "deps@2" not in store
    (mistake,) = store.undelete("deps@2")
    assert (mistake.message, store.resolve("deps@3").parent_uid) == (
        "a mistake",
        store.resolve("deps@1").uid,
    )
    assert store.load(mistake).names.to_pylist() == ["app", "oops"]
    assert store.save("deps", store.load("deps@1")).number == 4
    assert (store.gc().files, store.verify()) == (0, [])
