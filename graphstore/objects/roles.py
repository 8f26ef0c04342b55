"""A graph's parts as a flat set of arrays, each known by its role, and back."""

import json
from collections.abc import Mapping

from graphstore.graph.column import Column
from graphstore.graph.names import Names
from graphstore.graph.parts import Parts
from graphstore.graph.topology import Layout, Topology
from graphstore.objects.manifest import IN_ROLES, OUT_ROLES, Key, Manifest


def columns_of(parts: Parts) -> dict[Key, Column]:
    """Every array that a version holds. This builds the layouts and the index if need be."""
    topology = parts.topology
    single = {"src": topology.src, "dst": topology.dst}
    single.update(zip(OUT_ROLES, topology.outgoing.columns, strict=True))
    single.update(zip(IN_ROLES, topology.incoming.columns, strict=True))
    if parts.names is not None:
        single.update(names=parts.names.labels, name_index=parts.names.index)
    columns = {(role, ""): column for role, column in single.items()}
    several = {
        "node_attr": parts.node_attrs,
        "edge_attr": parts.edge_attrs,
        "structure": parts.structure,
        "blob": parts.blobs,
    }
    for role, named in several.items():
        columns.update({(role, name): column for name, column in named.items()})
    return columns


def with_role(columns: Mapping[Key, Column], wanted: str) -> dict[str, Column]:
    return {name: column for (role, name), column in columns.items() if role == wanted}


def parts_from(manifest: Manifest, columns: Mapping[Key, Column]) -> Parts:
    src, dst, n = columns["src", ""], columns["dst", ""], manifest.num_nodes
    topology = Topology(
        Layout(n, src, dst, tuple(columns[role, ""] for role in OUT_ROLES)),
        Layout(n, dst, src, tuple(columns[role, ""] for role in IN_ROLES)),
    )
    names = None
    if ("names", "") in columns:
        labels, index = columns["names", ""], columns["name_index", ""]
        names = Names(labels, index, manifest.labels_differ_from_ids)
    metadata = json.dumps(manifest.metadata)
    return Parts(
        topology,
        names,
        with_role(columns, "node_attr"),
        with_role(columns, "edge_attr"),
        metadata,
        with_role(columns, "blob"),
        with_role(columns, "structure"),
    )


def misfit(manifest: Manifest) -> str | None:
    """What is wrong with the arrays' types and lengths, on which every kernel relies."""
    entries, n, m = manifest.entries, manifest.num_nodes, manifest.num_edges
    required = ["src", "dst", *OUT_ROLES, *IN_ROLES] + ["name_index"] * (("names", "") in entries)
    for role in required:
        if (role, "") not in entries:
            return f"it lists no {role}"
    width = {entries["src", ""].type} & ({"int32", "int64"} if max(n, m) < 2**31 else {"int64"})
    rules: dict[str, tuple[set[str] | None, int | None]] = {
        "out_indptr": (width, n + 1),
        "in_indptr": (width, n + 1),
        "names": ({"string", "large_string", "int64"}, n),
        "name_index": ({"uint64"}, None),
        "node_attr": (None, n),
        "edge_attr": (None, m),
        "structure": (None, None),
        "blob": ({"uint8"}, None),
    }
    for entry in entries.values():
        types, length = rules.get(entry.role, (width, m))
        if (types is not None and entry.type not in types) or length not in (None, entry.length):
            return f"its {entry.role} does not fit a graph of {n} nodes and {m} edges"
    return "it has a negative number of nodes" if n < 0 else None
