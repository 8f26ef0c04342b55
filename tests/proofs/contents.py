"""Graphs that a version's message identifies, so that any process can check any version."""

import shutil
from functools import cache
from unittest import mock

import graphstore as gs
from graphstore.store.catalog import queries
from tests.support.archives import sql
from tests.support.deltas import nights
from tests.support.equality import assert_same_graph

MESSAGES = ("small", "red", "green", "blue", "flow")
# Much alike, so that deltas pay, and each with other ids, so that a wrong base shows.
NIGHTS = tuple(f"night {number}" for number in range(6))


@cache
def graph_for(message):
    """Each colour has a file of its own, and one that it shares with the other colours."""
    if message in NIGHTS:
        return list(nights(len(NIGHTS), size=60))[NIGHTS.index(message)]
    if message == "small":
        return gs.Graph.from_names(["app"], ["lib"])
    if message == "flow":
        return gs.Dataflow.from_ops([gs.Op("add", "Add", ["x", "w"], ["y"])])
    columns = {"shared": ["-" * 40_000] * 2, "own": [message * 12_000] * 2}
    return gs.Graph.from_edges([0, 1], [1, 0], edge_attrs=columns)


def save(store, name, message, **options):
    return store.save(name, graph_for(message), message, **options)


def stacking_pairs():
    """Two tiny graphs that are alike go in a stack, as many do."""
    return mock.patch("graphstore.objects.stacker.FEWEST_STACKED", 2)


def compacting_the_least():
    """Tiny graphs leave their stacks too, as larger ones do."""
    return mock.patch("graphstore.store.compact._LEAST_SHARE", 0)


def every_version(store):
    names = [newest.name for newest in store.list(deleted=True)]
    return [version for name in names for version in store.log(name, deleted=True)]


def bases_in(store):
    """By uid, for each version that has a delta: its base's uid, or None for a keyframe."""
    with store._catalog.reading() as tx:
        return {row.version.uid: row.base for row in queries.with_deltas(tx)}


def compacted_uids(store):
    """Those of deleted versions too, which `usage` does not take."""
    with store._catalog.reading() as tx:
        return {row.version.uid for row in queries.every(tx) if row.is_compacted}


def listing(store):
    versions, compacted = every_version(store), compacted_uids(store)
    return [(v.ref, v.message, v.tags, bool(v.deleted), v.uid in compacted) for v in versions]


def pulled_from(remote):
    """A new store beside the remote, with all that is in it."""
    shutil.rmtree(path := remote.with_name("pulled"), ignore_errors=True)
    store = gs.Store(path)
    if list(remote.glob("pushes/*.json")):
        store.pull(remote)
    return store


def assert_whole(store, versions):
    for version in versions:
        if not version.deleted:
            assert_same_graph(store.load(version), graph_for(version.message))


def assert_no_garbage(store):
    listed = "SELECT hash FROM version_objects UNION SELECT hash FROM log"
    needed = {row[0] for row in sql(store.path / "catalog.sqlite", listed)}
    assert {path.parent.name + path.name for path in store.path.glob("objects/*/*")} == needed
    assert list(store.path.glob("tmp/*")) == []
