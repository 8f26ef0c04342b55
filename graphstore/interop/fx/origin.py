"""The values of a program's constants, read from its blobs without torch."""

import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphstore.dataflow import attrs
from graphstore.dataflow.origin import Origin
from graphstore.dataflow.structure import Kind, Node, Structure, stored_data
from graphstore.errors import InputError
from graphstore.graph.parts import Parts
from graphstore.interop.fx.tensors import OFFSETS, SMALL
from graphstore.system.memory import check_memory
from graphstore.system.reporting import quoted

_TYPE = re.compile(r"(?P<sparse>sparse_tensor\()?(?P<element>\w+)\[(?P<sizes>[\d,]*)\]\)?")
_IN_NUMPY = re.compile(r"bool|u?int(8|16|32|64)|float16|double|complex(64|128)")
_STORED_AS = {"float": "float32", "bfloat16": "uint16"}


def origin_of(parts: Parts, structure: Structure) -> Origin:
    return ProgramOrigin(parts, structure)


class ProgramOrigin(Origin):
    def value_type(self, value: str, scope: int) -> str | None:
        if declared := super().value_type(value, scope):
            return declared
        # A cut declares no types for its constants.
        labels = self.structure.scope_labels
        nodes = [node for node, _ in self.structure.producers(value) if labels[node] == scope]
        (record,) = self.structure.nodes(nodes)
        with stored_data():
            return None if record.kind == Kind.OP else attrs.decode(record.attrs).get("type")

    def constant(self, value: str, node: int) -> NDArray[Any]:
        (record,) = self.structure.nodes([node])
        with stored_data():
            described = attrs.decode(record.attrs)
            if isinstance(literal := described.get("value"), int | float):
                return np.array(literal)
            if "type" not in described:
                raise InputError(
                    f"the constant {quoted(value)} is {quoted(literal)}, and not a tensor\n"
                    "Take it from flow.body().constants."
                )
            if "digest" not in described:
                raise InputError(
                    f"the constant {quoted(value)} has no values: it was a meta or fake tensor\n"
                    "Load the module's weights, and export it again."
                )
            return _array(value, described["type"], self._bytes(record))

    def _bytes(self, record: Node) -> NDArray[np.uint8]:
        blobs = self.parts.blobs
        if record.blobs:
            return blobs[record.blobs[0]].numpy()
        start, end = blobs[OFFSETS].numpy().view("<i8")[record.source : record.source + 2]
        return blobs[SMALL].numpy()[start:end]


def _array(value: str, text: str, data: NDArray[np.uint8]) -> NDArray[Any]:
    if not (match := _TYPE.fullmatch(text)):
        raise ValueError(f"{text} is not the type of a weight")
    element, shape = match["element"], [int(size) for size in match["sizes"].split(",") if size]
    if element not in _STORED_AS and not _IN_NUMPY.fullmatch(element):
        raise InputError(
            f"the constant {quoted(value)} is of {element}, which NumPy does not have\n"
            "Take it from the program's state_dict."
        )
    dtype = np.dtype(_STORED_AS.get(element, element))
    if match["sparse"]:
        check_memory(math.prod(shape) * dtype.itemsize, quoted(value))
        count = len(data) // (8 * len(shape) + dtype.itemsize)
        indices, values = np.split(data, [8 * len(shape) * count])
        array = np.zeros(shape, dtype)
        rows = indices.view(np.int64).reshape(len(shape), count)
        array.put(np.ravel_multi_index(tuple(rows), shape), values.view(dtype))
    else:
        array = data.copy().view(dtype).reshape(shape)
    if element == "bfloat16":  # It is the upper half of a float32.
        array = array.astype(np.uint32)
        array <<= 16
        return array.view(np.float32)
    return array
