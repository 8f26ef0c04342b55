"""The model of a cut: the nodes and initializers that `extract` kept, between typed ends."""

from onnx import GraphProto, ModelProto, TensorProto

from graphstore.dataflow.extraction import enclosing_owners
from graphstore.dataflow.ops import Body
from graphstore.dataflow.structure import Structure
from graphstore.errors import InputError
from graphstore.formats.onnx.index import Index, text
from graphstore.formats.onnx.order import called_functions
from graphstore.formats.onnx.place import Place, value_info
from graphstore.formats.onnx.tensors import parse_skeleton
from graphstore.formats.onnx.value_types import declared_types
from graphstore.graph.parts import Parts
from graphstore.system.reporting import quoted, warn

FIRST_IR_WITH_PLAIN_INITIALIZERS = 4


def model_of(parts: Parts, structure: Structure) -> ModelProto:
    """A new skeleton of just this dataflow, with its operators in their listed order."""
    if enclosing_owners(parts) is None:
        return parse_skeleton(parts.blobs)
    return _cut_model(Place(parts, structure, 0), structure.bodies([0])[0])


def _cut_model(place: Place, body: Body) -> ModelProto:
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
    _add_ends(graph, body, place)
    _add_annotations(graph, body, place)
    if whole.ir_version < FIRST_IR_WITH_PLAIN_INITIALIZERS:
        types = declared_types(GraphProto(initializer=graph.initializer))
        graph.input.extend(value_info(t.name, types[text(t.name)]) for t in graph.initializer)

    model = ModelProto()
    model.CopyFrom(whole)
    for field in "opset_import", "functions", "training_info":
        model.ClearField(field)
    model.graph.CopyFrom(graph)
    model.opset_import.extend(part.opset_import)
    is_called = called_functions(Index(part))
    model.functions.extend(f for f, called in zip(part.functions, is_called, strict=True) if called)
    return model


def _add_ends(graph: GraphProto, body: Body, place: Place) -> None:
    spelling = {text(name): name for block in place.blocks() for name in block.producers}
    types = {value: place.type_of(value) for value in (*body.inputs, *body.outputs)}
    if untyped := [value for value in body.inputs if types[value] is None]:
        raise InputError(
            f"the type of the input {quoted(untyped[0])} is neither declared nor found by shape "
            f'inference\nGive it to extract as types={{{quoted(untyped[0])}: "float[1,?]"}} '
            "(--type VALUE=TYPE), or cut at another value."
        )
    if untyped := [value for value in body.outputs if types[value] is None]:
        warn(
            f"the output {quoted(untyped[0])} has no type: shape inference does not find one\n"
            "Give it to extract in types= (--type VALUE=TYPE)."
        )
    for ends, values in (graph.input, body.inputs), (graph.output, body.outputs):
        ends.extend(value_info(spelling.get(value, value), types[value]) for value in values)


def _add_annotations(graph: GraphProto, body: Body, place: Place) -> None:
    """Keep what the model says about the values that remain."""
    ends = {*body.inputs, *body.outputs}
    inner = {*body.constants, *(value for op in body.ops for value in op.outputs)} - ends
    given = [value for value in place.given if value in inner]
    graph.value_info.extend(value_info(value, place.given[value]) for value in given)
    declared = inner.difference(given)
    for block in place.blocks():
        proto = block.proto
        graph.value_info.extend(value for value in proto.value_info if text(value.name) in declared)
        if isinstance(proto, GraphProto):
            graph.quantization_annotation.extend(
                note
                for note in proto.quantization_annotation
                if text(note.tensor_name) in ends or text(note.tensor_name) in inner
            )
