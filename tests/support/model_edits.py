"""Random ONNX models, random edits to them, and the same model under other names."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tests.support.models import graphs_in, model

TENSOR = "float[2,2,2]"


def copy_of(proto):
    return onnx.ModelProto.FromString(proto.SerializeToString())


def renamed(proto, rng):
    """A copy in which all but the model's inputs and outputs have new names and a new order."""
    copy = copy_of(proto)
    ends = {value.name for value in (*copy.graph.input, *copy.graph.output)}
    if copy.ir_version < 4:
        ends -= {tensor.name for tensor in copy.graph.initializer}
    names = {name: name for name in ("", *ends)}

    def new(name):
        return names.setdefault(name, f"v{rng.getrandbits(48):x}")

    for graph in graphs_in(copy):
        is_function = isinstance(graph, onnx.FunctionProto)
        for holder in [*graph.node, graph] if is_function else graph.node:
            holder.input[:], holder.output[:] = map(new, holder.input), map(new, holder.output)
        named = [] if is_function else [*graph.input, *graph.output, *graph.initializer]
        for value in (*named, *graph.value_info):
            value.name = new(value.name)
        for node in graph.node:
            node.name = rng.choice(["", f"n{rng.getrandbits(48):x}"])
            node.attribute.sort(key=lambda _: rng.random())
        graph.node.sort(key=lambda _: rng.random())
        if not is_function:
            graph.initializer.sort(key=lambda _: rng.random())
    return copy


def random_model(rng):
    """It runs at opsets 12 and 13, and has branches, a loop, a function and dead code."""
    numbers = iter(range(10**6))

    def block(values, size, depth):
        values, lines = list(values), []
        for _ in range(size):
            a, b = rng.choice(values[-3:]), rng.choice(values)
            made = [f"v{next(numbers)}"]
            kind = rng.randrange(9 if depth else 6)
            if kind < 6:
                alpha, binary = rng.choice([0.25, 0.5]), rng.choice(["Add", "Sub", "Mul"])
                calls = [f"Elu<alpha = {alpha}>({a})", f"Softmax<axis = 1>({a})", f"Sin({a})"]
                call = [*calls, f"{binary}({a}, {b})", f"Sub({b}, {a})", f"Neg({b})"][kind]
            else:
                made.append(f"v{next(numbers)}")
                call = compound(kind, values, a, b, depth - 1)
            lines.append(f"{', '.join(made)} = {call}")
            values += made
        return " ".join(lines), values[-2:]

    def compound(kind, values, a, b, depth):
        if kind == 6:
            return f"my.F<gain = 0.75>({a}, {b})" if rng.random() < 0.5 else f"my.F({a}, {b})"
        if kind == 7:
            sides = [
                f"{side}_branch = g () => ({typed(results)}) {{ {text} }}"
                for side in ("then", "else")
                for text, results in [block(values, 3, depth)]
            ]
            return f"If(c) <{', '.join(sides)}>"
        i, go, on, p, q = (f"v{next(numbers)}" for _ in range(5))
        text, results = block([*values, p, q], 3, depth)
        ends = f"(int64 {i}, bool {go}, {typed([p, q])}) => (bool {on}, {typed(results)})"
        return f'Loop(n, "", {a}, {b}) <body = g {ends} {{ {on} = Identity({go}) {text} }}>'

    def typed(values):
        return ", ".join(f"{TENSOR} {value}" for value in values)

    text, outputs = block(["w", "k", "x", "z"], 8, 2)
    inner, results = block(["q", "e"], 3, 0)
    proto = model(
        f"""g (bool c, {typed("xz")}) => ({typed(outputs)}) <int64 n = {{2}}> {{ {text} }}
        FUNCTION F <gain: float = 0.5> (p, q) => ({", ".join(results)}) {{
            e = Elu<alpha: float = @gain>(p) {inner} }}""",
        opset=12,
    )
    for name in "wk":
        values = np.array([rng.uniform(-1, 1) for _ in range(8)], np.float32).reshape(2, 2, 2)
        proto.graph.initializer.append(numpy_helper.from_array(values, name))
    return proto


def _nodes(proto):
    return [node for graph in graphs_in(proto) for node in graph.node]


def _swap(items, first=-2, second=-1):
    order = list(range(len(items)))
    order[first], order[second] = order[second], order[first]
    swapped = [item if isinstance(item, str) else _copy(item) for item in (items[i] for i in order)]
    del items[:]
    items.extend(swapped)


def _copy(message):
    return type(message).FromString(message.SerializeToString())


def attribute(proto, rng):
    found = [a for node in _nodes(proto) for a in node.attribute if a.HasField("f")]
    rng.choice([*found, *proto.functions[0].attribute_proto]).f += 1


def weight(proto, rng):
    tensor = rng.choice(proto.graph.initializer)
    tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor) + 1, tensor.name))


def operands(proto, rng):
    _swap(rng.choice([node for node in _nodes(proto) if len(node.input) > 1]).input)


def outputs(proto, rng):
    _swap(rng.choice([node for node in _nodes(proto) if len(node.output) > 1]).output)


def arguments(proto, rng):
    _swap(rng.choice([graph for graph in graphs_in(proto) if len(graph.input) > 1]).input)


def results(proto, rng):
    _swap(rng.choice(graphs_in(proto)).output)


def branches(proto, rng):
    first, second = rng.choice([node for node in _nodes(proto) if node.op_type == "If"]).attribute
    first.name, second.name = second.name, first.name


def opset(proto, rng):
    for holder in rng.choice([[proto], proto.functions, [proto, *proto.functions]]):
        holder.opset_import[0].version = 13


def operator(proto, rng):
    rng.choice([node for node in _nodes(proto) if node.op_type in ("Sin", "Neg")]).op_type = "Cos"


def insertion(proto, rng):
    graph, node = rng.choice([(graph, node) for graph in graphs_in(proto) for node in graph.node])
    value, node.output[-1] = node.output[-1], "inserted"
    kind = "Identity" if node.op_type == "Identity" else rng.choice(["Neg", "Sin"])
    place = [other.output[-1] for other in graph.node].index("inserted")
    graph.node.insert(place + 1, helper.make_node(kind, ["inserted"], [value]))


EDITS = [attribute, weight, operands, outputs, arguments, results, branches, opset, operator]
EDITS += [insertion]
