"""The program as a whole: failures, pipes, signals, the locale and what gets imported."""

import errno
import os
import signal
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import numpy as np
import pytest

import graphstore as gs
from graphstore.cli import main

GRAPHSTORE = [sys.executable, "-m", "graphstore"]


def imported_by(*args):
    command = [sys.executable, "-X", "importtime", "-m", "graphstore", *args]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip() for line in log.splitlines()}


@pytest.fixture
def long_answer():
    """A process that has begun to print more than a pipe holds."""
    ids = np.arange(200_000)
    with gs.Store("graphs") as store:
        store.save("chain", gs.Graph.from_edges(ids[:-1], ids[1:]))
    with subprocess.Popen(
        [*GRAPHSTORE, "toposort", "chain"],
        stdout=PIPE,
        stderr=PIPE,
        # Tests started in the background ignore Ctrl-C, and the child would inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline() == b"0\n"
        yield process


def test_head_ends_it_quietly(long_answer):
    long_answer.stdout.close()
    assert long_answer.stderr.read() == b""
    assert long_answer.wait() == 141


def test_ctrl_c_ends_it_quietly(long_answer):
    long_answer.send_signal(signal.SIGINT)
    assert long_answer.communicate()[1] == b""
    assert long_answer.returncode == 130


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
@pytest.mark.parametrize("words", [["toposort", "dag"], ["--help"], ["--version"]])
def test_a_full_disk_is_one_message(stored, words):
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([*GRAPHSTORE, *words], stdout=full, stderr=PIPE)
    assert (done.returncode, done.stderr) == (2, b"cannot go on: No space left on device\n")


@pytest.mark.parametrize(
    ("line", "status"),
    [("toposort dag >&-", 0), ("toposort nothing 2>&-", 2), ("toposort - <&-", 2)],
)
def test_a_closed_stream_leaves_the_exit_status_true(stored, line, status):
    done = subprocess.run(["sh", "-c", f'"$@" {line}', "sh", *GRAPHSTORE], stderr=PIPE)
    assert done.returncode == status
    assert b"bug" not in done.stderr


def test_a_reader_of_messages_that_has_gone_leaves_the_exit_status_true():
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*GRAPHSTORE, "toposort", "nothing"], stderr=writing)
    os.close(writing)
    assert done.returncode == 2


def test_stdin_in_an_ascii_locale():
    done = subprocess.run(
        [*GRAPHSTORE, "toposort", "-"],
        input="source,target\ncafé,图\n".encode(),
        capture_output=True,
        env=os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"},
    )
    assert (done.returncode, done.stdout) == (0, b"caf\\xe9\n\\u56fe\n")


def test_help_imports_nothing_heavy():
    modules = imported_by("--help")
    assert "click" in modules
    assert not modules & {"numpy", "pyarrow", "sqlalchemy", "rich", "typer"}


@pytest.mark.parametrize("line", ["cycles dag --cut", "descendants dag app --depth 2 --json"])
def test_a_query_imports_nothing_slow_that_it_can_do_without(stored, line):
    modules = imported_by(*line.split())
    assert "sqlite3" in modules
    assert not modules & {"alembic", "pandas", "pyarrow.compute", "pydantic", "rich", "typer"}


def test_a_file_whose_name_is_not_utf8_can_be_given(table):
    table(name := os.fsdecode(b"caf\xe9.csv"), "a>b")
    assert subprocess.check_output([*GRAPHSTORE, "toposort", name]) == b"a\nb\n"


@pytest.mark.parametrize("line", ["--store graphs --json list", "--store=graphs list --json"])
def test_the_shared_options_may_come_before_the_command(run, stored, monkeypatch, line):
    monkeypatch.setenv("GRAPHSTORE_PATH", "elsewhere")
    assert [version["ref"] for version in run(line).json["graphs"]] == ["dag@1", "loops@1"]


@pytest.mark.parametrize("line", ["--store", "--store graphs", "--json"])
def test_options_without_a_command_are_refused(run, line):
    assert "Missing command" in run(line, 2).err


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (OSError(errno.EIO, "Input/output error", "x"), 2, "cannot use 'x': Input/output error\n"),
        (MemoryError(), 2, "out of memory\n"),
        (gs.CorruptError("damaged"), 2, "damaged\n"),
        (ZeroDivisionError(), 2, "graphstore has a bug: ZeroDivisionError()\n"),
        (KeyboardInterrupt(), 130, ""),
    ],
)
def test_any_failure_is_one_message(table, monkeypatch, capfd, error, status, message):
    def fail(*_, **__):
        raise error

    table("g.csv", "a>b")
    monkeypatch.setattr(gs, "read", fail)
    assert main(["info", "g.csv"]) == status
    said = capfd.readouterr().err
    assert said.startswith(message)
    assert said.count("\n") <= 2 * bool(message)


@pytest.mark.parametrize(
    "error",
    [
        RuntimeError("can't start new thread"),
        ImportError("libarrow.so: failed to map segment from shared object"),
        MemoryError(),
    ],
)
def test_running_into_a_limit_names_it(run, table, monkeypatch, error):
    def fail(*_):
        raise error

    table("g.csv", "a>b")
    monkeypatch.setattr(gs, "read", fail)
    monkeypatch.setattr("resource.getrlimit", lambda _: (2048, 2048))
    assert "ulimit -v 2 (KiB of address space)" in run("info g.csv", 2).err
