"""The help and docs/cli.md keep in step with the commands."""

import re
import shlex
from pathlib import Path

import pytest

import graphstore as gs
from tests.support.commands import COMMANDS
from tests.support.examples import EXAMPLE_MODEL

MANUAL = (Path(__file__).parents[2] / "docs" / "cli.md").read_text(encoding="utf-8")


def rows(heading, first_cell):
    """The two cells of those table rows under a heading whose first cell has this pattern."""
    text = MANUAL.partition(f"\n## {heading}\n")[2].partition("\n#")[0]
    return re.findall(rf"^\| ({first_cell}) \| (.*) \|$", text, re.MULTILINE)


USAGES = {usage.strip("`"): text for usage, text in rows("Commands and their JSON", "`.*`")}
KEYS = {usage.split()[0]: text for usage, text in USAGES.items()}
SHAPES = {name.strip("*"): text for name, text in rows("Commands and their JSON", r"\*\w+\*")}


def flags_in(text):
    return set(re.findall(r"`(--[a-z][a-z-]*)", text))


def flags_of(name):
    options = [p for p in COMMANDS[name].params if p.param_type_name == "option"]
    return {flag for option in options for flag in option.opts + option.secondary_opts}


def test_the_manual_has_every_command_in_order():
    assert list(KEYS) == list(COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_the_manual_has_the_arguments_and_the_help_has_the_flags(run, name):
    arguments = [p.metavar for p in COMMANDS[name].params if p.param_type_name == "argument"]
    assert " ".join([name, *arguments]) in USAGES
    assert {"--json", "--store"} <= flags_of(name)
    assert flags_of(name) <= set(re.split(r"[\s,]+", run(f"{name} --help").out))


def test_the_flags_in_the_manual_exist():
    assert flags_in(MANUAL) <= {"--help"}.union(*map(flags_of, COMMANDS))
    for names, text in [*KEYS.items(), *rows("What the help leaves out", "`.*`")]:
        for name in re.findall(r"[\w-]+", names):
            assert flags_in(text) <= flags_of(name)


@pytest.mark.parametrize("name", COMMANDS)
def test_the_examples_in_the_help_run_and_their_json_is_documented(run, table, name):
    table("edges.csv", "git>curl curl>libssl3")
    run("export edges.csv deps.csv.gz")
    run("import edges.csv --name deps")
    run("import edges.csv --name deps")
    run(f"import {shlex.quote(str(EXAMPLE_MODEL))}")
    run("tag deps stable")
    run("pack deps.zip deps")
    run("push mirror")
    Path("rules.toml").write_text("[[rule]]\nno_cycles = true\n")
    Path("calls.tsv").write_text("callee\tcaller\nf\tmain\n")

    examples = run(f"{name} --help").out.partition("\nExamples:\n")[2].splitlines()
    assert examples
    documented = KEYS[name] + "".join(v for k, v in SHAPES.items() if f"*{k}*" in KEYS[name])
    known = {*re.findall(r"`(\w+)`", documented), *gs.describe(gs.read("edges.csv"))}
    for example in examples:
        assert example.startswith(f"  graphstore {name}")
        assert set(run(f"{example.removeprefix('  graphstore')} --json").json) <= known


def test_the_program_lists_its_commands_and_tells_its_version(run):
    assert set(COMMANDS) <= set(run("--help").out.split())
    assert run("--version").out == f"graphstore {gs.__version__}\n"
