"""The control edges that keep each write in its place among the uses of the same memory."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from graphstore.dataflow.rules import Slot, wiring
from graphstore.interop.fx.effects import State
from graphstore.interop.fx.scope import Key, Scope, Step
from graphstore.query.unionfind import UnionFind


@dataclass
class _Uses:
    """Of one piece of memory: its last write, and what came from then on."""

    writer: int | None = None
    since: set[int] = field(default_factory=set)
    # Those of `since` that no other of them is known to follow.
    latest: set[int] = field(default_factory=set)


class Hazards:
    """Of a program's scopes, each listed after those that it calls."""

    def __init__(self, scopes: Sequence[Scope]) -> None:
        self._shared: UnionFind[Key] = UnionFind()
        for scope in scopes:
            for keys in _sharing(scope):
                for key in keys:
                    self._shared.union(self._piece(keys[0]), self._piece(key))
        # What each scope reads and writes, with its bodies.
        self._touched: dict[Scope, tuple[set[Key], set[Key]]] = {}
        self.control_inputs = {scope: list(self._waits(scope)) for scope in scopes}

    def _waits(self, scope: Scope) -> Iterator[list[str]]:
        """For each operator, the earlier ones that it must wait for, beside its operands' makers.

        A read waits for the last write, and a write for all uses since the last. A wait is left
        out where one of those makers stands for it, so a chain of in-place operators needs none.
        """
        uses: dict[Key, _Uses] = defaultdict(_Uses)
        makers: dict[str, int] = {}
        for position, step in enumerate(scope.steps):
            follows = {makers[value] for value in step.op.inputs if value in makers}
            makers |= dict.fromkeys(step.op.outputs, position)
            reads, writes = self._accesses(scope, step)
            waits: set[int] = set()
            for piece in writes:
                waits |= uses[piece].latest
                uses[piece] = _Uses(position, {position}, {position})
            for use in (uses[piece] for piece in reads - writes):
                if use.writer is not None and use.since.isdisjoint(follows):
                    waits.add(use.writer)
                use.since.add(position)
                use.latest.difference_update(follows, [use.writer])
                use.latest.add(position)
            yield [scope.steps[earlier].op.name for earlier in sorted(waits - follows)]
        self._touched[scope] = set(uses), {p for p, use in uses.items() if use.writer is not None}

    def _accesses(self, scope: Scope, step: Step) -> tuple[set[Key], set[Key]]:
        reads = {State.MODE, *map(self._piece, _keys(scope, step.op.inputs))}
        writes = set(map(self._piece, step.writes))
        for inner in step.inner.values():
            reads |= self._touched[inner][0]
            writes |= self._touched[inner][1]
        return reads, writes

    def _piece(self, key: Key) -> Key:
        self._shared.add(key)
        return self._shared.find(key)


def _keys(scope: Scope, values: Iterable[str]) -> list[Key]:
    return [(scope, value) for value in values]


def _sharing(scope: Scope) -> Iterator[list[Key]]:
    """Lists of what may be one piece of memory."""
    for name, constant in scope.constants.items():
        if constant.storage is not None:
            yield [(scope, name), constant.storage]
    for step in scope.steps:
        if step.views:
            yield [*step.views, *_keys(scope, step.op.outputs)]
        if step.inner:
            yield from _across_bodies(scope, step)


def _across_bodies(scope: Scope, step: Step) -> Iterator[list[Key]]:
    """The values inside and outside that line up. Without a rule, any may be any other."""
    ends: dict[tuple[str | None, str], tuple[Scope, Sequence[str]]] = {
        (None, "in"): (scope, step.op.inputs),
        (None, "out"): (scope, step.op.outputs),
    }
    for name, inner in step.inner.items():
        ends[name, "argument"], ends[name, "result"] = (inner, inner.inputs), (inner, inner.outputs)
    if step.op.rule == "none":
        yield [key for home, values in ends.values() for key in _keys(home, values)]
    feeds, classes = wiring(step.op)
    for slots in classes + [[Slot(None, "in", operand), slot] for operand, slot in feeds]:
        places = [(*ends[body, side], position) for body, side, position in slots]
        yield [(home, values[k]) for home, values, k in places]
