"""The types that a graph or function declares for its values, and types as text."""

from onnx import GraphProto, TensorProto, TypeProto, helper

from graphstore.formats.onnx.index import Block, Initializer, name_of, text

_ELEMENTS: dict[int, str] = {number: name.lower() for name, number in TensorProto.DataType.items()}


def declared_types(graph: GraphProto) -> dict[str, TypeProto]:
    """By value name. An input's or output's own entry counts for more than the value info."""
    types = {}
    initializers: list[Initializer] = [*graph.initializer, *graph.sparse_initializer]
    for tensor in initializers:
        types[text(name_of(tensor))] = helper.make_tensor_type_proto(_element(tensor), tensor.dims)
    for value in *graph.value_info, *graph.output, *graph.input:
        if _is_known(value.type):
            types[text(value.name)] = value.type
    return types


def block_types(block: Block) -> dict[str, TypeProto]:
    if isinstance(block.proto, GraphProto):
        return declared_types(block.proto)
    return declared_types(GraphProto(value_info=block.proto.value_info))


def _is_known(value_type: TypeProto) -> bool:
    kind = value_type.WhichOneof("value")
    return bool(value_type.tensor_type.elem_type if kind == "tensor_type" else kind)


def _element(tensor: Initializer) -> int:
    return (tensor if isinstance(tensor, TensorProto) else tensor.values).data_type


def tensor_type_text(tensor: Initializer) -> str:
    return f"{_element_text(_element(tensor))}[{','.join(map(str, tensor.dims))}]"


def _element_text(element: int) -> str:
    return _ELEMENTS.get(element, f"type{element}")


def type_text(value_type: TypeProto) -> str:
    """Such as `float[batch,3,?]` or `sequence(int64[])`. An unknown rank has no brackets."""
    field = value_type.WhichOneof("value")
    if field is None:
        return ""
    kind, inner = field.removesuffix("_type"), getattr(value_type, field)
    if kind in ("sequence", "optional"):
        return f"{kind}({type_text(inner.elem_type)})"
    if kind == "map":
        return f"map({_element_text(inner.key_type)},{type_text(inner.value_type)})"
    if kind == "opaque":
        return f"opaque({text(inner.domain)},{text(inner.name)})"
    sizes = [
        str(dim.dim_value) if dim.HasField("dim_value") else text(dim.dim_param) or "?"
        for dim in inner.shape.dim
    ]
    tensor: str = _element_text(inner.elem_type) + f"[{','.join(sizes)}]" * inner.HasField("shape")
    return tensor if kind == "tensor" else f"{kind}({tensor})"
