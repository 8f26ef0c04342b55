"""Queries

| Shape | A million nodes, with these edges |
|---|---|
| random | Ten million, uniformly random, in random order |
| DAG | The same, pointing from low to high, with the ids then shuffled |
| R-MAT | Ten million with power-law degrees (Graph500's odds) and shuffled ids |
| chain, shuffled chain | One path through every node, with the ids in order or not |
| tree | To each node from a random earlier one |
| grid | Right and down in a square |
| cycles | Separate rings of two to eight nodes |
| deep | Like a model: to each node from two of the 29 before it |
| Debian | The graph in `examples/`, at its own size |

A search starts at the best-connected node's furthest ancestor (for ancestors, its furthest
descendant), and a path ends as far away as can be. Searches in the cycles and up the tree are
short, so they time a call's fixed cost. Two answers are larger than a peer's: `distances` has an
entry for unreached nodes too, and `find_cycle` gives a shortest cycle through an edge. On ten
million edges, a peer known to be far behind another is left out.
"""

import calls
from contest import Entrant
from results import Result, Settings
from rows import Row, measure_rows
from shapes import ACYCLIC, SHAPES, Shape

LARGEST = ["random", "DAG", "R-MAT"]


def _row(
    work: str,
    shapes: dict[str, Shape],
    entrants: list[Entrant],
    target: float = 1,
    *,
    behind: tuple[str, ...] = ("rustworkx",),
) -> Row:
    """The peers `behind` take seconds on the largest shapes, where another is well ahead."""
    return Row(work, shapes, entrants, target, next(iter(shapes)), dict.fromkeys(behind, LARGEST))


BOTH = ("igraph", "rustworkx")
POWER_LAW = {"R-MAT": SHAPES["R-MAT"]}

ROWS = [
    _row("Topological sort", ACYCLIC, calls.topological_sort(), 5),
    _row("Strong components", SHAPES, calls.components("strong"), 2.5, behind=BOTH),
    _row("Weak components", SHAPES, calls.components("weak"), 6, behind=BOTH),
    _row("Weak components, power law", POWER_LAW, calls.components("weak"), 8, behind=BOTH),
    _row("Descendants of one node", SHAPES, calls.DESCENDANTS, 3, behind=BOTH),
    _row("Subgraph on 10% of the nodes", SHAPES, calls.NODE_SUBGRAPH, 3),
    _row("Edge arrays to sorted CSR", SHAPES, calls.BUILD_CSR, 1.5),
    _row("Topological sort, depth first", ACYCLIC, calls.topological_sort(method="dfs")),
    _row("Generations", ACYCLIC, calls.GENERATIONS, behind=()),
    _row("Is it acyclic?", {"DAG": SHAPES["DAG"]} | SHAPES, calls.IS_DAG, behind=()),
    _row("Find a cycle", SHAPES, calls.FIND_CYCLE, behind=()),
    _row("Condensation", SHAPES, calls.CONDENSATION, behind=BOTH),
    # Only igraph has this, and its method is quadratic.
    _row("Edges to cut", {"Debian": SHAPES["Debian"]}, calls.FEEDBACK_EDGES),
    _row("Ancestors of one node", SHAPES, calls.ANCESTORS, behind=BOTH),
    _row("Distances from one node", SHAPES, calls.DISTANCES, behind=BOTH),
    _row("Shortest path", SHAPES, calls.SHORTEST_PATH, behind=BOTH),
    _row("Is there a path?", SHAPES, calls.HAS_PATH, behind=BOTH),
    _row("Subgraph within 3 hops", SHAPES, calls.THREE_HOPS),
    _row("Subgraph on 10% of the edges", SHAPES, calls.EDGE_SUBGRAPH),
]


def measure(settings: Settings) -> list[Result]:
    return measure_rows(ROWS, settings)
