"""JSON: node-link documents, maps of dependencies, and edge tables."""

from graphstore.formats.nodelink.importing import read
from graphstore.formats.nodelink.rendering import write

__all__ = ["read", "write"]
