"""Where in a model a cut lies, and what holds there: attributes, operator sets and types."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from onnx import (
    AttributeProto,
    FunctionProto,
    GraphProto,
    ModelProto,
    NodeProto,
    TypeProto,
    ValueInfoProto,
)

from graphstore.formats.onnx.index import Block, Index, graphs_of, text
from graphstore.formats.onnx.inference import inferred_graph
from graphstore.formats.onnx.value_types import declared_types

Arguments = dict[str, AttributeProto]


class Step(NamedTuple):
    """Into a block, through the node that holds or calls it."""

    node: NodeProto
    block: Block


class Place:
    def __init__(self, index: Index, home: Block, owners: Sequence[int]) -> None:
        """`owners` are the nodes round the cut, outermost first. They say which call it lies in."""
        self._index, self._home = index, home
        self._steps: list[Step] = []
        while home.number:
            owner = home.owner
            if home.parent is None:
                owner = {index.callee(index.nodes[n]): n for n in owners}[home]
            self._steps.insert(0, Step(index.nodes[owner], home))
            home = index.homes[owner]

        # What the innermost call gives for the attributes of its function.
        self._arguments: list[Arguments] = [{}]
        for node, block in self._steps:
            arguments = self._arguments[-1]
            if isinstance(block.proto, FunctionProto):
                (call,) = _resolved([node], arguments)
                arguments = {a.name: a for a in (*block.proto.attribute_proto, *call.attribute)}
            self._arguments.append(arguments)

    def standalone(self, nodes: Iterable[NodeProto]) -> ModelProto:
        """A model of these nodes, with all that they refer to in a function filled in."""
        return self._model(nodes, len(self._steps))

    def _model(self, nodes: Iterable[NodeProto], depth: int) -> ModelProto:
        whole = self._index.model
        opsets = {opset.domain: opset for opset in whole.opset_import}
        for _, block in self._steps[:depth]:
            if isinstance(block.proto, FunctionProto):
                opsets |= {opset.domain: opset for opset in block.proto.opset_import}
        return ModelProto(
            ir_version=whole.ir_version,
            opset_import=opsets.values(),
            graph=GraphProto(node=_resolved(nodes, self._arguments[depth])),
            functions=whole.functions,
        )

    def blocks(self) -> list[Block]:
        """The blocks whose values can be seen here, outermost first."""
        return self._home.enclosing()[::-1]

    def inferred_types(self) -> dict[str, TypeProto]:
        """Shape inference does not annotate functions, so each is run as a model of its own."""
        whole = ModelProto()
        whole.CopyFrom(self._index.model)
        graph = inferred_graph(whole)
        types = declared_types(graph)
        for depth, (node, block) in enumerate(self._steps, 1):
            proto = block.proto
            if isinstance(proto, FunctionProto):
                model = self._model(proto.node, depth)
                model.graph.value_info.extend(proto.value_info)
                for name, operand in zip(proto.input, map(text, node.input), strict=False):
                    model.graph.input.append(value_info(name, types.get(operand)))
                graph, types = inferred_graph(model), {}
            else:
                twin = next((other for other in graph.node if other.output == node.output), node)
                graph = dict(graphs_of(twin.attribute)).get(block.name, proto)
            types |= declared_types(graph)
        return types


def value_info(name: str | bytes, value_type: TypeProto | None) -> ValueInfoProto:
    if isinstance(name, str):
        return ValueInfoProto(name=name, type=value_type)
    # Only the parser takes a name that is not UTF-8. It reads it as field 1, with this tag.
    value = ValueInfoProto(type=value_type)
    value.MergeFromString(b"\x0a" + AttributeProto(s=name).SerializeToString()[1:])
    return value


def _resolved(nodes: Iterable[NodeProto], arguments: Arguments) -> list[NodeProto]:
    """Copies in which each `ref_attr_name` has given way to its argument, or gone with none."""
    copies = list(GraphProto(node=nodes).node)
    pending = list(copies)
    for node in pending:  # It grows as bodies are met.
        pending += [inner for _, graph in graphs_of(node.attribute) for inner in graph.node]
        for position, attribute in reversed(list(enumerate(node.attribute))):
            if attribute.ref_attr_name in arguments:
                name = attribute.name
                attribute.CopyFrom(arguments[attribute.ref_attr_name])
                attribute.name = name
            elif attribute.ref_attr_name:
                del node.attribute[position]
    return copies
