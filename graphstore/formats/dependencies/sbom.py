"""Bills of materials in JSON: CycloneDX, and SPDX 2."""

from collections import Counter
from itertools import compress
from typing import Any

import numpy as np

from graphstore.formats.base.source import Source
from graphstore.formats.dependencies.builder import (
    Kind,
    Packages,
    Requirements,
    Texts,
    build,
    flatten,
    look_up,
    row_numbers,
)
from graphstore.formats.dependencies.file import File, Record
from graphstore.formats.dependencies.signs import unwrapped
from graphstore.formats.options import ReadOptions
from graphstore.graph import Graph
from graphstore.system.memory import no_collections
from graphstore.system.reporting import counted, note, quoted, warn

_REMEDY = "Export it again from the tool that made it."

# SPDX's relationships in which the element needs the related one, and those the other way round.
_NEEDS = dict.fromkeys(
    ["DEPENDS_ON", "HAS_PREREQUISITE", "STATIC_LINK", "DYNAMIC_LINK"], Kind.NORMAL
)
_PURPOSES = {
    "RUNTIME": Kind.NORMAL,
    "DEV": Kind.DEV,
    "TEST": Kind.DEV,
    "BUILD": Kind.BUILD,
    "OPTIONAL": Kind.OPTIONAL,
    "PROVIDED": Kind.PEER,
}
_IS_NEEDED = {"DEPENDENCY_OF": Kind.NORMAL, "PREREQUISITE_FOR": Kind.NORMAL} | {
    f"{purpose}_{role}_OF": kind
    for purpose, kind in _PURPOSES.items()
    for role in ("DEPENDENCY", "TOOL")
}
_NO_LICENSE = frozenset([None, "", "NOASSERTION", "NONE"])


@no_collections()
def read_cyclonedx(source: Source, options: ReadOptions) -> Graph:
    file = File(source, options, "a CycloneDX SBOM", _REMEDY)
    document = unwrapped(file.parse("JSON"))
    if document.get("bomFormat") != "CycloneDX" and "components" not in document:
        raise file.invalid("it has neither 'bomFormat' nor 'components'")
    if (version := str(document.get("specVersion") or 1)).partition(".")[0] != "1":
        raise file.unread_version(version, "It reads every version that begins with 1.")
    components = _components(file, document)
    purls = file.column(components, "purl", str)
    origins = _purl_types(purls)
    names = [
        f"{group}{':' if origin == 'maven' else '/'}{name}" if group else name
        for name, group, origin in zip(
            _names(file, components, "bom-ref"),
            file.column(components, "group", str),
            origins,
            strict=True,
        )
    ]
    versions = file.column(components, "version", str)
    licenses = [each and _license(each) for each in (c.get("licenses") for c in components)]
    packages = Packages(names, versions, origins, [each or None for each in licenses], purls)

    rows = _by_id(file, file.column(components, "bom-ref", str), packages)
    entries = file.records(document, "dependencies")
    holders, wanted = flatten(file.column(entries, "dependsOn", list))
    sources = look_up(rows, file.column(entries, "ref", str))[holders]
    targets = look_up(rows, file.each(wanted, str, "an item of 'dependsOn'"))
    return _build(file, packages, Requirements(sources, targets, wanted))


def _components(file: File, document: Record) -> list[Record]:
    """The project and the listed components, then those inside them, level by level."""
    project = file.get(file.get(document, "metadata", dict), "component", dict)
    level = ([project] if project else []) + file.records(document, "components")
    found = []
    while level:
        found += level
        inner = filter(None, file.column(level, "components", list))
        level = file.each((c for each in inner for c in each), dict, "an item of 'components'")
    return found


def _license(choices: Any) -> str:
    """Tools stray from the schema here, and a licence is no reason to refuse the graph."""
    names = []
    for choice in choices if type(choices) is list else [choices]:
        if type(choice) is dict:
            choice = choice.get("expression") or choice.get("license")
        if type(choice) is dict:
            choice = choice.get("id") or choice.get("name")
        if type(choice) is str and choice:
            names.append(choice)
    if len(names) == 1:
        return names[0]
    return " AND ".join(f"({name})" if " OR " in name else name for name in dict.fromkeys(names))


@no_collections()
def read_spdx(source: Source, options: ReadOptions) -> Graph:
    file = File(source, options, "an SPDX SBOM", _REMEDY)
    document = unwrapped(file.parse("JSON"))
    version = file.get(document, "spdxVersion", str)
    if not version and "packages" not in document:
        raise file.invalid("it has neither 'spdxVersion' nor 'packages'")
    if version and not version.startswith("SPDX-2"):
        raise file.unread_version(version, "It reads SPDX 2.")
    entries = file.records(document, "packages")
    licenses = [
        concluded if concluded not in _NO_LICENSE else None if declared in _NO_LICENSE else declared
        for concluded, declared in zip(
            file.column(entries, "licenseConcluded", str),
            file.column(entries, "licenseDeclared", str),
            strict=True,
        )
    ]
    names, versions = _names(file, entries, "SPDXID"), file.column(entries, "versionInfo", str)
    purls = _purls(file, entries)
    packages = Packages(names, versions, _purl_types(purls), licenses, purls)
    rows = _by_id(file, file.column(entries, "SPDXID", str), packages)
    return _build(file, packages, *_relationships(file, document, rows))


def _purls(file: File, entries: list[Record]) -> Texts:
    holders, references = flatten(file.column(entries, "externalRefs", list))
    references = file.each(references, dict, "an item of 'externalRefs'")
    is_purl = [reference.get("referenceType") == "purl" for reference in references]
    purls = file.column(compress(references, is_purl), "referenceLocator", str)
    # Backwards, so that a package's first one stays.
    by_row = dict(zip(holders[np.array(is_purl, bool)].tolist()[::-1], purls[::-1], strict=True))
    return list(map(by_row.get, range(len(entries))))


def _relationships(file: File, document: Record, rows: dict[str, int]) -> list[Requirements]:
    relationships = file.records(document, "relationships")
    types = file.required(relationships, "relationshipType")
    usual = {written: written.upper().replace("-", "_") for written in set(types)}
    found, is_edge = [], np.zeros(len(types), bool)
    ends = "spdxElementId", "relatedSpdxElement"
    for table, (needer, needed) in (_NEEDS, ends), (_IS_NEEDED, ends[::-1]):
        known = {written: int(table[name]) for written, name in usual.items() if name in table}
        kinds = look_up(known, types) if known else np.full(len(types), -1)
        is_edge |= (is_chosen := kinds >= 0)
        chosen = list(compress(relationships, is_chosen.tolist()))
        sources, wanted = file.required(chosen, needer), file.required(chosen, needed)
        found.append(
            Requirements(look_up(rows, sources), look_up(rows, wanted), wanted, kinds[is_chosen])
        )
    if others := Counter(compress(types, (~is_edge).tolist())):
        counts = ", ".join(f"{count:,} {quoted(name)}" for name, count in others.most_common(10))
        total = counted(others.total(), "relationship")
        note(f"{file.label}: left out {total} of other types than dependency: {counts}")
    return found


def _names(file: File, entries: list[Record], id_key: str) -> list[str]:
    """Scanners leave a name empty now and then, although both standards require one."""
    names: list[Any] = file.column(entries, "name", str)
    if not all(names):
        rows = [row for row, name in enumerate(names) if not name]
        for row, id in zip(rows, file.required([entries[r] for r in rows], id_key), strict=True):
            names[row] = id
        note(f"{file.label}: ids name the {counted(len(rows), 'package')} with no name")
    return names


def _purl_types(purls: Texts) -> Texts:
    """Of `pkg:npm/ms@2.1.3`, `npm`."""
    starts = [purl and purl.partition("/")[0] for purl in purls]
    types = {start: start and start.removeprefix("pkg:").lower() for start in set(starts)}
    return list(map(types.get, starts))


def _by_id(file: File, ids: Texts, packages: Packages) -> dict[str, int]:
    """Tools repeat a package under its id, which is harmless, unlike one id for two packages."""
    rows = row_numbers(ids)
    if len(rows) < len(ids):
        identities = list(zip(packages.names, packages.versions, strict=True))
        shared = [
            id for row, id in enumerate(ids) if id and identities[row] != identities[rows[id]]
        ]
        if shared:
            warn(
                f"{file.label} gives one id to different packages, first {quoted(shared[0])}, and "
                f"the last of them got the edges\n{_REMEDY}"
            )
    return rows


def _build(file: File, packages: Packages, *requirements: Requirements) -> Graph:
    graph = build(file, packages, *requirements)
    if graph.num_nodes > 1 and not graph.num_edges:
        note(f"{file.label} lists packages, but does not say which needs which")
    return graph
