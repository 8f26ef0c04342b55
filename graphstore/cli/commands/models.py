"""Operator graphs: partition, extract, refs, fuse."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

import graphstore as gs
from graphstore.cli import options
from graphstore.cli.command import Section, argument, option, option_set
from graphstore.cli.lookup import Lookup, as_model
from graphstore.cli.options import Destination
from graphstore.cli.output import (
    BadNews,
    named_edges,
    print_json,
    print_lines,
    print_nodes,
    printable,
)
from graphstore.errors import CycleError, InputError
from graphstore.system.reporting import counted, note, progress, quoted

if TYPE_CHECKING:
    from graphstore.dataflow.report import Report

section = Section("Models")

_NAMES_ON_A_TERMINAL = 5

scope_option = option(
    "--scope", metavar="PATH", help="The body to look in, as 'graphstore info' lists it."
)


@section.command(
    "partition",
    "refiner --supported \"op != 'Loop'\" --output split.onnx",
    "refiner --supported \"op in ['Mul', 'Add']\" --scope refine/body",
)
@options.graph
@options.partitioning("The nodes to group, such as op in ['Conv', 'Relu'].", required=True)
@scope_option
@option("--output", "-o", metavar="FILE", help="Write the model with a function for each group.")
@options.lookup
def partition(
    graph: str,
    partitioning: dict[str, Any],
    scope: str | None,
    output: str | None,
    lookup: Lookup,
    as_json: bool,
) -> None:
    """Find the fewest groups in which the supported nodes can be fused.

    They are listed in an order in which they can run, each with what it reads and gives, and the
    types of the operators that it must wait for. A terminal gets the first 5 names of a group, and
    a pipe or a file gets them all. If there is a cycle, this exits with 1.
    """
    from graphstore.dataflow.report import report

    if output == "-":
        raise InputError("the groups and the model cannot both go to stdout\nName a file.")
    g = lookup.open(graph)
    if isinstance(getattr(g, "whole", None), gs.Dataflow):
        as_model(g, graph, "partition")
    flow = as_model(g, graph, "--scope" if scope else "--output") if scope or output else None
    try:
        with progress("Partitioning"):
            found = report(g, scope=scope, **partitioning)
    except CycleError as error:
        if as_json:
            cycle = g.names_of(error.cycle.nodes)
            print_json({"groups": None, "unsupported": None, "file": None, "cycle": cycle})
        raise BadNews(
            f"{error.cause}\n"
            f"See what to remove with: {lookup.command_line('cycles', graph, flag='--cut')}"
        ) from None
    if flow is not None and output:
        gs.write(gs.outline(flow, found.groups), output)
    if as_json:
        groups = [piece._asdict() for piece in found.pieces]
        print_json(
            {"groups": groups, "unsupported": found.unsupported, "file": output, "cycle": None}
        )
    else:
        print_lines(_group_lines(found, _NAMES_ON_A_TERMINAL if sys.stdout.isatty() else None))
    note(_partition_summary(found, "operator" if isinstance(g, gs.Dataflow) else "node"))
    if output:
        note(f"wrote {quoted(output)}")


def _group_lines(found: Report, most: int | None) -> Iterator[str]:
    for number, piece in enumerate(found.pieces):
        shown = piece.nodes[:most]
        more = len(piece.nodes) - len(shown)
        yield f"group {number}: {', '.join(shown)}" + f" and {more:,} more" * bool(more)
        facts = {"inputs": piece.inputs, "outputs": piece.outputs, "after": list(piece.after)}
        yield from (f"  {label}: {', '.join(items)}" for label, items in facts.items() if items)


def _partition_summary(found: Report, noun: str) -> str:
    """`5 operators in 2 groups; unsupported: 1 Loop (within: 1 Less)`."""

    def by_type(counts: dict[str, int]) -> str:
        return ", ".join(
            counted(count, noun) if kind == noun else f"{count:,} {kind}"
            for kind, count in counts.items()
        )

    grouped = counted(sum(map(len, found.groups)), noun)
    text = f"{grouped} in {counted(len(found.groups), 'group')}"
    if found.num_dropped:
        text += f", and {found.num_dropped:,} left out by --min-size"
    if found.unsupported:
        text += f"; unsupported: {by_type(found.unsupported)}"
    if found.unsupported_within:
        text += f" (within bodies: {by_type(found.unsupported_within)})"
    return text


@section.command(
    "extract",
    "refiner --from x --to hidden --to active --output head.onnx",
    "refiner --from mixed --to y --save tail",
    "refiner --group skip,classify --type active=float[1,4] --output piece.onnx",
)
@options.graph
@option(
    "--from",
    "inputs",
    metavar="VALUE",
    multiple=True,
    help="A value that becomes an input; repeat for more.",
)
@option(
    "--to",
    "outputs",
    metavar="VALUE",
    multiple=True,
    help="A value that becomes an output; repeat for more.",
)
@options.groups("The operators to cut out, in place of --from and --to.")
@option(
    "--type",
    "types",
    metavar="VALUE=TYPE",
    multiple=True,
    help="A value's type, such as h=float[1,?,384]; repeat for more.",
)
@scope_option
@option_set("destination", Destination, *options.DESTINATION, options.external_data)
@options.lookup
def extract(
    graph: str,
    inputs: Sequence[str],
    outputs: Sequence[str],
    groups: list[list[str]],
    types: Sequence[str],
    scope: str | None,
    destination: Destination,
    lookup: Lookup,
    as_json: bool,
) -> None:
    """Cut out the part of a model between some values, or some of its operators.

    Give either --output or --save. The weights, bodies and functions that it needs come along.
    """
    if not outputs and not groups:
        raise InputError(
            "the cut has no end\n"
            "Name each value that it gives with --to VALUE, or its operators with --group A,B."
        )
    given = _parse_types(types)
    destination.check("the cut", lookup)
    flow = as_model(lookup.open(graph), graph, "extract")
    nodes = options.group_ids(flow, [list(chain.from_iterable(groups))])[0] if groups else None
    try:
        cut = gs.extract(
            flow, inputs or None, outputs or None, scope=scope, nodes=nodes, types=given
        )
    except CycleError as error:
        if as_json:
            print_json({"file": None, "cycle": flow.names_of(error.cycle.nodes)})
        raise BadNews(str(error)) from None
    destination.put(cut, lookup, as_json)


def _parse_types(pairs: Iterable[str]) -> dict[str, str]:
    types: dict[str, str] = {}
    for pair in pairs:
        value, _, text = pair.rpartition("=")
        if not value or not text:
            raise InputError(f"--type is {quoted(pair)}\nWrite it like h=float[1,?,384].")
        if types.setdefault(value, text) != text:
            raise InputError(f"--type gives {quoted(value)} two types\nGive each value one.")
    return types


@section.command("refs", "refiner", "refiner active --follow-edges")
@options.graph
@argument("value", "[VALUE]", help="Only the class of the port that defines it.")
@scope_option
@option("--follow-edges", help="Join values with their uses: all that VALUE reaches.")
@options.lookup
def refs(
    graph: str,
    value: str | None,
    scope: str | None,
    follow_edges: bool,
    lookup: Lookup,
    as_json: bool,
) -> None:
    """List the ports that are one variable across control flow.

    A line for each port: the number of its class, its node, its side and index, and its value,
    with tabs between.
    """
    if value is None and (follow_edges or scope is not None):
        flag = "--follow-edges" if follow_edges else "--scope"
        raise InputError(
            f"{flag} is about one value\nName it after the graph, or leave {flag} out."
        )
    g, version = lookup.resolve(graph)
    flow = as_model(g, graph, "refs")
    relations = lookup.open_store().ref_relations(version) if version else gs.RefRelations(flow)
    if value is None:
        classes = relations.classes()
    else:
        members = relations.lookup(flow.port(value, scope), follow_edges=follow_edges)
        classes = [members] if members else []

    _print_classes([_described(flow, members) for members in classes], as_json)
    if not classes and value is None:
        note(f"{quoted(graph)} has no ref-relation classes")
    elif not classes:
        note(
            f"the port that defines {quoted(value)} is in no class\n"
            "Add --follow-edges to see its uses, and the classes that they are in."
        )


def _described(flow: gs.Dataflow, members: Iterable[gs.Port]) -> list[dict[str, Any]]:
    ports = sorted(members)
    names = flow.names_of([port.node for port in ports])
    return [
        {"node": name, "side": port.side, "index": port.index, "value": flow.value_name(port)}
        for name, port in zip(names, ports, strict=True)
    ]


def _print_classes(classes: list[list[dict[str, Any]]], as_json: bool) -> None:
    if as_json:
        print_json({"classes": classes})
        return
    for number, ports in enumerate(classes):
        for port in ports:
            node, value = printable(port["node"]), printable(port["value"])
            print(f"{number}\t{node}\t{port['side']}[{port['index']}]\t{value}")


@section.command("fuse", "deps --group git,curl")
@options.graph
@options.groups("Nodes to make one; repeat it for more groups.", required=True)
@options.lookup
def fuse(graph: str, groups: list[list[str]], lookup: Lookup, as_json: bool) -> None:
    """Check that each group can become one node without making a cycle.

    The groups are fused all at once, and the graph is not changed. If there would be a cycle,
    this lists its nodes and exits with 1.
    """
    from graphstore.query.fusion import cycle_reason

    g = lookup.open(graph)
    nodes = options.group_ids(g, groups)
    try:
        with progress("Checking"):
            cycle = gs.FusionChecker(g).find_cycle(nodes)
    except CycleError as error:
        _print_cycle(g, error.cycle, as_json)
        raise BadNews(str(error)) from None
    if cycle is not None:
        _print_cycle(g, cycle, as_json)
        raise BadNews(
            f"cannot fuse in {quoted(graph)}: {cycle_reason(g, cycle)}\n"
            "Add the other nodes on it to a group, or leave out one of its ends."
        )
    if as_json:
        print_json({"legal": True, "cycle": None, "edges": None})
    note(f"fusing {counted(len(nodes), 'group')} makes no cycle")


def _print_cycle(g: gs.Graph, cycle: gs.Path, as_json: bool) -> None:
    if as_json:
        real = iter(named_edges(g, cycle.edges[cycle.edges >= 0]))
        edges = [next(real) if edge >= 0 else None for edge in cycle.edges]
        print_json({"legal": False, "cycle": g.names_of(cycle.nodes), "edges": edges})
    else:
        print_nodes(g, cycle.nodes)
