"""One fx graph as the operators, boundary and constants of a scope."""

import operator
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from graphstore.dataflow.ops import Body, Op
from graphstore.errors import InputError
from graphstore.interop.fx.arguments import Arguments, Value, hooks_of, leaves, module_settings
from graphstore.interop.fx.effects import Effects, effects_of_call, effects_of_module, is_guard
from graphstore.interop.fx.layouts import LAYOUTS, SUBMODULE, Layout, body_names, fits
from graphstore.interop.fx.names import by_position, by_schema, callable_name
from graphstore.interop.fx.tensors import Constant, Weights, is_tensor, scalar_type, type_text
from graphstore.system.reporting import quoted

# Some memory: a scope and a value's name there, a constant's storage, or a `State`.
Key = Hashable


class Context(NamedTuple):
    """What the scopes of one program share. `scopes` is by the `id` of the graph's module."""

    torch: Any
    weights: Weights
    scopes: dict[int, "Scope"]


class Step(NamedTuple):
    # With no control inputs, and with bodies that have only their ends.
    op: Op
    inner: dict[str, "Scope"]
    writes: list[Key]
    # What its outputs may share memory with.
    views: list[Key]


class Scope:
    """The graphs that this one calls must be in the context already.

    `lifted` has what those placeholders hold that are not the caller's to give.
    """

    def __init__(self, context: Context, module: Any, lifted: Mapping[str, Any]) -> None:
        self._context, self._torch, self._module = context, context.torch, module
        self.inputs: list[str] = []
        self.outputs: list[str] = []
        self.constants: dict[str, Constant] = {}
        self.types: dict[str, str] = {}
        self.steps: list[Step] = []
        # The outputs with their nesting.
        self.returned: Any = ()
        # What each node stands for: a `Value`, a tuple of them, or an object of the module's.
        self._values: dict[Any, Any] = {}
        for node in module.graph.nodes:
            self._node, self._unnamed = node, 0
            if node.op == "get_attr":
                self._attribute(node, attribute_of(module, node))
            elif node.op == "placeholder" and node.name in lifted:
                self._attribute(node, lifted[node.name])
            elif node.op == "placeholder":
                self._input(node)
            elif node.op == "output":
                self._output(node)
            elif (item := self._item(node)) is not None:
                self._values[node] = item
            else:
                self._call(node)

    def _resolve(self, node: Any) -> Any:
        if node not in self._values:
            raise InputError(
                f"the node {quoted(self._node.name)} reads {quoted(node.name)}, which does not "
                "come before it in the graph\nMend the graph until graph.lint() passes."
            )
        return self._values[node]

    def _arguments(self) -> Arguments:
        return Arguments(self._torch, self._node.name, self._resolve, self._hold)

    def _hold(self, content: Any, name: str | None) -> str:
        """Make a constant of a tensor or a literal."""
        if name is None:
            name, self._unnamed = f"{self._node.name}:{self._unnamed}", self._unnamed + 1
        if isinstance(content, self._torch.Tensor):
            constant = self._context.weights.take(content, name)
        else:
            constant = Constant({"value": self._arguments().describe("value", content)})
        self.constants[name] = constant
        self.types[name] = constant.attrs.get("type") or type_text(content)
        return name

    def _attribute(self, node: Any, content: Any) -> None:
        is_constant = isinstance(content, self._torch.Tensor)
        self._values[node] = Value(self._hold(content, node.name)) if is_constant else content

    def _input(self, node: Any) -> None:
        self.inputs.append(node.name)
        self._values[node] = Value(node.name)
        default = node.args[0] if node.args else _compiled_weight(self._torch, node)
        if default is not None:
            self._hold(default, node.name)
        self.types[node.name] = type_text(_example(node))

    def _output(self, node: Any) -> None:
        arguments = self._arguments()
        arguments.describe("result", list(leaves(node.args)), as_operands=True)
        self.outputs = arguments.operands
        self.returned = self._torch.fx.node.map_arg(node.args[0], self._resolve)

    def _item(self, node: Any) -> Any:
        """What a `getitem` picks from an operator's several outputs, if the node is such."""
        if not _is_pick(node) or not isinstance(node.args[0], self._torch.fx.Node):
            return None
        ports, index = self._resolve(node.args[0]), node.args[1]
        is_inside = isinstance(ports, tuple) and -len(ports) <= index < len(ports)
        return ports[index] if is_inside else None

    def _call(self, node: Any) -> None:
        torch, arguments = self._torch, self._arguments()
        module = attribute_of(self._module, node) if node.op == "call_module" else None
        kind = _type_of(torch, node, module)
        layout = LAYOUTS.get(kind)
        attrs = self._attrs(node, module, layout, arguments)
        scopes = [self._context.scopes[id(graph)] for graph in arguments.subgraphs]
        inner = dict(zip(body_names(kind, len(scopes)), scopes, strict=True))
        example = _example(node)
        if example is None and layout and scopes:
            example = scopes[-1].returned
        ports = self._values[node] = self._ports(node.name, [node], example, always=bool(inner))
        op = Op(
            node.name,
            kind,
            arguments.operands,
            [value.name for value in leaves(ports)],
            attrs=attrs,
            bodies={name: Body([], scope.inputs, scope.outputs) for name, scope in inner.items()},
            rule=layout.rule if layout and inner else "none",
        )
        by_keyword = any(isinstance(item, torch.fx.Node) for item in leaves(node.kwargs))
        if inner and (by_keyword or not fits(op)):
            op = replace(op, rule="none")
        if module is not None and (not inner or hooks_of(module)):
            effects = effects_of_module(torch, node, module)
        else:
            effects = Effects() if inner else effects_of_call(torch, node, kind)
        self.steps.append(Step(op, inner, *self._touched(node, op, effects)))

    def _attrs(
        self, node: Any, module: Any, layout: Layout | None, arguments: Arguments
    ) -> dict[str, Any]:
        torch, given = self._torch, None
        if isinstance(node.target, torch._ops.OpOverload):
            given = by_schema(node.target._schema, node)
        attrs = {}
        for position, (key, value) in enumerate((given or by_position(node)).items()):
            is_passed = layout is not None and layout.first <= position < len(node.args)
            # To an operator, a tuple is a list.
            value = list(value) if given and isinstance(value, tuple) else value
            attrs[key] = arguments.describe(key, value, as_operands=is_passed)
        for key, position in layout.counts.items() if layout else ():
            attrs[key] = len(list(leaves(node.args[position : position + 1])))
        if isinstance(module, torch.fx.GraphModule):
            settings = {"graph": module, **hooks_of(module)}
        else:
            settings = {} if module is None or is_guard(module) else module_settings(torch, module)
        for path, value in settings.items():
            key = f"self.{path}"
            attrs[key] = arguments.describe(key, value, name=f"{node.target}.{path}")
        if node.op == "call_function":
            described = arguments.describe("target", node.target)["object"]
            attrs |= {} if isinstance(described, str) else {"self": described[1]}
        return attrs

    def _ports(self, name: str, nodes: list[Any], example: Any, *, always: bool) -> Any:
        """The outputs of `nodes`, which are one value. They are several if all users pick one."""
        users = [user for node in nodes for user in node.users]
        is_several = isinstance(example, list | tuple) and not is_tensor(example)
        if not is_several or not (always or all(map(_is_pick, users))):
            self.types[name] = type_text(example)
            return Value(name)
        picks: dict[int, list[Any]] = {}
        for user in filter(_is_pick, users):
            picks.setdefault(user.args[1] + len(example) * (user.args[1] < 0), []).append(user)
        return tuple(
            self._ports(
                picks[k][0].name if k in picks else f"{name}[{k}]",
                picks.get(k, []),
                item,
                always=always,
            )
            for k, item in enumerate(example)
        )

    def _touched(self, node: Any, op: Op, effects: Effects) -> tuple[list[Key], list[Key]]:
        """What the operator writes, and what its outputs share memory with."""
        views = list(self._memory_of(effects.views))
        # An assertion about `n >= 0` guards the readers of n.
        if all(scalar_type(_example(other)) for other in (node, *node.all_input_nodes)):
            views += [(self, value) for value in op.inputs]
        return [*effects.states, *self._memory_of(effects.writes)], views

    def _memory_of(self, arguments: Any) -> Iterator[Key]:
        for item in leaves(arguments):
            found = self._values[item] if isinstance(item, self._torch.fx.Node) else item
            for value in leaves(found):
                if isinstance(value, Value):
                    yield self, value.name
                elif isinstance(value, self._torch.Tensor):
                    yield self._context.weights.take(value, self._node.name).storage


def attribute_of(module: Any, node: Any) -> Any:
    """What a `get_attr` or `call_module` node names."""
    try:
        return operator.attrgetter(node.target)(module)
    except AttributeError:
        raise InputError(
            f"the node {quoted(node.name)} names {quoted(node.target)}, which its module does "
            "not have\nMend the graph until graph.lint() passes."
        ) from None


def _type_of(torch: Any, node: Any, module: Any) -> str:
    if node.op == "call_method":
        return f"Tensor.{node.target}"
    if isinstance(module, torch.fx.GraphModule):
        return SUBMODULE
    return callable_name(torch, node.target if module is None else type(module))


def _is_pick(node: Any) -> bool:
    return node.target is operator.getitem and len(node.args) == 2 and type(node.args[1]) is int


def _example(node: Any) -> Any:
    """A value like the node's: as export, dynamo or `ShapeProp` noted it, or by its schema."""
    for key in ("val", "example_value", "tensor_meta"):
        if key in node.meta:
            is_void = node.meta[key] is None and node.op != "placeholder" and not node.users
            return () if is_void else node.meta[key]
    schema = getattr(node.target, "_schema", None)
    return None if schema is None or len(schema.returns) == 1 else (None,) * len(schema.returns)


def _compiled_weight(torch: Any, node: Any) -> Any:
    """The parameter or buffer that `torch.compile` passes for a placeholder, if it is one."""
    source = node.meta.get("grapharg")
    example = None if source is None else source.example
    is_buffer = "_dynamo_static_input_type" in node.meta.get("tensor_dict", ())
    return example if is_buffer or isinstance(example, torch.nn.Parameter) else None
