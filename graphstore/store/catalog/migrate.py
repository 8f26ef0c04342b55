"""A catalog's revision: finding it out, and raising it with the Alembic revisions."""

import re
import threading
import uuid
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from graphstore.errors import StoreError
from graphstore.objects.folder import ObjectFolder
from graphstore.pickles import stable
from graphstore.store.catalog.transaction import Database, Transaction, recover_command
from graphstore.system.files import atomic_write, set_mode, sync_folder
from graphstore.system.owners import share
from graphstore.system.reporting import note, quoted

if TYPE_CHECKING:
    from alembic.config import Config

REVISION = "0003"
# "GRPH", in the header field by which SQLite files say whose they are.
APPLICATION_ID = 0x47525048

# Alembic keeps the migration that is running in module globals. This is held only inside a
# transaction, which a fork waits for, so no child finds it locked.
_one_at_a_time = threading.Lock()


@stable
@dataclass(frozen=True, kw_only=True)
class Migration:
    """What `Store.migrate` did. `backup` is the old catalog's copy, or None if it was current."""

    old_revision: str
    new_revision: str
    backup: Path | None


def revision_of(tx: Transaction) -> str | None:
    """None for a blank database. One that is somebody else's or a later release's is refused."""
    if tx.sql("PRAGMA application_id") != APPLICATION_ID:
        if tx.sql("SELECT count(*) FROM sqlite_master"):
            raise tx.damage("it is not marked as a graphstore catalog")
        return None
    revision = tx.sql("SELECT version_num FROM alembic_version")
    if not isinstance(revision, str):
        raise tx.damage("it names no revision")
    if not (re.fullmatch("[0-9]{4}", revision) and "0001" <= revision <= REVISION):
        raise StoreError(
            f"the catalog {quoted(str(tx.database.path))} has revision {quoted(revision)}, which "
            f"this release of graphstore (revision {REVISION}) does not know\nUpgrade graphstore. "
            "If no later release has used the store, move the catalog away and run: "
            + recover_command(tx.store)
        )
    return revision


def store_revision(tx: Transaction) -> str:
    """The revision of a catalog that has been set up."""
    if (revision := revision_of(tx)) is None:
        raise tx.damage("it is empty")
    return revision


def create_tables(tx: Transaction) -> None:
    """Make of a blank database what the revisions would, without the time that Alembic takes."""
    from graphstore.store.catalog.schema import tables

    tx.sql(f"PRAGMA application_id = {APPLICATION_ID}")
    tables.create_all(tx.connection, checkfirst=False)
    tx.sql("CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY)")
    tx.sql("INSERT INTO alembic_version VALUES (?)", REVISION)
    tx.sql("INSERT INTO store (uuid) VALUES (?)", str(uuid.uuid4()))


def migrate(database: Database) -> Migration:
    """Upgrade in one transaction, once a copy of the old catalog is on disk."""
    with database.reading() as tx:
        old = store_revision(tx)
    backup = None
    if old != REVISION:
        load_alembic()
        with database.writing(foreign_keys=False) as tx:
            # Another process may have done it meanwhile.
            if (old := store_revision(tx)) != REVISION:
                backup = _keep_copy(tx, old)
                upgrade(tx)
                tx.check_integrity()
    if backup:
        note(f"upgraded the catalog to revision {REVISION}; the old one is {quoted(str(backup))}")
    return Migration(old_revision=old, new_revision=REVISION, backup=backup)


def _keep_copy(tx: Transaction, revision: str) -> Path:
    """`tx` holds the write lock and has changed nothing yet."""
    tx.check_integrity()
    backup = Path(f"{tx.database.path}.{revision}.bak")
    with ObjectFolder(tx.store).stage() as stage, atomic_write(backup, stage.folder) as draft:
        # SQLite makes no copy through a connection that is writing.
        with tx.database.reading() as reader:
            reader.copy_to(Path(draft.name))
        set_mode(draft.fileno(), tx.database.path.stat().st_mode)
        share(draft.fileno(), tx.store)
    return backup


def remove_copies(catalog: Path) -> None:
    """Put back after a `compact`, one would let an earlier release's `gc` remove the deltas."""
    copies = list(catalog.parent.glob(f"{catalog.name}.[0-9][0-9][0-9][0-9].bak"))
    for copy in copies:
        copy.unlink(missing_ok=True)
        note(f"removed {quoted(str(copy))}, which is no way back once versions are compacted")
    if copies:
        sync_folder(catalog.parent)


def load_alembic() -> None:
    """Alembic is slow to import, so that is done only when needed, and before taking a lock."""
    import_module("alembic.command")


def alembic_config() -> "Config":
    from alembic.config import Config

    folder = Path(str(import_module("graphstore._migrations").__file__)).parent
    config = Config()
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


def upgrade(tx: Transaction, revision: str = "head") -> None:
    """Upgrade inside the caller's transaction, which has foreign keys off.

    With them on, Alembic's way of altering a table deletes the rows that refer to it.
    """
    from alembic import command

    config = alembic_config()
    config.attributes["connection"] = tx.connection
    with _one_at_a_time:
        command.upgrade(config, revision)
