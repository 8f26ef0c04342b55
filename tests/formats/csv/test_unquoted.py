"""Text without quotes is cut as Arrow cuts it."""

import random

import pyarrow as pa

from graphstore.formats.csv import unquoted
from graphstore.formats.csv.parser import Body

CELLS = ["", "", "a", " é", "sixteen bytes ..", "seventeen bytes .", "x" * 70]
BREAKS = ["\n", "\n", "\r\n", "\r", "\n\n", "\n\r"]


def test_any_lines_give_arrows_columns(monkeypatch):
    rng, refused = random.Random(0), 0
    monkeypatch.setattr(unquoted, "_BLOCK", 300)
    monkeypatch.setattr(unquoted, "_BLOCKS_AT_ONCE", 2)
    for _ in range(150):
        width, start = rng.randint(1, 3), rng.randint(0, 2)
        widths = rng.choices([width, width + 1, width - 1], [60, 1, 1], k=rng.randint(1, 30))
        lines = [",".join(rng.choices(CELLS, k=k)) + rng.choice(BREAKS) for k in widths]
        data = ("," * start + "".join(lines) + rng.choice(["", "," * (width - 1), "z"])).encode()
        found = unquoted.unquoted_columns(data, start, ",", width)
        try:
            expected = Body("", data, start, ",", width, comments=True)._arrow_columns(",", False)
        except pa.ArrowInvalid:
            expected, refused = None, refused + 1
        assert found == expected, data
        for column in found or []:
            column.validate(full=True)
    assert 25 < refused < 125


def test_a_line_longer_than_a_block_is_left_to_arrow(monkeypatch):
    monkeypatch.setattr(unquoted, "_BLOCK", 8)
    body = Body("", b"a,b\nsome long name,c\n", 0, ",", 2, comments=True)
    assert unquoted.unquoted_columns(body.data, 0, ",", 2) is None
    assert [c.to_pylist() for c in body.parse_clean()] == [["a", "some long name"], ["b", "c"]]
