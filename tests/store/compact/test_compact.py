import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from datetime import timedelta
from multiprocessing import get_context

import numpy as np
import onnx
import pyarrow as pa
import pytest

import graphstore as gs
from graphstore.objects.delta import chain, decoder, encoder, flat
from graphstore.store import compact
from tests.proofs.contents import assert_no_garbage
from tests.support.archives import (
    as_a_user_who_cannot_write,
    files_in,
    flip_byte,
    history_of,
    log_entries,
    make_older,
    objects_in,
    sql,
)
from tests.support.columns import Tagged
from tests.support.deltas import (
    assert_exactly,
    assert_holds,
    compacted_in,
    nights,
    save_nights,
    size_of,
)
from tests.support.examples import ROOT
from tests.support.history import numbers
from tests.support.models import weight, weighted
from tests.support.samples import columns_of_every_type


def objects_size(store):
    return sum(path.stat().st_size for path in objects_in(store))


def test_versions_stay_what_they_were_and_the_space_is_freed(store):
    saved = save_nights(store, 5, size=3000)
    history, before, files = history_of(store), objects_size(store), files_in(store.path)
    rehearsed = gs.Store(store.path, read_only=True).compact(dry_run=True)
    assert files_in(store.path) == files

    done = store.compact()
    assert done == rehearsed == pickle.loads(pickle.dumps(done))
    assert numbers(done.versions) == compacted_in(store) == [1, 2, 3, 4]
    assert done.freed_bytes == before - objects_size(store) > 0.75 * before
    assert [store.usage(ref).compacted for ref in ("g@4", "g@5")] == [True, False]
    assert history_of(store) == history
    assert_holds(store, saved)
    assert_no_garbage(store)

    files = files_in(store.path)
    assert store.compact() == gs.Compacted(versions=(), freed_bytes=0)
    assert files_in(store.path) == files


def test_the_newest_and_the_tagged_are_mapped_even_if_they_were_deltas(archive, saved):
    archive.tag("g@2", "release")
    assert archive.compact(keep=2) == gs.Compacted(versions=(), freed_bytes=0)
    assert compacted_in(archive) == [1, 3, 4]
    assert len(pickle.dumps(archive.load("g@release"))) < 500
    assert_holds(archive, saved)

    assert numbers(archive.compact(include_tagged=True).versions) == [2, 5]
    archive.delete("g@6")
    assert numbers(archive.compact(include_tagged=True).versions) == [6]
    assert compacted_in(archive) == [1, 2, 3, 4, 6]
    archive.undelete("g@6")
    assert_holds(archive, saved)
    assert_no_garbage(archive)


def test_a_pattern_chooses_the_graphs(store):
    for name in "night/a", "night/b", "other":
        save_nights(store, 2, name, size=30)
    assert [each.ref for each in store.compact("night/*").versions] == ["night/a@1", "night/b@1"]


@pytest.mark.parametrize("arguments", [{"keep": 0}, {"keep": "1"}, {"pattern": 3}])
def test_bad_arguments_are_refused(archive, arguments):
    with pytest.raises(gs.InputError, match=next(iter(arguments))):
        archive.compact(**arguments)


def test_a_night_costs_under_three_kilobytes_and_reads_no_chain(store, monkeypatch):
    applied, apply = [], decoder.Delta.apply
    monkeypatch.setattr(decoder.Delta, "apply", lambda *a: applied.append(1) or apply(*a))
    sizes = []
    for graph in nights(45, size=700):
        store.save("g", graph)
        applied.clear()
        store.compact()
        sizes.append(size_of(store.path))
        assert len(applied) <= 2
    assert (sizes[-1] - sizes[4]) / 40 < 3000


def test_a_history_compacted_at_once_leaves_no_bulk_in_the_catalog_or_the_log(store):
    save_nights(store, 60, size=700)
    store.compact()
    assert len(log_entries(store)) == 1
    assert sql(store.path / "catalog.sqlite", "PRAGMA freelist_count")[0][0] < 8


def test_a_long_chain_gives_way_to_a_new_keyframe(store, monkeypatch):
    monkeypatch.setattr(chain, "LONGEST_CHAIN", 3)
    saved = {}
    for graph in nights(8, size=60):
        saved[store.save("g", graph).ref] = graph
        store.compact()
    keyframes = "SELECT number FROM versions WHERE delta_object NOTNULL AND base_uid ISNULL"
    assert sql(store.path / "catalog.sqlite", keyframes) == [(1,), (4,), (7,)]
    assert_holds(store, saved)


def test_work_is_committed_in_steps(store, monkeypatch):
    monkeypatch.setattr(compact, "_VERSIONS_PER_STEP", 2)
    saved, encode, calls = save_nights(store, 6, size=60), chain.encode, []

    def interrupted(new, base):
        calls.append(new.uid)
        if len(set(calls)) > 3:
            raise KeyboardInterrupt
        return encode(new, base)

    with monkeypatch.context() as patched:
        patched.setattr(chain, "encode", interrupted)
        with pytest.raises(KeyboardInterrupt):
            store.compact()
    assert compacted_in(store) == [1, 2]
    assert numbers(store.compact().versions) == [3, 4, 5]
    assert_holds(store, saved)


def test_a_delta_that_does_not_give_the_graph_back_replaces_nothing(store, monkeypatch):
    saved, unequal = save_nights(store, 3), encoder._unequal
    monkeypatch.setattr(encoder, "_unequal", lambda a, b: unequal(a, b)[1:])
    with pytest.raises(gs.CorruptError, match=r"'g@2'.*does not give the graph that was saved"):
        store.compact()
    assert 2 not in compacted_in(store)
    assert_holds(store, saved)


def test_a_damaged_version_stays_as_it_is_and_the_rest_are_compacted(store):
    saved = save_nights(store, 1, size=3000)
    own = set(objects_in(store))
    store.save("g", next(nights(1, size=3000, seed=1)))
    sources = [path for path in objects_in(store) if path not in own]
    saved |= save_nights(store, 2, size=3000)
    for path in sources:
        flip_byte(path)
    with pytest.raises(gs.CorruptError, match=r"(?s)'g@2' stayed.*2 other versions"):
        store.compact()
    assert compacted_in(store) == [1, 3]
    assert {problem.versions for problem in store.verify()} == {("g@2",)}
    for ref, graph in saved.items():
        assert_exactly(store.load(ref), graph)


def test_a_graph_too_large_for_memory_stays_mapped_and_is_packed_plain(
    store, tmp_path, monkeypatch
):
    saved = save_nights(store, 2, size=30)
    store.compact()
    saved |= save_nights(store, 2, size=3000)
    monkeypatch.setattr(flat, "MEMORY_PER_BYTE", 1 << 40)
    with pytest.warns(gs.GraphStoreWarning, match="too little memory to compact 'g@3'"):
        store.compact()
    assert compacted_in(store) == [1, 2]
    store.pack(tmp_path / "all.zip")
    (other := gs.Store(tmp_path / "other")).unpack(tmp_path / "all.zip")
    assert_holds(other, saved)


def test_columns_of_every_type(store):
    columns = columns_of_every_type()
    rows = len(next(iter(columns.values())))
    g = gs.Graph.from_edges(range(rows), range(rows), node_attrs=columns, edge_attrs=columns)
    graphs = [g, gs.subgraph(g, range(1, rows)).graph, g.reverse(), g]
    saved = {version.ref: store.load(version) for version in (store.save("g", g) for g in graphs)}
    store.compact()
    assert_holds(store, saved)


@pytest.mark.parametrize("rows", [3, 30_000])
def test_an_extension_type_outlives_a_process_that_does_not_know_it(store, rows):
    column = pa.ExtensionArray.from_storage(Tagged(pa.int8()), pa.array(np.ones(rows, np.int8)))
    graph = gs.Graph.from_edges([0], [1], rows, node_attrs={"k": column})
    saved = {store.save("g", graph).ref: graph for _ in range(3)}
    script = "import graphstore as g, sys; s = g.Store(sys.argv[1]); s.compact(); s.compact(keep=2)"
    subprocess.run([sys.executable, "-c", script, store.path], check=True)
    assert compacted_in(store) == [1]
    assert_holds(store, saved)


def save_models(store, folder):
    """Three versions, of which the second has another weight and the third another operator."""
    proto, files = weighted(), {}
    for number in (1, 2, 3):
        if number == 2:
            proto.graph.initializer[0].CopyFrom(weight("top", seed=9))
        proto.graph.node[0].op_type = "Sub" if number == 3 else "Add"
        onnx.save(proto, folder / "model.onnx")
        version = store.save("m", gs.read(folder / "model.onnx"))
        files[version.ref] = exported(store.load(version), folder)
    return files


def exported(flow, folder):
    gs.write(flow, folder / "out.onnx")
    return (folder / "out.onnx").read_bytes()


def test_models_share_their_weights_and_keep_their_ref_relations(store, tmp_path):
    files = save_models(store, tmp_path)
    classes, loaded = store.ref_relations("m@1").classes(), store.load("m@1")
    store.compact()
    assert {ref: exported(store.load(ref), tmp_path) for ref in files} == files
    assert store.usage("m@2").owned_bytes < 2000 < 4 * 8192 < store.usage("m@2").shared_bytes
    # Its small weight lay in a bundle, which it had not opened yet.
    assert exported(loaded, tmp_path) == files["m@1"]
    assert exported(pickle.loads(pickle.dumps(store.load("m@2"))), tmp_path) == files["m@2"]

    (store.path / "catalog.sqlite").unlink()
    gs.recover(store.path)
    assert sql(store.path / "catalog.sqlite", "SELECT count(*) FROM ref_rules") == [(3,)]
    assert store.ref_relations("m@1").classes() == classes != []
    store.compact(keep=3)
    assert {ref: exported(store.load(ref), tmp_path) for ref in files} == files
    assert store.verify() == []


def test_a_pickle_made_before_still_opens(store):
    together = store.save_many(
        {"g": next(nights(1, size=3000)), "h": gs.Graph.from_edges([0], [1])}
    )
    g = store.load(together[0])
    graphs = [g, g.reverse(), g.with_attrs(nodes={"k": range(g.num_nodes)})]
    pickles = list(map(pickle.dumps, graphs))
    save_nights(store, 2, size=3000, seed=1)
    for keep in 1, 3, 1:
        store.compact(keep=keep)
        for pickled, graph in zip(pickles, graphs, strict=True):
            assert_exactly(pickle.loads(pickled), graph)
    store.delete("g@1")
    store.gc(timedelta(0))
    with pytest.raises(gs.GraphNotFoundError, match="no longer in its store"):
        pickle.loads(pickles[0])


def test_map_gives_workers_the_compacted_versions(archive, saved):
    expected = {ref: gs.describe(graph) for ref, graph in saved.items()}
    assert archive.map(gs.describe, list(saved)) == expected
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        assert archive.map(gs.describe, list(saved), executor=pool) == expected


def test_map_follows_versions_that_are_compacted_meanwhile(store):
    saved = save_nights(store, 4, size=3000)
    counts = store.map(lambda g: (store.compact(), g.num_edges)[1], list(saved))
    assert counts == {ref: graph.num_edges for ref, graph in saved.items()}


def test_read_only_media(archive, saved, public):
    path, output = shutil.copytree(archive.path, public / "archive"), public / "output"
    output.mkdir()
    output.chmod(0o777)
    archive.pack(public / "warm.zip")  # The other user may be unable to import.

    def use():
        store = gs.Store(path)
        assert_holds(store, saved)
        return len(store.pack(output / "pack.zip")), store.backup(output / "backup").versions

    assert as_a_user_who_cannot_write(path, use) == (6, 6)


def test_the_first_releases_store_is_upgraded_and_its_old_catalog_cannot_return(store):
    saved = save_nights(store, 3)
    store = make_older(store, "0002")
    old, files = (store.path / "catalog.sqlite").read_bytes(), files_in(store.path)
    assert numbers(store.compact(dry_run=True).versions) == [1, 2]
    assert files_in(store.path) == files
    store.compact()
    assert list(store.path.glob("catalog.sqlite?*")) == []
    assert_holds(store, saved)
    assert_no_garbage(store)

    (store.path / "catalog.sqlite").write_bytes(old)
    for change in store.gc, store.compact:
        with pytest.raises(gs.CorruptError, match="out of date"):
            change()
    assert gs.recover(store.path).problems == ()
    assert_holds(store, saved)


def test_the_frozen_store_of_the_first_release_compacts(tmp_path):
    store = gs.Store(shutil.copytree(ROOT / "tests/frozen/0.1/store", tmp_path / "store"))
    saved = {version.ref: store.load(version) for version in history_of(store)}
    assert [each.ref for each in store.compact(include_tagged=True).versions] == [
        "deps@1",
        "deps@2",
    ]
    assert_holds(store, saved)


def test_a_graph_that_is_saved_again_shares_its_files_but_not_its_delta(store):
    first, second = (gs.Graph.from_edges(np.arange(n), np.arange(n) + 1) for n in (300, 301))
    store.save("g", first), store.save("g", second), store.compact()
    store.save("g", second), store.compact()
    assert compacted_in(store) == [1, 2]
