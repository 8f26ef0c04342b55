"""Ref relations: the ports that are one variable on the two sides of a control-flow boundary."""

from collections.abc import Collection, Iterator

import numpy as np

from graphstore.dataflow.dataflow import Dataflow
from graphstore.dataflow.ops import Op, Port
from graphstore.dataflow.rules import VARIABLE_TYPES, Slot, rule_of, variable_of, wiring
from graphstore.dataflow.structure import EdgeKind, Kind, Structure, stored_data
from graphstore.dataflow.values import checked_port, structure_of
from graphstore.graph.buffers import text_array, to_numpy
from graphstore.graph.once import once
from graphstore.kernels.gather import take
from graphstore.pickles import stable
from graphstore.query.unionfind import UnionFind
from graphstore.system.reporting import counted

# Raised whenever a rule gives other classes, so that those in a catalog are worked out again.
RULES_VERSION = 1


@stable
class RefRelations:
    """The classes of ports that a compiler must give one layout or type.

    A loop's operand, its body's argument and result, and its output are one class, for example.

    >>> import graphstore as gs
    >>> step = gs.Body([gs.Op("double", "Add", ["s", "s"], ["t"])], ["i", "s"], ["t"])
    >>> loop = gs.Op("loop", "For", ["a", "b", "c", "x"], ["y"], bodies={"body": step})
    >>> flow = gs.Dataflow.from_ops([loop])
    >>> sorted(map(flow.value_name, gs.RefRelations(flow).lookup(flow.port("y"))))
    ['s', 't', 'x', 'y']
    """

    def __init__(self, flow: Dataflow) -> None:
        self._structure = structure_of(flow)
        self._flow = flow

    def lookup(self, port: Port, follow_edges: bool = False) -> frozenset[Port]:
        """The class of `port`, empty if it is in none.

        `follow_edges` also joins each value with its uses, to any depth: everywhere that this
        tensor goes. The result then has at least `port`.
        """
        start, _ = checked_port(self._flow, port)
        if not follow_edges:
            return next(iter(self._classes_of([start])), frozenset())
        found, newest = {start}, {start}
        while newest:
            newest = set(self._across_edges(newest)).union(*self._classes_of(newest)) - found
            found |= newest
        return frozenset(found)

    def classes(self) -> list[frozenset[Port]]:
        """Every class, in the order of their smallest ports."""
        return sorted(self._all_classes(), key=min)

    def rows(self) -> list[tuple[int, str, int, int]]:
        """Each port that is in a class, with the number of that class."""
        numbered = enumerate(self.classes())
        return sorted((*port, number) for number, ports in numbered for port in ports)

    def __repr__(self) -> str:
        return f"<RefRelations of a model with {counted(len(self._structure.scopes), 'scope')}>"

    def _classes_of(self, ports: Collection[Port]) -> list[frozenset[Port]]:
        """The distinct classes that hold any of these ports."""
        return list({self._class_by_port[port] for port in ports if port in self._class_by_port})

    def _all_classes(self) -> list[frozenset[Port]]:
        return list(set(self._class_by_port.values()))

    @once
    def _class_by_port(self) -> dict[Port, frozenset[Port]]:
        merged: UnionFind[Port] = UnionFind()
        for ports in (*_across_bodies(self._structure), *_variables(self._structure)):
            for port in ports:
                merged.add(port)
                merged.union(ports[0], port)
        return {port: ports for ports in map(frozenset, merged.sets()) for port in ports}

    def _across_edges(self, ports: Collection[Port]) -> Iterator[Port]:
        """The ports at the other ends of the data edges at `ports`."""
        structure, flow = self._structure, self._flow
        for side, edges_at in ("out", flow.out_edges), ("in", flow.in_edges):
            edges = edges_at(np.unique([port.node for port in ports if port.side == side]))
            is_data = take(structure.edge_kinds, edges.ids) == EdgeKind.DATA
            src, dst, ids = (array[is_data] for array in edges)
            src_ports, dst_ports = (take(structure.edge_ports(end), ids) for end in ("src", "dst"))
            for u, i, v, j in np.column_stack([src, src_ports, dst, dst_ports]).tolist():
                definition, use = Port(u, "out", i), Port(v, "in", j)
                if (definition if side == "out" else use) in ports:
                    yield use if side == "out" else definition


def _across_bodies(structure: Structure) -> Iterator[list[Port]]:
    owned = structure.owned_scopes
    shells = {scope: structure.body(scope, []) for scope in range(1, len(structure.scopes))}
    for node, op in zip(owned, structure.ops(list(owned), shells), strict=True):
        ports = _ports_of(structure, node, op)
        with stored_data():
            classes = wiring(op).classes
        for slots in classes:
            # What is left out holds no value, and may leave nothing to relate.
            if len(present := [ports[slot] for slot in slots if slot in ports]) > 1:
                yield present


def _ports_of(structure: Structure, node: int, op: Op) -> dict[Slot, Port]:
    ports = {Slot(None, "in", i): Port(node, "in", i) for i, v in enumerate(op.inputs) if v}
    ports |= {Slot(None, "out", j): Port(node, "out", j) for j, v in enumerate(op.outputs) if v}
    for scope in structure.owned_scopes[node]:
        name = structure.scopes[scope].name
        for i, argument in enumerate(structure.of_kind(scope, Kind.INPUT, Kind.DEFAULT).tolist()):
            ports[Slot(name, "argument", i)] = Port(argument, "out", 0)
        for j, result in enumerate(structure.of_kind(scope, Kind.OUTPUT).tolist()):
            ports[Slot(name, "result", j)] = Port(result, "in", 0)
    return ports


def _variables(structure: Structure) -> list[list[Port]]:
    import pyarrow.compute as pc  # Slow to import.

    by_type = pc.is_in(structure.field("type"), value_set=text_array(VARIABLE_TYPES))
    by_rule = pc.is_in(structure.field("rule"), value_set=text_array(["variable"]))
    nodes = np.flatnonzero(to_numpy(pc.or_(by_type, by_rule)) & (structure.kinds == Kind.OP))
    outputs: dict[str | int, list[Port]] = {}
    for node, op in zip(nodes.tolist(), structure.ops(nodes), strict=True):
        if rule_of(op) == "variable":
            ports = [Port(node, "out", j) for j, value in enumerate(op.outputs) if value]
            outputs.setdefault(variable_of(op) or node, []).extend(ports)
    return list(outputs.values())
