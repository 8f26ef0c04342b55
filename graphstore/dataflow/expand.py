"""A tree of bodies laid out as nodes. A body that several operators share gets a scope at each."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from graphstore.dataflow import attrs
from graphstore.dataflow.ops import NO_SOURCE, Body, Op, in_scope
from graphstore.dataflow.rules import rule_of
from graphstore.dataflow.structure import KIND_NAMES, Kind, Node, Scope
from graphstore.errors import InputError
from graphstore.system.reporting import quoted, reason

MOST_NODES = 10_000_000
DEEPEST_NESTING = 200


@dataclass
class Frame:
    """A scope while it is being built. Its operators, arguments and results each lie in a row."""

    number: int
    scope: Scope
    body: Body
    # Where names are looked for next. A function's body sees nothing outside it.
    outer: "Frame | None"
    first: int = 0
    first_result: int = 0
    # The node and output that define each value.
    values: dict[str, tuple[int, int]] = field(default_factory=dict)
    # The frames of each operator's bodies.
    inner: dict[int, dict[str, "Frame"]] = field(default_factory=dict)

    @property
    def first_argument(self) -> int:
        return self.first + len(self.body.ops)


class Expansion:
    def __init__(self, top: Body) -> None:
        _check_size(top)
        self.nodes: list[Node] = []
        self.names: list[str] = []
        self.scope_labels: list[int] = []
        self.frames = [Frame(0, Scope("", "", -1, -1, top._source.index), top, None)]
        self._namer, self._scope_namer = Namer(), Namer()
        for frame in self.frames:  # It grows as bodies are met.
            self._lay_out(frame)

    def add_input(self, value: str) -> tuple[int, int]:
        """Make a graph input of a value that nobody produces. `name_inputs` follows the last."""
        top = self.frames[0]
        top.values[value] = len(self.nodes), 0
        self.nodes.append(_boundary(Kind.INPUT, value, top.body))
        self.scope_labels.append(0)
        return top.values[value]

    def name_inputs(self) -> None:
        self.names += self._namer.name_scope("", self.nodes[len(self.names) :])

    def _lay_out(self, frame: Frame) -> None:
        body, path = frame.body, frame.scope.path
        inputs = set(body.inputs)
        nodes = [_operator(op, path) for op in body.ops]
        nodes += [
            _boundary(Kind.DEFAULT if value in body.constants else Kind.INPUT, value, body)
            for value in body.inputs
        ]
        nodes += [_boundary(Kind.CONSTANT, v, body) for v in body.constants if v not in inputs]
        frame.first = len(self.nodes)
        frame.first_result = frame.first + len(nodes)
        nodes += [_boundary(Kind.OUTPUT, value, body) for value in body.outputs]
        self.nodes += nodes
        self.names += self._namer.name_scope(path, nodes)
        self.scope_labels += [frame.number] * len(nodes)
        for node, record in enumerate(nodes, frame.first):
            for port, value in enumerate(record.outputs):
                if value and frame.values.setdefault(value, (node, port)) != (node, port):
                    raise self._produced_twice(frame, value, node)
        for node, op in enumerate(body.ops, frame.first):
            for name in op.bodies:
                frame.inner.setdefault(node, {})[name] = self._open(frame, node, op, name)

    def _open(self, frame: Frame, node: int, op: Op, name: str) -> Frame:
        body = op.bodies[name]
        path = self._scope_namer.unique(f"{self.names[node]}/{name}")
        scope = Scope(path, name, frame.number, node, body._source.index)
        is_function = rule_of(op) == "onnx_function" and name == next(iter(op.bodies))
        outer = None if is_function else frame
        self.frames.append(Frame(len(self.frames), scope, body, outer))
        return self.frames[-1]

    def _produced_twice(self, frame: Frame, value: str, node: int) -> InputError:
        first, second = (self._described(n) for n in (frame.values[value][0], node))
        return InputError(
            f"the value {quoted(value)} is produced twice {in_scope(frame.scope.path)}: "
            f"by {first} and by {second}\nGive one of the two another name."
        )

    def _described(self, node: int) -> str:
        record = self.nodes[node]
        if record.kind != Kind.OP:
            return f"the {'input' if record.kind == Kind.INPUT else 'constant'} of that name"
        return f"the {quoted(record.type)} operator {quoted(record.label or self.names[node])}"


def _operator(op: Op, path: str) -> Node:
    encoded = _encoded(op.attrs, op.name or op.type, path)
    ports = op.inputs, op.outputs, op.control_inputs
    return Node(Kind.OP, op.name, op.type, *ports, encoded, op.rule or "", *op._source)


def _boundary(kind: Kind, value: str, body: Body) -> Node:
    value_type = body.types.get(value, "")
    if kind == Kind.OUTPUT:
        return Node(kind, "", value_type, (value,), (), (), attrs.NO_ATTRS, "", *NO_SOURCE)
    encoded = _encoded(body.constants.get(value, {}), value, None)
    source = body._constant_sources.get(value, NO_SOURCE)
    return Node(kind, "", value_type, (), (value,), (), encoded, "", *source)


def _encoded(values: Mapping[str, Any], owner: str, path: str | None) -> str:
    try:
        return attrs.encode(values)
    except (TypeError, ValueError, RecursionError) as error:
        where = "" if path is None else f" {in_scope(path)}"
        raise InputError(
            f"the attributes of {quoted(owner)}{where} cannot be stored: {reason(error)}\n"
            "Use None, numbers, text, bytes, NumPy arrays, and lists, tuples and dicts of them."
        ) from None


def _innermost_first(top: Body) -> Iterator[Body]:
    """Each distinct body once, after those that it holds."""
    pending, entered = [(top, False)], set()
    while pending:
        body, is_ready = pending.pop()
        if is_ready:
            yield body
        elif id(body) not in entered:
            entered.add(id(body))
            pending.append((body, True))
            pending += [(inner, False) for op in body.ops for inner in op.bodies.values()]


def unused_outputs(top: Body) -> list[str]:
    """The outputs of top-level operators that nothing reads, in any scope."""
    free: dict[int, set[str]] = {}
    for body in _innermost_first(top):
        used = {*body.outputs, *(value for op in body.ops for value in op.inputs)}
        used.update(*(free.get(id(inner), ()) for op in body.ops for inner in op.bodies.values()))
        produced = [value for op in body.ops for value in op.outputs if value]
        free[id(body)] = used.difference(produced, body.inputs, body.constants)
    return [value for value in produced if value not in used]


def _check_size(top: Body) -> None:
    """Count before expanding: thirty functions that each call the next twice make a billion."""
    sizes: dict[int, tuple[int, int]] = {}
    for body in _innermost_first(top):
        count = len(body.ops) + len({*body.inputs, *body.constants}) + len(body.outputs)
        depth = 0
        for op in body.ops:
            for inner in op.bodies.values():
                # A body that has no size by now contains itself. An empty one still costs a scope.
                inner_count, inner_depth = sizes.get(id(inner), (0, DEEPEST_NESTING))
                count, depth = count + max(inner_count, 1), max(depth, inner_depth + 1)
                if count > MOST_NODES or depth > DEEPEST_NESTING:
                    raise _too_large(op, too_deep=depth > DEEPEST_NESTING)
        sizes[id(body)] = count, depth


def _too_large(op: Op, *, too_deep: bool) -> InputError:
    fault = (
        f"nests bodies more than {DEEPEST_NESTING} deep"
        if too_deep
        else f"takes the graph past {MOST_NODES:,} nodes, with a scope for every call"
    )
    return InputError(
        f"the operator {quoted(op.name or op.type)} {fault}\nImport a part of it instead."
    )


class Namer:
    """Hands out unique names that do not depend on the order in which the nodes are listed.

    A name given in an earlier call is kept.
    """

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)
        self._next_suffix: dict[str, int] = {}

    def name_scope(self, path: str, nodes: Sequence[Node]) -> list[str]:
        """The names of one scope's nodes."""
        prefix = f"{path}/" if path else ""
        uses = Counter(node.label for node in nodes)
        keeps_label = [bool(node.label) and uses[node.label] == 1 for node in nodes]
        names = [
            prefix + (n.label if keeps else _default_name(n))
            for n, keeps in zip(nodes, keeps_label, strict=True)
        ]
        if len(set(names)) == len(names) and self._taken.isdisjoint(names):
            self._taken.update(names)
            return names

        def priority(row: int) -> tuple[object, ...]:
            # Nodes that tie on all of this are alike, but for the position of a repeated result.
            node = nodes[row]
            return not keeps_label[row], node.kind, node.outputs, node.inputs, node.type, node.attrs

        rows_by_name = defaultdict(list)
        for row, wanted in enumerate(names):
            rows_by_name[wanted].append(row)
        clashes = []
        for wanted, rows in rows_by_name.items():
            rows.sort(key=priority)
            clashes += rows[wanted not in self._taken :]
        self._taken.update(rows_by_name)
        for row in sorted(clashes, key=lambda row: (names[row], priority(row))):
            names[row] = self.unique(prefix + _fallback_name(nodes[row]))
        return names

    def unique(self, wanted: str, joint: str = "#") -> str:
        name = wanted
        while name in self._taken:
            suffix = self._next_suffix[wanted] = self._next_suffix.get(wanted, 1) + 1
            name = f"{wanted}{joint}{suffix}"
        self._taken.add(name)
        return name


def _default_name(node: Node) -> str:
    if node.kind == Kind.OUTPUT:
        return f"output:{node.inputs[0]}"
    return next(filter(None, node.outputs), "") or node.label or node.type or KIND_NAMES[node.kind]


def _fallback_name(node: Node) -> str:
    if node.kind == Kind.OUTPUT or not any(node.outputs):
        return _default_name(node)
    return f"{node.type if node.kind == Kind.OP else KIND_NAMES[node.kind]}:{_default_name(node)}"
