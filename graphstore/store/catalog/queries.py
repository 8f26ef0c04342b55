"""Reading versions and their objects out of the catalog."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import chain
from typing import Any, NamedTuple

from sqlalchemy import Select, Text, bindparam, cast, exists, func, literal, select

from graphstore.errors import GraphNotFoundError, InputError
from graphstore.graph.buffers import text_array
from graphstore.graph.column import Column
from graphstore.graph.names import Names
from graphstore.objects.manifest import Location
from graphstore.store.catalog import past
from graphstore.store.catalog.chains import NO_OBJECT, links_to
from graphstore.store.catalog.schema import (
    graphs,
    log,
    newest_first,
    objects,
    tags,
    tombstones,
    version_objects,
    versions,
)
from graphstore.store.catalog.transaction import Transaction
from graphstore.store.refs import Ref, matches
from graphstore.store.times import ALWAYS, Period, parse_when
from graphstore.store.version import Usage, Version, timestamp
from graphstore.system.reporting import quoted

# Well under SQLite's limit on the parameters of one statement.
_VALUES_PER_QUERY = 500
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


# A tag has no control characters, so a line break can separate them.
_tag_lines = (
    select(func.group_concat(tags.c.name, "\n"))
    .where(tags.c.version_id == versions.c.id)
    .correlate(versions)
    .scalar_subquery()
)
_others = versions.alias()
_last = (
    select(_others.c.number)
    .where(_others.c.graph_id == graphs.c.id)
    .order_by(*newest_first(_others))
    .limit(1)
    .correlate(graphs)
)
_newest_number = _last.where(_others.c.deleted.is_(None)).scalar_subquery()
# Deleted versions too, until they are collected.
_EVERY = select(graphs.c.name, versions, _tag_lines.label("tags")).join_from(graphs, versions)
_IS_LIVE = versions.c.deleted.is_(None)
NEWEST = _EVERY.where(_IS_LIVE, versions.c.number == _newest_number)
_NAMED = _EVERY.where(graphs.c.name == bindparam("name"))
_HISTORY = _NAMED.order_by(*newest_first(versions))
_BY_NAME = _HISTORY.where(_IS_LIVE).limit(1)
_BY_NUMBER = _NAMED.where(versions.c.number == bindparam("number"))
_BY_UID = _EVERY.where(versions.c.uid == bindparam("uid"), versions.c.number == bindparam("number"))
_BY_TAG = _NAMED.join(tags, tags.c.version_id == versions.c.id).where(
    tags.c.graph_id == graphs.c.id, tags.c.name == bindparam("tag")
)
# For a table of names, each with a number or a tag. CROSS JOIN has SQLite start from that table.
_IDS_BY_NUMBER = """SELECT versions.id FROM wanted CROSS JOIN graphs USING (name)
    CROSS JOIN versions ON graph_id = graphs.id AND number = value"""
_IDS_BY_TAG = """SELECT version_id FROM wanted CROSS JOIN graphs USING (name)
    CROSS JOIN tags ON graph_id = graphs.id AND tags.name = value"""


def in_batches(values: Collection[Any], size: int = _VALUES_PER_QUERY) -> Iterator[list[Any]]:
    """The values in sorted lists that are short enough for `IN`."""
    ordered = sorted(values)
    for start in range(0, len(ordered), size):
        yield ordered[start : start + size]


def _rows(tx: Transaction, query: Select[Any]) -> list[VersionRow]:
    return [_parse_row(tx, row) for row in tx.execute(query).all()]


def every(tx: Transaction, *, deleted: bool | None = None) -> list[VersionRow]:
    """By name, oldest first: all versions, or only those that are or are not `deleted`."""
    query = _EVERY if deleted is None else _EVERY.where(~_IS_LIVE if deleted else _IS_LIVE)
    return sorted(_rows(tx, query), key=lambda row: row.order)


def with_deltas(tx: Transaction) -> list[VersionRow]:
    rows = _rows(tx, _EVERY.where(versions.c.delta_object.is_not(None)))
    return sorted(rows, key=lambda row: row.order)


def unchanged(tx: Transaction, earlier: Collection[VersionRow]) -> list[VersionRow]:
    """Those that have since been neither collected nor pointed at other files."""
    now = with_uids(tx, {row.version.uid for row in earlier})

    def files(row: VersionRow | None) -> object:
        return row and (row.version.number, row.location, row.record, row.delta)

    return [row for row in earlier if files(now.get(row.version.uid)) == files(row)]


def uids(tx: Transaction) -> set[str]:
    return set(tx.connection.scalars(select(versions.c.uid)))


def with_uids(tx: Transaction, uids: Collection[str]) -> dict[str, VersionRow]:
    return {
        found.version.uid: found
        for batch in in_batches(uids)
        for found in _rows(tx, _EVERY.where(versions.c.uid.in_(batch)))
    }


def with_ids(tx: Transaction, ids: Collection[int]) -> list[VersionRow]:
    batches = in_batches(ids)
    return [row for batch in batches for row in _rows(tx, _EVERY.where(versions.c.id.in_(batch)))]


def find(tx: Transaction, ref: Ref, *, deleted: bool = False) -> VersionRow | None:
    """With `deleted`, a number, a tag or a time may also lead to a deleted version."""
    if ref.uid:
        # Not by name, so that a Version outlives a rename.
        found = _first(tx, _BY_UID, ref)
    elif ref.tag:
        found = _first(tx, _BY_TAG, ref)
        if not found and ref.past and isinstance(number := past.number_of(tx, ref), int):
            found = _first(tx, _BY_NUMBER, Ref(ref.name, number))
    else:
        found = _first(tx, _BY_NAME if ref.number is None else _BY_NUMBER, ref)
    return found if found and (deleted or found.version.deleted is None) else None


def tagged(tx: Transaction, name: str, tag: str) -> VersionRow | None:
    """The version with this very tag, even if it is deleted."""
    return _first(tx, _BY_TAG, Ref(name, tag=tag))


def _first(tx: Transaction, query: Select[Any], ref: Ref) -> VersionRow | None:
    row = tx.execute(query, ref._asdict()).first()
    return None if row is None else _parse_row(tx, row)


def resolve(tx: Transaction, ref: Ref, *, deleted: bool = False) -> VersionRow:
    if found := find(tx, ref, deleted=deleted):
        return found
    raise _not_found(tx, ref)


def resolve_all(tx: Transaction, refs: Collection[Ref]) -> list[VersionRow]:
    """What `resolve` gives for each, with a query for hundreds. A ref into the past has its own."""
    heads = newest_of(tx, {ref.name for ref in refs if ref.is_bare})
    found = {Ref(row.version.name): row for row in heads}
    by_uid = with_uids(tx, {ref.uid for ref in refs if ref.uid})
    for ref in refs:
        if ref.uid in by_uid and by_uid[ref.uid].version.number == ref.number:
            found[ref] = by_uid[ref.uid]
    numbered = {(ref.name, ref.number) for ref in refs if ref.number is not None and not ref.uid}
    for row in _with_pairs(tx, _IDS_BY_NUMBER, numbered):
        found[Ref(row.version.name, row.version.number)] = row
    for row in _with_pairs(tx, _IDS_BY_TAG, {(ref.name, ref.tag) for ref in refs if ref.tag}):
        found.update({Ref(row.version.name, tag=tag): row for tag in row.version.tags})
    return [
        known if (known := found.get(ref)) and known.version.deleted is None else resolve(tx, ref)
        for ref in refs
    ]


def _with_pairs(tx: Transaction, join: str, pairs: Collection[tuple[str, Any]]) -> list[VersionRow]:
    ids: set[int] = set()
    for batch in in_batches(pairs, _VALUES_PER_QUERY // 2):
        wanted = f"WITH wanted (name, value) AS (VALUES {', '.join(['(?, ?)'] * len(batch))})"
        ids.update(id_ for (id_,) in tx.rows(f"{wanted} {join}", *chain.from_iterable(batch)))
    return with_ids(tx, ids)


def newest_of(tx: Transaction, names: Collection[str]) -> list[VersionRow]:
    batches = in_batches(names)
    return [row for batch in batches for row in _rows(tx, NEWEST.where(graphs.c.name.in_(batch)))]


def history(
    tx: Transaction,
    name: str,
    *,
    deleted: bool = False,
    period: Period = ALWAYS,
    limit: int | None = None,
) -> list[VersionRow]:
    """A graph's versions, newest first. Only a `period` or a `limit` can leave none."""
    whole = query = (_HISTORY if deleted else _HISTORY.where(_IS_LIVE)).params(name=name)
    if period != ALWAYS:
        query = query.where(
            versions.c.created.between(timestamp(period.first), timestamp(period.last))
        )
    if (found := _rows(tx, query.limit(limit))) or tx.execute(whole.limit(1)).first():
        return found
    raise _not_found(tx, Ref(name))


def last_number(tx: Transaction, name: str) -> int:
    """0 for a name that has never been used."""
    return tx.scalar(select(graphs.c.last_number).where(graphs.c.name == name)) or 0


def names_of_collected(tx: Transaction, uids: Collection[str]) -> dict[str, str]:
    """For those of the uids that have a tombstone, the name that their graph has now."""
    named = select(tombstones.c.uid, graphs.c.name).join_from(tombstones, graphs)
    queries = (named.where(tombstones.c.uid.in_(batch)) for batch in in_batches(uids))
    return {uid: name for query in queries for uid, name in tx.execute(query)}


def has_name(tx: Transaction, name: str) -> bool:
    """Whether the graph has any version, even a deleted one."""
    return tx.execute(_HISTORY, {"name": name}).first() is not None


def meant_by(tx: Transaction, ref: Ref, *, deleted: bool = False) -> list[VersionRow]:
    """Where a bare name means a graph's whole history."""
    if ref.is_bare:
        return history(tx, ref.name, deleted=deleted)
    return [resolve(tx, ref, deleted=deleted)]


def newest(
    tx: Transaction, pattern: str | None = None, *, deleted: bool = False
) -> list[VersionRow]:
    """Of each graph, by name. With `deleted`, one with only deleted versions gives its last."""
    shown = func.coalesce(_newest_number, _last.scalar_subquery())
    query = _EVERY.where(versions.c.number == shown) if deleted else NEWEST
    rows = tx.execute(_narrowed(query, pattern).order_by(graphs.c.name)).all()
    return [_parse_row(tx, row) for row in rows if matches(str(row[0]), pattern)]


def _narrowed(query: Select[Any], pattern: str | None) -> Select[Any]:
    """Let the index of names pass over those that do not start as the pattern does."""
    start = _WILDCARD_OR_SURROGATE.split(pattern or "", maxsplit=1)[0]
    # Names compare by their UTF-8, and no character of it starts with the byte 0xFF.
    end = cast(literal(start.encode() + b"\xff"), Text)
    return query.where(graphs.c.name >= start, graphs.c.name < end) if start else query


def object_sizes(tx: Transaction, only: VersionRow | None = None) -> dict[int, dict[str, int]]:
    """By version id, the size of each object that the version needs, apart from its base's."""
    sizes: dict[int, dict[str, int]] = defaultdict(dict)
    uses = select(version_objects, objects.c.size).join_from(version_objects, objects)
    if only:
        uses = uses.where(version_objects.c.version_id == only.id)
    for version_id, digest, size in tx.execute(uses):
        if not isinstance(digest, str) or not isinstance(size, int) or size < 0:
            raise tx.damage("an object has no size")
        sizes[version_id][digest] = size
    return sizes


def listed_objects(tx: Transaction) -> set[str]:
    return set(tx.connection.scalars(select(objects.c.hash))) | log_entries(tx)


def has_unneeded_objects(tx: Transaction) -> bool:
    is_used = exists().where(version_objects.c.hash == objects.c.hash)
    return tx.execute(select(objects.c.hash).where(~is_used).limit(1)).first() is not None


def log_entries(tx: Transaction) -> set[str]:
    return set(tx.connection.scalars(select(log.c.hash)))


def needed_objects(tx: Transaction) -> set[str]:
    """Those of versions. The catalog also lists those that await gc."""
    return set(tx.connection.scalars(select(version_objects.c.hash).distinct()))


def copies_of(
    tx: Transaction, identities: Collection[str], uids: Collection[str], most: int
) -> dict[str, list[str]]:
    """By uid, the objects of the versions with `uids`, and the `most` newest of each identity."""
    age = func.row_number().over(partition_by=versions.c.identity, order_by=versions.c.id.desc())
    chosen = []
    for batch in in_batches(identities):
        aged = select(versions.c.id, age.label("age")).where(versions.c.identity.in_(batch))
        copies = aged.subquery()
        chosen.append(versions.c.id.in_(select(copies.c.id).where(copies.c.age <= most)))
    chosen += [versions.c.uid.in_(batch) for batch in in_batches(uids)]
    uses = select(versions.c.uid, version_objects.c.hash, versions.c.base_uid)
    found, bases = defaultdict(list), {}
    for among in chosen:
        for uid, digest, base in tx.execute(uses.join_from(versions, version_objects).where(among)):
            found[uid].append(digest)
            bases[uid] = base
    for uid in filter(bases.get, found):
        found[uid] += [link.delta for link in links_to(tx, uid)] or [NO_OBJECT]
    return found


def usage(tx: Transaction, row: VersionRow) -> Usage:
    mine, other = version_objects, version_objects.alias()
    is_shared = exists().where(other.c.hash == mine.c.hash, other.c.version_id != mine.c.version_id)
    query = select(objects.c.size, is_shared).join_from(mine, objects)
    files = tx.execute(query.where(mine.c.version_id == row.id)).all()
    if not all(isinstance(size, int) for size, _ in files):
        raise tx.damage("an object has no size")
    return Usage(
        owned_bytes=sum(size for size, shared in files if not shared),
        shared_bytes=sum(size for size, shared in files if shared),
        compacted=row.is_compacted,
    )


def _parse_row(tx: Transaction, row: Sequence[Any]) -> VersionRow:
    # Unpacked, since reading a row's fields by name takes several times as long.
    name, id_, graph_id, number, uid, parent_uid, created, message, metadata, *rest = row
    kind, num_nodes, num_edges, identity, digest, column, record, deleted, *rest = rest
    place, *optional, tag_lines = rest
    try:
        version = Version(
            name=_text(name),
            number=int(number),
            uid=_text(uid),
            parent_uid=None if parent_uid is None else _text(parent_uid),
            created=_time(created),
            message=_text(message),
            metadata=dict(json.loads(metadata)),
            tags=tuple(sorted(tag_lines.split("\n"))) if tag_lines else (),
            kind=_text(kind),
            num_nodes=int(num_nodes),
            num_edges=int(num_edges),
            deleted=None if deleted is None else _time(deleted),
        )
        location = Location(_text(digest), int(column))
        record = None if record is None else _text(record)
        optional = [None if value is None else _text(value) for value in optional]
        return VersionRow(
            version, id_, location, graph_id, _text(identity), record, int(place), *optional
        )
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise tx.damage(f"a version of {quoted(name)}: {quoted(str(error))}") from None


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{quoted(value)} is not text")
    return value


def _time(value: object) -> datetime:
    if not _text(value).endswith("+00:00"):
        raise ValueError(f"{quoted(value)} is not a time in UTC")
    return datetime.fromisoformat(_text(value))


def no_such_tag(tx: Transaction, ref: Ref, graph_id: int) -> GraphNotFoundError:
    its_tags = select(tags.c.name).where(tags.c.graph_id == graph_id).order_by(tags.c.name)
    known = tx.connection.scalars(its_tags).all()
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
    names = tx.connection.scalars(NEWEST.with_only_columns(graphs.c.name)).all()
    near = Names(Column(text_array(list(map(str, names))))).near(ref.name)
    return GraphNotFoundError(
        f"there is no graph named {quoted(ref.name)} in {quoted(str(tx.store))}\n"
        + (
            f"Did you mean {' or '.join(map(quoted, near))}?"
            if near
            else "Store.list() or 'graphstore list' shows the graphs that are there."
        )
    )
