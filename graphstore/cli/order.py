"""Order and what stands in its way: toposort, cycles, components."""

from typing import Annotated, Any

from typer import Option

import graphstore as gs
from graphstore.cli.arguments import AsJson, GraphRef, Lookup
from graphstore.cli.outcome import BadNews
from graphstore.cli.output import (
    members,
    named_edges,
    named_parts,
    print_json,
    print_lines,
    print_nodes,
    print_parts,
)
from graphstore.cli.parsing import Group
from graphstore.errors import CycleError
from graphstore.reporting import counted, note, progress, quoted

group = Group("Order")


@group.command("toposort", "deps", "deps --reverse --allow-cycles --levels")
def toposort(
    graph: GraphRef,
    lookup: Lookup,
    reverse: Annotated[
        bool, Option("--reverse", help="Targets first: a build order, if edges mean 'needs'.")
    ] = False,
    levels: Annotated[
        bool, Option("--levels", help="Put each node's level and a tab before its name.")
    ] = False,
    allow_cycles: Annotated[
        bool, Option("--allow-cycles", help="Let the nodes of a cycle share a level.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List the nodes so that every edge points forward.

    The nodes of one level wait only for earlier levels, so they can be worked on together.
    If there is a cycle, this shows it and exits with 1.
    """
    g = lookup.open(graph)
    parts = None
    try:
        with progress("Sorting"):
            if levels or allow_cycles:
                parts = gs.topological_generations(g, reverse=reverse, allow_cycles=allow_cycles)
            order = gs.topological_sort(g, reverse=reverse) if parts is None else members(parts)
    except CycleError as error:
        if as_json:
            print_json({"order": None, "levels": None, "cycle": g.names_of(error.cycle.nodes)})
        raise BadNews(_cannot_sort(g, error.cycle, graph, lookup)) from None

    if as_json:
        by_level = None if parts is None else named_parts(g, parts)
        print_json({"order": g.names_of(order), "levels": by_level, "cycle": None})
    elif levels and parts is not None:
        print_parts(g, parts)
    else:
        print_nodes(g, order)
    if parts is not None:
        note(f"{counted(g.num_nodes, 'node')} in {counted(len(parts), 'level')}")


def _cannot_sort(g: "gs.Graph", cycle: "gs.Path", graph: str, lookup: Lookup) -> str:
    from graphstore.query.cycles import cycle_text

    return (
        f"cannot sort {quoted(graph)}: it has a cycle: {cycle_text(g, cycle)}\n"
        "Use --allow-cycles to give each cycle one level, or see what to remove with: "
        f"{lookup.command_line('cycles', graph, flag='--cut')}"
    )


@group.command("cycles", "deps", "deps --cut")
def cycles(
    graph: GraphRef,
    lookup: Lookup,
    cut: Annotated[
        bool, Option("--cut", help="List edges whose removal leaves no cycle instead.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show the cycles, or the edges to cut to be rid of them.

    A line for each cyclic component: one of its cycles, then its other nodes in brackets.
    Exits with 1 if there is a cycle.
    """
    from graphstore.cli.tangles import tangles

    g = lookup.open(graph)
    with progress("Looking for cycles"):
        found = tangles(g)
        edges = named_edges(g, gs.feedback_edges(g)) if cut else None

    if as_json:
        print_json({"components": found, "cut": edges})
    elif edges is not None:
        print_lines(f"{edge['source']} -> {edge['target']}" for edge in edges)
    else:
        print_lines(map(_tangle_text, found))

    summary = counted(len(found), "cyclic component")
    if not found:
        note(f"{quoted(graph)} has no cycles")
    elif edges is not None:
        raise BadNews(f"{summary}; {counted(len(edges), 'edge')} to cut")
    else:
        command = lookup.command_line("cycles", graph, flag="--cut")
        raise BadNews(f"{summary}\nSee what to remove with: {command}")


def _tangle_text(tangle: dict[str, Any]) -> str:
    cycle, on_cycle = tangle["cycle"], set(tangle["cycle"])
    others = ", ".join(name for name in tangle["nodes"] if name not in on_cycle)
    return " -> ".join([*cycle, cycle[0]]) + (f"  (with {others})" if others else "")


@group.command("components", "deps", "deps --strong --json")
def components(
    graph: GraphRef,
    lookup: Lookup,
    strong: Annotated[
        bool, Option("--strong", help="Join only nodes that can each reach the other.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Group the nodes that are connected.

    A line for each node: its component's number, a tab and its name. Without --strong, an edge
    joins its ends whichever way it points.
    """
    g = lookup.open(graph)
    with progress("Finding components"):
        parts = (gs.strongly_connected_components if strong else gs.weakly_connected_components)(g)
    if as_json:
        print_json({"components": named_parts(g, parts)})
    else:
        print_parts(g, parts)
    count = counted(len(parts), "strong component" if strong else "weak component")
    note(f"{count}; the largest has {counted(int(parts.sizes.max(initial=0)), 'node')}")
