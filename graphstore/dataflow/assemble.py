"""A dataflow's parts: its nodes and edges as arrays, with their attributes."""

import json
from collections.abc import Sequence
from functools import cache
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from graphstore.dataflow import attrs
from graphstore.dataflow.connect import Connector
from graphstore.dataflow.expand import Expansion, Frame
from graphstore.dataflow.ops import Body
from graphstore.dataflow.structure import (
    EDGE_KIND_NAMES,
    INNER_TYPES,
    KIND_NAMES,
    Kind,
    Node,
    Scope,
    records,
)
from graphstore.errors import InputError
from graphstore.graph.buffers import text_array
from graphstore.graph.column import Column
from graphstore.graph.labels import compact
from graphstore.graph.names import Names
from graphstore.graph.parts import SCOPE_LABELS, Parts
from graphstore.graph.topology import Topology
from graphstore.kernels.arrays import index_dtype_for
from graphstore.system.reporting import quoted

NODE_ATTRS = ("kind", "op", "scope", "digest")
EDGE_ATTRS = ("kind", "src_port", "dst_port", "value")


def build_parts(top: Body) -> Parts:
    expansion = Expansion(top)
    try:
        return _parts(expansion, Connector(expansion))
    except UnicodeEncodeError as error:
        raise InputError(
            f"{quoted(error.object)} is not valid Unicode\nDecode it with its right encoding first."
        ) from None


def _parts(expansion: Expansion, connector: Connector) -> Parts:
    nodes, scopes = expansion.nodes, [frame.scope for frame in expansion.frames]
    edges = list(chain.from_iterable(connector.edges))
    src, dst, src_ports, dst_ports, values = zip(*edges, strict=True) if edges else [()] * 5
    dtype = index_dtype_for(len(nodes), len(edges))
    kinds = np.array([node.kind for node in nodes], np.int8)
    edge_counts = list(map(len, connector.edges))
    edge_kinds = np.repeat(np.arange(len(edge_counts), dtype=np.int8), edge_counts)
    scope_labels = np.array(expansion.scope_labels, dtype)
    digest = cache(attrs.digest)
    node_attrs = [
        _text_column(KIND_NAMES, kinds),
        Column(text_array([node.type if node.kind == Kind.OP else "" for node in nodes])),
        _text_column([scope.path for scope in scopes], scope_labels),
        Column(text_array([digest(node.type, node.attrs) for node in nodes])),
    ]
    edge_attrs = [
        _text_column(EDGE_KIND_NAMES, edge_kinds),
        Column.of(np.array(src_ports, np.int32)),
        Column.of(np.array(dst_ports, np.int32)),
        Column(text_array(values)),
    ]
    structure = {
        "nodes": records(Node, nodes),
        "scopes": records(Scope, scopes),
        "kinds": Column.of(kinds),
        "edge_kinds": Column.of(edge_kinds),
        SCOPE_LABELS: Column.of(scope_labels),
    }
    if any(inner_types := list(map(_inner_types, expansion.frames))):
        structure[INNER_TYPES] = Column(text_array(list(map(json.dumps, inner_types))))
    return Parts(
        Topology.of(len(nodes), np.array(src, dtype), np.array(dst, dtype)),
        Names(Column(compact(text_array(expansion.names)))),
        dict(zip(NODE_ATTRS, node_attrs, strict=True)),
        dict(zip(EDGE_ATTRS, edge_attrs, strict=True)),
        structure=structure,
    )


def _inner_types(frame: Frame) -> dict[str, str]:
    body, results = frame.body, set(frame.body.outputs)
    made = (value for op in body.ops for value in op.outputs) if body.types else ()
    return {v: body.types[v] for v in made if body.types.get(v) and v not in results}


def _text_column(words: Sequence[str], codes: NDArray[np.signedinteger]) -> Column:
    return Column(Column(text_array(words)).take(codes))
