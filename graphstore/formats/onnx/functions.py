"""Moving groups of a model's nodes into local functions."""

from collections import Counter

from onnx import AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto, TensorProto

from graphstore.dataflow.expand import Namer
from graphstore.dataflow.group import Group, Grouping
from graphstore.dataflow.structure import Kind, Structure
from graphstore.formats.onnx import FIRST_IR_WITH_PLAIN_INITIALIZERS
from graphstore.formats.onnx.index import Index, add_name, graphs_of, name_of, nodes_within, text
from graphstore.formats.onnx.order import rename_hidden
from graphstore.system.reporting import warn

DOMAIN = "graphstore"
_FIRST_IR_WITH_FUNCTIONS = 8

Holder = GraphProto | FunctionProto


def add_functions(model: ModelProto, structure: Structure, grouping: Grouping) -> None:
    """`model` is the skeleton of the dataflow whose groups these are. It is changed in place."""
    _upgrade(model)
    labels = structure.field("label").to_pylist()
    namer = Namer([*labels, *(text(function.name) for function in model.functions)])
    names = [namer.unique(f"group_{group.number}", "_") for group in grouping.groups]
    scopes = sorted({group.scope for group in grouping.groups})
    holders = _holders(model, structure, scopes, namer)
    functions: dict[int, FunctionProto] = {}
    # Innermost first, since a node is copied with its bodies when its own scope is rewritten.
    for scope in reversed(scopes):
        holder = holders[scope]
        around = (holders[number] for number in structure.enclosing(scope))
        root = next((found for found in around if isinstance(found, FunctionProto)), model)
        for importer in model, root:
            if all(opset.domain != DOMAIN for opset in importer.opset_import):
                importer.opset_import.add(domain=DOMAIN, version=1)
        first, nodes = int(structure.of_kind(scope, Kind.OP)[0]), GraphProto()
        for item in grouping.listing(scope):
            if isinstance(item, Group):
                members = [holder.node[node - first] for node in item.nodes.tolist()]
                function = functions[item.number] = _function(names[item.number], item, members)
                function.opset_import.extend(root.opset_import)
                _suit_onnx_runtime(function)
                nodes.node.append(_call(function))
            else:
                nodes.node.append(holder.node[item - first])
        holder.ClearField("node")
        holder.node.extend(nodes.node)
        own = (functions[group.number] for group in grouping.groups if group.scope == scope)
        _move_value_info(holder, list(own))
    model.functions.extend(functions[number] for number in sorted(functions))
    rename_hidden(model)


def _upgrade(model: ModelProto) -> None:
    """To the first version of ONNX that has local functions, with the same meaning."""
    if not model.opset_import:
        model.opset_import.add(domain="", version=1)
    if model.ir_version < FIRST_IR_WITH_PLAIN_INITIALIZERS:
        # From then on, an initializer among the inputs is only a default.
        index = Index(model)
        for block in index.blocks:
            if isinstance(graph := block.proto, GraphProto):
                fixed = {name_of(index.initializers[number]) for number in block.initializers}
                inputs = GraphProto(input=[v for v in graph.input if v.name not in fixed]).input
                graph.ClearField("input")
                graph.input.extend(inputs)
    model.ir_version = max(model.ir_version, _FIRST_IR_WITH_FUNCTIONS)
    if model.training_info:
        warn("the outlined model has no training graphs: they cannot see into functions")
        model.ClearField("training_info")


def _holders(
    model: ModelProto, structure: Structure, scopes: list[int], namer: Namer
) -> dict[int, Holder]:
    """The graph or function of these scopes and those round them.

    A function that has other callers is copied for this one, so that those stay as they are.
    """
    index = Index(model)
    calls = Counter(block.source for block in structure.scopes)
    holders: dict[int, Holder] = {0: model.graph}
    for number in sorted({around for scope in scopes for around in structure.enclosing(scope)})[1:]:
        scope = structure.scopes[number]
        first = int(structure.of_kind(scope.parent, Kind.OP)[0])
        node = holders[scope.parent].node[scope.owner - first]
        callee = index.callee(node)
        if callee is None or structure.owned_scopes[scope.owner][0] != number:
            holders[number] = dict(graphs_of(node.attribute))[scope.name]
        elif calls[scope.source] == 1:
            holders[number] = callee.proto
        else:
            calls[scope.source] -= 1
            copy = holders[number] = model.functions.add()
            copy.CopyFrom(callee.proto)
            copy.name = node.op_type = namer.unique(text(node.op_type), "_")
    return holders


def _function(name: str, group: Group, members: list[NodeProto]) -> FunctionProto:
    function = FunctionProto(name=name, domain=DOMAIN, node=members)
    nodes = nodes_within(members)
    names = [name for node in nodes for name in (*node.input, *node.output)]
    names += [v.name for node in nodes for _, g in graphs_of(node.attribute) for v in g.output]
    spelling = {text(name): name for name in names}
    for side, values in ("input", group.reads), ("output", group.outputs):
        for value in values:
            add_name(function, side, spelling.get(value, value))
    function.attribute.extend(_references(function))
    return function


def _call(function: FunctionProto) -> NodeProto:
    passed_on = [
        AttributeProto(name=name, ref_attr_name=name, type=kind)
        for name, kind in _references(function).items()
    ]
    call = NodeProto(name=function.name, op_type=function.name, domain=DOMAIN, attribute=passed_on)
    for side in "input", "output":
        for name in getattr(function, side):
            add_name(call, side, name)
    return call


def _suit_onnx_runtime(function: FunctionProto) -> None:
    """Spell out what it takes for granted in a graph, but not in a function."""
    nodes = nodes_within(function.node)
    for item in (*function.opset_import, *nodes):
        if item.domain == "ai.onnx":
            item.domain = ""
    for node in nodes:
        # Its own forms of these crash it without the attribute. ONNX's has the same default.
        is_norm = node.op_type in ("LayerNormalization", "SimplifiedLayerNormalization")
        if is_norm and not node.domain and all(a.name != "stash_type" for a in node.attribute):
            node.attribute.add(name="stash_type", type=AttributeProto.INT, i=TensorProto.FLOAT)


def _references(function: FunctionProto) -> dict[str, "AttributeProto.AttributeType"]:
    """The attributes that these nodes take from the function that they lay in, with their types."""
    nodes = nodes_within(function.node)
    return {a.ref_attr_name: a.type for node in nodes for a in node.attribute if a.ref_attr_name}


def _move_value_info(holder: Holder, functions: list[FunctionProto]) -> None:
    """What is declared of a value goes where the value has gone."""
    homes = {value: f for f in functions for node in f.node for value in node.output}
    for function in functions:
        for value in function.output:
            del homes[value]
    kept = GraphProto()
    for info in holder.value_info:
        homes.get(info.name, kept).value_info.append(info)
    holder.ClearField("value_info")
    holder.value_info.extend(kept.value_info)
