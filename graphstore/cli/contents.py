"""What is there: list, info."""

import json
from typing import Annotated, Any

from typer import Argument

import graphstore as gs
from graphstore.cli.arguments import AsJson, GraphRef, Lookup, StoreOption
from graphstore.cli.output import print_json, print_table
from graphstore.cli.parsing import Group
from graphstore.cli.saving import print_versions, version_json
from graphstore.reporting import note, progress, quoted

group = Group("In and out")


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
