"""Outlined models and their pieces, run in ONNX Runtime beside the original."""

import numpy as np
import onnx
import pytest

import graphstore as gs
from tests.support.models import LIGHT, backwards, evaluate, model, weighted

RANDOM = np.random.default_rng(0)


@pytest.fixture
def results(tmp_path):
    def results(flow, values):
        gs.write(flow, tmp_path / "run.onnx")
        return evaluate(tmp_path / "run.onnx", values)

    return results


@pytest.fixture
def check(results, tmp_path):
    def check(flow, groups, values):
        expected = results(flow, values)
        split = gs.outline(flow, groups)
        np.testing.assert_equal(results(split, values), expected)
        onnx.checker.check_model(tmp_path / "run.onnx", full_check=True)
        assert not gs.diff(split, gs.read(tmp_path / "run.onnx"))
        return split

    return check


@pytest.fixture
def run_in_pieces(results):
    """Each group of a scope and each other operator, as a model of its own."""

    def run_in_pieces(flow, groups, values, scope=""):
        prefix, values = scope and f"{scope}/", dict(values)
        for op in gs.outline(flow, groups).body(scope).ops:
            is_group = op.attrs.get("onnx.domain") == "graphstore"
            nodes = groups[int(op.type.partition("_")[2])] if is_group else prefix + op.name
            if op.type != "Constant":
                values |= results(gs.extract(flow, nodes=nodes), values)
        return values

    return run_in_pieces


def everywhere(flow, supported):
    return [group for s in flow.scopes for group in gs.partition(flow, supported, scope=s)]


def test_silero_outlined_in_every_scope_and_in_pieces(corpus, check, results, run_in_pieces):
    flow = gs.read(corpus / "onnx/silero/silero_vad_v5.1.2.onnx")
    sound, state = RANDOM.random((1, 576), np.float32), RANDOM.random((2, 1, 128), np.float32)
    values = {"input": sound, "state": state, "sr": 16_000}
    groups = everywhere(flow, "op != 'Relu'")
    assert len(groups) > len(flow.scopes)
    check(flow, groups, values)
    branch = flow.scopes[1 + flow.scopes[2].endswith("then_branch")]
    groups = gs.partition(flow, "op != 'Relu'", scope=branch)
    assert len(groups) == 6
    found = run_in_pieces(flow, groups, values, branch)
    outputs = [found[value] for value in flow.body(branch).outputs]
    np.testing.assert_equal(outputs, list(results(flow, values).values()))


def test_a_model_from_before_functions_keeps_its_weights_fixed(check):
    flow = gs.read(LIGHT / "light_squeezenet.onnx")
    assert flow.metadata["ir_version"] == 3
    values = {"data_0": RANDOM.random((1, 3, 224, 224), np.float32)}
    split = check(flow, gs.partition(flow, "op != 'MaxPool'"), values)
    assert (split.metadata["ir_version"], split.body().inputs) == (8, ("data_0",))


@pytest.mark.parametrize("is_external", [False, True])
def test_weights_stay_shared_with_the_original(tmp_path, store, check, is_external):
    options = {"save_as_external_data": is_external, "size_threshold": 0, "convert_attribute": True}
    onnx.save(weighted(), tmp_path / "in.onnx", **options)
    flow = store.load(store.save("whole", gs.read(tmp_path / "in.onnx")))
    values = {"c": True, "x": RANDOM.random(2048, np.float32)}
    split = check(flow, everywhere(flow, "op != 'Mul'"), values)
    sizes = (gs.describe(g)["model"]["weight_bytes"] for g in (flow, split))
    assert len(set(sizes)) == 1
    before = set(store.path.rglob("*"))
    np.testing.assert_equal(
        store.load(store.save("split", split)).constant("top"), flow.constant("top")
    )
    added = b"".join(p.read_bytes() for p in set(store.path.rglob("*")) - before if p.is_file())
    assert added
    assert flow.constant("top").tobytes() not in added


CALLED_TWICE = """g (float[2] x) => (float[2] y) {
    a = my.Outer<slope = 0.25>(x) y = my.Outer(a) }
    FUNCTION Outer<slope: float = 0.5> (v) => (u) {
        n = Neg(v) u = my.Inner<alpha: float = @slope>(n) }
    FUNCTION Inner<alpha> (p) => (r) {
        q = LeakyRelu<alpha: float = @alpha>(p) s = Neg(q) r = Exp(s) }"""


@pytest.mark.parametrize("calls", [["a"], ["y"], ["a", "y"]])
def test_a_group_in_one_call_of_a_function_leaves_the_others_alone(imported, check, calls):
    flow = imported(model(CALLED_TWICE))
    groups = [[f"{call}/Outer/u/Inner/{value}" for value in "qs"] for call in calls]
    split = check(flow, groups, {"x": np.float32([1, -2])})
    assert len(split.scopes) == len(flow.scopes) + len(calls)


def test_a_cut_and_an_outlined_model_can_be_outlined_and_cut(imported, check, results):
    flow, values = imported(model(CALLED_TWICE)), {"x": np.float32([1, -2])}
    twice = check(check(flow, [["a"]], values), [["group_0", "y"]], values)
    assert [op.name for op in twice.body().ops] == ["group_0_2"]
    cut = gs.extract(flow, "p", "r", scope="a/Outer/u/Inner")
    values = {"p": np.float32([-4, 1])}
    piece = gs.extract(check(cut, [["q", "s"]], values), nodes="group_0/group_0/q")
    assert results(piece, values)["q"].tolist() == [-1, 1]


def test_an_unsorted_scope_comes_out_sorted(imported, check):
    text = "g (float[2] x) => (float[2] y) { a = Neg(x) b = Abs(a) c = Exp(b) y = Add(a, c) }"
    check(imported(backwards(model(text))), [["b", "a"], ["y"]], {"x": np.float32([1, 2])})


def test_what_is_declared_of_a_value_goes_with_it(imported, exported):
    text = """g (float[2] x) => (float[2] y) <float[n] a, float[m] b> {
        a = my.Odd(x) b = my.Odd(a) y = my.Odd(b) }"""
    split = gs.outline(imported(model(text)), [["a", "b"]])
    assert (split.value_type("a"), split.value_type("b")) == ("float[n]", "float[m]")
    assert [value.name for value in exported(split).graph.value_info] == ["b"]


def test_training_graphs_are_dropped_with_a_warning(imported, exported):
    proto = model("g (float[2] x) => (float[2] y) { y = Neg(x) }")
    proto.training_info.add()
    with pytest.warns(gs.GraphStoreWarning, match="no training graphs"):
        assert not exported(gs.outline(imported(proto), [["y"]])).training_info


def test_a_body_s_value_is_renamed_if_its_namesake_moves_ahead(imported, check, results):
    flow = imported(
        model("""g (float[2] x, bool c) => (float[2] y) { a = Abs(x) e = Erf(x)
            i = If(c) <then_branch = p () => (float[2] r) { t = Neg(x) r = Exp(t) },
                else_branch = q () => (float[2] t) { t = Cos(x) }>
            t = Sin(a) y = Add(t, i) }""")
    )
    for c in True, False:
        values = {"x": np.float32([1, 2]), "c": c}
        check(flow, [["a", "t"]], values)
        values |= results(gs.extract(flow, nodes=["a", "t"]), values)
        piece = gs.extract(flow, nodes=["i", "y"])
        np.testing.assert_equal(results(piece, values), results(flow, values))


@pytest.mark.parametrize("group", [["b", "y"], ["first"]])
def test_names_that_are_not_utf8_keep_their_bytes(imported, results, group):
    proto = model("g (float[2] x) => (float[2] y) { [first] QQ = Abs(x) b = Neg(QQ) y = Sin(b) }")
    proto = onnx.load_from_string(proto.SerializeToString().replace(b"QQ", b"\xff\xfe"))
    flow, values = imported(proto), {"x": np.float32([1, 2])}
    np.testing.assert_equal(results(gs.outline(flow, [group]), values), results(flow, values))


def test_what_onnx_runtime_assumes_in_a_graph_is_spelled_out_in_a_function(imported, results):
    text = """g (float[1,2] x) => (float[1,2] y) <float[2] w = {1, 2}> {
        n = SimplifiedLayerNormalization(x, w) y = LayerNormalization(n, w, w) }"""
    proto, values = model(text, opset=14), {"x": np.float32([[1, 2]])}
    proto.opset_import[0].domain = "ai.onnx"
    flow = imported(proto)
    split = gs.outline(flow, [["n", "y"]])
    assert split.op("group_0/group_0/n").attrs["stash_type"] == 1
    np.testing.assert_equal(results(split, values), results(flow, values))
