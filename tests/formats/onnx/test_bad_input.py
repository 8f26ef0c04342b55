"""What is no sound model is refused by name, and what is no model cannot be written as one."""

import contextlib
import random
import warnings

import pytest

import graphstore as gs
from tests.support.examples import EXAMPLE_MODEL
from tests.support.models import model, weight

BRANCHES = "g (c) => (y) { [pick] y = If(c) <then_branch = t %s, else_branch = e () => (c) {}> }"
DOUBLING = "".join(
    f"FUNCTION F{i} (v) => (u) {{ t = my.F{i + 1}(v) u = my.F{i + 1}(t) }}" for i in range(40)
)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            BRANCHES % "() => (r) { [one] r = Neg(c) [two] r = Abs(c) }",
            "'r' is produced twice in scope 'pick/then_branch': .*'one'.*'two'",
        ),
        (BRANCHES % "(z) => (z) {}", "'pick' at the top level .* 1 argument instead of 0"),
        (BRANCHES % "() => (c, c) {}", "'pick' at the top level .* 2 results instead of 1"),
        (
            BRANCHES % "() => (r) { [spin] r = Loop(c, c, c) <body = b (i, k) => (k, k) {}> }",
            "spin' in scope 'pick/then_branch' .* 2 arguments instead of 3",
        ),
        (
            "g (x) => (y) { y = my.F(x, x) } FUNCTION F (v) => (v) {}",
            "'y' at the top level .* 1 argument instead of 2",
        ),
        (
            "g (x) => (y) { y = my.F(x) } FUNCTION F (v) => (u) { u = Neg(x) }",
            "in scope 'y/F' needs the value 'x'",
        ),
        (
            """g (x) => (y) { y = my.F(x) } FUNCTION F (v) => (u) { u = my.G(v) }
            FUNCTION G (v) => (u) { [again] u = my.F(v) }""",
            "recursive: 'F' -> 'G' -> 'F', by the node 'again' in the function 'G'",
        ),
        ("g (x) => (x) {}" + "FUNCTION F (v) => (v) {}" * 2, "'F' .* is defined twice"),
        ("g (x) => (y) { y = my.F0(x) }" + DOUBLING, "past 10,000,000 nodes"),
        ("g () => (w) <float w = {1}, float w = {2}> {}", "'w' is produced twice in the graph 'g'"),
    ],
)
def test_an_unsound_model_is_refused_and_nothing_is_stored(file, store, text, said):
    with pytest.raises(gs.InputError, match=said):
        gs.import_files(store, "m", file(model(text).SerializeToString(), "m.onnx"))
    assert not store.list()


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"a,b\n1,2\n",
        b"version https://git-lfs.github.com/spec/v1\n",
        b"ir_version: 8 graph {",
        b"<ir_version: 8> g (",
        b'{"ir_version": []}',
        b"ir_version: 8 graph {" + b"node { attribute { g {" * 2000,
        weight("a tensor").SerializeToString(),
    ],
    ids=range(8),
)
def test_what_is_not_a_model(file, content):
    with pytest.raises(gs.InputError, match=r"m\.onnx' is not a whole ONNX model"):
        gs.read(file(content, "m.onnx"))


def test_a_syntax_error_has_its_place_and_cause(file):
    with pytest.raises(gs.InputError, match=r"line: 2 .* Expected character \).*\nCorrect"):
        gs.read(file("<ir_version: 8>\ng (" + "x" * 300 + "]", "m.onnxtxt"))


def test_a_model_cut_short_at_any_byte(file):
    data = EXAMPLE_MODEL.read_bytes()
    for length in range(len(data)):
        with pytest.raises(gs.InputError, match="not a whole ONNX model"):
            gs.read(file(data[:length], "m.onnx"))


def test_a_model_cut_short_between_its_operator_sets(imported):
    proto = model("g (x) => (y) { a = Neg(x) y = my.F(a) }")
    standard, own = proto.opset_import.pop(0), proto.opset_import[0]
    with pytest.raises(gs.InputError, match="does not import the standard operator set"):
        imported(proto)
    own.CopyFrom(standard)
    with pytest.warns(gs.GraphStoreWarning, match="uses the domain 'my'"):
        imported(proto)


def test_damage_is_refused_or_kept_as_it_is(file, exported):
    rng, kept = random.Random(0), 0
    for _ in range(150):
        data = bytearray(EXAMPLE_MODEL.read_bytes())
        data[rng.randrange(len(data))] = rng.randrange(256)
        with contextlib.suppress(gs.InputError), warnings.catch_warnings(action="ignore"):
            proto = exported(gs.read(file(bytes(data), "m.onnx")))
            assert proto == proto.FromString(bytes(data))
            kept += 1
    assert 0 < kept < 150


def test_only_an_imported_model_can_be_written_as_one(tmp_path):
    flow, path = gs.read(EXAMPLE_MODEL), tmp_path / "out.onnx"
    for graph, options, said in [
        (gs.Graph.from_edges([0], [1]), {}, "is a plain graph"),
        (flow.reverse(), {}, "is a plain graph"),
        (gs.Dataflow.from_ops([gs.Op("", "Neg", ["x"], ["y"])]), {}, "built from operators"),
        (flow, {"nodes": tmp_path / "nodes.csv"}, "ONNX with the option nodes"),
        (flow, {"format": "csv", "sort": True}, "CSV with the option sort"),
        (flow, {"format": "csv", "nodes": tmp_path / "nodes.onnx"}, "cannot hold a node table"),
    ]:
        with pytest.raises(gs.InputError, match=said):
            gs.write(graph, path, **options)
    assert not list(tmp_path.iterdir())
