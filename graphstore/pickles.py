"""The one module of ours that a pickle names, so that all the others are free to move.

A pickle holds a name, public or in `_PRIVATE`, and the arguments or attributes that make up the
value. None of those may change once released. The first release's pickles name modules themselves:
such a module either still has the name, or is in `_FORMER_MODULES`.
"""

import sys
from functools import cache
from importlib import import_module
from typing import Any, TypeVar

Class = TypeVar("Class", bound=type)

_PRIVATE = {
    "dataflow.ops": "Source",
    "dataflow.structure": "Scope Structure",
    "dataflow.values": "UnknownValueError",
    "graph.column": "Column",
    "graph.names": "Names",
    "graph.parts": "Parts",
    "graph.topology": "Layout Topology",
    "interop.pyg": "pyg_object",
    "objects.folder": "DamagedFileError MissingObjectError UnreadableError",
    "objects.manifest": "Location",
    "objects.reader": "open_column open_graph open_manifest",
    "query.diffs": "_Found",
    "query.fusion": "_replayed",
    "store.catalog": "Catalog",
    "store.catalog.log": "ForeignLogError",
    "store.catalog.relations": "StoredRefRelations",
    "store.catalog.transaction": "HotJournalError LostCatalogError",
    "system.refusals": "LimitError NoRoomError",
}
_HOMES = {name: f"graphstore.{home}" for home, names in _PRIVATE.items() for name in names.split()}
_FORMER_MODULES = """
    dataflow.refs formats.drawing formats.drawing.picture objects.files objects.loading
    query.sampling store.collecting store.database store.migrating store.opening store.relations
    store.usage store.verifying
"""
_FORMER_NAMES = {"Source": "open_manifest", "_reopen_column": "open_column"}


def stable(kind: Class) -> Class:
    """Have the instances of a class, and of our subclasses of it, pickled through this module."""
    kind.__reduce_ex__ = _reduce  # type: ignore[assignment]
    return kind


def _reduce(value: object, protocol: int) -> Any:
    usual: Any = object.__reduce_ex__(value, max(protocol, 2))
    function, arguments, *state = usual
    if function.__name__ == "__newobj__":
        home, name, maker, arguments = arguments[0], arguments[0].__name__, new, arguments[1:]
    elif home := getattr(function, "__self__", None):
        name, maker = f"{home.__name__}.{function.__name__}", call
    else:
        home, name, maker = function, function.__name__, call
    is_ours = home.__module__.startswith("graphstore.")
    return (maker, (name, *arguments), *state) if is_ours else usual


def new(name: str, *arguments: object) -> Any:
    kind = _find(name)
    return kind.__new__(kind, *arguments)


def call(name: str, *arguments: object) -> Any:
    return _find(name)(*arguments)


@cache
def _find(dotted: str) -> Any:
    name, _, method = dotted.partition(".")
    found = getattr(import_module(_HOMES.get(name, "graphstore")), name)
    return getattr(found, method) if method else found


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return _find(_FORMER_NAMES.get(name, name))


for _module in _FORMER_MODULES.split():
    sys.modules[f"graphstore.{_module}"] = sys.modules[__name__]
