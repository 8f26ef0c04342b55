import datetime
import errno
import os
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import numpy as np
import pyarrow as pa
import pytest
from blake3 import blake3

import graphstore as gs
from graphstore.objects import writer
from graphstore.store.catalog import transaction
from tests.support.equality import assert_same_graph
from tests.support.samples import columns_of_every_type, random_graph

TINY = gs.Graph.from_edges([0], [1])


def files(store):
    return {path: path.stat() for path in store.path.glob("objects/*/*")}


def typed_graph(repeats):
    columns = {k: pa.concat_arrays([v] * repeats) for k, v in columns_of_every_type().items()}
    return gs.Graph.from_edges([0], [1], 3 * repeats, node_attrs=columns)


@pytest.mark.parametrize(
    "make",
    [
        lambda: gs.Graph.from_edges([], []),
        lambda: gs.Graph.from_names([], [], edge_attrs={"w": []}),
        lambda: gs.Graph.from_names([5, -2], [9, 5], metadata={"z": [1, None], "a": "\udc80"}),
        lambda: random_graph(20_000, 50_000).astype("int64"),
        lambda: typed_graph(1),
        lambda: typed_graph(7_000),
        lambda: TINY.with_attrs(edges={f"column {i}": [i] for i in range(700)}),
    ],
)
def test_a_graph_comes_back_whole(store, tmp_path, make):
    g = make()
    store.save("g", g)
    assert_same_graph(store.load("g", verify=True), g)
    other = gs.Store(tmp_path / "other")
    other.save("copy", store.load("g"))
    assert_same_graph(other.load("copy", verify=True), g)


@pytest.mark.parametrize("is_built", [False, True])
def test_writing_while_the_layouts_are_built_gives_the_same_files(tmp_path, monkeypatch, is_built):
    plain, overlapped = gs.Store(tmp_path / "plain"), gs.Store(tmp_path / "overlapped")
    plain.save("g", random_graph(5_000, 20_000))
    monkeypatch.setattr(writer, "_EDGES_WORTH_A_THREAD", 1)
    g = random_graph(5_000, 20_000)
    if is_built:
        g.csr()
    overlapped.save("g", g)
    ours, theirs = ({path.name for path in files(store)} for store in (plain, overlapped))
    assert len(ours - theirs) == len(theirs - ours) == 1  # The log names its store.
    assert overlapped.verify() == []


def test_objects_are_read_only_arrow_files_named_by_hash(store):
    store.save("g", random_graph(5_000, 20_000))
    assert len(files(store)) > 10
    for path, status in files(store).items():
        assert path.parent.name + path.name == blake3(path.read_bytes()).hexdigest()
        assert status.st_mode & 0o333 == 0
        pa.ipc.open_file(path).read_all().validate(full=True)
    assert list((store.path / "tmp").iterdir()) == []


def test_versions_count_up_and_stay(store):
    first = store.save("deps", TINY, "one", {"day": 1})
    second = store.save("deps", random_graph(4, 9), metadata={"day": 2})
    other = store.save("@scope/pkg", TINY)
    assert (first.ref, second.ref, other.ref) == ("deps@1", "deps@2", "@scope/pkg@1")
    assert store.log("deps") == [second, first]
    assert store.list() == [other, second]
    assert store.list("d*") == store.list(where={"day": 2}) == [second]
    assert store.list(where={"day": 1}) == []
    assert store.resolve("deps") == second
    assert (first.message, first.metadata, second.parent_uid) == ("one", {"day": 1}, first.uid)
    assert abs(datetime.datetime.now(datetime.UTC) - first.created) < datetime.timedelta(hours=1)
    assert [store.load(ref).num_edges for ref in ("deps", "deps@1", first, other.ref)] == [
        9,
        1,
        1,
        1,
    ]
    assert [ref in store for ref in ("deps@2", "deps@3", "dep", "")] == [True, False, False, False]


@pytest.mark.parametrize("name", ["../../up", "/abs", "a'; DROP TABLE graphs; --", " ", "图", "7"])
def test_a_name_is_only_text(store, name):
    store.save(name, TINY)
    assert [version.name for version in store.list()] == [name]
    assert store.load(f"{name}@1").num_edges == 1
    assert [path.name for path in store.path.parent.iterdir()] == ["store"]


@pytest.mark.parametrize(
    "arguments",
    [
        *[(name, TINY) for name in ("", "a@b", "a\nb", "\x9b", "\udc80", 5)],
        ("g", "a graph"),
        ("g", TINY, None),
        ("g", TINY, "", {"when": datetime.date.today()}),
        ("g", TINY, "", None, -1),
    ],
)
def test_a_bad_save_changes_nothing(store, arguments):
    with pytest.raises(gs.InputError):
        store.save(*arguments)
    assert (store.list(), files(store)) == ([], {})


@pytest.mark.parametrize(
    ("ref", "words"),
    [
        ("dep", "Did you mean 'deps'"),
        ("deps@2", "'deps@1'"),
        ("deps@x", "'deps@x'"),
        ("deps@" + "9" * 30, "'deps@1'"),
    ],
)
def test_an_unknown_ref_says_what_there_is(store, ref, words):
    store.save("deps", TINY)
    with pytest.raises(gs.GraphNotFoundError, match=words):
        store.load(ref)


def test_expect_guards_a_save(store):
    store.save("g", TINY, expect=0)
    before = files(store)
    with pytest.raises(gs.ConflictError, match="at version 1"):
        store.save("g", random_graph(3, 3), expect=0)
    assert files(store) == before
    assert store.save("g", TINY, expect=1).number == 2


def test_unchanged_arrays_are_stored_once(store):
    store.save("g", random_graph(5_000, 50_000))
    before = files(store)
    store.save("same", random_graph(5_000, 50_000))
    assert len(files(store)) == len(before) + 1
    before = files(store)
    changed = store.load("g").reverse().with_attrs(nodes={"rank": np.ones(5_000)})
    store.save("changed", changed)
    after = files(store)
    assert all(after[path].st_ino == status.st_ino for path, status in before.items())
    assert sum(after[path].st_size for path in after.keys() - before.keys()) < 50_000
    assert_same_graph(store.load("changed", verify=True), changed)


def test_a_shared_file_that_has_gone_is_written_again(store):
    store.save("g", random_graph(5_000, 50_000))
    g = store.load("g")
    for path in files(store):
        path.unlink()
    store.save("again", g)
    assert_same_graph(store.load("again", verify=True), g)


def test_files_then_folders_are_synced_before_the_commit(store, monkeypatch):
    events, fsync, replace = [], os.fsync, os.replace

    def lock_is_held():
        with closing(sqlite3.connect(store.path / "catalog.sqlite", timeout=0)) as connection:
            assert connection.execute("SELECT count(*) FROM versions").fetchone() == (0,)
            try:
                connection.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError:
                return True
        return False

    def syncing(descriptor):
        events.append(("sync", os.fstat(descriptor).st_ino))
        if os.path.isdir(descriptor):  # noqa: PTH112
            assert lock_is_held()
        fsync(descriptor)

    def renaming(source, target):
        if "objects" in target.parts:
            assert lock_is_held()
            events.append(("rename", source.stat().st_ino))
        replace(source, target)

    monkeypatch.setattr(os, "fsync", syncing)
    monkeypatch.setattr(os, "replace", renaming)
    store.save("g", random_graph(10, 20_000))
    assert len(files(store)) > 5
    for path, status in files(store).items():
        renamed = events.index(("rename", status.st_ino))
        assert ("sync", status.st_ino) in events[:renamed]
        assert ("sync", path.parent.stat().st_ino) in events[renamed:]


@pytest.mark.parametrize("edges", [20_000, writer._EDGES_WORTH_A_THREAD])
def test_a_full_disk_is_a_store_error(store, monkeypatch, edges):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(gs.StoreError, match="No space left"):
        store.save("g", random_graph(10, edges))
    assert (store.list(), list((store.path / "tmp").iterdir())) == ([], [])


@pytest.mark.parametrize("hold", ["BEGIN EXCLUSIVE", "BEGIN; SELECT * FROM store"])
def test_a_save_waits_for_others_but_not_for_ever(store, monkeypatch, hold):
    other = sqlite3.connect(store.path / "catalog.sqlite", check_same_thread=False)
    other.executescript(hold)
    with monkeypatch.context() as patch:
        patch.setattr(transaction, "LONGEST_WAIT_SECONDS", 0.01)
        with pytest.raises(gs.StoreError, match="another process"):
            store.save("g", TINY)
    threading.Timer(0.6, other.close).start()
    assert store.save("g", TINY).number == 1


def test_a_reader_recovers_from_a_writer_killed_in_mid_transaction(store):
    store.save("g", TINY)
    script = """
import os, sqlite3, sys
sqlite3.connect(sys.argv[1], isolation_level=None).executescript(
    "PRAGMA cache_size = 1; BEGIN; UPDATE versions SET message = hex(randomblob(300000))"
) and os._exit(0)
"""
    subprocess.run([sys.executable, "-c", script, store.path / "catalog.sqlite"], check=True)
    assert (store.path / "catalog.sqlite-journal").exists()
    assert gs.Store(store.path, read_only=True).resolve("g").message == ""
