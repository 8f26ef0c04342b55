"""Parts of a graph: subgraph."""

from typing import Annotated, Any

from typer import Option

import graphstore as gs
from graphstore.cli.arguments import AsJson, GraphRef, Lookup, Message, Nodes, Writing, given
from graphstore.cli.parsing import Group
from graphstore.cli.saving import save_graph, write_graph
from graphstore.errors import InputError

group = Group("Parts")


@group.command(
    "subgraph",
    "deps git --hops 1 --output git.csv",
    "deps libssl3 --hops 2 --direction in --save ssl-users",
)
def subgraph(
    graph: GraphRef,
    seeds: Nodes,
    writing: Writing,
    lookup: Lookup,
    hops: Annotated[
        int, Option("--hops", metavar="K", min=0, help="Also take the nodes up to K edges away.")
    ] = 0,
    direction: Annotated[
        str, Option("--direction", metavar="WAY", help="Hop along edges: out (default), in, both.")
    ] = "out",
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="Write it here; - is stdout.")
    ] = None,
    save: Annotated[
        str | None, Option("--save", metavar="NAME", help="Save it in the store under this name.")
    ] = None,
    message: Message = "",
    as_json: AsJson = False,
) -> None:
    """Cut out some nodes, with every edge among them.

    Give either --output or --save. Names and attributes come along.
    """
    from graphstore.graph.internals import with_ids_as_names

    _check_destination(output, save, writing, message)
    if save is not None:
        lookup.check_can_save(save)
    # A graph without names goes by its ids, which its subgraph would number afresh.
    g = with_ids_as_names(lookup.open(graph))
    way: Any = direction  # The library checks it.
    part = gs.khop_subgraph(g, seeds, hops, direction=way).graph
    if save is not None:
        save_graph(part, save, lookup, message, as_json)
    elif output is not None:
        write_graph(part, output, writing, as_json)


def _check_destination(
    output: str | None, save: str | None, writing: Writing, message: str
) -> None:
    if (output is None) == (save is None):
        raise InputError(
            "the subgraph needs exactly one place to go\nGive either --output FILE or --save NAME."
        )
    if save is not None and (unused := given(writing)):
        flag = next(iter(unused)).replace("_", "-")
        raise InputError(f"--{flag} goes with --output, not with --save\nLeave it out.")
    if output is not None and message:
        raise InputError("--message goes with --save, not with --output\nLeave it out.")
