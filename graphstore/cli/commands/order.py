"""Order and what stands in its way: toposort, cycles, components."""

from __future__ import annotations

import sys
from dataclasses import asdict, dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any

import graphstore as gs
from graphstore.cli import options
from graphstore.cli.command import Section, choices, integer, option, option_set
from graphstore.cli.lookup import (
    Lookup,
    as_model,
    flag_of,
    is_model,
    parts_without_boundary,
    without_boundary,
)
from graphstore.cli.options import write_graph
from graphstore.cli.output import (
    BadNews,
    members,
    named_edges,
    named_parts,
    print_json,
    print_lines,
    print_nodes,
    print_parts,
)
from graphstore.errors import CycleError, InputError
from graphstore.system.reporting import counted, note, progress, quoted

if TYPE_CHECKING:
    from graphstore.kernels.arrays import Ids
    from graphstore.query.components import CyclicComponent

section = Section("Order")

_MOST_CYCLES = 100_000


@dataclass(frozen=True)
class Sorting:
    """Which order `toposort` lists."""

    reverse: bool = False
    levels: bool = False
    allow_cycles: bool = False
    method: str | None = None
    boundary: bool = False


@section.command(
    "toposort", "deps", "deps --reverse --allow-cycles --levels", "refiner --output sorted.onnx"
)
@options.graph
@option_set(
    "sorting",
    Sorting,
    option("--reverse", help="Targets first: a build order, if edges mean 'needs'."),
    option("--levels", help="Put each node's level and a tab before its name."),
    option("--allow-cycles", help="Let the nodes of a cycle share a level."),
    option(
        "--method",
        metavar="NAME",
        help="kahn (level by level), dfs (depth first) or name (the same for any file order).",
        shell_complete=choices("kahn", "dfs", "name"),
    ),
    options.boundary,
)
@option("--output", "-o", metavar="FILE", help="Instead, write the model, sorted.")
@options.external_data
@options.lookup
def toposort(
    graph: str,
    sorting: Sorting,
    output: str | None,
    external_data: bool | None,
    lookup: Lookup,
    as_json: bool,
) -> None:
    """List the nodes so that every edge points forward.

    The nodes of one level wait only for earlier levels, so they can be worked on together.
    A model that is sorted keeps its order. If there is a cycle, this shows it and exits with 1.
    """
    _check_sorting(sorting, output, external_data)
    g = lookup.open(graph)
    try:
        if output is None:
            _print_order(g, sorting, as_json)
        else:
            flow = as_model(g, graph, "toposort --output")
            gs.topological_sort(flow)  # So that a cycle is reported as in a listing.
            format = "onnx" if output == "-" else None
            write_graph(
                flow, output, as_json, format=format, sort=True, external_data=external_data
            )
    except CycleError as error:
        if as_json:
            print_json({"order": None, "levels": None, "cycle": g.names_of(error.cycle.nodes)})
        raise BadNews(_cannot_sort(g, error.cycle, graph, lookup)) from None


def _check_sorting(sorting: Sorting, output: str | None, external_data: bool | None) -> None:
    flags = [flag_of(name) for name, value in asdict(sorting).items() if value]
    if sorting.method == "dfs":
        flags.remove("--method")  # It is how a model is sorted anyway.
    if output is not None and flags:
        raise InputError(f"{flags[0]} goes with a listing, not with --output\nLeave it out.")
    if output is None and external_data is not None:
        raise InputError("--external-data goes with --output\nName a file, or leave it out.")
    if sorting.method not in (None, "kahn") and (sorting.levels or sorting.allow_cycles):
        raise InputError(
            f"--method {quoted(sorting.method)} gives no levels\n"
            "Leave it out when you give --levels or --allow-cycles."
        )


def _print_order(g: gs.Graph, sorting: Sorting, as_json: bool) -> None:
    parts = None
    with progress("Sorting"):
        if sorting.levels or sorting.allow_cycles:
            parts = gs.topological_generations(
                g, reverse=sorting.reverse, allow_cycles=sorting.allow_cycles
            )
            g, parts = (g, parts) if sorting.boundary else parts_without_boundary(g, parts)
            order = members(parts)
        else:
            order = _sorted(g, sorting)
            order = order if sorting.boundary else without_boundary(g, order)

    if as_json:
        by_level = None if parts is None else named_parts(g, parts)
        print_json({"order": g.names_of(order), "levels": by_level, "cycle": None})
    elif sorting.levels and parts is not None:
        print_parts(g, parts)
    else:
        print_nodes(g, order)
    if parts is not None:
        note(f"{counted(g.num_nodes, 'node')} in {counted(len(parts), 'level')}")


def _sorted(g: gs.Graph, sorting: Sorting) -> Ids:
    if sorting.method is None and is_model(g):
        from graphstore.dataflow.order import execution_order

        return execution_order(g)[:: -1 if sorting.reverse else 1]
    method: Any = "kahn" if sorting.method is None else sorting.method  # The library checks it.
    return gs.topological_sort(g, method=method, reverse=sorting.reverse)


def _cannot_sort(g: gs.Graph, cycle: gs.Path, graph: str, lookup: Lookup) -> str:
    from graphstore.query.cycles import cycle_text

    return (
        f"cannot sort {quoted(graph)}: it has a cycle: {cycle_text(g, cycle)}\n"
        "Use --allow-cycles to give each cycle one level, or see what to remove with: "
        f"{lookup.command_line('cycles', graph, flag='--cut')}"
    )


@section.command(
    "cycles",
    "deps",
    "deps --cut",
    "deps --each --limit 20",
    "deps --collapse \"prefix(name, '-', 1)\"",
)
@options.graph
@option("--cut", help="List edges whose removal leaves no cycle instead.")
@option("--each", help="List every cycle that repeats no node instead.")
@option("--limit", metavar="N", type=integer(least=1), help="With --each, stop at N; else 100,000.")
@options.lookup
def cycles(
    graph: str, cut: bool, each: bool, limit: int | None, lookup: Lookup, as_json: bool
) -> None:
    """Show the cycles, or the edges to cut to be rid of them.

    A line for each cyclic component: one of its cycles, then its other nodes in brackets.
    Exits with 1 if there is a cycle.
    """
    from graphstore.query.components import cyclic_components

    if limit is not None and not each:
        raise InputError("--limit goes with --each\nAdd that, or leave it out.")
    if each and cut:
        raise InputError("--each and --cut are two listings\nChoose one.")
    g, limit = lookup.open(graph), limit or _MOST_CYCLES
    with progress("Looking for cycles"):
        found = cyclic_components(g)
        edges = named_edges(g, gs.feedback_edges(g)) if cut else None
        listed, truncated = _first_cycles(g, limit) if each else (None, False)

    if as_json:
        answer = {"components": [component._asdict() for component in found], "cut": edges}
        print_json(answer | {"cycles": listed, "truncated": truncated})
    elif listed is not None:
        print_lines(" -> ".join([*cycle, cycle[0]]) for cycle in listed)
    elif edges is not None:
        print_lines(f"{edge['source']} -> {edge['target']}" for edge in edges)
    else:
        print_lines(map(_component_text, found))

    summary = counted(len(found), "cyclic component")
    if not found:
        note(f"{quoted(graph)} has no cycles")
    elif truncated:
        raise BadNews(
            f"stopped after {counted(limit, 'cycle')}, and there are more\nRaise --limit."
        )
    elif listed is not None:
        raise BadNews(f"{counted(len(listed), 'cycle')} in {summary}")
    elif edges is not None:
        raise BadNews(f"{summary}; {counted(len(edges), 'edge')} to cut")
    else:
        command = lookup.command_line("cycles", graph, flag="--cut")
        raise BadNews(f"{summary}\nSee what to remove with: {command}")


def _first_cycles(g: gs.Graph, limit: int) -> tuple[list[list[str]], bool]:
    """The names on each, and whether there are more."""
    cycles = gs.simple_cycles(g)
    first = [g.names_of(cycle.nodes) for cycle in islice(cycles, min(limit, sys.maxsize))]
    return first, next(cycles, None) is not None


def _component_text(component: CyclicComponent) -> str:
    cycle, on_cycle = component.cycle, set(component.cycle)
    others = ", ".join(name for name in component.nodes if name not in on_cycle)
    return " -> ".join([*cycle, cycle[0]]) + (f"  (with {others})" if others else "")


@section.command("components", "deps", "deps --strong --json")
@options.graph
@option("--strong", help="Join only nodes that can each reach the other.")
@options.boundary
@options.lookup
def components(graph: str, strong: bool, boundary: bool, lookup: Lookup, as_json: bool) -> None:
    """Group the nodes that are connected.

    A line for each node: its component's number, a tab and its name. Without --strong, an edge
    joins its ends whichever way it points.
    """
    g = lookup.open(graph)
    with progress("Finding components"):
        parts = (gs.strongly_connected_components if strong else gs.weakly_connected_components)(g)
    g, parts = (g, parts) if boundary else parts_without_boundary(g, parts)
    if as_json:
        print_json({"components": named_parts(g, parts)})
    else:
        print_parts(g, parts)
    count = counted(len(parts), "strong component" if strong else "weak component")
    note(f"{count}; the largest has {counted(int(parts.sizes.max(initial=0)), 'node')}")
