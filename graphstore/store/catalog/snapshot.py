"""A catalog at one moment, and making a backup's catalog equal to it."""

from collections.abc import Collection, Mapping
from pathlib import Path

from sqlalchemy import update

from graphstore.errors import CorruptError, StoreError
from graphstore.objects.manifest import Files
from graphstore.store.catalog import changes, log, queries
from graphstore.store.catalog.catalog import Catalog
from graphstore.store.catalog.parting import drop_delta
from graphstore.store.catalog.queries import VersionRow
from graphstore.store.catalog.schema import check_catalog, objects, tables, versions
from graphstore.store.catalog.transaction import Transaction, file_uri
from graphstore.system.reporting import listed, quoted

_VERSIONS = "SELECT uid, name, number FROM graphs JOIN versions ON graph_id = graphs.id"
_LIVE = f"{_VERSIONS} WHERE deleted IS NULL"
_TAGS = """SELECT uid, graphs.name, tags.name FROM graphs
    JOIN versions ON versions.graph_id = graphs.id JOIN tags ON version_id = versions.id"""
_USED_OBJECTS = "SELECT hash, size FROM objects WHERE hash IN (SELECT hash FROM version_objects)"


class Snapshot:
    """A checked copy of a catalog in `file`, and what a backup needs to know of it."""

    def __init__(self, source: Catalog, file: Path) -> None:
        file.unlink(missing_ok=True)
        with source.reading() as tx:
            self._database = tx.copy_to(file)
            check_catalog(tx)
            log.compare(tx)
        with self._database.reading() as tx:
            self._store_uuid = log.head_of(tx).store
            self._repaired = log.facts_of(tx).get("repaired", 0)
            self._tags = {(name, tag) for _, name, tag in tx.rows(_TAGS)}
            self._uids = {(name, number): uid for uid, name, number in tx.rows(_VERSIONS)}
            self._last_numbers = queries.last_numbers(tx)
            self._count(tx)

    def _count(self, tx: Transaction) -> None:
        self.num_live: int = tx.sql("SELECT count(*) FROM versions WHERE deleted IS NULL")
        self.objects: dict[str, int] = dict(tx.rows(_USED_OBJECTS))

    def users_of(self, digest: str) -> list[VersionRow]:
        ids = "SELECT version_id FROM version_objects WHERE hash = ?"
        with self._database.reading() as tx:
            return queries.with_ids(tx, tx.column(ids, digest))

    def with_deltas(self) -> list[VersionRow]:
        with self._database.reading() as tx:
            return queries.with_deltas(tx)

    def change(
        self,
        others: Mapping[str, tuple[VersionRow, Files]],
        without_delta: Collection[VersionRow],
        left_out: Collection[VersionRow],
    ) -> None:
        """By uid, the `others` are the target's rows of versions, and the files that they keep."""
        with self._database.writing() as tx:
            for uid, row in queries.with_uids(tx, others).items():
                kept, files = others[uid]
                changes.repoint(tx, row, files)
                recorded = kept.recorded_name or kept.version.name
                if files.record and recorded != row.version.name:
                    mine = update(versions).where(versions.c.id == row.id)
                    tx.execute(mine.values(recorded_name=recorded))
            for row in without_delta:
                drop_delta(tx, row)
            changes.remove_versions(tx, list(left_out))
            self._count(tx)

    def check_target(self, target: Transaction) -> None:
        """Refuse to drop a version, unless the source once had it and has since collected it."""
        check_same_store(target, self._store_uuid)
        if self._repaired != log.facts_of(target).get("repaired", 0):
            self._check_nothing_lost(target)
        saved_to = target.sql("PRAGMA user_version") != _count_saves(target)
        kept = set(self._uids.values())
        for uid, name, number in target.rows(f"{_LIVE} ORDER BY versions.id DESC"):
            was_used = number <= self._last_numbers.get(name, 0)
            collected = was_used and (name, number) not in self._uids and not saved_to
            if uid not in kept and not collected:
                raise StoreError(
                    f"the backup {quoted(str(target.store))} has versions of its own, such as "
                    f"{quoted(f'{name}@{number}')}, which would be lost\n"
                    "Back up to a new folder, or pack them there and unpack them into this store."
                )

    def _check_nothing_lost(self, target: Transaction) -> None:
        """What a source lacks since a recovery had to guess may be lost, and not collected."""
        # The source may have renamed a graph since.
        kept = {uid: name for (name, _), uid in self._uids.items()}
        live = target.rows(_LIVE)
        refs = [f"{name}@{number}" for uid, name, number in live if uid not in kept]
        refs += [
            f"{name}@{tag}"
            for uid, name, tag in target.rows(_TAGS)
            if (kept.get(uid, name), tag) not in self._tags
        ]
        if refs:
            raise StoreError(
                f"the backup {quoted(str(target.store))} has {listed(refs, 5)}, which this store "
                "lacks since it was recovered\n"
                "Pack the backup and unpack it into this store, or back up to a new folder."
            )

    def replace_rows(self, target: Transaction) -> None:
        """The target keeps its own log, which starts afresh if anything has changed."""
        try:
            before = log.history_of(target)
        except CorruptError:
            before = None
        target.sql("ATTACH ? AS snapshot", file_uri(self._database.path, "ro"))
        copied = [table for table in tables.sorted_tables if table.name not in ("log", "store")]
        # The rows of objects that are no longer needed stay until the files have gone.
        for table in (table for table in reversed(copied) if table is not objects):
            target.sql(f"DELETE FROM main.{table.name}")
        for table in copied:
            name, columns = table.name, ", ".join(table.c.keys())
            rows = f"SELECT {columns} FROM snapshot.{name}"
            target.sql(f"INSERT OR REPLACE INTO main.{name} ({columns}) {rows}")
        log.set_store(
            target, self._store_uuid, {"saves": _count_saves(target), "repaired": self._repaired}
        )
        after = log.history_of(target)
        if (
            not before
            or (after, after.facts) != (before, before.facts)
            or log.replay(target).faults
        ):
            target.log_lines = None


def check_same_store(target: Transaction, store_uuid: str) -> None:
    """A store that has never held a graph is nobody's, as after a first backup that was killed."""
    if target.sql("SELECT 1 FROM graphs LIMIT 1") and log.head_of(target).store != store_uuid:
        raise StoreError(
            f"{quoted(str(target.store))} is another store, not a backup of this one\n"
            "Choose a new folder. To add graphs to another store, use pack and unpack."
        )


def _count_saves(tx: Transaction) -> int:
    """A number that only a save changes. A backup leaves it in the header's `user_version`."""
    return (tx.sql("SELECT sum(last_number) FROM graphs") or 0) % 2**31
