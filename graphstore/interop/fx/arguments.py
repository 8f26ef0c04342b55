"""A call's arguments, split into operands and attributes.

The attributes keep the arguments' nesting, with `{"operand": k}` where operand k stood. What
attributes cannot hold as it is becomes a dict whose one key says what it was.
"""

import dataclasses
import enum
import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from types import CodeType
from typing import Any

import numpy as np
from blake3 import blake3

from graphstore.errors import InputError
from graphstore.interop.fx.names import callable_name, public_name
from graphstore.system.reporting import quoted

_DIGEST_BYTES = 16


@dataclasses.dataclass(frozen=True)
class Value:
    """Stands among the arguments for the value of this name."""

    name: str


class UnrepresentableError(Exception):
    """Its argument is the culprit. The caller knows where that stood."""


def leaves(nested: Any) -> Iterator[Any]:
    """What lies in lists, tuples and dicts at any depth, in order."""
    pending = [nested]
    while pending:
        item = pending.pop()
        if isinstance(item, Mapping):
            item = list(item.values())
        if isinstance(item, list | tuple):
            pending += reversed(item)
        else:
            yield item


def module_settings(torch: Any, module: Any) -> dict[str, Any]:
    """All that a module's result depends on, weights and submodules too, by path."""
    machinery = vars(torch.nn.Module()).keys() - {"training"}
    settings = {}
    for path, part in module.named_modules(remove_duplicate=False):
        own = {
            name: value
            for name, value in vars(part).items()
            # A recurrent layer lists its parameters a second time.
            if name not in machinery and not name.startswith("_flat_weight")
            if not isinstance(value, torch.utils.hooks.RemovableHandle)
        }
        own |= part._parameters | part._buffers | hooks_of(part)
        if path:
            settings[path] = type(part)
        settings |= {f"{path}.{name}".lstrip("."): value for name, value in own.items()}
    return settings


def hooks_of(module: Any) -> dict[str, list[Any]]:
    hooks = {name: vars(module)[f"_{name}"] for name in ("forward_pre_hooks", "forward_hooks")}
    return {name: list(found.values()) for name, found in hooks.items() if found}


class Arguments:
    """Collects one node's `operands` and `subgraphs` as its arguments are described.

    `resolve` gives what another node stands for, and `hold` makes a constant of a tensor or a
    literal, under a name or else one of its choice.
    """

    def __init__(
        self,
        torch: Any,
        owner: str,
        resolve: Callable[[Any], Any],
        hold: Callable[[Any, str | None], str],
    ) -> None:
        self._torch, self._owner, self._resolve, self._hold = torch, owner, resolve, hold
        self.operands: list[str] = []
        self.subgraphs: list[Any] = []

    def describe(
        self, key: str, value: Any, *, name: str | None = None, as_operands: bool = False
    ) -> Any:
        """`name` is for a tensor. `as_operands` makes operands of literals too, as a body needs."""
        try:
            if isinstance(value, self._torch.Tensor):
                return self._operand(self._hold(value, name))
            return self._passed(value) if as_operands else self._described(value)
        except UnrepresentableError as error:
            fault = f"{quoted(error.args[0])} is of the type {type(error.args[0]).__name__}"
        except RecursionError:
            fault = "it holds itself, or is nested too deeply"
        raise InputError(
            f"cannot represent the argument {quoted(key)} of the node {quoted(self._owner)}: "
            f"{fault}\nUse tensors, numbers, text, and lists and dicts of them, or trace through "
            "the call with torch.export.export."
        )

    def _operand(self, name: str) -> dict[str, int]:
        self.operands.append(name)
        return {"operand": len(self.operands) - 1}

    def _passed(self, value: Any) -> Any:
        if isinstance(value, self._torch.fx.Node):
            value = self._resolve(value)
        if isinstance(value, list | tuple):
            return list(map(self._passed, value))
        if isinstance(value, Value | Mapping | self._torch.fx.GraphModule):
            return self._described(value)
        return self._operand(self._hold(value, None))

    def _described(self, value: Any) -> Any:
        torch, describe = self._torch, self._described
        match value:
            case enum.Enum():
                return {"enum": f"{callable_name(torch, type(value))}.{value.name}"}
            case None | int() | float() | str() | bytes():
                return value
            case torch.fx.Node():
                return describe(self._resolve(value))
            case Value():
                return self._operand(value.name)
            case torch.Tensor():
                return self._operand(self._hold(value, None))
            case torch.fx.GraphModule():
                self.subgraphs.append(value)
                return {"body": len(self.subgraphs) - 1}
            case list():
                return list(map(describe, value))
            case tuple():
                return tuple(map(describe, value))
            case Mapping():
                return {"dict": [[describe(key), describe(item)] for key, item in value.items()]}
            case set() | frozenset():
                return {"set": sorted(map(describe, value), key=repr)}
            case slice() | range():
                return {type(value).__name__: describe([value.start, value.stop, value.step])}
            case complex():
                return {"complex": [value.real, value.imag]}
            case _ if value is Ellipsis:
                return {"ellipsis": None}
            case np.generic():
                return describe(value.item())
            case np.ndarray() if value.dtype.kind in "biufc":
                return value
            case torch.dtype() | torch.layout() | torch.memory_format() | torch.qscheme():
                return str(value)
            case torch.device():
                return {"device": str(value)}
            case torch.SymInt() | torch.SymFloat() | torch.SymBool():
                return {"symbolic": str(value)}
            case torch.Generator():
                return {"generator": _digest(bytes(value.get_state().tolist()))}
        return self._object(value)

    def _object(self, value: Any) -> Any:
        """A function or class by its name, and what else has a known state by class and state."""
        torch = self._torch
        if isinstance(value, torch.ScriptObject):
            if not value._has_method("__getstate__"):
                raise UnrepresentableError(value)
            name, state = value._type().qualified_name(), value.__getstate__()
        else:
            name, state = callable_name(torch, value), _state(torch, value)
        return {"object": name if state is None else [name, self._described(state)]}


def _state(torch: Any, value: Any) -> Any:
    """What the name of a function, or of an object's class, does not say about it."""
    if isinstance(value, type) or public_name(torch, value):
        return None
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if inspect.isfunction(value) and "<" in value.__qualname__:  # A lambda or a closure.
        held = inspect.getclosurevars(value).nonlocals
        held = {name: item for name, item in held.items() if item is not value}
        return [value.__code__, value.__defaults__, value.__kwdefaults__, held]
    if isinstance(value, CodeType):
        return [_digest(value.co_code), value.co_names, value.co_consts]
    if inspect.ismethod(value) and not isinstance(value.__self__, type | torch.nn.Module):
        return [value.__self__]
    if inspect.isroutine(value) or isinstance(value, np.ufunc):
        return None
    if inspect.ismodule(value):
        return value.__name__
    if isinstance(value, torch.nn.Module):
        return module_settings(torch, value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if callable(value) and hasattr(value, "__dict__"):
        return vars(value)
    raise UnrepresentableError(value)


def _digest(data: bytes) -> str:
    return blake3(data).hexdigest(_DIGEST_BYTES)
