"""Writing the graphs of one save: tiny ones that are alike to stacks, and the rest one by one."""

import json
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from graphstore.graph import Graph
from graphstore.graph.buffers import text_array, to_arrow, to_numpy
from graphstore.graph.internals import parts_of
from graphstore.objects.bundle import OFFSET_BYTES
from graphstore.objects.folder import Stage
from graphstore.objects.hash import hash_slices
from graphstore.objects.manifest import Files, Location, identity_hash
from graphstore.objects.roles import columns_of
from graphstore.objects.stack import ENDS, HEADER, MOST_NODES, Member, header_json
from graphstore.objects.writer import FieldColumn, GraphWriter, WrittenGraph

# Fewer graphs are not worth a file of their own, and share a bundle with the others.
FEWEST_STACKED = 8
# Below the size from which an array has a file of its own.
_LARGEST_GRAPH = 16 << 10
# Loading one graph reads its whole stack.
_STACK_BYTES = 64 << 10
# The stacks that a save fills at once, each for graphs with other arrays.
_MOST_PILES = 256

# Arrow joins arrays of these types, and of lists of them, and cuts them apart as they were.
_LEAVES = frozenset(
    kind.id
    for kind in (
        *(pa.type_for_alias(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)),
        *(pa.bool_(), pa.float16(), pa.float32(), pa.float64(), pa.binary(1)),
        *(pa.string(), pa.large_string(), pa.binary(), pa.large_binary()),
        *(pa.date32(), pa.timestamp("s"), pa.duration("s")),
    )
)
_LISTS = frozenset(
    kind.id for kind in (pa.list_(pa.int8()), pa.list_(pa.int8(), 1), pa.large_list(pa.int8()))
)

# The role, name and type of each array.
_Shape = tuple[tuple[str, str, str], ...]


class _Tiny(NamedTuple):
    """A graph that waits for its stack, and its place among those that were added."""

    place: int
    graph: Graph
    arrays: list[pa.Array]


@dataclass
class _Pile:
    graphs: list[_Tiny] = field(default_factory=list)
    size: int = 0


class Stacker:
    """Writes graphs to a stage. With `reuse`, files that the store already has are only named."""

    def __init__(self, stage: Stage, count: int, *, reuse: bool = True) -> None:
        """`count` is the number of graphs to come."""
        self._stage = stage
        self._may_stack = count >= FEWEST_STACKED
        self._writer = GraphWriter(stage, reuse=reuse)
        self._piles: dict[_Shape, _Pile] = {}
        self._files: dict[int, Files | WrittenGraph] = {}
        self._count = 0
        self.reused = self._writer.reused

    def add(self, graph: Graph) -> None:
        place, self._count = self._count, self._count + 1
        if not self._may_stack or (found := _tiny_arrays(graph)) is None:
            self._files[place] = self._writer.add(graph)
            return
        shape, arrays, size = found
        if (pile := self._piles.get(shape)) is None:
            if len(self._piles) == _MOST_PILES:
                self._close(next(iter(self._piles)))
            pile = self._piles[shape] = _Pile()
        pile.graphs.append(_Tiny(place, graph, arrays))
        pile.size += size
        if pile.size >= _STACK_BYTES and len(pile.graphs) >= FEWEST_STACKED:
            self._close(shape)

    def finish(self) -> list[Files]:
        """Write what is left, and return the files of each graph in turn."""
        for shape in list(self._piles):
            self._close(shape)
        self._writer.finish()
        written = (self._files[place] for place in range(self._count))
        return [each if isinstance(each, Files) else each.files for each in written]

    def _close(self, shape: _Shape) -> None:
        graphs = self._piles.pop(shape).graphs
        if len(graphs) < FEWEST_STACKED:
            self._files.update((each.place, self._writer.add(each.graph)) for each in graphs)
            return
        batch, identities = _stacked(tuple(map(Member._make, shape)), graphs)
        digest, size = self._stage.write(batch)
        objects = {digest: size}
        for row, (each, identity) in enumerate(zip(graphs, identities, strict=True)):
            self._files[each.place] = Files(Location(digest, row), identity, objects)


def _tiny_arrays(graph: Graph) -> tuple[_Shape, list[pa.Array], int] | None:
    """A graph's primary arrays and their size, if it can go in a stack."""
    parts = parts_of(graph)
    is_plain = graph._KIND == Graph._KIND and not parts.blobs and not parts.structure
    if not is_plain or parts.num_nodes > MOST_NODES:
        return None
    shape, arrays, size = [], [], len(parts.metadata) + OFFSET_BYTES + parts.num_nodes
    for (role, name), column in columns_of(parts, derived=False).items():
        array = column.unchecked()
        kind = array.type
        size += array.get_total_buffer_size() + OFFSET_BYTES
        if size >= _LARGEST_GRAPH or not _is_stackable(kind):
            return None
        type_name = str(kind)
        if isinstance(column, FieldColumn) and (column.field or column.type_name != type_name):
            return None
        shape.append((role, name, type_name))
        arrays.append(column.verified())
    return tuple(shape), arrays, size


def _is_stackable(kind: pa.DataType) -> bool:
    while kind.id in _LISTS:
        # A type's name does not show this, so graphs that differ in it would pass for alike.
        if kind.value_field.metadata:
            return False
        kind = kind.value_type
    return kind.id in _LEAVES


def _narrowed(ends: pa.Array) -> pa.Array:
    """It goes by the ids themselves, so that a damaged one does not turn into a node's."""
    ids = to_numpy(ends)
    return (
        to_arrow(ids.astype(np.min_scalar_type(ids.max(initial=0))))
        if ids.min(initial=0) >= 0
        else ends
    )


def _stacked(members: tuple[Member, ...], graphs: list[_Tiny]) -> tuple[pa.RecordBatch, list[str]]:
    """A stack, and the identity of each graph in it."""
    parts = [parts_of(each.graph) for each in graphs]
    num_nodes, texts = [each.num_nodes for each in parts], [each.metadata for each in parts]
    columns, hashes = [to_arrow(np.array(num_nodes, np.int32)), text_array(texts)], []
    for member, arrays in zip(members, zip(*(g.arrays for g in graphs), strict=True), strict=True):
        values, offsets = pa.concat_arrays(arrays), np.cumsum([0, *map(len, arrays)])
        kept = _narrowed(values) if member.role in ENDS else values
        columns.append(pa.LargeListArray.from_arrays(to_arrow(offsets), kept))
        hashes.append([(*member, digest) for digest in hash_slices(values, offsets)])
    identities = [
        identity_hash(Graph._KIND, n, len(each.arrays[0]), {} if t == "{}" else json.loads(t), own)
        for each, n, t, own in zip(graphs, num_nodes, texts, zip(*hashes, strict=True), strict=True)
    ]
    names = ["num_nodes", "metadata", *(member.role for member in members)]
    header = {HEADER: header_json(members)}
    return pa.RecordBatch.from_arrays(columns, names=names, metadata=header), identities
