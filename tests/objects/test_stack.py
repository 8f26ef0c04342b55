"""A graph in a stack is the same, to every verb, as one that was saved by itself."""

import json
import pickle
import shutil
from datetime import timedelta
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

import graphstore as gs
from graphstore.objects import stacker
from graphstore.objects.folder import ObjectFolder
from graphstore.objects.hash import hash_slices, hash_values
from graphstore.objects.stack import HEADER, MOST_NODES, is_stack
from graphstore.objects.writer import identity_of
from graphstore.store.catalog import queries
from tests.proofs.contents import compacting_the_least
from tests.support.archives import flip_byte, log_entries, objects_in
from tests.support.equality import assert_same_graph
from tests.support.samples import columns_of_every_type

COUNT = stacker.FEWEST_STACKED


def molecule(k):
    """The first has no edge."""
    rng = np.random.default_rng(k)
    src, dst = rng.integers(0, k, (2, 3 * k * (k > 1)))
    return gs.Graph.from_edges(
        src,
        dst,
        names=pa.array([f"atom-{k}-ä{i}" for i in range(k)], pa.string()),
        node_attrs={"z": rng.integers(1, 9, k), "pos": rng.random((k, 3), np.float32)},
        edge_attrs={"ring": pa.array([None, True, False] * (len(src) // 3), pa.bool_())},
        metadata={"z": k, "a": ["é"]} if k % 2 else None,
    )


MOLECULES = {f"m{k}": molecule(k) for k in range(1, COUNT + 1)}


def stacks_in(store):
    files = objects_in(store)
    return [path for path in files if is_stack(pa.ipc.open_file(path).get_batch(0))]


def assert_holds(store, graphs):
    """Alone a graph is copied out of its stack, and among many it shares it."""
    for (name, g), among in zip(graphs.items(), store.load_many(graphs), strict=True):
        assert_same_graph(among, g)
        assert_same_graph(store.load(name), g)
    assert store.verify() == []


@pytest.fixture
def archive(store):
    store.save_many(MOLECULES)
    assert stacks_in(store) == objects_in(store) != []
    return store


def test_graphs_of_any_kind_in_one_save(store, monkeypatch):
    monkeypatch.setattr(stacker, "FEWEST_STACKED", 2)
    three = gs.Graph.from_edges([2, 0], [1, 2])
    noted = pa.list_(pa.field("item", pa.int8(), metadata={"unit": "m"}))
    columns = columns_of_every_type() | {
        "item": pa.array([[1], [], None], pa.list_(pa.int8())),
        "element": pa.array([[1], [], None], pa.list_(pa.field("element", pa.int8()))),
        "noted": pa.array([[1], [], None], noted),
    }
    kinds = [three.with_attrs({"x": column}) for column in columns.values()]
    kinds += [gs.Graph.from_names([30, 10], [20, 30]), three.astype("int64")]
    kinds += [gs.Graph.from_edges([255], [256], node_attrs={"wide": np.zeros(257, np.int8)})]
    kinds += [gs.Graph.from_edges([], [], n) for n in (0, MOST_NODES, MOST_NODES + 1)]
    kinds += [gs.Dataflow.from_ops([gs.Op("add", "Add", ["x", "w"], ["y"])])]
    graphs = {f"{turn} {k}": g for turn in range(2) for k, g in enumerate(kinds)}
    store.save_many(graphs)
    assert len(stacks_in(store)) > 5
    for g, loaded in zip(graphs.values(), store.load_many(graphs), strict=True):
        assert_same_graph(loaded, g)
        assert loaded.node_attrs.schema.equals(g.node_attrs.schema, check_metadata=True)
    with store._catalog.reading() as tx:
        identities = {row.version.name: row.identity for row in queries.every(tx)}
    assert identities == {name: identity_of(g) for name, g in graphs.items()}
    with pytest.warns(gs.GraphStoreWarning):
        store.load(f"0 {len(columns)}").successors(1)


@pytest.mark.parametrize(
    "array",
    [
        pa.array([1.5, 2, 3, 4]),
        pa.array([True, False, False, True]),
        pa.array(["", "größe", "b", ""]),
        pa.array([b"", b"", b"", b""], pa.large_binary()),
        pa.array([[["a", "bc"]], [], [[], ["d"]], [[]]]),
        pa.array([[], [], [], []], pa.list_(pa.int8())),
        pa.array([[1, 2], [3, 4], [5, 6], [7, 8]], pa.list_(pa.int16(), 2)),
        pa.array([[1], [None], [], [2]]),
        pa.array([1, 2, None, 4], pa.timestamp("ms", "UTC")),
    ],
    ids=lambda array: str(array.type),
)
def test_slices_hash_as_they_do_alone(array):
    for offsets in ([0, 4], [0, 0, 1, 3, 3, 4]):
        expected = [hash_values(array[start:stop]) for start, stop in pairwise(offsets)]
        assert hash_slices(array, np.array(offsets)) == expected


def test_stacks_are_bounded_and_a_few_graphs_do_not_keep_theirs(store, monkeypatch):
    monkeypatch.setattr(stacker, "_MOST_PILES", 1)
    pair = gs.Graph.from_edges([0], [1])
    wide = {str(k): pair.with_attrs({"x": np.full((2, 100), k)}) for k in range(90)}
    store.save_many(wide | {"other": MOLECULES["m3"], "last": wide["0"]})
    assert [path.stat().st_size < 70_000 for path in stacks_in(store)] == [True] * 3
    before = pa.total_allocated_bytes()
    few = store.load_many(["0", "50", "other", "last"])
    assert pa.total_allocated_bytes() - before < 15_000
    assert [g.num_nodes for g in few] == [2, 2, 3, 2]


def test_stacks_that_take_turns_are_read_once_each(store, monkeypatch):
    kinds = [MOLECULES["m2"], gs.Graph.from_edges([0], [1])]
    store.save_many({f"g{k}": kinds[k % 2] for k in range(2 * COUNT)})
    opened, original = [], ObjectFolder.open
    monkeypatch.setattr(ObjectFolder, "open", lambda *a: opened.append(a) or original(*a))
    assert (store.verify(), len(opened)) == ([], 2)


def test_shared_arrays_cannot_be_changed(archive):
    g = archive.load_many(MOLECULES)[-1]
    for array in (*g.coo(), *g.csr(), *g.csc()):
        with pytest.raises(ValueError, match="WRITEABLE"):
            array.flags.writeable = True


def test_copies_and_upkeep(archive, tmp_path):
    archive.pack(tmp_path / "pack.zip"), archive.push(tmp_path / "remote")
    archive.backup(tmp_path / "backup")
    gs.Store(tmp_path / "unpacked").unpack(tmp_path / "pack.zip")
    gs.Store(tmp_path / "pulled").pull(tmp_path / "remote")
    loaded = dict(zip(MOLECULES, archive.load_many(MOLECULES), strict=True))
    gs.Store(tmp_path / "saved").save_many(loaded)
    for way in ("backup", "unpacked", "pulled", "saved"):
        assert_holds(gs.Store(tmp_path / way), MOLECULES)
    assert archive.save_many(MOLECULES, if_changed=True) == archive.list()
    assert archive.map(gs.is_dag) == {name: gs.is_dag(g) for name, g in MOLECULES.items()}

    pickled = pickle.dumps([loaded["m5"], loaded["m5"].reverse()])
    assert b"atom" not in pickle.dumps(loaded["m5"])
    assert_same_graph(pickle.loads(pickled)[0], MOLECULES["m5"])
    (stack,) = stacks_in(archive)
    archive.save_many({name: g.reverse() for name, g in loaded.items()})
    archive.delete("m2@1"), archive.gc(timedelta(0))
    assert stack.exists()
    with compacting_the_least():
        archive.compact()
    assert not stack.exists()
    assert archive.usage("m1@1").compacted
    whole, reversed_ = pickle.loads(pickled)
    assert_same_graph(whole, MOLECULES["m5"])
    assert_same_graph(reversed_, archive.load("m5"))
    assert_holds(archive, {"m7@1": MOLECULES["m7"], "m7": MOLECULES["m7"].reverse()})


@pytest.mark.parametrize(("width", "compacted"), [(1, 0), (600, COUNT)])
def test_compact_takes_a_graph_out_of_its_stack_only_to_save_room(store, width, compacted):
    pair, rng = gs.Graph.from_edges([0], [1]), np.random.default_rng(0)
    graphs = {str(k): pair.with_attrs({"x": rng.random((2, width))}) for k in range(COUNT)}
    store.save_many(graphs)
    store.save_many({name: g.reverse() for name, g in graphs.items()})
    assert len(stacks_in(store)) == 2
    assert len(store.compact().versions) == compacted
    assert len(stacks_in(store)) == (1 if compacted else 2)
    assert_holds(store, {f"{name}@1": g for name, g in graphs.items()})


def test_many_kinds_of_graph_may_take_turns(store):
    kinds = [gs.Graph.from_edges([0], [1]).with_attrs(edges={f"a{k}": [k]}) for k in range(40)]
    store.save_many({f"g{k}": kinds[k % 40] for k in range(40 * COUNT)})
    assert len(stacks_in(store)) == 40


def test_saving_again_heals_a_stack(archive):
    flip_byte(stacks_in(archive)[0])
    archive.save_many(dict(reversed(MOLECULES.items())), if_changed=True)
    assert_holds(archive, {f"{name}@1": g for name, g in MOLECULES.items()})


def test_with_no_log_or_catalog_every_graph_is_found(archive):
    for path in [*log_entries(archive), archive.path / "catalog.sqlite"]:
        path.unlink()
    shutil.rmtree(*archive.path.glob("objects/head_*"))
    gs.recover(archive.path)
    (name,) = {version.name for version in archive.list(deleted=True)}
    found = archive.log(name, deleted=True)
    assert sorted(version.num_nodes for version in found) == list(range(1, COUNT + 1))
    assert archive.verify() == []


def save_changed(store, monkeypatch, header=None, **columns):
    """A stack of graphs with two named nodes and an edge, as another program may have made it."""

    def changed(*arguments):
        batch, identities = original(*arguments)
        document = json.loads(batch.schema.metadata[HEADER])
        text = header(document) if header else None
        table = dict(zip(batch.schema.names, batch.columns, strict=True))
        for name, value in columns.items():
            kind = pa.large_list(pa.int32()) if name == "src" else table[name].type
            table[name] = value if name == "dst" else pa.array([value] * COUNT, kind)
        metadata = {HEADER: text or json.dumps(document)}
        kept = {name: column for name, column in table.items() if column is not None}
        return pa.record_batch(kept, metadata=metadata), identities

    original = stacker._stacked
    monkeypatch.setattr(stacker, "_stacked", changed)
    names = list("abcdefgh")
    store.save_many(dict.fromkeys(names, gs.Graph.from_names(["app"], ["lib"])))
    return names


@pytest.mark.parametrize(
    ("header", "words"),
    [
        (lambda h: h.update(format=3), "format version 3"),
        (lambda h: h.update(requires=["narrow-ids"]), "'narrow-ids'"),
        (lambda h: h["arrays"][2].update(role="time"), "'time'"),
    ],
)
def test_what_a_later_release_needs_is_refused_by_name(store, monkeypatch, header, words):
    save_changed(store, monkeypatch, header)
    with pytest.raises(gs.StoreError, match=f"{words}.*\nUpgrade"):
        store.load("a")


@pytest.mark.parametrize(
    "change",
    [
        {"header": lambda h: "[]"},
        {"header": lambda h: h["arrays"][0].update(name=7)},
        {"header": lambda h: h["arrays"][1].update(role="src")},
        {"header": lambda h: h["arrays"][2].update(type="int64")},
        {"num_nodes": 3},
        {"num_nodes": -1},
        {"num_nodes": None},
        {"metadata": "[]"},
        {"src": [0, 1]},
        {"src": [None]},
        {"src": None},
        {"dst": None},
        {"dst": pa.array([1] * COUNT, pa.int32())},
    ],
)
def test_a_stack_that_does_not_add_up_is_damage(store, monkeypatch, change):
    save_changed(store, monkeypatch, **change)
    with pytest.raises(gs.CorruptError):
        store.load("a")


@pytest.mark.parametrize("change", [{"src": [2]}, {"src": [-1]}, {"names": ["app", "app"]}])
def test_an_unsound_graph_is_found_and_reaches_into_no_other(store, monkeypatch, change):
    names = save_changed(store, monkeypatch, **change)
    assert store.verify()
    for g in (store.load("a"), store.load_many(names)[0]) if "src" in change else ():
        with pytest.raises(gs.CorruptError):
            g.csr()
