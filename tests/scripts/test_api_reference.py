import re
import runpy
from dataclasses import dataclass

import pytest

import graphstore as gs
from tests.support.examples import ROOT

SCRIPT = runpy.run_path(str(ROOT / "scripts" / "make_api_reference.py"))


def test_the_page_is_what_the_script_makes():
    page = SCRIPT["PAGE"].read_text(encoding="utf-8")
    assert page == SCRIPT["reference"](), "run scripts/make_api_reference.py"
    assert [name for name in gs.__all__ if not re.search(rf"\bgs\.{name}[(`]", page)] == []


@dataclass
class Undocumented:
    size: int


@pytest.mark.parametrize("value", [lambda: None, Undocumented])
def test_a_name_with_no_docstring_is_refused(monkeypatch, value):
    monkeypatch.setitem(vars(gs), "Undocumented", value)
    monkeypatch.setitem(gs._LAYERS, "new", "Undocumented")
    with pytest.raises(ValueError, match="Undocumented is public and has no docstring"):
        SCRIPT["reference"]()
