"""Running the Alembic revisions on a catalog."""

import threading
from importlib import import_module
from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection

# Alembic keeps the migration that is running in module globals.
_one_at_a_time = threading.Lock()


def alembic_config() -> Config:
    folder = Path(str(import_module("graphstore._migrations").__file__)).parent
    config = Config()
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


def upgrade(connection: Connection, revision: str = "head") -> None:
    """Upgrade inside the caller's transaction, which has foreign keys off.

    With them on, Alembic's way of altering a table deletes the rows that refer to it.
    """
    config = alembic_config()
    config.attributes["connection"] = connection
    with _one_at_a_time:
        command.upgrade(config, revision)
