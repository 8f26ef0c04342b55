#!/usr/bin/env python3
"""Write the small ONNX model that docs/models.md and scripts/demo use.

scripts/make_model_example.py examples/refiner.onnx
"""

import argparse

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

WIDTH = 4


def _vector(name: str) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, WIDTH])


def _scalar(name: str, element: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, element, [])


def _loop_body() -> onnx.GraphProto:
    """`state = state * rate + hidden`, where `rate` and `hidden` are captured from outside."""
    return helper.make_graph(
        [
            helper.make_node("Mul", ["state", "rate"], ["decayed"], "decay"),
            helper.make_node("Add", ["decayed", "hidden"], ["next_state"], "update"),
            helper.make_node("Identity", ["going"], ["still_going"], "go_on"),
        ],
        "step",
        [_scalar("turn", TensorProto.INT64), _scalar("going", TensorProto.BOOL), _vector("state")],
        [_scalar("still_going", TensorProto.BOOL), _vector("next_state")],
    )


def make_model() -> onnx.ModelProto:
    """A layer, a loop that refines its result, and a skip connection round the loop."""
    weight = (np.arange(WIDTH * WIDTH, dtype=np.float32).reshape(WIDTH, WIDTH) - 6) / 8
    # The first two are listed too early, as a careless rewrite would leave them.
    operators = [
        helper.make_node("Add", ["refined", "active"], ["mixed"], "skip"),
        helper.make_node("Loop", ["steps", "", "active"], ["refined"], "refine", body=_loop_body()),
        helper.make_node("MatMul", ["x", "weight"], ["hidden"], "project"),
        helper.make_node("Relu", ["hidden"], ["active"], "activate"),
        helper.make_node("Softmax", ["mixed"], ["y"], "classify"),
    ]
    graph = helper.make_graph(
        operators,
        "refiner",
        [_vector("x"), _scalar("steps", TensorProto.INT64)],
        [_vector("y")],
        [
            numpy_helper.from_array(weight, "weight"),
            numpy_helper.from_array(np.array(0.5, np.float32), "rate"),
        ],
    )
    return helper.make_model(
        graph, producer_name="graphstore", ir_version=8, opset_imports=[helper.make_opsetid("", 17)]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write the example ONNX model.")
    parser.add_argument("file", help="where to write it")
    onnx.save(make_model(), parser.parse_args().file)
