import json
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

import graphstore as gs
from graphstore.cli import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def lines(self):
        return self.out.splitlines()

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GRAPHSTORE_PATH", raising=False)


@pytest.fixture
def run(capfd):
    """Run a command line in this process, and check its exit status."""

    def run(line, status=0):
        outcome = Outcome(main(shlex.split(line)), *capfd.readouterr())
        assert outcome.status == status, outcome.err
        assert "graphstore has a bug" not in outcome.err
        assert status != 2 or outcome.out == ""
        return outcome

    return run


@pytest.fixture(scope="session")
def table():
    """Write edges such as "a>b b>c" to a CSV file."""

    def table(path, edges):
        rows = [edge.replace(">", ",") for edge in ["source>target", *edges.split()]]
        Path(path).write_text("\n".join(rows) + "\n", encoding="utf-8")

    return table


@pytest.fixture(scope="session")
def stored_once(tmp_path_factory, table):
    folder = tmp_path_factory.mktemp("stored")
    table(folder / "dag.csv", "app>ui app>db ui>core db>core core>libc x>y")
    table(folder / "loops.csv", "top>a a>b b>a b>c c>b c>self self>self self>end")
    with gs.Store(folder / "graphs") as store:
        for name in ("dag", "loops"):
            store.save(name, gs.read(folder / f"{name}.csv"))
    return folder


@pytest.fixture
def stored(stored_once, tmp_path):
    """A store with `dag`, a diamond with a tail and an island, and `loops`; also their files."""
    shutil.copytree(stored_once, tmp_path, dirs_exist_ok=True)
