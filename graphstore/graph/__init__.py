"""The immutable graph: its layouts, names and attributes."""

from graphstore.graph.graph import Graph
from graphstore.graph.rows import Edges
from graphstore.graph.topology import Adjacency

__all__ = ["Adjacency", "Edges", "Graph"]
