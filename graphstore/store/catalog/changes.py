"""Changing the catalog's rows under the write lock, each change with its lines for the log."""

import json
import shlex
import uuid
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import Table, bindparam, delete, update

from graphstore.errors import ConflictError, InputError
from graphstore.graph.metadata import metadata_text
from graphstore.objects.history import Line
from graphstore.objects.manifest import Chain, Files
from graphstore.store.catalog import queries, relations
from graphstore.store.catalog.chains import chain_to
from graphstore.store.catalog.log import line_of
from graphstore.store.catalog.queries import VersionRow
from graphstore.store.catalog.schema import (
    graphs,
    log,
    objects,
    tags,
    tombstones,
    version_objects,
    versions,
)
from graphstore.store.catalog.transaction import Transaction
from graphstore.store.times import time_text
from graphstore.store.version import Version, timestamp
from graphstore.system.reporting import quoted


class Origin(NamedTuple):
    """What a version that comes from another store keeps."""

    uid: str
    parent_uid: str | None
    created: datetime


class Request(NamedTuple):
    """What a graph is to be saved as. `save.request` makes one of a caller's arguments."""

    name: str
    message: str
    metadata: str  # as JSON
    expect: int | None = None
    tags: tuple[str, ...] = ()
    origin: Origin | None = None
    # Whether a version with an origin goes behind the newest, and any that were created later.
    behind: bool = False
    created: datetime | None = None
    if_changed: bool = False

    def check_newest(self, newest: Version | None) -> None:
        number = newest.number if newest else 0
        if self.expect not in (None, number):
            state = f"is at version {number}, not" if number else "has no version, and is not"
            raise ConflictError(
                f"{quoted(self.name)} {state} at {self.expect} as expected, so nothing was saved\n"
                f"See what has changed meanwhile, then save again with expect={number} "
                f"(--expect {number})."
            )
        if newest and self.created and self.created < newest.created:
            raise InputError(
                f"{quoted(newest.ref)} is from {time_text(newest.created)}, which is after "
                f"{time_text(self.created)}, so nothing was saved\n"
                "Back-fill from the oldest version to the newest, under a new name if need be."
            )

    def check_tags(self, tx: Transaction, allowed: Version | None = None) -> None:
        """No version but the `allowed` one may have any of the tags."""
        for tag in self.tags:
            holder = queries.tagged(tx, self.name, tag)
            if holder and not (allowed and allowed.uid == holder.version.uid):
                where, what = ["--store", str(tx.store)], f"{self.name}@{tag}"
                words = [*where, "--", what] if what.startswith("-") else [what, *where]
                raise ConflictError(
                    f"the tag {quoted(tag)} is on {quoted(holder.version.ref)}, so nothing was "
                    f"saved\nChoose another, or free it with: graphstore untag {shlex.join(words)}"
                )


class Prepared(NamedTuple):
    """A request whose files are written."""

    request: Request
    kind: str
    num_nodes: int
    num_edges: int
    files: Files
    classes: relations.Rows | None


class Change(NamedTuple):
    """A new version, and its id in the catalog."""

    version: Version
    id: int
    prepared: Prepared


class Rewrite(NamedTuple):
    """Other files for a version. They hold only while its base's deltas are still these."""

    row: VersionRow
    files: Files
    base_chain: Chain = ()


class _Head(NamedTuple):
    """Where a name's history stands."""

    graph_id: int
    last_number: int = 0
    newest: VersionRow | None = None


class Commit:
    """The rows of one save. Working them out changes nothing; `insert` enters them."""

    def __init__(
        self,
        tx: Transaction,
        prepared: Sequence[Prepared],
        unchanged: Sequence[Request] = (),
        known_already: Sequence[Request] = (),
    ) -> None:
        """The `unchanged` and those `known_already` by their origin may only add tags."""
        self._tx = tx
        self._tags: dict[tuple[int, str], int] = {}
        self._rows: list[VersionRow] = []
        self._histories: dict[int, list[VersionRow]] = {}
        self.added: list[Change] = []
        # Versions that came from another store with a tag which another has here.
        self.taken_tags: list[tuple[Version, str]] = []

        requests = [*known_already, *(each.request for each in prepared)]
        origins = {request.origin.uid for request in requests if request.origin}
        known = queries.with_uids(tx, origins)
        for request in known_already:
            if request.origin and request.origin.uid in known:
                self._claim_tags(known[request.origin.uid], request.tags)
        kept, collected = {each.name for each in unchanged}, origins - known.keys()
        names = queries.names_of_collected(tx, collected)
        wanted = [_renamed(each, names) for each in prepared]
        self._heads = _heads(tx, kept | {each.request.name for each in wanted})
        # By name, the newest version that stands for an unchanged request.
        self.kept = {request.name: self._keep(request) for request in unchanged}
        self._number(wanted, known)
        # By name: a version from elsewhere that becomes the newest, and the later one that was.
        self.overtaken = self._find_overtaken() if origins else {}

    def _find_overtaken(self) -> dict[str, tuple[Version, Version]]:
        last = {row.version.name: row.version for row in self._rows if row.place % 2 == 0}
        before = (row.version for row in queries.newest_of(self._tx, last))
        return {
            old.name: (last[old.name], old)
            for old in before
            if last[old.name].created < old.created
        }

    def _keep(self, request: Request) -> Version:
        newest = self._heads[request.name].newest
        assert newest is not None
        request.check_newest(newest.version)
        request.check_tags(self._tx, allowed=newest.version)
        tags = {*newest.version.tags, *self._claim_tags(newest, request.tags)}
        return replace(newest.version, tags=tuple(sorted(tags)))

    def _number(self, prepared: Sequence[Prepared], known: dict[str, VersionRow]) -> None:
        now, first_id = datetime.now(UTC), _next_id(self._tx, versions)
        for each in prepared:
            request, head = each.request, self._heads[each.request.name]
            newest = head.newest.version if head.newest else None
            origin = request.origin or Origin(
                uuid.uuid4().hex, newest.uid if newest else None, request.created or now
            )
            if origin.uid in known:
                self._claim_tags(known[origin.uid], request.tags)
                continue
            request.check_newest(newest)
            if not request.origin:
                request.check_tags(self._tx)
            row = _next_row(each, head, origin, first_id + len(self.added))
            if request.behind and request.origin:
                row = row._replace(place=self._place_behind(row))
            if request.tags:
                claimed = self._claim_tags(row, request.tags)
                row = row._replace(version=replace(row.version, tags=claimed))
            known[origin.uid] = row
            self._add(row, each)

    def _add(self, row: VersionRow, prepared: Prepared) -> None:
        newest = self._heads[row.version.name].newest
        newest = newest if newest and newest.order > row.order else row
        self._heads[row.version.name] = _Head(row.graph_id, row.version.number, newest)
        if row.graph_id in self._histories:
            self._histories[row.graph_id].append(row)
        self._rows.append(row)
        self.added.append(Change(row.version, row.id, prepared))

    def _place_behind(self, row: VersionRow) -> int:
        """The odd place just before the first version that was created later, or the newest."""
        tx, version = self._tx, row.version
        if (rows := self._histories.get(row.graph_id)) is None:
            rows = [each for each in self._rows if each.graph_id == row.graph_id]
            if queries.has_name(tx, version.name):
                rows += queries.history(tx, version.name, deleted=True)
            self._histories[row.graph_id] = rows
        later = [each.place for each in rows if each.version.created > version.created]
        # Stores' clocks differ, and back-filled times may be equal.
        if newest := self._heads[version.name].newest:
            later.append(newest.place)
        # If that place is odd too, the two share it, and their times order them.
        return (min(later) - 1) | 1 if later else row.place

    def _claim_tags(self, row: VersionRow, wanted: Sequence[str]) -> tuple[str, ...]:
        # A tag would keep a deleted version from gc.
        if row.version.deleted:
            return ()
        version, id_, graph_id, claimed = row.version, row.id, row.graph_id, []
        for tag in sorted(set(wanted)):
            holder = "SELECT version_id FROM tags WHERE graph_id = ? AND name = ?"
            owner = self._tx.sql(holder, graph_id, tag)
            if (owner or self._tags.setdefault((graph_id, tag), id_)) == id_:
                claimed.append(tag)
            else:
                self.taken_tags.append((version, tag))
        return tuple(claimed)

    def insert(self) -> None:
        """Enter the added versions, whose files are in place, and the tags."""
        tx, rows = self._tx, self._rows
        heads = {row.version.name: self._heads[row.version.name] for row in rows}
        named = ((head.graph_id, name, head.last_number) for name, head in heads.items())
        tx.insert(graphs, sorted(named), replace=True)
        insert_versions(tx, rows, [each.files.objects for _, _, each in self.added])
        classes = [(id_, each.classes) for _, id_, each in self.added if each.classes is not None]
        relations.insert_classes(tx, classes)
        tx.insert(tags, ((*key, id_) for key, id_ in self._tags.items()))
        _log_tags(tx, set(self._tags.values()))


def insert_versions(
    tx: Transaction, rows: Sequence[VersionRow], sizes: Sequence[dict[str, int]]
) -> None:
    """Enter versions, each with the sizes of its objects. Their tags are left to the caller."""
    lines = list(map(line_of, rows, sizes))
    tx.insert(versions, map(_values_of, rows, lines))
    _insert_uses(tx, {row.id: own for row, own in zip(rows, sizes, strict=True)})
    tx.log(lines)


def _values_of(row: VersionRow, line: Line) -> tuple[object, ...]:
    """In the order of the table's columns. The line has the times as text already."""
    v, (digest, column) = row.version, row.location
    return (
        row.id, row.graph_id, v.number, v.uid, v.parent_uid, line["created"], v.message,
        metadata_text(v.metadata or None), v.kind, v.num_nodes, v.num_edges, row.identity, digest,
        column, row.record, line["deleted"], row.place, row.recorded_name, row.delta, row.base,
        row.former,
    )  # fmt: skip


def _insert_uses(tx: Transaction, uses: dict[int, dict[str, int]]) -> None:
    sizes = {digest: size for own in uses.values() for digest, size in own.items()}
    tx.insert(objects, sorted(sizes.items()), replace=True)
    tx.insert(version_objects, ((id_, digest) for id_ in uses for digest in sorted(uses[id_])))


def repoint(tx: Transaction, row: VersionRow, files: Files) -> None:
    """Give a version other files of the same graph."""
    places = set((row.former or "").split())
    if files.location != row.location and not row.is_compacted:
        places.add(row.location.short)
    former = " ".join(sorted(places)) or None
    values = {"manifest_object": files.location.object, "manifest_column": files.location.column}
    values |= {"record_object": files.record, "delta_object": files.delta}
    values |= {"base_uid": files.base, "former": former}
    tx.execute(update(versions).where(versions.c.id == row.id), values)
    tx.execute(delete(version_objects).where(version_objects.c.version_id == row.id))
    _insert_uses(tx, {row.id: files.objects})
    line = {"uid": row.version.uid, "manifest": files.location._asdict(), "record": files.record}
    line |= {"delta": files.delta, "base": files.base, "former": former}
    tx.log([line | {"objects": files.objects}])


def still_apply(tx: Transaction, rewrites: Sequence[Rewrite]) -> bool:
    """Whether the versions, and the whole chains below them, are as they were."""
    if rewrites and len(queries.unchanged(tx, [each.row for each in rewrites])) < len(rewrites):
        return False
    rewritten: set[str] = set()
    for row, files, base_chain in rewrites:
        if files.base and files.base not in rewritten and chain_to(tx, files.base) != base_chain:
            return False
        rewritten.add(row.version.uid)
    return True


def _log_tags(tx: Transaction, ids: Collection[int]) -> None:
    tx.log(
        {"uid": row.version.uid, "tags": list(row.version.tags)}
        for row in queries.with_ids(tx, ids)
    )


def _next_id(tx: Transaction, table: Table) -> int:
    return (tx.sql(f"SELECT max(id) FROM {table.name}") or 0) + 1


def _heads(tx: Transaction, names: set[str]) -> dict[str, _Head]:
    heads: dict[str, _Head] = {}
    newest = {row.version.name: row for row in queries.newest_of(tx, names)}
    named = "SELECT id, name, last_number FROM graphs WHERE name IN (?, ...)"
    for graph_id, name, last_number in tx.rows_among(named, names):
        heads[name] = _Head(graph_id, last_number, newest.get(name))
    new_names = enumerate(sorted(names - heads.keys()), _next_id(tx, graphs))
    return heads | {name: _Head(graph_id) for graph_id, name in new_names}


def _renamed(prepared: Prepared, names: dict[str, str]) -> Prepared:
    """A collected version that comes back joins its graph, under the name that this has now."""
    request = prepared.request
    if request.origin and request.origin.uid in names:
        return prepared._replace(request=request._replace(name=names[request.origin.uid]))
    return prepared


def _next_row(prepared: Prepared, head: _Head, origin: Origin, id_: int) -> VersionRow:
    request, files = prepared.request, prepared.files
    version = Version(
        name=request.name,
        number=head.last_number + 1,
        uid=origin.uid,
        parent_uid=origin.parent_uid,
        created=origin.created,
        message=request.message,
        metadata={} if request.metadata == "{}" else json.loads(request.metadata),
        tags=(),
        kind=prepared.kind,
        num_nodes=prepared.num_nodes,
        num_edges=prepared.num_edges,
    )
    facts = files.location, head.graph_id, files.identity, None, 2 * version.number
    return VersionRow(version, id_, *facts, delta=files.delta, base=files.base)


def rename_graph(tx: Transaction, graph_id: int, old: str, new: str) -> None:
    """The old name gets a row of its own, which keeps its numbers from being used again."""
    last_number = queries.last_number(tx, old)
    tx.execute(update(graphs).where(graphs.c.id == graph_id).values(name=new))
    tx.insert(graphs, [(_next_id(tx, graphs), old, last_number)])
    recorded = versions.c.record_object.is_not(None) & versions.c.recorded_name.is_(None)
    tx.execute(
        update(versions).where(versions.c.graph_id == graph_id, recorded).values(recorded_name=old)
    )
    tx.log([{"name": new, "number": last_number, "was": old}])


def set_tag(tx: Transaction, row: VersionRow, tag: str, holder: VersionRow | None) -> None:
    """`holder` is the version that has the tag now."""
    tx.insert(tags, [(row.graph_id, tag, row.id)], replace=True)
    _log_tags(tx, {row.id, (holder or row).id})


def remove_tag(tx: Transaction, row: VersionRow, tag: str) -> None:
    tx.execute(delete(tags).where(tags.c.graph_id == row.graph_id, tags.c.name == tag))
    _log_tags(tx, [row.id])


def set_deleted(
    tx: Transaction, chosen: Sequence[VersionRow], moment: datetime | None
) -> list[Version]:
    if chosen:
        mark = update(versions).where(versions.c.id == bindparam("chosen"))
        deleted = moment and timestamp(moment)
        tx.execute(mark.values(deleted=deleted), [{"chosen": row.id} for row in chosen])
        tx.log({"uid": row.version.uid, "deleted": deleted} for row in chosen)
    return [replace(row.version, deleted=moment) for row in chosen]


def remove_versions(tx: Transaction, chosen: Sequence[VersionRow]) -> None:
    if ids := [{"chosen": row.id} for row in chosen]:
        tx.execute(delete(tags).where(tags.c.version_id == bindparam("chosen")), ids)
        tx.execute(delete(versions).where(versions.c.id == bindparam("chosen")), ids)
        left = (
            (row.graph_id, v.number, row.place, v.uid, timestamp(v.created), v.parent_uid)
            for row, v in ((row, row.version) for row in chosen)
        )
        tx.insert(tombstones, left, replace=True)
        tx.log({"collected": row.version.uid} for row in chosen)


def forget_objects(tx: Transaction, digests: Collection[str]) -> None:
    """Remove the rows of objects and entries of the log that nothing needs."""
    for batch in queries.in_batches(digests):
        tx.execute(delete(objects).where(objects.c.hash.in_(batch)))
    links = tx.rows("SELECT position, hash FROM log")
    entries = [{"at": at} for at, digest in links if digest in digests]
    if entries:
        tx.execute(delete(log).where(log.c.position == bindparam("at")), entries)
