"""What a short process imports, which is most of its time."""

import json
import subprocess
import sys

from graphstore.cli import app
from tests.support.commands import COMMANDS

SCRIPT = """
import json, sys
import graphstore as gs
from graphstore.cli import main

assert main("descendants dag app".split()) == 0
first = list(sys.modules)
for line in sys.argv[1:]:
    assert main(line.split()) == 0, line
store = gs.Store("graphs")
store.load("dag"), store.load_many(["dag@1", "loops"]), store.map(gs.is_dag), store.usage("dag")
print(json.dumps([first, list(sys.modules)]))
"""
READS = """ancestors dag@{0} libc; tree dag@{9999-01-01}; impact dag; list; info dag; log dag;
    diff dag dag; toposort dag; cycles dag; components dag; why dag app libc; critical-path dag;
    select dag in_degree>1; find in_degree>9; export dag out.csv;
    subgraph dag app -o part.csv"""


def test_a_read_imports_neither_sqlalchemy_nor_alembic(stored):
    command = [sys.executable, "-c", SCRIPT, *READS.split(";")]
    first, last = json.loads(subprocess.check_output(command, text=True).splitlines()[-1])
    assert not {"sqlalchemy", "alembic"} & set(last)
    unused = ["cli.commands.upkeep", "dataflow.dataflow", "query.diffs", "store.save"]
    assert not {f"graphstore.{name}" for name in unused} & set(first)


def test_each_command_is_listed_under_its_file():
    listed = {name: file for file, names in app.COMMANDS.items() for name in names.split()}
    assert listed == {n: c.callback.__module__.rpartition(".")[2] for n, c in COMMANDS.items()}
