"""Putting the operators of every scope in an order in which they can run."""

import numpy as np

from graphstore.dataflow.ops import Body
from graphstore.dataflow.values import structure_of
from graphstore.errors import CycleError
from graphstore.graph import Graph
from graphstore.graph.internals import assemble
from graphstore.kernels.gather import take
from graphstore.query import topological_sort


def sorted_body(flow: Graph) -> Body:
    """The top body with each scope in "dfs" order, so that a sorted scope stays as it is."""
    structure = structure_of(flow)
    src, dst = flow.coo()
    # Entering a body from its results, as a search of the whole graph does, would reorder it.
    within = take(structure.scope_labels, src) == take(structure.scope_labels, dst)
    try:
        order = topological_sort(assemble(flow.num_nodes, src[within], dst[within]), method="dfs")
    except CycleError:
        order = topological_sort(flow)  # Raises again, with the flow's own names and edge ids.
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    return structure.bodies([0], ranks)[0]
