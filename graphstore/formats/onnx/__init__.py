"""ONNX models. A model becomes a `Dataflow`, which keeps the model itself in its blobs.

One blob is the *skeleton*: the model without its large tensors. Each of those is a blob of its
own, so that versions share it. Operators and constants carry their numbers in the skeleton.
"""

import re
from typing import TYPE_CHECKING

from graphstore.formats.base.format import Format, Head
from graphstore.formats.base.source import Source
from graphstore.formats.options import ReadOptions, WriteOptions
from graphstore.graph import Graph
from graphstore.graph.parts import Parts
from graphstore.system.optional import require

if TYPE_CHECKING:
    from graphstore.dataflow.origin import Origin
    from graphstore.dataflow.structure import Structure

SKELETON = "onnx"
# Before it, every initializer is listed among the inputs, and yet a caller cannot replace it.
FIRST_IR_WITH_PLAIN_INITIALIZERS = 4


def read(source: Source, options: ReadOptions) -> Graph:
    require("onnx", "reading an ONNX model")
    from graphstore.formats.onnx.reader import import_model

    return import_model(source, options.encoding)


def write_model(graph: Graph, path: str, options: WriteOptions) -> None:
    require("onnx", "writing an ONNX model")
    from graphstore.formats.onnx.writer import export_model

    export_model(graph, path, options)


def origin_of(parts: Parts, structure: "Structure") -> "Origin":
    require("onnx", "reading an ONNX model's types, weights or functions")
    from graphstore.formats.onnx.origin import ModelOrigin

    return ModelOrigin(parts, structure)


def _is_model(head: Head) -> bool:
    """Each form begins with the IR version."""
    return bool(
        re.match(rb"\x08[\x01-\x20][\x12\x1a\x22\x28\x32\x3a\x42]", head.data)
        or re.match(rb'(\s|#.*\n)*+(<\s*|\{\s*")?ir_?[vV]ersion"?\s*:', head.text)
    )


FORMATS = [
    Format(
        "onnx",
        "ONNX",
        ".onnx .textproto .pbtxt .prototxt .txtpb .onnxtxt .onnxtext .onnxjson",
        _is_model,
        read=read,
        write_model=write_model,
        read_options="encoding",
        write_options="sort external_data",
    )
]
