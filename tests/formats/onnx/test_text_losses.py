"""A model that is written as text draws a warning for what it loses, and for nothing else."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import graphstore as gs
from graphstore.formats.onnx.losses import losses
from tests.support.models import model, weight

FORMS = ["onnxtxt", "textproto", "onnxjson"]


@pytest.fixture
def proto():
    proto = model("""g (float[2] x) => (float[2] y) { a = Add(x, w) y = my.F(a) }
        FUNCTION F (v) => (u) { u = Elu<alpha = 0.1>(v) }""")
    proto.graph.initializer.append(weight("w", 2))
    return proto


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", FORMS)
def test_another_spelling_is_no_loss(tmp_path, imported, proto, form):
    odd = np.float32([-0.0, np.inf, np.nan, -np.nan, 1e-30])
    arrays = [odd, odd.astype(np.float16), np.int64([[-1], [2**62]]), np.bool_(True), odd[:0]]
    proto.graph.initializer.extend(map(numpy_helper.from_array, arrays, "bcdef"))
    proto.graph.node[0].ClearField("domain")
    proto.graph.node[1].doc_string = proto.graph.doc_string = ""
    proto.graph.initializer[0].data_location = TensorProto.DEFAULT
    gs.write(flow := imported(proto), tmp_path / f"m.{form}")
    assert gs.read(tmp_path / f"m.{form}").names == flow.names


def test_the_warning_says_what_is_lost(tmp_path, imported, proto):
    for node in proto.graph.node:
        node.doc_string = "a remark"
    proto.functions[0].attribute_proto.append(helper.make_attribute("slope", 0.5))
    proto.training_info.add()
    lost = (
        "it loses the default attributes of 1 function, the doc string of 2 nodes, "
        "the training graphs of the model\n"
    )
    with pytest.warns(gs.GraphStoreWarning, match=lost):
        gs.write(imported(proto), tmp_path / "m.onnxtxt")


@pytest.mark.parametrize("form", FORMS)
def test_no_text_keeps_the_fields_of_a_later_onnx(tmp_path, file, proto, form):
    flow = gs.read(file(proto.SerializeToString() + b"\xf8\x07\x2a", "in.onnx"))
    with pytest.warns(gs.GraphStoreWarning, match="loses the unknown fields of the model"):
        gs.write(flow, tmp_path / f"m.{form}")


@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [
        ("w = {0.0}", "w = {-0.0}", "the values of 1 tensor"),
        ("w = {0.0}", "w = {nan}", "the values of 1 tensor"),
        ("alpha = 0.5", "alpha = 0.50001", "the value of 1 attribute"),
        ("float x", "float[] x", "the shape of 1 type"),
        ("float[0] y", "float[?] y", "the size of 1 dimension"),
    ],
)
def test_a_small_change_is_a_loss(old, new, lost):
    text = "g (float x) => (float[0] y) <float w = {0.0}> { y = Elu<alpha = 0.5>(w) }"
    assert losses(model(text), model(text.replace(old, new))) == [lost]


def test_a_tensor_without_its_values_cannot_be_written(tmp_path, imported, proto):
    proto.graph.initializer[0].raw_data = b""
    with pytest.raises(gs.InputError, match="no faithful text form"):
        gs.write(imported(proto), tmp_path / "m.onnxtxt")
