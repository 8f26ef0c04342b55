import ast
import errno
import pkgutil
from importlib import import_module
from pathlib import Path

import pytest

import graphstore as gs
from graphstore.system.imports import importing


@pytest.mark.parametrize("layer", ["dataflow", "interop", "query", "store"])
def test_a_package_exports_what_it_tells_type_checkers(layer):
    package = import_module(f"graphstore.{layer}")
    source = ast.parse(Path(package.__file__).read_text(encoding="utf-8"))
    (block,) = (node for node in source.body if isinstance(node, ast.If))
    homes = {alias.name: node.module for node in block.body for alias in node.names}
    assert package.__all__ == sorted(homes)
    for name, home in homes.items():
        assert getattr(package, name) is getattr(import_module(home), name)
    # Importing a module of the same name would put it in the export's place.
    assert not homes.keys() & {module.name for module in pkgutil.iter_modules(package.__path__)}
    assert not hasattr(package, "nothing")


def test_an_import_that_meets_a_limit_names_it():
    with pytest.raises(gs.StoreError, match="ulimit -n"), importing():
        raise OSError(errno.EMFILE, "Too many open files")
