import onnx
import pytest

import graphstore as gs


@pytest.fixture
def imported(tmp_path):
    def imported(proto):
        (tmp_path / "in.onnx").write_bytes(proto.SerializeToString())
        return gs.read(tmp_path / "in.onnx")

    return imported


@pytest.fixture
def exported(tmp_path):
    def exported(flow, **options):
        gs.write(flow, tmp_path / "out.onnx", **options)
        return onnx.load(tmp_path / "out.onnx", load_external_data=False)

    return exported
