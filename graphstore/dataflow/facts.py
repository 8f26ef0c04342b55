"""What a model's nodes mean beyond their stored attributes, as more columns for `diff`.

These are worked out from the records, so they hold for a model that any release has stored.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from functools import cache
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphstore.dataflow.ops import Body, Op
from graphstore.dataflow.origin import Dialect, dialect_of
from graphstore.dataflow.rules import VARIABLE_TYPES, rule_of, variable_of
from graphstore.dataflow.structure import INNER_TYPES, Kind, stored_data
from graphstore.dataflow.values import is_constant, structure_of
from graphstore.graph import Graph
from graphstore.graph.buffers import text_array, to_arrow, to_numpy
from graphstore.graph.column import Column
from graphstore.graph.internals import parts_of
from graphstore.graph.nested import take_rows
from graphstore.graph.once import once
from graphstore.kernels.arrays import Ids

Mask = NDArray[np.bool_]


class Facts:
    def __init__(self, flow: Graph) -> None:
        self.flow, self.structure = flow, structure_of(flow)
        self.dialect: Dialect = dialect_of(parts_of(flow), self.structure)
        self._kinds, self._size = self.structure.kinds, flow.num_nodes
        self._is_top = self.structure.scope_labels == 0

    def columns(self, unordered: Collection[str]) -> dict[str, Column]:
        """By the words that a diff shows. The inputs called `unordered` have no position."""
        is_op, is_default = self._kinds == Kind.OP, self._is_input & (self._kinds == Kind.DEFAULT)
        is_fixed = np.isin(self._kinds, [Kind.CONSTANT, Kind.DEFAULT])
        return {
            "overridable": Column(_where(to_arrow(is_default), is_fixed)),
            "position": self._positions(unordered),
            "outputs": Column(_where(to_arrow(np.diff(self._offsets("outputs"))), is_op)),
            "omitted outputs": self._omitted("outputs"),
            "omitted operands": self._omitted("inputs"),
            "rule": Column(_where(self._rules, is_op)),
            "bodies": self._bodies(),
            "variable": self._shared_variables(),
            **{name: sparse_text(texts, self._size) for name, texts in self.dialect.facts.items()},
        }

    @once
    def _is_input(self) -> Mask:
        """Whether a caller, or the body's operator, can give it a value."""
        is_default = (self._kinds == Kind.DEFAULT) & self.dialect.has_defaults
        return np.asarray((self._kinds == Kind.INPUT) | is_default)

    @once
    def is_end(self) -> Mask:
        """Of the model's own inputs and outputs."""
        return np.asarray(self._is_top & (self._is_input | (self._kinds == Kind.OUTPUT)))

    def end_names(self) -> Column:
        """Their values' names, which the names of their nodes need not be."""
        outputs, inputs = (self.structure.field(side).values for side in ("outputs", "inputs"))
        is_output = self._kinds == Kind.OUTPUT
        places = np.where(
            is_output, self._offsets("inputs")[:-1] + len(outputs), self._offsets("outputs")[:-1]
        )
        values = pa.concat_arrays([side.cast(pa.large_string()) for side in (outputs, inputs)])
        return Column(take_rows(values, places * self.is_end, self.is_end))

    def unlisted_inputs(self) -> set[str]:
        """Those that `from_ops` found by itself. They follow the outputs, in no chosen order."""
        is_last = np.logical_or.accumulate((self._kinds == Kind.OUTPUT) | ~self._is_top)
        found = self.structure.nodes(np.flatnonzero(is_last & self._is_top & self._is_input))
        return {node.outputs[0] for node in found}

    def is_fixed(self) -> Mask:
        return is_constant(self.structure)

    def owners(self) -> Ids:
        owners = np.array([-1, *(scope.owner for scope in self.structure.scopes[1:])], np.int64)
        return owners[self.structure.scope_labels]

    def roles(self) -> Column:
        """For each node, what its body is to its operator."""
        roles = [""] * len(self.structure.scopes)
        for owner, scopes in self.structure.owned_scopes.items():
            for scope in scopes:
                roles[scope] = self._role(owner, scope)
        return Column(take_rows(text_array(roles), self.structure.scope_labels))

    def _role(self, owner: int, scope: int) -> str:
        """The name of a body is an attribute's, unless a rule leaves no doubt what it is for."""
        is_plain = len(self.structure.owned_scopes[owner]) == 1 and self._special[owner] != "none"
        return "" if is_plain else self.structure.scopes[scope].name

    @property
    def has_inner_types(self) -> bool:
        return INNER_TYPES in parts_of(self.flow).structure

    def output_types(self) -> Column:
        """What is declared of the values that operators make."""
        outputs, offsets = self.structure.field("outputs"), self._offsets("outputs")
        scopes = np.repeat(self.structure.scope_labels, np.diff(offsets)).tolist()
        values = outputs.flatten().to_pylist()
        types = (self.structure.types(s).get(v, "") for s, v in zip(scopes, values, strict=True))
        return _lists(text_array(list(types)), np.diff(offsets), self._kinds == Kind.OP)

    def _offsets(self, side: str) -> Ids:
        return to_numpy(self.structure.field(side).offsets).astype(np.int64)

    def _positions(self, unordered: Collection[str]) -> Column:
        """An input with a default does not move those that a caller must give."""
        is_required = (self._kinds == Kind.INPUT) & self._is_top
        positions = np.full(self._size, -1)
        for counted in self._is_input, is_required, self._kinds == Kind.OUTPUT:
            nodes = np.flatnonzero(counted)
            nodes = nodes[np.argsort(self.structure.scope_labels[nodes], kind="stable")]
            scopes = self.structure.scope_labels[nodes]
            positions[nodes] = np.arange(len(nodes)) - np.searchsorted(scopes, scopes)
        if unordered:
            nodes = np.flatnonzero(is_required)
            names = self.end_names().take(nodes)
            positions[nodes[_is_in(names, list(unordered))]] = -1
        return Column(_where(to_arrow(positions), positions >= 0))

    def _omitted(self, side: str) -> Column:
        offsets = self._offsets(side)
        places = np.flatnonzero(_is_in(self.structure.field(side).flatten(), [""])) + offsets[0]
        nodes = np.searchsorted(offsets, places, "right") - 1
        counts = np.bincount(nodes, minlength=self._size)
        return _lists(to_arrow(places - offsets[nodes]), counts, self._kinds == Kind.OP)

    @once
    def _special(self) -> dict[int, str]:
        """The rules of the operators that may have one without stating it."""
        structure = self.structure
        typed = np.flatnonzero(_is_in(structure.field("type"), list(VARIABLE_TYPES)))
        nodes = [*structure.owned_scopes, *typed[self._kinds[typed] == Kind.OP].tolist()]
        rows = np.array(nodes, np.int64)
        types, rules = (take_rows(structure.field(f), rows).to_pylist() for f in ("type", "rule"))
        default = cache(_default_rule)
        return {
            node: rule or default(op_type, node in structure.owned_scopes)
            for node, op_type, rule in zip(nodes, types, rules, strict=True)
        }

    @once
    def _rules(self) -> pa.Array:
        import pyarrow.compute as pc  # Slow to import.

        stated = self.structure.field("rule")
        special = sparse_text(self._special, self._size).arrow()
        return pc.coalesce(special, _where(stated, ~_is_in(stated, [""])), text_array(["none"])[0])

    def _bodies(self) -> Column:
        """In their order, where that is what tells them apart."""
        counts, roles = np.zeros(self._size, np.int64), []
        for owner, scopes in sorted(self.structure.owned_scopes.items()):
            names = [self._role(owner, scope) for scope in scopes]
            rule = self._special[owner]
            is_while = rule in ("while", "torch_while")
            by_name = rule == "onnx_if" or (is_while and {"cond", "body"} & {*names})
            roles.append(sorted(names) if by_name or not self.dialect.orders_bodies else names)
            counts[owner] = len(names)
        return _lists(text_array(list(chain.from_iterable(roles))), counts, counts > 0)

    def _shared_variables(self) -> Column:
        """An operator's name is no mere name if it says that two are one variable."""
        nodes = np.flatnonzero(_is_in(self._rules, ["variable"]))
        with stored_data():
            names = list(map(variable_of, self.structure.ops(nodes)))
        uses = Counter(names)
        shared = {n: name for n, name in zip(nodes.tolist(), names, strict=True) if uses[name] > 1}
        return sparse_text(shared, self._size)


def _where(values: pa.Array, valid: Mask) -> pa.Array:
    """With nulls in the other rows."""
    return take_rows(values, np.arange(len(values)), valid)


def sparse(values: pa.Array, rows: Collection[int], size: int) -> Column:
    """A column with these values in these rows, and nulls in the rest."""
    if not rows:
        return Column(pa.nulls(size, values.type))
    places = np.full(size, -1)
    places[list(rows)] = np.arange(len(rows))
    return Column(take_rows(values, np.maximum(places, 0), places >= 0))


def sparse_text(texts: Mapping[int, str], size: int) -> Column:
    return sparse(text_array(list(texts.values()), "backslashreplace"), texts, size)


def _default_rule(op_type: str, has_bodies: bool) -> str:
    return rule_of(Op("", op_type, bodies={"body": Body([])} if has_bodies else None))


def _lists(items: pa.Array, counts: NDArray[Any], valid: Mask) -> Column:
    offsets = to_arrow(np.append(0, np.cumsum(counts)).astype(np.int32))
    return Column(_where(pa.ListArray.from_arrays(offsets, items), valid))


def _is_in(texts: pa.Array, choices: list[str]) -> Mask:
    import pyarrow.compute as pc  # Slow to import.

    return to_numpy(pc.is_in(texts, text_array(choices).cast(texts.type)))
