"""Transactions on a catalog's SQLite file, whatever its revision.

Each has a connection of its own, because one that is open across a `fork` breaks both processes.
For the same reason they are short, and no caller's code runs inside one.

A read is SQL text, which `sqlite3` runs: importing SQLAlchemy takes longer than all the rest of a
small query. tests/store/catalog/test_statements.py holds that text to the schema.
"""

import os
import shlex
import sqlite3
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from graphstore.errors import CorruptError, GraphStoreError, StoreError
from graphstore.objects.folder import OBJECTS, DamagedFileError
from graphstore.objects.history import Line
from graphstore.system.locks import folder_lock, fork_gate, pause
from graphstore.system.owners import closed_to_us, share
from graphstore.system.refusals import NoRoomError, limit_error
from graphstore.system.reporting import counted, note, quoted

if TYPE_CHECKING:
    from sqlalchemy import Connection, Executable, Table

# It stands for the list of values in a statement for `rows_among`.
AMONG = "(?, ...)"
# Well under SQLite's limit on the parameters of one statement.
VALUES_PER_QUERY = 500

LONGEST_WAIT_SECONDS = 300.0
_QUIET_SECONDS = 3.0
# A process that is suspended while first in line must not stop the others for long.
_QUEUE_SECONDS = 1.0

# EXTRA also syncs the folder once the journal is gone, which is the moment of commit. A cache
# that spills would lock readers out for the rest of the transaction. The journal is a rollback
# one because a WAL catalog cannot be opened in a read-only folder.
# On macOS, only a full sync empties the drive's own cache.
_WRITER_SETTINGS = ("journal_mode=DELETE", "synchronous=EXTRA", "fullfsync=ON", "cache_spill=OFF")
# BEGIN takes no lock. The first read does, and nothing after it has to wait.
_FIRST_READ = "PRAGMA schema_version"
# A quota is an I/O error to SQLite, and a disk with no inode for the journal a failure to open.
_MAYBE_NO_ROOM = {sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR}
_REFUSALS = _MAYBE_NO_ROOM | {
    sqlite3.SQLITE_NOLFS,
    sqlite3.SQLITE_NOMEM,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_PROTOCOL,
    sqlite3.SQLITE_READONLY,
}
# A file is sparse if one page in so many is free, beyond a few.
_SPARSE, _SPARE_PAGES = 16, 4
# For window functions.
_OLDEST_SQLITE = (3, 25)
# In bytes, for the journal too.
_LONGEST_PATH = 512


class HotJournalError(StoreError):
    """A killed writer left half a transaction, which this process may not roll back."""


class LostCatalogError(StoreError):
    """The folder holds a store's objects, and no catalog."""


def check_sqlite() -> None:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        found, needed = sqlite3.sqlite_version_info, _OLDEST_SQLITE
        raise StoreError(
            f"a store needs SQLite {'.'.join(map(str, needed))} or later, and this Python has "
            f"{'.'.join(map(str, found))}\nUpgrade SQLite, or use a Python that brings its own."
        )


def recover_command(store: Path) -> str:
    return shlex.join(["graphstore", "recover", "--store", str(store)])


def file_uri(path: Path, mode: str) -> str:
    return f"file://{quote(os.fsencode(path))}?mode={mode}"


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    # The driver neither begins transactions nor waits: its waiting cannot be interrupted.
    return sqlite3.connect(file_uri(path, mode), uri=True, isolation_level=None, timeout=0)


def in_batches(values: Collection[Any], size: int = VALUES_PER_QUERY) -> Iterator[list[Any]]:
    """The values in sorted lists that are short enough for `IN`."""
    ordered = sorted(values)
    for start in range(0, len(ordered), size):
        yield ordered[start : start + size]


class Transaction:
    """A lock on the catalog, and the connection through which it is read or changed."""

    def __init__(self, database: "Database", mode: str) -> None:
        self.database = database
        self.damage = database.damage
        self._driver = _connect(database.path, mode)
        self._connection: Connection | None = None
        # What a writer has changed, for the log. None stands for everything.
        self.log_lines: list[Line] | None = []

    def log(self, lines: Iterable[Line]) -> None:
        if self.log_lines is not None:
            self.log_lines += lines

    @property
    def store(self) -> Path:
        return self.database.original.parent

    def sql(self, statement: str, *values: object) -> Any:
        """The first value of the result, or None."""
        rows = self.rows(statement, *values)
        return rows[0][0] if rows else None

    def rows(self, statement: str, *values: object) -> list[Any]:
        return self._driver.execute(statement, values).fetchall()

    def column(self, statement: str, *values: object) -> list[Any]:
        return [value for (value,) in self._driver.execute(statement, values)]

    def rows_among(self, statement: str, among: Collection[Any], *later: object) -> list[Any]:
        """The rows for any number of values in place of `AMONG`, the first of the parameters."""
        rows = []
        for batch in in_batches(among):
            marks = f"({','.join('?' * len(batch))})"
            rows += self.rows(statement.replace(AMONG, marks), *batch, *later)
        return rows

    @property
    def connection(self) -> "Connection":
        """A writer's, for SQLAlchemy's statements and for Alembic."""
        assert self._connection is not None
        return self._connection

    def execute(self, change: "Executable", values: Any = None) -> None:
        self.connection.execute(change, values)

    def insert(
        self, table: "Table", rows: Iterable[tuple[Any, ...]], *, replace: bool = False
    ) -> None:
        """Insert tuples in the table's column order, which is much faster than inserting dicts."""
        if listed := list(rows):
            statement = f"INSERT INTO {table.name} ({', '.join(table.c.keys())})"
            statement += f" VALUES ({', '.join('?' * len(table.c))})"
            if replace:
                updates = [f"{c.name} = excluded.{c.name}" for c in table.c if not c.primary_key]
                keys = ", ".join(column.name for column in table.primary_key)
                statement += f" ON CONFLICT ({keys}) DO UPDATE SET {', '.join(updates)}"
            self.connection.exec_driver_sql(statement, listed)

    def copy_to(self, path: Path) -> "Database":
        """Make a new file a copy of what this reader sees. Nothing is synced."""
        copy = Database(path, self.database.original)
        with copy.typed_errors(), closing(_connect(path, "rwc")) as target:
            target.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF")
            self._driver.backup(target)
        return copy

    def check_integrity(self) -> None:
        """Raise unless the pages, the indexes and the references between rows are in order."""
        # An upgrade makes indexes anew, and so hides their damage.
        if older := self.database.upgraded_from:
            with suppress(HotJournalError), older.reading() as tx:
                tx.check_integrity()
        # Unlike quick_check, this compares each index with its table, and so finds a changed key.
        if (verdict := self.sql("PRAGMA integrity_check(1)")) != "ok":
            raise self.damage(quoted(verdict))
        if table := self.sql("PRAGMA foreign_key_check"):
            raise self.damage(f"a row of {quoted(table)} refers to one that is missing")

    def close(self) -> None:
        """Give up the lock, and whatever has not been committed."""
        try:
            if self._connection is not None:
                self._connection.close()
            else:
                # While a traceback holds on to a statement, closing alone would keep the lock.
                self._driver.rollback()
        finally:
            self._driver.close()

    def _begin_reading(self) -> None:
        self.sql("BEGIN")
        if not self._try(_FIRST_READ):
            with self._first_in_line():
                self._retry(_FIRST_READ)

    def _begin_writing(self, foreign_keys: bool, statement: str = "BEGIN IMMEDIATE") -> None:
        from graphstore.store.catalog.engine import connection_over

        self._connection = connection_over(self._driver)
        with self._first_in_line():
            for setting in (*_WRITER_SETTINGS, f"foreign_keys={foreign_keys:d}"):
                self._retry(f"PRAGMA {setting}")
            self._retry(statement)
        # Unless SQLAlchemy knows of the transaction too, Alembic commits it.
        self._connection.begin()

    def _first_in_line(self) -> AbstractContextManager[None]:
        """Held while asking for one of SQLite's locks, which has no queue of its own.

        A writer in a tight loop would take the lock again before anybody else saw it free. Now it
        finds the place taken by one who was waiting.
        """
        return folder_lock(self.database.path.parent, _QUEUE_SECONDS)

    def _retry(self, statement: str) -> None:
        start, waited, noted = time.monotonic(), 0.0, False
        while not self._try(statement, is_last=waited > LONGEST_WAIT_SECONDS):
            pause(waited)
            waited = time.monotonic() - start
            if waited > _QUIET_SECONDS and not noted:
                path = quoted(str(self.database.path))
                note(f"waiting for another process to finish with {path}")
                noted = True

    def _try(self, statement: str, *, is_last: bool = False) -> bool:
        """False if another's lock is in the way. SQLAlchemy would roll back a busy COMMIT."""
        try:
            self.sql(statement)
        except sqlite3.OperationalError as error:
            if is_last or _code(error) & 0xFF != sqlite3.SQLITE_BUSY:
                raise
            return False
        return True


class Database:
    """An SQLite file. For a copy, `original` is the file that errors should blame for damage."""

    def __init__(self, path: Path, original: Path | None = None) -> None:
        self.path = path
        self.original = original or path
        self.upgraded_from: Database | None = None

    @property
    def journal(self) -> Path:
        return Path(f"{self.path}-journal")

    def create(self) -> None:
        """Make an empty file if there is none. SQLite's would be 0644 under any umask."""
        # Closing a file drops this process's locks on it, so no transaction may begin meanwhile.
        with (
            folder_lock(self.path.parent, LONGEST_WAIT_SECONDS),
            suppress(FileExistsError),
            self.path.open("xb") as file,
        ):
            share(file.fileno(), self.original.parent)

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        """One consistent view."""
        with fork_gate.entered(), self.typed_errors(), closing(self._begin_reading()) as tx:
            yield tx

    @contextmanager
    def writing(self, *, foreign_keys: bool = True) -> Iterator[Transaction]:
        """The write lock, and a transaction that commits if the block ends normally."""
        with fork_gate.entered(), self.typed_errors(), closing(Transaction(self, "rw")) as tx:
            tx._begin_writing(foreign_keys)
            yield tx
            tx._retry("COMMIT")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The write lock, to keep others out. Nothing is committed."""
        with fork_gate.entered(), self.typed_errors(), closing(Transaction(self, "rw")) as tx:
            tx._begin_writing(foreign_keys=False)
            yield

    def vacuum_if_sparse(self) -> None:
        """Give the file's free pages back, if they are many. It is a transaction like any other."""
        with self.reading() as tx:
            free, pages = tx.sql("PRAGMA freelist_count"), tx.sql("PRAGMA page_count")
        if free > pages // _SPARSE + _SPARE_PAGES:
            with fork_gate.entered(), self.typed_errors(), closing(Transaction(self, "rw")) as tx:
                tx._begin_writing(foreign_keys=False, statement="VACUUM")

    def _begin_reading(self) -> Transaction:
        try:
            return self._reader("ro")
        except sqlite3.Error as error:
            if _code(error) != sqlite3.SQLITE_READONLY_ROLLBACK:
                raise
        # A killed writer left a journal, which only a connection that may write can roll back.
        try:
            return self._reader("rw")
        except sqlite3.Error as error:
            if _code(error) & 0xFF in _REFUSALS:
                raise HotJournalError(*self._explain(error).args) from error
            raise

    def _reader(self, mode: str) -> Transaction:
        tx = Transaction(self, mode)
        try:
            tx._begin_reading()
        except BaseException:
            tx.close()
            raise
        return tx

    @contextmanager
    def typed_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            cause = getattr(error, "orig", error)  # SQLAlchemy wraps the driver's errors.
            if isinstance(cause, sqlite3.Error | UnicodeDecodeError):
                raise self._explain(cause) from error
            raise

    def _explain(self, error: BaseException) -> GraphStoreError:
        where, code = quoted(str(self.path)), _code(error) & 0xFF
        if code == sqlite3.SQLITE_BUSY:
            return StoreError(
                f"another process has held {where} for {LONGEST_WAIT_SECONDS:g} seconds\n"
                "End that process or its transaction, then try again."
            )
        if code in _REFUSALS:
            return self._refusal(error)
        # Our statements suit the schema, so any other failure means a changed file.
        return self.damage(quoted(str(error)))

    def _refusal(self, error: BaseException) -> StoreError:
        """SQLite's few words do not tell the causes apart."""
        what, code = f"cannot use {quoted(str(self.path))}", _code(error) & 0xFF
        if code == sqlite3.SQLITE_CANTOPEN:
            self.check_exists()
            self.check_path_length()
            try:
                os.close(os.open(os.devnull, os.O_RDONLY))
            except OSError as probed:
                if reached := limit_error(what, probed):
                    return reached
        if blocked := closed_to_us(self.path, self.path.parent):
            return StoreError(f"{what}: {error}: {blocked}")
        advice = "Check the free space, the permissions and the disk, then try again."
        if code == sqlite3.SQLITE_IOERR and self.path == self.original:
            advice += (
                f" If it cannot be read, move it away and run: {recover_command(self.path.parent)}"
            )
        return (NoRoomError if code in _MAYBE_NO_ROOM else StoreError)(f"{what}: {error}\n{advice}")

    def check_path_length(self) -> None:
        if (excess := len(os.fsencode(self.journal)) - _LONGEST_PATH) > 0:
            raise StoreError(
                f"the path {quoted(str(self.original.parent))} is too long for SQLite, by "
                f"{counted(excess, 'byte')}\nKeep the store at a shorter path."
            )

    def check_exists(self) -> None:
        if os.path.lexists(self.original):
            return
        if (store := self.original.parent).joinpath(OBJECTS).is_dir():
            raise LostCatalogError(
                f"the store {quoted(str(store))} has lost its {self.original.name}\n"
                f"The graphs are still in objects/. Rebuild it with: {recover_command(store)}"
            )
        raise StoreError(
            f"the store {quoted(str(store))} is no longer there\n"
            "If it was moved, open it at its new path."
        )

    def damage(self, fault: str, verdict: str = "is damaged") -> CorruptError:
        return DamagedFileError(
            self.original,
            fault,
            f"the catalog {quoted(str(self.original))} {verdict}: {fault}\n"
            f"Rebuild it from the objects with: {recover_command(self.original.parent)}",
        )


def _code(error: BaseException) -> int:
    return getattr(error, "sqlite_errorcode", 0)
