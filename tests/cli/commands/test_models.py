"""The commands on operator graphs."""

import doctest
import os
import shutil
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import graphstore as gs
from tests.support.examples import EXAMPLE_MODEL, ROOT, code_blocks
from tests.support.models import evaluate

BODY = ["refine/body/decay", "refine/body/update", "refine/body/go_on"]
OPERATORS = ["project", "activate", *BODY, "refine", "skip", "classify"]


@pytest.fixture(scope="module")
def models_once(tmp_path_factory, stored_once):
    folder = tmp_path_factory.mktemp("models")
    shutil.copytree(stored_once, folder, dirs_exist_ok=True)
    shutil.copy(EXAMPLE_MODEL, folder)
    sides = {side: gs.Body([gs.Op("", "Abs", ["a"], ["t"])], ["a"], ["t"]) for side in "lr"}
    others = {
        "twins": [gs.Op("if", "If", ["c", "x"], ["y\t\x1b"], bodies=sides)],
        "clash": [gs.Op("first", "Neg", ["x"], ["a"]), gs.Op("a", "Abs", ["a"], ["y"])],
        "ring": [gs.Op("p", "Neg", ["b"], ["a"]), gs.Op("q", "Abs", ["a"], ["b"])],
    }
    with gs.Store(folder / "graphs") as store:
        store.save("refiner", gs.read(EXAMPLE_MODEL))
        store.save("plain", gs.Graph.from_edges([3, 2, 4, 4], [0, 0, 2, 3]))
        for name, ops in others.items():
            store.save(name, gs.Dataflow.from_ops(ops))
    return folder


@pytest.fixture(autouse=True)
def _models(models_once, tmp_path):
    shutil.copytree(models_once, tmp_path, dirs_exist_ok=True)


def test_the_commands_in_the_manual_print_what_it_shows(run, tmp_path):
    shutil.rmtree("graphs")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    steps = "".join(code_blocks("models.md", "console")).split("$ graphstore ")[1:]
    assert len(steps) >= 5
    for step in steps:
        line, _, shown = step.partition("\n")
        line, _, status = line.partition("# exits with ")
        outcome = run(line, int(status or 0))
        assert (outcome.out + outcome.err).split() == shown.split()


def test_the_job_in_the_manual_splits_minilm_into_pieces_that_run(run):
    if not (path := os.environ.get("GRAPHSTORE_MINILM")):
        pytest.skip("GRAPHSTORE_MINILM does not name the ONNX file of all-MiniLM-L6-v2")
    Path("onnx").mkdir()
    Path("onnx/model.onnx").symlink_to(path)
    steps = "".join(code_blocks("models.md", "shell-session")).split("$ graphstore ")[1:]
    assert len(steps) == 3
    for step in steps:
        line, _, shown = step.partition("\n")
        outcome = run(line)
        assert doctest.OutputChecker().check_output(
            shown, outcome.out + outcome.err, doctest.ELLIPSIS
        )
    (program,) = code_blocks("models.md", "py")
    exec(program, found := {})
    assert found["values"]["last_hidden_state"].shape == (1, 4, 384)
    assert len(onnx.load("split.onnx").graph.node) == 13


def test_info_shows_the_model(run):
    assert run("info refiner --json").json["model"] == {
        "operators": {"Add": 2}
        | dict.fromkeys(["Identity", "Loop", "MatMul", "Mul", "Relu", "Softmax"], 1),
        "scopes": ["", "refine/body"],
        "inputs": ["x", "steps"],
        "outputs": ["y"],
        "weight_bytes": 17 * 4,
    }
    rows = {" ".join(line.split()) for line in run("info refiner").lines}
    assert {"inputs x, steps", "weight bytes 68", "operators 8", "2 Add", "refine/body"} <= rows
    assert "model" not in run("info plain --json").json


@pytest.mark.parametrize(
    "line",
    [
        "toposort refiner",
        "toposort refiner --method kahn",
        "toposort refiner --method dfs --reverse",
        "toposort refiner --levels",
        "toposort refiner --allow-cycles",
        "components refiner",
        "components refiner --strong",
    ],
)
def test_a_listing_has_the_operators_unless_asked_for_more(run, line):
    def names(line):
        return sorted(row.rpartition("\t")[2] for row in run(line).lines)

    assert names(line) == sorted(OPERATORS)
    assert names(f"{line} --boundary") == sorted(gs.read("refiner.onnx").names.to_pylist())


def test_parts_of_boundary_nodes_alone_leave_no_gaps(run):
    assert len(run("components refiner --strong --json").json["components"]) == len(OPERATORS)
    levels = run("toposort refiner --levels --json").json["levels"]
    assert all(levels)
    assert (levels[0], levels[-1]) == (["project", "refine/body/go_on"], ["classify"])


def test_a_value_stands_for_its_producer(run):
    assert run("ancestors refiner active").lines == ["project"]
    assert set(run("ancestors refiner active --boundary").lines) == {"project", "x", "weight"}
    assert run("descendants refiner mixed").lines == ["classify"]
    assert run("descendants refiner x --depth 1 --include-start").lines == ["project", "x"]
    assert run("why refiner x active").lines == ["x", "project", "activate"]
    assert run("why refiner next_state refined").lines == ["refine/body/update", "refine"]
    assert len(run("why refiner next_state refined --boundary").lines) == 3
    assert (
        run("subgraph refiner hidden active -o - --format csv").lines[1].startswith("project,act")
    )


@pytest.mark.parametrize(
    "line", ["ancestors clash a", "why clash x a", "subgraph clash a --save s"]
)
def test_a_word_with_two_meanings_is_refused_with_both(run, line):
    assert all(word in run(line, 2).err for word in ("'Abs'", "'first'"))


def test_a_sorted_model_keeps_its_order(run):
    run("toposort refiner --output sorted.onnx --method dfs")
    onnx.checker.check_model("sorted.onnx", full_check=True)
    assert run("toposort refiner").lines == run("toposort sorted.onnx").lines == OPERATORS
    assert run("toposort refiner --reverse").lines == OPERATORS[::-1]
    assert run("toposort plain --method dfs").lines == ["4", "3", "2", "0", "1"]


@pytest.mark.parametrize("flags", ["", "--output ring.onnx"])
def test_a_cyclic_model_is_bad_news(run, tmp_path, flags):
    assert sorted(run(f"toposort ring {flags} --json", 1).json["cycle"]) == ["p", "q"]
    assert not (tmp_path / "ring.onnx").exists()


def test_the_halves_of_a_cut_give_the_numbers_of_the_whole(run):
    def evaluate(file, **feeds):
        return onnxruntime.InferenceSession(file).run(None, feeds)

    run("toposort refiner -o sorted.onnx")
    run("extract refiner.onnx --from x --to hidden --to active -o head.onnx")
    run("extract refiner --from hidden --from active --from steps --to y --save tail")
    run("export tail tail.onnx")
    x, steps = np.array([[1, -2, 3, 0.5]], np.float32), np.array(3)
    hidden, active = evaluate("head.onnx", x=x)
    halves = evaluate("tail.onnx", hidden=hidden, active=active, steps=steps)
    np.testing.assert_allclose(halves, evaluate("sorted.onnx", x=x, steps=steps), rtol=1e-6)


@pytest.mark.parametrize(
    "line", ["export big.onnx", "toposort big.onnx -o", "extract big.onnx --from x --to hidden -o"]
)
@pytest.mark.parametrize("beside", [False, True])
def test_weights_go_where_they_are_sent(run, tmp_path, line, beside):
    model = onnx.load("refiner.onnx")
    weight = onnx.numpy_helper.from_array(np.ones((4, 4096), np.float32), "weight")
    model.graph.initializer[0].CopyFrom(weight)
    onnx.save(model, "big.onnx", save_as_external_data=not beside)
    run(f"{line} out.onnx {'--external-data' if beside else '--no-external-data'}")
    assert ((tmp_path / "out.onnx").stat().st_size < len(weight.raw_data)) == beside
    assert onnx.load("out.onnx").graph.initializer[0].raw_data == weight.raw_data


def test_refs_are_the_same_from_the_store_and_from_a_file(run):
    for rest in "", "refined", "state", "active", "active --follow-edges":
        assert run(f"refs refiner {rest}").out == run(f"refs refiner.onnx {rest}").out
    (ports,) = run("refs refiner refined --json").json["classes"]
    assert ports[0] == {"node": "refine", "side": "in", "index": 2, "value": "active"}
    assert [port["value"] for port in ports[1:]] == ["refined", "state", "next_state"]
    lonely = run("refs refiner active --json")
    assert lonely.json == {"classes": []}
    assert "--follow-edges" in lonely.err


def test_a_scope_picks_among_values_of_one_name(run):
    assert "--scope" in run("refs twins a", 2).err
    rows = [line.split("\t") for line in run("refs twins t --scope if/r --follow-edges").lines]
    assert sorted(row[3] for row in rows) == ["t"] * 4 + ["y\\t\\x1b"] * 2
    assert "--scope" in run("extract twins --from a --to t --save part", 2).err
    run("extract twins --from a --to t --scope if/l --save part")
    assert run("info part --json").json["model"]["operators"] == {"Abs": 1}


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("refs plain", "'plain' is a plain graph"),
        ("refs refiner nothing", "'nothing'"),
        ("refs refiner --follow-edges", "--follow-edges is about one value"),
        ("refs refiner --scope refine/body", "--scope is about one value"),
        ("refs refiner state --scope nowhere", "'refine/body'"),
        ("extract plain --to 0 -o out.onnx", "'plain' is a plain graph"),
        ("extract refiner --from x -o out.onnx", "--to"),
        ("extract refiner --from x --to y", "--output FILE or --save NAME"),
        ("extract refiner --to y --save out --external-data", "--external-data goes with --output"),
        ("extract refiner --from active --from steps --to y --save out", "'hidden'"),
        ("toposort plain -o out.onnx", "'plain' is a plain graph"),
        ("toposort refiner -o out.onnx --reverse", "--reverse goes with a listing"),
        ("toposort refiner -o out.onnx --method kahn", "--method goes with a listing"),
        ("toposort refiner -o out.csv", "out.csv"),
        ("toposort refiner --external-data", "--external-data goes with --output"),
        ("toposort refiner --method dfs --levels", "gives no levels"),
        ("toposort refiner --method fast", "'fast'"),
        ("export refiner out.csv --external-data", "external"),
        ("ancestors refiner activ", "'active'"),
    ],
)
def test_what_cannot_be_done_is_refused_and_leaves_nothing(run, tmp_path, line, said):
    assert said in run(line, 2).err
    assert not list(tmp_path.glob("out*"))
    assert "out" not in gs.Store("graphs")


def test_a_legal_fusion(run):
    assert run("fuse dag --group app,ui").out == ""
    answer = run("fuse dag --group app,ui,db --group db,core --json").json
    assert answer == {"legal": True, "cycle": None, "edges": None}


def test_an_illegal_fusion_shows_the_cycle(run):
    outcome = run("fuse dag --group app,ui,core", 1)
    assert outcome.lines == ["app", "db", "core"]
    assert "app -> db -> core ~ app" in outcome.err


def test_groups_are_fused_at_once(run):
    answer = run("fuse dag --group core,y --group libc,x --json", 1).json
    assert (answer["legal"], answer["cycle"]) == (False, ["core", "libc", "x", "y"])
    assert [edge and edge["id"] for edge in answer["edges"]] == [4, None, 5, None]


def test_a_graph_with_a_cycle_is_bad_news(run):
    outcome = run("fuse loops --group top,a --json", 1)
    assert outcome.json["legal"] is False
    assert "has a cycle already" in outcome.err


def test_a_name_may_hold_a_comma(run):
    Path("commas.csv").write_text('source,target\n"f(a,b)",g\ng,h\n')
    assert run("""fuse commas.csv --group '"f(a,b)",h'""", 1).lines == ["f(a,b)", "g", "h"]


@pytest.mark.parametrize("option", ["", "--group ''", "--group '\"app,ui'", "--group app,nobody"])
def test_bad_groups_cannot_run(run, option):
    assert run(f"fuse dag {option}", 2).err


def test_in_a_model_a_value_stands_for_its_producer(run):
    steps = [("neg", "x", "a"), ("abs", "a", "b"), ("relu", "b", "y")]
    ops = [gs.Op(name, name.title(), [operand], [value]) for name, operand, value in steps]
    with gs.Store("graphs") as store:
        store.save("model", gs.Dataflow.from_ops(ops))
    assert run("fuse model --group a,y", 1).lines == ["neg", "abs", "relu"]


def test_partition_lists_the_groups_and_writes_a_model_that_runs(run):
    done = run("partition refiner --supported \"op != 'Identity'\" --output split.onnx")
    assert done.lines == [
        "group 0: project, activate",
        "  inputs: x",
        "  outputs: hidden, active",
        "group 1: skip, classify",
        "  inputs: refined, active",
        "  outputs: y",
        "  after: Loop",
    ]
    assert "4 operators in 2 groups; unsupported: 1 Loop (within bodies: 1 Identity)" in done.err
    values = {"x": np.float32([[1, -2, 3, 4]]), "steps": 3}
    np.testing.assert_equal(evaluate("split.onnx", values), evaluate("refiner.onnx", values))


def test_partition_as_json(run):
    found = run(
        "partition refiner --supported \"op != 'Identity'\" --scope refine/body --json"
    ).json
    group = {"nodes": BODY[:2], "inputs": ["state", "hidden"], "outputs": ["next_state"]}
    assert found == {
        "groups": [group | {"after": {}}],
        "unsupported": {"Identity": 1},
        "file": None,
        "cycle": None,
    }
    none = run("partition refiner --supported \"op == 'Add'\" --min-size 2 -o same.onnx --json")
    assert (none.json["groups"], none.json["file"]) == ([], "same.onnx")
    assert "1 left out by --min-size" in none.err
    assert onnx.load("same.onnx") == onnx.load("refiner.onnx")


def test_partition_of_a_plain_graph_has_nodes_for_ends(run):
    found = run("partition dag --supported \"not 'db'\" --connected --json").json
    ends = {" ".join(g["nodes"]): (g["inputs"], g["outputs"]) for g in found["groups"]}
    assert ends == {
        "app ui": ([], ["app", "ui"]),
        "x y": ([], ["y"]),
        "core libc": (["ui", "db"], ["libc"]),
    }
    assert found["unsupported"] == {"node": 1}


def test_partition_names_several_operators_that_split_one_group(run):
    ops = [gs.Op("", kind, ["a"], [kind]) for kind in ("Sin", "Cos", "Tan")]
    ops += [gs.Op("", "Add", ["x"], ["a"]), gs.Op("", "Add", ["Sin", "Cos", "Tan"], ["y\x1b"])]
    gs.Store("graphs").save("fan", gs.Dataflow.from_ops(ops))
    lines = run("partition fan --supported \"op == 'Add'\"").lines
    assert lines[-2:] == ["  outputs: y\\x1b", "  after: Cos, Sin, Tan"]


def test_a_cycle_is_bad_news_for_partition_and_extract(run):
    assert run("partition ring --supported True --json", 1).json["cycle"] == ["p", "q"]
    refused = run("extract refiner --group activate --group skip -o cut.onnx --json", 1)
    assert refused.json["cycle"] == ["skip", "activate", "refine"]
    assert not Path("cut.onnx").exists()


def test_extract_takes_a_group_and_types(run):
    run("extract refiner --group skip,y --type active=float[7,4] --save piece")
    piece = gs.Store("graphs").load("piece")
    assert (piece.inputs, piece.value_type("active")) == (["refined", "active"], "float[7,4]")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("partition refiner --supported 'group == 1'", "no node attribute 'group'"),
        ("partition refiner --supported True -o -", "stdout"),
        ("partition refiner --supported True --reduce", "needs a whole model"),
        ("partition dag --supported True -o x.onnx", "--output is for models"),
        ("partition dag --supported True --scope x", "--scope is for models"),
        ("partition twins --supported True -o x.onnx", "no ONNX model behind it"),
        ("extract refiner --group skip --to y -o x.onnx", "both by its operators"),
        ("extract refiner --group skip --type float -o x.onnx", "--type is 'float'"),
        ("extract refiner --group skip --type y=int8 --type y=bool -o x.onnx", "two types"),
        ("extract refiner --group skip --type y=real[2] -o x.onnx", "'real' is not among"),
    ],
)
def test_partition_and_extract_say_what_is_wrong(run, line, message):
    assert message in run(line, 2).err
