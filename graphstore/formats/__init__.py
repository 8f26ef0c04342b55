"""Graphs from and to files. `registry.py` lists the formats."""

from graphstore.formats.reading import read
from graphstore.formats.registry import graph_name as graph_name
from graphstore.formats.writing import write

__all__ = ["read", "write"]
