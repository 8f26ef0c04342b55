"""Which version `name@{WHEN}` or `name@{N}` means, or why none does."""

from datetime import datetime
from typing import NamedTuple

from graphstore.errors import GraphNotFoundError, InputError
from graphstore.store.catalog.transaction import Transaction
from graphstore.store.refs import Ref, as_number
from graphstore.store.times import EXAMPLES, parse_when, time_text
from graphstore.store.version import timestamp
from graphstore.system.reporting import counted, quoted

# The order of one name's versions, as `VersionRow.order` has it.
NEWEST_FIRST = "place DESC, created DESC, number DESC"
# Every version that the store remembers, collected or not.
_KNOWN = """(SELECT graph_id, number, place, uid, created, parent_uid, 0 AS is_gone FROM versions
    UNION ALL SELECT graph_id, number, place, uid, created, parent_uid, 1 FROM tombstones)"""


class _Graph(NamedTuple):
    id: int
    last_number: int


def known_uids(tx: Transaction) -> dict[str, list[str]]:
    """By name, oldest first: every version that the store remembers, collected or not.

    One that was collected and has come back stands only where its last number does.
    """
    last = f"""(SELECT graph_id, max(number) AS number, place, uid, created FROM {_KNOWN}
        GROUP BY graph_id, uid)"""
    named = f"SELECT name, uid FROM graphs JOIN {last} ON graph_id = id ORDER BY {NEWEST_FIRST}"
    found: dict[str, list[str]] = {}
    for name, uid in reversed(tx.rows(named)):
        found.setdefault(name, []).append(uid)
    return found


def number_of(tx: Transaction, ref: Ref) -> int | GraphNotFoundError | None:
    """The version's number, or the reason that there is none. None if the name has no version."""
    assert ref.past is not None
    named = """SELECT graphs.id, last_number FROM graphs JOIN versions ON graph_id = graphs.id
        WHERE name = ? LIMIT 1"""
    if not (rows := tx.rows(named, ref.name)):
        return None
    graph = _Graph(*rows[0])
    if (steps := as_number(ref.past)) is not None:
        return _steps_back(tx, ref, graph.id, steps)
    try:
        moment = parse_when(ref.past, "the time").last
    except InputError:
        return _error(
            ref,
            f"{quoted(ref.past)} is no date, time or number of steps",
            f"In the braces, write a time like {EXAMPLES}; or 1 for the version before the newest.",
        )
    return _as_of(tx, ref, graph, moment)


def _steps_back(
    tx: Transaction, ref: Ref, graph_id: int, steps: int
) -> int | GraphNotFoundError | None:
    numbers = f"""SELECT number FROM versions WHERE graph_id = ? AND deleted IS NULL
        ORDER BY {NEWEST_FIRST} LIMIT 1 OFFSET ?"""
    if (number := tx.sql(numbers, graph_id, steps)) is not None:
        return int(number)
    count = tx.sql("SELECT count(*) FROM versions WHERE graph_id = ? AND deleted IS NULL", graph_id)
    if not count:
        return None
    advice = f"The oldest is {quoted(f'{ref.name}@{{{count - 1}}}')}."
    if len(digits := str(ref.past)) in (4, 6, 8):
        day = f"{digits[:4]}-{digits[4:6] or '01'}-{digits[6:] or '01'}"
        advice += f" For a date, write {quoted(f'{ref.name}@{{{day}}}')}."
    cause = f"that is {counted(steps, 'step')} back, and the graph has {counted(count, 'version')}"
    return _error(ref, cause, advice)


def _as_of(tx: Transaction, ref: Ref, graph: _Graph, moment: datetime) -> int | GraphNotFoundError:
    latest = f"""SELECT number, created, is_gone FROM {_KNOWN} WHERE graph_id = ? AND created <= ?
        AND NOT (is_gone AND uid IN (SELECT uid FROM versions))
        ORDER BY created DESC, {NEWEST_FIRST} LIMIT 1"""
    limit = timestamp(moment)
    if not (found := tx.rows(latest, graph.id, limit)):
        first = tx.sql("SELECT min(created) FROM versions WHERE graph_id = ?", graph.id)
        try:
            oldest = time_text(datetime.fromisoformat(first))
        except (TypeError, ValueError, OverflowError):
            raise tx.damage(f"a version of {quoted(ref.name)} has no time") from None
        return _error(ref, f"the oldest is from {oldest}", "Give that time or a later one.")
    number, created, is_gone = found[0]
    that = quoted(f"{ref.name}@{number}")
    if is_gone:
        return _error(
            ref,
            f"that was {that}, which gc has collected",
            "The graph's log lists the versions that are left. A backup or a pack may have it.",
        )
    if created != limit and _gap_follows(tx, graph, number, limit):
        return _error(
            ref,
            f"a version after {that} is not in this store, and its time is unknown",
            f"That may have been the one. For the last that is known by then, write {that}.",
        )
    return int(number)


def _gap_follows(tx: Transaction, graph: _Graph, number: int, limit: str) -> bool:
    """Whether a version that left no tombstone may have come between `number` and `limit`.

    Release 0.1 collected without one, and a pack may hold only part of a history.
    """
    numbered = f"SELECT 1 FROM {_KNOWN} WHERE graph_id = ? AND number = ? LIMIT 1"
    if number < graph.last_number and not tx.sql(numbered, graph.id, number + 1):
        return True
    later = f"""SELECT parent_uid FROM {_KNOWN} WHERE graph_id = ? AND created > ?
        ORDER BY created, place, number LIMIT 1"""
    with_uid = f"SELECT 1 FROM {_KNOWN} WHERE graph_id = ? AND uid = ? LIMIT 1"
    parent = tx.sql(later, graph.id, limit)
    return bool(parent) and not tx.sql(with_uid, graph.id, parent)


def _error(ref: Ref, cause: str, advice: str) -> GraphNotFoundError:
    return GraphNotFoundError(f"there is no version {quoted(str(ref))}: {cause}\n{advice}")
