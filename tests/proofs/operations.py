"""Every operation that writes to a store, each with a store for it to start from."""

import shutil
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import graphstore as gs
from graphstore.store import save as saving
from tests.proofs.contents import NIGHTS, bases_in, graph_for, listing, save, stacking_pairs
from tests.support.archives import flip_byte, log_entries, make_older, objects_in


class Operation(NamedTuple):
    """`run` changes the store at the path that it is given: a copy of `start`, if there is one.

    One that commits in steps may also leave a listing that is `midway`.
    """

    start: Path | None
    run: Callable[[Path], object]
    midway: tuple[list, ...] = ()

    def reset(self, path):
        shutil.rmtree(path, ignore_errors=True)
        if self.start:
            shutil.copytree(self.start, path)


def with_history(path):
    store = gs.Store(path)
    store.tag(save(store, "g", "red"), "first")
    store.delete(save(store, "g", "green"))
    return store


def with_nights(path, count):
    store = gs.Store(path)
    for night in NIGHTS[:count]:
        save(store, "g", night)
    return store


def with_chain(path, count):
    """The last version is mapped, and has a spare delta."""
    (store := with_nights(path, count)).compact()
    uids = [version.uid for version in reversed(store.log("g"))]
    assert bases_in(store) == dict(zip(uids, [None, *uids[:-1]], strict=True))
    return store


def create(folder):
    return Operation(None, gs.Store)


def save_one(folder):
    return Operation(with_history(folder).path, lambda path: save(gs.Store(path), "g", "blue"))


def save_many(folder):
    """Into a bundle and a stack. `Store.save_many` does this, but with one message for all."""

    def run(path):
        requests = list(map(saving.request, "ghij", ["flow", "flow", "small", "small"]))
        with stacking_pairs():
            saving.save_each(gs.Store(path)._catalog, requests, lambda r: graph_for(r.message))

    with_history(folder)
    return Operation(folder, run)


def heal(folder):
    """The version is pointed at a new bundle, and the log starts afresh."""
    store = gs.Store(folder)
    store.save_many({"g": graph_for("small"), "h": graph_for("flow")}, "small")
    store.delete("h@1")
    store.gc(timedelta(0))
    for path in [*objects_in(store), *log_entries(store)[1:]]:
        flip_byte(path, 0)
    return Operation(folder, lambda path: save(gs.Store(path), "g", "small"))


def gc(folder):
    with_history(folder)
    (abandoned := folder / "tmp" / ("a" * 32)).mkdir()
    (abandoned / "lock").touch()
    (abandoned / "file").write_text("left by a killed save")
    return Operation(folder, lambda path: gs.Store(path).gc(timedelta(0)))


def gc_of_a_base(folder):
    """The version after it needs a new delta first."""
    with_chain(folder, 4).delete("g@2")
    return Operation(folder, lambda path: gs.Store(path).gc(timedelta(0)))


def compact(folder):
    """As a large one goes: in steps, and then with a new log and a vacuum."""

    def run(path):
        with (
            mock.patch("graphstore.store.compact._VERSIONS_PER_STEP", 1),
            mock.patch("graphstore.store.compact._LOG_BYTES", 0),
            mock.patch("graphstore.store.catalog.transaction._SPARE_PAGES", -1000),
        ):
            gs.Store(path).compact()

    start = with_nights(folder / "store", 3).path
    (half := with_nights(folder / "half", 3)).compact(keep=2)
    return Operation(start, run, (listing(half),))


def map_again(folder):
    with_chain(folder, 3).tag("g@2", "first")
    return Operation(folder, lambda path: gs.Store(path).compact())


def rename(folder):
    def run(path):
        if "g" in (store := gs.Store(path)):
            store.rename("g", "h")

    with_chain(folder, 2).tag("g@1", "first")
    return Operation(folder, run)


def mend_log(folder):
    store = with_history(folder)
    flip_byte(log_entries(store)[0], 0)
    return Operation(folder, lambda path: gs.Store(path).gc(timedelta(0)))


def tag(folder):
    save(with_history(folder), "g", "blue")
    return Operation(folder, lambda path: gs.Store(path).tag("g", "first", move=True))


def migrate(folder):
    make_older(with_history(folder))
    return Operation(folder, lambda path: gs.Store(path).migrate())


def first_backup(folder):
    source = gs.Store(folder)
    source.tag(save(source, "g", "small"), "first")
    return Operation(None, source.backup)


def next_backup(folder):
    """It has a version to add, and one to drop."""
    source = with_history(folder / "source")
    source.backup(folder / "backup")
    source.gc(timedelta(0))
    save(source, "h", "flow")
    return Operation(folder / "backup", source.backup)


def unpack(folder):
    source, file = gs.Store(folder / "source"), folder / "pack.zip"
    start = with_history(folder / "store").path
    source.tag(save(source, "g", "small"), "second")
    save(source, "h", "flow")
    source.pack(file)
    return Operation(start, lambda path: gs.Store(path).unpack(file))


def pack(folder):
    """The path is no store here, but a folder with an earlier pack."""
    source, start = with_history(folder / "source"), folder / "packs"
    start.mkdir()
    source.pack(start / "pack.zip")
    save(source, "h", "flow")
    return Operation(start, lambda path: source.pack(path / "pack.zip"))


def first_push(folder):
    """The path is a remote."""
    return Operation(None, with_nights(folder, 2).push)


def next_push(folder):
    """It has a delta to send, a tag and a new name."""
    source = with_chain(folder / "source", 2)
    source.push(folder / "remote")
    source.tag(save(source, "g", NIGHTS[2]), "first")
    source.rename("g", "h")
    return Operation(folder / "remote", source.push)


def pull(folder):
    """One version comes as a delta on a chain that is here, and one is mapped."""
    source, remote = with_nights(folder / "source", 2), folder / "remote"
    source.push(remote)
    gs.Store(folder / "store").pull(remote)
    save(source, "g", NIGHTS[2])
    source.tag(save(source, "g", NIGHTS[3]), "first")
    source.push(remote)
    return Operation(folder / "store", lambda path: gs.Store(path).pull(remote))


def recover_lost(folder):
    """An earlier release's store, so that there is a log to write too."""
    save(store := with_history(folder), "h", "flow")
    make_older(store, "0002")
    (folder / "catalog.sqlite").unlink()
    return Operation(folder, gs.recover)


def recover_stale(folder):
    store = with_history(folder)
    old = (folder / "catalog.sqlite").read_bytes()
    save(store, "h", "flow")
    (folder / "catalog.sqlite").write_bytes(old)
    return Operation(folder, gs.recover)


def recover_damaged(folder):
    with_history(folder)
    (folder / "catalog.sqlite").write_bytes(b"no database" * 1000)
    return Operation(folder, gs.recover)


OPERATIONS = [create, save_one, save_many, heal, tag, gc, mend_log, migrate]
ON_CHAINS = [compact, map_again, gc_of_a_base, rename, pull]
OPERATIONS += [first_backup, next_backup, unpack, *ON_CHAINS]
PUSHES = [first_push, next_push]
RECOVERIES = [recover_lost, recover_stale, recover_damaged]
EVERY_OPERATION = [*OPERATIONS, pack, *PUSHES, *RECOVERIES]
