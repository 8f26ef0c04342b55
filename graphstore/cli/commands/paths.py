"""The ways through a graph: why, critical-path."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import graphstore as gs
from graphstore.cli import options
from graphstore.cli.command import Section, argument, integer, option, option_set
from graphstore.cli.lookup import Lookup, node_name, without_boundary
from graphstore.cli.output import (
    BadNews,
    cell_text,
    members,
    named_edges,
    print_json,
    print_lines,
    print_nodes,
)
from graphstore.errors import CycleError, InputError
from graphstore.system.reporting import note, quoted

if TYPE_CHECKING:
    from graphstore.kernels.arrays import Ids

section = Section("Paths")


@dataclass(frozen=True)
class Routes:
    """Which ways `why` shows."""

    every_way: bool = False
    paths: int | None = None
    weight: str | None = None

    @property
    def is_detailed(self) -> bool:
        return self.paths is not None or self.weight is not None

    def find(self, g: gs.Graph, start: str, end: str) -> list[gs.Path]:
        if self.paths is not None:
            return gs.shortest_paths(g, start, end, self.paths, weight=self.weight)
        path = gs.shortest_path(g, start, end, weight=self.weight)
        return [] if path is None else [path]


@section.command("why", "deps git libssl3", "deps git libssl3 --all", "deps git libssl3 --paths 3")
@options.graph
@argument("start", "FROM", help="The node to start at.")
@argument("end", "TO", help="The node to reach.")
@option_set(
    "routes",
    Routes,
    option("--all", "every_way", help="List every node on any way between the two."),
    option(
        "--paths",
        metavar="K",
        type=integer(least=1),
        help="Show the K shortest, with each edge's attributes.",
    ),
    option("--weight", metavar="ATTRIBUTE", help="Add up this edge attribute as the length."),
)
@options.boundary
@options.lookup
def why(
    graph: str, start: str, end: str, routes: Routes, boundary: bool, lookup: Lookup, as_json: bool
) -> None:
    """Show a shortest path from one node to another.

    Exits with 1 if there is none.
    """
    if routes.every_way and routes.is_detailed:
        raise InputError("--all does not go with --paths or --weight\nLeave it out.")
    g = lookup.open(graph)
    start, end = node_name(g, start), node_name(g, end)
    if not (paths := routes.find(g, start, end)):
        if as_json:
            print_json({"nodes": [], "edges": [], "paths": []})
        message = f"there is no path from {quoted(start)} to {quoted(end)}"
        if gs.has_path(g, end, start):
            command = lookup.command_line("why", graph, end, start)
            message += f"\nThere is one the other way: {command}"
        raise BadNews(message)

    def shown(nodes: Ids) -> Ids:
        return nodes if boundary else without_boundary(g, nodes, keep=[start, end])

    nodes, edges = paths[0].nodes, paths[0].edges
    if routes.every_way:
        between = gs.subgraph_between(g, start, end)
        order = members(gs.topological_generations(between.graph, allow_cycles=True))
        nodes, edges = between.nodes[order], between.edges
    if as_json:
        answer = {"nodes": g.names_of(shown(nodes)), "edges": named_edges(g, edges)}
        print_json(answer | {"paths": [_path_json(g, each, shown(each.nodes)) for each in paths]})
    elif routes.is_detailed:
        print_lines(_path_lines(g, paths))
    else:
        print_nodes(g, shown(nodes))
    if len(paths) < (routes.paths or 0):
        note("there are no more paths")


def _path_json(g: gs.Graph, path: gs.Path, nodes: Ids) -> dict[str, Any]:
    edges = zip(named_edges(g, path.edges), _attributes(g, path.edges), strict=True)
    listed = [edge | {"attrs": attrs} for edge, attrs in edges]
    return {"nodes": g.names_of(nodes), "edges": listed, "length": _length(path)}


def _length(path: gs.Path) -> float | str:
    """JSON has no infinity."""
    return path.length if abs(path.length) < float("inf") else str(path.length)


def _path_lines(g: gs.Graph, paths: Sequence[gs.Path]) -> Iterator[str]:
    for number, path in enumerate(paths, 1):
        names = g.names_of(path.nodes)
        yield f"{number}. {names[0]}  (length {path.length:,.15g})"
        for name, attrs in zip(names[1:], _attributes(g, path.edges), strict=True):
            facts = [f"{key}={cell_text(v)}" for key, v in attrs.items() if v is not None]
            yield f"   -> {name}" + (f"  ({', '.join(facts)})" if facts else "")


def _attributes(g: gs.Graph, edges: Ids) -> list[dict[str, Any]]:
    from graphstore.query.selection import edge_attributes

    return edge_attributes(g, edges)


@section.command("critical-path", 'deps --only-nodes "not on_cycle()"', "refiner --boundary --json")
@options.graph
@option_set(
    "weights",
    dict,
    option("--node-weight", metavar="ATTRIBUTE", help="Add up this node attribute."),
    option("--edge-weight", metavar="ATTRIBUTE", help="Add up this edge attribute."),
)
@options.boundary
@options.lookup
def critical_path(
    graph: str, weights: dict[str, Any], boundary: bool, lookup: Lookup, as_json: bool
) -> None:
    """Show the heaviest path, or without weights the longest.

    It is the least time that a build can take, however many jobs run at once. If there is a cycle,
    this shows it and exits with 1.
    """
    from graphstore.query.cycles import cycle_text

    g = lookup.open(graph)
    try:
        path = gs.critical_path(g, **weights)
    except CycleError as error:
        if as_json:
            cycle = g.names_of(error.cycle.nodes)
            print_json({"nodes": [], "edges": [], "length": None, "cycle": cycle})
        raise BadNews(
            f"{quoted(graph)} has no critical path: it has a cycle: {cycle_text(g, error.cycle)}\n"
            f"See what to remove with: {lookup.command_line('cycles', graph, flag='--cut')}"
        ) from None
    nodes = path.nodes if boundary else without_boundary(g, path.nodes)
    if as_json:
        answer = {"nodes": g.names_of(nodes), "edges": named_edges(g, path.edges)}
        print_json(answer | {"length": _length(path), "cycle": None})
    else:
        print_nodes(g, nodes)
    note(f"length {path.length:,.15g}")
