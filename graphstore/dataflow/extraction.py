"""Cutting the operators between two sets of values out of a dataflow."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from graphstore.dataflow.dataflow import Dataflow, build
from graphstore.dataflow.group import Grouping
from graphstore.dataflow.ops import Body, Op, Port, Source, in_scope
from graphstore.dataflow.structure import Controls, EdgeKind, Kind, Structure
from graphstore.dataflow.values import (
    check_values,
    controls_from,
    definitions,
    find_port,
    scope_number,
    structure_of,
)
from graphstore.errors import InputError
from graphstore.graph import Graph
from graphstore.graph.attributes import Columns
from graphstore.graph.column import Column
from graphstore.graph.internals import assemble, parts_of, resolve_nodes
from graphstore.graph.parts import Parts
from graphstore.graph.resolve import NodesLike
from graphstore.kernels.arrays import Ids
from graphstore.kernels.gather import take
from graphstore.query import ancestors, descendants
from graphstore.system.reporting import quoted

Mask = NDArray[np.bool_]

_OWNERS = "owners"
# Shape inference reads the values of small tensors, those ahead of the cut too.
SMALLEST_WEIGHT = 4 << 10


def extract(
    flow: Dataflow,
    inputs: str | Iterable[str] | None = None,
    outputs: str | Iterable[str] | None = None,
    *,
    scope: str | None = None,
    nodes: NodesLike | None = None,
    types: Mapping[str, str] | None = None,
) -> Dataflow:
    """The part of `flow` that computes the values `outputs` from the values `inputs`.

    Constants, bodies and the producers of what bodies capture come along; the producers of
    `inputs` do not. The ends may lie in one body, which `scope` names if their names do not tell.
    If the outputs need more than `inputs`, the `InputError` says which values to add.

    `nodes`, such as a group from `partition`, takes the place of both: the inputs are what those
    operators read, less constants, and the outputs what others read of them, or else what nothing
    does. `types` gives or overrides the types of its values, as in `{"h": "float[1,?,384]"}`.

    >>> import graphstore as gs
    >>> chain = [gs.Op("", "Neg", ["x"], ["a"]), gs.Op("", "Abs", ["a"], ["y"])]
    >>> flow = gs.Dataflow.from_ops(chain)
    >>> [op.type for op in gs.extract(flow, ["a"], ["y"]).body().ops]
    ['Abs']
    >>> gs.extract(flow, nodes=[0]).outputs
    ['a']
    """
    structure = structure_of(flow)
    given = Body([], types=types).types
    if nodes is None:
        home, needed, ends = _between(flow, inputs, outputs, scope)
    elif inputs is None and outputs is None:
        home, needed, ends = _around(flow, nodes, scope)
    else:
        raise InputError(
            "the cut is given both by its operators and by its ends\n"
            "Pass either nodes= (--group), or inputs and outputs (--from and --to)."
        )
    for value in given:
        kind = structure.kinds[find_port(structure, value, home).node]
        if kind == Kind.CONSTANT and value not in ends.inputs:
            raise InputError(
                f"{quoted(value)} is a constant, whose values settle its type\n"
                "Leave it out of types= (--type)."
            )
    top = _body(flow, home, needed, ends, given)
    cut_flow = build(top, metadata={**flow.metadata, "cut": True})
    cut = Dataflow._of(replace(parts_of(cut_flow), blobs=_blobs_for(cut_flow, flow, home)))
    retyped = cut._origin.retyped(given) if given else None
    return cut if retyped is None else Dataflow._of(retyped)


def _between(
    flow: Dataflow,
    inputs: str | Iterable[str] | None,
    outputs: str | Iterable[str] | None,
    scope: str | None,
) -> tuple[int, Mask, Body]:
    """The scope of a cut, the nodes that it needs, and its ends."""
    structure = structure_of(flow)
    ends = Body([], _distinct(inputs), _distinct(outputs))
    if not ends.outputs:
        raise InputError(
            "there is nothing to extract\n"
            "Name at least one value in outputs (--to), or operators in nodes= (--group)."
        )
    home = _innermost_scope(structure, ends) if scope is None else scope_number(structure, scope)
    starts, goals = (
        [find_port(structure, value, home) for value in values]
        for values in (ends.inputs, ends.outputs)
    )
    cut = _Cut(flow, home, starts, goals)
    if leaks := cut.leaks():
        names = ", ".join(map(quoted, dict.fromkeys(map(flow.value_name, leaks))))
        raise InputError(
            f"cannot extract {', '.join(map(quoted, ends.outputs))} "
            f"{in_scope(structure.scopes[home].path)}: the cut also depends on {names}\n"
            f"Add {names} to inputs (--from)."
        )
    return home, cut.needed, ends


def _around(flow: Dataflow, nodes: NodesLike, scope: str | None) -> tuple[int, Mask, Body]:
    """As `_between`, for one group of operators."""
    structure = structure_of(flow)
    (group,) = Grouping(flow, [resolve_nodes(flow, nodes)]).groups
    if scope is not None and scope_number(structure, scope) != group.scope:
        raise InputError(
            f"the operators lie {in_scope(structure.scopes[group.scope].path)}, and not "
            f"{in_scope(scope)}\nLeave out scope= (--scope)."
        )
    needed = np.zeros(flow.num_nodes, bool)
    needed[group.nodes] = True
    needed[[group.reads[value] for value in group.reads.keys() - group.inputs]] = True
    return group.scope, needed, Body([], group.inputs, group.outputs)


def enclosing_owners(parts: Parts) -> list[int] | None:
    """An importer's numbers for the operators that a cut lay in, outermost first; None if uncut."""
    blob = parts.blobs.get(_OWNERS)
    return None if blob is None else list(json.loads(blob.numpy().tobytes()))


def owners_of(parts: Parts, structure: Structure, scope: int) -> list[int]:
    """The same for one of its scopes, cut or not."""
    nodes = [structure.scopes[number].owner for number in structure.enclosing(scope)[-2::-1]]
    return (enclosing_owners(parts) or []) + [node.source for node in structure.nodes(nodes)]


def _distinct(values: str | Iterable[str] | None) -> Iterable[str]:
    if isinstance(values, str):
        return [values]
    return list(dict.fromkeys(Body([], () if values is None else values).inputs))


def _innermost_scope(structure: Structure, ends: Body) -> int:
    """The innermost scope of any end. Names that several bodies have are settled by the others."""
    if len(structure.scopes) == 1:
        return 0
    check_values(structure, (*ends.outputs, *ends.inputs))
    scopes, unsettled = [0], None
    for value in (*ends.outputs, *ends.inputs):
        try:
            scopes.append(int(structure.scope_labels[find_port(structure, value, None).node]))
        except InputError as error:
            unsettled = unsettled or error
    home = max(dict.fromkeys(scopes), key=lambda scope: len(structure.enclosing(scope)))
    if unsettled and home == 0:
        raise unsettled
    return home


class _Cut:
    """The nodes that `goals` need, in the scope `home` and those round it, short of `starts`."""

    def __init__(self, flow: Dataflow, home: int, starts: list[Port], goals: list[Port]) -> None:
        structure = structure_of(flow)
        self._kinds, self._size = structure.kinds, flow.num_nodes
        self._src, self._dst = flow.coo()
        self._ports = structure.edge_ports("src")
        self._goals = list(set(goals).difference(starts))
        self._producers = self._marked([port.node for port in starts])
        # An operator stands for its bodies: it has an edge from all that they capture.
        visible = np.isin(structure.scope_labels, structure.enclosing(home))
        edges = take(visible, self._src) & take(visible, self._dst)
        edges &= structure.edge_kinds <= EdgeKind.CAPTURE
        self._is_control = structure.edge_kinds == EdgeKind.CONTROL
        # What had to run before the cut's inputs were there has run.
        has_run = self._upstream(edges, self._producers)
        # A port as one number. A control edge has none, and so -1.
        keys = (self._src.astype(np.int64) << 32) + self._ports
        self._entries = edges & np.isin(keys, [(port.node << 32) + port.index for port in starts])
        self._edges = edges & ~self._entries & ~(self._is_control & has_run[self._src])
        self.needed = self._upstream(self._edges, self._marked([port.node for port in self._goals]))

    def leaks(self) -> list[Port]:
        """The values nearest the cut that the inputs do not give."""
        missing = self.needed & ((self._kinds == Kind.INPUT) | self._producers)
        if not missing.any():
            return []
        edges = self._edges & self.needed[self._dst]
        tainted = self._downstream(edges, missing)
        controlled = self._src[edges & self._is_control]
        inside = self._downstream(
            edges, self._marked(np.append(self._dst[self._entries], controlled))
        )
        inside &= self.needed & ~missing
        # For an output that owes nothing to the inputs, the nearest values are the first ones.
        detached = self._marked([port.node for port in self._goals]) & ~inside
        inside |= self._upstream(edges, detached) & ~missing & ~self._upstream(edges, missing)
        crossing = edges & ~self._is_control & inside[self._dst] & (tainted & ~inside)[self._src]
        pairs = zip(self._src[crossing].tolist(), self._ports[crossing].tolist(), strict=True)
        ports = {Port(node, "out", index) for node, index in pairs}
        return sorted(ports.union(port for port in self._goals if missing[port.node]))

    def _marked(self, nodes: list[int] | Ids) -> Mask:
        mask = np.zeros(self._size, bool)
        mask[nodes] = True
        return mask

    def _along(self, edges: Mask) -> Graph:
        return assemble(self._size, self._src[edges], self._dst[edges])

    def _upstream(self, edges: Mask, nodes: Mask) -> Mask:
        found = ancestors(self._along(edges), np.flatnonzero(nodes), include_start=True)
        return self._marked(found)

    def _downstream(self, edges: Mask, nodes: Mask) -> Mask:
        found = descendants(self._along(edges), np.flatnonzero(nodes), include_start=True)
        return self._marked(found)


def _body(flow: Dataflow, home: int, needed: Mask, ends: Body, given: dict[str, str]) -> Body:
    """One scope with what is needed of `home` and of those round it, the outermost first."""
    structure = structure_of(flow)
    ops: list[Op] = []
    constants, sources = {}, {}
    inputs, enclosing = set(ends.inputs), structure.enclosing(home)
    # What had to run before the cut has run.
    controls: Controls = {}
    for _, label, user in controls_from(flow, ~needed & np.isin(structure.scope_labels, enclosing)):
        controls.setdefault(user, {})[label] = ""
    for scope in reversed(enclosing):
        operators = structure.of_kind(scope, Kind.OP)
        ops += structure.ops(operators[needed[operators]], controls=controls)
        shell = structure.body(scope, [])
        fixed = structure.of_kind(scope, Kind.CONSTANT, Kind.DEFAULT)
        for value, is_needed in zip(shell.constants, needed[fixed], strict=True):
            if is_needed and (value in constants or value in inputs):
                raise InputError(
                    f"the cut needs two values called {quoted(value)}, from different scopes\n"
                    "Rename one of them, or cut so that only one is needed."
                )
            if is_needed:
                constants[value] = shell.constants[value]
                sources[value] = shell._constant_sources[value]
    values = [*ends.inputs, *ends.outputs, *(value for op in ops for value in op.outputs)]
    types = {value: given.get(value) or _declared(structure, enclosing, value) for value in values}
    return Body(
        ops,
        ends.inputs,
        ends.outputs,
        constants=constants,
        types={value: text for value, text in types.items() if text},
        _source=Source(structure.scopes[home].source),
        _constant_sources=sources,
    )


def _declared(structure: Structure, scopes: list[int], value: str) -> str | None:
    """A value's type, from the innermost of `scopes` out to the one that defines it."""
    for scope in scopes:
        if text := structure.types(scope).get(value):
            return text
        if scope and scope in definitions(structure, value):
            break
    return None


def _blobs_for(cut: Dataflow, whole: Dataflow, home: int) -> Columns:
    """All but the weights that only nodes outside the cut need, and one that says where it lay."""
    parts = parts_of(whole)
    if not parts.blobs:
        return {}
    kept, claimed = (set(structure_of(f).field("blobs").values.to_pylist()) for f in (cut, whole))
    blobs = {
        name: blob
        for name, blob in parts.blobs.items()
        if name in kept or name not in claimed or len(blob) < SMALLEST_WEIGHT
    }
    owners = json.dumps(owners_of(parts, structure_of(whole), home))
    return blobs | {_OWNERS: Column.of(np.frombuffer(owners.encode(), np.uint8))}
