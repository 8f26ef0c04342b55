"""Graphs in and out, and what is there: import, export, list, info."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import graphstore as gs
from graphstore.cli import options
from graphstore.cli.command import Section, argument, integer, option, option_set
from graphstore.cli.lookup import Lookup, StoreOption, complete_names
from graphstore.cli.options import parse_metadata, write_graph
from graphstore.cli.output import (
    local_time,
    print_if_changed,
    print_json,
    print_saved,
    print_table,
    print_versions,
    version_json,
)
from graphstore.errors import InputError
from graphstore.system.reporting import note, progress, quoted

section = Section("In and out")


@section.command(
    "import",
    "deps.csv.gz",
    "calls.tsv --name calls --source caller --target callee",
    "edges.csv --name big --memory 512MB",
    "edges.csv --name archive --date 2026-03-01 --if-changed --sort",
)
@argument("files", "FILE...", help="A graph, or edge tables; - is stdin.")
@option(
    "--name",
    metavar="NAME",
    help="The graph's name; else the first file's stem.",
    shell_complete=complete_names,
)
@options.message
@option(
    "--metadata", metavar="KEY=VALUE", multiple=True, help="A fact to keep: text, or KEY:=JSON."
)
@option(
    "--expect",
    metavar="N",
    type=integer(),
    help="Save only if the newest version is N; 0 for none.",
)
@option("--tag", "tags", metavar="TAG", multiple=True, help="A tag for the new version.")
@option("--date", metavar="WHEN", help="Back-date it: an ISO date or time, by default in UTC.")
@option("--if-changed", help="Save nothing if the graph equals the newest version.")
@option("--memory", metavar="SIZE", help="Use at most this much, such as 512MB.")
@option("--scheduler", metavar="ADDRESS", help="Have this Dask cluster read, number and sort.")
@option_set(
    "lookup",
    Lookup,
    *options.LOOKUP,
    # These would be ambiguous on other commands.
    options.read_option(
        "--format",
        metavar="NAME",
        help="The format, if it is not recognised.",
        shell_complete=options.formats(to_write=False),
    ),
    options.read_option("--nodes", metavar="FILE", help="A table of all nodes, with attributes."),
    options.read_option("--reverse", help="Flip every edge."),
    options.read_option("--sort", help="Order the nodes by name, and the edges by their ends."),
    options.read_option("--ids", help="Take the file's integers as the node ids."),
    options.read_option(
        "--num-nodes", metavar="N", type=integer(), help="With --ids: how many nodes there are."
    ),
)
def import_(
    files: Sequence[str],
    name: str | None,
    metadata: Sequence[str],
    expect: int | None,
    lookup: Lookup,
    as_json: bool,
    **keywords: Any,
) -> None:
    """Read files and save them as a graph's next version.

    The store is created if need be. An import that fails saves nothing, though with --memory or
    --scheduler it may leave a new store empty.
    """
    from graphstore.ingest.importer import import_into

    if expect is not None and expect < 0:
        raise InputError(f"--expect is {expect}\nGive a version's number, or 0 for none.")
    keywords |= {"metadata": parse_metadata(metadata, "--metadata"), **lookup.read_options}
    outcomes = import_into(lookup.folder, name, list(files), expect=expect, **keywords)
    if keywords["if_changed"]:
        print_if_changed(outcomes, as_json)
    else:
        print_saved([each.version for each in outcomes], as_json)


@section.command("export", "deps deps.parquet", "deps@2 edges.csv --nodes nodes.csv")
@options.graph
@argument("file", "FILE", help="The file to write; - is stdout.")
@option_set("write_options", dict, *options.WRITE, options.external_data)
@options.lookup
def export(
    graph: str, file: str, write_options: dict[str, Any], lookup: Lookup, as_json: bool
) -> None:
    """Write a graph to a file.

    The extension picks the format. An export that fails leaves the old file.
    """
    write_graph(lookup.open(graph), file, as_json, **write_options)


@section.command("list", "", "'nightly/*' --where branch=main --json")
@options.pattern
@option(
    "--where",
    "conditions",
    metavar="KEY=VALUE",
    multiple=True,
    help="Only if the newest has this metadata.",
)
@options.deleted
@options.store
def list_(
    pattern: str | None, conditions: Sequence[str], deleted: bool, where: StoreOption, as_json: bool
) -> None:
    """List the stored graphs, each at its newest version."""
    wanted = parse_metadata(conditions, "--where")
    with where.open_store() as store:
        named = store.list(pattern, deleted=deleted)
        hidden = [] if named else store.list(pattern, deleted=True)
    versions = [version for version in named if _has_values(version.metadata, wanted)]
    print_versions("graphs", versions, as_json)
    if hidden:
        note("only deleted graphs are left to list; --deleted shows them")
    elif not named:
        note("the store is empty" if pattern is None else f"no name matches {quoted(pattern)}")
    elif not versions:
        note("no graph has that metadata in its newest version")


def _has_values(metadata: dict[str, Any], wanted: dict[str, Any]) -> bool:
    """Compared as text, since nothing in `build=7` says whether 7 was saved as a number."""
    return all(key in metadata and _text(metadata[key]) == _text(wanted[key]) for key in wanted)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True)


@section.command("info", "deps", "edges.csv --json")
@options.graph
@options.lookup
def info(graph: str, lookup: Lookup, as_json: bool) -> None:
    """Show a graph's size, shape and attributes.

    Of a model, also its operators by type, scopes, inputs, outputs and weight bytes. Of a stored
    version, also the bytes on disk that it owns, and those that it shares with other versions.
    """
    g, version = lookup.resolve(graph)
    with progress("Measuring the graph"):
        facts = gs.describe(g)
    usage = _usage(lookup, version)
    if as_json:
        print_json({**facts, "version": version_json(version) if version else None, **usage})
        return
    facts = {"graph": version.ref if version else graph, **facts}
    if version:
        facts |= _version_facts(version) | usage
        if usage["compacted"]:
            facts["compacted"] = "yes, so it loads into memory and is not mapped"
    model = facts.pop("model", None)
    rows = [(_label(key), _fact_text(key, value)) for key, value in facts.items()]
    print_table(rows + _model_rows(model) if model else rows)


def _usage(where: StoreOption, version: gs.Version | None) -> dict[str, int | None]:
    if version is None:
        return {"owned_bytes": None, "shared_bytes": None, "compacted": None}
    return asdict(where.open_store().usage(version))


def _version_facts(version: gs.Version) -> dict[str, Any]:
    facts = {
        "saved": local_time(version.created),
        "message": version.message,
        "tags": ", ".join(version.tags),
        "saved with": version.metadata,
    }
    return {label: fact for label, fact in facts.items() if fact}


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
