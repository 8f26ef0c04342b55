"""Reads are SQL text. These hold it true to the schema, which SQLAlchemy defines."""

import ast
import re
import sqlite3
from contextlib import closing, suppress
from dataclasses import fields
from importlib import import_module
from pathlib import Path

import pytest

import graphstore as gs
from graphstore.store import catalog
from graphstore.store.catalog import queries, schema
from graphstore.store.catalog.transaction import AMONG
from graphstore.store.refs import parse_ref
from tests.support.samples import random_graph


def texts(node, names):
    """The strings in some source, but for those that are made of local variables."""
    if isinstance(node, ast.JoinedStr | ast.Constant):
        with suppress(NameError):
            yield eval(compile(ast.Expression(node), "", "eval"), names)
    else:
        for child in ast.iter_child_nodes(node):
            yield from texts(child, names)


def statements():
    for file in Path(catalog.__file__).parent.glob("[a-z]*.py"):
        names = vars(import_module(f"{catalog.__name__}.{file.stem}"))
        for text in texts(ast.parse(file.read_text(encoding="utf-8")), dict(names)):
            if isinstance(text, str) and re.match(r"(?s)(WITH .*)?SELECT ", text):
                yield text.replace(AMONG, "(?)")


def test_every_statement_suits_the_tables(store):
    found = list(statements())
    assert len(found) > 60
    with closing(sqlite3.connect(store.path / catalog.FILE_NAME)) as connection:
        for text in found:
            assert connection.execute(f"EXPLAIN {text}", [None] * text.count("?")).fetchone()


def test_a_version_is_read_with_every_column_and_its_type():
    _, *read, _ = queries._COLUMNS.items()
    assert [(name.removeprefix("versions."), kind) for name, kind in read] == [
        (c.name, (c.type.python_type, type(None)) if c.nullable else c.type.python_type)
        for c in schema.versions.c
    ]


def test_a_version_that_is_read_equals_one_that_is_made(store):
    made = store.save("g", random_graph(3, 2), "why", {"k": [1]})
    assert vars(read := store.resolve("g")) == vars(made)
    assert list(vars(read)) == [field.name for field in fields(gs.Version)]


@pytest.mark.parametrize("many", [False, True])
def test_resolving_searches_the_indexes(store, many):
    version = store.tag(store.save("g", random_graph(3, 2)), "t")
    refs = list(map(parse_ref, ["g", "g@1", "g@t", version]))
    run = []
    with store._catalog.reading() as tx:
        tx._driver.set_trace_callback(run.append)
        rows = queries.resolve_all(tx, refs) if many else [queries.resolve(tx, r) for r in refs]
        tx._driver.set_trace_callback(None)
        plan = "\n".join(row[3] for text in run for row in tx.rows(f"EXPLAIN QUERY PLAN {text}"))
    assert [row.version for row in rows] == [version] * len(run) == [version] * 4
    assert not re.search("SCAN (TABLE )?(graphs|versions|tags)|AUTOMATIC", plan)


@pytest.mark.parametrize(
    ("change", "fault"),
    [("num_nodes = 1.5", "1.5 is not a whole number"), ("uid = x'00'", "is not text")],
)
def test_a_value_of_another_type_is_damage(store, change, fault):
    store.save("g", random_graph(3, 2))
    with store._catalog.database.writing() as tx:
        tx.sql(f"UPDATE versions SET {change}")
    with pytest.raises(gs.CorruptError, match=fault):
        store.list()
