"""What only the format behind a model knows: its weights' values, its types and its functions."""

from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphstore.dataflow import attrs
from graphstore.dataflow.group import Grouping
from graphstore.dataflow.structure import Structure, stored_data
from graphstore.errors import InputError
from graphstore.graph.parts import Parts
from graphstore.system.reporting import quoted

# By the blob that an importer leaves, the module whose `origin_of` reads it. These lie in higher
# layers, so they are only named here, and imported on use.
_READERS = {"onnx": "graphstore.formats.onnx", "fx": "graphstore.interop.fx"}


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

    def check_type(self, value: str, text: str) -> None:
        """Raise InputError unless `text` is a type that this format can write."""

    def outline(self, grouping: Grouping) -> Parts | None:
        """The model with a function for each group, if the format has functions of its own."""
        return None


def origin_of(parts: Parts, structure: Structure) -> Origin:
    for blob, module in _READERS.items():
        if blob in parts.blobs:
            found: Origin = import_module(module).origin_of(parts, structure)
            return found
    return Origin(parts, structure)
