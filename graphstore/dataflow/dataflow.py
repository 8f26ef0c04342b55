"""The `Dataflow` class."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from graphstore.dataflow import attrs, compare, values
from graphstore.dataflow.assemble import EDGE_ATTRS, NODE_ATTRS, build_parts
from graphstore.dataflow.expand import unused_outputs
from graphstore.dataflow.ops import Body, Op, Port
from graphstore.dataflow.origin import Origin, origin_of
from graphstore.dataflow.structure import KIND_NAMES, Kind, Node, Structure, stored_data
from graphstore.errors import InputError
from graphstore.graph import Graph
from graphstore.graph.attributes import AttributesLike, Columns
from graphstore.graph.buffers import to_numpy
from graphstore.graph.graph import Changes
from graphstore.graph.internals import resolve_node
from graphstore.graph.metadata import metadata_text
from graphstore.graph.once import once
from graphstore.graph.resolve import NodeLike
from graphstore.kernels.arrays import Ids
from graphstore.query.pairs import Pairing, Side
from graphstore.system.reporting import counted, quoted


class Dataflow(Graph):
    """A graph of operators, with the bodies of branches, loops and calls in the same graph.

    The top-level operators have the ids `0..k-1` in their listed order. Inputs, constants and
    results are boundary nodes. A body's results point at its operator, and a value that the body
    captures does too, so every query sees through nesting.

    >>> import graphstore as gs
    >>> flow = gs.Dataflow.from_ops(
    ...     [gs.Op("act", "Relu", ["h"], ["y"]), gs.Op("mul", "MatMul", ["x", "w"], ["h"])]
    ... )
    >>> flow.inputs, flow.outputs
    (['x', 'w'], ['y'])
    >>> flow.names_of(gs.topological_sort(flow, method="dfs"))
    ['x', 'w', 'mul', 'act', 'output:y']
    """

    _KIND: ClassVar[str] = "dataflow"

    @once
    def _structure(self) -> Structure:
        return Structure(self._parts)

    @once
    def _origin(self) -> Origin:
        return origin_of(self._parts, self._structure)

    @staticmethod
    def from_ops(
        ops: Iterable[Op],
        inputs: Iterable[str] | None = None,
        outputs: Iterable[str] | None = None,
        *,
        constants: Mapping[str, Mapping[str, Any]] | None = None,
        types: Mapping[str, str] | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> "Dataflow":
        """The graph of these operators, listed in any order.

        A value that nobody produces is an input, after those in `inputs`. By default the outputs
        are the top-level values that nothing uses. `constants` and `types` are as for `Body`.
        """
        top = Body(ops, () if inputs is None else inputs, (), constants=constants)
        outputs = unused_outputs(top) if outputs is None else outputs
        top = Body(top.ops, top.inputs, outputs, constants=constants, types=types)
        flow = build(top, metadata=metadata)
        for value in top.types:
            flow.port(value, "")  # Or a misspelt name would lose its type in silence.
        return flow

    @property
    def inputs(self) -> list[str]:
        """The values that a caller must supply."""
        return self._structure.values_at(Kind.INPUT)

    @property
    def outputs(self) -> list[str]:
        """The values that the graph gives."""
        return self._structure.values_at(Kind.OUTPUT)

    @property
    def scopes(self) -> list[str]:
        """The path of every scope: `""` for the top, else its operator's name, `/` and its own."""
        return [scope.path for scope in self._structure.scopes]

    def op(self, node: NodeLike) -> Op:
        """The operator at `node`, with its operands in their order and its bodies."""
        found = resolve_node(self, node)
        if (kind := self._structure.kinds[found]) != Kind.OP:
            raise InputError(
                f"{quoted(self.names_of(found)[0])} is a boundary node of the kind "
                f"{KIND_NAMES[kind]!r}\nPass a node whose attribute 'kind' is 'op'."
            )
        return self._structure.ops([found])[0]

    def body(self, scope: str = "") -> Body:
        """The operators and the boundary of a scope, by default of the whole graph."""
        number = values.scope_number(self._structure, scope)
        return self._structure.bodies([number])[number]

    def port(self, value: str, scope: str | None = None) -> Port:
        """The port that defines a value, as seen from `scope`.

        With no scope, that is the top-level value, else the value in the one body that has it.
        """
        number = None if scope is None else values.scope_number(self._structure, scope)
        return values.find_port(self._structure, value, number)

    def value_name(self, port: Port) -> str:
        """The value that a port defines or reads; `""` if it is left out."""
        return values.checked_port(self, port)[1]

    def value_type(self, value: str, scope: str | None = None) -> str | None:
        """A value's type as it is declared, else as ONNX's shape inference finds it, else None.

        It is written as in `Body.types`, such as `float[batch,?,384]`. `scope` is as for `port`.
        """
        home = self._structure.scope_labels[self.port(value, scope).node]
        return self._origin.value_type(value, int(home))

    def constant(self, value: str, scope: str | None = None) -> NDArray[Any]:
        """The values of a constant, or of a `Constant` operator's output, in a new array."""
        node = self.port(value, scope).node
        (record,) = self._structure.nodes([node])
        is_operator = record.kind == Kind.OP and record.type == values.CONSTANT_TYPE
        if not is_operator and record.kind not in (Kind.CONSTANT, Kind.DEFAULT):
            raise InputError(
                f"the value {quoted(value)} is not a constant: it comes from the "
                f"{self._titles(np.array([node]))[0]}\n"
                "Name an initializer, or the output of a Constant operator."
            )
        return self._origin.constant(value, node)

    def with_attrs(self, nodes: AttributesLike = None, edges: AttributesLike = None) -> Self:
        """As for a `Graph`, but the columns that describe the operators cannot be replaced."""
        old, new = self._parts, super().with_attrs(nodes, edges)
        replaced = [n for n in NODE_ATTRS if new._parts.node_attrs[n] is not old.node_attrs[n]]
        replaced += [n for n in EDGE_ATTRS if new._parts.edge_attrs[n] is not old.edge_attrs[n]]
        if replaced:
            raise InputError(
                f"the attribute {replaced[0]!r} of a Dataflow follows from its operators\n"
                "Give your column another name."
            )
        return new

    def _facts(self) -> dict[str, Any]:
        return {"model": summarise(self)}

    def _titles(self, nodes: Ids) -> list[str]:
        return list(map(node_title, self.names_of(nodes), self._structure.nodes(nodes)))

    def _digest_changes(self, nodes: Ids, old: Graph, old_nodes: Ids) -> dict[str, Changes]:
        if not isinstance(old, Dataflow):
            return {}
        before, after = old._structure.nodes(old_nodes), self._structure.nodes(nodes)
        return {"digest": list(map(changed_facts, before, after))}

    def _pairings(self, old: Side, new: Side, ignore_names: bool) -> Iterator[Pairing]:
        return compare.pairings(old, new, ignore_names)

    def _operator_counts(self, nodes: Ids) -> Counter[str]:
        return compare.operator_counts(self, nodes)

    def _changed_weights(self, nodes: Ids, old: Graph, old_nodes: Ids) -> int:
        return compare.changed_weights(old, self, old_nodes, nodes)

    def __repr__(self) -> str:
        operators = counted(int(np.count_nonzero(values.is_operator(self))), "operator")
        return (
            f"<Dataflow: {operators} in {counted(len(self._structure.scopes), 'scope')}; "
            f"{counted(self.num_nodes, 'node')}, {counted(self.num_edges, 'edge')}>"
        )


def build(
    top: Body, *, metadata: Mapping[str, Any] | None = None, blobs: Columns | None = None
) -> Dataflow:
    parts = replace(build_parts(top), metadata=metadata_text(metadata), blobs=blobs or {})
    return Dataflow._of(parts)


def summarise(flow: Graph) -> dict[str, Any]:
    """Operators are counted in every scope, but the weights of a function only once."""
    import pyarrow.compute as pc  # Slow to import.

    structure = values.structure_of(flow)
    counts = compare.operator_counts(flow, np.arange(flow.num_nodes))
    sized = np.flatnonzero(to_numpy(pc.match_substring(structure.field("attrs"), 'bytes":')))
    with stored_data():
        # The copies of a node at a function's call sites have one source.
        distinct = {
            (node.kind, node.source) if node.source >= 0 else row: node
            for row, node in enumerate(structure.nodes(sized))
        }
        sizes = [
            attrs.decode(node.attrs).get("weight_bytes" if node.kind == Kind.OP else "bytes")
            for node in distinct.values()
        ]
    return {
        "operators": dict(sorted(counts.items(), key=lambda item: (-item[1], item[0]))),
        "scopes": [scope.path for scope in structure.scopes],
        "inputs": structure.values_at(Kind.INPUT),
        "outputs": structure.values_at(Kind.OUTPUT),
        "weight_bytes": sum(size for size in sizes if isinstance(size, int)),
    }


def node_title(name: str, node: Node) -> str:
    """`operator conv1 (Conv)`, `constant bias`."""
    if node.kind == Kind.OP:
        return f"operator {name} ({node.type})"
    return f"{KIND_NAMES[node.kind]} {name}"


def changed_facts(before: Node, after: Node) -> list[tuple[str, Any, Any]]:
    """The name, the old value and the new value of each fact that differs."""
    olds, news = _facts(before), _facts(after)
    return [
        (name, olds.get(name), news.get(name))
        for name in {**olds, **news}
        if attrs.encode({name: olds.get(name)}) != attrs.encode({name: news.get(name)})
    ]


def _facts(node: Node) -> dict[str, Any]:
    """An operator's attributes; a weight's type, size and digest; an input's or output's type."""
    with stored_data():
        facts = attrs.decode(node.attrs)
    if node.kind == Kind.OP or not node.type:
        return facts
    return {"declared type" if "type" in facts else "type": node.type, **facts}
