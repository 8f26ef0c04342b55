"""The model of a cut: the nodes and initializers that `extract` kept, between typed ends."""

from collections.abc import Mapping

from onnx import GraphProto, ModelProto, TensorProto, TypeProto

from graphstore.dataflow.extraction import enclosing_owners
from graphstore.dataflow.ops import Body
from graphstore.dataflow.structure import Structure
from graphstore.errors import InputError
from graphstore.formats.onnx import FIRST_IR_WITH_PLAIN_INITIALIZERS
from graphstore.formats.onnx.index import Index, text
from graphstore.formats.onnx.place import Place, lacks_rank, value_info
from graphstore.formats.onnx.tensors import parse_skeleton
from graphstore.formats.onnx.value_types import declared_types
from graphstore.graph.parts import Parts
from graphstore.system.reporting import quoted, warn

Types = Mapping[str, TypeProto]


def model_of(parts: Parts, structure: Structure) -> ModelProto:
    """A new skeleton of just this dataflow, with its operators in their listed order."""
    if enclosing_owners(parts) is None:
        return parse_skeleton(parts.blobs)
    return cut_model(Place(parts, structure, 0), structure.bodies([0])[0], {})


def cut_model(place: Place, body: Body, given: Types) -> ModelProto:
    """The types that are `given` count for more than the model's own."""
    index, whole = place.index, place.index.model
    part = place.standalone(index.nodes[op._source.index] for op in body.ops)
    graph = part.graph
    graph.name = text(place.blocks()[-1].proto.name) or "cut"
    for source in body._constant_sources.values():
        tensor = index.initializers[source.index]
        if isinstance(tensor, TensorProto):
            graph.initializer.append(tensor)
        else:
            graph.sparse_initializer.append(tensor)
    _add_ends(graph, body, place, given)
    _add_annotations(graph, body, place)
    if given:
        _retype(part, body, place, given)
    if untyped := [text(value.name) for value in graph.output if not value.HasField("type")]:
        warn(
            f"the output {quoted(untyped[0])} has no type: shape inference does not find one\n"
            "Give it to extract in types= (--type VALUE=TYPE)."
        )
    if whole.ir_version < FIRST_IR_WITH_PLAIN_INITIALIZERS:
        types = declared_types(GraphProto(initializer=graph.initializer))
        graph.input.extend(value_info(t.name, types[text(t.name)]) for t in graph.initializer)

    model = ModelProto()
    model.CopyFrom(whole)
    for field in "opset_import", "functions", "training_info":
        model.ClearField(field)
    model.graph.CopyFrom(graph)
    model.opset_import.extend(part.opset_import)
    model.functions.extend(part.functions)
    return model


def _add_ends(graph: GraphProto, body: Body, place: Place, given: Types) -> None:
    spelling = {text(name): name for block in place.blocks() for name in block.producers}
    types = {v: given.get(v) or place.type_of(v) for v in (*body.inputs, *body.outputs)}
    if untyped := [value for value in body.inputs if types[value] is None]:
        raise InputError(
            f"the type of the input {quoted(untyped[0])} is neither declared nor found by shape "
            f'inference\nGive it to extract as types={{{quoted(untyped[0])}: "float[1,?]"}} '
            "(--type VALUE=TYPE), or cut at another value."
        )
    for ends, values in (graph.input, body.inputs), (graph.output, body.outputs):
        ends.extend(value_info(spelling.get(value, value), types[value]) for value in values)


def _add_annotations(graph: GraphProto, body: Body, place: Place) -> None:
    """Keep what the model says about the values that remain."""
    ends = {*body.inputs, *body.outputs}
    inner = {*body.constants, *(value for op in body.ops for value in op.outputs)} - ends
    for block in place.blocks():
        proto = block.proto
        graph.value_info.extend(value for value in proto.value_info if text(value.name) in inner)
        if isinstance(proto, GraphProto):
            graph.quantization_annotation.extend(
                note
                for note in proto.quantization_annotation
                if text(note.tensor_name) in ends or text(note.tensor_name) in inner
            )


def _retype(model: ModelProto, body: Body, place: Place, given: Types) -> None:
    """Declare the given types, forget what they make untrue, and infer the outputs' again."""
    graph = model.graph
    pairs = [(place.type_of(value), given[value]) for value in body.inputs if value in given]
    changes = [(old, new) for old, new in pairs if old and not _refines(new, old)]
    are_only_shapes = all(_element(old) == _element(new) != 0 for old, new in changes)
    for block in Index(model).blocks if changes else ():
        values = list(block.proto.value_info)
        if isinstance(block.proto, GraphProto):
            values += [*block.proto.output, *(block.proto.input if block.parent else ())]
        for value in values:
            if are_only_shapes and _element(value.type):
                value.type.tensor_type.ClearField("shape")
            else:
                value.ClearField("type")
    made = (name for node in graph.node for name in node.output if text(name) in given)
    listed = {value.name for value in (*graph.output, *graph.value_info)}
    graph.value_info.extend(value_info(name, None) for name in made if name not in listed)
    for value in (*graph.output, *graph.value_info):
        if text(value.name) in given:
            value.type.CopyFrom(given[text(value.name)])
    inferred = declared_types(place.infer(model))
    for value in graph.output:
        if text(value.name) in inferred and text(value.name) not in given:
            value.type.CopyFrom(inferred[text(value.name)])


def _element(value_type: TypeProto) -> int:
    """0 unless it is a tensor's."""
    return value_type.tensor_type.elem_type


def _refines(new: TypeProto, old: TypeProto) -> bool:
    """Whether all that is known of a value of the old type holds for one of the new."""
    if not _element(old) or _element(old) != _element(new):
        return new == old
    if lacks_rank(old) or lacks_rank(new):
        return lacks_rank(old)
    before, after = old.tensor_type.shape.dim, new.tensor_type.shape.dim
    return len(before) == len(after) and all(
        a == b or not a.HasField("dim_value") for a, b in zip(before, after, strict=True)
    )
