"""The save protocol. Its one rule: `objects/` changes only under the catalog's write lock.

Objects are written and synced in `tmp/` with no lock held. Under the lock they are renamed into
place, their folders are synced and the rows go in. The commit is the only point of no return.
"""

import json
import uuid
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select

from graphstore.errors import ConflictError, InputError
from graphstore.graph import Graph
from graphstore.graph.internals import parts_of, whole_number
from graphstore.graph.metadata import metadata_text
from graphstore.objects.durable import writing_to
from graphstore.objects.saving import GraphWriter, WrittenGraph, bytes_array, single_column
from graphstore.objects.staging import Stage, all_present, staging
from graphstore.reporting import progress, quoted
from graphstore.store import relations, schema
from graphstore.store.catalog import Catalog, insert_rows
from graphstore.store.lookup import NEWEST
from graphstore.store.refs import check_name
from graphstore.store.schema import graphs, versions
from graphstore.store.version import Version

# Well under SQLite's limit on the parameters of one statement.
_NAMES_PER_QUERY = 500


class Request(NamedTuple):
    name: str
    graph: Graph
    message: str
    metadata: str
    expect: int | None
    classes: relations.Rows | None


class _Head(NamedTuple):
    """Where a name's history stands. Its newest version is 0 if it has none."""

    graph_id: int
    last_number: int = 0
    newest_number: int = 0
    newest_uid: str | None = None


def request(
    name: str, graph: Graph, message: str, metadata: Mapping[str, Any] | None, expect: int | None
) -> Request:
    """Check one save's arguments and find its classes, before anything is written or locked."""
    check_name(name)
    parts_of(graph)
    if not isinstance(message, str) or message.encode("utf-8", "replace").decode() != message:
        raise InputError(f"the message is {quoted(message)}\nPass text that is valid Unicode.")
    expect = None if expect is None else whole_number(expect, "expect")
    return Request(name, graph, message, metadata_text(metadata), expect, relations.rows_of(graph))


def save(catalog: Catalog, requests: Sequence[Request]) -> list[Version]:
    """Save graphs of different names in one transaction."""
    store = catalog.path.parent
    reuse = True
    while requests:
        with writing_to(store), staging(store) as stage:
            writer = GraphWriter(stage, reuse=reuse)
            written = _write_graphs(writer, requests)
            with catalog.writing() as connection:
                if all_present(store, writer.reused.items()):
                    return _commit(connection, stage, requests, written)
        # A file that we meant to share was collected meanwhile, but its pages are still mapped.
        reuse = False
    return []


def _write_graphs(writer: GraphWriter, requests: Sequence[Request]) -> list[WrittenGraph]:
    written = []
    with progress("saving", len(requests) if len(requests) > 1 else None) as advance:
        for wanted in requests:
            written.append(writer.add(wanted.graph))
            advance(1)
        writer.finish()
    return written


def _commit(
    connection: Connection, stage: Stage, requests: Sequence[Request], written: list[WrittenGraph]
) -> list[Version]:
    heads = _heads(connection, [wanted.name for wanted in requests])
    created = datetime.now(UTC)
    saved = [
        (_next_version(wanted, graph, heads[wanted.name], created), graph)
        for wanted, graph in zip(requests, written, strict=True)
    ]
    record = _write_record(connection, stage, saved)
    stage.publish()
    insert_rows(
        connection,
        graphs,
        ((heads[version.name].graph_id, version.name, version.number) for version, _ in saved),
        replace=True,
    )
    first_id = (connection.scalar(select(func.max(versions.c.id))) or 0) + 1
    _insert_versions(connection, first_id, saved, heads, record)
    classes = enumerate((wanted.classes for wanted in requests), first_id)
    relations.insert_classes(connection, [(id_, rows) for id_, rows in classes if rows is not None])
    return [version for version, _ in saved]


def _heads(connection: Connection, names: list[str]) -> dict[str, _Head]:
    heads: dict[str, _Head] = {}
    newest = NEWEST.with_only_columns(graphs.c.name, versions.c.number, versions.c.uid)
    for start in range(0, len(names), _NAMES_PER_QUERY):
        chosen = graphs.c.name.in_(names[start : start + _NAMES_PER_QUERY])
        for graph_id, name, last_number in connection.execute(select(graphs).where(chosen)):
            heads[name] = _Head(graph_id, last_number)
        for name, number, uid in connection.execute(newest.where(chosen)):
            heads[name] = heads[name]._replace(newest_number=number, newest_uid=uid)
    new_names = [name for name in names if name not in heads]
    first_id = (connection.scalar(select(func.max(graphs.c.id))) or 0) + 1
    return heads | {name: _Head(graph_id) for graph_id, name in enumerate(new_names, first_id)}


def _next_version(wanted: Request, graph: WrittenGraph, head: _Head, created: datetime) -> Version:
    if wanted.expect not in (None, head.newest_number):
        raise ConflictError(
            f"{quoted(wanted.name)} is at version {head.newest_number}, "
            f"not at {wanted.expect} as expected, so nothing was saved\n"
            "Load the newest version, apply the change to it, and save again."
        )
    return Version(
        name=wanted.name,
        number=head.last_number + 1,
        uid=uuid.uuid4().hex,
        parent_uid=head.newest_uid,
        created=created,
        message=wanted.message,
        metadata=json.loads(wanted.metadata),
        tags=(),
        kind=graph.kind,
        num_nodes=graph.num_nodes,
        num_edges=graph.num_edges,
    )


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="microseconds")


def _write_record(
    connection: Connection, stage: Stage, saved: list[tuple[Version, WrittenGraph]]
) -> tuple[str, int]:
    """Describe the versions in an object too, so that a lost catalog leaves no anonymous files."""
    described = [
        {
            "uid": version.uid,
            "parent_uid": version.parent_uid,
            "name": version.name,
            "created": timestamp(version.created),
            "message": version.message,
            "metadata": version.metadata,
            "manifest": graph.location._asdict(),
        }
        for version, graph in saved
    ]
    record = {"store": connection.scalar(select(schema.store.c.uuid)), "versions": described}
    return stage.write(single_column(bytes_array(json.dumps(record).encode())))


def _insert_versions(
    connection: Connection,
    first_id: int,
    saved: list[tuple[Version, WrittenGraph]],
    heads: dict[str, _Head],
    record: tuple[str, int],
) -> None:
    rows, uses, sizes = [], [], dict([record])
    for version_id, (version, graph) in enumerate(saved, first_id):
        rows.append(
            (
                *(version_id, heads[version.name].graph_id, version.number),
                *(version.uid, version.parent_uid, timestamp(version.created)),
                *(version.message, metadata_text(version.metadata)),
                *(graph.kind, graph.num_nodes, graph.num_edges, graph.identity),
                *(*graph.location, record[0], None),
            )
        )
        sizes.update(graph.objects)
        uses += [(version_id, digest) for digest in sorted({*graph.objects, record[0]})]
    insert_rows(connection, schema.objects, sorted(sizes.items()), replace=True)
    insert_rows(connection, versions, rows)
    insert_rows(connection, schema.version_objects, uses)
