#!/usr/bin/env python3
"""Write docs/api.md from the signatures and docstrings of what graphstore exports."""

import dataclasses
import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import graphstore as gs

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
OPENING = """\
# API reference

Everything that `import graphstore as gs` gives, as `scripts/make_api_reference.py` finds it in the
code. Each heading leads to a guide, and `help()` on a name has its rules.
"""
# By the module that exports a name. One that is not listed gets a section under its own name.
SECTIONS = {
    "graph": "[Graphs](graphs.md)",
    "query": "[Queries](queries.md)",
    "rules": "[Rules](expressions.md#rules)",
    "store": "[The store](store.md)",
    "ingest": "[Importing](formats.md)",
    "formats": "[Files](formats.md)",
    "interop": "[Other libraries](interop.md)",
    "drawing": "[Drawing](queries.md#drawing)",
    "dataflow": "[Models](models.md)",
    "errors": "[Errors](graphs.md#errors)",
}


def reference() -> str:
    """The text of the page."""
    blocks = [OPENING]
    layers = {
        name: home.partition(".")[0] for home, names in gs._LAYERS.items() for name in names.split()
    }
    for layer in dict.fromkeys([*SECTIONS, *layers.values()]):
        exported = {name: getattr(gs, name) for name in layers if layers[name] == layer}
        classes = {name: value for name, value in exported.items() if inspect.isclass(value)}
        functions = [call(f"gs.{n}", value) for n, value in exported.items() if n not in classes]
        blocks += [f"## {SECTIONS.get(layer, layer.capitalize())}\n", code(functions)]
        for name, cls in classes.items():
            blocks += [f"**`gs.{name}`**{bases(cls)}: {summary(name, cls)}{attributes(cls)}\n"]
            blocks += [code(list(methods(name, cls)))]
    return "\n".join(filter(None, blocks))


def members(cls: type) -> list[str]:
    """The public methods and properties that this class defines itself."""
    return [name for name in vars(cls) if name[0] != "_" and name not in fields(cls)]


def fields(cls: Any) -> list[str]:
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls) if field.name[0] != "_"]
    return list(getattr(cls, "_fields", ()))


def is_method(cls: type, name: str) -> bool:
    return callable(getattr(cls, name))


def methods(owner: str, cls: type) -> Iterator[str]:
    if is_made_by_calling(cls):
        yield call(f"gs.{owner}", cls)
    for name in members(cls):
        if is_method(cls, name):
            is_static = isinstance(vars(cls)[name], staticmethod | classmethod)
            yield call(f"gs.{owner}.{name}" if is_static else f".{name}", getattr(cls, name))


def attributes(cls: type) -> str:
    properties = [name for name in members(cls) if not is_method(cls, name)]
    for name in properties:
        summary(name, getattr(cls, name))
    names = ", ".join(f"`{name}`" for name in fields(cls) + properties)
    return f" Attributes: {names}." if names else ""


def is_made_by_calling(cls: type) -> bool:
    """False of graphs, of errors and of results, whose `__init__` a dataclass has written."""
    if issubclass(cls, gs.Graph | Exception) or not inspect.isfunction(cls.__init__):
        return False
    return not (dataclasses.is_dataclass(cls) and cls.__dataclass_params__.init)


def call(name: str, function: Any) -> str:
    summary(name, function)  # The page sends the reader to help(), so there must be some.
    return name + parameters(function)


def parameters(function: Any) -> str:
    """The signature without its annotations, whose spelling depends on NumPy's release."""
    kept = [
        parameter.replace(annotation=inspect.Parameter.empty)
        for name, parameter in inspect.signature(function).parameters.items()
        if name != "self" and name[0] != "_"
    ]
    return str(inspect.Signature(kept))


def summary(name: str, value: Any) -> str:
    """The first paragraph of the docstring."""
    text = inspect.cleandoc(value.__doc__ or "").partition("\n\n")[0]
    # Python gives a dataclass or a named tuple its signature for a docstring.
    if not text or text.startswith(f"{name.rpartition('.')[2]}("):
        raise ValueError(f"{name} is public and has no docstring")
    return " ".join(text.split())


def bases(cls: type) -> str:
    """The bases that a caller may know."""
    names = [b.__name__ for b in cls.__bases__ if issubclass(b, Exception) or b.__name__ in dir(gs)]
    return f" ({', '.join(f'`{name}`' for name in names)})" if names else ""


def code(lines: list[str]) -> str:
    return "\n".join(["```text", *lines, "```", ""]) if lines else ""


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
