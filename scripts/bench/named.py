"""Stored graphs whose nodes have names, and opening one as if for the first time."""

from pathlib import Path
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

import graphstore as gs

GRAPH = "graph"


def names_of(nodes: int) -> pa.Array:
    return _named(np.arange(nodes))


def _named(numbers: np.ndarray) -> pa.Array:
    return pc.binary_join_element_wise("pkg", pa.array(numbers).cast(pa.string()), "")


def write_edges(src: np.ndarray, dst: np.ndarray, path: Path) -> None:
    """As CSV, to a file or a pipe."""
    table = pa.table({"source": _named(src), "target": _named(dst)})
    with path.open("wb") as file:
        pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(quoting_style="none"))


class Moving:
    """Each call moves the folder and says where to, since what is cached is cached by path."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def __call__(self, _workload: object) -> Path:
        self._folder = self._folder.rename(self._folder.with_name(uuid4().hex))
        return self._folder


def one_hop(folder: Path, name: str) -> tuple[list[str], gs.Graph]:
    """The graph is returned so that unmapping it is not timed."""
    with gs.Store(folder, read_only=True) as store:
        g = store.load(GRAPH)
    return g.names_of(g.successors(name)), g
