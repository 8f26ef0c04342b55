"""Free functions over a Graph: order, cycles, components, paths and subgraphs."""

from graphstore.query.results import Partition, Path

__all__ = ["Partition", "Path"]
