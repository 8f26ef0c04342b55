"""Where torch's higher-order operators have the operands of their bodies."""

from collections.abc import Mapping
from typing import NamedTuple

from graphstore.dataflow.ops import Op
from graphstore.dataflow.rules import MismatchError, wiring

SUBMODULE = "torch.fx.GraphModule"


class Layout(NamedTuple):
    """How an operator with bodies lines up with them. Its operands begin at `args[first]`."""

    rule: str
    first: int
    bodies: tuple[str, ...] = ("body",)
    # Attributes for the rule: each is the length of the argument at this position.
    counts: Mapping[str, int] = {}


LAYOUTS = {
    "cond": Layout("branch", 0, ("true", "false")),
    "while_loop": Layout("torch_while", 2, ("cond", "body")),
    "scan": Layout("torch_scan", 1, counts={"num_carried": 1, "num_scanned": 2}),
    "map_impl": Layout("torch_scan", 1, counts={"num_scanned": 1}),
    "wrap_with_autocast": Layout("call", 5),
    **dict.fromkeys(
        ["wrap_with_set_grad_enabled", "invoke_subgraph", "dynamo_bypassing_wrapper"],
        Layout("call", 2),
    ),
    **dict.fromkeys(
        ["wrap", "tag_activation_checkpoint", "hints_wrapper", "strict_mode", "invoke_quant"],
        Layout("call", 1),
    ),
    SUBMODULE: Layout("call", 0),
}


def body_names(kind: str, count: int) -> list[str]:
    if kind in LAYOUTS and len(LAYOUTS[kind].bodies) == count:
        return list(LAYOUTS[kind].bodies)
    return ["body"] if count == 1 else [f"body_{k}" for k in range(count)]


def fits(op: Op) -> bool:
    try:
        wiring(op)
    except MismatchError:
        return False
    return True
