"""Weights in files beside a model."""

import hashlib
import io
import os
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import graphstore as gs
from graphstore.errors import GraphStoreWarning
from graphstore.formats.onnx import external, writer
from tests.support.models import evaluate, model, weight, weighted

FEEDS = {"c": True, "x": np.ones(2048, np.float32)}


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "source" / "m.onnx"
    path.parent.mkdir()
    onnx.save(weighted(), path, save_as_external_data=True, location="w", convert_attribute=True)
    return path


def refer(path, **reference):
    """Change where the model at `path` says that its first weight is."""
    proto = onnx.load(path, load_external_data=False)
    for entry in proto.graph.initializer[0].external_data:
        entry.value = reference.get(entry.key, entry.value)
    path.write_bytes(proto.SerializeToString())


def test_external_data_comes_in_and_goes_out_either_way(tmp_path, source, store, imported):
    flow = store.load(store.save("m", gs.read(source)))
    assert not gs.diff(flow, imported(weighted()))
    for name, external_data in ("kept", None), ("beside", True), ("inside", False):
        gs.write(flow, path := tmp_path / f"{name}.onnx", external_data=external_data)
        assert (tmp_path / f"{name}.onnx.data").exists() == (name != "inside")
        assert onnx.load(path) == onnx.load(source)
        np.testing.assert_equal(evaluate(path, FEEDS), evaluate(tmp_path / "in.onnx", FEEDS))


def test_a_model_can_replace_its_own_files(tmp_path, imported):
    gs.write(imported(weighted()), path := tmp_path / "m.onnx.gz", external_data=True)
    gs.write(flow := gs.read(path), path)
    assert (tmp_path / "m.onnx.data").stat().st_size == 4 * 4 * 2048
    assert not gs.diff(gs.read(path), flow)


def test_what_one_file_cannot_hold_goes_beside_it(tmp_path, monkeypatch, imported, exported):
    monkeypatch.setattr(writer, "LARGEST_MESSAGE", 20_000)
    flow = imported(weighted())
    with pytest.raises(gs.InputError, match="at most 2 GiB"):
        exported(flow, external_data=False)
    with pytest.raises(gs.InputError, match="at most 2 GiB"):
        gs.write(flow, "-", "onnx")
    assert exported(flow).ByteSize() < 2000
    assert not gs.diff(gs.read(tmp_path / "out.onnx"), flow)


def test_a_stream_has_no_folder(source, monkeypatch, capsysbinary):
    gs.write(flow := gs.read(source), "-", "onnx")
    assert onnx.load_from_string(capsysbinary.readouterr().out) == onnx.load(source)
    with pytest.raises(gs.InputError, match="is a stream"):
        gs.write(flow, "-", "onnx", external_data=True)
    monkeypatch.chdir(source.parent)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(source.read_bytes())))
    with pytest.warns(GraphStoreWarning, match="standard input keeps 4 tensors in 'w'"):
        gs.read("-")


def test_missing_data_is_a_warning_and_the_references_stay(source, store, exported):
    (source.parent / "w").unlink()
    with pytest.warns(GraphStoreWarning, match="4 tensors in 'w', not found"):
        flow = store.load(store.save("m", gs.read(source)))
    assert exported(flow) == onnx.load(source, load_external_data=False)


def test_new_data_does_not_pass_for_missing_data(source, exported):
    refer(source, location="./out.onnx.data")
    with pytest.warns(GraphStoreWarning), pytest.raises(gs.InputError, match="were missing"):
        exported(gs.read(source))


@pytest.mark.parametrize(
    ("reference", "said"),
    [
        ({"location": "../private"}, "outside the model's folder"),
        ({"location": "sub/../../absent"}, "outside the model's folder"),
        ({"location": "..\\private"}, "outside the model's folder"),
        ({"location": "{folder}/private"}, "outside the model's folder"),
        ({"location": "link"}, "links to a place outside"),
        ({"location": "up/private"}, "links to a place outside"),
        ({"location": "pipe"}, "not a regular file"),
        ({"location": ""}, "no file's name"),
        ({"length": "999999"}, "has 32,768 bytes"),
        ({"length": "8196"}, r"8,196 bytes of 'w', but a float\[2048\] has 8,192"),
        ({"length": "4"}, r"4 bytes of 'w', but a float\[2048\] has 8,192"),
        ({"length": "", "offset": "32000"}, "has 32,768 bytes, and so not 32,000 to 40,192"),
        ({"offset": "-1"}, "has 32,768 bytes"),
        ({"offset": "first"}, "no numeric offset"),
    ],
)
def test_a_bad_reference_is_refused(tmp_path, source, reference, said):
    (tmp_path / "private").write_bytes(bytes(1 << 16))
    (source.parent / "link").symlink_to(tmp_path / "private")
    (source.parent / "up").symlink_to(tmp_path)
    os.mkfifo(source.parent / "pipe")
    refer(source, **{key: value.format(folder=tmp_path) for key, value in reference.items()})
    with pytest.raises(gs.InputError, match=f"the tensor 'top' .*{said}"):
        gs.read(source)


def test_a_model_and_its_data_may_both_be_links_into_one_folder(tmp_path, source):
    for name in "m.onnx", "w":
        (tmp_path / "view").mkdir(exist_ok=True)
        (tmp_path / "view" / name).symlink_to(source.parent / name)
    assert not gs.diff(gs.read(tmp_path / "view" / "m.onnx"), gs.read(source))


def test_a_failed_export_leaves_the_old_files(tmp_path, source, monkeypatch):
    def files():
        return {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}

    def fill_the_disk(*_):
        raise OSError(28, "No space left on device")

    gs.write(flow := gs.read(source), tmp_path / "out.onnx")
    before = files()
    for step in "write_external", "encode":
        with monkeypatch.context() as patch:
            patch.setattr(writer, step, fill_the_disk)
            with pytest.raises(gs.InputError, match="No space left"):
                gs.write(gs.extract(flow, "x", "a"), tmp_path / "out.onnx")
        assert files() == before


def outside(proto):
    """The names of the tensors that are external data, wherever they are."""
    found, messages = set(), [proto]
    for message in messages:  # It grows.
        if isinstance(message, TensorProto) and message.data_location == TensorProto.EXTERNAL:
            found.add(message.name)
        for field, value in message.ListFields():
            if field.message_type:
                messages += [value] if hasattr(value, "ListFields") else value
    return found


SIZES = numpy_helper.from_array(np.ones(200, np.int64), "s")
SPLIT = f"{','.join(f'p{i}' for i in range(200))} = Split(v, t) r = Add(p0, p199)"
BRANCHES = (
    "If(c) <then_branch = a () => ({0} r) {{ {1} }}, else_branch = b () => ({0} r) {{ {1} }}>"
)
CONSTANT = "t = Constant<value = int64 {0}>()"


@pytest.mark.parametrize(
    ("steps", "functions"),
    [
        (SPLIT.replace("v, t", "v, s"), ""),
        (f"t = Identity(s) {SPLIT}", ""),
        (f"t = Cast<to = 7>(s) {SPLIT}", ""),
        (f"{CONSTANT} {SPLIT}", ""),
        ("t = Identity(s) r = " + BRANCHES.format("float[1]", SPLIT), ""),
        (f"t = {BRANCHES.format('int64[200]', 'r = Identity(s)')} {SPLIT}", ""),
        ("r = my.F(v, s)", f"FUNCTION F (v, t) => (r) {{ {SPLIT} }}"),
        ("r = my.F(v)", f"FUNCTION F (v) => (r) {{ {CONSTANT} {SPLIT} }}"),
        (f"t = my.F() {SPLIT}", f"FUNCTION F () => (t) {{ {CONSTANT} }}"),
        (
            "r = my.G(s, v)",
            f"FUNCTION F (v, t) => (r) {{ {SPLIT} }} FUNCTION G (a, b) => (r) {{ r = my.F(b, a) }}",
        ),
        (
            "r = my.F<k = int64 {0}>(v)",
            f"FUNCTION F <k> (v) => (r) {{ t = Constant<value: tensor = @k>() {SPLIT} }}",
        ),
    ],
    ids=range(11),
)
def test_what_shape_inference_reads_stays_inside(tmp_path, imported, exported, steps, functions):
    proto = model(f"""g (bool c, float[2048] x) => (float[1] r) {{
        u = Add(x, w) v = Gather(u, table) {steps} }} {functions}""")
    table = numpy_helper.from_array(np.arange(200), "table")
    proto.graph.initializer.extend(
        [weight("w"), table, SIZES][: 2 if "{0}" in steps + functions else 3]
    )
    for node in (node for graph in (proto.graph, *proto.functions) for node in graph.node):
        for attribute in (a for a in node.attribute if a.HasField("t")):
            attribute.t.CopyFrom(SIZES)
    assert outside(exported(imported(proto), external_data=True)) == {"w", "table"}
    expected = 2 + numpy_helper.to_array(weight("w"))[[0, 199]].sum(keepdims=True)
    np.testing.assert_allclose(evaluate(tmp_path / "out.onnx", FEEDS)["r"], expected, rtol=1e-6)


def test_what_inference_reads_comes_inside_though_it_was_outside(tmp_path, exported):
    proto = model("""g (float[1,1,2,2] x) => (float[16] y) {
        k = Identity(scales) r = Resize(x, , k) t = Reshape(r, s) y = Add(t, bias) }""")
    tensors = {"scales": np.float32([1, 1, 2, 2]), "s": np.int64([16]), "bias": np.float32([1])}
    proto.graph.initializer.extend(map(numpy_helper.from_array, tensors.values(), tensors))
    onnx.save(proto, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    assert outside(exported(gs.read(tmp_path / "m.onnx"))) == {"bias"}
    feeds = {"x": np.ones((1, 1, 2, 2), np.float32)}
    assert evaluate(tmp_path / "out.onnx", feeds)["y"].tolist() == [2] * 16


@pytest.fixture
def unusual():
    """With a large tensor in each place where onnx.load does not look."""
    proto = model(f"""g (bool c, float[2048] x) => (float[2048] y) {{
        a = Add(x, w) k = Constant<value = float {{0}}>() b = Add(a, k) y = my.F(c, b) }}
        FUNCTION F (c, v) => (u) {{ d = Constant<value: tensor = @shift>() e = Add(v, d)
            u = {BRANCHES.format("float[2048]", "r = Add(e, inner)")} }}""")
    indices = numpy_helper.from_array(np.arange(1000), "indices")
    sparse = helper.make_sparse_tensor(weight("sparse", 1000), indices, [2048])
    proto.graph.initializer.append(weight("w"))
    proto.graph.sparse_initializer.append(sparse)
    proto.graph.node[1].attribute[0].CopyFrom(helper.make_attribute("sparse_value", sparse))
    proto.functions[0].attribute_proto.append(helper.make_attribute("shift", weight("default")))
    for branch in proto.functions[0].node[2].attribute:
        branch.g.initializer.append(weight("inner"))
    proto.training_info.add().algorithm.initializer.append(weight("moment"))
    return proto


def test_what_onnx_would_not_load_stays_inside(tmp_path, unusual, imported, exported):
    assert outside(exported(flow := imported(unusual), external_data=True)) == {"w"}
    assert not outside(onnx.load(tmp_path / "out.onnx"))
    assert not gs.diff(gs.read(tmp_path / "out.onnx"), flow)


def test_only_the_size_of_a_file_drives_it_outside(monkeypatch, unusual, imported, exported):
    unusual.training_info[0].algorithm.initializer[0].CopyFrom(weight("moment", 20_000))
    monkeypatch.setattr(writer, "LARGEST_MESSAGE", 70_000)
    with pytest.warns(GraphStoreWarning, match="'moment' goes beside the model.*2 GiB"):
        assert outside(exported(imported(unusual))) == {"w", "moment"}


def referring(folder, tensors, data, **entries):
    """The path of a model whose (type, dims, offset) are all in one file, with no lengths."""
    proto = model("g (float x) => (float y) { y = Neg(x) }")
    for number, (data_type, dims, offset) in enumerate(tensors):
        tensor = proto.graph.initializer.add(name=f"w{number}", data_type=data_type, dims=dims)
        tensor.data_location = TensorProto.EXTERNAL
        for key, value in {"location": "w", "offset": str(offset), **entries}.items():
            tensor.external_data.add(key=key, value=value)
    (folder / "w").write_bytes(data)
    (folder / "m.onnx").write_bytes(proto.SerializeToString())
    return folder / "m.onnx"


@pytest.mark.parametrize("entries", [{}, {"length": "0"}])
def test_a_missing_length_follows_from_type_and_shape(tmp_path, exported, entries):
    types = set(TensorProto.DataType.values()) - {TensorProto.UNDEFINED, TensorProto.STRING}
    cases = [(t, dims, t) for t in sorted(types) for dims in ([], [0], [5], [3, 3])]
    data = bytes(range(256))
    flow = gs.read(referring(tmp_path, cases, data, **entries))
    written = exported(flow, external_data=False).graph.initializer
    for (data_type, dims, offset), tensor in zip(cases, written, strict=True):
        zeros = np.zeros(dims, helper.tensor_dtype_to_np_dtype(data_type))
        assert tensor.raw_data == data[offset:][: len(numpy_helper.from_array(zeros).raw_data)]


def test_weights_that_were_stored_too_long_are_exported_right(tmp_path, monkeypatch, exported):
    path = referring(tmp_path, [(TensorProto.FLOAT, [500], at) for at in (0, 2000)], bytes(4000))
    with monkeypatch.context() as patch:
        patch.setattr(external, "raw_length", lambda _: None)  # As release 0.1 read it.
        flow = gs.read(path)
    written = exported(flow, external_data=False).graph.initializer
    assert [len(tensor.raw_data) for tensor in written] == [2000, 2000]


def test_a_checksum_is_checked(tmp_path):
    def read(data, checksum):
        return gs.read(referring(tmp_path, [(TensorProto.UINT8, [4], 2)], data, checksum=checksum))

    whole = hashlib.sha1(b"..data..").hexdigest()
    flow = read(b"..data..", whole)
    assert not gs.diff(read(b"..data..", whole.upper()), flow)
    assert not gs.diff(read(b"..data..", hashlib.sha1(b"data").hexdigest()), flow)
    for changed in b"..date..", b"..data.!":
        with pytest.raises(gs.InputError, match=f"'w' is not the data that .* not {whole}"):
            read(changed, whole)
    with pytest.warns(GraphStoreWarning, match="no SHA-1: not checked"):
        read(b"..data..", "crc:1234")
