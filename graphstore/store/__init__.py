"""The store: a folder of objects, and the SQLite catalog of the versions that they make up."""

from graphstore.store.backup import Backup
from graphstore.store.collecting import Collected
from graphstore.store.migrating import Migration
from graphstore.store.store import Store
from graphstore.store.usage import Usage
from graphstore.store.verifying import Problem
from graphstore.store.version import Version

__all__ = ["Backup", "Collected", "Migration", "Problem", "Store", "Usage", "Version"]
