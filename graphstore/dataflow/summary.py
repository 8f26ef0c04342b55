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
    """Operators are counted in every scope, and so are the bytes that an importer recorded."""
    import pyarrow.compute as pc  # Slow to import, and every load imports this module.

    structure = structure_of(flow)
    types = pc.value_counts(structure.field("type").filter(to_arrow(structure.kinds == Kind.OP)))
    counts = Counter({row["values"]: row["counts"] for row in types.to_pylist()})
    sized = np.flatnonzero(to_numpy(pc.match_substring(structure.field("attrs"), 'bytes":')))
    with stored_data():
        sizes = [
            attrs.decode(node.attrs).get("weight_bytes" if node.kind == Kind.OP else "bytes")
            for node in structure.nodes(sized)
        ]
    return {
        "operators": dict(sorted(counts.items(), key=lambda item: (-item[1], item[0]))),
        "scopes": [scope.path for scope in structure.scopes],
        "inputs": structure.values_at(Kind.INPUT),
        "outputs": structure.values_at(Kind.OUTPUT),
        "weight_bytes": sum(size for size in sizes if isinstance(size, int)),
    }
