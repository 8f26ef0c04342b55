"""GraphML."""

from graphstore.formats.graphml.importing import read
from graphstore.formats.graphml.rendering import write

__all__ = ["read", "write"]
