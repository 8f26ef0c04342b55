import gc
import resource
import threading

import pytest

from graphstore.system import memory
from tests.proofs.children import in_child


def test_a_limit_on_address_space_counts():
    def limited():
        resource.setrlimit(resource.RLIMIT_AS, (size := memory.machine_memory() - 4096, -1))
        return size - memory.machine_memory()

    assert in_child(limited) == (0, 0)


def test_the_limits_of_control_groups(tmp_path):
    files = {
        "proc/self/cgroup": "4:memory:/old\n3:cpu:/other\n0::/slice/job\n",
        "sys/fs/cgroup/memory/old/memory.limit_in_bytes": "3000\n",
        "sys/fs/cgroup/slice/job/memory.max": "max\n",
        "sys/fs/cgroup/slice/memory.max": "2000\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert memory.cgroup_limits(tmp_path) == [3000, 2000]
    assert memory.cgroup_limits(tmp_path / "elsewhere") == []


def test_collections_are_left_as_they_were_found():
    with pytest.raises(KeyError), memory.no_collections():  # noqa: PT012
        with memory.no_collections():
            pass
        assert not gc.isenabled()
        raise KeyError
    assert gc.isenabled()


def test_a_child_collects_though_another_thread_had_paused_that():
    paused, forked = threading.Event(), threading.Event()

    def pause():
        with memory.no_collections():
            paused.set()
            forked.wait()

    (thread := threading.Thread(target=pause)).start()
    paused.wait()
    try:
        assert in_child(gc.isenabled)[1] is True
    finally:
        forked.set()
        thread.join()
