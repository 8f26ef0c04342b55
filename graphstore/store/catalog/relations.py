"""Ref-relation classes in the catalog: writing them, and answering from them.

The rows are derived from the graph. Whenever a version has none that today's rules made, the answer
is worked out from its mapped graph instead, so it is the same either way.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from graphstore.dataflow import Dataflow, Port, RefRelations
from graphstore.dataflow.relations import RULES_VERSION
from graphstore.graph import Graph
from graphstore.store.catalog.catalog import Catalog
from graphstore.store.catalog.transaction import Transaction
from graphstore.system.reporting import quoted

Rows = Sequence[tuple[int, str, int, int]]

# By uid, because the id of a version that has gone may be given to another.
_VERSION_ID = "SELECT id FROM versions WHERE uid = ?"
_CURRENT_ID = """SELECT id FROM versions JOIN ref_rules ON version_id = id
    WHERE uid = ? AND rules_version = ?"""

_ALL_PORTS = "SELECT class_number, node, side, position FROM ref_ports WHERE version_id = ?"
_CLASS_OF_PORT = f"""{_ALL_PORTS} AND class_number = (SELECT class_number FROM ref_ports
    WHERE version_id = ? AND node = ? AND side = ? AND position = ?)"""


def rows_of(graph: Graph) -> Rows | None:
    """What `insert_classes` needs, or None for a plain graph. Call it with no lock held."""
    return RefRelations(graph).rows() if isinstance(graph, Dataflow) else None


def insert_classes(tx: Transaction, classes: Sequence[tuple[int, Rows]]) -> None:
    """Record the rows of each of these version ids, which have none yet."""
    from graphstore.store.catalog.schema import ref_ports, ref_rules

    tx.insert(ref_rules, ((version_id, RULES_VERSION) for version_id, _ in classes))
    ports = ((version_id, *row) for version_id, rows in classes for row in rows)
    tx.insert(ref_ports, ports)


def check_classes(catalog: Catalog, uid: str, graph: Graph) -> None:
    """Raise CorruptError if rows that would be used differ from the graph's classes."""
    if (expected := rows_of(graph)) is not None:
        with catalog.reading() as tx:
            compare_classes(tx, uid, expected)


def compare_classes(tx: Transaction, uid: str, expected: Rows) -> None:
    if (version_id := _current_id(tx, uid)) is not None:
        stored = tx.rows(_ALL_PORTS, version_id)
        if {(*port, number) for number, *port in stored} != set(expected):
            raise tx.damage("a version's ref relations differ from its graph's")


def renew_if_stale(catalog: Catalog, uid: str, flow: Dataflow) -> None:
    with catalog.reading() as tx:
        if _current_id(tx, uid) is not None:
            return
    from graphstore.store.catalog.schema import ref_rules

    rows = RefRelations(flow).rows()
    with catalog.writing() as tx:
        if (version_id := tx.sql(_VERSION_ID, uid)) is not None:
            tx.execute(ref_rules.delete().where(ref_rules.c.version_id == version_id))
            insert_classes(tx, [(version_id, rows)])


def _current_id(tx: Transaction, uid: str) -> int | None:
    """The version's id, if it is still there and today's rules made its rows."""
    found: int | None = tx.sql(_CURRENT_ID, uid, RULES_VERSION)
    return found


class StoredRefRelations(RefRelations):
    """The ref relations of a stored version, looked up in the catalog's indexes."""

    def __init__(self, flow: Dataflow, catalog: Catalog, uid: str) -> None:
        super().__init__(flow)
        self._catalog = catalog
        self._uid = uid

    def _classes_of(self, ports: Collection[Port]) -> list[frozenset[Port]]:
        with self._catalog.reading() as tx:
            if (version_id := _current_id(tx, self._uid)) is not None:
                return self._select_classes(tx, version_id, ports)
        return super()._classes_of(ports)

    def _all_classes(self) -> list[frozenset[Port]]:
        with self._catalog.reading() as tx:
            if (version_id := _current_id(tx, self._uid)) is not None:
                return self._grouped(tx.rows(_ALL_PORTS, version_id))
        return super()._all_classes()

    def _select_classes(
        self, tx: Transaction, version_id: int, ports: Collection[Port]
    ) -> list[frozenset[Port]]:
        classes: list[frozenset[Port]] = []
        covered: set[Port] = set()
        for port in ports:
            if port not in covered:
                key = version_id, port.node, port.side, port.index
                found = self._grouped(tx.rows(_CLASS_OF_PORT, version_id, *key))
                classes += found
                covered.update(*found)
        return classes

    def _grouped(self, rows: Iterable[Sequence[Any]]) -> list[frozenset[Port]]:
        """The classes that these rows make up."""
        members = defaultdict(list)
        for row in rows:
            number, node, side, position = row
            numeric = all(type(n) is int and n >= 0 for n in (number, node, position))
            if not numeric or side not in ("in", "out"):
                raise self._catalog.damage(f"ref_ports holds the row {quoted(tuple(row))}")
            members[number].append(Port(node, side, position))
        return list(map(frozenset, members.values()))
