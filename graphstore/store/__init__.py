"""The store: a folder of objects, and the SQLite catalog of the versions that they make up."""

from typing import TYPE_CHECKING

from graphstore.system.imports import export_on_use

if TYPE_CHECKING:
    from graphstore.store.backup import Backup as Backup
    from graphstore.store.catalog.migrate import Migration as Migration
    from graphstore.store.gc import Collected as Collected
    from graphstore.store.recovery import Recovered as Recovered
    from graphstore.store.recovery import recover as recover
    from graphstore.store.store import Store as Store
    from graphstore.store.verify import Problem as Problem
    from graphstore.store.version import Compacted as Compacted
    from graphstore.store.version import Usage as Usage
    from graphstore.store.version import Version as Version
else:
    __all__, __getattr__ = export_on_use(
        __name__,
        {
            "backup": "Backup",
            "catalog.migrate": "Migration",
            "gc": "Collected",
            "recovery": "Recovered recover",
            "store": "Store",
            "verify": "Problem",
            "version": "Compacted Usage Version",
        },
    )
