"""SQLAlchemy over a writer's connection. A process that only reads never imports this."""

import sqlite3
import threading

from sqlalchemy import Connection, NullPool, create_engine

_given = threading.local()
# It holds no connection. One serves every store, so that a statement is compiled only once.
_engine = create_engine("sqlite://", creator=lambda: _given.driver, poolclass=NullPool)


def connection_over(driver: sqlite3.Connection) -> Connection:
    """Call it before the transaction begins: an engine rolls its first connection back."""
    _given.driver = driver
    try:
        return _engine.connect()
    finally:
        del _given.driver
