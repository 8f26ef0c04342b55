"""What a node does beside giving its result: what it writes, and what its result is a view of.

An operator's schema says most of it. A Python function or method is judged by the operators of its
name. Where nothing is known, the node is a barrier that no other may pass.
"""

import inspect
import re
from collections.abc import Iterable
from enum import Enum, auto
from functools import cache
from typing import Any, NamedTuple

from graphstore.interop.fx.arguments import hooks_of
from graphstore.interop.fx.names import by_schema


class State(Enum):
    """Memory that no tensor stands for."""

    RANDOM = auto()
    # What is printed or sent, and which assertion fails first.
    OUTSIDE = auto()
    # Every node reads this, so one that writes it is a barrier. Autocast and grad mode are here.
    MODE = auto()


class Effects(NamedTuple):
    """`writes` and `views` hold arguments, with any nesting."""

    writes: Any = ()
    views: Any = ()
    states: tuple[State, ...] = ()


# These may return their operand or a view of it, though no schema says so.
_HIDDEN_VIEWS = re.compile(
    r".*dropout.*|atleast_\dd|_?unsafe_(view|split.*|chunk)|broadcast_tensors|meshgrid|einsum"
    r"|cartesian_prod|type_as|sum_to_size|to_dense|to_sparse.*|conj_physical|dequantize|lift|data"
    r"|histogramdd|identity|(un)?flatten"
)
# Python functions and modules that draw random numbers, under another name than their operator's.
_HIDDEN_RANDOM = re.compile(r".*dropout.*|rrelu|gumbel_softmax|fractional_?max_?pool.*")
_IN_PLACE_OPERATORS = re.compile(
    r"i(add|sub|mul|matmul|(true|floor)?div|mod|pow|and|x?or|[lr]shift|concat)|(set|del)item"
)
# Where a function does what the operators of its name do. `torch.distributed.gather` does not.
_WRAPPERS = {"Tensor", "torch", "torch.nn.functional", "torch.linalg", "torch.fft", "torch.special"}
# What has no effect but those that its name and arguments show.
_TRANSPARENT = re.compile(
    r"(Tensor|operator|math|torch\.(nn\.functional|linalg|fft|special))\.\w+"
    r"|torch\.(sym_\w+|tensor|as_tensor|Size|unique)"
    r"|builtins\.(getattr|len|int|float|bool|abs|min|max|round|pow|divmod)"
)
_PURE_HIGHER_ORDER = re.compile(r".*_functional(ized)?(_v2)?|with_effects|out_dtype")
_METADATA = {"shape", "dtype", "device", "ndim", "layout"}


def effects_of_call(torch: Any, node: Any, op: str) -> Effects:
    """Of a function or method, whose name as an operator is `op`."""
    target, everything = node.target, (node.args, node.kwargs)
    if isinstance(target, torch._ops.OpOverload):
        return _of_operator(torch, node)
    if isinstance(target, torch._ops.HigherOrderOperator):
        return Effects() if _PURE_HIGHER_ORDER.fullmatch(op) else _barrier(everything)
    space, _, name = op.rpartition(".")
    if name.startswith("_assert") or op in ("torch._check", "torch._check_is_size"):
        return _check(everything)
    if space == "operator" or name.startswith("__"):
        name = name.strip("_")
        is_view = name in ("getitem", "pos")
        written = node.args[:1] if _IN_PLACE_OPERATORS.fullmatch(name) else ()
        return Effects(written, node.args[:1] if is_view else written)
    if op == "builtins.getattr":
        return Effects(views=() if node.args[1] in _METADATA else node.args[:1])
    if isinstance(target, torch._ops.OpOverloadPacket):
        overloads = _overloads(target)
    elif space in _WRAPPERS or (space.startswith("torch") and inspect.isbuiltin(target)):
        overloads = _overloads(getattr(torch.ops.aten, getattr(target, "__name__", name), None))
    else:
        overloads = []
    if name == "backward" or not (overloads or _TRANSPARENT.fullmatch(op)):
        return _barrier(everything)
    return _of_function(torch, node, name, overloads)


def effects_of_module(torch: Any, node: Any, module: Any) -> Effects:
    everything, parts = (node.args, node.kwargs), list(module.modules())
    if is_guard(module):
        return _check(everything)
    if not all(type(part).__module__.startswith("torch.") and not hooks_of(part) for part in parts):
        return _barrier([everything, list(module.parameters()), list(module.buffers())])
    writes: list[Any] = []
    views: list[Any] = []
    is_random = False
    for part in parts:
        name, settings = type(part).__name__.lower(), vars(part)
        # An observer for quantization updates its buffers outside training too.
        is_plain = type(part).__module__.startswith("torch.nn.")
        if part.training or not is_plain:
            writes += part.buffers(recurse=False)
        if settings.get("max_norm") is not None:
            writes += part.parameters(recurse=False)
        # The layers inside a transformer never get its operand itself.
        if part is module or isinstance(module, torch.nn.Sequential):
            writes += [everything] if settings.get("inplace") else []
            if settings.get("inplace") or _HIDDEN_VIEWS.fullmatch(name) or not is_plain:
                views.append(everything)
        is_random |= _is_random(name, settings, is_tagged=False)
    return Effects(writes, views, (State.RANDOM,) * is_random)


def is_guard(module: Any) -> bool:
    """Of the check on the inputs that `ExportedProgram.module` adds."""
    return type(module).__module__.startswith("torch.") and type(module).__name__ == "GuardsFn"


def _barrier(arguments: Any) -> Effects:
    return Effects(arguments, arguments, tuple(State))


def _check(arguments: Any) -> Effects:
    """An assertion or a print keeps its place among its operands' readers, as a write does."""
    return Effects(arguments, (), (State.OUTSIDE,))


def _of_operator(torch: Any, node: Any) -> Effects:
    target, everything = node.target, (node.args, node.kwargs)
    schema, name = target._schema, target.overloadpacket.__name__
    if (given := by_schema(schema, node)) is None:
        return _barrier(everything)
    # Export puts this before every cast. It reads no values, and so guards no reader.
    if name == "_assert_tensor_metadata":
        return Effects()
    aliases = {a.name: a.alias_info for a in schema.arguments if a.alias_info and a.name in given}
    writes = [given[key] for key, alias in aliases.items() if alias.is_write]
    views = everything if _is_hidden_view(name) else [given[key] for key in aliases]
    is_tagged = torch.Tag.nondeterministic_seeded in target.tags
    has_other_effect = not (schema.is_mutable or is_tagged) and node.is_impure()
    if has_other_effect or not (schema.returns or writes) or "c10d" in target.namespace:
        return _check(everything)._replace(views=views)
    settings = _defaults(schema) | given
    states = (State.RANDOM,) * _is_random(name, settings, is_tagged=is_tagged)
    return Effects([writes, _updated(settings)], views, states)


def _of_function(torch: Any, node: Any, name: str, overloads: list[Any]) -> Effects:
    settings = _settings(node, overloads)
    first = node.args[:1] or list(node.kwargs.values())
    in_place = name.endswith("_") or settings.get("inplace")
    writes = [first if in_place else (), settings.get("out")]
    firsts = [argument for overload in overloads for argument in overload._schema.arguments[:1]]
    is_view = any(a.alias_info and "Tensor" in str(a.type) for a in firsts)
    # A method with no operator, such as `float`, may return the tensor itself.
    is_view |= not overloads and (node.op == "call_method" or name == "as_tensor")
    views = (node.args, node.kwargs) if _is_hidden_view(name) else first if is_view else ()
    is_tagged = any(torch.Tag.nondeterministic_seeded in overload.tags for overload in overloads)
    states = (State.RANDOM,) * _is_random(name, settings, is_tagged=is_tagged)
    return Effects([writes, _updated(settings)], [writes, views], states)


@cache
def _overloads(packet: Any) -> list[Any]:
    names: Iterable[str] = packet.overloads() if hasattr(packet, "overloads") else ()
    return [getattr(packet, name) for name in names]


def _settings(node: Any, overloads: list[Any]) -> dict[str, Any]:
    """A function's arguments by name, with their defaults, as far as those can be told."""
    if inspect.isfunction(node.target):
        try:
            bound = inspect.signature(node.target).bind(*node.args, **node.kwargs)
        except TypeError:
            return dict(node.kwargs)
        bound.apply_defaults()
        return {**bound.arguments, **node.kwargs}
    for overload in overloads:
        if (given := by_schema(overload._schema, node)) is not None:
            return _defaults(overload._schema) | given
    return dict(node.kwargs)


def _defaults(schema: Any) -> dict[str, Any]:
    return {a.name: a.default_value for a in schema.arguments if a.has_default_value()}


def _is_hidden_view(name: str) -> bool:
    # `set_` makes one operand a view of the other.
    return name == "set_" or bool(_HIDDEN_VIEWS.fullmatch(name))


def _updated(settings: dict[str, Any]) -> list[Any]:
    """What a normalisation or an embedding writes, though its schema does not say so."""
    names = ["weight"] if settings.get("max_norm") is not None else []
    if settings.get("training") or settings.get("use_input_stats"):
        names += ["running_mean", "running_var"]
    return [settings.get(name) for name in names]


def _is_random(name: str, settings: dict[str, Any], *, is_tagged: bool) -> bool:
    is_off = settings.get("train") is False or settings.get("training") is False
    if is_off and "fractional" not in name:
        return False
    rates = [settings[key] for key in ("dropout", "dropout_p") if key in settings]
    return any(rates) if rates else is_tagged or bool(_HIDDEN_RANDOM.fullmatch(name))
