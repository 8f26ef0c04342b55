"""The store: a folder of objects, and the SQLite catalog of the versions that they make up."""

from graphstore.store.store import Store
from graphstore.store.version import Version

__all__ = ["Store", "Version"]
