"""Finding out whether a folder is a store, and making one of a folder that is missing or empty."""

import os
from contextlib import suppress
from itertools import filterfalse
from pathlib import Path

from graphstore.errors import CorruptError, StoreError
from graphstore.objects.folder import OBJECTS, SCRATCH, ObjectFolder
from graphstore.objects.log import Log
from graphstore.objects.reserve import RESERVE
from graphstore.store.catalog import log
from graphstore.store.catalog.catalog import FILE_NAME, Catalog
from graphstore.store.catalog.migrate import REVISION, create_tables, revision_of
from graphstore.store.catalog.transaction import HotJournalError, check_sqlite, recover_command
from graphstore.system.files import make_folder, sync_folder
from graphstore.system.paths import CLUTTER
from graphstore.system.refusals import limit_error, writing_to
from graphstore.system.reporting import note, quoted


def open_catalog(folder: Path, *, create: bool) -> Catalog:
    check_sqlite()
    catalog = Catalog(folder / FILE_NAME)
    contents = _contents(folder)
    if FILE_NAME in contents and _is_set_up(catalog, contents):
        return catalog
    # Another process that is creating the store makes the catalog before anything else.
    if contents and not catalog.path.exists():
        raise _not_a_store(catalog, contents)
    if not create:
        if OBJECTS in contents:
            raise catalog.damage("it is empty")
        raise StoreError(
            f"there is no store at {quoted(str(folder))}\n"
            "Check the path (--store), or import or save a graph to create one."
        )
    catalog.database.check_path_length()
    with writing_to(folder):
        make_folder(folder)
        # Whoever made the folder may not have synced its name. Not every parent allows it.
        with suppress(OSError):
            sync_folder(folder.parent)
        _set_up(catalog)
        catalog.objects.create()
    # The mark and the reserve are made now, rather than at the cost of the first save.
    with catalog.writing():
        pass
    catalog.reserve.fill()
    return catalog


def existing_catalog(folder: Path) -> Catalog | None:
    """None if the folder is missing or empty. One whose creation was cut short is finished."""
    return open_catalog(folder, create=True) if _contents(folder) else None


def _contents(folder: Path) -> list[str]:
    try:
        return sorted(filterfalse(CLUTTER.fullmatch, os.listdir(folder)))  # noqa: PTH208
    except FileNotFoundError:
        return []
    except OSError as error:
        what = f"cannot open {quoted(str(folder))} as a store"
        raise limit_error(what, error) or StoreError(
            f"{what}: {error.strerror}\nA store is a folder that you may read. Check the path."
        ) from None


def holds_objects(folder: Path) -> bool:
    """Whether a folder is a store, going by all but its catalog."""
    others = {name for name in _contents(folder) if not name.startswith(FILE_NAME)}
    if OBJECTS not in others:
        return False
    return others <= {OBJECTS, SCRATCH, RESERVE} or bool(Log(ObjectFolder(folder)).marks())


def _not_a_store(catalog: Catalog, contents: list[str]) -> StoreError:
    folder = catalog.objects.store
    if holds_objects(folder):
        catalog.database.check_exists()
    return StoreError(
        f"{quoted(str(folder))} is not a store: it holds {quoted(contents[0])} and no catalog "
        "of ours\nCheck the path. A new store or backup needs a folder that is new or empty."
        + f" If it was a store, run: {recover_command(folder)}"
        * (OBJECTS in contents)
    )


def _is_set_up(catalog: Catalog, contents: list[str]) -> bool:
    try:
        with catalog.database.reading() as tx:
            revision = revision_of(tx)
            catalog.may_be_stale = not log.seems_current(tx, has_log=revision == REVISION)
            return revision is not None
    except HotJournalError:
        with catalog.reading():
            return True
    except CorruptError:
        if OBJECTS in contents:
            raise
        raise _not_a_store(catalog, contents) from None


def note_if_stale(catalog: Catalog) -> None:
    """An old copy of the catalog still answers, but as of its own day."""
    if catalog.may_be_stale:
        try:
            catalog.check_current()
        except (CorruptError, StoreError) as error:
            note(str(error))


def _set_up(catalog: Catalog) -> None:
    """Several processes may get here at once; the lock lets the first do the work."""
    catalog.database.create()
    with catalog.database.writing(foreign_keys=False) as tx:
        if revision_of(tx) is not None:
            return
        contents = _contents(catalog.objects.store)
        if OBJECTS in contents:
            raise catalog.damage("it is empty")
        if others := [name for name in contents if not name.startswith(FILE_NAME)]:
            raise _not_a_store(catalog, others)
        create_tables(tx)
