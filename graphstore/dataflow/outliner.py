"""Making each group of operators one call, whose body is the group."""

from collections.abc import Iterable

from graphstore.dataflow.dataflow import Dataflow, build
from graphstore.dataflow.expand import Namer
from graphstore.dataflow.group import NO_GROUP, Group, Grouping
from graphstore.dataflow.ops import Body, Op
from graphstore.dataflow.structure import Controls, Kind
from graphstore.dataflow.values import controls_from, structure_of
from graphstore.graph.internals import parts_of
from graphstore.graph.resolve import NodesLike


def outline(flow: Dataflow, groups: Iterable[NodesLike]) -> Dataflow:
    """The same model, in which group k has become the call `group_k` of a body of its operators.

    In an ONNX model that body is a local function; in any other, the operator is a `Call`. Each
    group lies in one scope. Groups that overlap are an `InputError`, and those that would make a
    cycle a `CycleError`. A scope that has groups is listed in an order in which it can run.

    >>> import graphstore as gs
    >>> flow = gs.read("examples/refiner.onnx")
    >>> split = gs.outline(flow, [["project", "activate"]])
    >>> split.op("group_0").inputs, split.op("group_0").outputs
    (('x', 'weight'), ('hidden', 'active'))
    """
    grouping = Grouping(flow, groups)
    if not grouping.groups:
        return flow
    parts = flow._origin.outline(grouping)
    return _with_calls(flow, grouping) if parts is None else Dataflow._of(parts)


def _with_calls(flow: Dataflow, grouping: Grouping) -> Dataflow:
    structure = structure_of(flow)
    namer = Namer(structure.field("label").to_pylist())
    names = [namer.unique(f"group_{group.number}", "_") for group in grouping.groups]
    controls = _moved_controls(flow, grouping, names)
    changed = {group.scope for group in grouping.groups}
    bodies: dict[int, Body] = {}
    for scope in reversed(range(len(structure.scopes))):
        nodes = structure.of_kind(scope, Kind.OP).tolist()
        ops = dict(zip(nodes, structure.ops(nodes, bodies, controls), strict=True))
        listed = [
            _call(flow, item, names[item.number], ops) if isinstance(item, Group) else ops[item]
            for item in (grouping.listing(scope) if scope in changed else nodes)
        ]
        bodies[scope] = structure.body(scope, listed)
    return build(bodies[0], metadata=flow.metadata, blobs=parts_of(flow).blobs)


def _call(flow: Dataflow, group: Group, name: str, ops: dict[int, Op]) -> Op:
    structure, members = structure_of(flow), [ops[node] for node in group.nodes.tolist()]
    homes = {value: int(structure.scope_labels[node]) for value, node in group.reads.items()}
    homes |= {value: group.scope for op in members for value in op.outputs}
    types = {value: structure.types(home).get(value, "") for value, home in homes.items()}
    body = Body(members, group.reads, group.outputs, types=types)
    return Op(name, "Call", group.reads, group.outputs, bodies={"body": body})


def _moved_controls(flow: Dataflow, grouping: Grouping, names: list[str]) -> Controls:
    """What waits for a member of a group, and is not in it, now waits for its call."""
    structure, labels = structure_of(flow), grouping.labels
    moved: Controls = {}
    for source, label, user in controls_from(flow, labels != NO_GROUP):
        around = structure.enclosing(int(structure.scope_labels[user]))[:-1]
        holders = [user, *(structure.scopes[scope].owner for scope in around)]
        if labels[source] not in labels[holders]:
            moved.setdefault(user, {})[label] = names[labels[source]]
    return moved
