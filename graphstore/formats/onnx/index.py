"""Numbers for a model's graphs, nodes and initializers. The same model always gets the same."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from onnx import (
    AttributeProto,
    FunctionProto,
    GraphProto,
    ModelProto,
    NodeProto,
    SparseTensorProto,
    TensorProto,
)

from graphstore.system.reporting import quoted

Initializer = TensorProto | SparseTensorProto
STANDARD_DOMAINS = ("", "ai.onnx")
NO_NODE = -1


def text(name: str | bytes) -> str:
    """Protobuf gives bytes for a name that is not UTF-8."""
    return name if isinstance(name, str) else name.decode("utf-8", "backslashreplace")


def add_name(message: Any, key: str, name: str | bytes) -> None:
    """Set or append to one of a message's first 15 fields. Only the parser takes bytes for text."""
    tag = message.DESCRIPTOR.fields_by_name[key].number << 3 | 2
    data = name.encode() if isinstance(name, str) else name
    message.MergeFromString(bytes([tag]) + AttributeProto(s=data).SerializeToString()[1:])


def name_of(initializer: Initializer) -> str:
    return (initializer if isinstance(initializer, TensorProto) else initializer.values).name


def graphs_of(attributes: Iterable[AttributeProto]) -> Iterator[tuple[str, GraphProto]]:
    """The graphs in these attributes, each with the name of its scope."""
    for attribute in attributes:
        if attribute.HasField("g"):
            yield text(attribute.name), attribute.g
        for position, graph in enumerate(attribute.graphs):
            yield f"{text(attribute.name)}[{position}]", graph


def nodes_within(nodes: Iterable[NodeProto]) -> list[NodeProto]:
    """These nodes, and those of their bodies at any depth."""
    found = list(nodes)
    for node in found:  # It grows as bodies are met.
        found += [inner for _, graph in graphs_of(node.attribute) for inner in graph.node]
    return found


def tensors_of(attribute: AttributeProto) -> list[Initializer]:
    single = [
        getattr(attribute, name) for name in ("t", "sparse_tensor") if attribute.HasField(name)
    ]
    return [*single, *attribute.tensors, *attribute.sparse_tensors]


def dense_parts(tensor: Initializer) -> list[TensorProto]:
    if isinstance(tensor, TensorProto):
        return [tensor]
    return [getattr(tensor, part) for part in ("values", "indices") if tensor.HasField(part)]


@dataclass(eq=False)
class Block:
    """A graph or a function. One that is a node's attribute has a `parent` and an `owner`."""

    number: int
    proto: GraphProto | FunctionProto
    name: str = ""
    parent: "Block | None" = None
    owner: int = NO_NODE
    nodes: range = range(0)
    initializers: range = range(0)
    children: list["Block"] = field(default_factory=list)
    # The inputs that are its own, and the node that produces each of its values.
    arguments: list[str] = field(default_factory=list)
    producers: dict[str, int] = field(default_factory=dict)

    def enclosing(self) -> list["Block"]:
        """This block and those whose values it sees, innermost first."""
        line = [self]
        while parent := line[-1].parent:
            line.append(parent)
        return line

    @property
    def label(self) -> str:
        kind = "function" if isinstance(self.proto, FunctionProto) else "graph"
        return f"the {kind} {quoted(text(self.proto.name) or self.name)}"

    def ends(self, side: str) -> list[str]:
        """The names on the side "input" or "output"."""
        return [getattr(value, "name", value) for value in getattr(self.proto, side)]


class Index:
    """`blocks` begins with the main graph and the functions; each comes after its parent."""

    def __init__(self, model: ModelProto) -> None:
        self.model = model
        self.nodes: list[NodeProto] = []
        self.homes: list[Block] = []
        self.initializers: list[Initializer] = []
        roots: list[GraphProto | FunctionProto] = [model.graph, *model.functions]
        for function in model.functions:
            roots += [graph for _, graph in graphs_of(function.attribute_proto)]
        for training in model.training_info:
            roots += [training.initialization, training.algorithm]
        self.blocks = [Block(number, root) for number, root in enumerate(roots)]
        self.functions = {
            (function.domain, function.name, function.overload): block
            for function, block in zip(model.functions, self.blocks[1:], strict=False)
        }
        for block in self.blocks:  # It grows as bodies are met.
            self._enter(block)

    def _enter(self, block: Block) -> None:
        proto, first_node, first_initializer = block.proto, len(self.nodes), len(self.initializers)
        self.nodes += proto.node
        self.homes += [block] * len(proto.node)
        if isinstance(proto, GraphProto):
            self.initializers += [*proto.initializer, *proto.sparse_initializer]
        block.nodes = range(first_node, len(self.nodes))
        block.initializers = range(first_initializer, len(self.initializers))
        constants = {name_of(self.initializers[number]) for number in block.initializers}
        block.arguments = self._arguments(block, constants)
        block.producers = dict.fromkeys([*block.arguments, *constants], NO_NODE)
        for number in block.nodes:
            block.producers.update(dict.fromkeys(self.nodes[number].output, number))
            for name, graph in graphs_of(self.nodes[number].attribute):
                block.children.append(Block(len(self.blocks), graph, name, block, number))
                self.blocks.append(block.children[-1])

    def _arguments(self, block: Block, constants: set[str]) -> list[str]:
        inputs = block.ends("input")
        if block.parent is None:
            return inputs
        # Before IR version 4, a body lists its initializers after its arguments.
        while inputs and inputs[-1] in constants:
            inputs.pop()
        owner = self.nodes[block.owner]
        if owner.op_type == "If" and owner.domain in STANDARD_DOMAINS:
            # A branch has no arguments, but some exporters list what it captures as its inputs.
            outer = block.parent.enclosing()
            return [name for name in inputs if not any(name in b.producers for b in outer)]
        return inputs

    def callee(self, node: NodeProto) -> Block | None:
        if not self.functions:
            return None
        return self.functions.get((node.domain, node.op_type, node.overload))

    def functions_for(self, nodes: Iterable[NodeProto]) -> list[FunctionProto]:
        """Those that the nodes lead to, in the model's order."""
        found: set[Block] = set()
        pending = nodes_within(nodes) if self.functions else []
        for node in pending:  # It grows as calls are met.
            if (callee := self.callee(node)) and callee not in found:
                found.add(callee)
                pending += nodes_within(callee.proto.node)
        return [self.model.functions[number - 1] for number in sorted(b.number for b in found)]

    def tensors(self) -> Iterator[TensorProto]:
        holders = list(self.initializers)
        attributes = [attribute for node in self.nodes for attribute in node.attribute]
        attributes += [default for f in self.model.functions for default in f.attribute_proto]
        holders += [tensor for attribute in attributes for tensor in tensors_of(attribute)]
        for holder in holders:
            yield from dense_parts(holder)
