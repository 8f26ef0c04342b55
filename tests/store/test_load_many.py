import pickle
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pytest

import graphstore as gs
from graphstore.objects import loader
from graphstore.objects.folder import ObjectFolder
from graphstore.store.catalog.transaction import Transaction
from tests.support.equality import assert_same_graph


def small(size, **attrs):
    return gs.Graph.from_edges([0], [size - 1], node_attrs={"x": np.arange(size), **attrs})


def sizes(graphs):
    return [g.num_nodes for g in graphs]


def calls_of(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a: calls.append(a) or original(*a))
    return calls


@pytest.fixture
def history(store):
    for size in (2, 3, 4):
        store.save_many({"a": small(size), "b": small(10 * size)})
    store.tag("a@2", "good")
    store.tag("b@1", "good")
    return store


@pytest.mark.parametrize("compacted", [False, True])
def test_every_ref_means_what_it_does_to_load(history, compacted):
    renamed = history.save("old", small(7))
    history.rename("old", "new")
    history.tag("b@1", "{1}")
    if compacted:
        history.compact(include_tagged=True)
    refs = ["b", "a@1", "a@good", "b@good", "a", history.resolve("b@2"), "a@{1}", "a@{2999-01-01}"]
    refs += ["a@3", "b", renamed, "b@{1}"]
    graphs = history.load_many(iter(refs), verify=True)
    assert sizes(graphs) == [40, 2, 3, 20, 4, 30, 3, 4, 4, 40, 7, 20]
    for ref, g in zip(refs, pickle.loads(pickle.dumps(graphs)), strict=True):
        assert_same_graph(g, history.load(ref))
    assert pickle.dumps(graphs[0]) == pickle.dumps(history.load("b"))
    assert (history.load_many([]), sizes(history.load_many("a"))) == ([], [4])


def test_a_bad_ref_gets_the_error_of_load(history, tmp_path):
    gone = history.resolve("b@1")
    history.untag("b@good")
    history.delete(gone)
    foreign = gs.Store(tmp_path / "other").save("a", small(2))
    for ref in ["c", "a@9", "a@bad", "a@{7}", "a@", "b@1", gone, foreign, 7, None, ["a"]]:
        with pytest.raises(gs.GraphStoreError) as alone:
            history.load(ref)
        with pytest.raises(type(alone.value)) as among:
            history.load_many(["a", ref, "b"])
        assert str(among.value) == str(alone.value)


def test_the_work_is_shared(store, monkeypatch):
    names = [f"g{number}" for number in range(300)]
    versions = store.save_many({name: small(2 + k % 5) for k, name in enumerate(names)})
    store.save_many(dict.fromkeys(names, small(9)))
    order = np.random.default_rng(0).permutation(300)
    refs = [ref for k in order for ref in (names[k], versions[k].ref, versions[k])]
    opened = calls_of(monkeypatch, ObjectFolder, "open")
    statements, begin = [], Transaction._begin_reading

    def traced(tx):
        tx._driver.set_trace_callback(statements.append)
        begin(tx)

    monkeypatch.setattr(Transaction, "_begin_reading", traced)
    graphs = store.load_many(refs)
    assert sizes(graphs) == [size for k in order for size in (9, 2 + k % 5, 2 + k % 5)]
    assert all(g.node_features("x").tolist() == list(range(g.num_nodes)) for g in graphs[:30])
    assert statements.count("BEGIN") == 1
    assert len(statements) < 15
    assert len(opened) == len({digest for _, digest, *_ in opened})


def test_a_file_is_mapped_once_and_maps_do_not_run_out(store, monkeypatch):
    shared = gs.Graph.from_edges([], [], 1, node_attrs={"x": np.ones((1, 9000))})
    graphs = {f"g{k}": shared.with_attrs({"y": np.full((1, 9000), k)}) for k in range(6)}
    store.save_many(graphs)
    maps = calls_of(monkeypatch, pa, "memory_map")
    store.load_many(graphs)
    assert len(maps) == 7
    monkeypatch.setattr(loader, "_MOST_MAPS", 3)
    for loaded, g in zip(store.load_many(graphs), graphs.values(), strict=True):
        assert_same_graph(loaded, g)
    assert len(maps) == 7 + 3


@pytest.mark.parametrize("race", ["compact", "gc"])
def test_files_may_go_meanwhile(history, monkeypatch, race):
    original = loader.Loader.graph

    def interrupted(*arguments, **options):
        monkeypatch.undo()
        history.save_many({"a": small(5), "b": small(50)})
        if race == "gc":
            history.prune(keep=1)
            history.gc(timedelta(0))
        else:
            history.compact(include_tagged=True)
        return original(*arguments, **options)

    monkeypatch.setattr(loader.Loader, "graph", interrupted)
    assert sizes(history.load_many(["a", "a@good", "b"])) == [5, 3, 50]


def test_damage_names_the_graph(history):
    history.save("big", small(20_000))
    path = max(history.path.glob("objects/*/*"), key=lambda file: file.stat().st_size)
    content = path.read_bytes()
    path.unlink()
    with pytest.raises(gs.CorruptError, match=r"'big@1' needs .* missing"):
        history.load_many(["a", "big"])
    path.write_bytes(content[:-1])
    with pytest.raises(gs.CorruptError, match=rf"'big@1'.*{path.name}"):
        history.load_many(["a", "big"])
    path.write_bytes(content[:5000] + bytes(8) + content[5008:])
    assert sizes(history.load_many(["a", "big"])) == [4, 20_000]
    with pytest.raises(gs.CorruptError, match=r"'big@1'.*hash"):
        history.load_many(["a", "big"], verify=True)
