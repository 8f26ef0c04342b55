"""The `Store` class. It names the operations; the work is in its neighbours.

All but `load` are imported on use: those that write bring in SQLAlchemy.
"""

import builtins
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from graphstore.errors import InputError, StoreError
from graphstore.graph import Graph
from graphstore.graph.arguments import whole_number
from graphstore.graph.internals import parts_of
from graphstore.graph.metadata import metadata_text
from graphstore.pickles import stable
from graphstore.store.catalog import Catalog, queries
from graphstore.store.catalog.migrate import Migration
from graphstore.store.catalog.open import note_if_stale, open_catalog
from graphstore.store.load import load, load_many, load_relations
from graphstore.store.refs import RefLike, bare_name, check_pattern, listed_refs, parse_ref
from graphstore.store.times import When, between
from graphstore.store.version import Compacted, Usage, Version
from graphstore.system.imports import importing
from graphstore.system.paths import absolute_path
from graphstore.system.reporting import quoted

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from graphstore.dataflow import RefRelations
    from graphstore.query.diffs import Diff
    from graphstore.store.backup import Backup
    from graphstore.store.gc import Collected
    from graphstore.store.verify import Problem

Result = TypeVar("Result")


@stable
class Store:
    """A folder of versioned graphs, which any number of threads and processes may use at once.

    A missing or empty folder becomes a store, unless `read_only`. A ref is `"name"` for the newest
    version, `"name@3"`, `"name@tag"`, `"name@{2026-03-01}"` for the version of that time,
    `"name@{1}"` for the one before the newest, or a `Version`.

    >>> import tempfile
    >>> import graphstore as gs
    >>> with tempfile.TemporaryDirectory() as folder, gs.Store(folder) as store:
    ...     store.save("deps", gs.Graph.from_names(["app"], ["lib"])).ref
    ...     store.load("deps")
    'deps@1'
    <Graph: 2 nodes, 1 edge, named>
    """

    def __init__(self, path: str | os.PathLike[str], read_only: bool = False) -> None:
        self._read_only = bool(read_only)
        self._catalog = open_catalog(absolute_path(path), create=not read_only)
        note_if_stale(self._catalog)

    @property
    def path(self) -> Path:
        """The store's folder, as an absolute path."""
        return self._catalog.objects.store

    @property
    def read_only(self) -> bool:
        """Whether changes are refused."""
        return self._read_only

    def save(
        self,
        name: str,
        graph: Graph,
        message: str = "",
        metadata: Mapping[str, Any] | None = None,
        expect: int | None = None,
        *,
        created: datetime | None = None,
        if_changed: bool = False,
    ) -> Version:
        """Save `graph` as the next version of `name`. It is on disk when this returns.

        With `expect=N`, raise `ConflictError` unless the newest version is N (0: there is none).
        `created` back-dates the version, though not to before the newest. With `if_changed`, a
        graph that equals the newest version is not saved, and that version is returned.
        """
        with importing():
            from graphstore.store.save import request, save_each
        catalog = self._writable()
        wanted = request(name, message, metadata, expect, created=created, if_changed=if_changed)
        parts_of(graph)
        return save_each(catalog, [wanted], lambda _: graph)[0].version

    def save_many(
        self,
        graphs: Mapping[str, Graph],
        message: str = "",
        metadata: Mapping[str, Any] | None = None,
        expect: Mapping[str, int] | None = None,
        *,
        created: datetime | None = None,
        if_changed: bool = False,
    ) -> builtins.list[Version]:
        """Save all of these graphs or none. Small ones share files, which is much faster.

        Each gets the message and the metadata. `expect` may give a number for some of the names.
        `created` and `if_changed` apply to each, as in `save`.
        """
        with importing():
            from graphstore.store.save import save_named
        return save_named(
            self._writable(),
            graphs,
            message,
            metadata,
            expect,
            created=created,
            if_changed=if_changed,
        )

    def load(self, ref: RefLike, *, verify: bool = False) -> Graph:
        """Map a version, in the same time whatever its size. `verify` hashes its files first.

        The graph outlives the store, and pickles as a reference that costs a worker no copy. A
        version that `compact` has made a delta is rebuilt in memory instead, and pickles whole.
        """
        return load(self._catalog, parse_ref(ref), verify=verify)[1]

    def load_many(
        self, refs: RefLike | Iterable[RefLike], *, verify: bool = False
    ) -> builtins.list[Graph]:
        """What `load` gives for each ref, in their order, and much sooner for small graphs.

        The refs may repeat. They are all resolved at one moment, whatever is saved meanwhile.
        """
        return load_many(self._catalog, list(map(parse_ref, listed_refs(refs))), verify=verify)

    def map(
        self,
        function: Callable[[Graph], Result],
        refs: RefLike | Iterable[RefLike] | None = None,
        *,
        executor: "Executor | None" = None,
    ) -> dict[Any, Result]:
        """Call `function` on each graph, and return the results by ref, as the refs were given.

        No `refs` means the newest version of every graph, by name. A `concurrent.futures` executor
        is sent references in batches, so its workers must see the store at the same path. The
        first failure raises `MapError`, which names the graph, and cancels the rest.
        """
        with importing():
            from graphstore.store.map import map_graphs
        return map_graphs(self._catalog, function, refs, executor)

    def ref_relations(self, ref: RefLike) -> "RefRelations":
        """The ref-relation classes of a stored `Dataflow`, answered from the catalog's indexes.

        The answers are those of `RefRelations(store.load(ref))`, without the work of finding every
        class. They stay those of this version, whatever is saved later.
        """
        return load_relations(self._catalog, parse_ref(ref), may_write=not self._read_only)

    def resolve(self, ref: RefLike) -> Version:
        """The version that `ref` means now."""
        parsed = parse_ref(ref)
        with self._catalog.reading() as tx:
            return queries.resolve(tx, parsed).version

    def list(
        self,
        pattern: str | None = None,
        where: Mapping[str, Any] | None = None,
        *,
        deleted: bool = False,
    ) -> builtins.list[Version]:
        """The newest version of each graph, by name.

        `pattern` is a shell pattern for the name; `where` gives values that the metadata must have.
        `deleted` adds the graphs that have only deleted versions left.
        """
        check_pattern(pattern)
        wanted = json.loads(metadata_text(where))
        with self._catalog.reading() as tx:
            rows = queries.newest(tx, pattern, deleted=deleted)
        listed = (row.version for row in rows)
        return [each for each in listed if not wanted or _has_values(each.metadata, wanted)]

    def log(
        self,
        name: str,
        *,
        deleted: bool = False,
        since: When | None = None,
        until: When | None = None,
        limit: int | None = None,
    ) -> builtins.list[Version]:
        """The versions of a graph, newest first. `deleted` adds those that await collection.

        `since` and `until` are inclusive: aware datetimes, dates, or either as ISO text. A date
        covers its whole day in UTC. `limit` keeps only so many of the newest.
        """
        name, period = bare_name(name), between(since, until)
        limit = None if limit is None else min(whole_number(limit, "limit"), sys.maxsize)
        with self._catalog.reading() as tx:
            rows = queries.history(tx, name, deleted=deleted, period=period, limit=limit)
        return [row.version for row in rows]

    def changes(
        self,
        name: str,
        *,
        nodes: str | None = None,
        edges: str | None = None,
        since: When | None = None,
        until: When | None = None,
    ) -> "Iterator[tuple[Version, Diff]]":
        """Each version that differs from the one before, with that `Diff`, oldest first.

        `nodes` and `edges` are expressions that filter both sides, as in `where`; `edges` alone
        keeps only the nodes that they touch. `since` and `until` are as in `log`.
        """
        with importing():
            from graphstore.query.many import Choice
            from graphstore.store.timeline import changes
        return changes(self._catalog, bare_name(name), Choice(nodes, edges), between(since, until))

    def find(
        self,
        expression: str,
        pattern: str | None = None,
        *,
        all_versions: bool = False,
        executor: "Executor | None" = None,
    ) -> dict[str, builtins.list[str]]:
        """The names of the nodes that match, by `name@N`, for each graph that has any.

        It searches the newest version of each graph that fits `pattern`, or `all_versions`.
        `executor` is as in `map`.
        """
        with importing():
            from graphstore.store.find import find
        return find(
            self._catalog, expression, pattern, all_versions=all_versions, executor=executor
        )

    def usage(self, ref: RefLike) -> Usage:
        """The bytes that a version has to itself, and those that it shares with others."""
        parsed = parse_ref(ref)
        with self._catalog.reading() as tx:
            return queries.usage(tx, queries.resolve(tx, parsed))

    def tag(self, ref: RefLike, tag: str, *, move: bool = False) -> Version:
        """Let `name@tag` mean this version, which `prune` and `gc` then leave alone.

        If another version of the graph has the tag, that is a `ConflictError` unless `move`.
        """
        with importing():
            from graphstore.store.tag import add_tag
        return add_tag(self._writable(), parse_ref(ref), tag, move=move)

    def untag(self, ref: str) -> Version:
        """Remove the tag of `name@tag`, and return the version that had it."""
        with importing():
            from graphstore.store.tag import remove_tag
        return self._freeing(partial(remove_tag, ref=parse_ref(ref)))

    def rename(self, old: str, new: str) -> builtins.list[Version]:
        """Give a graph a name that has never been used here, and return its versions, oldest first.

        They keep their numbers, uids and tags. A later save as `old` goes on from its last number.
        """
        with importing():
            from graphstore.store.rename import rename
        return rename(self._writable(), old, new)

    def delete(self, ref: RefLike, *, all_versions: bool = False) -> builtins.list[Version]:
        """Hide a version until `undelete` or `gc`. A bare name needs `all_versions`."""
        with importing():
            from graphstore.store.prune import delete
        return self._freeing(partial(delete, ref=parse_ref(ref), all_versions=all_versions))

    def undelete(self, ref: RefLike, *, all_versions: bool = False) -> builtins.list[Version]:
        """Bring back deleted versions that `gc` has not collected, and return them."""
        with importing():
            from graphstore.store.prune import undelete
        return undelete(self._writable(), parse_ref(ref), all_versions=all_versions)

    def prune(
        self,
        pattern: str | None = None,
        *,
        keep: int | None = None,
        older_than: timedelta | None = None,
        dry_run: bool = False,
    ) -> builtins.list[Version]:
        """Delete the versions of each graph that are beyond its `keep` newest and `older_than` old.

        Either limit will do alone. The newest version and tagged ones always stay.
        """
        with importing():
            from graphstore.store.prune import prune
        rule = partial(prune, pattern=pattern, keep=keep, older_than=older_than, dry_run=dry_run)
        return rule(self._catalog) if dry_run else self._freeing(rule)

    def compact(
        self,
        pattern: str | None = None,
        *,
        keep: int = 1,
        include_tagged: bool = False,
        dry_run: bool = False,
    ) -> Compacted:
        """Keep older versions as deltas, which are far smaller, and free their mapped files.

        Afterwards each graph's `keep` newest versions are mapped, as are the tagged ones unless
        `include_tagged`. The rest load exactly as before, but into memory. If versions are
        damaged, the others are compacted, and then `CorruptError` names them.
        """
        with importing():
            from graphstore.store.compact import compact
        catalog = self._catalog if dry_run else self._writable()
        return compact(catalog, pattern, keep, include_tagged=include_tagged, dry_run=dry_run)

    def verify(self) -> "builtins.list[Problem]":
        """Read everything that any version needs, and return what is damaged: normally nothing.

        Saving the same graph again, or unpacking a good copy, heals a version's files.
        """
        with importing():
            from graphstore.store.verify import verify
        return verify(self._catalog)

    def gc(self, grace: timedelta = timedelta(days=7), dry_run: bool = False) -> "Collected":
        """Remove for good the untagged versions deleted `grace` ago, and every unneeded file.

        That includes what killed saves left. Graphs that are loaded stay usable.
        """
        with importing():
            from graphstore.store.gc import collect
        return collect(self._catalog if dry_run else self._writable(), grace, dry_run=dry_run)

    def backup(self, folder: str | os.PathLike[str]) -> "Backup":
        """Make `folder` a store that equals this one at one moment, copying only what it lacks.

        The folder is new, empty or an earlier backup. Others may use both stores meanwhile.
        If versions here are damaged, the rest are backed up, and then `CorruptError` names them.
        """
        with importing():
            from graphstore.store.backup import backup
        return backup(self._catalog, absolute_path(folder))

    def pack(
        self, file: str | os.PathLike[str], refs: RefLike | Iterable[RefLike] | None = None
    ) -> builtins.list[Version]:
        """Write versions to one compressed file for `unpack`, and return them.

        A bare name means the graph's whole history, and no `refs` every graph.
        """
        with importing():
            from graphstore.store.pack import pack
        return pack(self._catalog, absolute_path(file), refs)

    def unpack(self, file: str | os.PathLike[str]) -> builtins.list[Version]:
        """Add a pack's versions after those that are here, all or none, and return the new ones.

        A version that is here already is skipped, or healed if it is damaged.
        """
        with importing():
            from graphstore.store.pack import unpack
        return unpack(self._writable(), absolute_path(file))

    def push(
        self,
        remote: str | os.PathLike[str],
        refs: RefLike | Iterable[RefLike] | None = None,
        *,
        filesystem: Any = None,
    ) -> builtins.list[Version]:
        """Send a remote the versions and tags that it lacks, and return the versions that were new.

        `remote` is a folder, a URL such as `s3://bucket/path`, or a path in a `filesystem` of
        `pyarrow.fs`. A bare name means the graph's whole history, and no `refs` every graph.
        If another store has added to the same graph, that is a `ConflictError`.
        """
        with importing():
            from graphstore.store.remote.push import push
        return push(self._catalog, remote, refs, filesystem)

    def pull(
        self,
        remote: str | os.PathLike[str],
        refs: RefLike | Iterable[RefLike] | None = None,
        *,
        filesystem: Any = None,
    ) -> builtins.list[Version]:
        """Add a remote's versions and tags, all or none, and return the versions that were new.

        The arguments are those of `push`. A version older than its graph's newest here comes only
        if a ref names it, by the pusher's number, a tag or a time, and does not become the newest.
        """
        with importing():
            from graphstore.store.remote.pull import pull
        return pull(self._writable(), remote, refs, filesystem)

    def migrate(self) -> Migration:
        """Upgrade an earlier release's catalog now, as the first change would, keeping a copy."""
        return self._writable().migrate()

    def close(self) -> None:
        """End a use of the store. Nothing stays open between calls, so nothing is lost without."""

    def _writable(self) -> Catalog:
        if self._read_only:
            raise StoreError(
                f"the store {quoted(str(self.path))} was opened read-only\n"
                "Open it without read_only=True to change it."
            )
        self._catalog.database.check_exists()
        return self._catalog

    def _freeing(self, change: Callable[[Catalog], Result]) -> Result:
        """Make a change that must work on a full disk."""
        return self._catalog.reserve.spent_if_needed(partial(change, self._writable()))

    def __contains__(self, ref: RefLike) -> bool:
        try:
            parsed = parse_ref(ref)
        except InputError:
            return False
        with self._catalog.reading() as tx:
            return queries.find(tx, parsed) is not None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Store({str(self.path)!r}{', read_only=True' * self._read_only})"


def _has_values(metadata: dict[str, Any], wanted: dict[str, Any]) -> bool:
    # To Python, but not to JSON, True is 1.
    return wanted.items() <= metadata.items() and all(
        isinstance(value, bool) == isinstance(metadata[key], bool) for key, value in wanted.items()
    )
