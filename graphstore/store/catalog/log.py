"""Keeping the catalog and the log in step, and telling when they are not."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from graphstore.errors import CorruptError, StoreError
from graphstore.objects.folder import DIGEST, ObjectFolder, Stage
from graphstore.objects.history import OPTIONAL, History, Line, Tombstone, is_tombstone
from graphstore.objects.log import MARK, Head, Link, Log, Replay
from graphstore.store.catalog import queries
from graphstore.store.catalog.queries import VersionRow
from graphstore.store.catalog.transaction import Transaction, recover_command
from graphstore.store.version import timestamp
from graphstore.system.refusals import writing_to
from graphstore.system.reporting import quoted

_HEAD = """SELECT uuid, coalesce(position, 0), coalesce(hash, '')
    FROM store LEFT JOIN log ON position = (SELECT max(position) FROM log)"""
_LAST_LINKS = "SELECT position, hash, whole FROM log ORDER BY position DESC LIMIT ?"


class ForeignLogError(StoreError):
    """The catalog is one store's, and the log another's."""


def line_of(row: VersionRow, objects: dict[str, int]) -> Line:
    """All that the catalog knows of a version."""
    version = row.version
    line: Line = {
        "name": version.name,
        "number": version.number,
        "uid": version.uid,
        "parent_uid": version.parent_uid,
        "created": timestamp(version.created),
        "message": version.message,
        "metadata": version.metadata,
        "tags": list(version.tags),
        "deleted": version.deleted and timestamp(version.deleted),
        "kind": version.kind,
        "num_nodes": version.num_nodes,
        "num_edges": version.num_edges,
        "identity": row.identity,
        "manifest": row.location._asdict(),
        "record": row.record,
        "objects": objects,
    }
    if row.place != 2 * version.number:
        line["place"] = row.place
    optional = zip(OPTIONAL, (row.recorded_name, row.delta, row.base, row.former), strict=True)
    return line | {key: value for key, value in optional if value is not None}


def history_of(tx: Transaction) -> History:
    sizes, rows = queries.object_sizes(tx), sorted(queries.every(tx), key=lambda row: row.id)
    last_numbers = queries.last_numbers(tx)
    if not all(isinstance(n, str) and isinstance(last, int) for n, last in last_numbers.items()):
        raise tx.damage("a graph has no name or no number")
    lines = {row.version.uid: line_of(row, sizes[row.id]) for row in rows}
    return History(head_of(tx).store, lines, last_numbers, facts_of(tx), _tombstones_of(tx))


def _tombstones_of(tx: Transaction) -> dict[tuple[str, int], Tombstone]:
    found = {}
    for name, *values in queries.tombstones(tx):
        if not is_tombstone(values):
            raise tx.damage(f"a collected version of {quoted(name)} cannot be read")
        found[name, values[0]] = Tombstone(*values)
    return found


def facts_of(tx: Transaction) -> dict[str, int]:
    facts = {
        "saves": tx.sql("PRAGMA user_version"),
        "repaired": tx.sql("SELECT repaired FROM store"),
    }
    return {key: value for key, value in facts.items() if isinstance(value, int) and value > 0}


def set_store(tx: Transaction, uuid: str | None, facts: dict[str, int]) -> None:
    tx.sql("UPDATE main.store SET uuid = ?, repaired = ?", uuid, facts.get("repaired", 0))
    tx.sql(f"PRAGMA main.user_version = {facts.get('saves', 0) % 2**31:d}")


def head_of(tx: Transaction) -> Head:
    heads = list(map(Head._make, tx.rows(_HEAD)))
    if len(heads) != 1 or not MARK.fullmatch(heads[0].mark):
        raise tx.damage("it does not hold one UUID and its place in the log")
    return heads[0]


def links_of(tx: Transaction, most: int = -1) -> list[Link]:
    """The entries that are needed, oldest first: back to the last whole one, or the `most` last."""
    links = []
    for position, entry, is_whole in tx.rows(_LAST_LINKS, most):
        if not isinstance(entry, str) or not DIGEST.fullmatch(entry):
            raise tx.damage("it names an entry of the log wrongly")
        links.append(Link(position, entry))
        if is_whole:
            break
    return links[::-1]


def add_link(tx: Transaction, link: Link, *, whole: bool) -> None:
    tx.sql("INSERT INTO log (position, hash, whole) VALUES (?, ?, ?)", *link, whole)


def _log(tx: Transaction) -> Log:
    return Log(ObjectFolder(tx.store))


def replay(tx: Transaction, links: Sequence[Link] | None = None) -> Replay:
    return _log(tx).replay(links_of(tx) if links is None else links, History(head_of(tx).store))


def seems_current(tx: Transaction, *, has_log: bool) -> bool:
    """Quick enough for every opening. If it is False, `check_current` knows."""
    marks = _log(tx).marks()
    with suppress(CorruptError):
        return not marks or (has_log and marks == [head_of(tx)])
    return False


def check_current(tx: Transaction, *, may_share: bool = False) -> Head | None:
    """Raise if the catalog is an old copy. Return the last of the log's heads that it never had.

    A reader `may_share` its objects with another store.
    """
    head, log, objects = head_of(tx), _log(tx), ObjectFolder(tx.store)
    found = log.heads(lambda: objects.listing() - queries.needed_objects(tx))
    if not may_share and any(each.position and each.store != head.store for each in found):
        raise foreign_log(tx.store)
    strange = [
        each
        for each in found
        if each.position
        and each.store == head.store
        and tx.sql("SELECT hash FROM log WHERE position = ?", each.position) != each.entry
    ]
    if not strange:
        return None
    history = history_of(tx)
    headers = log.scan(objects.listing() - history.objects().keys())
    for other in strange:
        logged = replay(tx, log.trace(other, headers))
        if unknown := history.never_had(logged.history):
            ref = f"{unknown[-1]['name']}@{unknown[-1]['number']}"
            raise tx.damage(f"it lacks later versions, such as {quoted(ref)}", "is out of date")
        # A backup's catalog counts changes otherwise, and may still say just the same.
        if is_later(other, head) and (logged.lacks_lines or logged.history != history):
            raise tx.damage("it lacks changes that were made later", "is out of date")
    return strange[-1]


def foreign_log(store: Path) -> ForeignLogError:
    return ForeignLogError(
        f"the objects of {quoted(str(store))} are another store's too\n"
        "Two stores cannot share an objects folder: back this one up to a new folder and use that. "
        f"If its catalog was copied here by mistake, move it away and run: {recover_command(store)}"
    )


def is_later(logged: Head, catalog: Head) -> bool:
    """The first entry of an upgraded store changes nothing, so the upgrade may be undone."""
    return logged.position > max(catalog.position, 1)


def compare(tx: Transaction) -> Replay:
    """Raise unless the catalog says what its log does. The log's own damage is in the result."""
    logged = replay(tx)
    if logged.links and not logged.lacks_lines and logged.history != history_of(tx):
        raise tx.damage("its rows differ from the log in objects/")
    return logged


def settle(tx: Transaction, check: int = 0) -> Head:
    """Before a change: refuse an old copy, and return the marked head, which the change follows.

    If the log is not the catalog's, or one of its last `check` entries is bad, it starts afresh.
    """
    head, log = head_of(tx), _log(tx)
    if log.marks() != [head]:
        if other := check_current(tx):
            head = other._replace(position=max(other.position, head.position))
            tx.log_lines = None
        with writing_to(tx.store):
            log.set_mark(head)
        check = -1
    is_sound = ObjectFolder(tx.store).is_sound
    if check and not all(is_sound(link.entry) for link in links_of(tx, check)):
        tx.log_lines = None
    if not head.position and tx.sql("SELECT 1 FROM graphs LIMIT 1"):
        tx.log_lines = None
    return head


def write(tx: Transaction, stage: Stage, after: Head) -> Head:
    """Write the entry for this transaction, which is about to commit."""
    lines = history_of(tx).lines() if tx.log_lines is None else tx.log_lines
    whole = tx.log_lines is None or not after.position
    head = _log(tx).write(stage, after._replace(store=head_of(tx).store), lines, whole=whole)
    stage.place([head.entry])
    add_link(tx, Link(head.position, head.entry), whole=whole)
    return head
