"""Importing our own modules on use, so that a short process pays only for those that it needs."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

from graphstore.system.locks import fork_gate
from graphstore.system.refusals import limit_error


@contextmanager
def importing() -> Iterator[None]:
    """For imports in a function. A child that is forked during one would wait for it for ever."""
    try:
        # Whoever the fork waits for may be waiting for a module that this thread is importing.
        with fork_gate.entered(yielding=False):
            yield
    except OSError as error:
        raise limit_error("cannot import a module", error) or error from None


def imported(module: str) -> ModuleType:
    with importing():
        return import_module(module)


def export_on_use(
    package: str, modules: Mapping[str, str]
) -> tuple[list[str], Callable[[str], object]]:
    """A package's `__all__` and `__getattr__`, from the names that each of its modules gives it."""
    homes = {name: module for module, names in modules.items() for name in names.split()}

    def find(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        value = getattr(imported(f"{package}.{homes[name]}"), name)
        setattr(sys.modules[package], name, value)
        return value

    return sorted(homes), find
