import json
import shlex
import sys
from datetime import date
from pathlib import Path

import numpy as np
import onnx
import pyarrow as pa
import pytest

import graphstore as gs
from tests.support.examples import EXAMPLE_MODEL


def numbers(run, options=""):
    return [version["number"] for version in run(f"log dag --json {options}").json["versions"]]


def test_import_keeps_metadata_and_tags(run, stored):
    options = "--metadata commit=12e4567 --metadata 'runs:=[1, 2]' --tag a --tag b --expect 1"
    saved = run(f"import dag.csv {options} --json").json
    assert saved["metadata"] == {"commit": "12e4567", "runs": [1, 2]}
    assert saved["tags"] == ["a", "b"]
    assert run("log dag --json").json["versions"][0] == saved
    assert run("log dag").lines[1].endswith("a, b")


@pytest.mark.parametrize(
    ("options", "culprit"),
    [
        ("--expect 0", "at version 1"),
        ("--expect -1", "--expect is -1"),
        ("--tag 7", "'7' cannot be a tag"),
        ("--tag taken", "graphstore untag dag@taken"),
        ("--metadata key", "KEY=VALUE"),
        ("--metadata a=1 --metadata a:=2", "twice"),
        ("--metadata a:=text", "not JSON"),
    ],
)
def test_an_import_that_cannot_be_saved_as_asked_saves_nothing(run, stored, options, culprit):
    run("tag dag taken")
    assert culprit in run(f"import dag.csv {options}", 2).err
    assert numbers(run) == [1]


def test_a_refused_import_creates_no_store(run, table):
    table("g.csv", "a>b")
    assert "has no version" in run("import g.csv --expect 3", 2).err
    assert "finite" in run("import g.csv --metadata loss:=NaN", 2).err
    assert not Path("graphs").exists()
    run("import g.csv --expect 0")


def test_a_tag_moves_only_on_request(run, stored):
    run("import loops.csv --name dag")
    assert run("tag dag@1 stable").lines == ["tagged dag@1 as dag@stable"]
    assert "--move" in run("tag dag stable", 2).err
    assert gs.Store("graphs").resolve("dag@stable").number == 1
    assert run("tag dag stable --move --json").json["ref"] == "dag@2"
    assert run("untag dag@stable --json").json["tags"] == []
    run("info dag@stable", 2)


@pytest.mark.parametrize(("what", "left"), [("dag@2", [1]), ("dag --all-versions", None)])
def test_delete_says_how_to_undo_it(run, stored, what, left):
    run("import loops.csv --name dag")
    deleted = run(f"delete {what} --store graphs")
    assert deleted.lines[0] == "deleted dag@2"
    if left:
        assert numbers(run) == left
    assert numbers(run, "--deleted") == [2, 1]
    assert "DELETED" in run("log dag --deleted").lines[0]
    assert run("log dag --deleted --json").json["versions"][0]["deleted"]

    undo = shlex.split(deleted.err.partition("with: graphstore ")[2])
    assert run(shlex.join(undo)).lines[0] == "undeleted dag@2"
    assert numbers(run) == [2, 1]
    assert "was not deleted" in run("undelete dag@2").err


def test_a_bare_name_deletes_nothing(run, stored):
    assert "--all-versions" in run("delete dag", 2).err
    assert numbers(run) == [1]


def save(*graphs):
    for g in graphs:
        gs.Store("graphs").save("g", g)


def test_equal_graphs_print_nothing(run, stored, table):
    table("shuffled.csv", "x>y core>libc db>core ui>core app>db app>ui")
    assert run("diff dag shuffled.csv").out == ""
    assert run("diff dag shuffled.csv --json").json["equal"] is True


def test_every_kind_of_change_has_its_line(run):
    def graph(edges, weights, **sizes):
        attrs = {"node_attrs": {"size": list(sizes.values())}, "edge_attrs": {"w": weights}}
        return gs.Graph.from_names(*zip(*edges.split(), strict=True), nodes=list(sizes), **attrs)

    save(graph("ab bc", [1, 2], a=1, b=2, c=3), graph("ab ba", [5, 2], b=4, a=1, d=3))
    outcome = run("diff g@1 g", 1)
    assert outcome.lines == [
        *("--- g@1", "+++ g@2", "- node c", "+ node d", "~ node b: size 2 => 4"),
        *("- edge b -> c", "+ edge b -> a", "~ edge a -> b: w 1 => 5", "! cycle b -> a -> b"),
    ]
    assert outcome.err.endswith("1 edge added, 1 edge changed, 1 new cycle\n")
    answer = run("diff g@1 g --json", 1).json
    assert set(answer.pop("counts").values()) == {1}
    assert answer == {
        "old": "g@1",
        "new": "g@2",
        "equal": False,
        "added_nodes": ["d"],
        "removed_nodes": ["c"],
        "changed_nodes": ["b"],
        "added_edges": [["b", "a"]],
        "removed_edges": [["b", "c"]],
        "changed_edges": [["a", "b"]],
        "node_details": [[{"attribute": "size", "old": 2, "new": 4}]],
        "edge_details": [[{"attribute": "w", "old": 1, "new": 5}]],
        "new_cycles": [["b", "a"]],
    }


def test_a_terminal_gets_the_head_and_is_told_so(run, table, monkeypatch):
    table("old.csv", "a>b")
    table("new.csv", " ".join(f"a>n{i}" for i in range(100)) + " a>b")
    assert len(run("diff old.csv new.csv", 1).lines) == 202
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    lines = run("diff old.csv new.csv", 1).lines
    assert len(lines) == 44
    assert "80 added nodes not shown" in lines[22]
    assert len(run("diff old.csv new.csv --limit 100", 1).lines) == 202
    assert len(run("diff old.csv new.csv --json", 1).json["added_edges"]) == 100
    run("diff old.csv new.csv --json --limit 3", 2)


def test_reading_options_apply_to_whichever_is_a_file(run, stored):
    Path("flipped.csv").write_text("to,from\nui,app\ndb,app\ncore,ui\ncore,db\nlibc,core\ny,x\n")
    run("diff dag flipped.csv --source 1 --target 0")
    assert "is a stored graph" in run("diff dag loops --source 1", 2).err
    assert "stdin" in run("diff - -", 2).err


def test_values_of_any_type_come_out_as_strict_json_and_safe_text(run):
    def graph(number):
        columns = {
            "ratio": [[1.5, float("nan")][number]],
            "day": [date(2020, 1, 1 + number)],
            "far": pa.array([2**62 + number], pa.timestamp("s")),
            "features": np.array([[0.0] * 99 + [number]]),
            "text": [f"\x1b[{number}J\u202e"],
            "same": [[1, 1.0][number]],
            f"only{number}": [b"x"],
        }
        return gs.Graph.from_edges([0], [0], node_attrs=columns)

    save(graph(0), graph(1))
    (details,) = json.loads(run("diff g@1 g --json", 1).out, parse_constant=int)["node_details"]
    found = {detail["attribute"]: (detail["old"], detail["new"]) for detail in details}
    assert set(found) == {"ratio", "day", "far", "features", "text", "only0", "only1"}
    assert (found["ratio"], found["day"]) == ((1.5, "nan"), ("2020-01-01", "2020-01-02"))
    assert found["features"][1][-1] == 1
    assert found["only0"][1] is found["only1"][0] is None
    line = run("diff g@1 g", 1).lines[2]
    assert "features differs" in line
    assert line.isprintable()


def test_a_model_shows_the_operator_attribute_or_weight_that_changed(run):
    model = onnx.load(EXAMPLE_MODEL)
    nodes = {node.name: node for node in model.graph.node}
    nodes["activate"].op_type = "Tanh"
    nodes["classify"].attribute.append(onnx.helper.make_attribute("axis", 0))
    ones = onnx.numpy_helper.from_array(np.ones((4, 4), np.float32), "weight")
    model.graph.initializer[0].CopyFrom(ones)
    onnx.save(model, "new.onnx")
    activate, classify, weight = run(f"diff {shlex.quote(str(EXAMPLE_MODEL))} new.onnx", 1).lines[
        2:
    ]
    assert activate == '~ operator activate (Tanh): op "Relu" => "Tanh"'
    assert classify == "~ operator classify (Softmax): axis null => 0"
    assert weight.startswith("~ constant weight: digest ")


def test_metadata_that_differs_is_mentioned(run):
    save(*(gs.Dataflow.from_ops([gs.Op("a", "T")], metadata={"opset": n}) for n in (17, 18)))
    assert "metadata differs" in run("diff g@1 g@2").err


def test_models_get_a_summary_with_or_without_their_names(run):
    def network(p, opset, *kinds):
        values = ["x", *(f"{p}{at}" for at in range(len(kinds)))]
        ops = [gs.Op("", k, [a], [b]) for k, a, b in zip(kinds, values, values[1:], strict=False)]
        ops.append(gs.Op("", "Mul", [values[-1], p], ["y"]))
        constants, metadata = {p: {"value": len(kinds)}}, {"opsets": {"": opset}}
        return gs.Dataflow.from_ops(ops, constants=constants, metadata=metadata)

    save(network("a", 11, "Neg"), network("b", 11, "Neg"), network("c", 13, "Neg", "Abs"))
    assert "apart from inner names" in run("diff g@1 g@2 --ignore-names").err
    assert run("diff g@1 g@3 --ignore-names", 1).err.splitlines()[1:] == [
        "operators added: 1 Abs",
        "1 weight changed",
        "opset 11 => 13 for 2 operators, listed once for each type",
    ]
    part = run("""diff g@1 g@3 --ignore-names --only-nodes "op == 'Neg'" """, 1)
    assert part.lines[2:] == ["~ operator c0 (Neg): opset 11 => 13"]
    assert json.loads(run("diff g@1 g@2 --json", 1).out)["summary"]["added_operators"] == {"Neg": 1}
    assert "is not a model" in run("diff g@1 g@2 --ignore-names --collapse op", 2).err
