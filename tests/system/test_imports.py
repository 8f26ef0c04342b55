import ast
import errno
import pkgutil
import subprocess
import sys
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


FORKING = """
import os, threading, time
from graphstore.system.imports import importing
from graphstore.system.locks import fork_gate
import logging

def slow_import():
    with importing():
        begun.set()
        while not fork_gate._forks:
            time.sleep(0.001)
        ended.append(logging.getLogger("as SQLAlchemy does"))

begun, ended = threading.Event(), []
threading.Thread(target=slow_import).start()
begun.wait()
os._exit(os.waitstatus_to_exitcode(os.wait()[1]) if os.fork() else not ended)
"""


def test_a_fork_waits_for_an_import_that_uses_logging():
    assert subprocess.call([sys.executable, "-c", FORKING], timeout=60) == 0


EXPORTING = """
import os, signal, sys, threading, time
from importlib.machinery import PathFinder
import graphstore as gs
from graphstore.system.locks import fork_gate

class Slow:
    def create_module(self, spec):
        begun.set()
        while not fork_gate._forks:
            time.sleep(0.001)
        # An import that begins while the fork waits must not wait for the fork.
        (other := threading.Thread(target=lambda: gs.InputError)).start()
        other.join()

    def find_spec(self, name, path, _):
        if name == "graphstore.query":
            spec = PathFinder.find_spec(name, path)
            spec.loader.create_module = self.create_module
            return spec

signal.alarm(30)
begun = threading.Event()
sys.meta_path.insert(0, Slow())
threading.Thread(target=lambda: gs.is_dag).start()
begun.wait()
if os.fork():
    os._exit(os.waitstatus_to_exitcode(os.wait()[1]))
signal.alarm(30)
os._exit(not gs.is_dag(gs.Graph.from_edges([0], [1])))
"""


def test_a_child_can_use_a_name_that_another_thread_was_importing():
    assert subprocess.call([sys.executable, "-c", EXPORTING], timeout=60) == 0
