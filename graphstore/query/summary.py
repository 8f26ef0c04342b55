"""A graph's vital statistics."""

from typing import Any

import numpy as np

from graphstore.graph import Graph
from graphstore.graph.internals import label_column
from graphstore.query.components import strongly_connected_components, weakly_connected_components
from graphstore.query.cycles import cyclic_labels, self_loops


def describe(g: Graph) -> dict[str, Any]:
    """Return the graph's size, shape, attribute types and metadata, ready for `json.dumps`.

    A source has no in-edge and a sink no out-edge; an isolated node is both.
    A cyclic component is a strong component that holds a cycle, if only a self-loop.
    A `Dataflow` adds `model`: its operators by type, scopes, inputs, outputs and weight bytes.

    >>> import graphstore as gs
    >>> facts = gs.describe(gs.Graph.from_edges([0, 1, 2], [1, 2, 1], 4))
    >>> facts["is_dag"], facts["cyclic_components"], facts["sources"], facts["isolated_nodes"]
    (False, 1, 2, 1)
    """
    strong = strongly_connected_components(g)
    cyclic = len(cyclic_labels(g, strong))
    ins, outs = g.in_degrees(), g.out_degrees()
    return {
        "num_nodes": g.num_nodes,
        "num_edges": g.num_edges,
        "index_dtype": g.index_dtype.name,
        "has_names": label_column(g) is not None,
        "self_loops": len(self_loops(g)),
        "is_multigraph": g.is_multigraph,
        "is_dag": cyclic == 0,
        "isolated_nodes": int(np.count_nonzero((ins == 0) & (outs == 0))),
        "sources": int(np.count_nonzero(ins == 0)),
        "sinks": int(np.count_nonzero(outs == 0)),
        "max_in_degree": int(ins.max(initial=0)),
        "max_out_degree": int(outs.max(initial=0)),
        "weak_components": len(weakly_connected_components(g)),
        "strong_components": len(strong),
        "cyclic_components": cyclic,
        "node_attrs": {column.name: str(column.type) for column in g.node_attrs.schema},
        "edge_attrs": {column.name: str(column.type) for column in g.edge_attrs.schema},
        "metadata": dict(g.metadata),
        **g._facts(),
    }
