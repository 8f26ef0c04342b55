"""DOT, the language of Graphviz."""

from graphstore.formats.dot.importing import read
from graphstore.formats.dot.rendering import write

__all__ = ["read", "write"]
