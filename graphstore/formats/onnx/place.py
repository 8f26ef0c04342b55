"""A place in a model's skeleton: the types of the values seen there, and what its call gives."""

from collections import ChainMap
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

from onnx import (
    AttributeProto,
    FunctionProto,
    GraphProto,
    ModelProto,
    NodeProto,
    TypeProto,
    ValueInfoProto,
    checker,
    shape_inference,
)

from graphstore.dataflow.extraction import owners_of
from graphstore.dataflow.structure import Structure
from graphstore.errors import InputError
from graphstore.formats.onnx import SKELETON
from graphstore.formats.onnx.index import (
    STANDARD_DOMAINS,
    Block,
    Index,
    add_name,
    graphs_of,
    nodes_within,
    text,
)
from graphstore.formats.onnx.order import sort_model
from graphstore.formats.onnx.tensors import parse_skeleton, restore_if_small
from graphstore.formats.onnx.value_types import block_types, declared_types
from graphstore.graph.column import Column
from graphstore.graph.once import once
from graphstore.graph.parts import Parts

Arguments = dict[str, AttributeProto]

_MOST_PASSES = 4
_HIGHEST_RANK = 64


class _Step(NamedTuple):
    """Into a block, through the node that holds or calls it."""

    node: NodeProto
    block: Block


class _Skeleton:
    """Parsed and inferred once, for a model and all its cuts. Nothing may change it."""

    def __init__(self, parts: Parts) -> None:
        self.index = Index(parse_skeleton(parts.blobs))
        self.declared = cache(block_types)
        # The main graph as inference annotates it, and the types in it.
        self.inferred: tuple[GraphProto, dict[str, TypeProto]] | None = None


_skeletons: WeakKeyDictionary[Column, _Skeleton] = WeakKeyDictionary()


class Place:
    """Where a scope of a dataflow lies in its skeleton, which for a cut is of the whole model."""

    def __init__(self, parts: Parts, structure: Structure, scope: int) -> None:
        if (skeleton := _skeletons.get(parts.blobs[SKELETON])) is None:
            skeleton = _skeletons[parts.blobs[SKELETON]] = _Skeleton(parts)
        self._skeleton, self._blobs = skeleton, parts.blobs
        self.index = index = skeleton.index
        self._home = home = index.blocks[structure.scopes[scope].source]
        # The nodes round the scope say which call of a function it lies in.
        owners = owners_of(parts, structure, scope)
        self._steps: list[_Step] = []
        while home.number:
            owner = home.owner
            if home.parent is None:
                owner = {index.callee(index.nodes[n]): n for n in owners}[home]
            self._steps.insert(0, _Step(index.nodes[owner], home))
            home = index.homes[owner]

        # What the innermost call gives for the attributes of its function.
        self._arguments: list[Arguments] = [{}]
        for node, block in self._steps:
            arguments = self._arguments[-1]
            if isinstance(block.proto, FunctionProto):
                (call,) = resolved([node], arguments)
                arguments = {a.name: a for a in (*block.proto.attribute_proto, *call.attribute)}
            self._arguments.append(arguments)

    def standalone(self, nodes: Iterable[NodeProto]) -> ModelProto:
        """A model of these nodes, with all that they refer to in a function filled in."""
        return self._model(nodes, len(self._steps))

    def _model(self, nodes: Iterable[NodeProto], depth: int) -> ModelProto:
        whole = self.index.model
        opsets = {opset.domain: opset for opset in whole.opset_import}
        for _, block in self._steps[:depth]:
            if isinstance(block.proto, FunctionProto):
                opsets |= {opset.domain: opset for opset in block.proto.opset_import}
        graph = GraphProto(node=resolved(nodes, self._arguments[depth]))
        return ModelProto(
            ir_version=whole.ir_version,
            opset_import=opsets.values(),
            graph=graph,
            functions=self.index.functions_for(graph.node),
        )

    def blocks(self) -> list[Block]:
        """The blocks whose values can be seen here, outermost first."""
        return self._home.enclosing()[::-1]

    def type_of(self, value: str) -> TypeProto | None:
        """As declared; else, or if that leaves the rank open, as inferred."""
        declared = self._declared.get(value)
        return self._inferred.get(value, declared) if lacks_rank(declared) else declared

    @once
    def _declared(self) -> Mapping[str, TypeProto]:
        return ChainMap(*map(self._skeleton.declared, self._home.enclosing()))

    @once
    def _inferred(self) -> Mapping[str, TypeProto]:
        """Shape inference does not annotate functions, so each is run as a model of its own."""
        if self._skeleton.inferred is None:
            graph = self.infer(self.index.model)
            self._skeleton.inferred = graph, declared_types(graph)
        graph, types = self._skeleton.inferred[0], ChainMap(self._skeleton.inferred[1])
        for depth, (node, block) in enumerate(self._steps, 1):
            proto = block.proto
            if isinstance(proto, FunctionProto):
                model = self._model(proto.node, depth)
                model.graph.value_info.extend(proto.value_info)
                for name, operand in zip(proto.input, map(text, node.input), strict=False):
                    model.graph.input.append(value_info(name, types.get(operand)))
                graph, types = self.infer(model), ChainMap()
            else:
                twin = next((other for other in graph.node if other.output == node.output), node)
                graph = dict(graphs_of(twin.attribute)).get(block.name, proto)
            types = types.new_child(declared_types(graph))
        return types

    def infer(self, model: ModelProto) -> GraphProto:
        """A sorted copy of the graph of all or part of the skeleton, with the types found in it."""
        copy = ModelProto()
        copy.CopyFrom(model)
        for tensor in Index(copy).tensors():
            restore_if_small(tensor, self._blobs)
        return _inferred_graph(copy)


def value_info(name: str | bytes, value_type: TypeProto | None) -> ValueInfoProto:
    value = ValueInfoProto(type=value_type)
    add_name(value, "name", name)
    return value


def resolved(nodes: Iterable[NodeProto], arguments: Arguments) -> list[NodeProto]:
    """Copies in which each `ref_attr_name` has given way to its argument, or gone with none."""
    copies = list(GraphProto(node=nodes).node)
    for node in nodes_within(copies):
        for position, attribute in reversed(list(enumerate(node.attribute))):
            if attribute.ref_attr_name in arguments:
                name = attribute.name
                attribute.CopyFrom(arguments[attribute.ref_attr_name])
                attribute.name = name
            elif attribute.ref_attr_name:
                del node.attribute[position]
    return copies


def _inferred_graph(model: ModelProto) -> GraphProto:
    """The model's graph with whatever types can be inferred, which may be none. It is sorted."""
    with suppress(InputError):
        sort_model(model)
    with suppress(shape_inference.InferenceError, checker.ValidationError, ValueError):
        for _ in range(_MOST_PASSES):
            model = shape_inference.infer_shapes(model, data_prop=True)
            if not _rank_reshapes(model.graph):
                break
    return model.graph


def _rank_reshapes(graph: GraphProto) -> bool:
    """A Reshape's output has an axis for each entry of its shape, even if their values are open."""
    types = {value.name: value.type.tensor_type for value in (*graph.value_info, *graph.input)}
    has_changed = False
    for node in graph.node:
        if node.op_type != "Reshape" or node.domain not in STANDARD_DOMAINS:
            continue
        ends = [types.get(name) for name in (*node.input[1:], *node.output)]
        if len(ends) != 2 or ends[0] is None or ends[1] is None or ends[1].HasField("shape"):
            continue
        entries = [axis.dim_value for axis in ends[0].shape.dim]
        if len(entries) == 1 and 0 < entries[0] <= _HIGHEST_RANK:
            for _ in range(entries[0]):
                ends[1].shape.dim.add()
            has_changed = True
    return has_changed


def lacks_rank(value_type: TypeProto | None) -> bool:
    """ONNX's checker wants a rank for each tensor at a model's ends."""
    if value_type is None:
        return True
    return value_type.HasField("tensor_type") and not value_type.tensor_type.HasField("shape")
