"""Free functions over a Graph: order, cycles, components, paths, subgraphs and fusion."""

from graphstore.query.batches import batch
from graphstore.query.closure import ancestor_counts, descendant_counts, transitive_reduction
from graphstore.query.components import (
    condensation,
    strongly_connected_components,
    weakly_connected_components,
)
from graphstore.query.cycles import find_cycle, simple_cycles
from graphstore.query.diffs import Diff, diff
from graphstore.query.dominance import dominators
from graphstore.query.editing import edit
from graphstore.query.feedback import feedback_edges
from graphstore.query.fusion import FusionChecker
from graphstore.query.groups import collapse
from graphstore.query.order import is_dag, topological_generations, topological_sort
from graphstore.query.paths import has_path, shortest_path
from graphstore.query.reach import ancestors, descendants, distances
from graphstore.query.results import Partition, Path
from graphstore.query.routes import critical_path, shortest_paths
from graphstore.query.sample import Sample, sample_neighbors
from graphstore.query.selection import select, select_edges, where
from graphstore.query.subgraphs import (
    Subgraph,
    edge_subgraph,
    khop_subgraph,
    subgraph,
    subgraph_between,
)
from graphstore.query.summary import describe
from graphstore.query.unionfind import UnionFind

__all__ = [
    "Diff",
    "FusionChecker",
    "Partition",
    "Path",
    "Sample",
    "Subgraph",
    "UnionFind",
    "ancestor_counts",
    "ancestors",
    "batch",
    "collapse",
    "condensation",
    "critical_path",
    "descendant_counts",
    "descendants",
    "describe",
    "diff",
    "distances",
    "dominators",
    "edge_subgraph",
    "edit",
    "feedback_edges",
    "find_cycle",
    "has_path",
    "is_dag",
    "khop_subgraph",
    "sample_neighbors",
    "select",
    "select_edges",
    "shortest_path",
    "shortest_paths",
    "simple_cycles",
    "strongly_connected_components",
    "subgraph",
    "subgraph_between",
    "topological_generations",
    "topological_sort",
    "transitive_reduction",
    "weakly_connected_components",
    "where",
]
