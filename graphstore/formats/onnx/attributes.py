"""A node's attributes as the plain values of `Op.attrs`."""

from collections.abc import Iterable
from typing import Any

from onnx import AttributeProto

from graphstore.formats.onnx.index import text
from graphstore.formats.onnx.tensors import Weights
from graphstore.formats.onnx.value_types import type_text

_TENSOR_FIELDS = ("t", "tensors", "sparse_tensor", "sparse_tensors")
# Proto3 writers leave out a value that is the default.
_DEFAULTS = {AttributeProto.INT: 0, AttributeProto.FLOAT: 0.0, AttributeProto.STRING: ""}


def plain_attributes(
    attributes: Iterable[AttributeProto], weights: Weights, claims: list[str]
) -> dict[str, Any]:
    """Graphs are left out, since they become bodies. Tensors are described and taken out."""
    attrs: dict[str, Any] = {}
    weight_bytes = 0
    for attribute in attributes:
        value: Any = _DEFAULTS.get(attribute.type, [])
        for descriptor, content in attribute.ListFields():
            field = descriptor.name
            if field in ("i", "f"):
                value = content
            elif field in ("ints", "floats"):
                value = list(content)
            elif field in ("s", "strings"):
                value = _string(content) if field == "s" else list(map(_string, content))
            elif field in ("tp", "type_protos"):
                value = type_text(content) if field == "tp" else list(map(type_text, content))
            elif field in _TENSOR_FIELDS:
                is_list = field.endswith("s")
                taken = [weights.take(t, claims) for t in (content if is_list else [content])]
                weight_bytes += sum(tensor["bytes"] for tensor in taken)
                value = taken if is_list else taken[0]
            elif field in ("g", "graphs"):
                value = None
        if attribute.ref_attr_name:
            value = {"ref": text(attribute.ref_attr_name)}
        if value is not None:
            attrs[text(attribute.name)] = value
    if weight_bytes:
        attrs["weight_bytes"] = weight_bytes
    return attrs


def _string(content: bytes) -> str | bytes:
    try:
        return content.decode()
    except UnicodeDecodeError:
        return content
