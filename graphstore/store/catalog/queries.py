"""Reading versions and their objects out of the catalog."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import chain
from typing import Any, NamedTuple

from graphstore.errors import GraphNotFoundError, InputError
from graphstore.graph.buffers import text_array
from graphstore.graph.column import Column
from graphstore.graph.names import Names
from graphstore.objects.manifest import Location
from graphstore.store.catalog import past
from graphstore.store.catalog.chains import NO_OBJECT, links_to
from graphstore.store.catalog.past import NEWEST_FIRST
from graphstore.store.catalog.transaction import VALUES_PER_QUERY, Transaction
from graphstore.store.catalog.transaction import in_batches as in_batches
from graphstore.store.refs import Ref, matches
from graphstore.store.times import ALWAYS, Period, parse_when
from graphstore.store.version import Usage, Version, timestamp
from graphstore.system.memory import no_collections
from graphstore.system.reporting import quoted

_WILDCARD_OR_SURROGATE = re.compile("[*?[\ud800-\udfff]")


class VersionRow(NamedTuple):
    """A version, and how the catalog knows it."""

    version: Version
    id: int
    location: Location
    graph_id: int
    identity: str
    record: str | None
    place: int
    recorded_name: str | None = None
    delta: str | None = None
    base: str | None = None
    former: str | None = None

    @property
    def is_compacted(self) -> bool:
        return self.location.object == self.delta

    @property
    def order(self) -> tuple[str, int, datetime, int]:
        """A key that sorts by name, and then oldest first."""
        return self.version.name, self.place, self.version.created, self.version.number


_NULL = type(None)
# What `_parse_row` is given, each with its types.
_COLUMNS: dict[str, type | tuple[type, type]] = {
    "graphs.name": str,
    "versions.id": int,
    "versions.graph_id": int,
    "number": int,
    "uid": str,
    "parent_uid": (str, _NULL),
    "created": str,
    "message": str,
    "metadata": str,
    "kind": str,
    "num_nodes": int,
    "num_edges": int,
    "identity": str,
    "manifest_object": str,
    "manifest_column": int,
    "record_object": (str, _NULL),
    "deleted": (str, _NULL),
    "place": int,
    "recorded_name": (str, _NULL),
    "delta_object": (str, _NULL),
    "base_uid": (str, _NULL),
    "former": (str, _NULL),
    # A tag has no control characters, so a line break can separate them.
    "(SELECT group_concat(name, char(10)) FROM tags WHERE version_id = versions.id)": (str, _NULL),
}
_TYPES = tuple(_COLUMNS.values())
_FIELDS = ", ".join(_COLUMNS)
# Deleted versions too, until they are collected.
_EVERY = f"SELECT {_FIELDS} FROM graphs JOIN versions ON versions.graph_id = graphs.id"
_LAST_ID = f"""(SELECT id FROM versions WHERE graph_id = graphs.id
    ORDER BY {NEWEST_FIRST} LIMIT 1)"""
_NEWEST_ID = f"""(SELECT id FROM versions WHERE graph_id = graphs.id AND deleted IS NULL
    ORDER BY {NEWEST_FIRST} LIMIT 1)"""
_NEWEST = f"SELECT {_FIELDS} FROM graphs CROSS JOIN versions ON versions.id = {_NEWEST_ID}"
_NEWEST_OR_LAST = f"""SELECT {_FIELDS} FROM graphs
    CROSS JOIN versions ON versions.id = coalesce({_NEWEST_ID}, {_LAST_ID})"""
_BY_NAME = f"{_EVERY} WHERE name = ? AND deleted IS NULL ORDER BY {NEWEST_FIRST} LIMIT 1"
_BY_NUMBER = f"{_EVERY} WHERE name = ? AND number = ?"
_BY_UID = f"{_EVERY} WHERE uid = ? AND number = ?"
_BY_TAG = f"""{_EVERY} JOIN tags ON version_id = versions.id AND tags.graph_id = graphs.id
    WHERE graphs.name = ? AND tags.name = ?"""
_HISTORY = f"""{_EVERY} WHERE name = ? AND (? OR deleted IS NULL)
    AND (? OR created BETWEEN ? AND ?) ORDER BY {NEWEST_FIRST} LIMIT ?"""
_USES = "SELECT version_id, hash, size FROM version_objects JOIN objects USING (hash)"
_COPIES = "SELECT uid, hash, base_uid FROM versions JOIN version_objects ON version_id = id"
# For pairs of a name and a number or a tag. CROSS JOIN has SQLite start from them.
_WANTED = "WITH wanted (graph, value) AS (VALUES (?, ?))"
_BY_NUMBERS = f"""{_WANTED} SELECT {_FIELDS} FROM wanted CROSS JOIN graphs ON name = graph
    CROSS JOIN versions ON graph_id = graphs.id AND number = value"""
_BY_TAGS = f"""{_WANTED} SELECT {_FIELDS} FROM wanted CROSS JOIN graphs ON graphs.name = graph
    CROSS JOIN tags ON tags.graph_id = graphs.id AND tags.name = value
    CROSS JOIN versions ON versions.id = version_id AND versions.graph_id = graphs.id"""


def _parsed(tx: Transaction, rows: Iterable[Sequence[Any]]) -> list[VersionRow]:
    with no_collections():
        return [_parse_row(tx, row) for row in rows]


def every(tx: Transaction, *, deleted: bool | None = None) -> list[VersionRow]:
    """By name, oldest first: all versions, or only those that are or are not `deleted`."""
    query = {
        None: _EVERY,
        False: f"{_EVERY} WHERE deleted IS NULL",
        True: f"{_EVERY} WHERE deleted IS NOT NULL",
    }[deleted]
    return sorted(_parsed(tx, tx.rows(query)), key=lambda row: row.order)


def with_deltas(tx: Transaction) -> list[VersionRow]:
    rows = _parsed(tx, tx.rows(f"{_EVERY} WHERE delta_object IS NOT NULL"))
    return sorted(rows, key=lambda row: row.order)


def unchanged(tx: Transaction, earlier: Collection[VersionRow]) -> list[VersionRow]:
    """Those that have since been neither collected nor pointed at other files."""
    now = with_uids(tx, {row.version.uid for row in earlier})

    def files(row: VersionRow | None) -> object:
        return row and (row.version.number, row.location, row.record, row.delta)

    return [row for row in earlier if files(now.get(row.version.uid)) == files(row)]


def uids(tx: Transaction) -> set[str]:
    return set(tx.column("SELECT uid FROM versions"))


def with_uids(tx: Transaction, uids: Collection[str]) -> dict[str, VersionRow]:
    rows = tx.rows_among(f"{_EVERY} WHERE uid IN (?, ...)", uids)
    return {found.version.uid: found for found in _parsed(tx, rows)}


def with_ids(tx: Transaction, ids: Collection[int]) -> list[VersionRow]:
    return _parsed(tx, tx.rows_among(f"{_EVERY} WHERE versions.id IN (?, ...)", ids))


def find(tx: Transaction, ref: Ref, *, deleted: bool = False) -> VersionRow | None:
    """With `deleted`, a number, a tag or a time may also lead to a deleted version."""
    if ref.uid:
        # Not by name, so that a Version outlives a rename.
        found = _first(tx, _BY_UID, ref.uid, ref.number)
    elif ref.tag:
        found = tagged(tx, ref.name, ref.tag)
        if not found and ref.past and isinstance(number := past.number_of(tx, ref), int):
            found = _first(tx, _BY_NUMBER, ref.name, number)
    elif ref.number is None:
        found = _first(tx, _BY_NAME, ref.name)
    else:
        found = _first(tx, _BY_NUMBER, ref.name, ref.number)
    return found if found and (deleted or found.version.deleted is None) else None


def tagged(tx: Transaction, name: str, tag: str) -> VersionRow | None:
    """The version with this very tag, even if it is deleted."""
    return _first(tx, _BY_TAG, name, tag)


def _first(tx: Transaction, query: str, *values: object) -> VersionRow | None:
    rows = tx.rows(query, *values)
    return _parse_row(tx, rows[0]) if rows else None


def resolve(tx: Transaction, ref: Ref, *, deleted: bool = False) -> VersionRow:
    if found := find(tx, ref, deleted=deleted):
        return found
    raise _not_found(tx, ref)


@no_collections()
def resolve_all(tx: Transaction, refs: Collection[Ref]) -> list[VersionRow]:
    """What `resolve` gives for each, with a query for hundreds. A ref into the past has its own."""
    names, uids = set(), set()
    numbered: set[tuple[str, int]] = set()
    with_tag: set[tuple[str, str]] = set()
    for name, number, tag, uid in refs:
        if uid:
            uids.add(uid)
        elif tag:
            with_tag.add((name, tag))
        elif number is None:
            names.add(name)
        else:
            numbered.add((name, number))
    # Under plain tuples, which equal a Ref and are made sooner.
    found: dict[tuple[Any, ...], VersionRow] = {}
    for row in newest_of(tx, names):
        found[row.version.name, None, None, None] = row
    if by_uid := with_uids(tx, uids):
        for ref in refs:
            if ref.uid in by_uid and by_uid[ref.uid].version.number == ref.number:
                found[ref] = by_uid[ref.uid]
    for row in _with_pairs(tx, _BY_NUMBERS, numbered):
        found[row.version.name, row.version.number, None, None] = row
    for row in _with_pairs(tx, _BY_TAGS, with_tag):
        found.update({(row.version.name, None, tag, None): row for tag in row.version.tags})
    return [
        known if (known := found.get(ref)) and known.version.deleted is None else resolve(tx, ref)
        for ref in refs
    ]


def _with_pairs(tx: Transaction, query: str, pairs: Collection[Any]) -> list[VersionRow]:
    rows = []
    for batch in in_batches(pairs, VALUES_PER_QUERY // 2):
        marks = ", ".join(["(?, ?)"] * len(batch))
        rows += tx.rows(query.replace("(?, ?)", marks), *chain.from_iterable(batch))
    return _parsed(tx, rows)


def newest_of(tx: Transaction, names: Collection[str]) -> list[VersionRow]:
    return _parsed(tx, tx.rows_among(f"{_NEWEST} WHERE name IN (?, ...)", names))


def history(
    tx: Transaction,
    name: str,
    *,
    deleted: bool = False,
    period: Period = ALWAYS,
    limit: int | None = None,
) -> list[VersionRow]:
    """A graph's versions, newest first. Only a `period` or a `limit` can leave none."""
    times = timestamp(period.first), timestamp(period.last)
    most = -1 if limit is None else limit
    rows = tx.rows(_HISTORY, name, bool(deleted), period == ALWAYS, *times, most)
    if rows or (has_name(tx, name) if deleted else tx.rows(_BY_NAME, name)):
        return _parsed(tx, rows)
    raise _not_found(tx, Ref(name))


def last_number(tx: Transaction, name: str) -> int:
    """0 for a name that has never been used."""
    return tx.sql("SELECT last_number FROM graphs WHERE name = ?", name) or 0


def last_numbers(tx: Transaction) -> dict[str, int]:
    return dict(tx.rows("SELECT name, last_number FROM graphs"))


def tombstones(tx: Transaction) -> list[Any]:
    """The graph's name, and then the fields of a `Tombstone`."""
    return tx.rows(
        """SELECT name, number, place, uid, created, parent_uid
        FROM graphs JOIN tombstones ON graph_id = graphs.id"""
    )


def names_of_collected(tx: Transaction, uids: Collection[str]) -> dict[str, str]:
    """For those of the uids that have a tombstone, the name that their graph has now."""
    named = "SELECT uid, name FROM tombstones JOIN graphs ON id = graph_id WHERE uid IN (?, ...)"
    return dict(tx.rows_among(named, uids))


def has_name(tx: Transaction, name: str) -> bool:
    """Whether the graph has any version, even a deleted one."""
    named = "SELECT 1 FROM graphs JOIN versions ON graph_id = graphs.id WHERE name = ? LIMIT 1"
    return bool(tx.sql(named, name))


def meant_by(tx: Transaction, ref: Ref, *, deleted: bool = False) -> list[VersionRow]:
    """Where a bare name means a graph's whole history."""
    if ref.is_bare:
        return history(tx, ref.name, deleted=deleted)
    return [resolve(tx, ref, deleted=deleted)]


def newest(
    tx: Transaction, pattern: str | None = None, *, deleted: bool = False
) -> list[VersionRow]:
    """Of each graph, by name. With `deleted`, one with only deleted versions gives its last."""
    query = _NEWEST_OR_LAST if deleted else _NEWEST
    # The index of names passes over those that do not start as the pattern does.
    if start := _WILDCARD_OR_SURROGATE.split(pattern or "", maxsplit=1)[0]:
        # Names compare by their UTF-8, and no character of it starts with the byte 0xFF.
        narrowed = f"{query} WHERE name >= ? AND name < CAST(? AS TEXT) ORDER BY name"
        rows = tx.rows(narrowed, start, start.encode() + b"\xff")
    else:
        rows = tx.rows(f"{query} ORDER BY name")
    return _parsed(tx, (row for row in rows if matches(str(row[0]), pattern)))


def object_sizes(tx: Transaction, only: VersionRow | None = None) -> dict[int, dict[str, int]]:
    """By version id, the size of each object that the version needs, apart from its base's."""
    sizes: dict[int, dict[str, int]] = defaultdict(dict)
    uses = tx.rows(f"{_USES} WHERE version_id = ?", only.id) if only else tx.rows(_USES)
    for version_id, digest, size in uses:
        if not isinstance(digest, str) or not isinstance(size, int) or size < 0:
            raise tx.damage("an object has no size")
        sizes[version_id][digest] = size
    return sizes


def listed_objects(tx: Transaction) -> set[str]:
    return set(tx.column("SELECT hash FROM objects")) | log_entries(tx)


def has_unneeded_objects(tx: Transaction) -> bool:
    unused = """SELECT 1 FROM objects
        WHERE NOT EXISTS (SELECT 1 FROM version_objects WHERE hash = objects.hash) LIMIT 1"""
    return bool(tx.sql(unused))


def log_entries(tx: Transaction) -> set[str]:
    return set(tx.column("SELECT hash FROM log"))


def needed_objects(tx: Transaction) -> set[str]:
    """Those of versions. The catalog also lists those that await gc."""
    return set(tx.column("SELECT DISTINCT hash FROM version_objects"))


def copies_of(
    tx: Transaction, identities: Collection[str], uids: Collection[str], most: int
) -> dict[str, list[str]]:
    """By uid, the objects of the versions with `uids`, and the `most` newest of each identity."""
    newest = f"""{_COPIES} WHERE id IN (SELECT id FROM (
        SELECT id, row_number() OVER (PARTITION BY identity ORDER BY id DESC) AS age
        FROM versions WHERE identity IN (?, ...)) WHERE age <= ?)"""
    uses = tx.rows_among(newest, identities, most)
    uses += tx.rows_among(f"{_COPIES} WHERE uid IN (?, ...)", uids)
    found, bases = defaultdict(list), {}
    for uid, digest, base in uses:
        found[uid].append(digest)
        bases[uid] = base
    for uid in filter(bases.get, found):
        found[uid] += [link.delta for link in links_to(tx, uid)] or [NO_OBJECT]
    return found


def usage(tx: Transaction, row: VersionRow) -> Usage:
    files = tx.rows(
        """SELECT size, EXISTS (SELECT 1 FROM version_objects AS other
            WHERE other.hash = mine.hash AND other.version_id != mine.version_id)
        FROM version_objects AS mine JOIN objects USING (hash) WHERE mine.version_id = ?""",
        row.id,
    )
    if not all(isinstance(size, int) for size, _ in files):
        raise tx.damage("an object has no size")
    return Usage(
        owned_bytes=sum(size for size, shared in files if not shared),
        shared_bytes=sum(size for size, shared in files if shared),
        compacted=row.is_compacted,
    )


def _parse_row(tx: Transaction, row: Sequence[Any]) -> VersionRow:
    name, id_, graph_id, number, uid, parent_uid, created, message, metadata = row[:9]
    kind, num_nodes, num_edges, identity, digest, column, record, deleted = row[9:17]
    try:
        if not all(map(isinstance, row, _TYPES)):
            _raise_misfit(row)
        # As a pickle is loaded. A frozen class's `__init__` would double the time of a listing.
        version = object.__new__(Version)
        version.__dict__.update(
            name=name,
            number=number,
            uid=uid,
            parent_uid=parent_uid,
            created=_time(created),
            message=message,
            metadata={} if metadata == "{}" else dict(json.loads(metadata)),
            tags=tuple(sorted(row[-1].split("\n"))) if row[-1] else (),
            kind=kind,
            num_nodes=num_nodes,
            num_edges=num_edges,
            deleted=None if deleted is None else _time(deleted),
        )
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise tx.damage(f"a version of {quoted(name)}: {quoted(str(error))}") from None
    location = Location(digest, column)
    return VersionRow._make((version, id_, location, graph_id, identity, record, *row[17:-1]))


def _raise_misfit(row: Sequence[Any]) -> None:
    for value, kind in zip(row, _TYPES, strict=True):
        if not isinstance(value, kind):
            raise TypeError(f"{quoted(value)} is not {'a whole number' if kind is int else 'text'}")


def _time(text: str) -> datetime:
    if not text.endswith("+00:00"):
        raise ValueError(f"{quoted(text)} is not a time in UTC")
    return datetime.fromisoformat(text)


def no_such_tag(tx: Transaction, ref: Ref, graph_id: int) -> GraphNotFoundError:
    known = tx.column("SELECT name FROM tags WHERE graph_id = ? ORDER BY name", graph_id)
    advice = f"Its tags are {quoted(known)}." if known else "It has none; use a number."
    with suppress(InputError):
        parse_when(str(ref.tag), "the time")
        advice = f"A time goes in braces: {quoted(f'{ref.name}@{{{ref.tag}}}')}."
    return GraphNotFoundError(
        f"there is no version {quoted(str(ref))}: the graph has no such tag\n{advice}"
    )


def _not_found(tx: Transaction, ref: Ref) -> GraphNotFoundError:
    if marked := find(tx, ref, deleted=True):
        return GraphNotFoundError(
            f"{quoted(str(ref))} has been deleted\n"
            f"Until gc collects it, undelete {quoted(marked.version.ref)} brings it back."
        )
    if ref.uid and find(tx, ref._replace(uid=None), deleted=True):
        return GraphNotFoundError(
            f"this Version is not the {quoted(str(ref))} of {quoted(str(tx.store))}\n"
            "It comes from another store. Pass its ref to mean the version of that number here."
        )
    if ref.past and isinstance(error := past.number_of(tx, ref), GraphNotFoundError):
        return error
    if head := find(tx, Ref(ref.name)):
        if ref.tag:
            return no_such_tag(tx, ref, head.graph_id)
        return GraphNotFoundError(
            f"there is no version {quoted(str(ref))}: the newest is {quoted(head.version.ref)}\n"
            "The graph's log lists its versions and tags."
        )
    if has_name(tx, ref.name):
        return GraphNotFoundError(
            f"every version of {quoted(ref.name)} has been deleted\n"
            "Until gc collects them, undelete with all_versions=True (--all-versions) brings them "
            "back."
        )
    names = tx.column(
        """SELECT name FROM graphs
        WHERE EXISTS (SELECT 1 FROM versions WHERE graph_id = graphs.id AND deleted IS NULL)"""
    )
    near = Names(Column(text_array(list(map(str, names))))).near(ref.name)
    return GraphNotFoundError(
        f"there is no graph named {quoted(ref.name)} in {quoted(str(tx.store))}\n"
        + (
            f"Did you mean {' or '.join(map(quoted, near))}?"
            if near
            else "Store.list() or 'graphstore list' shows the graphs that are there."
        )
    )
