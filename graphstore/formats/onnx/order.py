"""A model's nodes in an order in which they can run, and its functions by which calls which."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from onnx import ModelProto, ValueInfoProto

from graphstore.dataflow.expand import Namer
from graphstore.errors import CycleError, InputError
from graphstore.formats.onnx.index import NO_NODE, Block, Index, text
from graphstore.graph import Graph
from graphstore.query import topological_sort
from graphstore.system.reporting import quoted


def sort_model(model: ModelProto) -> None:
    """Sort in place, in the "dfs" order, which leaves a sorted scope as it is.

    This reads the model rather than its dataflow, which has no scope for a function that nothing
    calls or for a training graph.
    """
    index = Index(model)
    src, dst = np.array(list(_edges(index)), np.int64).reshape(-1, 2).T
    try:
        order = topological_sort(Graph.from_edges(src, dst, len(index.nodes)), method="dfs")
    except CycleError as error:
        node = error.cycle.nodes[0]
        value = next(filter(None, index.nodes[node].output))
        raise InputError(
            f"cannot sort {index.homes[node].label}: the producer of {quoted(text(value))} lies "
            "on a cycle\nWrite the model without sorting it."
        ) from None
    # Protobuf hands out one object for a node as long as the index holds it.
    ranks = {id(index.nodes[number]): rank for rank, number in enumerate(order.tolist())}
    for block in index.blocks:
        if block.nodes:
            block.proto.node.sort(key=lambda node: ranks[id(node)])


def rename_hidden(model: ModelProto) -> None:
    """After nodes have moved: a body may reuse an outer value's name only if that comes later."""
    index = Index(model)
    clashes = [
        (block, name)
        for block in index.blocks
        for name, producer in block.producers.items()
        if name and producer != NO_NODE and _is_defined_before(block, name)
    ]
    namer = Namer(text(name) for block in index.blocks for name in block.producers if clashes)
    for home, name in clashes:
        fresh, blocks = namer.unique(text(name), "_"), [home]
        for block in blocks:  # It grows as bodies are met.
            blocks += [child for child in block.children if name not in child.producers]
            for node in block.proto.node:
                for names in node.input, node.output:
                    for position in (at for at, value in enumerate(names) if value == name):
                        names[position] = fresh
            for value in (*block.proto.output, *block.proto.value_info):
                if isinstance(value, ValueInfoProto) and value.name == name:
                    value.name = fresh


def _is_defined_before(block: Block, name: str) -> bool:
    return any(
        outer.producers.get(name, inner.owner) < inner.owner
        for inner, outer in pairwise(block.enclosing())
    )


def _edges(index: Index) -> Iterator[tuple[int, int]]:
    """From each producer to the node of the same scope that uses its value, itself or in a body."""
    uses = [
        (index.homes[number], number, value)
        for number, node in enumerate(index.nodes)
        for value in node.input
    ]
    uses += [(block, NO_NODE, value) for block in index.blocks for value in block.ends("output")]
    for block, user, value in uses:
        while value not in block.producers and block.parent:
            block, user = block.parent, block.owner
        producer = block.producers.get(value, NO_NODE)
        if value and NO_NODE not in (producer, user):
            yield producer, user


def _dependencies(index: Index) -> Graph:
    """An edge from each block to the blocks that it holds or calls."""
    edges = [(block.number, child.number) for block in index.blocks for child in block.children]
    for node, home in zip(index.nodes, index.homes, strict=True):
        if callee := index.callee(node):
            edges.append((home.number, callee.number))
    src, dst = np.array(edges, np.int64).reshape(-1, 2).T
    return Graph.from_edges(src, dst, len(index.blocks))


def innermost_first(index: Index) -> list[Block]:
    """Every block, after those that it holds or calls."""
    for function, block in zip(index.model.functions, index.blocks[1:], strict=False):
        if index.functions[function.domain, function.name, function.overload] is not block:
            raise InputError(
                f"{block.label} of the domain {quoted(text(function.domain))} is defined twice\n"
                "Remove one of the two, or give it an overload."
            )
    try:
        order = topological_sort(_dependencies(index), reverse=True)
    except CycleError as error:
        raise _recursive(index, [index.blocks[n] for n in error.cycle.nodes]) from None
    return [index.blocks[number] for number in order]


def _recursive(index: Index, cycle: list[Block]) -> InputError:
    functions = [block for block in cycle if block.parent is None]
    names = " -> ".join(quoted(text(block.proto.name)) for block in [*functions, functions[0]])
    home, call = next(
        (block, index.nodes[number])
        for block in cycle
        for number in block.nodes
        if index.callee(index.nodes[number]) is functions[0]
    )
    name = text(call.name or next(filter(None, call.output), call.op_type))
    return InputError(
        f"{functions[0].label} is recursive: {names}, by the node {quoted(name)} in {home.label}\n"
        "ONNX does not allow that. Write the repetition as a Loop."
    )
