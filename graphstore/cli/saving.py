"""Where a command's graph goes, a file or the store, and how versions are shown."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

from typer import Option

import graphstore as gs
from graphstore.cli.arguments import StoreOption, Writing, given
from graphstore.cli.output import print_json, print_lines, print_table, size_text
from graphstore.errors import InputError

Output = Annotated[
    str | None, Option("--output", "-o", metavar="FILE", help="Write it here; - is stdout.")
]
Save = Annotated[
    str | None, Option("--save", metavar="NAME", help="Save it in the store under this name.")
]


class Destination(NamedTuple):
    """`--output FILE` or `--save NAME`, with the options that go with each."""

    output: str | None
    save: str | None
    writing: Writing
    where: StoreOption
    message: str

    def check(self, what: str) -> None:
        """Refuse options that do not go together, before the work of making `what`."""
        if (self.output is None) == (self.save is None):
            raise InputError(
                f"{what} needs exactly one place to go\nGive either --output FILE or --save NAME."
            )
        if self.save is None:
            if self.message:
                raise InputError("--message goes with --save, not with --output\nLeave it out.")
        elif unused := given(self.writing):
            flag = next(iter(unused)).replace("_", "-")
            raise InputError(f"--{flag} goes with --output, not with --save\nLeave it out.")
        else:
            self.where.check_can_save(self.save)

    def put(self, g: gs.Graph, as_json: bool) -> None:
        if self.save is not None:
            save_graph(g, self.save, self.where, self.message, as_json)
        elif self.output is not None:
            write_graph(g, self.output, self.writing, as_json)


def save_graph(g: gs.Graph, name: str, where: StoreOption, message: str, as_json: bool) -> None:
    """Save `g` as the next version of `name`, and say so."""
    version = where.save(name, g, message)
    if as_json:
        print_json(version_json(version))
    else:
        print_lines([f"saved {version.ref}: {size_text(version)}"])


def write_graph(g: gs.Graph, file: str, writing: Writing, as_json: bool, **options: Any) -> None:
    """Write `g` to `file` and say so, unless stdout is taken up by the graph itself."""
    to_stdout = "-" in (file, writing.nodes)
    if to_stdout and as_json:
        raise InputError("--json and the graph cannot both go to stdout\nName a file instead of -.")
    gs.write(g, file, **given(writing), **options)
    if as_json:
        print_json({"file": file, "num_nodes": g.num_nodes, "num_edges": g.num_edges})
    elif not to_stdout:
        print_lines([f"wrote {file}: {size_text(g)}"])


def version_json(version: gs.Version) -> dict[str, Any]:
    return {
        "name": version.name,
        "number": version.number,
        "ref": version.ref,
        "uid": version.uid,
        "parent_uid": version.parent_uid,
        "created": version.created.isoformat(),
        "message": version.message,
        "metadata": dict(version.metadata),
        "tags": list(version.tags),
        "kind": version.kind,
        "num_nodes": version.num_nodes,
        "num_edges": version.num_edges,
    }


def print_versions(key: str, versions: Sequence[gs.Version], as_json: bool) -> None:
    """Write the versions as a table, or as a JSON list under `key`."""
    if as_json:
        print_json({key: [version_json(version) for version in versions]})
    elif versions:
        rows = [
            (v.ref, v.num_nodes, v.num_edges, f"{v.created.astimezone():%Y-%m-%d %H:%M}", v.message)
            for v in versions
        ]
        print_table([("GRAPH", "NODES", "EDGES", "SAVED", "MESSAGE"), *rows])
