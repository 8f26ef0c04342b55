import logging

import pytest

import graphstore as gs


@pytest.fixture
def file(tmp_path):
    def write(content, name="edges.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(file):
    return lambda content, **options: gs.read(file(content), **options)


@pytest.fixture
def notes(caplog):
    caplog.set_level(logging.INFO, "graphstore")
    return caplog
