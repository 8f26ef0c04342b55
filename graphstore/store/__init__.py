"""The store: a folder of objects, and the SQLite catalog of the versions that they make up."""

from graphstore.store.collecting import Collected
from graphstore.store.store import Store
from graphstore.store.usage import Usage
from graphstore.store.verifying import Problem
from graphstore.store.version import Version

__all__ = ["Collected", "Problem", "Store", "Usage", "Version"]
