"""What users call the things that an fx graph calls, and their arguments."""

import inspect
import math
import operator
from functools import cache
from typing import Any


def public_name(torch: Any, target: Any) -> str | None:
    """Such as `aten.add.Tensor`, `cond`, `operator.add` or `torch.nn.Linear`."""
    if isinstance(target, torch._ops.OperatorBase | torch._ops.OpOverloadPacket):
        return str(target)
    return _public_names(torch).get(id(target))


def callable_name(torch: Any, target: Any) -> str:
    """The public name, else where it is defined. An object goes by the name of its class."""
    if public := public_name(torch, target):
        return public
    owner = getattr(target, "__self__", None)
    if isinstance(owner, type):  # Every autograd function has the same `apply`.
        return f"{callable_name(torch, owner)}.{target.__name__}"
    named = target if hasattr(target, "__qualname__") else type(target)
    module = getattr(named, "__module__", None)
    # A compiled function's qualified name is that of a made-up class.
    name = named.__name__ if inspect.isbuiltin(named) else named.__qualname__
    return f"{module}.{name}" if module else name


@cache
def _public_names(torch: Any) -> dict[int, str]:
    """By `id`. A function's own `__module__` is often a private one, such as `torch._C._nn`."""
    spaces = {
        "Tensor": dict(inspect.getmembers_static(torch.Tensor)),
        **{
            module.__name__: vars(module)
            for module in (torch.special, torch.fft, torch.linalg, torch.nn.functional, torch.nn)
        },
        "torch": vars(torch),
        "math": vars(math),
        "operator": vars(operator),
    }
    found = [
        (getattr(member, "__name__", "") == name, id(member), f"{space}.{name}")
        for space, members in spaces.items()
        for name, member in members.items()
        if not name.startswith("_") and (inspect.isroutine(member) or inspect.isclass(member))
    ]
    # Of several names for one thing, the last wins: its own, in the latest space.
    return {key: name for _, key, name in sorted(found, key=operator.itemgetter(0))}


def by_schema(schema: Any, node: Any) -> dict[str, Any] | None:
    """The node's arguments under the schema's names and in its order, if they fit it."""
    names = [argument.name for argument in schema.arguments]
    given = dict(zip(names, node.args, strict=False)) | node.kwargs
    if len(given) < len(node.args) + len(node.kwargs) or not given.keys() <= set(names):
        return None
    return {name: given[name] for name in names if name in given}


def by_position(node: Any) -> dict[str, Any]:
    positional = {f"args[{position}]": value for position, value in enumerate(node.args)}
    return positional | dict(sorted(node.kwargs.items()))
