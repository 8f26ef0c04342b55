"""The catalog's ref-relation rows. tests/dataflow/test_relations.py checks the classes."""

import sqlite3
from contextlib import closing

import pytest

import graphstore as gs
from graphstore.dataflow.relations import RULES_VERSION
from graphstore.store.catalog import Transaction, relations
from tests.support.examples import EXAMPLE_MODEL, code_blocks


def loops(count=1, results=("a", "b")):
    bodies = {"cond": gs.Body([], ["a", "b"], ["a"]), "body": gs.Body([], ["a", "b"], results)}
    return gs.Dataflow.from_ops(
        gs.Op(f"p{i}", "While", ["x", "y"], [f"u{i}", f"v{i}"], bodies=bodies) for i in range(count)
    )


PORT = gs.Port(0, "out", 0)


def sql(store, statement, parameters=()):
    path = store.path / "catalog.sqlite"
    with closing(sqlite3.connect(path, isolation_level=None, timeout=0)) as connection:
        connection.execute("PRAGMA foreign_keys=ON")
        return connection.execute(statement, parameters).fetchall()


def answers(refs):
    return refs.classes(), refs.lookup(PORT), refs.lookup(PORT, follow_edges=True)


def test_each_version_answers_from_its_own_rows_alone(store, monkeypatch):
    flows = [loops(2), loops(1, ("b", "a")), loops(3)]
    expected = [answers(gs.RefRelations(flow)) for flow in flows]
    for flow in flows:
        store.save("plain", gs.Graph.from_edges([0], [1]))
        store.save("m", flow)
    monkeypatch.delattr(gs.RefRelations, "_class_by_port")
    assert [answers(store.ref_relations(f"m@{n}")) for n in (1, 2, 3)] == expected
    assert sql(store, "SELECT * FROM ref_rules") == [(n, RULES_VERSION) for n in (2, 4, 6)]


def test_a_lookup_searches_the_indexes_and_scans_nothing(store, monkeypatch):
    refs = store.ref_relations(store.save("m", loops(50)))
    calls, rows = [], Transaction.rows
    monkeypatch.setattr(Transaction, "rows", lambda *given: calls.append(given) or rows(*given))
    assert len(refs.lookup(PORT)) == 5
    plan = "\n".join(
        row[3]
        for _, text, *values in calls
        if "ref_" in text
        for row in sql(store, f"EXPLAIN QUERY PLAN {text}", values)
    )
    assert "SCAN" not in plan
    assert "PRIMARY KEY (version_id=? AND node=? AND side=? AND position=?)" in plan
    assert "INDEX ref_ports_by_class (version_id=? AND class_number=?)" in plan


def test_the_classes_are_found_with_no_lock_held(store, monkeypatch):
    rows, probes = gs.RefRelations.rows, []

    def probing(self):
        probes.append(sql(store, "BEGIN IMMEDIATE"))
        return rows(self)

    monkeypatch.setattr(gs.RefRelations, "rows", probing)
    store.save("m", loops())
    assert len(probes) == 1


def test_a_save_that_cannot_write_its_classes_saves_nothing(store):
    sql(store, "CREATE TRIGGER no AFTER INSERT ON ref_ports BEGIN SELECT RAISE(ABORT, 'no'); END")
    with pytest.raises(gs.GraphStoreError):
        store.save("m", loops())
    assert store.list() == []
    assert sql(store, "SELECT * FROM ref_rules") == []


@pytest.mark.parametrize("read_only", [False, True])
@pytest.mark.parametrize("age", [-1, 1])
def test_rows_of_other_rules_are_never_believed(store, read_only, age):
    store.save("m", flow := loops(2))
    right = sql(store, "SELECT * FROM ref_ports")
    opened_before = store.ref_relations("m")
    sql(store, "UPDATE ref_rules SET rules_version = rules_version + ?", [age])
    sql(store, "UPDATE ref_ports SET class_number = 0")
    wrong = sql(store, "SELECT * FROM ref_ports")

    expected = answers(gs.RefRelations(flow))
    assert answers(opened_before) == expected
    assert answers(gs.Store(store.path, read_only=read_only).ref_relations("m")) == expected
    assert sorted(sql(store, "SELECT * FROM ref_ports")) == sorted(wrong if read_only else right)
    assert sql(store, "SELECT rules_version FROM ref_rules") == [(RULES_VERSION + age * read_only,)]


def test_stale_rows_that_cannot_be_replaced_do_not_stop_the_answer(store, monkeypatch):
    def refuse(*_):
        raise gs.StoreError("the disk is full")

    store.save("m", flow := loops())
    sql(store, "DELETE FROM ref_rules")
    monkeypatch.setattr(relations, "insert_classes", refuse)
    assert answers(store.ref_relations("m")) == answers(gs.RefRelations(flow))


def test_rows_go_with_their_version_and_its_successor_does_not_answer_for_it(store):
    refs = store.ref_relations(store.save("m", flow := loops(2)))
    ids = sql(store, "SELECT id FROM versions")
    sql(store, "DELETE FROM versions")
    assert sql(store, "SELECT * FROM ref_ports") == sql(store, "SELECT * FROM ref_rules") == []

    store.save("m", loops(1, ("b", "a")))
    assert sql(store, "SELECT id FROM versions") == ids
    assert answers(refs) == answers(gs.RefRelations(flow)) != answers(store.ref_relations("m"))


@pytest.mark.parametrize("change", ["side = 'up'", "node = 'x'", "position = -1"])
def test_a_row_that_is_no_port_is_damage(store, change):
    refs = store.ref_relations(store.save("m", loops()))
    sql(store, f"UPDATE ref_ports SET {change} WHERE node = 0 AND side = 'in' AND position = 0")
    with pytest.raises(gs.CorruptError, match="ref_ports"):
        refs.lookup(PORT)


def test_what_is_not_a_stored_model_is_refused_by_name(store):
    store.save("deps", gs.Graph.from_edges([0], [1]))
    with pytest.raises(gs.InputError, match="'deps@1' is a plain graph"):
        store.ref_relations("deps")
    with pytest.raises(gs.GraphNotFoundError, match="'model'"):
        store.ref_relations("model")


def test_the_query_in_the_manual_finds_a_class(store):
    store.save("refiner", flow := gs.read(EXAMPLE_MODEL))
    store.save("refiner", loops(3))
    (query,) = code_blocks("storage.md", "sql")
    found = {gs.Port(*row) for row in sql(store, query)}
    assert found == gs.RefRelations(flow).lookup(flow.port("refined"))
    assert sorted(map(flow.value_name, found)) == ["active", "next_state", "refined", "state"]
