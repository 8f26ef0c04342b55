"""A large file is read as `read` reads it."""

import random

import pytest

from graphstore.system import pages


@pytest.mark.parametrize("error", [0, -1, 1, 600])
def test_a_file_is_read_whole_whatever_size_it_had(tmp_path, monkeypatch, error):
    monkeypatch.setattr(pages, "_BYTES_PER_THREAD", 100)
    (path := tmp_path / "file").write_bytes(content := random.Random(0).randbytes(1001))
    with path.open("rb") as file:
        assert pages.read_whole(file, len(content) + error) == content
