"""Start-up

A command in a new process, beside a Python that only imports a package. The bytecode is compiled
first. The queries are on a stored graph of three nodes.
"""

import compileall
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from answers import require
from contest import Entrant, compete
from results import OURS, Cost, Result, Settings

import graphstore as gs

COMMAND = Path(sys.executable).with_name("graphstore")


def _process(name: str, command: list[str | Path], prints: str = "") -> Entrant:
    return Entrant(
        name,
        lambda _: command,
        lambda command, _: subprocess.check_output(command, text=True),
        lambda _, output: require(prints in output, f"{name} prints {prints!r}"),
    )


def measure(settings: Settings) -> Iterator[Result]:
    with gs.Store(settings.scratch) as store:
        store.save("deps", gs.Graph.from_names(["app", "http"], ["http", "tls"]))
    ask = ["deps", "app", "--store", settings.scratch]
    rows = [
        ("Start-up: `graphstore --help`", ["--help"], "Usage", "click", 3),
        ("Start-up: `graphstore descendants`", ["descendants", *ask], "http\ntls\n", "networkx", 1),
        ("Start-up: `graphstore why`", ["why", *ask, "tls"], "http", "networkx", 1.1),
    ]
    for work, arguments, prints, modules, limit in rows:
        if settings.wants(work):
            compileall.compile_dir(Path(gs.__file__).parent, quiet=1)
            entrants = [
                _process(OURS, [COMMAND, *arguments], prints),
                _process(f"`import {modules}`", [sys.executable, "-c", f"import {modules}"]),
            ]
            costs = compete(entrants, None, replace(settings, repeats=2 * settings.repeats))
            # The memory that was watched is this process's, not theirs.
            yield Result(work, "", {name: Cost(c.seconds) for name, c in costs.items()}, 1 / limit)
