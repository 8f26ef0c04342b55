"""npm's `package-lock.json` and `npm-shrinkwrap.json`, versions 1 to 3."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import compress, repeat
from typing import Any

import numpy as np

from graphstore.formats.base.document import DEEPEST_NESTING, too_deep
from graphstore.formats.base.source import Source
from graphstore.formats.dependencies.builder import (
    UNRESOLVED,
    Kind,
    Packages,
    Requirements,
    build,
    flatten,
    look_up,
    row_numbers,
)
from graphstore.formats.dependencies.file import File, Record
from graphstore.formats.options import ReadOptions
from graphstore.graph import Graph
from graphstore.system.memory import no_collections
from graphstore.system.reporting import counted, note

_REMEDY = "Have npm write it again: npm install --package-lock-only"
_MODULES = "node_modules/"
_NESTED = -2  # in place of a row: which copy it is depends on who asks
_FIELDS = {
    "name": str,
    "version": str,
    "license": object,
    "dependencies": dict,
    "optionalDependencies": dict,
    "devDependencies": dict,
    "peerDependencies": dict,
    "link": bool,
}
_BRACES = re.compile(r"\{([^{}]*)\}")


@no_collections()
def read(source: Source, options: ReadOptions) -> Graph:
    file = File(source, options, "an npm lockfile", _REMEDY)
    document = file.parse("JSON")
    if document.get("lockfileVersion") is None:
        raise file.invalid("it has no 'lockfileVersion', as npm has written since its release 5")
    version = file.get(document, "lockfileVersion", int)
    if version not in (1, 2, 3):
        raise file.unread_version(
            version, "It reads versions 1 to 3: see --lockfile-version in npm."
        )
    return _from_tree(file, document) if version == 1 else _from_folders(file, document)


def _project_name(file: File, document: Record) -> str:
    return file.get(document, "name", str) or "."


class _Folders:
    """Which row each `node_modules` holds under each name. Most are in the project's own."""

    def __init__(self, file: File, keys: list[str], links: dict[str, str | None]) -> None:
        self.file, self.keys = file, keys
        self.top: dict[str, int] = {}
        self.nested: dict[str, dict[str, int]] = defaultdict(dict)  # by name, then by folder
        self.names = list(map(self._install, keys, range(len(keys))))  # that each is installed as
        rows = row_numbers(keys) if links else {}
        self.linked: dict[str, int] = {}
        for key, folder in links.items():
            name = self._install(key, row := rows.get(folder, UNRESOLVED))
            if folder and row != UNRESOLVED:
                self.linked[folder] = row
                self.names[row] = self.names[row] or name
        # The project's own folder is the last resort for a name that is also nested.
        for name, copies in self.nested.items():
            copies[""], self.top[name] = self.top.get(name, UNRESOLVED), _NESTED
        self.is_outside = np.fromiter(map(str.startswith, keys, repeat("../")), bool, len(keys))

    def _install(self, key: str, row: int) -> str | None:
        folder, found, name = key.rpartition(_MODULES)
        if found and not folder:
            self.top[name] = row
        elif folder[-1:] == "/":
            self.nested[name][folder[:-1]] = row
        else:
            return None
        return name

    def resolve(self, lists: list[Record | None], kind: Kind) -> Requirements:
        """As Node does: from the folder of the package that needs it, upwards."""
        sources, wanted = flatten(lists)
        targets = look_up(self.top, wanted)
        places = np.flatnonzero(targets == _NESTED)
        targets[self.is_outside[sources]] = UNRESOLVED  # The project is not above `../lib`.
        targets[places] = [
            self._nearest(self.keys[source], self.nested[wanted[place]])
            for place, source in zip(places.tolist(), sources[places].tolist(), strict=True)
        ]
        return Requirements(sources, targets, wanted, kind)

    def _nearest(self, folder: str, copies: dict[str, int]) -> int:
        for _ in range(3 * DEEPEST_NESTING):  # A level is `node_modules/@scope/name`.
            if folder in copies:
                return copies[folder]
            if folder == "..":
                return UNRESOLVED
            folder = folder.rpartition("/")[0]
        raise too_deep(self.file.label)


def _from_folders(file: File, document: Record) -> Graph:
    """Versions 2 and 3 have an entry for each folder, under its path."""
    if document.get("packages") is None:
        raise file.invalid("it has no 'packages'")
    table = file.get(document, "packages", dict)
    entries = file.each(table.values(), dict, "an entry of 'packages'")
    *columns, is_link = list(table), *file.columns(entries, _FIELDS)
    resolved = file.column(compress(entries, is_link), "resolved", str)
    links = dict(zip(compress(table, is_link), resolved, strict=True))
    if links:
        is_package = [not each for each in is_link]
        columns = [list(compress(column, is_package)) for column in columns]
    keys, names, versions, licenses, normal, optional, dev, peer = columns
    folders = _Folders(file, keys, links)
    names = [
        name or installed or posixpath.basename(key) or _project_name(file, document)
        for name, installed, key in zip(names, folders.names, keys, strict=True)
    ]
    licenses = [each if each is None or type(each) is str else _license(each) for each in licenses]
    for row in compress(range(len(keys)), optional):
        normal[row] = [name for name in normal[row] or () if name not in optional[row]]
    members = list(_workspaces(file, table.get("", {}), folders.linked))
    return build(
        file,
        Packages(names, versions, licenses=licenses),
        folders.resolve(normal, Kind.NORMAL),
        folders.resolve(optional, Kind.OPTIONAL),
        folders.resolve(dev, Kind.DEV),
        folders.resolve(peer, Kind.PEER),
        Requirements.of([(keys.index(""), row, "", Kind.NORMAL) for row in members]),
    )


def _license(value: Any) -> str:
    """Old packages have `{"type": "MIT"}`, or a list of alternatives."""
    choices = value if isinstance(value, list) else [value]
    names = [each.get("type") if isinstance(each, dict) else each for each in choices]
    return " OR ".join(name for name in names if isinstance(name, str))


def _workspaces(file: File, project: Record, linked: dict[str, int]) -> Iterator[int]:
    """The rows of the folders that the project's patterns choose. The last that matches decides."""
    listed = project.get("workspaces") or []
    listed = file.get(listed, "packages", list) if isinstance(listed, dict) else listed
    listed = file.each(file.each([listed], list, "'workspaces'")[0], str, "a workspace")
    patterns = [
        (not pattern.startswith("!"), posixpath.normpath(plain).lstrip("/").split("/"))
        for pattern in reversed(listed)
        for plain in _without_braces(file, pattern.lstrip("!").replace("\\", "/"))
    ]
    for folder, row in linked.items():
        if next((is_in for is_in, parts in patterns if _matches(parts, folder.split("/"))), False):
            yield row


def _without_braces(file: File, pattern: str) -> Iterator[str]:
    """`{apps,libs}/*` is two patterns."""
    pending = [pattern]
    while pending:
        if found := _BRACES.search(pattern := pending.pop()):
            choices = found[1].split(",")
            size = len(choices) * (len(pattern) + 4096)
            file.allowance.spend(size, "patterns of workspaces", "Use fewer braces in them.")
            pending += [pattern[: found.start()] + c + pattern[found.end() :] for c in choices]
        else:
            yield pattern


def _matches(pattern: list[str], folder: list[str]) -> bool:
    """`*` stays within one part of the path, and `**` stands for any number of parts."""
    reached = {0}
    for part in pattern:
        if part == "**" and reached:
            reached = set(range(min(reached), len(folder) + 1))
        else:
            reached = {i + 1 for i in reached if i < len(folder) and fnmatchcase(folder[i], part)}
    return len(folder) in reached


def _from_tree(file: File, document: Record) -> Graph:
    """Version 1 nests each entry in that of the package whose `node_modules` holds it."""
    names, entries, parents = [_project_name(file, document)], [document], np.array([UNRESOLVED])
    level: list[Record] = entries
    for _ in range(DEEPEST_NESTING):
        tables = file.column(level, "dependencies", dict)
        holders, keys = flatten(tables)
        parents = np.concatenate([parents, holders + len(entries) - len(level)])
        level = [entry for table in tables if table for entry in table.values()]
        names += keys
        entries = entries + file.each(level, dict, "an entry of 'dependencies'")
        if not level:
            break
    else:
        raise too_deep(file.label)

    # A copy is known by its parent's row and the number of its name.
    numbers, count = row_numbers(names), len(names)
    copies = row_numbers((parents * count + look_up(numbers, names)).tolist())
    sources, wanted = flatten([None, *file.column(entries[1:], "requires", dict)])
    codes, targets = look_up(numbers, wanted), np.full(len(wanted), UNRESOLVED)
    pending = np.flatnonzero(codes != UNRESOLVED)
    scopes = sources[pending]
    while len(pending):
        targets[pending] = found = look_up(copies, (scopes * count + codes[pending]).tolist())
        goes_on = (found == UNRESOLVED) & (scopes != 0)
        pending, scopes = pending[goes_on], parents[scopes[goes_on]]

    is_direct = parents == 0
    is_direct[targets[targets != UNRESOLVED]] = False
    direct = [(0, row, "", _flagged(entries[row])) for row in np.flatnonzero(is_direct).tolist()]
    note(
        f"{file.label} is of version 1, which omits what the project itself needs: it was given "
        f"{counted(len(direct), 'edge')}, to what nothing else needs, and so may lack some"
    )
    versions = file.column(entries, "version", str)
    for row, version in enumerate(versions):
        if version and version.startswith("npm:"):
            names[row], versions[row] = split_version(version.removeprefix("npm:"))
    needs = Requirements(sources, targets, wanted, Kind.NORMAL)
    return build(file, Packages(names, versions), needs, Requirements.of(direct))


def _flagged(entry: Record) -> Kind:
    return Kind.DEV if entry.get("dev") else Kind.OPTIONAL if entry.get("optional") else Kind.NORMAL


def split_version(text: str) -> tuple[str, str]:
    """The package and its version. A scope's `@` comes first, and a version may have its own.

    >>> split_version("@types/node@git+ssh://git@example.org/a")
    ('@types/node', 'git+ssh://git@example.org/a')
    """
    name, _, version = text[1:].partition("@")
    return text[:1] + name, version
