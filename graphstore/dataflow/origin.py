"""What only the format behind a model knows: its weights' values, its types and its functions."""

import json
from collections.abc import Mapping
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphstore.dataflow import attrs
from graphstore.dataflow.group import Grouping
from graphstore.dataflow.structure import Structure, stored_data
from graphstore.errors import InputError
from graphstore.graph.parts import Parts
from graphstore.system.imports import imported
from graphstore.system.reporting import quoted

# By the blob that an importer leaves, the module whose `origin_of` reads it. These lie in higher
# layers, so they are only named here, and imported on use.
_READERS = {"onnx": "graphstore.formats.onnx", "fx": "graphstore.interop.fx"}
# Likewise the module with its `dialect_of`, if it has one.
_DIALECTS = {"onnx": "graphstore.formats.onnx.dialect"}


class Dialect(NamedTuple):
    """What a model's format adds to the meaning of its records."""

    # Versions by domain: the model's, then others. `scope_opsets` says which each scope follows.
    opsets: list[dict[str, int]]
    scope_opsets: list[int]
    # By the words that a diff shows, a text for some nodes.
    facts: Mapping[str, Mapping[int, str]]
    # Whether a caller can replace a constant that is listed among the inputs.
    has_defaults: bool
    # Whether the order of an operator's bodies can mean anything.
    orders_bodies: bool


class Origin:
    """The answers for a model that was built from operators. An importer's subclass knows more."""

    def __init__(self, parts: Parts, structure: Structure) -> None:
        self.parts, self.structure = parts, structure

    def value_type(self, value: str, scope: int) -> str | None:
        """Of the value that `scope` itself defines."""
        return self.structure.types(scope).get(value)

    def constant(self, value: str, node: int) -> NDArray[Any]:
        """`node` is the constant, or the Constant operator, that defines `value`."""
        with stored_data():
            content = attrs.decode(self.structure.nodes([node])[0].attrs).get("value")
        if not isinstance(content, np.ndarray | list | tuple | int | float):
            raise InputError(
                f"the constant {quoted(value)} is described without its values\n"
                'Give it the attributes {"value": array}.'
            )
        return np.array(content)

    def retyped(self, types: Mapping[str, str]) -> Parts | None:
        """This cut with these types, if the format keeps types of its own."""
        return None

    def outline(self, grouping: Grouping) -> Parts | None:
        """The model with a function for each group, if the format has functions of its own."""
        return None

    def complete(self, dialect: Dialect) -> Dialect:
        """With what a cut takes over from the model that it was cut from."""
        return dialect


def origin_of(parts: Parts, structure: Structure) -> Origin:
    module = _module_for(parts, _READERS)
    return (module.origin_of if module else Origin)(parts, structure)


def dialect_of(parts: Parts, structure: Structure) -> Dialect:
    module = _module_for(parts, _DIALECTS)
    return (module.dialect_of if module else plain_dialect)(parts, structure)


def _module_for(parts: Parts, modules: Mapping[str, str]) -> ModuleType | None:
    return next((imported(modules[blob]) for blob in modules if blob in parts.blobs), None)


def plain_dialect(parts: Parts, structure: Structure) -> Dialect:
    """The opsets are in the metadata, where a model that is rebuilt from operators keeps them."""
    given = json.loads(parts.metadata).get("opsets")
    versions = given.items() if isinstance(given, dict) else ()
    opsets = {name: v for name, v in versions if isinstance(v, int) and abs(v) < 2**63}
    return Dialect([opsets], [0] * len(structure.scopes), {}, True, True)
