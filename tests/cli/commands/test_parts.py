import shlex
from pathlib import Path

import pytest
from pygraphviz import AGraph

import graphstore as gs
from tests.support.examples import EXAMPLE_MODEL

pytestmark = pytest.mark.usefixtures("stored")


@pytest.mark.parametrize(
    ("view", "nodes"),
    [
        ("dag", "app ui db core libc x y"),
        ("dag app", "app ui db"),
        ("dag core x --hops 0", "core x"),
        ("dag core --direction both", "ui db core libc"),
        ("dag ui --to libc", "ui core libc"),
        ("dag app --to core --all", "app ui db core"),
        ("loops --cycles", "a b c self"),
        ("loops top --hops 2 --cycles", "a b"),
        (f"{shlex.quote(str(EXAMPLE_MODEL))} hidden --direction in", "x project"),
        (
            f"{shlex.quote(str(EXAMPLE_MODEL))} hidden --direction in --constants",
            "x weight project",
        ),
    ],
)
def test_each_view_shows_its_nodes(run, view, nodes):
    assert set(AGraph(string=run(f"draw {view} -o -").out)) == set(nodes.split())


@pytest.mark.parametrize(
    ("options", "labels"),
    [
        ("dag --group x,y --group '\"ui\"'", "x [0], y [0], ui [1]"),
        ("dag --supported \"name in ['app', 'db', 'core']\"", "app [0], db [0], core [1]"),
        (
            "dag --supported \"name in ['app', 'db', 'x']\" --connected --min-size 2",
            "app [0], db [0]",
        ),
    ],
)
def test_groups_are_numbered(run, options, labels):
    shown = [node.attr["label"] for node in AGraph(string=run(f"draw {options} -o -").out)]
    assert {label for label in shown if "[" in label} == set(labels.split(", "))


def test_the_scope_that_is_drawn_is_the_one_that_is_partitioned(run):
    line = f"draw {shlex.quote(str(EXAMPLE_MODEL))} --scope refine/body -o - --supported"
    assert "<B>Mul &#91;0&#93;</B>" in run(f"{line} \"op == 'Mul'\"").out
    assert "no group" in run(f"{line} \"op == 'Relu'\"").err


def test_a_cycle_cannot_be_partitioned(run):
    assert run("draw loops --supported \"'a'\" -o a.dot --json", 1).json["file"] is None


def test_it_says_what_it_wrote(run):
    assert run("draw dag app -o app.dot").out == "wrote app.dot: 3 nodes, 2 edges\n"
    assert "no cycle" in run("draw dag --cycles -o none.dot").err


def test_no_path_is_bad_news_and_no_file(run):
    assert run("draw dag x --to app -o way.dot --json", 1).json["file"] is None
    assert not Path("way.dot").exists()


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("dag", "--output"),
        ("dag -o a.jpg", "End it in .svg"),
        ("dag -o - --json", "stdout"),
        ("dag ap -o a.dot", "Did you mean 'app'"),
        ("dag --hops 2 -o a.dot", "needs a NODE"),
        ("dag app --all -o a.dot", "goes with --to"),
        ("dag --to app -o a.dot", "one NODE"),
        ("dag app --to ui --hops 1 -o a.dot", "Drop one"),
        ("dag --scope body -o a.dot", "for models"),
        ("dag --group app,ui --group ui -o a.dot", "'ui' is in both group 0 and group 1"),
        ("dag --group '\"app' -o a.dot", "cannot split"),
        ("dag --group app --supported app -o a.dot", "Drop one"),
        ("dag --min-size 2 -o a.dot", "--min-size goes with --supported"),
        ("dag -o missing/a.dot", "cannot write"),
    ],
)
def test_what_cannot_be_drawn_gets_one_message(run, line, fault):
    assert fault in run(f"draw {line}", 2).err


@pytest.mark.parametrize(
    ("arguments", "rows"),
    [
        ("app ui core", {"app,ui", "ui,core"}),
        ("ui --hops 1", {"ui,core"}),
        ("ui --hops 1 --direction in", {"app,ui"}),
        ("ui --hops 1 --direction both", {"app,ui", "ui,core"}),
    ],
)
def test_subgraph(run, stored, arguments, rows):
    run(f"subgraph dag {arguments} --output part.csv")
    assert set(Path("part.csv").read_text().split()[1:]) == rows


def test_a_saved_subgraph_of_a_nameless_graph_keeps_the_numbers(run):
    with gs.Store("graphs") as store:
        store.save("chain", gs.Graph.from_edges([0, 1, 2, 3], [1, 2, 3, 4]))
    assert run("subgraph chain 3 --hops 1 --save end").out == "saved end@1: 2 nodes, 1 edge\n"
    assert run("toposort end").lines == ["3", "4"]


@pytest.mark.parametrize(
    ("line", "culprit"),
    [
        ("subgraph dag app", "--output"),
        ("subgraph dag app -o a.csv --save a", "--save"),
        ("subgraph dag app --save a --nodes n.csv", "--nodes"),
        ("subgraph dag app -o a.csv -m why", "--message"),
        ("subgraph dag app -o a.csv --hops -1", "--hops"),
        ("subgraph dag app -o a.csv --direction up", "'up'"),
        ("subgraph dag.csv nope --save a --store new", "'nope'"),
    ],
)
def test_bad_arguments_are_named_and_change_nothing(run, stored, line, culprit):
    before = sorted(Path().rglob("*"))
    assert culprit in run(line, 2).err
    assert sorted(Path().rglob("*")) == before
