"""A graph's versions: log, diff, edit, tag, untag, rename, delete, undelete."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise, starmap
from typing import Any

import graphstore as gs
from graphstore.cli import options
from graphstore.cli.command import Section, argument, integer, option, option_set
from graphstore.cli.lookup import (
    Lookup,
    StoreOption,
    complete_graphs,
    complete_names,
    complete_refs,
    flag_of,
    joined_filter,
)
from graphstore.cli.output import (
    BadNews,
    local_time,
    print_answer,
    print_done,
    print_json,
    print_lines,
    print_saved,
    print_versions,
    version_json,
)
from graphstore.errors import ConflictError, InputError
from graphstore.system.reporting import counted, note, progress, quoted

section = Section("History")

_LIMIT_ON_A_TERMINAL = 20
_CHANGES = [(fate, noun) for noun in ("node", "edge") for fate in ("removed", "added", "changed")]

version_argument = argument(
    "graph", "GRAPH", help="A version, as name@number or name@tag.", shell_complete=complete_refs
)
all_versions_option = option(
    "--all-versions", help="Every version of the graph; GRAPH is then a bare name."
)


@section.command(
    "log",
    "deps",
    "deps --deleted --json",
    "deps --since 2026-03-01 -n 5",
    "deps --changes --only-nodes \"descendants('git')\"",
)
@argument("name", "NAME", help="A stored graph's name.", shell_complete=complete_names)
@option_set(
    "period",
    dict,
    option("--since", metavar="WHEN", help="From this ISO date or time on, by default in UTC."),
    option("--until", metavar="WHEN", help="Up to this time, or to the end of this day."),
)
@option("-n", "limit", metavar="N", type=integer(least=0), help="Only the N newest.")
@options.deleted
@option("--changes", help="Show what each version changed, oldest first.")
@option_set(
    "filters",
    dict,
    option("--only-edges", metavar="EXPR", multiple=True, help="With --changes: of these edges."),
    option("--only-nodes", metavar="EXPR", multiple=True, help="With --changes: of these nodes."),
)
@options.store
def log(
    name: str,
    period: dict[str, Any],
    limit: int | None,
    deleted: bool,
    changes: bool,
    filters: dict[str, Sequence[str]],
    where: StoreOption,
    as_json: bool,
) -> None:
    """List a graph's versions, newest first, or what each one changed.

    With --changes, a terminal gets the first 20 changes of each kind in a version, and a pipe or a
    file gets them all.
    """
    if changes and deleted:
        raise InputError("--deleted does not go with --changes\nLeave one out.")
    if filters and not changes:
        raise InputError(f"{flag_of(next(iter(filters)))} goes with --changes\nAdd that.")
    store = where.open_store()
    if changes:
        chosen = {k.removeprefix("only_"): joined_filter(k, given) for k, given in filters.items()}
        _print_changes(store, name, store.changes(name, **chosen, **period), limit, as_json)
        return
    versions = store.log(name, deleted=deleted, limit=limit, **period)
    print_versions("versions", versions, as_json)
    if not versions and limit != 0:
        note(f"{quoted(name)} has no version from that time")


def _print_changes(
    store: gs.Store,
    name: str,
    found: Iterable[tuple[gs.Version, gs.Diff]],
    most: int | None,
    as_json: bool,
) -> None:
    """Nothing is printed until all is known, so a failure leaves no half of an answer."""
    before = {new.uid: old.ref for new, old in pairwise(store.log(name))}
    limit = _LIMIT_ON_A_TERMINAL if sys.stdout.isatty() else None

    def render(version: gs.Version, changes: gs.Diff) -> Any:
        if as_json:
            answer = _diff_json(before.get(version.uid), version.ref, changes)
            return {"version": version_json(version), **answer}
        title = f"{version.ref}  {local_time(version.created)}  {_summary(changes)}"
        message = [f"  {line}" for line in version.message.splitlines()]
        return [title, *message, *_diff_lines(changes, limit, "a pipe"), ""]

    entries = deque(starmap(render, found), most and min(most, sys.maxsize))
    if as_json:
        print_json({"changes": list(entries)})
    else:
        print_lines(list(chain.from_iterable(entries))[:-1])
    if not entries and most != 0:
        note(f"found no change in {quoted(name)}")


@section.command("diff", "deps@1 deps@2", "deps edges.csv --json")
@argument("old", "OLD", help="A stored graph or a file.", shell_complete=complete_graphs)
@argument("new", "NEW", help="Another, to compare with it.", shell_complete=complete_graphs)
@option("--limit", metavar="N", type=integer(least=0), help="Show at most N changes of each kind.")
@option("--ignore-names", help="Match two models by structure, whatever their inner names.")
@options.lookup
def diff(
    old: str, new: str, limit: int | None, ignore_names: bool, lookup: Lookup, as_json: bool
) -> None:
    """Show what differs between two graphs, and which cycles are new.

    Nodes and edges are matched by name, whatever their order. Exits with 1 if anything differs. A
    terminal gets the first 20 changes of each kind, and a pipe or a file gets them all. For models,
    the summary counts operators by type, weights and opsets.
    """
    if as_json and limit is not None:
        raise InputError("--limit does not go with --json, which is always whole\nLeave it out.")
    if limit is None and sys.stdout.isatty():
        limit = _LIMIT_ON_A_TERMINAL
    (before, old_version), (after, new_version) = lookup.resolve_all(old, new)
    old, new = (v.ref if v else ref for v, ref in ((old_version, old), (new_version, new)))
    with progress("Comparing"):
        changes = gs.diff(before, after, ignore_names=ignore_names)
        summary = "\n".join([_summary(changes), *_model_summary(changes)])
    if as_json:
        print_json(_diff_json(old, new, changes))
    elif changes:
        print_lines([f"--- {old}", f"+++ {new}"])
        print_lines(_diff_lines(changes, limit, "a pipe without --limit"))
    # Opsets are in the metadata too, and they do count.
    told = {"opsets": None} if changes.summary and changes.summary["changed_opsets"] else {}
    if {**before.metadata, **told} != {**after.metadata, **told}:
        note("the graphs' metadata differs, which does not count; 'graphstore info' shows it")
    if changes:
        raise BadNews(summary)
    but = ", apart from inner names" if ignore_names else ""
    note(f"{quoted(old)} and {quoted(new)} have the same nodes, edges and attributes{but}")


def _diff_json(old: str | None, new: str, changes: gs.Diff) -> dict[str, Any]:
    keys = ["counts", *changes.counts, "node_details", "edge_details", "new_cycles"]
    found = {key: getattr(changes, key) for key in keys}
    if changes.summary:
        found["summary"] = changes.summary
    return {"old": old, "new": new, "equal": not changes, **found}


def _diff_lines(changes: gs.Diff, limit: int | None, unlimited: str) -> Iterator[str]:
    """At most `limit` of each kind. `unlimited` says what would show the rest."""

    def left_out(total: int, noun: str) -> Iterator[str]:
        if limit is not None and total > limit:
            yield f"  ... {counted(total - limit, noun)} not shown; {unlimited} gets them all"

    for fate, noun in _CHANGES:
        kind = f"{fate}_{noun}s"
        yield from changes.lines(kind, limit)
        yield from left_out(changes.counts[kind], f"{fate} {noun}")
    for cycle in changes.new_cycles[:limit]:
        yield f"! cycle {' -> '.join([*cycle, cycle[0]])}"
    yield from left_out(len(changes.new_cycles), "new cycle")


def _summary(changes: gs.Diff) -> str:
    """`1 node added, 2 edges removed, 1 new cycle`."""
    counts = [(changes.counts[f"{fate}_{noun}s"], fate, noun) for fate, noun in _CHANGES]
    parts = [f"{counted(count, noun)} {fate}" for count, fate, noun in counts if count]
    if changes.new_cycles:
        parts.append(counted(len(changes.new_cycles), "new cycle"))
    return ", ".join(parts)


def _model_summary(changes: gs.Diff) -> Iterator[str]:
    """`operators added: 2 Relu, 1 Conv`, and such lines."""
    if not (summary := changes.summary):
        return
    for fate in "removed", "added":
        if types := summary[f"{fate}_operators"]:
            yield f"operators {fate}: {', '.join(f'{n:,} {name}' for name, n in types.items())}"
    if summary["changed_weights"]:
        yield f"{counted(summary['changed_weights'], 'weight')} changed"
    for change in summary["changed_opsets"]:
        domain = f" of {quoted(change['domain'])}" if change["domain"] else ""
        old, new = ("none" if change[side] is None else change[side] for side in ("old", "new"))
        operators = counted(change["operators"], "operator")
        yield f"opset{domain} {old} => {new} for {operators}, listed once for each type"


@section.command(
    "edit", "deps --add-edge git libssl3 --remove-edge git curl", "deps --add edges.csv -m 'merge'"
)
@argument("graph", "GRAPH", help="A stored graph.", shell_complete=complete_refs)
@option("--add", "files", metavar="FILE", multiple=True, help="Merge this graph in, by name.")
@option("--add-edge", metavar="A B", nargs=2, multiple=True, help="Add an edge, and its nodes.")
@option(
    "--remove-edge", metavar="A B", nargs=2, multiple=True, help="Remove each edge from A to B."
)
@option("--remove-node", metavar="NODE", multiple=True, help="Remove a node, with its edges.")
@options.message
@option_set("lookup", Lookup, *options.LOOKUP)
def edit(
    graph: str,
    files: Sequence[str],
    add_edge: Sequence[tuple[str, str]],
    remove_edge: Sequence[tuple[str, str]],
    remove_node: Sequence[str],
    message: str,
    lookup: Lookup,
    as_json: bool,
) -> None:
    """Save the next version, with some nodes and edges removed or added.

    Each option may be repeated, and removals come first. If somebody else has saved meanwhile,
    nothing is saved.
    """
    if not (files or add_edge or remove_edge or remove_node):
        raise InputError(
            "there is nothing to change\nGive --add, --add-edge, --remove-edge or --remove-node."
        )
    if lookup.read_options and not files:
        flag = flag_of(next(iter(lookup.read_options)))
        raise InputError(f"{flag} is for reading a file\nGive --add FILE, or leave it out.")
    store = lookup.open_store(to_change=True)
    version = store.resolve(graph)
    if version.kind == "dataflow":
        raise InputError(
            f"{quoted(version.ref)} is a model, which would lose its operators and weights\n"
            "Cut it with 'graphstore extract', or export it as an edge table and import that."
        )
    g = gs.edit(store.load(version), remove_nodes=remove_node, remove_edges=remove_edge)
    for file in files:
        g = gs.edit(g, add=gs.read(file, **lookup.read_options))
    g = gs.edit(g, add=add_edge or None)
    try:
        print_saved([store.save(version.name, g, message, expect=version.number)], as_json)
    except ConflictError as error:
        advice = f"Edit the newest version, by the bare name {quoted(version.name)}."
        raise ConflictError(f"{error.cause}\n{advice}") from None


@section.command("tag", "deps@1 release", "deps release --move")
@argument(
    "graph", "GRAPH", help="A version, or a bare name for the newest.", shell_complete=complete_refs
)
@argument("label", "TAG", help="Any text but a number, without @.")
@option("--move", help="Take the tag from another version.")
@options.store
def tag(graph: str, label: str, move: bool, where: StoreOption, as_json: bool) -> None:
    """Name a version, which also keeps it from prune and gc."""
    version = where.open_store(to_change=True).tag(graph, label, move=move)
    print_answer(version_json(version), f"tagged {version.ref} as {version.name}@{label}", as_json)


@section.command("untag", "deps@stable")
@argument("graph", "NAME@TAG", help="The graph and its tag.", shell_complete=complete_refs)
@options.store
def untag(graph: str, where: StoreOption, as_json: bool) -> None:
    """Remove a tag. The version stays."""
    version = where.open_store(to_change=True).untag(graph)
    print_answer(version_json(version), f"untagged {version.ref}, which was {graph}", as_json)


@section.command("rename", "deps app/deps")
@argument("old", "OLD", help="A stored graph's name.", shell_complete=complete_names)
@argument("new", "NEW", help="A name that the store has never used.")
@options.store
def rename(old: str, new: str, where: StoreOption, as_json: bool) -> None:
    """Give a graph another name. Its versions keep their numbers and tags."""
    versions = where.open_store(to_change=True).rename(old, new)
    line = f"renamed {old} to {new}: {counted(len(versions), 'version')}"
    print_answer({"versions": list(map(version_json, versions))}, line, as_json)


@section.command("delete", "deps@1", "deps --all-versions")
@version_argument
@all_versions_option
@options.store
def delete(graph: str, all_versions: bool, where: StoreOption, as_json: bool) -> None:
    """Hide a version. It can be brought back until gc removes it."""
    versions = where.open_store(to_change=True).delete(graph, all_versions=all_versions)
    print_done("deleted", versions, as_json)
    # Steps back count from the newest version, and now lead to another.
    graph = versions[0].ref if graph.endswith("}") and not all_versions else graph
    undo = where.command_line("undelete", graph, flag="--all-versions" if all_versions else None)
    note(f"Until gc has run, undo it with: {undo}")


@section.command("undelete", "deps@1", "deps --all-versions")
@version_argument
@all_versions_option
@options.store
def undelete(graph: str, all_versions: bool, where: StoreOption, as_json: bool) -> None:
    """Bring back a version that was deleted or pruned."""
    versions = where.open_store(to_change=True).undelete(graph, all_versions=all_versions)
    print_done("undeleted", versions, as_json)
    if not versions:
        note(f"{quoted(graph)} was not deleted")
