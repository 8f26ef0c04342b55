"""Transactions on the catalog.

Each has a connection of its own, because one that is open across a `fork` breaks both processes.
For the same reason they are short, and no caller's code runs inside one.
"""

import itertools
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

from sqlalchemy import Connection, Engine, NullPool, Table, create_engine
from sqlalchemy.exc import DBAPIError

from graphstore.errors import CorruptError, GraphStoreError, StoreError
from graphstore.reporting import note, quoted

FILE_NAME = "catalog.sqlite"
LONGEST_WAIT_SECONDS = 300.0

# SQLite's own waiting cannot be interrupted, so it is done in turns this long.
_TURN_SECONDS = 0.25
_QUIET_TURNS = 12

# EXTRA also syncs the folder once the journal is gone, which is the moment of commit. A cache
# that spills would lock readers out for the rest of the transaction. The journal is a rollback
# one because a WAL catalog cannot be opened in a read-only folder.
_WRITER_SETTINGS = ("journal_mode=DELETE", "synchronous=EXTRA", "cache_spill=OFF")


@lru_cache(maxsize=32)
def _engine(path: Path, mode: str) -> Engine:
    """Cached for its compiled statements; it holds no connection."""

    def connect() -> sqlite3.Connection:
        # With the driver's own transactions, a read followed by a write skips the busy timeout.
        uri = f"file://{quote(os.fsencode(path))}?mode={mode}"
        return sqlite3.connect(uri, uri=True, isolation_level=None, timeout=_TURN_SECONDS)

    return create_engine("sqlite://", creator=connect, poolclass=NullPool)


class Catalog:
    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """One consistent view of the catalog."""
        with self._typed_errors(), self._begin_reading() as connection:
            yield connection

    @contextmanager
    def writing(self, *, create: bool = False, foreign_keys: bool = True) -> Iterator[Connection]:
        """The store's write lock, and a transaction that commits if the block ends normally."""
        mode = "rwc" if create else "rw"
        with self._typed_errors(), _engine(self.path, mode).connect() as connection:
            for setting in (*_WRITER_SETTINGS, f"foreign_keys={foreign_keys:d}"):
                self._patiently(connection, f"PRAGMA {setting}")
            self._patiently(connection, "BEGIN IMMEDIATE")
            yield connection
            self._patiently(connection, "COMMIT")

    def _begin_reading(self) -> Connection:
        try:
            return self._begin("ro")
        except sqlite3.Error as error:
            if _code(error) != sqlite3.SQLITE_READONLY_ROLLBACK:
                raise
        # A killed writer left a journal, which only a connection that may write can roll back.
        return self._begin("rw")

    def _begin(self, mode: str) -> Connection:
        connection = _engine(self.path, mode).connect()
        try:
            self._patiently(connection, "BEGIN")
            # BEGIN takes no lock. The first read does, and nothing after it has to wait.
            self._patiently(connection, "PRAGMA schema_version")
        except BaseException:
            connection.close()
            raise
        return connection

    def _patiently(self, connection: Connection, statement: str) -> None:
        # On the driver itself: SQLAlchemy would answer a busy COMMIT with a rollback.
        driver: Any = connection.connection.driver_connection
        deadline = time.monotonic() + LONGEST_WAIT_SECONDS
        for turn in itertools.count(1):
            try:
                driver.execute(statement).fetchall()
                return
            except sqlite3.OperationalError as error:
                if _code(error) & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
            if turn == _QUIET_TURNS:
                note(f"waiting for another process to finish with {quoted(str(self.path))}")

    @contextmanager
    def _typed_errors(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            raise self._explained(error.orig or error) from error
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise self._explained(error) from error

    def _explained(self, error: BaseException) -> GraphStoreError:
        where = quoted(str(self.path))
        match _code(error) & 0xFF:
            case sqlite3.SQLITE_BUSY:
                return StoreError(
                    f"another process has held {where} for {LONGEST_WAIT_SECONDS:g} seconds\n"
                    "End that process or its transaction, then try again."
                )
            case (
                sqlite3.SQLITE_CANTOPEN
                | sqlite3.SQLITE_FULL
                | sqlite3.SQLITE_IOERR
                | sqlite3.SQLITE_NOMEM
                | sqlite3.SQLITE_PERM
                | sqlite3.SQLITE_READONLY
            ):
                return StoreError(
                    f"cannot use {where}: {error}\n"
                    "Check that it is there, its permissions and the free space, then try again."
                )
        # Our statements suit the schema, so any other failure means a changed file.
        return self.damage(quoted(str(error)))

    def damage(self, fault: str) -> CorruptError:
        return CorruptError(
            f"the catalog {quoted(str(self.path))} is damaged: {fault}\n"
            "Restore the store from a backup."
        )


def _code(error: BaseException) -> int:
    return getattr(error, "sqlite_errorcode", 0)


def insert_rows(
    connection: Connection, table: Table, rows: Iterable[tuple[Any, ...]], *, replace: bool = False
) -> None:
    """Insert tuples in the table's column order, which is much faster than inserting dicts."""
    if listed := list(rows):
        statement = f"INSERT INTO {table.name} ({', '.join(table.c.keys())})"
        statement += f" VALUES ({', '.join('?' * len(table.c))})"
        if replace:
            updates = [f"{c.name} = excluded.{c.name}" for c in table.c if not c.primary_key]
            keys = ", ".join(column.name for column in table.primary_key)
            statement += f" ON CONFLICT ({keys}) DO UPDATE SET {', '.join(updates)}"
        connection.exec_driver_sql(statement, listed)
