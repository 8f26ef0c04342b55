"""From a model's file to a `Dataflow`."""

from collections import ChainMap
from collections.abc import Iterable
from functools import cache
from typing import Any

from blake3 import blake3
from onnx import AttributeProto, FunctionProto, ModelProto, NodeProto

from graphstore.dataflow.dataflow import Dataflow, build
from graphstore.dataflow.ops import Body, Op
from graphstore.dataflow.ops import Source as Origin
from graphstore.errors import InputError
from graphstore.formats.base.source import Source
from graphstore.formats.onnx import SKELETON
from graphstore.formats.onnx.codec import decode, not_a_model
from graphstore.formats.onnx.external import ExternalReader
from graphstore.formats.onnx.index import STANDARD_DOMAINS, Block, Index, graphs_of, name_of, text
from graphstore.formats.onnx.order import innermost_first
from graphstore.formats.onnx.tensors import Weights, blob_of
from graphstore.formats.onnx.value_types import block_types, type_text
from graphstore.system.reporting import counted, progress, quoted, warn

_RULES = {
    "If": "onnx_if",
    "Loop": "onnx_loop",
    "Scan": "onnx_scan",
    "SequenceMap": "onnx_sequence_map",
}
_LAST_OPSET_WITH_BATCHED_SCAN = 8

_TENSOR_FIELDS = ("t", "tensors", "sparse_tensor", "sparse_tensors")
# Proto3 writers leave out a value that is the default.
_DEFAULTS = {AttributeProto.INT: 0, AttributeProto.FLOAT: 0.0, AttributeProto.STRING: ""}


def import_model(source: Source, encoding: str | None) -> Dataflow:
    model = decode(source, encoding)
    _check_domains(model, source.label)
    external = ExternalReader(source)
    flow = describe_model(model, Weights(external))
    external.warn_of_missing()
    return flow


def describe_model(model: ModelProto, weights: Weights) -> Dataflow:
    """The model's dataflow. What is left of the model is its skeleton."""
    index = Index(model)
    describer = _Describer(index, weights)
    with progress(f"Reading {counted(len(index.nodes), 'operator')}", len(index.nodes)) as advance:
        for block in innermost_first(index):
            describer.describe(block)
            advance(len(block.nodes))
    metadata = {
        "ir_version": model.ir_version,
        "opsets": opsets_of(model),
        "producer": f"{text(model.producer_name)} {text(model.producer_version)}".strip(),
    }
    blobs = {SKELETON: blob_of(model.SerializeToString()), **weights.blobs}
    return build(describer.bodies[0], metadata=metadata, blobs=blobs)


def _domain(name: str) -> str:
    return "" if name in STANDARD_DOMAINS else text(name)


def opsets_of(holder: ModelProto | FunctionProto) -> dict[str, int]:
    return {_domain(opset.domain): opset.version for opset in holder.opset_import}


def _check_domains(model: ModelProto, label: str) -> None:
    """The operator sets follow the graph in the file, so one that is cut short may lack some."""
    used = {_domain(node.domain) for node in model.graph.node}
    missing = used - opsets_of(model).keys() if model.opset_import else set()
    if "" in missing:
        raise not_a_model(label, "it does not import the standard operator set, which it uses")
    if missing:
        warn(f"{label} uses the domain {quoted(min(missing))} and does not import it")


class _Describer:
    """Makes a `Body` of each block, once those that it holds and calls have theirs."""

    def __init__(self, index: Index, weights: Weights) -> None:
        self._index, self._weights = index, weights
        self._types = cache(block_types)
        self.bodies: dict[int, Body] = {}
        self._defaults: dict[int, dict[str, Any]] = {}

    def describe(self, block: Block) -> None:
        proto, may_claim = block.proto, self._may_claim(block)
        bodies: dict[int, list[Block]] = {}
        for child in block.children:
            bodies.setdefault(child.owner, []).append(child)
        ops = [self._op(number, bodies.get(number, []), may_claim) for number in block.nodes]
        constants, origins = self._constants(block, may_claim)
        if isinstance(proto, FunctionProto):
            self._defaults[block.number] = self._function_defaults(proto)
            names = {*proto.input, *proto.output}
            ends = [value for value in proto.value_info if value.name in names]
        else:
            ends = [*proto.output, *proto.input]
        self.bodies[block.number] = Body(
            ops,
            map(text, block.arguments),
            map(text, block.ends("output")),
            constants=constants,
            types={text(value.name): type_text(value.type) for value in ends},
            _source=Origin(block.number),
            _constant_sources=origins,
        )

    def _may_claim(self, block: Block) -> bool:
        """A cut drops the blobs that other nodes claim. Any call may need those of functions."""
        while block.parent and not self._index.callee(self._index.nodes[block.owner]):
            block = block.parent
        return block.number == 0

    def _constants(self, block: Block, may_claim: bool) -> tuple[dict[str, Any], dict[str, Origin]]:
        constants, origins = {}, {}
        for number in block.initializers:
            tensor = self._index.initializers[number]
            name = text(name_of(tensor))
            if name in constants:
                raise InputError(
                    f"the value {quoted(name)} is produced twice in {block.label}: "
                    "by two initializers\nGive one of the two another name."
                )
            claims: list[str] = []
            constants[name] = self._weights.take(tensor, claims)
            origins[name] = Origin(number, tuple(claims) if may_claim else ())
        return constants, origins

    def _function_defaults(self, function: FunctionProto) -> dict[str, Any]:
        defaults = plain_attributes(function.attribute_proto, self._weights, [])
        for name, graph in graphs_of(function.attribute_proto):
            defaults[name] = {"digest": blake3(graph.SerializeToString()).hexdigest(16)}
        return defaults

    def _op(self, number: int, children: list[Block], may_claim: bool) -> Op:
        node, home = self._index.nodes[number], self._index.homes[number]
        claims: list[str] = []
        attrs = plain_attributes(node.attribute, self._weights, claims)
        bodies = [(child.name, self.bodies[child.number]) for child in children]
        if callee := self._index.callee(node):
            rule, claims = "onnx_function", []
            attrs = self._defaults[callee.number] | attrs
            bodies.insert(0, (text(node.op_type), self.bodies[callee.number]))
        else:
            rule = self._rule(node, home)
        if rule == "onnx_sequence_map":
            attrs["tensor_inputs"] = self._tensor_inputs(node, home)
        if domain := _domain(node.domain):
            attrs["onnx.domain"] = domain
        if node.overload:
            attrs["onnx.overload"] = text(node.overload)
        if len(dict(bodies)) < len(bodies):
            raise InputError(
                f"the {quoted(text(node.op_type))} node {quoted(text(node.name))} in {home.label} "
                "has two bodies of one name\nRemove or rename one of its attributes."
            )
        return Op(
            text(node.name),
            text(node.op_type),
            map(text, node.input),
            map(text, node.output),
            attrs=attrs,
            bodies=dict(bodies),
            rule=rule,
            _source=Origin(number, tuple(claims) if may_claim else ()),
        )

    def _rule(self, node: NodeProto, home: Block) -> str:
        if node.op_type not in _RULES or node.domain not in STANDARD_DOMAINS:
            return "none"
        # A function may leave these to its callers, and then nothing here says what lines up.
        shaping = ("body", "then_branch", "else_branch", "num_scan_inputs")
        if any(a.ref_attr_name and a.name in shaping for a in node.attribute):
            return "none"
        opsets = opsets_of(self._index.model)
        if isinstance(root := home.enclosing()[-1].proto, FunctionProto):
            opsets |= opsets_of(root)
        if node.op_type == "Scan" and opsets.get("", 1) <= _LAST_OPSET_WITH_BATCHED_SCAN:
            return "onnx_scan8"
        return _RULES[node.op_type]

    def _tensor_inputs(self, node: NodeProto, home: Block) -> list[int]:
        types = ChainMap(*map(self._types, home.enclosing()))
        return [
            position
            for position, value in enumerate(map(text, node.input))
            if value in types and types[value].HasField("tensor_type")
        ]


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
