"""How an operator's operands and outputs line up with its bodies: always by position."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from graphstore.dataflow.ops import Op
from graphstore.system.reporting import counted, quoted


class MismatchError(ValueError):
    """The bodies do not fit the rule. The caller knows which node and scope to name."""


class Slot(NamedTuple):
    """A port of the operator itself (`body` is None), or an argument or result of a body."""

    body: str | None
    side: Literal["in", "out", "argument", "result"]
    position: int


class Wiring(NamedTuple):
    # Which operand feeds which argument.
    feeds: list[tuple[int, Slot]]
    # Slots that are one variable. Lists that share a slot merge.
    classes: list[list[Slot]]


def _in(position: int) -> Slot:
    return Slot(None, "in", position)


def _out(position: int) -> Slot:
    return Slot(None, "out", position)


def _call(op: Op, selectors: int = 0) -> Wiring:
    _require(bool(op.bodies), "it has no body")
    _require(len(op.inputs) >= selectors, "it has no selector")
    for body in op.bodies:
        _check_body(op, body, len(op.inputs) - selectors, len(op.outputs))
    return _passed_straight(op, list(op.bodies), selectors)


def _onnx_function(op: Op) -> Wiring:
    """The function is the first body. Any others are graphs that the call passes to it."""
    _require(bool(op.bodies), "it has no body")
    name, body = next(iter(op.bodies.items()))
    _check_body(
        op, name, max(len(op.inputs), len(body.inputs)), max(len(op.outputs), len(body.outputs))
    )
    return _passed_straight(op, [name], 0)


def _passed_straight(op: Op, bodies: list[str], selectors: int) -> Wiring:
    operands = range(selectors, len(op.inputs))
    arguments = {i: [Slot(body, "argument", i - selectors) for body in bodies] for i in operands}
    return Wiring(
        [(i, slot) for i in operands for slot in arguments[i]],
        [[_in(i), *arguments[i]] for i in operands]
        + [
            [_out(j), *(Slot(body, "result", j) for body in bodies)] for j in range(len(op.outputs))
        ],
    )


def _while(op: Op, count: int) -> Wiring:
    """The first `count` operands are carried. Both bodies get any others as they are."""
    _require(len(op.bodies) == 2, "it needs two bodies, 'cond' and 'body'")
    cond, body = sorted(op.bodies, key=lambda name: (name == "body") - (name == "cond"))
    _check_outputs(op, count)
    _check_body(op, cond, len(op.inputs), 1)
    _check_body(op, body, len(op.inputs), count)
    feeds, classes = _carried(body, count, operand=0, argument=0, result=0)
    for i in range(count, len(op.inputs)):
        feeds.append((i, Slot(body, "argument", i)))
        classes.append([_in(i), Slot(body, "argument", i)])
    for i, members in enumerate(classes):
        members.append(Slot(cond, "argument", i))
        feeds.append((i, members[-1]))
    return _looped(op, body, feeds, classes)


def _for(op: Op) -> Wiring:
    body, count = _only_body(op), len(op.inputs) - 3
    _require(count >= 0, "it needs a start, a limit and a step")
    _check_outputs(op, count)
    _check_body(op, body, 1 + count, count)
    feeds, classes = _carried(body, count, operand=3, argument=1, result=0)
    return _looped(op, body, [(0, Slot(body, "argument", 0)), *feeds], classes)


def _onnx_loop(op: Op) -> Wiring:
    body, count = _only_body(op), max(len(op.inputs) - 2, 0)
    _check_body(op, body, 2 + count, max(1 + count, 1 + len(op.outputs), _results(op, body)))
    feeds, classes = _carried(body, count, operand=2, argument=2, result=1)
    condition = [_in(1), Slot(body, "argument", 1), Slot(body, "result", 0)]
    return _looped(op, body, [(1, condition[1]), *feeds], [condition, *classes])


def _onnx_scan(op: Op, lengths: int = 0) -> Wiring:
    body, scanned = _only_body(op), op.attrs.get("num_scan_inputs")
    operands = len(op.inputs) - lengths
    if not isinstance(scanned, int) or not 0 <= scanned <= operands:
        raise MismatchError(f"its num_scan_inputs is {quoted(scanned)}")
    count = operands - scanned
    _check_body(op, body, operands, max(count, len(op.outputs), _results(op, body)))
    _, classes = _carried(body, count, operand=lengths, argument=0, result=0)
    if lengths:
        # Outside the body, opset 8 gives every state a batch axis.
        classes = [pair for members in classes for pair in (members[:2], members[2:])]
    feeds = [(lengths + i, Slot(body, "argument", i)) for i in range(operands)]
    return _looped(op, body, feeds, classes)


def _onnx_sequence_map(op: Op) -> Wiring:
    body, tensors = _only_body(op), op.attrs.get("tensor_inputs", ())
    _require(isinstance(tensors, list | tuple), f"its tensor_inputs is {quoted(tensors)}")
    _check_body(op, body, len(op.inputs), max(len(op.outputs), _results(op, body)))
    feeds = [(i, Slot(body, "argument", i)) for i in range(len(op.inputs))]
    return Wiring(feeds, [[_in(i), slot] for i, slot in feeds if i in tensors])


def _torch_scan(op: Op) -> Wiring:
    """The operands are those carried, then those scanned slice by slice, then any others."""
    body, operands = _only_body(op), len(op.inputs)
    count, scanned = op.attrs.get("num_carried", 0), op.attrs.get("num_scanned")
    if not (isinstance(count, int) and isinstance(scanned, int)) or not (
        0 <= count <= count + scanned <= operands
    ):
        raise MismatchError(f"it carries {quoted(count)} operands and scans {quoted(scanned)}")
    _check_body(op, body, operands, max(count, len(op.outputs)))
    _, classes = _carried(body, count, operand=0, argument=0, result=0)
    feeds = [(i, Slot(body, "argument", i)) for i in range(operands)]
    whole = [[_in(i), slot] for i, slot in feeds[count + scanned :]]
    return _looped(op, body, feeds, classes + whole)


def _carried(body: str, count: int, *, operand: int, argument: int, result: int) -> Wiring:
    """A loop's `count` state variables, which begin at these positions and at output 0."""
    classes = [
        [
            _in(operand + i),
            _out(i),
            Slot(body, "argument", argument + i),
            Slot(body, "result", result + i),
        ]
        for i in range(count)
    ]
    return Wiring([(operand + i, members[2]) for i, members in enumerate(classes)], classes)


def _looped(op: Op, body: str, feeds: list[tuple[int, Slot]], classes: list[list[Slot]]) -> Wiring:
    """An argument that the body returns as it is makes its class one with that result's."""
    in_a_class = {slot for members in classes for slot in members}
    arguments = {name: Slot(body, "argument", i) for i, name in enumerate(op.bodies[body].inputs)}
    returned = [
        [arguments[name], Slot(body, "result", j)]
        for j, name in enumerate(op.bodies[body].outputs)
        if name in arguments
    ]
    return Wiring(feeds, classes + [pair for pair in returned if in_a_class.issuperset(pair)])


def _require(condition: bool, fault: str) -> None:
    if not condition:
        raise MismatchError(fault)


def _only_body(op: Op) -> str:
    _require(len(op.bodies) == 1, f"it needs one body and has {len(op.bodies)}")
    return next(iter(op.bodies))


def _results(op: Op, body: str) -> int:
    return len(op.bodies[body].outputs)


def _check_outputs(op: Op, count: int) -> None:
    _require(
        len(op.outputs) == count,
        f"it carries {counted(count, 'value')} but has {counted(len(op.outputs), 'output')}",
    )


def _check_body(op: Op, name: str, arguments: int, results: int) -> None:
    body = op.bodies[name]
    for noun, has, needs in ("argument", body.inputs, arguments), ("result", body.outputs, results):
        _require(
            len(has) == needs,
            f"its body {quoted(name)} has {counted(len(has), noun)} instead of {needs}",
        )


RULES: dict[str, Callable[[Op], Wiring]] = {
    "branch": lambda op: _call(op, selectors=1),
    "call": _call,
    "while": lambda op: _while(op, len(op.inputs)),
    "for": _for,
    "variable": lambda op: Wiring([], []),
    "none": lambda op: Wiring([], []),
    "onnx_if": lambda op: _call(op, selectors=1),
    "onnx_loop": _onnx_loop,
    "onnx_scan": _onnx_scan,
    "onnx_scan8": lambda op: _onnx_scan(op, lengths=1),
    "onnx_sequence_map": _onnx_sequence_map,
    "onnx_function": _onnx_function,
    "torch_while": lambda op: _while(op, min(len(op.inputs), len(op.outputs))),
    "torch_scan": _torch_scan,
}

# The rule of an operator that has a body and states none.
_RULE_OF_TYPE = {
    **dict.fromkeys(["If", "StatelessIf", "Case", "StatelessCase"], "branch"),
    **dict.fromkeys(["Call", "PartitionedCall", "StatefulPartitionedCall"], "call"),
    **dict.fromkeys(["While", "StatelessWhile"], "while"),
    "For": "for",
    "Loop": "onnx_loop",
    "Scan": "onnx_scan",
    "SequenceMap": "onnx_sequence_map",
}
VARIABLE_TYPES = ("Variable", "VariableV2")


def rule_of(op: Op) -> str:
    if op.rule is not None:
        return op.rule
    if op.bodies:
        return _RULE_OF_TYPE.get(op.type, "none")
    return "variable" if op.type in VARIABLE_TYPES else "none"


def wiring(op: Op) -> Wiring:
    """Only the names of the bodies' arguments and results are read, not their operators."""
    rule = rule_of(op)
    _require(rule in RULES, f"the rules are {', '.join(map(repr, RULES))}")
    return RULES[rule](op)


def variable_of(op: Op) -> str:
    """The variable that an operator with the rule "variable" names."""
    return str(op.attrs.get("variable") or op.attrs.get("shared_name") or op.name)
