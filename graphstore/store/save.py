"""The save protocol. Its one rule: `objects/` changes only under the catalog's write lock.

Objects are written and synced in `tmp/` with no lock held. Under the lock they are renamed into
place, their folders are synced and the rows go in. The commit is the only point of no return.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import datetime
from functools import cache
from itertools import starmap
from pathlib import Path
from typing import Any, NamedTuple

from graphstore.errors import InputError
from graphstore.graph import Graph
from graphstore.graph.arguments import is_unicode, whole_number
from graphstore.graph.internals import parts_of
from graphstore.graph.metadata import metadata_text
from graphstore.objects.folder import Stage
from graphstore.objects.stacker import Stacker
from graphstore.store.catalog import Catalog, Transaction, queries, relations
from graphstore.store.catalog.changes import (
    Commit,
    Prepared,
    Request,
    Rewrite,
    repoint,
    still_apply,
)
from graphstore.store.catalog.open import existing_catalog
from graphstore.store.catalog.queries import VersionRow
from graphstore.store.refs import Ref, check_name, check_tag
from graphstore.store.times import check_moment
from graphstore.store.unchanged import Comparison
from graphstore.store.version import Version
from graphstore.system.memory import no_collections
from graphstore.system.paths import absolute_path
from graphstore.system.reporting import note, progress, quoted, warn

# So that a save costs the same however often the graph has been saved before.
MOST_HEALED = 64
LOG_ENTRIES_HEALED = 8


class Outcome(NamedTuple):
    """A new version, or the newest one that `if_changed` found equal."""

    version: Version
    is_new: bool


def save(
    catalog: Catalog, requests: Sequence[Request], graph_for: Callable[[Request], Graph]
) -> list[Version]:
    """Save graphs in one transaction, and return the versions that this added.

    Each graph is asked for in its turn, so that many need not be in memory at once. A request
    whose origin the store has already adds no version, but it heals that one.
    """
    commit = _commit(catalog, requests, graph_for) if requests else None
    return [change.version for change in commit.added] if commit else []


def save_each(
    catalog: Catalog, requests: Sequence[Request], graph_for: Callable[[Request], Graph]
) -> list[Outcome]:
    """Like `save`, for requests of different names and no origin: what became of each."""
    if not requests:
        return []
    commit = _commit(catalog, requests, graph_for)
    found = commit.kept | {version.name: version for version, _, _ in commit.added}
    return [Outcome(found[each.name], each.name not in commit.kept) for each in requests]


def _commit(
    catalog: Catalog, requests: Sequence[Request], graph_for: Callable[[Request], Graph]
) -> Commit:
    reuse = True
    while True:
        comparison = Comparison(catalog, requests, graph_for)
        unchanged = comparison.unchanged
        # An unchanged graph is written only to heal, and then not from the files in doubt.
        uses = _copies(catalog, set(unchanged.values()), comparison.uids)
        damaged = _find_damaged(catalog, uses, renewed=())
        reuse = reuse and not damaged
        healers = {row.identity for row in damaged}
        wanted = [r for r in requests if r.name not in unchanged or unchanged[r.name] in healers]
        with catalog.objects.stage() as stage:
            writer = Stacker(stage, len(wanted), reuse=reuse)
            prepared = _write_graphs(writer, wanted, graph_for)
            changed = [each for each in prepared if each.request.name not in unchanged]
            identities = {each.files.identity for each in changed}
            uids = {each.request.origin.uid for each in changed if each.request.origin}
            more = _copies(catalog, identities, uids)
            damaged += _find_damaged(catalog, more, _renewed(changed))
            repairs = _repairs(catalog, stage, damaged, prepared)
            # Saving a graph again is how one heals, so that looks at the end of the log too.
            check_log = LOG_ENTRIES_HEALED if uses or more else 0
            with catalog.writing(stage, check_log=check_log) as tx:
                if not comparison.still_holds(tx) or not still_apply(tx, repairs):
                    continue
                if not all(starmap(catalog.objects.has, writer.reused.items())):
                    # A file that we meant to share has been collected, but it is still mapped.
                    reuse = False
                    continue
                commit = Commit(tx, changed, [r for r in requests if r.name in unchanged])
                enter(tx, stage, commit, repairs)
        catalog.reserve.fill()
        report(commit, repairs)
        return commit


def enter(tx: Transaction, stage: Stage, commit: Commit, repairs: Sequence[Rewrite]) -> None:
    """Move the files of the new and the healed versions into place, and write their rows."""
    files = [*(each.prepared.files for each in commit.added), *(each.files for each in repairs)]
    if files:
        stage.move({digest for each in files for digest in each.objects})
    commit.insert()
    for row, healed, _ in repairs:
        repoint(tx, row, healed)


def _write_graphs(
    writer: Stacker, requests: Sequence[Request], graph_for: Callable[[Request], Graph]
) -> list[Prepared]:
    facts = []
    with progress("saving", len(requests) if len(requests) > 1 else None) as advance:
        for wanted in requests:
            writer.add(graph := graph_for(wanted))
            facts.append((graph._KIND, graph.num_nodes, graph.num_edges, relations.rows_of(graph)))
            advance(1)
        files = writer.finish()
    return [
        Prepared(wanted, kind, n, m, own, classes)
        for wanted, (kind, n, m, classes), own in zip(requests, facts, files, strict=True)
    ]


def _copies(
    catalog: Catalog, identities: Collection[str], uids: Collection[str]
) -> dict[str, list[str]]:
    if not identities:
        return {}
    with catalog.reading() as tx:
        return queries.copies_of(tx, identities, uids, MOST_HEALED)


def _renewed(prepared: Sequence[Prepared]) -> set[str]:
    # A graph with an origin may add no version, and then its files are not placed.
    certain = (each.files for each in prepared if not each.request.origin)
    return {digest for files in certain for digest in files.objects}


def _find_damaged(
    catalog: Catalog, uses: dict[str, list[str]], renewed: Collection[str]
) -> list[VersionRow]:
    """The versions of these same graphs that need a damaged file which is not renewed.

    Most damage heals by itself, since a good file is renamed over the bad one of the same name.
    But a record, a delta, or a bundle that held other graphs too, is not written again by a later
    save. A version that has lost one is pointed at the files of the new graph instead.
    """
    is_good = cache(lambda digest: digest in renewed or catalog.objects.is_sound(digest))
    if not (uids := [uid for uid, digests in uses.items() if not all(map(is_good, digests))]):
        return []
    with catalog.reading() as tx:
        return list(queries.with_uids(tx, uids).values())


def _repairs(
    catalog: Catalog, stage: Stage, damaged: list[VersionRow], prepared: Sequence[Prepared]
) -> list[Rewrite]:
    if not damaged:
        return []
    from graphstore.store.rewrite import Rewriter  # A usual save need not pay for it.

    rewriter, good = Rewriter(catalog, stage), {p.files.identity: p.files for p in prepared}
    rows = {row.id: row for row in damaged if row.identity in good}.values()
    return [rewriter.heal(row, good[row.identity]) for row in rows]


def report(commit: Commit, repairs: Sequence[Rewrite]) -> None:
    """After the transaction, since a handler of notes or warnings is the caller's code."""
    for each in repairs:
        note(f"healed {quoted(each.row.version.ref)}, which had a damaged file")
    for version, newer in commit.overtaken.values():
        warn(
            f"{quoted(version.ref)} is now what {quoted(version.name)} means, though it was saved "
            f"before {quoted(newer.ref)}\nTo undo that, delete {quoted(version.ref)} and any other "
            f"version after {quoted(newer.ref)}, or save that one again."
        )
    for version, tag in commit.taken_tags:
        warn(
            f"{quoted(version.ref)} came with the tag {quoted(tag)}, which is on another version "
            "here and stays there"
        )


def request(
    name: str,
    message: str = "",
    metadata: Mapping[str, Any] | None = None,
    expect: int | None = None,
    tags: str | Iterable[str] = (),
    *,
    created: datetime | None = None,
    if_changed: bool = False,
) -> Request:
    """A caller's arguments, checked before anything is written or locked."""
    check_name(name)
    if not isinstance(message, str) or not is_unicode(message):
        raise InputError(f"the message is {quoted(message)}\nPass text that is valid Unicode.")
    expect = None if expect is None else whole_number(expect, "expect")
    listed = [tags] if isinstance(tags, str) or not isinstance(tags, Iterable) else tags
    return Request(
        *(name, message, metadata_text(metadata), expect, tuple(map(check_tag, listed))),
        created=None if created is None else check_moment(created, "created"),
        if_changed=bool(if_changed),
    )


@no_collections()
def save_named(
    catalog: Catalog,
    graphs: Mapping[str, Graph],
    message: str,
    metadata: Mapping[str, Any] | None,
    expect: Mapping[str, int] | None,
    *,
    created: datetime | None,
    if_changed: bool,
) -> list[Version]:
    expect = {} if expect is None else expect
    for argument, given, holds in (("graphs", graphs, "graphs"), ("expect", expect, "numbers")):
        if not isinstance(given, Mapping):
            raise InputError(f"{argument} is {quoted(given)}\nPass a dict of names to {holds}.")
    if unknown := [name for name in expect if name not in graphs]:
        raise InputError(
            f"expect names {quoted(unknown[0])}, which is not among the graphs to save\n"
            "Leave it out, or save that graph too."
        )
    checked = dict(graphs)  # A mapping may make its values anew at each call.
    requests = [
        request(name, message, metadata, expect.get(name), created=created, if_changed=if_changed)
        for name in checked
    ]
    for graph in checked.values():
        parts_of(graph)
    return [each.version for each in save_each(catalog, requests, lambda r: checked[r.name])]


def check_destination(folder: Path, name: str) -> None:
    """Refuse a bad name, or a folder that is no store, before long work rather than after."""
    check_name(name)
    existing_catalog(absolute_path(folder))


def check_conflicts(catalog: Catalog | None, wanted: Request) -> None:
    """Refuse before long work what the save would refuse after it. None is a store to come."""
    if catalog is None:
        wanted.check_newest(None)
    elif wanted.expect is not None or wanted.tags or wanted.created:
        with catalog.reading() as tx:
            row = queries.find(tx, Ref(wanted.name))
            wanted.check_newest(newest := row.version if row else None)
            wanted.check_tags(tx, allowed=newest if wanted.if_changed else None)
