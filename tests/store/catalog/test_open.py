import multiprocessing
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

import graphstore as gs
from graphstore.store.catalog import schema
from graphstore.store.catalog.migrate import REVISION, alembic_config
from tests.support.archives import make_older
from tests.support.samples import random_graph
from tests.support.workers import create_and_save


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def run_sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute(statement)


@pytest.mark.parametrize("name", ["", "a/b", "what? 100% #1 ü"])
def test_a_missing_or_empty_folder_becomes_a_store(tmp_path, name):
    gs.Store(tmp_path / name).save("g", random_graph(3, 20_000))
    assert gs.Store(tmp_path / name, read_only=True).load("g").num_edges == 20_000


@pytest.mark.parametrize(
    "fill",
    [
        lambda folder: (folder / "notes.txt").write_text("mine"),
        lambda folder: (folder / "objects").mkdir(),
        lambda folder: (folder / "catalog.sqlite").write_text("not a database, " * 100),
        lambda folder: run_sql(folder / "catalog.sqlite", "CREATE TABLE books (title)"),
        lambda folder: [(folder / name).touch() for name in ("catalog.sqlite", "other")],
    ],
)
@pytest.mark.parametrize("read_only", [False, True])
def test_any_other_folder_is_refused_and_left_alone(tmp_path, fill, read_only):
    fill(tmp_path)
    before = snapshot(tmp_path)
    with pytest.raises(gs.StoreError, match=tmp_path.name):
        gs.Store(tmp_path, read_only=read_only)
    assert snapshot(tmp_path) == before


def test_a_file_is_not_a_store(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(gs.StoreError, match="Not a directory"):
        gs.Store(tmp_path / "file")


def test_read_only_creates_and_changes_nothing(store, tmp_path):
    with pytest.raises(gs.StoreError, match="no store"):
        gs.Store(tmp_path / "missing", read_only=True)
    assert not (tmp_path / "missing").exists()
    with pytest.raises(gs.StoreError, match="read-only"):
        gs.Store(store.path, read_only=True).save("g", random_graph(2, 2))


@pytest.mark.parametrize("content", [b"", b"garbage " * 100])
@pytest.mark.parametrize("read_only", [False, True])
def test_a_wrecked_catalog_is_never_replaced(store, content, read_only):
    store.save("g", random_graph(2, 2))
    (store.path / "catalog.sqlite").write_bytes(content)
    before = snapshot(store.path)
    with pytest.raises(gs.CorruptError, match="catalog"):
        gs.Store(store.path, read_only=read_only)
    assert snapshot(store.path) == before


def test_a_later_catalog_is_refused_by_name(store):
    run_sql(store.path / "catalog.sqlite", "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(gs.StoreError, match="'9999'"):
        gs.Store(store.path)


def test_a_moved_store_works(store, tmp_path):
    store.save("g", random_graph(9, 20_000))
    moved = gs.Store(shutil.move(store.path, tmp_path / "moved"))
    assert moved.load("g", verify=True).num_nodes == 9
    assert not any(str(tmp_path).encode() in (c or b"") for c in snapshot(moved.path).values())


@pytest.mark.parametrize("workers", ["processes", "threads"])
def test_several_create_one_store_and_lose_no_version(tmp_path, workers):
    jobs = [(tmp_path / "new", 5)] * 4
    if workers == "threads":
        with ThreadPoolExecutor(4) as pool:
            numbers = list(pool.map(create_and_save, *zip(*jobs, strict=True)))
    else:
        with multiprocessing.get_context("spawn").Pool(4) as pool:
            numbers = pool.starmap(create_and_save, jobs, chunksize=1)
    assert sorted(n for some in numbers for n in some) == list(range(1, 21))
    log = gs.Store(tmp_path / "new").log("g")
    assert [v.parent_uid for v in log] == [v.uid for v in log[1:]] + [None]


def structure(store):
    """All that SQLite says of the tables, but the names that it gives their indexes."""
    with store._catalog.reading() as tx:
        found = {"": tx.rows("PRAGMA application_id") + tx.rows("SELECT * FROM alembic_version")}
        for name, kind, text in tx.rows(
            "SELECT name, type, sql FROM sqlite_master WHERE sql != ''"
        ):
            indexes = tx.rows(f"PRAGMA index_list({name})")
            found[name] = (
                " ".join(text.split()) if kind == "index" else "WITHOUT ROWID" in text,
                tx.rows(f"PRAGMA table_info({name})"),
                sorted(row[2:] for row in tx.rows(f"PRAGMA foreign_key_list({name})")),
                sorted((row[2:], tx.rows(f"PRAGMA index_info({row[1]})")) for row in indexes),
            )
    return found


def test_the_revisions_make_the_tables_that_the_code_expects(store, tmp_path):
    new = structure(gs.Store(tmp_path / "new"))
    (store := make_older(store)).migrate()
    assert structure(store) == new
    assert ScriptDirectory.from_config(alembic_config()).get_heads() == [REVISION]
    with store._catalog.writing() as tx:
        assert compare_metadata(MigrationContext.configure(tx.connection), schema.tables) == []
