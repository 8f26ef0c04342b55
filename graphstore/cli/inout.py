"""Graphs in and out: import, export, list, info."""

import json
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Argument, Option

import graphstore as gs
from graphstore.cli.arguments import (
    AsJson,
    Exporting,
    GraphRef,
    Lookup,
    Message,
    StoreOption,
    given,
    reading_option,
)
from graphstore.cli.output import print_json, print_table
from graphstore.cli.parsing import Group
from graphstore.cli.saving import print_versions, save_graph, version_json, write_graph
from graphstore.errors import InputError
from graphstore.reporting import counted, note, progress, quoted

group = Group("In and out")


@dataclass(frozen=True)
class Reading(Lookup):
    """All the options of `gs.read`. Those added here would be ambiguous on other commands."""

    format: Annotated[
        str | None,
        reading_option("--format", metavar="NAME", help="The format, if it is not recognised."),
    ] = None
    nodes: Annotated[
        str | None,
        reading_option("--nodes", metavar="FILE", help="A table of all nodes, with attributes."),
    ] = None
    reverse: Annotated[bool | None, reading_option("--reverse", help="Flip every edge.")] = None
    ids: Annotated[
        bool | None, reading_option("--ids", help="Take the file's integers as the node ids.")
    ] = None
    num_nodes: Annotated[
        int | None,
        reading_option("--num-nodes", metavar="N", help="With --ids: how many nodes there are."),
    ] = None


@group.command("import", "deps.csv.gz", "calls.tsv --name calls --source caller --target callee")
def import_(
    files: Annotated[
        list[str], Argument(metavar="FILE...", help="A model, or edge tables; - is stdin.")
    ],
    reading: Reading,
    name: Annotated[
        str | None,
        Option("--name", metavar="NAME", help="The graph's name; else the first file's stem."),
    ] = None,
    message: Message = "",
    as_json: AsJson = False,
) -> None:
    """Read files and save them as a graph's next version.

    The store is created if need be. An import that fails changes nothing.
    """
    from graphstore.formats import graph_name

    if name is None and files[0] == "-":
        raise InputError("a graph read from stdin has no name\nGive it one with --name NAME.")
    name = graph_name(files[0]) if name is None else name
    reading.check_can_save(name)
    g = gs.read(files[0] if len(files) == 1 else files, **given(reading))
    save_graph(g, name, reading, message, as_json)
    if isinstance(g, gs.Dataflow):
        note(_model_text(g))


def _model_text(flow: "gs.Dataflow") -> str:
    from graphstore.dataflow.summary import summarise

    model = summarise(flow)
    return (
        f"a model of {counted(sum(model['operators'].values()), 'operator')} "
        f"in {counted(len(model['scopes']), 'scope')}, "
        f"with {counted(len(model['inputs']), 'input')}, "
        f"{counted(len(model['outputs']), 'output')} "
        f"and {counted(model['weight_bytes'], 'byte')} of weights"
    )


@group.command("export", "deps deps.parquet", "deps@2 edges.csv --nodes nodes.csv")
def export(
    graph: GraphRef,
    file: Annotated[str, Argument(metavar="FILE", help="The file to write; - is stdout.")],
    writing: Exporting,
    lookup: Lookup,
    as_json: AsJson = False,
) -> None:
    """Write a graph to a file.

    The extension picks the format. An export that fails leaves the old file.
    """
    write_graph(lookup.open(graph), file, writing, as_json)


@group.command("list", "", "'nightly/*' --json")
def list_(
    where: StoreOption,
    pattern: Annotated[
        str | None, Argument(metavar="[PATTERN]", help="Only names that match, with * and ?.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the stored graphs, each at its newest version."""
    with where.open_store() as store:
        versions = store.list(pattern)
    print_versions("graphs", versions, as_json)
    if not versions:
        note("the store is empty" if pattern is None else f"no name matches {quoted(pattern)}")


@group.command("info", "deps", "edges.csv --json")
def info(graph: GraphRef, lookup: Lookup, as_json: AsJson = False) -> None:
    """Show a graph's size, shape and attributes.

    Of a model, also its operators by type, scopes, inputs, outputs and weight bytes.
    """
    g, version = lookup.resolve(graph)
    with progress("Measuring the graph"):
        facts = gs.describe(g)
    if as_json:
        print_json({**facts, "version": version_json(version) if version else None})
        return
    facts = {"graph": version.ref if version else graph, **facts}
    model = facts.pop("model", None)
    rows = [(_label(key), _fact_text(key, value)) for key, value in facts.items()]
    print_table(rows + _model_rows(model) if model else rows)


def _model_rows(model: dict[str, Any]) -> list[tuple[str, str]]:
    """A total for each list, then its entries, one a line."""
    return [
        ("inputs", ", ".join(model["inputs"]) or "none"),
        ("outputs", ", ".join(model["outputs"]) or "none"),
        ("weight bytes", f"{model['weight_bytes']:,}"),
        ("operators", f"{sum(model['operators'].values()):,}"),
        *(("", f"{count:,} {kind}") for kind, count in model["operators"].items()),
        ("scopes", f"{len(model['scopes']):,}"),
        *(("", scope or "(top)") for scope in model["scopes"]),
    ]


def _label(key: str) -> str:
    return key.removeprefix("num_").removeprefix("is_").removeprefix("has_").replace("_", " ")


def _fact_text(key: str, value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if not value:
        return "none"
    if key.endswith("_attrs"):
        return ", ".join(f"{column} ({kind})" for column, kind in value.items())
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
