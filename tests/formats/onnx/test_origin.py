"""The types of a model's values, and the values of its constants."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

import graphstore as gs
from graphstore.formats.onnx.value_types import parse_type, type_text
from tests.support.models import evaluate, model, weight, weighted


def test_a_type_is_declared_else_inferred_else_none(imported, store):
    text = """g (float[n,3] x, bool c) => (float[] y) <float[k,3] b> {
        a = Relu(x) b = Neg(a) z = NonZero(b) o = my.Odd(b) p = Neg(o) f = my.Twice(a)
        s = SequenceConstruct(a) y = Abs(b)
        i = If(c) <then_branch = t () => (r) { h = Shape(a) r = Neg(h) },
            else_branch = e () => (r) { r = Shape(b) }> }
        FUNCTION Twice (v) => (u) { w = Concat<axis = 1>(v, v) u = Neg(w) }"""
    flow = store.load(store.save("flow", imported(model(text))))
    assert {value: flow.value_type(value) for value in "xabzopfsyhw"} == {
        **dict.fromkeys("xa", "float[n,3]"),
        **dict.fromkeys("by", "float[k,3]"),
        **dict.fromkeys("fw", "float[n,6]"),
        **dict.fromkeys("op"),
        "z": "int64[2,?]",
        "s": "sequence(float[n,3])",
        "h": "int64[2]",
    }
    assert flow.value_type("r", "i/else_branch") == "int64[2]"
    assert gs.extract(flow, "a", "f").value_type("w") == "float[n,6]"
    with pytest.raises(gs.InputError, match="'r' is ambiguous"):
        flow.value_type("r")


@pytest.mark.parametrize(
    "text",
    [
        "float",
        "int64[]",
        "bfloat16[1,?,max(1,n),a b]",
        "optional(sequence(string[0]))",
        "map(int64,sequence(float[2,3]))",
        "sparse_tensor(double[4,4])",
        "opaque(my,Thing)",
    ],
)
def test_a_type_reads_back_as_it_is_written(text):
    assert type_text(parse_type(text)) == text


@pytest.mark.parametrize("text", [" FLOAT32[ 2, -1 ] ", "tensor(float[2,None])", "Float [2,?]"])
def test_a_type_may_be_typed_in_other_usual_ways(text):
    assert type_text(parse_type(text)) == "float[2,?]"


@pytest.mark.parametrize(
    "text",
    [
        *["", "flaot[2]", "float(2,3)", "float[2", "float[2,,3]", "float[2x3]", "float[-2]", "[2]"],
        *["float[2][3]", f"float[{2**63}]", "float[\ud800]"],
        pytest.param("sequence(" * 99 + "float" + ")" * 99, id="deep"),
    ],
)
def test_a_type_that_is_none_is_refused_at_once(imported, text):
    flow = imported(model("g (float[2] x) => (float[2] y) { y = Neg(x) }"))
    with pytest.raises(gs.InputError, match=r"the type of 'x' cannot be|not valid Unicode"):
        gs.extract(flow, "x", "y", types={"x": text})


def test_a_type_is_given_where_an_optimiser_left_none(tmp_path, store):
    proto = model("""g (float[2,4] x) => (float[2,8] y) {
        m = Gemm(x, w) r = Relu(m) s = Sin(r) y = Cos(s) }""")
    proto.graph.initializer.append(weight("w", (4, 8)))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "fused.onnx")
    onnxruntime.InferenceSession(proto.SerializeToString(), options)
    flow, path = gs.read(tmp_path / "fused.onnx"), tmp_path / "cut.onnx"
    with pytest.raises(gs.InputError, match=r"input 'r' is neither.*\n.*types=.*--type"):
        gs.write(gs.extract(flow, ["r"], ["y"]), path)

    cut = store.load(store.save("cut", gs.extract(flow, ["r"], ["y"], types={"r": "float[2,8]"})))
    assert cut.body().types["r"] == cut.value_type("s") == "float[2,8]"
    assert flow.value_type("s") is None
    x = np.ones((2, 8), np.float32)
    for part, expected in (cut, np.cos(np.sin(x))), (gs.extract(cut, "s", "y"), np.cos(x)):
        gs.write(part, path)
        onnx.checker.check_model(path, full_check=True)
        np.testing.assert_allclose(evaluate(path, {"r": x, "s": x})["y"], expected, rtol=1e-6)


def test_a_given_type_overrides_the_declared_and_fixes_what_follows(imported, exported):
    flow = imported(model("g (float[n] x) => (float[n] y) { a = Neg(x) y = Abs(a) }"))
    graph = exported(gs.extract(flow, "x", "a", types={"x": "float[5]"})).graph
    assert [type_text(end.type) for end in (*graph.input, *graph.output)] == ["float[5]"] * 2
    assert flow.value_type("a") == "float[n]"


@pytest.mark.parametrize("text", ["float[8,4]", "double[1,4]", "float[?,4]", "float[4]"])
def test_a_type_that_contradicts_the_old_one_leaves_nothing_stale(imported, exported, text):
    flow = imported(
        model("""g (float[1,4] x, bool c) => (float[1,4] y) <float[1,4] a> { a = Neg(x)
            y = If(c) <then_branch = t () => (float[1,4] r) { r = Abs(a) },
                else_branch = e () => (float[1,4] r) { r = Neg(a) }> }""")
    )
    cut = gs.extract(flow, ["x", "c"], "y", types={"x": text})
    assert cut.value_type("a") == cut.value_type("r", "y/then_branch") == text
    onnx.checker.check_model(exported(cut), full_check=True)


def test_a_given_type_is_of_one_value_and_not_of_its_namesakes(imported):
    flow = imported(
        model("""g (float[n] x) => (int64[1] y) <float[1] w = {1}> { s = Shape(x) y = my.F(s) }
            FUNCTION F (x) => (u) { u = Neg(x) }""")
    )
    cut = gs.extract(flow, "x", "y", types={"x": "float[2]"})
    assert (cut.value_type("x"), cut.value_type("u")) == ("float[2]", "int64[1]")
    assert gs.extract(flow, nodes="y", types={"x": "float[2]"}).value_type("s") == "int64[1]"
    with pytest.raises(gs.InputError, match="'w' is a constant"):
        gs.extract(flow, "x", "y", types={"w": "int64[7]"})


def test_inference_sees_small_tensors_that_were_external(tmp_path, store):
    proto = model("g (float[6] x) => (y) { r = Reshape(x, s) a = Add(r, w) y = Relu(a) }")
    proto.graph.initializer.extend([numpy_helper.from_array(np.int64([2, 3]), "s"), weight("w", 3)])
    onnx.save(proto, tmp_path / "in.onnx", save_as_external_data=True, size_threshold=0)
    flow = gs.read(tmp_path / "in.onnx")
    cut = store.load(store.save("cut", gs.extract(flow, ["r"], ["y"])))
    assert cut.value_type("r") == flow.value_type("r") == "float[2,3]"
    gs.write(cut, tmp_path / "cut.onnx")
    assert evaluate(tmp_path / "cut.onnx", {"r": np.ones((2, 3), np.float32)})["y"].shape == (2, 3)


@pytest.mark.parametrize("is_external", [False, True])
def test_constants_are_found_wherever_they_lie(tmp_path, store, is_external):
    options = {"save_as_external_data": is_external, "size_threshold": 0, "convert_attribute": True}
    onnx.save(weighted(), tmp_path / "in.onnx", **options)
    flow = store.load(store.save("flow", gs.read(tmp_path / "in.onnx")))
    for value, seed in {"top": 0, "k": 1, "inner": 2, "s": 3}.items():
        flow.constant(value)[:] = 0
        expected = numpy_helper.to_array(weight("", seed=seed))
        np.testing.assert_array_equal(flow.constant(value), expected, strict=True)
    assert gs.extract(flow, "b", "d").constant("small").shape == (1,)
    with pytest.raises(gs.InputError, match="'x' is not a constant: it comes from the input x"):
        flow.constant("x")


def test_every_form_of_a_constant(imported):
    proto = model("""g () => (y) <float[2] typed = {1, 2}, string[1] words = {"é"}> {
        f = Constant<value_float = 0.5>() fs = Constant<value_floats = [0.5]>()
        i = Constant<value_int = 3>() is = Constant<value_ints = [3, 4]>()
        s = Constant<value_string = "é">() ss = Constant<value_strings = ["a", "bc"]>()
        y = my.Give<v = 7>() z = my.Give() }
        FUNCTION Give<v: int = 8> () => (c) { c = Constant<value_int: int = @v>() }""")
    for name, places in {"flat": [1, 2], "rows": [[0, 1], [1, 0]]}.items():
        parts = (
            numpy_helper.from_array(np.int8([5, 6]), name),
            numpy_helper.from_array(np.int64(places)),
        )
        proto.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 2]))
    proto.graph.initializer.append(
        helper.make_tensor("many", onnx.TensorProto.INT32, [2000], range(2000))
    )
    flow = imported(proto)
    expected = {
        "typed": np.float32([1, 2]),
        "many": np.arange(2000, dtype=np.int32),
        "words": np.array(["é"], object),
        "f": np.array(0.5, np.float32),
        "fs": np.float32([0.5]),
        "i": np.array(3),
        "is": np.array([3, 4]),
        "s": np.array("é", object),
        "ss": np.array(["a", "bc"], object),
        **dict.fromkeys(["flat", "rows"], np.int8([[0, 5], [6, 0]])),
    }
    for value, array in expected.items():
        np.testing.assert_array_equal(flow.constant(value), array, strict=True)
    assert [flow.constant("c", f"{call}/Give") for call in "yz"] == [7, 8]


def test_a_constant_without_its_values_says_why(tmp_path, imported):
    proto = weighted()
    proto.graph.initializer[1].dims[0] = 9
    with pytest.raises(gs.InputError, match="'small' cannot be read: its tensor is malformed"):
        imported(proto).constant("small")
    onnx.save(weighted(), tmp_path / "in.onnx", save_as_external_data=True, location="lost")
    (tmp_path / "lost").unlink()
    with pytest.warns(gs.GraphStoreWarning, match="not found"):
        flow = gs.read(tmp_path / "in.onnx")
    with pytest.raises(gs.InputError, match="'top' lies in 'lost', which the import did not find"):
        flow.constant("top")
