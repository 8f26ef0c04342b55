"""An import by an executor's workers gives what one process gives."""

import errno
import io
import pickle
import socket
import threading
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest

import graphstore as gs
from graphstore.cli import main
from graphstore.graph import ids
from graphstore.ingest import budget, sort, workers
from graphstore.ingest.scratch import ScratchFile, work_folder
from graphstore.objects import scratch
from graphstore.system import threads
from graphstore.system.reporting import showing_progress
from tests.support.cluster import LOOPBACK, Killing, local_cluster
from tests.support.compare_imports import contents, outcome, tiny_pieces


@pytest.fixture
def parts(tmp_path):
    """Only the first has a header, and the last changes a type and has a lone node."""
    (folder := tmp_path / "parts").mkdir()
    for part, rows in enumerate(np.random.default_rng(0).integers(300, size=(5, 4000, 3))):
        lines = ["to,from,w"] * (part == 0) + [f"n{a},n{b},{w}" for a, b, w in rows]
        lines += ["n1,n2,0.5", ",lone,"] * (part == 4)
        (folder / f"part-{part}.csv").write_text("\n".join(lines))
    return folder


class Altering(ThreadPoolExecutor):
    """Its workers see other paths than the caller's, as those on another machine might."""

    def __init__(self, **paths):
        super().__init__(1)
        self._paths = paths

    def submit(self, task, part):
        return super().submit(task, replace(part, pieces=replace(part.pieces, **self._paths)))


def test_a_cluster_that_loses_a_worker(store, parts, dask_client, tmp_path):
    executor = Killing(dask_client.get_executor(), marker := tmp_path / "killed", victim=7)
    with tiny_pieces(size=20_000, bucket=8000):
        assert outcome(store, parts, executor=executor) == outcome(store, parts)
    assert marker.exists()
    assert list(store.path.glob("tmp/*")) == []


class Repeating(Executor):
    """It runs each task twice, as a cluster may, and lets only pickles through."""

    def __init__(self, failing=None, error=None):
        self.sizes, self._failing, self._error = [], failing, error

    def submit(self, function, task):
        future, sent = Future(), pickle.dumps((function, task))
        if len(self.sizes) == self._failing:
            future.set_exception(self._error)
            return future
        for _ in range(2):
            function, task = pickle.loads(sent)
            received = pickle.dumps(function(task))
        self.sizes.append(max(len(sent), len(received)))
        future.set_result(pickle.loads(received))
        return future


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        ([f"n{i}" for i in range(30)], {"undirected": "both"}),
        ([*range(29), "x"], {"sort": True}),
        ([i**7 for i in range(30)], {"undirected": "both", "sort": True}),
        (range(5, 35), {"reverse": True}),
        (range(30), {"ids": True}),
    ],
)
def test_workers_number_and_sort_like_one_process(store, tmp_path, labels, options):
    """New labels come to the end, on lone nodes and loops too, and one node fills buckets."""
    ends = np.random.default_rng(0).integers(1 + np.arange(300) // 10, size=(2, 300)).T
    ends[::3, 0] = 0
    ends[::31], ends[-1] = np.arange(10)[:, None] * 3, 29
    rows = [f"{labels[a]},{labels[b] if i % 62 else ''},{i}\n" for i, (a, b) in enumerate(ends)]
    (file := tmp_path / "edges.csv").write_text("".join(["source,target,w\n", *rows]))
    with tiny_pieces(size=file.stat().st_size // 30, bucket=70):
        found = outcome(store, file, executor=Repeating(), **options)
    assert not isinstance(found, str)
    assert found == outcome(store, file, **options)


def test_workers_do_most_of_the_numbering_and_all_of_the_sorting(store, parts, monkeypatch):
    def watched(function, rows):
        def call(*arguments):
            rows.append((threading.current_thread() is threading.main_thread(), len(arguments[-1])))
            return function(*arguments)

        return call

    numbered, placed = [], []
    monkeypatch.setattr(ids, "number_pairs", watched(ids.number_pairs, numbered))
    monkeypatch.setattr(sort, "place", watched(sort.place, placed))
    with ThreadPoolExecutor(2) as executor:
        gs.import_files(store, "g", parts, executor=executor)
    assert sum(rows for _, rows in numbered) == 4000 + 1  # the first part, and the lone node
    assert placed == [(False, 20_001)] * 3


@pytest.mark.parametrize(
    ("failing", "error", "raised", "message"),
    [
        (6, ConnectionError(), gs.StoreError, "the executor could not number the nodes"),
        (16, ConnectionError(), gs.StoreError, "the executor could not sort the edges"),
        (17, KeyboardInterrupt(), KeyboardInterrupt, None),
    ],
)
def test_a_late_failure_leaves_nothing(store, parts, failing, error, raised, message):
    with pytest.raises(raised, match=message):
        gs.import_files(store, "g", parts, executor=Repeating(failing, error))
    assert store.list() == list(store.path.glob("tmp/*")) == []


def test_a_task_that_outlives_the_import_leaves_nothing(store, monkeypatch):
    def clear_while_a_worker_writes(folder):
        with pytest.raises(FileNotFoundError):
            file.append(np.zeros(1))
        clear(folder)

    clear = scratch._clear
    monkeypatch.setattr(scratch, "_clear", clear_while_a_worker_writes)
    with work_folder(store._writable().objects) as folder:
        file = ScratchFile(folder)
    assert list(store.path.glob("tmp/*")) == []


def test_a_workers_full_disk_is_named(store, parts, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(ScratchFile, "write", full)
    with ThreadPoolExecutor(1) as executor, pytest.raises(gs.StoreError, match="Free some space"):
        gs.import_files(store, "g", parts, executor=executor)
    assert store.list() == list(store.path.glob("tmp/*")) == []


def test_the_command_and_a_workers_error(store, parts, dask_client, capfd, monkeypatch):
    monkeypatch.chdir(parts.parent)
    address = dask_client.scheduler.address
    command = ["import", "parts", "--store", "store", "--scheduler", address, "--memory", "200MB"]
    assert main(command) == 0
    assert contents(store, "parts") == outcome(store, parts)[0]
    (parts / "part-3.csv").write_text("a,b,1\nc,d,2\n" * 40 + "a,b,1,2\n")
    assert main(command) == 2
    assert "'parts/part-3.csv', line 81: 4 cells" in capfd.readouterr().err


def test_only_paths_and_small_results_travel(store, parts):
    gs.import_files(store, "g", parts, executor=(executor := Repeating()))
    assert max(executor.sizes) < 8000


def test_workers_that_see_other_files(store, parts, tmp_path):
    for error, message, paths in [
        (gs.StoreError, "cannot see the store", {"scratch": tmp_path / "elsewhere/tmp/1"}),
        (gs.InputError, "a worker cannot see", {"path": tmp_path / "absent.csv"}),
        (gs.InputError, "a worker has another file", {"path": store.path / "catalog.sqlite"}),
    ]:
        with Altering(**paths) as executor, pytest.raises(error, match=message):
            gs.import_files(store, "g", parts, executor=executor)
    with pytest.raises(gs.StoreError, match="the executor could not read the parts"):
        gs.import_files(store, "g", parts, executor=executor)  # It is shut down by now.
    with pytest.raises(gs.InputError, match="executor is 4"):
        gs.import_files(store, "g", parts, executor=4)
    assert store.list() == list(store.path.glob("tmp/*")) == []


def test_an_unreachable_scheduler(parts, tmp_path, capfd, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(workers, "PATIENCE_SECONDS", 0.3)
    with socket.create_server((LOOPBACK, 0)) as server:
        address = f"tcp://{LOOPBACK}:{server.getsockname()[1]}"
    command = ["import", str(parts), "--store", str(tmp_path / "new"), "--scheduler"]
    assert main([*command, address]) == 2
    assert f"cannot reach a Dask scheduler at '{address}'" in capfd.readouterr().err
    assert not (tmp_path / "new").exists()


def test_a_scheduler_without_workers(tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(workers, "PATIENCE_SECONDS", 1)
    with local_cluster(tmp_path, workers=0) as client:
        connecting = workers.dask_executor(client.scheduler.address)
        with pytest.raises(gs.InputError, match="has no workers"), connecting:
            pass


def test_a_pipes_copy_goes_once_it_is_read(store, monkeypatch):
    @contextmanager
    def display(label, total):
        yield lambda _: copies.update({label: len(list(store.path.glob("tmp/*/*/*.copy")))})

    copies = {}
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"source,target\na,b\n")))
    with showing_progress(display):
        gs.import_files(store, "g", "-", memory="1GB")
    assert (copies["Reading"], copies["Numbering the nodes"]) == (1, 0)


def test_progress_adds_up(store, parts):
    steps = []

    @contextmanager
    def display(label, total):
        yield (amounts := []).append
        steps.append((label, total, sum(amounts)))

    with showing_progress(display):
        gs.import_files(store, "g", parts, memory="1GB")
    assert [label.split()[0] for label, *_ in steps[:4]] == [
        *("Reading", "Numbering", "Joining", "Sorting")
    ]
    assert all(total == done > 0 for _, total, done in steps[:4])


@pytest.mark.parametrize("allowed", [0, 1])
def test_threads_that_cannot_start_are_done_without(allowed, store, parts, monkeypatch):
    def limited(thread):
        if threading.active_count() >= most:
            raise RuntimeError("can't start new thread")
        start(thread)

    expected = outcome(store, parts)
    start, most = threading.Thread.start, threading.active_count() + allowed
    monkeypatch.setattr(threading.Thread, "start", limited)
    for module in (threads, budget):
        monkeypatch.setattr(module, "thread_count", lambda: 4)
    assert threads.thread_map(abs, [-1, -2, -3, -4]) == [1, 2, 3, 4]
    assert outcome(store, parts, memory="1GB") == expected
