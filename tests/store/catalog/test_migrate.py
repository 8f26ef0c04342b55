import gc
import pickle
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

import graphstore as gs
from graphstore.store.catalog import migrate
from graphstore.store.catalog.migrate import REVISION
from tests.support.archives import files_in, history_of, make_older, sql
from tests.support.samples import random_graph

TINY = random_graph(2, 2)


@pytest.fixture
def saved(store):
    store.tag(store.save("g", TINY, "first"), "release")
    store.save("g", TINY, "second")
    history = history_of(store)
    make_older(store)
    return history


def revision(path):
    return sql(path, "SELECT version_num FROM alembic_version")[0][0]


def test_migrate_keeps_everything_and_a_copy_of_the_old_catalog(store, saved):
    done = store.migrate()
    assert (done.old_revision, done.new_revision) == ("0001", REVISION)
    assert done.backup == store.path / "catalog.sqlite.0001.bak"
    assert (revision(done.backup), revision(store.path / "catalog.sqlite")) == ("0001", REVISION)
    assert sql(done.backup, "SELECT message FROM versions ORDER BY id") == [("first",), ("second",)]
    assert (history_of(store), store.verify()) == (saved, [])


def test_a_current_catalog_is_left_alone(store):
    before = files_in(store.path)
    done = store.migrate()
    assert (done.old_revision, done.new_revision, done.backup) == (REVISION, REVISION, None)
    assert files_in(store.path) == before


@pytest.mark.parametrize("read_only", [False, True])
def test_reading_goes_through_a_copy_that_is_removed(
    store, saved, read_only, monkeypatch, tmp_path
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    before = files_in(store.path)
    older = gs.Store(store.path, read_only=read_only)
    assert (history_of(older), older.verify()) == (saved, [])
    assert history_of(pickle.loads(pickle.dumps(older))) == saved
    assert files_in(store.path) == before
    assert list(tmp_path.glob("graphstore-*"))
    del older
    gc.collect()
    assert not list(tmp_path.glob("graphstore-*"))


def test_a_reader_follows_an_older_writer_and_then_the_upgrade(store, saved):
    reader = gs.Store(store.path, read_only=True)
    assert reader.resolve("g").number == 2
    sql(store.path / "catalog.sqlite", "UPDATE versions SET deleted = created WHERE number = 2")
    assert reader.resolve("g").number == 1
    store.save("g", TINY)
    assert reader.resolve("g").number == 3
    assert revision(store.path / "catalog.sqlite.0001.bak") == "0001"


def test_a_read_only_store_does_not_migrate(store, saved):
    with pytest.raises(gs.StoreError, match="read-only"):
        gs.Store(store.path, read_only=True).migrate()


def test_several_at_once_upgrade_once(store, saved):
    with ThreadPoolExecutor(4) as pool:
        done = list(pool.map(lambda _: gs.Store(store.path).migrate(), range(4)))
    assert sorted(each.old_revision for each in done) == ["0001", *[REVISION] * 3]


@pytest.mark.parametrize("last_step", ["DELETE FROM graphs", "SELECT nothing"])
def test_an_upgrade_that_fails_or_orphans_rows_changes_nothing(
    store, saved, monkeypatch, last_step
):
    before, upgrade = (store.path / "catalog.sqlite").read_bytes(), migrate.upgrade
    with monkeypatch.context() as patch:
        patch.setattr(migrate, "upgrade", lambda tx: [upgrade(tx), tx.sql(last_step)])
        with pytest.raises(gs.CorruptError):
            store.migrate()
    assert (store.path / "catalog.sqlite").read_bytes() == before
    assert store.migrate().old_revision == "0001"


def test_a_later_catalog_is_refused_even_by_a_store_opened_before(store, tmp_path):
    store.save("g", TINY)
    sql(store.path / "catalog.sqlite", "UPDATE alembic_version SET version_num = '9999'")
    before = files_in(store.path)
    calls = [
        lambda: store.load("g"),
        lambda: store.save("g", TINY),
        lambda: store.delete("g@1"),
        lambda: store.backup(tmp_path / "backup"),
        store.gc,
        store.migrate,
    ]
    for call in calls:
        with pytest.raises(gs.StoreError, match="revision '9999'"):
            call()
    assert files_in(store.path) == before
