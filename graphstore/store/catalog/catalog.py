"""The catalog as this release knows it: every transaction sees today's tables.

Each checks the revision, since another process may upgrade the catalog at any time. An older one
is read through a temporary copy, and upgraded by the first change. A newer one is refused.
"""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from graphstore.errors import CorruptError, GraphStoreError, StoreError
from graphstore.objects.folder import ObjectFolder, Stage
from graphstore.objects.log import Head, Log
from graphstore.objects.records import Recorded, RecordReader
from graphstore.objects.reserve import Reserve
from graphstore.pickles import stable
from graphstore.store.catalog import log, queries
from graphstore.store.catalog.migrate import REVISION, Migration, migrate, store_revision, upgrade
from graphstore.store.catalog.transaction import Database, HotJournalError, Transaction
from graphstore.system.reporting import counted, listed, quoted, warn

FILE_NAME = "catalog.sqlite"


@stable
class Catalog:
    """A store's catalog, and the `objects` that it lists."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.database = Database(path)
        self.objects = ObjectFolder(path.parent)
        self.log = Log(self.objects)
        self.damage = self.database.damage
        self.may_be_stale = False
        self._copy: _TemporaryCopy | None = None

    @property
    def reserve(self) -> Reserve:
        return Reserve(self.path)

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        """One consistent view of the catalog."""
        with ExitStack() as stack:
            try:
                tx = stack.enter_context(self.database.reading())
            except HotJournalError:
                pass
            else:
                if store_revision(tx) == REVISION:
                    yield tx
                    return
        # The local name keeps the copy alive if another thread replaces it.
        copy = self._copy
        if copy is None or not copy.is_current:
            copy = self._copy = _TemporaryCopy(self.database)
        with copy.database.reading() as tx:
            yield tx

    @contextmanager
    def writing(self, stage: Stage | None = None, *, check_log: int = 0) -> Iterator[Transaction]:
        """The store's write lock, and a transaction that commits if the block ends normally.

        What it changes is logged, through `stage` if there is one. See `log.settle` for the rest.
        """
        written = None
        try:
            with self._locked() as tx:
                marked = log.settle(tx, check_log)
                yield tx
                if tx.log_lines != []:
                    with nullcontext(stage) if stage else self.objects.stage() as entered:
                        written = log.write(tx, entered, marked)
        except Exception:
            if written:
                self._withdraw(written)
            raise
        if written:
            self.log.move_mark(marked, written)

    def _withdraw(self, entry: Head) -> None:
        """If the catalog were lost now, a failed commit's entry would pass for a change."""
        with suppress(GraphStoreError, OSError), self.database.writing() as tx:
            if entry.entry not in queries.listed_objects(tx):
                self.objects.remove([entry.entry])

    @contextmanager
    def _locked(self) -> Iterator[Transaction]:
        while True:
            file = _inode(self.path)
            with self.database.writing() as tx:
                if _inode(self.path) != file:
                    continue  # We waited for `recover`, and have locked the file that it put aside.
                if store_revision(tx) == REVISION:
                    yield tx
                    return
            self.migrate()

    def migrate(self) -> Migration:
        """Upgrade an earlier release's catalog, and start its log."""
        self.check_current()
        if (done := migrate(self.database)).backup:
            with self.writing():
                pass
            self.reserve.fill()
            if error := self.out_of_date(self.unknown_versions()):
                warn(str(error))
        return done

    def check_current(self, *, may_share: bool = False) -> None:
        """Raise if the log shows that the catalog is an old copy, or another store's."""
        try:
            with self.reading() as tx:
                log.check_current(tx, may_share=may_share)
        except CorruptError:
            # A temporary copy holds no lock on its original, and may have fallen behind.
            with self.reading() as tx:
                log.check_current(tx, may_share=may_share)

    def check_before_copying(self) -> None:
        """A pack or a backup of an old catalog would lack the later versions."""
        self.check_current(may_share=True)
        if error := self.out_of_date(self.unknown_versions()):
            warn(str(error))

    def unknown_versions(self) -> list[Recorded]:
        """Those in `objects/` that this catalog has never had: format 1's, and other stores'."""
        # Listed before the rows are read, so that a file which gc takes meanwhile is in either.
        present, reader = self.objects.listing(), RecordReader(self.objects)
        with self.reading() as tx:
            head = log.head_of(tx)
            # With no log to compare them with, rows of versions may have been lost unnoticed.
            strays = present - (queries.listed_objects if head.entry else queries.needed_objects)(
                tx
            )
            found = []
            if records := reader.among(strays):
                found = reader.unknown(records, queries.uids(tx), log.replay(tx).collected)
        for entry, header in self.log.scan(strays).items():
            if header["store"] != head.store:
                needed = self.log.objects_of(entry) | {entry: 0}
                found.append(Recorded(header["store"], {"objects": needed}))
        return [each for each in found if each.has_files]

    def out_of_date(self, unknown: list[Recorded]) -> CorruptError | None:
        """What to say if any of these is this store's own."""
        with self.reading() as tx:
            store = log.head_of(tx).store
        if not (names := [each.line["name"] for each in unknown if each.store == store]):
            return None
        fault = f"it lacks {counted(len(names), 'version')} of {listed(sorted(set(names)), 3)}"
        return self.damage(fault, "is out of date")

    def __reduce__(self) -> tuple[Any, ...]:
        return Catalog, (self.path,)


class _TemporaryCopy:
    """Of a catalog that must not be changed, and is an older release's or has a hot journal.

    The copy is rolled back and upgraded. Its folder goes when this object does.
    """

    def __init__(self, original: Database) -> None:
        self._original = original
        try:
            folder = Path(tempfile.mkdtemp(prefix="graphstore-"))
            weakref.finalize(self, _remove, folder, os.getpid())
            self.database = Database(folder / original.path.name, original.path)
            self.database.upgraded_from = original
            while not self._copy():
                pass
        except OSError as error:
            raise StoreError(
                f"{quoted(str(original.path))} must be read through a temporary copy, and none "
                f"can be made: {error.strerror}\nSet TMPDIR to a folder that you may write to."
            ) from None
        with self.database.writing(foreign_keys=False) as tx:
            if store_revision(tx) != REVISION:
                upgrade(tx)

    @property
    def is_current(self) -> bool:
        return self._state == _state_of(self._original) and self.database.path.exists()

    def _copy(self) -> bool:
        """False if the original changed meanwhile and the copy may be torn."""
        original, copy = self._original, self.database
        self._state = _state_of(original)
        for path in (copy.path, copy.journal):
            path.unlink(missing_ok=True)
        try:
            with original.reading() as tx:
                tx.copy_to(copy.path)
            return True
        except HotJournalError:
            pass
        # Closing a file drops this process's locks on it, but beside a hot journal it has none.
        try:
            shutil.copyfile(original.journal, copy.journal)
            shutil.copyfile(original.path, copy.path)
        except FileNotFoundError:
            if original.journal.exists():
                raise
            return False
        return self.is_current


def _inode(path: Path) -> int | None:
    state = _file_state(path)
    return state[0] if state else None


def _state_of(database: Database) -> list[tuple[int, ...] | None]:
    return [_file_state(database.path), _file_state(database.journal)]


def _file_state(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _remove(folder: Path, owner: int) -> None:
    # A forked child shares its parent's copy.
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)
