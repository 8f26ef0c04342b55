"""What a dataflow keeps beside its nodes and edges, as Arrow arrays, and the way back to `Op`s."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphstore.dataflow import attrs
from graphstore.dataflow.ops import Body, Op, Source
from graphstore.errors import CorruptError, GraphStoreError
from graphstore.graph.buffers import text_array, to_arrow, to_numpy
from graphstore.graph.column import Column
from graphstore.graph.nested import take_rows
from graphstore.graph.once import once
from graphstore.graph.parts import SCOPE_LABELS, Parts
from graphstore.kernels.arrays import Ids
from graphstore.kernels.label_index import hash_labels
from graphstore.pickles import stable
from graphstore.query.results import Partition


class Kind(IntEnum):
    OP = 0
    INPUT = 1
    CONSTANT = 2
    OUTPUT = 3
    # A constant that is listed among the inputs too.
    DEFAULT = 4


class EdgeKind(IntEnum):
    DATA = 0
    CONTROL = 1
    CAPTURE = 2
    ARGUMENT = 3
    RESULT = 4


KIND_NAMES = ("op", "input", "constant", "output", "constant")
EDGE_KIND_NAMES = tuple(kind.name.lower() for kind in EdgeKind)
# For each scope, as JSON, the types of values that no boundary node has. Most models have none.
INNER_TYPES = "inner_types"
# For some operators, new names for some of their control inputs. An empty name drops one.
Controls = dict[int, dict[str, str]]


class Node(NamedTuple):
    """A boundary node has its value as its one input or output, and that value's type."""

    kind: int
    label: str
    type: str
    inputs: Sequence[str]
    outputs: Sequence[str]
    control_inputs: Sequence[str]
    attrs: str
    rule: str
    source: int
    blobs: Sequence[str]


@stable
class Scope(NamedTuple):
    """A scope comes after the one that encloses it. The top has -1 for `parent` and `owner`."""

    path: str
    name: str
    parent: int
    owner: int
    source: int


def records(kind: type[Node] | type[Scope], rows: Sequence[Any]) -> Column:
    """Named tuples as a struct array. `pa.array` would import pandas."""
    arrays = []
    for position, field_type in enumerate(kind.__annotations__.values()):
        values = [row[position] for row in rows]
        if field_type is int:
            arrays.append(to_arrow(np.array(values, np.int32)))
        elif field_type is str:
            arrays.append(text_array(values))
        else:
            offsets = np.cumsum([0, *map(len, values)], dtype=np.int32)
            items = text_array(list(chain.from_iterable(values)))
            arrays.append(pa.ListArray.from_arrays(to_arrow(offsets), items))
    return Column(pa.StructArray.from_arrays(arrays, names=list(kind._fields)))


@contextmanager
def stored_data(*also: type[Exception]) -> Iterator[None]:
    """Records were checked when they were made, so one that makes no sense now is damaged."""
    try:
        yield
    except GraphStoreError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, pa.ArrowException, *also) as error:
        raise CorruptError(
            f"the graph's stored data is damaged: its operators cannot be read ({error!r})\n"
            "Import or save the graph again, or restore the store from a backup."
        ) from None


@stable
class Structure:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts

    @once
    def _records(self) -> pa.StructArray:
        with stored_data():
            array = self._parts.structure["nodes"].arrow()
            if len(array) != self._parts.num_nodes or array.type.names != list(Node._fields):
                raise ValueError("the records do not fit the nodes")
            return array

    def field(self, name: str) -> pa.Array:
        """One field of `Node`, for every node."""
        return self._records.field(name)

    def _codes(self, name: str, length: int, limit: int) -> NDArray[Any]:
        with stored_data():
            codes = to_numpy(self._parts.structure[name].arrow())
            if len(codes) != length or (length and not 0 <= codes.min() <= codes.max() < limit):
                raise ValueError(f"{name} is out of range")
            return codes

    @once
    def kinds(self) -> NDArray[np.int8]:
        return self._codes("kinds", self._parts.num_nodes, len(Kind))

    @once
    def edge_kinds(self) -> NDArray[np.int8]:
        return self._codes("edge_kinds", self._parts.num_edges, len(EdgeKind))

    @once
    def scope_labels(self) -> Ids:
        return self._codes(SCOPE_LABELS, self._parts.num_nodes, len(self.scopes))

    def edge_ports(self, end: str) -> Ids:
        """Each edge's port at its end "src" or "dst"."""
        with stored_data():
            return self._parts.edge_attrs[f"{end}_port"].numpy()

    @once
    def scopes(self) -> list[Scope]:
        with stored_data():
            scopes = [Scope(**row) for row in self._parts.structure["scopes"].arrow().to_pylist()]
            for number, scope in enumerate(scopes[1:], 1):
                if not (0 <= scope.parent < number and 0 <= scope.owner < self._parts.num_nodes):
                    raise ValueError("a scope has no place")
            if scopes[0].parent != -1:
                raise ValueError("the top scope has a parent")
            return scopes

    @once
    def scope_numbers(self) -> dict[str, int]:
        return {scope.path: number for number, scope in enumerate(self.scopes)}

    @once
    def owned_scopes(self) -> dict[int, list[int]]:
        """The numbers of each operator's scopes, for those that have any."""
        owned: dict[int, list[int]] = {}
        for number, scope in enumerate(self.scopes[1:], 1):
            owned.setdefault(scope.owner, []).append(number)
        return owned

    @once
    def members(self) -> Partition:
        """Each scope's nodes, ascending."""
        return Partition(self.scope_labels.astype(self._parts.index_dtype), len(self.scopes))

    def enclosing(self, scope: int) -> list[int]:
        """A scope and those round it, innermost first."""
        line = [scope]
        while line[-1] > 0:
            line.append(self.scopes[line[-1]].parent)
        return line

    def of_kind(self, scope: int, *kinds: Kind) -> Ids:
        members = self.members[scope]
        return members[np.isin(self.kinds[members], kinds)]

    def values_at(self, kind: Kind) -> list[str]:
        """The values at the top scope's boundary nodes of one kind."""
        nodes = self.nodes(self.of_kind(0, kind))
        return [value for node in nodes for value in (*node.inputs, *node.outputs)]

    def types(self, scope: int) -> dict[str, str]:
        """What a scope declares of its values."""
        if scope not in self._types:
            self._types[scope] = self.body(scope, []).types
        return self._types[scope]

    @once
    def _types(self) -> dict[int, dict[str, str]]:
        return {}

    def _inner_types(self, scope: int) -> dict[str, str]:
        column = self._parts.structure.get(INNER_TYPES)
        return {} if column is None else dict(json.loads(column.arrow()[scope].as_py()))

    def producers(self, value: str) -> Iterator[tuple[int, int]]:
        """The node and the output that define `value`, in each scope that has one."""
        values, offsets, hashes, places = self._value_index
        wanted = text_array([value], "surrogatepass")
        key = hash_labels(wanted)[0]
        for place in places[hashes.searchsorted(key) : hashes.searchsorted(key, "right")]:
            if offsets[0] <= place < offsets[-1] and values[place] == wanted[0]:
                node = offsets.searchsorted(place, "right") - 1
                yield int(node), int(place - offsets[node])

    @once
    def _value_index(self) -> tuple[pa.Array, Ids, NDArray[np.uint64], Ids]:
        """All outputs, where each node's begin, their hashes in order, and the places of those."""
        outputs = self.field("outputs")
        hashes = hash_labels(outputs.values)
        places = np.argsort(hashes, kind="stable")
        return outputs.values, to_numpy(outputs.offsets).astype(np.int64), hashes[places], places

    def nodes(self, ids: Sequence[int] | Ids) -> list[Node]:
        with stored_data():
            chosen = take_rows(self._records, np.asarray(ids, np.int64))
            columns = [column.to_pylist() for column in chosen.flatten()]
            return list(map(Node._make, zip(*columns, strict=True)))

    def ops(
        self,
        ids: Sequence[int] | Ids,
        bodies: dict[int, Body] | None = None,
        controls: Controls | None = None,
    ) -> list[Op]:
        """Operators with their bodies, which are built unless `bodies` has them by scope."""
        owned = self.owned_scopes
        ids = np.asarray(ids).tolist()
        if bodies is None:
            bodies = self.bodies([scope for node in ids for scope in owned.get(node, ())], controls)
        with stored_data():
            return [
                Op(
                    node.label,
                    node.type,
                    node.inputs,
                    node.outputs,
                    control_inputs=_renamed(node.control_inputs, (controls or {}).get(i)),
                    attrs=attrs.decode(node.attrs),
                    bodies={self.scopes[scope].name: bodies[scope] for scope in owned.get(i, ())},
                    rule=node.rule or None,
                    _source=Source(node.source, tuple(node.blobs)),
                )
                for i, node in zip(ids, self.nodes(ids), strict=True)
            ]

    def bodies(self, scopes: Sequence[int], controls: Controls | None = None) -> dict[int, Body]:
        """The bodies of these scopes and all within them."""
        wanted, operators = list(scopes), {}
        for scope in wanted:  # It grows as inner scopes are found.
            ids = operators[scope] = self.of_kind(scope, Kind.OP)
            inner = [s for node in ids.tolist() for s in self.owned_scopes.get(node, ())]
            wanted += [other for other in inner if other > scope]
        bodies: dict[int, Body] = {}
        for scope in reversed(wanted):
            bodies[scope] = self.body(scope, self.ops(operators[scope], bodies, controls))
        return bodies

    def body(self, scope: int, ops: Sequence[Op]) -> Body:
        """A scope's boundary round these operators."""
        members = self.members[scope]
        nodes = self.nodes(members[self.kinds[members] != Kind.OP])
        with stored_data():
            fixed = [node for node in nodes if node.kind in (Kind.CONSTANT, Kind.DEFAULT)]
            types = {(node.outputs or node.inputs)[0]: node.type for node in nodes if node.type}
            return Body(
                ops,
                [node.outputs[0] for node in nodes if node.kind in (Kind.INPUT, Kind.DEFAULT)],
                [node.inputs[0] for node in nodes if node.kind == Kind.OUTPUT],
                constants={node.outputs[0]: attrs.decode(node.attrs) for node in fixed},
                types=types | self._inner_types(scope),
                _source=Source(self.scopes[scope].source),
                _constant_sources={n.outputs[0]: Source(n.source, tuple(n.blobs)) for n in fixed},
            )


def _renamed(labels: Sequence[str], names: dict[str, str] | None) -> Sequence[str]:
    return [name for label in labels if (name := names.get(label, label))] if names else labels
