import sqlite3
from contextlib import closing
from datetime import timedelta
from fnmatch import fnmatchcase

import numpy as np
import pyarrow as pa
import pytest

import graphstore as gs
from tests.support.archives import objects_in
from tests.support.equality import assert_same_graph
from tests.support.samples import random_graph


def chain(length):
    return gs.Graph.from_edges(range(length), range(1, length + 1))


@pytest.fixture
def deps(store):
    for length in range(1, 5):
        store.save("deps", chain(length))
    return store


def refs(versions):
    return [version.ref for version in versions]


def test_a_tag_means_one_version_until_it_is_moved(deps):
    assert deps.tag("deps@2", "release").tags == ("release",)
    assert deps.tag("deps@release", "v1.0").tags == ("release", "v1.0")
    assert deps.tag("deps@2", "release") == deps.resolve("deps@v1.0")
    with pytest.raises(gs.ConflictError, match="is on 'deps@2'"):
        deps.tag("deps", "release")
    assert deps.load("deps@release").num_edges == 2
    deps.tag("deps", "release", move=True)
    assert [version.tags for version in deps.log("deps")] == [("release",), (), ("v1.0",), ()]
    assert deps.untag("deps@release") == deps.resolve("deps@4")
    with pytest.raises(gs.GraphNotFoundError, match=r"Its tags are \['v1.0'\]"):
        deps.untag("deps@release")


def test_each_graph_has_tags_of_its_own(deps):
    deps.save("other", chain(9))
    deps.tag("deps@1", "release")
    deps.tag("other", "release")
    deps.untag("deps@release")
    assert deps.load("other@release").num_edges == 9


@pytest.mark.parametrize(
    "call",
    [
        *[lambda s, tag=tag: s.tag("deps", tag) for tag in ("7", "007", "", "a@b", "a\n", 7, None)],
        lambda s: s.untag("deps@2"),
        lambda s: s.untag("deps"),
        lambda s: s.log("deps@1"),
        lambda s: s.delete("deps"),
        lambda s: s.undelete("deps"),
        lambda s: s.delete("deps@1", all_versions=True),
        lambda s: s.prune(),
        lambda s: s.prune(keep=0),
        lambda s: s.prune(3, keep=1),
        lambda s: s.prune(older_than=30),
        lambda s: s.gc(timedelta(days=-1)),
        lambda s: s.save_many([chain(1)]),
        lambda s: s.save_many({"a": chain(1), "b": None}),
        lambda s: s.save_many({"a": chain(1)}, expect={"b": 0}),
    ],
)
def test_a_bad_argument_changes_nothing(deps, call):
    before = deps.log("deps", deleted=True), deps.list()
    with pytest.raises(gs.InputError):
        call(deps)
    assert (deps.log("deps", deleted=True), deps.list()) == before


def test_a_deleted_version_is_hidden_and_its_number_stays_used(deps):
    before = deps.log("deps")
    assert refs(deps.delete("deps@4")) == ["deps@4"]
    assert deps.resolve("deps").number == 3
    assert deps.log("deps") == before[1:]
    assert [bool(v.deleted) for v in deps.log("deps", deleted=True)] == [True, False, False, False]
    with pytest.raises(gs.GraphNotFoundError, match="undelete 'deps@4'"):
        deps.load("deps@4")
    assert deps.undelete("deps@4") == before[:1]
    assert deps.undelete("deps@4") == []

    deps.delete("deps", all_versions=True)
    assert (deps.list(), refs(deps.list(deleted=True))) == ([], ["deps@4"])
    with pytest.raises(gs.GraphNotFoundError, match="every version"):
        deps.log("deps")
    assert deps.undelete("deps", all_versions=True) == before

    deps.delete("deps", all_versions=True)
    deps.gc(timedelta(0))
    assert deps.save("deps", chain(1), expect=0).number == 5


def test_a_version_from_another_store_does_not_pass_for_ours(deps, tmp_path):
    stranger = gs.Store(tmp_path / "other").save("deps", chain(9))
    with pytest.raises(gs.GraphNotFoundError, match="another store"):
        deps.delete(stranger)
    assert stranger.ref in deps


@pytest.mark.parametrize(
    ("limits", "pruned"),
    [
        ({"keep": 2}, ["deps@1"]),
        ({"keep": 1}, ["deps@3", "deps@1"]),
        ({"keep": 9}, []),
        ({"older_than": timedelta(0)}, ["deps@3", "deps@1"]),
        ({"older_than": timedelta.max}, []),
        ({"keep": 1, "older_than": timedelta(days=1)}, []),
        ({"keep": 2, "older_than": timedelta(0)}, ["deps@1"]),
    ],
)
def test_prune_spares_the_newest_the_tagged_and_other_names(deps, limits, pruned):
    deps.tag("deps@2", "release")
    deps.save("other", chain(1))
    deps.save("other", chain(2))
    assert refs(deps.prune("d*", **limits, dry_run=True)) == pruned
    assert len(deps.log("deps")) == 4
    assert refs(deps.prune("d*", **limits)) == pruned
    assert refs(v for v in deps.log("deps", deleted=True) if v.deleted) == pruned
    assert len(deps.log("other")) == 2


def test_where_tells_true_from_one(store):
    store.save("flag", chain(1), metadata={"x": True})
    store.save("count", chain(1), metadata={"x": 1})
    assert [refs(store.list(where={"x": x})) for x in (True, 1.0)] == [["flag@1"], ["count@1"]]


def test_save_many_bundles_small_graphs_and_saves_all_or_none(deps):
    graphs = {f"g{seed}": random_graph(4, 6, seed) for seed in range(120)} | {"deps": chain(9)}
    with pytest.raises(gs.ConflictError):
        deps.save_many(graphs, expect={"deps": 3})
    assert refs(deps.list()) == ["deps@4"]
    saved = deps.save_many(graphs, "batch", {"run": 7}, expect={"deps": 4, "g0": 0})
    assert [version.name for version in saved] == list(graphs)
    assert set(deps.list(where={"run": 7})) == set(saved)
    assert len(list(deps.path.glob("objects/*/*"))) < 25
    for name, graph in graphs.items():
        assert_same_graph(deps.load(name), graph)
    assert (deps.save_many({}), deps.verify()) == ([], [])


def test_usage_splits_a_version_into_owned_and_shared(store):
    def on_disk():
        return sum(path.stat().st_size for path in objects_in(store))

    store.save("g", random_graph(5_000, 50_000))
    alone = on_disk()
    assert store.usage("g") == gs.Usage(owned_bytes=alone, shared_bytes=0)
    store.save("g", store.load("g").with_attrs(nodes={"rank": np.ones(5_000)}))
    first, second = store.usage("g@1"), store.usage("g@2")
    assert second.owned_bytes == on_disk() - alone
    assert first.shared_bytes == second.shared_bytes == alone - first.owned_bytes > alone * 0.9


def test_a_read_only_store_allows_only_dry_runs(deps):
    reader = gs.Store(deps.path, read_only=True)
    assert len(reader.prune(keep=1, dry_run=True)) == 3
    assert reader.gc(dry_run=True).files == 0
    for change in (
        lambda: reader.tag("deps", "x"),
        lambda: reader.delete("deps@1"),
        lambda: reader.prune(keep=1),
        reader.gc,
    ):
        with pytest.raises(gs.StoreError, match="read-only"):
            change()


def test_a_pattern_finds_the_same_names_through_the_index_as_without(store):
    names = ["a", "a*", "a[", "a[b]", "ab", "a\U0010ffff", "a\U0010ffffz", "aé", "b", "é", "A", "1"]
    store.save_many(dict.fromkeys(names, chain(2)))
    for pattern in [
        *names,
        "",
        "*",
        "a?",
        "a[!b]",
        "[ab]*",
        "a\U0010ffff*",
        "a\ud800",
        "a\0*",
        "1*",
    ]:
        expected = [name for name in sorted(names) if name == pattern or fnmatchcase(name, pattern)]
        assert [version.name for version in store.list(pattern)] == expected


def test_a_small_graph_among_many_is_read_from_one_narrow_file(store, monkeypatch):
    monkeypatch.setattr("graphstore.objects.stacker.FEWEST_STACKED", 101)
    store.save_many({f"g{seed}": random_graph(20, 30, seed) for seed in range(100)})
    with closing(sqlite3.connect(store.path / "catalog.sqlite")) as catalog:
        (uses,) = catalog.execute("SELECT count(*) FROM version_objects").fetchone()
    assert uses == 100  # A bundle each.
    files = [pa.ipc.open_file(path.read_bytes()) for path in store.path.glob("objects/*/*")]
    assert len(files) > 3
    assert max(len(file.schema) for file in files) < 100
