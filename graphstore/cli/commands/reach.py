"""What leads where: descendants, ancestors, tree, impact."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import graphstore as gs
from graphstore.cli import options
from graphstore.cli.command import Section, argument, integer, option, option_set
from graphstore.cli.lookup import Lookup, node_name, without_boundary
from graphstore.cli.output import print_json, print_lines, print_nodes, print_table

if TYPE_CHECKING:
    from graphstore.kernels.arrays import Ids

section = Section("Reach")

_DEEPEST_INDENT = 40

search_options = option_set(
    "search",
    dict,
    option("--depth", metavar="K", type=integer(), help="Follow at most K edges."),
    option("--include-start", help="List the given nodes too."),
)


@section.command("descendants", "deps git", "deps git curl --depth 1")
@options.graph
@options.seeds
@search_options
@options.boundary
@options.lookup
def descendants(
    graph: str,
    seeds: Sequence[str],
    search: dict[str, Any],
    boundary: bool,
    lookup: Lookup,
    as_json: bool,
) -> None:
    """List what the nodes lead to, such as all that a package needs."""
    _print_reach(partial(gs.descendants, **search), lookup.open(graph), seeds, boundary, as_json)


@section.command("ancestors", "deps libssl3", "deps libssl3 --depth 1")
@options.graph
@options.seeds
@search_options
@options.boundary
@options.lookup
def ancestors(
    graph: str,
    seeds: Sequence[str],
    search: dict[str, Any],
    boundary: bool,
    lookup: Lookup,
    as_json: bool,
) -> None:
    """List what leads to the nodes, such as all that need a package."""
    _print_reach(partial(gs.ancestors, **search), lookup.open(graph), seeds, boundary, as_json)


def _print_reach(
    query: Callable[..., Ids], g: gs.Graph, seeds: Sequence[str], boundary: bool, as_json: bool
) -> None:
    start = [node_name(g, seed) for seed in seeds]
    found = query(g, start)
    found = found if boundary else without_boundary(g, found, keep=start)
    if as_json:
        print_json({"nodes": g.names_of(found)})
    else:
        print_nodes(g, found)


@section.command("tree", "deps git --depth 2", "deps libssl3 --reverse --depth 1")
@options.graph
@argument("seeds", "[NODE...]", help="Where to start; else at the roots.")
@option("--depth", metavar="K", type=integer(least=0), help="Follow at most K edges.")
@option("--reverse", help="Go against the edges: what needs each node.")
@options.lookup
def tree(
    graph: str,
    seeds: Sequence[str],
    depth: int | None,
    reverse: bool,
    lookup: Lookup,
    as_json: bool,
) -> None:
    """Show what the nodes lead to as a tree, with children by name.

    (*) marks a node whose children are listed above, and (cycle) one that is its own ancestor.
    """
    from graphstore.query.tree import CYCLE, REPEAT, tree

    g = lookup.open(graph)
    lines = tree(g.reverse() if reverse else g, [node_name(g, s) for s in seeds] or None, depth)
    rows = zip(g.names_of(lines.nodes), lines.depths.tolist(), lines.flags.tolist(), strict=True)
    if as_json:
        listed = [
            {
                "name": name,
                "depth": at,
                "repeated": bool(flags & REPEAT),
                "cycle": bool(flags & CYCLE),
            }
            for name, at, flags in rows
        ]
        print_json({"nodes": listed})
    else:
        print_lines(_tree_lines(rows))


def _tree_lines(rows: Iterable[tuple[str, int, int]]) -> Iterator[str]:
    from graphstore.query.tree import CYCLE, LAST, REPEAT

    is_unicode = (sys.stdout.encoding or "").lower().startswith("utf")
    branches = ("├── ", "└── ") if is_unicode else ("|-- ", "`-- ")
    stems = ("│   " if is_unicode else "|   ", "    ")
    # What stands before the branches at each depth. Past the deepest, a number does instead.
    indents = [""] * (_DEEPEST_INDENT + 1)
    for name, depth, flags in rows:
        mark = " (cycle)" if flags & CYCLE else " (*)" if flags & REPEAT else ""
        if not depth:
            yield name + mark
        elif depth > _DEEPEST_INDENT:
            yield f"[{depth}] {name}{mark}"
        else:
            indents[depth] = indents[depth - 1] + stems[flags & LAST]
            yield f"{indents[depth - 1]}{branches[flags & LAST]}{name}{mark}"


@section.command("impact", "deps --top 10", "deps --root git --top 10")
@options.graph
@option("--root", metavar="NODE", help="Rank by what this would no longer reach without each.")
@option("--top", metavar="N", type=integer(least=1), help="Show only the first N.")
@options.boundary
@options.lookup
def impact(
    graph: str, root: str | None, top: int | None, boundary: bool, lookup: Lookup, as_json: bool
) -> None:
    """Rank the nodes by how much depends on them.

    That is by their ancestors, beside their descendants. With --root, it is by how many other nodes
    would go with each if it were dropped.
    """
    from graphstore.query.impact import ranked

    g = lookup.open(graph)
    nodes, counts = ranked(g, None if root is None else node_name(g, root))
    nodes = (nodes if boundary else without_boundary(g, nodes))[:top]
    table = {"name": g.names_of(nodes)} | {key: n[nodes].tolist() for key, n in counts.items()}
    rows = list(zip(*table.values(), strict=True))
    if as_json:
        print_json({"nodes": [dict(zip(table, row, strict=True)) for row in rows]})
    elif rows:
        print_table([[key.replace("_", " ").upper() for key in table], *rows])
