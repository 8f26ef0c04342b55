"""What a command's words stand for: the store, a graph in it or in a file, and a node."""

from __future__ import annotations

import glob
import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard

import click
from click.shell_completion import CompletionItem

import graphstore as gs
from graphstore.cli.command import complete_files, looks_like_option
from graphstore.errors import GraphNotFoundError, InputError, NodeNotFoundError, StoreError
from graphstore.system.paths import refuse_url
from graphstore.system.reporting import holding_remarks, progress, quoted

if TYPE_CHECKING:
    from graphstore.kernels.arrays import Ids

# Bash inserts a completion unquoted, so only names that need no quotes are offered.
_NEEDS_NO_QUOTES = re.compile(r"(?!-)[\w@./:+-]+")
_FILTERS = ("only_edges", "only_nodes", "collapse", "reduce")


class StoreOption:
    """Which store a command works on."""

    def __init__(self, store: str | None = None) -> None:
        self.store = store

    @property
    def folder(self) -> Path:
        if self.store == "":
            raise InputError("--store is empty\nGive it a folder, or leave it out.")
        refuse_url(given := self.store or os.environ.get("GRAPHSTORE_PATH") or "graphs")
        return Path(given)

    def existing_folder(self) -> Path:
        if not self.folder.exists():
            raise StoreError(f"there is no store at {quoted(str(self.folder))}\n{self._start()}")
        return self.folder

    def open_store(self, *, to_change: bool = False) -> gs.Store:
        """The store, by default for reading. It is never created."""
        if not to_change:
            return gs.Store(self.existing_folder(), read_only=True)
        # What there is to say of the catalog, the change will say as an error.
        with holding_remarks():
            gs.Store(self.existing_folder(), read_only=True)  # Only this refuses an empty folder.
            return gs.Store(self.folder)

    def command_line(self, command: str, *arguments: str, flag: str | None = None) -> str:
        """A command on the same store, for a message, ready to paste into a shell."""
        flags = [flag, *self._flags()] if flag else self._flags()
        if any(map(looks_like_option, arguments)):
            return shlex.join(["graphstore", command, *flags, "--", *arguments])
        return shlex.join(["graphstore", command, *arguments, *flags])

    def _flags(self) -> list[str]:
        return ["--store", self.store] if self.store else []

    def _start(self) -> str:
        command = StoreOption(self.store).command_line("import", "FILE")
        return f"Name another with --store DIR, or start one with: {command}"


class Lookup(StoreOption):
    """How to get at a GRAPH: the store to look in, the options of `gs.read`, and the filters."""

    def __init__(self, store: str | None = None, **options: Any) -> None:
        super().__init__(store)
        self.filters = {
            name: joined_filter(name, options.pop(name)) for name in _FILTERS if name in options
        }
        self.read_options = options

    def open(self, ref: str) -> gs.Graph:
        """The graph that a GRAPH argument stands for."""
        return self.resolve(ref)[0]

    def resolve(self, ref: str) -> tuple[gs.Graph, gs.Version | None]:
        """The graph, with its version unless it came from a file."""
        return self.resolve_all(ref)[0]

    def _resolve(self, ref: str) -> tuple[gs.Graph, gs.Version | None]:
        if _is_file(ref):
            self._refuse_if_also_stored(ref)
            return self._read(ref), None
        if not self.folder.exists():
            refuse_url(ref)
            raise GraphNotFoundError(
                f"there is no file {quoted(ref)}, and no store at {quoted(str(self.folder))} "
                f"to hold such a graph\n{self._start()}"
            )
        with self.open_store() as store:
            version = self._version(store, ref)
            if flags := self._reading_flags():
                raise InputError(
                    f"{flags[0]} is for reading a file, and {quoted(ref)} is a stored graph\n"
                    "Leave it out."
                )
            return store.load(version.ref), version

    def resolve_all(
        self, *refs: str, last_must_have_all: bool = False
    ) -> list[tuple[gs.Graph, gs.Version | None]]:
        """As `resolve`, with the options for reading applied to those that are files."""
        if refs.count("-") > 1:
            raise InputError("stdin can be read only once\nName a file for one of the graphs.")
        for_stored = Lookup(self.store) if any(map(_is_file, refs)) else self
        found = [(self if _is_file(ref) else for_stored)._resolve(ref) for ref in refs]
        if not self.filters:
            return found
        from graphstore.query.filters import Filters

        graphs, versions = zip(*found, strict=True)
        with progress("Filtering"):
            views = Filters(**self.filters).apply_to_each(
                graphs, last_must_have_all=last_must_have_all
            )
        return list(zip(views, versions, strict=True))

    def _version(self, store: gs.Store, ref: str) -> gs.Version:
        try:
            return store.resolve(ref)
        except (GraphNotFoundError, InputError):
            # A graph may be named like a URL, and then it is the version that is missing.
            if not store.list(glob.escape(ref.rpartition("@")[0] or ref), deleted=True):
                refuse_url(ref)
            if not _looks_like_a_file(ref):
                raise
        raise GraphNotFoundError(
            f"there is no file {quoted(ref)}, and no such graph in the store\n"
            f"See what it holds with: {StoreOption(self.store).command_line('list')}"
        )

    def _flags(self) -> list[str]:
        return [*super()._flags(), *self._reading_flags(), *_flags_for(self.filters)]

    def _reading_flags(self) -> list[str]:
        return _flags_for(self.read_options)

    def _read(self, path: str) -> gs.Graph:
        try:
            return gs.read(path, **self.read_options)
        except InputError as error:
            if error._option not in ("format", "nodes"):
                raise
            command = self.command_line("import", path)
            raise InputError(f"{error}\nThat option belongs to: {command}") from error

    def _refuse_if_also_stored(self, ref: str) -> None:
        if ref == "-" or _is_written_as_path(ref) or not self.folder.is_dir():
            return
        try:
            store = self.open_store()
        except StoreError:
            return  # A folder called "graphs" need not be a store, and the file needs none.
        with store:
            if ref in store:
                raise InputError(
                    f"{quoted(ref)} is both a file and a stored graph\n"
                    f"Write {shlex.quote(f'./{ref}')} for the file, "
                    f"or {shlex.quote(store.resolve(ref).ref)} for the graph."
                )


def joined_filter(name: str, given: Any) -> Any:
    """Of a filter that is given twice, both hold."""
    if not isinstance(given, tuple):
        return given
    if len(given) > 1 and name == "collapse":
        raise InputError("--collapse is given twice\nChoose one column.")
    return given[0] if len(given) == 1 else " and ".join(f"({each})" for each in given)


def _flags_for(options: dict[str, Any]) -> list[str]:
    flags = []
    for name, value in options.items():
        if isinstance(value, bool):
            flags.append(flag_of(name if value else f"no_{name}"))
        else:
            flags += [flag_of(name), str(value)]
    return flags


def flag_of(keyword: str) -> str:
    return f"--{keyword.replace('_', '-')}"


def is_model(g: gs.Graph | None) -> TypeGuard[gs.Dataflow]:
    """Unlike `isinstance`, it does not import the modules of models for a plain graph."""
    return g is not None and g._KIND == "dataflow"


def _has_boundary(g: gs.Graph) -> bool:
    """Whether it is a model, or what a filter left of one."""
    return is_model(getattr(g, "whole", g))


def without_boundary(g: gs.Graph, nodes: Ids, keep: Sequence[str] = ()) -> Ids:
    if not _has_boundary(g):
        return nodes
    from graphstore.dataflow import order

    return order.without_boundary(g, nodes, keep)


def parts_without_boundary(g: gs.Graph, parts: gs.Partition) -> tuple[gs.Graph, gs.Partition]:
    if not _has_boundary(g):
        return g, parts
    from graphstore.dataflow import order

    return order.parts_without_boundary(g, parts)


def as_model(g: gs.Graph, ref: str, needed_by: str) -> gs.Dataflow:
    """`g`, which the GRAPH argument `ref` stood for, unless it is a plain graph."""
    if is_model(getattr(g, "whole", None)):
        raise InputError(
            f"{needed_by} needs a whole model, and a filtered one is a plain graph\n"
            "Leave out --only-nodes, --only-edges, --collapse and --reduce."
        )
    if not is_model(g):
        raise InputError(
            f"{quoted(ref)} is a plain graph, and {needed_by} is for models\n"
            "Give it an ONNX file, or a graph that was imported from one."
        )
    return g


def node_name(g: gs.Graph, text: str) -> str:
    """The name of the node that a NODE argument means. In a model, a value means its producer."""
    from graphstore.query.view import View

    if isinstance(g, View) and not g.is_collapsed:
        name = node_name(g.whole, text)
        if not g.has_nodes(name)[0] and g.whole.has_nodes(name)[0]:
            raise NodeNotFoundError(
                f"--only-nodes leaves out {quoted(name)}\nAdd it: {quoted(name)} or (...)."
            )
        return name
    if not is_model(g):
        return _without_version(g, text)
    from graphstore.dataflow.values import resolve_node_or_value

    return g.names_of([resolve_node_or_value(g, text)])[0]


def _without_version(g: gs.Graph, text: str) -> str:
    """A lockfile's only `ms` has the bare name, and `ms@2.1.3` means it if that is its version."""
    package, _, version = text.rpartition("@")
    if not package or g.has_nodes([text, package]).tolist() != [False, True]:
        return text
    attrs, (node,) = g.node_attrs, g.ids_of(package)
    is_it = "version" in attrs.column_names and attrs["version"][node].as_py() == version
    return package if is_it else text


def complete_names(ctx: click.Context, _param: object, start: str) -> list[CompletionItem]:
    """The names of the stored graphs."""
    return [] if "@" in start[1:] else complete_refs(ctx, _param, start)


def complete_refs(ctx: click.Context, _param: object, start: str) -> list[CompletionItem]:
    """The names of the stored graphs, and after `name@` its numbers and tags."""
    try:
        # The shell has not expanded the words yet.
        folder = ctx.params.get("store") and os.path.expanduser(ctx.params["store"])  # noqa: PTH111
        with StoreOption(folder).open_store() as store:
            refs = _refs_like(start, store, deleted=ctx.command.name == "undelete")
    except Exception:  # A message would land in the middle of the line that is being typed.
        return []
    return [
        CompletionItem(r) for r in refs if r.startswith(start) and _NEEDS_NO_QUOTES.fullmatch(r)
    ]


def complete_graphs(ctx: click.Context, param: object, start: str) -> list[CompletionItem]:
    """Files and stored graphs. Files come first, since Bash forgets what came before them."""
    stored = [] if _is_written_as_path(start) else complete_refs(ctx, param, start)
    return [*complete_files(ctx, param, start), *stored]


def _refs_like(start: str, store: gs.Store, deleted: bool) -> list[str]:
    if "@" not in start[1:]:
        return [version.name for version in store.list(f"{start}*", deleted=deleted)]
    versions = store.log(start.rpartition("@")[0], deleted=deleted)
    return [f"{v.name}@{selector}" for v in versions for selector in (v.number, *v.tags)]


def _is_written_as_path(ref: str) -> bool:
    return ref.startswith(("./", "../", "/")) or ref.endswith("/")


def _is_file(ref: str) -> bool:
    """True of stdin and pipes too, and of a folder of parts if it is written as a path."""
    if ref == "-":
        return True
    # `Path` would raise on a very long name.
    exists, is_folder = os.path.exists(ref), os.path.isdir(ref)  # noqa: PTH110, PTH112
    return exists and (not is_folder or _is_written_as_path(ref))


def _looks_like_a_file(ref: str) -> bool:
    return "@" not in ref and (_is_written_as_path(ref) or Path(ref).suffix[1:2].isalpha())
