"""Parts of a graph: subgraph, draw."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import graphstore as gs
from graphstore.cli import options
from graphstore.cli.command import Section, argument, choices, integer, option, option_set
from graphstore.cli.lookup import Lookup, node_name
from graphstore.cli.options import Destination
from graphstore.cli.output import BadNews, print_json, print_written, say
from graphstore.errors import CycleError, InputError
from graphstore.system.reporting import quoted

section = Section("Parts")

direction_option = option(
    "--direction",
    metavar="WAY",
    help="Hop along edges: out (default), in, both.",
    shell_complete=choices("out", "in", "both"),
)


@section.command(
    "subgraph",
    "deps git --hops 1 --output git.csv",
    "deps libssl3 --hops 2 --direction in --save ssl-users",
)
@options.graph
@options.seeds
@option(
    "--hops",
    metavar="K",
    type=integer(least=0),
    default=0,
    help="Also take the nodes up to K edges away.",
)
@direction_option
@option_set("destination", Destination, *options.DESTINATION)
@options.lookup
def subgraph(
    graph: str,
    seeds: Sequence[str],
    hops: int,
    direction: str | None,
    destination: Destination,
    lookup: Lookup,
    as_json: bool,
) -> None:
    """Cut out some nodes, with every edge among them.

    Give either --output or --save. Names and attributes come along.
    """
    from graphstore.graph.internals import with_ids_as_names

    destination.check("the subgraph", lookup)
    # A graph without names goes by its ids, which its subgraph would number afresh.
    g = with_ids_as_names(lookup.open(graph))
    way: Any = "out" if direction is None else direction  # The library checks it.
    names = [node_name(g, seed) for seed in seeds]
    destination.put(gs.khop_subgraph(g, names, hops, direction=way).graph, lookup, as_json)


@dataclass(frozen=True)
class Around:
    """What to show with the NODEs: their neighbourhood, or the way to another node."""

    hops: int | None = None
    direction: str | None = None
    to: str | None = None
    every_way: bool = False

    def check(self, seeds: Sequence[str]) -> None:
        """Refuse options that do not go together."""
        hopping = "--hops" if self.hops is not None else "--direction" if self.direction else None
        if self.to is not None and hopping:
            raise InputError(f"{hopping} is for a neighbourhood, and --to for a path\nDrop one.")
        if self.to is not None and len(seeds) != 1:
            raise InputError("--to needs one NODE to start from\nName exactly one after GRAPH.")
        if self.every_way and self.to is None:
            raise InputError("--all goes with --to\nAdd --to NODE, or leave it out.")
        if hopping and not seeds:
            raise InputError(f"{hopping} needs a NODE to start from\nName one after GRAPH.")

    def choose(self, g: gs.Graph, seeds: Sequence[str]) -> dict[str, Any] | None:
        """The arguments of `gs.draw` for this view, or None if there is no path to show."""
        names = [node_name(g, seed) for seed in seeds]
        if not names:
            return {}
        if self.to is None:
            way: Any = "out" if self.direction is None else self.direction  # The library checks it.
            hops = 1 if self.hops is None else self.hops
            return {"only": gs.khop_subgraph(g, names, hops, direction=way), "highlight": names}
        end = node_name(g, self.to)
        if (path := gs.shortest_path(g, names[0], end)) is None:
            return None
        only = gs.subgraph_between(g, names, end) if self.every_way else path
        return {"only": only, "highlight": path}


@section.command(
    "draw",
    "deps git --hops 2 --output git.svg",
    "deps git --to libssl3 --all --output why.png",
    "deps --cycles --output cycles.dot",
    "refiner --supported \"op != 'Loop'\" --output groups.svg",
)
@options.graph
@argument("seeds", "[NODE...]", help="Draw only what is near these.")
@option(
    "--output", "-o", metavar="FILE", required=True, help="A .svg, .png or .dot file; - is stdout."
)
@option(
    "--format",
    metavar="NAME",
    help="svg, png or dot, if the extension does not tell.",
    shell_complete=choices("svg", "png", "dot"),
)
@option_set(
    "around",
    Around,
    option(
        "--hops",
        metavar="K",
        type=integer(least=0),
        help="Show the nodes up to K edges away; default 1.",
    ),
    direction_option,
    option("--to", metavar="NODE", help="Instead, show a shortest path to here."),
    option("--all", "every_way", help="With --to, show every node on any way there."),
)
@option_set(
    "show",
    dict,
    option("--cycles", help="Show only what lies on a cycle."),
    option("--scope", metavar="PATH", help="In a model, show only this body."),
    option("--constants", help="In a model, show the constants too."),
)
@options.groups("Nodes to give one colour; repeat it for more groups.")
@options.partitioning(
    "Instead, colour the fewest groups of the nodes that match, as partition does."
)
@options.lookup
def draw(
    graph: str,
    seeds: Sequence[str],
    output: str,
    format: str | None,
    around: Around,
    show: dict[str, Any],
    groups: list[list[str]],
    partitioning: dict[str, Any],
    lookup: Lookup,
    as_json: bool,
) -> None:
    """Draw a graph, a neighbourhood, a path or the cycles.

    Cycles and the edges to cut are marked, and a model's scopes are boxes. SVG and PNG need
    Graphviz. Exits with 1 if --to finds no path, or --supported meets a cycle.
    """
    from graphstore.drawing.picture import picture_format

    around.check(seeds)
    if groups and partitioning:
        raise InputError("--group names the groups, and --supported finds them\nDrop one.")
    format = picture_format(output, format)
    if output == "-" and as_json:
        raise InputError(
            "--json and the picture cannot both go to stdout\nName a file instead of -."
        )
    g = lookup.open(graph)
    if (view := around.choose(g, seeds)) is None:
        raise _no_picture(
            f"there is no path from {quoted(seeds[0])} to {quoted(around.to)}", as_json
        )
    ids = options.group_ids(g, groups)
    if partitioning:
        try:
            ids = gs.partition(g, **partitioning, scope=show.get("scope"))
        except CycleError as error:
            raise _no_picture(str(error), as_json) from None
    picture = gs.draw(g, output, **view, **show, groups=ids, format=format)
    if output != "-":
        print_written(output, picture, as_json)
    if show.get("cycles") and not picture.num_nodes:
        say("there is no cycle to show")
    if partitioning and not ids:
        say("there is no group to colour")


def _no_picture(message: str, as_json: bool) -> BadNews:
    if as_json:
        print_json({"file": None, "num_nodes": 0, "num_edges": 0})
    return BadNews(message)
