import datetime
import shlex
from pathlib import Path

import pytest

import graphstore as gs
from tests.support.commands import COMMANDS
from tests.support.examples import EXAMPLE_MODEL, ROOT

FILTERS = {"--only-edges", "--only-nodes", "--collapse", "--reduce"}
MODEL = shlex.quote(str(EXAMPLE_MODEL))


@pytest.fixture
def webapp():
    gs.Store("graphs").save("webapp", g := gs.read(ROOT / "examples" / "webapp.json"))
    return g


def test_select_lists_nodes_edges_tables_and_counts(run, webapp):
    assert run("select webapp 'seconds > 25' --json").json == {
        "nodes": ["app", "tls@3.0.11"],
        "count": 2,
    }
    line = "select webapp \"kind == 'optional'\" --edges"
    assert run(line).lines == ["orm@1.14.2 -> driver@0.8.0"]
    assert run(f"{line} --columns 'kind, target' --json").json == {
        "edges": [{"source": "orm@1.14.2", "target": "driver@0.8.0", "id": 8}],
        "rows": [{"kind": "optional", "target": "driver@0.8.0"}],
        "count": 1,
    }
    assert run(f"{line} --count --json").json == {"count": 1}
    assert (run("select webapp False").out, run("select webapp False --count").out) == ("", "0\n")
    assert run("select webapp False --columns name").lines == ["name"]
    assert "The nodes have 'name'" in run("select webapp True --columns size", 2).err
    assert "^^^^" in run("select webapp 'size > 1'", 2).err


def test_any_value_can_be_shown(run):
    attrs = {"name": [b"\xff"], "day": [datetime.date(2026, 3, 1)], "x": [float("nan")]}
    attrs |= {"tags": [["\x1b[2J", None]], "none": [None]}
    gs.Store("graphs").save("g", gs.Graph.from_edges([], [], names=["a\nb"], node_attrs=attrs))
    line = "select g True --columns name,name_2,day,x,tags,none"
    assert list(run(f"{line} --json").json["rows"][0].values()) == [
        *("a\nb", "b'\\xff'", "2026-03-01", "nan", ["\x1b[2J", None], None)
    ]
    assert (len(run(line).lines), "\x1b" in run(line).out) == (2, False)


def test_every_command_that_reads_a_graph_has_the_filters():
    for name, command in COMMANDS.items():
        flags = {flag for parameter in command.params for flag in parameter.opts}
        assert (flags >= FILTERS) == ("--source" in flags and name not in ("import", "edit")), name


def test_an_edge_keeps_its_id_through_the_filters(run, webapp):
    filters = "--only-edges \"kind != 'dev'\" --only-nodes \"not 'web@4.2.1'\" --reduce"
    edges = run(f"select webapp True --edges {filters} --json").json["edges"]
    assert len(edges) == 7
    for edge in edges:
        row = webapp.edge_table().to_pylist()[edge["id"]]
        assert (row["source"], row["target"]) == (edge["source"], edge["target"])
    assert run("why webapp MIT GPL-3.0 --collapse license --json").json["edges"] == [
        {"source": "MIT", "target": "GPL-3.0", "id": None}
    ]


def test_a_filter_that_is_repeated_holds_each_time(run, webapp):
    filters = "--only-edges \"kind != 'dev'\" --only-edges \"kind == 'dev' or kind == 'prod'\""
    assert run(f"select webapp True --edges --count {filters}").lines == ["9"]
    run("info webapp --collapse license --collapse package", 2)


def test_a_graph_with_no_names_can_be_filtered_and_cut(run):
    gs.Store("graphs").save("g", gs.Graph.from_edges([0, 1, 0], [1, 2, 2]))
    assert run("subgraph g 1 --hops 1 --reduce --output -").lines[1:] == ["1,2"]


def test_no_filter_makes_a_clean_check_of_a_slip(run, webapp):
    Path("rules.toml").write_text("[[rule]]\nno_cycles = true\nonly_edges = 'True'\n")
    assert "no node" in run("check webapp rules.toml --only-nodes \"glob('typo*')\"", 2).err
    assert "no edge" in run("check webapp rules.toml --only-edges \"kind == 'typo'\"").err
    assert "Leave --reduce out" in run("check webapp rules.toml --reduce", 2).err


@pytest.mark.parametrize("options", ["", "--memory 200MB"])
def test_a_version_in_a_table_keeps_its_zero(run, options):
    Path("g.csv").write_text("source,target,min_version,price\na,b,2.10,2.10\na,c,2.9,2.9\n")
    run(f"import g.csv {options}")
    assert run("select g \"natural(min_version) > '2.9' and price == 2.1\" --edges").lines == [
        "a -> b"
    ]
    assert "If these are versions" in run("select g \"price < '2.17'\" --edges", 2).err


def test_a_bad_weight_is_named_by_its_id_in_the_whole_graph(run):
    g = gs.Graph.from_names(["x", "a"], ["a", "b"], edge_attrs={"w": [1, None]})
    gs.Store("graphs").save("g", g)
    assert "edge 1 (" in run("why g a b --weight w --only-edges \"source != 'x'\"", 2).err


def test_reduce_drops_what_a_longer_path_implies(run, webapp):
    run("export webapp reduced.json --reduce")
    assert gs.diff(webapp, gs.read("reduced.json")).counts["removed_edges"] == 1
    assert not gs.read("reduced.json").has_edges("app", "logger@2.17.1")[0]


def test_a_filtered_graph_is_saved_and_described_as_a_plain_one(run, webapp):
    filters = "--only-edges \"kind == 'prod'\""
    assert run(f"info webapp {filters} --json").json["num_edges"] == 9
    assert run(f"subgraph webapp app --hops 9 {filters} --save prod --json").json["num_nodes"] == 7


def test_a_node_that_was_filtered_out_is_called_so(run, webapp):
    outcome = run("descendants webapp app --only-nodes \"descendants('app')\"", 2)
    assert "--only-nodes leaves out 'app'" in outcome.err


def test_a_suggested_command_keeps_the_filters(run, stored):
    outcome = run("toposort loops --only-nodes \"not 'a'\"", 1)
    assert run(outcome.err.partition(": graphstore ")[2], 1).lines[-1] == "self -> self"
    assert "a ->" not in run(outcome.err.partition(": graphstore ")[2], 1).out


def test_a_filtered_model_still_hides_its_boundary(run):
    for command in ("toposort", "components", "impact"):
        whole, kept = (
            run(f"{command} {MODEL} {more}").lines for more in ("", "--only-nodes \"not 'x'\"")
        )
        assert len(kept) == len(whole) < len(run(f"{command} {MODEL} --boundary").lines)
    assert run(f"descendants {MODEL} hidden --only-edges True").lines == (
        run(f"descendants {MODEL} hidden").lines
    )
    assert "needs a whole model" in run(f"refs {MODEL} --reduce", 2).err


def test_one_side_of_a_diff_may_lack_what_a_filter_names(run, webapp):
    bare = gs.Graph.from_names(["app"], ["old"])
    gs.Store("graphs").save("bare", bare)
    filters = "--only-nodes \"'old' or license == 'GPL-3.0'\""
    found = run(f"diff bare webapp {filters} --json", 1).json
    assert (found["removed_nodes"], found["added_nodes"]) == (["old"], ["linter@0.3.0"])
    for expression in ("'nowhere'", "licence == 1"):
        assert "there is no node" in run(f'diff bare webapp --only-nodes "{expression}"', 2).err


def test_check_shows_its_evidence(run, stored):
    Path("rules.toml").write_text(
        '[[rule]]\nname = "loops"\nno_cycles = true\n'
        '[[rule]]\nname = "ends"\nno_nodes = "leaves()"\n'
        '[[rule]]\nname = "far"\nno_path = { from = "roots()", to = "name == \'b\'" }\n'
    )
    assert run("check loops rules.toml", 1).lines == [
        "loops: a -> b -> a  (with c)",
        "loops: self -> self",
        "ends: end",
        "far: top -> a -> b",
    ]
    assert run("check loops rules.toml --baseline loops.csv --json").json == {"violations": []}
    found = run(
        "check loops rules.toml --baseline dag --only-edges \"source != 'b'\" --json", 1
    ).json
    assert found["violations"][0] == {
        "rule": "loops",
        "nodes": ["self"],
        "edges": [{"source": "self", "target": "self", "id": 6}],
    }
    assert "matches no node" in run("check dag rules.toml", 2).err
    run("check loops rules.toml --baseline dag --only-nodes \"not 'app'\"", 2)
    run("check loops missing.toml", 2)


def test_tree_marks_repeats_and_cycles(run, stored):
    assert run("tree dag").lines == [
        "app",
        "├── db",
        "│   └── core",
        "│       └── libc",
        "└── ui",
        "    └── core (*)",
        "x",
        "└── y",
    ]
    assert run("tree loops b --reverse --depth 2").lines == [
        "b",
        "├── a",
        "│   ├── b (cycle)",
        "│   └── top",
        "└── c",
        "    └── b (cycle)",
    ]
    assert run("tree loops self --json").json["nodes"][2] == {
        "name": "self",
        "depth": 1,
        "repeated": False,
        "cycle": True,
    }


def test_a_deep_tree_is_not_indented_for_ever(run):
    gs.Store("graphs").save("chain", gs.Graph.from_edges(range(999_999), range(1, 1_000_000)))
    lines = run("tree chain").lines
    assert (len(lines), lines[-1], max(map(len, lines))) == (1_000_000, "[999999] 999999", 162)


def test_impact_ranks_by_ancestors_or_by_what_would_go(run, stored):
    assert run("impact dag --top 2 --json").json["nodes"] == [
        {"name": "libc", "ancestors": 4, "descendants": 0},
        {"name": "core", "ancestors": 3, "descendants": 1},
    ]
    assert [line.split() for line in run("impact dag --root app").lines[1:]] == [
        *(["core", "1"], ["db", "0"], ["libc", "0"], ["ui", "0"])
    ]


def test_why_gives_several_and_weighted_paths(run):
    g = gs.Graph.from_names(["a", "a", "b"], ["c", "b", "c"], edge_attrs={"cost": [9, 1, 2.5]})
    gs.Store("graphs").save("g", g)
    assert run("why g a c --weight cost").lines == [
        *("1. a  (length 3.5)", "   -> b  (cost=1.0)", "   -> c  (cost=2.5)")
    ]
    found = run("why g a c --paths 5 --json").json
    assert [(path["nodes"], path["length"]) for path in found["paths"]] == [
        (["a", "c"], 1),
        (["a", "b", "c"], 2),
    ]
    assert found["paths"][0]["edges"] == [found["edges"][0] | {"attrs": {"cost": 9}}]
    assert run("why g c a --paths 2 --json", 1).json["paths"] == []
    assert "'cost'" in run("why g a c --weight price", 2).err
    run("why g a c --paths 2 --all", 2)


def test_critical_path(run, stored, webapp):
    found = run("critical-path webapp --node-weight seconds --json").json
    assert (found["nodes"][-1], len(found["edges"]), found["length"]) == ("tls@3.0.11", 3, 120)
    assert "length 3" in run("critical-path dag").err
    assert run("critical-path loops --json", 1).json["cycle"]


def test_cycles_lists_each_and_says_if_it_stopped(run, stored):
    found = run("cycles loops --each --limit 3 --json", 1).json
    assert (sorted(map(sorted, found["cycles"])), found["truncated"]) == (
        [["a", "b"], ["b", "c"], ["self"]],
        False,
    )
    outcome = run("cycles loops --each --limit 2", 1)
    assert (len(outcome.lines), "stopped after 2 cycles" in outcome.err) == (2, True)
    assert run("cycles dag --each --json").json["cycles"] == []
    run("cycles loops --limit 2", 2)


def test_edit_saves_the_next_version_of_the_one_that_it_read(run, stored, table):
    table("more.csv", "y>z")
    line = (
        "edit dag --remove-node libc --remove-edge app ui --add more.csv --add-edge -1 app -m why"
    )
    saved = run(f"{line} --json").json
    assert (saved["ref"], saved["message"]) == ("dag@2", "why")
    changes = run("diff dag@1 dag --json", 1).json
    assert (changes["removed_edges"], changes["added_edges"]) == (
        [["app", "ui"], ["core", "libc"]],
        [["y", "z"], ["-1", "app"]],
    )
    run(f"import {MODEL}")
    for line, message in {
        "edit dag@1 --add-edge a b": "is at version 2, not at 1",
        "edit dag": "nothing to change",
        "edit dag --remove-edge app ui": "no edge 'app' -> 'ui'",
        "edit dag --add-edge a": "two values",
        "edit dag --add-edge a b --source x": "is for reading a file",
        "edit refiner --remove-node y": "is a model",
    }.items():
        assert message in run(line, 2).err
    assert len(run("log dag --json").json["versions"]) == 2


def test_a_drawing_tells_kinds_apart_and_points_to_the_filters(run, webapp):
    kinds = [None, *(f"<k{n}>" for n in range(6))]
    dot = gs.draw(gs.Graph.from_edges([0] * 7, [1] * 7, edge_attrs={"kind": kinds})).dot
    arrows = [line for line in dot.splitlines() if '"0" -> "1"' in line]
    assert (len(set(arrows)), "&#60;k0&#62;" in dot) == (7, True)
    gs.Store("graphs").save("large", gs.Graph.from_edges([], [], 501))
    assert (
        set(run("draw large -o large.dot", 2).err.replace(",", " ").replace(".", " ").split())
        > FILTERS
    )
