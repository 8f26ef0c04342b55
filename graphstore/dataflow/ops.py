"""What a dataflow is described with: operators, their bodies and their ports."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

from graphstore.errors import InputError
from graphstore.pickles import stable
from graphstore.system.reporting import counted, quoted

Item = TypeVar("Item")


@stable
class Port(NamedTuple):
    """Operand (`"in"`) or output (`"out"`) number `index` of a node.

    A body's argument is `(its node, "out", 0)`, and its result `(its node, "in", 0)`.
    """

    node: int
    side: Literal["in", "out"]
    index: int  # type: ignore[assignment]  # Hides `tuple.index`.


@stable
class Source(NamedTuple):
    """An importer's own number for what something came from, and the blobs that only it needs."""

    index: int = -1  # type: ignore[assignment]
    blobs: tuple[str, ...] = ()


NO_SOURCE = Source()


@stable
@dataclass(frozen=True, slots=True, init=False)
class Op:
    """An operator. `inputs` and `outputs` are value names; `""` is one that is left out.

    `control_inputs` names operators that must run first. `rule` says how `bodies` line up with
    the operands and outputs: "branch", "call", "while", "for", "variable" or "none". By default
    it is taken from `type`, where that is a well-known one.

    >>> import graphstore as gs
    >>> gs.Op("clip", "Clip", ["x", "", "high"], ["y"]).inputs
    ('x', '', 'high')
    """

    name: str
    type: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    _: KW_ONLY
    control_inputs: tuple[str, ...]
    attrs: dict[str, Any] = field(hash=False)
    bodies: dict[str, "Body"] = field(hash=False)
    rule: str | None
    _source: Source = field(compare=False, repr=False)

    def __init__(
        self,
        name: str,
        type: str,
        inputs: Iterable[str] = (),
        outputs: Iterable[str] = (),
        *,
        control_inputs: Iterable[str] = (),
        attrs: Mapping[str, Any] | None = None,
        bodies: Mapping[str, "Body"] | None = None,
        rule: str | None = None,
        _source: Source = NO_SOURCE,
    ) -> None:
        name = "" if name is None else name
        _checked_tuple([name, type, rule or ""], str, "name, type and rule", name)
        assign = object.__setattr__
        assign(self, "name", name)
        assign(self, "type", type)
        assign(self, "inputs", _checked_tuple(inputs, str, "inputs", name))
        assign(self, "outputs", _checked_tuple(outputs, str, "outputs", name))
        assign(self, "control_inputs", _checked_tuple(control_inputs, str, "control_inputs", name))
        assign(self, "attrs", _checked_dict(attrs, object, "attrs", name))
        assign(self, "bodies", _checked_dict(bodies, Body, "bodies", name))
        assign(self, "rule", rule)
        assign(self, "_source", _source)


@stable
@dataclass(frozen=True, slots=True, init=False)
class Body:
    """A scope: operators, with the value names of its arguments and its results.

    `constants` gives the attributes of each value that is fixed, such as a weight; one that is
    among `inputs` too is an input with a default. `types` describes values, as text.
    """

    ops: tuple[Op, ...]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    _: KW_ONLY
    constants: dict[str, Mapping[str, Any]] = field(hash=False)
    types: dict[str, str] = field(hash=False)
    _source: Source = field(compare=False, repr=False)
    _constant_sources: Mapping[str, Source] = field(compare=False, repr=False)

    def __init__(
        self,
        ops: Iterable[Op],
        inputs: Iterable[str] = (),
        outputs: Iterable[str] = (),
        *,
        constants: Mapping[str, Mapping[str, Any]] | None = None,
        types: Mapping[str, str] | None = None,
        _source: Source = NO_SOURCE,
        _constant_sources: Mapping[str, Source] | None = None,
    ) -> None:
        assign = object.__setattr__
        assign(self, "ops", _checked_tuple(ops, Op, "ops"))
        assign(self, "inputs", _checked_tuple(inputs, str, "inputs"))
        assign(self, "outputs", _checked_tuple(outputs, str, "outputs"))
        assign(self, "constants", _checked_dict(constants, Mapping, "constants"))
        assign(self, "types", _checked_dict(types, str, "types"))
        assign(self, "_source", _source)
        assign(self, "_constant_sources", _constant_sources or {})

    def __repr__(self) -> str:
        sizes = {"operator": self.ops, "input": self.inputs, "output": self.outputs}
        return f"<Body: {', '.join(counted(len(items), noun) for noun, items in sizes.items())}>"


def _checked_tuple(
    values: Iterable[Item], kind: type, argument: str, owner: str | None = None
) -> tuple[Item, ...]:
    # A str would pass for a list of one-letter names.
    if isinstance(values, str) or not hasattr(values, "__iter__"):
        raise _wrong_type(values, argument, owner, f"a list of {kind.__name__}")
    items = tuple(values)
    for item in items:
        if not isinstance(item, kind):
            raise _wrong_type(item, argument, owner, f"only {kind.__name__} there")
    return items


def _checked_dict(
    values: Mapping[str, Item] | None, kind: type, argument: str, owner: str | None = None
) -> dict[str, Item]:
    if values is None:
        return {}
    if not isinstance(values, Mapping):
        raise _wrong_type(values, argument, owner, "a dict")
    _checked_tuple(values.keys(), str, f"keys of {argument}", owner)
    _checked_tuple(values.values(), kind, argument, owner)
    return dict(values)


def _wrong_type(value: object, argument: str, owner: str | None, wanted: str) -> InputError:
    whose = "" if owner is None else f" of operator {quoted(owner)}"
    return InputError(f"{quoted(value)} cannot stand in the {argument}{whose}\nPass {wanted}.")


def in_scope(path: str) -> str:
    """The end of a message about something in the scope `path`."""
    return f"in scope {quoted(path)}" if path else "at the top level"
