"""Finding values by name, and the ports that define them."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphstore.dataflow.ops import Port, in_scope
from graphstore.dataflow.structure import EdgeKind, Kind, Structure
from graphstore.errors import InputError, NodeNotFoundError
from graphstore.graph import Graph
from graphstore.graph.arguments import is_integer
from graphstore.graph.buffers import text_array, to_numpy
from graphstore.graph.column import Column
from graphstore.graph.internals import parts_of, resolve_node
from graphstore.graph.names import Names
from graphstore.system.reporting import counted, quoted

CONSTANT_TYPE = "Constant"
_MOST_SCOPES_SHOWN = 10
_WHAT_A_VALUE_IS = "A value is an input, a constant, or an output of an operator."


class UnknownValueError(NodeNotFoundError, InputError):
    """To some callers a value is a way to name a node, and to others an argument."""


def structure_of(flow: Graph) -> Structure:
    parts = parts_of(flow)
    structure = getattr(flow, "_structure", None)
    if not isinstance(structure, Structure):
        raise InputError(
            f"this graph of {counted(parts.num_nodes, 'node')} has no operators\n"
            "Pass a model: an imported ONNX file, or the result of Dataflow.from_ops."
        )
    return structure


def is_operator(flow: Graph) -> NDArray[np.bool_]:
    return np.asarray(structure_of(flow).kinds == Kind.OP)


def is_constant(structure: Structure) -> NDArray[np.bool_]:
    """Of the constants and the `Constant` operators."""
    import pyarrow.compute as pc  # Slow to import.

    is_typed_so = to_numpy(pc.equal(structure.field("type"), text_array([CONSTANT_TYPE])[0]))
    reads_nothing = np.diff(to_numpy(structure.field("inputs").offsets)) == 0
    is_operator = (structure.kinds == Kind.OP) & is_typed_so & reads_nothing
    return np.asarray(is_operator | np.isin(structure.kinds, [Kind.CONSTANT, Kind.DEFAULT]))


def controls_from(flow: Graph, nodes: NDArray[np.bool_]) -> Iterator[tuple[int, str, int]]:
    """Each control edge from one of `nodes`: its source, that operator's label, and its target."""
    structure = structure_of(flow)
    src, dst, _ = flow.find_edges(np.flatnonzero(structure.edge_kinds == EdgeKind.CONTROL))
    src, dst = src[nodes[src]], dst[nodes[src]]
    labels = (record.label for record in structure.nodes(src))
    return zip(src.tolist(), labels, dst.tolist(), strict=True)


def scope_number(structure: Structure, path: str) -> int:
    if not isinstance(path, str) or path not in structure.scope_numbers:
        paths = _list_scopes(list(structure.scope_numbers))
        raise InputError(f"there is no scope {quoted(path)}\nThe scopes are {paths}.")
    return structure.scope_numbers[path]


def definitions(structure: Structure, value: str) -> dict[int, Port]:
    """The port that defines `value`, in each scope that has one."""
    if not isinstance(value, str):
        raise InputError(f"{quoted(value)} is not the name of a value\nPass a str.")
    ports = (Port(node, "out", index) for node, index in structure.producers(value) if value)
    return {int(structure.scope_labels[port.node]): port for port in ports}


def find_port(structure: Structure, value: str, scope: int | None) -> Port:
    found = definitions(structure, value)
    for visible in structure.enclosing(scope or 0):
        if visible in found:
            return found[visible]
    if scope is None and len(found) == 1:
        return next(iter(found.values()))
    if not found:
        advice = _suggestion(structure, value) or _WHAT_A_VALUE_IS
        raise UnknownValueError(f"there is no value {quoted(value)}\n{advice}")
    paths = _list_scopes([structure.scopes[number].path for number in found])
    if scope is None:
        raise InputError(
            f"the value {quoted(value)} is ambiguous: it is defined in the scopes {paths}\n"
            "Choose one with scope= (--scope)."
        )
    raise UnknownValueError(
        f"the value {quoted(value)} cannot be seen {in_scope(structure.scopes[scope].path)}\n"
        f"It is defined in {paths}."
    )


def check_values(structure: Structure, names: Iterable[str]) -> None:
    """Raise unless some scope defines each."""
    for value in names:
        if not definitions(structure, value):
            find_port(structure, value, None)


def _suggestion(structure: Structure, value: str) -> str | None:
    names = Names(Column(structure.field("outputs").values))
    near = [quoted(name) for name in names.near(value) if name]
    return f"Did you mean {' or '.join(near)}?" if near else None


def _list_scopes(paths: list[str]) -> str:
    more = len(paths) - _MOST_SCOPES_SHOWN
    return ", ".join(map(quoted, paths[:_MOST_SCOPES_SHOWN])) + (f" and {more:,} more" * (more > 0))


def checked_port(flow: Graph, port: Any) -> tuple[Port, str]:
    """The port with an id for its node, and the name of the value there."""
    if not isinstance(port, tuple) or len(port) != 3 or port[1] not in ("in", "out"):
        raise InputError(
            f"{quoted(port)} is not a port\n"
            "Pass Port(node, 'in' or 'out', index), or flow.port(value) for a value's."
        )
    node, side, index = port
    node = resolve_node(flow, np.int64(node) if is_integer(node) and abs(node) < 2**63 else node)
    (record,) = structure_of(flow).nodes([node])
    values = record.inputs if side == "in" else record.outputs
    if not is_integer(index) or not 0 <= index < len(values):
        raise UnknownValueError(
            f"the node {quoted(flow.names_of(node)[0])} has no {side} port {quoted(index)}\n"
            f"It has {counted(len(values), f'{side} port')}, counted from 0."
        )
    return Port(node, side, int(index)), values[index]


def resolve_node_or_value(flow: Graph, text: str) -> int:
    """The node of that name, or the producer of that value, if the two do not differ."""
    structure = structure_of(flow)
    producers = definitions(structure, text)
    if not flow.has_nodes(text)[0]:
        if producers:
            return find_port(structure, text, None).node
        try:
            return resolve_node(flow, text)
        except NodeNotFoundError as error:
            advice = _suggestion(structure, text) or error.advice
            raise UnknownValueError(f"there is no node or value {quoted(text)}\n{advice}") from None
    node = resolve_node(flow, text)
    others = [producers[0]] if 0 in producers else list(producers.values())
    if not others or others[0].node == node:
        return node
    producer = flow.names_of(others[0].node)[0]
    (record,) = structure.nodes([node])
    own_value = next((v for v in record.outputs if v and not flow.has_nodes(v)[0]), None)
    raise InputError(
        f"{quoted(text)} is ambiguous: it names a {quoted(record.type)} node, and a value that the "
        f"node {quoted(producer)} produces\nWrite {quoted(producer)} for the producer"
        + (f", or the node's own output {quoted(own_value)} for the node." if own_value else ".")
    )
