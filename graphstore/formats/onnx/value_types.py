"""The types that a graph or function declares for its values, and types as text."""

import re

from onnx import GraphProto, TensorProto, TypeProto, helper

from graphstore.formats.onnx.index import Block, Initializer, name_of, text
from graphstore.system.reporting import quoted

_ELEMENTS: dict[int, str] = {number: name.lower() for name, number in TensorProto.DataType.items()}
# With NumPy's names, where they differ from ONNX's.
_NUMBERS = {name: number for number, name in _ELEMENTS.items() if number}
_NUMBERS |= {"float32": TensorProto.FLOAT, "float64": TensorProto.DOUBLE}
_WRAPPED = re.compile(r"\s*(\w+)\s*\((.*)\)\s*", re.DOTALL)
_TENSOR = re.compile(r"\s*(\w+)\s*(?:\[(.*)\])?\s*", re.DOTALL)
# A symbolic size may be a formula, such as max(1,n).
_BETWEEN_SIZES = re.compile(r",(?![^()]*\))")
# Mistyped numbers, such as 2x3 or -2, would pass for the names of sizes.
_NO_SYMBOL = re.compile(r"|[-+.]?\d[\d\s.x*;]*|.*[][].*")
_DEEPEST_TYPE = 16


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


def parse_type(written: str) -> TypeProto:
    """The way back from `type_text`, in any letter case. ValueError says what is wrong."""
    whole = inner = TypeProto()
    for _ in range(_DEEPEST_TYPE):
        wrapped = _WRAPPED.fullmatch(written)
        kind, written = (wrapped[1].lower(), wrapped[2]) if wrapped else ("tensor", written)
        if kind in ("tensor", "sparse_tensor"):
            _parse_tensor(written, getattr(inner, f"{kind}_type"))
            return whole
        first, _, rest = written.partition(",")
        if kind == "opaque":
            inner.opaque_type.domain, inner.opaque_type.name = first.strip(), rest.strip()
            return whole
        if kind == "map":
            inner.map_type.key_type = _parse_element(first.strip())
            inner, written = inner.map_type.value_type, rest
        elif kind in ("sequence", "optional"):
            inner = getattr(inner, f"{kind}_type").elem_type
        else:
            raise ValueError(f"{quoted(kind)} is not a kind of type, and sizes go in [ ]")
    raise ValueError("it is nested too deeply")


def _parse_tensor(written: str, tensor: TypeProto.Tensor) -> None:
    if not (match := _TENSOR.fullmatch(written)):
        raise ValueError("it is not an element type and then sizes in [ ]")
    tensor.elem_type = _parse_element(match[1])
    if match[2] is None:
        return
    tensor.shape.SetInParent()
    for size in map(str.strip, _BETWEEN_SIZES.split(match[2]) if match[2].strip() else ()):
        dim = tensor.shape.dim.add()
        if size.isdecimal():
            dim.dim_value = int(size)
        elif size not in ("?", "-1", "None"):
            if _NO_SYMBOL.fullmatch(size):
                raise ValueError(f"{quoted(size)} is not a size")
            dim.dim_param = size


def _parse_element(name: str) -> int:
    if name.lower() not in _NUMBERS:
        raise ValueError(f"{quoted(name)} is not among {', '.join(list(_NUMBERS)[:13])} and so on")
    return _NUMBERS[name.lower()]
