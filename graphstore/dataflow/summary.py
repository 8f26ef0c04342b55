"""What a model consists of, in a few figures."""

from collections import Counter
from typing import Any

import numpy as np

from graphstore.dataflow import attrs
from graphstore.dataflow.structure import Kind, stored_data
from graphstore.dataflow.values import structure_of
from graphstore.graph import Graph
from graphstore.graph.buffers import to_arrow, to_numpy


def summarise(flow: Graph) -> dict[str, Any]:
    """Operators are counted in every scope, but the weights of a function only once."""
    import pyarrow.compute as pc  # Slow to import, and every load imports this module.

    structure = structure_of(flow)
    types = pc.value_counts(structure.field("type").filter(to_arrow(structure.kinds == Kind.OP)))
    counts = Counter({row["values"]: row["counts"] for row in types.to_pylist()})
    sized = np.flatnonzero(to_numpy(pc.match_substring(structure.field("attrs"), 'bytes":')))
    with stored_data():
        # The copies of a node at a function's call sites have one source.
        distinct = {
            (node.kind, node.source) if node.source >= 0 else row: node
            for row, node in enumerate(structure.nodes(sized))
        }
        sizes = [
            attrs.decode(node.attrs).get("weight_bytes" if node.kind == Kind.OP else "bytes")
            for node in distinct.values()
        ]
    return {
        "operators": dict(sorted(counts.items(), key=lambda item: (-item[1], item[0]))),
        "scopes": [scope.path for scope in structure.scopes],
        "inputs": structure.values_at(Kind.INPUT),
        "outputs": structure.values_at(Kind.OUTPUT),
        "weight_bytes": sum(size for size in sizes if isinstance(size, int)),
    }
