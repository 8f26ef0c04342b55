"""Reading versions out of the catalog."""

import difflib
import json
from collections.abc import Mapping
from datetime import datetime
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, func, select

from graphstore.errors import GraphNotFoundError, InputError
from graphstore.graph.metadata import metadata_text
from graphstore.objects.manifest import Location
from graphstore.reporting import quoted
from graphstore.store.catalog import Catalog
from graphstore.store.refs import Ref
from graphstore.store.schema import graphs, tags, versions
from graphstore.store.version import Version


class Found(NamedTuple):
    """A version, and how the catalog knows it."""

    version: Version
    id: int
    location: Location


# A tag has no control characters, so a line break can separate them.
_tag_lines = (
    select(func.group_concat(tags.c.name, "\n"))
    .where(tags.c.version_id == versions.c.id)
    .correlate(versions)
    .scalar_subquery()
)
_others = versions.alias()
_newest_number = (
    select(_others.c.number)
    .where(_others.c.graph_id == graphs.c.id, _others.c.deleted.is_(None))
    .order_by(_others.c.number.desc())
    .limit(1)
    .correlate(graphs)
    .scalar_subquery()
)
_LIVE = (
    select(graphs.c.name, versions, _tag_lines.label("tags"))
    .join_from(graphs, versions)
    .where(versions.c.deleted.is_(None))
)
NEWEST = _LIVE.where(versions.c.number == _newest_number)
_LOG = _LIVE.where(graphs.c.name == bindparam("name")).order_by(versions.c.number.desc())
_BY_NAME = _LOG.limit(1)
_BY_NUMBER = _LOG.where(versions.c.number == bindparam("number"))
_BY_TAG = _LOG.join(tags, tags.c.version_id == versions.c.id).where(
    tags.c.graph_id == graphs.c.id, tags.c.name == bindparam("tag")
)


def find(catalog: Catalog, connection: Connection, ref: Ref) -> Found | None:
    query = _BY_TAG if ref.tag else _BY_NAME if ref.number is None else _BY_NUMBER
    row = connection.execute(query, ref._asdict()).first()
    return None if row is None else _found(catalog, row)


def resolve(catalog: Catalog, connection: Connection, ref: Ref) -> Found:
    if found := find(catalog, connection, ref):
        return found
    raise _not_found(catalog, connection, ref)


def log(catalog: Catalog, name: str) -> list[Version]:
    with catalog.reading() as connection:
        rows = connection.execute(_LOG, {"name": name}).all()
        if not rows:
            raise _not_found(catalog, connection, Ref(name))
    return [_found(catalog, row).version for row in rows]


def newest_of_each(
    catalog: Catalog, pattern: str | None, where: Mapping[str, Any] | None
) -> list[Version]:
    if not isinstance(pattern, str | None):
        raise InputError(f"pattern is {quoted(pattern)}\nPass text such as 'nightly/*'.")
    wanted = json.loads(metadata_text(where)).items()
    with catalog.reading() as connection:
        rows = connection.execute(NEWEST.order_by(graphs.c.name)).all()
    listed = (_found(catalog, row).version for row in rows)
    return [
        version
        for version in listed
        if (pattern is None or version.name == pattern or fnmatchcase(version.name, pattern))
        and wanted <= version.metadata.items()
    ]


def _found(catalog: Catalog, row: Row[Any]) -> Found:
    try:
        version = Version(
            name=_text(row.name),
            number=int(row.number),
            uid=_text(row.uid),
            parent_uid=row.parent_uid,
            created=datetime.fromisoformat(row.created),
            message=_text(row.message),
            metadata=dict(json.loads(row.metadata)),
            tags=tuple(sorted(row.tags.split("\n"))) if row.tags else (),
            kind=_text(row.kind),
            num_nodes=int(row.num_nodes),
            num_edges=int(row.num_edges),
        )
        return Found(version, row.id, Location(row.manifest_object, int(row.manifest_column)))
    except (TypeError, ValueError) as error:
        raise catalog.damage(f"a version of {quoted(row.name)}: {quoted(str(error))}") from None


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{quoted(value)} is not text")
    return value


def _not_found(catalog: Catalog, connection: Connection, ref: Ref) -> GraphNotFoundError:
    if newest := find(catalog, connection, Ref(ref.name)):
        return GraphNotFoundError(
            f"there is no version {quoted(str(ref))}: the newest is {quoted(newest.version.ref)}\n"
            "The graph's log lists its versions and tags."
        )
    names = map(str, connection.scalars(NEWEST.with_only_columns(graphs.c.name)))
    near = difflib.get_close_matches(ref.name, list(names))
    return GraphNotFoundError(
        f"there is no graph named {quoted(ref.name)} in {quoted(str(catalog.path.parent))}\n"
        + (
            f"Did you mean {' or '.join(map(quoted, near))}?"
            if near
            else "Store.list() or 'graphstore list' shows the graphs that are there."
        )
    )
