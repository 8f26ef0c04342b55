"""Free functions over a Graph: order, cycles, components, paths, subgraphs and fusion."""

from typing import TYPE_CHECKING

from graphstore.system.imports import export_on_use

if TYPE_CHECKING:
    from graphstore.query.batches import batch as batch
    from graphstore.query.closure import ancestor_counts as ancestor_counts
    from graphstore.query.closure import descendant_counts as descendant_counts
    from graphstore.query.closure import transitive_reduction as transitive_reduction
    from graphstore.query.components import condensation as condensation
    from graphstore.query.components import (
        strongly_connected_components as strongly_connected_components,
    )
    from graphstore.query.components import (
        weakly_connected_components as weakly_connected_components,
    )
    from graphstore.query.cycles import find_cycle as find_cycle
    from graphstore.query.cycles import simple_cycles as simple_cycles
    from graphstore.query.diffs import Diff as Diff
    from graphstore.query.diffs import diff as diff
    from graphstore.query.dominance import dominators as dominators
    from graphstore.query.editing import edit as edit
    from graphstore.query.feedback import feedback_edges as feedback_edges
    from graphstore.query.fusion import FusionChecker as FusionChecker
    from graphstore.query.groups import collapse as collapse
    from graphstore.query.order import is_dag as is_dag
    from graphstore.query.order import topological_generations as topological_generations
    from graphstore.query.order import topological_sort as topological_sort
    from graphstore.query.paths import has_path as has_path
    from graphstore.query.paths import shortest_path as shortest_path
    from graphstore.query.reach import ancestors as ancestors
    from graphstore.query.reach import descendants as descendants
    from graphstore.query.reach import distances as distances
    from graphstore.query.results import Partition as Partition
    from graphstore.query.results import Path as Path
    from graphstore.query.routes import critical_path as critical_path
    from graphstore.query.routes import shortest_paths as shortest_paths
    from graphstore.query.sample import Sample as Sample
    from graphstore.query.sample import sample_neighbors as sample_neighbors
    from graphstore.query.selection import select as select
    from graphstore.query.selection import select_edges as select_edges
    from graphstore.query.selection import where as where
    from graphstore.query.subgraphs import Subgraph as Subgraph
    from graphstore.query.subgraphs import edge_subgraph as edge_subgraph
    from graphstore.query.subgraphs import khop_subgraph as khop_subgraph
    from graphstore.query.subgraphs import subgraph as subgraph
    from graphstore.query.subgraphs import subgraph_between as subgraph_between
    from graphstore.query.summary import describe as describe
    from graphstore.query.unionfind import UnionFind as UnionFind
else:
    __all__, __getattr__ = export_on_use(
        __name__,
        {
            "batches": "batch",
            "closure": "ancestor_counts descendant_counts transitive_reduction",
            "components": "condensation strongly_connected_components weakly_connected_components",
            "cycles": "find_cycle simple_cycles",
            "diffs": "Diff diff",
            "dominance": "dominators",
            "editing": "edit",
            "feedback": "feedback_edges",
            "fusion": "FusionChecker",
            "groups": "collapse",
            "order": "is_dag topological_generations topological_sort",
            "paths": "has_path shortest_path",
            "reach": "ancestors descendants distances",
            "results": "Partition Path",
            "routes": "critical_path shortest_paths",
            "sample": "Sample sample_neighbors",
            "selection": "select select_edges where",
            "subgraphs": "Subgraph edge_subgraph khop_subgraph subgraph subgraph_between",
            "summary": "describe",
            "unionfind": "UnionFind",
        },
    )
