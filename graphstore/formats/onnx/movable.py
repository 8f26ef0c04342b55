"""Which tensors may leave a model's file, if other programs are still to load it.

Shape inference reads the values of some operands, and does so before external data is loaded.
And `onnx.load` looks for external data in only some of the places where a tensor may be.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator

from onnx import TensorProto

from graphstore.formats.onnx.index import Block, Index, tensors_of

# The operators whose inference reads these operands, at any opset, in ONNX or in ONNX Runtime.
_READERS = {
    (0,): "BlackmanWindow ConstantOfShape HammingWindow HannWindow",
    (0, 1): "MelWeightMatrix OneHot",
    (0, 1, 2): "Range",
    (1,): """AffineGrid CenterCropPad Expand ExpandDims Pack ReduceL1 ReduceL2 ReduceLogSum
        ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Reshape
        Split SplitToSequence Squeeze Tile TopK Unpack Unsqueeze Upsample""",
    (1, 2): "Col2Im DFT",
    (1, 2, 3): "Resize",
    (1, 2, 3, 4): "Slice",
    (1, 3): "Pad STFT",
}
_READ_OPERANDS = {op: operands for operands, ops in _READERS.items() for op in ops.split()}
# Those that are not integers are bounds, or scales for each axis.
_MOST_SCALES = 32

_Value = tuple[Block, str]  # the block that defines it, and its name
_Place = _Value | int  # or a node's number


def movable_tensors(index: Index) -> Iterator[TensorProto]:
    """Those that may be external data."""
    read: set[_Place] = {
        _value(home, node.input[position])
        for node, home in zip(index.nodes, index.homes, strict=True)
        for position in _READ_OPERANDS.get(node.op_type, ())
        if position < len(node.input) and node.input[position]
    }
    # A runtime drops an Identity or a needless Cast, or inlines a branch, and then infers again.
    upstream = _upstream(index, read)
    for tensor, value in _loaded_tensors(index):
        may_reach = value is None or value in upstream
        if value not in read and not (may_reach and _is_like_a_shape(tensor)):
            yield tensor


def _is_like_a_shape(tensor: TensorProto) -> bool:
    is_index = tensor.data_type in (TensorProto.INT32, TensorProto.INT64)
    return len(tensor.dims) <= 1 and (is_index or math.prod(tensor.dims) <= _MOST_SCALES)


def _value(block: Block, name: str) -> _Value:
    while name not in block.producers and block.parent:
        block = block.parent
    return block, name


def _loaded_tensors(index: Index) -> Iterator[tuple[TensorProto, _Value | None]]:
    """Those whose external data `onnx.load` loads, each with the value that it is, if any.

    It passes over sparse tensors, training graphs, functions' default attributes, and the
    initializers of bodies in functions.
    """
    roots = index.blocks[: 1 + len(index.model.functions)]
    pending = [(root, root.number == 0) for root in roots]
    for block, is_main in pending:  # It grows as bodies are met.
        for number in block.initializers if is_main else ():
            if isinstance(tensor := index.initializers[number], TensorProto):
                yield tensor, (block, tensor.name)
        for node in map(index.nodes.__getitem__, block.nodes):
            value = (block, node.output[0]) if node.op_type == "Constant" and node.output else None
            held = (tensor for attribute in node.attribute for tensor in tensors_of(attribute))
            yield from ((tensor, value) for tensor in held if isinstance(tensor, TensorProto))
        for child in block.children:
            if all(attribute.type for attribute in index.nodes[child.owner].attribute):
                pending.append((child, is_main))


def _upstream(index: Index, values: set[_Place]) -> set[_Place]:
    """These values, and all that they are computed from."""
    sources = defaultdict(list)
    for place, source in _flows(index):
        sources[place].append(source)
    found, pending = set(values), list(values)
    while pending:
        new = set(sources[pending.pop()]) - found
        found |= new
        pending += new
    return found


def _flows(index: Index) -> Iterator[tuple[_Place, _Place]]:
    """Each place, with each one that it gets values from."""

    def values(block: Block, names: Iterable[str]) -> list[_Value]:
        return [_value(block, name) for name in names]

    for number, (node, home) in enumerate(zip(index.nodes, index.homes, strict=True)):
        inputs, outputs = values(home, node.input), values(home, node.output)
        if callee := index.callee(node):
            yield from zip(values(callee, callee.arguments), inputs, strict=False)
            yield from zip(outputs, values(callee, callee.ends("output")), strict=False)
        elif node.op_type not in ("Shape", "Size"):
            yield from ((output, number) for output in outputs)
            yield from ((number, value) for value in inputs if value[1])
    for body in index.blocks:
        if body.parent:
            yield from ((argument, body.owner) for argument in values(body, body.arguments))
            yield from ((body.owner, result) for result in values(body, body.ends("output")))
