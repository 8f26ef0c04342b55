"""Two models that compute or expose different things are never equal."""

import os
import random
import sys
from contextlib import suppress

import numpy as np
import onnx
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidGraph

import graphstore as gs
from tests.support import model_edits
from tests.support.examples import EXAMPLE_MODEL, ROOT
from tests.support.model_edits import EDITS, copy_of, random_model, renamed
from tests.support.models import LIGHT, evaluate, model, weight, weighted

SEEDS = int(os.environ.get("GRAPHSTORE_EDIT_SEEDS", "10"))


def lines(changes):
    return [line for kind in changes.counts for line in changes.lines(kind)]


@pytest.fixture
def differences(imported):
    """The lines by name, once the models are seen to differ without names too."""

    def differences(old, new):
        old, new = (imported(model(m) if isinstance(m, str) else m) for m in (old, new))
        found = lines(gs.diff(old, new))
        assert bool(gs.diff(old, new, ignore_names=True)) == bool(found)
        return found

    return differences


def results_of(proto, condition):
    """Fed and read by position."""
    x, z = np.random.default_rng(0).normal(size=(2, 2, 2, 2)).astype(np.float32)
    names = [value.name for value in proto.graph.input]
    feed = dict(zip(names, (condition, x, z), strict=True))
    return np.array(list(evaluate(proto.SerializeToString(), feed).values()))


def test_a_random_edit_that_changes_the_results_is_a_difference(imported):
    telling = 0
    for seed in range(SEEDS):
        rng, edit = random.Random(seed), EDITS[seed % len(EDITS)]
        edited = copy_of(proto := random_model(rng))
        with suppress(IndexError):  # The model has nothing of that kind.
            edit(edited, rng)
        old, condition = imported(proto), rng.random() < 0.5
        before = results_of(proto, condition)
        assert not gs.diff(old, imported(renamed(proto, rng)), ignore_names=True), seed
        unnamed = gs.diff(old, imported(renamed(edited, rng)), ignore_names=True)
        if edit is model_edits.insertion:
            assert [unnamed.counts[f"{fate}_nodes"] for fate in ("removed", "changed")] == [0, 0]
        with suppress(Fail, InvalidGraph):
            if np.array_equal(before, results_of(edited, condition), equal_nan=True):
                continue
            telling += 1
            assert gs.diff(old, imported(edited)), seed
            assert unnamed, seed
    assert telling > SEEDS // 4


BRANCH = """g (c, x) => (y, z) {{ y, z = If(c) <else_branch = e () => (p, q) {{ p = Abs(x)
    q = Sin(x) }}, then_branch = t () => ({}) {{ a = Neg(x) b = Cos(x) }}> }}"""
LOOP = """g (n, x) => (y, z) {{ y, z = Loop(n, "", x, x) <body = b (i, go, {}) => (go, r, s) {{
    r = Neg(p) s = Abs(q) }}> }}"""


@pytest.mark.parametrize(
    ("text", "old", "new", "line"),
    [
        (BRANCH, "a, b", "b, a", "~ output y/then_branch/output:a: position 0 => 1"),
        (LOOP, "p, q", "q, p", "~ input y/body/q: position 3 => 2"),
        ("g ({}) => (y) {{ y = Sub(a, b) }}", "a, b", "b, a", "~ input b: position 1 => 0"),
        ("g (x) => ({}) {{ y = Neg(x) }}", "x, y", "y, x", "~ output output:y: position 1 => 0"),
        (
            "g (x) => (a) {{ {} = Split(x) }}",
            "a, b",
            "a, b, c",
            "~ operator a (Split): outputs 2 => 3",
        ),
        (
            "g (x) => (a) {{ a, {} = Dropout(x) }}",
            "mask",
            '""',
            "~ operator a (Dropout): omitted outputs [] => [1]",
        ),
        (
            "g (x, k) => (y) {{ y = Clip(x, {}) }}",
            '"", k',
            "k",
            "~ operator y (Clip): omitted operands [1] => []",
        ),
        (
            "g (a, b) => (y) {{ y = Where({}) }}",
            "a, a, b",
            "a, b, a",
            "~ edge b -> y: dst_port 2 => 1",
        ),
        (
            "g (x) => ({} y) {{ y = Neg(x) }}",
            "float[2]",
            "float[n]",
            '~ output output:y: type "float[2]" => "float[n]"',
        ),
    ],
)
def test_a_difference_is_named(differences, text, old, new, line):
    assert line in differences(text.format(old), text.format(new))


def test_an_opset_shows_once_for_each_type(imported, differences):
    text = "g (x) => (y) { b = Neg(x) a = Neg(b) y = Softmax(a) }"
    old, new = model(text, 11), model(text, 13)
    assert differences(old, new) == [
        "~ operator a (Neg): opset 11 => 13",
        "~ operator y (Softmax): opset 11 => 13",
    ]
    assert gs.diff(imported(old), imported(new)).summary["changed_opsets"] == [
        {"domain": "", "old": 11, "new": 13, "operators": 3}
    ]


def test_what_a_model_does_not_use_is_no_difference(differences):
    new = copy_of(old := model("g (x) => (y) { y = Neg(x) } FUNCTION F (a) => (b) { b = Abs(a) }"))
    new.producer_name = new.doc_string = new.graph.node[0].doc_string = new.graph.name = "other"
    new.ir_version, new.opset_import[1].version, new.opset_import[0].domain = 9, 2, "ai.onnx"
    del new.functions[:]
    assert differences(old, new) == []


def test_a_function_has_its_own_opset(differences):
    old = model("g (x) => (y) { y = my.F(x) } FUNCTION F (a) => (b) { b = Softmax(a) }", 11)
    for holder, line in [
        (lambda m: m.functions[0].opset_import[0], "y/F/b (Softmax): opset 11 => 13"),
        (lambda m: m.opset_import[0], "y/F/b (Softmax): opset of the model 11 => 13"),
        (lambda m: m.opset_import[1], "y (F): opset 1 => 13"),
    ]:
        holder(new := copy_of(old)).version = 13
        assert differences(old, new) == [f"~ operator {line}"]


def test_a_default_counts_behind_a_reference_that_is_left_unset(differences):
    text = """g (x) => (y) {{ y = my.G(x) }}
        FUNCTION G <a> (x) => (y) {{ y = my.F<b: float = @a>(x) }}
        FUNCTION F <b: float = {}> (x) => (y) {{ y = Elu<alpha: float = @b>(x) }}"""
    (line,) = differences(text.format(0.5), text.format(0.25))
    assert line.startswith("~ operator y/G/y (F): default of b ")


def test_a_default_graph_counts_with_its_weights_and_calls(differences):
    old = model("""g (c) => (y) { y = my.F(c) }
        FUNCTION F <way: graph = t () => (r) { r = my.Inner(w) }> (c) => (u) {
            u = If(c) <then_branch: graph = @way, else_branch: graph = @way> }
        FUNCTION Inner (a) => (b) { b = Neg(a) }""")
    old.functions[0].attribute_proto[0].g.initializer.append(weight("w"))
    trained, rewritten = copy_of(old), copy_of(old)
    trained.functions[0].attribute_proto[0].g.initializer[0].CopyFrom(weight("w", seed=1))
    rewritten.functions[1].node[0].op_type = "Abs"
    assert [len(differences(old, new)) for new in (old, trained, rewritten)] == [0, 1, 1]


def test_an_initializer_among_the_inputs_can_be_overridden_from_ir_4_on(imported, differences):
    new = model("g (x, w) => (y) <float w = {1}> { y = Add(x, w) }")
    old, fixed = copy_of(new), copy_of(new)
    old.ir_version = 3
    del fixed.graph.input[1]
    for constant in old, fixed:
        assert differences(constant, new) == [
            "~ constant w: overridable false => true; position null => 1"
        ]
    for proto, is_an_input in (old, False), (new, True):
        other = copy_of(proto)
        other.graph.input[1].name = other.graph.initializer[0].name = "v"
        other.graph.node[0].input[1] = "v"
        assert bool(gs.diff(imported(proto), imported(other), ignore_names=True)) == is_an_input


CALLS = """g (float[2] x, double[2] d) => (y, z, e) { y = my.F<a = 0.5>(x) z = my.F<a = 0.25>(x)
    e = my.F<a = 0.5>(d) } FUNCTION F <a> (p) => (r) { q = Neg(p) r = Elu<alpha: float = @a>(q) }"""


def test_cuts_differ_in_what_they_take_from_their_place(imported):
    flow = imported(model(CALLS))
    y, again, z, e = (gs.extract(flow, "q", "r", scope=f"{call}/F") for call in "yyze")
    assert not gs.diff(y, again)
    assert lines(gs.diff(y, z)) == ['~ operator r (Elu): alpha of the call "0.5" => "0.25"']
    assert lines(gs.diff(y, e)) == ['~ input q: inferred type "float[2]" => "double[2]"']
    (later := model(CALLS)).functions[0].opset_import[0].version = 19
    cut = gs.extract(imported(later), "q", "r", scope="y/F")
    assert lines(gs.diff(y, cut)) == ["~ operator r (Elu): opset 18 => 19"]


def test_models_are_compared_without_the_onnx_package(imported, monkeypatch):
    (later := model(CALLS)).functions[0].opset_import[0].version = 19
    a, b = imported(model(CALLS)), imported(later)
    c, d = (gs.extract(a, "q", "r", scope=scope) for scope in ("y/F", "z/F"))
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, "graphstore.formats.onnx.dialect", raising=False)
    found = [bool(gs.diff(*pair)) for pair in [(a, a), (a, b), (c, c), (c, d)]]
    assert found == [False, True, False, True]


def test_a_model_that_the_first_release_stored(imported):
    old = gs.Store(ROOT / "tests/frozen/0.1/store", read_only=True).load("refiner")
    proto = onnx.load(EXAMPLE_MODEL)
    assert not gs.diff(old, imported(renamed(proto, random.Random(0))), ignore_names=True)
    proto.graph.input.reverse()
    assert gs.diff(old, imported(proto)).changed_nodes == ["steps", "x"]


def test_the_summary_counts_weights_wherever_they_lie(imported):
    new = copy_of(old := weighted())
    new.graph.initializer[0].CopyFrom(weight("top", seed=7))
    new.functions[0].node[0].attribute[0].t.CopyFrom(weight("", seed=8))
    new.functions[0].node[2].attribute[0].f = 2
    new.graph.node[2].op_type = "Div"
    for other, ignore_names in (new, False), (renamed(new, random.Random(0)), True):
        assert gs.diff(imported(old), imported(other), ignore_names=ignore_names).summary == {
            "added_operators": {"Div": 1},
            "removed_operators": {"Mul": 1},
            "changed_weights": 2,
            "changed_opsets": [],
        }


def check_renaming(imported, path):
    proto, rng = onnx.load(path), random.Random(0)
    flow = imported(proto)
    assert not gs.diff(flow, imported(renamed(proto, rng)), ignore_names=True)
    model_edits.insertion(proto, rng)
    changes = gs.diff(flow, imported(renamed(proto, rng)), ignore_names=True)
    assert [changes.counts[f"{fate}_nodes"] for fate in ("added", "removed", "changed")] == [
        1,
        0,
        0,
    ]
    assert changes.counts["added_edges"] == changes.counts["removed_edges"] + 1


def test_a_real_model_under_other_names(imported):
    check_renaming(imported, LIGHT / "light_squeezenet.onnx")


def test_silero_under_other_names(imported, corpus):
    check_renaming(imported, corpus / "onnx/silero/silero_vad_v5.1.2.onnx")
