"""Shell completion, through the variables that the shells set."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import graphstore as gs
from tests.support.archives import files_in
from tests.support.commands import COMMANDS


@pytest.fixture
def complete(run, monkeypatch):
    """What Bash is offered for the last word of a line. Files and folders are `<file>`, `<dir>`."""

    def complete(line):
        monkeypatch.setenv("_GRAPHSTORE_COMPLETE", "bash_complete")
        monkeypatch.setenv("COMP_WORDS", f"graphstore {line}")
        monkeypatch.setenv("COMP_CWORD", str(len(shlex.split(f"{line}x"))))
        outcome = run("")
        assert outcome.err == ""
        items = [item.split(",", 1) for item in outcome.lines if item]
        return [value if kind == "plain" else f"<{kind}>" for kind, value in items]

    return complete


@pytest.fixture
def store(stored):
    with gs.Store("graphs") as store:
        store.tag(store.save("dag", store.load("dag")), "stable")
        store.delete(store.save("gone", store.load("dag")))
        gs.Store("other").save("@scope/pkg", store.load("dag"))
        yield store


def test_commands(complete):
    assert complete("") == complete("--store graphs --json ") == sorted(COMMANDS)
    assert complete("un") == ["undelete", "unpack", "untag"]


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("toposort dag --le", "--levels"),
        ("info dag --no", "--no-header"),
        ("toposort dag --method ", "kahn dfs name"),
        ("subgraph dag a --direction b", "both"),
        ("info --undirected=a", "as-written"),
        ("import g --format d", "dbt dgl dot"),
        ("export dag g --format d", "dot"),
        ("draw dag --format ", "svg png dot"),
        ("import a.csv ", "<file>"),
        ("export dag ", "<file>"),
        ("draw dag -o ", "<file>"),
        ("backup ", "<dir>"),
        ("list --store ", "<dir>"),
        ("--store ", "<dir>"),
        ("info ", "<file> dag loops"),
        ("info --json l", "<file> loops"),
        ("info ./", "<file>"),
        ("diff dag@1 dag@", "<file> dag@2 dag@stable dag@1"),
        ("untag dag@s", "dag@stable"),
        ("log ", "dag loops"),
        ("log dag@", ""),
        ("undelete g", "gone"),
        ("undelete gone@", "gone@1"),
        ("why dag -3 ", ""),
        ("log --store other ", "@scope/pkg"),
        ("log --store ~/other @", "@scope/pkg"),
        ("--store=other delete @scope/pkg@", "@scope/pkg@1"),
        ("delete nothing@", ""),
        ("delete dag@@", ""),
        ("nothing --bad ", " ".join(sorted(COMMANDS))),
    ],
)
def test_what_is_offered(complete, store, monkeypatch, tmp_path, line, offered):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert sorted(complete(line)) == sorted(offered.split())


def test_the_store_is_the_option_then_the_variable(complete, store, monkeypatch):
    monkeypatch.setenv("GRAPHSTORE_PATH", "other")
    assert complete("log ") == ["@scope/pkg"]
    assert complete("log --store graphs ") == ["dag", "loops"]


@pytest.mark.parametrize("folder", ["missing", "empty", "damaged", "dag.csv", ".", "''"])
def test_without_a_store_there_are_files_and_nothing_changes(complete, stored, folder):
    Path("empty").mkdir()
    shutil.copytree("graphs", "damaged")
    Path("damaged/catalog.sqlite").write_bytes(b"no database" * 1000)
    before = files_in(Path())
    assert complete(f"info --store {folder} ") == ["<file>"]
    assert files_in(Path()) == before


def test_a_name_that_a_shell_would_act_on_is_not_offered(complete, store):
    odd = ["$(x)", "`x`", "a;b", "a b", "*", "a,b", "it's", "a\\b", "~", "-o", "\u202ex", "a\u2028"]
    g = store.load("dag")
    store.save_many(dict.fromkeys([*odd, "café/v1.2"], g))
    for tag in odd[:4]:
        store.tag("loops", tag)
    assert complete("log ") == ["café/v1.2", "dag", "loops"]
    assert complete("delete loops@") == ["loops@1"]


@pytest.mark.parametrize(
    ("shell", "current", "answer"),
    [("zsh", "2", ["plain", "loops", "_"]), ("fish", "lo", ["plain,loops"])],
)
def test_zsh_and_fish(run, stored, monkeypatch, shell, current, answer):
    monkeypatch.setenv("_GRAPHSTORE_COMPLETE", f"{shell}_source")
    assert f"_GRAPHSTORE_COMPLETE={shell}_complete" in run("").out
    monkeypatch.setenv("_GRAPHSTORE_COMPLETE", f"{shell}_complete")
    monkeypatch.setenv("COMP_WORDS", "graphstore log lo")
    monkeypatch.setenv("COMP_CWORD", current)
    assert run("").lines == answer


@pytest.mark.skipif(not shutil.which("bash"), reason="there is no Bash")
@pytest.mark.parametrize(
    ("line", "words", "replaced", "offered"),
    [
        ("info l", "info l", "l", "loops"),
        ("diff dag@1 dag@s", "diff dag @ 1 dag @ s", "@s", "@stable"),
        ("log --store=other ", "log --store = other ''", "", "@scope/pkg"),
    ],
)
def test_the_bash_script_joins_the_words_that_bash_splits(store, line, words, replaced, offered):
    command = Path("graphstore").absolute()
    command.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m graphstore "$@"\n')
    command.chmod(0o755)
    script = f"""
        eval "$(_GRAPHSTORE_COMPLETE=bash_source graphstore)"
        COMP_LINE='graphstore {line}' COMP_WORDS=(graphstore {words})
        COMP_POINT=${{#COMP_LINE}} COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _graphstore_completion_whole_words graphstore '{replaced}'
        echo "${{COMPREPLY[@]}}"
    """
    env = os.environ | {"PATH": f"{command.parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-c", script], env=env, capture_output=True, text=True)
    assert done.stdout == f"{offered}\n"
