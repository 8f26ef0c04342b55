"""Making two models ready for `diff`, and summing up what it finds."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from graphstore.dataflow import attrs
from graphstore.dataflow.facts import Facts, sparse
from graphstore.dataflow.matching import Sketch, match
from graphstore.dataflow.opsets import changed_opsets
from graphstore.dataflow.structure import Kind, Node, stored_data
from graphstore.dataflow.values import CONSTANT_TYPE, structure_of
from graphstore.graph import Graph
from graphstore.graph.attributes import Columns
from graphstore.graph.buffers import to_arrow
from graphstore.graph.column import Column
from graphstore.graph.internals import parts_of
from graphstore.graph.nested import take_rows
from graphstore.kernels.arrays import Ids
from graphstore.query.fingerprints import fingerprints
from graphstore.query.pairs import Pairing, Side, ids_by_name


def pairings(old: Side, new: Side, ignore_names: bool) -> Iterator[Pairing]:
    """What to compare. A later one is tried only if the one before shows no difference."""
    with stored_data():
        models = Facts(old.whole), Facts(new.whole)
        unordered = models[0].unlisted_inputs() & models[1].unlisted_inputs()
        facts = [model.columns(unordered) for model in models]
        yield _pairing((old, new), models, facts, ignore_names)
        # Last, or one changed stride would show again in the type of every value after it.
        if all(model.has_inner_types for model in models):
            for model, columns in zip(models, facts, strict=True):
                columns["output types"] = model.output_types()
            yield _pairing((old, new), models, facts, ignore_names)


def _pairing(
    sides: tuple[Side, Side],
    models: tuple[Facts, Facts],
    facts: list[dict[str, Column]],
    ignore_names: bool,
) -> Pairing:
    old, new = sides
    rows = [side.whole_ids() for side in sides]
    if ignore_names:
        # A filter's graph has lost the structure, so the whole models are matched.
        partners = match(*map(_sketch, models, facts))
        places = np.full(new.whole.num_nodes + 1, -1)
        places[rows[1]] = np.arange(new.graph.num_nodes)
        new_ids = places[partners[rows[0]]]
    else:
        new_ids = ids_by_name(old.graph, new.graph)
    kept = np.flatnonzero(new_ids >= 0)
    pairs = kept, new_ids[kept]
    *marks, opsets = changed_opsets(*models, rows[0][pairs[0]], rows[1][pairs[1]])
    taken = {name for side in sides for name in parts_of(side.graph).node_attrs}
    graphs = []
    for side, ids, columns, nodes, versions in zip(sides, rows, facts, pairs, marks, strict=True):
        if side.graph is not side.whole:
            columns = {name: column.select(ids) for name, column in columns.items()}
        for name, marked in versions.items():
            values = to_arrow(np.array(list(marked.values()), np.int64))
            columns = columns | {name: sparse(values, nodes[list(marked)].tolist(), len(ids))}
        named = {_unused(name, taken): column for name, column in columns.items()}
        graphs.append(_compared(side.graph, named, ignore_names))
    return Pairing(graphs[0], graphs[1], new_ids, opsets)


def _unused(name: str, taken: set[str]) -> str:
    """`with_attrs` may have given a model a column of any name."""
    while name in taken:
        name = f"own {name}"
    return name


def _compared(g: Graph, facts: Columns, ignore_names: bool) -> Graph:
    parts = parts_of(g)
    nodes, edges = {**parts.node_attrs, **facts}, dict(parts.edge_attrs)
    if ignore_names:
        # `match` pairs nodes only within scopes that correspond, and ports say which value it is.
        del nodes["scope"], edges["value"]
    return Graph._of(replace(parts, node_attrs=nodes, edge_attrs=edges, blobs={}, structure={}))


def _sketch(model: Facts, facts: Columns) -> Sketch:
    parts, size = parts_of(_compared(model.flow, {}, True)), model.flow.num_nodes
    identity = {name: parts.node_attrs[name] for name in ("kind", "op")}
    sorts = fingerprints(identity | {"name": model.end_names(), "role": model.roles()}, size)
    src, dst, _ = model.flow.edges()
    return Sketch(
        sorts,
        sorts + fingerprints(parts.node_attrs, size) + fingerprints(facts, size),
        model.is_end,
        model.is_fixed(),
        model.owners(),
        src,
        dst,
        fingerprints(parts.edge_attrs, len(src)),
    )


def operator_counts(flow: Graph, nodes: Ids) -> Counter[str]:
    """The types of the operators among these nodes."""
    structure = structure_of(flow)
    types = take_rows(structure.field("type"), nodes[structure.kinds[nodes] == Kind.OP])
    return Counter({row["values"]: row["counts"] for row in types.value_counts().to_pylist()})


def changed_weights(old: Graph, new: Graph, old_nodes: Ids, new_nodes: Ids) -> int:
    """How many of these pairs are constants that differ, or operators with a tensor that does."""
    pairs = zip(structure_of(old).nodes(old_nodes), structure_of(new).nodes(new_nodes), strict=True)
    with stored_data():
        found = ((_weights(a), _weights(b)) for a, b in pairs if a.attrs != b.attrs)
        return sum(None not in (a, b) and a != b for a, b in found)


def _weights(node: Node) -> str | None:
    if node.kind != Kind.OP:
        return node.attrs if node.kind in (Kind.CONSTANT, Kind.DEFAULT) else None
    if node.type == CONSTANT_TYPE:
        return node.attrs
    tensors = {name: value for name, value in attrs.decode(node.attrs).items() if _is_tensor(value)}
    return attrs.encode(tensors) if tensors else None


def _is_tensor(value: Any) -> bool:
    first = value[0] if isinstance(value, list) and value else value
    return isinstance(first, np.ndarray) or (isinstance(first, Mapping) and "bytes" in first)
