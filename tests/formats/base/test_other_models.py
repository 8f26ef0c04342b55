"""Other frameworks' models are named, with the way to ONNX. The files follow the formats' specs."""

import gzip
import io
import pickle
import zipfile

import pytest

import graphstore as gs
from graphstore.formats.base import source
from tests.support.contents import edges_of


def field(number, *parts):
    """A protobuf field of bytes, shorter than 16 KiB."""
    size = len(data := b"".join(parts))
    return (
        bytes([number << 3 | 2, *([size] if size < 128 else [size & 127 | 128, size >> 7])]) + data
    )


def graph_def(name=b"x"):
    return field(1, field(1, name), field(2, b"Placeholder"))


def zipped(name, content, extra=b""):
    entry, data = zipfile.ZipInfo(name), io.BytesIO()
    entry.extra = extra
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr(entry, content)
    return data.getvalue()


META_GRAPH = field(1, field(2, field(1, field(1, b"Placeholder")))) + field(2, graph_def())
SAVED_MODEL = b"\x08\x01" + field(2, META_GRAPH)
HDF5 = b"\x89HDF\r\n\x1a\n" + bytes(100)
FILES = [
    (graph_def(), "TensorFlow frozen graph", "tf2onnx.convert --graphdef"),
    (SAVED_MODEL, "TensorFlow SavedModel", "tf2onnx.convert --saved-model"),
    (META_GRAPH, "TensorFlow checkpoint", "tf2onnx.convert --checkpoint"),
    (b'# A net\nnode {\n  name: "x"\n  op: "Placeholder"\n}', "TensorFlow", "tf2onnx"),
    ('node{name:"y" input:"x" op:"Neg"}'.encode("utf-16"), "TensorFlow", "tf2onnx"),
    (b"saved_model_schema_version: 1\nmeta_graphs {\n}", "TensorFlow", "tf2onnx"),
    (b"\x1c\0\0\0TFL3\x14\0", "TFLite", "tf2onnx.convert --tflite"),
    (HDF5 + b"keras_version", "Keras", "tf2onnx"),
    (zipped("metadata.json", '{"keras_version": "3.0"}'), "Keras", "tf2onnx"),
    (HDF5, "HDF5", "h5py"),
    (zipped("m/data.pkl", b""), "PyTorch", "torch.onnx.export"),
    (zipped("m/data/weights/weight_0", b"", b"FB\2\0ZZ"), "PyTorch", "from_fx"),
    (pickle.dumps(0x1950A86A20F9469CFC6C, 2), "PyTorch", "torch.onnx.export"),
    (b'\x13\0\0\0\0\0\0\0{"__metadata__":{}}', "safetensors", "weights and no operators"),
    (b"GGUF\3\0\0\0" + bytes(16), "GGUF", "weights and no operators"),
    (b"\x18\0\0\0ORTM", "ONNX Runtime", r"\.onnx file"),
    (b'name: "Net"\nlayer {\n  name: "data"\n}', "Caffe", "ONNX"),
]


@pytest.mark.parametrize(("content", "title", "advice"), FILES, ids=[row[1] for row in FILES])
def test_a_model_is_named_by_its_content(file, content, title, advice):
    said = f"looks like .*{title}.*\n.*{advice}"
    for data, name in (content, "m.pb"), (content, "m.onnx"), (gzip.compress(content), "m"):
        with pytest.raises(gs.InputError, match=said):
            gs.read(file(data, name))
    with pytest.raises(gs.InputError, match=said):
        gs.read(file(content, "m"), "onnx")


@pytest.mark.parametrize("length", [*b" #<[{", 200])
def test_the_length_of_a_node_does_not_pass_for_text(file, length):
    with pytest.raises(gs.InputError, match="TensorFlow"):
        gs.read(file(graph_def(b"n" * (length - 15)), "m"))


def test_a_folder_is_named_by_its_model_before_anything_is_read(tmp_path, file, monkeypatch):
    monkeypatch.setattr(source, "check_memory", lambda *_: pytest.fail("a file was loaded"))
    file(b"\x08\xc6\xc1", "fingerprint.pb")
    file(SAVED_MODEL, "saved_model.pb")
    with pytest.raises(gs.InputError, match="TensorFlow SavedModel"):
        gs.read(tmp_path)


@pytest.mark.parametrize("name", ["edges.pb", "edges.pt", "edges.h5"])
def test_a_name_alone_refuses_nothing(file, name):
    assert edges_of(gs.read(file("GGUF,node\nnode,op\n", name), header=False))[1] == ("node", "op")
