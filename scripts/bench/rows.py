"""Contests on generated graphs: a row is one piece of work, on each of several shapes."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field

from contest import Entrant, compete
from results import Result, Settings
from shapes import Shape, Workload

import graphstore as gs


@dataclass(frozen=True)
class Row:
    work: str
    shapes: dict[str, Shape]
    entrants: list[Entrant]
    target: float = 1
    home: str | None = None  # If given, the target is for this shape, and 1 for the others.
    left_out: dict[str, list[str]] = field(default_factory=dict)  # Shapes, by an entrant's name.


def measure_rows(rows: list[Row], settings: Settings) -> list[Result]:
    """The results in the order of `rows`. One shape is in memory at a time."""
    works = [row.work for row in rows]
    return sorted(_by_shape(rows, settings), key=lambda result: works.index(result.work))


def _by_shape(rows: list[Row], settings: Settings) -> Iterator[Result]:
    fullest_first = sorted(rows, key=lambda row: -len(row.shapes))
    shapes = {name: shape for row in fullest_first for name, shape in row.shapes.items()}
    with gs.Store(settings.scratch / "shapes") as store:
        for name, shape in shapes.items():
            wanted = [row for row in rows if name in row.shapes and settings.wants(row.work, name)]
            workload = Workload(shape, settings.nodes, store) if wanted else None
            for row in wanted:
                print(f"{row.work}, {name}", file=sys.stderr)
                yield _measure(row, name, workload, settings)


def _measure(row: Row, shape: str, workload: Workload, settings: Settings) -> Result:
    at_home = row.home in (None, shape)
    target = row.target if at_home else 1
    entrants = [e for e in row.entrants if shape not in row.left_out.get(e.name, [])]
    costs = compete(entrants, workload, settings, patience=3 if target > 1 else 0.5)
    return Result(row.work, shape, costs, target, matrix_only=not at_home)
