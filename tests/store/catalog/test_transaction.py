import multiprocessing
import os
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from graphstore.store.catalog import transaction
from graphstore.system import locks
from tests.support.samples import random_graph

TINY = random_graph(2, 2)


@pytest.mark.parametrize("mode", ["reading", "writing"])
def test_a_fork_waits_for_another_threads_transaction(store, mode):
    begun, ending = threading.Event(), threading.Event()

    def hold():
        with getattr(store._catalog, mode)():
            begun.set()
            time.sleep(0.2)
            # One inside another must not wait for the fork that is waiting for it.
            store.list()
            ending.set()

    def child():
        assert ending.is_set()
        store.save("g", TINY)

    with ThreadPoolExecutor(1) as pool:
        held = pool.submit(hold)
        begun.wait()
        process = multiprocessing.get_context("fork").Process(target=child)
        process.start()
        process.join()
        held.result()
    assert (process.exitcode, store.save("g", TINY).number) == (0, 2)


def is_taken(folder):
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        return not locks.try_lock(descriptor)
    finally:
        os.close(descriptor)


@pytest.mark.parametrize("mode", ["reading", "writing"])
def test_one_who_waits_goes_before_a_writer_who_comes_later(store, monkeypatch, mode):
    monkeypatch.setattr(transaction, "_QUEUE_SECONDS", 100)
    # The waiter looks seldom, so without a queue the writer would find the lock free first.
    monkeypatch.setattr(transaction, "pause", lambda _: time.sleep(0.2))

    def names_seen():
        with getattr(store._catalog, mode)() as tx:
            return tx.rows("SELECT name FROM graphs")

    with ThreadPoolExecutor(1) as pool:
        with closing(sqlite3.connect(store.path / "catalog.sqlite")) as other:
            other.execute("BEGIN EXCLUSIVE")
            seen = pool.submit(names_seen)
            while not is_taken(store.path):
                time.sleep(0.001)
            time.sleep(0.02)
        store.save("g", TINY)
        assert seen.result() == []


def test_a_suspended_process_at_the_head_of_the_queue_stops_nobody(store, monkeypatch):
    monkeypatch.setattr(transaction, "_QUEUE_SECONDS", 0.01)
    with locks.folder_lock(store.path, 0):
        assert store.save("g", TINY).number == 1
