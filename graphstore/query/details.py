"""Which attributes of a changed node or edge differ, with their values before and after."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from graphstore.graph import Edges, Graph
from graphstore.graph.attributes import Columns
from graphstore.graph.column import Column
from graphstore.graph.graph import Changes
from graphstore.graph.internals import parts_of
from graphstore.kernels.arrays import Ids
from graphstore.query.fingerprints import fingerprints

# For one node or edge: the `attribute`, `old` and `new` of each difference, ready for JSON.
Details = list[dict[str, Any]]
# What the old graph calls some nodes of the new one.
OldNames = Callable[[Ids], list[str]]

_LONGEST_VALUE = 60
_as_json = json.JSONEncoder(ensure_ascii=False).encode


def node_details(
    old: Graph, new: Graph, old_nodes: Ids, nodes: Ids, behind_digests: dict[str, Changes]
) -> list[Details]:
    """For each changed pair. A digest says only that something changed, and its graph what."""
    before = _rows(parts_of(old).node_attrs, old_nodes)
    after = _rows(parts_of(new).node_attrs, nodes)
    for digest in behind_digests:
        del before[digest], after[digest]
    details = _differences(before, after, len(nodes))
    for changes in behind_digests.values():
        for row, found in zip(details, changes, strict=True):
            row += [{"attribute": name, "old": _plain(a), "new": _plain(b)} for name, a, b in found]
    return details


def edge_details(
    old: Graph, new: Graph, old_names: OldNames, edges: Ids, removed: Ids, added: Ids, changed: Ids
) -> list[Details]:
    """For each of the new graph's `edges`, which are some of all those `changed`."""
    src, dst, _ = new.find_edges(edges)
    # Each pair is looked up once, or k parallel edges would give k * k answers.
    pairs, pair_of_edge = np.unique([src, dst], axis=1, return_inverse=True)
    found = old.edge_ids(old_names(pairs[0]), old_names(pairs[1]))
    starts = np.flatnonzero(np.diff([found.src, found.dst], prepend=-1).any(axis=0))
    old_edges = found.ids[starts][pair_of_edge.ravel()]
    is_parallel = np.diff(starts, append=len(found.ids)) > 1
    if is_parallel.any():
        former = _former_edges(old, new, old_names, pairs[:, is_parallel], removed, added, changed)
        unsure = is_parallel[pair_of_edge.ravel()]
        old_edges[unsure] = [former[edge] for edge in edges[unsure].tolist()]
    before = _rows(parts_of(old).edge_attrs, old_edges)
    return _differences(before, _rows(parts_of(new).edge_attrs, edges), len(edges))


def _former_edges(
    old: Graph, new: Graph, old_names: OldNames, ends: Ids, removed: Ids, added: Ids, changed: Ids
) -> dict[int, int]:
    """The old id of each changed edge between `ends`: a parallel one that has lost its equal."""
    names = new.names_of(ends[0]), new.names_of(ends[1])
    kept = Counter(key for _, key in _keyed_edges(new, names, old_names, added, changed))
    spare = defaultdict(list)
    former_names = old_names(ends[0]), old_names(ends[1])
    for edge, key in _keyed_edges(old, former_names, old.names_of, removed):
        kept[key] -= 1
        if kept[key] < 0:
            spare[key[:2]].append(edge)
    queues = {pair: iter(edges) for pair, edges in spare.items()}
    src, dst, ids = _only(new.edge_ids(*names), changed, True)
    pairs = zip(old_names(src), old_names(dst), strict=True)
    return {edge: next(queues[pair]) for edge, pair in zip(ids.tolist(), pairs, strict=True)}


def _keyed_edges(
    g: Graph, names: tuple[list[str], list[str]], old_names: OldNames, *left_out: Ids
) -> Iterator[tuple[int, tuple[str, str, int]]]:
    """Each edge between the names, with a key that is equal for equal edges."""
    src, dst, ids = _only(g.edge_ids(*names), np.concatenate(left_out), False)
    hashes = fingerprints(_rows(parts_of(g).edge_attrs, ids), len(ids)).tolist()
    keys = zip(old_names(src), old_names(dst), hashes, strict=True)
    return zip(ids.tolist(), keys, strict=True)


def _only(edges: Edges, ids: Ids, among: bool) -> Edges:
    chosen = np.isin(edges.ids, ids) == among
    return Edges(*(column[chosen] for column in edges))


def _rows(columns: Columns, ids: Ids) -> dict[str, Column]:
    return {name: Column(column.take(ids)) for name, column in columns.items()}


def _differences(before: Columns, after: Columns, rows: int) -> list[Details]:
    details: list[Details] = [[] for _ in range(rows)]
    for name in {**before, **after}:
        sides = [{name: side[name]} if name in side else {} for side in (before, after)]
        differing = np.flatnonzero(np.not_equal(*(fingerprints(side, rows) for side in sides)))
        olds, news = (
            json_values(side[name].take(differing)) if side else [None] * len(differing)
            for side in sides
        )
        for row, old, new in zip(differing.tolist(), olds, news, strict=True):
            details[row].append({"attribute": name, "old": old, "new": new})
    return details


def json_values(array: pa.Array) -> list[Any]:
    try:
        return list(map(_plain, array.to_pylist()))
    except (ValueError, OverflowError, pa.ArrowException):
        # Arrow has times that Python has not.
        return [array[row : row + 1].to_string(skip_new_lines=True) for row in range(len(array))]


def _plain(value: Any) -> Any:
    """The value itself if JSON has such values, else its text."""
    match value:
        case None | int() | str():
            return value
        case float() if math.isfinite(value):
            return value
        case list() | tuple():
            return list(map(_plain, value))
        case dict():
            return {key: _plain(item) for key, item in value.items()}
        case np.ndarray():
            return _plain(value.tolist())
    return str(value)


def with_details(title: str, details: Details) -> str:
    """`node curl: version "8.4" => "8.5"`."""
    parts = []
    for detail in details:
        old, new = _value_text(detail["old"]), _value_text(detail["new"])
        # Long values may differ only in the part that is cut off.
        parts.append(f"{detail['attribute']} {'differs' if old == new else f'{old} => {new}'}")
    return f"{title}: {'; '.join(parts)}" if parts else title


def _value_text(value: Any) -> str:
    text = repr(value) if type(value) in (int, float) else _as_json(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."
