"""From a program, with all the graphs that it calls, to a `Dataflow`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from graphstore.dataflow.dataflow import Dataflow, build
from graphstore.dataflow.ops import Body
from graphstore.errors import InputError
from graphstore.interop.fx.arguments import leaves
from graphstore.interop.fx.hazards import Hazards
from graphstore.interop.fx.scope import Context, Scope, attribute_of
from graphstore.interop.fx.tensors import Weights
from graphstore.system.optional import require
from graphstore.system.reporting import quoted


def from_fx(program: Any) -> Dataflow:
    """The model of a `torch.export.ExportedProgram` or a `torch.fx.GraphModule`.

    Each call is an operator with its node's name, and a `getitem` of several outputs is a port.
    Parameters and buffers are constants, whose values are copied. The graphs of `cond`,
    `while_loop` and other higher-order operators are bodies. Control edges keep in-place and
    random operators and assertions in their places.
    """
    torch = require("torch", "converting from PyTorch")
    is_exported = isinstance(program, torch.export.ExportedProgram)
    if not is_exported and not isinstance(program, torch.fx.GraphModule):
        raise InputError(
            f"a {type(program).__name__} is neither an ExportedProgram nor an fx.GraphModule\n"
            "Capture the module first: gs.from_fx(torch.export.export(module, example_inputs))."
        )
    root = program.graph_module if is_exported else program
    context = Context(torch, Weights(torch), {})
    for module in _innermost_first(torch, root):
        lifted = _lifted(program) if is_exported and module is root else {}
        context.scopes[id(module)] = Scope(context, module, lifted)
    scopes = list(context.scopes.values())
    metadata: dict[str, Any] = {"producer": f"torch {torch.__version__}"}
    if is_exported:
        metadata |= _apply_signature(program.graph_signature, scopes[-1])
    return build(_body(scopes), metadata=metadata, blobs=context.weights.blobs())


def _innermost_first(torch: Any, root: Any) -> Iterator[Any]:
    """Each graph's module once, after those that it calls."""
    pending, is_done = [(root, False)], dict[int, bool]()
    while pending:
        module, is_ready = pending.pop()
        if is_ready:
            is_done[id(module)] = True
            yield module
        elif id(module) not in is_done:
            is_done[id(module)] = False
            pending.append((module, True))
            for node, inner in _subgraphs(torch, module):
                if is_done.get(id(inner)) is False:
                    raise InputError(
                        f"the node {quoted(node.name)} calls a graph that it lies in\n"
                        "Write the recursion as a torch.while_loop."
                    )
                pending.append((inner, False))


def _subgraphs(torch: Any, module: Any) -> Iterator[tuple[Any, Any]]:
    for node in module.graph.nodes:
        named = attribute_of(module, node) if node.op in ("get_attr", "call_module") else None
        for item in leaves([named, node.args, node.kwargs]):
            if isinstance(item, torch.fx.GraphModule):
                yield node, item


def _lifted(program: Any) -> dict[str, Any]:
    """The parameters, buffers and constants, by the placeholders that export made of them."""
    held, lifted = {**program.constants, **program.state_dict}, {}
    for spec in program.graph_signature.input_specs:
        if spec.target is None:
            continue
        if spec.target not in held:
            raise InputError(
                f"the program has no value for {quoted(spec.target)}\n"
                "Put it back in the program's state_dict, or export the module again."
            )
        lifted[spec.arg.name] = held[spec.target]
    return lifted


def _apply_signature(signature: Any, top: Scope) -> dict[str, Any]:
    """Put the user's inputs and outputs first. Returns the metadata that says what the rest are."""
    if len(signature.output_specs) != len(top.outputs):
        raise InputError(
            f"the program's graph has {len(top.outputs)} outputs, and its signature "
            f"{len(signature.output_specs)}\nPass program.graph_module, or export it again."
        )
    tokens = {spec.arg.name for spec in signature.input_specs if spec.kind.name == "TOKEN"}
    top.inputs.sort(key=tokens.__contains__)
    outputs = list(zip(signature.output_specs, top.outputs, strict=True))
    outputs.sort(key=lambda pair: pair[0].kind.name not in ("USER_OUTPUT", "LOSS_OUTPUT"))
    top.outputs = [value for _, value in outputs]
    holders = {spec.target: spec.arg.name for spec in signature.input_specs if spec.target}
    mutations = {
        spec.target if "USER" in spec.kind.name else holders[spec.target]: value
        for spec, value in outputs
        if spec.kind.name.endswith("_MUTATION")
    }
    return {"mutations": mutations} if mutations else {}


def _body(scopes: list[Scope]) -> Body:
    """That of the last scope, which calls the others."""
    control_inputs = Hazards(scopes).control_inputs
    bodies: dict[Scope, Body] = {}
    for scope in scopes:
        ops = [
            replace(
                step.op,
                control_inputs=tuple(waits),
                bodies={name: bodies[inner] for name, inner in step.inner.items()},
            )
            for step, waits in zip(scope.steps, control_inputs[scope], strict=True)
        ]
        bodies[scope] = Body(
            ops,
            scope.inputs,
            scope.outputs,
            constants={name: constant.attrs for name, constant in scope.constants.items()},
            types={value: text for value, text in scope.types.items() if text},
            _constant_sources={name: constant.source for name, constant in scope.constants.items()},
        )
    return bodies[scopes[-1]]
